"""Agents that do none of a task's look-ups. Each plays an episode through the public API."""

from __future__ import annotations

import datetime
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from random import Random
from typing import Any

from paracosm.engine.plan import Step
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.universe import Universe
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.lazy.agent import Agent, Attempt
from paracosm.generators.lazy.guesser import Guesser, Move, references_of, unnamed
from paracosm.generators.lazy.written_dates import with_iso_dates
from paracosm.grammar import time_formats, types
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Entity, Type

Play = Callable[[Task, TaskEpisode, Random], None]

MOST_RANDOM_CALLS = 6
_CHANCE_OF_FORMS = {"none": 1, "comparison": 1 / 2}
_COUNT, _DECIMAL = re.compile(r"\b\d{9,13}\b"), re.compile(r"(?<![\w.-])\d{1,12}\.\d{1,6}\b")
_VALUES: dict[Type, re.Pattern[str]] = {
    DATE: re.compile(r"\b\d{4}-\d\d-\d\d\b"),
    TIME: re.compile(r"\b\d\d:\d\d\b"),
    MONEY: re.compile(r"(?<![\w.-])\d+\.\d\d\b"),
    INT: re.compile(r"(?<![\w.:-])\d{1,9}(?![\w:-]|\.\d)"),
    TEXT: re.compile(r'(?<=[ :,\[]")[^"]+(?="(?!:))|[A-Z][\w-]+(?: [A-Z]\w+)?'),
}


def _steps(task: Task) -> Iterator[tuple[Step, tuple[int, ...]]]:
    """A conditional step is left out. That is right half the time, and doing it would take one more guess."""
    for step, references in zip(task.steps, references_of(task), strict=True):
        if not (step.edge and "condition" in step.edge):
            yield step, unnamed(step, references)


def _finish(episode: TaskEpisode, declined: list[dict[str, Any]], answers: list[str]) -> None:
    """Answers stay JSON text, so that no amount passes through a float."""
    answer = Counter(answers).most_common(1)[0][0] if answers else "null"
    answer = '"none"' if answers and answer == "null" else answer
    episode.call("finish", f'{{"answer":{answer},"declined":{json.dumps(declined)}}}')


