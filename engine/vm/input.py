"""Reading the input: the tokens of JSON, and packed values.

Only ordinary spellings are read. For anything else the status is BAD_JSON, and Python explains or respells it.
"""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import bytes_of, new_text, same_bytes, size_at
from paracosm.engine.vm.intrinsics import address_of, call_address, halves, helper, inline, octets, quotient, words
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.output import (
    BACKSLASH,
    COLON,
    DASH,
    DAYS_IN_CYCLE,
    DAYS_TO_1970,
    DOT,
    QUOTE,
    ZERO,
    date_part,
    end_text,
    has_room,
    put_byte,
)
from paracosm.engine.vm.strings import put_code_point
from paracosm.engine.vm.structs import Machine, Status


@inline
def _peek(m: Machine) -> int:
    return octets(m.input)[0] & 255 if m.input < m.input_end else 0


@inline
def _skip_space(m: Machine) -> None:
    byte = _peek(m)
    while byte == 32 or byte == 10 or byte == 13 or byte == 9:
        m.input += 1
        byte = _peek(m)


@inline
def accept(m: Machine, token: int, size: int) -> bool:
    if _peek(m) <= 32:
        _skip_space(m)
    if m.input + size > m.input_end or not same_bytes(m.input, token, size):
        return False
    m.input += size
    return True


@inline
def _take(m: Machine, byte: int) -> bool:
    found = _peek(m) == byte
    m.input += found
    return found


@helper
def _digits(m: Machine, count: int, base: int, then: int) -> int:
    """Exactly `count` digits, and then this byte if it isn't 0."""
    value = 0
    for _ in range(count):
        byte = _peek(m)
        digit = byte - ZERO if ZERO <= byte < COLON else (byte | 32) - 87 if byte | 32 >= 97 else base
        if digit >= base:
            m.status = Status.BAD_JSON
            return 0
        value = value * base + digit
        m.input += 1
    if then and not _take(m, then):
        m.status = Status.BAD_JSON
    return value


@inline
def _read_text(m: Machine) -> int:
    start = end = m.input
    while end < m.input_end and octets(end)[0] != QUOTE and octets(end)[0] != BACKSLASH and octets(end)[0] & 255 >= 32:
        end += 1
    if end < m.input_end and octets(end)[0] == QUOTE:
        m.input = end + 1
        return new_text(m, start, end - start)
    mark = m.out_top
    while has_room(m, 0) and not _take(m, QUOTE):
        escaped = _take(m, BACKSLASH)
        byte = _peek(m)
        m.input += 1
        if escaped and byte == 117:
            point = _digits(m, 4, 16, 0)
            if 0xD800 <= point <= 0xDFFF:
                m.status = Status.BAD_JSON
            put_code_point(m, point)
        elif byte < 32 or (escaped and byte != QUOTE and byte != BACKSLASH and byte != 47):
            control = 10 if byte == 110 else 9 if byte == 116 else 13 if byte == 114 else 8 if byte == 98 else 12
            if control == 12 and byte != 102:
                m.status = Status.BAD_JSON
            put_byte(m, control)
        else:
            put_byte(m, byte)
    return end_text(m, mark)


@inline
def _read_number(m: Machine, decimals: int) -> int:
    negative = _take(m, DASH)
    start, value, places = m.input, 0, -1
    while True:
        byte = _peek(m)
        if ZERO <= byte < COLON and places < decimals and (value or places >= 0 or m.input == start):
            if value > quotient(2**63 - 1 - (byte - ZERO), 10):
                break
            value, places = 10 * value + byte - ZERO, places + (places >= 0)
        elif byte == DOT and places < 0 and decimals and m.input > start:
            places = 0
        else:
            break
        m.input += 1
    # Half of a number must not be taken for a key, as the 1 of 1e2 would be.
    if m.input == start or places == 0 or ZERO <= byte < COLON or byte == DOT or byte | 32 == 101:
        m.status = Status.BAD_JSON
    for _ in range(decimals - max(places, 0)):
        if value > (2**63 - 1) // 10:
            m.status = Status.BAD_JSON
        value *= 10
    return -value if negative else value


@inline
def _read_date(m: Machine) -> int:
    year, month, day = _digits(m, 4, 10, DASH), _digits(m, 2, 10, DASH), _digits(m, 2, 10, QUOTE)
    if m.status or year == 0 or not 1 <= month <= 12 or day == 0:
        m.status = Status.BAD_JSON
        return 0
    cycle = quotient(year - (month <= 2), 400)
    years = year - (month <= 2) - 400 * cycle
    in_year = quotient(153 * (month + (9 if month <= 2 else -3)) + 2, 5) + day - 1
    in_cycle = 365 * years + quotient(years, 4) - quotient(years, 100) + in_year
    days: int = DAYS_IN_CYCLE * cycle + in_cycle - DAYS_TO_1970
    if date_part(days, 2) != day:
        m.status = Status.BAD_JSON
    return days


@inline
def read_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int) -> None:
    if op == Op.OPEN:
        m.input = bytes_of(m, r[a])
        m.input_end = m.input + size_at(m.input)
    elif op == Op.TAKE_WORD:
        r[a] = words(m.input)[0]
        m.input += 8
    elif op == Op.TAKE_TEXT:
        size = halves(m.input)[0]
        r[a] = new_text(m, m.input + 4, size)
        m.input += 4 + size
    elif op == Op.EXTERNAL:
        # Python puts its reply where `input` points, and gives the status.
        request = bytes_of(m, r[b])
        m.input, m.input_end = request, request + size_at(request)
        status = call_address(m.external, address_of(m), c, 0)
        r[a] = m.message = new_text(m, m.input, m.input_end - m.input)
        m.status = max(m.status, status)
    else:
        _skip_space(m)
        if op == Op.READ_NUMBER:
            r[a] = _read_number(m, b)
        elif op == Op.READ_END:
            m.status = Status.BAD_JSON if m.input < m.input_end else Status.OK
        elif not _take(m, QUOTE):
            m.status = Status.BAD_JSON
        elif op == Op.READ_TEXT:
            r[a] = _read_text(m)
        elif op == Op.READ_DATE:
            r[a] = _read_date(m)
        else:
            hour, minute = _digits(m, 2, 10, COLON), _digits(m, 2, 10, QUOTE)
            r[a] = 60 * hour + minute
            if hour > 23 or minute > 59:
                m.status = Status.BAD_JSON
