"""Which values fit which types, and the conversions that make them fit."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.tree import Builtin, Expression, apply, bind
from paracosm.grammar.types import (
    BOOL,
    INT,
    JSON,
    NEVER,
    PLACES,
    TEXT,
    Collection,
    Entity,
    Optional,
    Struct,
    Type,
)


def constant(value: int | str | None, type_: Type, span: Span) -> tree.Constant:
    return tree.Constant(span, type_, value)


def negate(value: Expression) -> Expression:
    return apply(Builtin.NOT, BOOL, value)


def retype(value: Expression, type_: Type) -> Expression:
    if isinstance(value, tree.Constant):
        return constant(value.value, type_, value.span)
    return value if value.type == type_ else apply(Builtin.RETYPE, type_, value)


def unwrap(value: Expression) -> Expression:
    return apply(Builtin.UNWRAP, value.type.inner, value) if isinstance(value.type, Optional) else value


def map_items(items: Expression, change: Callable[[Expression], Expression]) -> Expression:
    assert isinstance(items.type, Collection)
    variable = tree.Variable("", items.type.element)
    element = change(tree.local(variable, items.span))
    clause = tree.Clause(items.span, variable, items, [], [])
    return tree.Comprehension(items.span, types.List(element.type), element, [clause])


def if_present(value: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to an optional. None stays None, or becomes the empty set."""

    def choose(held: Expression) -> Expression:
        result = change(unwrap(held))
        if isinstance(result.type, types.Set):
            missing = empty_set(result.type, value.span)
        else:
            missing = constant(None, types.optional(result.type), value.span)
        is_none = apply(Builtin.IS_NONE, BOOL, held)
        return tree.Choice(result.span, missing.type, is_none, missing, retype(result, missing.type))

    return bind(value, choose)


def empty_set(type_: types.Set, span: Span) -> Expression:
    return retype(tree.Build(span, types.List(type_.element), []), type_)


def as_set(value: Expression) -> Expression:
    """A set from a collection, a single value or an optional."""
    match value.type:
        case types.Set():
            return value
        case types.List(element) if types.is_scalar(element):
            return apply(Builtin.TO_SET, types.Set(element), value)
        case types.List(Optional()):
            return union_of(value, as_set)
        case Optional():
            return if_present(value, as_set)
    if not types.is_scalar(value.type):
        raise mistake(f"a set can't be made of {value.type}", value.span, "use a list comprehension")
    return retype(tree.Build(value.span, types.List(value.type), [value]), types.Set(value.type))


def union_of(items: Expression, step: Callable[[Expression], Expression]) -> Expression:
    if not isinstance(items, tree.Local):
        # One step after another, so that a long chain doesn't compile as loops within loops.
        return bind(items, lambda held: union_of(held, step))
    assert isinstance(items.type, Collection)
    span = items.span
    outer = tree.Variable("", items.type.element)
    element = step(tree.local(outer, span))
    clauses = [tree.Clause(span, outer, items, [], [])]
    if not types.is_scalar(element.type):
        reached = as_set(element)
        inner = tree.Variable("", types.innermost(reached.type))
        clauses.append(tree.Clause(span, inner, reached, [], []))
        element = tree.local(inner, span)
    return as_set(tree.Comprehension(span, types.List(element.type), element, clauses))


def same_form(source: Type, target: Type) -> bool:
    """Whether a value of one type is, as it stands, a value of the other."""
    if source in (target, NEVER):
        return True
    if types.plain(source) == types.plain(target):
        return types.drops_seconds(source) or not types.drops_seconds(target)
    if isinstance(target, Optional):
        return same_form(types.required(source), target.inner)
    if isinstance(source, Collection) and isinstance(target, Collection) and type(source) is type(target):
        return same_form(source.element, target.element)
    return False


