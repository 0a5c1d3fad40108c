"""Parses source text, and explains syntax errors."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.indenter import Indenter

from paracosm.grammar import parse_cache, syntax
from paracosm.grammar.builder import Builder
from paracosm.grammar.diagnostics import Diagnostic, Source, Span, WorldError, did_you_mean
from paracosm.grammar.limits import MAX_ERRORS

_TERMINAL_NAMES = {
    "_NL": "the end of the line",
    "_INDENT": "an indented block",
    "_DEDENT": "the end of the block",
    "$END": "the end of the file",
    "NAME": "a name",
    "UPDATE": "`+=` and the like",
    "STRING": "a string in quotes",
}
_CHARACTER_FIXES = {
    '"': "close the string on the same line",
    "'": "close the string on the same line",
    "“": 'use straight quotes: "',
    "”": 'use straight quotes: "',
    "!": "write `not`",
    ";": "put each statement on its own line",
    "\xa0": "this is a no-break space; use a plain one",
}
_DECLARATION_START = re.compile(r"^[A-Za-z_]", re.MULTILINE)
_SHORT_TEXT = 80
_lock = threading.Lock()  # The indenter keeps state between tokens.


class _BadDedent(Exception):
    pass


class _WorldIndenter(Indenter):
    NL_type = "_NL"
    OPEN_PAREN_types = ["LPAR", "LSQB", "LBRACE"]  # noqa: RUF012
    CLOSE_PAREN_types = ["RPAR", "RSQB", "RBRACE"]  # noqa: RUF012
    INDENT_type = "_INDENT"
    DEDENT_type = "_DEDENT"
    tab_len = 4

    def handle_NL(self, token: Token) -> Iterator[Token]:
        width = len(token.rsplit("\n", 1)[1].replace("\t", " " * self.tab_len))
        if not self.paren_level and width < self.indent_level[-1] and width not in self.indent_level:
            raise _BadDedent(token.end_pos)
        yield from super().handle_NL(token)


@cache
def _lark() -> Lark:
    """The tables take a third of a second to build."""
    path = Path(__file__).with_name("world.lark")

    def make() -> bytes:
        grammar = path.read_text(encoding="utf-8")
        parser = Lark(
            grammar, parser="lalr", start=["file", "hole"], postlex=_WorldIndenter(), propagate_positions=True
        )
        parser.save(tables := io.BytesIO())
        return tables.getvalue()

    return Lark.load(io.BytesIO(parse_cache.kept(path, make)))


def parse_file(source: Source) -> list[syntax.Node]:
    return parse_cache.declarations_of(source, _declarations)


def _declarations(source: Source) -> list[syntax.Node]:
    """After a faulty one, parsing starts again at the next, so that all are reported."""
    text = source.text
    problems: list[Diagnostic] = []
    while len(problems) < MAX_ERRORS:
        try:
            declarations: list[syntax.Node] = _parse(text, "file", Span(source, 0, len(text)))
        except WorldError as error:
            problems += error.diagnostics
            rest = _after_declaration(text, error.diagnostics[0].span.start)
            if rest == text:
                break
            text = rest
        else:
            if not problems:
                return declarations
            break
    raise WorldError(dict.fromkeys(problems))


def parse_expression(span: Span) -> syntax.Expression:
    text = span.text.lstrip()
    expression: syntax.Expression = _parse(text, "hole", Span(span.source, span.end - len(text), span.end))
    return expression


def _tree(text: str, start: str) -> Tree[Token]:
    with _lock:
        # A comment at the very end would otherwise leave the indenter without a final line.
        return _lark().parse(text + "\n", start=start)


_short_tree = lru_cache(maxsize=1024)(_tree)  # Wordings have the same few holes again and again.


def _parse(text: str, start: str, place: Span) -> Any:
    try:
        tree = (_short_tree if len(text) <= _SHORT_TEXT else _tree)(text, start)
    except UnexpectedInput as error:
        raise WorldError([_explain(error, text, place)]) from None
    except _BadDedent as error:
        at = place.start + error.args[0]
        message = "this line's indentation matches no enclosing block"
        raise WorldError([Diagnostic(message, Span(place.source, at, at + 1), "line it up with one above")]) from None
    return Builder(place.source, place.start).build(tree)


def _after_declaration(text: str, position: int) -> str:
    """Blanks stand for what came before, so that positions hold."""
    starts = [match.start() for match in _DECLARATION_START.finditer(text)]
    end = min((at for at in starts if at > position), default=len(text))
    return " " * (end - 1) + "\n" + text[end:]


def _explain(error: UnexpectedInput, text: str, place: Span) -> Diagnostic:
    def at(start: int, width: int = 1) -> Span:
        start = place.start + min(start, len(text))
        return Span(place.source, start, start + width)

    start = error.pos_in_stream or 0
    if text[max(0, start - 2) : start + 1] in ('"""', "'''"):
        return Diagnostic("there are no triple-quoted strings", at(start - 2, 3), 'write "…" on one line')
    if isinstance(error, UnexpectedCharacters):
        fix = _CHARACTER_FIXES.get(error.char, "remove it, or put it in a string")
        return Diagnostic(f"unexpected character {error.char!r}", at(start), fix)
    assert isinstance(error, UnexpectedToken)
    token = error.token
    position = len(text.rstrip()) if token.type == "$END" else token.start_pos or 0
    expected = error.accepts or error.expected
    opening = _unclosed_bracket(text, position)
    if opening is not None and (token.type == "$END" or "\n" in text[opening:position]) and len(expected) > 1:
        closer = {"(": "RPAR", "[": "RSQB", "{": "RBRACE"}[text[opening]]
        if closer in expected or token.type == "$END":
            return Diagnostic(f"this `{text[opening]}` is not closed", at(opening), "close it, or add a missing comma")
    if token.type == "_INDENT":
        return Diagnostic("unexpected indentation", at(token.end_pos or 0), "line it up with the line above")
    invisible = token.type in ("_NL", "_DEDENT", "$END")
    found, width = (_TERMINAL_NAMES[token.type], 1) if invisible else (f"`{token[:40]}`", len(token))
    fix = _suggestion(token, expected, text[:position].rpartition("\n")[2])
    return Diagnostic(f"didn't expect {found} here", at(position, width), fix)


