"""Single values, from what a file holds to what a universe stores. Each function raises BadValue."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from paracosm.engine.datafiles import literals, settings
from paracosm.engine.datafiles.errors import BadValue, shown
from paracosm.engine.tools.arguments import is_float_noise
from paracosm.grammar import time_formats, types
from paracosm.grammar.checker.builtins import EPOCH
from paracosm.grammar.diagnostics import did_you_mean
from paracosm.grammar.types import BOOL, DATE, DATETIME, TEXT, TIME, Type

Convert = Callable[[Any], Any]
T = TypeVar("T")

_PLAIN_NUMBER = re.compile(r"(-?[0-9]{1,16})(?:\.([0-9]{1,2}))?")
_ISO_DATE = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])")
_DAY_MS = 86_400_000
_AS_PANDAS, _MANY_MILLISECONDS = "epoch milliseconds", 10**11  # As seconds, it would be past the year 5000.
_DAYS = range((datetime.date.min - EPOCH).days, (datetime.date.max - EPOCH).days + 1)
_TOO_EXACT = {
    0: "is not whole; round it",
    2: "has more than two decimals; round it to cents, or make the field a `decimal`",
    **{
        places: f"has more than {places} decimals; round it, or make the field a `decimal[12]`"
        for places in types.DECIMALS
    },
}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Scalars:
    """For one column. `evidence` gives the choices of an option that the file's other values call for."""

    def __init__(self, options: Mapping[str, Any], evidence: Callable[[str], set[str]] = lambda _: set()) -> None:
        self.options, self.evidence = options, evidence
        self.currency = ""

    def converter(self, type_: Type) -> Convert:
        if isinstance(type_, types.Enum):
            return _labels(type_)
        if isinstance(type_, types.Formatted) or type_ == DATETIME:
            return partial(self._moment, type_)
        by_type: dict[Type, Convert] = {
            BOOL: _truth,
            TEXT: _text,
            TIME: _time,
            DATE: self._date,
            **{each: partial(self._number, places=places) for each, places in types.PLACES.items()},
        }
        return by_type[type_]

    def _choose(self, option: str, readings: dict[str, T]) -> T:
        if choice := self.options.get(option):
            if choice not in readings:
                raise BadValue(f"doesn't fit {option}={shown(choice)}; correct the value or the option")
            return readings[choice]
        if len(values := set(readings.values())) == 1:
            return values.pop()
        if len(called_for := self.evidence(option)) == 1:
            return readings[next(iter(called_for))]
        both = " or ".join(f"{value}".removesuffix(".0") for value in readings.values())
        why = "the file spells others both ways" if called_for else "nothing in the file says which"
        choices = " or ".join(map(shown, readings))
        raise BadValue(f"may be {both}, and {why}; set `{option}` to {choices} in {settings.NAME} or in the call")

    def _number(self, value: Any, places: int) -> int:
        if isinstance(value, str):
            if places == 2 and self.options.get("decimal") != "," and (plain := _PLAIN_NUMBER.fullmatch(value)):
                return int(plain[1] + (plain[2] or "").ljust(places, "0"))
            if not places and len(value) < 19 and value.isascii() and value.isdigit():
                return int(value)
            readings = literals.numbers(value, money=places == 2)
            self._note_currency(value)
            value = self._choose("decimal", readings)
        elif isinstance(value, float):
            if 2**53 <= abs(value) * 10 ** min(places, 2) < 2**63:
                raise BadValue("is too large for a float to hold exactly; store the column as integers or decimals")
            value = Decimal(repr(value))
        if type(value) is int:
            scaled: int = value * 10**places
        elif not isinstance(value, Decimal) or not value.is_finite():
            raise BadValue(f"is not a number; write it as {'12.5' if places else '1234'}")
        elif value and value.adjusted() > 19:
            scaled = 2**63
        elif (rounded := round(value, places)) != value and not is_float_noise(value, rounded):
            raise BadValue(_TOO_EXACT[places])
        else:
            scaled = int(rounded.scaleb(places))
        if abs(scaled) >= 2**63:
            raise BadValue(f"is out of range; use at most ±{Decimal(2**63 - 1).scaleb(-places):,}")
        return scaled

    def _note_currency(self, text: str) -> None:
        if match := literals.CURRENCY.search(text.strip().replace("\u2212", "-")):
            currency = match[2] or match[3]
            self.currency = self.currency or currency
            if currency != self.currency:
                raise BadValue(f"is in {currency}, but an earlier amount is in {self.currency}; use one currency")

    def _date(self, value: Any) -> int:
        if isinstance(value, str):
            if _ISO_DATE.fullmatch(value) and not value.startswith("0000"):
                value = datetime.date.fromisoformat(value)
            else:
                value = self._choose("date_order", literals.dates(value, self.options.get("first_year")))
        elif type(value) is int and value % _DAY_MS == 0 and value // _DAY_MS in _DAYS:  # As pandas writes JSON.
            return value // _DAY_MS
        elif isinstance(value, datetime.datetime):
            if value.time() != datetime.time():
                raise BadValue("holds a time of day; store the column as dates")
            value = value.date()
        elif isinstance(value, int | float) and 10_000 <= value < 100_000:
            raise BadValue(literals.COUNT_OF_DAYS)
        if not isinstance(value, datetime.date):
            raise BadValue(f"is not a date; {literals.WRITE_DATE}, in quotes")
        return (value - EPOCH).days

    def _moment(self, type_: Type, value: Any) -> int:
        """In the type's own format, or else as any other of its kind."""
        base, form = types.plain(type_), time_formats.form_of(type_)
        own, order = None, time_formats.date_order(form)
        if order and not self.options.get("date_order"):  # One cell mustn't be read day first and the next month first.
            return Scalars({**self.options, "date_order": order})._moment(type_, value)
        if form in time_formats.EPOCHS:
            own = literals.counted(value, form)
        elif isinstance(value, str | int) and order in (None, self.options.get("date_order")):
            own = time_formats.read(str(value).strip(), form)
        if not own and base != DATETIME:
            return int(self.converter(base)(value))
        moment = time_formats.in_zone(own or self._datetime(value), type_)
        if moment is None and time_formats.offset_of(type_) is None:
            raise BadValue(
                "has an offset from UTC, but the field has no zone; remove the offset, "
                'or give the field a format with a zone, such as "%Y-%m-%dT%H:%M:%SZ"'
            )
        if moment is None:
            raise BadValue("is out of range; years run from 1 to 9999")
        if moment.second and (base == TIME or types.drops_seconds(type_)):
            raise BadValue(f"has seconds, but {type_} is whole minutes; round it")
        return time_formats.value_of(moment, type_)

    def _datetime(self, value: Any) -> datetime.datetime:
        if isinstance(value, datetime.date):
            return value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, datetime.time())
        if not isinstance(value, str) or re.fullmatch(r"\s*-?[0-9]{9,}(\.[0-9]*)?\s*", value):
            if (
                type(value) is int
                and abs(value) >= _MANY_MILLISECONDS
                and (moment := literals.counted(value, _AS_PANDAS))
            ):
                return moment
            raise BadValue(
                literals.COUNT_OF_SECONDS if isinstance(value, str | int | Decimal) else literals.NO_DATETIME
            )
        return self._choose("date_order", literals.datetimes(value, self.options.get("first_year")))


