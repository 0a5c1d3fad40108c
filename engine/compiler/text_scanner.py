"""Reads a text byte by byte: to split it, or to find the number in it."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import Assembler, Label, false
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE

LARGEST = 2**63 - 1


class Scanner:
    """A place in a text. Whatever doesn't find what it expects jumps to `unfit`."""

    def __init__(self, a: Assembler, text: int) -> None:
        self.a, self.unfit = a, Label()
        outer = a.get("input"), a.get("input_end")  # Some JSON may be half read.
        a.emit(Op.OPEN, text)
        self.at, self.end = a.get("input"), a.get("input_end")
        a.set("input", outer[0])
        a.set("input_end", outer[1])

    def byte(self, address: int | None = None) -> int:
        """Every region has slack after it, so a whole word can be loaded."""
        return self.a.compute(
            Op.MODULO, self.a.member(self.at if address is None else address, 0), self.a.constant(256)
        )

    def take(self, text: str, otherwise: Label, any_case: bool = False) -> None:
        a, content = self.a, text.encode()
        a.jump(otherwise, (Op.IF_LESS, self.end, a.add(self.at, len(content))))
        for offset, wanted in enumerate(content):
            byte = self.byte(a.add(self.at, offset))
            others = bytes([wanted]).swapcase() if any_case else bytes([wanted])
            with a.when((Op.IF_IS_NOT, byte, wanted)):
                a.jump(otherwise, (Op.IF_IS_NOT, byte, others[0]))
        a.increment(self.at, len(content))

    def digit(self, otherwise: Label) -> int:
        a = self.a
        a.jump(otherwise, (Op.IF_AT_MOST, self.end, self.at))
        digit = a.add(self.byte(), -ord("0"))
        a.jump(otherwise, (Op.IF_LESS, digit, a.constant(0)))
        a.jump(otherwise, (Op.IF_LESS, a.constant(9), digit))
        a.increment(self.at)
        return digit

    def finish(self, value: int) -> None:
        """Returns the value if nothing is left. The code after this is for a text that is unfit."""
        self.a.jump(self.unfit, (Op.IF_LESS, self.at, self.end))
        self.a.give(value)
        self.a.place(self.unfit)


def number_parser(code: Code, places: int) -> Routine:
    """Gives the number in units of its last place, or None. Further places must be zeros."""

    def build(a: Assembler, text: int) -> int:
        scanner = Scanner(a, text)
        sign, value, count, left = a.variable(1), a.variable(0), a.variable(0), a.variable(places)

        def append(digit: int) -> None:
            most = a.compute(Op.DIVIDE, a.compute(Op.SUBTRACT, a.constant(LARGEST), digit), a.constant(10))
            a.jump(scanner.unfit, (Op.IF_LESS, most, value))
            a.emit(Op.ADD, value, a.compute(Op.MULTIPLY, value, a.constant(10)), digit)

        with a.block() as signed:
            with a.block() as other:
                scanner.take("-", other)
                a.assign(sign, -1)
                a.jump(signed)
            scanner.take("+", signed)
        with a.repeat() as loop:
            append(scanner.digit(loop.done))
            a.increment(count)
        with a.block() as whole:
            scanner.take(".", whole)
            with a.repeat() as loop:
                digit = scanner.digit(loop.done)
                a.increment(count)
                with a.when(false(left), then=loop.next):
                    a.jump(scanner.unfit, (Op.IF_IS_NOT, digit, 0))
                append(digit)
                a.increment(left, -1)
        a.jump(scanner.unfit, false(count))
        with a.count(left):
            append(a.constant(0))
        scanner.finish(a.compute(Op.MULTIPLY, value, sign))
        return a.constant(NONE)

    return code.routine(("parse number", places), 1, build)


def splitter(code: Code) -> Routine:
    """As `str.split`, with a separator and the most cuts to make."""

    def build(a: Assembler, text: int, separator: int, most: int) -> int:
        whole, part, pieces, left = Scanner(a, text), Scanner(a, separator), a.list_of(), a.copy(most)
        size, start = a.compute(Op.SUBTRACT, part.end, part.at), a.copy(whole.at)
        with a.refusing(false(size)):
            a.put("The text to look for is empty.")

        def cut(end: int) -> None:
            with a.writing() as piece:
                a.put_value(Op.PUT_BYTES, start, a.compute(Op.SUBTRACT, end, start))
            a.emit(Op.APPEND, pieces, piece)

        last = a.compute(Op.SUBTRACT, whole.end, size)
        with a.repeat() as loop:
            a.jump(loop.done, false(left))
            a.jump(loop.done, (Op.IF_LESS, last, whole.at))
            with a.block() as differs:
                with a.count(size) as nth:
                    offset = a.add(nth.item, -1)
                    ours, theirs = (each.byte(a.compute(Op.ADD, each.at, offset)) for each in (whole, part))
                    a.jump(differs, (Op.IF_UNEQUAL, ours, theirs))
                cut(whole.at)
                a.emit(Op.ADD, whole.at, whole.at, size)
                a.move(start, whole.at)
                with a.when((Op.IF_LESS, a.constant(0), left)):
                    a.increment(left, -1)
                a.jump(loop.next)
            a.increment(whole.at)
        cut(whole.end)
        return pieces

    return code.routine(("split",), 3, build)
