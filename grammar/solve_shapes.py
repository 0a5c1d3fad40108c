"""What the outline of an intent's `solve` says about its request: whether it branches, and whether it has parts."""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations

from paracosm.grammar import tree
from paracosm.grammar.program import Intent


def _writes_in(*nodes: tree.Node) -> list[tree.CallTool]:
    return [node for node in tree.walk(*nodes) if isinstance(node, tree.CallTool) and node.tool.writes]


def _first_writes(statements: list[tree.Statement]) -> tuple[set[tree.Node | None], bool]:
    """The statements that may write first, with None for a `return`; and whether the end can be reached before any.

    A loop counts as one statement, which writes: a request for "all of them" takes for granted that there are some.
    """
    found: set[tree.Node | None] = set()
    for node in statements:
        if isinstance(node, tree.If) and not _writes_in(*(branch.condition for branch in node.branches)):
            ways = [_first_writes(body) for body in [*(branch.body for branch in node.branches), node.otherwise]]
            found.update(*(first for first, _ in ways))
            if not any(goes_on for _, goes_on in ways):
                return found, False
        elif _writes_in(node) or isinstance(node, tree.Return):
            return {*found, node if _writes_in(node) else None}, False
    return found, True


@lru_cache(maxsize=1024)
def _ways(intent: Intent) -> set[tree.Node | None]:
    found, goes_on = _first_writes(intent.solve.body)
    return found | {None} if goes_on else found


def branches(intent: Intent) -> bool:
    """Whether an `if` decides which write comes first, or whether any does."""
    return len(_ways(intent)) > 1 and not intent.events


def may_do_nothing(intent: Intent) -> bool:
    """Whether it is "if X, do Y", so that for some givens the right outcome is no change."""
    return branches(intent) and None in _ways(intent)


def _sources(intent: Intent, variables: set[tree.Variable]) -> set[tree.Variable]:
    """These, and all that they are worked out from."""
    links = [(given.variable, given.value.body) for given in intent.givens if given.value]
    for node in tree.walk(*intent.solve.body):
        if isinstance(node, tree.Assign | tree.For):
            value = node.value if isinstance(node, tree.Assign) else node.source
            links.append((node.variable, [tree.Evaluate(node.span, value)]))
    while more := {each for to, body in links if to in variables for each in tree.variables(*body)} - variables:
        variables = variables | more
    return variables


def _rest_of(call: tree.CallTool) -> list[str]:
    others = [each.span for at, each in enumerate(call.arguments) if at != call.tool.subject]
    return [span.source.text[span.start : span.end] if span != call.span else "" for span in others]


@lru_cache(maxsize=1024)
def has_separate_parts(intent: Intent) -> bool:
    """Whether each write makes sense without the others, so that one can be declined and the rest done.

    So it is with the same change to several rows, and with changes that share no given. It is not so with the two
    sides of a transfer, or with a refund and the message that announces it.
    """
    calls = _writes_in(*intent.solve.body)
    is_repeated = any(_writes_in(*node.body) for node in tree.walk(*intent.solve.body) if isinstance(node, tree.For))
    if intent.events:
        return False
    if intent.answer or (len(calls) < 2 and not is_repeated) or any(call.tool.subject is None for call in calls):
        return False
    return any(call.tool.rules for call in calls) and all(
        (one.tool is other.tool and _rest_of(one) == _rest_of(other))
        or _sources(intent, tree.variables(one)).isdisjoint(_sources(intent, tree.variables(other)))
        for one, other in combinations(calls, 2)
    )
