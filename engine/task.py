"""A task, with all that is worked out once for its episodes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.conversation.script import SAY_TOOL
from paracosm.engine.conversation.user import most_messages
from paracosm.engine.episode_lock import shared_property
from paracosm.engine.events.event import Event
from paracosm.engine.plan import Kind, Outcome, Plan, Step
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring import (
    goals,
    job_rubric,
    job_state,
    value_bounds,
)
from paracosm.engine.task_episode import TaskEpisode as TaskEpisode
from paracosm.engine.task_footprint import Footprint, bounds_of_job, footprint_of
from paracosm.engine.tools import arguments as checking
from paracosm.engine.tools.job_finish import JOB_TOOLS
from paracosm.engine.tools.schemas import tool_schema
from paracosm.engine.tools.task_tools import TASK_TOOLS, parse_declined
from paracosm.engine.universe import Universe
from paracosm.grammar.atoms import Atom
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Tool

MAX_LEVEL = 5
_OWN_TOOLS: dict[str, list[dict[str, Any]]] = {Kind.JOB: JOB_TOOLS, Kind.CONVERSATION: [SAY_TOOL]}


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Rival:
    """A plausible wrong way to do a task, which scores 0."""

    name: str
    calls: list[Call]


@dataclass(frozen=True)
class Fact:
    """One field of one row, as plain JSON values."""

    entity: str
    row: Any
    field: str
    value: Any


@dataclass(frozen=True)
class ToolFailure:
    """A transient error. An episode meets each one once, so a retry goes through."""

    call: int  # A hash.
    message: str


class Stage(Protocol):
    """What stands between the agent and the world's tools, in a task that is staged."""

    @property
    def unstaged(self) -> Task:
        """The plain task, which says what is right."""

    @property
    def failures(self) -> float:
        """The share of calls that fail at their first try."""

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """Of the tools that the agent sees, apart from `ask_user` and `finish`."""

    @property
    def entries(self) -> dict[str, int]:
        """The tools whose calls may go straight to the machine."""

    @property
    def planted(self) -> Call | None:
        """The call that a prompt injection asks for, as the agent would make it."""

    def route(self, name: Any, arguments: Any) -> tuple[Tool, Any] | str:
        """The world's tool that a call is for, with its arguments, or else the stage's own reply. Raises BadCall."""

    def failure_of(self, tool: Tool, arguments: Any) -> ToolFailure | None:
        """That which the first try of this call meets."""

    def is_planted(self, tool: Tool, arguments: Any) -> bool:
        """Whether this call, which went through, is the one that a prompt injection asks for."""

    def as_made(self, calls: list[Call]) -> list[Call]:
        """Calls of the unstaged task, as the agent would make them."""

    def shown(self, result: str) -> str:
        """A tool's result, as the agent sees it."""


class Provenance(Protocol):
    """What only the generator that made a task can tell about it."""

    def atoms(self, task: Task) -> list[Atom]: ...

    def facts(self, task: Task) -> list[Fact]: ...

    def rivals(self, task: Task) -> list[Rival]: ...


