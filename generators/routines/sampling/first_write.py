"""Tells which branch of `solve` some givens take, by the write that comes first."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.world_access import Givens, evaluate
from paracosm.engine.vm.structs import NONE
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, restart
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent


def _first_write(analysis: WorldAnalysis, intent: Intent) -> Function:
    """Runs `solve` up to its first write, and gives that call's place in the source, or None if it makes none."""

    def stop(place: int, c: Compiler) -> int:
        c.give(register := c.constant(place))
        return register

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return in_place_of(node, partial(stop, node.span.start))
        if isinstance(node, tree.Return):
            return tree.Return(node.span, tree.Constant(node.span, types.INT, NONE))
        return node

    return analysis.variant("first write", intent.solve, change)


@routine
def branch_of(intent: Intent, givens: Givens) -> int:
    branch = evaluate(_first_write(analysis, intent), givens)
    restart()
    return branch
