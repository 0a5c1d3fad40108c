"""Datetimes and durations. Nearly all of it is arithmetic on seconds, so the machine needs to know little of them."""

from __future__ import annotations

from paracosm.grammar import tree, types
from paracosm.grammar.checker.coercion import constant, member, retype
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.time_formats import DAY, HOUR, MINUTE
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import DATE, DATETIME, DURATION, INT, TIME, Type

UNITS = {"seconds": 1, "minutes": MINUTE, "hours": HOUR, "days": DAY, "weeks": 7 * DAY}
_SIGNS = {"+": Builtin.ADD, "-": Builtin.SUBTRACT}
_RATIOS = {"//": Builtin.FLOOR_DIVIDE, "%": Builtin.MODULO}


def _by(builtin: Builtin, type_: Type, value: Expression, number: int, span: Span) -> Expression:
    return tree.Apply(span, type_, builtin, [value, constant(number, INT, span)])


def _duration(seconds: Expression) -> Expression:
    return tree.Build(seconds.span, DURATION, [seconds])


def duration(count: Expression, unit: str, span: Span) -> Expression:
    return _duration(_by(Builtin.MULTIPLY, INT, count, UNITS[unit], span))


def seconds_of(value: Expression) -> Expression:
    return value.items[0] if isinstance(value, tree.Build) else member(value, 0)


def whole(value: Expression, unit: str, span: Span) -> Expression:
    return _by(Builtin.FLOOR_DIVIDE, INT, seconds_of(value), UNITS[unit], span)


def date_of(value: Expression, span: Span) -> Expression:
    return _by(Builtin.FLOOR_DIVIDE, DATE, value, DAY, span)


def time_of(value: Expression, span: Span) -> Expression:
    return _by(Builtin.FLOOR_DIVIDE, TIME, _by(Builtin.MODULO, INT, value, DAY, span), MINUTE, span)


def second_of(value: Expression, span: Span) -> Expression:
    return _by(Builtin.MODULO, INT, value, MINUTE, span)


def combined(day: Expression, time: Expression, span: Span) -> Expression:
    parts = [_by(Builtin.MULTIPLY, INT, day, DAY, span), _by(Builtin.MULTIPLY, INT, time, MINUTE, span)]
    return tree.Apply(span, DATETIME, Builtin.ADD, parts)


def binary(left: Expression, operator: str, right: Expression, span: Span) -> Expression | None:
    """None if neither side is a datetime or a duration, or if the operator doesn't apply."""
    sides = types.plain(left.type), types.plain(right.type)
    if sides == (DATETIME, DATETIME) and operator == "-":
        return _duration(tree.Apply(span, INT, Builtin.SUBTRACT, [left, right]))
    if sides in ((DATETIME, DURATION), (DURATION, DATETIME)) and operator in ("+", "-" * (sides[0] == DATETIME)):
        parts = [seconds_of(side) if side.type == DURATION else side for side in (left, right)]
        own = left.type if sides[0] == DATETIME else right.type
        moved = tree.Apply(span, DATETIME, _SIGNS[operator], parts)
        return moved if isinstance(own, types.Formatted) and own.drops_seconds else retype(moved, own)
    if sides == (DURATION, DURATION) and (builtin := (_SIGNS | _RATIOS).get(operator)):
        result = tree.Apply(span, INT, builtin, [seconds_of(left), seconds_of(right)])
        return result if operator == "//" else _duration(result)
    if (set(sides) == {DURATION, INT} and operator == "*") or (sides == (DURATION, INT) and operator == "//"):
        parts = [seconds_of(side) if side.type == DURATION else side for side in (left, right)]
        return _duration(tree.Apply(span, INT, _RATIOS.get(operator, Builtin.MULTIPLY), parts))
    if operator in _SIGNS and (fix := _FIXES.get(frozenset(sides))):
        raise mistake(f"`{operator}` doesn't apply to {left.type} and {right.type}", span, fix)
    return None


_FIXES: dict[frozenset[Type], str] = {
    frozenset({DATETIME, INT}): "name the unit: `minutes(30)`, `hours(2)` or `days(1)`",
    frozenset({DATETIME, DATE}): "take `.date()` of one, or make the other a `datetime(day)`",
    frozenset({DATE, TIME}): "write `datetime(day, time)`",
    frozenset({DATE, DURATION}): "`day + 3` adds days; for a moment, start from `datetime(day)`",
    frozenset({TIME, DURATION}): "`time + 15` adds minutes",
}