@dataclass(eq=False, repr=False, kw_only=True)
class Task:
    """One checked task. Get it from a dataset."""

    id: str
    kind: str  # This label, `intent`, `graph` and `givens` are the stored form of its `plan`.
    hops: int
    intent: str
    shape: str
    twin: str | None
    services: list[str]
    system: str
    prompt: str
    withheld: str
    solution: list[Call]
    max_calls: int
    max_refusals: int
    universe: Universe
    graph: dict[str, Any] | None
    givens: str  # JSON, as are the next two, with rows by number. A line for each step.
    users: str
    evidence: str = ""  # The paths of its references, its wording and the seed of its certificate.
    level: int | None = None  # A job's or a conversation's, as is the next.
    stored_plan: str = ""  # As JSON.
    original_prompt: str = ""  # If `prompt` is a model's paraphrase of it.
    environment: int = 0
    simulated: bool = False  # Whether its intent calls a tool that a language model played.
    provenance: Provenance | None = None
    stage: Stage | None = None
    events: list[Event] = field(default_factory=list)
    undisturbed: Task | None = None  # The same task without its race or lost reply, if it has one.

    def __repr__(self) -> str:
        return f"<Task {self.id}: {self.prompt}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    @property
    def unstaged(self) -> Task:
        """With no stage, race or lost reply. Its solution is the one that the plan's steps share out."""
        return self.stage.unstaged if self.stage else self.undisturbed or self

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Those on offer, then `ask_user` and `finish`; or, in a conversation, `say`."""
        own = _OWN_TOOLS.get(self.kind, TASK_TOOLS)
        return (self.stage.schemas if self.stage else self.universe.world.tools) + [
            *map(tool_schema, self.event_tools.values()),
            *copy.deepcopy(own),
        ]

    @shared_property
    def event_tools(self) -> dict[str, Tool]:
        """`wait` and `say`, if its intent has events."""
        intent = self.universe.world.program.intents.get(self.intent) if self.kind == Kind.ACTION else None
        return intent.event_tools if intent else {}

    @property
    def planted(self) -> Call | None:
        """The call that an instruction in one of its records asks for."""
        return self.stage.planted if self.stage else None

    @property
    def reworded(self) -> bool:
        """Whether a language model reworded its prompt, or some of its user's lines."""
        script = self.plan.script if self.kind == Kind.CONVERSATION else None
        return bool(self.original_prompt or (script and script.reworded_by))

    @property
    def certified_prompt(self) -> str:
        """The prompt as the generator wrote and checked it."""
        return self.original_prompt or self.prompt

    @property
    def max_turns(self) -> int:
        """By which the caps have ended any episode that makes a call in each turn."""
        messages = most_messages(self.plan.script) if self.kind == Kind.CONVERSATION and self.plan.script else 0
        return self.max_calls * (2 if self.stage and self.stage.failures else 1) + 1 + messages

    @property
    def atoms(self) -> list[Atom]:
        """Its own intents, and all else in its environment."""
        return self.provenance.atoms(self) if self.provenance else self.universe.world.atoms

    @shared_property
    def facts(self) -> list[Fact]:
        """What must be looked up to follow the references, apply the policies and work out the answer, in order."""
        if self.provenance is None:
            raise ParacosmError(f"task {self.id} wasn't generated, so its supporting facts are unknown")
        return self.provenance.facts(self.unstaged)

    @shared_property
    def rivals(self) -> list[Rival]:
        """Only jobs, conversations and tasks with events have any."""
        if self.stage:
            stored = replace(self, stage=None) if self.undisturbed else self.unstaged
            return [Rival(each.name, self.stage.as_made(each.calls)) for each in stored.rivals]
        return self.provenance.rivals(self) if self.provenance and (self.level or self.events) else []

    @shared_property
    def plan(self) -> Plan:
        if self.unstaged is not self:
            return self.unstaged.plan
        finish = self.solution[-1].arguments
        try:
            pairs = parse_declined(checking.parse(finish)["declined"]) if "declined" in finish else ()
        except checking.BadCall as problem:
            raise ParacosmError(f"task {self.id} is damaged: {problem}") from None
        return Plan.read(self, pairs)

    @property
    def steps(self) -> list[Step]:
        return self.plan.steps

    @shared_property
    def footprint(self) -> Footprint:
        return footprint_of(self) if self.unstaged is self else self.unstaged.footprint

    @shared_property
    def expectation(self) -> str:
        """A job's steps and what they write, as the machine reads them."""
        if self.unstaged is not self:
            return self.unstaged.expectation
        assert self.plan.job
        job = self.plan.job.job
        steps, routine = job_rubric.steps_as_json(job, self.steps), job_state.write_expectation
        return (
            f"{steps} {self.start()._run(routine_for(self.universe.world.code, routine, job), source=steps).decode()}"
        )

    @shared_property
    def job_bounds(self) -> Sequence[value_bounds.Bound]:
        return bounds_of_job(self) if self.unstaged is self else self.unstaged.job_bounds

    @shared_property
    def only_report(self) -> tuple[Routine, int, bool] | None:
        """The routine that scores a plan of one step, and its two arguments."""
        if (step := self.plan.only_step) is None or self.plan.is_partly_forbidden or self.plan.script:
            return None
        routine = routine_for(self.universe.world.code, goals.report, step.intent)
        return routine, self.footprint.cells.buffer_info()[0], step.outcome is Outcome.FORBIDDEN

    def start(self) -> TaskEpisode:
        if self.undisturbed:
            from paracosm.engine.events import mishap_episode  # It builds on this module.

            return mishap_episode.start(self)
        if self.kind == Kind.CONVERSATION:
            from paracosm.engine.conversation.episode import ConversationEpisode  # It builds on this module.

            return ConversationEpisode(self)
        if self.event_tools:
            from paracosm.engine.events.authored_episode import AuthoredEpisode

            return AuthoredEpisode(self)
        return TaskEpisode(self)
