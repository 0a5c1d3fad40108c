"""A setup as JSON: `{"Order.status":[[12,"paid"]],"Order":[{"id":"O-7","customer":3}]}`.

A field's section lists rows of the universe, in order, each with its new value. An entity's section lists new rows,
whose numbers follow the universe's last. The fields come first, so a new row may take a unique value that one gave up.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from paracosm.engine import limits
from paracosm.engine.compiler import json_reader, json_writer, row_access, tool_calls
from paracosm.engine.compiler.assembler import true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.episode_access import put_fields
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import ROW_BITS, Status
from paracosm.engine.vm.thread_state import Failure, machine_list
from paracosm.engine.vm.universe_memory import Store
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

Section = Entity | Field
_ROWS = 1 << ROW_BITS


class DamagedSetup(ParacosmError):
    def __str__(self) -> str:
        return f"the setup is damaged: {self.args[0]}"


def _changeable(entity: Entity) -> list[Field]:
    return [field for field in entity.stored if not field.key]


# Writing


def _section_writer(code: Code, entity: Entity, new: bool) -> Routine:
    """Takes the setup's cells. Writes the entity's new rows or its changed fields, and gives their number."""

    def build(c: Compiler, cells: int) -> int:
        total = c.variable(0)
        sections: Sequence[Section] = [entity] if new else _changeable(entity)
        for section in sections:
            column = c.layout.tables[section] if isinstance(section, Entity) else c.layout.cells[section]
            rows = c.call(_rows_in_column(code), cells, c.constant(column))
            with c.when(true(c.length(rows))):
                c.emit(Op.ADD, total, total, c.length(rows))
                c.call(_checker(code, entity), rows)
                c.put(f"{json_writer.quoted(str(section))}:")
                with json_writer.brackets(c, "[]"), c.each(rows) as loop:
                    _put_item(c, loop.item, section)
                c.put(",")
        return total

    return code.routine(("write setup", entity, new), 1, build)


def _put_item(c: Compiler, row: int, section: Section) -> None:
    if isinstance(section, Entity):
        put_fields(c, row, section, numbered=True)
    else:
        c.put("[")
        json_writer.put_json(c, row, section.entity, numbered=True)
        c.put(",")
        json_writer.put_json(c, row_access.load(c, row, section), section.type, numbered=True)
        c.put("]")
    c.put(",")


def _rows_in_column(code: Code) -> Routine:
    def build(c: Compiler, cells: int, column: int) -> int:
        rows, size = c.list_of(), c.constant(_ROWS)
        with c.each(cells) as loop, c.when((Op.IF_EQUAL, c.compute(Op.DIVIDE, loop.item, size), column)):
            c.emit(Op.APPEND, rows, c.compute(Op.MODULO, loop.item, size))
        return rows

    return code.routine(("rows in column",), 2, build)


def _checker(code: Code, entity: Entity) -> Routine:
    def build(c: Compiler, rows: int) -> None:
        if entity in c.layout.program.invariants:
            tool_calls.check_invariants(c, entity, rows)

    return code.routine(("check rows", entity), 1, build)


def check_written(c: Compiler, entity: Entity) -> None:
    if entity in c.layout.program.invariants:
        c.call(_checker(c.code, entity), c.compute(Op.WRITTEN, c.constant(0), c.layout.tables[entity]))


def put(c: Compiler, entities: Sequence[Entity]) -> None:
    """Writes the setup, whatever the episode has written since."""
    outer, cells, total = c.compute(Op.PAST, c.constant(1)), c.compute(Op.PLANTED), c.variable(0)
    with json_writer.brackets(c, "{}"):
        for new in (False, True):
            for entity in entities:
                c.emit(Op.ADD, total, total, c.call(_section_writer(c.code, entity, new), cells))
    with c.refusing((Op.IF_UNEQUAL, total, c.length(cells))):
        c.put("The setup deleted a row, or wrote to a table that it doesn't list.")
    c.compute(Op.PAST, outer)


# Reading


def _section_reader(code: Code, section: Section) -> Routine:
    """Takes the table's count in the bare universe, and how many items there are."""

    def read_rows(c: Compiler, entity: Entity, last: int, count: int) -> None:
        json_reader.expect(c, "[")
        with c.count(count) as loop:
            with c.when((Op.IF_IS_NOT, loop.item, 1)):
                json_reader.expect(c, ",")
            members = {field.name: field.type for field in entity.stored}
            held = dict(zip(entity.stored, json_reader.read_object(c, members, {}, numbered=True), strict=True))
            for field, value in held.items():
                row_access.refuse_deleted(c, value, field.type)
            row_access.fill(c, c.compute(Op.ADD, last, loop.item), entity, held)
        json_reader.expect(c, "]")

    def read_values(c: Compiler, field: Field, last: int) -> None:
        pairs = json_reader.read_json(c, types.List(types.Struct((field.entity, field.type))), numbered=True)
        previous = c.variable(0)
        with c.each(pairs) as loop:
            row = c.member(loop.item, 0)
            c.fail(Status.BAD_JSON, (Op.IF_AT_MOST, row, previous))
            c.fail(Status.BAD_JSON, (Op.IF_LESS, last, row))
            c.move(previous, row)
        row_access.store_all(c, pairs, field)

    def build(c: Compiler, last: int, count: int) -> None:
        json_reader.expect(c, json_writer.quoted(str(section)))
        json_reader.expect(c, ":")
        read_rows(c, section, last, count) if isinstance(section, Entity) else read_values(c, section, last)

    return code.routine(("read setup", section), 2, build)


