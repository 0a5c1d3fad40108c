"""What an expression of a routine comes to: a register, a test or a text in parts. Anything else is a constant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn, TypeVar, get_args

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

    def _refuse(self, *_: object) -> NoReturn:
        raise RoutineError("a run-time value reached plain Python; mark the function that got it as @inline")

    # Python's defaults would give an answer about this object, not about the value that it stands for.
    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = _refuse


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
    return NONE if is_number(annotation) else 0


@cache
def is_number(annotation: Any) -> bool:
    kind = class_of(annotation)
    return kind is Any or isinstance(kind, TypeVar) or (isinstance(kind, type) and issubclass(kind, int))


def is_text(value: Any) -> bool:
    return class_of(type_of(value)) is str


def kept(a: Assembler, value: Any) -> Any:
    """A value that stays as it is when the names that it was read from are set again."""
    if type(value) is Operand:
        return Operand(a.copy(value.register), value.type) if value.is_named else value
    if type(value) is tuple and any(type(each) in (Operand, tuple) for each in value):
        return tuple(kept(a, each) for each in value)
    if type(value) is list and any(type(each) in (Operand, tuple) for each in value):
        return [kept(a, each) for each in value]
    return value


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
        return _table_of(code, constant)[0]
    if not isinstance(constant, int):
        raise RoutineError(f"{constant!r} can't be a value on the machine")
    return int(constant)


def _table_of(code: Code, items: Sequence[Any]) -> tuple[int, Any]:
    """Its address and type. A list that is as long as the world is large may be used by every intent's routines."""
    constants = code.constants
    if not (known := constants.get(id(items))):
        if (classes := {*map(type, items)}) <= {int}:
            words, kinds = items, [int]
        elif classes == {list}:
            inner = [constants.get(id(each)) or _table_of(code, each) for each in items]
            words, kinds = [each[0] for each in inner], [*{id(each[1]): each[1] for each in inner}.values()]
        else:
            words, kinds = [word_of(code, each) for each in items], [*dict.fromkeys(map(type_of, items))]
        # The entry holds the list, so no other gets its id.
        known = constants[id(items)] = code.table(words), _list_of(*kinds), items
    return known[0], known[1]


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


def as_text(constant: Any) -> str:
    """A bool is 1 or 0, as it is on the machine."""
    return str(int(constant) if type(constant) is bool else constant)


def write(a: Assembler, value: Any) -> None:
    for part in value.parts if isinstance(value, Template) else [value]:
        if not isinstance(part, Operand):
            a.put(as_text(part))
        elif is_text(part):
            a.put_value(Op.PUT_TEXT, part.register)
        elif is_number(part.type):
            a.put_value(Op.PUT_NUMBER, part.register, 0)
        else:
            raise RoutineError(f"only texts and numbers can be written, not {part.type}")


def truth_of(a: Assembler, value: RunTime) -> Test:
    """As in Python: 0, None, an empty list and an empty text are false."""
    if isinstance(value, Condition):
        return value.test
    annotation, register = type_of(value), register_of(a, value)
    kind = class_of(annotation)
    if (kind is list or is_number(kind)) and without_none(annotation) != annotation:
        raise RoutineError(f"test a value of {annotation} with `is None`")
    if kind is str:
        return Op.IF_SAME_TEXT, register, a.text(""), 0
    return true(a.length(register) if kind is list else register)


def same_word(a: Assembler, left: Any, right: Any) -> Test:
    if not isinstance(left, Operand):
        left, right = right, left
    if right is None:
        if is_text(left):
            raise RoutineError("an absent text is the empty one, so test whether it is empty")
        return (Op.IF_NONE, left.register) if none_of(left.type) else false(left.register)
    if isinstance(right, int) and -(2**31) <= right < 2**31:
        return Op.IF_IS, left.register, int(right)
    return Op.IF_EQUAL, left.register, register_of(a, right)


def equal(a: Assembler, left: Any, right: Any) -> Test:
    annotation = type_of(left if isinstance(left, Operand) else right)
    kind = class_of(annotation)
    if (kind is not str and kind is not list) or left is None or right is None:
        return same_word(a, left, right)
    if kind is list and class_of(element_of(annotation)) in (str, list):
        raise RoutineError("lists of texts or of lists can't be compared")
    return Op.IF_SAME_TEXT if kind is str else Op.IF_SAME_WORDS, register_of(a, left), register_of(a, right), 1


def contains(a: Assembler, whole: Any, part: Any) -> Test:
    registers = register_of(a, whole), register_of(a, part)
    if is_text(whole):
        return true(a.compute(Op.TEXT_MATCH, *registers, Match.ANYWHERE))
    if class_of(type_of(part)) is list or class_of(type_of(whole)) is not list:
        raise RoutineError("`in` looks for a number or a text, in a list or a text")
    return opposite((Op.IF_IS, a.compute(Op.POSITION, *registers, is_text(part)), -1))


def length_of(a: Assembler, value: Operand) -> int:
    return a.compute(Op.TEXT_LENGTH, value.register) if is_text(value) else a.length(value.register)


def item_of(a: Assembler, owner: Any, position: Any) -> Operand:
    if isinstance(owner, _SEQUENCES):
        address, annotation = _table_of(a.code, owner)
        owner = Operand(a.constant(address), annotation)
    annotation = type_of(owner)
    if isinstance(position, slice):
        if position.step is not None:
            raise RoutineError("a slice of a run-time value can't have a step")
        whole = Operand(register_of(a, owner), annotation)
        start = register_of(a, 0 if position.start is None else position.start)
        stop = length_of(a, whole) if position.stop is None else register_of(a, position.stop)
        return Operand(
            a.compute(Op.TEXT_SLICE if is_text(whole) else Op.SLICE, whole.register, start, stop), annotation
        )
    if is_text(owner):
        raise RoutineError("take a slice of a text, not an item")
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
