"""What an intent's givens are for, and which of them the request tells."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import compress

from paracosm.engine.plan import calls_in as calls_in
from paracosm.engine.scoring.value_bounds import fields_read_by
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Effect, Field, Function, Given, Intent, Policy, Program, Wording
from paracosm.grammar.tree import Builtin


@lru_cache(maxsize=1024)
def writes(intent: Intent) -> bool:
    return any(call.tool.writes for call in calls_in(intent))


def hands_over(intent: Intent) -> bool:
    return any(call.tool.hands_over for call in calls_in(intent))


@lru_cache(maxsize=1024)
def can_be_refused(intent: Intent) -> bool:
    return not intent.events and any(
        call.tool.writes and not rule.policy.orders_calls for call in calls_in(intent) for rule in call.tool.rules
    )


@lru_cache(maxsize=1024)
def cited_given(intent: Intent) -> int | None:
    """The one that a refusal would cite, if the request refers to others too."""
    calls = [call for call in calls_in(intent) if call.tool.writes and call.tool.rules]
    rows = [call.arguments[call.tool.subject] for call in calls if call.tool.subject is not None]
    cited = {row.variable for row in rows if isinstance(row, tree.Local)}
    referenced = {at for ask in intent.wordings if len(ask.referenced) > 1 for at in ask.referenced}
    found = [at for at in referenced if intent.givens[at].variable in cited]
    return found[0] if can_be_refused(intent) and len(found) == 1 else None


def is_drawn(given: Given) -> bool:
    return given.value is None or Effect.DRAW in given.value.effects


def bare(node: tree.Expression) -> tree.Expression:
    while isinstance(node, tree.Apply) and node.builtin in (Builtin.RETYPE, Builtin.UNWRAP):
        node = node.arguments[0]
    return node


def shown_by(functions: list[Function]) -> set[tree.Variable]:
    """The variables that stand alone in a hole of these sentences."""
    formats = [node for function in functions for node in tree.walk(*function.body) if isinstance(node, tree.Format)]
    return {part.variable for node in formats for part in node.parts if isinstance(part, tree.Local)}


def always_told(intent: Intent) -> set[tree.Variable]:
    told = {given.variable for given in intent.givens}
    for wording in intent.wordings:
        told &= shown_by([wording.function]) | {intent.givens[at].variable for at in wording.referenced}
    return told | {given.variable for given in intent.givens if given.variable in shown_by(given.withheld)}


@lru_cache(maxsize=1024)
def to_work_out(intent: Intent) -> list[Given]:
    """The computed givens that the solution uses and the prompt doesn't tell."""
    used = tree.variables(*intent.solve.body, *(intent.answer.body if intent.answer else []))
    found, told = [], always_told(intent)
    for given in reversed(intent.givens):
        if given.value and not is_drawn(given) and given.variable in used - told:
            found.append(given)
            used |= tree.variables(*given.value.body)
    return found[::-1]


@lru_cache(maxsize=1024)
def described(intent: Intent, ask: Wording) -> list[int]:
    """The drawn givens that bear on the score, and that this wording only describes: it doesn't name or state them."""
    outcomes = [intent.solve, *intent.goals, intent.answer, *(given.value for given in to_work_out(intent))]
    bearing = tree.variables(*(node for function in outcomes if function for node in function.body))
    stated = shown_by([ask.function, *(sentence for given in intent.givens for sentence in given.withheld)])
    return [
        position
        for position, given in enumerate(intent.givens)
        if position not in ask.referenced and is_drawn(given) and given.variable in bearing - stated
        if not given.is_secret
    ]


def holds_rows(given: Given) -> bool:
    return any(isinstance(part, types.Entity) for part in types.parts(given.variable.type))


def drawn_from(given: Given) -> tree.Expression | None:
    """The `rows` of `draw.one(rows)`."""
    match given.value.body if given.value else None:
        case [tree.Return(value=tree.Apply(builtin=Builtin.DRAW_ONE, arguments=[source]))]:
            return source
    return None


def depends_on(given: Given, variables: set[tree.Variable]) -> bool:
    return any(tree.variables(*function.body) & variables for function in (given.value, given.condition) if function)


@lru_cache(maxsize=1024)
def drawn_for_policies(intent: Intent) -> list[int]:
    """The plain values that a policy tests."""
    tested: set[tree.Variable] = set()
    for call in calls_in(intent):
        for rule in call.tool.rules:
            read = tree.variables(*rule.condition.body)
            tested |= tree.variables(*compress(call.arguments, [each in read for each in rule.condition.parameters]))
    return [
        position
        for position, given in enumerate(intent.givens)
        if given.variable in tested and given.value and is_drawn(given) and Effect.USER not in given.value.effects
        if not holds_rows(given)
    ]


@lru_cache(maxsize=1024)
def stated_for_policies(intent: Intent) -> list[int]:
    """Those of them that are drawn without regard to the other givens."""
    variables = {given.variable for given in intent.givens}
    return [at for at in drawn_for_policies(intent) if not depends_on(intent.givens[at], variables)]


def changeable_fields(program: Program) -> set[Field]:
    everything = tree.reach(*(node for tool in program.tools.values() if tool.writes for node in tool.function.body))
    return {node.field for node in everything if isinstance(node, tree.Store)}


def unjudged(intent: Intent, changeable: set[Field]) -> dict[Field, Span]:
    """Fields that the solution sets, an agent could set otherwise, and no goal reads: any value there would score."""
    held = {*fields_read_by(intent), *intent.free}
    found: dict[Field, Span] = {}
    own = [call.tool for call in calls_in(intent) if not call.tool.events]
    for node in tree.reach(*(node for tool in own for node in tool.function.body)):
        if isinstance(node, tree.Store):
            found[node.field] = node.span
        elif isinstance(node, tree.Create):
            pairs = zip(node.fields, node.values, strict=True)
            found |= {field: value.span for field, value in pairs if field in changeable and value.span != node.span}
    return {field: span for field, span in found.items() if field not in held}


def stands_in(text: str, value: tree.Constant) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(str(value.value))}(?!\w)", text))


def told_policies(program: Program, intent: Intent) -> list[Policy]:
    """Those with no `forbid` that every task of this intent is told."""
    services = program.with_used([intent.service])
    return [policy for policy in program.policies if policy.is_only_told and policy.service in services]


def guiding_policies(program: Program, intent: Intent) -> set[Policy]:
    """Those that may tell an agent something that the request doesn't: a constant, or what to choose."""
    found, told = set(told_policies(program, intent)), always_told(intent)
    for call in calls_in(intent):
        values = [bare(argument) for argument in call.arguments]
        texts = [value for value in values if isinstance(value, tree.Constant) and value.type == types.TEXT]
        found |= {policy for policy in program.policies if any(t.value and stands_in(policy.text, t) for t in texts)}
        untold = [not (isinstance(value, tree.Local) and value.variable in told) for value in values]
        for rule in call.tool.rules:
            read = tree.variables(*rule.condition.body)
            if not read.isdisjoint(compress(rule.condition.parameters, untold)):
                found.add(rule.policy)
    return found
