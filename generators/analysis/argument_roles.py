"""Where the arguments in an intent's `solve` come from, which decides how the certificate treats each."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from itertools import compress

from paracosm.engine.plan import calls_in as calls_in
from paracosm.engine.scoring.scalars import NUMBER_WORDS
from paracosm.engine.scoring.value_bounds import fields_read_by
from paracosm.generators.analysis.trusted_parts import NOTHING, Parts, TrustedParts
from paracosm.generators.analysis.value_flow import ValueFlow, results_of
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Effect, Field, Function, Given, Intent, Parameter, Policy, Program, Tool, Wording
from paracosm.grammar.tree import Builtin

_CALCULATIONS = (
    *(Builtin.ADD, Builtin.SUBTRACT, Builtin.MULTIPLY, Builtin.FLOOR_DIVIDE, Builtin.MODULO),
    *(Builtin.ABS, Builtin.SUM, Builtin.LENGTH),
)


@dataclass(frozen=True)
class Role:
    stated: bool = False  # Only the prompt can tell it, so meeting it in a result would be chance.
    trusted: Parts = NOTHING  # Worked out from what is checked, or told by a schema; they needn't be seen themselves.
    chosen: bool = False  # Picked while solving, so another value may be a tie.
    free: bool = False


@lru_cache(maxsize=1024)
def writes(intent: Intent) -> bool:
    return any(call.tool.writes for call in calls_in(intent))


def hands_over(intent: Intent) -> bool:
    return any(call.tool.hands_over for call in calls_in(intent))


@lru_cache(maxsize=1024)
def can_be_refused(intent: Intent) -> bool:
    return any(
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


def _bare(node: tree.Expression) -> tree.Expression:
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
    for node in tree.reach(*(node for call in calls_in(intent) for node in call.tool.function.body)):
        if isinstance(node, tree.Store):
            found[node.field] = node.span
        elif isinstance(node, tree.Create):
            pairs = zip(node.fields, node.values, strict=True)
            found |= {field: value.span for field, value in pairs if field in changeable and value.span != node.span}
    return {field: span for field, span in found.items() if field not in held}


def _stored_in(function: Function, parameter: tree.Variable) -> set[Field]:
    found = set()
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Store) and parameter in tree.variables(node.value):
            found.add(node.field)
        elif isinstance(node, tree.Create):
            found |= {
                f for f, value in zip(node.fields, node.values, strict=True) if parameter in tree.variables(value)
            }
        elif isinstance(node, tree.Call):
            for inner, value in zip(node.function.parameters, node.arguments, strict=True):
                found |= _stored_in(node.function, inner) if parameter in tree.variables(value) else set()
    return found


def _stands_in(text: str, value: tree.Constant) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(str(value.value))}(?!\w)", text))


def _gives_number(text: str, value: tree.Constant) -> bool:
    if not isinstance(value.value, int) or value.type not in (types.INT, types.MONEY):
        return False
    numbers = {Decimal(each.replace(",", "")) for each in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}
    numbers |= {Decimal(NUMBER_WORDS.index(word)) for word in re.findall(r"\w+", text.lower()) if word in NUMBER_WORDS}
    return Decimal(value.value) / (100 if value.type == types.MONEY else 1) in numbers


def told_policies(program: Program, intent: Intent) -> list[Policy]:
    """Those with no `forbid` that every task of this intent is told."""
    services = program.with_used([intent.service])
    return [policy for policy in program.policies if policy.is_only_told and policy.service in services]


def guiding_policies(program: Program, intent: Intent) -> set[Policy]:
    """Those that may tell an agent something that the request doesn't: a constant, or what to choose."""
    found, told = set(told_policies(program, intent)), always_told(intent)
    for call in calls_in(intent):
        values = [_bare(argument) for argument in call.arguments]
        texts = [value for value in values if isinstance(value, tree.Constant) and value.type == types.TEXT]
        found |= {policy for policy in program.policies if any(t.value and _stands_in(policy.text, t) for t in texts)}
        untold = [not (isinstance(value, tree.Local) and value.variable in told) for value in values]
        for rule in call.tool.rules:
            read = tree.variables(*rule.condition.body)
            if not read.isdisjoint(compress(rule.condition.parameters, untold)):
                found.add(rule.policy)
    return found


