"""Runs an intent's `solve` as an agent would have to: knowing each fact that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from paracosm.engine.compiler import scorer
from paracosm.engine.compiler.compiler import Compiler
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines import instrument
from paracosm.generators.routines.context import Draft, switch
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Function, Intent, Wording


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


def reads_directly(intent: Intent) -> bool:
    """Whether solving takes facts that don't come from `solve`'s own calls."""
    reads = any(isinstance(node, tree.Get | tree.Rows) for node in tree.reach(*intent.solve.body))
    return (
        reads
        or bool(argument_roles.to_work_out(intent))
        or any(argument_roles.described(intent, ask) for ask in intent.wordings)
    )


def inquire_solve(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int) -> None:
    arguments = scorer.spread(c, intent, c.member(draft, Draft.GIVENS))

    def recognise(ask: Wording) -> None:
        for position in argument_roles.described(intent, ask):
            c.call(c.routine(_recognising(analysis, intent, ask, position)), *arguments)

    wordings = {
        at: partial(recognise, ask) for at, ask in enumerate(intent.wordings) if argument_roles.described(intent, ask)
    }
    switch(c, c.member(draft, Draft.WORDING), wordings)
    for given in argument_roles.to_work_out(intent):
        assert given.value
        c.call(c.routine(instrument.inquiring(analysis, given.value)), *arguments)
    c.call(c.routine(instrument.inquiring(analysis, intent.solve)), *arguments)
