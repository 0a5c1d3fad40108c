"""Fresh tasks without end, and with no files."""

from __future__ import annotations

import threading
import warnings
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.engine.world import Name, World, load
from paracosm.generators.dataset.task_loader import TaskMaker
from paracosm.generators.options import MAX_TASKS, Options
from paracosm.generators.pipeline import quotas, shards
from paracosm.generators.pipeline.preparation import prepared
from paracosm.generators.tasks.staging import Staging
from paracosm.generators.tasks.system_prompt import system_prompt_for
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean

_OF_DATASETS = ("tasks", "universes", "environments", "combine")
_SETTINGS = [name for name in [*Options.model_fields, *Staging.model_fields] if name not in _OF_DATASETS]
_FRUITLESS_UNIVERSES = 20


def stream(world: World | Universe | Name | Sequence[Name], *, resample: bool = False, **options: Any) -> Stream:
    """An endless iterator of checked tasks. It takes `generate`'s options that say what the tasks are like."""
    if isinstance(world, Universe) != bool(resample):
        raise ParacosmError("a stream takes your own tables only to resample them: `world.read(DIR), resample=True`")
    if isinstance(world, Universe):
        return Stream(world.world, options, arrow_tables.flattened(world))
    return Stream(world if isinstance(world, World) else load(world), options)


class Stream(Iterator[Task]):
    """Made by `stream`. Threads may share it."""

    def __init__(self, world: World, options: dict[str, Any], source: Universe | None = None) -> None:
        self._source = source
        self._world, self._lock, self._universes = world, threading.Lock(), 0
        self._given: dict[str, Any] = {}
        self._waiting: deque[Task] = deque()
        self.set(**options)

    def set(self, **options: Any) -> None:
        """Change some options, from the next task on. If they are refused, nothing changes."""
        for name in options.keys() - _SETTINGS:
            hint = did_you_mean(name, _SETTINGS, f"choose from {', '.join(_SETTINGS)}")
            raise ParacosmError(f"a stream has no option `{name}`; {hint}")
        with self._lock:
            given = self._given | options
            staging = Staging.checked(**{name: given[name] for name in given.keys() & Staging.model_fields})
            drawing = {name: given[name] for name in given.keys() & Options.model_fields}
            with prepared(self._world, Options.checked(tasks=MAX_TASKS, **drawing), self._source, resample=True) as run:
                runner = run.runner(shards.PATIENCE_WITH_SPARES)
            for loss in run.losses:
                warnings.warn(loss, stacklevel=1)
            program = run.world.program
            self._maker = TaskMaker(
                system_prompt_for(run.world, [*program.intents, *program.jobs]), staging, run.options.hidden
            )
            self._given, self._run, self._runner = given, run, runner
            self._waiting.clear()

    def __next__(self) -> Task:
        with self._lock:
            for _ in range(_FRUITLESS_UNIVERSES):
                if not self._waiting:
                    self._fill()
                if self._waiting:
                    return self._waiting.popleft()
            drops = sum(self._runner.rejects.values(), Counter[Any]())
            raise quotas.unmet("no more tasks could be made", drops, "Ask for other kinds or hops, or a larger size.")

    def _fill(self) -> None:
        run, index = self._run, self._universes
        self._universes += 1
        universe = run.universe(index)
        batch = self._runner.fill(universe, run.plan.wanted_from(index % run.plan.universes), run.key_of(universe))
        if len(batch.records):
            records = shards.task_table(run, [(universe, batch)]).to_pylist()
            self._waiting.extend(self._maker.task(record, universe) for record in records)
