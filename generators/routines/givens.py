"""Draws an intent's givens."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from paracosm.engine.compiler import row_access, scorer
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below, pick, pick_row
from paracosm.engine.vm.opcodes import Op
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import memo, reference_paths, users
from paracosm.generators.routines.context import drop, is_taken, recall, restart, switch
from paracosm.generators.routines.workflow_state import Leg, View
from paracosm.grammar import types
from paracosm.grammar.program import Given, Intent
from paracosm.grammar.types import DATE, INT, MONEY, TIME, Entity

_BLIND_TRIES = 12
_SET_TRIES = 40
LARGEST_SET = 12


@contextmanager
def if_satisfied(c: Compiler, given: Given, arguments: list[int]) -> Iterator[None]:
    with c.when(*([true(c.invoke(given.condition, arguments))] if given.condition else [])):
        yield


def _with(arguments: list[int], position: int, value: int) -> list[int]:
    return [*arguments[:position], value, *arguments[position + 1 :]]


def _satisfying(c: Compiler, intent: Intent, position: int, arguments: list[int]) -> int:
    given, rows = intent.givens[position], c.list_of()
    assert isinstance(given.variable.type, Entity)
    with (
        c.each(row_access.all_rows(c, given.variable.type)) as loop,
        if_satisfied(c, given, _with(arguments, position, loop.item)),
    ):
        c.emit(Op.APPEND, rows, loop.item)
    return rows


def draw_one(analysis: WorldAnalysis, intent: Intent, position: int, c: Compiler, givens: int) -> int:
    given, arguments = intent.givens[position], scorer.spread(c, intent, givens)
    type_ = given.variable.type
    if given.value:
        return c.invoke(given.value, arguments)
    entity = types.innermost(type_)
    assert isinstance(entity, Entity)
    drop(c, Reject.NO_GIVEN, false(row_access.last_row(c, entity)))
    with c.count(c.constant(_BLIND_TRIES if type_ is entity else _SET_TRIES)) as tries:
        drawn = pick_row(c, entity) if type_ is entity else _draw_set(analysis, c, entity)
        if type_ is not entity:
            c.jump(tries.next, (Op.IF_LESS, c.length(drawn), c.constant(2)))
            c.jump(tries.next, (Op.IF_LESS, c.constant(LARGEST_SET), c.length(drawn)))
        with if_satisfied(c, given, _with(arguments, position, drawn)):
            c.give(drawn)
    rows = _satisfying(c, intent, position, arguments) if type_ is entity else c.list_of()
    drop(c, Reject.NO_GIVEN, false(c.length(rows)))
    return pick(c, rows)


def _draw_set(analysis: WorldAnalysis, c: Compiler, entity: Entity) -> int:
    """A set that a plural phrase can name: what one row has, or those of them that share a value."""

    def reach(step: Hop) -> int:
        assert step.source and step.field
        return reference_paths.as_rows(c, memo.read(analysis, c, pick_row(c, step.source), step.field), step.field.type)

    many = [step for step in analysis.hops.all if step.target is entity and step.leads_to_many]
    if not many:
        rows = row_access.all_rows(c, entity)
        c.emit(Op.SAMPLE, rows, c.compute(Op.BETWEEN, c.constant(2), c.constant(4)))
        c.emit(Op.TO_SET, rows, 0)
        return rows
    rows = switch(c, below(c, c.constant(len(many))), {at: partial(reach, step) for at, step in enumerate(many)})
    if filters := [at for at, field in enumerate(analysis.hops.filters) if field.entity is entity]:
        with c.when(true(c.length(rows)), true(below(c, c.constant(2)))):
            clause = pick(c, c.constant(analysis.code.table(filters)))
            c.move(rows, c.call(analysis.routine(reference_paths.narrow, 3), clause, rows, c.list_of(pick(c, rows))))
    return rows


def alternatives(analysis: WorldAnalysis, c: Compiler, intent: Intent, position: int, givens: int) -> int:
    """All the values that a given might have had or, where they can't be listed, a sample."""
    given, arguments = intent.givens[position], scorer.spread(c, intent, givens)
    if given.value is None and isinstance(given.variable.type, Entity):
        return _satisfying(c, intent, position, arguments)
    if source := argument_roles.drawn_from(given):
        c.locals |= {each.variable: register for each, register in zip(intent.givens, arguments, strict=True)}
        return c.value(source)
    sample = c.list_of()
    with c.count(c.constant(_SET_TRIES)):
        c.emit(Op.APPEND, sample, c.call(analysis.routine(draw_one, 1, intent, position), givens))
    return sample


def replaced(
    analysis: WorldAnalysis, intent: Intent, position: int, redraw: bool, c: Compiler, givens: int, value: int
) -> int:
    """The givens with one changed. What was computed from it follows; with `redraw`, so do rows drawn from it."""
    changed = c.build(*_with(scorer.spread(c, intent, givens), position, value))
    moved = {intent.givens[position].variable}
    for later, given in enumerate(intent.givens[position + 1 :], position + 1):
        if argument_roles.depends_on(given, moved) and (
            not argument_roles.is_drawn(given) or (redraw and argument_roles.holds_rows(given))
        ):
            moved.add(given.variable)
            c.emit(Op.SET_MEMBER, changed, c.call(analysis.routine(draw_one, 1, intent, later), changed), later)
    return changed


def _require_in_range(analysis: WorldAnalysis, c: Compiler, intent: Intent, position: int, givens: int) -> None:
    """A value from an earlier step must be one that the author might have drawn: no past deadline, no absurd sum."""
    value = c.member(givens, position)
    for is_below in (False, True):
        with c.block() as found:
            with c.count(c.constant(_BLIND_TRIES)):
                drawn = c.call(analysis.routine(draw_one, 1, intent, position), givens)
                c.jump(found, (Op.IF_AT_MOST, *((drawn, value) if is_below else (value, drawn))))
            drop(c, Reject.NO_GIVEN)


def draw_like(analysis: WorldAnalysis, intent: Intent, c: Compiler, model: int) -> int:
    """For a twin. If its request stated other values than the refusal's, they would tell the two apart."""
    return draw_all(analysis, intent, c, {at: c.member(model, at) for at in argument_roles.stated_for_policies(intent)})


def draw_all(analysis: WorldAnalysis, intent: Intent, c: Compiler, kept: Mapping[int, int] | None = None) -> int:
    """Gives the givens, and leaves the episode at its start with the users set."""
    with c.block() as seated:
        with c.when(true(recall(c, "taken")), then=seated):
            restart(c)
        users.draw_users(analysis, c)
    givens = c.build(*[c.constant(0)] * len(intent.givens))
    for position, given in enumerate(intent.givens):
        if kept and position in kept:
            c.emit(Op.SET_MEMBER, givens, kept[position], position)
            continue
        with c.block() as drawn:
            if any(taker.position == position for taker in analysis.takers[intent]):
                with c.when(is_taken(c, position)):
                    c.emit(Op.SET_MEMBER, givens, View(c, Leg, recall(c, "leg"))["value"], position)
                    if given.value and given.variable.type in (INT, MONEY, DATE, TIME):
                        _require_in_range(analysis, c, intent, position, givens)
                    with if_satisfied(c, given, scorer.spread(c, intent, givens)):
                        c.jump(drawn)
                    drop(c, Reject.NO_GIVEN)
            c.emit(Op.SET_MEMBER, givens, c.call(analysis.routine(draw_one, 1, intent, position), givens), position)
    users.seat_owner(analysis, c, intent, givens)
    return givens
