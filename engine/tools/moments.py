"""Reads a date, a time or a datetime that an agent or a backend sent: in the API's format, or in ISO 8601."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from paracosm.grammar import time_formats, types
from paracosm.grammar.types import DATE, DATETIME, TIME, Type

_DAY, _CLOCK = r"[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]{1,9})?)?"
_ISO = re.compile(rf"({_DAY})[T ]({_CLOCK}) ?(Z|UTC|[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?", re.IGNORECASE)
_PLAIN: dict[Type, tuple[str, ...]] = {DATE: ("%Y-%m-%d",), TIME: ("%H:%M", "%H:%M:%S"), DATETIME: ()}
_LONGEST = 200


class Unfit(Exception):
    """It is nearly such a value. The message says what is wrong."""


def wanted(type_: Type) -> str:
    if time_formats.is_number(type_):
        return f"a whole number of {time_formats.described(type_)}, such as {time_formats.example(type_)}"
    noun = "date and time" if types.plain(type_) == DATETIME else types.plain(type_)
    return f'a {noun} such as "{time_formats.example(type_)}"'


def iso(text: str) -> datetime.datetime | None:
    """With the zone that it names, if any."""
    if match := _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(
                f"{match[1]}T{match[2]}{(match[3] or '').upper().replace('UTC', 'Z')}"
            )
    return None


def read(value: Any, type_: Type) -> int | None:
    """As the machine holds it. Fractions of a second are dropped."""
    moment = _moment(value, type_)
    if moment and moment.second and (types.plain(type_) == TIME or types.drops_seconds(type_)):
        raise Unfit("it has seconds, but only whole minutes are kept")
    return time_formats.value_of(moment, type_) if moment else None


def _moment(value: Any, type_: Type) -> datetime.datetime | None:
    form, base = time_formats.form_of(type_), types.plain(type_)
    if isinstance(value, Decimal) and value.is_finite() and value.adjusted() < 19:
        if form in time_formats.EPOCHS:
            return time_formats.from_count(int(value.to_integral_value("ROUND_FLOOR")), form)
        value = str(value)  # As 20310402 is.
    if not isinstance(value, str) or len(value) > _LONGEST:
        return None
    value = value.strip()
    for each in (*[form] * (form not in time_formats.EPOCHS), *_PLAIN[base]):
        if moment := time_formats.read(value, each):
            return moment
    if base != DATETIME or not (moment := iso(value)):
        return None
    if not (local := time_formats.in_zone(moment, type_)) and time_formats.offset_of(type_) is None:
        raise Unfit("times here have no zone, so leave the offset out")
    return local
