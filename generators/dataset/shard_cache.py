"""Keeps decoded shards, so that tasks can be read in any order with each shard decoded once.

The latest shards stay in memory. One that is pushed out half read goes to a temporary file, in pieces that are quick
to read singly: its records in small batches, and its universes as the machine holds them.
"""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import Store
from paracosm.engine.world import World
from paracosm.generators.dataset.spill_file import SpillFile
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import ShardReader

MAX_SHARDS, MAX_BYTES = 32, 2**28  # In memory. One shard stays, however large it is.
_RECORDS_IN_BATCH = 16
_UNIVERSES_KEPT = 32  # With the indexes that searches build for them.


class _SpilledShard:
    def __init__(self, reader: ShardReader, file: SpillFile) -> None:
        universes = {number: reader.universe(number) for number in range(reader.records.shard.universes)}
        saved = [universe.store.save() for universe in universes.values()]
        self.records, self._file, self._schema = reader.records, file, reader.tasks.schema
        batches = reader.tasks.combine_chunks().to_batches(_RECORDS_IN_BATCH)
        self._firsts = np.cumsum([0, *map(len, batches)])
        self._batches = file.append(batch.serialize() for batch in batches)
        parts = ((cells, sizes, text, bytes(-len(text) % 8)) for cells, sizes, text, _ in saved)
        self._stores = file.append(part for each in parts for part in each)
        self._numbers = [numbers for *_, numbers in saved]
        self._in_use = WeakValueDictionary(universes)  # Tasks that are held together share their universe.

    def task(self, position: int, world_of: Callable[[int], World]) -> Task:
        at = int(self._firsts.searchsorted(position, "right")) - 1
        batch = pa.ipc.read_record_batch(
            pa.py_buffer(self._file.read(*self._batches[at : at + 2].tolist())), self._schema
        )
        record = batch.slice(position - int(self._firsts[at]), 1).to_pylist()[0]
        if (universe := self._in_use.get(number := record["universe"])) is None:
            world = world_of(self.records.shard.combination).without(self.records.omitted)
            universe = self._in_use[number] = self._universe(number, world)
        return self.records.task(record, universe)

    def _universe(self, number: int, world: World) -> Universe:
        start, *ends = self._stores[4 * number : 4 * number + 4].tolist()
        held, (sizes, text) = (
            np.frombuffer(self._file.read(start, ends[2]), np.uint8),
            (end - start for end in ends[:2]),
        )
        saved = held[:sizes].view(np.int64), held[sizes:text].view(np.int64), held[text:], self._numbers[number]
        return Universe(world, Store.restore(world.layout, saved))


class ShardCache:
    """Threads that ask at once may both decode a shard, which costs only time."""

    def __init__(self) -> None:
        self._readers: dict[int, ShardReader] = {}  # The least recently used comes first.
        self._reads: Counter[int] = Counter()
        self._spilled: dict[int, _SpilledShard] = {}
        self._latest: deque[Universe] = deque(maxlen=_UNIVERSES_KEPT)
        self._file: SpillFile | None = None

    def task(
        self, shard: int, position: int, read: Callable[[], ShardReader], world_of: Callable[[int], World]
    ) -> Task:
        if spilled := self._spilled.get(shard):
            task = spilled.task(position, world_of)
            self._latest.append(task.universe)
            return task
        reader = self.reader(shard, read)
        self._reads[shard] += 1
        return reader.task(reader.tasks.slice(position, 1).to_pylist()[0])

    def reader(self, shard: int, read: Callable[[], ShardReader]) -> ShardReader:
        known = self._readers.pop(shard, None)
        reader = self._readers[shard] = known or read()
        if not known:
            self._make_room()
        return reader

    def _make_room(self) -> None:
        held = [*self._readers.copy().items()]
        size = sum(reader.nbytes for _, reader in held)
        for at, (shard, reader) in enumerate(held[:-1]):
            if len(held) - at <= MAX_SHARDS and size <= MAX_BYTES:
                return
            size -= reader.nbytes
            self._readers.pop(shard, None)
            if 0 < self._reads.pop(shard, 0) < reader.tasks.num_rows and not reader.has_own_world:
                self._spill(shard, reader)

    def _spill(self, shard: int, reader: ShardReader) -> None:
        """Without room for it, or if it is damaged, it is decoded again when it is next asked for."""
        with suppress(OSError, ParacosmError):
            if not self._file or self._file.owner != os.getpid():
                self._file = SpillFile()
            self._spilled[shard] = _SpilledShard(reader, self._file)
