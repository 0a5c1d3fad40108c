"""Draws a later step of a workflow, once its link is chosen."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import (
    is_rejection,
    mix,
    random_item,
    require,
)
from paracosm.engine.routines.loops import count_to
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import QuotaState, context, count_reject, start_draw
from paracosm.generators.routines.paths import hops_in
from paracosm.generators.routines.workflows import decoys, outcomes, step_certificate
from paracosm.generators.routines.workflows.as_if_allowed import check_as_if_allowed
from paracosm.generators.routines.workflows.joint_certificate import check_as_if_done
from paracosm.generators.routines.workflows.structs import StepState

_DRAWS_FOR_A_LINK, _DRAWS_FOR_AN_OUTCOME = 3, 16
# In some worlds, no link could go either way. After so many failures, a step that can only be allowed will do.
_BALANCED_WALKS = 20


@inline
def is_last_resort() -> bool:
    return context.failed_walks >= _BALANCED_WALKS or context.failed_walks >= context.patience // 2


@inline
def may_be_undone(step: StepState) -> bool:
    return step.intent.is_refusable or step.may_be_blocked or step.condition is not None


@routine
def added_step(step: StepState, quota: QuotaState, key: int, is_balanced: bool, hops: int, seed: int) -> bool:
    """Commits the step, or leaves the workflow as it was."""
    try:
        _link_step(step, quota, key, is_balanced)
    except (Fault, Rejection) as failure:
        count_reject(context.rejects, failure)
    else:
        if _found_candidate(step, hops, seed):
            step_certificate.commit(step)
            return True
    if step.is_blocked:
        step_certificate.rebuild()
    return False


@routine
def _link_step(step: StepState, quota: QuotaState, key: int, is_balanced: bool) -> None:
    """Settle what a step takes, and how it is to turn out."""
    if not step.is_declared:
        step_certificate.check_phrase_before_drawing(step)
    step_certificate.begin_later_step(step)
    step.phrase = "it" if step.is_declared else random_item(step.origin.phrases)
    context.told = context.said
    decoys.follow_edge(step)
    step_certificate.check_carried_untold(step)
    step_certificate.check_phrase(step, context.steps)
    outcomes.settle(step, key, is_balanced)
    is_last = len(context.steps) + 1 == quota.steps
    require(not is_last or step.is_done or any(earlier.is_done for earlier in context.steps), Reject.FREE)


@routine
def _found_candidate(step: StepState, hops: int, seed: int) -> bool:
    """A link is kept for a few draws, or those that seldom fail would crowd out the rest."""
    failures = 0
    for draw in count_to(_DRAWS_FOR_AN_OUTCOME):
        start_draw(mix(seed, draw))
        try:
            _draw_later_step(step, hops)
        except (Fault, Rejection) as failure:
            count_reject(context.rejects, failure)
            is_verdict = is_rejection(failure, Reject.ALLOWED) or is_rejection(failure, Reject.FORBIDDEN)
            # A declared step has few others to take its place, and a row with no such reference costs little.
            if not is_verdict and not (step.is_declared and is_rejection(failure, Reject.NO_PATH)):
                failures += 1
        else:
            return True
        if failures == _DRAWS_FOR_A_LINK:
            break
    return False


@routine
def _draw_later_step(step: StepState, hops: int) -> None:
    context.ledger_in_use = context.ledger
    step.candidate = step.intent.draw(step.is_forbidden, hops, None)
    if step.is_declared:
        own = 0
        for reference in step.candidate.references:
            own += 0 if step.takes(reference.given) else hops_in(reference.path)
        require(own == hops, Reject.NO_PATH)
    # `ask_user` gives all that was withheld at once, so it must be about one step.
    if step.candidate.withheld:
        require(not any(earlier.candidate.withheld for earlier in context.steps), Reject.AMBIGUOUS)
    step.intent.plan(step.candidate, step.is_forbidden)
    step_certificate.certify_later_step(step)
    check_as_if_allowed(step)
    if step.condition is not None and not step.is_forbidden and not step.is_blocked:
        check_as_if_done(step)
