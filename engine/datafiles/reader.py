"""A folder of tables as a universe."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from paracosm.engine.compiler import episode_access
from paracosm.engine.compiler.compiler import new_code
from paracosm.engine.compiler.values import is_on_heap
from paracosm.engine.datafiles import (
    arrow_tables,
    csv_files,
    jsonl_parquet,
    missing_values,
    settings,
    summary_rows,
    text_cells,
    xlsx_files,
)
from paracosm.engine.datafiles.column_matching import NUMBER, find_tables, is_needed, plain
from paracosm.engine.datafiles.decoding import parse_json
from paracosm.engine.datafiles.errors import BadValue, Problems, shown
from paracosm.engine.datafiles.limits import MAX_PROBLEMS_PER_COLUMN
from paracosm.engine.datafiles.locale_detection import Evidence
from paracosm.engine.datafiles.raw_table import ABSENT, Quoted, Table
from paracosm.engine.datafiles.scalars import Convert, Scalars
from paracosm.engine.datafiles.values import Index, Values, is_written_as_text, written_type
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.engine.world import DEFAULT_SIZE, World, stream_key
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from paracosm.grammar.program import Field, Function
from paracosm.grammar.types import INT, TEXT, Entity

_READERS: dict[str, Callable[[Path, Entity, dict[str, Any], Problems], Table]] = {
    ".csv": csv_files.read,
    ".tsv": csv_files.read,
    ".jsonl": jsonl_parquet.read_lines,
    ".ndjson": jsonl_parquet.read_lines,
    ".parquet": jsonl_parquet.read_parquet,
    ".xlsx": xlsx_files.read,
}
_BAD = object()  # A cell that couldn't be read.


def read(world: World, directory: str | os.PathLike[str], seed: int, options: dict[str, Any]) -> Universe:
    folder, problems, tables = Path(directory), Problems(), {}
    chosen = settings.read(folder, options)
    facts = world.facts(chosen.get("key", stream_key("universe", str(seed))), DEFAULT_SIZE)
    facts |= {name: chosen[name] for name in FACTS if name in chosen}
    for entity, path in find_tables(folder, world.program.entities, problems).items():
        with problems.gathering():
            tables[entity] = _READERS[path.suffix.lower()](path, entity, chosen, problems)
    return _Loader(world, tables, chosen, facts, problems).universe()


def _arrow(entity: Entity, count: int, cells: Callable[[Field], list[Any]]) -> Any:
    found = {arrow_tables.DELETED: pa.repeat(False, count)}
    for field in entity.stored:
        is_text = is_on_heap(field.type) or isinstance(types.required(field.type), types.Enum)
        found[field.name] = pa.array(cells(field), pa.large_string() if is_text else pa.int64())
    return pa.table(found)


class _Loader:
    def __init__(
        self,
        world: World,
        tables: dict[Entity, Table],
        options: dict[str, Any],
        facts: dict[str, int],
        problems: Problems,
    ) -> None:
        self.world, self.tables, self.options, self.facts, self.problems = world, tables, options, facts, problems
        self.evidence = {entity: Evidence(table, entity) for entity, table in tables.items()}
        self.columns: dict[Field, list[Any]] = {}
        self.indexes: dict[Entity, Index] = {}

    def universe(self) -> Universe:
        for entity in self.tables:
            self.index(entity)
            for field in entity.stored:
                cells = self.column(field)
                if field.unique and entity.keys != [field]:
                    self._number_rows(entity, [field.name], cells)
        for entity, table in self.tables.items():
            self._check_totals(entity, table)
            self._check_numbering(entity, table)
        self.problems.check()
        stored = {e.name: _arrow(e, len(table.numbers), self.column) for e, table in self.tables.items()}
        try:
            return arrow_tables.from_tables(self.world, stored, self.facts)
        except arrow_tables.BadRow as error:
            raise ParacosmError(self._explain(error)) from None

    def _check_totals(self, entity: Entity, table: Table) -> None:
        if table.is_sheet and not table.is_verbatim and self.options.get("check_rows", True):
            values = {field.name: self.column(field) for field in entity.stored}
            # First, since such a row is often the cause of other mistakes.
            self.problems.found[:0] = islice(summary_rows.find_totals(table, entity, values), MAX_PROBLEMS_PER_COLUMN)

    def _check_numbering(self, entity: Entity, table: Table) -> None:
        """References to rows without a key go by position, which would be wrong if they meant an unused `id` column."""
        if entity.keys or NUMBER in table.columns:
            return
        ignored = set(map(plain, self.options.get("ignore_columns", ())))
        unused = [heading for heading in table.unused if plain(heading) not in ignored]
        if unused and any(entity in types.parts(field.type) for field in self.world.layout.cells):
            self.problems.add(
                f"{table.path}: other rows refer to these by number, which may be in one of the columns "
                f"{shown(unused)}; name that column {NUMBER} or, to count rows from 1, "
                f"list them under `ignore_columns` in {settings.NAME}"
            )

    def _explain(self, error: arrow_tables.BadRow) -> str:
        table, row = self.tables[error.entity], error.row - 1
        if not 0 <= row < len(table.numbers):
            return f"{table.path}: {error.problem}"
        names = [field.name for field in error.fields if field.name in table.columns]
        cells = {name: table.columns[name][row] for name in names}
        held = ", ".join(f"{name} is {shown(cell)}" for name, cell in cells.items() if cell is not ABSENT)
        return (
            f"{table.place(row, *names)}: {error.problem.rstrip('.')}{held and f' ({held})'}; correct or remove the row"
        )

    def index(self, entity: Entity) -> Index:
        if entity not in self.indexes:
            table = self.tables.get(entity)
            index = self.indexes[entity] = Index(table.path.name if table else "", {}, complete=False)
            if table:
                parts = [self.column(key) for key in entity.keys] or [self._row_numbers(entity)]
                keys = parts[0] if len(parts) == 1 else [_BAD if _BAD in k else k for k in zip(*parts, strict=True)]
                index.rows = self._number_rows(entity, [key.name for key in entity.keys] or [NUMBER], keys)
                index.complete = _BAD not in keys
        return self.indexes[entity]

    def _row_numbers(self, entity: Entity) -> list[Any]:
        table = self.tables[entity]
        if NUMBER not in table.columns:
            return list(range(1, len(table.numbers) + 1))
        convert = Scalars(self.options).converter(INT)
        return self._convert(table, NUMBER, lambda cell: None if cell in (ABSENT, None, "") else convert(cell))

    def _number_rows(self, entity: Entity, names: list[str], keys: list[Any]) -> dict[Any, int]:
        """The machine would find a repeat too, but only the first, and not the row that it repeats."""
        table, rows, repeats = self.tables[entity], dict[Any, int](), 0
        for row, key in enumerate(keys):
            if key is None or key is _BAD or (first := rows.setdefault(key, row + 1) - 1) == row:
                continue
            if (repeats := repeats + 1) <= MAX_PROBLEMS_PER_COLUMN:
                cells = [table.columns[name][row] if name in table.columns else ABSENT for name in names]
                value = ", ".join("the default" if cell is ABSENT else shown(cell) for cell in cells)
                self.problems.add(
                    f"{table.place(row, *names)}: {value} is already in {table.unit} {table.numbers[first]}, "
                    f"and each {entity.noun} needs its own; change or remove one of them"
                )
        return rows

    def column(self, field: Field) -> list[Any]:
        if field not in self.columns:
            table = self.tables[field.entity]
            if field.name in table.columns:
                self.columns[field] = self._convert(table, field.name, self._converter(field, table))
            else:  # If it is needed, that has been reported.
                cell = _BAD if is_needed(field) else self._converter(field, table)(ABSENT)
                self.columns[field] = [cell] * len(table.numbers)
        return self.columns[field]

    def _convert(self, table: Table, name: str, convert: Convert) -> list[Any]:
        cells: Sequence[Any] = table.columns[name]
        found, known, wrong = list[Any](), dict[str, Any](), 0
        for row, cell in enumerate(cells):
            try:
                if type(cell) is not str:
                    value = convert(cell)
                elif (value := known.get(cell)) is None:
                    value = known[cell] = convert(cell)
            except BadValue as error:
                value = _BAD
                if error.problem:
                    if (wrong := wrong + 1) > MAX_PROBLEMS_PER_COLUMN:
                        self.problems.add(f"{table.place(row, name)}: this is wrong too; later cells weren't checked")
                        return found + [_BAD] * (len(cells) - row)
                    self.problems.add(f"{table.place(row, name)}: {error.about(cell)}")
            found.append(value)
        return found

    def _converter(self, field: Field, table: Table) -> Convert:
        written, optional = written_type(field.type), isinstance(field.type, types.Optional)
        # JSON in a cell wasn't spelled by whatever spelled the other cells.
        evidence = partial(self.evidence[field.entity].choices, field.name)
        scalars = Scalars(self.options, evidence) if types.is_scalar(written) else Scalars(self.options)
        present = Values(scalars, self.index).stored(types.required(field.type))
        is_text, is_sheet = is_written_as_text(field.type), table.is_sheet
        keeps_spaces = types.required(field.type) == TEXT
        is_missing = self._missing_test(field, table, present)
        default = cache(partial(self._default, field))

        def convert(cell: Any) -> Any:
            if isinstance(cell, str):
                if is_text and not is_sheet:
                    return present(cell)
                if (cell.strip() or (cell and keeps_spaces)) and not is_missing(cell):
                    return present(text_cells.text_in(cell, field, table.is_verbatim) if is_text else cell)
            elif is_text and type(cell) is int:
                return present(text_cells.text_in(str(cell), field))
            elif cell is not None and cell is not ABSENT and not (type(cell) is Decimal and cell.is_nan()):
                return present(cell)
            if field.default and (cell is ABSENT or not optional):
                return default()
            if optional:
                return None
            if isinstance(field.type, types.Collection):
                return "[]"
            if cell == "" and field.type == TEXT and not field.key and not field.pattern:
                return ""
            error = BadValue(f"but every {field.entity.noun} needs one; fill it in, or make the field optional")
            error.subject = "there is no value,"
            raise error

        return convert

    def _missing_test(self, field: Field, table: Table, present: Convert) -> Callable[[str], bool]:
        """Whether a cell is a word for a missing value."""
        chosen, kind = self.options.get("missing"), types.required(field.type)
        if not is_written_as_text(kind):
            return lambda cell: missing_values.is_missing_value(cell, chosen)

        def is_missing(cell: str) -> bool:
            if table.is_verbatim or type(cell) is Quoted:
                return False
            if kind != TEXT and missing_values.is_missing_value(cell, None):
                try:
                    present(cell)
                except BadValue:  # No label or key is spelled so.
                    return True
                if isinstance(kind, types.Enum):
                    return cell in (chosen or ())
            return missing_values.is_missing_text(cell, chosen, not is_needed(field))

        return is_missing

    def _default(self, field: Field) -> Any:
        """The machine works it out, since it may be any plain expression."""
        assert field.default
        body: list[tree.Statement] = [tree.Return(field.span, field.default)]
        code = new_code(self.world.layout, self.world.externals.address)
        routine = episode_access.query(code, Function("default", field.span, [], field.type, body))
        try:
            value = parse_json(Journal(self._empty.store.address).output(code, routine).decode(), "")
        except Failure as failure:
            raise WorldError([failure.diagnostic(f"the default of {field} failed", field.span)]) from None
        return None if value is None else Values(Scalars({}), self.index).stored(types.required(field.type))(value)

    @cached_property
    def _empty(self) -> Universe:
        tables = {entity.name: _arrow(entity, 0, lambda _: []) for entity in self.world.program.entities}
        return arrow_tables.from_tables(self.world, tables, self.facts)
