"""Unambiguous, and discriminating: with another value in a given's place, the prompt differs, and the score is 0."""

from __future__ import annotations

from contextlib import suppress

from paracosm.engine.routines.definitions import Const, Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import require, seed_random
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import Givens, as_words, equal, evaluate, run
from paracosm.engine.scoring import hand_overs
from paracosm.engine.scoring.goals import state_is_right
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.answers import declining, same_answer
from paracosm.generators.routines.context import analysis, context, is_in_workflow, is_taken, restart
from paracosm.generators.routines.paths import takes_work
from paracosm.generators.routines.sampling import prompts
from paracosm.generators.routines.sampling.givens import alternatives, draw_given, spread, with_given
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing import instrument
from paracosm.generators.routines.tracing.reading import reading
from paracosm.generators.routines.trail import mark
from paracosm.grammar.program import Intent, Wording

_DRAWS_FOR_A_LOOK_ALIKE = 8
_LOOK_ALIKES_FOR_A_REFUSAL = 4


@inline
def check_described_givens(intent: Intent, candidate: Candidate) -> None:
    """A given that is drawn but only described must be the only one that would give this prompt."""
    if any(argument_roles.described(intent, ask) for ask in intent.wordings):
        for ask in switch(candidate.wording, intent.wordings):
            for position in argument_roles.described(intent, ask):
                _require_only_one_described(intent, ask, position, candidate.givens)


@routine
def _require_only_one_described(intent: Intent, ask: Wording, position: Const[int], givens: Givens) -> None:
    said = _all_that_is_said(intent, ask, givens)
    for other in alternatives(intent, position, givens):
        if equal(other, givens[position], intent.givens[position].variable.type):
            continue
        try:
            changed = with_given(intent, position, False, givens, other)
        except Fault:
            continue
        try:
            would_be_said = _all_that_is_said(intent, ask, changed)
        except Fault:
            continue
        mark("other", position, other, intent.givens[position].variable.type)
        require(would_be_said != said, Reject.AMBIGUOUS)


@routine
def _all_that_is_said(intent: Intent, ask: Wording, givens: Givens) -> str:
    """With each reference replaced by the key that it leads to."""
    keys = [as_words(givens[position], intent.givens[position].variable.type) for position in ask.referenced]
    request = prompts.as_text(run(ask.function, *spread(intent, givens), *keys))
    return f"{request}{prompts.withheld(intent, ask, givens, varies=False)}"


def _drawn_and_referenced(intent: Intent) -> dict[int, int]:
    return {at: at for ask in intent.wordings for at in ask.referenced if argument_roles.is_drawn(intent.givens[at])}


@routine
def check_look_alikes(
    intent: Intent, candidate: Candidate, allowed: list[int], is_refusal: bool, must_fail: bool
) -> None:
    drawn = _drawn_and_referenced(intent)
    # The declined row may be named outright, and then many values of another given may be forbidden alike.
    count = _LOOK_ALIKES_FOR_A_REFUSAL if len(drawn) > 1 and is_refusal else 1
    for reference in candidate.references:
        is_sought = takes_work(reference.path)
        if reference.given + 1 == context.taken or (is_refusal and not is_sought):
            continue
        for position in switch(reference.given, drawn):
            fails = must_fail and not (is_refusal and _is_beside_the_point(intent, position, candidate))
            for _ in count_to(count):
                _try_look_alike(intent, position, candidate, allowed, is_refusal, must_exist=is_sought, must_fail=fails)
    # What an earlier step lends must be needed.
    for taker in analysis.takers[intent]:
        if is_taken(intent, taker.position):
            _try_look_alike(intent, taker.position, candidate, allowed, is_refusal, must_exist=True, must_fail=True)


def _is_screened(intent: Intent) -> bool:
    """Whether look-alikes are the certificate's first random draws, and what they score needs no solution."""
    describes = any(argument_roles.described(intent, ask) for ask in intent.wordings)
    return question_forms.is_generated(intent) and not describes


@inline
def screen_look_alikes(intent: Intent, candidate: Candidate) -> None:
    """Tries the very look-alikes that the certificate will, so that no solution is planned for a draw that fails."""
    if _is_screened(intent):
        seed_random(candidate.seed)
        check_look_alikes(intent, candidate, context.allowed, is_refusal=False, must_fail=True)


@inline
def _is_beside_the_point(intent: Intent, position: int, candidate: Candidate) -> bool:
    """Whether a refusal takes work without this given. If the policy ignores it, a hop to it would mean "allowed"."""
    cited = argument_roles.cited_given(intent)
    if cited is None or cited == position:
        return False
    return is_in_workflow() or any(each.given == cited and takes_work(each.path) for each in candidate.references)


@routine
def _try_look_alike(
    intent: Intent,
    position: Const[int],
    candidate: Candidate,
    allowed: list[int],
    is_refusal: bool,
    must_exist: bool,
    must_fail: bool,
) -> None:
    restart()
    other = _draw_look_alike(intent, position, candidate.givens)
    mark("given", position)
    if other is None:
        # With no other candidate, an agent could find the row without following the reference.
        require(not must_exist, Reject.NO_LOOK_ALIKE)
    elif not must_fail:
        return
    elif argument_roles.can_be_refused(intent) and is_refusal:
        instrument.begin(may_look_up=True)
        with suppress(Fault, Rejection):
            evaluate(reading(analysis, intent, intent.solve), other)
        require(declining() != candidate.finish, Reject.LOOK_ALIKE_SCORES)
    else:
        require(not _scores(intent, candidate.givens, other, allowed), Reject.LOOK_ALIKE_SCORES)


@inline
def _draw_look_alike(intent: Intent, position: int, givens: Givens) -> Givens | None:
    for _ in count_to(_DRAWS_FOR_A_LOOK_ALIKE):
        try:
            drawn = draw_given(intent, position, givens)
        except (Fault, Rejection):
            break
        if equal(drawn, givens[position], intent.givens[position].variable.type):
            continue
        try:
            changed = with_given(intent, position, True, givens, drawn)
        except (Fault, Rejection):
            continue
        mark("look-alike", position, drawn, intent.givens[position].variable.type)
        return changed
    return None


@inline
def _scores(intent: Intent, givens: Givens, other: Givens, allowed: list[int]) -> bool:
    """Whether solving for the other givens would score on this task."""
    if not intent.answer and hand_overs.are_all_of(allowed):
        return False  # Many rows may call for the same hand-over.
    if argument_roles.writes(intent):
        with suppress(Fault):
            evaluate(intent.solve, other)
        if not state_is_right(intent, givens, allowed, is_refusal=False):
            return False
    if not intent.answer:
        return True
    try:
        given_answer = evaluate(intent.answer, other)
    except Fault:
        return False
    try:
        right_answer = evaluate(intent.answer, givens)
    except Fault:
        return False
    return same_answer(given_answer, right_answer, intent.answer.returns)
