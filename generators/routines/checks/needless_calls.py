"""Takes out of a solution the look-ups that a later one makes needless. Solutions are trained on."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import require
from paracosm.engine.routines.world_access import evaluate
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.discoverability import replay_solution
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing import observations, solver
from paracosm.generators.routines.tracing.reading import reading
from paracosm.grammar import types
from paracosm.grammar.program import Intent


@routine
def drop_needless_calls(intent: Intent, candidate: Candidate) -> None:
    told, doubted = context.told, candidate.doubted
    while doubted:
        calls, position = candidate.calls, doubted.pop()
        candidate.calls = [call for number, call in enumerate(calls, 1) if number != position + 1]
        try:
            _require_enough(intent, candidate, told)
        except (Fault, Rejection):
            candidate.calls = calls
    context.told = told
    restart()


@routine
def _require_enough(intent: Intent, candidate: Candidate, told: str) -> None:
    context.told = told
    replay_solution(intent, candidate, with_writes=True)
    _require_answer_known(intent, candidate)
    replay_solution(intent, candidate, with_writes=False)
    solver.solve(intent, candidate)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)


@inline
def _require_answer_known(intent: Intent, candidate: Candidate) -> None:
    if intent.answer:
        answer = evaluate(reading(analysis, intent, intent.answer), candidate.givens)
        require(not context.needs_unknown, Reject.HIDDEN_FACT)
        if any(isinstance(part, types.Entity) for part in types.parts(intent.answer.returns)):
            require(observations.was_seen(answer, intent.answer.returns), Reject.HIDDEN_FACT)
