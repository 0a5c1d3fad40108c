"""A workflow with a forbidden step must be one that could have been drawn with that step allowed.

Nobody can be invited to a cancelled event. So "cancel the event, then invite Ann to it" would mean "decline".
"""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import refuel, require
from paracosm.engine.scoring import shared_writes
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import context, restart
from paracosm.generators.routines.workflows import decoys
from paracosm.generators.routines.workflows.step_certificate import build_on
from paracosm.generators.routines.workflows.structs import StepState


@routine
def check_as_if_allowed(step: StepState) -> None:
    """Before a later step is committed."""
    if step.is_blocked or not any(_could_clash(earlier, step) for earlier in context.steps):
        return
    context.floor, context.ledger_in_use = 0, None
    restart()
    refuel()
    is_possible = True
    try:
        _do_all(step)
    except (Fault, Rejection):
        is_possible = False
    decoys.return_to(step)
    require(is_possible, Reject.CLASH)


@inline
def _could_clash(earlier: StepState, step: StepState) -> bool:
    if earlier.is_skipped or not (earlier.is_forbidden or step.is_forbidden):
        return False
    return earlier.intent.number in step.intent.disturbed_by or step.intent.number in earlier.intent.disturbed_by


@routine
def _do_all(last: StepState) -> None:
    steps = [step for step in context.steps if not step.is_skipped]
    steps.append(last)
    context.allowed, context.ledger = cast(list[int], ()), cast(list[int], shared_writes.EMPTY)
    for step in steps:
        restart()
        step.intent.check_conditions(step.candidate.givens)
        step.intent.play(step.candidate.givens)
        build_on(step, is_written=True)
    context.ledger_in_use = context.ledger
    restart()
    for step in steps:
        require(not step.intent.missed_goals(step.candidate.givens, False), Reject.CLASH)
