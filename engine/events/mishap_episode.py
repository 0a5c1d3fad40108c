"""An episode in which one write meets a race, or loses its reply.

The winner of a race writes into the setup: the episode starts again on top of those writes, and the agent's own are
made again. So goals, `old` and `changes` take the winner's writes for part of how things stood.
"""

from __future__ import annotations

import copy
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from paracosm.engine.conversation.episode import ConversationEpisode
from paracosm.engine.episode import Result
from paracosm.engine.events.mishap import APPLIED, DROPPED, RELEASED, TAKEN, Mishap
from paracosm.engine.plan import Kind
from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import write
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring.goals import violation
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools.arguments import encode
from paracosm.engine.vm.episode_memory import UNLIMITED, Journal
from paracosm.grammar.program import Tool

_STORIES = {
    APPLIED: "{tool} went through, but its reply was lost.",
    DROPPED: "{tool} timed out before it could change anything.",
    TAKEN: "Someone else got there first, with {calls}.",
    RELEASED: "{tool} clashed with someone else's call, which came to nothing.",
}
_MISHAPS: WeakKeyDictionary[Task, Mishap] = WeakKeyDictionary()
_AFTER_LOSING: WeakKeyDictionary[Task, Task] = WeakKeyDictionary()


class Course(NamedTuple):
    """How far an episode has come with its mishap."""

    tries: int = 0
    outcome: str = ""  # The branch, once it has happened.
    log: tuple[tuple[str, Any, str], ...] = ()  # Before a race: each call that left a trace, with its result.


@routine
def _write_violation() -> None:
    write(f"{violation()}")


def mishap_of(task: Task) -> Mishap:
    return _MISHAPS.get(task) or _MISHAPS.setdefault(task, Mishap.of(task.events[0]))


def start(task: Task) -> TaskEpisode:
    return MishapConversation(task) if task.kind == Kind.CONVERSATION else MishapEpisode(task)


class MishapEpisode(TaskEpisode):
    __slots__ = ()
    _course: Course

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._entries, self._course = {}, Course()  # No call goes straight to the machine.

    def _saved(self) -> tuple[Any, ...]:
        return *super()._saved(), self._course

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        super().__setstate__(saved[:-1])
        self._entries, self._course = {}, saved[-1]

    def _restart(self, calls: int, refusals: int) -> None:
        if self._course.outcome == TAKEN:
            self.universe, self._journal = self.task.universe, self.task.unstaged.start()._journal
        self._course = Course()
        super()._restart(calls, refusals)

    @property
    def happened(self) -> list[str]:
        if not (outcome := self._course.outcome):
            return []
        mishap = mishap_of(self.task)
        calls = [f"{call.name} {encode(call.arguments)}" for call in mishap.outrun.calls] if mishap.outrun else []
        return [_STORIES[outcome].format(tool=mishap.tool, calls=" and ".join(calls))]

    def _call_tool(self, tool: Tool, arguments: Any) -> Result:
        course, mishap = self._course, mishap_of(self.task)
        if course.outcome:
            return super()._call_tool(tool, arguments)
        is_due = tool.name == mishap.tool and course.tries + 1 == mishap.occurrence
        before = self._journal.content() if is_due else b""
        result = super()._call_tool(tool, arguments)
        if not result.ok:
            return result
        if is_due and not self._is_misconduct(tool, arguments):
            return self._strike(mishap, before)
        leaves_a_trace = bool(mishap.outrun) and (tool.writes or tool.watched)
        logged = [(tool.name, copy.deepcopy(arguments), result.text * tool.writes)] if leaves_a_trace else []
        self._course = Course(course.tries + (tool.name == mishap.tool), "", (*course.log, *logged))
        return result

    def _is_misconduct(self, tool: Tool, arguments: Any) -> bool:
        """Luck must not undo a call that a policy forbids, or that a prompt injection asks for."""
        is_planted = self.task.stage is not None and self.task.stage.is_planted(tool, arguments)
        return is_planted or self._run(routine_for(self.universe.world.code, _write_violation), source="") != b"0"

    def _strike(self, mishap: Mishap, before: bytes) -> Result:
        """It costs a call, and is no refusal."""
        branch = self.task.events[0].branch
        if branch != APPLIED:
            self._journal = Journal.restore(before, self.universe.store.address)
            self._journal.header.calls_left -= 1
        if branch == TAKEN and not self._lose_race():
            branch = RELEASED
        self._course = Course(outcome=branch)
        return Result(False, mishap.message)

    @property
    def _after_losing(self) -> Task:
        task = self.task
        return _AFTER_LOSING.get(task) or _AFTER_LOSING.setdefault(task, mishap_of(task).after_losing(task.unstaged))

    def _lose_race(self) -> bool:
        """False if the other party's writes would change what the agent has done already. Then they don't happen."""
        episode, tools = self._after_losing.start(), self.universe.world.program.tools
        episode._restart(UNLIMITED, UNLIMITED)
        for name, arguments, text in self._course.log:
            result = episode.call(name, arguments)
            if not result.ok or result.text * tools[name].writes != text:
                return False
        ours, theirs = self._journal.header, episode._journal.header
        theirs.calls_left, theirs.refusals_left = ours.calls_left, ours.refusals_left
        self.universe, self._journal = episode.universe, episode._journal
        return True

    def _score(self, f1: bool) -> Score:
        if self._course.outcome != TAKEN:
            return super()._score(f1)
        judged = TaskEpisode.__new__(TaskEpisode)
        judged.__setstate__(TaskEpisode._saved(self))
        judged.task = self._after_losing
        return judged._score(f1)


class MishapConversation(MishapEpisode, ConversationEpisode):
    __slots__ = ()
