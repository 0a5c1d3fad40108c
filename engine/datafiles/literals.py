"""Numbers, dates and times as people spell them. Where a spelling has two readings, this gives both."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from decimal import Decimal

from paracosm.engine.datafiles.errors import BadValue
from paracosm.engine.tools import moments
from paracosm.grammar import time_formats

# Spreadsheets save a truth value in their own language.
TRUTH = {
    **dict.fromkeys(("true", "yes", "t", "y", "1", "1.0", "wahr", "vrai", "verdadero", "vero"), True),
    **dict.fromkeys(("false", "no", "f", "n", "0", "0.0", "falsch", "faux", "falso"), False),
}

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20bf]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|kr\.?|zł)"
)
CURRENCY = re.compile(rf"^([-+(]?)\s*({_CURRENCY})\s*|\s*({_CURRENCY})(\)?)$")
_SIGNED = re.compile(r"([-+]?)([^-+()]+)|\(([^-+()]+)\)|([^-+()]+)-")
_SCIENTIFIC = re.compile(r"[-+]?[0-9](?:([.,])([0-9]+))?[eE]([-+]?[0-9]{1,3})")
# Excel's scientific format, its general format for long numbers, and C's %g. R, Python and Java drop no digits.
_ROUNDED = re.compile(r"[.,][0-9]{2}E[-+]|E\+0?(?:1[1-9]|[2-9][0-9])|[.,][0-9]{5}e")
_SPACERS = " '\u2019\u00a0\u202f\u2009"
_UNSIGNED = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<by>[{other}{_SPACERS}])(?:[0-9]{{3}}(?P=by))*[0-9]{{3}}"
        rf"|[1-9][0-9]?{lakhs})(?:[{mark}](?P<part>[0-9]+))?"
    )
    for mark, other, lakhs in ((".", ",", "(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", ""))
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: at for at, name in enumerate(_MONTHS.split(), 1) for size in (3, 9)} | {"sept": 9}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_MIDNIGHT = re.compile(
    r"(?:t|,? )(?:0?0[:.]00(?:[:.]00(?:[.,]0+)?)?|12[:.]00(?:[:.]00(?:[.,]0+)?)? ?am)"
    r"(?: ?(?:z|utc|[-+][0-9]{2}(?::?[0-9]{2})?))?$"
)
_DATE = re.compile(r"([0-9]+|[a-z]+)(?:st|nd|rd|th)?[-/., ]+([0-9]+|[a-z]+)(?:st|nd|rd|th)?[-/., ]+([0-9]+)\.?")
_CLOCK = re.compile(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?\s*(?:([ap])\.?m\.?)?")
_TIME_OF_DAY = re.compile(
    r"(?:t|,? (?:at )?)([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9])(?:[.,][0-9]+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?$"
)
_LONGEST = 100

WRITE_DATE = "write it as 2031-04-02"
COUNT_OF_DAYS = f"looks like a spreadsheet's count of days; format the column as dates, or {WRITE_DATE}"
WRITE_TIME = "write it as 09:30"
WRITE_DATETIME = "write it as 2031-04-02 09:30:00"
NO_DATETIME = f"is not a date and time; {WRITE_DATETIME}, or declare its `format`"
COUNT_OF_SECONDS = (
    f'is a number; {WRITE_DATETIME}, or give the field the format "epoch seconds" or "epoch milliseconds"'
)


def numbers(text: str, money: bool) -> dict[str, Decimal]:
    """The number for each decimal mark under which it is one."""
    text = text.strip().replace("\u2212", "-")
    if len(text) > _LONGEST:
        raise BadValue("is too long to be a number; numbers have at most 19 digits")
    if scientific := _SCIENTIFIC.fullmatch(text):
        if len(scientific[2] or "") - int(scientific[3]) < 2 * money and _ROUNDED.search(text):
            raise BadValue("is in scientific notation, which may have dropped digits; write the number out in full")
        return dict.fromkeys(scientific[1] or ".,", Decimal(text.replace(",", ".")))
    bare = CURRENCY.sub(r"\1\4", text, count=1) if money else text
    if bare == "-" and bare != text:  # Excel's accounting format shows zero so.
        bare = "0"
    elif bare == "-":
        raise BadValue('may be zero or a missing value; write 0, or set `missing` to ["-"] in universe.json')
    signed = _SIGNED.fullmatch(bare)
    found = {}
    if signed:
        sign = "-" if signed[1] is None else signed[1]
        for mark, pattern in _UNSIGNED.items():
            if match := pattern.fullmatch(signed[2] or signed[3] or signed[4]):
                found[mark] = Decimal(f"{sign}{re.sub('[^0-9]', '', match['whole'])}.{match['part'] or 0}")
    if not found:
        raise BadValue("is not an amount; write it as 12.5" if money else "is not a number; write it as 1234")
    return found


def dates(text: str, first_year: int | None = None) -> dict[str, datetime.date]:
    """The date for each order of day and month under which it is one. A year of two digits is `first_year` or later."""
    text = _MIDNIGHT.sub("", _WEEKDAY.sub("", " ".join(text[:_LONGEST].lower().split())))
    text = re.sub(r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})$", r"\1-\2-\3", text)
    if not (match := _DATE.fullmatch(text)):
        if re.fullmatch(r"[0-9]{5}([.,][0-9]+)?", text):
            raise BadValue(COUNT_OF_DAYS)
        raise BadValue(f"{'holds a time of day' if re.search('[0-9]:[0-9]', text) else 'is not a date'}; {WRITE_DATE}")
    first, second, last = match.groups()
    if len(last) == 2 and not (first.isdigit() and len(first) == 4):
        if first_year is None:
            raise BadValue(
                f"has no four-digit year, so its century is unknown; {WRITE_DATE}, "
                "or set `first_year` in universe.json: with 1950, years run from 1950 to 2049"
            )
        last = f"{first_year + (int(last) - first_year) % 100:04}"
    if first.isdigit() and len(first) == 4:
        orders = [(first, second, last)] * 2
    elif len(last) != 4:
        raise BadValue(f"has no four-digit year, so its century is unknown; {WRITE_DATE}")
    elif first.isdigit() and second.isdigit():
        orders = [(last, second, first), (last, first, second)]
    else:
        orders = [(last, second, first) if first.isdigit() else (last, first, second)] * 2
    found = {}
    for order, (year, month, day) in zip(("dmy", "mdy"), orders, strict=True):
        with suppress(ValueError, OverflowError):
            found[order] = datetime.date(int(year), _MONTH.get(month) or int(month), int(day))
    if not found:
        raise BadValue(f"is no day in the calendar; {WRITE_DATE}")
    return found


def datetimes(text: str, first_year: int | None = None) -> dict[str, datetime.datetime]:
    """As `dates`, with the zone if one is named. A date alone is its midnight."""
    if exact := moments.iso(text.strip()):
        return dict.fromkeys(("dmy", "mdy"), exact)
    text, time = " ".join(text[:_LONGEST].lower().split()), datetime.time()
    if clock := _TIME_OF_DAY.search(text):
        hour, half, zone = int(clock[1]), clock[4], clock[5] or ""
        if hour not in (range(1, 13) if half else range(24)):
            raise BadValue(f"has no time from 00:00 to 23:59; {WRITE_DATETIME}")
        hour = hour % 12 + 12 * (half == "p") if half else hour
        zone = "Z" if zone.isalpha() else zone
        try:
            time = datetime.time.fromisoformat(f"{hour:02}:{clock[2]}:{clock[3] or '00'}{zone}")
        except ValueError:
            raise BadValue(NO_DATETIME) from None
        text = text[: clock.start()]
    try:
        return {order: datetime.datetime.combine(day, time) for order, day in dates(text, first_year).items()}
    except BadValue as error:
        is_other = error.problem.startswith(("is not a date", "holds a time"))
        raise BadValue(NO_DATETIME if is_other else error.problem.replace(WRITE_DATE, WRITE_DATETIME)) from None


def counted(value: object, form: str) -> datetime.datetime | None:
    """A count of seconds or milliseconds since 1970."""
    if not (whole := re.fullmatch(r"(-?[0-9]{1,18})(\.[0-9]*)?", str(value).strip())):
        return None
    if not (moment := time_formats.from_count(int(whole[1]), form)):
        raise BadValue(f'is out of range as "{form}"; check the unit')
    return moment


def minutes(text: str) -> int:
    clock = _CLOCK.fullmatch(text.strip().lower())
    if not clock or int(clock[1]) not in (range(1, 13) if clock[4] else range(24)):
        raise BadValue(f"is not a time from 00:00 to 23:59; {WRITE_TIME}")
    if (clock[3] or "").strip("0.,"):
        raise BadValue(f"has seconds, but a time is whole minutes; {WRITE_TIME}")
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
    return 60 * hour + int(clock[2])
