"""The types of arithmetic and comparisons."""

from __future__ import annotations

from paracosm.grammar import tree, types
from paracosm.grammar.checker import datetimes, decimals
from paracosm.grammar.checker.coercion import as_set, coerce, constant, member, negate, retype
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.tree import Builtin, Expression, apply
from paracosm.grammar.types import (
    BOOL,
    DATE,
    INT,
    MONEY,
    NEVER,
    NONE,
    PLACES,
    TEXT,
    TIME,
    Collection,
    Entity,
    Type,
)

_ARITHMETIC = {
    "+": Builtin.ADD,
    "-": Builtin.SUBTRACT,
    "*": Builtin.MULTIPLY,
    "//": Builtin.FLOOR_DIVIDE,
    "%": Builtin.MODULO,
}
_SET_OPERATIONS = {"|": Builtin.UNION, "&": Builtin.INTERSECTION, "-": Builtin.DIFFERENCE}
_RESULTS: dict[tuple[Type, str, Type], Type] = {
    **{(INT, operator, INT): INT for operator in _ARITHMETIC},
    **{(MONEY, operator, MONEY): MONEY for operator in "+-%"},
    **{(moment, operator, INT): moment for moment in (DATE, TIME) for operator in "+-"},
    **{(INT, "+", moment): moment for moment in (DATE, TIME)},
    **{(moment, "-", moment): INT for moment in (DATE, TIME)},
    **{(each, operator, each): each for each in types.DECIMALS.values() for operator in "+-%"},
    **{(each, "*", INT): each for each in types.DECIMALS.values()},
    **{(INT, "*", each): each for each in types.DECIMALS.values()},
    **{(each, "//", each): INT for each in types.DECIMALS.values()},
    (MONEY, "*", INT): MONEY,
    (INT, "*", MONEY): MONEY,
    (MONEY, "//", INT): MONEY,
    (MONEY, "//", MONEY): INT,
}
_MAX_ORDERED_PARTS = 20  # Each nests the tree one deeper.


def binary(left: Expression, operator: str, right: Expression, span: Span) -> Expression:
    if operator == "**":
        raise mistake("there is no `**`", span, "multiply it out")
    if special := datetimes.binary(left, operator, right, span) or decimals.binary(left, operator, right, span):
        return special
    sides = (left.type, right.type)
    if operator in _SET_OPERATIONS and all(_is_set_like(side) for side in sides):
        left, right = as_set(left), as_set(right)
        if both := types.join(left.type, right.type):
            return tree.Apply(span, both, _SET_OPERATIONS[operator], [coerce(left, both), coerce(right, both)])
    both = types.join(*sides)
    if operator == "+" and both and (both == TEXT or isinstance(both, types.List)):
        return tree.Apply(span, both, Builtin.CONCATENATE, [coerce(left, both), coerce(right, both)])
    if (
        both
        and both in PLACES
        and (operator in "+-%" or NEVER in sides or (types.is_decimal(both) and operator == "//"))
    ):
        left, right = coerce(left, both), coerce(right, both)
    if result := _RESULTS.get((types.plain(left.type), operator, types.plain(right.type))):
        own = next((side for side in sides if types.plain(side) == result), result)
        return retype(tree.Apply(span, result, _ARITHMETIC[operator], [left, right]), own)
    raise mistake(f"`{operator}` doesn't apply to {sides[0]} and {sides[1]}", span, _fix(operator, *sides))


def _is_set_like(type_: Type) -> bool:
    return isinstance(types.required(type_), types.Set | Entity)


def _fix(operator: str, *sides: Type) -> str:
    if any(isinstance(side, types.Optional) for side in sides):
        return "one side may be None; rule that out first with `!= None`"
    if operator in "|&":
        return "`|` and `&` are for sets; use `or` and `and` for conditions"
    if TEXT in sides and operator == "+":
        return 'put values in a string: "{…}"'
    if any(isinstance(side, types.Set) for side in sides) and operator == "+":
        return "sets are joined with `|`"
    return "give both sides types that go together"


