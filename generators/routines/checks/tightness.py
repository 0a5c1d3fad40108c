"""Tight: leaving out a write, repeating it, or changing one of its arguments, must score 0.

Two sorts of argument are let off. A *free* one may be anything. A *chosen* one was picked by `solve` from a result, as
the cheapest berth is, so another value may be just as good: a tie. That is fair if it changes the same cells.

`allowed` lists the cells that an episode may change, and a *stray* is a change to any other.
"""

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
from paracosm.engine.routines.world_access import (
    Givens,
    arguments_as_json,
    call_as_agent,
    is_none,
    last_row,
    perform,
    read_arguments,
)
from paracosm.engine.scoring.goals import missed_goals, state_is_right, strays, violation
from paracosm.engine.vm.structs import FIRST_DAY, LAST_DAY
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.near_misses import add_far_misses, has_far_misses, near_misses, other_days
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import SolutionCall
from paracosm.generators.routines.trail import mark, mark_state
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import BOOL, DATE, INT, JSON, MONEY, TEXT, Entity, Optional, Type

# Within these, a value can be written as JSON and read back.
_PLAIN_RANGES: dict[Type, tuple[int, int]] = dict.fromkeys((INT, MONEY), (-(10**15), 10**15))
_PLAIN_RANGES[DATE] = FIRST_DAY, LAST_DAY


def _writes_of(intent: Intent) -> list[Tool]:
    return [call.tool for call in argument_roles.calls_in(intent) if call.tool.writes]


def scored_tools(analysis: WorldAnalysis, intent: Intent) -> dict[int, Tool]:
    """Those whose calls can bear on a score."""
    return analysis.numbered([*_writes_of(intent), *analysis.watched_tools])


@routine
def check_tightness(intent: Intent, givens: Givens, calls: list[SolutionCall], allowed: list[int]) -> None:
    restart()
    for made, call in enumerate(calls, 1):
        for tool in switch(call.tool, scored_tools(analysis, intent)):
            if tool in _writes_of(intent) and not tool.events:
                mark("write", tool, call.arguments, JSON)
                rest, before = calls[made:], checkpoint()
                play(intent, rest)
                require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.NEEDLESS_WRITE)
                roll_back(before)
                if not _comes_again(call, rest) and _has_more_effect_twice(tool, call.arguments):
                    play(intent, rest)
                    require(not state_is_right(intent, givens, allowed, is_refusal=False), Reject.REPEATABLE)
                roll_back(before)
                _vary_arguments(intent, tool, givens, allowed, call.arguments, rest)
            if made < len(calls):
                _send(tool, call.arguments)


@inline
def _send(tool: Tool, arguments: str) -> None:
    """Make a call, and throw its result away."""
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
        return False  # A failed call leaves no output.
    cut_output(end)
    return True


@routine
def play(intent: Intent, calls: list[SolutionCall]) -> None:
    """These calls, and then those of any later steps."""
    for call in calls:
        for tool in switch(call.tool, scored_tools(analysis, intent)):
            _send(tool, call.arguments)
    if context.play_later_steps is not None:
        context.play_later_steps()


@inline
def _comes_again(call: SolutionCall, rest: list[SolutionCall]) -> bool:
    """Repeating such a call may only be making the later one early, so just the last of them is repeated."""
    return any(later.tool == call.tool and later.arguments == call.arguments for later in rest)


@inline
def _has_more_effect_twice(tool: Tool, arguments: str) -> bool:
    _send(tool, arguments)
    once = digest_of_changes()
    return goes_through(tool, arguments) and digest_of_changes() != once


@routine
def _vary_arguments(
    intent: Intent, tool: Tool, givens: Givens, allowed: list[int], text: str, rest: list[SolutionCall]
) -> None:
    arguments = read_arguments(tool, text)
    for position in range(len(tool.parameters)):
        if not analysis.roles[intent].of(tool, position).free:
            _vary_argument(intent, tool, position, givens, allowed, arguments, rest)


