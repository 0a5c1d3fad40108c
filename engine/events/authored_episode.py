"""An episode of an intent with events: time passes in `wait`, and the user acts when asked with `say`."""

from __future__ import annotations

import json
from typing import Any, cast

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.episode import Result
from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import note
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import call_as_agent, read_json
from paracosm.engine.scoring.goals import givens_type
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools import arguments as checking
from paracosm.engine.vm.thread_state import Failure
from paracosm.grammar.checker.event_tools import Slot
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import TEXT, Struct


@routine
def call_with_givens(intent: Intent, tool: Tool) -> None:
    """Reads `[givens, the arguments as a text]`."""
    both = read_json(Struct((givens_type(intent), TEXT)))
    note(Note.EVENTS, Slot.GIVENS, both[0])
    call_as_agent(tool, cast(str, both[1]))
    note(Note.EVENTS, Slot.GIVENS, 0)  # They don't outlast the run.


class AuthoredEpisode(TaskEpisode):
    """The clock and the events that are due are in the journal. Only the log of what happened is kept here."""

    __slots__ = ("_log",)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._log: tuple[str, ...] = ()

    @property
    def happened(self) -> list[str]:
        return [*self._log]

    def _saved(self) -> tuple[Any, ...]:
        return *super()._saved(), self._log

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        super().__setstate__(saved[:-1])
        self._log = saved[-1]

    def _restart(self, calls: int, refusals: int) -> None:
        super()._restart(calls, refusals)
        self._log = ()

    def _tool_names(self) -> list[str]:
        return [*super()._tool_names(), *self.task.event_tools]

    def _dispatch(self, name: Any, arguments: Any) -> Result:
        tools = self.task.event_tools
        if isinstance(name, str) and name in tools:
            return self._take_turn(tools[name], arguments)
        talking = next((tool for tool in tools.values() if not tool.waits), None)
        if name == "ask_user" and talking and not self.task.withheld:  # Either way, it is the user who is asked.
            checking.require_members(given := checking.parse(arguments), name, ["question"], ["question"])
            return self._take_turn(talking, {"text": given["question"]})
        return super()._dispatch(name, arguments)

    def _take_turn(self, tool: Tool, arguments: Any) -> Result:
        code, step = self.universe.world.code, self.task.steps[0]
        source = f"[{step.givens},{checking.encode(checking.respell(tool, arguments))}]".encode()
        try:
            text = self._journal.output(code, routine_for(code, call_with_givens, step.intent, tool), source=source)
        except Failure as failure:
            raise checking.BadCall(failure.for_agent()) from None
        self._journal.header.calls_left -= 1
        if tool.waits:
            result = json.loads(text)
            self._log += tuple(f"{result['now']}: {notice}" for notice in result["happened"])
        return Result(True, text.decode())

    def _call_task_tool(self, name: str, arguments: Any) -> Result:
        """What was left undone shows in the state, so it doesn't matter what `finish` says of it."""
        result = super()._call_task_tool(name, arguments)
        self._declined, self._nothing_to_do = (), False
        return result
