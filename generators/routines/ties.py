"""Check 4 for `min`, `max` and `sorted`: breaking their ties the other way must leave the outcome as it is."""

from __future__ import annotations

from paracosm.engine.compiler import scorer, values
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import insist, restart
from paracosm.generators.routines.instrument import native
from paracosm.generators.routines.look_alikes import same_answer
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent
from paracosm.grammar.tree import Builtin


def _breaks_ties(node: tree.Node) -> bool:
    """Equal values can't be told apart, so it takes a key. A constant one only picks the head of a sort."""
    keys = node.keys if isinstance(node, tree.Sort) else [node.key] if isinstance(node, tree.Extreme) else []
    return any(not isinstance(key, tree.Local | tree.Constant) for key in keys)


def _may_tie(function: Function | None) -> bool:
    nodes = tree.reach(*function.body) if function else ()
    return any(_breaks_ties(node) or _lists_ties(node) for node in nodes)


def _lists_ties(node: tree.Node) -> bool:
    return isinstance(node, tree.CallTool) and not node.tool.writes and _may_tie(node.tool.function)


def _contrary(analysis: WorldAnalysis, function: Function) -> Function:
    def through(node: tree.Expression, callee: Function, *arguments: tree.Expression) -> tree.Expression:
        return native(node, lambda c, *given: c.call(c.routine(_contrary(analysis, callee)), *given), *arguments)

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Sort | tree.Extreme) and _breaks_ties(node):
            node.source = tree.apply(Builtin.REVERSED, types.List(node.variable.type), node.source)
        elif isinstance(node, tree.Call) and _may_tie(node.function):
            return through(node, node.function, *node.arguments)
        elif isinstance(node, tree.CallTool) and _lists_ties(node) and not node.tool.watched:
            return through(node, node.tool.function, *node.arguments)
        elif isinstance(node, tree.Get) and node.field.function and _may_tie(node.field.function):
            return through(node, node.field.function, node.row)
        return node

    return analysis.variant("contrary", function, change)


def check_givens(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int) -> None:
    """At the start of the episode."""
    for given in argument_roles.to_work_out(intent):
        if given.value and _may_tie(given.value):
            other = c.call(c.routine(_contrary(analysis, given.value)), *scorer.spread(c, intent, givens))
            insist(
                c,
                values.equal(c, other, c.member(givens, intent.givens.index(given)), given.variable.type),
                Reject.TIED,
            )


def check_outcome(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int) -> None:
    """After the solution."""
    for goal in filter(_may_tie, intent.goals):
        insist(c, true(c.holds(c.routine(_contrary(analysis, goal)), *scorer.spread(c, intent, givens))), Reject.TIED)
    if intent.answer and _may_tie(intent.answer):
        both = (intent.answer, _contrary(analysis, intent.answer))
        one, other = (c.call(c.routine(each), *scorer.spread(c, intent, givens)) for each in both)
        insist(c, same_answer(c, one, other, intent.answer.returns), Reject.TIED)


def check_choices(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int, allowed: int) -> None:
    """For a later step of a workflow. An earlier one may have made a tie, of which a goal's `old` knows nothing."""
    if _may_tie(intent.solve):
        restart(c)
        with c.when(false(c.attempt(c.routine(_contrary(analysis, intent.solve)), *scorer.spread(c, intent, givens)))):
            insist(
                c,
                true(c.call(scorer.state_is_right(analysis.code, intent), givens, allowed, c.constant(0))),
                Reject.TIED,
            )
