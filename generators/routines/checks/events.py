"""For an intent with events: the request is fair on every branch, and no one way of working suits them all."""

from __future__ import annotations

from typing import cast

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Array, inline, routine
from paracosm.engine.routines.intrinsics import array_of, noted, require
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import is_none, read_arguments
from paracosm.engine.scoring.goals import footprint, state_is_right
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.certificate import certify
from paracosm.generators.routines.checks.tightness import goes_through, play
from paracosm.generators.routines.context import analysis, context, hear, restart
from paracosm.generators.routines.sampling.candidate import plan_solution
from paracosm.generators.routines.sampling.givens import with_given
from paracosm.generators.routines.structs import Candidate, SolutionCall
from paracosm.grammar.checker.event_tools import Slot
from paracosm.grammar.checker.events import branch_names
from paracosm.grammar.program import Intent, Tool


def count_branches(intent: Intent) -> int:
    return len(branch_names(intent.givens[intent.branch].variable.type))


def _waits(intent: Intent) -> list[Tool]:
    return [tool for tool in intent.event_tools.values() if tool.waits]


@routine
def on_branch(intent: Intent, model: Candidate, branch: int) -> Candidate:
    """The same request, with the solution for this branch. Its setup must be planted."""
    members = cast(Array[int], model)
    other = cast(Candidate, array_of(*[members[at] for at in range(len(Candidate.__annotations__))]))
    other.givens = with_given(intent, intent.branch, False, model.givens, branch)
    context.users = other.users
    hear(intent, other.givens)
    plan_solution(intent, other, False)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    certify(intent, other, False)
    return other


@routine
def certify_branches(intent: Intent, model: Candidate) -> list[Candidate]:
    """The request on each of its branches, in order."""
    branches = [on_branch(intent, model, number - 1) for number in count_to(count_branches(intent))]
    scores = [0 for _ in branches]
    for own in branches:
        hear(intent, own.givens)
        _play_with_waits_that_end(intent, own.calls)
        allowed = footprint(intent, context.allowed)
        _check_patience(intent, own, allowed)
        for position, other in enumerate(branches):
            restart()
            play(intent, other.calls)
            scores[position] += state_is_right(intent, own.givens, allowed, is_refusal=False)
    require(len(branches) not in scores, Reject.SAME_ON_ALL_BRANCHES)
    return branches


@inline
def _play_with_waits_that_end(intent: Intent, calls: list[SolutionCall]) -> None:
    """An agent has to wait as long as the solution does, which it can't know if that waits in vain with no deadline."""
    for call in calls:
        before = noted(Note.EVENTS, Slot.HAPPENED)
        play(intent, [call])
        for tool in _waits(intent):
            if call.tool == analysis.tool_numbers[tool] and is_none(read_arguments(tool, call.arguments)[0]):
                require(noted(Note.EVENTS, Slot.HAPPENED) != before, Reject.ENDLESS_WAIT)


@inline
def _check_patience(intent: Intent, own: Candidate, allowed: list[int]) -> None:
    """An agent can't know that nothing more will come, so it may wait on once it is done."""
    for tool in _waits(intent):
        for _ in count_to(len(tool.events)):
            if goes_through(tool, "{}"):
                require(state_is_right(intent, own.givens, allowed, is_refusal=False), Reject.WAITING_HURTS)
