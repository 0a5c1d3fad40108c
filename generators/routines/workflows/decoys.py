"""A *decoy* is a step's edge as it would be if the steps that lead to it had been drawn again.

It comes of the same process as the real one, so a prompt that fits both doesn't tell which is real.
"""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import checkpoint, refuel, reject, zeroed
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import context, restart
from paracosm.generators.routines.workflows import step_certificate
from paracosm.generators.routines.workflows.edges import end_of, path_from, supplied
from paracosm.generators.routines.workflows.structs import StepState

_DRAWS_FOR_A_FORBIDDEN_SOURCE = 12


@routine
def follow_edge(step: StepState) -> None:
    """From what a step starts at to the value that it takes."""
    step.value = step.start
    if step.origin.is_row:
        path = path_from(step.origin, step.start, step.route)
        step.path, step.value = path, end_of(path, step.link.is_set)
    if step.is_declared:
        step.supplied = [supplied(extra, step.source_givens) for extra in step.extras]


@routine
def draw_decoy(step: StepState, is_chained: bool) -> StepState | None:
    """One try. It leaves the decoy's state in place of the workflow's, until `return_to`.

    Unless `is_chained`, the source is drawn as a first step would be, which fails less often.
    """
    context.floor, context.ledger_in_use = 0, None
    restart()
    refuel()
    try:
        decoy = _imitate_edge(step, is_chained)
    except (Fault, Rejection):
        return None
    return decoy


@inline
def return_to(step: StepState) -> None:
    refuel()
    step_certificate.rebuild()
    step_certificate.begin_later_step(step)


@routine
def _imitate_edge(step: StepState, is_chained: bool) -> StepState:
    source, decoy = step.source, zeroed(StepState)
    context.taken = 0
    if is_chained and source.is_later:
        follow_edge(_imitate_edge(source, is_chained))
    givens = _play_like(source)
    if source.is_forbidden and not step.is_blocked:
        restart()
    context.floor = checkpoint()
    decoy.origin, decoy.link, decoy.route = step.origin, step.link, step.route
    decoy.position, decoy.is_declared, decoy.extras = step.position, step.is_declared, step.extras
    decoy.start, decoy.source_givens = step.origin.value(givens), givens
    context.step, context.taken = decoy, step.position + 1
    return decoy


@inline
def _play_like(step: StepState) -> Givens:
    """Other givens, which are forbidden just if the step's are."""
    for _ in count_to(_DRAWS_FOR_A_FORBIDDEN_SOURCE if step.is_forbidden and not context.taken else 1):
        givens = step.intent.draw_givens()
        if step.intent.play(givens) == step.is_forbidden:
            return givens
    reject(Reject.NO_GIVEN)
