"""The certificate: the seven checks. It trusts nothing that drew the task, and starts from what a dataset stores."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import reject, require, seed_random, set_message, write, writing
from paracosm.engine.routines.world_access import layout, now, today, write_words
from paracosm.engine.scoring import shared_writes
from paracosm.engine.scoring.forbidden_part import forbidden_calls
from paracosm.engine.scoring.goals import footprint, missed_goals, state_is_right
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks import ties
from paracosm.generators.routines.checks.alternatives import check_alternatives
from paracosm.generators.routines.checks.answers import check_answer, declining
from paracosm.generators.routines.checks.coincidences import check_no_coincidence, may_rest_on_a_tool
from paracosm.generators.routines.checks.discoverability import replay_solution
from paracosm.generators.routines.checks.look_alikes import check_described_givens, check_look_alikes
from paracosm.generators.routines.checks.needless_calls import drop_needless_calls
from paracosm.generators.routines.checks.references import check_references
from paracosm.generators.routines.checks.tightness import check_tightness
from paracosm.generators.routines.context import analysis, context, floor, hear, restart
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing import solver
from paracosm.generators.routines.trail import mark_candidate, mark_state
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import has_separate_parts, may_do_nothing
from paracosm.grammar.types import DATE, DATETIME


@routine
def certify(intent: Intent, candidate: Candidate, is_refusal: bool) -> None:
    """Rejects the candidate, or fills in the arguments of its `finish`."""
    context.users = candidate.users
    seed_random(candidate.seed)
    restart()
    hear(intent, candidate.givens)
    mark_candidate(intent, candidate)
    tell(candidate.prompt, context.said, context.lent)
    if not context.is_stored and candidate.doubted:
        drop_needless_calls(intent, candidate)

    hops = check_references(intent, candidate)
    ties.check_givens(intent, candidate.givens)
    check_described_givens(intent, candidate)

    replay_solution(intent, candidate, with_writes=True)
    mark_state("solved")
    allowed = context.allowed  # What earlier steps changed, if this is a step of a workflow.
    is_partly_forbidden = has_separate_parts(intent) and is_refusal and context.writes > 0
    has_nothing_to_do = may_do_nothing(intent) and not is_refusal and not context.writes
    if is_partly_forbidden:
        _check_allowed_part(intent, candidate, footprint(intent, allowed))
    elif is_refusal:
        _check_refusal(intent, candidate, allowed)
    elif has_nothing_to_do:
        _check_nothing_to_do(intent, candidate, allowed, hops)
    else:
        allowed = footprint(intent, allowed)
        _check_outcome(intent, candidate, allowed, hops)
    # Many rows need no change, or leave the same part to decline. Another must exist, but needn't score 0.
    is_shared = is_partly_forbidden or has_nothing_to_do or _only_waits(intent, candidate)
    check_look_alikes(intent, candidate, allowed, is_refusal, must_fail=not is_shared)
    if not is_refusal:
        check_alternatives(intent, candidate, allowed)


@inline
def _only_waits(intent: Intent, candidate: Candidate) -> bool:
    """Whether, on this branch of its events, the agent has nothing of its own to change."""
    if not intent.events:
        return False
    acts = [*[tool.writes and not tool.events for tool in analysis.tools], False]
    return not any(acts[call.tool] for call in candidate.calls)


@inline
def tell(*texts: str) -> None:
    """Set what the agent is told: these, the date and the user."""
    with writing() as told:
        for text in texts:
            write(f"{text}\n")
        write_words(today(), DATE)
        write("\n")
        if layout.program.reads_now:
            write_words(now(), DATETIME)
            write("\n")
        write_words(context.users, analysis.users)
    context.told = told


@inline
def _check_refusal(intent: Intent, candidate: Candidate, allowed: list[int]) -> None:
    """The look-ups change nothing, and show that every write of the request is forbidden."""
    require(argument_roles.can_be_refused(intent), Reject.ALLOWED)
    require(state_is_right(intent, candidate.givens, allowed, is_refusal=True), Reject.BREAKS_POLICY)
    solver.solve(intent, candidate)
    require(context.declined, Reject.ALLOWED)
    require(not context.writes, Reject.PARTLY_FORBIDDEN)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    candidate.finish = declining()


@inline
def _check_allowed_part(intent: Intent, candidate: Candidate, allowed: list[int]) -> None:
    """The look-ups show which writes are forbidden. The rest would meet the goals with those, and each is needed."""
    givens = candidate.givens
    replay_solution(intent, candidate, with_writes=False)
    solver.solve(intent, candidate)
    require(context.declined, Reject.ALLOWED)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    candidate.finish = declining()

    restart()
    context.assumed = forbidden_calls(intent, givens)
    replay_solution(intent, candidate, with_writes=True)
    require(state_is_right(intent, givens, allowed, is_refusal=False), Reject.PARTLY_FORBIDDEN)
    restart()
    require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.FREE)
    check_tightness(intent, givens, candidate.calls, allowed)
    context.assumed = None


@inline
def _check_nothing_to_do(intent: Intent, candidate: Candidate, allowed: list[int], hops: int) -> None:
    """The look-ups show that the request's condition isn't met, and the goals hold as things stand."""
    if not state_is_right(intent, candidate.givens, allowed, is_refusal=False):
        _blame_author(intent, candidate)
    solver.solve(intent, candidate)
    require(not context.writes and not context.declined, Reject.FREE)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    require(candidate.calls, Reject.FREE)
    answer = check_answer(intent, candidate.givens, hops)
    candidate.finish = f'{answer[:-1]}{"," if intent.answer else ""}"nothing_to_do":true}}'


@inline
def _check_outcome(intent: Intent, candidate: Candidate, allowed: list[int], hops: int) -> None:
    """The solution, which has just been replayed, scores; and nothing less does."""
    givens, writes = candidate.givens, argument_roles.writes(intent)
    can_follow = bool(analysis.takers[intent])
    if writes and can_follow and context.taken:
        ledger = shared_writes.record_writes(intent, context.ledger, floor())
        context.ledger_in_use = ledger
        shared_writes.consult(ledger)
    if not state_is_right(intent, givens, allowed, is_refusal=False):
        require(not context.taken and not context.is_later, Reject.CLASH)
        _blame_author(intent, candidate)
    candidate.finish = check_answer(intent, givens, hops)
    rests_on_a_tool = may_rest_on_a_tool(intent) and context.needs_unknown
    ties.check_outcome(intent, givens)

    require(candidate.calls, Reject.FREE)
    if writes:
        restart()
        require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.FREE)
        check_tightness(intent, givens, candidate.calls, allowed)
        if can_follow and context.taken:
            ties.check_choices(intent, givens, allowed)

    if solver.reads_directly(intent) and not intent.events:  # A look-up must follow the wait, so see `on_branch`.
        replay_solution(intent, candidate, with_writes=False)
        solver.solve(intent, candidate)
        require(not context.needs_unknown, Reject.HIDDEN_FACT)
    if rests_on_a_tool and not context.is_stored:  # Older datasets were not held to this.
        seen = context.seen_rows
        check_no_coincidence(intent, givens)
        context.seen_rows = seen


@inline
def _blame_author(intent: Intent, candidate: Candidate) -> None:
    """A solution that misses its own goal shows a bug in the world, which ends the run."""
    context.culprit = analysis.intent_numbers[intent]
    context.missed = missed_goals(intent, candidate.givens, wants_all=True)
    set_message(candidate.prompt)
    reject(Reject.MISSED_GOAL)