def _truth(value: Any) -> int:
    word = str(value).strip().lower() if isinstance(value, str | int | float | Decimal) else ""
    if word not in literals.TRUTH:
        raise BadValue("is neither true nor false; write true or false")
    return int(literals.TRUTH[word])


def _text(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if not isinstance(value, str):
        raise BadValue("is not text; make it a string")
    if not value.isascii() and _SURROGATE.search(value):
        raise BadValue("holds half of a surrogate pair, which is not Unicode text; remove it")
    return value


def _time(value: Any) -> int:
    if not isinstance(value, str | datetime.time):
        raise BadValue(f"is not a time; {literals.WRITE_TIME}, in quotes")
    return literals.minutes(str(value))


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold()


def _labels(enum: types.Enum) -> Convert:
    exact = dict(zip(enum.members, enum.labels, strict=True)) | {label: label for label in enum.labels}
    loose: dict[str, set[str]] = {}
    for written, label in exact.items():
        loose.setdefault(_folded(written), set()).add(label)

    def convert(value: Any) -> str:
        if isinstance(value, str):
            if value in exact:
                return exact[value]
            if len(fitting := loose.get(_folded(value), set())) == 1:
                return next(iter(fitting))
        listed = f"use one of {', '.join(map(shown, enum.labels[:20]))}"
        raise BadValue(f"is no {enum}; {did_you_mean(value, exact, listed) if isinstance(value, str) else listed}")

    return convert
