"""Routines that write articles out."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import direct_output, json_writer, row_access
from paracosm.engine.compiler.compiler import Compiler, Native
from paracosm.engine.compiler.fuzzy_keys import END as END
from paracosm.engine.compiler.fuzzy_keys import put_ended
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar import tree
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import TEXT, Entity


def _writer(code: Code, entity: Entity) -> Routine:
    """Writes an article's sentences as they come, where its own function would collect them and join them."""
    article = code.layout.program.articles[entity]
    collecting, *body, _ = article.body
    assert isinstance(collecting, tree.Assign)

    def put_sentence(sentence: tree.Expression, c: Compiler) -> int:
        direct_output.put_formatted(c, sentence)
        c.put(" ")
        return 0

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        match node:
            case tree.Apply(builtin=Builtin.APPEND, arguments=[tree.Local() as lines, sentence]) if (
                lines.variable is collecting.variable
            ):
                return Native(node.span, node.type, partial(put_sentence, sentence), [])
        return node

    def build(c: Compiler, row: int) -> None:
        c.locals, c.may_reclaim, start = {article.parameters[0]: row}, True, c.get("out_top")
        c.run([tree.rewrite(statement, change) for statement in body])
        with c.when((Op.IF_UNEQUAL, end := c.get("out_top"), start)):
            c.set("out_top", c.add(end, -1))

    return code.routine(("write article", entity), 1, build)


def dump(code: Code, entity: Entity, with_text: bool) -> Routine:
    """For the rows past `after` and up to `last`, writes each title and perhaps its text, each followed by END."""

    def build(c: Compiler, after: int, last: int) -> None:
        c.may_reclaim = True
        with c.turning(lambda: c.count(last, after)) as loop, c.when(row_access.exists(c, loop.item, entity)):
            c.set("fuel", row_access.about_universe(c, "fuel"))  # Each article has as much as `read` gives it.
            put_ended(c, row_access.load(c, loop.item, entity.keys[0]))
            if with_text:
                c.call(_writer(code, entity), loop.item)
                put_ended(c, c.text(""))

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
