"""Instructions that keep lists of words for later, by a row and a number. A newer list may take an older one's slot."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import append, item_of, length_of, new_list
from paracosm.engine.vm.intrinsics import copy_bytes, episode_at, inline, remainder, words
from paracosm.engine.vm.journal import entry_of, record
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import MEMO_SLOTS, ROW_BITS, Machine


@inline
def _slot(m: Machine, row: int, number: int) -> Any:
    return words(m.memo + 16 * remainder(row * 61 + number, MEMO_SLOTS))


@inline
def kept(m: Machine, row: int, number: int) -> int:
    """The list, or 0. What was kept is of the bare universe, so it doesn't count after any write, even a setup's."""
    slot = _slot(m, row, number)
    return slot[1] if slot[0] == number << ROW_BITS | row and not m.dirty else 0


@inline
def memo_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int) -> None:
    if op == Op.KEEP:
        length, copy = length_of(r[a]), m.memo_top
        if not m.dirty and copy + 24 + 8 * length <= m.memo_end:
            header, slot = words(copy), _slot(m, r[b], c)
            header[0], header[1], header[2] = length, length, copy + 24
            m.memo_top += 24 + copy_bytes(copy + 24, words(r[a])[2], 8 * length)
            slot[0], slot[1] = c << ROW_BITS | r[b], copy
    elif op == Op.NOTES_SINCE:
        episode, cells = episode_at(m.episode), new_list(m, 32)
        for number in range(r[b] + 1, episode.entries + 1):
            if not m.status:
                append(m, cells, entry_of(episode, number).cell)
        r[a] = cells
    else:
        for at in range(length_of(r[a])):
            record(m, item_of(r[a], at), 1)
