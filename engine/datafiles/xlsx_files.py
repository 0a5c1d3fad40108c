"""Excel workbooks, of which one sheet is the table."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits, sheets
from paracosm.engine.datafiles.column_matching import Names
from paracosm.engine.datafiles.decoding import check_size
from paracosm.engine.datafiles.errors import Problems, shown
from paracosm.engine.datafiles.raw_table import Row, Table, Typed, check_shape
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

# openpyxl has no error of its own for a damaged file. XML parsers raise kinds of SyntaxError.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, ValueError, TypeError, SyntaxError),
)
_EXACT_DIGITS = 15  # Excel keeps no more of a number.


def read(path: Path, entity: Entity, options: Mapping[str, Any], problems: Problems) -> Table:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions that it doesn't keep.
            start, (header, rows) = _read_sheet(path, entity)
    except ParacosmError:
        raise
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        raise ParacosmError(f"{path}: it is damaged, has a password or is not .xlsx ({cause}); save it again") from None
    return sheets.table_of(path, (start, header), rows, entity, options, problems)


def _read_sheet(path: Path, entity: Entity) -> tuple[int, tuple[list[str], list[Row]]]:
    from openpyxl import load_workbook  # It is slow to import.

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), limits.MAX_FILE_BYTES)
    with (
        closing(load_workbook(path, read_only=True, data_only=True, keep_links=False)) as values,
        closing(load_workbook(path, read_only=True, keep_links=False)) as formulas,
    ):
        headers = {sheet.title: sheets.find_header(_rows(path, sheet), entity) for sheet in values.worksheets}
        title = _choose(path, entity, {title: score for title, (score, _) in headers.items()})
        start = headers[title][1][0]
        return start, sheets.split_at_header(path, _rows(path, values[title], formulas[title]), start)


def _choose(path: Path, entity: Entity, scores: dict[str, int]) -> str:
    best = max(scores.values(), default=0)
    if not best:
        raise sheets.no_header(path, entity, f"the sheets {', '.join(scores)}")
    named = [title for title in scores if scores[title] and Names([entity.name]).find(title)]
    fitting = named or [title for title in scores if 2 * scores[title] > best]
    if len(fitting) > 1:
        raise ParacosmError(
            f"{path}: the sheets {shown(fitting)} all have columns of {entity}; put every row on one, "
            f"and name it {entity}"
        )
    return fitting[0]


def _rows(path: Path, sheet: Any, formulas: Any = None) -> Iterator[Row]:
    """The rows that hold something. `formulas` is the same sheet, with formulas in place of their results."""
    for each in filter(None, (sheet, formulas)):
        each.reset_dimensions()  # Some programs declare too few rows.
    count, sources = 0, formulas.iter_rows(values_only=True) if formulas else repeat(())
    for number, (cells, written) in enumerate(zip(sheet.iter_rows(), sources, strict=False), 1):
        check_shape(path, number - limits.MAX_TITLE_ROWS - 1, len(cells))
        if (count := count + len(cells)) > limits.MAX_WORKSHEET_CELLS:
            raise ParacosmError(f"{path}: it has more than the limit of {limits.MAX_WORKSHEET_CELLS:,} cells; use CSV")
        for cell, formula in zip(cells, written, strict=False):
            if formula and cell.value is None and cell.data_type == "n":
                raise ParacosmError(
                    f"{path}, cell {cell.coordinate}: its formula has no saved result; "
                    "open the file in a spreadsheet, and save it"
                )
        row = [_cell(cell) for cell in cells]
        if "".join(row).strip():
            yield number, row


def _cell(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        text = str(value).upper()
    elif isinstance(value, int | float) and abs(value) >= 10**_EXACT_DIGITS:
        return f"{value:.{_EXACT_DIGITS - 1}E}"  # Refused, as in the CSV that Excel would save.
    elif isinstance(value, int | float):
        text = f"{value:.{_EXACT_DIGITS}g}"
        if digits := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format or ""):  # As for a postcode.
            decimals = len(digits[2] or "")
            padded = f"{value:0{len(digits[0])}.{decimals}f}"
            text = padded if float(padded) == value else text
    elif isinstance(value, datetime.datetime):
        text = str(value).removesuffix(" 00:00:00")
    else:
        return str(value)
    typed = Typed(text)
    typed.value = value
    return typed
