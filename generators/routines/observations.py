"""What the solver has been shown: values, and facts such as one row's field. Both are notes in the episode."""

from __future__ import annotations

import zlib

from paracosm.engine.compiler import json_writer, values
from paracosm.engine.compiler.assembler import Assembler, Label, Test, false, true
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.scoring.answers import NUMBER_WORDS
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.generators.analysis.visibility import implied_by
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import drop, recall
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import DATE, INT, MONEY, TEXT, TIME, Entity, Type

CALL_MADE = Note.FIRST_FREE
# Bools and enum members are left out, since a tool's schema lists them all.
_SEEN: dict[Type, int] = {type_: CALL_MADE + 1 + at for at, type_ in enumerate((TEXT, INT, MONEY, DATE, TIME))}
_WORKED_OUT = max(_SEEN.values()) + 1
_FIRST_FACT = _WORKED_OUT + 1


def digest(a: Assembler, text: int) -> int:
    return a.compute(Op.HASH_OF, text)


def is_nameable(type_: Type) -> bool:
    return type_ in _SEEN or (isinstance(type_, Entity) and bool(type_.keys))


def _subject(a: Assembler, value: int, type_: Type) -> int:
    return digest(a, value) if type_ == TEXT else value


def _each_plain(a: Assembler, value: int, type_: Type) -> list[tuple[int, Type]]:
    """The values by which one is named: itself, or a row's keys."""
    if not isinstance(type_, Entity):
        return [(value, type_)] * (type_ in _SEEN)
    return [plain for cell in json_writer.key_cells(a, value, type_) for plain in _each_plain(a, *cell)]


def _meet(analysis: WorldAnalysis, a: Assembler, row: int, entity: Type) -> None:
    if entity in analysis.chosen_from and isinstance(entity, Entity):
        a.emit(Op.APPEND, recall(a, "seen_rows"), a.add(row, a.layout.tables[entity] << ROW_BITS))


def see(analysis: WorldAnalysis, a: Assembler, value: int, type_: Type) -> None:
    def see_one(part: int, kind: Type) -> None:
        _meet(analysis, a, part, kind)
        for plain, plain_type in _each_plain(a, part, kind):
            a.note(_SEEN[plain_type], _subject(a, plain, plain_type), a.constant(1))

    values.visit(
        a,
        value,
        type_,
        lambda kind: is_nameable(kind) and (kind in analysis.sought or isinstance(kind, Entity)),
        see_one,
    )


def unless_seen(a: Assembler, value: int, type_: Type, label: Label) -> None:
    """Jump if some part of a value was in no result."""

    def test(part: int, kind: Type) -> None:
        for plain, plain_type in _each_plain(a, part, kind):
            a.jump(label, false(a.noted(_SEEN[plain_type], _subject(a, plain, plain_type))))

    values.visit(a, value, type_, is_nameable, test)


def is_told(a: Assembler, value: int, type_: Type) -> Test:
    if type_ != TEXT:
        with a.writing() as words:
            json_writer.put_words(a, value, type_)
        value = words
    return true(a.compute(Op.TEXT_MATCH, recall(a, "told"), value, Match.TOKENS))


def _if_told(a: Assembler, value: int, type_: Type, label: Label) -> None:
    a.jump(label, is_told(a, value, type_))
    if type_ == MONEY:
        with a.when(false(a.compute(Op.MODULO, value, a.constant(100)))):
            a.jump(label, is_told(a, a.compute(Op.DIVIDE, value, a.constant(100)), INT))
    elif type_ == INT:
        with a.when((Op.IF_AT_MOST, a.constant(0), value), (Op.IF_LESS, value, a.constant(len(NUMBER_WORDS)))):
            a.jump(label, is_told(a, a.look_up([a.code.text(word) for word in NUMBER_WORDS], value), TEXT))


def require_available(a: Assembler, value: int, type_: Type, must_be_told: bool = False) -> None:
    """Drop the draw unless every part of a value is in the prompt or an earlier result."""

    def require(part: int, kind: Type) -> None:
        for plain, plain_type in _each_plain(a, part, kind):
            with a.block() as available:
                if not must_be_told:
                    a.jump(available, true(a.noted(_SEEN[plain_type], _subject(a, plain, plain_type))))
                _if_told(a, plain, plain_type, available)
                drop(a, Reject.HIDDEN_ARGUMENT)

    values.visit(a, value, type_, is_nameable, require)


def _tagged(a: Assembler, value: int, type_: Type) -> int:
    kind = types.required(type_)
    return a.compute(Op.MIX, _subject(a, value, kind), a.constant(zlib.crc32(str(kind).encode())))


def mark_worked_out(a: Assembler, value: int, type_: Type) -> None:
    a.note(_WORKED_OUT, _tagged(a, value, type_), a.constant(1))


def was_worked_out(a: Assembler, value: int, type_: Type) -> Test:
    """Whether some tool calculated this value for its result."""
    return true(a.noted(_WORKED_OUT, _tagged(a, value, type_)))


def is_known(analysis: WorldAnalysis, a: Assembler, fact: Field | Entity, row: int) -> Test:
    return true(a.noted(_FIRST_FACT + analysis.facts[fact], row))


def mark_known(analysis: WorldAnalysis, a: Assembler, fact: Field | Entity, row: int) -> None:
    a.note(_FIRST_FACT + analysis.facts[fact], row, a.constant(1))


def reveal(analysis: WorldAnalysis, a: Assembler, field: Field, row: int, value: int) -> None:
    if field.key:
        return _meet(analysis, a, row, field.entity)
    mark_known(analysis, a, field, row)
    if implied := implied_by(field):
        with a.each(value) as loop:
            mark_known(analysis, a, implied, loop.item)
