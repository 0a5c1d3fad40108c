"""Takes off what models put round a value: quotes, Markdown, LaTeX and a full stop. It goes one layer at a time."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from paracosm.engine.text.characters import PLAIN

Index = dict[str, set[str]]  # The texts that have each loose form.

MAX_LAYERS = 8
_COMMAND = r"\\(?:boxed|fbox|text|textbf|textit|texttt|mathrm|mathbf|mathtt)\s*"
# Only a pair comes off, so `C*` stays as it is.
_WRAPPER = re.compile(
    r"""(\*{1,3}|_{1,3}|`{1,2}|\${1,2}|")(?P<marked>(?:\\\$|(?!\1).)++)\1
    | '(?P<single>(?:[^']|\b'\b)+)'
    | [\u201c\u2018\u300c\u300a\u00ab](?P<curly>[^\u201c\u2018\u300c\u300a\u00ab]+)[\u201d\u2019\u300d\u300b\u00bb]
    | ```(?:[a-z]*\n)?(?P<fenced>[^`]+)```
    | \\[(\[](?P<maths>(?:(?!\\[)\]]).)+)\\[)\]]
    | \[(?P<linked>[^\]]+)\]\([^()]*\)
    | \**(?:final\ )?answer\**:(?:\*\*(?=\s))?(?P<labelled>.+)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_WRAPPING_COMMAND = re.compile(_COMMAND + r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")
_INNER = re.compile(rf"(?:{_COMMAND})\{{([^{{}}]*)\}}|\*\*([^*]+)\*\*|`([^`]+)`|\{{(,)\}}|\\([$&%#_*.-])|\\[,;: ]")


def loose(text: str) -> str:
    """Without regard to letter case, spacing, the kind of hyphen or quote, or a final full stop."""
    return " ".join(unicodedata.normalize("NFC", text).translate(PLAIN).lower().split()).removesuffix(".")


def index_of(texts: Iterable[str]) -> Index:
    found: Index = {}
    for text in texts:
        found.setdefault(loose(text), set()).add(text)
    return found


def unwrapped(text: str) -> str | None:
    """What stands inside the outermost wrapper, which a full stop may follow."""
    for whole in (text, text.removesuffix(".").removesuffix("。")):
        if found := _WRAPPER.fullmatch(whole) or _WRAPPING_COMMAND.fullmatch(whole):
            return found[found.lastindex or 0].strip()
    return None


def without_markup(text: str) -> str:
    """As `\\text{ship } **SH\\-12**` gives `ship  SH-12`."""
    return _INNER.sub(lambda found: found[found.lastindex] if found.lastindex else " ", text).strip()


def layers(text: str) -> Iterator[str]:
    """The text, and then what is left after each step of tidying."""
    yield text
    for _ in range(MAX_LAYERS):
        inner = text.strip()
        if inner == text:
            inner = unwrapped(text) or without_markup(text)
        if inner == text:
            inner = re.sub(r"(?<!\.)[.。]$", "", text)
        if inner == text:
            return
        yield (text := inner)


def fold(value: Any) -> str:
    """A value with all tidying done. Different values may fold alike, so this can't decide between two."""
    if isinstance(value, list):
        return " / ".join(map(fold, value))
    *_, bare = layers(str(value))
    return loose(bare)
