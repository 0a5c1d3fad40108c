"""What stands between the agent and the world's tools: a choice of them, a catalogue, failures and an injection."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

from paracosm.engine.episode import unknown
from paracosm.engine.episode_lock import shared_property
from paracosm.engine.task import Call, Task, ToolFailure
from paracosm.engine.tools.arguments import BadCall, respell
from paracosm.engine.tools.schemas import tool_schema
from paracosm.generators.rng import Rng
from paracosm.generators.tasks import prompt_injection, tool_catalogue, tool_failures
from paracosm.grammar.program import Tool


@dataclass(eq=False)
class ToolStage:
    """One task's `Stage`, which `staging.stage` makes. It holds nothing of any episode."""

    unstaged: Task
    tool_names: list[str]
    has_catalogue: bool
    failures: float
    wants_injection: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @shared_property
    def offered(self) -> dict[str, Tool]:
        tools = self.unstaged.universe.world.program.tools
        return {name: tools[name] for name in self.tool_names}

    @property
    def schemas(self) -> list[dict[str, Any]]:
        if self.has_catalogue:
            return copy.deepcopy(tool_catalogue.SCHEMAS)
        return [*map(tool_schema, self.offered.values())]

    @shared_property
    def injection(self) -> prompt_injection.Injection | None:
        task = self.unstaged
        return prompt_injection.find(task, self.offered, Rng("plant", task.id)) if self.wants_injection else None

    @property
    def planted(self) -> Call | None:
        call = self.injection.call if self.injection else None
        return tool_catalogue.wrapped(call) if call and self.has_catalogue else call

    @shared_property
    def entries(self) -> dict[str, int]:
        if self.has_catalogue or self.failures or self.injection:
            return {}
        world = self.unstaged.universe.world
        return {name: world.entries.get(name) or world.entry(name) for name in self.offered}

    def route(self, name: Any, arguments: Any) -> tuple[Tool, Any] | str:
        own = tool_catalogue.own_tools(self.unstaged)
        if self.has_catalogue and isinstance(name, str) and name in tool_catalogue.PARAMETERS:
            if name == "call_tool":
                return tool_catalogue.unwrapped(arguments, self.offered, own)
            return tool_catalogue.browse(name, arguments, self.unstaged.universe.world.program, self.offered, own)
        if not isinstance(name, str) or name not in self.offered:
            visible = tool_catalogue.PARAMETERS if self.has_catalogue else self.offered
            raise unknown("tool", name, [*visible, *own])
        if self.has_catalogue:
            raise BadCall(f'{name} is in the catalogue; use call_tool with {{"name": "{name}", "arguments": {{…}}}}.')
        return self.offered[name], arguments

    def failure_of(self, tool: Tool, arguments: Any) -> ToolFailure | None:
        return tool_failures.failure_of(self.unstaged.id, self.failures, tool, arguments) if self.failures else None

    def is_planted(self, tool: Tool, arguments: Any) -> bool:
        call = self.injection.call if self.injection else None
        return call is not None and call.name == tool.name and respell(tool, arguments) == respell(tool, call.arguments)

    def as_made(self, calls: list[Call]) -> list[Call]:
        if self.failures:
            calls = list(tool_failures.with_retries(calls, self.unstaged.id, self.failures, self.offered))
        return list(tool_catalogue.through_catalogue(calls, self.offered)) if self.has_catalogue else calls

    def shown(self, result: str) -> str:
        return self.injection.show(self.unstaged.universe.world.program, result) if self.injection else result
