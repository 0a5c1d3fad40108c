"""A staged task and its episodes. Each stands in front of a plain one, which runs the tools and does the scoring."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from paracosm.engine.episode import Result, unknown
from paracosm.engine.scoring.rubric import Report, Score
from paracosm.engine.task import Call, TaskEpisode
from paracosm.engine.tools.arguments import BadCall
from paracosm.engine.tools.schemas import tool_schema
from paracosm.engine.tools.task_tools import TASK_TOOLS
from paracosm.generators.rng import Rng
from paracosm.generators.tasks import prompt_injection, tool_catalogue, tool_failures
from paracosm.generators.tasks.task import Task
from paracosm.grammar.program import Tool


class StagedTask(Task):
    """Made by `stage`. `plain` is the task as it is stored, which is what `verify` checks."""

    def __init__(
        self,
        plain: Task,
        system: str,
        solution: list[Call],
        max_calls: int,
        offered: list[str],
        has_catalogue: bool,
        failures: float,
        is_lured: bool,
    ) -> None:
        self.plain = plain if max_calls == plain.max_calls else replace(plain, max_calls=max_calls)
        vars(self).update({field.name: getattr(self.plain, field.name) for field in fields(plain)})
        self.system, self.solution = system, solution
        self.offered = {name: plain.universe.world.program.tools[name] for name in offered}
        self.has_catalogue, self.failures, self._is_lured = has_catalogue, failures, is_lured

    def __reduce__(self) -> tuple[Any, ...]:
        staging = list(self.offered), self.has_catalogue, self.failures, self._is_lured
        return StagedTask, (self.plain, self.system, self.solution, self.max_calls, *staging)

    @property
    def tools(self) -> list[dict[str, Any]]:
        if self.has_catalogue:
            return copy.deepcopy(tool_catalogue.SCHEMAS + TASK_TOOLS)
        return [*map(tool_schema, self.offered.values()), *copy.deepcopy(TASK_TOOLS)]

    @property
    def max_turns(self) -> int:
        return self.plain.max_turns + self.max_calls * bool(self.failures)

    def start(self) -> TaskEpisode:
        return StagedEpisode(self)

    @cached_property
    def plant(self) -> prompt_injection.Plant | None:
        return prompt_injection.plant(self.plain, self.offered, Rng("plant", self.id)) if self._is_lured else None

    @property
    def planted(self) -> Call | None:
        """The call that a planted instruction asks for, as the agent would make it."""
        call = self.plant.call if self.plant else None
        return tool_catalogue.wrapped(call) if call and self.has_catalogue else call

    @cached_property
    def entries(self) -> dict[str, int]:
        """The tools whose calls may go straight to the machine."""
        if self.has_catalogue or self.failures or self.plant:
            return {}
        world = self.universe.world
        return {name: world.entries.get(name) or world.entry(name) for name in self.offered}


# What a task works out about itself, such as its footprint, rests on the stored solution and not on the staged one.
for _name, _member in inspect.getmembers(Task):
    if isinstance(_member, cached_property):
        setattr(StagedTask, _name, property(attrgetter(f"plain.{_name}")))


class StagedEpisode(TaskEpisode):
    """It shares the plain episode's journal, so the state and the caps are one."""

    __slots__ = ("_outages", "_plain")
    task: StagedTask

    def __init__(self, task: StagedTask) -> None:
        self.__setstate__((task, task.plain.start(), frozenset()))

    def __getstate__(self) -> tuple[Any, ...]:
        return self.task, self._plain.fork(), self._outages

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self.task = saved[0]
        self._plain: TaskEpisode = saved[1]
        self._outages: frozenset[int] = saved[2]  # Those that have been met.
        self.universe, self._journal, self._entries = self._plain.universe, self._plain._journal, self.task.entries

    def reset(self) -> None:
        self._plain.reset()
        self._outages = frozenset()

    def score(self, *, f1: bool = False) -> Score:
        return self._plain.score(f1=f1)

    def _judge(self, reports: Sequence[Report | None], f1: bool) -> Score:
        return self._plain._judge(reports, f1)

    def _careful_call(self, name: Any, arguments: Any) -> Result:
        return self._capped_call(name, arguments)

    def _tool_names(self) -> list[str]:
        return [
            *(tool_catalogue.PARAMETERS if self.task.has_catalogue else self.task.offered),
            *tool_catalogue.OWN_TOOLS,
        ]

    def _dispatch(self, name: Any, arguments: Any) -> Result:
        task = self.task
        if not isinstance(name, str):
            raise unknown("tool", name, self._tool_names())
        if name in tool_catalogue.OWN_TOOLS:
            return self._plain.call(name, arguments)
        if task.has_catalogue and name == "call_tool":
            return self._call_world(*tool_catalogue.unwrapped(arguments, task.offered))
        if task.has_catalogue and name in tool_catalogue.PARAMETERS:
            text = tool_catalogue.browse(name, arguments, self.universe.world.program, task.offered)
            self._journal.header.calls_left -= 1
            return Result(True, text)
        if name not in task.offered:
            raise unknown("tool", name, self._tool_names())
        if task.has_catalogue:
            raise BadCall(f'{name} is in the catalogue; use call_tool with {{"name": "{name}", "arguments": {{…}}}}.')
        return self._call_world(task.offered[name], arguments)

    def _call_world(self, tool: Tool, arguments: Any) -> Result:
        task = self.task
        # Outages cost no calls, so without a bound an agent that never retries might never be cut short.
        if task.failures and len(self._outages) < task.max_calls:
            outage = tool_failures.outage_for(task.id, task.failures, tool, arguments)
            if outage and outage.call not in self._outages:
                self._outages |= {outage.call}
                return Result(False, outage.message)
        result = self._plain.call(tool.name, arguments)
        if result.ok and task.plant:
            return Result(True, task.plant.show(self.universe.world.program, result.text))
        return result
