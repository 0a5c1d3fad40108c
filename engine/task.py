"""A task, and an attempt at it."""

from __future__ import annotations

import array
import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from paracosm.engine.compiler import episode_access, scorer, shared_writes
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.episode import ENDINGS, Episode, Result
from paracosm.engine.plan import Step, steps_of
from paracosm.engine.scoring import answers, rubric
from paracosm.engine.scoring.rubric import Report, Score
from paracosm.engine.tools import arguments as checking
from paracosm.engine.tools.arguments import BadCall
from paracosm.engine.tools.task_tools import TASK_TOOLS, Declined, parse_declined
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import UNLIMITED
from paracosm.engine.vm.structs import Progress
from paracosm.engine.vm.thread_state import Failure, machine_list
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Intent
from paracosm.grammar.types import Type


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]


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

    @property
    def max_turns(self) -> int:
        """By which the caps have ended any episode that makes a call in each turn."""
        return self.max_calls + 1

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
        cells, ledger, code = machine_list([]), machine_list(shared_writes.EMPTY), self.universe.world.code
        if self.kind not in ("action", "workflow"):
            return cells, ledger
        episode = self.start()
        episode._restart(UNLIMITED, UNLIMITED)

        def extended(routine: Routine, items: array.array[int], *rest: int) -> array.array[int]:
            return machine_list(episode._journal.run(code, routine, items.buffer_info()[0], *rest)[0].result_list())

        for step in self.steps:
            checkpoint = episode._journal.header.entries
            for call in self.solution[step.calls]:
                if not (result := episode.call(call.name, call.arguments)).ok:
                    raise ParacosmError(f"task {self.id} can't be scored: its own {call.name} failed: {result.text}")
            if step.outcome == "done":
                cells = extended(scorer.footprint(code, step.intent), cells)
                ledger = (
                    extended(shared_writes.recording(code, step.intent), ledger, checkpoint) if self.graph else ledger
                )
        return cells, ledger

    @property
    def footprint(self) -> int:
        return self.traces[0].buffer_info()[0]

    @cached_property
    def report(self) -> Routine:
        return scorer.report(self.universe.world.code, self.definition)

    def is_declined_by(self, given: Declined) -> bool:
        """Whether these are exactly the pairs that the solution declines, however each row is spelled."""
        if "declined" not in self.solution[-1].arguments:
            return not given
        right = parse_declined(checking.parse(self.solution[-1].arguments)["declined"])
        matches = [[self._is_same(pair, wanted) for wanted in right] for pair in given]
        return bool(given) and all(map(any, matches)) and all(map(any, zip(*matches, strict=True)))

    def _is_same(self, given: tuple[str, Any], right: tuple[str, Any]) -> bool:
        if given[0] != right[0] or right[1] is None:
            return given[0] == right[0]
        tools = self.universe.world.program.tools.values()
        watched = (tool for tool in tools if any(answers.fold(rule.policy.name) == right[0] for rule in tool.rules))
        kinds = {tool.parameters[tool.subject].type for tool in watched if tool.subject is not None}
        return any(_names(given[1], right[1], entity) for entity in kinds)


def _names(given: Any, right: Any, entity: Type) -> bool:
    """A policy may watch rows of several entities, so `right` need not be a key of this one."""
    try:
        checking.spell(right, entity, "")
    except BadCall:
        return False
    return answers.is_right(given, right, entity)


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
            self._run(episode_access.begin(world.code, numbered=True), source=task.users)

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
        self._declined, self._answer = parse_declined(given.get("declined")), given.get("answer")
        header.progress = Progress.FINISHED
        return Result(True, '"Finished."')

    def score(self, *, f1: bool = False) -> Score:
        """Score the episode as it stands. This changes nothing, and no tool reveals it.

        With `f1`, an episode whose only fault is its list of answers gets that list's F1.
        """
        task, code = self.task, self.universe.world.code
        if task.graph:
            allowed, ledger = (each.buffer_info()[0] for each in task.traces)
            return self._judge(rubric.step_reports(code, task.steps, allowed, ledger, self._run), f1)
        report = self._run(task.report, task.footprint, task.kind == "refusal", source=task.givens)
        return self._judge([Report.read(report.decode())], f1)

    def _judge(self, reports: Sequence[Report | None], f1: bool) -> Score:
        steps = self.task.steps
        faults = [*rubric.faults_of_state(self.universe.world.layout, steps, reports)]
        if self.truncated:
            faults.append((None, f"the episode was cut short: {ENDINGS[Progress(self._journal.header.progress)]}"))
        if not self.task.is_declined_by(self._declined):
            faults.append(rubric.fault_of_declining(steps, bool(self._declined)))
        return rubric.score_of(steps, reports[-1], faults, self._answer, f1)
