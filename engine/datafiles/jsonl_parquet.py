"""JSON Lines and Parquet files, whose values come with types of their own."""

from __future__ import annotations

import io
import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.engine.datafiles import limits
from paracosm.engine.datafiles.column_matching import match_columns
from paracosm.engine.datafiles.decoding import check_size, parse_json, read_text
from paracosm.engine.datafiles.errors import BadValue, Problems, shown
from paracosm.engine.datafiles.raw_table import ABSENT, Table, check_shape
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

_ONE_A_LINE = "write one whole JSON object on each line"


def read_lines(path: Path, entity: Entity, options: Mapping[str, Any], problems: Problems) -> Table:
    text = read_text(path, limits.MAX_FILE_BYTES)
    check_shape(path, text.count("\n"), 0)
    numbers, rows, first_seen, wrong = [], [], dict[str, int](), []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.isspace():
            continue
        try:
            row = parse_json(line, _ONE_A_LINE)
            if not isinstance(row, dict):
                raise BadValue(f"is not an object; {_ONE_A_LINE}")
        except BadValue as error:
            wrong.append(f"{path}, line {number}: {error.about(line.strip())}")
            if len(wrong) == limits.MAX_PROBLEMS_PER_COLUMN:
                break
            continue
        if not row.keys() <= first_seen.keys():
            first_seen |= {name: number for name in row if name not in first_seen}
            check_shape(path, 0, len(first_seen))
        numbers.append(number)
        rows.append(row)
    if wrong:
        raise ParacosmError("\n".join(wrong))
    table = Table(path, "line", numbers, {})
    if rows:
        headings = [(name, f"{path}, line {number}") for name, number in first_seen.items()]
        sparse = {name for name, count in Counter(name for row in rows for name in row).items() if count < len(rows)}
        fields = match_columns(entity, str(path), headings, options, problems, sparse)
        table.unused = {heading: () for heading in first_seen if heading not in fields}
        for heading, name in fields.items():
            _add_column(table, name, [row.get(heading, ABSENT) for row in rows])
    return table


def _add_column(table: Table, name: str, cells: list[Any]) -> None:
    """Lines may spell one name in different ways."""
    for row, earlier in enumerate(table.columns.get(name, ())):
        if cells[row] is ABSENT:
            cells[row] = earlier
        elif earlier is not ABSENT:
            raise ParacosmError(
                f"{table.place(row, name)}: it is both {shown(earlier)} and {shown(cells[row])}; keep one"
            )
    table.columns[name] = cells


def read_parquet(path: Path, entity: Entity, options: Mapping[str, Any], problems: Problems) -> Table:
    try:
        check_size(path, path.stat().st_size, limits.MAX_FILE_BYTES)
        with path.open("rb") as source, pq.ParquetFile(source, page_checksum_verification=True) as file:
            return _unpack(path, file, entity, options, problems)
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ParacosmError(f"{path}: it is damaged, or is not Parquet ({cause}); export it again") from None


def _unpack(path: Path, file: Any, entity: Entity, options: Mapping[str, Any], problems: Problems) -> Table:
    about = file.metadata
    check_shape(path, about.num_rows, about.num_columns)
    declared = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    check_size(path, declared, limits.MAX_FILE_BYTES)
    headings = file.schema_arrow.names
    fields = match_columns(entity, str(path), [(name, str(path)) for name in headings], options, problems)
    batches, size = [], 0
    for batch in file.iter_batches(1024):  # Repeated values unpack to far more than the file declares.
        size += batch.nbytes
        check_size(path, size, limits.MAX_FILE_BYTES)
        batches.append(batch)
    whole = pa.Table.from_batches(batches, file.schema_arrow)
    whole.validate(full=True)
    if whole.num_rows != about.num_rows:
        raise ValueError("some rows are missing")
    table = Table(path, "row", range(1, whole.num_rows + 1), {})
    table.unused = {name: () for name in headings if name not in fields and not name.startswith("__index_level_")}
    for heading, name in fields.items():
        table.columns[name] = _values(whole[heading], table, name)
    return table


def _values(column: Any, table: Table, name: str) -> list[Any]:
    if pa.types.is_float32(column.type):  # Widened to a double, 12.34 would gain decimals.
        column = column.cast(pa.string()).cast(pa.float64())
    values: list[Any] = []
    try:
        values = column.to_pylist()
    except (ValueError, OverflowError):
        for row, cell in enumerate(column):
            try:
                values.append(cell.as_py())
            except (ValueError, OverflowError):
                raise ParacosmError(
                    f"{table.place(row, name)}: this {column.type} is out of range; "
                    "use years from 1 to 9999, and whole minutes"
                ) from None
    if pa.types.is_floating(column.type):  # pandas writes NaN for a missing number.
        return [None if value is None or math.isnan(value) else value for value in values]
    return values
