"""Places in source text, and what the user is told about them."""

from __future__ import annotations

import bisect
import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from paracosm.grammar.limits import MAX_MESSAGE_LINE, MAX_MESSAGE_LINES, MAX_QUOTED_LINE

_LONG_WORD = re.compile(rf"\S{{{MAX_QUOTED_LINE + 1},}}")


def shortened(message: str) -> str:
    """Without the middle of a very long word, line or list of lines. The cause and the fix stand at the ends."""
    lines = _LONG_WORD.sub(lambda word: _ends(word[0], MAX_QUOTED_LINE), message).split("\n")
    if len(lines) > MAX_MESSAGE_LINES:
        lines = [*lines[:10], f"… {len(lines) - 15:,} more lines …", *lines[-5:]]
    return "\n".join(_ends(line, MAX_MESSAGE_LINE) for line in lines)


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


class ParacosmError(Exception):
    """Something the user can put right. The message says what and how."""

    def __str__(self) -> str:
        return shortened(super().__str__())


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)

    @cached_property
    def line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect.bisect_left(self.source.line_ends, self.start) + 1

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
    severity: Literal["error", "warning", "dropped"] = "error"  # The last is a draw that `explain` shows.
    notes: tuple[str, ...] = ()  # Lines of evidence, which follow the fix.

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", shortened(self.message))
        object.__setattr__(self, "fix", shortened(self.fix))
        object.__setattr__(self, "notes", tuple(map(shortened, self.notes)))

    @property
    def source_line(self) -> str:
        return self._excerpt()[0]

    def _excerpt(self) -> tuple[str, int]:
        """The line, or of a very long one the part around the mistake, and where in that the mistake starts."""
        line, at = self.span.source.text.split("\n")[self.span.line - 1], self.span.column - 1
        start = max(0, min(at - MAX_QUOTED_LINE // 3, len(line) - MAX_QUOTED_LINE))
        end = start + MAX_QUOTED_LINE
        return "…" * (start > 0) + line[start:end] + "…" * (end < len(line)), at - start + (start > 0)

    @property
    def width(self) -> int:
        return max(1, len(self.span.text.split("\n")[0].rstrip()))

    def render(self) -> str:
        number = str(self.span.line)
        margin = " " * len(number)
        line, at = self._excerpt()
        indent, width = len(line[:at].expandtabs(4)), max(1, min(self.width, len(line) - at))
        return (
            f"{self.severity}: {self.message}\n"
            f"{margin}--> {self.span}\n"
            f"{margin} |\n"
            f"{number} | {line.expandtabs(4)}\n"
            f"{margin} | {' ' * indent}{'^' * width} {self.fix}"
        ).rstrip() + "".join(f"\n{margin} = {note}" for note in self.notes)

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
        } | ({"notes": list(self.notes)} if self.notes else {})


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
