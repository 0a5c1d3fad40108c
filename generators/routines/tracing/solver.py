"""Follows a task's references and runs its `solve` as an agent would have to: knowing each fact that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import as_words, evaluate, read
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.request_reading import (
    chain_of,
    needs_recognising,
    scans_in,
    searched_facts,
    searches_by_name,
)
from paracosm.generators.analysis.visibility import needed
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import select
from paracosm.generators.routines.structs import Candidate, Path
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.tracing.reading import reading
from paracosm.generators.routines.tracing.searching import search_for
from paracosm.generators.routines.trail import mark
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Function, Given, Intent, Wording


@routine
def follow_path(path: Path) -> None:
    previous = 0
    for node in path:
        rows = node.rows
        for hop in switch(node.hop, analysis.hops.all):
            if hop.source and hop.field:
                instrument.learn(hop.field, previous)
            elif hop.search:
                search_for(hop, node)
            else:
                _find_first_rows(hop, rows)
        if node.filter is not None:
            # A search's results show the filter's field, and the agent can stop at the row that fits.
            candidates = select(node.hop, previous, rows) if previous else rows
            for field in switch(node.filter, analysis.hops.filters):
                if not context.may_look_up:
                    observations.require_available(read(rows[0], field), field.type, must_be_told=True, in_words=False)
                for row in candidates:
                    instrument.learn(field, row)
        previous = rows[0]


@inline
def _find_first_rows(hop: Hop, rows: list[int]) -> None:
    """The prompt gives their keys, or a value by which a tool finds them."""
    found, type_ = cast(Value, rows), types.Set(hop.target)
    if hop.field is None or hop.look_up is None:
        if not context.may_look_up:
            observations.require_available(found, type_, must_be_told=True, in_words=False)
        observations.see(type_, found)
        return
    value = read(rows[0], hop.field)
    if context.may_look_up:
        takes_text = needed(hop.look_up)[0].type == types.TEXT
        query = cast(Value, as_words(value, hop.field.type)) if takes_text else value
        instrument.planned_call(hop.look_up, *instrument.with_defaults(hop.look_up, query))
    else:
        observations.require_available(value, hop.field.type, must_be_told=True, in_words=False)
        if not observations.was_seen(found, type_):
            mark("unfound", hop, value, hop.field.type)
            context.needs_unknown = True
    if hop.look_up.external:  # A search only suggests the row; its article must say that it has the value.
        instrument.learn(hop.field, rows[0])


@inline
def follow_references(candidate: Candidate) -> None:
    for reference in candidate.references:
        follow_path(reference.path)


@inline
def solve(intent: Intent, candidate: Candidate) -> None:
    """With all that comes before `solve` itself: telling described rows apart, and working out computed givens."""
    givens = candidate.givens
    if any(argument_roles.described(intent, ask) for ask in intent.wordings):
        for ask in switch(candidate.wording, intent.wordings):
            for position in argument_roles.described(intent, ask):
                if needs_recognising(intent, position):
                    evaluate(_recognising(analysis, intent, ask, position), givens)
    evaluate(_solving(analysis, intent), givens)


def _solving(analysis: WorldAnalysis, intent: Intent) -> Function:
    """A given that rests on a search is worked out when `solve` has made the look-ups that come before its use."""
    if ("solving", intent.solve) not in analysis.variants:
        searched, lines = searched_facts(analysis.visibility, intent), intent.solve.body
        parameters, places = intent.solve.parameters, dict[tree.Variable, int]()
        before: list[list[tree.Statement]] = [[] for _ in range(len(lines) + 1)]
        for given in argument_roles.to_work_out(intent):
            assert given.value
            place = max((places.get(each, 0) for each in tree.variables(*given.value.body)), default=0)
            if any(scans_in(line, searched) for line in given.value.body):
                place = max(place, next((at for at, line in enumerate(lines) if _needs(line, given)), len(lines)))
            places[given.variable], function = place, reading(analysis, intent, given.value)
            arguments: list[tree.Expression] = [tree.local(each, given.span) for each in parameters]
            before[place].append(
                tree.Evaluate(given.span, tree.Call(given.span, function.returns, function, arguments))
            )
        own = reading(analysis, intent, intent.solve)
        body = [each for first, line in zip(before, own.body, strict=False) for each in (*first, line)] + before[-1]
        analysis.variants["solving", intent.solve] = replace(own, body=body) if places else own
    return analysis.variants["solving", intent.solve]


def _needs(line: tree.Statement, given: Given) -> bool:
    """Or changes what it was worked out from, or may be the last to run."""
    acts = (
        isinstance(node, tree.Return) or (isinstance(node, tree.CallTool) and node.tool.writes)
        for node in tree.walk(line)
    )
    return given.variable in tree.variables(line) or any(acts)


def _recognising(analysis: WorldAnalysis, intent: Intent, ask: Wording, position: int) -> Function:
    """Reads what an agent must, to tell a described row from the others that it was drawn among."""
    given = intent.givens[position]
    known = {each.variable for each in intent.givens}
    sentences = [ask.function, *given.withheld, *(intent.givens[at].value for at in ask.referenced if at > position)]
    parts = [part for function in sentences if function for part in _stated_in(function)]
    holes = [part for part in parts if given.variable in tree.variables(part) and tree.variables(part) <= known]
    by_name = {chain_of(name) for name in searches_by_name(analysis.visibility, intent).values()}
    holes = [hole for hole in holes if by_name.isdisjoint(map(chain_of, tree.walk(hole)))]
    body: list[tree.Statement] = [tree.Evaluate(hole.span, hole) for hole in holes]
    # What would take a whole table that no tool lists only narrows the draw. The words fit no other row of it.
    searched = searched_facts(analysis.visibility, intent)
    if (source := argument_roles.drawn_from(given)) and not scans_in(source, searched):
        body = [tree.For(given.span, given.variable, source, body)]
    elif given.condition and not any(scans_in(line, searched) for line in given.condition.body):
        body += given.condition.body
    function = Function(f"recognise {given.variable.name}", given.span, intent.solve.parameters, types.NONE, body)
    return instrument.inquiring(analysis, function)


def _stated_in(function: Function) -> Iterator[tree.Expression]:
    """The values that a sentence states, or that a referenced given stands for."""
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Format):
            yield from (part for part in node.parts if not isinstance(part, tree.Choice))
        elif isinstance(node, tree.Return) and function.returns != types.TEXT and Effect.DRAW not in function.effects:
            yield node.value


def _may_miss(node: tree.Node) -> bool:
    return isinstance(node, tree.Find) and node.type is not node.entity


def reads_directly(intent: Intent) -> bool:
    """Whether solving takes facts that don't come from `solve`'s own calls."""
    reads = any(isinstance(node, tree.Get | tree.Rows) or _may_miss(node) for node in tree.reach(*intent.solve.body))
    return (
        reads
        or bool(argument_roles.to_work_out(intent))
        or any(argument_roles.described(intent, ask) for ask in intent.wordings)
    )