def compare(left: Expression, operator: str, right: Expression, span: Span) -> Expression:
    if operator in ("is", "is not") and right.type != NONE:
        raise mistake("`is` only compares with None", span, "use `==` or `!=`")
    if operator in ("!=", "is not", "not in"):
        return negate(compare(left, "in" if operator == "not in" else "==", right, span))
    if operator == "in":
        return tree.bind(left, lambda part: _contains(right, part, span))
    both = types.join(left.type, right.type)
    if both is None or not types.is_storable(both):
        raise mistake(f"{left.type} can't be compared with {right.type}", span, _comparison_fix(left.type, right.type))
    if operator in ("==", "is"):
        for value, other in ((left, right), (right, left)):
            if isinstance(other, tree.Constant) and other.value is None:
                narrowed = isinstance(value, tree.Apply) and value.builtin is Builtin.UNWRAP
                tested = value.arguments[0] if narrowed and isinstance(value, tree.Apply) else value
                return tree.Apply(span, BOOL, Builtin.IS_NONE, [tested])
        return tree.Apply(span, BOOL, Builtin.EQUAL, [coerce(left, both), coerce(right, both)])
    left, right = coerce(left, both), coerce(right, both)
    if operator[0] == ">":
        return negate(_ordered(left, right, operator == ">", span))
    return _ordered(left, right, operator == "<=", span)


def _ordered(left: Expression, right: Expression, or_equal: bool, span: Span) -> Expression:
    if types.is_ordered(left.type):
        return tree.Apply(span, BOOL, Builtin.LESS_EQUAL if or_equal else Builtin.LESS, [left, right])
    if left.type == types.DURATION:
        return _ordered(datetimes.seconds_of(left), datetimes.seconds_of(right), or_equal, span)
    if isinstance(left.type, types.Struct) and left.type.names is None:
        if len(list(types.parts(left.type))) > _MAX_ORDERED_PARTS:
            raise mistake("these tuples are too long to put in order", span, "compare fewer values at once")
        last = len(left.type.members) - 1

        def from_member(a: Expression, b: Expression, at: int) -> Expression:
            here = _ordered(member(a, at), member(b, at), or_equal, span)
            if at == last:
                return here
            tied = apply(Builtin.EQUAL, BOOL, member(a, at), member(b, at))
            return tree.Choice(span, BOOL, tied, from_member(a, b, at + 1), here)

        return tree.bind(left, lambda a: tree.bind(right, lambda b: from_member(a, b, 0)))
    fix = _fix("<", left.type) if isinstance(left.type, types.Optional) else "compare a field, or use `==`"
    raise mistake(f"{left.type} has no order", span, fix)


def _contains(whole: Expression, part: Expression, span: Span) -> Expression:
    if whole.type == TEXT:
        return tree.Apply(span, BOOL, Builtin.CONTAINS, [whole, coerce(part, TEXT)])
    if not isinstance(whole.type, Collection):
        raise mistake(f"`in` can't look inside {whole.type}", whole.span, "it needs a list, a set or text")
    both = types.join(whole.type.element, part.type)
    if both is None or not types.is_storable(both):
        raise mistake(f"{whole.type} can't hold {part.type}", span, _comparison_fix(whole.type.element, part.type))
    if isinstance(whole, tree.Rows) and part.type == whole.entity:
        return tree.Apply(span, BOOL, Builtin.EXISTS, [part])
    part = coerce(part, both)
    if isinstance(whole, tree.Build) and all(isinstance(item, tree.Constant) for item in whole.items):
        return tree.bind(part, lambda held: _any_equal(held, whole.items, span))
    return tree.Apply(span, BOOL, Builtin.CONTAINS, [coerce(whole, type(whole.type)(both)), part])


def _any_equal(value: Expression, options: list[Expression], span: Span) -> Expression:
    tests: list[Expression] = [apply(Builtin.EQUAL, BOOL, value, coerce(each, value.type)) for each in options]
    return tree.Apply(span, BOOL, Builtin.OR, tests) if tests else constant(False, BOOL, span)


def _comparison_fix(*sides: Type) -> str:
    kinds = {types.plain(types.required(side)) for side in sides}
    if types.DATETIME in kinds and kinds & {DATE, TIME}:
        return f"compare the datetime's `.{'date' if DATE in kinds else 'time'}()`"
    if types.DURATION in kinds:
        return "name the unit: `minutes(30)`, or the duration's `.minutes`"
    for side in map(types.required, sides):
        if isinstance(side, Entity) and side.keys:
            return f"compare rows with rows, or use the key: `.{side.keys[0].name}`"
        if types.plain(side) in types.MOMENTS:
            return f'write {types.plain(side)}("…")'
    return "give both sides one type"
