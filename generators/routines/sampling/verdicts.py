"""Draws givens that a policy forbids, and allowed ones that state the same values, so that those tell nothing."""

from __future__ import annotations

from functools import partial
from typing import cast

from paracosm.engine.compiler import tool_calls
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import require
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, evaluate
from paracosm.engine.scoring.forbidden_part import forbidden_calls
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, is_in_workflow, restart
from paracosm.generators.routines.sampling.givens import draw_givens, draw_givens_like
from paracosm.generators.routines.structs import Candidate
from paracosm.generators.routines.tracing.revealing import in_place_of
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool
from paracosm.grammar.solve_shapes import has_separate_parts

_DRAWS_FOR_A_REFUSAL, _DRAWS_FOR_A_FORBIDDEN_STEP = 12, 3
_DRAWS_WITH_THE_SAME_VALUES, _DRAWS_OF_THE_SAME_SIZE = 24, 64


@inline
def draw_for_verdict(intent: Intent, is_refusal: bool, refusal: Candidate | None) -> Givens:
    """With a `refusal`, they are for its twin."""
    if not argument_roles.can_be_refused(intent):
        return draw_givens(intent)
    if is_refusal:
        # What a step takes often settles the verdict.
        givens = _draw_forbidden(intent, _DRAWS_FOR_A_FORBIDDEN_STEP if context.taken else _DRAWS_FOR_A_REFUSAL)
        require(givens is not None, Reject.ALLOWED)
        return cast(Givens, givens)
    if argument_roles.stated_for_policies(intent) or _sets(intent) or _labels(intent):
        # Large sums and long lists are forbidden more often, so an action that is no twin gets a model too.
        model: Givens | None = None
        if refusal is not None:
            model = refusal.givens
        elif _has_refusals(intent) and not context.taken:
            model = _draw_forbidden(intent, _DRAWS_FOR_A_REFUSAL)
        if model is not None:
            return _draw_allowed_like(intent, model)
    return draw_givens(intent)


@inline
def _has_refusals(intent: Intent) -> bool:
    number = analysis.intent_numbers[intent]
    return context.intent_tables[number].is_refusable if is_in_workflow() else bool(context.refusable[number])


def _sets(intent: Intent) -> list[int]:
    """The referenced givens that hold several rows."""
    referenced = sorted({at for ask in intent.wordings for at in ask.referenced})
    return [at for at in referenced if isinstance(intent.givens[at].variable.type, types.Set)]


def _labels(intent: Intent) -> list[int]:
    """The enums that a policy tests. One that is drawn to suit a row can't be copied, so it is waited for."""
    tested = argument_roles.drawn_for_policies(intent)
    return [at for at in tested if isinstance(intent.givens[at].variable.type, types.Enum)]


@routine
def _draw_forbidden(intent: Intent, most: int) -> Givens | None:
    """Few requests are forbidden, so they are drawn in a tight loop of their own."""
    for draw in count_to(most):
        givens = draw_givens(intent)
        if is_forbidden(intent, givens):
            restart()
            return givens
        context.rejects[Reject.ALLOWED] += draw < most
    return None


@routine
def _draw_allowed_like(intent: Intent, model: Givens) -> Givens:
    for _ in count_to(_DRAWS_OF_THE_SAME_SIZE if _sets(intent) else _DRAWS_WITH_THE_SAME_VALUES):
        givens = draw_givens_like(intent, tuple(argument_roles.stated_for_policies(intent)), model)
        if _reads_alike(intent, givens, model) and not is_forbidden(intent, givens):
            restart()
            return givens
    require(bool(argument_roles.drawn_for_policies(intent)), Reject.NO_TWIN)
    return draw_givens(intent)  # The values alone are what is forbidden.


@inline
def _reads_alike(intent: Intent, one: Givens, other: Givens) -> bool:
    has_labels = all(one[at] == other[at] for at in _labels(intent))
    return has_labels and all(
        len(cast(list[Value], one[at])) == len(cast(list[Value], other[at])) for at in _sets(intent)
    )


@inline
def is_forbidden(intent: Intent, givens: Givens) -> bool:
    """If it has parts, any of them may be, or the first would always be the one to decline."""
    if has_separate_parts(intent) and not is_in_workflow():
        return bool(forbidden_calls(intent, givens))
    return bool(evaluate(screening(analysis, intent), givens))


def screening(analysis: WorldAnalysis, intent: Intent) -> Function:
    """Runs `solve` up to its first write, and gives whether a policy forbids that. Most draws end here."""

    def judge(tool: Tool, c: Compiler, *arguments: int) -> int:
        c.give(forbidden := tool_calls.forbidden_by(c, tool, list(arguments)))
        return forbidden

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return in_place_of(node, partial(judge, node.tool), *node.arguments)
        return tree.Return(node.span, tree.Constant(node.span, types.INT, 0)) if isinstance(node, tree.Return) else node

    return analysis.variant("screening", intent.solve, change)
