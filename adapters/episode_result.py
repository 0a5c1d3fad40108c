"""What the environments and servers share: choosing a task, and reporting on an episode that is over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any

from paracosm.engine.task import Task, TaskEpisode
from paracosm.grammar.diagnostics import ParacosmError


def choose(tasks: Sequence[Task], index: object) -> Task:
    if isinstance(index, bool) or not isinstance(index, Integral) or not 0 <= int(index) < len(tasks):
        raise ParacosmError(f"`task` must be a whole number from 0 to {len(tasks) - 1}")
    return tasks[int(index)]


def is_over(episode: TaskEpisode) -> bool:
    return episode.finished or episode.truncated


def outcome(episode: TaskEpisode, f1: bool) -> dict[str, Any]:
    """For the harness only."""
    return {
        "id": episode.task.id,
        **asdict(episode.score(f1=f1)),
        "finished": episode.finished,
        "truncated": episode.truncated,
        "solution": [asdict(call) for call in episode.task.solution],
    }
