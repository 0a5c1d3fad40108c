"""Routines through which Python sets up an episode and looks into it."""

from __future__ import annotations

from paracosm.engine.compiler import json_reader, json_writer, row_access
from paracosm.engine.compiler.assembler import slot
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.vm.opcodes import Listing, Op
from paracosm.engine.vm.structs import Episode
from paracosm.grammar import types
from paracosm.grammar.program import Function, Program
from paracosm.grammar.types import Entity, Struct


def query(code: Code, function: Function) -> Routine:
    def build(c: Compiler) -> None:
        c.may_reclaim = True
        c.invoke_as_json(function, [])

    return code.routine(("query",), 0, build)


def users_type(program: Program) -> Struct:
    return Struct(tuple(program.users), tuple(entity.name for entity in program.users))


def note_users(c: Compiler, users: int) -> None:
    for position, entity in enumerate(c.layout.program.users):
        c.note(Note.USER, c.constant(c.layout.tables[entity]), c.member(users, position))


def begin(code: Code, numbered: bool) -> Routine:
    """Reads who the users are. Without `numbered`, by their keys, and any may be left out."""

    def build(c: Compiler) -> None:
        type_ = users_type(c.layout.program)
        type_ = type_ if numbered else Struct(tuple(map(types.Optional, type_.members)), type_.names)
        note_users(c, json_reader.read_json(c, type_, numbered))
        c.emit(Op.SET_MEMBER, c.get("episode"), c.compute(Op.CHECKPOINT), slot(Episode, "start"))

    return code.routine(("begin", numbered), 0, build)


def reset(code: Code) -> Routine:
    def build(c: Compiler, calls: int, refusals: int) -> None:
        episode, zero = c.get("episode"), c.constant(0)
        c.emit(Op.ROLLBACK, c.member(episode, slot(Episode, "start")))
        text = c.member(episode, slot(Episode, "setup_text"))
        for name, value in {"text_top": text, "progress": zero, "calls_left": calls, "refusals_left": refusals}.items():
            c.emit(Op.SET_MEMBER, episode, value, slot(Episode, name))

    return code.routine(("reset",), 2, build)


def changed_cells(code: Code) -> Routine:
    return code.routine(("changed cells",), 0, lambda c: c.compute(Op.CHANGES, Listing.CELLS))


def count_at_start(code: Code, entity: Entity) -> Routine:
    def build(c: Compiler) -> int:
        c.compute(Op.PAST, c.constant(1))
        return row_access.last_row(c, entity)

    return code.routine(("count at start", entity), 0, build)


def put_fields(c: Compiler, row: int, entity: Entity, numbered: bool = False) -> None:
    fields = entity.stored
    names = tuple(field.name for field in fields)

    def put(at: int) -> None:
        json_writer.put_json(c, row_access.load(c, row, fields[at]), fields[at].type, numbered)

    json_writer.put_members(c, names, len(names), put)


def show_row(code: Code, entity: Entity) -> Routine:
    """Writes `[key, fields]`, now or in the past."""

    def build(c: Compiler, row: int, past: int) -> None:
        c.compute(Op.PAST, past)
        c.put("[")
        json_writer.put_json(c, row, entity)
        c.put(",")
        put_fields(c, row, entity)
        c.put("]")

    return code.routine(("show", entity), 2, build)


def show_table(code: Code, entity: Entity) -> Routine:
    def build(c: Compiler) -> None:
        c.may_reclaim = True
        rows = row_access.all_rows(c, entity)
        with json_writer.brackets(c, "[]"), c.turning(lambda: c.each(rows)) as loop:
            put_fields(c, loop.item, entity)
            c.put(",")

    return code.routine(("show all", entity), 0, build)
