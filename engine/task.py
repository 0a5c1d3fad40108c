"""A task, an attempt at it, and its score."""

from __future__ import annotations

import array
import copy
import json
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from paracosm.engine import answers
from paracosm.engine import arguments as checking
from paracosm.engine.arguments import BadCall
from paracosm.engine.compiler import inspection, judging
from paracosm.engine.compiler.code import Routine
from paracosm.engine.compiler.tools import SEVERAL_POLICIES
from paracosm.engine.episode import ENDINGS, Episode, Result
from paracosm.engine.journal import UNLIMITED
from paracosm.engine.kernel.state import ROW_BITS, ROW_MASK, Progress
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
_parse_exactly = json.JSONDecoder(parse_float=Decimal).decode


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
    givens: str = field(repr=False)  # JSON, as is the next, with rows by number.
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

    @property
    def definition(self) -> Intent:
        return self.universe.world.program.intents[self.intent]

    @cached_property
    def footprint(self) -> array.array[int]:
        """What an episode may change, as a list that the machine can read."""
        cells: list[int] = []
        if self.kind == "action":
            episode = self.start()
            episode._restart(UNLIMITED, UNLIMITED)
            for call in self.solution:
                if not (result := episode.call(call.name, call.arguments)).ok:
                    raise ParacosmError(f"task {self.id} can't be scored: its own {call.name} failed: {result.text}")
            code = self.universe.world.code
            cells = episode._journal.run(code, judging.footprint(code, self.definition))[0].result_list()
        block = array.array("q", [len(cells), len(cells), 0, *cells])
        block[2] = block.buffer_info()[0] + 24
        return block

    @cached_property
    def report(self) -> Routine:
        return judging.report(self.universe.world.code, self.definition)

    def is_declined_by(self, given: Declined) -> bool:
        """Whether these are exactly the pairs that the solution declines, however each row is spelled."""
        if self.kind != "refusal":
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
        report = self._run(task.report, task.footprint.buffer_info()[0], task.kind == "refusal", source=task.givens)
        return self._judge(report.decode(), f1)

    def _judge(self, report: str, f1: bool) -> Score:
        task = self.task
        right, missed, policy, strays, *answer = _parse_exactly(report)
        reasons = [] if right else self._faults(missed, policy, strays)
        if self.truncated:
            reasons.append(f"the episode was cut short: {ENDINGS[Progress(self._journal.header.progress)]}")
        if not task.is_declined_by(self._declined):
            wrong = (
                "the wrong policy or row was declined" if self._declined else "the forbidden request wasn't declined"
            )
            reasons.append(wrong if task.kind == "refusal" else "an allowed request was declined")
        asked = None if task.kind == "refusal" else task.definition.answer
        reward = float(bool(right) and not reasons)
        if asked and not (answer and answers.is_right(self._answer, answer[0], asked.returns)):
            reward = answers.f1(self._answer, answer[0], asked.returns) if f1 and reward and answer else 0.0
            if reward < 1:
                reasons.append("no answer was given" if self._answer is None else "the answer is wrong")
        done = bool(right) and not reasons
        return Score(reward, {task.intent: done}, reasons)

    def _faults(self, missed: int, policy: int, strays: list[int]) -> list[str]:
        layout = self.universe.world.layout
        goals = enumerate(self.task.definition.goals)
        reasons = [f"the goal `{goal.name}` doesn't hold" for position, goal in goals if missed >> position & 1]
        if policy:
            name = layout.program.policies[policy % SEVERAL_POLICIES - 1].name
            reasons.append(f"a call that the policy `{name}` forbids went through")
        for cell in strays:
            owner = layout.owners[cell >> ROW_BITS]
            verb = "changed" if isinstance(owner, Field) else "deleted" if cell & ROW_MASK else "created"
            reasons.append(f"something else changed: a {owner} was {verb}")
        return list(dict.fromkeys(reasons))
