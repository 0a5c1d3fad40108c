"""`paracosm verify`: checks every task again, from the stored files alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from paracosm.engine.events.mishap_episode import mishap_of
from paracosm.engine.plan import Kind
from paracosm.engine.task import Task
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.provenance import recertify
from paracosm.generators.dataset.reader import Dataset, ShardReader
from paracosm.generators.events.certificate import fault_of
from paracosm.generators.pipeline.process_pool import in_processes
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Runner, kinds_of
from paracosm.generators.tasks import prompt_fidelity
from paracosm.grammar.diagnostics import ParacosmError

_TASKS_WORTH_A_PROCESS = 15_000
_TASKS_IN_A_RUN = 5_000


@dataclass(frozen=True)
class Fault:
    index: int
    id: str
    check: str
    problem: str


def verify(dataset: Dataset, workers: int = 1) -> Iterator[tuple[int, list[Fault]]]:
    """For each run of shards, the number of its tasks and the faults among them."""
    runs: dict[tuple[int, int], list[tuple[int, int]]] = {}
    first = 0
    for number, shard in enumerate(dataset.described.shards):
        runs.setdefault((shard.combination, first // _TASKS_IN_A_RUN), []).append((number, first))
        first += shard.tasks
    # Replaying through the public API holds the GIL, so this takes processes.
    worth = len(dataset) // _TASKS_WORTH_A_PROCESS + len(dataset.described.combinations) // 4
    return in_processes(min(workers, worth), _verify_run, dataset, list(runs.values()))


def _verify_run(dataset: Dataset, run: list[tuple[int, int]]) -> tuple[int, list[Fault]]:
    faults = [fault for shard, first in run for fault in _verify_shard(ShardReader(dataset, shard, False), first)]
    return sum(dataset.described.shards[shard].tasks for shard, _ in run), faults


def _verify_shard(reader: ShardReader, first: int) -> list[Fault]:
    runner, faults = Runner(analysis_of(reader.world), {}), []
    for index, record in enumerate(reader.tasks.to_pylist(), first):
        try:
            found = check_task(runner, reader.task(record)) or _check_paraphrase(record)
        except (ParacosmError, LookupError, TypeError, ValueError) as error:
            found = "readable", f"{type(error).__name__}: {error}"
        faults += [Fault(index, record["id"], *found)] if found else []
    return faults


def _check_paraphrase(record: dict[str, Any]) -> tuple[str, str] | None:
    original = record.get("original_prompt")
    if original and not prompt_fidelity.is_faithful(original, record["prompt"], record["kind"], record["solution"]):
        return "readable", "its prompt doesn't say what its original did"
    return None


def check_task(runner: Runner, task: Task) -> tuple[str, str] | None:
    """The first check that a task fails and how, if it fails one."""
    if task.undisturbed:
        return check_task(runner, task.undisturbed) or _check_mishap(runner, task, task.undisturbed)
    return _recertify(runner, task) or _replay(task) or _play_rivals(task)


def _check_mishap(runner: Runner, task: Task, plain: Task) -> tuple[str, str] | None:
    mishap = mishap_of(task)
    if not task.stage and task.solution != mishap.solution(plain, task.events[0].branch):
        return Reject.REFUSED.check, "its solution isn't that of its event's branch"
    return (check_task(runner, mishap.after_losing(plain)) if mishap.outrun else None) or fault_of(plain, mishap)


def _recertify(runner: Runner, task: Task) -> tuple[str, str] | None:
    try:
        hops, solution, _ = recertify(task, runner)
    except Failure as failure:
        if failure.status != Status.STOPPED:
            return Reject.REFUSED.check, failure.message
        drop = list(Reject)[failure.detail]
        return drop.check or Reject.REFUSED.check, drop.text
    step = task.plan.only_step
    if hops != task.hops or not (task.level or task.plan.kind in (kinds_of(step.intent) if step else [Kind.WORKFLOW])):
        return "readable", f"it is labelled a {task.kind} of {task.hops} hops, which it isn't"
    return None if solution == task.solution else (Reject.REFUSED.check, "it finishes wrongly")


def _replay(task: Task) -> tuple[str, str] | None:
    """Checks 1 and 2, as a trainer would see them."""
    episode = task.start()
    if episode.score().reward:
        return Reject.FREE.check, Reject.FREE.text
    for call in task.solution:
        if not (result := episode.call(call.name, call.arguments)).ok:
            return Reject.REFUSED.check, f"{call.name} was refused: {result.text}"
    score = episode.score()
    return None if score.reward else (Reject.REFUSED.check, "; ".join(score.reasons))


def _play_rivals(task: Task) -> tuple[str, str] | None:
    """A job's certificate has played its own."""
    for rival in task.rivals if task.plan.script or task.events else ():
        episode = task.start()
        for call in rival.calls:
            episode.call(call.name, call.arguments)
        if episode.score().reward:
            return Reject.NO_DECIDING_ROW.check, f"the rival `{rival.name}` scores"
    return None
