"""Keeps the source's names and keys out of a resampled universe's tasks. A setup could make one by chance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.pipeline.mixed_runner import MixedRunner
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.resampling.finder import Finder
from paracosm.generators.routines.context import KINDS
from paracosm.generators.routines.records import NUMBERS
from paracosm.generators.routines.runner import Batch

_FRUITLESS_ROUNDS = 3
_KIND, _HOPS, _IS_TWIN, _HASH, _LEVEL = map(NUMBERS.index, ("kind", "hops", "is_twin", "hash", "level"))


class _Task(NamedTuple):
    quota: Quota
    numbers: list[int]
    texts: list[bytes]


class FilteringRunner(MixedRunner):
    """Drops each task that holds one, with its twin, and draws another."""

    def __init__(self, leaks: Finder, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._leaks, self._dropped = leaks, Counter[Quota]()

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        counted = super().rejects.items()
        return {quota: drops + Counter({Reject.SOURCE_NAME: self._dropped[quota]}) for quota, drops in counted}

    def fill(self, universe: Universe, wanted: Mapping[Quota, int], key: int, routine: Routine | None = None) -> Batch:
        lacking, short, kept = +Counter(wanted), Counter[Quota](), list[_Task]()
        seen, fruitless, own_key = set[int](), 0, key
        while lacking and fruitless < _FRUITLESS_ROUNDS:
            batch = super().fill(universe, lacking, own_key, routine)
            short.update(batch.short)
            made, lacking, before = lacking - Counter(batch.short), Counter(), len(kept)
            for twins in self._with_twins(batch, made):
                is_leak = bool(self._leaks.among(*(text.decode() for task in twins for text in task.texts)))
                self._dropped[twins[0].quota] += is_leak
                if is_leak or not seen.isdisjoint(task.numbers[_HASH] for task in twins):
                    lacking.update(task.quota for task in twins)
                else:
                    kept += twins
            seen.update(task.numbers[_HASH] for task in kept[before:])
            fruitless, own_key = fruitless + (len(kept) == before), stream_key(own_key, "again")
        if not kept:
            return Batch(key, Batch.empty(key).records, b"", dict(short + lacking))
        ends = np.cumsum([len(text) for task in kept for text in task.texts]).reshape(len(kept), -1)
        records = np.hstack([np.array([task.numbers for task in kept], np.int64), ends])
        return Batch(key, records, b"".join(text for task in kept for text in task.texts), dict(short + lacking))

    def _with_twins(self, batch: Batch, made: Counter[Quota]) -> list[list[_Task]]:
        """A record doesn't name its quota, but the machine fills them in order, and a twin follows its refusal."""
        records = batch.records.tolist()
        drawn = made - Counter(Quota(Kind.ACTION, record[_HOPS]) for record in records if record[_IS_TWIN])
        quotas: Iterator[Quota] = chain.from_iterable(repeat(quota, drawn[quota]) for quota in self.quotas)
        found, start = list[list[_Task]](), 0
        for record in records:
            ends = record[len(NUMBERS) :]
            texts, start = [batch.text[a:b] for a, b in zip([start, *ends], ends, strict=False)], ends[-1]
            if record[_IS_TWIN]:
                found[-1].append(_Task(Quota(Kind.ACTION, record[_HOPS]), record[: len(NUMBERS)], texts))
            else:
                quota = Quota(KINDS[record[_KIND]], 0, level=record[_LEVEL]) if record[_LEVEL] else next(quotas)
                found.append([_Task(quota, record[: len(NUMBERS)], texts)])
        return found
