"""What an audit keeps of a dataset: a few numbers for each universe, name and task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from paracosm.engine.datafiles.arrow_tables import DELETED
from paracosm.generators.audit import hashing as words
from paracosm.generators.audit.hashing import NAMES, Flags, Hashes, Numbers
from paracosm.generators.dataset.reader import Dataset, ShardReader

OPENING = 3  # The words by which a search first picks out the places where a prompt may start.
_ROWS_AT_ONCE = 4096
_TELLING_WORDS = 5  # "What happened in 1999?" could stand anywhere.


def _tables(reader: ShardReader) -> Iterator[tuple[Any, list[int]]]:
    """Each entity's rows, and how many of them each universe has."""
    for name, table in reader.tables.items():
        yield table, reader.facts[f"{name}.rows"]


def _batches(table: Any, owners: Numbers) -> Iterator[tuple[Any, Numbers]]:
    done = 0
    for batch in table.to_batches(_ROWS_AT_ONCE):
        if batch.num_rows:
            yield batch, owners[done : done + batch.num_rows]
        done += batch.num_rows


def _row_hashes(rows: Any) -> Hashes:
    found = np.ones(rows.num_rows, np.uint64)
    for column in rows.columns:
        if words.is_text(column.type):
            cells = words.text_hashes(column)
        else:
            column = column.cast(pa.int32()) if pa.types.is_date(column.type) else column
            cells = column.cast(pa.int64()).fill_null(-(2**63)).to_numpy().view(np.uint64)
        found = words.mix(found + cells)
    return found


class Index:
    """Universes and tasks are numbered through the whole dataset."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        shards = dataset.described.shards
        self._first_universes = np.cumsum([0, *(shard.universes for shard in shards)])
        self._first_tasks = np.cumsum([0, *(shard.tasks for shard in shards)])
        # The sum of its rows' hashes, so neither its key nor its date counts. It is 0 if there are no rows.
        self.contents: Hashes = np.zeros(self._first_universes[-1], np.uint64)
        self._parts: dict[str, list[Any]] = defaultdict(list)
        for shard in range(len(shards)):
            self._read(dataset.reader(shard), self._first_universes[shard])

        # An entry for each full name in each universe.
        self.name_owners, self.names = np.divmod(np.unique(self._whole("names")), NAMES**2)
        # An entry for each task.
        self.owners: Numbers = self._whole("owners")
        self.shapes: Hashes = self._whole("shapes")
        self.prompts: Hashes = self._whole("prompts")
        self.wordings: Hashes = self._whole("wordings")
        self.openings: Hashes = self._whole("openings")
        self.lengths: Numbers = self._whole("lengths")
        self.is_specific: Flags = self._whole("is_specific")

    def _whole(self, part: str) -> Any:
        return np.concatenate(self._parts.pop(part))

    def _read(self, reader: ShardReader, first: int) -> None:
        for table, counts in _tables(reader):
            for rows, owners in _batches(table, first + np.repeat(np.arange(len(counts)), counts)):
                if DELETED in rows.schema.names:
                    kept = ~rows[DELETED].to_numpy(zero_copy_only=False)
                    rows, owners = rows.drop_columns(DELETED).filter(kept), owners[kept]
                self._read_rows(rows, owners)
        for tasks, owners in _batches(reader.tasks, first + reader.tasks["universe"].to_numpy().astype(np.int64)):
            self._read_tasks(tasks, owners)

    def _read_rows(self, rows: Any, owners: Numbers) -> None:
        if not rows.num_rows:
            return
        np.add.at(self.contents, owners, _row_hashes(rows))
        if texts := [column for column in rows.columns if words.is_text(column.type)]:
            hashes, _, bounds = words.split(words.joined(texts))
            entries = words.invented(hashes)
            # In a record, a field's name stands between the halves of a name, so other words are passed over.
            self._add_names(entries, np.flatnonzero(entries >= 0), bounds, owners)

    def _add_names(self, entries: Numbers, places: Numbers, bounds: Numbers, owners: Numbers) -> None:
        at, names = words.full_names(entries[places])
        rows = np.searchsorted(bounds, places[at], "right") - 1
        in_one_row = places[at + 1] < bounds[rows + 1]
        self._parts["names"].append(np.unique((owners[rows] * NAMES**2 + names)[in_one_row]))

    def _read_tasks(self, tasks: Any, owners: Numbers) -> None:
        hashes, has_digit, bounds = words.split(tasks["prompt"])
        entries, starts, ends = words.invented(hashes), bounds[:-1], bounds[1:]
        self._add_names(entries, np.arange(len(entries)), bounds, owners)
        wordings = words.blanked(hashes, has_digit | (entries >= 0))
        has_number, has_name = (np.diff(words.totals(flags)[bounds]) > 0 for flags in (has_digit, entries >= 0))
        found = {
            "owners": owners,
            "shapes": words.text_hashes(tasks["shape"]),
            "prompts": words.Stretches(hashes).hashes(starts, ends),
            "wordings": wordings.hashes(starts, ends),
            "openings": wordings.hashes(starts, np.minimum(starts + OPENING, ends)),
            "lengths": ends - starts,
            "is_specific": has_name | (has_number & (ends - starts >= _TELLING_WORDS)),
        }
        for name, values in found.items():
            self._parts[name].append(values)

    def spread(self, hashes: Hashes) -> tuple[Hashes, Numbers]:
        """The distinct ones among the tasks' prompts or shapes, and in how many universes each occurs."""
        _, firsts = np.unique(words.mix(hashes) + self.owners.astype(np.uint64), return_index=True)
        return np.unique(hashes[firsts], return_counts=True)

    def text(self, column: str, task: int) -> str:
        shard = int(np.searchsorted(self._first_tasks, task, "right")) - 1
        return str(self.dataset.reader(shard).tasks[column][int(task - self._first_tasks[shard])].as_py())

    def first_task(self, content: np.uint64) -> int:
        return int(np.argmax(self.contents[self.owners] == content))
