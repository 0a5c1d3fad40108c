"""Arithmetic that rounds: `/`, and `*` with a decimal. Halves go away from zero."""

from __future__ import annotations

from paracosm.grammar import tree
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import DECIMAL, INT, MONEY, NEVER, PLACES, Type

ONE = 10 ** PLACES[DECIMAL]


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
    if operator == "*":
        if left.type == right.type == MONEY:
            return None
        return scaled(left, right, ONE, MONEY if MONEY in (left.type, right.type) else DECIMAL, span)
    if left.type == right.type:
        return scaled(left, ONE, right, DECIMAL, span)
    if left.type == MONEY or right.type == INT:
        return scaled(left, ONE if right.type == DECIMAL else 1, right, left.type, span)
    return scaled(coerce(left, DECIMAL), ONE, coerce(right, DECIMAL), DECIMAL, span)


def rounded(value: Expression, places: int, type_: Type, span: Span) -> Expression:
    """To this many places, as a value of `type_`."""
    count = scaled(value, 1, 10 ** (PLACES[value.type] - places), INT, span)
    return tree.Apply(span, type_, Builtin.MULTIPLY, [count, constant(10 ** (PLACES[type_] - places), INT, span)])
