"""The built-in external tool `calculate`: exact arithmetic, with nothing run as code."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

MAX_EXPRESSION_LENGTH = 500
_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_HELP = "Use numbers, + - * / and brackets, as in (12.50 + 3) * 2."


def calculate(expression: str) -> str:
    """The value to two decimals, with halves rounded away from zero."""
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"An expression has at most {MAX_EXPRESSION_LENGTH} characters.")
    if not re.fullmatch(r"[0-9+\-*/(). \t\n]+", expression):
        raise ValueError(f"That is not arithmetic. {_HELP}")
    text = re.sub(r"(?<![0-9.])0+(?=[0-9])", "", " ".join(expression.split()))
    try:
        value = _value(ast.parse(text, mode="eval").body, text)
    except ZeroDivisionError:
        raise ValueError("That divides by zero.") from None
    except (SyntaxError, KeyError, RecursionError, MemoryError):
        raise ValueError(f"That is not arithmetic. {_HELP}") from None
    units, cents = divmod(int(abs(value) * 100 + Fraction(1, 2)), 100)
    return f"{'-' * (value < 0 and units + cents > 0)}{units}.{cents:02}"


def _value(node: ast.expr, text: str) -> Fraction:
    match node:
        case ast.Constant(value=int() | float()):
            return Fraction(text[node.col_offset : node.end_col_offset])
        case ast.UnaryOp():
            return Fraction(_OPERATIONS[type(node.op)](_value(node.operand, text)))
        case ast.BinOp():
            return Fraction(_OPERATIONS[type(node.op)](_value(node.left, text), _value(node.right, text)))
    raise SyntaxError
