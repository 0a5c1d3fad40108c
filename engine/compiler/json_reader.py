"""Reads JSON of a known type from the input."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, cast

from paracosm.engine.compiler import fuzzy_keys, row_access, time_text, values
from paracosm.engine.compiler.assembler import Assembler, Label, false
from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE, Status
from paracosm.grammar import time_formats, types
from paracosm.grammar.program import Parameter
from paracosm.grammar.types import BOOL, DATE, TEXT, TIME, Entity, Optional, Struct, Type

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

_SCALARS: dict[Type, tuple[Op, list[int]]] = {
    **{type_: (Op.READ_NUMBER, [places]) for type_, places in types.PLACES.items()},
    TEXT: (Op.READ_TEXT, []),
    DATE: (Op.READ_DATE, []),
    TIME: (Op.READ_TIME, []),
}


def _accept(a: Assembler, token: str, label: Label) -> None:
    content = token.encode()
    a.emit(Op.ACCEPT, label, a.code.string(content), len(content))


def _accept_null(a: Assembler, type_: Type, label: Label) -> None:
    """Null as its JSON text is a well-formed key, so only the table can tell that it is none."""
    _accept(a, "null", label)
    if isinstance(type_, Entity) and [key.type for key in type_.keys] == [TEXT]:
        start = a.get("input")
        with a.block() as end:
            _accept(a, '"null"', is_text := Label())
            a.jump(end)
            a.place(is_text)
            a.jump(label, (Op.IF_NONE, row_access.find(a, type_, [a.text("null")], must=False)))
            a.set("input", start)


def expect(a: Assembler, token: str) -> None:
    with a.block() as found:
        _accept(a, token, found)
        a.fail(Status.BAD_JSON)


def _one_of(a: Assembler, tokens: Sequence[str], read: Callable[[int], None]) -> None:
    labels = [Label() for _ in tokens]
    for token, label in zip(tokens, labels, strict=True):
        _accept(a, token, label)
    a.fail(Status.BAD_JSON)
    with a.block() as end:
        for position, label in enumerate(labels):
            a.place(label)
            read(position)
            if label is not labels[-1]:
                a.jump(end)


@contextmanager
def _items(a: Assembler, pair: str) -> Iterator[None]:
    expect(a, pair[0])
    with a.block() as end:
        _accept(a, pair[1], end)
        a.place(again := Label())
        yield
        _accept(a, ",", again)
        expect(a, pair[1])


def defaults_of(a: Assembler, members: Sequence[Parameter]) -> dict[str, Callable[[], int]]:
    return {each.name: partial(cast("Compiler", a).value, each.default) for each in members if each.default}


def read_object(
    a: Assembler, members: dict[str, Type], defaults: dict[str, Callable[[], int]], numbered: bool = False
) -> list[int]:
    """Members may come in any order. One that is left out takes its default, or None if its type allows.

    Null is as good as leaving one out, except that it is None where the type allows.
    """
    names = list(members)
    held, given = [a.variable(NONE) for _ in names], {name: a.variable(0) for name in defaults}

    def read_member(at: int) -> None:
        expect(a, ":")
        name, type_ = names[at], members[names[at]]
        with a.block() as end:
            if name in given and not isinstance(type_, Optional):
                a.assign(given[name], 0)
                _accept_null(a, type_, end)
            a.move(held[at], read_json(a, type_, numbered))
            if name in given:
                a.assign(given[name], 1)

    with _items(a, "{}"):
        _one_of(a, [quoted(name) for name in names], read_member)
    for name, register in zip(names, held, strict=True):
        if name in defaults:
            with a.when(false(given[name])):
                a.move(register, defaults[name]())
        elif not isinstance(members[name], Optional):
            a.fail(Status.BAD_JSON, (Op.IF_NONE, register))
    return held


def _read_tuple(a: Assembler, members: Sequence[Type], numbered: bool) -> list[int]:
    expect(a, "[")
    held = []
    for at, member in enumerate(members):
        if at:
            expect(a, ",")
        held.append(read_json(a, member, numbered))
    expect(a, "]")
    return held


def _read_moment(a: Assembler, type_: Type) -> int:
    form = time_formats.form_of(type_)
    if form in time_formats.EPOCHS:
        value = a.compute(Op.DIVIDE, a.compute(Op.READ_NUMBER, 0), a.constant(time_formats.EPOCHS[form]))
        a.fail(Status.BAD_JSON, (Op.IF_LESS, value, a.constant(time_text.SECONDS[0])))
        a.fail(Status.BAD_JSON, (Op.IF_LESS, a.constant(time_text.SECONDS[1]), value))
    else:
        value = a.call(time_text.parser(a.code, form, type_), a.compute(Op.READ_TEXT))
        a.fail(Status.BAD_JSON, (Op.IF_NONE, value))
    return value


def read_json(a: Assembler, type_: Type, numbered: bool = False) -> int:
    """The inverse of `put_json`. A key that names no row is a refusal."""
    match type_:
        case Optional(inner):
            result = a.variable(NONE)
            with a.block() as end:
                _accept_null(a, inner, end)
                a.move(result, read_json(a, inner, numbered))
            return result
        case types.List(element) | types.Set(element):
            items = a.list_of()
            with _items(a, "[]"):
                a.emit(Op.APPEND, items, read_json(a, element, numbered))
            if isinstance(type_, types.Set):
                a.emit(Op.TO_SET, items, values.is_text(element))
            return items
        case Struct(members, None):
            return a.build(*_read_tuple(a, members, numbered))
        case Struct(members, names):
            defaults = defaults_of(a, type_.declared)
            return a.build(*read_object(a, dict(zip(names or (), members, strict=True)), defaults, numbered))
        case Entity() if numbered:
            row = a.compute(Op.READ_NUMBER, 0)
            a.fail(Status.BAD_JSON, (Op.IF_LESS, row, a.constant(1)))
            a.fail(Status.BAD_JSON, (Op.IF_LESS, row_access.last_row(a, type_), row))
            return row
        case Entity():
            kinds = [key.type for key in type_.keys]
            keys = [read_json(a, kinds[0])] if len(kinds) == 1 else _read_tuple(a, kinds, numbered)
            return fuzzy_keys.find(a, type_, keys)
        case types.Formatted() | types.DATETIME:
            return _read_moment(a, type_)
    if type_ in _SCALARS:
        op, operands = _SCALARS[type_]
        return a.compute(op, *operands)
    tokens = [quoted(label) for label in type_.labels] if isinstance(type_, types.Enum) else []
    result = a.new()
    _one_of(a, ["false", "true"] if type_ == BOOL else tokens, lambda position: a.assign(result, position))
    return result
