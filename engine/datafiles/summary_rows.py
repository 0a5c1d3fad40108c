"""Finds rows of a sheet that aren't data: totals and notes. They are refused, since dropping one could lose data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles.errors import shown
from paracosm.engine.datafiles.raw_table import Row, Table
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.types import Entity

FIX = "remove it or, if it is data, set `check_rows` to false in universe.json"
_TOTALS = (
    r"(?:(?:grand|sub|sous)[ -]?)?tota(?:ls?|le|les|li|al|ux|lt)(?: g[eé]n[eé]ral| geral)?|sums?|summa|suma|somme|soma"
    r"|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt|teil)ergebnis|(?:eind|sub)totaal|razem|celkem|toplam"
    r"|yhteensä|összesen|i ?alt|итого|всего|[合总總小総][计計]|합계|총계|소계"
)
_STATISTICS = r"all|overall|average|avg|mean|count|ergebnis|result|mittelwert|durchschnitt|moyenne|promedio"
_TOTAL = re.compile(rf"[^\w']*(?:{_TOTALS})\W*", re.IGNORECASE)
_MAYBE_TOTAL = re.compile(rf"(?!')(?:.*\W)?(?:{_TOTALS}|{_STATISTICS})\b", re.IGNORECASE)
_LONGEST_LABEL = 60
_MADE = "exported|generated|printed|downloaded|created|prepared|extracted|updated"
_NOTE = re.compile(
    rf"\W*(?:(?:report |last )?(?:{_MADE})(?: (?:on|by|at|from|with)\b| ?:| \d)|(?:sources?|notes?|filters?) ?:"
    r"|page \d+(?: of |/)\d|end of (?:report|file|data|list|export)|(?:eof|end|confidential)\W*$|copyright\W+[c\d]"
    r"|\d+ (?:rows?|records?|results?|entries)\b|(?:row|record) count|(?:total|number of) (?:rows|records))|©",
    re.IGNORECASE,
)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))


def check_notes(path: Path, rows: Sequence[Row], width: int) -> None:
    """A footer, a section's title or the rest of a cell's text would be a row if the other fields were optional."""
    lone = {at for at, (_, row) in enumerate(rows) if row[0].strip() and not "".join(row[1:]).strip()}
    suspects = sorted(lone if width > 1 else ())
    if rows and _NOTE.match(rows[-1][1][0]) and not _NOTE.match(rows[0][1][0]):
        raise _note(path, rows[-1])
    if not suspects or len(lone) == len(rows):
        return
    usual = {row[0].strip() for at, (_, row) in enumerate(rows) if at not in lone}
    shapes, most_words = set(map(_shape, usual)), max(len(cell.split()) for cell in usual)
    longest, has_colons = max(map(len, usual)), any(":" in shape for shape in shapes)
    are_whole = all(len(row) >= width for at, (_, row) in enumerate(rows) if at not in lone)
    for at in suspects:
        number, row = rows[at]
        text = row[0].strip()
        stands_out = (are_whole and len(row) == 1) or (at > 0 and number > rows[at - 1][0] + 1)
        is_unlike = _shape(text) not in shapes or len(text) > 2 * longest + 2
        is_prose = len(text.split()) > most_words + 2 or (":" in text and not has_colons) or _NOTE.match(text)
        if is_unlike and (stands_out or is_prose):
            raise _note(path, rows[at])


def _note(path: Path, row: Row) -> ParacosmError:
    return ParacosmError(f"{path}, row {row[0]}: {shown(row[1][0])} looks like a footer or a note; {FIX}")


def find_totals(table: Table, entity: Entity, values: Mapping[str, Sequence[Any]]) -> Iterator[str]:
    """A message for each row of totals. `values` holds each field's cells as they would be stored."""
    totals, previous = _Totals(table, entity, values), -1
    for row in sorted({*totals.labels, len(table.numbers) - 1} - {-1}):
        if totals.is_total(row, previous + 1):
            previous = row
            yield f"{table.place(row)}: this looks like a row of totals; {FIX}"


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip(" -"))


class _Totals:
    def __init__(self, table: Table, entity: Entity, values: Mapping[str, Sequence[Any]]) -> None:
        self.table, self.count = table, len(table.numbers)
        numeric = [field for field in entity.stored if types.required(field.type) in types.PLACES]
        self.amounts = {
            field.name: [value if type(value) is int else 0 for value in values[field.name]]
            for field in numeric
            if not field.key and field.name in table.columns
        }
        self.sums = {name: [0, *accumulate(cells)] for name, cells in self.amounts.items()}
        self.others = {name: cells for name, cells in table.columns.items() if name not in self.amounts}
        self.usually_filled = [cells for cells in self.others.values() if cells and not _is_blank(cells[0])]
        self.labels: dict[int, tuple[str, str]] = {}  # For each row that has one, its column and its text.
        for name, cells in (*self.others.items(), *table.unused.items()):
            short = (cell for cell in set(cells) if isinstance(cell, str) and len(cell) <= _LONGEST_LABEL)
            if found := set(filter(_MAYBE_TOTAL.match, short)):
                self.labels = {row: (name, cell) for row, cell in enumerate(cells) if cell in found} | self.labels

    def is_total(self, row: int, start: int) -> bool:
        """`start` is the row after the last total."""
        column, label = self.labels.get(row, ("", ""))
        filled = [name for name, cells in self.others.items() if name != column and not _is_blank(cells[row])]
        has_gaps = any(_is_blank(cells[row]) for cells in self.usually_filled)
        is_last = row == self.count - 1
        if _TOTAL.fullmatch(label):
            # Totals that are out of date, or of a filtered sheet, don't add up.
            is_bare = not filled and (has_gaps or (is_last and row > 0 and bool(self.amounts)))
            return is_bare or bool(self._adding_up(row, start, 2 if filled else 1))
        if label and not filled:
            return bool(self._adding_up(row, start, 1 if has_gaps else 2)) or (
                is_last and label.strip(" :").isalpha() and (has_gaps or self._is_statistic(row))
            )
        # Without a known label, a sum of a few small numbers may be chance.
        if not is_last or len(filled) > 1:
            return False
        names = self._adding_up(row, start, 2)
        if not names or any(cells[row] for name, cells in self.amounts.items() if name not in names):
            return False
        terms = sum(len(set(self.amounts[name][:row]) - {0}) for name in names)
        return (has_gaps and not filled) or (terms >= (3 if has_gaps else 5) and row > 2)

    def _adding_up(self, row: int, start: int, fewest: int) -> list[str]:
        """The columns in which this row holds the sum of those above it or, if it is the first, below it."""
        spans = [(start, row), (0, row)] if row else [(1, self.count)]
        return [
            name
            for name, sums in self.sums.items()
            if self.amounts[name][row]
            and any(
                end - first >= fewest and sums[end] - sums[first] == self.amounts[name][row] for first, end in spans
            )
        ]

    def _is_statistic(self, row: int) -> bool:
        return row > 1 and any(abs(sums[row] - row * self.amounts[name][row]) < row for name, sums in self.sums.items())
