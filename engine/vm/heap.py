"""The heap, and the two kinds of value that live in memory: lists and texts.

A list is the address of three words: length, capacity and the address of its items.

A text is a handle: its segment, whether it is more than ASCII, its offset, and on top a hash that ignores ASCII letter
case. So most unequal texts differ in their handles. At the offset stand 32 bits (twice the length, plus 1 if JSON must
escape something) and then UTF-8.
"""

from __future__ import annotations

from paracosm.engine.vm.intrinsics import (
    address_of,
    below,
    copy_bytes,
    halves,
    helper,
    inline,
    octets,
    shift_right,
    words,
    wrapping_add,
    wrapping_multiply,
)
from paracosm.engine.vm.structs import HASH_SHIFT, OFFSET_MASK, Machine, Segment, Status

WIDE = 4
GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_ONES = 0x0101010101010101
_HIGH_BITS = 0x8080808080808080 - 2**64


@inline
def mix(a: int, b: int) -> int:
    """SplitMix64's finaliser over two numbers."""
    x = wrapping_add(wrapping_multiply(a, GOLDEN), b)
    x = wrapping_multiply(x ^ shift_right(x, 30), 0xBF58476D1CE4E5B9 - 2**64)
    x = wrapping_multiply(x ^ shift_right(x, 27), 0x94D049BB133111EB - 2**64)
    mixed: int = x ^ shift_right(x, 31)
    return mixed


@inline
def allocate(m: Machine, count: int) -> int:
    """The address of `count` words, or 0 with the status set."""
    address = m.heap_top
    if not below(count, (m.heap_end - address) >> 3):
        m.status = Status.OUT_OF_MEMORY
        return 0
    m.heap_top = address + 8 * count
    return address


@inline
def new_list(m: Machine, capacity: int) -> int:
    address = allocate(m, capacity + 3)
    if address:
        header = words(address)
        header[0] = 0
        header[1] = capacity
        header[2] = address + 24
    return address


@helper
def _grow(m: Machine, items: int) -> bool:
    header = words(items)
    capacity = 2 * header[1] + 4
    address = allocate(m, capacity)
    if address:
        copy_bytes(address, header[2], 8 * header[0])
        header[1] = capacity
        header[2] = address
    return address != 0


@inline
def append(m: Machine, items: int, value: int) -> None:
    header = words(items)
    length = header[0]
    if length < header[1] or _grow(m, items):
        words(header[2])[length] = value
        header[0] = length + 1


@inline
def length_of(items: int) -> int:
    length: int = words(items)[0]
    return length


@inline
def item_of(items: int, position: int) -> int:
    item: int = words(words(items)[2])[position]
    return item


@inline
def bytes_of(m: Machine, text: int) -> int:
    address: int = words(address_of(m))[text & 3] + ((text >> 3) & OFFSET_MASK) + 4
    return address


@inline
def size_at(address: int) -> int:
    size: int = halves(address - 4)[0] >> 1
    return size


@inline
def copy_chunks(target: int, source: int, count: int) -> None:
    """Faster than an exact copy for short texts. It runs into both regions' slack."""
    copy_bytes(target, source, 64)
    if count > 64:
        copy_bytes(target + 64, source + 64, count - 64)


@inline
def seal(base: int, segment: int, address: int, size: int) -> int:
    """Write the header for the bytes at `address`, in the segment that starts at `base`, and give their handle."""
    digest, high, special = size, 0, 0
    for at in range(0, size, 8):
        word = words(address + at)[0]
        if size - at < 8:
            kept = (1 << (8 * (size - at))) - 1
            word = (word & kept) | (_ONES * 0x20 & ~kept)
        high |= word
        # Each term sets a byte's top bit if some byte is a control character, a quote or a backslash.
        special |= ~word & (
            wrapping_add(word, -_ONES * 0x20)
            | wrapping_add(word ^ (_ONES * 0x22), -_ONES)
            | wrapping_add(word ^ (_ONES * 0x5C), -_ONES)
        )
        digest = wrapping_multiply(digest ^ shift_right(digest, 29) ^ (word | _ONES * 0x20), GOLDEN)
    halves(address - 4)[0] = 2 * size + (special & _HIGH_BITS != 0)
    offset = address - 4 - base
    wide = WIDE if high & _HIGH_BITS else 0
    handle: int = shift_right(digest, HASH_SHIFT + 1) << HASH_SHIFT | offset << 3 | wide | segment
    return handle


@helper
def new_text(m: Machine, source: int, size: int) -> int:
    address = allocate(m, (size + 11) >> 3)
    if not address:
        return 0
    m.fuel -= size >> 4
    copy_bytes(address + 4, source, size)
    return seal(m.heap, Segment.HEAP, address + 4, size)


@inline
def lower_ascii(m: Machine, text: int) -> int:
    """Of a text that is all ASCII. Its header and its hash stay as they are."""
    source = bytes_of(m, text) - 4
    count = (size_at(source + 4) + 11) >> 3
    address = allocate(m, count)
    if not address:
        return 0
    m.fuel -= size_at(source + 4) >> 4
    header = halves(source)[0]
    for at in range(count):
        word = words(source)[at] & ~_HIGH_BITS
        # The first sum sets a byte's top bit from A on, and the second after Z.
        capitals = wrapping_add(word, _ONES * 0x3F) & ~wrapping_add(word, _ONES * 0x25) & _HIGH_BITS
        words(address)[at] = word | shift_right(capitals, 2)
    halves(address)[0] = header
    handle: int = text >> HASH_SHIFT << HASH_SHIFT | (address - m.heap) << 3 | Segment.HEAP
    return handle


@inline
def same_bytes(left: int, right: int, size: int) -> bool:
    """It reads nothing past either end. The last word that it compares may overlap the one before."""
    if size < 4:
        a, b = octets(left), octets(right)
        return size == 0 or (a[0] == b[0] and a[size >> 1] == b[size >> 1] and a[size - 1] == b[size - 1])
    if size < 8:
        return bool(halves(left)[0] == halves(right)[0] and halves(left + size - 4)[0] == halves(right + size - 4)[0])
    at = 0
    while at < size - 8:
        if words(left + at)[0] != words(right + at)[0]:
            return False
        at += 8
    return bool(words(left + size - 8)[0] == words(right + size - 8)[0])


@helper
def text_order(m: Machine, left: int, right: int) -> int:
    """Negative, zero or positive. UTF-8 sorts as its code points do."""
    a, b = bytes_of(m, left), bytes_of(m, right)
    shared = min(size_at(a), size_at(b))
    m.fuel -= shared >> 4
    start = 0
    while start + 8 <= shared and words(a + start)[0] == words(b + start)[0]:
        start += 8
    for at in range(start, shared):
        difference: int = (octets(a)[at] & 255) - (octets(b)[at] & 255)
        if difference:
            return difference
    return size_at(a) - size_at(b)


@inline
def same_text(m: Machine, left: int, right: int) -> bool:
    if (left ^ right) >> HASH_SHIFT:
        return False
    return left == right or text_order(m, left, right) == 0


@inline
def same(m: Machine, left: int, right: int, is_text: int) -> bool:
    return same_text(m, left, right) if is_text else left == right
