"""Makes a workflow: a random walk over services, in which each step is drawn on the state that the last one left."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Fault, Rejection, Value, inline, routine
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
from paracosm.generators.routines.paths import select
from paracosm.generators.routines.sampling.givens import LARGEST_SET
from paracosm.generators.routines.structs import PathNode
from paracosm.generators.routines.workflows import prompt, step_certificate
from paracosm.generators.routines.workflows.joint_certificate import certify_workflow
from paracosm.generators.routines.workflows.record import write_workflow
from paracosm.generators.routines.workflows.structs import OutcomeCode, StepCondition, StepState, Wanted

_DRAWS_FOR_A_STEP = 48
_DRAWS_FOR_A_SPECIAL_STEP = 16  # After these, a plain action will do.
_DRAWS_FOR_A_LINK = 3
_PICKS = 40
# One workflow in so many tries for each of these.
_FORBIDDEN, _CONDITIONAL, _QUESTION = 3, 4, 3


@routine
def make_workflow(quota: QuotaState) -> None:
    """Add one workflow to a quota, or reject the draw."""
    context.rejects = quota.rejects
    try:
        _walk(quota)
    except (Fault, Rejection) as failure:
        leave_workflow()
        raise failure
    leave_workflow()


@routine
def _walk(quota: QuotaState) -> None:
    seed = random_below(2**53)
    context.steps = []
    shares, starter, is_met = _share_hops(quota), random_item(quota.starters), bool(random_below(2))
    forbidden, conditional = _maybe_later_step(_FORBIDDEN, quota), _maybe_later_step(_CONDITIONAL, quota)
    question = 0 if random_below(_QUESTION) else quota.steps
    seed = _add_first_step(starter, shares[0], seed)
    for number in count_to(quota.steps, first=2):
        wanted, is_conditional = Wanted.ACTION, False
        if number == forbidden:
            wanted = Wanted.FORBIDDEN
        elif number == conditional:
            is_conditional = True
        elif number == question:
            wanted = Wanted.QUESTION
        seed = _add_later_step(quota, wanted, is_conditional, is_met, shares[number - 1], seed)
    certify_workflow()
    write_workflow(quota, seed)


@inline
def _share_hops(quota: QuotaState) -> list[int]:
    shares = [0 for _ in count_to(quota.steps)]
    for _ in count_to(quota.hops):
        shares[random_below(quota.steps) * random_below(2)] += 1
    return shares


@inline
def _maybe_later_step(one_in: int, quota: QuotaState) -> int:
    """The number of a step after the first, or 0."""
    return 0 if random_below(one_in) else random_between(2, quota.steps)


@inline
def _add_first_step(intent: int, hops: int, seed: int) -> int:
    """Gives the seed to go on with."""
    draw = 0
    while True:
        draw += 1
        require(draw <= _DRAWS_FOR_A_STEP, Reject.NO_LINK)
        seed = mix(seed, draw)
        start_draw(seed)
        try:
            step = _draw_first_step(intent, hops)
        except (Fault, Rejection) as failure:
            count_reject(context.rejects, failure)
        else:
            step_certificate.commit(step)
            return seed


@routine
def _draw_first_step(intent: int, hops: int) -> StepState:
    step = zeroed(StepState)
    step.intent, step.position = context.intent_tables[intent], -1
    step.candidate = step.intent.draw(False, hops, None)
    step_certificate.certify_step(step)
    return step


@inline
def _add_later_step(quota: QuotaState, wanted: Wanted, is_conditional: bool, is_met: bool, hops: int, seed: int) -> int:
    """Gives the seed to go on with."""
    draw = 0
    step: StepState | None = None
    while True:
        draw += 1
        require(draw <= _DRAWS_FOR_A_STEP, Reject.NO_LINK)
        seed = mix(seed, draw)
        if draw > _DRAWS_FOR_A_SPECIAL_STEP:
            wanted, is_conditional = Wanted.ACTION, False
        # A link is kept for a few draws, or those that seldom fail would crowd out the rest.
        if step is None or wanted != Wanted.ACTION or draw % _DRAWS_FOR_A_LINK == 0:
            seed_random(mix(seed, seed))
            step = _choose_link(quota, wanted, is_conditional, hops)
        if step is None:
            require(wanted != Wanted.ACTION or is_conditional, Reject.NO_LINK)
            draw = _DRAWS_FOR_A_SPECIAL_STEP
            continue
        start_draw(seed)
        try:
            _draw_later_step(step, hops, is_met)
        except (Fault, Rejection) as failure:
            count_reject(context.rejects, failure)
            if not step.is_linked:
                step = None  # The link itself is at fault, so another draw wouldn't help.
        else:
            step_certificate.commit(step)
            return seed


@routine
def _choose_link(quota: QuotaState, wanted: Wanted, is_conditional: bool, hops: int) -> StepState | None:
    """A step with its source, origin and link. Services are picked evenly, however many intents each has."""
    steps, step = context.steps, zeroed(StepState)
    services = [earlier.intent.service for earlier in steps]
    make_set(services)
    services_left, steps_left = quota.services - len(services), quota.steps - len(steps)
    for _ in count_to(_PICKS):
        number = len(steps) - 1 if random_below(3) else random_below(len(steps))
        source = steps[number]
        if not source.is_done or source.condition is not None or not source.intent.outputs:
            continue
        origin = random_item(source.intent.outputs)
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
        step.outcome = OutcomeCode.FORBIDDEN if wanted == Wanted.FORBIDDEN else OutcomeCode.DONE
        return step
    return None


@routine
def _draw_later_step(step: StepState, hops: int, is_met: bool) -> None:
    step_certificate.begin_later_step(step)
    step.phrase, step.value = random_item(step.origin.phrases), step.start
    if step.origin.is_row:
        _follow_route(step)
    context.told = context.said
    step_certificate.check_carried_untold(step)
    if step.condition is not None:
        _draw_limit(step, step.condition, is_met)
    step_certificate.check_phrase(step, context.steps)
    step.is_linked = True
    step.candidate = step.intent.draw(step.is_forbidden, hops, None)
    # `ask_user` gives all that was withheld at once, so it must be about one step.
    if step.candidate.withheld:
        require(not any(earlier.candidate.withheld for earlier in context.steps), Reject.AMBIGUOUS)
    step_certificate.certify_later_step(step)


@inline
def _follow_route(step: StepState) -> None:
    link, rows = step.link, [step.start]
    path = [PathNode(step.origin.key_hop, None, rows)]
    one, other = random_below(len(link.routes)), random_below(len(link.routes))
    for hop in random_item(link.routes[other if other < one else one]):  # Short ones read better.
        require(len(rows) == 1, Reject.NO_PATH)
        rows = select(hop, rows[0], rows)
        path.append(PathNode(hop, None, rows))
    step.path = path
    if link.is_set:
        require(2 <= len(rows) <= LARGEST_SET, Reject.NO_PATH)
        step.value = cast(Value, rows)
    else:
        require(len(rows) == 1, Reject.NO_PATH)
        step.value = rows[0]


@inline
def _draw_limit(step: StepState, condition: StepCondition, is_met: bool) -> None:
    """The limit is as likely above the value as below it, so the words don't tell whether it is met."""
    value, unit, reach = condition.value(step.start), 1, 14
    if condition.unit:
        unit = condition.unit
        reach = value // (2 * unit) + 2
        require(value >= unit, Reject.NO_LINK)
    is_higher = bool(random_below(2))
    distance = random_below(reach) + 1
    step.limit = (value // unit + (-distance if is_higher else distance)) * unit
    require(not condition.unit or step.limit >= 1, Reject.NO_LINK)
    step.is_above = is_higher == is_met
    step.outcome = OutcomeCode.DONE if is_met else OutcomeCode.SKIPPED
    step.clause = prompt.clause(step, condition)
