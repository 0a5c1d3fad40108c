"""The inside of a string: escapes, `{holes}` and `[singular|plural]`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from paracosm.grammar import syntax
from paracosm.grammar.diagnostics import Span, mistake
from paracosm.grammar.parser import parse_expression

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "[": "[", "]": "]", "{": "{", "}": "}"}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_SPECIAL = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|\{\{|\}\}|[{}]|\[([^][|{}]*)\|([^][|{}]*)\]")


@dataclass
class Agreement:
    span: Span
    singular: str
    plural: str


def plain(string: syntax.String) -> str:
    """The text of a string that has no holes: a description, label or pattern."""
    return _unescape(string.body.text, string.span)


def parts(string: syntax.String) -> list[str | syntax.Expression | Agreement]:
    text, source, offset = string.body.text, string.span.source, string.body.start
    found: list[str | syntax.Expression | Agreement] = []
    literal, position = "", 0
    while match := _SPECIAL.search(text, position):
        span = Span(source, offset + match.start(), offset + match.end())
        literal += text[position : match.start()]
        position = match.end()
        if match[0] in ("{{", "}}"):
            literal += match[0][0]
        elif match[0][0] == "\\":
            literal += _unescape(match[0], span)
        elif match[0] == "}":
            raise mistake("this `}` closes nothing", span, "write `}}` for a brace")
        elif match[0] == "{":
            end = _closing_brace(text, position, span)
            found += [literal, parse_expression(Span(source, offset + position, offset + end))]
            literal, position = "", end + 1
        else:
            found += [literal, Agreement(span, _unescape(match[1], span), _unescape(match[2], span))]
            literal = ""
    return [part for part in [*found, literal + text[position:]] if part != ""]


def _closing_brace(text: str, position: int, opening: Span) -> int:
    depth = 1
    for at in range(position, len(text)):
        depth += (text[at] == "{") - (text[at] == "}")
        if depth == 0:
            return at
    raise mistake("this `{` is not closed", opening, "write `{{` for a brace")


def _unescape(text: str, span: Span) -> str:
    def character(match: re.Match[str]) -> str:
        if len(match[1]) == 5 and not 0xD800 <= (code := int(match[1][1:], 16)) <= 0xDFFF:
            return chr(code)
        if match[1] not in _ESCAPES:
            raise mistake(f"unknown escape `{match[0]}`", span, "write `\\\\` for a backslash")
        return _ESCAPES[match[1]]

    return _ESCAPE.sub(character, text)
