"""Answers that are rankings: a sorted list, whose request asks for it in order."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.tree import Builtin, Expression

_EXTREME = r"(?:\w+est|most(?: \w+)?|least(?: \w+)?|best|worst|top|high|low)"
_DIRECTION = re.compile(
    r"\b(?:(?:a|de)scending|(?:in|de)creasing order|alphabetical(?:ly)?|chronological(?:ly)?|a to z|z to a)\b"
    rf"|\b{_EXTREME}(?: \w+){{0,2}} (?:first|last)\b(?! name)"
    rf"|\b{_EXTREME}(?: \w+)? (?:down |up )?to (?:the )?{_EXTREME}\b"
    rf"|\b(?:starting|beginning|start|begin) (?:with|from) the {_EXTREME}\b|from first to last"
)
_ORDER = re.compile(
    r"\bin (?:the )?order (?:of|by|in which)\b|\bin \w+ order\b(?<!the order)(?<!that order)(?<!this order)"
    r"(?<!any order)(?<!my order)(?<!an order)(?<!each order)(?= *[,.?;:]| *$)|\bin order *(?:[,.?;:]|$)"
    r"|\b(?:sorted|ranked|ordered) by (?!\{)|(?:^|[.?:] |please |and )(?:rank|sort|order|arrange) [^.?]* by "
    r"|(?:^|[.?:] |please )rank "
)
_KEEPING_ORDER = (Builtin.TO_LIST, Builtin.REVERSED, Builtin.SLICE, Builtin.RETYPE, Builtin.UNWRAP)


@dataclass(frozen=True)
class Ranking:
    """The two functions give the answer with its ties in opposite orders."""

    facts: tuple[bool, ...]  # Whether each is ranked. Any answer but a tuple is one fact.
    has_direction: bool  # "Rank them by price" doesn't say which end comes first.
    forward: Function
    backward: Function


def _results(function: Function) -> list[Expression]:
    return [node.value for node in tree.walk(*function.body) if isinstance(node, tree.Return)]


def _is_sorted(value: Expression, within: Function) -> bool:
    match value:
        case tree.Sort():
            return True
        case tree.Block():
            return _is_sorted(value.value, within)
        case tree.Comprehension(clauses=[clause]):
            return _is_sorted(clause.source, within)
        case tree.Apply() if value.builtin in _KEEPING_ORDER:
            return _is_sorted(value.arguments[0], within)
        case tree.Call(function=function):
            return all(_is_sorted(result, function) for result in _results(function))
        case tree.Get() if value.field.function:
            return all(_is_sorted(result, value.field.function) for result in _results(value.field.function))
        case tree.Local():
            assigned = [node for node in tree.walk(*within.body) if isinstance(node, tree.Assign)]
            values = [node.value for node in assigned if node.variable is value.variable]
            return len(values) == 1 and value.variable not in tree.variables(*values) and _is_sorted(values[0], within)
    return False


def _sorts(function: Function) -> bool:
    return any(isinstance(node, tree.Sort) for node in tree.reach(*function.body))


def _with_ties(function: Function, is_backward: bool, all_keys: bool, outer: tuple[Function, ...] = ()) -> Function:
    def inner(callee: Function) -> Function:
        return callee if callee in outer else _with_ties(callee, is_backward, all_keys, (*outer, callee))

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Sort):
            node.keys = node.keys if all_keys else node.keys[:1]
            if is_backward:
                node.source = tree.apply(Builtin.REVERSED, types.List(node.variable.type), node.source)
        elif isinstance(node, tree.Call) and _sorts(node.function):
            node.function = inner(node.function)
        elif isinstance(node, tree.Get) and node.field.function and _sorts(node.field.function):
            return tree.Call(node.span, node.type, inner(node.field.function), [node.row])
        return node

    return replace(function, body=[tree.rewrite(statement, change) for statement in function.body])


def _with_givens_worked_out(intent: Intent, answer: Function) -> Function:
    """A sorted list may be a computed given, which holds as it was at the start."""
    lines: list[tree.Statement] = []
    for given in intent.givens:
        match given.value.body if given.value and not given.value.effects else None:
            case [tree.Return(value=value)] if given.value and _is_sorted(value, given.value):
                lines.append(tree.Assign(given.span, given.variable, tree.Old(value.span, value.type, value)))
    return replace(answer, body=[*lines, *answer.body])


def sorted_facts(intent: Intent) -> tuple[bool, ...]:
    """For each fact of the answer, whether it is a sorted list."""
    if not intent.answer:
        return ()
    answer, (whole,) = _with_givens_worked_out(intent, intent.answer), _results(intent.answer)
    while isinstance(whole, tree.Block):
        whole = whole.value
    facts = whole.items if isinstance(whole, tree.Build) and isinstance(whole.type, types.Struct) else [whole]
    return tuple(isinstance(types.required(each.type), types.List) and _is_sorted(each, answer) for each in facts)


@lru_cache(maxsize=1024)
def ranking_of(intent: Intent) -> Ranking | None:
    """Only if every wording asks for an order. Keys after the first count only if each speaks of ties too."""
    if not intent.answer or not any(facts := sorted_facts(intent)):
        return None
    texts = [result.span.text for wording in intent.wordings for result in _results(wording.function)]
    texts = [re.sub(r"\{[^{}]*\}", "{}", text).strip("\"'").lower() for text in texts]
    if not all(_DIRECTION.search(text) or _ORDER.search(text) for text in texts):
        return None
    all_keys = all(re.search(r"\b(?:tie[sd]?|then by)\b", text) and "any order" not in text for text in texts)
    answer = _with_givens_worked_out(intent, intent.answer)
    forward, backward = (_with_ties(answer, is_backward, all_keys) for is_backward in (False, True))
    return Ranking(facts, all(map(_DIRECTION.search, texts)), forward, backward)
