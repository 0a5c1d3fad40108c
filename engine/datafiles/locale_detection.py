"""What a file's own values say about its decimal mark and its order of day and month."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from paracosm.engine.datafiles import literals
from paracosm.engine.datafiles.errors import BadValue
from paracosm.engine.datafiles.raw_table import Table
from paracosm.engine.datafiles.values import written_type
from paracosm.grammar.types import DATE, DATETIME, DECIMALS, INT, MONEY, Entity, Type, plain

_READINGS: dict[tuple[str, Type], Callable[[str], Mapping[str, Any]]] = {
    ("date_order", DATE): lambda text: literals.dates(text, first_year=2000),  # Any century shows the order.
    ("date_order", DATETIME): lambda text: literals.datetimes(text, first_year=2000),
    **{("decimal", each): partial(literals.numbers, money=False) for each in DECIMALS.values()},
    ("decimal", INT): lambda text: _whole(literals.numbers(text, money=False)),
    ("decimal", MONEY): lambda text: literals.numbers(text, money=True),
}


def _whole(readings: Mapping[str, Any]) -> Mapping[str, Any]:
    """A cell that is itself wrong proves nothing."""
    return readings if all(value == value.to_integral_value() for value in readings.values()) else {}


class Evidence:
    """Gathered only once some value has two readings."""

    def __init__(self, table: Table, entity: Entity) -> None:
        self._table = table
        self._types = {field.name: plain(written_type(field.type)) for field in entity.stored}
        self._found: dict[tuple[str, str], set[str]] = {}

    def choices(self, column: str, option: str) -> set[str]:
        """Those that some value can't be read without: in this column, or else in the file."""
        return self._in(column, option) or set().union(*(self._in(name, option) for name in self._types))

    def _in(self, column: str, option: str) -> set[str]:
        if (column, option) not in self._found:
            found = self._found[column, option] = set()
            if read := _READINGS.get((option, self._types.get(column, INT))):
                for text in {cell for cell in self._table.columns.get(column, ()) if isinstance(cell, str)}:
                    with suppress(BadValue):
                        if len(readings := read(text)) == 1:
                            found.update(readings)
        return self._found[column, option]
