"""Draws who is asking. The user's name is in the system prompt, so it must not point to the row that is meant."""

from __future__ import annotations

from collections.abc import Iterator

from paracosm.engine.compiler import scorer
from paracosm.engine.compiler.assembler import Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below, pick_row
from paracosm.engine.vm.opcodes import Op
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import reference_paths
from paracosm.generators.routines.context import drop, recall, remember, restart
from paracosm.grammar.program import Effect, Field, Intent
from paracosm.grammar.types import Entity

_TRIES_FOR_A_USER = 1_000


def draw_users(analysis: WorldAnalysis, c: Compiler) -> None:
    def draw() -> None:
        remember(c, "users", c.build(*(pick_row(c, entity) for entity in analysis.program.users)))
        restart(c)

    if not analysis.program.user_conditions:
        return draw()
    with c.block() as found:
        with c.count(c.constant(_TRIES_FOR_A_USER)):
            draw()
            with c.when(*_fit_users(analysis, c)):
                c.jump(found)
        drop(c, Reject.NO_USER)


def _fit_users(analysis: WorldAnalysis, c: Compiler) -> list[Test]:
    return [true(c.invoke(condition, [])) for condition in analysis.program.user_conditions]


def _often_seat(analysis: WorldAnalysis, c: Compiler, position: int, row: int) -> None:
    """Three times in four, if the row may be a user and no earlier step has settled who is."""
    with c.when(false(recall(c, "taken"))), c.when(true(below(c, c.constant(4)))), c.block() as settled:
        users = recall(c, "users")
        drawn = c.member(users, position)
        c.emit(Op.SET_MEMBER, users, row, position)
        restart(c)
        with c.when(*_fit_users(analysis, c)):
            c.jump(settled)
        c.emit(Op.SET_MEMBER, users, drawn, position)
        restart(c)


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
    return any(Effect.USER in function.effects for function in functions)


def _owners(analysis: WorldAnalysis, intent: Intent) -> dict[int, list[Field]]:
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


def seat_owner(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int) -> None:
    """Without this, a rule on ownership would forbid nearly every draw."""
    for position, route in _owners(analysis, intent).items():
        row = c.member(givens, 0)
        for field in route:
            row = c.read(row, field)
        _often_seat(analysis, c, position, row)


def prefer_stranger(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int) -> None:
    """Another user takes over, unless the request would then fare differently."""

    def outcome() -> int:
        status = c.attempt(c.routine(intent.solve), *scorer.spread(c, intent, givens))
        found = c.compute(Op.MIX, status, scorer.violation(c))
        restart(c)
        return found

    if _owners(analysis, intent):
        with c.when(false(recall(c, "taken"))):
            owner, as_owner = recall(c, "users"), outcome()
            draw_users(analysis, c)
            with c.when((Op.IF_UNEQUAL, as_owner, outcome())):
                remember(c, "users", owner)
                restart(c)


def _starts(analysis: WorldAnalysis, c: Compiler, path: int) -> Iterator[tuple[int, int]]:
    """Each user's position, and the path's first row. A loop's body runs if the path leads on from such a user."""
    start = reference_paths.first(c, path)
    for position, entity in enumerate(analysis.program.users):
        is_user = Op.IF_IS, c.member(start, reference_paths.STEP), analysis.hops.all.index(Hop(entity))
        with c.when(is_user, (Op.IF_IS_NOT, c.length(path), 1)):
            yield position, reference_paths.first(c, c.member(start, reference_paths.ROWS))


def starts_at_user(analysis: WorldAnalysis, c: Compiler, path: int, users: int) -> int:
    """Whether it can be worded with "my" or "me"."""
    for position, row in _starts(analysis, c, path):
        c.give(c.flag((Op.IF_EQUAL, row, c.member(users, position))))
    return c.constant(0)


def seat_at_start(analysis: WorldAnalysis, c: Compiler, intent: Intent, references: int) -> None:
    """The request names whoever its first reference starts at, so it gives nothing away if that is the user."""
    if _draws_for_user(intent) or _owners(analysis, intent) or not analysis.program.users:
        return
    for position, row in _starts(analysis, c, c.member(reference_paths.first(c, references), reference_paths.PATH)):
        _often_seat(analysis, c, position, row)
