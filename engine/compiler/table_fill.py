"""Routines that fill a universe, from its `data` or from columns, and that read its columns out."""

from __future__ import annotations

from paracosm.engine.compiler import json_reader, json_writer, row_access, tool_calls, values
from paracosm.engine.compiler.assembler import Assembler, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity


def _check_all(c: Compiler) -> None:
    c.may_reclaim = True
    for entity in c.layout.program.invariants:
        c.set("context", c.constant(c.layout.tables[entity]))
        with c.turning(lambda entity=entity: c.count(row_access.last_row(c, entity))) as loop:  # type: ignore[misc]
            c.set("detail", loop.item)
            tool_calls.check_invariants(c, entity, c.list_of(loop.item))


def populate(code: Code) -> Routine:
    """Takes the address of one random key for each `data`, or 0 to leave that one out."""

    def build(c: Compiler, keys: int) -> None:
        for position, data in enumerate(c.layout.program.data):
            with c.when(true(key := c.member(keys, position))):
                c.set("random", key)
                c.call(c.routine(data))
        _check_all(c)

    return code.routine(("populate",), 1, build)


def _word_at(a: Assembler, address: int, position: int) -> int:
    return a.member(a.compute(Op.ADD, address, a.compute(Op.MULTIPLY, position, a.constant(8))), 0)


def _cell(c: Compiler, field: Field, inputs: int, position: int) -> int:
    """`inputs` holds the addresses of the values, and for text of its offsets and bytes. A value of 0 means present."""
    value = _word_at(c, c.member(inputs, 0), position)
    if values.is_on_heap(field.type):
        with c.when((Op.IF_SOME, value)):
            start, end = (_word_at(c, c.member(inputs, 1), at) for at in (position, c.add(position, 1)))
            with c.writing() as text:
                c.put_value(
                    Op.PUT_BYTES, c.compute(Op.ADD, c.member(inputs, 2), start), c.compute(Op.SUBTRACT, end, start)
                )
            if is_packed(field.type):
                c.emit(Op.OPEN, text)
                text = json_reader.read_json(c, field.type, numbered=True)
            c.move(value, text)
    return value


def load(code: Code) -> Routine:
    """Takes the address of, for each entity, its row count and the inputs of its `_deleted` column and its fields.

    On failure, the machine's `context` is the table and `detail` the row.
    """

    def fill_table(c: Compiler, entity: Entity, count: int, inputs: list[int]) -> None:
        table = c.layout.tables[entity]
        c.set("context", c.constant(table))
        with c.turning(lambda: c.count(count)) as loop:
            row, position = loop.item, c.add(loop.item, -1)
            c.set("detail", row)
            with c.when(false(_word_at(c, c.member(inputs[0], 0), position))):
                held = {
                    field: _cell(c, field, at, position) for field, at in zip(entity.stored, inputs[1:], strict=True)
                }
                c.emit(Op.STORE, row, c.constant(1), table)
                row_access.fill(c, row, entity, held)

    def build(c: Compiler, address: int) -> None:
        c.may_reclaim = True
        tables, at = [], 0
        for entity in c.layout.program.entities:
            count = c.member(address, at)
            c.emit(Op.STORE, c.constant(0), count, c.layout.tables[entity])
            tables.append(
                (entity, count, [c.add(address, 8 * (at + 1 + 3 * n)) for n in range(len(entity.stored) + 1)])
            )
            at += 4 + 3 * len(entity.stored)
        for table in tables:
            fill_table(c, *table)
        _check_all(c)

    return code.routine(("load",), 1, build)


def dump_texts(code: Code) -> Routine:
    """Writes every text column, with packed values as JSON, and each cell's end to the address that it takes."""

    def build(c: Compiler, address: int) -> None:
        c.may_reclaim = True
        for field, column in c.layout.cells.items():
            if values.is_on_heap(field.type):
                with c.turning(lambda field=field: c.count(row_access.last_row(c, field.entity))) as loop:  # type: ignore[misc]
                    cell = c.compute(Op.LOAD, loop.item, column)
                    with c.when((Op.IF_SOME, cell), row_access.exists(c, loop.item, field.entity)):
                        if is_packed(field.type):
                            json_writer.put_json(c, values.unpack(c, cell, field.type), field.type, numbered=True)
                        else:
                            c.put_value(Op.PUT_TEXT, cell)
                    c.emit(Op.SET_MEMBER, address, c.get("out_top"), 0)
                    c.increment(address, 8)

    return code.routine(("dump texts",), 1, build)
