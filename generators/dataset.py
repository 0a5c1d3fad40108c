"""A dataset on disk. Shards are read, and checked against their hashes, when a task in them is first asked for."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, overload

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine import columns
from paracosm.engine.externals import with_retriever
from paracosm.engine.search import Retriever
from paracosm.engine.store import FACTS
from paracosm.engine.universe import Universe
from paracosm.engine.world import Externals, Name, World, from_texts
from paracosm.generators import manifest
from paracosm.generators.facts import Task
from paracosm.generators.records import TaskMaker
from paracosm.generators.staging import Staging

_SHARDS_KEPT = 32


def open_dataset(
    path: Name, externals: Externals | None = None, *, retriever: Retriever | None = None, **staging: Any
) -> Dataset:
    """Open a folder that `generate` wrote. `tools`, `distractors`, `failures` and `planted` replace its own."""
    return Dataset(Path(path), None, with_retriever(externals, retriever), staging)


class ShardReader:
    def __init__(self, dataset: Dataset, index: int, maker: TaskMaker) -> None:
        world = self.world = dataset.world
        self._maker = maker
        folder, shard = manifest.shard_folder(dataset.path, index), dataset.described.shards[index]
        try:
            tables = {
                name: pq.ParquetFile(pa.BufferReader(manifest.read_checked(folder / name, expected))).read(
                    use_threads=False
                )
                for name, expected in shard.files.items()
            }
            self.tasks = tables[manifest.TASKS]
            self._facts = tables[manifest.UNIVERSES].to_pydict()
            self._tables = {e.name: tables[f"{manifest.TABLES}/{e.name}.parquet"] for e in world.program.entities}
        except (pa.ArrowException, KeyError) as error:
            raise manifest.damaged(folder, f"lacks a readable table ({error})") from None
        if self.tasks.num_rows != shard.tasks:
            raise manifest.damaged(folder, f"holds {self.tasks.num_rows:,} tasks, not {shard.tasks:,}")
        self._universes: dict[int, Universe] = {}

    def _universe(self, number: int) -> Universe:
        if number not in self._universes:
            counts = {name: self._facts[f"{name}.rows"] for name in self._tables}
            tables = {name: self._tables[name].slice(sum(rows[:number]), rows[number]) for name, rows in counts.items()}
            self._universes[number] = columns.from_tables(
                self.world, tables, {n: self._facts[n][number] for n in FACTS}
            )
        return self._universes[number]

    def task(self, record: dict[str, Any]) -> Task:
        return self._maker.task(record, self._universe(record["universe"]))


class Dataset(Sequence[Task]):
    """A sequence of tasks. Made by `generate` or `open_dataset`."""

    def __init__(
        self, path: Path, world: World | None, externals: Externals | None = None, staging: dict[str, Any] | None = None
    ) -> None:
        self.path = path.absolute()
        described = self.described = manifest.read_manifest(path)
        staged = Staging.checked(**described.staging.model_dump() | (staging or {}))
        self._maker = TaskMaker(described.briefing, staged, described.hidden_services)
        self._world, self._externals = world, world.externals.given if world else externals
        self._starts = [0, *accumulate(shard.tasks for shard in self.described.shards)]
        for index, shard in enumerate(self.described.shards):
            if not (folder := manifest.shard_folder(path, index)).is_dir():
                raise manifest.damaged(folder, f"is missing, with {shard.tasks:,} tasks")
        self._readers: dict[int, ShardReader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.path, None, self._externals, self._maker.staging.model_dump())

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} tasks at {self.path}>"

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def manifest(self) -> dict[str, Any]:
        """The contents of manifest.json."""
        return self.described.model_dump()

    @property
    def world(self) -> World:
        """The world as it was when the tasks were made."""
        if self._world is None:
            folder = self.path / manifest.WORLD
            texts = {
                name.removesuffix(".world"): manifest.read_checked(folder / name, expected).decode()
                for name, expected in self.described.sources.items()
            }
            self._world = from_texts(texts, self.described.worlds, self._externals)
        return self._world

    def reader(self, shard: int) -> ShardReader:
        reader = self._readers.pop(shard, None) or ShardReader(self, shard, self._maker)
        self._readers[shard] = reader
        for oldest in list(self._readers)[:-_SHARDS_KEPT]:
            self._readers.pop(oldest, None)
        return reader

    @overload
    def __getitem__(self, index: int) -> Task: ...

    @overload
    def __getitem__(self, index: slice) -> list[Task]: ...

    def __getitem__(self, index: int | slice) -> Task | list[Task]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no task {index}; the dataset has tasks 0 to {len(self) - 1}")
        index %= len(self)
        shard = bisect.bisect_right(self._starts, index) - 1
        reader = self.reader(shard)
        return reader.task(reader.tasks.slice(index - self._starts[shard], 1).to_pylist()[0])

    def __iter__(self) -> Iterator[Task]:
        for shard in range(len(self.described.shards)):
            reader = ShardReader(self, shard, self._maker)
            for batch in reader.tasks.to_batches(1000):
                yield from map(reader.task, batch.to_pylist())
