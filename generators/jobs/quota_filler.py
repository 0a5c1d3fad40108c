"""Fills a universe's quotas of jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.jobs.history import Rejected
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.jobs.maker import make_job
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Row, Runner
from paracosm.grammar.program import Job

_DRAWS_BEFORE_ANOTHER_JOB = 25
_MOST_DRAWS = 1_000  # For one task. Each plants records of its own, so more patience wouldn't help.


class JobMaker:
    def __init__(self, analysis: WorldAnalysis, jobs: Mapping[Quota, Sequence[Job]], held: HeldOut) -> None:
        self.quotas, self._jobs, self._held = [*jobs], jobs, held
        self.rejects = {quota: Counter[Reject]() for quota in jobs}
        self._runner = Runner(analysis, {})

    def make(self, universe: Universe, wanted: Mapping[Quota, int], key: int, patience: int) -> Iterator[Row]:
        for quota in self.quotas:
            for number in range(wanted.get(quota, 0)):
                identity = stream_key(key, quota.level, number) % 2**62
                if (texts := self._make_one(universe, quota, identity, patience)) is None:
                    break
                yield Row(Kind.JOB, quota.level, identity, texts)

    def _make_one(self, universe: Universe, quota: Quota, identity: int, patience: int) -> dict[str, str] | None:
        jobs = self._jobs[quota]
        for draw in range(min(patience, _MOST_DRAWS)):
            job = jobs[stream_key(identity, draw // _DRAWS_BEFORE_ANOTHER_JOB, "job") % len(jobs)]
            limits, seed = self._held.limits(job), stream_key(identity, draw) % 2**62
            assert limits
            try:
                return make_job(self._runner, universe, job, LEVELS[quota.level], self._held, limits, seed)
            except Rejected as rejected:
                self.rejects[quota][rejected.reason] += 1
        return None
