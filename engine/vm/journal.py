"""Reads and writes of cells. A universe is never changed: an episode keeps a journal of its writes, hashed by cell.

The newest entry for a cell comes first in its chain, so undoing is dropping entries from the end. The first
entries may be a setup, which counts as part of the state in which the episode starts.
"""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import GOLDEN, bytes_of, same, size_at
from paracosm.engine.vm.intrinsics import (
    address_of,
    below,
    column_at,
    copy_bytes,
    entry_at,
    episode_at,
    halves,
    helper,
    inline,
    shift_right,
    universe_at,
    words,
    wrapping_add,
    wrapping_multiply,
)
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import (
    COLUMN_BYTES,
    ENTRY_BYTES,
    EPISODE_BYTES,
    NONE,
    OFFSET_MASK,
    ROW_BITS,
    ROW_MASK,
    Entry,
    Episode,
    Machine,
    Role,
    Segment,
    Status,
)

# A setup ends with three notes that describe it, so a rollback into it finds the one that it extended.
_SETUP_ENTRIES, _SETUP_DIRTY, _SETUP_TEXT = NONE, NONE + 1, NONE + 2


@inline
def column_of(m: Machine, column: int) -> Any:
    return column_at(m.columns + COLUMN_BYTES * column)


@inline
def _head(episode: Episode, cell: int) -> Any:
    """Sixteen rows of a column hash to neighbouring heads, so a scan seldom misses the cache."""
    start = shift_right(wrapping_multiply(cell >> 4 ^ cell >> 35, GOLDEN), 33)
    bucket = wrapping_add(start, cell) & (episode.capacity - 1)
    return halves(address_of(episode) + EPISODE_BYTES + 4 * bucket)


@inline
def entry_of(episode: Episode, number: int) -> Any:
    """Entries count from 1."""
    return entry_at(address_of(episode) + EPISODE_BYTES + 4 * episode.capacity + ENTRY_BYTES * (number - 1))


@inline
def text_of(episode: Episode) -> int:
    address: int = address_of(episode) + EPISODE_BYTES + (4 + ENTRY_BYTES) * episode.capacity
    return address


@inline
def newest(episode: Episode, cell: int) -> int:
    number: int = _head(episode, cell)[0]
    while number:
        entry = entry_of(episode, number)
        if entry.cell == cell:
            break
        number = entry.previous
    return number


@helper
def newest_in_setup(m: Machine, cell: int) -> int:
    episode = episode_at(m.episode)
    number: int = _head(episode, cell)[0]
    while number:
        entry = entry_of(episode, number)
        if entry.cell == cell and number <= episode.setup:
            break
        number = entry.previous
    return number


@inline
def _may_be_written(dirty: int, column: int, row: int, rows: int) -> bool:
    """A new row is only ever in the journal. It leaves the mask alone, so that the old ones are still read directly."""
    maybe: bool = dirty >> (column & 63) & 1 != 0 if below(row, rows) else below(row, ROW_MASK)
    return maybe


@helper
def at_start(m: Machine, column: int, row: int) -> int:
    """A cell's value after the setup. The hidden cells of a setup's row may never have been written."""
    episode, stored = episode_at(m.episode), column_of(m, column)
    if _may_be_written(episode.setup_dirty, column, row, stored.rows):
        number = newest_in_setup(m, column << ROW_BITS | row)
        if number:
            written: int = entry_of(episode, number).value
            return written
    return words(stored.cells)[row * stored.stride] if below(row, stored.rows) else 0


@inline
def _push_at(episode: Episode, head: Any, cell: int, value: int) -> None:
    number, previous = episode.entries + 1, head[0]
    entry = entry_of(episode, number)
    entry.cell, entry.value, entry.previous = cell, value, previous
    episode.entries = head[0] = number


@inline
def push(episode: Episode, cell: int, value: int) -> None:
    _push_at(episode, _head(episode, cell), cell, value)


@inline
def record(m: Machine, cell: int, value: int) -> None:
    episode = episode_at(m.episode)
    head = _head(episode, cell)
    number = head[0]
    while number > m.checkpoint:  # Older entries must stay as they are, so the search can stop at the first.
        entry = entry_of(episode, number)
        if entry.cell == cell:
            entry.value = value
            return
        number = entry.previous
    if episode.entries == episode.capacity:
        m.status = Status.EPISODE_FULL
    else:
        _push_at(episode, head, cell, value)


@helper
def _recorded(m: Machine, cell: int) -> int:
    episode = episode_at(m.episode)
    number = newest(episode, cell)
    return entry_of(episode, number).value if number else 0


@helper
def _adopt_last_setup(m: Machine) -> None:
    episode = episode_at(m.episode)
    episode.setup = episode.start = _recorded(m, _SETUP_ENTRIES)
    episode.setup_dirty, episode.setup_text = _recorded(m, _SETUP_DIRTY), _recorded(m, _SETUP_TEXT)


@helper
def end_setup(m: Machine) -> None:
    episode = episode_at(m.episode)
    if episode.entries + 3 > episode.capacity:
        m.status = Status.EPISODE_FULL
        return
    push(episode, _SETUP_DIRTY, episode.dirty)
    push(episode, _SETUP_TEXT, episode.text_top)
    push(episode, _SETUP_ENTRIES, episode.entries + 1)
    m.checkpoint = episode.entries
    _adopt_last_setup(m)


