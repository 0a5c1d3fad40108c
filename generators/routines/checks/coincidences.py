"""Discoverable: a tool that shows the answer must show it for other rows too, or the two are equal only by chance."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import require
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, evaluate
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.answers import tools_read_all_behind
from paracosm.generators.routines.context import analysis, restart
from paracosm.generators.routines.sampling.givens import draw_given, with_given
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.tracing.reading import reading
from paracosm.generators.routines.trail import mark
from paracosm.grammar import types
from paracosm.grammar.program import Intent
from paracosm.grammar.types import Entity

_OTHER_DRAWS, _MOST_MISSES = 12, 2


def may_rest_on_a_tool(intent: Intent) -> bool:
    if not intent.answer or question_forms.is_generated(intent):
        return False
    type_ = types.required(intent.answer.returns)
    return types.is_scalar(type_) and not isinstance(type_, Entity) and tools_read_all_behind(intent, intent.answer)


def _drawn(intent: Intent) -> list[int]:
    return [at for at, given in enumerate(intent.givens) if argument_roles.is_drawn(given)]


@routine
def check_no_coincidence(intent: Intent, givens: Givens) -> None:
    """For a task whose answer only a tool's own calculation shows."""
    misses = 0
    for _ in count_to(_OTHER_DRAWS):
        restart()
        try:
            is_shown = _is_shown_for_others(intent, givens)
        except (Fault, Rejection):
            continue
        misses += not is_shown
        mark("coincidence")
        require(misses <= _MOST_MISSES, Reject.HIDDEN_FACT)
    restart()


@routine
def _is_shown_for_others(intent: Intent, givens: Givens) -> bool:
    assert intent.answer
    other = _redrawn(intent, givens)
    instrument.begin(may_look_up=True)
    evaluate(reading(analysis, intent, intent.solve), other)
    return observations.was_worked_out(evaluate(intent.answer, other), intent.answer.returns)


@inline
def _redrawn(intent: Intent, givens: Givens) -> Givens:
    other = givens
    for position in _drawn(intent):
        other = with_given(intent, position, True, other, draw_given(intent, position, other))
    return other
