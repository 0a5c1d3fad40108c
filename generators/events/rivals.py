"""Plausible wrong ways to meet an event. Each is listed only in the branches in which it is wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from paracosm.engine.events.event import EventKind
from paracosm.engine.events.mishap import APPLIED, TAKEN
from paracosm.engine.events.mishap_episode import mishap_of
from paracosm.engine.task import Call, Rival, Task

BLIND_RETRY = "blind retry"


def reward_of(task: Task, calls: Iterable[Call]) -> float:
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode.score().reward


def _of_lost_reply(task: Task) -> list[Rival]:
    plain, mishap = task.unstaged.solution, mishap_of(task)
    if task.events[0].branch == APPLIED:
        return [Rival(BLIND_RETRY, [*plain[: mishap.position + 1], *mishap.rest])]
    return [Rival("never retrying", plain)]


def _of_race(task: Task) -> list[Rival]:
    plain, mishap = task.unstaged.solution, mishap_of(task)
    assert mishap.outrun
    tried, ignoring = plain[: mishap.position + 1], Rival("ignoring the conflict", plain)
    if task.events[0].branch == TAKEN:
        return [Rival(BLIND_RETRY, [*tried, *mishap.rest]), ignoring]
    return [Rival("next best without looking", [*tried, *mishap.outrun.rest]), ignoring]


RIVALS: dict[str, Callable[[Task], list[Rival]]] = {EventKind.LOST_REPLY: _of_lost_reply, EventKind.RACE: _of_race}


def rivals_of(task: Task) -> list[Rival]:
    """Of a task that isn't staged."""
    return [rival for kind in dict.fromkeys(event.kind for event in task.events) for rival in RIVALS[kind](task)]
