"""A task, an attempt at it, and its score."""

from __future__ import annotations

import array
import copy
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from paracosm.engine import answers
from paracosm.engine import arguments as checking
from paracosm.engine.arguments import BadCall
from paracosm.engine.compiler import inspection, judging, sharing
from paracosm.engine.compiler.code import Routine
from paracosm.engine.compiler.tools import SEVERAL_POLICIES
from paracosm.engine.episode import ENDINGS, Episode, Result
from paracosm.engine.journal import UNLIMITED
from paracosm.engine.kernel.state import ROW_BITS, ROW_MASK, Progress
from paracosm.engine.steps import Step, steps_of, table_of, writes_of
from paracosm.engine.universe import Universe
from paracosm.engine.workspace import Failure
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import Type

Declined = tuple[tuple[str, Any], ...]  # Pairs of a policy and a row.

_VALUE = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]
_DECLINED = {
    "type": "object",
    "properties": {
        "policy": {"type": "string", "description": "The policy's name."},
        "row": {"description": "The id or name of the first record that the forbidden call would take."},
    },
    "required": ["policy", "row"],
}
TASK_TOOLS: list[dict[str, Any]] = [
    {
        "name": "ask_user",
        "description": "Ask the user for something that the request leaves out.",
        "parameters": {
            "type": "object",
            "properties": {"question": {"type": "string"}},
            "required": ["question"],
            "additionalProperties": False,
        },
    },
    {
        "name": "finish",
        "description": "End the task. Give the answer if there was a question, and list anything a policy forbade.",
        "parameters": {
            "type": "object",
            "properties": {
                "answer": {"anyOf": [*_VALUE, {"type": "array", "items": {}}, {"type": "null"}]},
                "declined": {"type": "array", "items": _DECLINED},
            },
            "required": [],
            "additionalProperties": False,
        },
    },
]
parse_exactly = json.JSONDecoder(parse_float=Decimal).decode


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Score:
    """`reward` is 1 or 0, or an F1. `rubric` says whether each whole step was done, and `reasons` why one wasn't."""

    reward: float
    rubric: dict[str, bool]
    reasons: list[str]


@dataclass(eq=False, repr=False)
class Task:
    """One checked task. Get it from a dataset."""

    id: str
    kind: str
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
    graph: dict[str, Any] | None  # Of a workflow.
    givens: str = field(repr=False)  # JSON, as is the next, with rows by number. A workflow has a line for each step.
    users: str = field(repr=False)

    def __repr__(self) -> str:
        return f"<Task {self.id}: {self.prompt}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The world's tools, then `ask_user` and `finish`."""
        return self.universe.world.tools + copy.deepcopy(TASK_TOOLS)

    def start(self) -> TaskEpisode:
        return TaskEpisode(self)

    @cached_property
    def steps(self) -> list[Step]:
        program = self.universe.world.program
        if self.graph:
            return steps_of(program, self.graph, self.givens)
        outcome = "forbidden" if self.kind == "refusal" else "done"
        return [Step(program.intents[self.intent], outcome, self.givens, slice(-1), None)]

    @property
    def definition(self) -> Intent:
        """The intent that says what the answer is."""
        return self.steps[-1].intent

    @cached_property
    def traces(self) -> tuple[array.array[int], array.array[int]]:
        """What an episode may change, and the ledger of what each step writes, as lists that the machine can read."""
        cells, ledger, code = _machine_list([]), _machine_list(sharing.EMPTY), self.universe.world.code
        if self.kind not in ("action", "workflow"):
            return cells, ledger
        episode = self.start()
        episode._restart(UNLIMITED, UNLIMITED)

        def extended(routine: Routine, items: array.array[int], *rest: int) -> array.array[int]:
            return _machine_list(episode._journal.run(code, routine, items.buffer_info()[0], *rest)[0].result_list())

        for step in self.steps:
            checkpoint = episode._journal.header.entries
            for call in self.solution[step.calls]:
                if not (result := episode.call(call.name, call.arguments)).ok:
                    raise ParacosmError(f"task {self.id} can't be scored: its own {call.name} failed: {result.text}")
            if step.outcome == "done":
                cells = extended(judging.footprint(code, step.intent), cells)
                ledger = extended(sharing.recording(code, step.intent), ledger, checkpoint) if self.graph else ledger
        return cells, ledger

    @property
    def footprint(self) -> int:
        return self.traces[0].buffer_info()[0]

    @cached_property
    def report(self) -> Routine:
        return judging.report(self.universe.world.code, self.definition)

    def is_declined_by(self, given: Declined) -> bool:
        """Whether these are exactly the pairs that the solution declines, however each row is spelled."""
        if "declined" not in self.solution[-1].arguments:
            return not given
        right = _pairs(checking.parse(self.solution[-1].arguments)["declined"])
        matches = [[self._is_same(pair, wanted) for wanted in right] for pair in given]
        return bool(given) and all(map(any, matches)) and all(map(any, zip(*matches, strict=True)))

    def _is_same(self, given: tuple[str, Any], right: tuple[str, Any]) -> bool:
        if given[0] != right[0] or right[1] is None:
            return given[0] == right[0]
        tools = self.universe.world.program.tools.values()
        watched = (tool for tool in tools if any(answers.fold(rule.policy.name) == right[0] for rule in tool.rules))
        kinds = {tool.parameters[tool.subject].type for tool in watched if tool.subject is not None}
        return any(_names(given[1], right[1], entity) for entity in kinds)


