"""Chooses the tasks and rollouts that a page shows."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path

from paracosm.adapters.evaluation.replay import read_attempts
from paracosm.adapters.report.task_view import Case, Run, case_of
from paracosm.engine.rival_match import match_rivals
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.routines.runner import Runner

MAX_TASKS = 200
MAX_SHARDS = 20  # Each may have a world of its own to compile.
MAX_ROLLOUTS = 4  # Of one task that pass, and as many that fail.


def _scattered(number: int) -> float:
    """From 0 to 1. Multiples of the golden ratio fill that range evenly, and in step with no cycle."""
    return number * 0.6180339887498949 % 1


def spread(total: int, most: int) -> list[int]:
    """One position from each of `most` equal stretches. A fixed stride could meet the same kind of task every time."""
    if total <= most:
        return list(range(total))
    stretches = [(total * at // most, total * (at + 1) // most) for at in range(most)]
    return [start + int((end - start) * _scattered(at)) for at, (start, end) in enumerate(stretches)]


def _starts(dataset: Dataset) -> list[int]:
    return [0, *accumulate(shard.tasks for shard in dataset.described.shards)]


def sample_of(dataset: Dataset) -> list[int]:
    starts = _starts(dataset)
    shards = [range(starts[shard], starts[shard + 1]) for shard in spread(len(starts) - 1, MAX_SHARDS)]
    before = [0, *accumulate(map(len, shards))]
    places = [(bisect_right(before, place) - 1, place) for place in spread(before[-1], MAX_TASKS)]
    return [shards[at][place - before[at]] for at, place in places]


def cases_at(dataset: Dataset, indices: Iterable[int]) -> Iterator[Case]:
    starts = _starts(dataset)
    for shard, group in groupby(sorted(indices), lambda index: bisect_right(starts, index) - 1):
        reader = dataset.reader(shard)
        runner = Runner(analysis_of(reader.world), {})
        for index in group:
            yield case_of(index, reader.tasks.slice(index - starts[shard], 1).to_pylist()[0], reader, runner)


@dataclass
class Rollouts:
    """The counts are of the whole file. `shown` has some rollouts of some tasks, by the task's index."""

    shown: dict[int, list[Run]] = field(default_factory=dict)
    played: Counter[int] = field(default_factory=Counter)
    passed: Counter[int] = field(default_factory=Counter)
    played_by_group: Counter[tuple[str, int]] = field(default_factory=Counter)  # By kind, and hops or a job's level.
    passed_by_group: Counter[tuple[str, int]] = field(default_factory=Counter)
    rivals: Counter[str] = field(default_factory=Counter)  # How many failures match each.
    left_out: Counter[str] = field(default_factory=Counter)
    disagreeing: int = 0


def read_rollouts(dataset: Dataset, path: Path) -> Rollouts:
    found, highest = Rollouts(), 1.0
    for attempt in read_attempts(dataset, path, found.left_out):
        index, task, has_passed = attempt.index, attempt.task, attempt.score.reward == 1
        group, match = (task.kind, task.level or task.hops), None if has_passed else match_rivals(attempt.episode)
        found.rivals.update(f"{task.intent}: {name}" for name in (match.rivals if match else ()))
        found.played[index] += 1
        found.played_by_group[group] += 1
        found.passed[index] += has_passed
        found.passed_by_group[group] += has_passed
        found.disagreeing += attempt.disagrees
        alike = found.passed[index] if has_passed else found.played[index] - found.passed[index]
        # Keeping the tasks that scatter lowest spreads them evenly, in one pass and whatever the order of the lines.
        if alike <= MAX_ROLLOUTS and _scattered(index) < highest:
            run = Run(attempt.calls, attempt.changes, attempt.score, attempt.line, match)
            found.shown.setdefault(index, []).append(run)
        if len(found.shown) > MAX_TASKS:
            dropped = max(found.shown, key=_scattered)
            highest = _scattered(dropped)
            del found.shown[dropped]
    return found
