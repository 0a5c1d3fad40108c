"""The built-ins that need nothing but their arguments' values."""

import datetime
import operator
import re
from fractions import Fraction

from paracosm.engine.text.characters import PLAIN
from paracosm.grammar import types
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import DATE, DATETIME, TIME
from tests.oracle.state import check
from tests.oracle.values import EPOCH, strptime

_RANGES = {DATE: ((datetime.date.min - EPOCH).days, (datetime.date.max - EPOCH).days), TIME: (0, 1439)}
_RANGES[DATETIME] = _RANGES[DATE][0] * 86_400, _RANGES[DATE][1] * 86_400 + 86_399


def in_range(number, type_):
    low, high = _RANGES.get(type_, (1 - 2**63, 2**63 - 1))
    check(low <= number <= high)
    return number


def _scale(value, times, over):
    exact = Fraction(value * times, over)
    return int(exact + Fraction(1 if exact > 0 else -1, 2))


def parse(type_, text, *forms):
    wanted, text = types.required(type_), text.strip()
    found = next((each for form in forms if (each := strptime(text, wanted, form)) is not None), None)
    if not forms and re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", text):
        units = Fraction(text) * 10 ** types.PLACES[wanted]
        found = int(units) if units.denominator == 1 and abs(units) < 2**63 else None
    check(found is not None or isinstance(type_, types.Optional))
    return found


def _unwrap(value):
    check(value is not None)
    return value


def _only(items):
    (item,) = items
    return item


def _by_letter(convert):
    return lambda text: "".join(convert(letter) if len(convert(letter)) == 1 else letter for letter in text)


ARITHMETIC = {
    Builtin.ADD: operator.add,
    Builtin.SUBTRACT: operator.sub,
    Builtin.MULTIPLY: operator.mul,
    Builtin.FLOOR_DIVIDE: operator.floordiv,
    Builtin.MODULO: operator.mod,
    Builtin.SCALE: _scale,
    Builtin.TRUNCATE: lambda value, over: int(Fraction(value, over)),
}
PURE = {
    Builtin.ABS: abs,
    Builtin.NOT: operator.not_,
    Builtin.EQUAL: operator.eq,
    Builtin.LESS: operator.lt,
    Builtin.LESS_EQUAL: operator.le,
    Builtin.IS_NONE: lambda value: value is None,
    Builtin.UNWRAP: _unwrap,
    Builtin.RETYPE: lambda value: value,
    Builtin.YEAR: lambda days: (EPOCH + datetime.timedelta(days)).year,
    Builtin.MONTH: lambda days: (EPOCH + datetime.timedelta(days)).month,
    Builtin.DAY: lambda days: (EPOCH + datetime.timedelta(days)).day,
    Builtin.LENGTH: len,
    Builtin.CONTAINS: operator.contains,
    Builtin.ITEM: operator.getitem,
    Builtin.SLICE: lambda whole, start, stop: whole[start:stop],
    Builtin.CONCATENATE: operator.add,
    Builtin.TO_LIST: list,
    Builtin.TO_SET: lambda items: sorted(set(items)),
    Builtin.TO_DICT: dict,
    Builtin.REVERSED: lambda items: items[::-1],
    Builtin.UNION: lambda left, right: sorted({*left} | {*right}),
    Builtin.INTERSECTION: lambda left, right: sorted({*left} & {*right}),
    Builtin.DIFFERENCE: lambda left, right: sorted({*left} - {*right}),
    Builtin.RANGE: lambda *bounds: list(range(*bounds)),
    Builtin.ZIP: lambda *sources: list(zip(*sources, strict=False)),
    Builtin.ENUMERATE: lambda items, start: [(in_range(at, None), item) for at, item in enumerate(items, start)],
    Builtin.ONLY: _only,
    Builtin.APPEND: list.append,
    Builtin.REMOVE: list.remove,
    Builtin.SET_ITEM: operator.setitem,
    Builtin.LOWER: _by_letter(str.lower),
    Builtin.FOLD: _by_letter(lambda letter: letter.lower().translate(PLAIN)),
    Builtin.UPPER: _by_letter(str.upper),
    Builtin.PLAIN_SPACES: _by_letter(lambda letter: " " if letter.isspace() else letter),
    Builtin.STRIP: str.strip,
    Builtin.STARTS_WITH: str.startswith,
    Builtin.ENDS_WITH: str.endswith,
    Builtin.SPLIT: str.split,
    Builtin.JOIN: str.join,
}