def coerce(value: Expression, target: Type, keys_are_rows: bool = False) -> Expression:
    """`keys_are_rows` is for a tool's arguments, which take a row or its key."""
    source = value.type
    if same_form(source, target):
        return retype(value, target)
    if target == JSON and types.innermost(source) != NEVER:
        return apply(Builtin.TO_JSON, JSON, value)

    def into(type_: Type) -> Callable[[Expression], Expression]:
        return lambda inner: coerce(inner, type_, keys_are_rows)

    if isinstance(target, Optional):
        if not isinstance(source, Optional):
            return retype(coerce(value, target.inner, keys_are_rows), target)
        return if_present(value, lambda inner: retype(into(target.inner)(inner), target))
    if source in PLACES and PLACES[source] < PLACES.get(target, 0):
        factor = 10 ** (PLACES[target] - PLACES[source])
        if isinstance(value, tree.Constant) and isinstance(value.value, int) and abs(value.value * factor) < 2**63:
            return constant(value.value * factor, target, value.span)
        return apply(Builtin.MULTIPLY, target, value, constant(factor, INT, value.span))
    if types.plain(source) == types.plain(target):  # The target's format has no seconds.
        if isinstance(value, tree.Constant) and isinstance(value.value, int):
            return constant(value.value - value.value % 60, target, value.span)
        minute = constant(60, INT, value.span)
        return apply(Builtin.MULTIPLY, target, apply(Builtin.FLOOR_DIVIDE, INT, value, minute), minute)
    if isinstance(source, Collection) and isinstance(target, Collection):
        items = map_items(value, into(target.element))
        if isinstance(value, tree.Build) and all(isinstance(item, tree.Constant) for item in value.items):
            items = tree.Build(value.span, items.type, [into(target.element)(item) for item in value.items])
        return as_set(items) if isinstance(target, types.Set) else items
    if isinstance(source, Struct) and isinstance(target, Struct) and (order := _member_order(source, target)):
        return bind(value, lambda held: _rebuild(held, target, order, keys_are_rows))
    if keys_are_rows and isinstance(target, Entity) and len(target.keys) == 1:  # noqa: SIM102
        if types.plain(key := target.keys[0].type) == types.plain(source):
            return tree.Find(value.span, target, target, [coerce(value, key)])
    if target == JSON:
        return apply(Builtin.TO_JSON, JSON, value)
    raise mistake(f"expected {target}, but this is {source}", value.span, _fix(source, target))


def _member_order(source: Struct, target: Struct) -> list[int] | None:
    if source.names is None or target.names is None:
        alike = source.names == target.names and len(source.members) == len(target.members)
        return list(range(len(target.members))) if alike else None
    return [source.names.index(name) for name in target.names] if set(source.names) == set(target.names) else None


def member(owner: Expression, position: int, span: Span | None = None) -> Expression:
    assert isinstance(owner.type, Struct)
    return tree.Member(span or owner.span, owner.type.members[position], owner, position)


def _rebuild(value: Expression, target: Struct, order: list[int], keys_are_rows: bool) -> Expression:
    items = [coerce(member(value, at), type_, keys_are_rows) for at, type_ in zip(order, target.members, strict=True)]
    return tree.Build(value.span, target, items)


def _fix(source: Type, target: Type) -> str:
    if isinstance(source, Optional):
        return "it may be None; rule that out first with `!= None`"
    if target == TEXT:
        return 'put it in a string: "{…}"'
    if source == TEXT and types.plain(target) in types.MOMENTS:
        return f'write {target}("…")'
    if target in PLACES and source in (TEXT, *PLACES):
        return f"write `{'round' if target == INT and source != TEXT else target}(…)`"
    if {types.plain(source), types.plain(target)} == {types.DATE, types.DATETIME}:
        return "write `.date()` after it" if types.plain(target) == types.DATE else "write `datetime(day, time)`"
    if isinstance(target, Entity) and target.keys:
        return f"a row is found by its key with {target}[…]"
    if isinstance(target, types.Enum):
        return f"use one of {', '.join(target.members)}"
    return f"give a value of type {target}"


def common_type(values: list[Expression], or_json: bool = False) -> Type:
    """With `or_json`, dicts of different shapes are allowed, as rendered JSON."""
    found: Type = NEVER
    for value in values:
        joined = types.join(found, value.type)
        if joined is None and not (or_json and any(_is_result(each.type) for each in values)):
            raise mistake(f"this is {value.type}, but the other is {found}", value.span, "give them one type")
        found = joined or JSON
    return found


def _is_result(type_: Type) -> bool:
    return any(part == JSON or (isinstance(part, Struct) and part.names is not None) for part in types.parts(type_))


def truth(value: Expression) -> Expression:
    """Python's truth: false for None, zero, and what is empty."""
    type_ = value.type
    if type_ == BOOL:
        return value
    if isinstance(type_, Optional):
        return bind(
            value,
            lambda held: apply(Builtin.AND, BOOL, negate(apply(Builtin.IS_NONE, BOOL, held)), truth(unwrap(held))),
        )
    if type_ == TEXT or isinstance(type_, Collection):
        return truth(apply(Builtin.LENGTH, INT, value))
    if type_ in PLACES:
        return negate(apply(Builtin.EQUAL, BOOL, value, constant(0, type_, value.span)))
    if not types.is_storable(type_):
        raise mistake(f"{type_} is neither true nor false", value.span, "it can only be returned")
    always = constant(not isinstance(type_, Struct) or bool(type_.members), BOOL, value.span)
    return tree.Block(value.span, BOOL, [tree.Evaluate(value.span, value)], always)
