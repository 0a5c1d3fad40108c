"""Draws an intent's givens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    array_of,
    keep_random,
    make_set,
    memoise,
    memoised,
    mix,
    random_below,
    random_between,
    random_item,
    reject,
    require,
    seed_random,
)
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import Givens, all_rows, evaluate, last_row, random_row, run, value_of
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, hear, is_taken, restart, taken_value
from paracosm.generators.routines.paths import as_rows, narrow
from paracosm.generators.routines.sampling import planting, users
from paracosm.generators.routines.sampling.splits import is_in_split
from paracosm.generators.routines.structs import LARGEST_SET
from paracosm.generators.routines.tracing.memo import read_memoised
from paracosm.generators.routines.trail import mark_givens
from paracosm.generators.routines.workflows.edges import is_met
from paracosm.generators.routines.workflows.structs import Plan
from paracosm.grammar import types
from paracosm.grammar.program import Intent
from paracosm.grammar.types import MOMENTS, PLACES, Entity, plain

_BLIND_TRIES = 12
_SET_TRIES = 40
_TRIES_FOR_A_PLAN = 200
_TRIES_FOR_A_SPLIT = 40


@inline
def spread(intent: Intent, givens: Givens) -> Sequence[Value]:
    """The givens, as arguments for one of the intent's functions."""
    return [givens[position] for position in range(len(intent.givens))]


@inline
def no_givens(intent: Intent) -> Givens:
    """With room for what a setup adds."""
    return array_of(*[0 for _ in range(len(intent.givens) + planting.EXTRA_WORDS * bool(intent.setup))])


@inline
def _satisfies(intent: Intent, position: int, others: Sequence[Value], value: Value) -> bool:
    condition = intent.givens[position].condition
    return not condition or bool(run(condition, *others[:position], value, *others[position + 1 :]))


@inline
def _satisfying_rows(intent: Intent, position: int, others: Sequence[Value]) -> list[int]:
    entity = intent.givens[position].variable.type
    assert isinstance(entity, Entity)
    return [row for row in all_rows(entity) if _satisfies(intent, position, others, row)]


def _memo_number(analysis: WorldAnalysis, intent: Intent, position: int) -> int | None:
    """After those of the facts. None unless the given's condition rests on the universe alone."""
    given = intent.givens[position]
    others = {each.variable for each in intent.givens} - {given.variable}
    if not given.condition or given.condition.effects or argument_roles.depends_on(given, others) or intent.events:
        return None
    return len(analysis.facts) + analysis.intent_numbers[intent] if intent in analysis.takers else None


@inline
def _remembered_rows(intent: Intent, position: int, others: Sequence[Value]) -> list[int]:
    """As `_satisfying_rows`. Nothing may change the list that it gives."""
    number = _memo_number(analysis, intent, position)
    if number is None:
        return _satisfying_rows(intent, position, others)
    kept = memoised(position + 1, number)
    if kept is not None:
        return kept
    rows = _satisfying_rows(intent, position, others)
    memoise(rows, position + 1, number)
    return rows


@routine
def draw_given(intent: Intent, position: Const[int], givens: Givens) -> Value:
    given = intent.givens[position]
    mark_givens("drawing", intent, givens, position)
    if given.value:
        return evaluate(given.value, givens)
    entity, others = types.innermost(given.variable.type), spread(intent, givens)
    assert isinstance(entity, Entity)
    require(last_row(entity), Reject.NO_GIVEN)
    if given.variable.type is not entity:
        for _ in count_to(_SET_TRIES):
            several = _draw_set(entity)
            if 2 <= len(several) <= LARGEST_SET and _satisfies(intent, position, others, cast(Value, several)):
                return cast(Value, several)
        reject(Reject.NO_GIVEN)
    for _ in count_to(_BLIND_TRIES):
        row = random_row(entity)
        if _satisfies(intent, position, others, row):
            return row
    rows = _remembered_rows(intent, position, others)
    require(rows, Reject.NO_GIVEN)
    return random_item(rows)


@inline
def _draw_set(entity: Entity) -> list[int]:
    """A set that a plural phrase can name: what one row has, or those of them that share a value."""
    many = analysis.hops.to_many.get(entity, ())
    if not many:
        any_rows = all_rows(entity)
        keep_random(any_rows, random_between(2, 4))
        make_set(any_rows)
        return any_rows
    rows: list[int] = []
    for hop in switch(random_below(len(many)), many):
        assert hop.source and hop.field
        rows = as_rows(read_memoised(hop.field, random_row(hop.source)), hop.field.type)
    filters = analysis.hops.filters_of[analysis.hops.number_of(entity)]
    if filters and random_below(2) and rows:
        rows = narrow(random_item(filters), rows, [random_item(rows)])
    return rows


@inline
def alternatives(intent: Intent, position: int, givens: Givens) -> list[Value]:
    """All the values that a given might have had or, where they can't be listed, a sample."""
    given = intent.givens[position]
    source = argument_roles.drawn_from(given)
    if given.value is None and isinstance(given.variable.type, Entity):
        return _satisfying_rows(intent, position, spread(intent, givens))
    if source:
        return cast(list[Value], value_of(source, [each.variable for each in intent.givens], givens))
    return [draw_given(intent, position, givens) for _ in count_to(_SET_TRIES)]


