"""Draws tasks from a supply until its event fits one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from typing import Any

from paracosm.engine.events.event import write_events
from paracosm.engine.tools.arguments import encode
from paracosm.engine.universe import Universe
from paracosm.engine.world import World, stream_key
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.conversations.maker import ConversationMaker
from paracosm.generators.dataset.task_loader import TaskMaker
from paracosm.generators.events.supplies import Supply
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.quota_filler import JobMaker
from paracosm.generators.pipeline.mixed_runner import Maker, MixedRunner
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.rng import Rng
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Row, Runner
from paracosm.generators.tasks.staging import Staging
from paracosm.generators.tasks.system_prompt import system_prompt_for

_PATIENCE = 150  # The draws that one task may take, before its event is tried.
_MOST_FAILURES = 4  # In a row, after which the universe is taken to have no more such tasks.


class Drawer:
    """One thread's."""

    def __init__(self, world: World, setting: RunSettings, held: HeldOut) -> None:
        self._analysis, self._setting, self._held = analysis_of(world), setting, held
        self._maker = TaskMaker(system_prompt_for(world, [*world.program.intents, *world.program.jobs]), Staging())
        self._runners: dict[tuple[Supply, Quota], Runner] = {}
        self._misfits: Counter[Quota] = Counter()

    def rejects(self, quota: Quota) -> Counter[Reject]:
        found = (runner.rejects[quota] for (_, each), runner in self._runners.items() if each == quota)
        return sum(found, Counter({Reject.NO_EVENT: self._misfits[quota]})) + Counter()

    def _runner(self, supply: Supply, quota: Quota) -> Runner:
        if (supply, quota) not in self._runners:
            analysis, setting, makers = self._analysis, supply.setting or self._setting, list[Maker]()
            if quota in supply.jobs:
                makers.append(JobMaker(analysis, {quota: supply.jobs[quota]}, self._held))
            if quota in supply.requests:
                makers.append(ConversationMaker(analysis, [quota], supply.requests[quota], setting))
            intents = {} if makers else {quota: supply.intents[quota]}
            self._runners[supply, quota] = MixedRunner(analysis, intents, makers, _PATIENCE, setting)
        return self._runners[supply, quota]

    def draw(
        self,
        supply: Supply,
        quota: Quota,
        universe: Universe,
        key: int,
        tries: int,
        taken: Container[int] = (),
        room: int = 1,
    ) -> list[Row]:
        """A task, perhaps with its twin, or none. `taken` has the identities of the universe's other tasks."""
        runner, count = self._runner(supply, quota), min(room, 1 + supply.has_twins)
        failures = 0
        for number in range(tries):
            own_key = stream_key(key, str(supply.kind), number)
            rows = [*runner.fill(universe, {quota: count}, own_key).rows()]
            if (failures := 0 if rows else failures + 1) == _MOST_FAILURES:
                break
            if not rows or rows[0].identity in taken:
                continue
            if found := [*filter(None, (self._with_event(supply, row, universe, own_key) for row in rows))]:
                return found
            self._misfits[quota] += 1
        return []

    def _with_event(self, supply: Supply, row: Row, universe: Universe, key: int) -> Row | None:
        if not (attached := supply.attach(self._maker.task(_record(row), universe), Rng("event", str(key)))):
            return None
        solution = encode([{"name": call.name, "arguments": call.arguments} for call in attached.solution])
        return row._replace(texts=row.texts | {"solution": solution, "events": write_events([attached.event])})


def _record(row: Row) -> dict[str, Any]:
    """As a dataset would store it."""
    labels = {"id": f"{row.identity:x}", "kind": row.kind.value, "hops": row.hops, "level": row.level}
    return row.texts | labels | {"twin": None, "simulated": False}
