"""Lines a rollout's calls up with the solution's, and finds the difference that lost the reward."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, NamedTuple

from paracosm.adapters.diagnosis.first_error import agent_call
from paracosm.adapters.evaluation.replay import Played
from paracosm.engine.conversation.script import SAY
from paracosm.engine.plan import Kind
from paracosm.engine.task import Task
from paracosm.engine.tools.arguments import BadCall, parse, unwrap
from paracosm.generators.tasks.tool_catalogue import exact_json
from paracosm.grammar.program import Tool


@dataclass(frozen=True)
class ReadCall:
    """A call in one spelling, whether or not it went through a catalogue."""

    played: Played
    name: str
    arguments: dict[str, Any] | None  # None if they are no JSON object.
    tool: Tool | None = None  # If it is one of the world's.
    is_message: bool = False  # To the user.

    @property
    def writes(self) -> bool:
        return bool(self.tool and self.tool.writes)

    @property
    def key(self) -> Hashable:
        """Wording is free, so two messages are alike if the user answers them alike."""
        content = self.played.text if self.is_message or self.name == "ask_user" else _frozen(self.arguments)
        return self.name, self.played.ok, content


class Row(NamedTuple):
    """Positions from 0. One is None if that side has no such call."""

    solution: int | None
    rollout: int | None
    is_moved: bool = False  # The two stand in another order among the rest.


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _frozen(item)) for name, item in value.items() if item is not None)
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def read_call(task: Task, call: Played) -> ReadCall:
    known = agent_call(task.universe.world.program.tools, 0, call)
    if known and known.arguments is not None:
        return ReadCall(call, known.tool.name, known.arguments, known.tool)
    arguments = None
    with suppress(BadCall):
        arguments = parse(unwrap(call.arguments))
    if not isinstance(arguments, dict):
        return ReadCall(call, call.name, None)
    talking = [SAY] if task.kind == Kind.CONVERSATION else [n for n, tool in task.event_tools.items() if not tool.waits]
    return ReadCall(call, call.name, arguments, is_message=call.ok and call.name in talking)


def differing(right: ReadCall, made: ReadCall) -> list[str]:
    """The names of the arguments, if both calls are of one tool."""
    ours, theirs = right.arguments or {}, made.arguments or {}
    return [name for name in ours | theirs if right.name == made.name and ours.get(name) != theirs.get(name)]


def _likeness(right: ReadCall, made: ReadCall, is_near: bool) -> tuple[bool, bool, int, bool] | None:
    """None if they shouldn't stand side by side. A tool's first argument is most often the record that it is for."""
    ours, theirs = list((right.arguments or {}).values()), list((made.arguments or {}).values())
    is_same_tool, is_same_record = right.name == made.name, bool(ours) and ours[0] in theirs
    if right.is_message or made.is_message:
        return None
    if is_same_tool and (is_near or is_same_record or right.name == "finish"):
        return right.played.ok == made.played.ok, True, len(ours) - len(differing(right, made)), is_near
    return (True, False, 0, True) if is_near and is_same_record and right.writes and made.writes else None


def line_up(solution: Sequence[ReadCall], calls: Sequence[ReadCall]) -> list[Row]:
    """In the rollout's order. A call that only the solution makes stands as late as it can."""
    ours, theirs = [call.key for call in solution], [call.key for call in calls]
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    twins = {block.b + at: block.a + at for block in blocks for at in range(block.size)}
    our_anchors, their_anchors = list(twins.values()), list(twins)
    unused = defaultdict(list)
    for at in sorted(set(range(len(solution))) - set(our_anchors)):
        unused[ours[at]].append(at)
    for at, key in enumerate(theirs):
        if at not in twins and unused.get(key):
            twins[at] = unused[key].pop(0)

    def is_near(right: int, made: int) -> bool:
        return bisect_left(our_anchors, right) == bisect_left(their_anchors, made)

    left = {at for positions in unused.values() for at in positions}
    pairs = [
        (likeness, -made, -right)
        for made in range(len(calls))
        if made not in twins
        for right in left
        if (likeness := _likeness(solution[right], calls[made], is_near(right, made)))
    ]
    for _, made, right in sorted(pairs, reverse=True):
        if -made not in twins and -right in left:
            twins[-made] = -right
            left.remove(-right)

    rows, missing = [], sorted(left, reverse=True)
    for at in range(len(calls)):
        twin = twins.get(at)
        is_moved = twin is not None and not is_near(twin, at)
        while missing and twin is not None and not is_moved and missing[-1] < twin:
            rows.append(Row(missing.pop(), None))
        rows.append(Row(twin, at, is_moved))
    return rows + [Row(at, None) for at in reversed(missing)]


@dataclass(frozen=True)
class Comparison:
    """The machine says which difference matters, so another order or free wording isn't taken for the mistake."""

    task: Task
    solution: Sequence[ReadCall]
    calls: Sequence[ReadCall]
    rows: Sequence[Row]
    is_truncated: bool  # Whether a cap cut the rollout short.

    @cached_property
    def _roomy(self) -> Task:
        return replace(self.task, max_calls=self.task.max_calls + len(self.solution))

    def _scores(self, count: int, then: Sequence[tuple[str, Any]] = ()) -> bool:
        """Whether the rollout's side of the first rows, and the rest of the solution, do. `then` fills the next row."""
        made = [self.calls[row.rollout].played for row in self.rows[:count] if row.rollout is not None]
        rest = sorted(row.solution for row in self.rows[count + len(then) :] if row.solution is not None)
        calls = [*(call[:2] for call in made), *then, *(self.solution[at].played[:2] for at in rest)]
        episode = self.task.start()
        if len(calls) > self.task.max_calls and not self.is_truncated:  # Only the two sides together pass the cap.
            episode = self._roomy.start()
        for name, arguments in calls:
            episode.call(name, arguments)
        return episode.score().reward == 1

    def decisive_row(self) -> int | None:
        """That after which the rest of the solution stops saving the rollout, found by bisection."""
        if not self._scores(0):
            return None
        count = bisect_left(range(len(self.rows) + 1), True, 1, key=lambda count: not self._scores(count))
        return count - 1 if count <= len(self.rows) else None

    def decisive_arguments(self, at: int) -> list[str]:
        """Those of a row that lose the reward alone; or, if none does, all that differ."""
        row = self.rows[at]
        if row.solution is None or row.rollout is None:
            return []
        right, made = self.solution[row.solution], self.calls[row.rollout]
        names, ours, theirs = differing(right, made), right.arguments or {}, made.arguments or {}

        def matters(name: str) -> bool:
            swapped = {each: value for each, value in ours.items() if each != name}
            swapped |= {name: theirs[name]} if name in theirs else {}
            return not self._scores(at, [(right.name, exact_json(swapped))])

        known = {each.name for each in right.tool.parameters} if right.tool else ours.keys()
        return [name for name in names if len(names) > 1 and name in known and matters(name)] or names
