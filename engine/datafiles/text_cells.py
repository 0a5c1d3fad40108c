"""Text in a sheet's cell: how it is kept from being run, changed or taken for a missing value."""

from __future__ import annotations

import re
import unicodedata

from paracosm.engine.datafiles.errors import BadValue
from paracosm.engine.datafiles.missing_values import TEXT_WORDS
from paracosm.engine.datafiles.raw_table import Quoted
from paracosm.grammar.program import Field

_DAMAGE = r"[0-9](?:[.,][0-9]+)?E\+[0-9]+\Z|#(?:NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!)\Z"
_DAMAGED = re.compile(_DAMAGE)
_FLOAT = re.compile(r"[0-9](?:\.[0-9]+)?e\+[0-9]+")
TOTAL = r"(?i:(?:grand )?totals?:?)"
_WORDS = "|".join(map(re.escape, sorted(TEXT_WORDS)))
_RISKY = re.compile(rf"\Z|[\s=+@-]|0[0-9]+\Z|[0-9]{{12,}}\Z|{_DAMAGE}|(?:{TOTAL}|{_WORDS})\Z")
_MARKED = re.compile(rf"'+(?:{_RISKY.pattern}|[0-9]+\Z)")


def _is_short_id(text: str, field: Field) -> bool:
    prefix, digits, suffix = field.pattern or ("", 0, "")
    return len(text) < digits and not prefix + suffix and text.isascii() and text.isdigit()


def protect(text: str, field: Field) -> str:
    """An apostrophe marks text that a spreadsheet would run or change, or that would be read as something else."""
    return f"'{text}" if _RISKY.match(text) or _MARKED.match(text) or _is_short_id(text, field) else text


def tidy(cell: str) -> str:
    """Without differences that nobody sees: spaces round it, and accents as characters of their own."""
    if cell[:1] == "'" and _MARKED.match(cell):
        return cell
    text = cell if type(cell) is Quoted else cell.strip()
    if not text.isascii() and len(composed := unicodedata.normalize("NFC", text)) < len(text):
        return composed
    return text


def text_in(cell: str, field: Field, is_verbatim: bool = False) -> str:
    """The inverse of `protect`. It refuses what a spreadsheet has plainly spoiled."""
    if cell[0] == "'" and _MARKED.match(cell):
        return cell[1:]
    if cell[0] == "=" and (formula := re.fullmatch(r'="([^"]*)"', cell)):
        return formula[1]
    if _DAMAGED.match(cell):
        cause = "a spreadsheet's error" if cell[0] == "#" else "a long number that a spreadsheet has rounded"
        raise BadValue(f"is {cause}; format the column as text and enter it again, or write '{cell} if it is meant")
    if not is_verbatim and type(cell) is not Quoted and _FLOAT.fullmatch(cell):
        raise BadValue("was saved as a float; save the column as text, or put it in quotes if it is meant")
    if field.pattern and _is_short_id(cell, field):
        raise BadValue(
            f"is shorter than this id's {field.pattern[1]} digits, so it may have lost leading zeros; "
            f"format the column as text and put them back, or write '{cell} if it is meant"
        )
    return str(cell)