def _following(intent: Intent, position: int, redraws: bool) -> list[int]:
    moved, found = {intent.givens[position].variable}, []
    for later, given in enumerate(intent.givens[position + 1 :], position + 1):
        may_move = not argument_roles.is_drawn(given) or (redraws and argument_roles.holds_rows(given))
        if may_move and argument_roles.depends_on(given, moved):
            moved.add(given.variable)
            found.append(later)
    return found


@routine
def with_given(intent: Intent, position: Const[int], redraws: Const[bool], givens: Givens, value: Value) -> Givens:
    """The givens with one changed. What was computed from it follows; with `redraws`, so do rows drawn from it."""
    changed = array_of(*[value if at == position else givens[at] for at in range(len(intent.givens))])
    for later in _following(intent, position, redraws):
        changed[later] = draw_given(intent, later, changed)
    return changed


@routine
def draw_givens(intent: Intent) -> Givens:
    """Leaves the episode at its start, with the users set and any setup planted."""
    return _draw_in_split(intent, (), None)


@routine
def draw_givens_like(intent: Intent, kept: tuple[int, ...], model: Givens) -> Givens:
    """With some of a model's values, which would otherwise tell the two requests apart."""
    return _draw_in_split(intent, kept, model)


@inline
def _draw_in_split(intent: Intent, kept: tuple[int, ...], model: Givens | None) -> Givens:
    for _ in count_to(_TRIES_FOR_A_SPLIT):
        givens = _draw_all(intent, kept, model)
        if is_in_split(intent, givens):
            return givens
    reject(Reject.OTHER_SPLIT)


@inline
def _draw_all(intent: Intent, kept: tuple[int, ...], model: Givens | None) -> Givens:
    if intent.setup:
        planting.unplant()
    if analysis.takers[intent] and context.taken:
        restart()
    else:
        users.draw_users()
    givens = no_givens(intent)
    for position in range(len(intent.givens)):
        _plant_if_due(intent, position, givens)
        if position in kept and model is not None:
            givens[position] = model[position]
        elif is_taken(intent, position):
            _take_from_earlier_step(intent, position, givens)
        elif analysis.takers[intent] and position in argument_roles.stated_for_policies(intent) and context.taken:
            givens[position] = _draw_same_each_time(intent, position, givens)
        elif _is_followed(analysis, intent, position) and context.plan is not None:
            givens[position] = _draw_for_plan(intent, position, givens, context.plan)
        else:
            givens[position] = draw_given(intent, position, givens)
        if position == 0 and users.owners_that_matter(analysis, intent) and context.is_later:
            _prefer_own_row(intent, givens)
    _plant_if_due(intent, len(intent.givens), givens)
    users.make_owner_the_user(intent, givens)
    hear(intent, givens)
    mark_givens("drawn", intent, givens)
    return givens


def _is_followed(analysis: WorldAnalysis, intent: Intent, position: int) -> bool:
    given = intent.givens[position]
    return (
        not given.value
        and isinstance(given.variable.type, Entity)
        and (intent, given.variable.name) in analysis.followed_givens
    )


@routine
def _draw_for_plan(intent: Intent, position: Const[int], givens: Givens, plan: Plan) -> Value:
    """A row from which a workflow's later steps can go on. Few may be, and this is the cheapest place to find out."""
    entity, others = intent.givens[position].variable.type, spread(intent, givens)
    assert isinstance(entity, Entity)
    require(last_row(entity), Reject.NO_GIVEN)
    needs = [need for need in plan.needs if need.position == position]
    if needs:
        for _ in count_to(_TRIES_FOR_A_PLAN):
            row = random_row(entity)
            if all(is_met(need, row) for need in needs) and _satisfies(intent, position, others, row):
                return row
        reject(Reject.NO_LINK)
    return draw_given(intent, position, givens)


@routine
def _prefer_own_row(intent: Intent, givens: Givens) -> None:
    """The user is settled, and a rule on ownership would forbid nearly any other row."""
    for position, route in users.owners_that_matter(analysis, intent).items():
        rows = _satisfying_rows(intent, 0, spread(intent, givens))
        own = [row for row in rows if users.end_of(route, row) == context.users[position]]
        if own and random_below(4):
            givens[0] = random_item(own)


@inline
def _plant_if_due(intent: Intent, position: int, givens: Givens) -> None:
    if intent.setup and position == intent.givens_before_setup:
        planting.plant(intent, givens)
        require(users.users_fit(), Reject.NO_USER)


@inline
def _draw_same_each_time(intent: Intent, position: int, givens: Givens) -> Value:
    """A later step's verdict must rest on its rows. If a value were drawn to suit the verdict, it would tell it."""
    afterwards = random_below(2**53)
    seed_random(mix(context.values_seed, position))
    value = draw_given(intent, position, givens)
    seed_random(afterwards)
    return value


@inline
def _take_from_earlier_step(intent: Intent, position: int, givens: Givens) -> None:
    given, value = intent.givens[position], taken_value(intent, position)
    givens[position] = value
    if given.value and plain(given.variable.type) in (*PLACES, *MOMENTS):
        # It must be one that the author might have drawn: no past deadline, no absurd sum.
        require(any(value <= draw_given(intent, position, givens) for _ in count_to(_BLIND_TRIES)), Reject.NO_GIVEN)
        require(any(draw_given(intent, position, givens) <= value for _ in count_to(_BLIND_TRIES)), Reject.NO_GIVEN)
    require(not given.condition or evaluate(given.condition, givens), Reject.NO_GIVEN)
