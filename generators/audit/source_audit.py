"""Looks for the names and keys of a user's tables in every file of a dataset."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine.datafiles.column_matching import plain
from paracosm.engine.universe import Universe
from paracosm.engine.world import from_texts
from paracosm.generators import generated_services
from paracosm.generators.audit import corpus_scan, hashing
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.resampling import cells
from paracosm.generators.resampling.finder import Finder
from paracosm.generators.resampling.identifiers import Identifier, Identifiers, Sort

_ROWS_AT_ONCE = 2048
_NAMING = (Sort.KEY, Sort.PERSON, Sort.NAME)


def tables_in(folder: Path, dataset: Dataset) -> Universe | None:
    """The folder's rows, if the dataset was made from a user's tables and a file here is named after one of those."""
    if not dataset.described.options["own_data"] or not folder.is_dir():
        return None
    whole = dataset.world_of(0)
    texts = {name: text for name, text in whole.texts.items() if not generated_services.is_generated(name)}
    world = from_texts(texts, [name for name in whole.requested if name in texts])
    stems = {plain(path.stem) for path in folder.iterdir()}
    return world.read(folder) if any(plain(entity.name) in stems for entity in world.program.entities) else None


def search(dataset: Dataset, source: Universe) -> tuple[list[Identifier], dict[Identifier, str]]:
    """The identifiers that were looked for, and for each one that was found, the first file with it."""
    identifiers = Identifiers(source.world.program, cells.read(source)[0])
    finder = Finder.of_leaks(identifiers, source.world.texts.values())
    # A short number or a plain word could be anybody's, so it counts only as a whole cell of its own column.
    others = [each for each in identifiers.by_text.values() if not each.is_searchable and each.sort in _NAMING]
    naming = {(field.entity.name, field.name) for (field, _), sort in identifiers.sorts.items() if sort in _NAMING}
    by_text, found = {each.text: each for each in others}, dict[Identifier, str]()
    top = dataset.folder.path_of("")
    for path in corpus_scan.files_in(dataset.folder.system, top):
        name = path.removeprefix(top).lstrip("/")
        for column, texts in _texts_in(dataset.folder.read(name), name):
            held = finder.among(*(text for text in texts if isinstance(text, str)))
            if not column:  # The card and the manifest are in Paracosm's own words, and one may be a surname too.
                held = {each for each in held if not each.text.isalpha()}
            elif (Path(name).stem, column) in naming:
                held.update(by_text[text] for text in by_text.keys() & map(str, texts))
            for each in sorted(held - found.keys(), key=lambda each: each.text):
                found[each] = name
    return [*finder.identifiers, *others], found


def _texts_in(content: bytes, name: str) -> Iterator[tuple[str, list[str | int]]]:
    """A column's name and some of its distinct cells; or no name, and a file's text."""
    if not name.endswith(".parquet"):
        yield "", [content.decode(errors="replace")]
        return
    for rows in pq.ParquetFile(pa.BufferReader(content)).iter_batches(_ROWS_AT_ONCE, use_threads=False):
        for heading, column in zip(rows.schema.names, rows.columns, strict=True):
            if hashing.is_text(column.type) or pa.types.is_integer(column.type):
                yield heading, column.drop_null().unique().to_pylist()
