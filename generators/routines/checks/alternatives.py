"""A goal is no narrower than its request: where that leaves an order or a pick open, another must score too."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Array, Fault, Value, inline, routine
from paracosm.engine.routines.intrinsics import array_of, require
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import Givens, arguments_as_json, evaluate, is_none, read_arguments, run
from paracosm.engine.scoring.goals import state_is_right, violation
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.open_choices import OpenChoices
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.answers import same_answer
from paracosm.generators.routines.checks.tightness import goes_through, scored_tools
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import Candidate, SolutionCall
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool, Wording
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import Type


def _leaves_a_choice(analysis: WorldAnalysis, intent: Intent) -> bool:
    found = [analysis.open_choices(intent, ask) for ask in intent.wordings]
    return any(each.picks or each.reversible or each.swappable for each in found)


@inline
def check_alternatives(intent: Intent, candidate: Candidate, allowed: list[int]) -> None:
    """Only new tasks are held to this, since it goes by a list of words that may grow."""
    if _leaves_a_choice(analysis, intent) and not context.is_stored:
        for ask in switch(candidate.wording, intent.wordings):
            choices = analysis.open_choices(intent, ask)
            if choices.reversible:
                _check_order_of_items(intent, choices.reversible, candidate, allowed)
            if choices.swappable:
                _check_order_of_calls(intent, choices.swappable, candidate, allowed)
            if choices.picks:
                _check_picks(intent, ask, candidate.givens, allowed)


@inline
def _require_reward(intent: Intent, givens: Givens, allowed: list[int], reason: int) -> None:
    """What a policy forbids is no alternative, and neither is what a tool refuses."""
    require(violation() or state_is_right(intent, givens, allowed, is_refusal=False), reason)


@inline
def _check_order_of_items(
    intent: Intent, reversible: frozenset[tuple[Tool, int]], candidate: Candidate, allowed: list[int]
) -> None:
    """A call's lists are reversed together, since their items may go in pairs."""
    restart()
    for call in candidate.calls:
        for tool in switch(call.tool, scored_tools(analysis, intent)):
            arguments = read_arguments(tool, call.arguments)
            changed = [
                _reversed(arguments[at], parameter.type) if (tool, at) in reversible else arguments[at]
                for at, parameter in enumerate(tool.parameters)
            ]
            if not goes_through(tool, arguments_as_json(tool, changed)):
                return
    _require_reward(intent, candidate.givens, allowed, Reject.ONE_ORDER)


@inline
def _reversed(value: Value, type_: Type) -> Value:
    if isinstance(type_, types.Optional):
        return value if is_none(value) else _reversed(value, type_.inner)
    if isinstance(type_, types.Struct):
        members = [_reversed(cast(Array[Value], value)[at], each) for at, each in enumerate(type_.members)]
        return cast(Value, array_of(*members))
    if isinstance(type_, types.List):
        items = [_reversed(item, type_.element) for item in cast(list[Value], value)]
        items.reverse()
        return cast(Value, items)
    return value


@inline
def _check_order_of_calls(intent: Intent, swappable: frozenset[Tool], candidate: Candidate, allowed: list[int]) -> None:
    movable = sorted(analysis.numbered(swappable))
    moved = [call for call in candidate.calls if call.tool in movable]
    left = len(moved)
    if left < 2:
        return
    restart()
    for call in candidate.calls:
        made = call
        if call.tool in movable:
            left -= 1
            made = moved[left]
        if not _is_made(intent, made):
            return
    _require_reward(intent, candidate.givens, allowed, Reject.ONE_ORDER)


@routine
def _is_made(intent: Intent, call: SolutionCall) -> bool:
    for tool in switch(call.tool, scored_tools(analysis, intent)):
        return goes_through(tool, call.arguments)
    return True


@routine
def _check_picks(intent: Intent, ask: Wording, givens: Givens, allowed: list[int]) -> None:
    restart()
    try:
        other = _solve_with_other_picks(intent, ask, givens)
    except Fault:
        return
    _require_reward(intent, givens, allowed, Reject.ONE_PICK)
    if intent.answer and not violation():
        try:
            answer = evaluate(_picking_others(analysis, analysis.open_choices(intent, ask), intent.answer), other)
        except Fault:
            return
        require(same_answer(answer, evaluate(intent.answer, givens), intent.answer.returns), Reject.ONE_PICK)


@routine
def _solve_with_other_picks(intent: Intent, ask: Wording, givens: Givens) -> Givens:
    """Gives the givens as they are then worked out."""
    choices = analysis.open_choices(intent, ask)
    other = array_of(*[givens[at] for at in range(len(intent.givens))])
    for position in choices.givens:
        value = intent.givens[position].value
        assert value
        other[position] = evaluate(_picking_others(analysis, choices, value), other)
    if argument_roles.writes(intent):
        evaluate(_picking_others(analysis, choices, intent.solve), other)
    return other


@inline
def _run_picking_others(choices: OpenChoices, function: Function, *arguments: Value) -> Value:
    return run(_picking_others(analysis, choices, function), *arguments)


def _picking_others(analysis: WorldAnalysis, choices: OpenChoices, function: Function) -> Function:
    def backwards(items: tree.Expression) -> tree.Expression:
        assert isinstance(items.type, types.Collection)
        return tree.apply(Builtin.REVERSED, types.List(items.type.element), items)

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        match node:
            case tree.For() if original in choices.picks:
                node.source = backwards(node.source)
            case tree.Extreme() if original in choices.picks:
                node.greatest = not node.greatest
            case tree.Apply() if original in choices.picks:
                node.arguments[0] = backwards(node.arguments[0])
            case tree.Call(function=callee) if callee in choices.picking:
                return in_place_of(node, emitter(_run_picking_others, choices, callee), *node.arguments)
            case tree.Get(field=field) if field.function in choices.picking:
                return in_place_of(node, emitter(_run_picking_others, choices, field.function), node.row)
        return node

    if function not in choices.picking:
        return function
    return analysis.variant(f"picking others for {id(choices)}", function, change)
