"""Reads a number, a yes or no, a date or a time, as models write them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from paracosm.engine.scoring.normalisation import fold
from paracosm.engine.tools import moments
from paracosm.grammar import time_formats
from paracosm.grammar.types import BOOL, DATE, DATETIME, MONEY, PLACES, TIME, Formatted, Type, drops_seconds, plain

NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SIGN = "[$€£¥\uffe5₹₩฿]"
_CODE = "usd|eur|gbp|cad|aud|nzd|chf|jpy|cny|rmb|inr|sgd|hkd|sek|nok|dkk|pln|brl|mxn|zar|krw|thb"
_NUMBER = re.compile(rf"(-?){_SIGN}? ?(-?)([1-9][0-9]{{0,2}}(?:[, _][0-9]{{3}})+|[0-9]*)(\.[0-9]+)? ?{_SIGN}?")
_CURRENCY = re.compile(
    rf"^(-?)(?:{_CODE}|us(?=\$)) ?| ?(?:\(?(?:{_CODE})\)?|(?:us )?dollars?|euros?|pounds?|元|円|บาท)$"
)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_DATE_SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%d %B %Y", "%b %d %Y", "%d %b %Y", "%Y年%m月%d日")
_TIME_SPELLINGS = ("%H:%M", "%H:%M:%S", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p")
_DATE_FILLER = re.compile(
    r"(?<=[0-9])(st|nd|rd|th)\b|,|(?<=[a-z])\.|\bof |^(mon|tues|wednes|thurs|fri|satur|sun)day,? "
    r"|[t ]00:00(:00(\.0+)?)?(z|\+00:?00| utc)?$"
)
_CLOCK = re.compile(r"(?<![0-9])[0-9]{1,2}(?:(?::[0-9]{2}){1,2}(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\b\.?)")
_LONGEST = 60


def read(value: Any, type_: Type) -> Hashable | None:
    """None if it is no value of the type."""
    if isinstance(type_, Formatted) or type_ == DATETIME:
        return _moment(value, type_)
    if isinstance(value, Decimal):
        return value if type_ in PLACES and value.is_finite() else None
    if len(text := fold(value)) > _LONGEST:
        return None
    if type_ == BOOL:
        return _TRUTHS.get(text)
    if type_ in PLACES:
        return _number(_CURRENCY.sub(r"\1", text, count=1) if type_ == MONEY else text)
    bare = _DATE_FILLER.sub("", text) if type_ == DATE else re.sub(r"([ap])\.m", r"\1m", text)
    if re.search("[0-9]{4}" if type_ == DATE else "[0-9] ?[:ap]", bare):  # strptime is slow to refuse.
        for spelling in _DATE_SPELLINGS if type_ == DATE else _TIME_SPELLINGS:
            with suppress(ValueError):
                return datetime.datetime.strptime(bare, spelling)
    return None


def _moment(value: Any, type_: Type) -> Hashable | None:
    """In the type's own format, or else as any other of its kind."""
    base, text = plain(type_), fold(value)
    if len(text) > _LONGEST:
        return None
    with suppress(moments.Unfit):
        for each in (value, text, _number(text)):
            if (own := moments.read(each, type_)) is not None:
                return own
    moment = _day_and_time(text, type_) if base == DATETIME else read(text, base)
    if not isinstance(moment, datetime.datetime) or (moment.second and (base == TIME or drops_seconds(type_))):
        return None
    return time_formats.value_of(moment, type_)


def _day_and_time(text: str, type_: Type) -> datetime.datetime | None:
    bare = re.sub(r" ?\(?(utc|gmt)\)?$", "", text)
    if not (clock := _CLOCK.search(bare)) or (bare != text and time_formats.offset_of(type_)):
        return None
    rest = re.sub(r"^,? ?(on )?|,? ?(at|@|-)? ?$", "", bare[: clock.start()].removeprefix("at ") + bare[clock.end() :])
    day, time = read(rest, DATE), read(clock[0].rstrip("."), TIME)
    if not isinstance(day, datetime.datetime) or not isinstance(time, datetime.datetime):
        return None
    return datetime.datetime.combine(day, time.time())


def _number(text: str) -> Decimal | None:
    if text in NUMBER_WORDS:
        return Decimal(NUMBER_WORDS.index(text))
    if (number := _NUMBER.fullmatch(text)) and (number[3] or number[4]) and not (number[1] and number[2]):
        return Decimal((number[1] or number[2]) + re.sub(r"\D", "", number[3]) + (number[4] or ""))
    return None
