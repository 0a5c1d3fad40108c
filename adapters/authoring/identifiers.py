"""Any name or text, as the world language spells it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import count

from paracosm.grammar.checker.builtins import FUNCTIONS
from paracosm.grammar.checker.declarations import TASK_TOOLS
from paracosm.grammar.checker.draws import FAMILIES
from paracosm.grammar.checker.scope import BASIC_TYPES, OVERRIDABLE_TYPES

RESERVED = frozenset(
    {"and", "break", "continue", "create", "def", "delete", "elif", "else", "expect", "False", "for", "if", "in", "is"}
    | {"lambda", "None", "not", "or", "pass", "require", "return", "True", "while"}
)
NO_DECLARATION = RESERVED | {*BASIC_TYPES, *OVERRIDABLE_TYPES, *FUNCTIONS, *FAMILIES, *TASK_TOOLS}
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def identifier(text: str, otherwise: str) -> str:
    if text.isascii() and text.isidentifier():
        return text
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    name = "_".join(re.findall(r"[A-Za-z0-9]+", unaccented))[:60]
    return f"{otherwise}_{name}" if name[:1].isdigit() else name or otherwise


def type_name(text: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in identifier(text, "value").split("_")).lstrip("0123456789")


def unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)


def identifiers(texts: Sequence[str], otherwise: str, reserved: Collection[str] = RESERVED) -> list[str]:
    """A different name for each. One that can stay as it is does, wherever it stands."""
    spelled = [identifier(text, otherwise) for text in texts]
    spelled = [f"{name}_" if name in reserved else name for name in spelled]
    unchanged = {name for name, text in zip(spelled, texts, strict=True) if name == text}
    taken, names = set(unchanged), []
    for name, text in zip(spelled, texts, strict=True):
        names.append(name if text in unchanged else unused(name, taken))
        unchanged.discard(text)
        taken.add(names[-1])
    return names


def one_line(text: str) -> str:
    """With escapes for what can't be seen, or would end the line."""
    return "".join(
        each if each.isprintable() or each > "\uffff" else _ESCAPES.get(each, f"\\u{ord(each):04x}") for each in text
    )


def label(text: str) -> str:
    """A description or a label, in which braces mean nothing."""
    return '"' + one_line(re.sub(r'["\\]', r"\\\g<0>", text)) + '"'


def string(text: str) -> str:
    """A string in an expression, which would otherwise interpolate."""
    return label(text).replace("{", "{{").replace("}", "}}").replace("[", "\\[")
