"""Instructions on tables. Keys, `unique` and inverses are all chains in hidden columns, newest row first.

An indexed column is followed by the column of its hash heads and then by that of its links.
"""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import WIDE, append, mix, new_list, same
from paracosm.engine.vm.intrinsics import episode_at, inline, words
from paracosm.engine.vm.journal import (
    change_in,
    column_of,
    end_setup,
    entry_of,
    fetch,
    lasting,
    planted_in,
    read,
    rollback,
    write,
)
from paracosm.engine.vm.lists import reverse, to_set
from paracosm.engine.vm.opcodes import Listing, Op
from paracosm.engine.vm.structs import HASH_SHIFT, NONE, ROW_BITS, ROW_MASK, Machine, Role

_SHORT_CHAIN = 8


@inline
def _bucket(m: Machine, column: int, value: int) -> int:
    hashed = value >> HASH_SHIFT if column_of(m, column).is_text else mix(value, 0)
    bucket: int = hashed & (column_of(m, column + 1).rows - 1)
    return bucket


@inline
def _lookup(m: Machine, column: int, value: int) -> int:
    is_text = column_of(m, column).is_text
    row = read(m, column + 1, _bucket(m, column, value))
    while row and not same(m, read(m, column, row), value, is_text):
        row = fetch(m, column + 2, row)
        m.fuel -= 1
    return row if row else NONE


@inline
def _seek(m: Machine, column: int, row: int, last: int, text: int) -> int:
    stored = column_of(m, column)
    if m.dirty >> (column & 63) & 1 or text & WIDE:
        return row
    cells, first, end = words(stored.cells), row, min(last + 1, stored.rows)
    stride = stored.stride
    while row < end and (cells[row * stride] ^ text) & (-1 << HASH_SHIFT) and not cells[row * stride] & WIDE:
        row += 1
    m.fuel -= (row - first) >> 2
    return row


@inline
def _relink(m: Machine, owner: int, row: int, heads: int, links: int, adding: bool) -> None:
    column, at = heads, owner
    following = fetch(m, column, at)
    while following > row:
        column, at = links, following
        following = fetch(m, column, at)
        m.fuel -= 1
    if adding:
        write(m, links, row, following)
        write(m, column, at, row)
    elif following == row:
        write(m, column, at, fetch(m, links, row))


@inline
def chain(m: Machine, owner: int, heads: int, links: int) -> int:
    """The rows, oldest first. A short chain is written from the list's end, which saves reversing it."""
    end = at = m.heap_top + 24 + 8 * _SHORT_CHAIN
    row = read(m, heads, owner)
    rows = new_list(m, _SHORT_CHAIN)
    while row and rows and at > rows + 24:
        at -= 8
        words(at)[0], row = row, read(m, links, row)
    if rows:
        words(rows)[0], words(rows)[1], words(rows)[2] = (end - at) >> 3, (end - at) >> 3, at
    if row and rows:
        reverse(m, rows)
        while row and not m.status:
            append(m, rows, row)
            row = fetch(m, links, row)
        reverse(m, rows)
    return rows


@inline
def _written(m: Machine, checkpoint: int, table: int) -> int:
    episode, rows = episode_at(m.episode), new_list(m, 4)
    for number in range(checkpoint + 1, episode.entries + 1):
        cell = entry_of(episode, number).cell
        if cell >= 0 and cell & ROW_MASK and not m.status:
            stored = column_of(m, cell >> ROW_BITS)
            if stored.table == table and stored.role != Role.HIDDEN:
                append(m, rows, cell & ROW_MASK)
    if not m.status:
        to_set(m, rows, 0)
    return rows


@inline
def _changes(m: Machine, listing: int) -> int:
    episode, cells, digest = episode_at(m.episode), new_list(m, 8), 0
    last = episode.entries if episode.dirty else episode.setup  # A question leaves only notes.
    for number in range(episode.setup + 1, last + 1):
        cell = change_in(m, number, listing)  # An unnumbered row of the first table is cell 0.
        if cell >= 0 and not m.status:
            append(m, cells, cell)
            value = entry_of(episode, number).value
            digest ^= mix(cell, value >> HASH_SHIFT if column_of(m, cell >> ROW_BITS).is_text else value)
    m.fuel -= (last - episode.setup) >> 2
    return digest if listing == Listing.DIGEST else cells


@inline
def _planted(m: Machine) -> int:
    cells = new_list(m, 32)
    for number in range(1, episode_at(m.episode).setup + 1):
        cell = planted_in(m, number)
        if cell and not m.status:
            append(m, cells, cell)
    if not m.status:
        to_set(m, cells, 0)
    return cells


@inline
def table_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    if op == Op.STORE:
        write(m, c, r[a], lasting(m, r[b]) if column_of(m, c).is_text else r[b])
    elif op == Op.NEW_ROW:
        r[a] = fetch(m, b, 0) + 1
        write(m, b, r[a], 1)
        write(m, b, 0, r[a])
    elif op == Op.BUCKET:
        r[a] = _bucket(m, c, r[b])
    elif op == Op.LOOKUP:
        r[a] = _lookup(m, c, r[b])
    elif op == Op.SEEK:
        r[a] = _seek(m, d, r[a], r[b], r[c])
    elif op == Op.LINK or op == Op.UNLINK:
        _relink(m, r[a], r[b], c, d, op == Op.LINK)
    elif op == Op.WRITTEN:
        r[a] = _written(m, r[b], c)
    elif op == Op.CHANGES:
        r[a] = _changes(m, b)
    elif op == Op.CHECKPOINT:
        r[a] = m.checkpoint = episode_at(m.episode).entries
    elif op == Op.ROLLBACK:
        rollback(m, r[a])
    elif op == Op.END_SETUP:
        end_setup(m)
    elif op == Op.PLANTED:
        r[a] = _planted(m)
    else:
        r[a], m.in_past = m.in_past, r[b]
        m.dirty = episode_at(m.episode).setup_dirty if m.in_past else episode_at(m.episode).dirty
