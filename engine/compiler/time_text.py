"""Writes and reads dates, times and datetimes in a format. Here each of them is seconds since 1970."""

from __future__ import annotations

from paracosm.engine.compiler.assembler import Assembler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.text_scanner import Scanner
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import FIRST_DAY, LAST_DAY, NONE
from paracosm.grammar import time_formats, types
from paracosm.grammar.time_formats import DAY, HOUR, MINUTE, SECONDS_IN
from paracosm.grammar.types import DATETIME, Type

SECONDS = FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1
_DAYS_TO_1970 = 719_468  # From 0000-03-01.
_THURSDAY = 3


def _by(a: Assembler, op: Op, value: int, number: int) -> int:
    return a.compute(op, value, a.constant(number))


def _part(a: Assembler, seconds: int, part: str) -> int:
    def count(unit: int, cycle: int, shift: int = 0) -> int:
        return _by(a, Op.MODULO, a.add(_by(a, Op.DIVIDE, seconds, unit), shift), cycle)

    if part in (calendar := ("year", "month", "day")):
        return a.compute(Op.DATE_PART, _by(a, Op.DIVIDE, seconds, DAY), calendar.index(part))
    if part == "clock hour":
        return a.add(count(HOUR, 12, 11), 1)
    cycles = {"weekday": (DAY, 7, _THURSDAY), "half": (12 * HOUR, 2), "hour": (HOUR, 24), "minute": (MINUTE, 60)}
    return count(*cycles.get(part, (1, 60)))


def _writer(code: Code, form: str) -> Routine:
    def build(a: Assembler, seconds: int) -> None:
        for piece in time_formats.pieces(form):
            if isinstance(piece, str):
                a.put(piece)
                continue
            number = _part(a, seconds, piece.part)
            if piece.words:
                words = [code.text(word) for word in piece.words]
                a.put_value(Op.PUT_TEXT, a.look_up(words, a.add(number, -piece.least)))
                continue
            for digits in range(1, piece.digits * piece.is_padded):
                with a.when((Op.IF_LESS, number, a.constant(10**digits))):
                    a.put("0")
            a.put_value(Op.PUT_NUMBER, number, 0)

    return code.routine(("write", form), 1, build)


def put(a: Assembler, value: int, type_: Type, form: str) -> None:
    a.call(_writer(a.code, form), _by(a, Op.MULTIPLY, value, SECONDS_IN[types.plain(type_)]))


def _take(scanner: Scanner, piece: time_formats.Code) -> int:
    a = scanner.a
    number = a.variable(0)
    with a.block() as end:
        for position, word in enumerate(piece.words, piece.least):
            with a.block() as other:
                scanner.take(word, other, any_case=True)
                a.assign(number, position)
                a.jump(end)
        if piece.words:
            a.jump(scanner.unfit)
        for at in range(0 if piece.words else piece.digits):
            digit = scanner.digit(end if at and not piece.is_padded else scanner.unfit)
            a.emit(Op.ADD, number, _by(a, Op.MULTIPLY, number, 10), digit)
    a.jump(scanner.unfit, (Op.IF_LESS, number, a.constant(piece.least)))
    a.jump(scanner.unfit, (Op.IF_LESS, a.constant(piece.most), number))
    return number


def _days(a: Assembler, year: int, month: int, day: int) -> int:
    """Years start in March here, which puts the leap day last."""
    months = a.compute(Op.ADD, _by(a, Op.MULTIPLY, year, 12), a.add(month, -3))
    years, in_year = _by(a, Op.DIVIDE, months, 12), _by(a, Op.MODULO, months, 12)
    days = a.compute(Op.ADD, _by(a, Op.DIVIDE, a.add(_by(a, Op.MULTIPLY, in_year, 153), 2), 5), day)
    a.emit(Op.ADD, days, days, _by(a, Op.MULTIPLY, years, 365))
    for op, cycle in ((Op.ADD, 4), (Op.SUBTRACT, 100), (Op.ADD, 400)):
        a.emit(op, days, days, _by(a, Op.DIVIDE, years, cycle))
    return a.add(days, -1 - _DAYS_TO_1970)


def parser(code: Code, form: str, type_: Type) -> Routine:
    """Takes a text, and gives the value or None."""

    def build(a: Assembler, text: int) -> int:
        scanner, taken = Scanner(a, text), []
        for piece in time_formats.pieces(form):
            if isinstance(piece, str):
                scanner.take(piece, scanner.unfit)
            else:
                taken.append((piece.part, _take(scanner, piece)))
        parts = dict(taken)
        seconds = a.variable(0)
        if "year" in parts:
            a.move(seconds, _by(a, Op.MULTIPLY, _days(a, parts["year"], parts["month"], parts["day"]), DAY))
        if "hour" not in parts and "half" in parts:
            afternoon = _by(a, Op.MULTIPLY, parts["half"], 12)
            parts["hour"] = a.compute(Op.ADD, _by(a, Op.MODULO, parts["clock hour"], 12), afternoon)
        for part, unit in (("hour", HOUR), ("minute", MINUTE), ("second", 1)):
            if part in parts and (unit > 1 or types.plain(type_) == DATETIME):
                a.emit(Op.ADD, seconds, seconds, _by(a, Op.MULTIPLY, parts[part], unit))
        for part, number in taken:  # This rules out 30 February, a wrong weekday, and seconds in a time.
            a.jump(scanner.unfit, (Op.IF_UNEQUAL, number, _part(a, seconds, part)))
        scanner.finish(_by(a, Op.DIVIDE, seconds, SECONDS_IN[types.plain(type_)]))
        return a.constant(NONE)

    return code.routine(("parse", form, types.plain(type_)), 1, build)
