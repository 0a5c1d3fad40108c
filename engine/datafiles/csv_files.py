"""CSV and TSV files: their separator, and whether quotes and backslashes in them mean anything."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits, sheets, written_files
from paracosm.engine.datafiles.decoding import read_text
from paracosm.engine.datafiles.errors import Problems, shown
from paracosm.engine.datafiles.raw_table import Quoted, Row, Table, check_shape
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_HEAD = 2**18  # How much text is searched for the header.
_OFTEN_UNQUOTED = "\t|"  # Databases write these without quotes, and spreadsheets with them.
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_NULL_CELL = re.compile(r"(?<![^\t\n])\\N(?![^\t\r\n])")


class _OpenQuote(ParacosmError):
    pass


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoting: str = "quotes"
    is_padded: bool = False  # Spaces may come before a cell's opening quote.


def read(path: Path, entity: Entity, options: Mapping[str, Any], problems: Problems) -> Table:
    is_verbatim = written_files.is_verbatim(path, entity, options)
    text = read_text(path, limits.MAX_FILE_BYTES, "utf-8" if is_verbatim else options.get("encoding", "utf-8"))
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    separators += " " * bool(re.match(r'"[^"\n]*" "', text))  # R's write.table
    if declared := _SEPARATOR_LINE.match(text):
        separators, text = declared[1], text[declared.end() :]
    if not text.strip():
        raise ParacosmError(f"{path}: it is empty; export it again, or give it a header if {entity} has no rows")
    dialect, start = _find_header(path, text[:_HEAD], separators, entity)
    if quoting := "quotes" if is_verbatim else options.get("quoting"):
        header, rows = _split(path, text, replace(dialect, quoting=quoting), start)
    else:
        header, rows = _split_by_evidence(path, text, dialect, start)
    if dialect.separator in _OFTEN_UNQUOTED and options.get("check_rows", True):
        _check_broken(path, rows, len(header))
    if _has_row_names(header, rows):
        header = ["", *header]
    return sheets.table_of(path, (start, header), rows, entity, options, problems, is_verbatim)


def _find_header(path: Path, head: str, separators: str, entity: Entity) -> tuple[_Dialect, int]:
    """The separator and the row that name the most fields."""
    found = {each: sheets.find_header(_rows(path, head, _Dialect(each), strict=False), entity) for each in separators}
    separator = max(found, key=lambda each: found[each][0])
    score, (start, header) = found[separator]
    if not score:
        raise sheets.no_header(path, entity, head.strip().partition("\n")[0].strip())
    cells = [cell for cell in header if cell]
    return _Dialect(separator, is_padded=len(cells) > 1 and all(cell[0] == " " for cell in cells[1:])), start


def _split(path: Path, text: str, dialect: _Dialect, start: int) -> tuple[list[str], list[Row]]:
    return sheets.split_at_header(path, _rows(path, text, dialect), start)


def _split_by_evidence(path: Path, text: str, dialect: _Dialect, start: int) -> tuple[list[str], list[Row]]:
    if dialect.separator == "\t" and _NULL_CELL.search(text) and _has_only_escapes(text):
        return _split(path, text, replace(dialect, quoting="backslashes"), start)
    may_be_plain, plain = dialect.separator in _OFTEN_UNQUOTED, replace(dialect, quoting="none")
    try:
        header, rows = _split(path, text, dialect, start)
    except _OpenQuote:
        if not may_be_plain or not _is_regular(*(found := _split(path, text, plain, start))):
            raise
        header, rows = found
    else:
        if may_be_plain and _shows_no_quoting(rows) and _is_regular(*(found := _split(path, text, plain, start))):
            header, rows = found
        elif '"' in text and Quoted not in map(type, header):
            _check_swallowed(path, rows, len(header), dialect)
    if dialect.separator == "\t" and Quoted not in map(type, header) and _has_only_escapes(text):
        raise ParacosmError(
            f"{path}: its backslashes may be text, or a database's escapes such as \\n; in universe.json, "
            'set `quoting` to "backslashes" if they are escapes, or else to "quotes" or "none"'
        )
    return header, rows


def _has_only_escapes(text: str) -> bool:
    return "\\" in text and set(_ESCAPE.findall(text)) <= set("\\nrtN\n\r\t")


def _shows_no_quoting(rows: list[Row]) -> bool:
    """A program that quotes cells quotes any that holds a quote, and draws no line below the header."""
    is_ruled = bool(rows and sheets.RULE.fullmatch("".join(rows[0][1])))
    return is_ruled or any('"' in cell and type(cell) is str for _, row in rows for cell in row)


def _is_regular(header: list[str], rows: list[Row]) -> bool:
    """Each line is a whole row, but for a shell's lines above and below them."""
    whole = [at for at, (_, row) in enumerate(rows) if len(row) == len(header)]
    if not whole or whole[-1] - whole[0] >= len(whole):
        return False
    return all(len(row) == 1 and '"' not in row[0] for _, row in (*rows[: whole[0]], *rows[whole[-1] + 1 :]))


