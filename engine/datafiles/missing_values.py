"""The words that programs save for a missing value, and when they are only text."""

from __future__ import annotations

from collections.abc import Sequence

from paracosm.engine.datafiles.errors import BadValue, shown

_NEVER_MEANT = frozenset({"NULL", "\\N", "NaN", "#N/A", "<NA>", "[NULL]", "(null)"})
_OFTEN_MEANT = frozenset({"NA", "None", "null", "nan"})  # Namibia, no allergies.
TEXT_WORDS = _NEVER_MEANT | _OFTEN_MEANT
_ANY_CASE = frozenset(word.lower() for word in (*TEXT_WORDS, "N/A", "NaT")) - {"[null]"}  # That is a JSON list.


def is_missing_value(cell: str, chosen: Sequence[str] | None) -> bool:
    """Where the word can't be a value, as in a column of numbers. `chosen` is the setting."""
    word = cell.strip()
    return word.lower() in _ANY_CASE or word in TEXT_WORDS or word in (chosen or ())


def is_missing_text(cell: str, chosen: Sequence[str] | None, may_be_missing: bool) -> bool:
    """Where the word could be a value. Raises BadValue if it may be either."""
    if chosen is not None:
        return cell in chosen
    if cell not in TEXT_WORDS:
        return False
    if (cell in _NEVER_MEANT) == may_be_missing:
        return may_be_missing
    raise BadValue(
        f"may be text or a missing value; in universe.json, set `missing` to {shown([cell])} if it is missing, "
        "or to [] if it is text"
    )
