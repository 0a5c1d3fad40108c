"""`paracosm verify`: checks every task again, from the stored files alone."""

from __future__ import annotations

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from paracosm.engine.kernel.state import Status
from paracosm.engine.workspace import Failure
from paracosm.generators.dataset import Dataset, ShardReader
from paracosm.generators.drops import Drop
from paracosm.generators.facts import Task
from paracosm.generators.kit import kit_of
from paracosm.generators.records import TaskMaker
from paracosm.generators.staging import Staging
from paracosm.generators.workbench import Workbench, kinds_of
from paracosm.grammar.diagnostics import ParacosmError

_SHARDS_WORTH_A_PROCESS = 3
_IGNORE_CTRL_C = (signal.SIGINT, signal.SIG_IGN)  # In workers; the parent stops them.


@dataclass(frozen=True)
class Fault:
    index: int
    id: str
    check: str
    problem: str


def verify(dataset: Dataset, workers: int = 1) -> Iterator[tuple[int, list[Fault]]]:
    """For each shard, the number of its tasks and the faults among them."""
    shards = range(len(dataset.described.shards))
    workers = min(workers, len(shards) // _SHARDS_WORTH_A_PROCESS)
    if workers < 2:
        yield from map(partial(_verify_shard, dataset), shards)
        return
    # Replaying through the public API holds the GIL, so this takes processes.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), signal.signal, _IGNORE_CTRL_C)
    try:
        yield from pool.map(partial(_verify_shard, dataset), shards)
    finally:
        pool.shutdown(cancel_futures=True)


def _verify_shard(dataset: Dataset, shard: int) -> tuple[int, list[Fault]]:
    reader = ShardReader(dataset, shard, TaskMaker(dataset.described.briefing, Staging()))
    bench, faults = Workbench(kit_of(dataset.world), {}), []
    first = sum(each.tasks for each in dataset.described.shards[:shard])
    for index, record in enumerate(reader.tasks.to_pylist(), first):
        try:
            found = check_task(bench, reader.task(record))
        except (ParacosmError, LookupError, TypeError, ValueError) as error:
            found = "readable", f"{type(error).__name__}: {error}"
        faults += [Fault(index, record["id"], *found)] if found else []
    return reader.tasks.num_rows, faults


def check_task(bench: Workbench, task: Task) -> tuple[str, str] | None:
    """The first check that a task fails and how, if it fails one."""
    return _recertify(bench, task) or _replay(task)


def _recertify(bench: Workbench, task: Task) -> tuple[str, str] | None:
    try:
        hops, solution, _ = task.recertify(bench)
    except Failure as failure:
        if failure.status != Status.STOPPED:
            return Drop.REFUSED.check, failure.message
        drop = list(Drop)[failure.detail]
        return drop.check or Drop.REFUSED.check, drop.text
    if hops != task.hops or task.kind not in (["workflow"] if task.graph else kinds_of(task.definition)):
        return "readable", f"it is labelled a {task.kind} of {task.hops} hops, which it isn't"
    return None if solution == task.solution else (Drop.REFUSED.check, "it finishes wrongly")


def _replay(task: Task) -> tuple[str, str] | None:
    """Checks 1 and 2, as a trainer would see them."""
    episode = task.start()
    if episode.score().reward:
        return Drop.FREE.check, Drop.FREE.text
    for call in task.solution:
        if not (result := episode.call(call.name, call.arguments)).ok:
            return Drop.REFUSED.check, f"{call.name} was refused: {result.text}"
    score = episode.score()
    return None if score.reward else (Drop.REFUSED.check, "; ".join(score.reasons))
