"""Unambiguous, for `min`, `max` and `sorted`: breaking their ties the other way must leave the outcome as it is."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Value, inline
from paracosm.engine.routines.intrinsics import require
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import Givens, equal, evaluate, holds, run
from paracosm.engine.scoring.goals import state_is_right
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.answers import same_answer
from paracosm.generators.routines.context import analysis, restart
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.generators.routines.trail import mark
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.tree import Builtin


@inline
def check_givens(intent: Intent, givens: Givens) -> None:
    """At the start of the episode."""
    for given in argument_roles.to_work_out(intent):
        if given.value and may_tie(given.value):
            other = evaluate(ties_reversed(analysis, given.value), givens)
            mark("tie", given.value, other, given.variable.type)
            require(equal(other, givens[intent.givens.index(given)], given.variable.type), Reject.TIED)


@inline
def check_outcome(intent: Intent, givens: Givens) -> None:
    """After the solution."""
    for goal in intent.goals:
        mark("tie", goal)
        require(not may_tie(goal) or holds(ties_reversed(analysis, goal), givens), Reject.TIED)
    if intent.answer and may_tie(intent.answer):
        one, other = evaluate(intent.answer, givens), evaluate(ties_reversed(analysis, intent.answer), givens)
        mark("tie", intent.answer, other, intent.answer.returns)
        require(same_answer(one, other, intent.answer.returns), Reject.TIED)


@inline
def check_choices(intent: Intent, givens: Givens, allowed: list[int]) -> None:
    """For a later step of a workflow. An earlier one may have made a tie, of which a goal's `old` knows nothing."""
    if may_tie(intent.solve):
        restart()
        try:
            evaluate(ties_reversed(analysis, intent.solve), givens)
        except Fault:
            return
        require(state_is_right(intent, givens, allowed, is_refusal=False), Reject.TIED)


@inline
def _run_with_ties_reversed(function: Function, *arguments: Value) -> Value:
    return run(ties_reversed(analysis, function), *arguments)


def _breaks_ties(node: tree.Node) -> bool:
    """Equal values can't be told apart, so it takes a key. A constant one only picks the head of a sort."""
    keys = node.keys if isinstance(node, tree.Sort) else [node.key] if isinstance(node, tree.Extreme) else []
    return any(not isinstance(key, tree.Local | tree.Constant) for key in keys)


def may_tie(function: Function | None) -> bool:
    nodes = tree.reach(*function.body) if function else ()
    return any(_breaks_ties(node) or _lists_ties(node) for node in nodes)


def _lists_ties(node: tree.Node) -> bool:
    return isinstance(node, tree.CallTool) and not node.tool.writes and may_tie(node.tool.function)


def ties_reversed(analysis: WorldAnalysis, function: Function) -> Function:
    def through(node: tree.Expression, callee: Function, *arguments: tree.Expression) -> tree.Expression:
        return in_place_of(node, emitter(_run_with_ties_reversed, callee), *arguments)

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Sort | tree.Extreme) and _breaks_ties(node):
            node.source = tree.apply(Builtin.REVERSED, types.List(node.variable.type), node.source)
        elif isinstance(node, tree.Call) and may_tie(node.function):
            return through(node, node.function, *node.arguments)
        elif isinstance(node, tree.CallTool) and _lists_ties(node) and not node.tool.watched:
            return through(node, node.tool.function, *node.arguments)
        elif isinstance(node, tree.Get) and node.field.function and may_tie(node.field.function):
            return through(node, node.field.function, node.row)
        return node

    return analysis.variant("ties reversed", function, change)
