"""Writes an expression to the output as it is worked out, so that a result needn't be built first."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paracosm.engine.compiler import values
from paracosm.engine.compiler.json_writer import brackets, put_cell, put_json, put_key, put_members, put_words
from paracosm.engine.compiler.loops import turns
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import TEXT, Struct

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler


def put_formatted(c: Compiler, node: Expression) -> None:
    if isinstance(node, tree.Constant) and isinstance(node.value, str):
        c.put(node.value)
    elif isinstance(node, tree.Format):
        for part in node.parts:
            put_formatted(c, part)
    else:
        put_words(c, c.value(node), node.type)


def put_expression(c: Compiler, node: Expression) -> None:
    """The same output as `put_json` of its value."""
    with c.at(node):
        match node:
            case tree.Build(type=Struct(names=names)):
                put_members(c, names, len(node.items), lambda at: put_expression(c, node.items[at]))
            case tree.Comprehension():
                with brackets(c, "[]"), turns(c, node):
                    put_expression(c, node.element)
                    c.put(",")
            case tree.Apply(builtin=Builtin.TO_DICT, arguments=[tree.Comprehension() as pairs]) if _is_pure(pairs):
                _put_pairs(c, node, pairs)
            case tree.Apply(builtin=Builtin.TO_JSON, arguments=[inner]):
                put_expression(c, inner)
            case tree.Apply(builtin=Builtin.RETYPE, arguments=[inner]) if _formats(inner) == _formats(node):
                put_expression(c, inner)
            case tree.Choice():
                c.choose(node, lambda side: put_expression(c, side))
            case tree.Block():
                c.run(node.statements)
                put_expression(c, node.value)
            case tree.Call():
                c.invoke_as_json(node.function, c.values(node.arguments))
            case tree.Get(field=field) if field.function:
                c.invoke_as_json(field.function, [c.value(node.row)])
            case tree.Get(field=field) if field.type == TEXT:
                put_cell(c, c.value(node.row), field)
            case tree.Constant(value=None):
                c.put("null")
            case _:
                put_json(c, c.value(node), node.type)


def _formats(node: Expression) -> list[types.Type]:
    return [part for part in types.parts(node.type) if isinstance(part, types.Formatted)]


def _is_pure(node: tree.Comprehension) -> bool:
    calls = (part.function.effects for part in tree.walk(node) if isinstance(part, tree.Call))
    changes = any(isinstance(part, tree.Create | tree.CallTool) for part in tree.walk(node))
    return isinstance(node.element, tree.Build) and not changes and not any(Effect.WRITE in each for each in calls)


def _put_pairs(c: Compiler, node: Expression, pairs: tree.Comprehension) -> None:
    """Should a key repeat, what was written is dropped and the dict is built after all."""
    assert isinstance(pairs.element, tree.Build)
    key, value = pairs.element.items
    start, keys, outside = c.get("out_top"), c.compute(Op.NEW_LIST, 16), len(c.heap_marks)
    with c.block() as end:
        with c.block() as repeated:
            with brackets(c, "{}"), turns(c, pairs):
                held = c.value(key)
                c.jump(repeated, (Op.IF_IS_NOT, values.position(c, keys, held, key.type), -1))
                c.emit(Op.APPEND, keys, held)
                c.keep(outside)
                put_key(c, held, key.type)
                put_expression(c, value)
                c.put(",")
            c.jump(end)
        c.set("out_top", start)
        put_json(c, c.value(node), node.type)
