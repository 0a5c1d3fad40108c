"""Fills a universe's quotas of jobs, beside those that the machine fills by itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from paracosm.engine.compiler.linker import Routine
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
from paracosm.generators.routines.context import KINDS
from paracosm.generators.routines.records import RECORD_WORDS, TEXTS
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Batch, Runner
from paracosm.grammar.program import Intent, Job

_DRAWS_BEFORE_ANOTHER_JOB = 25
_MOST_DRAWS = 1_000  # For one task. Each plants records of its own, so more patience wouldn't help.


class JobRunner(Runner):
    def __init__(
        self,
        analysis: WorldAnalysis,
        intents: Mapping[Quota, Sequence[Intent]],
        jobs: Mapping[Quota, Sequence[Job]],
        patience: int,
        setting: RunSettings,
        held: HeldOut,
    ) -> None:
        super().__init__(analysis, intents, patience=patience, setting=setting)
        self._jobs, self._held = jobs, held
        self._job_rejects = {quota: Counter[Reject]() for quota in jobs}

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        return super().rejects | self._job_rejects

    def fill(self, universe: Universe, wanted: Mapping[Quota, int], key: int, routine: Routine | None = None) -> Batch:
        others = {quota: count for quota, count in wanted.items() if quota not in self._jobs}
        empty = Batch(key, np.empty((0, RECORD_WORDS), np.int64), b"", {})
        batch = super().fill(universe, others, key, routine) if self.quotas else empty
        records, texts, end = [], [batch.text], len(batch.text)
        for quota in self._jobs:
            for number in range(count := wanted.get(quota, 0)):
                identity = stream_key(key, quota.level, number) % 2**62
                if (made := self._make(universe, quota, identity)) is None:
                    batch.short[quota] = count - number
                    break
                records.append([KINDS.index(Kind.JOB), 0, 0, identity, quota.level])
                for name in TEXTS:
                    texts.append(made.get(name, "").encode())
                    records[-1].append(end := end + len(texts[-1]))
        return Batch(key, np.vstack([batch.records, *records]), b"".join(texts), batch.short) if records else batch

    def _make(self, universe: Universe, quota: Quota, identity: int) -> dict[str, str] | None:
        jobs = self._jobs[quota]
        for draw in range(min(self.context.patience, _MOST_DRAWS)):
            job = jobs[stream_key(identity, draw // _DRAWS_BEFORE_ANOTHER_JOB, "job") % len(jobs)]
            limits, seed = self._held.limits(job), stream_key(identity, draw) % 2**62
            assert limits
            try:
                return make_job(self, universe, job, LEVELS[quota.level], self._held, limits, seed)
            except Rejected as rejected:
                self._job_rejects[quota][rejected.reason] += 1
        return None
