"""Dates and datetimes in cells. A field holds a number; a list or a record holds JSON, in the type's own format."""

from __future__ import annotations

from typing import Any

from paracosm.grammar import time_formats, types
from paracosm.grammar.types import DATE, DATETIME, Type


def kind_of(type_: Type) -> Type:
    return types.plain(types.required(type_))


def is_dated(type_: Type) -> bool:
    return kind_of(type_) in (DATE, DATETIME)


def is_timed(type_: Type) -> bool:
    return kind_of(type_) in types.MOMENTS


def units_in_a_day(type_: Type) -> int:
    return time_formats.DAY // time_formats.SECONDS_IN[kind_of(type_)]


def number_of(value: Any, type_: Type, is_json: bool) -> int:
    """As the machine holds it."""
    if not is_json:
        return int(value)
    form = time_formats.form_of(type_)
    moment = time_formats.read(value, form) if isinstance(value, str) else time_formats.from_count(value, form)
    assert moment
    return time_formats.value_of(moment, type_)


def moved_by(days: int, type_: Type, is_json: bool, value: Any) -> int | str:
    number = number_of(value, type_, is_json) + days * units_in_a_day(type_)
    return time_formats.render(number, type_) if is_json else number
