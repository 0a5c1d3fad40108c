"""Follows dicts into a tool's result. One that is sliced or filtered away on the road there has shown nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Array, Value, inline
from paracosm.engine.routines.intrinsics import note, noted
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import is_none, run
from paracosm.generators.analysis.visibility import cells_in, rows_of_results
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.structs import Cell
from paracosm.generators.routines.tracing import memo, observations
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function
from paracosm.grammar.types import INT, Type


class Tracker:
    """Rewrites a function so that it lists, in `context.cells`, each field that it puts in such a dict."""

    def __init__(self, analysis: WorldAnalysis, function: Function, shown: set[tree.Node]) -> None:
        self._analysis, self._rows = analysis, rows_of_results(function, shown)
        self._cells = {cell for row in self._rows if isinstance(row, tree.Build) for cell in cells_in(row)}

    def change(self, original: tree.Node, node: tree.Node) -> tree.Node:
        match node:
            case tree.Get() if original in self._cells:
                return Native(node.span, node.type, emitter(_read_cell, node.field), [node.row])
            case tree.Build() if original in self._rows:
                return Native(
                    node.span, node.type, emitter(_claim), [Native(node.span, INT, emitter(_count), []), node]
                )
            case tree.Call() if original in self._rows:
                return Native(node.span, node.type, emitter(_run_tracking, node.function), node.arguments)
        return node


@inline
def _run_tracking(function: Function, *arguments: Value) -> Value:
    return run(_tracking(analysis, function), *arguments)


def _tracking(analysis: WorldAnalysis, function: Function) -> Function:
    return analysis.variant("tracking", function, Tracker(analysis, function, set()).change)


@inline
def _count() -> int:
    return len(context.cells)


@inline
def _read_cell(field: Field, row: int) -> Value:
    value = memo.read_memoised(field, row)
    context.cells.append(Cell(0, analysis.facts[field], row, value))
    return value


@inline
def _claim(before: int, made: Value) -> Value:
    """A dict within this one has claimed its own cells already."""
    cells = context.cells
    for at in count_to(len(cells) - 1, first=before):
        if not cells[at].holder:
            cells[at].holder = made
    return made


@inline
def _dicts_in(value: Value, type_: Type) -> Iterator[int]:
    if not _has_dicts(type_):
        pass
    elif isinstance(type_, types.Optional):
        if not is_none(value):
            yield from _dicts_in(value, type_.inner)
    elif isinstance(type_, types.Collection):
        for item in cast(list[Value], value):
            yield from _dicts_in(item, type_.element)
    elif isinstance(type_, types.Struct):
        yield value
        for position, member in enumerate(type_.members):
            yield from _dicts_in(cast(Array[Value], value)[position], member)


def _fields_of(analysis: WorldAnalysis, function: Function) -> dict[int, Field]:
    fields = (fact for fact in analysis.visibility.revealed(function) if isinstance(fact, Field))
    return dict(sorted((analysis.facts[field], field) for field in fields))


def _has_dicts(type_: Type) -> bool:
    return any(isinstance(part, types.Struct) for part in types.parts(type_))


@inline
def reveal_cells(function: Function, type_: Type, result: Value) -> None:
    """A dict is known by its address, which a later call may use again."""
    if not _has_dicts(type_) or not analysis.visibility.has_rows_to_follow(function):
        return
    for address in _dicts_in(result, type_):
        note(observations.IN_RESULT, address)
    for cell in context.cells:
        if noted(observations.IN_RESULT, cell.holder):
            for field in switch(cell.fact, _fields_of(analysis, function)):
                observations.reveal(field, cell.row, cell.value)
    for address in _dicts_in(result, type_):
        note(observations.IN_RESULT, address, 0)