def _row_adder(code: Code, entity: Entity) -> Routine:
    def build(c: Compiler, last: int, count: int) -> None:
        with c.count(count):
            c.compute(Op.NEW_ROW, c.layout.tables[entity])

    return code.routine(("add rows", entity), 2, build)


def _written_checker(code: Code, entity: Entity) -> Routine:
    return code.routine(("check written rows", entity), 2, lambda c, last, count: check_written(c, entity))


def _token_reader(code: Code, token: str) -> Routine:
    return code.routine(("expect", token), 2, lambda c, last, count: json_reader.expect(c, token))


def _reader(code: Code) -> Routine:
    """Takes a list of routines, each followed by its two arguments. So only what a setup holds is ever compiled."""

    def build(c: Compiler, steps: int) -> None:
        with c.count(c.compute(Op.DIVIDE, c.length(steps), c.constant(3))) as loop:
            end = c.compute(Op.MULTIPLY, loop.item, c.constant(3))
            c.call(*(c.compute(Op.ITEM, steps, c.add(end, at)) for at in (-3, -2, -1)))
        c.emit(Op.READ_END)
        c.emit(Op.END_SETUP)

    return code.routine(("read setup",), 1, build)


def _sections(code: Code, text: str) -> dict[Section, int]:
    """How many items each has."""
    try:
        parsed = json.loads(text, parse_float=str)
    except (ValueError, RecursionError):
        raise DamagedSetup("it isn't JSON") from None
    if not isinstance(parsed, dict) or not all(isinstance(items, list) for items in parsed.values()):
        raise DamagedSetup("it isn't an object of lists")
    found: dict[Section, int] = {}
    for name, items in parsed.items():
        section = code.layout.owners_by_name.get(name)
        if section is None:
            raise DamagedSetup(f"the world stores no {name[:80]!r}")
        if section.in_articles or (isinstance(section, Field) and section.key):
            raise DamagedSetup(f"a setup can't write {section}")
        found[section] = len(items)
    return found


def read(code: Code, store: Store, text: str) -> Journal:
    """A journal whose setup this is. Raises DamagedSetup."""
    if not isinstance(text, str) or len(text) > limits.MAX_EPISODE_TEXT:
        raise DamagedSetup(f"it isn't a text of at most {limits.MAX_EPISODE_TEXT:,} characters")
    sections = _sections(code, text)
    entities = {section: section if isinstance(section, Entity) else section.entity for section in sections}
    # All new rows exist before any is filled, since one may name a later one.
    steps = [(_row_adder(code, each), 0, count) for each, count in sections.items() if isinstance(each, Entity)]
    steps.append((_token_reader(code, "{"), 0, 0))
    for position, (section, count) in enumerate(sections.items()):
        steps += [(_token_reader(code, ","), 0, 0)] * bool(position)
        steps.append((_section_reader(code, section), store.count(code.layout.tables[entities[section]]), count))
    steps.append((_token_reader(code, "}"), 0, 0))
    guarded = [entity for entity in dict.fromkeys(entities.values()) if entity in code.layout.program.invariants]
    steps += [(_written_checker(code, entity), 0, 0) for entity in guarded]
    words = machine_list([word for routine, *rest in steps for word in (code.link(routine) - code.base, *rest)])
    capacity = min(1 << (len(text) // 12 + 32).bit_length(), limits.MAX_EPISODE_WRITES)
    journal = Journal(store.address, capacity, min(len(text) + 512, limits.MAX_EPISODE_TEXT))
    try:
        journal.run(code, _reader(code), words.buffer_info()[0], source=text.encode())
    except UnicodeError:
        raise DamagedSetup("it isn't Unicode") from None
    except Failure as failure:
        raise DamagedSetup(failure.message) from None
    return journal
