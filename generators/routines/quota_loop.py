"""Fills one universe's quotas with tasks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from paracosm.engine.plan import Kind
from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import (
    free_heap_above,
    is_rejection,
    mix,
    random_item,
    reject,
    seed_random,
    write,
    writing,
)
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens
from paracosm.engine.setups import drop_setup
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import holdout, records
from paracosm.generators.routines.checks.certificate import certify
from paracosm.generators.routines.checks.events import certify_branches
from paracosm.generators.routines.context import (
    KINDS,
    Context,
    HeldOut,
    QuotaState,
    analysis,
    context,
    count_reject,
    enter,
    start_draw,
    stop_if_author_erred,
)
from paracosm.generators.routines.sampling import planting
from paracosm.generators.routines.sampling.guessability import draw_hard_candidate, return_to
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.voice import registers
from paracosm.grammar.checker.events import IMPOSTOR
from paracosm.grammar.program import Intent

_DRAWS_FOR_A_TWIN = 60
_DRAWS_BEFORE_ANOTHER_INTENT = 25
_COIN = -1  # Mixed with a task's seed, it gives a stream that nothing else draws from.


@routine
def fill(state: Context) -> None:
    """A quota is left short once a task has taken more draws than the context's patience."""
    enter(state)
    for quota in context.quotas:
        while quota.wanted and _add_task(quota):
            pass
    drop_setup()


@inline
def _add_task(quota: QuotaState) -> bool:
    make = quota.makers[0]
    for draw in count_to(context.patience):
        drop_setup()
        free_heap_above(context.heap)
        seed = mix(context.key, 0)
        context.key = seed
        if draw % _DRAWS_BEFORE_ANOTHER_INTENT == 1:
            seed_random(mix(seed, seed))
            make = random_item(quota.makers)
        start_draw(seed)
        try:
            make(quota)
        except (Fault, Rejection) as failure:
            count_reject(quota.rejects, failure)
        else:
            return True
    return False


@routine
def make_task(intent: Intent, quota: QuotaState) -> None:
    """Add one task to a quota, or reject the draw."""
    is_refusal, number = quota.kind == KINDS.index(Kind.REFUSAL), analysis.intent_numbers[intent]
    context.rejects = quota.rejects
    if intent.events:
        _make_task_with_events(intent, quota)
        return
    task = draw_task(intent, is_refusal, quota.hops, None)
    if context.held_out is not None:
        _require_wanted_side(context.held_out, number, task)
    if argument_roles.can_be_refused(intent) and is_refusal:
        twin = draw_twin(intent, task, quota.hops)
        return_to(intent, task)
        _write_task(intent, task, quota, False)
        twins = quota.twins
        if twins is not None and twins.wanted:
            return_to(intent, twin)
            _write_task(intent, twin, twins, True)
    else:
        _write_task(intent, task, quota, False)


@inline
def _make_task_with_events(intent: Intent, quota: QuotaState) -> None:
    """The branch is picked when nothing can drop the draw any more, so nothing in the request bears on it."""
    candidate = draw_hard_candidate(intent, False, quota.hops, None)
    registers.dress_task(intent, candidate)
    branches = certify_branches(intent, candidate)
    for task in branches:
        if context.held_out is not None:
            _require_wanted_side(context.held_out, analysis.intent_numbers[intent], task)
    picked = mix(branches[0].seed, _COIN) % len(branches)
    _write_task(intent, branches[picked], quota, False)
    if intent.events[0].kind == IMPOSTOR and quota.wanted:
        twin = branches[1 - picked]
        twin.identity = records.as_identity(mix(twin.identity, _COIN))
        _write_task(intent, twin, quota, True)


@routine
def draw_task(intent: Intent, is_refusal: bool, hops: int, twin_of: Candidate | None) -> Candidate:
    candidate = draw_hard_candidate(intent, is_refusal, hops, twin_of)
    registers.dress_task(intent, candidate)
    certify(intent, candidate, is_refusal)
    return candidate


@inline
def draw_twin(intent: Intent, refusal: Candidate, hops: int) -> Candidate:
    """An allowed task that reads like a refusal."""
    for draw in count_to(_DRAWS_FOR_A_TWIN):
        start_draw(mix(refusal.seed, draw + 1))
        try:
            twin = draw_task(intent, False, hops, refusal)
        except (Fault, Rejection) as failure:
            stop_if_author_erred(failure)
            if is_rejection(failure, Reject.NO_TWIN):
                break
        else:
            return twin
    reject(Reject.NO_TWIN)


@inline
def _name_of(intent: int) -> str:
    return [each.name for each in analysis.intents][intent]


@routine
def _require_wanted_side(held: HeldOut, intent: int, task: Candidate) -> None:
    with writing() as shape:
        write(_name_of(intent))
        records.write_paths(task.references)
    holdout.require_wanted_side(held, holdout.uses_held(held, intent, task), shape)


@inline
def _write_task(intent: Intent, task: Candidate, quota: QuotaState, is_twin: bool) -> None:
    _write(analysis.intent_numbers[intent], partial(records.write_givens, intent), task, quota, is_twin)
    if intent.setup:
        planting.write_planted(intent)
    records.end_text("setup")


@routine
def _write(
    intent: int, write_givens: Callable[[Givens], None], task: Candidate, quota: QuotaState, is_twin: bool
) -> None:
    records.begin_record(quota, is_twin, task.identity)
    records.write_text("intent", _name_of(intent))
    records.write_text("prompt", task.prompt)
    records.write_text("withheld", task.withheld)
    records.write_solution(task.calls, task.finish)
    records.end_text("solution")
    write(_name_of(intent))
    records.write_paths(task.references)
    records.end_text("shape")
    records.write_users(task.users)
    write_givens(task.givens)
    records.end_text("givens")
    records.write_evidence(task)
    records.end_text("evidence")
    records.end_text("graph")
    records.end_text("plan")
