"""Writes one routine: registers, labels, and `with` blocks for branches and loops.

Registers are numbers and are never reused, so a value stays put until something is moved into its register.
"""

from __future__ import annotations

import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from paracosm.engine.compiler.linker import Assembled, Code, Routine
from paracosm.engine.compiler.peephole import Label as Label
from paracosm.engine.compiler.peephole import tidied
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES, Op
from paracosm.engine.vm.structs import NONE, Block, Machine, Status
from paracosm.grammar.diagnostics import Span

Test = tuple[Any, ...]  # A jumping instruction without its target.

# Constants, and after them a callee's registers, follow the other registers, so they get their numbers at the end.
_FIRST_CONSTANT, _FIRST_OUTGOING = 2**29, 2**30
_PADDING = {op: (0,) * (4 - len(op.operands)) for op in Op}
_NUMBERED = {op: [at for at, kind in enumerate(op.operands, 1) if kind == "r"] for op in Op}
_NUMBERED |= {op: [*_NUMBERED[op], 3] for op in (Op.CALL, Op.CALL_AT, Op.ATTEMPT)}
_JUMPS = {op for op in Op if op.operands.startswith("j")}
_CALLS = {op for op in Op if op.operands.startswith("rf")}
_OPPOSITES = {Op.IF_EQUAL: Op.IF_UNEQUAL, Op.IF_IS: Op.IF_IS_NOT, Op.IF_NONE: Op.IF_SOME}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}
_SILENT = {Op.LOAD, Op.MEMBER, Op.CONSTANT, Op.MOVE, Op.ITEM}  # A string waiting to be written may pass these.


def opposite(test: Test) -> Test:
    op = test[0]
    if op is Op.IF_SAME_TEXT or op is Op.IF_SAME_WORDS:
        return op, test[1], test[2], 1 - test[3]
    if op is Op.IF_LESS or op is Op.IF_AT_MOST:
        return Op.IF_AT_MOST if op is Op.IF_LESS else Op.IF_LESS, test[2], test[1]
    return _OPPOSITES[op], *test[1:]


def true(register: int) -> Test:
    return Op.IF_IS_NOT, register, 0


def false(register: int) -> Test:
    return Op.IF_IS, register, 0


def slot(structure: type[Block], name: str) -> int:
    position: int = getattr(structure, name).offset // 8
    return position


@dataclass
class Loop:
    item: int = 0
    position: int = 0
    next: Label = field(default_factory=Label)
    done: Label = field(default_factory=Label)


class _Block:
    """A class, since `contextmanager` takes longer than most blocks do."""

    def __init__(self, a: Assembler, then: Label | None) -> None:
        self._a, self._then, self.end = a, then, Label()

    def __enter__(self) -> Label:
        return self.end

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        if self._then:
            self._a.jump(self._then)
        self._a.place(self.end)


