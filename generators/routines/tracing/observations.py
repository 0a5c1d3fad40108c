"""What the solver has been shown: values, and facts such as one row's field. Both are notes in the episode."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.intrinsics import array_of, has_words, hash_of, mix, note, noted, require
from paracosm.engine.routines.world_access import as_json, as_words, is_none, layout, parts, read
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.generators.analysis.visibility import implied_by
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.tracing.values_in_words import is_in_words, is_meant_by_a_term
from paracosm.generators.routines.trail import mark
from paracosm.generators.routines.voice.dates import is_spelled
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import DATE, DATETIME, INT, MONEY, TEXT, TIME, Entity, Type

CALL_MADE = Note.FIRST_FREE
# Bools and enum members are left out, since a tool's schema lists them all.
_SEEN: dict[Type, int] = {
    type_: CALL_MADE + 1 + at
    for at, type_ in enumerate((TEXT, INT, MONEY, DATE, TIME, DATETIME, *types.DECIMALS.values()))
}
_WORKED_OUT = max(_SEEN.values()) + 1
_SOUGHT = _WORKED_OUT + 1
IN_RESULT = _SOUGHT + 1
_FIRST_FACT = IN_RESULT + 1


def _is_nameable(type_: Type) -> bool:
    return types.plain(type_) in _SEEN or (isinstance(type_, Entity) and bool(type_.keys))


def _is_worth_noting(analysis: WorldAnalysis, type_: Type) -> bool:
    return _is_nameable(type_) and (types.plain(type_) in analysis.sought or isinstance(type_, Entity))


@inline
def _subject(value: Value, type_: Type) -> int:
    return hash_of(cast(str, value)) if type_ == TEXT else value


@inline
def _names_of(value: Value, type_: Type) -> Iterator[tuple[Value, Type]]:
    """The plain values by which one is named: itself, or a row's keys."""
    if isinstance(type_, Entity):
        for key in type_.keys:
            yield from _names_of(read(value, key), key.type)
    elif types.plain(type_) in _SEEN:
        yield value, types.plain(type_)


@inline
def _meet(row: int, entity: Type) -> None:
    if entity in analysis.chosen_from and isinstance(entity, Entity):
        context.seen_rows.append(row + (layout.tables[entity] << ROW_BITS))


@inline
def see(type_: Type, value: Value) -> Value:
    """Note all that a value shows, and give it back."""
    for part, kind in parts(value, type_, partial(_is_worth_noting, analysis)):
        _meet(part, kind)
        for name, name_type in _names_of(part, kind):
            note(_SEEN[name_type], _subject(name, name_type))
    return value


@inline
def was_seen(value: Value, type_: Type) -> bool:
    """Whether every part of a value was in some result."""
    return all(
        noted(_SEEN[name_type], _subject(name, name_type))
        for part, kind in parts(value, type_, _is_nameable)
        for name, name_type in _names_of(part, kind)
    )


@inline
def is_told(value: Value, type_: Type) -> bool:
    return has_words(context.told, cast(str, value) if type_ == TEXT else as_words(value, type_))


@inline
def _is_worded(part: Value, kind: Type, name: Value, name_type: Type, in_words: Const[bool]) -> bool:
    """A row's key is quoted as it is, unless it is a date or the like. A whole sum may lack its cents."""
    if not in_words:
        return name_type == DATE and is_spelled(name)
    if isinstance(kind, Entity):
        return is_meant_by_a_term(part, kind) or (name_type != TEXT and is_in_words(name_type, name))
    return is_in_words(name_type, name) or (
        name_type == MONEY and name % 100 == 0 and is_meant_by_a_term(name // 100, INT)
    )


@inline
def is_available(value: Value, type_: Type, must_be_told: bool = False, in_words: Const[bool] = True) -> bool:
    """Whether every part of a value is in the prompt or an earlier result."""
    for part, kind in parts(value, type_, _is_nameable):
        for name, name_type in _names_of(part, kind):
            is_seen = not must_be_told and noted(_SEEN[name_type], _subject(name, name_type))
            if not (is_seen or is_told(name, name_type) or _is_worded(part, kind, name, name_type, in_words)):
                mark("sought", must_be_told, name, name_type)
                return False
    return True


@inline
def require_available(value: Value, type_: Type, must_be_told: bool = False, in_words: Const[bool] = True) -> None:
    require(is_available(value, type_, must_be_told, in_words), Reject.HIDDEN_ARGUMENT)


@inline
def _tagged(value: Value, type_: Type) -> int:
    kind = types.plain(types.required(type_))
    return mix(_subject(value, kind), zlib.crc32(str(kind).encode()))


@inline
def mark_worked_out(type_: Type, value: Value) -> Value:
    note(_WORKED_OUT, _tagged(value, type_))
    return value


@inline
def was_worked_out(value: Value, type_: Type) -> bool:
    """Whether some tool calculated this value for its result."""
    return bool(noted(_WORKED_OUT, _tagged(value, type_)))


def note_of_fact(analysis: WorldAnalysis, fact: Field | Entity) -> int:
    return _FIRST_FACT + analysis.facts[fact]


@inline
def is_known(fact: Field | Entity, row: int) -> bool:
    """A table is a fact too, about row 0: which rows it has."""
    return bool(noted(_FIRST_FACT + analysis.facts[fact], row))


@inline
def mark_known(fact: Field | Entity, row: int) -> None:
    note(_FIRST_FACT + analysis.facts[fact], row, context.look_up)


@routine
def last_shown_by(fact: Field | Entity, row: int) -> int:
    return noted(_FIRST_FACT + analysis.facts[fact], row)


def _type_of_keys(entity: Entity) -> Type:
    return types.Struct(tuple(key.type for key in entity.keys))


@inline
def _search_for(entity: Entity, keys: Sequence[Value]) -> int:
    written = as_json(cast(Value, array_of(*keys)), _type_of_keys(entity), True)
    return mix(hash_of(written), layout.tables[entity])


@inline
def mark_sought(entity: Entity, keys: Sequence[Value]) -> None:
    note(_SOUGHT, _search_for(entity, keys))


def other_fields(entity: Entity) -> list[Field]:
    return [field for field in entity.stored if not field.key]


@inline
def is_known_whether(entity: Entity, row: Value, keys: Sequence[Value]) -> bool:
    """Whether the solver knows that the row with these keys exists, or that it doesn't, if it is None."""
    if is_known(entity, 0) or noted(_SOUGHT, _search_for(entity, keys)):
        return True
    if not is_none(row):
        for field in other_fields(entity):
            if is_known(field, row):
                return True
    if len(entity.keys) == 1 and entity.keys[0].opposite:
        return is_known(entity.keys[0].opposite, keys[0])
    return False


@inline
def reveal(field: Field, row: int, value: Value) -> None:
    if field.key:
        _meet(row, field.entity)
        return
    mark_known(field, row)
    implied = implied_by(field)
    if implied:
        for other in cast(list[int], value):
            mark_known(implied, other)
