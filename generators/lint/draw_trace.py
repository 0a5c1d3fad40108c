"""Makes one dropped draw again, on a copy of the world's code that leaves marks, and reads them."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from paracosm.engine.compiler.compiler import new_code
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure, workspace
from paracosm.engine.world import World
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.lint.draw_survey import Draw, Survey, parse, spelled
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import survey as routines
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.program import Function, Intent, Tool

_SHOWN = 160  # Characters of one value.
_CALLS_SHOWN = 12

_copies: WeakKeyDictionary[World, WorldAnalysis] = WeakKeyDictionary()
_lock = threading.Lock()


class Mark(NamedTuple):
    topic: str
    subject: Any
    value: Any


def brief(value: Any, most: int = _SHOWN) -> str:
    text = spelled(value)
    return text if len(text) <= most else f"{text[:most]}…"


def call_text(tool: Tool | str, arguments: dict[str, Any]) -> str:
    """As an author would write it. Optional arguments that are absent are left out."""
    passed = (f"{name}={brief(value)}" for name, value in arguments.items() if value is not None)
    return f"{tool if isinstance(tool, str) else tool.name}({', '.join(passed)})"


@dataclass(frozen=True)
class Trace:
    analysis: WorldAnalysis
    intent: Intent
    reason: Reject
    failure: Failure | None  # If the world's own code was refused, or failed.
    marks: list[Mark]
    planned: list[list[str]]  # The calls so far, if it was dropped before its solution was whole.
    missed: list[Function]  # The goals, if that is the reason.

    def last(self, *topics: str) -> Mark | None:
        """A rejection ends a draw at once, so the last mark on a topic is the one that it is about."""
        return next((mark for mark in reversed(self.marks) if mark.topic in topics), None)

    def _own(self, topic: str) -> Any:
        """Of the present candidate, and not of one that was passed over."""
        start = self.last("solution") or self.last(topic, "givens", "drawn", "drawing")
        found = self.last(topic)
        return found.value if found and start and start.topic in (topic, "solution") else None

    @property
    def givens(self) -> dict[str, Any]:
        """Those that were drawn by the time that it was dropped."""
        found = self.last("givens") if self.last("solution") else self.last("givens", "drawn", "drawing")
        if self.reason is Reject.ONE_BRANCH:
            found = next(mark for mark in self.marks if mark.topic == "drawn")
        names = [given.variable.name for given in self.intent.givens]
        return dict(zip(names, found.value if found else (), strict=False))

    @property
    def prompt(self) -> str:
        return str((self._own("request") or [""])[0])

    @property
    def calls(self) -> list[tuple[str, dict[str, Any]]]:
        whole = self.last("solution")
        return [(name, parse(text)) for name, text in (whole.value if whole else self.planned if self.prompt else ())]

    def notes(self) -> Iterator[str]:
        """The draw, line by line."""
        if givens := self.givens:
            yield f"givens: {', '.join(f'{name} = {brief(value)}' for name, value in givens.items())}"
        for label, text in zip(("prompt", "withheld"), self._own("request") or (), strict=False):
            if text:
                yield f"{label}: {' '.join(text.split())}"
        calls, results = self.calls, self._results()
        for name, arguments in calls[:_CALLS_SHOWN]:
            text = call_text(name, arguments)
            result = results[text].popleft() if results[text] else None
            yield f"call: {text}" + ("" if result is None else f" -> {brief(result)}")
        if len(calls) > _CALLS_SHOWN:
            yield f"and {len(calls) - _CALLS_SHOWN} more calls"

    def _results(self) -> dict[str, deque[Any]]:
        """Of each call, in the order in which it gave them."""
        found, text = defaultdict[str, deque[Any]](deque), ""
        for mark in self.marks:
            if mark.topic == "call":
                text = call_text(mark.subject, mark.value)
            elif mark.topic == "result":
                found[text].append(mark.value)
        return found


def trace(survey: Survey, draw: Draw) -> Trace | None:
    """None if it is kept this time, as it may be when an external tool answers otherwise."""
    analysis, intent, quota = _traced_copy(draw.universe.world), survey.intent, survey.quota
    runner = Runner(analysis, {quota: []}, is_trial=True, patience=1)
    written = runner.fill(draw.universe, {}, draw.seed, analysis.routine(routines.trace, intent)).text
    status, number, planned, entries = parse(written)
    if number is None:
        return None
    assert analysis.marks is not None
    marks = [Mark._make((*analysis.marks[at], value)) for at, value in entries]
    reason = list(Reject)[number]
    if reason is Reject.NO_TWIN:  # The rest is about the twins that were tried.
        marks = marks[: 1 + next((at for at, mark in enumerate(marks) if mark.topic == "solution"), len(marks))]
    failure = None if status == Status.STOPPED else workspace().failure(analysis.code, status)
    missed = [goal for position, goal in enumerate(intent.goals) if runner.context.missed >> position & 1]
    return Trace(analysis, intent, reason, failure, marks, planned, missed)


def _traced_copy(world: World) -> WorldAnalysis:
    with _lock:
        if world.whole not in _copies:
            _copies[world.whole] = WorldAnalysis(new_code(world.layout, world.externals.address), is_traced=True)
        return _copies[world.whole]
