"""Remembers derived sets, and what articles show, for one universe. Tasks ask for the same ones again and again."""

from __future__ import annotations

from typing import cast

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Value, inline
from paracosm.engine.routines.intrinsics import checkpoint, entries_since, memoise, memoised, note_again
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import read, run
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function
from paracosm.grammar.types import Entity


def _is_memoised(field: Field) -> bool:
    return field.kind == "derived" and isinstance(field.type, types.Set) and isinstance(field.type.element, Entity)


@inline
def read_memoised(field: Field, row: int) -> Value:
    """As `read`. Nothing may change the set that it gives."""
    if not _is_memoised(field):
        return read(row, field)
    assert field.function
    rows = memoised(row, analysis.facts[field])
    if rows is None:
        rows = cast(list[int], run(_memoising(analysis, field.function), row))
        memoise(rows, row, analysis.facts[field])
    return cast(Value, rows)


@inline
def note_as_before(entity: Entity, noting: Function, row: int) -> None:
    """Run a function of one row that only makes notes, or make again the notes that it made."""
    notes = memoised(row, analysis.facts[entity])
    if notes is None:
        before = checkpoint()
        run(noting, row)
        memoise(entries_since(before), row, analysis.facts[entity])
    else:
        note_again(notes)


def _memoising(analysis: WorldAnalysis, function: Function) -> Function:
    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Get) and _is_memoised(node.field):
            return Native(node.span, node.type, emitter(read_memoised, node.field), [node.row])
        return node

    return analysis.variant("memoising", function, change)
