"""Draws the steps of a workflow that an author declared."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import (
    is_rejection,
    mix,
    random_below,
    random_item,
    require,
    seed_random,
    zeroed,
)
from paracosm.engine.routines.loops import count_to
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import QuotaState, context, count_reject, restart, start_draw
from paracosm.generators.routines.workflows import edges, outcomes, step_certificate
from paracosm.generators.routines.workflows.later_steps import added_step, is_last_resort, may_be_undone
from paracosm.generators.routines.workflows.structs import Declared, OutcomeCode, Phrasing, Plan, StepState

_DRAWS_FOR_A_FIRST_STEP, _SEARCHES_FOR_A_FIRST_STEP = 16, 4
_LINKS_FOR_A_STEP = 4
_TRIES_FOR_A_HOP = 2


@routine
def add_declared_steps(plans: list[Plan], quota: QuotaState, first_seed: int) -> int:
    """Follows one of the plans or, if a step can't be drawn, another that starts alike. Gives the next seed."""
    plan = random_item(plans)
    hops = _share_of(plan, quota.hops)
    seed, left = _add_first_step(plan, hops, first_seed), quota.hops - hops
    open_plans, failed = plans, 0
    while len(context.steps) < quota.steps:
        at, seed = len(context.steps), mix(seed, 1)
        seed_random(seed)
        hops = _share_of(plan, left)
        if _added_later_step(plan.steps[at:], quota, hops, seed):
            left, failed = left - hops, 0
            continue
        failed += 1
        open_plans = [each for each in open_plans if each.steps[at] is not plan.steps[at] and _can_go_on(each, left)]
        require(open_plans and failed < _LINKS_FOR_A_STEP, Reject.NO_LINK)
        seed_random(mix(seed, seed))
        plan = random_item(open_plans)
    return seed


@routine
def _can_go_on(plan: Plan, hops: int) -> bool:
    at = len(context.steps)
    for number, step in enumerate(context.steps):
        if plan.steps[number] is not step.declared:
            return False
        if step.condition is not None and any(each.source is step.declared for each in plan.steps[at:]):
            return False
    return hops in plan.hops_from[at]


@routine
def _share_of(plan: Plan, hops: int) -> int:
    """The next step's. A workflow's subject needs a hop most, or it would often go by its id."""
    at = len(context.steps)
    shares = [own for own in plan.hops[at] if hops - own in plan.hops_from[at + 1]]
    for _ in count_to(0 if at else _TRIES_FOR_A_HOP):
        share = random_item(shares)
        if share:
            return share
    return random_item(shares)


@routine
def _add_first_step(plan: Plan, hops: int, first_seed: int) -> int:
    step, seed, draw, searches = _new_step(plan.steps[0]), first_seed, 0, 0
    step.position = -1
    if step.intent.is_refusable and outcomes.draw_is_forbidden():
        step.outcome = OutcomeCode.FORBIDDEN
    _choose_words(step, step.declared.phrasings)
    while True:
        draw += 1
        require(draw <= _DRAWS_FOR_A_FIRST_STEP and searches < _SEARCHES_FOR_A_FIRST_STEP, Reject.NO_LINK)
        seed = mix(seed, draw)
        start_draw(seed)
        try:
            _draw_first_step(step, plan, hops)
        except (Fault, Rejection) as failure:
            count_reject(context.rejects, failure)
            # Each of these stands for many draws of the givens.
            searches += is_rejection(failure, Reject.ALLOWED) or is_rejection(failure, Reject.NO_LINK)
        else:
            step_certificate.commit(step)
            return seed


@routine
def _draw_first_step(step: StepState, plan: Plan, hops: int) -> None:
    """A path from a given must mean the same before its step as after, so later steps' edges can be tried at once."""
    context.plan = plan
    candidate = step.intent.draw(step.is_forbidden, hops, None)
    context.plan, context.told, step.candidate = None, candidate.prompt, candidate
    restart()
    for later in plan.steps:
        if later.source is step.declared and later.origin.is_row and not later.origin.is_yield:
            path = edges.path_from(later.origin, later.origin.value(candidate.givens), later.route)
            step_certificate.check_target_untold(path)
    step.intent.plan(candidate, step.is_forbidden)
    step_certificate.certify_step(step)


@inline
def _new_step(declared: Declared) -> StepState:
    step = zeroed(StepState)
    step.intent, step.declared = context.intent_tables[declared.intent], declared
    step.is_declared, step.extras = True, declared.extras
    return step


@inline
def _choose_words(step: StepState, phrasings: list[Phrasing]) -> None:
    step.phrasing = random_item(phrasings)
    context.phrasing = step.phrasing


@inline
def _fitting_words(step: StepState) -> list[Phrasing]:
    """A pronoun is safe only if no condition, and no other reference, comes between it and what it stands for."""
    declared, before = step.declared, context.steps[-1]
    if step.condition is None and before.condition is None:
        if step.source is before and declared.next_phrasings and random_below(4):
            return declared.next_phrasings
        is_again = before.source is step.source and before.declared.edge == declared.edge
        if is_again and declared.again_phrasings and before.phrasing is not None and not before.phrasing.has_reference:
            return declared.again_phrasings
    return declared.phrasings


@routine
def _added_later_step(rest: list[Declared], quota: QuotaState, hops: int, seed: int) -> bool:
    """A step whose condition can't be drawn is asked for without one."""
    if _may_be_conditional(rest) and random_below(3) and _tried(rest[0], True, quota, hops, mix(seed, 2)):
        return True
    return _tried(rest[0], False, quota, hops, seed)


@inline
def _may_be_conditional(rest: list[Declared]) -> bool:
    """It must not depend on how the earlier steps turned out, since the prompt shows it."""
    if rest[0].condition is None or any(each.source is rest[0] for each in rest):
        return False
    if any(earlier.condition is not None for earlier in context.steps):
        return False
    # Some step must be done. If the prompt showed which, that one's policies would need no checking.
    return not all(may_be_undone(earlier) for earlier in context.steps)


@routine
def _tried(declared: Declared, is_conditional: bool, quota: QuotaState, hops: int, seed: int) -> bool:
    step = _new_step(declared)
    for number, earlier in enumerate(context.steps):
        if earlier.declared is declared.source:
            step.source, step.source_number = earlier, number
    step.origin, step.link, step.route = declared.origin, declared.link, declared.route
    step.position = declared.link.position
    step.may_be_blocked = step.source.may_be_blocked or (step.origin.is_yield and step.source.intent.is_refusable)
    if is_conditional:
        step.condition = declared.condition
    start_draw(seed)
    _choose_words(step, _fitting_words(step))
    return added_step(step, quota, seed, not is_last_resort(), hops, seed)
