"""Makes a workflow: a declared one, or a random walk over services. Each step is drawn on the last one's state."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import (
    make_set,
    mix,
    random_below,
    random_between,
    random_item,
    require,
    seed_random,
    zeroed,
)
from paracosm.engine.routines.loops import count_to
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import QuotaState, context, count_reject, leave_workflow, start_draw
from paracosm.generators.routines.workflows import outcomes, step_certificate
from paracosm.generators.routines.workflows.declared import add_declared_steps
from paracosm.generators.routines.workflows.joint_certificate import certify_workflow
from paracosm.generators.routines.workflows.later_steps import added_step, is_last_resort, may_be_undone
from paracosm.generators.routines.workflows.record import write_workflow
from paracosm.generators.routines.workflows.structs import OutcomeCode, StepState, Wanted

_DRAWS_FOR_A_FIRST_STEP = 48
_LINKS_FOR_A_STEP = 32
_LINKS_FOR_A_SPECIAL_STEP = 10  # After these, a plain action will do.
_PICKS = 40
# One workflow in so many tries for each of these.
_CONDITIONAL, _QUESTION = 3, 3
_LINKS_FOR_A_BALANCED_STEP = 24


@routine
def make_workflow(quota: QuotaState) -> None:
    """Add one workflow to a quota, or reject the draw."""
    context.rejects = quota.rejects
    try:
        _walk(quota)
    except (Fault, Rejection) as failure:
        context.failed_walks += 1
        leave_workflow()
        raise failure
    context.failed_walks = 0
    leave_workflow()


@routine
def _walk(quota: QuotaState) -> None:
    seed = random_below(2**53)
    context.steps = []
    starter = random_item(quota.starters)
    for plans in context.intent_tables[starter].plans:
        if plans.services == quota.services and plans.steps == quota.steps and plans.by_hops[quota.hops]:
            seed = add_declared_steps(plans.by_hops[quota.hops], quota, seed)
            break
    else:
        seed = _add_steps_by_type(starter, quota, seed)
    certify_workflow()
    write_workflow(quota, seed)


@routine
def _add_steps_by_type(starter: int, quota: QuotaState, first_seed: int) -> int:
    shares = _share_hops(quota)
    conditional = 0 if random_below(_CONDITIONAL) else random_between(2, quota.steps)
    question = 0 if random_below(_QUESTION) else quota.steps
    seed = _add_first_step(starter, shares[0], first_seed)
    for number in count_to(quota.steps, first=2):
        wanted = Wanted.QUESTION if number == question and number != conditional else Wanted.ACTION
        seed = _add_later_step(quota, wanted, number == conditional, shares[number - 1], seed)
    return seed


@inline
def _share_hops(quota: QuotaState) -> list[int]:
    shares = [0 for _ in count_to(quota.steps)]
    for _ in count_to(quota.hops):
        shares[random_below(quota.steps) * random_below(2)] += 1
    return shares


@inline
def _add_first_step(intent: int, hops: int, seed: int) -> int:
    """Gives the seed to go on with."""
    step, draw = zeroed(StepState), 0
    step.intent, step.position = context.intent_tables[intent], -1
    if step.intent.is_refusable and outcomes.draw_is_forbidden():
        step.outcome = OutcomeCode.FORBIDDEN
    while True:
        draw += 1
        require(draw <= _DRAWS_FOR_A_FIRST_STEP, Reject.NO_LINK)
        seed = mix(seed, draw)
        start_draw(seed)
        try:
            _draw_first_step(step, hops)
        except (Fault, Rejection) as failure:
            count_reject(context.rejects, failure)
        else:
            step_certificate.commit(step)
            return seed


@routine
def _draw_first_step(step: StepState, hops: int) -> None:
    step.candidate = step.intent.draw(step.is_forbidden, hops, None)
    step.intent.plan(step.candidate, step.is_forbidden)
    step_certificate.certify_step(step)


@inline
def _add_later_step(quota: QuotaState, wanted: Wanted, is_conditional: bool, hops: int, seed: int) -> int:
    """Gives the seed to go on with."""
    key, draw = seed, 0
    tried: list[int] = []
    while True:
        draw += 1
        require(draw <= _LINKS_FOR_A_STEP, Reject.NO_LINK)
        seed = mix(seed, draw)
        if draw > _LINKS_FOR_A_SPECIAL_STEP:
            wanted, is_conditional = Wanted.ACTION, False
        is_balanced = draw <= _LINKS_FOR_A_BALANCED_STEP
        require(is_balanced or is_last_resort(), Reject.NO_LINK)
        seed_random(mix(seed, seed))
        step = _choose_link(quota, wanted, is_conditional, hops, is_balanced)
        if step is None:
            require(is_balanced, Reject.NO_LINK)
            is_special = wanted != Wanted.ACTION or is_conditional
            draw = _LINKS_FOR_A_SPECIAL_STEP if is_special else _LINKS_FOR_A_BALANCED_STEP
            continue
        link = mix(mix(outcomes.hash_of_link(step), is_conditional), is_balanced)
        if link in tried:
            continue
        tried.append(link)
        start_draw(seed)
        if added_step(step, quota, key, is_balanced, hops, seed):
            return seed


@routine
def _choose_link(
    quota: QuotaState, wanted: Wanted, is_conditional: bool, hops: int, is_balanced: bool
) -> StepState | None:
    """A step with its source, origin and link. Services are picked evenly, however many intents each has.

    It must not depend on how the earlier steps turned out, since the prompt shows what it chooses.
    """
    steps, step = context.steps, zeroed(StepState)
    services = [earlier.intent.service for earlier in steps]
    make_set(services)
    services_left, steps_left = quota.services - len(services), quota.steps - len(steps)
    # Some step must be done. If the prompt showed which, that one's policies would need no checking.
    is_last_chance = is_balanced and steps_left == 1 and all(may_be_undone(earlier) for earlier in steps)
    for _ in count_to(_PICKS):
        number = len(steps) - 1 if random_below(3) else random_below(len(steps))
        source = steps[number]
        if source.condition is not None or not source.intent.outputs:
            continue
        origin = random_item(source.intent.outputs)
        if source.may_be_blocked and not step_certificate.needs_what_source_needs(origin, source):
            continue  # It would be unclear whether this step is blocked too.
        step.may_be_blocked = source.may_be_blocked or (origin.is_yield and source.intent.is_refusable)
        if is_last_chance and (step.may_be_blocked or is_conditional):
            continue
        if not origin.is_row and any(earlier.origin is origin for earlier in steps):
            continue  # Nobody has three uses for one sum.
        by_service = origin.links[wanted]
        if not by_service or (is_conditional and not origin.conditions):
            continue
        if is_conditional:
            step.condition = random_item(origin.conditions)
        link = random_item(random_item(by_service))
        intent = context.intent_tables[link.intent]
        if not link.wordings[hops != 0] or any(earlier.intent is intent for earlier in steps):
            continue
        if services_left == (steps_left if intent.service in services else 0):
            continue
        step.source, step.source_number, step.origin, step.link = source, number, origin, link
        step.intent, step.position = intent, link.position
        if origin.is_row:
            one, other = random_below(len(link.routes)), random_below(len(link.routes))
            step.route = random_item(link.routes[other if other < one else one])  # Short ones read better.
        return step
    return None