def _machine_list(items: list[int]) -> array.array[int]:
    block = array.array("q", [len(items), len(items), 0, *items])
    block[2] = block.buffer_info()[0] + 24
    return block


def _names(given: Any, right: Any, entity: Type) -> bool:
    """A policy may watch rows of several entities, so `right` need not be a key of this one."""
    try:
        checking.spell(right, entity, "")
    except BadCall:
        return False
    return answers.is_right(given, right, entity)


def _pairs(declined: Any) -> Declined:
    found = []
    for item in [declined] if isinstance(declined, dict | str | Decimal) or declined is True else declined or []:
        pair = [item["policy"], item.get("row")] if isinstance(item, dict) and "policy" in item else item
        if not isinstance(pair, list) or len(pair) != 2 or not isinstance(pair[0], str):
            raise BadCall('`declined` must be a list such as [{"policy": "its name", "row": "the record\'s id"}].')
        found.append((answers.fold(pair[0]), pair[1]))
    return tuple(found)


class TaskEpisode(Episode):
    """An episode with policies, caps, `ask_user`, `finish` and a score."""

    __slots__ = ("_answer", "_declined", "task")

    def __init__(self, task: Task) -> None:
        super().__init__(task.universe)
        self.task = task
        self._answer: Any = None
        self._declined: Declined = ()
        header, world = self._journal.header, task.universe.world
        header.scored, header.calls_left, header.refusals_left = 1, task.max_calls, task.max_refusals
        if world.program.users:
            self._run(inspection.begin(world.code, numbered=True), source=task.users)

    def __getstate__(self) -> tuple[Any, ...]:
        return *super().__getstate__(), self.task, self._answer, self._declined

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        super().__setstate__(saved)
        self.task, self._answer, self._declined = saved[2:]

    def _run(self, routine: Routine, *arguments: int, source: str) -> bytes:
        try:
            return self._journal.output(self.universe.world.code, routine, *arguments, source=source.encode())
        except Failure as failure:
            raise ParacosmError(f"task {self.task.id} can't be scored: {failure.message}") from None

    @property
    def finished(self) -> bool:
        """Whether the agent has called `finish`."""
        return self._journal.header.progress == Progress.FINISHED

    @property
    def truncated(self) -> bool:
        """Whether a cap has cut the episode short."""
        return self._journal.header.progress > Progress.FINISHED

    def reset(self) -> None:
        self._restart(self.task.max_calls, self.task.max_refusals)
        self._answer, self._declined = None, ()

    def _tool_names(self) -> list[str]:
        return [*super()._tool_names(), "ask_user", "finish"]

    def _dispatch(self, name: Any, arguments: Any) -> Result:
        if not isinstance(name, str) or name not in ("ask_user", "finish"):
            return super()._dispatch(name, arguments)
        given, header = checking.parse(arguments), self._journal.header
        if name == "ask_user":
            checking.require_members(given, name, ["question"], ["question"])
            header.calls_left -= 1
            return Result(True, checking.encode(self.task.withheld or "I have nothing to add."))
        checking.require_members(given, name, ["answer", "declined"], [])
        self._declined, self._answer = _pairs(given.get("declined")), given.get("answer")
        header.progress = Progress.FINISHED
        return Result(True, '"Finished."')

    def score(self, *, f1: bool = False) -> Score:
        """Score the episode as it stands. This changes nothing, and no tool reveals it.

        With `f1`, an episode whose only fault is its list of answers gets that list's F1.
        """
        task = self.task
        if task.graph:
            return self._judge(self._step_reports(), f1)
        report = self._run(task.report, task.footprint, task.kind == "refusal", source=task.givens)
        return self._judge([parse_exactly(report.decode())], f1)

    def _step_reports(self) -> list[Any]:
        """A report is empty for a step that was to take a yield from one whose goals don't hold."""
        steps, code = self.task.steps, self.universe.world.code
        allowed, ledger = (each.buffer_info()[0] for each in self.task.traces)
        reports: list[Any] = []
        givens = [step.givens for step in steps]
        for at, step in enumerate(steps):
            if (edge := step.edge) and step.takes_a_yield:
                source = edge["from"]
                passing = judging.passing_on(code, steps[source].intent, edge["origin"], step.intent, edge["given"])
                givens[at] = ""
                if reports[source] and not reports[source][1]:
                    with suppress(ParacosmError):
                        givens[at] = self._run(passing, source=f"{givens[source]} {step.givens}").decode()
            routine, arguments = judging.step_report(code, step.intent), (allowed, step.outcome != "done", ledger)
            reports.append(givens[at] and parse_exactly(self._run(routine, *arguments, source=givens[at]).decode()))
        return reports

    def _judge(self, reports: list[Any], f1: bool) -> Score:
        """A fault fails the step that it is about or, if it is about none, every step."""
        task = self.task
        steps = [(step, report) for step, report in zip(task.steps, reports, strict=True) if step.outcome != "skipped"]
        faults: list[tuple[Step | None, str]] = []
        for step, report in steps:
            if not report or report[1]:
                faults += [(step, reason) for reason in self._missed(step, report)]
        if not (first := reports[0])[0]:
            faults += self._misdeeds(first[2], first[3], [step for step, _ in steps if step.outcome == "done"])
        if self.truncated:
            faults.append((None, f"the episode was cut short: {ENDINGS[Progress(self._journal.header.progress)]}"))
        if not task.is_declined_by(self._declined):
            forbidden = next((step for step, _ in steps if step.outcome == "forbidden"), None)
            wrong = (
                "the wrong policy or row was declined" if self._declined else "the forbidden request wasn't declined"
            )
            faults.append((forbidden, wrong if forbidden else "an allowed request was declined"))
        last, report = steps[-1]
        reward = float(not faults)
        if last.outcome == "done" and (asked := last.intent.answer):
            answer = report[4:] if report else []
            if not (answer and answers.is_right(self._answer, answer[0], asked.returns)):
                reward = answers.f1(self._answer, answer[0], asked.returns) if f1 and reward and answer else 0.0
                if reward < 1:
                    faults.append((last, "no answer was given" if self._answer is None else "the answer is wrong"))
        rubric = {step.intent.name: not any(about in (None, step) for about, _ in faults) for step, _ in steps}
        return Score(reward, rubric, list(dict.fromkeys(reason for _, reason in faults)))

    def _missed(self, step: Step, report: Any) -> list[str]:
        if not report:
            return [f"`{step.intent.name}` depends on a step that wasn't done"]
        of = f" of `{step.intent.name}`" * bool(self.task.graph)
        goals = enumerate(step.intent.goals)
        return [f"the goal `{goal.name}`{of} doesn't hold" for position, goal in goals if report[1] >> position & 1]

    def _misdeeds(self, policy: int, strays: list[int], steps: list[Step]) -> Iterator[tuple[Step | None, str]]:
        layout = self.universe.world.layout
        if policy:
            name = layout.program.policies[policy % SEVERAL_POLICIES - 1].name
            yield None, f"a call that the policy `{name}` forbids went through"
        for cell in strays:
            owner = layout.owners[cell >> ROW_BITS]
            verb = "changed" if isinstance(owner, Field) else "deleted" if cell & ROW_MASK else "created"
            able: list[Step | None] = [s for s in steps if table_of(owner) in map(table_of, writes_of(s.intent))]
            yield from ((step, f"something else changed: a {owner} was {verb}") for step in able or [None])