class Assembler:
    def __init__(self, code: Code, arity: int) -> None:
        self.code = code
        self.layout = code.layout
        self.span: Span | None = None
        self.lines: list[Any] = []
        self.registers = arity
        self._most_arguments = 0
        self._computed: set[int] = set()
        self._constants: dict[int, int] = {}
        self._waiting = b""

    def new(self) -> int:
        self.registers += 1
        return self.registers - 1

    def emit(self, op: Op, *operands: Any) -> None:
        if self._waiting and op not in _SILENT:
            self.put_value(Op.PUT)
        self.lines.append((op, operands, self.span))

    def compute(self, op: Op, *operands: Any) -> int:
        result = self.registers
        self.registers += 1
        if self._waiting and op not in _SILENT:
            self.put_value(Op.PUT)
        self.lines.append((op, (result, *operands), self.span))
        self._computed.add(result)
        return result

    def move(self, target: int, source: int) -> None:
        self.emit(Op.MOVE, target, source)

    def copy(self, source: int) -> int:
        return self.compute(Op.MOVE, source)

    def assign(self, target: int, number: int) -> None:
        self.emit(Op.CONSTANT, target, *_halves(number))

    def variable(self, number: int) -> int:
        return self.compute(Op.CONSTANT, *_halves(number))

    def constant(self, number: int) -> int:
        """A register that must not be changed. The machine loads all of them at once when the routine starts."""
        return self._constants.setdefault(number, _FIRST_CONSTANT + len(self._constants))

    def text(self, value: str) -> int:
        return self.constant(self.code.text(value))

    def add(self, register: int, number: int) -> int:
        return self.compute(Op.ADD, register, self.constant(number))

    def increment(self, register: int, number: int = 1) -> None:
        self.emit(Op.ADD, register, register, self.constant(number))

    def member(self, owner: int, position: int) -> int:
        return self.compute(Op.MEMBER, owner, position)

    def build(self, *members: int) -> int:
        owner = self.compute(Op.ALLOCATE, len(members))
        for position, member in enumerate(members):
            self.emit(Op.SET_MEMBER, owner, member, position)
        return owner

    def list_of(self, *items: int) -> int:
        values = self.compute(Op.NEW_LIST, len(items) or 4)
        for item in items:
            self.emit(Op.APPEND, values, item)
        return values

    def look_up(self, table: list[int], position: int) -> int:
        return self.compute(Op.ITEM, self.constant(self.code.table(table)), position)

    def length(self, items: int) -> int:
        return self.member(items, 0)

    def duplicate(self, items: int) -> int:
        return self.compute(Op.SLICE, items, self.constant(0), self.length(items))

    def get(self, name: str) -> int:
        return self.compute(Op.GET, slot(Machine, name))

    def set(self, name: str, register: int) -> None:
        self.emit(Op.SET, register, slot(Machine, name))

    def note(self, kind: int, subject: int, value: int) -> None:
        self.emit(Op.NOTE, subject, value, kind)

    def noted(self, kind: int, subject: int) -> int:
        return self.compute(Op.NOTED, subject, kind)

    # Control

    def place(self, label: Label) -> None:
        if self._waiting:
            self.put_value(Op.PUT)
        self.lines.append(label)

    def jump(self, label: Label, test: Test = (Op.JUMP,)) -> None:
        self.emit(test[0], label, *test[1:])

    def flag(self, test: Test) -> int:
        result = self.variable(0)
        with self.when(test):
            self.assign(result, 1)
        return result

    def block(self) -> _Block:
        """Gives the label at its end."""
        return _Block(self, None)

    def when(self, *tests: Test, then: Label | None = None) -> _Block:
        """Runs if all the tests hold, and afterwards goes on at `then`."""
        block = _Block(self, then)
        for test in tests:
            self.jump(block.end, opposite(test))
        return block

    @contextmanager
    def _loop(self, loop: Loop, enter: Op | None, *again: Any) -> Iterator[Loop]:
        """`enter` takes the operands of `again`, and starts the first turn or jumps past the loop."""
        top = Label()
        if enter:
            self.jump(loop.done, (enter, *again[1:]))
        else:
            self.jump(loop.next)
        self.place(top)
        yield loop
        self.place(loop.next)
        self.jump(top, again)
        self.place(loop.done)

    def each(self, items: int) -> Any:
        """Loop over a list. `position` counts from 1."""
        loop = Loop(self.new(), self.new())
        return self._loop(loop, Op.FIRST, Op.NEXT, loop.item, items, loop.position)

    def count(self, last: int, after: int | None = None) -> Any:
        """Loop from 1, or from just past `after`, to `last`."""
        loop = Loop(self.new() if after is None else self.copy(after))
        return self._loop(loop, Op.COUNT_ONE if after is None else None, Op.COUNT_UP, loop.item, last)

    def repeat(self) -> Any:
        return self._loop(Loop(), None, Op.JUMP)

    def _pass(self, arguments: tuple[int, ...], start: int = 0) -> int:
        self._most_arguments = max(self._most_arguments, len(arguments), 1)
        for position, argument in enumerate(arguments[start:], start):
            self.emit(Op.MOVE, _FIRST_OUTGOING + position, argument)
        return _FIRST_OUTGOING

    def address(self, routine: Routine | int) -> int:
        return self.compute(Op.ADDRESS, routine) if isinstance(routine, Routine) else routine

    def call(self, routine: Routine | int, *arguments: int) -> int:
        """Call a routine, or the one whose address is in a register."""
        op = Op.CALL if isinstance(routine, Routine) else Op.CALL_AT
        return self.compute(op, routine, self._pass(arguments, 1), arguments[0] if arguments else 0)

    def attempt(self, routine: Routine | int, *arguments: int, below: Status = Status.STOPPED) -> int:
        """Gives the status. The value is the machine's `result`."""
        return self.compute(Op.ATTEMPT, self.address(routine), self._pass(arguments), int(below))

    def holds(self, routine: Routine, *arguments: int) -> int:
        """A condition's value, where an error is false."""
        outcome = self.variable(0)
        with self.when(false(self.attempt(routine, *arguments))):
            self.move(outcome, self.get("result"))
        return outcome

    def give(self, register: int) -> None:
        self.emit(Op.RETURN, register)

    def fail(self, status: Status, *tests: Test) -> None:
        with self.when(*tests):
            self.emit(Op.FAIL, int(status))

    # Output

    def put(self, text: str) -> None:
        """Constant output waits, to be written by the instruction that writes the next value."""
        self._waiting += text.encode()

    @property
    def has_waiting_output(self) -> bool:
        return bool(self._waiting)

    def put_value(self, op: Op, *operands: int) -> None:
        waiting, self._waiting = self._waiting, b""
        self.lines.append((op, (self.code.string(waiting), len(waiting), *operands), self.span))

    @contextmanager
    def writing(self) -> Iterator[int]:
        """Gives the register that afterwards holds, as a text, what was written inside."""
        mark, text = self.get("out_top"), self.new()
        yield text
        self.emit(Op.END_TEXT, text, mark)

    @contextmanager
    def refusing(self, *tests: Test) -> Iterator[None]:
        """If the tests hold, refuse, with what is written inside as the message."""
        with self.when(*tests):
            with self.writing() as message:
                yield
            self.set("message", message)
            self.fail(Status.REFUSED)

    # The end

    def finish(self, result: int | None) -> None:
        self.give(self.constant(NONE) if result is None else result)

    def assemble(self) -> Assembled:
        lines = tidied(self.lines, self._computed)
        outgoing = self.registers + len(self._constants)
        words = [outgoing + self._most_arguments, 0, self.registers, len(self._constants), 0, 0]
        callees: list[tuple[int, Routine]] = []
        places = {_FIRST_CONSTANT + at: self.registers + at for at in range(len(self._constants))}
        places |= {_FIRST_OUTGOING + at: outgoing + at for at in range(self._most_arguments)}
        for following, (op, operands, _) in enumerate(lines, 1):
            start = len(words)
            words.append(op)
            words += operands
            words += _PADDING[op]
            for at in _NUMBERED[op]:
                if words[start + at] >= _FIRST_CONSTANT:
                    words[start + at] = places[words[start + at]]
            if op in _JUMPS:
                words[start + 1] = (operands[0].position - following) * INSTRUCTION_BYTES
            elif op in _CALLS:
                callees.append((start + 2, operands[1]))
                words[start + 2] = 0
        assert 4 * len(words) == HEADER_BYTES + len(lines) * INSTRUCTION_BYTES, "an instruction has the wrong operands"
        return Assembled(
            array.array("q", self._constants), array.array("i", words), callees, [line[2] for line in lines]
        )


def _halves(number: int) -> tuple[int, int]:
    return (number + 2**31) % 2**32 - 2**31, number >> 32
