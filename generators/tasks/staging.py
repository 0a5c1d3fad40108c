"""How a task is put before the agent: which tools it is offered, in what form, and what gets in its way."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from paracosm.engine.task import Task
from paracosm.generators.generated_services import NOTICES
from paracosm.generators.options import Checked
from paracosm.generators.rng import Rng
from paracosm.generators.tasks import tool_catalogue, tool_failures
from paracosm.generators.tasks.system_prompt import SystemPrompt, ending_for
from paracosm.generators.tasks.tool_stage import ToolStage

_FEW_DISTRACTORS = 2  # For jobs and conversations, unless told otherwise.


class Staging(Checked):
    """None of it changes which tasks there are, or what is right in them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    tools: Literal["flat", "catalogue"] = "flat"
    distractors: int | Literal["all"] | None = None
    failures: float = Field(default=0, ge=0, le=1)
    planted: float = Field(default=0, ge=0, le=1)

    @field_validator("distractors", mode="before")
    @classmethod
    def _count_or_all(cls, value: Any) -> Any:
        if value is None or value == "all":
            return value
        if not re.fullmatch(r"[0-9]{1,18}(\.0)?", str(value)):
            raise ValueError("it should be a whole number that is 0 or more, or `all`")
        return int(str(value).removesuffix(".0"))

    def distractors_of(self, task: Task) -> int | None:
        """None stands for all."""
        if self.distractors is None and task.level:
            return _FEW_DISTRACTORS
        return None if self.distractors == "all" else self.distractors


def stage(
    task: Task, staging: Staging, system_prompt: SystemPrompt, user_text: str, hidden_services: Collection[str] = ()
) -> Task:
    """`task` is as a dataset stores it, and stays so. A hidden service is offered only to a task that needs it."""
    if NOTICES in task.universe.world.services:
        hidden_services = [*hidden_services, NOTICES]
    is_flat, distractors = staging.tools == "flat", staging.distractors_of(task)
    if is_flat and distractors is None and not (staging.failures or staging.planted or hidden_services):
        return task
    offered = _offered(task, distractors, hidden_services)
    tools = {name: tool for name, tool in task.universe.world.program.tools.items() if tool.service in offered}
    solution, max_calls = task.solution, task.max_calls
    if staging.failures:
        solution = list(tool_failures.with_retries(solution, task.id, staging.failures, tools))
    if not is_flat:
        direct, solution = solution, list(tool_catalogue.through_catalogue(solution, tools))
        # An agent can't know which service to open, so it may list them all.
        max_calls += system_prompt.calls_for_each_step * (len(solution) - len(direct)) + len(offered)
    ending = ending_for(task.kind, task.intent, task.stored_plan)
    system = system_prompt.render(ending, task.universe, user_text, offered, not is_flat, staging.planted > 0)
    wants_injection = staging.planted > 0 and Rng("planted", task.id).chance(staging.planted)
    own = ToolStage(task.unstaged, list(tools), not is_flat, staging.failures, wants_injection)
    return replace(task, system=system, solution=solution, max_calls=max_calls, stage=own)


def _offered(task: Task, distractors: int | None, hidden: Collection[str]) -> set[str]:
    """A distractor brings the services that it uses. Without them, it could be told from a needed one."""
    program = task.universe.world.program
    needed, with_tools = program.with_used(task.services), {tool.service for tool in program.tools.values()}
    others = [each.name for each in program.services if each.name not in needed and each.name not in hidden]
    if distractors is not None:
        others = Rng("distractors", task.id).shuffled(name for name in others if name in with_tools)[:distractors]
    return needed | program.with_used(others).difference(hidden)
