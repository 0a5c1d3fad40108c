"""The *reading* variant of an intent's code. It is the inquiring one, but takes what the request states as known, and
works on the rows that a search has found where no tool lists them all.
"""

from __future__ import annotations

from functools import partial
from typing import cast

from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import Fault, Value, inline, routine
from paracosm.engine.routines.intrinsics import has_words
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import all_rows, as_json, as_words, equal, read, run
from paracosm.generators.analysis.request_reading import (
    chain_of,
    scans_in,
    searched_facts,
    searches_by_name,
    stated_fields,
    worded_fields,
)
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import context
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.generators.routines.tracing.values_in_words import is_respelled
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent
from paracosm.grammar.types import Entity, Type


def reading(analysis: WorldAnalysis, intent: Intent, function: Function) -> Function:
    if ("reading", function) in analysis.variants:
        return analysis.variants["reading", function]
    searched = searched_facts(analysis.visibility, intent)
    by_name = searches_by_name(analysis.visibility, intent)
    on_found_rows = {node for line in function.body for node in _widest_scans(line, searched)}

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        if original in on_found_rows and isinstance(original, tree.Expression):
            whole = _as_function(original)
            part = _among_found(analysis, intent, whole)
            emit = emitter(_same_on_found_rows, scans_in(original, searched)[0], part, whole)
            return in_place_of(original, emit, *(tree.local(each, node.span) for each in whole.parameters))
        if (name := by_name.get(original)) and isinstance(node, tree.CallTool):
            call = cast(tree.Expression, instrument.inquire(original, node))
            return in_place_of(node, emitter(_naming_only, name.field, node.type), name.row, call)
        return _from_request(analysis, intent, original) or instrument.inquire(original, node)

    return analysis.variant("reading", function, change)


def _from_request(analysis: WorldAnalysis, intent: Intent, node: tree.Node) -> tree.Expression | None:
    chain = chain_of(node)
    if not isinstance(node, tree.Get) or chain not in worded_fields(intent):
        return None
    if chain in stated_fields(intent):
        return node
    whole = _as_function(node)
    emit = emitter(_told_or_learned, node.type, instrument.inquiring(analysis, whole), whole)
    return in_place_of(node, emit, *(tree.local(each, node.span) for each in whole.parameters))


@inline
def _told_or_learned(type_: Type, learning: Function, whole: Function, row: Value) -> Value:
    """The prompt isn't at hand while a solution is planned."""
    value = run(whole, row)
    if not context.may_look_up:  # noqa: SIM102
        if observations.is_available(value, type_, True) or (type_ == types.TEXT and is_respelled(cast(str, value))):
            return value
    return run(learning, row)


@routine
def _naming_only(field: Field, type_: Type, row: int, result: Value) -> Value:
    """A search by name tells which row is meant if it gives that one alone."""
    text = as_json(result, type_)
    if any(has_words(text, as_words(other, field.entity)) != (other == row) for other in all_rows(field.entity)):
        instrument.lack(field, row)
    return result


def _widest_scans(node: tree.Node, searched: frozenset[Field | Entity]) -> list[tree.Node]:
    if not scans_in(node, searched):
        return []
    if isinstance(node, tree.Expression) and types.is_storable(node.type):
        acts = any(isinstance(part, tree.CallTool) for part in tree.walk(node))
        changes = isinstance(node, tree.Apply) and node.type == types.NONE
        if not acts and not changes:
            return [node]
    return [each for child in tree.children(node) for each in _widest_scans(child, searched)]


def _as_function(value: tree.Expression) -> Function:
    binders = tree.Clause | tree.Assign | tree.Sort | tree.Extreme
    bound = {node.variable for node in tree.walk(value) if isinstance(node, binders)}
    free = [node.variable for node in tree.walk(value) if isinstance(node, tree.Local) and node.variable not in bound]
    return Function("part", value.span, [*dict.fromkeys(free)], value.type, [tree.Return(value.span, value)])


def _among_found(analysis: WorldAnalysis, intent: Intent, function: Function) -> Function:
    searched = searched_facts(analysis.visibility, intent)

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        match node:
            case tree.Rows() if node.entity in searched:
                return in_place_of(node, emitter(_found_rows, node.entity))
            case tree.Get() if node.field in searched:
                return in_place_of(node, emitter(_found_rows_of, node.field), node.row)
            case tree.Get(field=Field(function=Function() as derive)) if _is_worked_out(node.field, derive):
                return in_place_of(node, partial(_invoke, derive), node.row)
            case tree.Call():
                return in_place_of(node, partial(_invoke, node.function), *node.arguments)
        return _from_request(analysis, intent, original) or instrument.inquire(original, node)

    def _is_worked_out(field: Field, derive: Function) -> bool:
        return field not in analysis.visibility.ever_shown and any(scans_in(line, searched) for line in derive.body)

    def _invoke(callee: Function, c: Compiler, *given: int) -> int:
        return c.invoke(_among_found(analysis, intent, callee), list(given))

    return analysis.variant(f"among rows that {intent.name} finds", function, change)


@routine
def _found_rows(entity: Entity) -> list[int]:
    return [row for row in all_rows(entity) if observations.was_seen(row, entity)]


@routine
def _found_rows_of(inverse: Field, owner: int) -> list[int]:
    assert inverse.opposite
    rows = [row for row in cast(list[int], read(owner, inverse)) if observations.was_seen(row, inverse.opposite.entity)]
    for row in rows:
        instrument.learn(inverse.opposite, row)
    return rows


@routine
def _run_part(part: Function, *arguments: Value) -> Value:
    return run(part, *arguments)


@routine
def _same_on_found_rows(fact: Field | Entity, part: Function, whole: Function, *arguments: Value) -> Value:
    """An agent that goes by the rows that it has found must come to the true value."""
    value = run(whole, *arguments)
    try:
        found = _run_part(part, *arguments)
    except Fault:
        instrument.lack(fact, 0)
        return value
    if not equal(found, value, whole.returns):
        instrument.lack(fact, 0)
    return value
