"""A dataset on disk. Shards are read, and checked against their hashes, when a task in them is first asked for."""

from __future__ import annotations

import bisect
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar, overload

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.search.searcher import Retriever
from paracosm.engine.setup_json import DamagedSetup
from paracosm.engine.task import Task
from paracosm.engine.tools.external import Simulates, with_helpers, with_stored
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.engine.world import Externals, Name, World, from_texts
from paracosm.generators.dataset import manifest, migration, shard_checks
from paracosm.generators.dataset.folder import Folder, reason_of
from paracosm.generators.dataset.shard_cache import ShardCache
from paracosm.generators.dataset.task_loader import TaskMaker
from paracosm.generators.tasks.staging import Staging
from paracosm.grammar.diagnostics import ParacosmError

T = TypeVar("T")
_WORLDS_KEPT = 32


def open_dataset(
    path: Name,
    externals: Externals | None = None,
    *,
    retriever: Retriever | None = None,
    simulator: Simulates | None = None,
    **staging: Any,
) -> Dataset:
    """Open a folder or URI that `generate` wrote. `tools`, `distractors`, `failures` and `planted` replace its own."""
    dataset = Dataset(Folder(path), None, with_helpers(externals, retriever, simulator), staging)
    if simulator and not dataset.described.simulated:
        raise ParacosmError(f"{dataset.folder} was generated without a simulator, so none can answer in it")
    return dataset


def _recent(kept: dict[int, T], key: int, make: Callable[[], T]) -> T:
    found = kept[key] = kept.pop(key, None) or make()
    for oldest in list(kept)[:-_WORLDS_KEPT]:
        kept.pop(oldest, None)
    return found


@dataclass(frozen=True)
class RecordReader:
    """Makes one shard's records into tasks. It holds no table and no world."""

    folder: Folder
    name: str
    shard: manifest.Shard
    omitted: list[str]
    maker: TaskMaker
    is_edited: bool

    def damaged(self, file: str, problem: str) -> ParacosmError:
        return manifest.damaged(self.folder, f"{self.name}/{file}", problem)

    def task(self, record: dict[str, Any], universe: Universe) -> Task:
        try:
            task = self.maker.task(record, universe, self.shard.environment)
            shard_checks.check_form(task.unstaged)
            if self.is_edited:
                shard_checks.try_out(task if task.undisturbed else task.unstaged)
        except DamagedSetup as error:
            raise self.damaged(manifest.TASKS, f"has a task, {record['id']:.60}, in which {error}") from None
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            problem = f"has a task, {record['id']:.60}, that can't be read ({type(error).__name__}: {error!s:.200})"
            raise self.damaged(manifest.TASKS, problem) from None
        return task


class ShardReader:
    def __init__(self, dataset: Dataset, index: int, is_staged: bool = True) -> None:
        folder, described = dataset.folder, dataset.described
        shard = described.shards[index]
        name = f"{manifest.SHARDS}/{shard.name}"
        description = manifest.read_checked(folder, f"{name}/{manifest.CONTENTS}", shard.sha256)
        contents = manifest.parse(manifest.Contents, description, folder, f"{name}/{manifest.CONTENTS}")
        world = self.world = dataset.world_of(shard.combination).without(contents.omitted)
        self.has_own_world = bool(contents.replies)
        if contents.replies:  # A resumed run may have had other replies, so each shard keeps to its own.
            world = self.world = from_texts(
                world.texts, world.requested, with_stored(world.externals.given, contents.replies)
            )
        hidden = [service for service in described.hidden_services if service in world.services]
        self.maker = TaskMaker(contents.briefing, dataset.staging if is_staged else Staging(), hidden * is_staged)
        is_edited = not manifest.is_as_sealed(description)
        self.records = RecordReader(folder, name, shard, contents.omitted, self.maker, is_edited)
        tables = {file: self._table(file, expected) for file, expected in contents.files.items()}
        if manifest.TASKS in tables:
            tables[manifest.TASKS] = migration.migrated(tables[manifest.TASKS], described.format)
        try:
            shard_checks.check_tables(tables, shard, world.program)
        except shard_checks.Flaw as flaw:
            raise self.records.damaged(flaw.file, flaw.problem) from None
        self.tasks = tables[manifest.TASKS]
        self.facts = tables[manifest.UNIVERSES].to_pydict()
        self.tables = {e.name: tables[f"{manifest.TABLES}/{e.name}.parquet"] for e in world.program.entities}
        # Its universes, once they are built, take several times as much as their tables.
        self.nbytes: int = self.tasks.nbytes + 6 * sum(table.nbytes for table in self.tables.values())
        self._universes: dict[int, Universe] = {}

    def _table(self, file: str, expected: str) -> Any:
        content = manifest.read_checked(self.records.folder, f"{self.records.name}/{file}", expected)
        try:
            return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise self.records.damaged(file, f"isn't readable Parquet ({str(error).strip():.200})") from None

    @cached_property
    def _columns(self) -> arrow_tables.Columns:
        rows = {name: self.facts[f"{name}.rows"] for name in self.tables}
        return arrow_tables.Columns(self.world, self.tables, rows, self.records.shard.universes)

    def universe(self, number: int) -> Universe:
        if number not in self._universes:
            facts = {name: self.facts[name][number] for name in FACTS}
            try:
                self._universes[number] = self._columns.universe(number, facts)
            except arrow_tables.BadRow as bad:
                problem = f"has a bad row, number {bad.row:,} of universe {number}: {bad.problem}"
                raise self.records.damaged(f"{manifest.TABLES}/{bad.entity.name}.parquet", problem) from None
            if len(self._universes) == self.records.shard.universes:
                vars(self).pop("_columns", None)
        return self._universes[number]

    def task(self, record: dict[str, Any]) -> Task:
        return self.records.task(record, self.universe(record["universe"]))


