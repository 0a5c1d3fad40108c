"""Real tool tasks, in tau2-bench's form. A world plays their tools, over the benchmark's own records."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

import paracosm
from paracosm.engine.episode import Episode
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Call
from paracosm.engine.universe import Universe
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.real_qa import json_values

TASKS, TABLES, POLICY = "tasks.json", "tables", "policy.md"
AGREEMENT = "Yes, go ahead. All that I know is in my brief."
_BRIEF = "This is my brief, in which I am called you."
_MOST_QUESTIONS = 4  # In a row. Enough to gather details, but "Anything else?" can't go on for ever.
_SCRATCH_TOOLS = ("calculate", "think")  # They touch no record, and a world can't play them.


class _Action(BaseModel):
    name: str
    arguments: dict[str, Any] = {}
    requestor: Literal["assistant"] = "assistant"
    compare_args: list[str] | None = None


class _Criteria(BaseModel):
    actions: list[_Action] | None = None
    communicate_info: list[str] | None = None
    reward_basis: list[Literal["DB", "COMMUNICATE", "NL_ASSERTION"]] = ["DB", "COMMUNICATE"]


class _Instructions(BaseModel):
    domain: str | None = None
    known_info: str | None = None
    reason_for_call: str
    task_instructions: str | None = None


class _Scenario(BaseModel):
    instructions: _Instructions | str


class _Given(BaseModel):
    id: str | int
    user_scenario: _Scenario
    initial_state: dict[str, None] | None = None
    evaluation_criteria: _Criteria


@dataclass(eq=False)
class Tau2Task:
    id: str
    prompt: str
    policy: str
    universe: Universe
    solution: list[Call]
    free_calls: set[int]  # Those of the solution whose arguments may be worded in any way.
    to_tell: list[str]
    hops: int = 0
    level: None = None

    @property
    def tools(self) -> list[dict[str, Any]]:
        return [tool for tool in self.universe.world.tools if tool["name"] not in _SCRATCH_TOOLS]

    @cached_property
    def changes(self) -> Counter[str]:
        episode = self.universe.start()
        for call in self.solution:
            episode.call(call.name, call.arguments)
        return _changes(episode)


def _changes(episode: Episode) -> Counter[str]:
    """New rows count by their fields, so that requests may be done in any order."""
    return Counter(
        json.dumps(
            [each.action, each.entity, each.action != "created" and each.row, each.after], default=str, sort_keys=True
        )
        for each in episode.changes()
    )


class Tau2Episode:
    """The user gives their whole brief at the start, and agrees to whatever they are told."""

    def __init__(self, task: Tau2Task) -> None:
        self.task, self._episode = task, task.universe.start()
        self._messages: list[str] = []
        self._questions = self._statements = 0  # Since the last call.

    def call(self, name: str, arguments: str) -> str | None:
        """The reply, or None if the episode is over."""
        if name == "finish":
            self._messages.append(arguments)
            return None
        if name == "ask_user":
            return self.say(arguments)
        self._questions = self._statements = 0
        return f"There is no tool {name}." if name in _SCRATCH_TOOLS else self._episode.call(name, arguments).text

    def say(self, text: str) -> str | None:
        """An agent that only talks has no more to do."""
        self._messages.append(text)
        if "?" in text:
            self._questions += 1
        else:
            self._statements += 1
        return None if self._statements > 1 or self._questions > _MOST_QUESTIONS else AGREEMENT

    def score(self) -> Score:
        told = [message.lower().replace(",", "") for message in self._messages]  # As tau2-bench reads them.
        rubric = {
            "state": _changes(self._episode) == self.task.changes,
            "told": all(any(fact.lower().replace(",", "") in each for each in told) for fact in self.task.to_tell),
        }
        return Score(float(all(rubric.values())), rubric, [])


def _read(path: Path) -> list[_Given]:
    tasks = []
    for number, value in enumerate(json_values(path), 1):
        try:
            tasks.append(_Given.model_validate(value))
        except ValidationError as error:
            fault = error.errors()[0]
            member = ".".join(map(str, fault["loc"]))
            problem = "a task can't have a state of its own" if member.startswith("initial_state") else fault["msg"]
            raise ParacosmError(f"{path}, task {number}: {member + ': ' if member else ''}{problem}") from None
    if not tasks:
        raise ParacosmError(f"{path} has no tasks")
    return tasks


def _policy(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise ParacosmError(f"{path} isn't UTF-8; save it with that encoding") from None


def _prompt(instructions: _Instructions | str) -> str:
    if isinstance(instructions, str):
        return f"{_BRIEF} {instructions}"
    parts = _BRIEF, instructions.known_info, instructions.reason_for_call, instructions.task_instructions
    return " ".join(part for part in parts if part and part.strip(". "))


def tau2_tasks(folder: Path, worlds: list[str]) -> list[Tau2Task]:
    """Without `worlds`, the tools are those of the shipped world that has the name of the tasks' domain."""
    given = _read(folder / TASKS)
    domains = {getattr(each.user_scenario.instructions, "domain", None) or "" for each in given}
    if not worlds and (len(domains) > 1 or not min(domains).isidentifier()):
        raise ParacosmError(f"the tasks of {folder / TASKS} don't name one domain, so give the test a `world`")
    world = paracosm.load(worlds or sorted(domains))
    parameters = {tool["name"]: list(tool["parameters"]["properties"]) for tool in world.tools}
    universe, policy, tasks = world.read(folder / TABLES), _policy(folder / POLICY), []
    for each in given:
        criteria, solution = each.evaluation_criteria, []
        actions = [one for one in criteria.actions or () if one.name not in _SCRATCH_TOOLS]
        for action in actions:
            if action.name not in parameters:
                raise ParacosmError(f"{folder / TASKS}: task {each.id} calls `{action.name}`, which the world lacks")
            # In the order of the tool's parameters, as a model learns to write them.
            ordered = {name: action.arguments[name] for name in parameters[action.name] if name in action.arguments}
            solution.append(Call(action.name, ordered | action.arguments))
        free = {
            at
            for at, one in enumerate(actions)
            if one.compare_args is not None and one.arguments.keys() - one.compare_args
        }
        to_tell = [] if criteria.reward_basis == ["DB"] else criteria.communicate_info or []
        prompt = _prompt(each.user_scenario.instructions)
        tasks.append(Tau2Task(str(each.id), prompt, policy, universe, solution, free, to_tell))
    return tasks
