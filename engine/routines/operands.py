"""What an expression of a routine comes to: a register, a test or a text in parts. Anything else is a constant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn, get_args

from paracosm.engine.compiler.assembler import Assembler, Test, false, opposite, true
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.routines.definitions import Array, Struct, class_of, element_of, without_none
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.structs import NONE
from paracosm.grammar.program import Function

_SEQUENCES = (list, tuple, range)


class RoutineError(Exception):
    """A routine uses Python that is outside the subset. It is a bug in Paracosm, not in a world."""


class RunTime:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise RoutineError("a run-time value reached plain Python; mark the function that got it as @inline")


@dataclass(slots=True, eq=False)
class Operand(RunTime):
    register: int
    type: Any
    is_named: bool = False  # Its register may be set again, so another name must take a copy.


@dataclass(slots=True, eq=False)
class Condition(RunTime):
    test: Test


@dataclass(slots=True, eq=False)
class Template(RunTime):
    """An f-string, which can go to the output without being built first."""

    parts: list[Any]


@dataclass(slots=True, eq=False)
class Invocation(RunTime):
    """A call that is ready to be made, plainly or under `try`."""

    target: Routine | Function | int
    registers: Sequence[int]
    returns: Any = None


@dataclass(frozen=True)
class MachineContext:
    """The struct that the machine's `context` points to. Its members are read in one instruction."""

    type: type


def none_of(annotation: Any) -> int:
    """An absent address is 0, so a block of zeroes has none."""
    return NONE if class_of(annotation) is int else 0


def type_of(value: Any) -> Any:
    if isinstance(value, Operand):
        return value.type
    if isinstance(value, _SEQUENCES):
        return _list_of(*dict.fromkeys(map(type_of, value)))
    return str if isinstance(value, (str, Template)) else bool if isinstance(value, (bool, Condition)) else int


@cache
def _list_of(*elements: Any) -> Any:
    """An empty list says nothing of its items, so the deepest type among them counts."""
    return list[max(elements, key=lambda each: str(each).count("["), default=int)]  # type: ignore[misc]


def word_of(code: Code, constant: Any) -> int:
    if isinstance(constant, str):
        return code.text(constant)
    if isinstance(constant, _SEQUENCES):
        return code.table([word_of(code, each) for each in constant])
    if not isinstance(constant, int):
        raise RoutineError(f"{constant!r} can't be a value on the machine")
    return int(constant)


def register_of(a: Assembler, value: Any, annotation: Any = int) -> int:
    if isinstance(value, Operand):
        return value.register
    if type(value) is int:
        return a.constant(value)
    if isinstance(value, Condition):
        return a.flag(value.test)
    if isinstance(value, Template):
        with a.writing() as text:
            write(a, value)
        return text
    if isinstance(value, Routine):
        return a.address(value)
    return a.constant(none_of(annotation) if value is None else word_of(a.code, value))


def write(a: Assembler, value: Any) -> None:
    for part in value.parts if isinstance(value, Template) else [value]:
        if not isinstance(part, Operand):
            a.put(str(part))
        elif part.type is str:
            a.put_value(Op.PUT_TEXT, part.register)
        else:
            a.put_value(Op.PUT_NUMBER, part.register, 0)


def truth_of(a: Assembler, value: RunTime) -> Test:
    """As in Python: 0, None, an empty list and an empty text are false."""
    if isinstance(value, Condition):
        return value.test
    annotation, register = type_of(value), register_of(a, value)
    kind = class_of(annotation)
    if kind in (int, list) and without_none(annotation) != annotation:
        raise RoutineError(f"test a value of {annotation} with `is None`")
    if kind is str:
        return Op.IF_SAME_TEXT, register, a.text(""), 0
    return true(a.length(register) if kind is list else register)


def same_word(a: Assembler, left: Any, right: Any) -> Test:
    if not isinstance(left, Operand):
        left, right = right, left
    if right is None:
        return (Op.IF_NONE, left.register) if none_of(left.type) else false(left.register)
    if isinstance(right, int) and -(2**31) <= right < 2**31:
        return Op.IF_IS, left.register, int(right)
    return Op.IF_EQUAL, left.register, register_of(a, right)


def equal(a: Assembler, left: Any, right: Any) -> Test:
    kind = class_of(type_of(left))
    if kind is not str and kind is not list:
        return same_word(a, left, right)
    return Op.IF_SAME_TEXT if kind is str else Op.IF_SAME_WORDS, register_of(a, left), register_of(a, right), 1


def contains(a: Assembler, whole: Any, part: Any) -> Test:
    registers = register_of(a, whole), register_of(a, part)
    if type_of(whole) is str:
        return true(a.compute(Op.TEXT_MATCH, *registers, Match.ANYWHERE))
    return opposite((Op.IF_IS, a.compute(Op.POSITION, *registers, type_of(part) is str), -1))


def item_of(a: Assembler, owner: Any, position: Any) -> Operand:
    annotation = type_of(owner)
    if isinstance(position, slice):
        whole, is_text = register_of(a, owner), annotation is str
        size = a.compute(Op.TEXT_LENGTH, whole) if is_text and position.stop is None else None
        start = register_of(a, 0 if position.start is None else position.start)
        stop = register_of(a, position.stop) if position.stop is not None else size or a.length(whole)
        return Operand(a.compute(Op.TEXT_SLICE if is_text else Op.SLICE, whole, start, stop), annotation)
    if class_of(annotation) is Array:
        return Operand(a.member(*_word_at(a, owner, position)), element_of(annotation))
    return Operand(a.compute(Op.ITEM, register_of(a, owner), register_of(a, position)), element_of(annotation))


def set_item(a: Assembler, owner: Operand, position: Any, item: Any) -> None:
    register = register_of(a, item, element_of(owner.type))
    if class_of(owner.type) is Array:
        address, offset = _word_at(a, owner, position)
        a.emit(Op.SET_MEMBER, address, register, offset)
    else:
        a.emit(Op.SET_ITEM, register, owner.register, register_of(a, position))


def _word_at(a: Assembler, array: Operand, position: Any) -> tuple[int, int]:
    if not isinstance(position, Operand):
        return array.register, int(position)
    return a.compute(Op.ADD, array.register, a.compute(Op.MULTIPLY, position.register, a.constant(8))), 0


def is_struct(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Struct)


def signature_of(annotation: Any) -> tuple[list[Any], Any]:
    """The parameters' types and the result's, of a `Callable`."""
    parameters, returns = get_args(without_none(annotation))
    return parameters, returns
