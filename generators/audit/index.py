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
from paracosm.grammar import types
from paracosm.grammar.types import Entity

OPENING = 3  # The words by which a search first picks out the places where a prompt may start.
_ROWS_AT_ONCE = 4096
_LINKS_FOLLOWED = 2  # A row whose key is another row is known only by that one's cells.
_TELLING_WORDS = 5  # "What happened in 1999?" could stand anywhere.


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


def _cell_hashes(entity: Entity, table: Any) -> Hashes:
    """Of each row, less the cells that hold other rows' numbers, which depend on the rows' order."""
    plain = [f.name for f in entity.stored if not any(isinstance(part, Entity) for part in types.parts(f.type))]
    if not plain:
        return np.ones(table.num_rows, np.uint64)
    return np.concatenate([np.zeros(0, np.uint64), *map(_row_hashes, table.select(plain).to_batches(_ROWS_AT_ONCE))])


def _with_links(reader: ShardReader, hashes: dict[str, Hashes], owners: dict[str, Numbers]) -> dict[str, Hashes]:
    """Mixes into each row's hash those of the rows that it points to."""
    linked = dict(hashes)
    for entity in reader.world.program.entities:
        for field in entity.stored:
            if isinstance(target := types.required(field.type), Entity) and len(hashes[target.name]):
                firsts = np.cumsum([0, *reader.facts[f"{target.name}.rows"]])[owners[entity.name]]
                numbers = reader.tables[entity.name][field.name].fill_null(0).to_numpy()
                theirs = hashes[target.name].take(firsts + numbers - 1, mode="clip")
                linked[entity.name] = words.mix(linked[entity.name] + np.where(numbers > 0, theirs, np.uint64(0)))
    return linked


class Index:
    """Universes and tasks are numbered through the whole dataset."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        shards = dataset.described.shards
        self._first_tasks = np.cumsum([0, *(shard.tasks for shard in shards)])
        self._parts: dict[str, list[Any]] = defaultdict(list)
        self.is_own_data = bool(dataset.described.options["own_data"])
        self.has_named_rows = False  # Whether its tables hold invented names, apart from its setups.
        first = 0
        for number, shard in enumerate(shards):
            self._read(dataset.reader(number), first)
            first += shard.universes

        # For each universe, the sum of its rows' hashes: no order, key or date counts. It is 0 if there are no rows.
        self.contents: Hashes = self._whole("contents")
        # Only of the user's own tables: the distinct rows, and each task's prompt with its solution.
        self.rows: Hashes = np.unique(self._whole("rows")) if self.is_own_data else np.zeros(0, np.uint64)
        self.solved: Hashes = self._whole("solved") if self.is_own_data else np.zeros(0, np.uint64)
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
        count, entities = len(reader.facts["key"]), reader.world.program.entities
        universes = {name: np.repeat(np.arange(count), reader.facts[f"{name}.rows"]) for name in reader.tables}
        linked = cells = {entity.name: _cell_hashes(entity, reader.tables[entity.name]) for entity in entities}
        for _ in range(_LINKS_FOLLOWED):
            linked = _with_links(reader, linked, universes)
        contents, own_rows = np.zeros(count, np.uint64), [np.zeros(0, np.uint64)]
        earlier_names = len(self._parts["names"])
        for name, table in reader.tables.items():
            kept = ~table[DELETED].to_numpy() if DELETED in table.column_names else np.ones(table.num_rows, bool)
            np.add.at(contents, universes[name][kept], linked[name][kept])
            own_rows += [cells[name][kept & (cells[name] != 1)]] * self.is_own_data
            for rows, owners in _batches(table.filter(kept), first + universes[name][kept]):
                self._read_rows(rows, owners)
        self._parts["contents"].append(contents)
        self.has_named_rows |= any(map(len, self._parts["names"][earlier_names:]))
        self._parts["rows"].append(np.concatenate(own_rows))
        for tasks, owners in _batches(reader.tasks, first + reader.tasks["universe"].to_numpy().astype(np.int64)):
            self._read_tasks(tasks, owners)
            self._read_rows(tasks.select(["setup"]), owners)  # They count as names of the universe beneath.

    def _read_rows(self, rows: Any, owners: Numbers) -> None:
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
        if self.is_own_data:  # A sum of words, since lookups and the members of an answer follow the rows' order.
            solutions, _, limits = words.split(tasks["solution"])
            found["solved"] = words.mix(words.Stretches(hashes).hashes(starts, ends)) + np.diff(
                words.totals(solutions)[limits]
            )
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
