"""Runs an intent's `solve` as an agent would have to: knowing each fact that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from paracosm.engine.compiler import judging
from paracosm.engine.compiler.compiler import Compiler
from paracosm.generators import roles
from paracosm.generators.kit import Kit
from paracosm.generators.routines import tracing
from paracosm.generators.routines.desk import Draft, switch
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Function, Intent, Wording


def _recognising(kit: Kit, intent: Intent, ask: Wording, position: int) -> Function:
    """Reads what an agent must, to tell a described row from the others that it was drawn among."""
    given = intent.givens[position]
    known = {each.variable for each in intent.givens}
    sentences = [ask.function, *given.withheld, *(intent.givens[at].value for at in ask.referenced if at > position)]
    parts = [part for function in sentences if function for part in _stated_in(function)]
    holes = [part for part in parts if given.variable in tree.variables(part) and tree.variables(part) <= known]
    body: list[tree.Statement] = [tree.Evaluate(hole.span, hole) for hole in holes]
    if source := roles.drawn_from(given):
        body = [tree.For(given.span, given.variable, source, body)]
    elif given.condition:
        body += given.condition.body
    function = Function(f"recognise {given.variable.name}", given.span, intent.solve.parameters, types.NONE, body)
    return tracing.inquiring(kit, function)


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
    return reads or bool(roles.to_work_out(intent)) or any(roles.described(intent, ask) for ask in intent.wordings)


def inquire_solve(kit: Kit, c: Compiler, intent: Intent, draft: int) -> None:
    arguments = judging.spread(c, intent, c.member(draft, Draft.GIVENS))

    def recognise(ask: Wording) -> None:
        for position in roles.described(intent, ask):
            c.call(c.routine(_recognising(kit, intent, ask, position)), *arguments)

    wordings = {at: partial(recognise, ask) for at, ask in enumerate(intent.wordings) if roles.described(intent, ask)}
    switch(c, c.member(draft, Draft.WORDING), wordings)
    for given in roles.to_work_out(intent):
        assert given.value
        c.call(c.routine(tracing.inquiring(kit, given.value)), *arguments)
    c.call(c.routine(tracing.inquiring(kit, intent.solve)), *arguments)
