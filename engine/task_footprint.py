"""What a task's solution writes, which is all that an episode may change. It is found by playing the solution."""

from __future__ import annotations

import array
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.plan import Outcome
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.scoring import (
    goals,
    job_rubric,
    job_state,
    ranked_answers,
    shared_writes,
    value_bounds,
)
from paracosm.engine.vm.episode_memory import UNLIMITED
from paracosm.engine.vm.thread_state import Failure, items_of, machine_list
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.rankings import ranking_of

if TYPE_CHECKING:
    from paracosm.engine.task import Task


class Footprint(NamedTuple):
    """What a solution writes, as lists that the machine can read."""

    cells: array.array[int]  # All that an episode may change.
    ledger: array.array[int]  # What each step writes, if there are several.
    forbidden_calls: str = ""  # As JSON, if only part of the request is allowed.
    bounds: Sequence[value_bounds.Bound] = ()
    orders: Sequence[ranked_answers.Order | None] = ()  # For each fact of the answer, if any is a ranking.


def footprint_of(task: Task) -> Footprint:
    """Plays the solution, and notes what each step writes."""
    cells, ledger = machine_list([]), machine_list([*shared_writes.EMPTY])
    plan, code = task.plan, task.universe.world.code
    is_ranked = plan.question and ranking_of(plan.question.intent)
    if plan.only_step and not plan.writes and not is_ranked:
        return Footprint(cells, ledger)
    episode = task.start()
    episode._restart(UNLIMITED, UNLIMITED)

    def extended(routine: Routine, items: array.array[int], *rest: int, source: str = "") -> array.array[int]:
        try:
            done = episode._journal.run(code, routine, items.buffer_info()[0], *rest, source=source.encode())
        except Failure as failure:
            raise ParacosmError(f"task {task.id} can't be scored: {failure.message}") from None
        return machine_list(done[0].result_list())

    forbidden_calls = ""
    if plan.is_partly_forbidden:
        routine = routine_for(code, goals.write_forbidden_calls, plan.steps[0].intent)
        forbidden_calls = episode._run(routine, source=task.givens).decode()
    for step in plan.steps:
        checkpoint = episode._journal.header.entries
        for call in task.solution[step.calls]:
            if not (result := episode.call(call.name, call.arguments)).ok:
                raise ParacosmError(f"task {task.id} can't be scored: its own {call.name} failed: {result.text}")
        if step.outcome is Outcome.DONE:
            cells = extended(routine_for(code, goals.footprint, step.intent), cells)
            if step.writes:
                # Where something is forbidden, a given may be the very row that must be left alone.
                routine = routine_for(code, goals.with_own_rows, step.intent)
                cells = extended(routine, cells, not plan.declined, source=step.givens)
            if not plan.only_step:
                ledger = extended(routine_for(code, shared_writes.record_writes, step.intent), ledger, checkpoint)
    writers = [step.intent for step in plan.steps if step.writes]
    bounds = value_bounds.bounds_of(code, writers, items_of(cells), episode._run)
    orders = ranked_answers.orders_of(code, plan.question, episode._run) if plan.question else []
    return Footprint(cells, ledger, forbidden_calls, bounds, orders)


def bounds_of_job(task: Task) -> list[value_bounds.Bound]:
    """Carries the work out forwards and backwards, since an agent may take the records in any order."""
    assert task.plan.job
    job, code = task.plan.job.job, task.universe.world.code
    steps = job_rubric.steps_as_json(job, task.steps)
    _, cells, _ = json.loads(task.expectation.removeprefix(steps))
    intents = [*dict.fromkeys(step.intent for step in task.steps if step.outcome is Outcome.DONE)]

    def bounds(is_reversed: bool) -> list[value_bounds.Bound]:
        episode = task.start()
        episode._restart(UNLIMITED, UNLIMITED)
        episode._run(routine_for(code, job_state.carry_out_all, job), is_reversed, source=steps)
        return value_bounds.bounds_of(code, intents, cells, episode._run)

    forwards = bounds(False)
    return forwards and value_bounds.in_any_order(forwards, bounds(True))
