"""Reads a number, a yes or no, a date or a time, as models write them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from paracosm.engine.scoring.normalisation import fold
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, Type

NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SIGN = "[$€£¥\uffe5₹₩฿]"
_CODE = "usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|rmb|inr|sgd|hkd|sek|nok|dkk|pln|brl|mxn|zar|krw|thb"
_NUMBER = re.compile(rf"(-?){_SIGN}? ?(-?)([1-9][0-9]{{0,2}}(?:[, _][0-9]{{3}})+|[0-9]*)(\.[0-9]+)? ?{_SIGN}?")
_CURRENCY = re.compile(
    rf"^(-?)(?:{_CODE}|us(?=\$)) ?| ?(?:\(?(?:{_CODE})\)?|(?:us )?dollars?|euros?|pounds?|元|円|บาท)$"
)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_DATE_SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%d %B %Y", "%b %d %Y", "%d %b %Y", "%Y年%m月%d日")
_TIME_SPELLINGS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p")
_DATE_FILLER = re.compile(
    r"(?<=[0-9])(st|nd|rd|th)\b|,|(?<=[a-z])\.|\bof |^(mon|tues|wednes|thurs|fri|satur|sun)day,? "
    r"|[t ]00:00(:00(\.0+)?)?(z|\+00:?00| utc)?$"
)
_LONGEST = 60


def read(value: Any, type_: Type) -> Hashable | None:
    """None if it is no value of the type."""
    if isinstance(value, Decimal):
        return value if type_ in (INT, MONEY) and value.is_finite() else None
    if len(text := fold(value)) > _LONGEST:
        return None
    if type_ == BOOL:
        return _TRUTHS.get(text)
    if type_ in (INT, MONEY):
        return _number(_CURRENCY.sub(r"\1", text, count=1) if type_ == MONEY else text)
    plain = _DATE_FILLER.sub("", text) if type_ == DATE else re.sub(r"([ap])\.m", r"\1m", text)
    if re.search("[0-9]{4}" if type_ == DATE else "[0-9] ?[:ap]", plain):  # strptime is slow to refuse.
        for spelling in _DATE_SPELLINGS if type_ == DATE else _TIME_SPELLINGS:
            with suppress(ValueError):
                return datetime.datetime.strptime(plain, spelling)
    return None


def _number(text: str) -> Decimal | None:
    if text in NUMBER_WORDS:
        return Decimal(NUMBER_WORDS.index(text))
    if (number := _NUMBER.fullmatch(text)) and (number[3] or number[4]) and not (number[1] and number[2]):
        return Decimal((number[1] or number[2]) + re.sub(r"\D", "", number[3]) + (number[4] or ""))
    return None
