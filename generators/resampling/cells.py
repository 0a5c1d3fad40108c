"""A universe's rows as plain Python values, and back.

A cell holds what a dataset stores, with a date as its number of days. A list, a set or a record is a tuple of what its
JSON holds. Rows count from 1, as they do in a dataset.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.universe import Universe
from paracosm.engine.world import World
from paracosm.generators.resampling.moments import kind_of
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import DATE, TEXT, Entity, Type

Cells = dict[Field, list[Any]]
Rows = dict[Entity, list[int]]


def read(universe: Universe) -> tuple[Cells, dict[Entity, int]]:
    """Its cells, and how many rows each table has. Deleted rows are left out."""
    tables, cells, alive = arrow_tables.to_tables([universe]), Cells(), Rows()
    for entity, table in universe.world.layout.tables.items():
        alive[entity] = (universe.column(table).nonzero()[0] + 1).tolist()
        for field in entity.stored:
            column = tables[entity.name][field.name]
            if is_packed(field.type):
                parsed = (json.loads(text or "null", parse_float=Decimal) for text in column.to_pylist())
                cells[field] = list(map(_frozen, parsed))
            elif _is_written(field):
                cells[field] = column.to_pylist()
            else:
                column = column.cast(pa.int32()) if kind_of(field.type) == DATE else column
                cells[field] = column.cast(pa.int64()).to_pylist()
    return only_rows(cells, alive), {entity: len(rows) for entity, rows in alive.items()}


def universe_of(world: World, cells: Cells, counts: Mapping[Entity, int], facts: dict[str, int]) -> Universe:
    """Raises BadRow, since the machine checks the keys and the invariants."""
    tables = {}
    for entity, count in counts.items():
        columns = {arrow_tables.DELETED: pa.repeat(False, count)}
        for field in entity.stored:
            values = cells[field]
            if is_packed(field.type):
                values = [None if value is None else _as_json(value, field.type) for value in values]
            columns[field.name] = pa.array(values, pa.large_string() if _is_written(field) else pa.int64())
        tables[entity.name] = pa.table(columns)
    return arrow_tables.from_tables(world, tables, facts)


def _is_written(field: Field) -> bool:
    type_ = types.required(field.type)
    return is_packed(type_) or type_ == TEXT or isinstance(type_, types.Enum)


def _frozen(value: Any) -> Any:
    if isinstance(value, list | dict):
        return tuple(map(_frozen, value.values() if isinstance(value, dict) else value))
    return value


def _as_json(value: Any, type_: Type) -> str:
    match types.required(type_):
        case _ if value is None:
            return "null"
        case types.List(element) | types.Set(element):
            return f"[{','.join(_as_json(item, element) for item in value)}]"
        case types.Struct(members, names):
            items = list(map(_as_json, value, members))
            if names is None:
                return f"[{','.join(items)}]"
            return "{" + ",".join(f'"{name}":{item}' for name, item in zip(names, items, strict=True)) + "}"
        case Entity():
            return str(value)
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


def leaves(value: Any, type_: Type, name: str) -> Iterator[tuple[Any, Type, str]]:
    """The single values in a cell, each with its type and the name of its field or member."""
    match type_ := types.required(type_):
        case _ if value is None:
            pass
        case types.List(element) | types.Set(element):
            for item in value:
                yield from leaves(item, element, name)
        case types.Struct(members, names):
            for at, member in enumerate(members):
                yield from leaves(value[at], member, names[at] if names else name)
        case _:
            yield value, type_, name


Change = Callable[[Any], Any]


def changer(type_: Type, name: str, change_of: Callable[[Type, str], Change | None]) -> Change | None:
    """A function that changes each single value in a cell. It is None if `change_of` gives None for them all."""
    match type_:
        case types.Optional(inner):
            present = changer(inner, name, change_of)
            return present and (lambda value: None if value is None else present(value))
        case types.List(element) | types.Set(element):
            each = changer(element, name, change_of)
            return each and (lambda items: tuple(map(each, items)))
        case types.Struct(members, names):
            parts = [changer(member, names[at] if names else name, change_of) for at, member in enumerate(members)]
            if not any(parts):
                return None
            return lambda items: tuple(part(item) if part else item for part, item in zip(parts, items, strict=True))
    return change_of(type_, name)


def only_rows(cells: Cells, kept: Mapping[Entity, Sequence[int]]) -> Cells:
    """These rows, numbered afresh. None of them may refer to another."""
    numbers = {entity: {old: new for new, old in enumerate(rows, 1)} for entity, rows in kept.items()}

    def renumbering(type_: Type, _: str) -> Change | None:
        return numbers[type_].__getitem__ if isinstance(type_, Entity) else None

    found = Cells()
    for field, column in cells.items():
        values = [column[row - 1] for row in kept[field.entity]]
        change = changer(field.type, field.name, renumbering)
        found[field] = list(map(change, values)) if change else values
    return found


def target_of(field: Field) -> Entity | None:
    """The table of a field that holds a row, or a list or set of rows."""
    target = types.innermost(field.type)
    return target if isinstance(target, Entity) else None


def rows_in(value: Any) -> tuple[int, ...]:
    """Of a cell of such a field."""
    return () if value is None else value if isinstance(value, tuple) else (value,)
