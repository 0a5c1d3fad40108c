"""Favours draws that are hard to guess. It never drops one, so a small world gives all the tasks that it can."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import mix, random_below
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, evaluate
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.checks.answers import same_answer
from paracosm.generators.routines.checks.look_alikes import screen_look_alikes
from paracosm.generators.routines.context import analysis, context, hear, is_in_workflow, restart, start_draw
from paracosm.generators.routines.paths import takes_work
from paracosm.generators.routines.sampling import planting, users
from paracosm.generators.routines.sampling.candidate import draw_request, plan_solution
from paracosm.generators.routines.sampling.givens import draw_given, with_given
from paracosm.generators.routines.structs import Candidate
from paracosm.grammar.program import Intent
from paracosm.grammar.types import BOOL

_GUESSES = 8
_HITS_ON_A_NAMED_ROW = 128  # Declining it takes no guess at all.
_OTHER_DRAWS = 10
_FORMS_WITH_FEW_ANSWERS = (question_forms.AUTHORED, "attribute", "count")


@inline
def draw_hard_candidate(intent: Intent, is_refusal: bool, hops: int, twin_of: Candidate | None) -> Candidate:
    """A draw that n guesses hit is kept one time in n + 1, which makes common answers no likelier than rare ones."""
    first = draw_request(intent, is_refusal, hops, twin_of)
    # A twin must read as its refusal does, and all of a workflow's steps would have to be guessed at once.
    if _may_be_guessed(analysis, intent) and hops and twin_of is None and not is_in_workflow():
        seed = random_below(2**53)
        for draw in count_to(0 if _is_kept(intent, first) else _OTHER_DRAWS):
            start_draw(mix(seed, draw))
            try:
                other = draw_request(intent, is_refusal, hops, twin_of)
            except (Fault, Rejection):
                continue
            try:
                is_kept = _is_kept(intent, other)
            except Fault:
                continue
            if is_kept:
                screen_look_alikes(intent, other)
                try:
                    plan_solution(intent, other, is_refusal)
                except (Fault, Rejection):
                    continue
                return other
        context.users = first.users
        return_to(intent, first)
        hear(intent, first.givens)
        restart()
    screen_look_alikes(intent, first)
    plan_solution(intent, first, is_refusal)  # Only now, as it costs the most.
    return first


@inline
def return_to(intent: Intent, candidate: Candidate) -> None:
    """After other draws, each of which had a setup of its own."""
    if intent.setup:
        context.users = candidate.users
        planting.replant(intent, candidate.givens)


def _may_be_guessed(analysis: WorldAnalysis, intent: Intent) -> bool:
    cites = argument_roles.cited_given(intent) is not None
    return bool(_guessed_for_answer(intent) or cites or users.owners_that_matter(analysis, intent))


@routine
def _is_kept(intent: Intent, candidate: Candidate) -> bool:
    restart()
    hits = _hits_on_answer(intent, candidate.givens) if _guessed_for_answer(intent) else 0
    for reference in candidate.references:
        if takes_work(reference.path):
            for position in users.owners_that_matter(analysis, intent):
                hits += users.hits_among_own(intent, position, context.users[position], reference)
        else:
            # Actions are treated alike, or naming the row would tell that the request is allowed.
            if argument_roles.cited_given(intent) is not None:
                hits += _HITS_ON_A_NAMED_ROW * (reference.given == argument_roles.cited_given(intent))
    return not random_below(1 + hits)


def _guessed_for_answer(intent: Intent) -> tuple[int, ...]:
    """The givens that a question refers to."""
    if not intent.answer or intent.answer.returns == BOOL or argument_roles.writes(intent):
        return ()
    referenced = {at for ask in intent.wordings for at in ask.referenced if argument_roles.is_drawn(intent.givens[at])}
    return tuple(sorted(referenced)) if question_forms.form_of(intent) in _FORMS_WITH_FEW_ANSWERS else ()


@routine
def _answer_is_guessed(intent: Intent, right: Givens, answer: Value) -> bool:
    assert intent.answer
    guess = right
    for position in _guessed_for_answer(intent):
        guess = with_given(intent, position, False, guess, draw_given(intent, position, guess))
    return same_answer(evaluate(intent.answer, guess), answer, intent.answer.returns)


@inline
def _hits_on_answer(intent: Intent, givens: Givens) -> int:
    assert intent.answer
    answer, hits = evaluate(intent.answer, givens), 0
    for _ in count_to(_GUESSES):
        try:
            is_hit = _answer_is_guessed(intent, givens, answer)
        except (Fault, Rejection):
            continue
        hits += is_hit
    # Check 7 drops a draw as often as a guess hits it. That evens out two answers, so those must fare alike here.
    return hits if 2 * hits < _GUESSES else _GUESSES - hits
