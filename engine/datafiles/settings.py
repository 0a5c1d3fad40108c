"""The optional file beside the tables: a universe's facts, and how the tables are spelled."""

from __future__ import annotations

import datetime
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import literals
from paracosm.engine.datafiles.column_matching import Names
from paracosm.engine.datafiles.decoding import parse_json, read_text
from paracosm.engine.datafiles.errors import BadValue, shown
from paracosm.engine.datafiles.limits import MAX_SETTINGS_BYTES
from paracosm.engine.limits import MAX_SIZE
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.grammar.checker.builtins import EPOCH
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean

NAME = "universe.json"
_CHOICES = {"date_order": ("dmy", "mdy"), "decimal": (".", ","), "quoting": ("quotes", "backslashes", "none")}
_LISTS = {"missing": '["NULL"]', "ignore_columns": '["remarks"]'}
_RANGES = {
    "key": (-(2**63), 2**63 - 1),
    "size": (0, MAX_SIZE),
    "people": (0, 2**62),
    "words": (0, 2**62),
    "first_year": (1, 9900),
}
_NAMES = Names(["today", *_RANGES, *_CHOICES, *_LISTS, "encoding", "check_rows"])


def text_of(universe: Universe) -> str:
    facts = {name: getattr(universe.store.header, name) for name in FACTS}
    return json.dumps(facts | {"today": universe.today.isoformat()}, indent=2) + "\n"


def read(folder: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The facts and options that are set. Those that the caller gave win."""
    found = {name: _checked(name, value, "") for name, value in given.items() if value is not None}
    path = folder / NAME
    if not path.is_file():
        return found
    example = 'write an object such as {"today": "2031-04-02"}'
    try:
        written = parse_json(read_text(path, MAX_SETTINGS_BYTES), example)
    except BadValue as error:
        raise ParacosmError(f"{path}: it {error.problem}") from None
    if not isinstance(written, dict):
        raise ParacosmError(f"{path}: it holds {shown(written)}; {example}")
    named = {_NAMES.find(name) or name: value for name, value in written.items()}
    if len(named) < len(written):
        raise ParacosmError(f"{path}: it has a setting twice, in different spellings; remove one")
    return {name: _checked(name, value, f"{path}: ") for name, value in named.items()} | found


def _checked(name: str, value: Any, place: str) -> Any:
    if name == "today":
        with suppress(TypeError, ValueError):
            return (datetime.date.fromisoformat(value) - EPOCH).days
        with suppress(BadValue):
            if isinstance(value, str) and len(days := set(literals.dates(value).values())) == 1:
                return (days.pop() - EPOCH).days
        wanted = 'a date such as "2031-04-02"'
    elif name in _CHOICES:
        if isinstance(value, str) and value.strip().lower() in _CHOICES[name]:
            return value.strip().lower()
        wanted = " or ".join(map(shown, _CHOICES[name]))
    elif name in _LISTS:
        if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
            return value
        wanted = f"a list of texts, such as {_LISTS[name]}"
    elif name == "check_rows":
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif name == "encoding":
        try:
            "text".encode(value)
            return value
        except (LookupError, TypeError, ValueError):
            wanted = 'the name of a text encoding, such as "cp1252" or "utf-16"'
    elif name in _RANGES:
        low, high = _RANGES[name]
        if type(value) is int and low <= value <= high:
            return value
        wanted = f"a whole number from {low:,} to {high:,}"
    else:
        fix = did_you_mean(name, _NAMES.exact, f"use {', '.join(_NAMES.exact)}")
        raise ParacosmError(f"{place}there is no setting {shown(name)}; {fix}")
    raise ParacosmError(f"{place}`{name}` can't be {shown(value)}; it must be {wanted}")
