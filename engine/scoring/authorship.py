# To an intrinsic, every run-time value is a register, whatever type its callers see.
# mypy: disable-error-code="arg-type, return-value"
"""Tells the agent's changes from those that events made, and finds those that it made too soon.

A *stage* is how far an episode has come: the clock, and which events have happened. A footprint ends with a *timing*
for each change of the solution, which is its cell and its stage, and one for the stage at which the solution ends.
If the solution asks and then waits in vain, each column that it asked in has one more, with the deadline.
"""

from __future__ import annotations

from functools import lru_cache
from typing import cast

from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.event_state import Turn
from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.routines.definitions import Array, Const, Struct, inline, intrinsic, routine
from paracosm.engine.routines.intrinsics import about_episode, at_start, changes, entries_since, noted, position_in
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import is_none, layout, read_column
from paracosm.engine.scoring import hand_overs
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ENTRY_BYTES, EPISODE_BYTES, NONE, ROW_BITS, Role
from paracosm.grammar import tree, types
from paracosm.grammar.limits import MAX_EVENTS
from paracosm.grammar.program import Intent

NOT_WAITED = -1  # Among strays. A change that came too soon is this less its cell, less 1.
ASKED_LATE = -(2**62)  # Likewise, and further down than any of those.
_ROWS = 1 << ROW_BITS
_FAR = 2**62  # A timing's words are this far below zero, where no cell and no mark of a row is.
_THEIRS = -1
_END = 2**61  # In place of a cell.
_BEFORE = 2 ** (MAX_EVENTS + 1)  # In place of a timing's events: its clock is a deadline for asking.


class Write(Struct):
    cell: int
    value: int
    turns: int  # How many waits and messages came before it, or _THEIRS.


class Change(Struct):
    cell: int
    listed: int  # As a footprint has it. Episodes may number their new rows differently, so those are all row 0.
    turns: int


@inline
def others_have_acted() -> bool:
    return layout.program.has_events and bool(noted(Note.TURNS, 0))


@inline
def _about_turn(number: int, part: int) -> int:
    """0 for turn 0, which stands for the start."""
    return noted(Note.TURNS, number * len(Turn) + part) if number else 0


@intrinsic
def _episode(c: Compiler) -> int:
    return c.get("episode")


@inline
def value_of_entry(number: int) -> int:
    """The journal's entries count from 1."""
    entries = _episode() + EPISODE_BYTES + 4 * about_episode("capacity")
    return cast(Array[int], entries + ENTRY_BYTES * (number - 1))[1]


