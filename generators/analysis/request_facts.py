"""What a user could keep back from a request, and what a request needs a yes for."""

from __future__ import annotations

import re
from functools import lru_cache

from paracosm.engine.plan import calls_in
from paracosm.generators.analysis import argument_roles
from paracosm.grammar import tree, types
from paracosm.grammar.program import Intent, Program, Wording
from paracosm.grammar.solve_shapes import may_do_nothing
from paracosm.grammar.types import DATE, INT, MOMENTS, MONEY, TEXT, TIME, Entity, plain

_ANNOUNCING = re.compile(r"\bask me\b|\bask if\b|\bask for\b|\bI(?:'ll| will| can) (?:tell|give)\b", re.IGNORECASE)


@lru_cache(maxsize=1024)
def can_be_a_request(intent: Intent) -> bool:
    """The user must be able to tell that it is done. An answer must be one value, and too rare to be guessed."""
    answer = intent.answer.returns if intent.answer else MONEY
    is_plain = answer in (INT, MONEY, DATE, TIME, TEXT) or (isinstance(answer, Entity) and len(answer.keys) == 1)
    return is_plain and not may_do_nothing(intent)


@lru_cache(maxsize=1024)
def left_out(intent: Intent, ask: Wording) -> list[int]:
    """The givens with a `withheld` sentence that this wording doesn't state."""
    stated = argument_roles.shown_by([ask.function]) | {intent.givens[at].variable for at in ask.referenced}
    return [at for at, given in enumerate(intent.givens) if given.withheld and given.variable not in stated]


@lru_cache(maxsize=1024)
def spoken_wordings(intent: Intent, holds_back: bool) -> list[int]:
    """By number. Nobody says "ask me for it". A user who holds facts back leaves out at least the first that can be."""
    fitting = [ask for ask in intent.wordings if not _ANNOUNCING.search(_fixed_text(ask))] or intent.wordings
    first = min((at for ask in fitting for at in left_out(intent, ask)), default=None)
    fitting = [ask for ask in fitting if (first in left_out(intent, ask)) == holds_back] or fitting
    return [*map(intent.wordings.index, fitting)]


def _fixed_text(ask: Wording) -> str:
    nodes = tree.walk(*ask.function.body)
    return " ".join(str(node.value) for node in nodes if isinstance(node, tree.Constant) and node.type == TEXT)


@lru_cache(maxsize=1024)
def vague_row(program: Program, intent: Intent, ask: Wording) -> int | None:
    """The place, among a wording's references, of one that could be "a stay" until the agent asks which."""
    described = tree.variables(*ask.function.body)
    for place, position in enumerate(ask.referenced):
        given = intent.givens[position]
        is_own_table = given.variable.type in program.users and position in about_the_user(intent)
        if isinstance(given.variable.type, Entity) and argument_roles.is_drawn(given):  # noqa: SIM102
            if given.variable not in described and not is_own_table and not given.withheld:
                return place
    return None


@lru_cache(maxsize=1024)
def about_the_user(intent: Intent) -> list[int]:
    values = ((at, given.value) for at, given in enumerate(intent.givens))
    return [at for at, value in values if value and any(_is_user(node) for node in tree.reach(*value.body))]


def _is_user(node: tree.Node) -> bool:
    return isinstance(node, tree.Apply) and node.builtin is tree.Builtin.USER


@lru_cache(maxsize=1024)
def vague_values(intent: Intent, ask: Wording) -> list[int]:
    """The drawn sums, dates and times that this wording states, and that the solution needs."""
    stated, used = argument_roles.shown_by([ask.function]), tree.variables(*intent.solve.body)
    return [
        at
        for at, given in enumerate(intent.givens)
        if given.variable in stated & used and plain(given.variable.type) in (MONEY, *MOMENTS)
        if argument_roles.is_drawn(given) and not given.withheld
    ]


def is_easily_guessed(intent: Intent, position: int) -> bool:
    return types.required(intent.givens[position].variable.type) != TEXT


@lru_cache(maxsize=1024)
def changes_rows(intent: Intent) -> bool:
    return any(call.tool.writes and not call.tool.hands_over for call in calls_in(intent))
