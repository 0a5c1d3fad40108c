"""Instructions on text. Lengths and positions count code points, as in Python."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import WIDE, bytes_of, lower_ascii, new_text, same_bytes, size_at, text_order
from paracosm.engine.vm.intrinsics import below, halves, helper, inline, lowest_bit, octets, places_of
from paracosm.engine.vm.lists import clamp
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.output import COLON, COMMA, DASH, DOT, end_text, has_room, put_byte
from paracosm.engine.vm.structs import CASED_CODE_POINTS, Machine

UNDERSCORE = 95
# Punctuation; letters and digits that spaces part into words; those that they don't; marks on the letter before.
SIGN, SPACED, UNSPACED, MARK = range(4)


@helper
def put_code_point(m: Machine, point: int) -> None:
    extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    put_byte(m, (0xFF80 >> extra | point >> 6 * extra) & 255 if extra else point)
    for at in range(extra):
        put_byte(m, 0x80 | point >> 6 * (extra - 1 - at) & 63)


@helper
def advance(source: int, at: int, count: int) -> int:
    """The byte position `count` code points after `at`."""
    for _ in range(count):
        at += 1
        while at < size_at(source) and octets(source)[at] < -64:
            at += 1
    return at


@inline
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
def _only_lowers(text: int, table: Any) -> bool:
    """A table that makes `A` small must do nothing to ASCII but make it small."""
    return bool(not text & WIDE and table[65] == 97)


@helper
def _change_case(m: Machine, text: int, table: Any) -> int:
    source, mark, at = bytes_of(m, text), m.out_top, 0
    if not text & WIDE and has_room(m, size_at(source)):
        at = size_at(source)
        for each in range(at):
            octets(mark)[each] = table[octets(source)[each]]
        m.out_top += at
    while at < size_at(source) and has_room(m, 0):
        end = advance(source, at, 1)
        point = _code_point(source, at, end)
        put_code_point(m, table[point] if point < CASED_CODE_POINTS else point)
        at = end
    return end_text(m, mark)


@helper
def point_at(source: int, at: int) -> int:
    """The code point that has a byte at `at`. Outside the text it is a space."""
    if not 0 <= at < size_at(source):
        return 32
    while at > 0 and octets(source)[at] < -64:
        at -= 1
    return _code_point(source, at, advance(source, at, 1))


@inline
def is_digit(point: int) -> bool:
    return 48 <= point <= 57


@helper
def script_of(point: int) -> int:
    if point < 0x80:
        return SPACED if is_digit(point) or 97 <= point | 32 <= 122 else SIGN
    if point < 0xE00:
        return SIGN if point < 0xC0 or point == 0xD7 or point == 0xF7 or 0x964 <= point <= 0x965 else SPACED
    if point < 0x2000:
        if point == 0xE31 or 0xE34 <= point <= 0xE3A or 0xE47 <= point <= 0xE4E:
            return MARK
        # Thai, Lao, Tibetan, Burmese and Khmer.
        return SIGN if point == 0xE3F else UNSPACED if point < 0x10A0 or 0x1780 <= point < 0x1800 else SPACED
    if point < 0x3040 or point == 0x30FB or 0xFE00 <= point <= 0xFF0F or 0x1F000 <= point < 0x20000:
        return SIGN
    if 0xFF1A <= point <= 0xFF20 or 0xFF3B <= point <= 0xFF40 or 0xFF5B <= point <= 0xFF65 or 0xFFE0 <= point <= 0xFFFF:
        return SIGN
    # Korean has spaces, but writes its particles against a name or a number.
    is_asian = point < 0xA000 or 0xAC00 <= point < 0xFB00 or 0xFF66 <= point < 0xFFE0 or 0x20000 <= point < 0x40000
    return UNSPACED if is_asian else SPACED


@helper
def runs_on(source: int, inside: int, step: int) -> bool:
    """Whether the token with a byte at `inside` goes on in this direction. `12` is no token of `12.50` or `ST-12`."""
    own, at = point_at(source, inside), inside + step
    while point_at(source, at) == UNDERSCORE and abs(at - inside) < 4:  # Markdown's emphasis, unless a word follows.
        at += step
    point = point_at(source, at)
    script = script_of(point)
    if script != SIGN:
        return step > 0 if script == MARK else script == SPACED and script_of(own) < UNSPACED
    if not is_digit(own) or at != inside + step:
        return False
    beyond = is_digit(point_at(source, at + step))
    if point == DASH:
        return step < 0 or beyond
    return beyond and (point == DOT or point == COLON or point == COMMA)  # noqa: SIM109


@inline
def _same_when_lowered(source: int, wanted: int, size: int) -> bool:
    at = 0
    while at < size and octets(source)[at] + 32 * below(octets(source)[at] - 65, 26) == octets(wanted)[at]:
        at += 1
    return at == size


@inline
def matches(m: Machine, whole: int, part: int, how: int, is_lowered: bool) -> bool:
    """With `is_lowered`, the whole is read as if its ASCII letters were small."""
    source, wanted = bytes_of(m, whole), bytes_of(m, part)
    size = size_at(wanted)
    last = size_at(source) - size
    if last < 0 or size == 0:
        return last >= 0 and how != Match.TOKENS
    m.fuel -= last >> 3
    end = 1 if how == Match.START else last + 1
    for block in range(last if how == Match.END else 0, end, 16):
        places = places_of(source + block, octets(wanted)[0])
        places &= places_of(source + block + size - 1, octets(wanted)[size - 1])
        while places:
            at = block + lowest_bit(places)
            places &= places - 1
            if at >= end or m.fuel < 0:
                return False
            m.fuel -= size >> 5
            found = (
                _same_when_lowered(source + at, wanted, size) if is_lowered else same_bytes(source + at, wanted, size)
            )
            if found and not (how == Match.TOKENS and (runs_on(source, at, -1) or runs_on(source, at + size - 1, 1))):
                return True
    return False


@helper
def _changed_holds(m: Machine, whole: int, part: int, table: Any) -> bool:
    changed = _change_case(m, whole, table)
    return not m.status and matches(m, changed, part, Match.ANYWHERE, False)


@inline
def _is_space(point: int) -> bool:
    """As Python's `str.isspace`."""
    if point < 0x2000:
        return 9 <= point <= 13 or 28 <= point <= 32 or point == 0x85 or point == 0xA0 or point == 0x1680
    return point <= 0x200A or 0x2028 <= point <= 0x2029 or point == 0x202F or point == 0x205F or point == 0x3000


