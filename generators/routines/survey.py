"""Draws for an intent's author to read: how each of many turns out, and the trail of one."""

from __future__ import annotations

from paracosm.engine.plan import Kind
from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import brackets, free_heap_above, mix, random_item, status_of, write, writing
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, write_json
from paracosm.engine.setups import drop_setup
from paracosm.generators.analysis import argument_roles
from paracosm.generators.routines.checks.events import certify_branches
from paracosm.generators.routines.context import (
    KINDS,
    Context,
    analysis,
    context,
    enter,
    reason_for,
    restart,
    start_draw,
)
from paracosm.generators.routines.quota_loop import draw_task, draw_twin
from paracosm.generators.routines.sampling.first_write import branch_of
from paracosm.generators.routines.sampling.givens import draw_givens
from paracosm.generators.routines.sampling.guessability import draw_hard_candidate, return_to
from paracosm.generators.routines.sampling.verdicts import is_forbidden
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.trail import write_givens
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import branches


@routine
def survey(intent: Intent, state: Context) -> None:
    """Draws for the first quota until it is full, or the patience is used up.

    Each draw writes a line: `[seed, what it first drew, the reason for dropping it, what it kept, its finish]`.
    """
    enter(state)
    quota = context.quotas[0]
    for _ in count_to(context.patience):
        seed = mix(context.key, 0)
        context.key = seed
        _begin(seed)
        try:
            first = _first_drawn(intent)
        except (Fault, Rejection):
            write(f"[{seed},null,")
        else:
            write(f"[{seed},{first},")
        _begin(seed)
        try:
            task = _draw(intent)
        except (Fault, Rejection) as failure:
            write(f"{reason_for(failure)},null,null]\n")
        else:
            context.users = task.users
            write(f"null,{_described(intent, task.givens)},{task.finish}]\n")
            quota.wanted -= 1
        if not quota.wanted:
            break
    drop_setup()


@routine
def trace(intent: Intent, state: Context) -> None:
    """Makes again the draw whose seed is the context's key.

    Writes `[its status, the reason for dropping it, the calls planned so far, its marks]`.
    """
    enter(state)
    _begin(context.key)
    context.trail, context.calls = [], []
    try:
        _draw(intent)
    except (Fault, Rejection) as failure:
        write(f"[{status_of(failure)},{reason_for(failure)},")
    else:
        write("[0,null,")
    write_json(context.calls, analysis.calls)
    write(",")
    with brackets("[]"):
        for entry in context.trail:
            write(f"{entry},")
    write("]")


@inline
def _begin(seed: int) -> None:
    drop_setup()
    free_heap_above(context.heap)
    start_draw(seed)


@inline
def _wants_a_refusal() -> bool:
    return context.quotas[0].kind == KINDS.index(Kind.REFUSAL)


@routine
def _draw(intent: Intent) -> Candidate:
    quota = context.quotas[0]
    context.rejects = quota.rejects
    if intent.events:
        return random_item(certify_branches(intent, draw_hard_candidate(intent, False, quota.hops, None)))
    task = draw_task(intent, _wants_a_refusal(), quota.hops, None)
    if argument_roles.can_be_refused(intent) and _wants_a_refusal():
        draw_twin(intent, task, quota.hops)
        return_to(intent, task)
    return task


@routine
def _first_drawn(intent: Intent) -> str:
    """Or null, if a policy makes it a request of the other kind."""
    givens = draw_givens(intent)
    if argument_roles.can_be_refused(intent) and _is_other_kind(intent, givens):
        return "null"
    return _described(intent, givens)


@inline
def _is_other_kind(intent: Intent, givens: Givens) -> bool:
    try:
        is_refusal = _is_forbidden(intent, givens)
    except Fault:
        return _wants_a_refusal()
    return is_refusal != _wants_a_refusal()


@routine
def _is_forbidden(intent: Intent, givens: Givens) -> bool:
    return is_forbidden(intent, givens)


@routine
def _described(intent: Intent, givens: Givens) -> str:
    """`[givens, branch]`. The branch is null if `solve` has none, or fails before it takes one."""
    restart()
    with writing() as values:
        write_givens(intent, givens, len(intent.givens))
    if branches(intent):
        try:
            branch = branch_of(intent, givens)
        except Fault:
            return f"[[{values}],null]"
        return f"[[{values}],{branch}]"
    return f"[[{values}],null]"
