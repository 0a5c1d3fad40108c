"""The other ways in which people write a number or a date, which `mentions` accepts too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paracosm.grammar import tree
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import Source, Span
from paracosm.grammar.parser import parse_expression
from paracosm.grammar.program import Effect, Function
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, Type

if TYPE_CHECKING:
    from paracosm.grammar.checker.expressions import Expressions

_MONTHS = "january february march april may june july august september october november december"
_GROUPED = (
    'whole if len(whole) < 4 else "{whole[:-3]},{whole[-3:]}" if len(whole) < 7 '
    'else "{whole[:-6]},{whole[-6:-3]},{whole[-3:]}"'
)
# Each is an expression of `written` and `value`, in the world language.
_SPELLINGS: dict[Type, str] = {
    INT: f"any(mentions(written, {_GROUPED}) for whole in [str(value)])",
    MONEY: f"""any(
        mentions(written, units + cents)
        for whole in [str(value)[:-3]]
        for units in [whole, {_GROUPED}]
        for full in [str(value)[-3:]]
        for cents in [full, "" if full == ".00" else full, full[:-1] if full.endswith("0") else full]
    )""",
    DATE: f"""any(
        mentions(written, spelling)
        for name in [{_MONTHS.split()}[value.month - 1]]
        for month in [name, name[:3]]
        if mentions(written, month)
        for last in [0 if value.day % 10 > 3 or 11 <= value.day <= 13 else value.day % 10]
        for suffix in [["th", "st", "nd", "rd"][last]]
        for day in [str(value.day), str(value.day) + suffix]
        for both in [month + " " + day, day + " " + month, day + " of " + month]
        for spelling in [both + " " + str(value.year), both + ", " + str(value.year)]
    )""",
}


def respelled(context: Expressions, type_: Type) -> Function | None:
    """A function of a text and a value: whether the text has the value in one of its other spellings."""
    if type_ not in _SPELLINGS:
        return None
    known = context.scope.checking.spellings
    if type_ not in known:
        span = Span(Source("mentions", _SPELLINGS[type_]), 0, len(_SPELLINGS[type_]))
        parameters = [tree.Variable("written", TEXT), tree.Variable("value", type_)]
        inner = type(context)(Scope(context.scope.checking, "", set()), "`mentions`", Effect.NONE)
        inner.flow.variables = {parameter.name: parameter for parameter in parameters}
        body: list[tree.Statement] = [tree.Return(span, inner.check(parse_expression(span)))]
        known[type_] = Function(f"mentions {type_}", span, parameters, BOOL, body)
    return known[type_]
