"""Tight: leaving out a write, repeating it, or changing one of its arguments, must score 0."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from paracosm.engine.routines.definitions import Fault, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    checkpoint,
    cut_output,
    digest_of_changes,
    output_end,
    require,
    roll_back,
)
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import Givens, arguments_as_json, call_as_agent, read_arguments
from paracosm.engine.scoring.goals import missed_goals, state_is_right, strays, violation
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.argument_roles import Role
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.near_misses import near_misses
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import SolutionCall
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import Entity


def _writes_of(intent: Intent) -> list[Tool]:
    return [call.tool for call in argument_roles.calls_in(intent) if call.tool.writes]


def scored_tools(analysis: WorldAnalysis, intent: Intent) -> dict[int, Tool]:
    """Those whose calls can bear on a score."""
    return analysis.numbered([*_writes_of(intent), *(tool for tool in analysis.tools if tool.watched)])


@routine
def check_tightness(intent: Intent, givens: Givens, calls: list[SolutionCall], allowed: list[int]) -> None:
    restart()
    for made, call in enumerate(calls, 1):
        for tool in switch(call.tool, scored_tools(analysis, intent)):
            if tool in _writes_of(intent):
                rest, before = calls[made:], checkpoint()
                _play(intent, rest)
                require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.NEEDLESS_WRITE)
                roll_back(before)
                if _has_more_effect_twice(tool, call.arguments):
                    _play(intent, rest)
                    require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.REPEATABLE)
                roll_back(before)
                _vary_arguments(intent, tool, givens, allowed, call.arguments, rest)
            if made < len(calls):
                _send(tool, call.arguments)


@inline
def _send(tool: Tool, arguments: str) -> None:
    end = output_end()
    with suppress(Fault):
        call_as_agent(tool, arguments)
    cut_output(end)


@inline
def goes_through(tool: Tool, arguments: str) -> bool:
    end = output_end()
    try:
        call_as_agent(tool, arguments)
    except Fault:
        return False
    cut_output(end)
    return True


@routine
def _play(intent: Intent, calls: list[SolutionCall]) -> None:
    """These calls, and then those of any later steps."""
    for call in calls:
        for tool in switch(call.tool, scored_tools(analysis, intent)):
            _send(tool, call.arguments)
    if context.sequel is not None:
        context.sequel()


@inline
def _has_more_effect_twice(tool: Tool, arguments: str) -> bool:
    _send(tool, arguments)
    once = digest_of_changes()
    return goes_through(tool, arguments) and digest_of_changes() != once


@routine
def _vary_arguments(
    intent: Intent, tool: Tool, givens: Givens, allowed: list[int], text: str, rest: list[SolutionCall]
) -> None:
    arguments, before = read_arguments(tool, text), checkpoint()
    for position, parameter in enumerate(tool.parameters):
        role, is_row = analysis.roles[intent].of(tool, position), isinstance(parameter.type, Entity)
        if role.free:
            continue
        went_through, scored, missed, scored_elsewhere = 0, False, False, False
        for other in near_misses(arguments[position], parameter.type, role.chosen):
            if not goes_through(tool, arguments_as_json(tool, _replacing(arguments, position, other))):
                continue
            went_through += 1
            _play(intent, rest)
            if not violation():
                has_strays = bool(strays(allowed))
                if not _needs_goals(role, is_row, has_strays, went_through):
                    pass
                elif missed_goals(intent, givens, wants_all=False):
                    missed = True
                else:
                    scored, scored_elsewhere = True, scored_elsewhere or has_strays
                    if context.sequel is not None:
                        context.on_tie()
            roll_back(before)
            if is_row and not role.chosen:
                break
        # Some rows passing and others not is a tie. It is all of them passing that points to a missing goal.
        tally = 2 * analysis.arguments[intent, tool, position]
        if went_through:
            context.tallies[tally] += 1
        if scored and not (is_row and missed):
            context.tallies[tally + 1] += 1
        if role.chosen:
            require(not scored_elsewhere, Reject.TIE_ELSEWHERE)
        else:
            require(not scored, Reject.LOOSE_ARGUMENT)


def _replacing(arguments: Sequence[Value], position: int, value: Value) -> list[Value]:
    return [*arguments[:position], value, *arguments[position + 1 :]]


@inline
def _needs_goals(role: Role, is_row: bool, has_strays: bool, went_through: int) -> bool:
    """Whether the goals must be run on a changed call that went through."""
    if not role.chosen:
        return not has_strays
    # A tie in the same cells is fair, so only a trial judges one, for its tally.
    return not is_row or has_strays or context.sequel is not None or (went_through == 1 and context.is_trial)
