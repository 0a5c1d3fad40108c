"""A new row's field that no goal reads there must stay as the call that made it left it, or end as in the solution.

That holds whichever tool made the row, in whatever order, and from whichever of several tied choices.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, cast

from paracosm.engine.compiler.linker import Code
from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import about_episode, array_of, at_start, entries_since, position_in
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import as_json, equal, is_none, last_row, layout, read, unpack, write_json
from paracosm.engine.scoring import tool_effects
from paracosm.engine.scoring.authorship import own_changes, value_of_entry
from paracosm.engine.vm.opcodes import Listing
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program, Tool
from paracosm.grammar.types import BOOL, INT, TEXT, Entity, Struct

_ROWS = 1 << ROW_BITS
_CELLS = types.List(Struct((INT, BOOL, TEXT)))


class Kept(NamedTuple):
    field: Field
    also: tuple[int | str | None, ...]  # Constants that right work by another way may leave there.


@dataclass(frozen=True)
class NewRows:
    entity: Entity
    kept: tuple[Kept, ...]
    values: frozenset[tuple[Field, str]]  # Those that the solution leaves, as JSON.


@inline
def _is_amended(kept: Kept, value: Value, first_cell: Value) -> bool:
    type_ = kept.field.type
    first = unpack(first_cell, type_) if is_packed(type_) else first_cell
    is_kept = equal(value, first, type_)
    for constant in kept.also:
        is_kept = is_kept or (is_none(value) if constant is None else equal(value, cast(Value, constant), type_))
    return not is_kept


@routine
def _write_cells(entity: Entity, fields: tuple[Kept, ...], wants_all: bool) -> None:
    """Those that were amended, or all. A call has one entry for a cell, so the first is what made the row."""
    with at_start():
        old_rows = last_row(entity)
    start, found = about_episode("setup"), cast(list[Value], [])
    entries = entries_since(start)
    for cell in own_changes(Listing.CELLS):
        row = cell % _ROWS
        if cell // _ROWS == layout.tables[entity] and row > old_rows:
            for position, kept in enumerate(fields):
                value, at = read(row, kept.field), position_in(entries, layout.cells[kept.field] * _ROWS + row)
                is_amended = _is_amended(kept, value, value_of_entry(start + at + 1))
                if is_amended or wants_all:
                    found.append(cast(Value, array_of(position, is_amended, as_json(value, kept.field.type, True))))
    write_json(found, _CELLS)


def _cells(
    code: Code, entity: Entity, fields: tuple[Kept, ...], wants_all: bool, run: Callable[..., bytes]
) -> list[tuple[Field, bool, str]]:
    written = run(routine_for(code, _write_cells, entity, fields), wants_all, source="")
    return [(fields[position].field, is_amended, value) for position, is_amended, value in json.loads(written)]


class Work(NamedTuple):
    """What is known of the work that a task asks for."""

    tools: frozenset[Tool]  # That the solution may write with.
    read: frozenset[Field]  # By a goal,
    read_on_new_rows: frozenset[Field]  # and those of them that it may read on a row that the work makes.
    free: frozenset[Field]
    made: frozenset[Entity]


@lru_cache(maxsize=64)
def _stores_in(program: Program) -> dict[Field, list[tuple[Tool, tool_effects.Write]]]:
    """To rows that an earlier call made."""
    found: dict[Field, list[tuple[Tool, tool_effects.Write]]] = {}
    for tool in [*program.tools.values(), *program.event_tools]:
        for write in tool_effects.writes_by(tool):
            if not write.creates:
                found.setdefault(write.field, []).append((tool, write))
    return found


def _comes_with_right_work(tool: Tool, write: tool_effects.Write, work: Work) -> bool:
    if tool_effects.is_barred(tool, write, work.made):
        return False
    # A free text is no excuse for a new status, as in `cancel(row, note)`.
    is_status = isinstance(types.required(write.field.type), types.Enum)
    chosen = {each.field for each in tool_effects.writes_by(tool) if each.is_fed and not is_status} & work.free
    leading = (work.read - {write.field}) | chosen
    return tool_effects.is_a_trace(tool, write) or tool_effects.follows(tool, write, leading, work.made)


@lru_cache(maxsize=4096)
def _kept(program: Program, entity: Entity, work: Work, amended: frozenset[Field]) -> tuple[Kept, ...]:
    """Not a field in which right work may leave a value that can't be foreseen. The solution `amended` some."""
    found = []
    for field in entity.stored:
        stores = _stores_in(program).get(field, [])
        if not stores or field in work.read_on_new_rows or field in work.free:
            continue
        right = [
            write.constant
            for tool, write in stores
            if tool.events or (field in amended and tool in work.tools) or _comes_with_right_work(tool, write, work)
        ]
        if None not in right and len(right) < len(stores):
            found.append(Kept(field, tuple(dict.fromkeys(each.value for each in right if each))))
    return tuple(found)


def bounds_of(code: Code, made: Sequence[Entity], work: Work, run: Callable[..., bytes]) -> Iterator[NewRows]:
    """`run` is on an episode that has played the solution."""
    for entity in made:
        if fields := _kept(code.layout.program, entity, work, frozenset()):
            cells = _cells(code, entity, fields, True, run)
            amended = frozenset(field for field, is_amended, _ in cells if is_amended)
            if fields := _kept(code.layout.program, entity, work, amended):
                yield NewRows(entity, fields, frozenset((field, value) for field, _, value in cells))


def in_both(one: NewRows, others: Collection[NewRows]) -> Iterator[NewRows]:
    """What holds of the same work done in two orders."""
    for other in others:
        if other.entity is one.entity and (kept := tuple(each for each in one.kept if each in other.kept)):
            yield NewRows(one.entity, kept, one.values | other.values)


def amended_fields(code: Code, bound: NewRows, run: Callable[..., bytes]) -> list[Field]:
    cells = _cells(code, bound.entity, bound.kept, False, run)
    return [field for field, _, value in cells if (field, value) not in bound.values]
