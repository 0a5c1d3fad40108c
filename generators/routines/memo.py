"""Remembers derived sets, and what articles show, for one universe. Tasks ask for the same ones again and again."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler, Native
from paracosm.engine.vm.opcodes import Op
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function
from paracosm.grammar.types import Entity


def _is_kept(field: Field) -> bool:
    return (
        field.kind == "derived" and isinstance(field.type, types.Set) and isinstance(field.type.element, types.Entity)
    )


def read(analysis: WorldAnalysis, c: Compiler, row: int, field: Field) -> int:
    """As `Compiler.read`. Nothing may change the set that it gives."""
    if not _is_kept(field):
        return c.read(row, field)
    assert field.function
    rows = c.copy(c.compute(Op.KEPT, row, analysis.facts[field]))
    with c.when(false(rows)):
        c.move(rows, c.call(c.routine(_remembering(analysis, field.function)), row))
        c.emit(Op.KEEP, rows, row, analysis.facts[field])
    return rows


def note_as_before(analysis: WorldAnalysis, c: Compiler, row: int, entity: Entity, noting: Function) -> None:
    """Run a function of one row that only makes notes, or make again the notes that it made."""
    with c.block() as end:
        notes = c.compute(Op.KEPT, row, analysis.facts[entity])
        with c.when(true(notes), then=end):
            c.emit(Op.NOTE_AGAIN, notes)
        checkpoint = c.compute(Op.CHECKPOINT)
        c.call(c.routine(noting), row)
        c.emit(Op.KEEP, c.compute(Op.NOTES_SINCE, checkpoint), row, analysis.facts[entity])


def _remembering(analysis: WorldAnalysis, function: Function) -> Function:
    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Get) and _is_kept(field := node.field):
            return Native(node.span, node.type, lambda c, row: read(analysis, c, row, field), [node.row])
        return node

    return analysis.variant("remembering", function, change)