@inline
def _strip(m: Machine, text: int) -> int:
    source = bytes_of(m, text)
    start, stop = 0, size_at(source)
    m.fuel -= stop >> 3
    while start < stop and _is_space(point_at(source, start)):
        start = advance(source, start, 1)
    while start < stop and _is_space(point_at(source, stop - 1)):
        stop -= 1
    return new_text(m, source + start, stop - start)


@inline
def string_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    source = bytes_of(m, r[b])
    if op == Op.TEXT_ORDER:
        r[a] = text_order(m, r[b], r[c])
    elif op == Op.TEXT_LENGTH:
        r[a] = _length(m, r[b])
    elif op == Op.TEXT_SLICE:
        length = _length(m, r[b])
        first = clamp(r[c], length)
        start, stop = first, max(first, clamp(r[d], length))
        m.fuel -= first >> 3
        if r[b] & WIDE:
            start = advance(source, 0, first)
            stop = advance(source, start, stop - first)
        r[a] = new_text(m, source + start, stop - start)
    elif op == Op.TEXT_MATCH:
        r[a] = matches(m, r[b], r[c], d, False)
    elif op == Op.CHANGE_CASE:
        r[a] = lower_ascii(m, r[b]) if _only_lowers(r[b], halves(r[c])) else _change_case(m, r[b], halves(r[c]))
    elif op == Op.CHANGED_HOLDS:
        if _only_lowers(r[b], halves(r[c])):
            r[a] = matches(m, r[b], r[d], Match.ANYWHERE, True)
        else:
            r[a] = _changed_holds(m, r[b], r[d], halves(r[c]))
    elif op == Op.CAPITALISE:
        r[a] = new_text(m, source, size_at(source))
        if not m.status and size_at(source) and 97 <= octets(source)[0] <= 122:
            octets(bytes_of(m, r[a]))[0] -= 32  # The hash ignores case, so the handle stays right.
    else:
        r[a] = _strip(m, r[b])
