"""Universes to Arrow tables and back, in the form that datasets store.

A row of another table is its number there, money is cents, a decimal is millionths, a time is minutes, a datetime is
seconds since 1970, an enum is its label, and a list or record is JSON. A table whose rows can be deleted has a
`_deleted` column, so that numbers stay put.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from paracosm.engine import limits
from paracosm.engine.compiler import table_fill
from paracosm.engine.compiler.builtins import RANGES
from paracosm.engine.compiler.values import is_on_heap
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import NONE
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.vm.universe_memory import FACTS, Room, Store
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import BOOL, DATE, Entity

if TYPE_CHECKING:
    from paracosm.engine.world import World

DELETED = "_deleted"
_LEAST_ROOM, _MOST_SPARE_ROOM = 127, 8_191
_GROWING: WeakKeyDictionary[Program, set[Entity]] = WeakKeyDictionary()


class BadRow(ParacosmError):
    """A row that breaks a key, a unique field or an invariant, or holds no value of its type. Rows count from 1."""

    def __init__(self, entity: Entity, row: int, problem: str, fields: Sequence[Field] = ()) -> None:
        super().__init__(f"{entity}, row {row}: {problem}")
        self.entity, self.row, self.problem, self.fields = entity, row, problem, fields


def _validity(missing: NDArray[np.bool_] | None) -> Any:
    return None if missing is None or not missing.any() else pa.py_buffer(np.packbits(~missing, bitorder="little"))


def strings(lengths: NDArray[np.int64], content: bytes, missing: NDArray[np.bool_] | None = None) -> Any:
    offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(lengths)]))
    return pa.LargeStringArray.from_buffers(len(lengths), offsets, pa.py_buffer(content), _validity(missing))


def numbers(values: NDArray[np.int64], missing: NDArray[np.bool_]) -> Any:
    content = pa.py_buffer(np.ascontiguousarray(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [_validity(missing), content])


def to_tables(universes: Sequence[Universe]) -> dict[str, Any]:
    """One table for each entity, with the universes' rows one after another."""
    layout = universes[0].world.layout
    texts = [_texts(universe) for universe in universes]
    found = {}
    for entity, table in layout.tables.items():
        wanted = [table, *(layout.cells[field] for field in entity.stored)]
        alive, *stored = np.concatenate([universe.columns(wanted) for universe in universes], axis=1)
        deleted = alive == 0
        columns = {DELETED: pa.array(deleted)} if entity.deletable else {}
        for field, cells in zip(entity.stored, stored, strict=True):
            missing = (cells == NONE) | deleted
            if is_on_heap(field.type):
                lengths, contents = zip(*(each[field] for each in texts), strict=True)
                columns[field.name] = strings(np.concatenate(lengths), b"".join(contents), missing)
            else:
                columns[field.name] = _typed(numbers(cells, missing), field)
        found[entity.name] = pa.table(columns)
    return found


def _texts(universe: Universe) -> dict[Field, tuple[NDArray[np.int64], bytes]]:
    code = universe.world.code
    counts = {f: universe.count(code.layout.tables[f.entity]) for f in code.layout.text_fields}
    ends = np.zeros(sum(counts.values()) + 1, np.int64)
    try:
        space, _ = universe.journal().run(code, table_fill.dump_texts(code), ends.ctypes.data + 8)
    except Failure as failure:
        raise ParacosmError(f"this universe is too large to write: {failure.message}") from None
    ends[1:] -= space.machine.out
    lengths, found, at = np.diff(ends), {}, 0
    for field, count in counts.items():
        found[field] = lengths[at : at + count], space.out[ends[at] : ends[at + count]]
        at += count
    return found


def _typed(cells: Any, field: Field) -> Any:
    type_ = types.plain(types.required(field.type))
    if isinstance(type_, types.Enum):
        return pa.array(type_.labels).take(cells)
    return (
        cells.cast(pa.int32()).cast(pa.date32())
        if type_ == DATE
        else cells.cast(pa.bool_())
        if type_ == BOOL
        else cells
    )


def from_tables(world: World, stored: Mapping[str, Any], facts: dict[str, int]) -> Universe:
    """Raises BadRow."""
    rows = {entity.name: [stored[entity.name].num_rows] for entity in world.program.entities}
    return Columns(world, stored, rows, 1).universe(0, facts)