def _suggestion(token: Token, expected: set[str], line: str) -> str:
    spelling = {terminal.name: terminal.pattern.value for terminal in _lark().terminals}
    if token == "=" and re.search(r"\b(if|elif|while|require|expect|where|goal)\b", line):
        return "compare with `==`"
    if token.type == "_NL" and "COLON" in expected:
        return "add `:`"
    if token.type == "_NL" and "ELSE" in expected:
        return 'add `else "…"`'
    if "INTEGER" in expected:
        return "expected a value"
    if "NAME" in expected:
        return f"`{token}` is a reserved word; choose another name" if token.isalpha() else "expected a name"
    words = sorted(spelling[name] for name in expected if name in spelling and name not in _TERMINAL_NAMES)
    if "LESSTHAN" in expected:
        words = [word for word in words if word in (",", ":", ")", "]", "}", "else")]
    options = [_TERMINAL_NAMES[name] for name in sorted(expected) if name in _TERMINAL_NAMES]
    return did_you_mean(token, words, "expected " + " or ".join([*(f"`{word}`" for word in words), *options]))


def _unclosed_bracket(text: str, position: int) -> int | None:
    opened = []
    for match in re.finditer(r"""#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[][(){}]""", text[:position]):
        if match[0] in ("(", "[", "{"):
            opened.append(match.start())
        elif match[0] in (")", "]", "}") and opened:
            opened.pop()
    return opened[-1] if opened else None
