"""Writing to the output buffer: JSON, interpolated text and packed values."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import bytes_of, copy_chunks, new_text, size_at
from paracosm.engine.vm.intrinsics import copy_bytes, halves, helper, inline, octets, quotient, remainder, words
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Machine, Status

QUOTE, COMMA, DASH, DOT, ZERO, COLON, BACKSLASH = (ord(character) for character in '",-.0:\\')
DAYS_TO_1970 = 719_468  # From 0000-03-01, where the calendar's 400-year cycle starts.
DAYS_IN_CYCLE = 146_097
_SCALAR_BYTES = 24  # The most that one number or date takes.


@inline
def has_room(m: Machine, size: int) -> bool:
    if m.out_top + size + _SCALAR_BYTES > m.out_end:
        m.status = Status.OUT_OF_MEMORY
    return not m.status


@inline
def put_bytes(m: Machine, source: int, size: int) -> bool:
    """If this succeeds, there is room for one scalar more."""
    top = m.out_top
    if top + size + _SCALAR_BYTES > m.out_end:
        m.status = Status.OUT_OF_MEMORY
        return False
    copy_chunks(top, source, size)
    m.out_top = top + size
    return True


@inline
def put_byte(m: Machine, byte: int) -> None:
    octets(m.out_top)[0] = byte
    m.out_top += 1


@inline
def put_text(m: Machine, text: int) -> None:
    source = bytes_of(m, text)
    put_bytes(m, source, size_at(source))


@helper
def _put_with_escapes(m: Machine, source: int) -> None:
    if not has_room(m, 6 * size_at(source)):
        return
    for at in range(size_at(source)):
        byte = octets(source)[at]
        if byte == QUOTE or byte == BACKSLASH or byte == 10:  # noqa: SIM109
            put_byte(m, BACKSLASH)
            put_byte(m, 110 if byte == 10 else byte)
        elif 0 <= byte < 32:
            halves(m.out_top)[0] = 0x3030755C  # \u00
            m.out_top += 4
            put_byte(m, ZERO + (byte >> 4))
            put_byte(m, (byte & 15) + (ZERO if byte & 15 < 10 else 87))
        else:
            put_byte(m, byte)


@inline
def put_escaped(m: Machine, text: int) -> None:
    source = bytes_of(m, text)
    if halves(source - 4)[0] & 1:
        _put_with_escapes(m, source)
    else:
        put_bytes(m, source, size_at(source))


@inline
def _put_digits(m: Machine, number: int, width: int) -> None:
    """At least `width` digits."""
    count, rest = 1, number
    while rest >= 10:
        count, rest = count + 1, quotient(rest, 10)
    digits, at = octets(m.out_top), max(count, width)
    m.out_top += at
    while at:
        at -= 1
        digits[at], number = ZERO + remainder(number, 10), quotient(number, 10)


@inline
def _put_pair(m: Machine, sign: int, number: int) -> None:
    """The sign, and two digits."""
    digits = octets(m.out_top)
    m.out_top += 3
    digits[0], digits[1], digits[2] = sign, ZERO + quotient(number, 10), ZERO + remainder(number, 10)


@inline
def put_number(m: Machine, number: int, decimals: int) -> None:
    if number < 0:
        put_byte(m, DASH)
    _put_digits(m, quotient(abs(number), 100) if decimals else abs(number), 1)
    if decimals:
        _put_pair(m, DOT, remainder(abs(number), 100))


@inline
def date_part(days: int, part: int) -> int:
    """The year (0), month (1) or day (2). Years start in March here, which puts the leap day last."""
    cycle, day = quotient(days + DAYS_TO_1970, DAYS_IN_CYCLE), remainder(days + DAYS_TO_1970, DAYS_IN_CYCLE)
    year = quotient(day - quotient(day, 1460) + quotient(day, 36_524) - quotient(day, DAYS_IN_CYCLE - 1), 365)
    day -= 365 * year + quotient(year, 4) - quotient(year, 100)
    month = quotient(5 * day + 2, 153)
    if part == 0:
        value: int = 400 * cycle + year + (month >= 10)
    elif part == 1:
        value = month + (3 if month < 10 else -9)
    else:
        value = day - quotient(153 * month + 2, 5) + 1
    return value


@helper
def end_text(m: Machine, mark: int) -> int:
    text = new_text(m, mark, m.out_top - mark)
    m.out_top = mark
    return text


@inline
def output_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    if op == Op.CLOSE:
        m.out_top -= m.out_top > r[b]
        if has_room(m, 1):
            put_byte(m, a)
    elif op == Op.END_TEXT:
        r[a] = end_text(m, r[b])
    elif op == Op.DATE_PART:
        r[a] = date_part(r[b], c)
    elif not put_bytes(m, m.code + a, b):
        return
    elif op == Op.PUT_DATE:
        days = r[c]
        year, month, day = date_part(days, 0), date_part(days, 1), date_part(days, 2)
        _put_digits(m, year, 4)
        _put_pair(m, DASH, month)
        _put_pair(m, DASH, day)
    elif op == Op.PUT_TIME:
        _put_digits(m, quotient(r[c], 60), 2)
        _put_pair(m, COLON, remainder(r[c], 60))
    elif op == Op.PUT_WORD:
        words(m.out_top)[0] = r[c]
        m.out_top += 8
    elif op == Op.PUT_PACKED:
        source = bytes_of(m, r[c])
        halves(m.out_top)[0] = size_at(source)
        m.out_top += 4
        put_text(m, r[c])
    elif has_room(m, r[d]):
        m.out_top += copy_bytes(m.out_top, r[c], r[d])
