"""Reads the dates of a request as an agent would, for those that look only at its surface."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, timedelta

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1}
_MONTH, _WEEKDAY, _DAY = "|".join(_MONTHS), "|".join(_WEEKDAYS), r"\d\d?"
_DATE = re.compile(
    rf"\b(?:(?P<near>{'|'.join(_NEAR)})|this (?P<weekday>{_WEEKDAY})|(?:(?:{_WEEKDAY}),? )?"
    rf"(?P<day>{_DAY}(?:st|nd|rd|th)? (?:{_MONTH})|(?:{_MONTH}) {_DAY})(?:,? (?P<year>\d{{4}}))?)\b"
)


def with_iso_dates(text: str, today: date) -> str:
    def iso(found: re.Match[str]) -> str:
        if found["near"]:
            return str(today + timedelta(_NEAR[found["near"]]))
        if found["weekday"]:
            return str(today + timedelta(_WEEKDAYS.index(found["weekday"]) - today.weekday()))
        day, month = sorted(found["day"].split())
        with suppress(ValueError):
            return str(date(int(found["year"] or today.year), _MONTHS.index(month) + 1, int(day.rstrip("stndrh"))))
        return found[0]

    return _DATE.sub(iso, text)
