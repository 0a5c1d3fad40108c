"""Decimals: products and quotients that are rounded only once, and their digits."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import Assembler, false, true
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.text_scanner import LARGEST
from paracosm.engine.vm.opcodes import Op


def magnitude(a: Assembler, value: int, sign: int) -> int:
    """Flips `sign` if the value is negative."""
    result, zero = a.copy(value), a.constant(0)
    with a.when((Op.IF_LESS, result, zero)):
        a.emit(Op.SUBTRACT, result, zero, result)
        a.emit(Op.SUBTRACT, sign, zero, sign)
    return result


def scaler(code: Code) -> Routine:
    """value * times / over, with halves rounded away from zero. Only the result has to fit in 64 bits."""

    def build(a: Assembler, *arguments: int) -> int:
        sign = a.variable(1)
        value, times, over = (magnitude(a, each, sign) for each in arguments)
        total = a.variable(0), a.variable(0)

        def divided(number: int) -> tuple[int, int]:
            return a.compute(Op.DIVIDE, number, over), a.compute(Op.MODULO, number, over)

        def add(to: tuple[int, int], quotient: int, remainder: int) -> None:
            a.emit(Op.ADD, to[0], to[0], quotient)
            a.emit(Op.SUBTRACT, to[1], to[1], a.compute(Op.SUBTRACT, over, remainder))
            with a.block() as end:
                with a.when((Op.IF_LESS, to[1], a.constant(0)), then=end):
                    a.emit(Op.ADD, to[1], to[1], over)
                a.increment(to[0])

        step = divided(value)
        with a.block() as summed:
            a.jump(summed, false(times))
            with a.when((Op.IF_AT_MOST, value, a.compute(Op.DIVIDE, a.constant(LARGEST), times)), then=summed):
                add(total, *divided(a.compute(Op.MULTIPLY, value, times)))
            with a.repeat():  # Long multiplication, in base two.
                with a.when(true(a.compute(Op.MODULO, times, a.constant(2)))):
                    add(total, *step)
                a.emit(Op.DIVIDE, times, times, a.constant(2))
                a.jump(summed, false(times))
                add(step, *step)
        add(total, a.constant(0), total[1])
        return a.compute(Op.MULTIPLY, total[0], sign)

    return code.routine(("scale",), 3, build)


def writer(code: Code, places: int) -> Routine:
    """With no zeros at the end, and no point if it is whole."""

    def build(a: Assembler, value: int) -> None:
        sign, unit = a.variable(1), a.variable(10**places)
        rest = magnitude(a, value, sign)
        with a.when((Op.IF_IS, sign, -1)):
            a.put("-")
        a.put_value(Op.PUT_NUMBER, a.compute(Op.DIVIDE, rest, unit), 0)
        a.emit(Op.MODULO, rest, rest, unit)
        with a.when(true(rest)):
            a.put(".")
        with a.repeat() as loop:
            a.jump(loop.done, false(rest))
            a.emit(Op.DIVIDE, unit, unit, a.constant(10))
            a.put_value(Op.PUT_NUMBER, a.compute(Op.DIVIDE, rest, unit), 0)
            a.emit(Op.MODULO, rest, rest, unit)

    return code.routine(("write decimal", places), 1, build)
