"""Finds the hand-overs: tools that write nothing, but whose call is an outcome, since a goal asks about it."""

from __future__ import annotations

from paracosm.grammar import tree
from paracosm.grammar.checker.scope import Checking
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.program import Function, Tool


def mark_hand_overs(checking: Checking, goal: Function) -> None:
    for node in tree.reach(*goal.body):
        if isinstance(node, tree.Called):
            checking.complete(node.tool, node.span)
            if not node.tool.writes:
                _require_no_look_up(node.tool, node)
                node.tool.hands_over = True


def _require_no_look_up(tool: Tool, asked: tree.Called) -> None:
    """An unasked hand-over scores 0, and an extra look-up never may."""
    nodes = list(tree.reach(*tool.function.body))
    refusing = {part for node in nodes if isinstance(node, tree.Require) for part in tree.reach(node)}
    reads = (node for node in nodes if node not in refusing)
    if tool.external or any(isinstance(n, tree.Rows) or (isinstance(n, tree.Get) and not n.field.key) for n in reads):
        message = f"a goal can ask whether a write or a hand-over was called, but `{tool.name}` is a look-up"
        fix = (
            f"to demand it, write a policy with `forbid … where not called({tool.name})`; "
            "a hand-over has a body that reads fields only in `require`"
        )
        raise mistake(message, asked.span, fix)
