"""The checks on a whole workflow, once each step has passed its own."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import checkpoint, reject, require
from paracosm.engine.scoring.goals import strays, violation
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.certificate import tell
from paracosm.generators.routines.context import context, restart
from paracosm.generators.routines.workflows.step_certificate import (
    check_condition,
    check_untold,
    require_same_meaning,
    send,
)
from paracosm.generators.routines.workflows.step_routines import check_path_again
from paracosm.generators.routines.workflows.structs import StepState


@routine
def certify_workflow() -> None:
    """After the last step is committed."""
    require(any(step.is_done for step in context.steps), Reject.FREE)
    context.ledger_in_use = context.ledger
    restart()
    _check_outcome()
    _check_tightness()


@routine
def _check_outcome() -> None:
    """The state scores. Yields are worked out again when an episode is scored, so they must be as they were."""
    require(not violation(), Reject.CLASH)
    for step in context.steps:
        require(not step.is_done or not step.intent.missed_goals(step.candidate.givens, False), Reject.CLASH)
        if step.is_later and not step.is_blocked:
            origin = step.origin
            again = origin.value(step.source.candidate.givens)
            require(origin.words(again) == origin.words(step.start), Reject.CLASH)


@inline
def check_as_if_done(step: StepState) -> None:
    """Before a conditional step is committed. If only those that are done could clash, more would be skipped."""
    restart()
    step.intent.send(step.candidate.calls)
    _check_outcome()


@inline
def _go_to_start() -> None:
    context.floor = 0
    restart()


@inline
def replay() -> None:
    _go_to_start()
    for step in context.steps:
        send(step)


@inline
def _could_cover_for(later: StepState, step: StepState) -> bool:
    if later.is_done and later.intent.number in step.intent.disturbed_by:
        return True
    return step.intent.has_ties and later.source is step and later.origin.is_yield


@inline
def _check_tightness() -> None:
    """Tight again, with the later steps played too, for each step that they could cover for or that has ties."""
    steps = context.steps
    again = [
        step
        for number, step in enumerate(steps, 1)
        if step.is_done and any(_could_cover_for(later, step) for later in steps[number:])
    ]
    if not again:
        return
    _go_to_start()
    for step in again:  # With the ledger, a goal may hold from the start.
        require(step.intent.missed_goals(step.candidate.givens, False), Reject.FREE)
    context.check_later_steps = partial(_on_tie)
    for step in steps:
        if step in again:
            context.play_later_steps, context.step, context.seen_rows = partial(_play_later_steps), step, step.seen_rows
            step.intent.check_tightness(step.candidate.givens, step.candidate.calls, context.allowed)
            context.play_later_steps = None
            restart()
        send(step)
        context.floor = checkpoint()


@routine
def _play_later_steps() -> None:
    is_later = False
    for step in context.steps:
        if is_later and not step.is_skipped:
            with suppress(Fault, Rejection):
                step.intent.send(step.candidate.calls)
        if step is context.step:
            is_later = True


@routine
def _on_tie() -> None:
    """Another choice that is as good for one step must leave the later ones as they are."""
    try:
        _check_unharmed()
    except (Fault, Rejection):
        reject(Reject.TIED)


@routine
def _check_unharmed() -> None:
    _check_outcome()
    for step in context.steps:
        if step.source is context.step:
            check_condition(step)
            if step.path is not None and step.origin.is_yield:
                check_path_again(step.path)


@routine
def check_other_order() -> None:
    """The first two steps can be done the other way round."""
    first, second = context.steps[0], context.steps[1]
    require(not second.origin.is_yield, Reject.CLASH)
    swapped = list(context.steps)
    swapped[0], swapped[1] = second, first
    _go_to_start()
    for step in swapped:
        if step is first:
            require_same_meaning(step)
        send(step)
    _check_outcome()
    require(not strays(context.allowed), Reject.CLASH)


@inline
def check_prompt(prompt: str, withheld: str) -> None:
    """In a state that has all the steps' new rows."""
    tell(prompt, withheld)
    for step in context.steps:
        if not step.is_blocked:
            check_untold(step)
