"""`mentions` in a goal: what an agent wrote must state the value, and not merely hold it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import astuple, replace

from paracosm.grammar import tree, types
from paracosm.grammar.checker import message_cues
from paracosm.grammar.checker.coercion import constant, negate
from paracosm.grammar.checker.message_cues import HOLE, Rules, Template, templates_in
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Field, Function, Intent
from paracosm.grammar.tree import Builtin, Expression, apply
from paracosm.grammar.types import BOOL, INT, TEXT

_MENTIONS = (Builtin.MENTIONS, Builtin.STATES)
_SENTENCE_STARTS = ("\n", "- ", "* ", "• ", ". ", ", ", ": ", '"', "。", "then ", "also ")
_UNLIMITED = 1000
_HOLE_LENGTH = 80  # What each further hole of the solution's message is taken to fill, at most.


def stating(text: Expression, value: Expression, about: Expression) -> Expression:
    """`mentions(text, value, about=…)`, before any intent has a say."""
    words = " ".join(each.text for each in templates_in(tree.walk(about)))
    rules = Rules(may_demand=not message_cues.REFUNDING.search(words), is_english=words.isascii())
    return _states(text, value, about, rules, constant(0, INT, text.span), [])


def require_statements(intent: Intent, other_asks: list[Function]) -> None:
    """A goal must hold both as written and with its mentions judged, so `not mentions(…)` forbids as much as ever."""
    if not any(map(_is_mention, tree.reach(*_bodies(intent.goals)))):
        return
    goals = _Goals(intent, other_asks)
    for goal in intent.goals:
        readings = [goals.tighten(goal, (Builtin.STATES,)) or goal.body]
        if goals.tighten(goal, (Builtin.MENTIONS,)):
            readings.append(goals.tighten(goal, _MENTIONS))
        conditions = [each.value for body in readings for each in body if isinstance(each, tree.Return)]
        condition = apply(Builtin.AND, BOOL, *conditions) if len(conditions) > 1 else conditions[0]
        goal.body = [tree.Return(condition.span, condition)]


def _states(
    text: Expression, value: Expression, about: Expression, rules: Rules, spare: Expression, known: list[str]
) -> Expression:
    span, shown = text.span, _shown(value).type
    rules = replace(rules, needs_subject=not isinstance(about, tree.Build) or bool(about.items))
    flags = [constant(flag, BOOL, span) for flag in astuple(rules)]
    record = tree.Build(span, types.Struct((INT, *[BOOL] * len(flags))), [spare, *flags])
    rivals = shown.labels if isinstance(shown, types.Enum) else []
    return apply(Builtin.STATES, BOOL, text, value, _texts(known, span), _texts(rivals, span), about, record)


class _Goals:
    def __init__(self, intent: Intent, other_asks: list[Function]) -> None:
        self.givens = {given.variable for given in intent.givens}
        self.fields = _written(intent)
        self.asks = _templates(wording.function for wording in intent.wordings)
        self.pasted = self.asks + _templates(other_asks)  # With the words that workflows have for it.
        self.withheld = _templates(sentence for given in intent.givens for sentence in given.withheld)
        stored = [value for values in self.fields.values() for value in values]
        self.sources = list(tree.reach(*intent.solve.body, *stored))
        self.solution = templates_in(self.sources)
        reached = tree.reach(*_bodies(intent.goals))
        self.sought = [
            _shown(node.arguments[1]) for node in reached if isinstance(node, tree.Apply) and _is_mention(node)
        ]
        self.reads_one = self._reads_one(*_bodies(intent.goals))

    def _reads_one(self, *nodes: tree.Node) -> bool:
        return any(isinstance(node, tree.Get) and node.field in self.fields for node in tree.reach(*nodes))

    def _is_agents(self, text: Expression) -> bool:
        is_passed = any(TEXT in types.parts(variable.type) for variable in tree.variables(text) - self.givens)
        return self._reads_one(text) or (is_passed and self.reads_one)

    def tighten(self, function: Function, builtins: tuple[Builtin, ...]) -> list[tree.Statement]:
        """The function's body, with these built-ins judging the agent's words. Empty if none of them reads those."""
        nodes = list(tree.walk(*function.body))
        # The past holds none of the agent's words, and a comparison of two counts must count the same things.
        plain = set(tree.walk(*(node for node in nodes if isinstance(node, tree.Old) or _compares_variables(node))))
        loops = [node for node in nodes if isinstance(node, tree.Clause | tree.For)]
        changed = False

        def change(original: tree.Node, node: tree.Node) -> tree.Node:
            nonlocal changed
            if original in plain:
                return node
            if isinstance(node, tree.Apply) and node.builtin in builtins and self._is_agents(node.arguments[0]):
                changed = True
                return self._judged(node, loops)
            if isinstance(node, tree.Call) and any(map(_is_mention, tree.reach(node))):  # noqa: SIM102
                if body := self.tighten(node.function, builtins):
                    changed, node.function = True, replace(node.function, body=body)
            return node

        body = [tree.rewrite(statement, change) for statement in function.body]
        return body if changed else []

    def _judged(self, node: tree.Apply, loops: list[tree.Clause | tree.For]) -> Expression:
        text, value = node.arguments[:2]
        about = node.arguments[4] if node.builtin is Builtin.STATES else _texts([], node.span)
        rules = message_cues.rules_for(value, self.asks, self.solution, templates_in(tree.walk(about)))
        known = sorted({word for each in [*self.asks, *self.solution] for word in re.findall(r"[a-z]{3,}", each.text)})

        def test(held: Expression) -> Expression:
            stated = _states(held, value, about, rules, self._spare(value, loops), known)
            fresh = negate(tree.bind(apply(Builtin.FOLD, TEXT, held), self._repeats_request))
            # Whatever the rules make of it, the solution's own message is right.
            own = tree.bind(apply(Builtin.FOLD, TEXT, held), lambda folded: self._is_solutions(folded, value))
            return _any(_all(own, apply(Builtin.MENTIONS, BOOL, held, value)), _all(stated, fresh))

        return tree.bind(text, test)

    def _spare(self, value: Expression, loops: list[tree.Clause | tree.For]) -> Expression:
        """How many other values of this type a right message gives: as many as the goals or the solution do."""
        kind, span = _shown(value).type, value.span
        count = len({each.span.text for each in self.sought if each.type == kind})
        if kind != TEXT:  # Two texts are seldom of one form.
            count = max([count, *(sum(hole.type == kind for hole in each.holes) for each in self.solution)])
        if loop := next((each for each in loops if each.variable in tree.variables(value)), None):
            return apply(Builtin.ADD, INT, apply(Builtin.LENGTH, INT, loop.source), constant(count - 2, INT, span))
        joins = any(isinstance(node, tree.Apply) and node.builtin is Builtin.JOIN for node in self.sources)
        lists = any(isinstance(hole.type, types.Collection) for each in self.solution for hole in each.holes)
        return constant(_UNLIMITED if joins or lists else count - 1, INT, span)

    def _is_solutions(self, folded: Expression, value: Expression) -> Expression:
        tests: list[Expression] = [constant(False, BOOL, folded.span)]
        for template in self.solution:
            pieces, holes = template.text.split(HOLE), len(template.holes)
            if len(re.findall(r"[a-z]+|\w", template.text)) < (2 if holes > 1 else 1):
                continue  # Nearly any text would fit it.
            room = constant(len(template.text) - holes + _HOLE_LENGTH * max(holes - 1, 0), INT, folded.span)
            own = apply(Builtin.LENGTH, INT, tree.Format(value.span, TEXT, [value]))
            longest = apply(Builtin.ADD, INT, room, own) if holes else room
            fits = apply(Builtin.LESS_EQUAL, BOOL, apply(Builtin.LENGTH, INT, folded), longest)
            ends = _has(folded, pieces[0], Builtin.STARTS_WITH), _has(folded, pieces[-1], Builtin.ENDS_WITH)
            tests.append(_all(*ends, *(_has(folded, piece) for piece in pieces[1:-1]), fits))
        return _any(*tests)

    def _repeats_request(self, folded: Expression) -> Expression:
        tests: list[Expression] = [constant(False, BOOL, folded.span)]
        for pieces in message_cues.instructions(self.pasted, self.withheld, self.solution):
            # "I can confirm the refund" doesn't repeat "Confirm the refund".
            opens = [_has(folded, start + pieces[0]) for start in _SENTENCE_STARTS]
            held = [_has(folded, piece) for piece in sorted(pieces, key=len, reverse=True)]
            tests.append(_all(*held, _any(_has(folded, pieces[0], Builtin.STARTS_WITH), *opens)))
        return _any(*tests)


def _written(intent: Intent) -> dict[Field, list[Expression]]:
    """The fields that may take an agent's own words, with what the solution's tools put there."""
    tools = [node.tool for node in tree.walk(*intent.solve.body) if isinstance(node, tree.CallTool)]
    found: dict[Field, list[Expression]] = {}
    for tool in (tool for tool in tools if any(TEXT in types.parts(each.type) for each in tool.parameters)):
        for node in tree.reach(*tool.function.body):
            pairs = [*zip(node.fields, node.values, strict=True)] if isinstance(node, tree.Create) else []
            for field, value in [(node.field, node.value)] if isinstance(node, tree.Store) else pairs:
                if TEXT in types.parts(field.type) and tree.variables(value):
                    found.setdefault(field, []).append(value)
    return found


def _bodies(functions: Iterable[Function]) -> list[tree.Statement]:
    return [statement for function in functions for statement in function.body]


def _templates(sentences: Iterable[Function]) -> list[Template]:
    return [Template.of(each.value) for each in _bodies(sentences) if isinstance(each, tree.Return)]


def _is_mention(node: tree.Node) -> bool:
    return isinstance(node, tree.Apply) and node.builtin in _MENTIONS


def _shown(value: Expression) -> Expression:
    while isinstance(value, tree.Format) and len(value.parts) == 1:
        value = value.parts[0]
    return value


def _compares_variables(node: tree.Node) -> bool:
    is_equality = isinstance(node, tree.Apply) and node.builtin is Builtin.EQUAL
    return is_equality and not any(isinstance(side, tree.Constant) for side in tree.children(node))


def _texts(texts: list[str], span: Span) -> Expression:
    return tree.Build(span, types.List(TEXT), [constant(text, TEXT, span) for text in texts])


def _has(text: Expression, piece: str, where: Builtin = Builtin.CONTAINS) -> Expression:
    return apply(where, BOOL, text, constant(piece, TEXT, text.span))


def _all(*tests: Expression) -> Expression:
    return apply(Builtin.AND, BOOL, *tests)


def _any(*tests: Expression) -> Expression:
    return apply(Builtin.OR, BOOL, *tests)
