"""The rows of a CSV file or a worksheet as a table: its header, what lies round it, and its columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits, missing_values, summary_rows, text_cells
from paracosm.engine.datafiles.column_matching import NUMBER, columns_of, match_columns, plain
from paracosm.engine.datafiles.errors import Problems, shown
from paracosm.engine.datafiles.raw_table import Quoted, Row, Table, Typed, check_shape
from paracosm.engine.datafiles.values import is_written_as_text
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

# What database shells print below a result: psql, sqlcmd, SQL*Plus and mysql.
_COUNT = re.compile(
    r"\((\d{1,9}) rows?(?:\(s\))?(?: affected)?\)|(\d{1,9}) rows? (?:selected\.?|in set.*)|no rows selected"
)
_AFTERWORD = re.compile(r"```|Completion time: .*|Time: [\d.,]+ ms.*|Elapsed: [\d:.]+|\x1a")
_INDEXES = 10  # The most columns that an index may have.
RULE = re.compile(r"(?=.*---)[-+=:|,;\t ]+")


def find_header(rows: Iterable[Row], entity: Entity) -> tuple[int, Row]:
    """The first of the top rows that name the most fields, and how many it names."""
    names, best = columns_of(entity), (0, (0, list[str]()))
    for number, row in islice(rows, limits.MAX_TITLE_ROWS + 1):
        if (score := len({names.find(cell.strip(' "')) for cell in set(row)} - {None, NUMBER})) > best[0]:
            best = score, (number, row)
    return best


def no_header(path: Path, entity: Entity, first: str) -> ParacosmError:
    return ParacosmError(
        f"{path}: no row near the top names a column of {entity}; it begins {shown(first)}. "
        f"Start it with a header such as {','.join(field.name for field in entity.stored)}"
    )


def split_at_header(path: Path, rows: Iterator[Row], start: int) -> tuple[list[str], list[Row]]:
    above: list[Row] = []
    for number, row in rows:
        filled = [cell for cell in row if cell.strip()]
        if number >= start:
            # Sorting a sheet can move the header down, and the rows above it must not be lost.
            for title, cells in above:
                if len(cells) >= min(len(filled), 3) and not RULE.fullmatch("".join(cells)):
                    raise ParacosmError(
                        f"{path}, row {title}: {shown(cells)} looks like data, but the header is in row {start}; "
                        "move it below the header, or remove it"
                    )
            check_shape(path, 0, len(row))
            return row, list(rows)
        above.append((number, filled))
    raise ParacosmError(f"{path}, row {start}: the header can't be read; check its quotes")


def table_of(
    path: Path,
    head: Row,
    rows: list[Row],
    entity: Entity,
    options: Mapping[str, Any],
    problems: Problems,
    is_verbatim: bool = False,
) -> Table:
    header, place = head[1], f"{path}, row {head[0]}"
    named = [at for at, cell in enumerate(header) if cell.strip()]
    # Unnamed columns at the left are an index, as pandas and R save it.
    left = {
        f"({at + 1})": [row[at] if at < len(row) else "" for _, row in rows] for at in range(min(named[0], _INDEXES))
    }
    unnamed = {name: cells for name, cells in left.items() if any(cell.strip(" -+") for cell in cells)}
    labels = [name for name, cells in unnamed.items() if any(map(str.isalpha, "".join(cells[:-1] or cells)))]
    headings = [(heading, place) for heading in (*(header[at] for at in named), *labels)]
    fields = match_columns(entity, place, headings, options, problems)
    places = {fields[header[at]]: at for at in named if header[at] in fields}
    if not is_verbatim and options.get("check_rows", True):
        rows = _without_frame(path, rows)
        _check_repeats(path, header, rows, list(places.values()))
        summary_rows.check_notes(path, rows, len(named))
    check_shape(path, len(rows), 0)
    _check_headings(path, rows, named)

    def cells(at: int) -> list[Any]:
        return [row[at] if at < len(row) else None for _, row in rows]

    table = Table(path, "row", [number for number, _ in rows], {}, is_sheet=True, is_verbatim=is_verbatim)
    texts = {field.name for field in entity.stored if is_written_as_text(field.type)}
    quotes_all = all(type(cell) is Quoted or not cell for _, row in (head, *rows) for cell in row)
    for name, at in places.items():
        if name not in texts:
            table.columns[name] = [cell.value if type(cell) is Typed else cell and str(cell) for cell in cells(at)]
        elif is_verbatim:
            table.columns[name] = cells(at)
        else:
            table.columns[name] = _texts(header[at], cells(at), quotes_all, options)
    table.unused = {header[at].strip(): cells(at) for at in named if header[at] not in fields}
    table.unused |= unnamed
    return table


def _texts(heading: str, cells: list[str | None], quotes_all: bool, options: Mapping[str, Any]) -> list[str | None]:
    words = missing_values.TEXT_WORDS.union(options.get("missing", ()))
    if quotes_all:  # Then quotes don't tell text from a missing value.
        cells = [str(cell) if cell in words else cell for cell in cells]
    elif (
        "missing" not in options
        and type(heading) is Quoted
        and all(type(cell) is Quoted or not cell or cell in words for cell in cells)
    ):  # R, for one, quotes every text, and leaves a missing value bare.
        cells = [None if type(cell) is not Quoted and cell in words else cell for cell in cells]
    return [cell and text_cells.tidy(cell) for cell in cells]


def _without_frame(path: Path, rows: list[Row]) -> list[Row]:
    """Without the lines that a database's shell draws round a result, and its count of rows."""
    start, end, counts = int(bool(rows and RULE.fullmatch("".join(rows[0][1])))), len(rows), []
    while end > start:
        number, row = rows[end - 1]
        filled = [cell.strip() for cell in row if cell.strip()]
        if len(filled) == 1 and (count := _COUNT.fullmatch(filled[0])):
            counts.append((number, filled[0], int(count[1] or count[2] or 0)))
        elif not (len(filled) == 1 and _AFTERWORD.fullmatch(filled[0])) and not (
            start and RULE.fullmatch("".join(filled))
        ):
            break
        end -= 1
    for number, footer, expected in counts:
        if expected != end - start:
            raise ParacosmError(
                f"{path}, row {number}: the footer says {shown(footer)}, but {end - start:,} stand above it; "
                "export the table as CSV, or remove the footer if you changed the rows"
            )
    return rows[start:end]


