"""Chooses the tasks and rollouts that a page shows."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, groupby
from pathlib import Path

from paracosm.adapters.evaluation.replay import read_attempts
from paracosm.adapters.report.runs import Rollout, rollout_of, solved
from paracosm.adapters.report.task_view import Case, case_of
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.routines.runner import Runner

MAX_TASKS = 200
MAX_SHARDS = 20  # Each may have a world of its own to compile.
MAX_FAILURES = 2_000
MAX_PASSES = 4  # Of one task.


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
    """The counts are of the whole file. `shown` has the rollouts that the page holds, by the task's index."""

    shown: dict[int, list[Rollout]] = field(default_factory=dict)
    played: Counter[int] = field(default_factory=Counter)
    passed: Counter[int] = field(default_factory=Counter)
    played_by_group: Counter[tuple[str, int]] = field(default_factory=Counter)  # By kind, and hops or a job's level.
    passed_by_group: Counter[tuple[str, int]] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)
    rivals: Counter[str] = field(default_factory=Counter)  # How many failures match each.
    left_out: Counter[str] = field(default_factory=Counter)
    disagreeing: int = 0

    @property
    def failures_shown(self) -> int:
        return sum(bool(each.explanation) for rollouts in self.shown.values() for each in rollouts)


class _Failures:
    """All of them, up to the limit. Past it the commonest cause gives way, so that a rare one is never lost."""

    def __init__(self) -> None:
        self.by_cause: dict[str, list[tuple[int, Rollout]]] = defaultdict(list)

    def make_room(self, cause: str) -> bool:
        if sum(map(len, self.by_cause.values())) < MAX_FAILURES:
            return True
        commonest = max(self.by_cause.values(), key=len)
        if has_room := len(self.by_cause[cause]) + 1 < len(commonest):
            commonest.pop()
        return has_room


class _Passes:
    """Keeping the tasks that scatter lowest spreads them evenly, in one pass and whatever the order of the lines.

    It keeps more tasks than a page samples, since any of them may turn out to have a failure too.
    """

    def __init__(self) -> None:
        self.by_task: dict[int, list[Rollout]] = defaultdict(list)
        self._highest = 1.0

    def make_room(self, index: int) -> bool:
        if index not in self.by_task and _scattered(index) < self._highest and len(self.by_task) >= MAX_FAILURES:
            dropped = max([index, *self.by_task], key=_scattered)
            self._highest = _scattered(dropped)
            self.by_task.pop(dropped, None)
        return _scattered(index) < self._highest and len(self.by_task[index]) < MAX_PASSES


def read_rollouts(dataset: Dataset, path: Path) -> Rollouts:
    found, failures, passes, solution_of = Rollouts(), _Failures(), _Passes(), lru_cache(256)(solved)
    for attempt in read_attempts(dataset, path, found.left_out):
        index, task, has_passed = attempt.index, attempt.task, attempt.score.reward == 1
        group = task.kind, task.level or task.hops
        found.played[index] += 1
        found.played_by_group[group] += 1
        found.passed[index] += has_passed
        found.passed_by_group[group] += has_passed
        found.disagreeing += attempt.disagrees
        if has_passed:
            if passes.make_room(index):
                passes.by_task[index].append(rollout_of(attempt, solution_of(task)))
            continue
        rollout = rollout_of(attempt, solution_of(task))
        why = rollout.explanation
        assert why
        found.causes[why.cause] += 1
        found.rivals.update(f"{task.intent}: {name}" for name in (why.match.rivals if why.match else ()))
        if failures.make_room(why.cause):
            failures.by_cause[why.cause].append((index, rollout))
    for index, rollout in sorted(chain(*failures.by_cause.values()), key=lambda pair: pair[1].line):
        found.shown.setdefault(index, []).append(rollout)
    others = sorted(passes.by_task.keys() - found.shown.keys(), key=_scattered)
    for index in [*found.shown, *others[:MAX_TASKS]]:
        found.shown[index] = found.shown.get(index, []) + passes.by_task[index]
    return found
