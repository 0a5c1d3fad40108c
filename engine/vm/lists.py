"""Instructions on lists. A set is a list in ascending order, with no repeats."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import allocate, bytes_of, item_of, length_of, new_list, same, size_at, text_order
from paracosm.engine.vm.intrinsics import below, copy_bytes, helper, inline, words
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Machine, Status

_RUN = 8


@inline
def _less(m: Machine, left: int, right: int, is_text: int) -> bool:
    return text_order(m, left, right) < 0 if is_text else left < right


@inline
def clamp(position: int, length: int) -> int:
    """One end of a slice, as Python reads it."""
    return max(0, position + length) if position < 0 else min(position, length)


@inline
def list_from(m: Machine, source: int, length: int) -> int:
    items = new_list(m, length)
    if items:
        copy_bytes(items + 24, source, 8 * length)
        words(items)[0] = length
        m.fuel -= length >> 2
    return items


@helper
def reverse(m: Machine, items: int) -> None:
    values, length = words(words(items)[2]), length_of(items)
    m.fuel -= length >> 2
    for at in range(length >> 1):
        values[at], values[length - 1 - at] = values[length - 1 - at], values[at]


@helper
def _sort(m: Machine, items: int, keys: int, is_text: int) -> None:
    """A stable merge sort of (key, item) pairs, from short runs sorted by insertion."""
    length, top = length_of(items), m.heap_top
    scratch = allocate(m, 4 * length)
    if not scratch:
        return
    source, target = words(scratch), words(scratch + 16 * length)
    for at in range(length):
        key, place = item_of(keys, at), at
        while place & (_RUN - 1) and _less(m, key, source[2 * place - 2], is_text):
            source[2 * place], source[2 * place + 1] = source[2 * place - 2], source[2 * place - 1]
            place -= 1
        source[2 * place], source[2 * place + 1] = key, item_of(items, at)
    width = _RUN
    while width < length:
        end = 0
        while end < length:
            start, middle, end = end, min(end + width, length), min(end + 2 * width, length)
            left, right = start, middle
            for at in range(start, end):
                later = right < end and (left == middle or _less(m, source[2 * right], source[2 * left], is_text))
                taken = right if later else left
                target[2 * at], target[2 * at + 1] = source[2 * taken], source[2 * taken + 1]
                right += later
                left += not later
        source, target, width = target, source, 2 * width
        m.fuel -= length
    for at in range(length):
        words(words(items)[2])[at] = source[2 * at + 1]
    m.heap_top = top


@inline
def _ascends(items: int) -> bool:
    at = 1
    while at < length_of(items) and item_of(items, at - 1) < item_of(items, at):
        at += 1
    return at >= length_of(items)


@helper
def to_set(m: Machine, items: int, is_text: int) -> None:
    if not is_text and _ascends(items):
        m.fuel -= length_of(items) >> 2
    elif length_of(items) > 1:
        _sort(m, items, items, is_text)
        values, kept = words(words(items)[2]), 1
        for at in range(1, length_of(items)):
            if not same(m, values[at], values[kept - 1], is_text):
                values[kept] = values[at]
                kept += 1
        words(items)[0] = kept


@inline
def _merge(m: Machine, left: int, right: int, keep: int, is_text: int) -> int:
    count_left, count_right = length_of(left), length_of(right)
    merged = new_list(m, count_left + count_right)
    m.fuel -= (count_left + count_right) >> 1
    if not merged:
        return 0
    lefts, rights, items = words(words(left)[2]), words(words(right)[2]), words(merged + 24)
    i = j = length = 0
    while i < count_left and j < count_right:
        before, after = _less(m, lefts[i], rights[j], is_text), _less(m, rights[j], lefts[i], is_text)
        items[length] = rights[j] if after else lefts[i]
        length += keep >> (1 - before + after) & 1
        i += not after
        j += not before
    for at in range(i, count_left if keep & 1 else 0):
        items[length], length = lefts[at], length + 1
    for at in range(j, count_right if keep & 4 else 0):
        items[length], length = rights[at], length + 1
    words(merged)[0] = length
    return merged


@helper
def _merge_texts(m: Machine, left: int, right: int, keep: int) -> int:
    return _merge(m, left, right, keep, 1)


@inline
def position_in(m: Machine, items: int, value: int, is_text: int) -> int:
    m.fuel -= length_of(items) >> 2
    for at in range(length_of(items)):
        if same(m, item_of(items, at), value, is_text):
            return at
    return -1


@inline
def list_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    if op == Op.SET_ITEM:
        position = r[c] + length_of(r[b]) if r[c] < 0 else r[c]
        if below(position, length_of(r[b])):
            words(words(r[b])[2])[position] = r[a]
        else:
            m.status = Status.BAD_INDEX
    elif op == Op.SLICE:
        start, stop = clamp(r[c], length_of(r[b])), clamp(r[d], length_of(r[b]))
        r[a] = list_from(m, words(r[b])[2] + 8 * start, max(0, stop - start))
    elif op == Op.POSITION:
        r[a] = position_in(m, r[b], r[c], d)
    elif op == Op.REMOVE:
        if r[b] < 0:
            m.status = Status.NOT_IN_LIST
        else:
            words(r[a])[0] -= 1
            gap = words(r[a])[2] + 8 * r[b]
            copy_bytes(gap, gap + 8, 8 * (length_of(r[a]) - r[b]))
    elif op == Op.SORT:
        # Reversing before and after keeps equal items in their order, as Python does.
        if r[c]:
            reverse(m, r[a])
            reverse(m, r[b])
        _sort(m, r[a], r[b], d)
        if r[c]:
            reverse(m, r[a])
    elif op == Op.TO_SET:
        to_set(m, r[a], b)
    elif op == Op.MERGE:
        r[a] = _merge_texts(m, r[b], r[c], d >> 1) if d & 1 else _merge(m, r[b], r[c], d >> 1, 0)
    elif op == Op.REVERSE:
        reverse(m, r[a])
    else:
        packed = bytes_of(m, r[b])
        r[a] = list_from(m, packed, size_at(packed) >> 3)
