"""An intent with events gains the tools `wait` and `say`. They are written in the world language, so tools they are.

Time stands still between two waits, so `wait` alone has to look at the events. It goes straight to the one that is due.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from functools import cache

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import functions
from paracosm.grammar.checker.coercion import constant
from paracosm.grammar.checker.scope import Def, Definition, Scope
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import Source, Span
from paracosm.grammar.parser import parse_file
from paracosm.grammar.program import Effect, EventRule, Function, Parameter, Tool
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import INT, TEXT


class Slot(IntEnum):
    """What `RECALL` and `REMEMBER` keep."""

    GIVENS = 0  # Their address, while one of these tools runs.
    CLOCK = 1  # Seconds since the start.
    HAPPENED = 2  # A bit for each event. The lowest is for all the user's tools.
    FIRST_DUE = 3  # For each event, when it is due; 0 if it isn't, and -1 once it has happened.


DEFAULT_WAIT_IN_DAYS = 30
_SPARE_NAMES = {"wait": "wait_for_events", "say": "say_to_user"}  # For worlds that have taken the short one.
_ENDINGS = ("", "s", "d", "ed", "ing")

_WAIT = f"""
tool wait(until: datetime? "When to stop if nothing has happened. By default, in {DEFAULT_WAIT_IN_DAYS} days." = None):
    "Let time pass, up to the next thing that happens. Time passes only here, and nobody else acts until it does."
    length = days({DEFAULT_WAIT_IN_DAYS}) if until == None else until - now
    end = recall({Slot.CLOCK}) + max(length // seconds(1), 0)
    happened = []
    while True:
        soonest, which = end + 1, 0
{{schedule}}
        if which == 0:
            break
        end = soonest
        remember({Slot.CLOCK}, end)
{{run}}
    remember({Slot.CLOCK}, end)
    return {{{{"now": now, "happened": happened}}}}
"""
_SCHEDULE = f"""
        if recall({{due}}) >= 0:
            if not when{{at}}():
                remember({{due}}, 0)
            elif recall({{due}}) == 0:
                remember({{due}}, recall({Slot.CLOCK}) + max(delay{{at}}() // seconds(1), 1))
            if 0 < recall({{due}}) < soonest:
                soonest, which = recall({{due}}), {{at}}
"""
_RUN = f"""
        if which == {{at}}:
            remember({{due}}, -1)
            remember({Slot.HAPPENED}, recall({Slot.HAPPENED}) + {{bit}})
            happened.append(action{{at}}())
"""
# Its schema is that of a conversation's `say`, since some trainers know a tool by its name alone.
_SAY = f"""
tool say(text: text "The message."):
    "Send a message to the user, and get their reply."
    asked, able = [], []
{{match}}
    if len(asked) == 1:
        remember({Slot.HAPPENED}, recall({Slot.HAPPENED}) // 2 * 2 + 1)
{{run}}
    if len(asked) > 1:
        return "One thing at a time, please. Should I " + " or ".join([offers()[at - 1] for at in asked]) + "?"
    if len(able) == 0:
        return "There is nothing that I can do about that."
    return "I can " + ", or ".join([offers()[at - 1] for at in able]) + ". Which should I do?"
"""
_MATCH = """
    if when{at}():
        able.append({at})
        if any(mentions(text, cue) for cue in cues{at}()):
            asked.append({at})
"""
_REPLY = """
        if asked[0] == {at}:
            return action{at}()
"""


def tools_for(scope: Scope, rules: list[EventRule], givens: list[tree.Variable]) -> tuple[dict[str, Tool], Scope]:
    """The tools by the names that an agent sees, and a scope in which `solve` can call them."""
    tools, names = {}, dict(scope.names)
    for name, form, parts, own in (
        ("wait", _WAIT, {"schedule": _SCHEDULE, "run": _RUN}, [rule for rule in rules if rule.delay]),
        ("say", _SAY, {"match": _MATCH, "run": _REPLY}, [rule for rule in rules if not rule.delay]),
    ):
        if not own:
            continue
        places = [{"at": at, "due": Slot.FIRST_DUE + at - 1, "bit": 1 << at} for at in range(1, len(own) + 1)]
        text = form.format(**{key: "".join(part.format(**each) for each in places) for key, part in parts.items()})
        tool, public = _tool(scope, text, own, givens), name
        while public in scope.checking.program.tools:
            public = _SPARE_NAMES.get(public, f"{public}_")
        tool.name, tools[public] = public, tool
        for written in (name, _SPARE_NAMES[name], public):
            names.setdefault(written, [tool])
    return tools, replace(scope, names=names)


@cache
def _parsed(text: str) -> s.Routine:
    """The text depends only on the number of events, so most intents share one."""
    (node,) = parse_file(Source("events", text))
    assert isinstance(node, s.Routine)
    return node


def _tool(scope: Scope, text: str, rules: list[EventRule], givens: list[tree.Variable]) -> Tool:
    node = _parsed(text)
    span, description = rules[0].span, node.body[0].span.text.strip('"')
    own = Scope(scope.checking, scope.service, set(), _definitions(rules, givens, span))
    parameters, function = functions.parameters_of(own, node.parameters), functions.blank(node)
    function.parameters = [tree.Variable(each.name, each.type) for each in parameters]
    check_body(own, "a tool", Effect.WRITE | Effect.PAST | Effect.USER, function, node.body)
    function.effects |= Effect.WRITE
    return Tool(node.name.text, scope.service, description, parameters, function, events=rules)


def _definitions(rules: list[EventRule], givens: list[tree.Variable], span: Span) -> dict[str, list[Definition]]:
    """All that the tools' text can name, so that none of a world's own names gets in its way."""

    def giving(value: Expression, *parameters: tree.Variable, like: Function | None = None) -> list[Definition]:
        function = Function("event", value.span, [*parameters], value.type, [tree.Return(value.span, value)])
        if like:
            function.effects, function.depth = like.effects, like.depth + 1
        return [Def(function, [Parameter(each.name, each.type) for each in parameters])]

    def on_givens(function: Function) -> list[Definition]:
        values = [tree.apply(Builtin.GIVEN, each.type, constant(at, INT, span)) for at, each in enumerate(givens)]
        return giving(tree.Call(function.span, function.returns, function, [*values]), like=function)

    def texts(items: list[str]) -> list[Definition]:
        return giving(tree.Build(span, types.List(TEXT), [constant(each, TEXT, span) for each in items]))

    slot, number = tree.Variable("slot", INT), tree.Variable("number", INT)
    which, value = tree.local(slot, span), tree.local(number, span)
    found = {
        "recall": giving(tree.apply(Builtin.RECALL, INT, which), slot),
        "remember": giving(tree.apply(Builtin.REMEMBER, types.NONE, which, value), slot, number),
        "offers": texts([rule.offer for rule in rules]),
    }
    for at, rule in enumerate(rules, 1):
        found |= {f"when{at}": on_givens(rule.condition), f"action{at}": on_givens(rule.action)}
        found |= {f"delay{at}": on_givens(rule.delay)} if rule.delay else {}
        found[f"cues{at}"] = texts([cue + ending for cue in rule.cues for ending in _ENDINGS])
    return found