class Dataset(Sequence[Task]):
    """A sequence of tasks. Made by `generate` or `open_dataset`."""

    def __init__(
        self,
        folder: Folder,
        world: World | None,
        externals: Externals | None = None,
        staging: dict[str, Any] | None = None,
        kept: int = 0,
    ) -> None:
        self.folder, self.path = folder, folder.place
        self.kept = kept  # The shards that `generate` found already written.
        described = self.described = manifest.read_manifest(folder)
        self.staging = Staging.checked(**described.staging.model_dump() | (staging or {}))
        self._externals = world.externals.given if world else externals
        self._worlds = {0: world.whole} if world else {}
        self._starts = [0, *accumulate(shard.tasks for shard in described.shards)]
        self._shards = ShardCache()
        self._require_files()

    def _require_files(self) -> None:
        """One listing finds a copy that was cut short. Other damage shows when a shard is read."""
        try:
            sizes, sources = self.folder.sizes(manifest.SHARDS), self.folder.names(manifest.WORLD)
        except OSError as error:
            raise manifest.damaged(self.folder, manifest.SHARDS, f"can't be listed ({reason_of(error)})") from None
        held: Counter[str] = Counter()
        for name, size in sizes.items():
            held[name.partition("/")[0]] += size
        for shard in self.described.shards:
            if held[shard.name] < shard.bytes:
                problem = "is incomplete" if held[shard.name] else "is missing"
                raise manifest.damaged(self.folder, f"{manifest.SHARDS}/{shard.name}", problem)
        for name in sorted(self.described.sources.keys() - sources):
            raise manifest.damaged(self.folder, f"{manifest.WORLD}/{name}", "is missing")

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.folder, None, self._externals, self.staging.model_dump())

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} tasks at {self.folder}>"

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def manifest(self) -> dict[str, Any]:
        """The contents of manifest.json."""
        return self.described.model_dump()

    @property
    def world(self) -> World:
        """The world as it was when the tasks were made."""
        if self.described.admission:
            raise ParacosmError(f"{self.folder} holds many environments; each task's is `task.universe.world`")
        return self.reader(0).world

    def world_of(self, combination: int) -> World:
        def load() -> World:
            each, sources = self.described.combinations[combination], self.described.sources
            texts = {name: self._text(file, sources[file]) for name, file in each.files.items()}
            return from_texts(texts, each.worlds, self._externals)

        return _recent(self._worlds, combination, load)

    def _text(self, file: str, expected: str) -> str:
        name = f"{manifest.WORLD}/{file}"
        try:
            return manifest.read_checked(self.folder, name, expected).decode()
        except UnicodeDecodeError:
            raise manifest.damaged(self.folder, name, "isn't UTF-8") from None

    def reader(self, shard: int) -> ShardReader:
        return self._shards.reader(shard, lambda: ShardReader(self, shard))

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
        return self._shards.task(shard, index - self._starts[shard], lambda: ShardReader(self, shard), self.world_of)

    def __iter__(self) -> Iterator[Task]:
        for shard in range(len(self.described.shards)):
            reader = ShardReader(self, shard)
            for batch in reader.tasks.to_batches(1000):
                yield from map(reader.task, batch.to_pylist())
