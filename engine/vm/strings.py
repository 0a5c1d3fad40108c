"""Instructions on text. Lengths and positions count code points, as in Python."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import WIDE, bytes_of, new_text, same_bytes, size_at, text_order
from paracosm.engine.vm.intrinsics import halves, helper, inline, octets
from paracosm.engine.vm.lists import clamp
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.output import COLON, COMMA, DASH, DOT, end_text, has_room, put_byte
from paracosm.engine.vm.structs import CASED_CODE_POINTS, Machine


@helper
def put_code_point(m: Machine, point: int) -> None:
    extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    put_byte(m, (0xFF80 >> extra | point >> 6 * extra) & 255 if extra else point)
    for at in range(extra):
        put_byte(m, 0x80 | point >> 6 * (extra - 1 - at) & 63)


@helper
def _advance(source: int, at: int, count: int) -> int:
    """The byte position `count` code points after `at`."""
    for _ in range(count):
        at += 1
        while at < size_at(source) and octets(source)[at] < -64:
            at += 1
    return at


@helper
def _length(m: Machine, text: int) -> int:
    source = bytes_of(m, text)
    length = size_at(source)
    if text & WIDE:
        m.fuel -= length >> 3
        for at in range(size_at(source)):
            length -= octets(source)[at] < -64
    return length


@inline
def _code_point(source: int, at: int, end: int) -> int:
    point: int = octets(source)[at] & 255
    if end > at + 1:
        point &= 0x7F >> (end - at)
        for following in range(at + 1, end):
            point = point << 6 | octets(source)[following] & 63
    return point


@inline
def _change_case(m: Machine, text: int, table: Any) -> int:
    source, mark, at = bytes_of(m, text), m.out_top, 0
    while at < size_at(source) and has_room(m, 0):
        end = _advance(source, at, 1)
        point = _code_point(source, at, end)
        put_code_point(m, table[point] if point < CASED_CODE_POINTS else point)
        at = end
    return end_text(m, mark)


@inline
def _is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@helper
def _runs_on(source: int, inside: int, step: int) -> bool:
    """Whether the token with a byte at `inside` goes on in this direction. `12` is no token of `12.50` or `ST-12`."""
    text, size, at = octets(source), size_at(source), inside + step
    if not 0 <= at < size:
        return False
    byte, lead = text[at], at
    while lead > 0 and text[lead] < -64:
        lead -= 1
    if byte < 0:
        return bool(text[lead] != -30 and text[lead] != -62)  # These lead typographic quotes, dashes and signs.
    if _is_digit(byte) or 97 <= byte | 32 <= 122 or byte == 95:
        return True
    beyond = text[at + step] if 0 <= at + step < size else 32
    if byte == DASH and _is_digit(text[inside]) and (step < 0 or _is_digit(beyond)):
        return True
    joins: bool = (byte == DOT) | (byte == COLON) | (byte == COMMA)
    return joins and _is_digit(text[inside]) and _is_digit(beyond)


@helper
def matches(m: Machine, whole: int, part: int, how: int) -> bool:
    source, wanted = bytes_of(m, whole), bytes_of(m, part)
    size = size_at(wanted)
    last = size_at(source) - size
    if last < 0 or size == 0:
        return last >= 0 and how != Match.TOKENS
    m.fuel -= last >> 3
    for at in range(last if how == Match.END else 0, 1 if how == Match.START else last + 1):
        if octets(source)[at] == octets(wanted)[0]:
            m.fuel -= size >> 5
            if m.fuel < 0:
                break
            found = same_bytes(source + at, wanted, size)
            if found and not (how == Match.TOKENS and (_runs_on(source, at, -1) or _runs_on(source, at + size - 1, 1))):
                return True
    return False


@inline
def _is_space(point: int) -> bool:
    """As Python's `str.isspace`."""
    if point < 0x2000:
        return 9 <= point <= 13 or 28 <= point <= 32 or point == 0x85 or point == 0xA0 or point == 0x1680
    return point <= 0x200A or 0x2028 <= point <= 0x2029 or point == 0x202F or point == 0x205F or point == 0x3000


@inline
def _strip(m: Machine, text: int) -> int:
    source = bytes_of(m, text)
    start = stop = at = 0
    m.fuel -= size_at(source) >> 3
    while at < size_at(source):
        end = _advance(source, at, 1)
        if not _is_space(_code_point(source, at, end)):
            start, stop = start if stop else at, end
        at = end
    return new_text(m, source + start, stop - start)


@helper
def string_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    source = bytes_of(m, r[b])
    if op == Op.TEXT_ORDER:
        r[a] = text_order(m, r[b], r[c])
    elif op == Op.TEXT_LENGTH:
        r[a] = _length(m, r[b])
    elif op == Op.TEXT_SLICE:
        length = _length(m, r[b])
        first = clamp(r[c], length)
        start = _advance(source, 0, first)
        m.fuel -= first >> 3
        r[a] = new_text(m, source + start, _advance(source, start, clamp(r[d], length) - first) - start)
    elif op == Op.TEXT_MATCH:
        r[a] = matches(m, r[b], r[c], d)
    elif op == Op.CHANGE_CASE:
        r[a] = _change_case(m, r[b], halves(r[c]))
    elif op == Op.CAPITALISE:
        r[a] = new_text(m, source, size_at(source))
        if not m.status and size_at(source) and 97 <= octets(source)[0] <= 122:
            octets(bytes_of(m, r[a]))[0] -= 32  # The hash ignores case, so the handle stays right.
    else:
        r[a] = _strip(m, r[b])
