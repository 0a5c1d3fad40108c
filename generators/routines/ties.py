"""Check 4 for `min`, `max` and `sorted`: breaking their ties the other way must leave the outcome as it is."""

from __future__ import annotations

from paracosm.engine.compiler import judging, values
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.generators import roles
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.routines.desk import insist, restart
from paracosm.generators.routines.rivals import same_answer
from paracosm.generators.routines.tracing import native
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


def _contrary(kit: Kit, function: Function) -> Function:
    def through(node: tree.Expression, callee: Function, *arguments: tree.Expression) -> tree.Expression:
        return native(node, lambda c, *given: c.call(c.routine(_contrary(kit, callee)), *given), *arguments)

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

    return kit.variant("contrary", function, change)


def check_givens(kit: Kit, c: Compiler, intent: Intent, givens: int) -> None:
    """At the start of the episode."""
    for given in roles.to_work_out(intent):
        if given.value and _may_tie(given.value):
            other = c.call(c.routine(_contrary(kit, given.value)), *judging.spread(c, intent, givens))
            insist(
                c, values.equal(c, other, c.member(givens, intent.givens.index(given)), given.variable.type), Drop.TIED
            )


def check_outcome(kit: Kit, c: Compiler, intent: Intent, givens: int) -> None:
    """After the solution."""
    for goal in filter(_may_tie, intent.goals):
        insist(c, true(c.holds(c.routine(_contrary(kit, goal)), *judging.spread(c, intent, givens))), Drop.TIED)
    if intent.answer and _may_tie(intent.answer):
        both = (intent.answer, _contrary(kit, intent.answer))
        one, other = (c.call(c.routine(each), *judging.spread(c, intent, givens)) for each in both)
        insist(c, same_answer(c, one, other, intent.answer.returns), Drop.TIED)


def check_choices(kit: Kit, c: Compiler, intent: Intent, givens: int, allowed: int) -> None:
    """For a later step of a workflow. An earlier one may have made a tie, of which a goal's `old` knows nothing."""
    if _may_tie(intent.solve):
        restart(c)
        with c.when(false(c.attempt(c.routine(_contrary(kit, intent.solve)), *judging.spread(c, intent, givens)))):
            insist(c, true(c.call(judging.state_is_right(kit.code, intent), givens, allowed, c.constant(0))), Drop.TIED)
