"""Checks an intent's events and secrets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree, types
from paracosm.grammar.checker.coercion import constant
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.checker.functions import formula
from paracosm.grammar.checker.scope import Scope, already_reported
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import did_you_mean, mistake
from paracosm.grammar.limits import MAX_BRANCHES
from paracosm.grammar.program import Effect, EventRule, Function, Given, Intent
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import BOOL, DURATION, NEVER, TEXT

IMPOSTOR, USER_TOOL = "impostor", "user_tool"
KINDS = ("reaction", "silence", IMPOSTOR, USER_TOOL)
CLOCKS = (Builtin.TODAY, Builtin.NOW)

LineT = TypeVar("LineT", bound=s.Node)


def branch_line(node: s.Intent) -> s.Secret | None:
    secrets = [line for line in node.lines if isinstance(line, s.Secret)]
    events, branches = [line for line in node.lines if isinstance(line, s.Event)], [x for x in secrets if x.type]
    if secrets and not events:
        raise mistake("only events need a secret", secrets[0].name.span, "add an `event`, or write `given`")
    if events and not branches:
        fix = "add `secret NAME: bool`, or an enum, and let it decide how the event turns out"
        raise mistake("an event must be able to turn out in several ways", events[0].name.span, fix)
    if branches[1:]:
        raise mistake("an intent has one branch", branches[1].name.span, "list all the cases in one enum")
    return branches[0] if branches else None


def branch_given(scope: Scope, line: s.Secret, variables: list[tree.Variable]) -> Given:
    """It is drawn as its first value. The generator then tries them all."""
    assert line.type
    type_ = scope.resolve(line.type)
    if not 2 <= len(branch_names(type_)) <= MAX_BRANCHES:
        fix = f"for any other hidden value, write `secret {line.name.text} = …`"
        raise mistake(f"a branch is a bool, or an enum of 2 to {MAX_BRANCHES} members", line.type.span, fix)
    first: list[tree.Statement] = [tree.Return(line.span, constant(0, type_, line.span))]
    value = Function(line.name.text, line.name.span, variables, type_, first, Effect.DRAW)
    return Given(tree.Variable(line.name.text, type_), line.name.span, value, None)


def branch_names(type_: types.Type) -> list[str]:
    return ["False", "True"] if type_ == BOOL else type_.members if isinstance(type_, types.Enum) else []


def check_events(scope: Scope, nodes: list[s.Event], variables: list[tree.Variable]) -> list[EventRule]:
    rules: list[EventRule] = []
    for node in nodes:
        with scope.checking.reporting():
            if any(rule.name == node.name.text for rule in rules):
                raise mistake(f"this intent already has an event `{node.name.text}`", node.name.span, "rename one")
            rules.append(_rule(scope, node, variables))
    if len(rules) < len(nodes):
        raise already_reported()
    return rules


def _line(node: s.Event, kind: type[LineT]) -> LineT | None:
    lines = [line for line in node.lines if isinstance(line, kind)]
    if lines[1:]:
        raise mistake(f"an event has one `{kind.__name__.lower()}`", lines[1].span, "join them in one line")
    return lines[0] if lines else None


def _rule(scope: Scope, node: s.Event, variables: list[tree.Variable]) -> EventRule:
    kind, name = node.kind.text, node.name
    if kind not in KINDS:
        fix = did_you_mean(kind, KINDS, f"the kinds are {', '.join(KINDS)}")
        raise mistake(f"no event that is written in a world is of the kind `{kind}`", node.kind.span, fix)
    when, after, cues = _line(node, s.When), _line(node, s.After), _line(node, s.Cues)
    _require_lines_of_kind(node, after, cues)

    def holds(context: Expressions) -> tree.Expression:
        return context.condition(when.condition) if when else constant(True, BOOL, name.span)

    condition = formula(scope, "`when`", Effect.PAST | Effect.USER, name, variables, holds)
    if when and any(_clocks_in(condition)):
        raise mistake("`when` can't read the clock", when.condition.span, "say how long it takes with `after`")
    action = Function(name.text, name.span, variables, NEVER, [])
    check_body(scope, "an event", Effect.WRITE | Effect.PAST | Effect.USER, action, node.body)
    if action.returns != TEXT:
        fix = f'end each path with `return "…"`, which is what the {"user says" if cues else "agent is told"}'
        raise mistake(f"the event `{name.text}` must give a text", name.span, fix)
    offer, words = templates.plain(node.offer) if node.offer else "", [*map(_cue, cues.words if cues else ())]
    delay = _delay(scope, name, after, variables) if after else None
    return EventRule(name.text, kind, name.span, condition, delay, offer, words, action)


def _require_lines_of_kind(node: s.Event, after: s.After | None, cues: s.Cues | None) -> None:
    name = node.name
    if node.kind.text != USER_TOOL:
        if extra := node.offer or cues:
            raise mistake("only a `user_tool` is asked for in words", extra.span, "leave this out")
        if not after:
            raise mistake(f"the event `{name.text}` has no `after`", name.span, "add one, such as `after days(2)`")
    elif after:
        raise mistake("a user acts as soon as they are asked", after.span, "leave this out")
    elif not node.offer:
        fix = f'write `event user_tool {name.text} "restart the router":`, to follow "I can"'
        raise mistake("a `user_tool` says what the user can do", name.span, fix)
    elif not cues:
        raise mistake(f"`{name.text}` has no `cues`", name.span, 'add the words that ask for it: `cues "a" | "b"`')


def _cue(written: s.String) -> str:
    if not (cue := templates.plain(written).strip()):
        raise mistake("this cue is empty", written.span, "write a word that asks for the tool")
    return cue


def _delay(scope: Scope, name: s.Name, line: s.After, variables: list[tree.Variable]) -> Function:
    delay = formula(scope, "`after`", Effect.PAST | Effect.USER, name, variables, lambda c: c.check(line.duration))
    if delay.returns != DURATION:
        fix = "name the unit: `minutes(30)`, `hours(2)` or `days(1)`"
        raise mistake(f"`after` takes a duration, not {delay.returns}", line.duration.span, fix)
    return delay


def _clocks_in(function: Function) -> Iterator[tree.Node]:
    """The places, outside `old`, that lead to a reading of the clock."""
    nodes = [*tree.walk(*function.body)]
    past = {*tree.walk(*(node for node in nodes if isinstance(node, tree.Old)))}
    for node in nodes:
        called = node.field.function if isinstance(node, tree.Get) else getattr(node, "function", None)
        is_clock = isinstance(node, tree.Apply) and node.builtin in CLOCKS
        if node not in past and (is_clock or (called and any(_clocks_in(called)))):
            yield node


def require_fair(intent: Intent) -> None:
    """Nothing that the agent is told may rest on a secret, and no goal on how long it waited."""
    if not intent.events:
        return
    secrets = {given.variable for given in intent.givens if given.is_secret}
    told = [*(ask.function for ask in intent.wordings), *(each for given in intent.givens for each in given.withheld)]
    told += [given.value for given in intent.givens if given.value and not given.is_secret]
    for functions, place, fix in (
        (told, "a request", "only events and goals do; if the agent is to know it, write `given`"),
        ([intent.solve], "`solve`", "wait for the event, and test what it changed, as an agent must"),
    ):
        for node in tree.walk(*(line for function in functions for line in function.body)):
            if isinstance(node, tree.Local) and node.variable in secrets:
                raise mistake(f"{place} can't read the secret `{node.variable.name}`", node.span, fix)
    for ask in intent.wordings:
        if shown := [intent.givens[at].variable.name for at in ask.referenced if intent.givens[at].is_secret]:
            raise mistake(f"a request can't read the secret `{shown[0]}`", ask.function.span, "write `given`")
    for node in (node for goal in intent.goals for node in _clocks_in(goal)):
        raise mistake("this goal would depend on how long the agent waits", node.span, "put it inside `old(…)`")
    if intent.answer:
        raise mistake("an intent with events has no `answer`", intent.answer.span, "have it stored, and add a goal")
    called = {node.tool for node in tree.walk(*intent.solve.body) if isinstance(node, tree.CallTool)}
    for tool in intent.event_tools.values():
        if tool not in called:
            fix = f"call `{tool.name}` in it"
            raise mistake(f"`solve` never lets `{tool.events[0].name}` happen", tool.events[0].span, fix)
    branch = intent.givens[intent.branch]
    parts = [part for rule in intent.events for part in (rule.condition, rule.delay, rule.action) if part]
    if branch.variable not in tree.variables(*(line for part in parts for line in part.body)):
        raise mistake(f"no event reads `{branch.variable.name}`", branch.span, "let it decide what an event does")
    if intent.events[0].kind == IMPOSTOR and branch.variable.type != BOOL:
        raise mistake("an impostor's branch is a bool", branch.span, "make it one that is True for the real sender")
