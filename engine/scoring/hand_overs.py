"""A hand-over changes no cell, so a footprint lists it as if it had made a row in a table of its tool's own."""

from __future__ import annotations

from collections.abc import Iterator

from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.routines.definitions import inline
from paracosm.engine.routines.intrinsics import noted
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import layout
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar.program import Tool


@inline
def made() -> Iterator[int]:
    """A cell's number for each different hand-over in the episode."""
    if layout.program.has_hand_overs:
        for number in count_to(noted(Note.HANDED_OVER, 0)):
            yield noted(Note.HANDED_OVER, number)


@inline
def are_all_of(footprint: list[int]) -> bool:
    """Whether a footprint has a hand-over, and no change."""
    if not layout.program.has_hand_overs:
        return False
    return bool(footprint) and all(cell >= len(layout.columns) << ROW_BITS for cell in footprint)


def tool_of(layout: Layout, cell: int) -> Tool | None:
    """None for a real cell."""
    number = (cell >> ROW_BITS) - len(layout.columns)
    return list(layout.program.tools.values())[number] if number >= 0 else None
