"""Evens out the branches of "if X, do Y", so that the values in a request don't tell which one is right."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Fault, Rejection, inline, routine
from paracosm.engine.routines.intrinsics import random_below, require
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens
from paracosm.generators.analysis import argument_roles
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import context, restart
from paracosm.generators.routines.sampling import planting
from paracosm.generators.routines.sampling.first_write import branch_of
from paracosm.generators.routines.sampling.givens import draw_givens, draw_givens_like
from paracosm.grammar import tree
from paracosm.grammar.program import Effect, Intent

_DRAWS_FOR_ANOTHER_BRANCH = 120


def _stated_values(intent: Intent) -> tuple[int, ...]:
    """The plain values that are drawn without regard to the other givens."""
    variables = {given.variable for given in intent.givens}
    return tuple(
        position
        for position, given in enumerate(intent.givens)
        if given.value and argument_roles.is_drawn(given) and Effect.USER not in given.value.effects
        if not (argument_roles.holds_rows(given) or argument_roles.depends_on(given, variables))
    )


def _tests_the_world(intent: Intent) -> bool:
    """If its conditions test only what the request states, that is all that an agent needs to read."""
    tested = [node.condition for node in tree.walk(*intent.solve.body) if isinstance(node, tree.Branch)]
    stated = {intent.givens[at].variable for at in _stated_values(intent)}
    reads = any(isinstance(node, tree.Get | tree.Rows | tree.CallTool) for node in tree.reach(*tested))
    return reads or not tree.variables(*tested) <= stated


@routine
def _on_another_branch(intent: Intent, kept: tuple[int, ...], model: Givens, branch: int) -> Givens:
    other = draw_givens_like(intent, kept, model) if kept else draw_givens(intent)
    require(branch_of(intent, other) != branch, Reject.ONE_BRANCH)
    return other


@inline
def _find_other(intent: Intent, kept: tuple[int, ...], model: Givens, branch: int) -> Givens | None:
    for _ in count_to(_DRAWS_FOR_ANOTHER_BRANCH):
        try:
            other = _on_another_branch(intent, kept, model, branch)
        except (Fault, Rejection):
            continue
        return other
    return None


@inline
def on_either_branch(intent: Intent, givens: Givens) -> Givens:
    """These givens or, as likely, others with the same stated values that take another branch."""
    users, branch = context.users, branch_of(intent, givens)
    kept = _stated_values(intent) if _tests_the_world(intent) else ()
    other = _find_other(intent, kept, givens, branch)
    if other is not None and random_below(2):
        return other
    # If other values do reach another branch, these give the outcome away. If none do, the `if` is only a guard.
    if other is None and kept:
        require(_find_other(intent, (), givens, branch) is None, Reject.ONE_BRANCH)
    context.users = users
    if intent.setup:
        planting.replant(intent, givens)
    restart()
    return givens
