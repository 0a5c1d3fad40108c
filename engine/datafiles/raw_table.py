"""One file's cells, before they have types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits
from paracosm.engine.datafiles.column_matching import columns_of
from paracosm.engine.datafiles.errors import Problems, shown
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

ABSENT: Any = object()  # A cell that isn't there at all, unlike null.


@dataclass
class Table:
    path: Path
    unit: str  # "row" or "line"
    numbers: Sequence[int]  # Each row's, as the user sees it.
    columns: dict[str, Sequence[Any]]
    is_sheet: bool = False  # Its cells are all text, and may have been through a spreadsheet.

    def place(self, row: int, *names: str) -> str:
        listed = ", ".join(f"`{name}`" for name in names)
        return f"{self.path}, {self.unit} {self.numbers[row]}" + (
            listed and f", column{'s' * (len(names) > 1)} {listed}"
        )


def check_shape(path: Path, rows: int, columns: int) -> None:
    for count, limit, what in ((rows, limits.MAX_ROWS, "rows"), (columns, limits.MAX_COLUMNS, "columns")):
        if count > limit:
            raise ParacosmError(f"{path}: it has more than the limit of {limit:,} {what}; use fewer")


def is_needed(field: Field) -> bool:
    return not field.default and not isinstance(field.type, types.Optional | types.Collection)


def match_columns(
    entity: Entity, place: str, headings: Iterable[tuple[str, str]], problems: Problems, may_repeat: bool = False
) -> dict[str, str]:
    """The field for each heading that has one. Each heading comes with its place."""
    names, found, unknown = columns_of(entity), dict[str, str](), []
    for heading, where in headings:
        if (name := names.find(heading)) is None:
            unknown.append((heading, where))
            continue
        if name in found.values() and not may_repeat:
            raise ParacosmError(f"{where}: there are two columns for `{name}`; remove {shown(heading)} or the other")
        found[heading] = name
    unused = [name for name in names.exact if name not in found.values()]
    fixes = []
    for heading, where in unknown[: limits.MAX_PROBLEMS]:
        fix = did_you_mean(heading, unused) or did_you_mean(heading, names.exact)
        if any(field.name == heading.strip().lower() for field in entity.fields):
            fix = "the world works that field out, so remove the column"
        fixes.append(fix or f"remove it, or use one of {', '.join(unused or names.exact)}")
        problems.add(f"{where}: {entity} has no column {shown(heading)}; {fixes[-1]}")
    for field in entity.stored:
        if field.name in unused and is_needed(field) and not any(f"`{field.name}`" in fix for fix in fixes):
            problems.add(f"{place}: the column `{field.name}` is missing; add it, with each row's {field.type}")
    return found