class Columns:
    """The tables of several universes, as the machine reads them. Arrow's work is done once for all of them."""

    def __init__(self, world: World, stored: Mapping[str, Any], rows: Mapping[str, Sequence[int]], count: int) -> None:
        """`rows` has, for each entity, how many of its rows belong to each of the `count` universes."""
        self._world, self._kept, self._bad = world, list[NDArray[Any]](), dict[int, tuple[Field, int]]()
        counts = {entity: np.array(rows[entity.name], np.int64) for entity in world.program.entities}
        self._rows = {world.layout.tables[entity]: each.tolist() for entity, each in counts.items()}
        self._text = unused = np.zeros(count, np.int64)
        inputs = []
        for entity in counts:
            table, ends = stored[entity.name], counts[entity].cumsum()
            starts = ends - counts[entity]
            deleted = table[DELETED].to_numpy() if DELETED in table.column_names else np.zeros(table.num_rows, bool)
            inputs += [counts[entity], self._address(deleted.astype(np.int64)) + 8 * starts, unused, unused]
            for field in entity.stored:
                wrong, cells, *text = _inputs(table[field.name].combine_chunks(), field, counts)
                self._note(field, np.flatnonzero(wrong & ~deleted), starts)
                inputs.append(self._address(cells) + 8 * starts)
                if text:
                    inputs += [self._address(text[0]) + 8 * starts, self._address(text[1]) + unused]
                    self._text = self._text + text[0][ends] - text[0][starts]
                else:
                    inputs += [unused, unused]
        self._inputs = np.stack([*inputs, unused], axis=1)
        self._growing = [world.layout.tables[entity] for entity in _growing(world.program)]

    @property
    def nbytes(self) -> int:
        return self._inputs.nbytes + sum(part.nbytes for part in self._kept)

    def _address(self, part: NDArray[Any]) -> int:
        self._kept.append(part)
        return part.ctypes.data

    def _note(self, field: Field, wrong: NDArray[np.intp], starts: NDArray[np.int64]) -> None:
        """The first wrong cell of each universe."""
        if len(wrong):
            numbers, firsts = np.unique(starts.searchsorted(wrong, "right") - 1, return_index=True)
            for number, row in zip(numbers.tolist(), (wrong[firsts] - starts[numbers]).tolist(), strict=True):
                self._bad.setdefault(number, (field, row + 1))

    def universe(self, number: int, facts: dict[str, int]) -> Universe:
        """Raises BadRow. The machine builds the indexes and checks the invariants."""
        if number in self._bad:
            field, row = self._bad[number]
            raise BadRow(field.entity, row, f"`{field.name}` holds no {field.type}", [field])
        world, text = self._world, int(self._text[number])
        rows = {table: counts[number] + 1 for table, counts in self._rows.items()}
        total = sum(rows.values()) - len(rows)
        # A table's room sets the size of its index, in which the rows that episodes create must be found too.
        spare = min(max([_LEAST_ROOM, *rows.values()]), _MOST_SPARE_ROOM)
        rows |= {table: max(rows[table], spare) for table in self._growing}
        room = Room(total + 64, 2 * text + 64 * total + 4096, rows)
        fuel, inputs = limits.FUEL + limits.DATA_FUEL_PER_SIZE * total + text, self._inputs[number].ctypes.data
        try:
            return Universe(world, Store.build(world.code, room, facts, fuel, table_fill.load(world.code), inputs))
        except Failure as failure:
            entity = world.program.entities[failure.context]
            raise BadRow(entity, failure.detail, failure.message, _fields_checked(world, entity, failure)) from None


def _growing(program: Program) -> set[Entity]:
    """Those with an index whose rows a tool creates."""
    if program not in _GROWING:
        reached = tree.reach(*(line for tool in program.tools.values() for line in tool.function.body))
        created = {node.entity for node in reached if isinstance(node, tree.Create)}
        _GROWING[program] = {each for each in created if each.keys or any(field.unique for field in each.stored)}
    return _GROWING[program]


def flattened(universe: Universe) -> Universe:
    """With its setup's rows in tables of its own, so that tasks can have other setups on top of it."""
    if not universe.setup:
        return universe
    facts = {name: getattr(universe.store.header, name) for name in FACTS}
    return from_tables(universe.world, to_tables([universe]), facts)


def _fields_checked(world: World, entity: Entity, failure: Failure) -> list[Field]:
    """The stored fields that a failed invariant's condition reads."""
    for invariant in world.program.invariants.get(entity, ()):
        for node in tree.reach(*invariant.body):
            if isinstance(node, tree.Require) and node.condition.span == failure.span:
                read = {part.field for part in tree.reach(node.condition) if isinstance(part, tree.Get)}
                return [field for field in entity.stored if field in read]
    return []


def _inputs(column: Any, field: Field, counts: dict[Entity, NDArray[np.int64]]) -> list[NDArray[Any]]:
    """Which cells are wrong, the cells and, for text, its offsets and bytes."""
    type_ = types.plain(types.required(field.type))
    absent = column.is_null().to_numpy(zero_copy_only=False)
    wrong = absent & (not isinstance(field.type, types.Optional))
    if is_on_heap(type_):
        column = pa.concat_arrays([column.cast(pa.large_string()), pa.array([" "], pa.large_string())])
        _, offsets, content = column.buffers()
        found = [np.where(absent, NONE, 0), np.frombuffer(offsets, np.int64), np.frombuffer(content, np.uint8)]
    else:
        if isinstance(type_, types.Enum):
            column = pc.index_in(column.cast(pa.string()), pa.array(type_.labels))
        column = column.cast(pa.int32()) if type_ == DATE else column
        cells = np.ascontiguousarray(column.cast(pa.int64()).fill_null(NONE).to_numpy())
        if isinstance(type_, Entity):
            wrong |= ~absent & ((cells < 1) | (cells > counts[type_].repeat(counts[field.entity])))
        else:
            low, high = RANGES.get(type_, (NONE + 1, 2**63 - 1))
            wrong |= ~absent & ((cells < low) | (cells > high))
        found = [cells]
    return [wrong, *found]
