"""Draws who is asking. The user's name is in the system prompt, so it must not point to the row that is meant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from paracosm.engine.routines.definitions import Const, Fault, inline, routine
from paracosm.engine.routines.intrinsics import array_of, mix, random_below, reject, status_of
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, all_rows, evaluate, holds, last_row, random_row, read, run
from paracosm.engine.scoring.goals import violation
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.sampling.first_write import branch_of
from paracosm.generators.routines.structs import Path, Reference, Users
from paracosm.grammar.program import Effect, Field, Intent
from paracosm.grammar.solve_shapes import branches
from paracosm.grammar.types import Entity

_TRIES_FOR_A_USER = 1_000
_STRANGERS_FOR_A_BRANCH = 24
_GUESSES_AMONG_OWN = 24
_ROWS_COUNTED = 500  # A larger table is sampled.
_SHARES = 1_000


@inline
def draw_users() -> None:
    if context.is_later:
        restart()
        return
    for _ in count_to(_TRIES_FOR_A_USER) if analysis.program.user_conditions else range(1):
        context.users = array_of(*[random_row(entity) for entity in analysis.program.users])
        restart()
        if users_fit():
            return
    reject(Reject.NO_USER)


@inline
def users_fit() -> bool:
    return all(run(condition) for condition in analysis.program.user_conditions)


@inline
def _often_make_user(position: int, row: int) -> None:
    """Three times in four, if the row may be a user and no earlier step has settled who is."""
    if not context.taken and not context.is_later and random_below(4):
        users = context.users
        drawn = users[position]
        users[position] = row
        restart()
        if not users_fit():
            users[position] = drawn
            restart()


def route_to(start: Entity, user: Entity) -> list[Field] | None:
    """The fields that lead from a row to its owner."""
    routes: list[tuple[Entity, list[Field]]] = [(start, [])]
    for entity, route in routes:
        if entity is user:
            return route
        routes += [(f.type, [*route, f]) for f in entity.stored if isinstance(f.type, Entity) and len(route) < 2]
    return None


def _draws_for_user(intent: Intent) -> bool:
    functions = [function for given in intent.givens for function in (given.value, given.condition) if function]
    return any(Effect.USER in function.effects for function in [*functions, intent.setup] if function)


def draws_rows_for_user(intent: Intent, position: int) -> bool:
    """Whether a given is drawn with regard to the user, or to a given that is."""
    given, earlier = intent.givens[position], intent.givens[:position]
    if any(Effect.USER in function.effects for function in (given.value, given.condition) if function):
        return True
    sources = (at for at, each in enumerate(earlier) if argument_roles.depends_on(given, {each.variable}))
    return any(draws_rows_for_user(intent, at) for at in sources)


def owners_that_matter(analysis: WorldAnalysis, intent: Intent) -> dict[int, list[Field]]:
    """For each user, the route from the first given, if who asks can decide whether the request goes through."""
    tools = [call.tool for call in argument_roles.calls_in(intent)]
    functions = [intent.solve, *(t.function for t in tools), *(rule.condition for t in tools for rule in t.rules)]
    subject = intent.givens[0].variable.type if intent.givens else None
    if (
        not isinstance(subject, Entity)
        or _draws_for_user(intent)
        or all(Effect.USER not in f.effects for f in functions)
    ):
        return {}
    return {at: route for at, entity in enumerate(analysis.program.users) if (route := route_to(subject, entity))}


@inline
def end_of(route: Sequence[Field], row: int) -> int:
    return end_of(route[1:], read(row, route[0])) if route else row


@inline
def make_owner_the_user(intent: Intent, givens: Givens) -> None:
    """Without this, a rule on ownership would forbid nearly every draw."""
    for position, route in owners_that_matter(analysis, intent).items():
        _often_make_user(position, end_of(route, givens[0]))


@inline
def prefer_stranger(intent: Intent, givens: Givens) -> None:
    """Another user takes over, unless the request would then fare differently."""
    if owners_that_matter(analysis, intent) and not context.taken:
        owner, as_owner = context.users, _outcome(intent, givens)
        branch = branch_of(intent, givens) if branches(intent) else 0
        for _ in count_to(_STRANGERS_FOR_A_BRANCH) if branches(intent) else range(1):
            draw_users()
            if not branches(intent) or _takes_branch(intent, givens, branch):
                if _outcome(intent, givens) == as_owner:
                    return
                break
        context.users = owner
        restart()


@inline
def _takes_branch(intent: Intent, givens: Givens, branch: int) -> bool:
    try:
        taken = branch_of(intent, givens)
    except Fault:
        return False
    return taken == branch


@inline
def _outcome(intent: Intent, givens: Givens) -> int:
    status = 0
    try:
        evaluate(intent.solve, givens)
    except Fault as fault:
        status = status_of(fault)
    found = mix(status, violation())
    restart()
    return found


@inline
def _user_rows_at_start(path: Path) -> Iterator[tuple[int, int]]:
    """A user's position and the path's first row, if the path leads on from a row of that user's entity."""
    start = path[0]
    for position, entity in enumerate(analysis.program.users):
        if start.hop == analysis.hops.by_key(entity) and len(path) != 1:
            yield position, start.rows[0]


@routine
def starts_at_user(path: Path, users: Users) -> bool:
    """Whether it can be worded with "my" or "me"."""
    return any(row == users[position] for position, row in _user_rows_at_start(path))


@inline
def make_first_named_the_user(intent: Intent, references: list[Reference]) -> None:
    """The request names whoever its first reference starts at. Seldom, if "one of mine" would then be a good guess."""
    if analysis.program.users and not _draws_for_user(intent) and not owners_that_matter(analysis, intent):
        for position, row in _user_rows_at_start(references[0].path):
            # A refusal and its twin have the same key, and so the same luck.
            luck = mix(context.key, 1) % _SHARES
            if luck * (1 + hits_among_own(intent, position, row, references[0])) < _SHARES:
                _often_make_user(position, row)


def _route_from_first_given(intent: Intent, user: Entity) -> list[Field] | None:
    subject = intent.givens[0].variable.type
    return route_to(subject, user) if isinstance(subject, Entity) else None


@routine
def hits_among_own(intent: Intent, position: Const[int], user: int, reference: Reference) -> int:
    """Of some guesses at the first given among this user's own rows, how many would be right."""
    route, given = _route_from_first_given(intent, analysis.program.users[position]), intent.givens[0]
    if not route or reference.given or end_of(route, reference.path[-1].rows[0]) != user:
        return 0
    entity, own = given.variable.type, 0
    assert isinstance(entity, Entity)
    count = last_row(entity)
    rows = all_rows(entity) if count <= _ROWS_COUNTED else [random_row(entity) for _ in count_to(_ROWS_COUNTED)]
    for row in rows:
        if end_of(route, row) == user:
            own += not given.condition or holds(given.condition, array_of(row, *[0 for _ in intent.givens]))
    return _GUESSES_AMONG_OWN // (own * count // len(rows) or 1)
