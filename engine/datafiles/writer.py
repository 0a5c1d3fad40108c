"""A universe as a folder of tables."""

from __future__ import annotations

import csv
import datetime
import json
import os
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine.compiler import episode_access
from paracosm.engine.datafiles import settings, text_cells, written_files
from paracosm.engine.datafiles.column_matching import NUMBER, SUFFIXES, Names, files_in
from paracosm.engine.datafiles.errors import shown
from paracosm.engine.datafiles.values import is_written_as_text, written_type
from paracosm.engine.files import atomic_write
from paracosm.engine.tools.arguments import encode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.thread_state import Failure
from paracosm.grammar import time_formats, types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TIME, Entity, Type

Columns = dict[str, list[Any]]

_ARROW: dict[Type, tuple[Any, Callable[[Any], Any]]] = {
    BOOL: (pa.bool_(), bool),
    INT: (pa.int64(), int),
    MONEY: (pa.decimal128(19, 2), Decimal),
    **{each: (pa.decimal128(19, places), Decimal) for places, each in types.DECIMALS.items()},
    types.DATETIME: (pa.timestamp("ms"), datetime.datetime.fromisoformat),
    DATE: (pa.date32(), datetime.date.fromisoformat),
    TIME: (pa.time32("ms"), datetime.time.fromisoformat),
}


def write(universe: Universe, directory: str | os.PathLike[str], format: str, overwrite: bool) -> None:
    if format not in _WRITERS:
        raise ParacosmError(f"there is no format {shown(format)}; use {', '.join(map(shown, _WRITERS))}")
    folder, entities = Path(directory), universe.world.program.entities
    names = [*(f"{entity}.{format}" for entity in entities), settings.NAME]
    try:
        with atomic_write.locked(folder, is_folder=True):
            record = written_files.Record(folder)
            _check_room(folder, entities, names, overwrite)
            with atomic_write.writing_folder(folder, record.is_ours) as draft:
                for entity, name in zip(entities, names, strict=False):
                    _WRITERS[format](draft / name, entity, _columns(universe, entity))
                (draft / settings.NAME).write_text(settings.text_of(universe), encoding="utf-8")
                record.save(draft, names)
    except OSError as error:
        raise ParacosmError(
            f"{folder}: it can't be written: {error.strerror or error}; choose another folder"
        ) from None


def _check_room(folder: Path, entities: list[Entity], names: list[str], overwrite: bool) -> None:
    known = Names(entity.name for entity in entities)
    for path in files_in(folder):
        if path.name in names and not overwrite:
            raise ParacosmError(f"{path} already exists; choose another folder, or pass overwrite=True")
        if path.name not in names and path.suffix.lower() in SUFFIXES and (entity := known.find(path.stem)):
            raise ParacosmError(f"{path} would be a second table for {entity}; remove it, or choose another folder")


def _columns(universe: Universe, entity: Entity) -> Columns:
    """As JSON values, with money as Decimal."""
    world = universe.world
    try:
        text = universe.journal().output(world.code, episode_access.show_table(world.code, entity))
    except Failure as failure:
        raise ParacosmError(f"the table of {entity} is too large to write: {failure.message}") from None
    rows, found = json.loads(text, parse_float=Decimal), {}
    referenced = any(entity in types.parts(field.type) for field in world.layout.cells)
    may_be_blank = all(isinstance(field.type, types.Optional) for field in entity.stored)
    if not entity.keys and (referenced or may_be_blank):
        found[NUMBER] = (np.flatnonzero(universe.column(world.layout.tables[entity])) + 1).tolist()
    return found | {field.name: [row[field.name] for row in rows] for field in entity.stored}


def _json(value: Any) -> str:
    """The json module can't write a Decimal as a number."""
    if isinstance(value, str):
        return encode(value)
    if isinstance(value, list):
        return f"[{','.join(map(_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{encode(name)}:{_json(item)}" for name, item in value.items()) + "}"
    return "null" if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value).lower()


def _write_lines(path: Path, entity: Entity, columns: Columns) -> None:
    names = [f"{encode(name)}:" for name in columns]
    members = [[name + _json(cell) for cell in cells] for name, cells in zip(names, columns.values(), strict=True)]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{{{','.join(row)}}}\n" for row in zip(*members, strict=True))


def _sheet_cells(field: Field, cells: list[Any]) -> list[str]:
    if is_written_as_text(field.type):
        return ["" if cell is None else text_cells.protect(cell, field) for cell in cells]
    return ["" if cell is None else cell if isinstance(cell, str) else _json(cell) for cell in cells]


def _write_sheet(path: Path, entity: Entity, columns: Columns) -> None:
    cells = columns | {field.name: _sheet_cells(field, columns[field.name]) for field in entity.stored}
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Without the mark, Excel misreads UTF-8.
        writer = csv.writer(file)
        writer.writerow(cells)
        writer.writerows(zip(*cells.values(), strict=True))


def _arrow(type_: Type) -> tuple[Any, Callable[[Any], Any]]:
    """Arrow's type, and how a JSON value becomes one of it."""
    written = written_type(type_)
    kind, convert = _ARROW.get(written, (pa.string(), str))
    match written:
        case types.Formatted() if time_formats.is_number(written):
            kind, convert = _ARROW[INT]
        case types.List(element) | types.Set(element):
            inner, item = _arrow(element)
            kind, convert = pa.list_(inner), lambda items: [item(each) for each in items]
        case types.Struct(_, None):  # An Arrow list can't mix types.
            convert = _json
        case types.Struct(members, names):
            parts = dict(zip(names or (), map(_arrow, members), strict=True))
            kind = pa.struct([(name, part[0]) for name, part in parts.items()])
            convert = lambda record: {name: part[1](record[name]) for name, part in parts.items()}  # noqa: E731
    return kind, lambda value: None if value is None else convert(value)


def _write_parquet(path: Path, entity: Entity, columns: Columns) -> None:
    kinds, arrays = {field.name: field.type for field in entity.stored}, {}
    for name, cells in columns.items():
        kind, convert = _arrow(kinds.get(name, INT))
        arrays[name] = pa.array([convert(cell) for cell in cells], kind)
    with path.open("wb") as file:
        pq.write_table(pa.table(arrays), file, write_page_checksum=True)


_WRITERS = {"csv": _write_sheet, "jsonl": _write_lines, "parquet": _write_parquet}