def _check_swallowed(path: Path, rows: list[Row], width: int, dialect: _Dialect) -> None:
    """Two stray quotes make one cell of all that lies between them."""
    in_prose = "(?! )" * (dialect.separator in ",;" and not dialect.is_padded)
    separator = re.compile(re.escape(dialect.separator) + in_prose)
    for number, row in rows:
        for at, cell in enumerate(row):
            if type(cell) is Quoted and ("\n" in cell or "\r" in cell):
                first, *between, last = (len(separator.findall(line)) for line in re.split("\r\n?|\n", cell))
                if last >= at and (first >= width - 1 - at or width - 1 in between):
                    raise ParacosmError(
                        f"{path}, row {number}: the quoted cell {shown(cell)} seems to swallow the rows below it; "
                        'in universe.json, set `quoting` to "none" if quotes are just text, '
                        'or to "quotes" if it is one cell'
                    )


def _check_broken(path: Path, rows: list[Row], width: int) -> None:
    """A line break in a cell without quotes leaves two short rows among whole ones."""
    short = [row for row in rows if 1 < len(row[1]) < width]
    if len(short) < len(rows) and len(short) % 2 == 0:
        pairs = list(zip(short[::2], short[1::2], strict=True))
        if pairs and all(len(first[1]) + len(second[1]) == width + 1 for first, second in pairs):
            raise ParacosmError(
                f"{path}, row {short[1][0]}: this looks like the rest of row {short[0][0]}, after a line break in a "
                "cell; put quotes round that cell or, if these are two rows, set `check_rows` to false in universe.json"
            )


def _has_row_names(header: list[str], rows: list[Row]) -> bool:
    """R's write.table numbers the rows, and gives that column no cell in the header."""
    return (
        bool(rows)
        and all(type(cell) is Quoted for cell in header)
        and all(len(row) == len(header) + 1 and type(row[0]) is Quoted and row[0].isdigit() for _, row in rows)
        and any(row[-1] for _, row in rows)
    )


def _rows(path: Path, text: str, dialect: _Dialect, strict: bool = True) -> Iterator[Row]:
    """The rows that hold something."""
    if dialect.quoting == "backslashes":  # MySQL escapes a tab or a line's end as itself.
        text = _ESCAPE.sub(lambda found: {"\n": r"\n", "\r": r"\r", "\t": r"\t"}.get(found[1], found[0]), text)
    source, has_quotes = io.StringIO(text, newline=""), dialect.quoting == "quotes" and '"' in text
    reader = csv.reader(
        source,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
        skipinitialspace=dialect.is_padded,
        strict=strict,
    )
    number = position = 0
    try:
        for number, row in enumerate(reader, 1):
            if has_quotes and strict:
                line, position = text[position : source.tell()], source.tell()
                if '"' in line:
                    _mark_quoted(row, line, dialect.is_padded)
            elif dialect.quoting == "backslashes":
                row[:] = [_ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[0]), cell) for cell in row]
            if "".join(row).strip():
                yield number, row
            if number > limits.MAX_ROWS:
                check_shape(path, number - limits.MAX_TITLE_ROWS - 1, 0)
    except csv.Error as error:
        raise _OpenQuote(
            f"{path}, row {number + 1}: a quoted cell doesn't end where it should ({error}); close the quote and "
            'double any quote inside the cell or, if quotes are just text, set `quoting` to "none" in universe.json'
        ) from None


def _mark_quoted(row: list[str], line: str, is_padded: bool) -> None:
    """The csv module doesn't say which cells were in quotes."""
    position = 0
    for at, cell in enumerate(row):
        while is_padded and line.startswith(" ", position):
            position += 1
        if line.startswith('"', position):
            row[at] = Quoted(cell)
            position += cell.count('"') + 2
        position += len(cell) + 1
