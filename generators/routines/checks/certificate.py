"""The certificate: the seven checks. It trusts nothing that drew the task, and starts from what a dataset stores."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import reject, require, seed_random, set_message, write, writing
from paracosm.engine.routines.world_access import today, write_words
from paracosm.engine.scoring import shared_writes
from paracosm.engine.scoring.goals import footprint, missed_goals, state_is_right
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks import ties
from paracosm.generators.routines.checks.answers import check_answer, declining
from paracosm.generators.routines.checks.discoverability import replay_solution
from paracosm.generators.routines.checks.look_alikes import check_described_givens, check_look_alikes
from paracosm.generators.routines.checks.references import check_references
from paracosm.generators.routines.checks.tightness import check_tightness
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing import solver
from paracosm.grammar.program import Intent
from paracosm.grammar.types import DATE


@routine
def certify(intent: Intent, candidate: Candidate, is_refusal: bool) -> None:
    """Rejects the candidate, or fills in the arguments of its `finish`."""
    context.users = candidate.users
    seed_random(candidate.seed)
    restart()
    tell(candidate.prompt, context.said, context.lent)

    hops = check_references(intent, candidate)
    ties.check_givens(intent, candidate.givens)
    check_described_givens(intent, candidate)

    replay_solution(intent, candidate, with_writes=True)
    allowed = context.allowed  # What earlier steps changed, if this is a step of a workflow.
    if is_refusal:
        _check_refusal(intent, candidate, allowed)
    else:
        allowed = footprint(intent, allowed)
        _check_outcome(intent, candidate, allowed, hops)
    check_look_alikes(intent, candidate, allowed, is_refusal)


@inline
def tell(*texts: str) -> None:
    """Set what the agent is told: these, the date and the user."""
    with writing() as told:
        for text in texts:
            write(f"{text}\n")
        write_words(today(), DATE)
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
def _check_outcome(intent: Intent, candidate: Candidate, allowed: list[int], hops: int) -> None:
    """The solution, which has just been replayed, scores; and nothing less does."""
    givens, writes = candidate.givens, argument_roles.writes(intent)
    can_follow = bool(analysis.takers[intent])
    if writes and can_follow and context.taken:
        ledger = shared_writes.record_writes(intent, context.ledger, context.floor)
        context.ledger_in_use = ledger
        shared_writes.consult(ledger)
    if not state_is_right(intent, givens, allowed, is_refusal=False):
        require(not context.taken, Reject.CLASH)
        _blame_author(intent, candidate)
    candidate.finish = check_answer(intent, givens, hops)
    ties.check_outcome(intent, givens)

    require(candidate.calls, Reject.FREE)
    if writes:
        restart()
        require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.FREE)
        check_tightness(intent, givens, candidate.calls, allowed)
        if can_follow and context.taken:
            ties.check_choices(intent, givens, allowed)

    if solver.reads_directly(intent):
        replay_solution(intent, candidate, with_writes=False)
        solver.solve(intent, candidate)
        require(not context.needs_unknown, Reject.HIDDEN_FACT)


@inline
def _blame_author(intent: Intent, candidate: Candidate) -> None:
    """A solution that misses its own goal shows a bug in the world, which ends the run."""
    context.culprit = analysis.intents.index(intent)
    context.missed = missed_goals(intent, candidate.givens, wants_all=True)
    set_message(candidate.prompt)
    reject(Reject.MISSED_GOAL)
