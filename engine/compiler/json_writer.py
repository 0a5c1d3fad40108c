"""Writes values to the output, as JSON or as they read in a sentence."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paracosm.engine.compiler import decimals, time_text
from paracosm.engine.compiler.assembler import Assembler
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar import time_formats, types
from paracosm.grammar.program import Field
from paracosm.grammar.types import BOOL, DATE, INT, JSON, MONEY, NEVER, TEXT, TIME, Entity, Optional, Struct, Type


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def put_one_of(a: Assembler, number: int, texts: list[str]) -> None:
    a.put_value(Op.PUT_TEXT, a.look_up([a.code.text(text) for text in texts], number))


def _or_none(a: Assembler, value: int, word: str, put_present: Callable[[], None]) -> None:
    with a.block() as end:
        with a.when((Op.IF_SOME, value), then=end):
            put_present()
        a.put(word)


@contextmanager
def brackets(a: Assembler, pair: str) -> Iterator[None]:
    """For any number of items, each followed by a comma."""
    a.put(pair[0])
    mark = a.get("out_top")
    yield
    a.emit(Op.CLOSE, ord(pair[1]), mark)


def put_members(a: Assembler, names: tuple[str, ...] | None, count: int, put: Callable[[int], None]) -> None:
    a.put("[" if names is None else "{")
    for at in range(count):
        a.put("," * bool(at) + ("" if names is None else f"{quoted(names[at])}:"))
        put(at)
    a.put("]" if names is None else "}")


def key_cells(a: Assembler, row: int, entity: Entity) -> list[tuple[int, Type]]:
    return [(a.compute(Op.LOAD, row, a.layout.cells[key]), key.type) for key in entity.keys]


def put_cell(a: Assembler, row: int, field: Field) -> None:
    """As JSON, a stored field whose type is text."""
    a.put('"')
    a.put_value(Op.PUT_CELL, row, a.layout.cells[field])
    a.put('"')


def put_json(a: Assembler, value: int, type_: Type, numbered: bool = False) -> None:
    """A row is its key. Where it has none, or with `numbered`, it is its number in its table."""
    match type_:
        case Optional(inner):
            _or_none(a, value, "null", lambda: put_json(a, value, inner, numbered))
        case types.List(element) | types.Set(element):
            with brackets(a, "[]"), a.each(value) as loop:
                put_json(a, loop.item, element, numbered)
                a.put(",")
        case types.Dict():
            with brackets(a, "{}"), a.each(value) as loop:
                put_key(a, a.member(loop.item, 0), type_.key)
                put_json(a, a.member(loop.item, 1), type_.value)
                a.put(",")
        case Struct(members, names):
            put_members(a, names, len(members), lambda at: put_json(a, a.member(value, at), members[at], numbered))
        case Entity(keys=[key]) if key.type == TEXT and not numbered:
            put_cell(a, value, key)
        case Entity() if type_.keys and not numbered:
            cells = key_cells(a, value, type_)
            if len(cells) == 1:
                put_json(a, *cells[0])
            else:
                put_members(a, None, len(cells), lambda at: put_json(a, *cells[at]))
        case Entity():
            a.put_value(Op.PUT_NUMBER, value, 0)
        case types.Enum():
            put_one_of(a, value, [quoted(label) for label in type_.labels])
        case types.Formatted(form=form) if form in time_formats.EPOCHS:
            a.put_value(Op.PUT_NUMBER, a.compute(Op.MULTIPLY, value, a.constant(time_formats.EPOCHS[form])), 0)
        case types.Formatted() | types.DATETIME:
            a.put('"')
            time_text.put(a, value, type_, time_formats.form_of(type_))
            a.put('"')
        case _ if type_ in (TEXT, DATE, TIME):
            a.put('"')
            a.put_value({TEXT: Op.PUT_ESCAPED, DATE: Op.PUT_DATE, TIME: Op.PUT_TIME}[type_], value)
            a.put('"')
        case _ if type_ == BOOL:
            put_one_of(a, value, ["false", "true"])
        case _:
            put_words(a, value, type_)


def put_key(a: Assembler, key: int, type_: Type) -> None:
    if isinstance(type_, Entity) and len(type_.keys) == 1:
        return put_key(a, *key_cells(a, key, type_)[0])
    if type_ != TEXT:
        if isinstance(type_, types.Formatted) or type_ == types.DATETIME:
            a.put('"' * time_formats.is_number(type_))
            put_json(a, key, type_)
            return a.put('"' * time_formats.is_number(type_) + ":")
        with a.writing() as text:
            put_json(a, key, type_) if type_ == BOOL else put_words(a, key, type_)
        key = text
    put_json(a, key, TEXT)
    a.put(":")


def put_words(a: Assembler, value: int, type_: Type) -> None:
    """A value as it stands in a string: `a, b and c` for a list."""
    match type_:
        case Optional(inner):
            _or_none(a, value, "None", lambda: put_words(a, value, inner))
        case types.List(element) | types.Set(element):
            with a.each(value) as loop:
                with a.when((Op.IF_IS_NOT, loop.position, 1)):
                    put_one_of(a, a.flag((Op.IF_EQUAL, loop.position, a.length(value))), [", ", " and "])
                put_words(a, loop.item, element)
        case Entity() if type_.keys:
            for at, cell in enumerate(key_cells(a, value, type_)):
                a.put(" / " * bool(at))
                put_words(a, *cell)
        case Struct(members):
            for at, member in enumerate(members):
                a.put(", " * bool(at))
                put_words(a, a.member(value, at), member)
        case types.Dict() | Entity():
            put_json(a, value, type_)
        case types.Enum():
            put_one_of(a, value, type_.labels)
        case _ if type_ == BOOL:
            put_one_of(a, value, ["False", "True"])
        case types.Formatted(base=base):
            put_words(a, value, base)
        case types.DATETIME:
            time_text.put(a, value, type_, time_formats.IN_WORDS)
        case _ if types.is_decimal(type_):
            a.call(decimals.writer(a.code, types.PLACES[type_]), value)
        case _ if type_ in (INT, MONEY):
            a.put_value(Op.PUT_NUMBER, value, 2 * (type_ == MONEY))
        case _ if type_ != NEVER:
            ops: dict[Type, Op] = {TEXT: Op.PUT_TEXT, JSON: Op.PUT_TEXT, DATE: Op.PUT_DATE, TIME: Op.PUT_TIME}
            a.put_value(ops[type_], value)
