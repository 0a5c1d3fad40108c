"""Reads and writes of rows, with their keys, unique fields and inverses kept right."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.engine.compiler import json_writer, values
from paracosm.engine.compiler.assembler import Assembler, Test, false, slot, true
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.vm.opcodes import Merge, Op
from paracosm.engine.vm.structs import NONE, Universe
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity, Type


def about_universe(a: Assembler, name: str) -> int:
    return a.member(a.get("universe"), slot(Universe, name))


def last_row(a: Assembler, entity: Entity) -> int:
    return a.compute(Op.LOAD, a.constant(0), a.layout.tables[entity])


def exists(a: Assembler, row: int, entity: Entity) -> Test:
    return true(a.compute(Op.LOAD, row, a.layout.tables[entity]))


def all_rows(a: Assembler, entity: Entity, after: int | None = None) -> int:
    rows = a.list_of()
    with a.count(last_row(a, entity), after) as loop, a.when(*([exists(a, loop.item, entity)] * entity.deletable)):
        a.emit(Op.APPEND, rows, loop.item)
    return rows


def load(a: Assembler, row: int, field: Field) -> int:
    if field.kind == "stored":
        cell = a.compute(Op.LOAD, row, a.layout.cells[field])
        return values.unpack(a, cell, field.type) if is_packed(field.type) else cell
    assert field.opposite
    chains = a.layout.chains[field.opposite]
    linked = a.compute(Op.CHAIN, row, chains.heads, chains.links)
    if chains.table is None:
        return linked
    owners = a.list_of()
    with a.each(linked) as loop:
        a.emit(Op.APPEND, owners, a.compute(Op.LOAD, loop.item, chains.owners))
    a.emit(Op.TO_SET, owners, 0)
    return owners


def _key(a: Assembler, entity: Entity, keys: list[int]) -> int:
    if len(keys) == 1:
        return keys[0]
    return values.pack(a, a.build(*keys), types.Struct(tuple(key.type for key in entity.keys)))


def _put_values(a: Assembler, fields: list[Field], held: list[int]) -> None:
    for at, (field, value) in enumerate(zip(fields, held, strict=True)):
        a.put(f"{' and' * bool(at)} the {types.noun(field.name)} ")
        json_writer.put_json(a, value, field.type)
    a.put(".")


def find(a: Assembler, entity: Entity, keys: list[int], must: bool) -> int:
    row = a.compute(Op.LOOKUP, _key(a, entity, keys), a.layout.keys[entity])
    if must:
        refuse_key(a, entity, keys, (Op.IF_NONE, row))
    return row


def refuse_key(a: Assembler, entity: Entity, keys: list[int], test: Test) -> None:
    with a.refusing(test):
        a.put(f"No {entity.noun} has")
        _put_values(a, entity.keys, keys)


def _index(a: Assembler, row: int, column: int, value: int, fields: list[Field], held: list[int]) -> None:
    with a.when((Op.IF_SOME, value)):
        with a.refusing((Op.IF_SOME, a.compute(Op.LOOKUP, value, column))):
            a.put(f"Another {fields[0].entity.noun} already has")
            _put_values(a, fields, held)
        a.emit(Op.LINK, a.compute(Op.BUCKET, value, column), row, column + 1, column + 2)


def _unindex(a: Assembler, row: int, column: int) -> None:
    value = a.compute(Op.LOAD, row, column)
    with a.when((Op.IF_SOME, value)):
        a.emit(Op.UNLINK, a.compute(Op.BUCKET, value, column), row, column + 1, column + 2)


def _members(a: Assembler, value: int | None, field: Field) -> int:
    rows = a.list_of()
    if value is not None:
        values.visit(a, value, field.type, _is_row, lambda row, _: a.emit(Op.APPEND, rows, row))
        a.emit(Op.TO_SET, rows, 0)
    return rows


def _relink(a: Assembler, row: int, field: Field, before: int | None, after: int | None) -> None:
    """Move a row from the inverses of what its field held to those of what it will hold."""
    chains = a.layout.chains[field]
    if chains.table is None:
        for op, target in ((Op.UNLINK, before), (Op.LINK, after)):
            if target is not None:
                with a.when((Op.IF_SOME, target)):
                    a.emit(op, target, row, chains.heads, chains.links)
        return
    old, new = _members(a, before, field), _members(a, after, field)
    with (
        a.each(a.compute(Op.MERGE, old, new, 2 * Merge.DIFFERENCE)) as dropped,
        a.each(a.compute(Op.CHAIN, dropped.item, chains.heads, chains.links)) as link,
        a.when((Op.IF_EQUAL, a.compute(Op.LOAD, link.item, chains.owners), row)),
    ):
        a.emit(Op.UNLINK, dropped.item, link.item, chains.heads, chains.links)
    with a.each(a.compute(Op.MERGE, new, old, 2 * Merge.DIFFERENCE)) as added:
        fresh = a.compute(Op.NEW_ROW, chains.table)
        a.emit(Op.STORE, fresh, row, chains.owners)
        a.emit(Op.LINK, added.item, fresh, chains.heads, chains.links)


def _is_row(type_: Type) -> bool:
    return isinstance(type_, Entity)


def refuse_deleted(a: Assembler, value: int, type_: Type) -> None:
    def check(row: int, entity: Type) -> None:
        assert isinstance(entity, Entity)
        with a.refusing(false(a.compute(Op.LOAD, row, a.layout.tables[entity]))):
            a.put(f"That {entity.noun} has been deleted.")

    values.visit(a, value, type_, lambda part: isinstance(part, Entity) and part.deletable, check)


def _write(a: Assembler, row: int, field: Field, value: int, before: int | None = None) -> None:
    column = a.layout.cells[field]
    if a.layout.is_indexed(field):
        _index(a, row, column, value, [field], [value])
    if field.opposite:
        _relink(a, row, field, before, value)
    a.emit(Op.STORE, row, values.comparable(a, value, field.type), column)


def store(a: Assembler, row: int, field: Field, value: int) -> None:
    refuse_deleted(a, row, field.entity)
    refuse_deleted(a, value, field.type)
    if a.layout.is_indexed(field):
        _unindex(a, row, a.layout.cells[field])
    _write(a, row, field, value, load(a, row, field) if field.opposite else None)


def store_all(a: Assembler, pairs: int, field: Field) -> None:
    """`store`, for a list of distinct rows, each with its value. The rows may swap their unique values."""
    if a.layout.is_indexed(field):
        with a.each(pairs) as loop:
            _unindex(a, a.member(loop.item, 0), a.layout.cells[field])
    with a.each(pairs) as loop:
        row, value = a.member(loop.item, 0), a.member(loop.item, 1)
        refuse_deleted(a, row, field.entity)
        refuse_deleted(a, value, field.type)
        _write(a, row, field, value, load(a, row, field) if field.opposite else None)


def fill(a: Assembler, row: int, entity: Entity, held: dict[Field, int]) -> None:
    """Give a new row its fields."""
    for field in entity.stored:
        _write(a, row, field, held[field])
    if len(entity.keys) > 1:
        keys, column = [held[key] for key in entity.keys], a.layout.keys[entity]
        packed = _key(a, entity, keys)
        _index(a, row, column, packed, entity.keys, keys)
        a.emit(Op.STORE, row, packed, column)


def _new_id(a: Assembler, row: int, field: Field) -> int:
    """Stored solutions name the ids that their own calls make, so this rule is part of the dataset format."""
    assert field.pattern
    prefix, digits, suffix = field.pattern
    salt = int.from_bytes(f"{field.entity.noun}.{field.name}".encode(), "little") % (2**61 - 1)
    low, choices = a.variable(10 ** (digits - 1)), a.new()
    state = a.compute(Op.MIX, a.compute(Op.MIX, about_universe(a, "key"), a.constant(salt)), row)
    with a.repeat() as widening:
        a.emit(Op.MULTIPLY, choices, low, a.constant(9))
        a.jump(widening.done, (Op.IF_AT_MOST, a.compute(Op.ADD, row, row), choices))
        a.emit(Op.MULTIPLY, low, low, a.constant(10))
    with a.repeat() as trying:
        with a.writing() as candidate:
            a.put(prefix)
            a.put_value(Op.PUT_NUMBER, a.compute(Op.ADD, low, a.compute(Op.MODULO, state, choices)), 0)
            a.put(suffix)
        a.jump(trying.done, (Op.IF_NONE, a.compute(Op.LOOKUP, candidate, a.layout.cells[field])))
        a.emit(Op.MIX, state, state, row)
    return candidate


def creator(code: Code, entity: Entity) -> Routine:
    given = [field for field in entity.stored if not field.pattern]

    def build(a: Assembler, *arguments: int) -> int:
        held = dict(zip(given, arguments, strict=True))
        for field, value in held.items():
            refuse_deleted(a, value, field.type)
        row = a.compute(Op.NEW_ROW, a.layout.tables[entity])
        fill(a, row, entity, held | {field: _new_id(a, row, field) for field in entity.stored if field.pattern})
        return row

    return code.routine(("create", entity), len(given), build)


def _refuse_if_held(a: Assembler, row: int, entity: Entity, field: Field) -> None:
    def refuse(holder: int) -> Callable[[int, Type], None]:
        def check(held: int, _: Type) -> None:
            other = holder if field.entity is entity else a.constant(NONE)
            with a.refusing((Op.IF_EQUAL, held, row), (Op.IF_UNEQUAL, other, row)):
                a.put(f"This {entity.noun} is still the {types.noun(field.name)} of some {field.entity.noun}.")

        return check

    with a.each(load(a, row, field.opposite) if field.opposite else all_rows(a, field.entity)) as holders:
        values.visit(a, load(a, holders.item, field), field.type, lambda part: part is entity, refuse(holders.item))


def deleter(code: Code, entity: Entity) -> Routine:
    def build(a: Assembler, row: int) -> None:
        refuse_deleted(a, row, entity)
        for field in a.layout.cells:
            if entity in types.parts(field.type):
                _refuse_if_held(a, row, entity, field)
        for field in entity.stored:
            if a.layout.is_indexed(field):
                _unindex(a, row, a.layout.cells[field])
            if field.opposite:
                _relink(a, row, field, load(a, row, field), None)
        if len(entity.keys) > 1:
            _unindex(a, row, a.layout.keys[entity])
        a.emit(Op.STORE, row, a.constant(0), a.layout.tables[entity])

    return code.routine(("delete", entity), 1, build)
