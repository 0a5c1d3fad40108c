"""The instructions for the built-ins that round, parse, format and split."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from paracosm.engine.compiler import decimals, text_scanner, time_text
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.grammar import time_formats, tree, types
from paracosm.grammar.tree import Apply, Builtin, Expression
from paracosm.grammar.types import PLACES

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

_SHOWN = 60  # Characters of a text that can't be read.


def _parse(c: Compiler, node: Apply, text: Expression, *written: tree.Constant) -> int:
    type_, forms = types.required(node.type), [str(each.value) for each in written]
    held, result = c.compute(Op.STRIP, c.value(text)), c.variable(NONE)
    parsers = [time_text.parser(c.code, form, type_) for form in forms]
    for parser in parsers or [text_scanner.number_parser(c.code, PLACES[type_])]:
        with c.when((Op.IF_NONE, result)):
            c.move(result, c.call(parser, held))
    if not isinstance(node.type, types.Optional):
        example = time_formats.example(types.Formatted("", type_, forms[0])) if forms else None
        with c.refusing((Op.IF_NONE, result)):
            c.put('"')
            c.put_value(Op.PUT_TEXT, c.compute(Op.TEXT_SLICE, held, c.constant(0), c.constant(_SHOWN)))
            c.put(f'" is not a {type_} such as "{example}".' if forms else f'" is not {types.number_in_words(type_)}.')
    return result


def _format_time(c: Compiler, node: Apply, value: Expression, form: tree.Constant) -> int:
    held = c.value(value)
    with c.writing() as text:
        time_text.put(c, held, value.type, str(form.value))
    return text


def _truncate(c: Compiler, node: Apply, value: Expression, unit: Expression) -> int:
    sign = c.variable(1)
    whole = c.compute(Op.DIVIDE, decimals.magnitude(c, c.value(value), sign), c.value(unit))
    return c.compute(Op.MULTIPLY, whole, sign)


VALUES: dict[Builtin, Callable[..., int]] = {
    Builtin.SCALE: lambda c, node, *arguments: c.call(decimals.scaler(c.code), *c.values(list(arguments))),
    Builtin.TRUNCATE: _truncate,
    Builtin.PARSE: _parse,
    Builtin.FORMAT_TIME: _format_time,
    Builtin.SPLIT: lambda c, node, *arguments: c.call(text_scanner.splitter(c.code), *c.values(list(arguments))),
}
