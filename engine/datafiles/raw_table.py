"""One file's cells, before they have types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits
from paracosm.grammar.diagnostics import ParacosmError

ABSENT: Any = object()  # A cell that isn't there at all, unlike null.
Row = tuple[int, list[str]]  # Of a sheet, with its number as a spreadsheet shows it.


class Quoted(str):
    """A cell that was in quotes, which say that it is text, spaces and all."""

    __slots__ = ()


class Typed(str):
    """A workbook's cell that is no text: how it is spelled as text, with its value."""

    value: Any


@dataclass
class Table:
    path: Path
    unit: str  # "row" or "line"
    numbers: Sequence[int]  # Each row's, as the user sees it.
    columns: dict[str, Sequence[Any]]
    unused: dict[str, Sequence[Any]] = field(default_factory=dict)  # By heading. Only a sheet keeps their cells.
    is_sheet: bool = False  # CSV or a workbook, where text and other values look alike.
    is_verbatim: bool = False  # As `write` left it, so nothing in it is a person's or another program's habit.

    def place(self, row: int, *names: str) -> str:
        listed = ", ".join(f"`{name}`" for name in names)
        return f"{self.path}, {self.unit} {self.numbers[row]}" + (
            listed and f", column{'s' * (len(names) > 1)} {listed}"
        )


def check_shape(path: Path, rows: int, columns: int) -> None:
    for count, limit, what in ((rows, limits.MAX_ROWS, "rows"), (columns, limits.MAX_COLUMNS, "columns")):
        if count > limit:
            raise ParacosmError(f"{path}: it has more than the limit of {limit:,} {what}; use fewer")
