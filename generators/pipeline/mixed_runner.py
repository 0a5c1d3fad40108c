"""Fills the quotas whose tasks Python puts together, beside those that the machine fills by itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.universe import Universe
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Batch, Row, Runner
from paracosm.grammar.program import Intent


class Maker(Protocol):
    @property
    def quotas(self) -> Sequence[Quota]: ...

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]: ...

    def make(self, universe: Universe, wanted: Mapping[Quota, int], key: int, patience: int) -> Iterator[Row]: ...


class MixedRunner(Runner):
    def __init__(
        self,
        analysis: WorldAnalysis,
        intents: Mapping[Quota, Sequence[Intent]],
        makers: Sequence[Maker],
        patience: int,
        setting: RunSettings,
    ) -> None:
        super().__init__(analysis, intents, patience=patience, setting=setting)
        self._makers = makers

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        return super().rejects | {quota: drops for maker in self._makers for quota, drops in maker.rejects.items()}

    def fill(self, universe: Universe, wanted: Mapping[Quota, int], key: int, routine: Routine | None = None) -> Batch:
        plain = {quota: count for quota, count in wanted.items() if not quota.level}
        batch = super().fill(universe, plain, key, routine) if self.quotas else Batch.empty(key)
        for maker in self._makers:
            own = Counter({quota: wanted.get(quota, 0) for quota in maker.quotas})
            rows = [*maker.make(universe, own, key, self.context.patience)]
            batch = batch.plus(rows)
            batch.short |= own - Counter(Quota(row.kind, 0, level=row.level) for row in rows)
        return batch
