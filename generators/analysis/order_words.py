"""The words by which a request fixes the order of a list, or which of several items is meant."""

from __future__ import annotations

import re
from collections.abc import Iterable

Words = re.Pattern[str]

_ENDS = "end|front|back|start|beginning|head|top|bottom"
_ORDINALS = "first|second|third|fourth|fifth|last|final|1st|2nd|3rd"
_NOT_AN_ITEM = r"(?! (?:name|time|day|night|week|month|year|class)s?\b)"


def _any_of(*patterns: str) -> Words:
    return re.compile("|".join(rf"(?<![a-z])(?:{each})(?![a-z])" for each in patterns), re.IGNORECASE)


# The noun alone is no sign, since desks deal in orders.
ORDER = _any_of(
    r"in (?:that|this|their|reverse|which|\w+(?:al|ing|ic|ty|te)) order",
    r"in (?:exactly |just )(?:that|this) order|in (?:that|this) exact order|in order(?=\s*[,.;:]|\s*$)",
    r"in (?:the )?order (?:given|listed|shown|named|written|stated|of|by|in which|that|they|you|I)",
    r"(?:the|their) (?:given|listed|following) order|order matters",
    r"keep(?:ing)? (?:the|their) order|order(?:ed)? \w* ?by",
    r"sort(?:ed|ing)?(?! out| of)|rank(?:ed|ing)?|alphabetical(?:ly)?|chronological(?:ly)?",
    r"ascending|descending|reversed?",
    r"followed by|in sequence|in turn|one for each|(?:ap|pre)pend|position|from \w+ to \w+est|\w+est to \w+est",
    rf"(?:at|to|on) the (?:{_ENDS})",
    r"then(?: to)? \{\w*\}",
    r"顺序|順|依次|순서|порядке|reihenfolge",
    r"(?:cet|l')\s?ordre|(?:ese|este|el) orden|(?:nessa|nesta|na) ordem|quest'ordine",
)
POSITION = _any_of(
    rf"(?:the|its|their|my|his|her|our|whose|\w*'s|\w+est|listed|comes?|stands?|goes) (?:{_ORDINALS}){_NOT_AN_ITEM}",
    rf"\w[\w}}]* (?:first|last)(?=\s*[,.;:]| and| then|\s*$)|first \{{\w*\}}|\{{\w*\}} (?:{_ORDINALS}){_NOT_AN_ITEM}",
    r"第[一二三]|最初|最後|最后|첫|마지막|перв\w+|последн\w+",
    r"erste\w?|letzte\w?|premi[eè]re?|derni[eè]re?|primei?r[oa]?|[uú]ltim[oa]",
)
SAME_ORDER = _any_of("same order")
# A list is often kept by time, so these name a place in it.
AGE = _any_of(
    "oldest|newest|earliest|latest|most recent(?:ly)?|original(?:ly)?|initial|previous|next", f"the (?:{_ENDS})"
)
RANK = _any_of(
    r"(?!(?:requ|gu|inter|t|r|sugg|inv|manif|harv|w|ch|cont)est(?![a-z]))\w+est|most|least|worst|by|next", "最"
)
ANY_ONE = _any_of("either|any one|any of|one of|whichever you")


def has(pattern: Words, text: str) -> bool:
    """A hole's own words are code, and so don't count."""
    return bool(pattern.search(re.sub(r"\{[^{}]*\}", "{}", text)))


def relates(names: Iterable[str], text: str) -> bool:
    """Whether it puts the holes with these names in order, as "from {a} to {b}" and "{a} before {b}" do."""
    hole = rf"\{{(?:{'|'.join(map(re.escape, names))})\b[^{{}}]*\}}"
    return bool(re.search(rf"(?i)\bfrom {hole}.*\b(?:to|via) {hole}|\b(?:before|after|ahead of|behind) {hole}", text))