@inline
def rollback(m: Machine, checkpoint: int) -> None:
    episode = episode_at(m.episode)
    while episode.entries > checkpoint:
        entry = entry_of(episode, episode.entries)
        _head(episode, entry.cell)[0] = entry.previous
        episode.entries -= 1
    m.checkpoint = checkpoint
    if checkpoint < episode.setup:
        _adopt_last_setup(m)
    if checkpoint <= episode.start:
        m.dirty = episode.dirty = episode.setup_dirty


@helper
def _read_past(m: Machine, column: int, row: int) -> int:
    stored = column_of(m, column)
    if not below(row, stored.rows) and not below(row, at_start(m, stored.table, 0) + 1):
        m.status = Status.NOT_YET_CREATED
        return 0
    return at_start(m, column, row)


@inline
def read(m: Machine, column: int, row: int) -> int:
    stored = column_of(m, column)
    if m.dirty >> (column & 63) & 1 or not below(row, stored.rows):
        if m.in_past:
            return _read_past(m, column, row)
        if not below(row, ROW_MASK):
            return 0
        episode = episode_at(m.episode)
        number = newest(episode, column << ROW_BITS | row)
        if number:
            written: int = entry_of(episode, number).value
            return written
        if not below(row, stored.rows):
            return 0
    value: int = words(stored.cells)[row * stored.stride]
    return value


@helper
def fetch(m: Machine, column: int, row: int) -> int:
    """`read`, compiled once, for where a call costs little."""
    return read(m, column, row)


@inline
def write(m: Machine, column: int, row: int, value: int) -> None:
    stored = column_of(m, column)
    if not universe_at(m.universe).building:
        record(m, column << ROW_BITS | row, value)
        if below(row, stored.rows):
            m.dirty |= 1 << (column & 63)
            episode_at(m.episode).dirty = m.dirty
    elif below(row, stored.rows):
        words(stored.cells)[row * stored.stride] = value
    else:
        m.status, m.detail = Status.TABLE_FULL, stored.table


@inline
def lasting(m: Machine, text: int) -> int:
    """The text as a cell may hold it: copied out of the heap or the code."""
    if text == NONE or text & 3 == Segment.UNIVERSE or text & 3 == Segment.EPISODE:
        return text
    source = bytes_of(m, text) - 4
    size = size_at(source + 4) + 4
    universe, episode = universe_at(m.universe), episode_at(m.episode)
    offset = universe.text_top if universe.building else episode.text_top
    if offset + size > (universe.text_size if universe.building else episode.text_size):
        m.status = Status.TEXT_FULL if universe.building else Status.EPISODE_FULL
        return 0
    if universe.building:
        universe.text_top += size
    else:
        episode.text_top += size
    segment = Segment.UNIVERSE.value if universe.building else Segment.EPISODE.value
    copy_bytes(words(address_of(m))[segment] + offset, source, size)
    handle: int = text & ~(OFFSET_MASK << 3 | 3) | offset << 3 | segment
    return handle


@inline
def note_cell(kind: int, subject: int) -> int:
    return NONE | kind << ROW_BITS | subject & ROW_MASK


@inline
def noted(m: Machine, kind: int, subject: int) -> int:
    episode = episode_at(m.episode)
    number = newest(episode, note_cell(kind, subject))
    return entry_of(episode, number).value if number else 0


@inline
def change_in(m: Machine, number: int, listing: int) -> int:
    """The cell that a journal entry leaves changed, else -1. A new or deleted row counts once, as its ALIVE cell."""
    episode = episode_at(m.episode)
    entry: Entry = entry_of(episode, number)
    if entry.cell < 0:
        return -1
    stored, row = column_of(m, entry.cell >> ROW_BITS), entry.cell & ROW_MASK
    if stored.role == Role.HIDDEN or row == 0:
        return -1
    if listing != Listing.TOUCHED and (
        newest(episode, entry.cell) != number or (stored.role == Role.FIELD and not fetch(m, stored.table, row))
    ):
        return -1
    if row > at_start(m, stored.table, 0):
        if stored.role == Role.FIELD:
            return entry.cell if listing == Listing.DIGEST else -1
        return entry.cell - row * (listing == Listing.UNNUMBERED or listing == Listing.TOUCHED) if entry.value else -1
    return -1 if same(m, at_start(m, entry.cell >> ROW_BITS, row), entry.value, stored.is_text) else entry.cell


@helper
def planted_in(m: Machine, number: int) -> int:
    """As `change_in`, for an entry of the setup, against the bare universe. A deleted row is negative."""
    entry: Entry = entry_of(episode_at(m.episode), number)
    if entry.cell < 0:
        return 0
    stored, row = column_of(m, entry.cell >> ROW_BITS), entry.cell & ROW_MASK
    if stored.role == Role.HIDDEN or row == 0 or (stored.role == Role.FIELD and row >= stored.rows):
        return 0
    if newest_in_setup(m, entry.cell) != number:
        return 0
    if stored.role == Role.ALIVE:
        return entry.cell if entry.value else -entry.cell
    return 0 if same(m, words(stored.cells)[row * stored.stride], entry.value, stored.is_text) else entry.cell