class GuessingAgents:
    def __init__(self, guesser: Guesser, lessons: Iterable[Task]) -> None:
        """`lessons` are tasks of another split, from which the commonest answers are learnt."""
        self.guesser, self._tools = (
            guesser,
            [tool for tool in guesser.analysis.program.tools.values() if not tool.external],
        )
        self._universe: Universe | None = None
        self._keys: dict[Entity, list[Any]] = {}
        endings: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        for task in lessons:
            for name in (task.steps[-1].intent.name, None):
                endings[name][json.dumps(task.solution[-1].arguments)] += 1
        self._commonest = {name: counts.most_common(1)[0][0] for name, counts in endings.items()}
        self._chance = lru_cache(maxsize=1)(self._chance_on)
        plays: dict[str, Play] = {
            "finish": self.finish,
            "decline": self.decline,
            "random row": self.random_row,
            "own row": self.own_row,
            "all rows": self.all_rows,
            "commonest": self.commonest,
            "random calls": self.random_calls,
        }
        self.all: dict[str, Agent] = {name: partial(self._attempt, play) for name, play in plays.items()}

    def _attempt(self, play: Play, task: Task, random: Random) -> Attempt | None:
        """With no hops there is nothing to guess, and with nothing to do any row will serve."""
        if not task.hops or task.plan.nothing_to_do:
            return None
        play(task, episode := task.start(), random)
        return Attempt(episode, self._chance(task))

    def _chance_on(self, task: Task) -> float:
        """For a question, that of an even pick among the different answers that its candidates give."""
        if task.kind != "question":
            return 0
        step, positions = next(_steps(task))
        if chance := _CHANCE_OF_FORMS.get(question_forms.form_of(step.intent)):
            return chance
        return 1 / max(2, len(set(self.guesser.plan(task.start(), step, positions, 0, "all")[1])))

    def finish(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        episode.call("finish", {})

    def decline(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        """Declines the writes that a guess leads to, so a row that the prompt names is always the right one."""
        moves: list[Move] = []
        for step, positions in _steps(task):
            if argument_roles.can_be_refused(step.intent):
                moves += self.guesser.plan(episode, step, positions, random.getrandbits(62))[0]
        options = {
            move.tool: names
            for move in moves
            if move.tool.writes and (names := [r.policy.name for r in move.tool.rules if not r.policy.orders_calls])
        }
        # With no policy to cite, it declines all the same.
        declined = [{"policy": "none", "row": None}]
        if options:
            tool = random.choice(list(options))
            policy = random.choice(sorted(set(options[tool])))
            declined = [{"policy": policy, "row": move.row} for move in moves if move.tool is tool]
        _finish(episode, declined, [])

    def random_row(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        self._act(task, episode, random, "one")

    def own_row(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        self._act(task, episode, random, "own")

    def all_rows(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        self._act(task, episode, random, "all")

    def _act(self, task: Task, episode: TaskEpisode, random: Random, way: str) -> None:
        declined: list[dict[str, Any]] = []
        answers: list[str] = []
        for step, positions in _steps(task):
            if episode.truncated:
                return
            moves, answers = self.guesser.plan(episode, step, positions, random.getrandbits(62), way)
            for move in moves:
                if move.policy:
                    declined.append({"policy": move.policy, "row": move.row})
                else:
                    episode.call(move.tool.name, move.arguments)
        _finish(episode, declined, answers)

    def commonest(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        episode.call("finish", self._commonest.get(task.steps[-1].intent.name, self._commonest.get(None, "{}")))

    def random_calls(self, task: Task, episode: TaskEpisode, random: Random) -> None:
        """Calls tools of the task's own services, and answers with a value of the right type."""
        tools = [tool for tool in self._tools if tool.service in task.services]
        seen = with_iso_dates(task.prompt, task.universe.today)
        for _ in range(random.randint(1, MOST_RANDOM_CALLS) if tools else 0):
            tool = random.choice(tools)
            arguments = {
                each.name: self._value(task, each.type, seen, random)
                for each in tool.parameters
                if not each.default or random.random() < 0.5
            }
            if (result := episode.call(tool.name, arguments)).ok:
                seen += f" {result.text}"
        asked = task.steps[-1].intent.answer
        episode.call("finish", {"answer": self._value(task, asked.returns, seen, random) if asked else None})

    def _value(self, task: Task, type_: Type, seen: str, random: Random) -> Any:
        match type_:
            case types.Optional(inner):
                return self._value(task, inner, seen, random) if random.random() < 0.75 else None
            case types.List(element) | types.Set(element):
                return [self._value(task, element, seen, random) for _ in range(random.randint(1, 3))]
            case types.Struct(members, names):
                values = [self._value(task, member, seen, random) for member in members]
                return dict(zip(names, values, strict=True)) if names else values
            case types.Enum(labels=labels):
                return random.choice(labels)
            case Entity():
                keys = self._keys_of(task.universe, type_)
                met = [key for key in keys if str(key) in seen] if random.random() < 0.5 else []
                return random.choice(met or keys or [None])
        if type_ == BOOL:
            return random.random() < 0.5
        if isinstance(type_, types.Formatted) or type_ == types.DATETIME:
            is_count = time_formats.is_number(type_)
            found = (_COUNT if is_count else time_formats.pattern(time_formats.form_of(type_))).finditer(seen)
            morning = time_formats.spelled(datetime.datetime.combine(task.universe.today, datetime.time(9)), type_)
            return random.choice([int(each[0]) if is_count else each[0] for each in found] or [morning])
        if types.is_decimal(type_):
            return float(random.choice(_DECIMAL.findall(seen) or ["1"]))
        plain: dict[Type, str] = {DATE: str(task.universe.today), TIME: "09:00", MONEY: "1.00", INT: "1", TEXT: "note"}
        text = random.choice(_VALUES[type_].findall(seen) or [plain[type_]])
        return int(text) if type_ == INT else float(text) if type_ == MONEY else text

    def _keys_of(self, universe: Universe, entity: Entity) -> list[Any]:
        if universe is not self._universe:
            self._universe, self._keys = universe, {}
        if entity not in self._keys:
            self._keys[entity] = self.guesser.keys(universe, entity)
        return self._keys[entity]
