"""The formats in which an API writes dates, times and datetimes: strftime's codes, or a count since 1970."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from paracosm.grammar import types
from paracosm.grammar.types import DATE, DATETIME, TIME, Type

MINUTE, HOUR, DAY = 60, 3_600, 86_400
START = datetime.datetime(1970, 1, 1)
EPOCHS = {"epoch seconds": 1, "epoch milliseconds": 1_000}  # Their units in a second.
SECONDS_IN: dict[Type, int] = {DATE: DAY, TIME: MINUTE, DATETIME: 1}
IN_WORDS = "%Y-%m-%d %H:%M:%S"  # A datetime in a string, whatever its format in JSON.
_USUAL: dict[Type, str] = {DATE: "%Y-%m-%d", TIME: "%H:%M", DATETIME: "%Y-%m-%dT%H:%M:%S"}
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_EXAMPLE = datetime.datetime(2031, 4, 22, 15, 30)
_ZONE = re.compile(r"(?:(?<!%)Z|UTC|GMT|([-+])([01][0-9]):?([0-5][0-9]))$")


@dataclass(frozen=True)
class Code:
    """A part that is written as a number, or as one of some words."""

    part: str
    shown: str
    least: int
    most: int
    digits: int = 2  # At most.
    is_padded: bool = True
    words: tuple[str, ...] = ()


_PADDED = {
    "m": Code("month", "MM", 1, 12),
    "d": Code("day", "DD", 1, 31),
    "H": Code("hour", "HH", 0, 23),
    "I": Code("clock hour", "hh", 1, 12),
}
CODES = {
    **{f"%{letter}": code for letter, code in _PADDED.items()},
    **{f"%-{letter}": Code(c.part, c.shown[0], c.least, c.most, is_padded=False) for letter, c in _PADDED.items()},
    "%Y": Code("year", "YYYY", 1, 9999, 4),
    "%M": Code("minute", "MM", 0, 59),
    "%S": Code("second", "SS", 0, 59),
    "%B": Code("month", "Month", 1, 12, words=tuple(_MONTHS)),
    "%b": Code("month", "Mon", 1, 12, words=tuple(name[:3] for name in _MONTHS)),
    "%A": Code("weekday", "Weekday", 0, 6, words=tuple(_WEEKDAYS)),
    "%a": Code("weekday", "Day", 0, 6, words=tuple(name[:3] for name in _WEEKDAYS)),
    "%p": Code("half", "AM/PM", 0, 1, words=("AM", "PM")),
}


@lru_cache(maxsize=1024)
def pieces(form: str) -> tuple[Code | str, ...]:
    """Raises ValueError, with the code that is unknown."""
    found: list[Code | str] = []
    for piece in re.findall(r"%-?.?|[^%]+", form, re.DOTALL):
        if piece.startswith("%") and piece not in (*CODES, "%%"):
            raise ValueError(piece)
        found.append("%" if piece == "%%" else CODES.get(piece, piece))
    return tuple(found)


def parts_in(form: str) -> set[str]:
    found = {piece.part for piece in pieces(form) if isinstance(piece, Code)}
    return found | ({"hour"} if {"clock hour", "half"} <= found else set())


def form_of(type_: Type) -> str:
    return type_.form if isinstance(type_, types.Formatted) else _USUAL[type_]


def is_number(type_: Type) -> bool:
    return isinstance(type_, types.Formatted) and type_.form in EPOCHS


def render(value: int, type_: Type) -> str | int:
    """As a JSON value."""
    form = form_of(type_)
    if form in EPOCHS:
        return value * EPOCHS[form]
    return _written(START + datetime.timedelta(seconds=value * SECONDS_IN[types.plain(type_)]), form)


def value_of(moment: datetime.datetime, type_: Type) -> int:
    """As the machine holds it. What the type doesn't keep is dropped."""
    seconds = (moment - START) // datetime.timedelta(seconds=1)
    if isinstance(type_, types.Formatted) and type_.drops_seconds:
        return seconds - seconds % MINUTE
    return seconds % DAY // MINUTE if types.plain(type_) == TIME else seconds // SECONDS_IN[types.plain(type_)]


