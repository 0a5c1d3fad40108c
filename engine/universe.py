"""A universe: a populated world. It never changes, so any number of episodes and threads share it."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from paracosm.engine.episode import Episode
from paracosm.engine.search import corpus
from paracosm.engine.vm.universe_memory import Store
from paracosm.grammar.checker.builtins import EPOCH

if TYPE_CHECKING:
    from pydantic import BaseModel

    from paracosm.engine.world import World


class Universe:
    """Made by `World.populate`."""

    def __init__(self, world: World, store: Store) -> None:
        self.world = world
        self.store = store
        store.header.omitted_policies = world.omitted_policies

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{self.store.count(table):,} {entity}" for entity, table in self.world.layout.tables.items()
        )
        return f"<Universe of {counts or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.world, self.store.save())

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