def _check_repeats(path: Path, header: list[str], rows: list[Row], places: list[int]) -> None:
    """Files that were joined may differ in the spelling and order of their columns."""
    headings = {plain(cell) for cell in header} - {""}
    for number, row in rows if places else ():
        if places[0] < len(row) and plain(row[places[0]]) in headings:
            found = {plain(cell) for cell in row}
            if all(plain(header[at]) in found for at in places) and (len(places) > 1 or found >= headings):
                raise ParacosmError(f"{path}, row {number}: this row repeats the header; {summary_rows.FIX}")


def _counts_rows(rows: list[Row], at: int) -> bool:
    return len(rows) > 2 and any(
        all(row[at : at + 1] == [str(count)] for count, (_, row) in enumerate(rows, first)) for first in (0, 1)
    )


def _check_headings(path: Path, rows: list[Row], named: list[int]) -> None:
    """A cell without a heading may have slipped from its column, unless it is an index that was moved."""
    width = named[-1] + 1
    gaps = set(range(min(named[0], _INDEXES), width)).difference(named)
    indexes = {at for at in (*gaps, width) if _counts_rows(rows, at)}
    for number, row in rows:
        if len(row) > width or gaps:
            for at, cell in enumerate(row):
                if (at >= width or at in gaps) and cell.strip() and at not in indexes:
                    raise ParacosmError(
                        f"{path}, row {number}, column {at + 1}: {shown(cell)} has no heading; name or remove that "
                        "column, or put quotes round an earlier cell that holds the separator"
                    )
