"""Routines that write articles out."""

from __future__ import annotations

from paracosm.engine.compiler import json_writer, row_access
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.fuzzy_keys import END as END
from paracosm.engine.compiler.fuzzy_keys import put_ended
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar.types import TEXT, Entity


def dump(code: Code, entity: Entity, with_text: bool) -> Routine:
    """For the rows past `after` and up to `last`, writes each title and perhaps its text, each followed by END."""

    def build(c: Compiler, after: int, last: int) -> None:
        c.may_reclaim = True
        with c.turning(lambda: c.count(last, after)) as loop, c.when(row_access.exists(c, loop.item, entity)):
            c.set("fuel", row_access.about_universe(c, "fuel"))  # Each article has as much as `read` gives it.
            put_ended(c, row_access.load(c, loop.item, entity.keys[0]))
            if with_text:
                put_ended(c, c.invoke(code.layout.program.articles[entity], [loop.item]))

    return code.routine(("dump articles", entity, with_text), 2, build)


def hit(code: Code, entity: Entity) -> Routine:
    """Writes a row as a result of `search`, or nothing if it has been deleted. Without `wanted`, only its brace."""

    def build(c: Compiler, row: int, wanted: int) -> None:
        c.may_reclaim = True
        with c.when(row_access.exists(c, row, entity)):
            c.put("{")
            with c.when((Op.IF_IS_NOT, wanted, 0)):
                c.put('"title":')
                json_writer.put_json(c, row, entity)
                c.put(',"text":')
                json_writer.put_json(c, c.invoke(code.layout.program.articles[entity], [row]), TEXT)
                c.put("}")

    return code.routine(("hit", entity), 2, build)


def later_titles(code: Code, entity: Entity) -> Routine:
    """Writes `[row, title]` for each of the rows past `after`."""

    def build(c: Compiler, after: int) -> None:
        with json_writer.brackets(c, "[]"), c.each(row_access.all_rows(c, entity, after)) as loop:
            json_writer.put_members(c, None, 2, lambda at: json_writer.put_json(c, loop.item, entity, numbered=not at))
            c.put(",")

    return code.routine(("later titles", entity), 1, build)
