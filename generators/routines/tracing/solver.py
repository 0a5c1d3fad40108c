"""Follows a task's references and runs its `solve` as an agent would have to: knowing each fact that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import as_words, evaluate, read
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.visibility import needed
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import select
from paracosm.generators.routines.structs import Candidate, Path
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.trail import mark
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Function, Intent, Wording


@routine
def follow_path(path: Path) -> None:
    previous = 0
    for node in path:
        rows = node.rows
        for hop in switch(node.hop, analysis.hops.all):
            if hop.source and hop.field:
                instrument.learn(hop.field, previous)
            else:
                _find_first_rows(hop, rows)
        if node.filter is not None:
            candidates = select(node.hop, previous, rows)
            for field in switch(node.filter, analysis.hops.filters):
                if not context.may_look_up:
                    observations.require_available(read(rows[0], field), field.type, must_be_told=True)
                for row in candidates:
                    instrument.learn(field, row)
        previous = rows[0]


@inline
def _find_first_rows(hop: Hop, rows: list[int]) -> None:
    """The prompt gives their keys, or a value by which a tool finds them."""
    found, type_ = cast(Value, rows), types.Set(hop.target)
    if hop.field is None or hop.look_up is None:
        if not context.may_look_up:
            observations.require_available(found, type_, must_be_told=True)
        observations.see(type_, found)
        return
    value = read(rows[0], hop.field)
    if context.may_look_up:
        takes_text = needed(hop.look_up)[0].type == types.TEXT
        query = cast(Value, as_words(value, hop.field.type)) if takes_text else value
        instrument.planned_call(hop.look_up, *instrument.with_defaults(hop.look_up, query))
    else:
        observations.require_available(value, hop.field.type, must_be_told=True)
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
                evaluate(_recognising(analysis, intent, ask, position), givens)
    for given in argument_roles.to_work_out(intent):
        assert given.value
        evaluate(instrument.inquiring(analysis, given.value), givens)
    evaluate(instrument.inquiring(analysis, intent.solve), givens)


def _recognising(analysis: WorldAnalysis, intent: Intent, ask: Wording, position: int) -> Function:
    """Reads what an agent must, to tell a described row from the others that it was drawn among."""
    given = intent.givens[position]
    known = {each.variable for each in intent.givens}
    sentences = [ask.function, *given.withheld, *(intent.givens[at].value for at in ask.referenced if at > position)]
    parts = [part for function in sentences if function for part in _stated_in(function)]
    holes = [part for part in parts if given.variable in tree.variables(part) and tree.variables(part) <= known]
    body: list[tree.Statement] = [tree.Evaluate(hole.span, hole) for hole in holes]
    if source := argument_roles.drawn_from(given):
        body = [tree.For(given.span, given.variable, source, body)]
    elif given.condition:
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
