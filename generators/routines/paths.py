"""Follows the hops of a reference."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import make_set
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import all_rows, equal, is_none, last_row, parts, read
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.structs import Path
from paracosm.generators.routines.tracing.memo import read_memoised
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Type


@inline
def as_rows(value: Value, type_: Type) -> list[int]:
    """A row, an optional one, or a collection of them, as a set."""
    if isinstance(type_, types.Set):
        return cast(list[int], value)
    rows: list[int] = []
    for row, _ in parts(value, type_):
        rows.append(row)
    if isinstance(types.required(type_), types.List):
        make_set(rows)
    return rows


@inline
def target_of(hop: int) -> int:
    return analysis.hops.targets[hop]


@inline
def source_of(hop: int) -> int:
    """-1 for a hop that starts a path."""
    return analysis.hops.sources[hop]


@inline
def hops_in(path: Path) -> int:
    """A key is no hop, but a look-up by value is one."""
    return len(path) - analysis.hops.is_by_key[path[0].hop]


@inline
def place_of(entity: int, row: int) -> int:
    """One number for a row of any table."""
    return entity * (1 << ROW_BITS) + row


@inline
def last_row_of(entity: int) -> int:
    for each in switch(entity, analysis.hops.entities):
        return last_row(each)
    return 0


@inline
def _alike(field: Field, candidates: list[int], model: int) -> list[int]:
    found: list[int] = []
    wanted = read(model, field)
    if not is_none(wanted):
        for row in candidates:
            if equal(read(row, field), wanted, field.type):
                found.append(row)
    return found


@routine
def select(number: int, previous: int, rows: list[int]) -> list[int]:
    """The rows that a hop leads to, before any filter. A first hop takes its key or value from `rows`."""
    for hop in switch(number, analysis.hops.all):
        if hop.field is None:
            return rows
        if hop.source:
            return as_rows(read_memoised(hop.field, previous), hop.field.type)
        return _alike(hop.field, rows if hop.field.unique else all_rows(hop.target), rows[0])
    return []


@routine
def narrow(number: int, candidates: list[int], rows: list[int]) -> list[int]:
    """The candidates that pass a filter, which takes its value from `rows`."""
    for field in switch(number, analysis.hops.filters):
        return _alike(field, candidates, rows[0])
    return []
