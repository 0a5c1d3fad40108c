"""Cuts a dataset into datasets of one task, each with only its own universe."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine.task import Task
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.reader import Dataset, ShardReader

Files = dict[str, bytes]


def excerpts(dataset: Dataset) -> Iterator[tuple[Task, Files]]:
    """Each task, with the files of a dataset that holds just it, staged as here."""
    folder, described = dataset.folder, dataset.described
    for number, shard in enumerate(described.shards):
        reader, name = ShardReader(dataset, number), f"{manifest.SHARDS}/{shard.name}/{manifest.CONTENTS}"
        contents = manifest.parse(manifest.Contents, manifest.read_checked(folder, name, shard.sha256), folder, name)
        combination = described.combinations[shard.combination]
        hashes = {file: described.sources[file] for file in combination.files.values()}
        paths = {f"{manifest.WORLD}/{file}": expected for file, expected in hashes.items()}
        sources = {path: manifest.read_checked(folder, path, expected) for path, expected in paths.items()}
        whole = described.model_copy(
            update={
                "format": manifest.FORMAT,
                "options": described.options | {"tasks": 1},
                "staging": dataset.staging,
                "sources": hashes,
                "combinations": [combination],
            }
        )
        starts = {table: [0, *accumulate(reader.facts[f"{table}.rows"])] for table in reader.tables}
        records = (record for batch in reader.tasks.to_batches(1000) for record in batch.to_pylist())
        for universe, group in groupby(records, lambda record: record["universe"]):
            tables = _universe(reader, universe, starts)
            for record in group:
                task = reader.task(record)
                row = _parquet(pa.Table.from_pylist([record | {"universe": 0}], reader.tasks.schema))
                yield task, sources | _described(task, tables | {manifest.TASKS: row}, contents, shard, whole)


def _parquet(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False)
    return bytes(sink.getvalue().to_pybytes())


def _universe(reader: ShardReader, number: int, starts: dict[str, list[int]]) -> Files:
    facts = pa.table({name: column[number : number + 1] for name, column in reader.facts.items()})
    return {manifest.UNIVERSES: _parquet(facts)} | {
        f"{manifest.TABLES}/{name}.parquet": _parquet(table[starts[name][number] : starts[name][number + 1]])
        for name, table in reader.tables.items()
    }


def _described(
    task: Task, files: Files, contents: manifest.Contents, shard: manifest.Shard, whole: manifest.Manifest
) -> Files:
    statistics = manifest.Statistics(
        tasks={task.kind: {task.hops: 1}},
        levels={task.level: 1} if task.level else {},
        events={event.kind: 1 for event in task.events},
        universes=1,
        simulated=int(task.simulated),
    )
    hashes = {name: manifest.digest(content) for name, content in files.items()}
    description = contents.model_copy(update={"files": hashes, "statistics": statistics}).sealed()
    files = files | {manifest.CONTENTS: description}
    size, digest = sum(map(len, files.values())), manifest.digest(description)
    only = shard.model_copy(update={"tasks": 1, "universes": 1, "bytes": size, "sha256": digest, "combination": 0})
    described = whole.model_copy(update={"statistics": statistics, "shards": [only]})
    return {f"{manifest.SHARDS}/{shard.name}/{name}": content for name, content in files.items()} | {
        manifest.MANIFEST: described.model_dump_json(indent=1).encode()
    }
