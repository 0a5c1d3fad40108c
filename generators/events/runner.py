"""Fills a universe's quotas so that a share of the tasks have an event, and each kind is as common as it can be."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.events.drawing import Drawer
from paracosm.generators.events.supplies import Supply
from paracosm.generators.options import WITH_EVENTS
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.resampling.finder import Finder
from paracosm.generators.rng import Rng
from paracosm.generators.routines.runner import Batch, Row, Runner

_TRIES = 40  # The tasks that are drawn for one event, before another kind is tried.


@dataclass(frozen=True)
class _Tally:
    """Of the universes so far, so that what rounding takes from one is given to the next."""

    tasks: Counter[Quota] = field(default_factory=Counter)
    events: Counter[Quota] = field(default_factory=Counter)
    kinds: Counter[str] = field(default_factory=Counter)


class EventRunner:
    """It leaves the tasks without events to a plain runner."""

    def __init__(
        self, plain: Runner, drawer: Drawer, supplies: Sequence[Supply], share: float, leaks: Finder | None = None
    ) -> None:
        """No task may hold a name or a key that `leaks` finds."""
        self._leaks = leaks
        self.context, self._plain, self._drawer, self._share = plain.context, plain, drawer, Fraction(str(share))
        self._supplies: dict[Quota, list[Supply]] = {}
        for supply in supplies:
            for quota in supply.quotas:
                self._supplies.setdefault(quota, []).append(supply)
        self._before = self._after = _Tally()
        self._key: int | None = None
        self._phase = Fraction(0)

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        return {quota: drops + self._drawer.rejects(quota) for quota, drops in self._plain.rejects.items()}

    def fill(self, universe: Universe, wanted: Mapping[Quota, int], key: int, routine: Routine | None = None) -> Batch:
        if self._key is None:  # Without a phase, many small shards would all round the same way.
            self._phase = Fraction(stream_key(key, "phase") % 1000, 1000)
        if key != self._key:  # A universe that is filled again counts once.
            self._key, self._before = key, self._after
        rng, before = Rng("events", str(key)), self._before
        eligible = Counter({quota: count for quota, count in wanted.items() if quota.kind in WITH_EVENTS})
        places = self._places(eligible, rng)
        batch = self._plain.fill(universe, {quota: count - places[quota] for quota, count in wanted.items()}, key)
        taken, rows = {row.identity for row in batch.rows()}, list[Row]()
        kinds, made = before.kinds.copy(), Counter[Quota]()
        # Quotas with little choice go first, so that the others can even things out.
        for quota in sorted(places, key=lambda quota: len(self._supplies[quota])):
            supplies = rng.shuffled(self._supplies[quota])
            while supplies and made[quota] < places[quota]:
                supply = min(supplies, key=lambda each: kinds[each.kind])
                if drawn := self._draw(supply, quota, universe, rng, taken, places[quota] - made[quota]):
                    rows += drawn
                    taken.update(row.identity for row in drawn)
                    kinds[supply.kind] += len(drawn)
                    made[quota] += len(drawn)
                else:
                    supplies.remove(supply)
        short = Counter(batch.short) + (places - made)
        self._after = _Tally(before.tasks + (eligible - short), before.events + made, kinds)
        batch = batch.plus(rows)
        batch.short = dict(short)
        return batch

    def _draw(
        self, supply: Supply, quota: Quota, universe: Universe, rng: Rng, taken: set[int], room: int
    ) -> list[Row]:
        for _ in range(_TRIES):
            rows = self._drawer.draw(supply, quota, universe, rng.below(2**62), _TRIES, taken, room)
            if not (self._leaks and any(self._leaks.among(*row.texts.values()) for row in rows)):
                return rows
        return []

    def _places(self, eligible: Counter[Quota], rng: Rng) -> Counter[Quota]:
        """How many tasks of each quota are to have an event. Each goes to the quota that is furthest behind."""
        tasks, events, places = self._before.tasks + eligible, self._before.events, Counter[Quota]()
        able = rng.shuffled(quota for quota in eligible if quota in self._supplies)
        behind = {quota: float(self._share) * tasks[quota] - events[quota] for quota in able}
        for _ in range(math.floor(self._share * tasks.total() + self._phase) - events.total()):
            if not (able := [quota for quota in able if places[quota] < eligible[quota]]):
                break
            places[max(able, key=lambda quota: behind[quota] - places[quota])] += 1
        return places
