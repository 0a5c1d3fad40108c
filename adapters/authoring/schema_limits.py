"""The limits that a JSON Schema puts on a value, in words. No type can hold them, but an agent needs to know."""

from __future__ import annotations

import json
from typing import Any

_NUMBERS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "minItems": "at least {} item(s)",
    "maxItems": "at most {} item(s)",
}
_TEXTS = {"pattern": "matching {}", "format": "in the format {}"}
_WIDTHS = ("int32", "int64", "uint32", "uint64")  # These say how it is stored.


def take(keywords: dict[str, Any]) -> list[str]:
    """Removes the keywords that it words."""
    for bound, strict in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(keywords.get(strict), bool) and keywords.pop(strict) and bound in keywords:  # As in draft 4.
            keywords[strict] = keywords.pop(bound)
    if keywords.get("format") in _WIDTHS:
        del keywords["format"]
    found = [
        words.format(keywords.pop(keyword))
        for table, kinds in ((_NUMBERS, (int, float)), (_TEXTS, (str,)))
        for keyword, words in table.items()
        if type(keywords.get(keyword)) in kinds
    ]
    if keywords.get("enum"):
        found.append(f"one of {', '.join(json.dumps(each, ensure_ascii=False) for each in keywords.pop('enum'))}")
    return found


def added(description: str, limits: list[str]) -> str:
    return f"{description} ({', '.join(limits)})".lstrip() if limits else description
