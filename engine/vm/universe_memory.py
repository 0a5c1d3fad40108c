"""The memory of one universe: all its tables in one array, and its text."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from paracosm.engine import limits
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Layout
from paracosm.engine.vm import structs
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.structs import SLACK, Status
from paracosm.engine.vm.thread_state import Failure

FACTS = ("key", "today", "size", "people", "words")
_LIVE: WeakValueDictionary[int, Store] = WeakValueDictionary()


def store_at(address: int) -> Store:
    """For a callback, to which the machine gives only addresses."""
    return _LIVE[address]


@dataclass
class Room:
    """How much to set aside for a universe. It affects speed alone."""

    rows: int
    text: int
    tables: dict[int, int] = field(default_factory=dict)

    def widen(self, failure: Failure) -> bool:
        if failure.status == Status.TEXT_FULL and self.text < limits.MAX_UNIVERSE_TEXT:
            self.text = min(2 * self.text, limits.MAX_UNIVERSE_TEXT)
            return True
        if (
            failure.status == Status.TABLE_FULL
            and (rows := self.tables.get(failure.detail, self.rows)) < limits.MAX_ROWS
        ):
            self.tables[failure.detail] = min((2 if rows < 10_000 else 8) * rows, limits.MAX_ROWS)
            return True
        return False


class Store:
    def __init__(
        self, layout: Layout, cells: NDArray[np.int64] | None, sizes: NDArray[np.int64], text: NDArray[np.uint8]
    ) -> None:
        """`sizes` has the rows that each column has room for. Without `cells`, the tables are empty."""
        self._columns = layout.description.copy()
        self._columns["rows"] = sizes
        words = np.where(layout.slots == 0, sizes * self._columns["stride"], 0)
        cells = np.zeros(words.sum(), np.int64) if cells is None else cells
        self.layout, self.cells, self.sizes, self.text = layout, cells, sizes, text
        self.starts = (words.cumsum() - words)[layout.blocks] + layout.slots
        self._columns["cells"] = cells.ctypes.data + 8 * self.starts
        self.header = structs.Universe(self._columns.ctypes.data, text.ctypes.data, 0, len(text) - SLACK)
        self.address = ctypes.addressof(self.header)
        _LIVE[self.address] = self

    @classmethod
    def build(cls, code: Code, room: Room, facts: dict[str, int], fuel: int, routine: Routine, argument: int) -> Store:
        """Run a routine that fills the tables, and again with more room for as long as it lacks some."""
        layout = code.layout
        while True:
            sizes = np.array([room.tables.get(column.table, room.rows) + 1 for column in layout.columns], np.int64)
            sizes[layout.buckets] = [1 << (size - 1).bit_length() for size in sizes[layout.buckets].tolist()]
            store = cls(layout, None, sizes, np.zeros(room.text + SLACK, np.uint8))
            header = store.header
            for name, value in facts.items():
                setattr(header, name, value)
            header.building, header.fuel = 1, fuel
            try:
                Journal(store.address).run(code, routine, argument)
            except Failure as failure:
                if not room.widen(failure):
                    raise
            else:
                header.building = 0
                store._hide_spare_rows()
                header.fuel = limits.FUEL + limits.FUEL_PER_ROW * sum(map(store.count, layout.tables.values()))
                return store

    def _hide_spare_rows(self) -> None:
        """Otherwise `old` would read an episode's new row as zeros, where it must fail."""
        used = self.cells[self.starts[self._columns["table"]]] + 1
        self._columns["rows"] = np.where(self.layout.buckets, self.sizes, used)

    def count(self, table: int) -> int:
        return int(self.cells[self.starts[table]])

    def column(self, column: int) -> NDArray[np.int64]:
        rows = self.cells[self.starts[column] :: self._columns["stride"][column]]
        return rows[1 : 1 + self.count(self.layout.columns[column].table)]

    def scaled_room(self, factor: float) -> Room:
        tables = {column.table for column in self.layout.columns}
        rows = {table: min(int(factor * self.count(table)) + 64, limits.MAX_ROWS) for table in tables}
        return Room(64, min(int(factor * self.header.text_top) + 4096, limits.MAX_UNIVERSE_TEXT), rows)

    def save(self) -> tuple[Any, ...]:
        numbers = {name: getattr(self.header, name) for name in (*FACTS, "fuel", "text_top")}
        return self.cells, self.sizes, self.text[: self.header.text_top + SLACK], numbers

    @classmethod
    def restore(cls, layout: Layout, saved: tuple[Any, ...]) -> Store:
        store = cls(layout, *saved[:3])
        for name, value in saved[3].items():
            setattr(store.header, name, value)
        store._hide_spare_rows()
        return store