class Roles:
    def __init__(self, program: Program, intent: Intent) -> None:
        self._intent = intent
        self._known: dict[tuple[Tool, int], Role] = {}
        self._policies = " ".join(policy.text for policy in program.policies)
        self._givens = {given.variable: given for given in intent.givens}
        self._told = always_told(intent)
        self._told_policies = " ".join(policy.text for policy in told_policies(program, intent))
        self._flow = ValueFlow([intent.solve, *(given.value for given in to_work_out(intent) if given.value)])
        for given in to_work_out(intent):
            self._flow.values[given.variable] = results_of(given.value) if given.value else []

    def of(self, tool: Tool, position: int) -> Role:
        if (tool, position) not in self._known:
            self._known[tool, position] = self._role_of(tool, position)
        return self._known[tool, position]

    def _role_of(self, tool: Tool, position: int) -> Role:
        values = [_bare(call.arguments[position]) for call in calls_in(self._intent) if call.tool is tool]
        if not values:
            return Role()
        variable, parameter = tool.function.parameters[position], tool.parameters[position]
        stored = _stored_in(tool.function, variable)
        unused = not tool.external and variable not in tree.variables(*tool.function.body)
        if tool.hands_over:  # Nothing keeps its text, and the rest is there to be judged.
            unused = types.innermost(parameter.type) == types.TEXT and (unused or not tool.has_plain_result)
        return Role(
            stated=all(map(self._is_stated, values)),
            trusted=TrustedParts(self._flow, partial(self._is_trusted, tool, parameter), self._is_told).of(values),
            chosen=any(self._is_chosen(value) for value in values),
            free=unused or (bool(stored) and stored <= set(self._intent.free)),
        )

    def _is_stated(self, value: tree.Expression) -> bool:
        given = self._givens.get(value.variable) if isinstance(value, tree.Local) else None
        drawn = given is not None and is_drawn(given) and given.variable in self._told
        return (drawn or isinstance(value, tree.Constant)) and not isinstance(types.innermost(value.type), types.Entity)

    def _is_trusted(self, tool: Tool, parameter: Parameter, value: tree.Expression) -> bool:
        builtin = value.builtin if isinstance(value, tree.Apply) else None
        composed = isinstance(value, tree.Format) or builtin in (Builtin.CONCATENATE, Builtin.JOIN)
        if builtin in _CALCULATIONS or (tool.external and composed):
            return self._is_told(value)
        return self._is_in_schema(value, tool, parameter)

    def _is_told(self, value: tree.Expression) -> bool:
        drawn = [self._givens[each] for each in tree.variables(value) if each in self._givens]
        return all(given.variable in self._told or not is_drawn(given) or given.value is None for given in drawn)

    def _is_in_schema(self, value: tree.Expression, tool: Tool, parameter: Parameter) -> bool:
        if parameter.default and value is _bare(parameter.default):
            return True
        if isinstance(value, tree.Constant) and _gives_number(self._told_policies, value):
            return True
        if not isinstance(value, tree.Constant) or value.type not in (types.TEXT, types.INT):
            return False
        schema = f"{tool.description} {parameter.description} {self._policies * (value.type == types.TEXT)}"
        return value.value == "" or _stands_in(schema, value)

    def _is_chosen(self, value: tree.Expression) -> bool:
        own = {node.variable for node in tree.walk(value) if isinstance(node, tree.Clause | tree.Assign)}
        picks = any(isinstance(node, tree.CallTool | tree.Extreme | tree.Sort) for node in tree.walk(value))
        return picks or bool(tree.variables(value) - own - self._givens.keys())
