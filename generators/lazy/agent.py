"""What the lazy agents have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random

from paracosm.engine.task import Call, Task
from paracosm.engine.task_episode import TaskEpisode


@dataclass(frozen=True)
class Attempt:
    episode: TaskEpisode
    chance: float = 0  # What a fair task can't help paying, as for a choice between two branches.


Agent = Callable[[Task, Random], Attempt | None]  # None if the task gives it nothing to try.


def played(episode: TaskEpisode, calls: Iterable[Call]) -> TaskEpisode:
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode


def writes_in(task: Task) -> list[int]:
    """The places of the solution's writes."""
    tools = task.universe.world.program.tools
    return [at for at, call in enumerate(task.solution) if call.name in tools and tools[call.name].writes]
