"""What can be done with a value of any type: visit its parts, pack it, unpack it and compare it."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.engine.compiler.assembler import Assembler, Test, true
from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.grammar import types
from paracosm.grammar.types import JSON, TEXT, Collection, Optional, Struct, Type


def is_text(type_: Type) -> bool:
    return types.required(type_) == TEXT


def is_on_heap(type_: Type) -> bool:
    return is_packed(type_) or is_text(type_)


def pairs_of(type_: types.Dict) -> types.List:
    """A dict is held as a list of pairs."""
    return types.List(Struct((type_.key, type_.value)))


def visit(
    a: Assembler, value: int, type_: Type, wanted: Callable[[Type], bool], act: Callable[[int, Type], object]
) -> None:
    """Act on each single value inside a value, if its type is wanted."""
    if not any(types.is_scalar(part) and wanted(part) for part in types.parts(type_)):
        return
    match type_:
        case Optional(inner):
            with a.when((Op.IF_SOME, value)):
                visit(a, value, inner, wanted, act)
        case types.List(element) | types.Set(element):
            with a.each(value) as loop:
                visit(a, loop.item, element, wanted, act)
        case types.Dict():
            visit(a, value, pairs_of(type_), wanted, act)
        case Struct(members):
            for position, member in enumerate(members):
                visit(a, a.member(value, position), member, wanted, act)
        case _:
            act(value, type_)


def _is_word_list(type_: Type) -> bool:
    return isinstance(type_, Collection) and not is_on_heap(type_.element)


def pack(a: Assembler, value: int, type_: Type) -> int:
    """A composite value as a text. None stays None."""
    if isinstance(type_, Optional):
        return _unless_none(a, value, lambda: pack(a, value, type_.inner))
    with a.writing() as packed:
        if _is_word_list(type_):
            size = a.compute(Op.MULTIPLY, a.length(value), a.constant(8))
            a.put_value(Op.PUT_BYTES, a.member(value, 2), size)
        else:
            _put(a, value, type_)
    return packed


def unpack(a: Assembler, packed: int, type_: Type) -> int:
    if isinstance(type_, Optional):
        return _unless_none(a, packed, lambda: unpack(a, packed, type_.inner))
    if _is_word_list(type_):
        return a.compute(Op.UNPACK_WORDS, packed)
    a.emit(Op.OPEN, packed)
    return _take(a, type_)


def _unless_none(a: Assembler, value: int, convert: Callable[[], int]) -> int:
    result = a.copy(value)
    with a.when((Op.IF_SOME, value)):
        a.move(result, convert())
    return result


def _put(a: Assembler, value: int, type_: Type) -> None:
    if not is_on_heap(type_):
        a.put_value(Op.PUT_WORD, value)
    elif isinstance(type_, Optional):
        a.put_value(Op.PUT_WORD, a.flag((Op.IF_SOME, value)))
        with a.when((Op.IF_SOME, value)):
            _put(a, value, type_.inner)
    elif isinstance(type_, Collection):
        a.put_value(Op.PUT_WORD, a.length(value))
        with a.each(value) as loop:
            _put(a, loop.item, type_.element)
    elif isinstance(type_, Struct):
        for position, member in enumerate(type_.members):
            _put(a, a.member(value, position), member)
    else:
        assert type_ in (TEXT, JSON)
        a.put_value(Op.PUT_PACKED, value)


def _take(a: Assembler, type_: Type) -> int:
    if not is_on_heap(type_):
        return a.compute(Op.TAKE_WORD)
    if isinstance(type_, Optional):
        result = a.variable(NONE)
        with a.when(true(a.compute(Op.TAKE_WORD))):
            a.move(result, _take(a, type_.inner))
        return result
    if isinstance(type_, Collection):
        items = a.list_of()
        with a.count(a.compute(Op.TAKE_WORD)):
            a.emit(Op.APPEND, items, _take(a, type_.element))
        return items
    if isinstance(type_, Struct):
        return a.build(*(_take(a, member) for member in type_.members))
    return a.compute(Op.TAKE_TEXT)


def comparable(a: Assembler, value: int, type_: Type) -> int:
    """A word or a text that is equal exactly when the values are."""
    return pack(a, value, type_) if is_packed(type_) else value


def equal(a: Assembler, left: int, right: int, type_: Type) -> Test:
    if not is_on_heap(type_):
        return Op.IF_EQUAL, left, right
    if _is_word_list(type_):
        return Op.IF_SAME_WORDS, left, right, 1
    return Op.IF_SAME_TEXT, comparable(a, left, type_), comparable(a, right, type_), 1


def less(a: Assembler, left: int, right: int, type_: Type, op: Op = Op.IF_LESS) -> Test:
    return (op, a.compute(Op.TEXT_ORDER, left, right), a.constant(0)) if type_ == TEXT else (op, left, right)


def position(a: Assembler, items: int, wanted: int, element: Type) -> int:
    """Of the first equal item, or -1."""
    if is_packed(element):
        whole, items, wanted = items, a.list_of(), pack(a, wanted, element)
        with a.each(whole) as loop:
            a.emit(Op.APPEND, items, pack(a, loop.item, element))
    return a.compute(Op.POSITION, items, wanted, is_on_heap(element))
