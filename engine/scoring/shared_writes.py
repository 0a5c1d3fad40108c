"""Cells that two steps of a workflow write, as when both charge one account.

If such a cell ends as the solution leaves it, each step's goals are checked as if only that step had written it.
A *ledger* is a list of words: whether any cell is shared, and then an entry for each cell that each step wrote.
New rows have none, since an episode may number them otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from paracosm.engine.compiler import values
from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.plan import writes_of
from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import at_start, entries_since, note
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import last_row, layout, overwrite, read
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, DATETIME

_INTENT, _CELL, _ALONE, _FINAL = _ENTRY = range(4)
_ROWS = 1 << ROW_BITS
EMPTY = (0,)


def _fields(layout: Layout, intent: Intent) -> dict[int, Field]:
    """By column. Texts and collections live in their episode, so a ledger can't hold them."""
    return {layout.cells[f]: f for f in writes_of(intent) if isinstance(f, Field) and not values.is_on_heap(f.type)}


def _number(layout: Layout, intent: Intent) -> int:
    return layout.program.intent_numbers[intent.name]


@inline
def _entries(ledger: list[int]) -> Iterator[int]:
    """Where each starts."""
    for number in count_to(len(ledger) // len(_ENTRY)):
        yield (number - 1) * len(_ENTRY) + 1


@routine
def _enter(ledger: list[int], intent: int, cell: int, after: Value, start: Value | None) -> None:
    """`start` is the cell's value in the universe if steps add to it, and None if they replace it."""
    alone = after
    for entry in _entries(ledger):
        if ledger[entry + _CELL] == cell:
            if ledger[entry + _INTENT] == intent:
                return
            if start is not None:
                alone = start + (after - ledger[entry + _FINAL])
            ledger[entry + _FINAL] = after
            ledger[0] = True
    for word in (intent, cell, alone, after):
        ledger.append(word)


@routine
def record_writes(intent: Intent, earlier: list[int], since: int) -> list[int]:
    """The ledger with the writes since a checkpoint added, as this step's."""
    ledger = list(earlier)
    for cell in entries_since(since):
        if cell < 0:
            continue
        row = cell % _ROWS
        for field in switch(cell // _ROWS, _fields(layout, intent)):
            with at_start():
                old_rows = last_row(field.entity)
            if row > old_rows:
                break
            start: Value | None = None
            if types.plain(field.type) in (*types.PLACES, DATE, DATETIME):
                with at_start():
                    start = read(row, field)
            _enter(ledger, _number(layout, intent), cell, read(row, field), start)
    return ledger


@inline
def consult(ledger: list[int]) -> None:
    """Goals are checked with the ledger from here on, until this is rolled back."""
    if ledger[0]:
        note(Note.LEDGER, 0, cast(int, ledger))


@routine
def undo_other_steps(intent: Intent, ledger: list[int]) -> None:
    """Sets the shared cells as this step alone would leave them. Indexes don't follow, so roll it back."""
    for entry in _entries(ledger):
        if ledger[entry + _INTENT] == _number(layout, intent):
            cell = ledger[entry + _CELL]
            for field in switch(cell // _ROWS, _fields(layout, intent)):
                if read(cell % _ROWS, field) == ledger[entry + _FINAL]:
                    overwrite(cell % _ROWS, field, ledger[entry + _ALONE])