def _written(moment: datetime.datetime, form: str) -> str:
    parts = {name: getattr(moment, name) for name in ("year", "month", "day", "hour", "minute", "second")}
    parts |= {"weekday": moment.weekday(), "clock hour": (moment.hour + 11) % 12 + 1, "half": moment.hour // 12}

    def text_of(code: Code) -> str:
        number = parts[code.part]
        return code.words[number - code.least] if code.words else str(number).zfill(code.digits * code.is_padded)

    return "".join(piece if isinstance(piece, str) else text_of(piece) for piece in pieces(form))


def spelled(moment: datetime.datetime, type_: Type) -> str | int:
    return render(value_of(moment, type_), type_)


def example(type_: Type) -> str | int:
    return spelled(_EXAMPLE, type_)


def described(type_: Type) -> str:
    """Such as `YYYY-MM-DD`."""
    form = form_of(type_)
    if form in EPOCHS:
        return f"{form.split()[1]} since 1970-01-01 00:00:00 UTC"
    return "".join(piece if isinstance(piece, str) else piece.shown for piece in pieces(form))


def date_order(form: str) -> str | None:
    """`dmy` or `mdy`, if the format starts with a day and a month in digits."""
    codes = [] if form in EPOCHS else [each for each in pieces(form) if isinstance(each, Code) and not each.words]
    return {"day month": "dmy", "month day": "mdy"}.get(" ".join(code.part for code in codes[:2]))


def offset_of(type_: Type) -> datetime.timedelta | None:
    """From UTC, if the format names a zone."""
    if (form := form_of(type_)) in EPOCHS:
        return datetime.timedelta()
    if not (zone := _ZONE.search(form)):
        return None
    return datetime.timedelta(hours=int(zone[2] or 0), minutes=int(zone[3] or 0)) * (-1 if zone[1] == "-" else 1)


@lru_cache(maxsize=1024)
def pattern(form: str) -> re.Pattern[str]:
    """It has a group for each code. Letter case and leading zeros are free."""

    def of(code: Code) -> str:
        return "|".join(code.words) or ("[0-9]{4}" if code.part == "year" else "[0-9]{1,2}")

    parts = pieces(form)
    is_tight = any(isinstance(a, Code) and isinstance(b, Code) and not a.words + b.words for a, b in pairwise(parts))
    written = "".join(re.escape(piece) if isinstance(piece, str) else f"({of(piece)})" for piece in parts)
    return re.compile(written.replace("{1,2}", "{2}") if is_tight else written, re.IGNORECASE | re.ASCII)


def read(text: str, form: str) -> datetime.datetime | None:
    """A text in just this format. A time of day falls on 1970-01-01."""
    if not (match := pattern(form).fullmatch(text)):
        return None
    parts: dict[str, int] = {}
    for code, written in zip((piece for piece in pieces(form) if isinstance(piece, Code)), match.groups(), strict=True):
        number = [word.lower() for word in code.words].index(written.lower()) + code.least if code.words else written
        if not code.least <= parts.setdefault(code.part, int(number)) <= code.most:
            return None
    hour = parts.get("hour", parts.get("clock hour", 0) % 12 + 12 * parts.get("half", 0))
    day = parts.get("year", 1970), parts.get("month", 1), parts.get("day", 1)
    try:
        moment = datetime.datetime(*day, hour, parts.get("minute", 0), parts.get("second", 0))
    except ValueError:
        return None
    return moment if parts.get("weekday", moment.weekday()) == moment.weekday() else None


def in_zone(moment: datetime.datetime, type_: Type) -> datetime.datetime | None:
    """On the clock of the type's zone. Where that is unknown, only UTC is taken, as it stands."""
    given, own = moment.utcoffset(), offset_of(type_)
    if given is None or own is None:
        return None if given else moment.replace(tzinfo=None)
    try:
        return moment.replace(tzinfo=None) + (own - given)
    except OverflowError:
        return None


def from_count(count: int, form: str) -> datetime.datetime | None:
    try:
        return START + datetime.timedelta(seconds=count // EPOCHS[form])
    except OverflowError:
        return None
