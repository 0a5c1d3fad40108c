"""What is wrong with users' tables, and how they are told."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from paracosm.engine.datafiles.limits import MAX_PROBLEMS
from paracosm.grammar.diagnostics import ParacosmError


class BadValue(Exception):
    """The rest of a sentence about a value, with the fix. Without one, the cause has been reported elsewhere."""

    def __init__(self, problem: str = "") -> None:
        self.problem = problem
        self.subject = ""
        self.path = ""  # Where it is inside a list or record.

    def about(self, value: Any) -> BadValue:
        """Name the value, unless a part of it is already named."""
        self.subject = self.subject or shown(value)
        return self

    def __str__(self) -> str:
        return f"{self.subject}{self.path and f' at {self.path}'} {self.problem}"


class Problems:
    """Gathers mistakes, so that one run reports several."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, message: str) -> None:
        self.found.append(message.encode(errors="backslashreplace").decode())

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except ParacosmError as error:
            self.add(str(error))

    def check(self) -> None:
        if self.found:
            more = len(self.found) - MAX_PROBLEMS
            raise ParacosmError("\n".join(self.found[:MAX_PROBLEMS] + [f"… and {more:,} more"] * (more > 0)))


def shown(value: Any) -> str:
    """A value in a message: short, and on one line."""
    if isinstance(value, str | bool | list | dict | None):
        try:
            text = json.dumps(value, ensure_ascii=False, default=lambda x: float(x) if type(x) is Decimal else str(x))
        except (ValueError, RecursionError):
            text = "this value"
    else:
        text = str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:60]) + "…" * (len(text) > 60)
