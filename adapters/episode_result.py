"""What the environments and servers share: choosing a task, and reporting on an episode that is over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, fields
from numbers import Integral
from typing import Any

from paracosm.engine.episode import Result
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools.external import Outage
from paracosm.grammar.diagnostics import ParacosmError


def choose(tasks: Sequence[Task], index: object) -> Task:
    if isinstance(index, bool) or not isinstance(index, Integral) or not 0 <= int(index) < len(tasks):
        raise ParacosmError(f"`task` must be a whole number from 0 to {len(tasks) - 1}")
    return tasks[int(index)]


def is_over(episode: TaskEpisode) -> bool:
    return episode.finished or episode.truncated


def outcome(episode: TaskEpisode, f1: bool, credit: bool = False) -> dict[str, Any]:
    """For the harness only. With `credit`, partial credit is the reward, unless an F1 is more."""
    score = episode.score(f1=f1)
    reward = max(score.reward, score.credit) if credit else score.reward
    return _outcome(episode, asdict(score) | {"reward": reward, "credit": score.credit})


def _outcome(episode: TaskEpisode, score: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": episode.task.id,
        **score,
        "finished": episode.finished,
        "truncated": episode.truncated,
        "solution": [asdict(call) for call in episode.task.solution],
        **({"events": [event.label for event in episode.task.events]} if episode.task.events else {}),
    }


def is_outcome(value: object) -> bool:
    return isinstance(value, dict) and value.keys() >= {"id", "reward", "reasons", "finished", "truncated", "solution"}


class ServedEpisode:
    """An episode that has no reward for as long as an outage has left one of its calls unanswered."""

    def __init__(self, task: Task) -> None:
        self.task, self.episode = task, task.start()
        self._unanswered: list[tuple[str, Any]] = []
        self._cause = ""

    def call(self, name: str, arguments: Any) -> Result:
        """Raises Outage, which uses up no call. The same call may be made again."""
        if self.is_over:
            return self.episode.call(name, arguments)
        # It is noted first, since a client that tires of waiting for a simulator stops the server in mid-call.
        if (name, arguments) not in self._unanswered:
            self._unanswered.append((name, arguments))
        try:
            result = self.episode.call(name, arguments)
        except Outage as outage:
            self._cause = str(outage)
            raise
        self._unanswered.remove((name, arguments))
        return result

    @property
    def outage(self) -> str | None:
        return (self._cause or "a call was still waiting for its reply") if self._unanswered else None

    @property
    def is_over(self) -> bool:
        return is_over(self.episode)

    def outcome(self, f1: bool, credit: bool = False) -> dict[str, Any]:
        """After an outage, the reward and every other part of the score are None."""
        if self.outage:
            unknown = dict.fromkeys([*(field.name for field in fields(Score)), "credit"])
            return _outcome(self.episode, unknown | {"outage": self.outage})
        return outcome(self.episode, f1, credit)

    def scored_outcome(self, f1: bool, credit: bool = False) -> dict[str, Any]:
        """For a protocol in which a reward must be a number."""
        if self.outage:
            raise Outage(f"this episode has no reward, since one of its calls was never answered: {self.outage}")
        return outcome(self.episode, f1, credit)
