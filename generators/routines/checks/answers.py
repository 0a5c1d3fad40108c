"""Discoverable, and no shortcut, for the answer. Also words the arguments of the solution's `finish`."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import cast

from paracosm.engine.compiler.values import is_text
from paracosm.engine.routines.definitions import Array, Value, inline
from paracosm.engine.routines.intrinsics import make_set, require
from paracosm.engine.routines.world_access import Givens, as_json, as_words, equal, evaluate, is_none, parts
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.value_flow import results_of
from paracosm.generators.analysis.visibility import fields_behind
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.tracing import observations
from paracosm.generators.routines.tracing.reading import reading
from paracosm.generators.routines.tracing.values_in_words import is_in_words
from paracosm.generators.routines.trail import mark
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.types import BOOL, Entity, Type


@inline
def check_answer(intent: Intent, givens: Givens, hops: int) -> str:
    """Gives the arguments of `finish`."""
    if intent.answer is None:
        return "{}"
    type_ = intent.answer.returns
    if isinstance(type_, types.Struct):
        for fact in _facts_in(intent.answer):
            _checked_fact(intent, fact, givens, hops)
            context.needs_unknown = False
        answer = evaluate(intent.answer, givens)
    else:
        answer = _checked_fact(intent, intent.answer, givens, hops)
    return '{"answer":"none"}' if _is_empty(answer, type_) else f'{{"answer":{as_json(answer, type_)}}}'


@lru_cache(maxsize=1024)
def _facts_in(answer: Function) -> tuple[Function, ...]:
    """A function for each member of a tuple."""
    (whole,) = results_of(answer)
    assert isinstance(whole.type, types.Struct)
    members: list[tree.Expression] = [
        tree.Member(whole.span, each, whole, at) for at, each in enumerate(whole.type.members)
    ]
    return tuple(
        replace(answer, returns=fact.type, body=[tree.Return(fact.span, fact)])
        for fact in (whole.items if isinstance(whole, tree.Build) else members)
    )


@inline
def _checked_fact(intent: Intent, fact: Function, givens: Givens, hops: int) -> Value:
    type_ = fact.returns
    element = types.innermost(type_)
    answer = evaluate(reading(analysis, intent, fact), givens)
    require(not context.needs_unknown or _came_from_a_tool(intent, fact, answer), Reject.HIDDEN_FACT)
    mark("answer", None, answer, type_)
    if isinstance(element, Entity):
        observations.require_available(answer, type_)
    if question_forms.is_generated(intent):
        for item, kind in parts(answer, type_, _may_hold_a_comma):
            require("," not in as_words(item, kind), Reject.COMMA)
    # A comparison names its candidates, and a prompt at no hops may list an enum's members.
    if not _compares(intent, element) and (not isinstance(element, types.Enum) or hops):
        for item, kind in parts(answer, type_, _could_be_told):
            require(not observations.is_told(item, kind), Reject.TARGET_IN_PROMPT)
            # Older datasets were not held to this.
            if types.plain(kind) in (types.DATE, types.TIME) and not context.is_stored:
                require(not is_in_words(kind, item), Reject.TARGET_IN_PROMPT)
    return answer


@inline
def _came_from_a_tool(intent: Intent, function: Function, answer: Value) -> bool:
    """A tool may have worked the answer out from the facts, or picked out its rows, without showing them."""
    if not tools_read_all_behind(intent, function):
        return False
    if isinstance(types.innermost(function.returns), Entity):
        return observations.was_seen(answer, function.returns)
    return types.is_scalar(types.required(function.returns)) and observations.was_worked_out(answer, function.returns)


def tools_read_all_behind(intent: Intent, answer: Function) -> bool:
    used = {field for call in argument_roles.calls_in(intent) for field in fields_behind(call.tool.function)}
    match answer.body:
        case [tree.Return(value=tree.Get(field=field))] if field.kind == "stored":
            return False  # No calculation gives a stored field, other than by chance.
    return bool(used) and fields_behind(answer) <= used


def _may_hold_a_comma(type_: Type) -> bool:
    return type_ == types.TEXT or not isinstance(type_, types.Basic)


def _could_be_told(type_: Type) -> bool:
    return type_ != BOOL


def _compares(intent: Intent, element: Type) -> bool:
    return sum(given.variable.type is element and argument_roles.is_drawn(given) for given in intent.givens) > 1


@inline
def _is_empty(answer: Value, type_: Type) -> bool:
    if isinstance(type_, types.Optional) and is_none(answer):
        return True
    return isinstance(types.required(type_), types.Collection) and not cast(list[Value], answer)


@inline
def declining() -> str:
    """The arguments of `finish` that decline what was found to be forbidden."""
    make_set(context.declined, of_texts=True)
    return f'{{"declined":{as_json(context.declined, types.List(types.JSON))}}}'


@inline
def same_answer(left: Value, right: Value, type_: Type) -> bool:
    """An answer's order doesn't count, and None is as good as an empty list."""
    if isinstance(type_, types.Struct):
        return all(
            same_answer(cast(Array[Value], left)[at], cast(Array[Value], right)[at], member)
            for at, member in enumerate(type_.members)
        )
    if not isinstance(types.required(type_), types.Collection):
        return equal(left, right, type_)
    return equal(_as_set(left, type_), _as_set(right, type_), types.List(types.innermost(type_)))


@inline
def _as_set(answer: Value, type_: Type) -> Value:
    items = [item for item, _ in parts(answer, type_)]
    make_set(items, of_texts=is_text(types.innermost(type_)))
    return cast(Value, items)
