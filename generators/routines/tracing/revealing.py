"""The *revealing* variant of a tool, which notes each fact that reaches its result."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Const, Value, inline
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import all_rows, as_json, run
from paracosm.generators.analysis.visibility import is_worked_out
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.tracing import memo, observations, result_rows
from paracosm.grammar import tree
from paracosm.grammar.program import Field, Function
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import Entity, Type


def in_place_of(node: tree.Expression, emit: Callable[..., int], *arguments: tree.Expression) -> Native:
    return Native(node.span, node.type, emit, list(arguments))


@inline
def _show_field(field: Field, row: int) -> Value:
    value = memo.read_memoised(field, row)
    observations.reveal(field, row, value)
    return value


@inline
def _show_table(entity: Entity) -> list[int]:
    observations.mark_known(entity, 0)
    return all_rows(entity)


@inline
def _show_as_json(function: Function, type_: Type, value: Value) -> str:
    result_rows.reveal_cells(function, type_, value)
    return as_json(observations.see(type_, value), type_)


@inline
def _note_article(entity: Entity, lists_rows: Const[bool], row: int) -> str:
    noting = revealing(analysis, analysis.program.articles[entity], silent=True)
    if lists_rows:
        run(noting, row)
    else:
        memo.note_as_before(entity, noting, row)
    return ""


def _seen(part: tree.Expression) -> tree.Expression:
    return part if isinstance(part, tree.Constant) else in_place_of(part, emitter(observations.see, part.type), part)


def revealing(analysis: WorldAnalysis, function: Function, silent: bool = False) -> Function:
    """A `silent` variant notes what its sentences show but doesn't write them, for when nothing uses the text."""

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        if original not in shown or not isinstance(node, tree.Expression):
            return tracker.change(original, node)
        if is_worked_out(original, function):
            return in_place_of(node, emitter(observations.mark_worked_out, node.type), noting(node))
        return noting(node)

    def noting(node: tree.Expression) -> tree.Expression:
        match node:
            case tree.Get() as get:
                return in_place_of(get, emitter(_show_field, get.field), get.row)
            case tree.Rows() as rows:
                return in_place_of(rows, emitter(_show_table, rows.entity))
            case tree.Apply(builtin=Builtin.TO_JSON, arguments=[inner]) as rendered:
                return in_place_of(rendered, emitter(_show_as_json, function, inner.type), inner)
            case tree.Format() as text:
                text.parts = [*map(_seen, text.parts)]
                if silent and is_article:
                    noted: list[tree.Statement] = [
                        tree.Evaluate(p.span, p) for p in text.parts if isinstance(p, Native)
                    ]
                    return tree.Block(text.span, text.type, noted, tree.Constant(text.span, text.type, ""))
            case tree.Apply(builtin=Builtin.JOIN) as joined if silent and is_article:
                return tree.Constant(joined.span, joined.type, "")
            case tree.Call(function=callee, arguments=[row]) as call if silent and callee in articles:
                lists_rows = any(isinstance(part, Entity) for part in analysis.chosen_from)
                return in_place_of(call, emitter(_note_article, articles[callee], lists_rows), row)
            case tree.Call(function=callee) as call:
                return in_place_of(
                    call, lambda c, *given: c.invoke(revealing(analysis, callee), list(given)), *call.arguments
                )
        return node

    articles = {article: entity for entity, article in analysis.program.articles.items()}
    name, is_article = "silent" if silent else "revealing", function in articles
    if (name, function) in analysis.variants:
        return analysis.variants[name, function]
    shown = analysis.visibility.shown(function)
    tracker = result_rows.Tracker(analysis, function, shown)
    return analysis.variant(name, function, change)
