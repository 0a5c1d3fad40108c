"""Places in source text, and what the user is told about them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal


class ParacosmError(Exception):
    """Something the user can put right. The message says what and how."""


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    span: Span
    fix: str = ""
    severity: Literal["error", "warning"] = "error"

    @property
    def source_line(self) -> str:
        return self.span.source.text.split("\n")[self.span.line - 1]

    @property
    def width(self) -> int:
        return max(1, len(self.span.text.split("\n")[0].rstrip()))

    def render(self) -> str:
        number = str(self.span.line)
        margin = " " * len(number)
        indent = len(self.source_line[: self.span.column - 1].expandtabs(4))
        return (
            f"{self.severity}: {self.message}\n"
            f"{margin}--> {self.span}\n"
            f"{margin} |\n"
            f"{number} | {self.source_line.expandtabs(4)}\n"
            f"{margin} | {' ' * indent}{'^' * self.width} {self.fix}"
        ).rstrip()

    def as_json(self) -> dict[str, Any]:
        return {
            "severity": self.severity,
            "message": self.message,
            "file": self.span.source.name,
            "line": self.span.line,
            "column": self.span.column,
            "end_column": self.span.column + self.width,
            "source": self.source_line,
            "fix": self.fix or None,
        }


class WorldError(ParacosmError):
    """Mistakes in a world, each with its place."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)


def mistake(message: str, span: Span, fix: str = "") -> WorldError:
    return WorldError([Diagnostic(message, span, fix)])


def did_you_mean(name: str, candidates: Iterable[str], otherwise: str = "") -> str:
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name[:100].lower(), by_lower, n=1)
    return f"did you mean `{by_lower[close[0]]}`?" if close else otherwise
