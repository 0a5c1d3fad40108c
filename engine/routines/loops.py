"""What a routine can loop over, besides constants, which are unrolled, and @inline generators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

from paracosm.engine.compiler.assembler import Assembler, Label, Test
from paracosm.engine.routines.definitions import Definition, class_of, element_of
from paracosm.engine.routines.flow import Flow
from paracosm.engine.routines.operands import Operand, RoutineError, RunTime, register_of
from paracosm.engine.vm.opcodes import Op

P = ParamSpec("P")
T = TypeVar("T")
Turn = Callable[[Any], None]  # Lowers a loop's body for one item.

_FEW_CASES, _PLACES_FOR_A_CASE = 3, 8  # Fewer or sparser cases are tested one by one.


class Loop(RunTime):
    def lower(self, a: Assembler, flow: Flow, turn: Turn) -> None:
        raise NotImplementedError


def _repeat(a: Assembler, flow: Flow, enter: Test, again: Test, turn: Turn, item: Any) -> None:
    """`enter` jumps past the loop, and `again` back to its top."""
    top, done = Label(), Label()
    flow.jump_if(done, enter)
    a.place(top)
    turn(item)
    if flow.is_live:
        a.jump(top, again)
    flow.place(done)


@dataclass(eq=False)
class Items(Loop):
    items: Operand
    first_number: int | None = None  # As `enumerate` has it.

    def lower(self, a: Assembler, flow: Flow, turn: Turn) -> None:
        if class_of(self.items.type) is not list:
            raise RoutineError(f"a routine can't loop over {self.items.type}")
        item, position = Operand(a.new(), element_of(self.items.type), True), a.new()

        def numbered(_: Any) -> None:
            assert self.first_number is not None
            number = position if self.first_number == 1 else a.add(position, self.first_number - 1)
            turn((Operand(number, int, True), item))

        operands = item.register, self.items.register, position
        body = turn if self.first_number is None else numbered
        _repeat(a, flow, (Op.FIRST, *operands), (Op.NEXT, *operands), body, item)


@dataclass(eq=False)
class _Count(Loop):
    first: Any
    last: Any

    def lower(self, a: Assembler, flow: Flow, turn: Turn) -> None:
        last = register_of(a, self.last)
        if isinstance(self.first, int) and self.first == 1:
            number = a.new()
            enter: Test = Op.COUNT_ONE, number, last
        else:
            number = a.new()
            a.move(number, register_of(a, self.first))
            enter = Op.IF_LESS, last, number
        _repeat(a, flow, enter, (Op.COUNT_UP, number, last), turn, Operand(number, int, True))


@dataclass(eq=False)
class _Switch(Loop):
    number: Operand
    cases: Mapping[int, Any]

    def lower(self, a: Assembler, flow: Flow, turn: Turn) -> None:
        cases, end = self.cases, Label()
        if len(cases) > _FEW_CASES and 0 <= min(cases) <= max(cases) < _PLACES_FOR_A_CASE * len(cases):
            labels = {each: Label() for each in sorted(cases)}
            flow.jump_if(end, (Op.SWITCH, self.number.register, max(cases) + 1))
            for each in range(max(cases) + 1):
                flow.jump_if(labels.get(each, end), (Op.JUMP,))
            flow.stop()
            for each, label in labels.items():
                flow.place(label)
                turn(cases[each])
                flow.jump(end)
        else:
            for each in sorted(cases):
                flow.jump_if(other := Label(), (Op.IF_IS_NOT, self.number.register, each))
                turn(cases[each])
                flow.jump(end)
                flow.place(other)
        flow.place(end)


@dataclass(eq=False)
class Generator(RunTime):
    """A call of an @inline function that yields."""

    definition: Definition
    names: dict[str, Any]


def generator(function: Callable[P, Iterator[T]], *arguments: P.args, **keywords: P.kwargs) -> Iterator[T]:
    """How plain Python, which a routine has called, gives back the loop of an @inline generator."""
    definition = cast(Definition, function)
    return cast(Iterator[T], Generator(definition, definition.named(definition.in_order([*arguments], keywords))))


def count_to(last: int, first: int = 1) -> Iterator[int]:
    """A loop on the machine, with both ends included. `range` would be unrolled."""
    return cast(Iterator[int], _Count(first, last))


def switch(number: int, cases: Sequence[T] | Mapping[int, T]) -> Iterable[T]:
    """The one constant that has this number, or nothing if none has. The body is compiled for each."""
    numbered = cases if isinstance(cases, Mapping) else dict(enumerate(cases))
    if isinstance(number, int):
        return [numbered[number]] if number in numbered else []
    return cast(Iterable[T], _Switch(number, numbered))
