"""Gets a whole system prompt to a client that keeps only the start of a server's instructions.

What doesn't fit goes on in the descriptions of extra tools, which such a client cuts at the same length.
"""

from __future__ import annotations

import textwrap
from typing import NamedTuple

MAX_LENGTH = 2048
_ROOM = MAX_LENGTH - 200  # The rest is for the words that join the parts.


class Instructions(NamedTuple):
    start: str
    rest: dict[str, str]  # Descriptions, by names with a hyphen, which no world's tool can have.


def _length(text: str) -> int:
    """As JavaScript counts it."""
    return len(text.encode("utf-16-le")) // 2


def _parts(text: str) -> list[str]:
    """A line, such as a policy, is split only if it fills more than a part."""
    parts = [""]
    for line in text.splitlines(keepends=True):
        wrapper = textwrap.TextWrapper(_ROOM // 2, expand_tabs=False, replace_whitespace=False, drop_whitespace=False)
        for piece in wrapper.wrap(line) if _length(line) > _ROOM else [line]:
            if _length(parts[-1] + piece) > _ROOM:
                parts.append("")
            parts[-1] += piece
    return parts


def instructions_for(system: str) -> Instructions:
    if _length(system) <= MAX_LENGTH:
        return Instructions(system, {})
    first, *others = _parts(system)
    rest = {
        f"instructions-{number}": f"Part {number} of your instructions:\n{part}"
        for number, part in enumerate(others, 2)
    }
    notice = (
        "\nYour instructions and policies go on in the description of each tool called instructions-N. "
        "Read them all before you act, or call instructions-2 to get the whole text."
    )
    return Instructions(first + notice, rest)