@inline
def _vary_argument(
    intent: Intent,
    tool: Tool,
    position: int,
    givens: Givens,
    allowed: list[int],
    arguments: Sequence[Value],
    rest: list[SolutionCall],
) -> None:
    """Try each near miss in one argument's place, followed by the rest of the solution."""
    type_, is_chosen = tool.parameters[position].type, analysis.roles[intent].of(tool, position).chosen
    is_row, before = isinstance(type_, Entity), checkpoint()
    tried, some_meet_goals, some_miss_goals, some_tie_elsewhere = 0, False, False, False
    by_days = analysis.roles[intent].of(tool, position).is_any_time_of_day
    others = other_days(arguments[position], type_) if by_days else near_misses(arguments[position], type_, is_chosen)
    # An update's optional argument, given the value that the row has anyway, is as good as left out.
    is_left_out = isinstance(type_, Optional) and is_none(arguments[position])
    as_solved = _digest_after(tool, arguments) if is_left_out else 0
    # Older datasets were not held to far values. A workflow has tried them on each step by itself.
    if (
        has_far_misses(type_)
        and not (is_chosen or by_days)
        and not context.is_stored
        and context.play_later_steps is None
    ):
        add_far_misses(type_, others, arguments[position])
    for other in others:
        if not _goes_through_with(tool, arguments, position, other):
            continue
        if is_left_out and digest_of_changes() == as_solved and not tool.hands_over:
            roll_back(before)
            continue
        tried += 1
        play(intent, rest)
        has_strays = bool(strays(allowed))
        if not violation() and _goals_matter(is_chosen, is_row, has_strays, is_in_doubt=not some_miss_goals):
            if missed_goals(intent, givens, wants_all=False):
                some_miss_goals = True
            else:
                if analysis.marks is not None and (has_strays or not is_chosen):
                    mark("varied", position, other, type_)
                    mark_state("varied state")
                some_meet_goals, some_tie_elsewhere = True, some_tie_elsewhere or has_strays
                if context.play_later_steps is not None:
                    context.check_later_steps()
        roll_back(before)
        if is_row and not is_chosen:
            break  # One wrong row is as good a test as another.
    # If only some rows meet the goals, that is a tie. If all do, a goal is missing.
    _count_for_author(intent, tool, position, tried > 0, some_meet_goals and not (is_row and some_miss_goals))
    if is_chosen:
        require(not some_tie_elsewhere, Reject.TIE_ELSEWHERE)
    else:
        require(not some_meet_goals, Reject.LOOSE_ARGUMENT)


def _needs_no_json(tool: Tool, position: int) -> bool:
    """Whether the argument reads back as it is written, and the tool can change none of the others in place."""
    type_ = tool.parameters[position].type
    if not all(types.is_scalar(types.required(each.type)) for each in tool.parameters):
        return False
    if isinstance(type_, Entity):
        return not type_.deletable and [key.type for key in type_.keys] == [TEXT]
    return type_ in _PLAIN_RANGES or type_ == BOOL or isinstance(type_, types.Enum)


@inline
def _can_be_written(value: Value, type_: Type) -> bool:
    if isinstance(type_, Entity):
        return value <= last_row(type_)  # The solution may have shown a row that it creates later.
    return type_ not in _PLAIN_RANGES or _PLAIN_RANGES[type_][0] <= value <= _PLAIN_RANGES[type_][1]


@inline
def _goes_through_with(tool: Tool, arguments: Sequence[Value], position: int, other: Value) -> bool:
    changed = _replacing(arguments, position, other)
    if _needs_no_json(tool, position) and _can_be_written(other, tool.parameters[position].type):
        try:
            perform(tool, *changed)
        except Fault:
            return False
        return True
    return goes_through(tool, arguments_as_json(tool, changed))


@inline
def _digest_after(tool: Tool, arguments: Sequence[Value]) -> int:
    before = checkpoint()
    _send(tool, arguments_as_json(tool, arguments))
    digest = digest_of_changes()
    roll_back(before)
    return digest


def _replacing(arguments: Sequence[Value], position: int, value: Value) -> list[Value]:
    return [*arguments[:position], value, *arguments[position + 1 :]]


@inline
def _goals_matter(is_chosen: bool, is_row: bool, has_strays: bool, is_in_doubt: bool) -> bool:
    """Running the goals is slow, so it is skipped where the outcome is settled without them."""
    if not is_chosen:
        return not has_strays  # With a stray it scores 0 anyway.
    if has_strays or not is_row:
        return True
    # Another row, and the same cells: fair either way, unless it upsets a later step. `check` looks for one that fails.
    return context.play_later_steps is not None or (is_in_doubt and context.is_trial)


@inline
def _count_for_author(intent: Intent, tool: Tool, position: int, was_varied: bool, went_unnoticed: bool) -> None:
    """From these two counts, `check` reports an argument that no goal holds."""
    first = 2 * analysis.arguments[intent, tool, position]
    context.tallies[first] += was_varied
    context.tallies[first + 1] += went_unnoticed
