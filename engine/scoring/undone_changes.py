"""Changes that were made and then put back. They are a slip on a row of the task's own, and harm on any other."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import changes
from paracosm.engine.routines.world_access import Givens, layout, parts
from paracosm.engine.scoring import authorship
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar.program import Intent
from paracosm.grammar.types import Entity, Type

_ROWS = 1 << ROW_BITS


@inline
def _row_mark(table: int, row: int) -> int:
    """How a footprint lists a row of the task's own. It is negative, so it is no cell."""
    return -1 - (table * _ROWS + row)


@inline
def _mark_of(cell: int) -> int:
    return _row_mark([column.table for column in layout.columns][cell // _ROWS], cell % _ROWS)


@routine
def add_touched_rows(footprint: list[int]) -> None:
    """Run after a solution. If it makes a row, all new rows of that table are its own."""
    for cell in changes(Listing.TOUCHED):
        if _mark_of(cell) not in footprint:
            footprint.append(_mark_of(cell))


def _is_row(type_: Type) -> bool:
    return isinstance(type_, Entity)


@inline
def add_given_rows(intent: Intent, givens: Givens, footprint: list[int]) -> None:
    for position, given in enumerate(intent.givens):
        for row, entity in parts(givens[position], given.variable.type, _is_row):
            assert isinstance(entity, Entity)
            footprint.append(_row_mark(layout.tables[entity], row))


@routine
def undone_changes(footprint: list[int]) -> list[int]:
    """The cells of other rows that some call changed, and that are now as they were."""
    found = [cell for cell in changes(Listing.TOUCHED) if _mark_of(cell) not in footprint]
    if not found:
        return found
    still_changed = changes(Listing.UNNUMBERED)
    if authorship.others_have_acted():
        for cell in authorship.their_cells():
            still_changed.append(cell)
    return [cell for cell in found if cell not in still_changed]
