"""The values that the check for tightness tries in an argument's place."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Array, Value, inline, routine
from paracosm.engine.routines.intrinsics import array_of
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import is_none, layout, position_of, random_row
from paracosm.engine.vm.structs import NONE, ROW_BITS
from paracosm.generators.routines.context import context
from paracosm.grammar import types
from paracosm.grammar.time_formats import DAY
from paracosm.grammar.types import BOOL, DATE, DATETIME, PLACES, TEXT, TIME, Entity, Type

_RANDOM_ROWS = 3
_LARGEST = 2**61
# Whole steps of what a tool or a goal may round to: packs, weeks, years, hours.
_STRIDES: dict[Type, tuple[int, ...]] = {DATE: (7, 365), TIME: (60,), DATETIME: (60, 3_600, DAY, 7 * DAY)}


@inline
def near_misses(value: Value, type_: Type, is_chosen: bool) -> list[Value]:
    """`is_chosen` says that `solve` picked the value from a result."""
    found: list[Value] = []
    _add_near(found, value, type_, is_chosen)
    return found


@inline
def other_days(moment: Value, type_: Type) -> list[Value]:
    """For a datetime of which only the day is asked for."""
    if isinstance(type_, types.Optional) and is_none(moment):
        return near_misses(moment, type_, False)
    return [moment + DAY, moment - DAY, moment + 7 * DAY, moment + 365 * DAY]


def _least_step(type_: Type) -> int:
    return 60 if types.drops_seconds(type_) else 1


def has_far_misses(type_: Type) -> bool:
    return any(
        types.plain(part) in (*PLACES, *_STRIDES, TEXT) or isinstance(part, types.Collection)
        for part in types.parts(type_)
    )


@routine
def add_far_misses(type_: Type, found: list[Value], value: Value) -> None:
    """Zero, nothing, and values that are far off. A tool may refuse every near one, or a goal see only a remainder."""
    if isinstance(type_, types.Optional):
        if not is_none(value):
            add_far_misses(type_.inner, found, value)
    elif isinstance(type_, types.List | types.Set):
        items, nothing = cast(list[Value], value), cast(list[Value], ())
        if len(items) > 1:
            found.append(cast(Value, nothing))
            found.append(cast(Value, items[1:]))
    elif isinstance(type_, types.Struct):
        members = [cast(Array[Value], value)[at] for at in range(len(type_.members))]
        for at, member in enumerate(type_.members):
            others: list[Value] = []
            add_far_misses(member, others, members[at])
            for other in others:
                found.append(cast(Value, array_of(*members[:at], other, *members[at + 1 :])))
    elif type_ == TEXT:
        if len(cast(str, value)) > 0:
            found.append(cast(Value, ""))
    elif types.plain(type_) in _STRIDES:
        for stride in _STRIDES[types.plain(type_)]:
            found.append((value + stride) % (24 * 60) if types.plain(type_) == TIME else value + stride)
    elif type_ in PLACES and -_LARGEST < value < _LARGEST:
        if value:
            found.append(0)
            found.append(-value)
            found.append(2 * value)
        found.append(value + 100 * 10 ** PLACES[type_])


@inline
def _add_near(found: list[Value], value: Value, type_: Type, is_chosen: bool) -> None:
    if isinstance(type_, types.Optional):
        if is_none(value):
            _add_any(found, type_.inner)
        else:
            _add_near(found, value, type_.inner, is_chosen)
            found.append(NONE)
    elif isinstance(type_, types.List | types.Set):
        _add_collections(found, cast(list[Value], value), type_, is_chosen)
    elif isinstance(type_, types.Struct):
        members = [cast(Array[Value], value)[at] for at in range(len(type_.members))]
        for at, member in enumerate(type_.members):
            for other in near_misses(members[at], member, is_chosen):
                found.append(cast(Value, array_of(*members[:at], other, *members[at + 1 :])))
    elif isinstance(type_, Entity):
        _add_rows(found, value, type_, is_chosen)
    elif type_ == BOOL or isinstance(type_, types.Enum):
        for other in count_to(len(type_.members) - 1 if isinstance(type_, types.Enum) else 1, first=0):
            if other != value:
                found.append(other)
    elif type_ == TEXT:
        found.append(cast(Value, f"{cast(str, value)}x"))
    else:
        found.append(value + _least_step(type_))
        found.append(value - _least_step(type_))


@inline
def _add_collections(found: list[Value], items: list[Value], type_: types.List | types.Set, is_chosen: bool) -> None:
    """One loses, changes or gains its last item."""
    if not items:
        single: list[Value] = []
        _add_any(single, type_.element)
        if single:
            found.append(cast(Value, single))
        return
    found.append(cast(Value, items[:-1]))
    for other in near_misses(items[-1], type_.element, is_chosen):
        changed = list(items)
        changed[-1] = other
        found.append(cast(Value, changed))
        if isinstance(type_, types.List) or position_of(items, other, type_.element) == -1:
            longer = list(items)
            longer.append(other)
            found.append(cast(Value, longer))


@inline
def _add_any(found: list[Value], type_: Type) -> None:
    if isinstance(type_, Entity):
        found.append(random_row(type_))
    elif types.is_scalar(type_):
        found.append(cast(Value, "x") if type_ == TEXT else 0 if isinstance(type_, types.Enum) else _least_step(type_))


@inline
def _add_rows(found: list[Value], row: int, entity: Entity, is_chosen: bool) -> None:
    """For a row that was picked from results, every other one that they showed: any of them may be a tie."""
    if is_chosen:
        for place in context.seen_rows:
            other = place - (layout.tables[entity] << ROW_BITS)
            if 0 < other < 1 << ROW_BITS and other != row and other not in found:
                found.append(other)
    if not found:
        for _ in count_to(_RANDOM_ROWS):
            drawn = random_row(entity)
            if drawn != row and drawn not in found:
                found.append(drawn)
