"""CSV files, as spreadsheets save them and as they can safely open them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from paracosm.engine.datafiles import limits
from paracosm.engine.datafiles.column_matching import NUMBER, columns_of
from paracosm.engine.datafiles.decoding import read_text
from paracosm.engine.datafiles.errors import BadValue, Problems, shown
from paracosm.engine.datafiles.raw_table import Table, check_shape, match_columns
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_HEAD = 2**18  # How much text is searched for the header.
_DAMAGE = r"[0-9](?:[.,][0-9]+)?E\+[0-9]+\Z|#(?:NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A)\Z"
_DAMAGED = re.compile(_DAMAGE)
_TOTAL = re.compile(r"(?i:(?:grand )?totals?:?)\Z")
_RISKY = re.compile(rf"\Z|[\s=+@-]|0[0-9]+\Z|[0-9]{{12,}}\Z|{_DAMAGE}|{_TOTAL.pattern}")
_MARKED = re.compile(rf"'+(?:{_RISKY.pattern}|[0-9]+\Z)")


def _is_short_id(text: str, field: Field) -> bool:
    prefix, digits, suffix = field.pattern or ("", 0, "")
    return len(text) < digits and not prefix + suffix and text.isascii() and text.isdigit()


def protect(text: str, field: Field) -> str:
    """An apostrophe marks text that a spreadsheet would run or change, or that would be read as something else."""
    return f"'{text}" if _RISKY.match(text) or _MARKED.match(text) or _is_short_id(text, field) else text


def text_in(cell: str, field: Field) -> str:
    """The inverse of `protect`. It refuses what a spreadsheet has plainly spoiled."""
    if cell[0] == "'" and _MARKED.match(cell):
        return cell[1:]
    if cell[0] == "=" and (formula := re.fullmatch(r'="([^"]*)"', cell)):
        return formula[1]
    if _DAMAGED.match(cell):
        cause = "a spreadsheet's error" if cell[0] == "#" else "a long number that a spreadsheet has rounded"
        raise BadValue(f"is {cause}; format the column as text and enter it again, or write '{cell} if it is meant")
    if field.pattern and _is_short_id(cell, field):
        raise BadValue(
            f"is shorter than this id's {field.pattern[1]} digits, so it may have lost leading zeros; "
            f"format the column as text and put them back, or write '{cell} if it is meant"
        )
    return cell


def _records(path: Path, text: str, separator: str, padded: bool, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, numbered as in a spreadsheet."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=padded, strict=strict)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if "".join(row).strip():
                yield number, [cell.strip() for cell in row] if padded else row
            if number > limits.MAX_ROWS:
                check_shape(path, number - limits.MAX_TITLE_ROWS - 1, 0)
    except csv.Error as error:
        raise ParacosmError(
            f"{path}, row {number + 1}: a quoted cell doesn't end where it should ({error}); "
            "close the quote, and double any quote inside the cell"
        ) from None


def _find_header(path: Path, text: str, separators: str, entity: Entity) -> tuple[str, int, bool]:
    """The separator and the row that name the most fields, and whether cells are padded with spaces."""
    names, best, found = columns_of(entity), 0, None
    for separator in separators:
        for number, row in islice(_records(path, text[:_HEAD], separator, False, False), limits.MAX_TITLE_ROWS + 1):
            if (score := len({names.find(cell.strip(' "')) for cell in set(row)} - {None, NUMBER})) > best:
                cells = [cell for cell in row if cell]
                spaced = [cell != cell.strip() for cell in cells]
                best, found = score, (separator, number, len(cells) > 1 and (all(spaced[1:]) or all(spaced[:-1])))
    if found is None:
        first = text[:_HEAD].strip().partition("\n")[0].strip()
        raise ParacosmError(
            f"{path}: no row near the top names a column of {entity}; it begins {shown(first)}. "
            f"Start it with a header such as {','.join(field.name for field in entity.stored)}, and save it as UTF-8"
        )
    return found


def read(path: Path, entity: Entity, problems: Problems) -> Table:
    text = read_text(path, limits.MAX_FILE_BYTES)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if declared := _SEPARATOR_LINE.match(text):
        separators, text = declared[1], text[declared.end() :]
    if not text.strip():
        raise ParacosmError(f"{path}: it is empty; export it again, or give it a header if {entity} has no rows")
    separator, start, padded = _find_header(path, text, separators, entity)
    records = _records(path, text, separator, padded, True)
    header = _skip_titles(path, records, start)
    check_shape(path, 0, len(header))
    place = f"{path}, row {start}"
    fields = match_columns(entity, place, [(cell, place) for cell in header if cell.strip()], problems)
    width = max(at for at, cell in enumerate(header) if cell.strip()) + 1
    unnamed = [at for at in range(width) if not header[at].strip()]
    numbers, rows = [], []
    for number, row in records:
        if len(row) > width or unnamed:
            stray = (at for at in (*unnamed, *range(width, len(row))) if at < len(row) and row[at].strip())
            if (at := next(stray, None)) is not None:
                raise ParacosmError(
                    f"{path}, row {number}, column {at + 1}: {shown(row[at])} has no heading; name or remove that "
                    f"column, or put quotes round an earlier cell that holds {shown(separator)}"
                )
        if row == header:
            raise ParacosmError(f"{path}, row {number}: this row repeats the header; remove it")
        numbers.append(number)
        rows.append(row)
    check_shape(path, len(rows), 0)
    if rows and _TOTAL.match(rows[-1][0]) and not all(rows[-1][:width]):
        raise ParacosmError(
            f"{path}, row {numbers[-1]}: this looks like a row of totals; "
            f"remove it, or write '{rows[-1][0]} if it is data"
        )
    places = {fields[cell]: at for at, cell in enumerate(header) if cell in fields}
    columns = {name: [row[at] if at < len(row) else None for row in rows] for name, at in places.items()}
    return Table(path, "row", numbers, dict(columns), is_sheet=True)


def _skip_titles(path: Path, records: Iterator[tuple[int, list[str]]], start: int) -> list[str]:
    above: list[tuple[int, list[str]]] = []
    for number, row in records:
        filled = [cell for cell in row if cell.strip()]
        if number >= start:
            # Sorting a sheet can move the header down, and the rows above it must not be lost.
            for title, cells in above:
                if len(cells) >= min(len(filled), 3):
                    raise ParacosmError(
                        f"{path}, row {title}: {shown(cells)} looks like data, but the header is in row {start}; "
                        "move it below the header, or remove it"
                    )
            return row
        above.append((number, filled))
    raise ParacosmError(f"{path}, row {start}: the header can't be read; check its quotes")
