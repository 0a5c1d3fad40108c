"""Splits a message into tokens. Each is a kind, a hash of its bytes, and a shape that like tokens share."""

from __future__ import annotations

from paracosm.engine.vm.heap import allocate, append, bytes_of, item_of, length_of, new_list, same_bytes, size_at
from paracosm.engine.vm.intrinsics import helper, inline, octets, words, wrapping_multiply
from paracosm.engine.vm.opcodes import FNV_MASK, FNV_PRIME, FNV_START, LONGEST_PHRASE, STEM_BYTES, TokenKind
from paracosm.engine.vm.output import DASH, DOT
from paracosm.engine.vm.strings import SIGN, SPACED, advance, is_digit, point_at, runs_on, script_of
from paracosm.engine.vm.structs import Machine

_UNKNOWN, _NAME, _INTEGER, _DECIMAL, _CODE, _COMMON, _RIVAL, _SUBJECT, _VALUE = map(int, TokenKind)
_NO_TOKEN = -1


@inline
def _hashed(digest: int, byte: int) -> int:
    result: int = wrapping_multiply(digest ^ (byte & 255), FNV_PRIME) & FNV_MASK
    return result


@helper
def _digest(source: int, at: int, end: int) -> int:
    digest = FNV_START
    while at < end:
        digest, at = _hashed(digest, octets(source)[at]), at + 1
    return digest


@helper
def _word_end(source: int, at: int) -> int:
    """Where the word at `at` ends. Any character of a script without spaces stands alone, as a sign does."""
    end = advance(source, at, 1)
    if script_of(point_at(source, at)) == SPACED:
        while end < size_at(source) and (
            97 <= octets(source)[end] <= 122
            or runs_on(source, end - 1, 1)
            or (script_of(point_at(source, end - 1)) == SIGN and is_digit(octets(source)[end]))
            or (octets(source)[end] == DASH and is_digit(point_at(source, end + 1)))
        ):
            end = advance(source, end, 1)
    return end


@helper
def _shape(source: int, at: int, end: int) -> int:
    """Of a word with digits: its dashes, and the letters before a dash or else its length. Of any other: its stem."""
    first, dashes = end, 0
    for each in range(at, end):
        first = min(first, each) if is_digit(octets(source)[each]) else first
        dashes += octets(source)[each] == DASH
    if first == end:
        return _digest(source, at, min(end, at + STEM_BYTES))
    return _digest(source, at, first) if dashes and first > at else 256 * dashes + end - at


@inline
def _plain_kind(source: int, at: int, end: int, has_capital: bool) -> int:
    script = script_of(point_at(source, at))
    if script != SPACED:
        return _NO_TOKEN if script == SIGN else _COMMON
    digits = others = 0
    for each in range(at, end):
        byte = octets(source)[each]
        if byte == DOT:
            return _DECIMAL
        digits += is_digit(byte)
        others += not is_digit(byte) and byte != 44
    if digits:
        return _CODE if others else _INTEGER
    return _NAME if has_capital else _UNKNOWN


@inline
def _look_up(lexicon: int, digest: int) -> int:
    table = words(lexicon)
    slot = digest >> 8 & table[0]
    while table[2 * slot + 1] and table[2 * slot + 1] != digest:
        slot = slot + 1 & table[0]
    kind: int = table[2 * slot + 2]
    return kind


@helper
def _phrase_end(m: Machine, source: int, at: int, phrases: int, kind: int) -> int:
    """Where the longest of the phrases that stand at `at` ends, or 0."""
    best = 0
    for position in range(length_of(phrases)):
        wanted = bytes_of(m, item_of(phrases, position))
        end = at + size_at(wanted)
        if at < end <= size_at(source) and octets(wanted)[0] == octets(source)[at]:
            m.fuel -= (end - at) >> 5
            if same_bytes(source + at, wanted, end - at) and not runs_on(source, at, -1):
                if not runs_on(source, end - 1, 1):
                    best = max(best, end)
                elif kind == _SUBJECT:
                    best = max(best, _word_end(source, end))
    m.fuel -= length_of(phrases) >> 3
    return best


@helper
def tokenize(m: Machine, folded: int, written: int, vocabulary: int) -> int:
    """The longest phrase wins, but a value always does. Folding keeps the number of code points."""
    source, original, lexicon = bytes_of(m, folded), bytes_of(m, written), words(vocabulary)[0]
    tokens, at, original_at = new_list(m, 32), 0, 0
    while at < size_at(source) and not m.status and m.fuel >= 0:
        end = at + 1
        if octets(source)[at] != 32:
            end = _word_end(source, at)
            kind = _plain_kind(source, at, end, point_at(source, at) != point_at(original, original_at))
            digest, word_end = FNV_START, end
            for last in range(at, min(at + LONGEST_PHRASE, size_at(source))):
                digest = _hashed(digest, octets(source)[last])
                listed = _look_up(lexicon, digest) if last + 1 >= word_end else 0
                if listed and (script_of(point_at(source, last)) == SIGN or not runs_on(source, last, 1)):
                    kind, end = listed, last + 1
            for group in range(_COMMON, _VALUE + 1):
                found = _phrase_end(m, source, at, words(vocabulary)[1 + group - _COMMON], group)
                if found >= end or (found and group == _VALUE):
                    kind, end = group, found
            token = allocate(m, 3) if kind != _NO_TOKEN else 0
            if token:
                words(token)[0] = kind
                words(token)[1] = _digest(source, at, end)
                words(token)[2] = _shape(source, at, end)
                append(m, tokens, token)
            m.fuel -= 1 + ((end - at) >> 3)
        while at < end:
            at, original_at = advance(source, at, 1), advance(original, original_at, 1)
    return tokens
