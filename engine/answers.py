"""Compares an agent's answer with the right one, whatever its case, spacing, order and number format."""

from __future__ import annotations

import datetime
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from paracosm.grammar import types
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Entity, Type

NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NONE = ("none", "there is none", "there are none", "nobody", "no one", "nothing")
_NUMBER = re.compile(r"(-?)[$€£]? ?(-?)([0-9]{1,3}(?:[, _][0-9]{3})+|[0-9]*)(\.[0-9]+)? ?[$€£]?")
_DATE_SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%d %B %Y", "%b %d %Y", "%d %b %Y")
_TIME_SPELLINGS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p")


def fold(value: Any) -> str:
    if isinstance(value, list):
        return " / ".join(map(fold, value))
    text = unicodedata.normalize("NFKC", str(value)).casefold()
    return " ".join(text.split()).removesuffix(".").strip("\"'“”‘’`* ").removesuffix(".")  # noqa: RUF001


def is_right(given: Any, right: Any, type_: Type) -> bool:
    """Both are parsed JSON with exact numbers. A `given` of None is no answer, which is never right."""
    if given is None:
        return False
    if right is None or right == []:
        return given == [] or fold(given) in (*_NONE, "[]")
    element = types.innermost(type_)
    if not isinstance(types.required(type_), types.Collection):
        return _canonical(given, element) == _canonical(right, element)
    gather: Any = set if isinstance(types.required(type_), types.Set) else Counter
    wanted = gather(_canonical(item, element) for item in right)
    return any(gather(_canonical(item, element) for item in items) == wanted for items in _readings(given))


def _readings(given: Any) -> Iterator[list[Any]]:
    """The lists that an answer may stand for."""
    yield given if isinstance(given, list) else [given]
    if isinstance(given, str):
        with suppress(ValueError, RecursionError, ArithmeticError):
            if isinstance(parsed := json.loads(given, parse_float=Decimal), list):
                yield [item if not isinstance(item, list | dict) else json.dumps(item, default=str) for item in parsed]
        for separator in (r"[;\n]", r"[,;\n]", r"[,;\n](?: ?and )?| and ", r"(?:, |[;\n])(?: ?and )?| and "):
            yield [item for item in re.split(separator, given) if item.strip()]


def _canonical(value: Any, type_: Type) -> Hashable:
    """What can't be read as the type stays as text, and so equals nothing that is right."""
    if isinstance(type_, Entity):
        if len(type_.keys) == 1:
            return _canonical(value, type_.keys[0].type)
        type_ = TEXT
    text = fold(value)
    if type_ in (INT, MONEY):
        if isinstance(value, Decimal) and value.is_finite():
            return value
        if text in NUMBER_WORDS:
            return Decimal(NUMBER_WORDS.index(text))
        if (number := _NUMBER.fullmatch(text)) and (number[3] or number[4]):
            return Decimal((number[1] or number[2]) + re.sub(r"\D", "", number[3]) + (number[4] or ""))
    elif type_ == BOOL:
        return {"yes": "true", "no": "false"}.get(text, text)
    elif isinstance(type_, types.Enum):
        labels = [fold(label) for label in type_.labels]
        return text if text in labels else dict(zip(map(fold, type_.members), labels, strict=True)).get(text, text)
    elif type_ in (DATE, TIME):
        plain = re.sub(r"(?<=[0-9])(st|nd|rd|th)\b|,", "", text)
        for spelling in _DATE_SPELLINGS if type_ == DATE else _TIME_SPELLINGS:
            with suppress(ValueError):
                return datetime.datetime.strptime(plain, spelling)
    return text
