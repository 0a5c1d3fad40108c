"""Arithmetic that rounds: `/`, and `*` with a decimal. Halves go away from zero."""

from __future__ import annotations

from paracosm.grammar import tree
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import DECIMAL, DECIMALS, INT, MONEY, NEVER, PLACES, Type

_MOST_DIGITS = 18


def scaled(value: Expression, times: Expression | int, over: Expression | int, type_: Type, span: Span) -> Expression:
    factors = [constant(each, INT, span) if isinstance(each, int) else each for each in (times, over)]
    return tree.Apply(span, type_, Builtin.SCALE, [value, *factors])


def binary(left: Expression, operator: str, right: Expression, span: Span) -> Expression | None:
    """None where nothing is rounded, or where a side is no number."""
    sides = {left.type, right.type}
    if operator not in ("*", "/") or not sides <= {*PLACES, NEVER} or (operator == "*" and sides & {INT, NEVER}):
        return None
    # A written-out factor is a rate, though it looks like money. Of two, the first stays money in a product.
    is_rate = [side.type == MONEY and isinstance(side, tree.Constant) for side in (left, right)]
    is_rate[0] &= not (is_rate[1] and operator == "*")
    left, right = (coerce(side, DECIMAL) if rate else side for side, rate in zip((left, right), is_rate, strict=True))
    first, second = (PLACES.get(side.type, 0) for side in (left, right))
    finest = DECIMALS.get(max(first, second), DECIMAL)
    if operator == "*":
        if left.type == right.type == MONEY:
            return None
        result = MONEY if MONEY in (left.type, right.type) else finest
        return scaled(left, right, 10 ** (first + second - PLACES[result]), result, span)
    result = MONEY if left.type == MONEY and right.type != MONEY else finest
    if (shift := PLACES[result] + second - first) > _MOST_DIGITS:
        left, shift = coerce(left, result), second
    return scaled(left, 10**shift, right, result, span)


def rounded(value: Expression, places: int, type_: Type, span: Span) -> Expression:
    """To this many places, as a value of `type_`."""
    count = scaled(value, 1, 10 ** (PLACES[value.type] - places), INT, span)
    return tree.Apply(span, type_, Builtin.MULTIPLY, [count, constant(10 ** (PLACES[type_] - places), INT, span)])
