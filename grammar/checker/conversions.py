"""The built-ins that make a number, a date, a time or a duration from something else."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from paracosm.grammar import syntax as s
from paracosm.grammar import time_formats, tree, types
from paracosm.grammar.checker import datetimes, decimals, formats
from paracosm.grammar.checker.coercion import coerce, constant, retype
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, DATE, DATETIME, DECIMAL, INT, MONEY, NEVER, PLACES, TEXT, TIME, Type

if TYPE_CHECKING:
    from paracosm.grammar.checker.builtins import Site

_SPELLINGS: dict[Type, list[str]] = {
    DATE: ["%Y-%m-%d"],
    TIME: ["%-H:%M", "%-H:%M:00"],
    DATETIME: [f"%Y-%m-%d{rest}" for rest in ("T%H:%M:%S", " %H:%M:%S", "T%H:%M", " %H:%M", "")]
    + [f"%Y-%m-%dT%H:%M:%S{rest}" for rest in ("Z", ".000Z", ".000", "+00:00")],
}
_EXAMPLES: dict[Type, str] = {DATE: "2031-04-02", TIME: "09:30", DATETIME: "2031-04-02 09:30:00"}


def _parsed(site: Site, text: Expression, type_: Type, forms: list[str]) -> Expression:
    """Without a `default`, a text that is no such value refuses the call."""
    arguments = [text, *(constant(form, TEXT, site.span) for form in forms)]
    if (written := site.keyword("default")) is None:
        return site.result(Builtin.PARSE, type_, *arguments)
    default = site.context.check(written, type_)
    both = types.optional(type_) if isinstance(default.type, types.Optional) else type_

    def or_default(held: Expression) -> Expression:
        missing = site.result(Builtin.IS_NONE, BOOL, held)
        return tree.Choice(site.span, both, missing, coerce(default, both), retype(held, both))

    parsed = site.result(Builtin.PARSE, types.Optional(type_), *arguments)
    return parsed if isinstance(default, tree.Constant) and default.value is None else tree.bind(parsed, or_default)


def _unfit(site: Site, value: Expression, type_: Type, takes: str) -> Exception:
    is_optional = isinstance(value.type, types.Optional)
    fix = "it may be None; rule that out first with `!= None`" if is_optional else f"give {takes}"
    return mistake(f"{types.with_article(str(type_))} can't be made of {value.type}", value.span, fix)


def _without_default(site: Site) -> None:
    if written := site.keyword("default"):
        raise mistake("only the reading of a text takes a `default`", written.span, "remove it")


def _number(named: Type) -> Callable[[Site], Expression]:
    def check(site: Site) -> Expression:
        type_ = site.decimal() if named == DECIMAL else named
        value = site.context.check(site.take(1, keywords=("default",))[0])
        if value.type == TEXT:
            return _parsed(site, value, type_, [])
        _without_default(site)
        if value.type not in (*PLACES, NEVER):
            raise _unfit(site, value, type_, "a number or a text")
        if value.type == NEVER or PLACES[value.type] <= PLACES[type_]:
            return coerce(value, type_)
        if type_ != INT:
            return decimals.rounded(value, PLACES[type_], type_, site.span)
        return site.result(Builtin.TRUNCATE, INT, value, site.number(10 ** PLACES[value.type]))

    return check


def _round(site: Site) -> Expression:
    written, *rest = site.take(1, 2)
    value = site.context.check(written)
    if value.type == NEVER:
        return value
    if value.type not in PLACES:
        raise _unfit(site, value, INT, "a number")
    places = site.context.expect(rest[0], INT) if rest else site.number(0)
    if not isinstance(places, tree.Constant) or not isinstance(places.value, int) or places.value < -6:
        raise mistake("the places are a written-out number, from -6 up", places.span, "write `round(x, 2)`")
    return decimals.rounded(value, min(places.value, PLACES[value.type]), value.type if rest else INT, site.span)


def written_form(site: Site, node: s.Expression) -> str:
    form = site.context.expect(node, TEXT)
    if not isinstance(form, tree.Constant):
        raise mistake("a format is written out", node.span, 'write it as "%Y-%m-%d %H:%M"')
    return str(form.value)


def _read(site: Site, text: Expression, type_: Type, forms: list[str]) -> Expression:
    if not isinstance(text, tree.Constant):
        return _parsed(site, text, type_, forms)
    for form in forms:
        if moment := time_formats.read(str(text.value), form):
            return constant(time_formats.value_of(moment, type_), type_, site.span)
    base = types.plain(type_)
    if base != TIME and re.match(r"\d{4}-\d\d-\d\d", str(text.value), re.ASCII):
        try:
            datetime.date.fromisoformat(str(text.value)[:10])
        except ValueError:
            raise mistake("there is no such day", site.span, "the order is year, month, day") from None
    example = (
        _EXAMPLES[base] if forms == _SPELLINGS[base] else time_formats.example(types.Formatted("", base, forms[0]))
    )
    raise mistake(f"this is not a written-out {base}", text.span, f'write it as "{example}"')


def _from_numbers(site: Site, base: Type) -> Expression:
    numbers = [site.context.expect(node, INT) for node in site.take(3 if base == DATE else 2)]
    if base == TIME:
        minutes = site.result(Builtin.MULTIPLY, INT, numbers[0], site.number(60))
        return site.result(Builtin.ADD, TIME, minutes, numbers[1])
    dash = constant("-", TEXT, site.span)
    text = tree.Format(site.span, TEXT, [numbers[0], dash, numbers[1], dash, numbers[2]])
    return _parsed(site, text, DATE, ["%Y-%-m-%-d"])


def moment(site: Site, type_: Type) -> Expression:
    """`date(…)`, `time(…)`, `datetime(…)`, or the name of a format."""
    base = types.plain(type_)
    first, *rest = site.take(1, 3 if base == DATE else 2, ("default",))
    value = site.context.check(first)
    given = types.plain(value.type)
    if given == TEXT and len(rest) < 2:
        forms = [written_form(site, node) for node in rest]
        for form in forms:
            formats.require_readable(form, base, rest[0].span)
        own = [type_.form] if isinstance(type_, types.Formatted) and not time_formats.is_number(type_) else []
        usual = _read(site, value, base, forms or own + _SPELLINGS[base])
        return coerce(usual, types.optional(type_) if isinstance(usual.type, types.Optional) else type_)
    _without_default(site)
    if given == INT and base != DATETIME:
        value = _from_numbers(site, base)
    elif given == DATE and base == DATETIME:
        clock = site.context.expect(rest[0], TIME) if rest else constant(0, TIME, site.span)
        value = datetimes.combined(value, clock, site.span)
    elif rest:
        site.take(1)
    elif given == INT:
        units = time_formats.EPOCHS.get(time_formats.form_of(type_), 1)
        value = site.result(Builtin.FLOOR_DIVIDE, DATETIME, value, site.number(units))
    elif given == DATETIME and base != DATETIME:
        value = (datetimes.date_of if base == DATE else datetimes.time_of)(value, site.span)
    elif given not in (base, NEVER):
        raise _unfit(site, value, type_, f'a text such as "{_EXAMPLES[base]}"')
    return coerce(value, type_)


def _duration(unit: str) -> Callable[[Site], Expression]:
    return lambda site: datetimes.duration(site.typed(INT)[0], unit, site.span)


# A world's own declaration of one of these names wins, unless it is a basic type's.
FUNCTIONS: dict[str, Callable[[Site], Expression]] = {
    **{str(each): _number(each) for each in (INT, MONEY, DECIMAL)},
    **{unit: _duration(unit) for unit in datetimes.UNITS},
    "date": lambda site: moment(site, DATE),
    "datetime": lambda site: moment(site, DATETIME),
    "round": _round,
    "time": lambda site: moment(site, TIME),
}
