"""What the solver knew before a wait may be out of date after it."""

from __future__ import annotations

from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import entries_since, note
from paracosm.engine.routines.loops import switch
from paracosm.engine.setups import setup_end
from paracosm.engine.vm.structs import NONE, ROW_BITS
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.tracing.observations import note_of_fact
from paracosm.grammar import tree, types
from paracosm.grammar.checker.events import CLOCKS
from paracosm.grammar.program import Field, Tool
from paracosm.grammar.types import Entity

_ROWS = 1 << ROW_BITS


def _changeable_notes(analysis: WorldAnalysis, tool: Tool) -> dict[int, int]:
    facts: set[Field | Entity | None] = set()
    for node in tree.reach(*tool.function.body):
        if isinstance(node, tree.Store):
            facts |= {node.field, node.field.opposite}
        elif isinstance(node, tree.Create | tree.Delete):
            entity = node.entity if isinstance(node, tree.Create) else types.required(node.row.type)
            assert isinstance(entity, Entity)
            facts |= {entity, *(field.opposite for field in entity.stored)}

    def may_change(node: tree.Node) -> bool:
        is_clock = isinstance(node, tree.Apply) and node.builtin in CLOCKS
        scans = isinstance(node, tree.Rows | tree.Find) and node.entity in facts
        return is_clock or scans or (isinstance(node, tree.Get) and node.field in facts)

    def is_changeable(fact: Field | Entity) -> bool:
        derive = fact.function if isinstance(fact, Field) else None
        return any(map(may_change, tree.reach(*derive.body))) if derive else fact in facts

    kinds = [note_of_fact(analysis, fact) for fact in analysis.facts if is_changeable(fact)]
    return dict(zip(kinds, kinds, strict=True))


@routine
def forget_what_may_change(tool: Tool) -> None:
    for cell in entries_since(setup_end()):
        for kind in switch(cell // _ROWS - NONE // _ROWS, _changeable_notes(analysis, tool)):
            note(kind, cell % _ROWS, 0)
