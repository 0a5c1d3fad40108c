"""Settles whether a later step is done, forbidden or skipped, so that its words don't tell which.

The earlier steps have fixed what its edge carries, so often the outcome can't be chosen: the link can only be kept or
dropped. Each link's lot is drawn from a seed of its own, since trying until it is kept would undo the balance.
"""

from __future__ import annotations

from enum import IntEnum

from paracosm.engine.routines.definitions import Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import hash_of, mix, random_below, random_between, require, seed_random
from paracosm.engine.routines.loops import count_to
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import context, restart
from paracosm.generators.routines.workflows import decoys, prompt
from paracosm.generators.routines.workflows.structs import OutcomeCode, StepCondition, StepState

_ALLOWED_TO_A_FORBIDDEN = 3  # Among the steps that a policy could forbid.
_DRAWS_FOR_A_VERDICT = 4
_CHAINED_DECOYS, _DECOYS = 4, 8
_ROUND = (5, 10, 50, 100)  # People set round limits, so the last of these that fits is used.


class _Verdicts(IntEnum):
    """What the policies were seen to make of a step, given what it takes."""

    NONE = 0
    ALLOWED = 1
    FORBIDDEN = 2
    BOTH = 3


@inline
def draw_is_forbidden() -> bool:
    return not random_below(_ALLOWED_TO_A_FORBIDDEN + 1)


@inline
def _hash_of_origin(step: StepState) -> int:
    return mix(step.source_number, hash_of(step.origin.name))


@routine
def hash_of_link(step: StepState) -> int:
    hashed = mix(mix(_hash_of_origin(step), step.intent.number), step.position)
    if step.origin.is_row:
        for hop in step.route:
            hashed = mix(hashed, hop)
    return hashed


@routine
def settle(step: StepState, key: int, is_balanced: bool) -> None:
    """Rejects the link, or sets the outcome and any condition's limit."""
    may_be_forbidden = step.intent.is_refusable and is_balanced
    context.values_seed = mix(key, hash_of_link(step))
    seed_random(context.values_seed)
    if may_be_forbidden and _is_forbidden(step):
        require(not step.is_blocked, Reject.FORBIDDEN)  # It would be unclear whether to decline it.
        step.outcome = OutcomeCode.FORBIDDEN
    condition = step.condition
    if condition is not None:
        seed_random(mix(mix(key, _hash_of_origin(step)), hash_of(condition.heading)))
        is_over = _draw_limit(step, condition)
        # Half are met. A forbidden step's always is, for it too would leave it unclear whether to decline.
        seed_random(mix(key, 0))
        is_met = step.is_forbidden or not random_below(_ALLOWED_TO_A_FORBIDDEN if may_be_forbidden else 2)
        if step.is_declared and not may_be_forbidden:
            is_met = is_over == step.declared.is_above  # The value is as likely to be over its limit as under it.
        step.is_above = is_over == is_met
        require(not step.is_declared or step.is_above == step.declared.is_above, Reject.NO_LINK)
        step.clause = prompt.clause(step, condition)
        if not is_met:
            step.outcome = OutcomeCode.SKIPPED
    if step.is_blocked:
        step.outcome = OutcomeCode.SKIPPED


@inline
def _is_forbidden(step: StepState) -> bool:
    """If what the step takes decides, it is one of a group with its decoys, which is thinned to the right odds."""
    own = _verdicts(step)
    require(own != _Verdicts.NONE, Reject.NO_GIVEN)
    if own == _Verdicts.BOTH:
        return draw_is_forbidden()
    is_forbidden = own == _Verdicts.FORBIDDEN
    allowed, forbidden = 1 - is_forbidden, 0 + is_forbidden
    for draw in count_to(_DECOYS):
        decoy = decoys.draw_decoy(step, draw <= _CHAINED_DECOYS)
        if decoy is None:
            continue
        try:
            decoys.follow_edge(decoy)
        except (Fault, Rejection):
            continue
        found = _verdicts(step)
        allowed += found == _Verdicts.ALLOWED
        forbidden += found == _Verdicts.FORBIDDEN
        if allowed + forbidden > _ALLOWED_TO_A_FORBIDDEN:
            break
    decoys.return_to(step)
    due = forbidden * _ALLOWED_TO_A_FORBIDDEN
    require(random_below(due) < allowed if is_forbidden else random_below(allowed) < due, Reject.NO_LINK)
    return is_forbidden


@routine
def _verdicts(step: StepState) -> int:
    """With what the context's step takes, which may be a decoy."""
    is_allowed, is_forbidden = False, False
    for _ in count_to(_DRAWS_FOR_A_VERDICT if step.intent.drawn_givens > 1 else 1):
        try:
            was_forbidden = _play_once(step)
        except (Fault, Rejection):
            continue
        if was_forbidden:
            is_forbidden = True
        else:
            is_allowed = True
        if is_allowed and is_forbidden:
            break
    restart()
    return is_allowed * _Verdicts.ALLOWED + is_forbidden * _Verdicts.FORBIDDEN


@routine
def _play_once(step: StepState) -> bool:
    return step.intent.play(step.intent.draw_givens())


@inline
def _draw_limit(step: StepState, condition: StepCondition) -> bool:
    """Between the value and a decoy's, so that either could be the real one. Gives whether the value is over it."""
    value, unit = condition.value(step.start), condition.unit
    other = value
    for draw in count_to(_DECOYS):
        decoy = decoys.draw_decoy(step, draw <= _CHAINED_DECOYS)
        if decoy is None:
            continue
        try:
            other = _tested_if_linked(decoy, step, condition)
        except (Fault, Rejection):
            continue
        break
    decoys.return_to(step)
    is_over = value > other
    least, most = (other if is_over else value) // unit + 1, ((value if is_over else other) - 1) // unit
    require(least <= most, Reject.TIED)
    step.limit = random_between(least, most) * unit
    if step.is_declared and condition.is_round:
        for multiple in _ROUND:
            if least > 0 and (least - 1) // multiple < most // multiple:
                step.limit = random_between((least - 1) // multiple + 1, most // multiple) * multiple * unit
    return is_over


@routine
def _tested_if_linked(decoy: StepState, step: StepState, condition: StepCondition) -> Value:
    """The real value is one from which the step can be drawn, so the decoy's must be too."""
    value = condition.value(decoy.start)
    decoys.follow_edge(decoy)
    _play_once(step)
    return value
