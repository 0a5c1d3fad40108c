"""A universe: a populated world. It never changes, so any number of episodes and threads share it."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from paracosm.engine import setup_json
from paracosm.engine.episode import Episode
from paracosm.engine.search import corpus
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK
from paracosm.engine.vm.universe_memory import Store
from paracosm.grammar.checker.builtins import EPOCH

if TYPE_CHECKING:
    from pydantic import BaseModel

    from paracosm.engine.world import World


class Universe:
    """Made by `World.populate`."""

    setup = ""  # As JSON: what is written on top of the store, which others may share.
    _bare: Universe | None = None
    _prepared = b""  # A journal that holds the setup.

    def __init__(self, world: World, store: Store) -> None:
        self.world = world
        self.store = store
        store.header.omitted_policies = world.omitted_policies

    def __repr__(self) -> str:
        counts = ", ".join(f"{self.count(table):,} {entity}" for entity, table in self.world.layout.tables.items())
        return f"<Universe of {counts or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._bare:
            return Universe.with_setup, (self._bare, self.setup)
        return _restore, (self.world, self.store.save())

    @property
    def bare(self) -> Universe:
        """Without its setup."""
        return self._bare or self

    def with_setup(self, setup: str) -> Universe:
        """The bare universe with these rows written on top. The two share their tables."""
        if not setup:
            return self.bare
        prepared = setup_json.read(self.world.code, self.store, setup).content()
        universe = Universe.__new__(Universe)
        vars(universe).update(world=self.world, store=self.store, setup=setup, _bare=self.bare, _prepared=prepared)
        return universe

    def journal(self) -> Journal:
        """A new one, at the start of an episode."""
        return Journal.restore(self._prepared, self.store.address) if self._prepared else Journal(self.store.address)

    @cached_property
    def _planted(self) -> dict[int, int]:
        return self.journal().cells()

    def count(self, table: int) -> int:
        """Of a table's rows, with the deleted ones."""
        return (self._prepared and self._planted.get(table << ROW_BITS)) or self.store.count(table)

    def column(self, column: int) -> NDArray[np.int64]:
        stored = self.store.column(column)
        if not self._prepared:
            return stored
        cells = np.pad(stored, (0, self.count(self.world.layout.columns[column].table) - len(stored)))
        for cell, value in self._planted.items():
            if cell >> ROW_BITS == column and cell & ROW_MASK:
                cells[(cell & ROW_MASK) - 1] = value
        return cells

    def columns(self, columns: list[int]) -> NDArray[np.int64]:
        """Several of one table, with a line for each."""
        if self._prepared:
            return np.stack([self.column(column) for column in columns])
        store, layout = self.store, self.store.layout
        table = layout.columns[columns[0]].table
        start, width = store.starts[table], layout.description["stride"][table]
        rows = store.cells[start + width : start + width * (store.count(table) + 1)].reshape(-1, width)
        return rows.T[layout.slots[columns]]

    @property
    def today(self) -> datetime.date:
        return EPOCH + datetime.timedelta(self.store.header.today)

    def start(self, user: Any = None) -> Episode:
        """A new episode. `user` is a key; without one, a world that declares a user gets its first row."""
        episode = Episode(self)
        if user is not None:
            episode.set_user(user)
        return episode

    def query(self, expression: str) -> Any:
        """An expression's value as plain JSON values: rows as their keys, sets as lists."""
        return self.start().query(expression)

    def state(self) -> dict[str, list[BaseModel]]:
        """Every row, as an instance of its entity's model."""
        return self.start().state()

    def articles(self) -> Iterator[tuple[str, str]]:
        """Each article's title and text. They are rendered as they are asked for, and not kept."""
        texts = corpus.texts(self.world.code, self.store)
        return zip(texts, texts, strict=True)

    def write(self, directory: str | os.PathLike[str], format: str = "jsonl", *, overwrite: bool = False) -> None:
        """One "csv", "jsonl" or "parquet" table for each entity, which `World.read` reads back."""
        from paracosm.engine.datafiles.writer import write  # Arrow is slow to import.

        write(self, directory, format, overwrite)


def _restore(world: World, saved: tuple[Any, ...]) -> Universe:
    return Universe(world, Store.restore(world.layout, saved))