@routine
def _writes() -> list[Write]:
    """The journal's entries for fields and rows, oldest first."""
    found: list[Write] = []
    first, count, turns = about_episode("setup"), noted(Note.TURNS, 0), 0
    for offset, cell in enumerate(entries_since(first)):
        number = first + offset + 1
        while turns < count and number > _about_turn(turns + 1, Turn.END):
            turns += 1
        if cell > 0 and cell % _ROWS and [each.role != Role.HIDDEN for each in layout.columns][cell // _ROWS]:
            is_theirs = turns < count and number > _about_turn(turns + 1, Turn.START)
            found.append(Write(cell, value_of_entry(number), _THEIRS if is_theirs else turns))
    return found


@lru_cache(maxsize=64)
def _columns_of_events(layout: Layout) -> dict[int, int]:
    """Those that events may write in rows that were there at the start."""
    nodes = tree.reach(*(line for tool in layout.program.event_tools for line in tool.function.body))
    return {layout.cells[node.field]: layout.cells[node.field] for node in nodes if isinstance(node, tree.Store)}


@inline
def _is_new(cell: int) -> bool:
    table, rows = [each.table for each in layout.columns][cell // _ROWS], 0
    for column in switch(table, range(len(layout.tables))):
        with at_start():
            rows = read_column(0, column)
    return cell % _ROWS > rows


@inline
def _row_of(cell: int) -> int:
    """The cell that says whether its row exists."""
    return cell % _ROWS + [each.table for each in layout.columns][cell // _ROWS] * _ROWS


@inline
def _is_row(cell: int) -> bool:
    return [each.role == Role.ALIVE for each in layout.columns][cell // _ROWS]


@inline
def _differs(cell: int, one: int, other: int) -> bool:
    if one == other:
        return False
    is_text = [each.is_text for each in layout.columns][cell // _ROWS]
    return not is_text or is_none(one) or is_none(other) or cast(str, one) != cast(str, other)


@routine
def _is_changed_by_agent(cell: int, writes: list[Write]) -> bool:
    """For a cell that an event wrote too: whether the agent ever left it otherwise than it had found it."""
    is_new = _is_new(cell)
    if is_new and not _is_row(cell):
        for write in writes:
            if write.cell == _row_of(cell):
                if write.turns != _THEIRS:
                    return False  # The agent made the row, which is one change with all its fields.
                break
    found = int(_is_row(cell) and not is_new)
    if not is_new:
        for column in switch(cell // _ROWS, _columns_of_events(layout)):
            with at_start():
                found = read_column(cell % _ROWS, column)
    left = found
    for write in writes:
        if write.cell == cell:
            if write.turns == _THEIRS:
                if _differs(cell, found, left):
                    return True
                found = write.value
            left = write.value
    return _differs(cell, found, left)


@inline
def _is_repeat(write: Write, earlier: list[Write]) -> bool:
    """To set the same value again doesn't make a change any later than it was."""
    for back in count_to(len(earlier)):
        if earlier[-back].cell == write.cell:
            return not _differs(write.cell, earlier[-back].value, write.value)
    return False


@routine
def _own_changes() -> list[Change]:
    """The newest first."""
    writes, changed = _writes(), changes(Listing.CELLS)
    theirs = [write.cell for write in writes if write.turns == _THEIRS]
    found: list[Change] = []
    met: list[int] = []
    for back in count_to(len(writes)):
        write = writes[-back]
        cell = write.cell
        if write.turns != _THEIRS and cell not in met and not _is_repeat(write, writes[: len(writes) - back]):
            met.append(cell)
            is_shared = cell in theirs or _row_of(cell) in theirs
            if _is_changed_by_agent(cell, writes) if is_shared else cell in changed:
                is_unnumbered = _is_new(cell) and (write.value != 0 or not _is_row(cell))
                found.append(Change(cell, cell - cell % _ROWS if is_unnumbered else cell, write.turns))
    return found


@inline
def own_changes(listing: Const[Listing]) -> list[int]:
    """As `changes`, without those that events made."""
    if not others_have_acted():
        return changes(listing)
    return [change.listed if listing == Listing.UNNUMBERED else change.cell for change in _own_changes()]


@routine
def their_cells() -> list[int]:
    """All that events wrote. Each is there twice: as it is, and as it would stand in a footprint."""
    found: list[int] = []
    for write in _writes():
        if write.turns == _THEIRS:
            found.append(write.cell)
            found.append(write.cell - write.cell % _ROWS if _is_new(write.cell) else write.cell)
    return found


@routine
def _timed_changes() -> list[Change]:
    """With the hand-overs, and first of all the end of the episode."""
    count = noted(Note.TURNS, 0)
    found = [Change(_END, _END, count)]
    for cell in hand_overs.made():
        first = about_episode("setup")
        number = first + 1 + position_in(entries_since(first), NONE + Note.HANDED_OVER * _ROWS + cell % _ROWS)
        turns = len([turn for turn in count_to(count) if number > _about_turn(turn, Turn.END)])
        found.append(Change(cell, cell, turns))
    for change in _own_changes():
        found.append(change)
    return found


@routine
def add_timings(intent: Intent, footprint: list[int]) -> None:
    """Run after a solution."""
    for change in _timed_changes():
        for word in (change.listed, _about_turn(change.turns, Turn.CLOCK), _about_turn(change.turns, Turn.HAPPENED)):
            footprint.append(-_FAR - word)
    for turn in count_to(noted(Note.TURNS, 0)):
        deadline = _about_turn(turn, Turn.CLOCK)
        is_silent = _about_turn(turn, Turn.HAPPENED) == _about_turn(turn - 1, Turn.HAPPENED)
        if is_silent and deadline > _about_turn(turn - 1, Turn.CLOCK):
            for write in _writes():
                if 0 <= write.turns < turn and _are_watched(layout, intent)[write.cell // _ROWS]:
                    for word in (write.cell // _ROWS, deadline, _BEFORE):
                        footprint.append(-_FAR - word)
            break


def _are_watched(layout: Layout, intent: Intent) -> list[bool]:
    """For each column, whether it can start the countdown of an event."""
    watched: set[object] = set()
    for node in tree.reach(*(line for event in intent.events if event.delay for line in event.condition.body)):
        if isinstance(node, tree.Get):
            watched |= {node.field, node.field.opposite}
        elif isinstance(node, tree.Rows | tree.Find):
            watched.add(node.entity)
        elif isinstance(node, tree.Apply) and node.builtin is tree.Builtin.CREATED:
            watched.add(types.innermost(node.type))
    return [column in layout.owners and layout.owners[column] in watched for column in range(len(layout.columns))]


@inline
def _has_asked_late(timings: list[int]) -> bool:
    """Whoever asks only once the deadline has passed has given nobody a chance to answer."""
    places = [3 * number - 3 for number in count_to(len(timings) // 3) if timings[3 * number - 1] == _BEFORE]
    for write in _writes():
        for at in places:
            is_asking = write.turns != _THEIRS and write.cell // _ROWS == timings[at]
            if is_asking and _about_turn(write.turns, Turn.CLOCK) < timings[at + 1]:
                return False
    return bool(places)


@inline
def _has_reached(turns: int, clock: int, happened: int) -> bool:
    own = _about_turn(turns, Turn.HAPPENED)
    for _ in count_to(MAX_EVENTS + 1):
        if happened % 2 > own % 2:
            return False
        happened, own = happened // 2, own // 2
    return _about_turn(turns, Turn.CLOCK) >= clock


@inline
def add_early_changes(footprint: list[int], strays: list[int]) -> None:
    if layout.program.has_events and any(word <= -_FAR for word in footprint):
        _add_early_changes([-_FAR - word for word in footprint if word <= -_FAR], strays)


@routine
def _add_early_changes(timings: list[int], strays: list[int]) -> None:
    """Several new rows of one table are paired with the solution's from the last one back."""
    if _has_asked_late(timings):
        strays.append(ASKED_LATE)
    for change in _timed_changes():
        for number in count_to(len(timings) // 3):
            at = 3 * (number - 1)
            if timings[at] == change.listed and timings[at + 2] != _BEFORE:
                timings[at] = -1
                if not _has_reached(change.turns, timings[at + 1], timings[at + 2]):
                    strays.append(NOT_WAITED if change.cell == _END else NOT_WAITED - 1 - change.listed)
                break
