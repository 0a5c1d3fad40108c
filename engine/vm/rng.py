"""Random draws. Each is a hash of a counter, so a stream depends only on the key that it starts from."""

from __future__ import annotations

from typing import Any

from paracosm.engine.vm.heap import length_of, mix
from paracosm.engine.vm.intrinsics import inline, remainder, shift_right, words, wrapping_add, wrapping_multiply
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Machine, Status


@inline
def draw_below(m: Machine, count: int) -> int:
    m.random = wrapping_add(m.random, 1)
    drawn: int = remainder(mix(m.random, 0), count)
    return drawn


@inline
def _permute(number: int, key: int, bits: int) -> int:
    """A different number of this many bits for each one. Every step can be undone, so none collide."""
    mask = (1 << bits) - 1
    for turn in range(4):
        step = mix(key, turn)
        number = wrapping_add(wrapping_multiply(number, step | 1), step >> 32) & mask
        number ^= number >> (bits + 1) // 2
    return number


@inline
def chance_operation(m: Machine, op: int, r: Any, a: int, b: int, c: int, d: int) -> None:
    if op == Op.BETWEEN:
        if r[b] > r[c]:
            m.status = Status.EMPTY
        else:
            r[a] = wrapping_add(r[b], draw_below(m, wrapping_add(wrapping_add(r[c], -r[b]), 1)))
    elif op == Op.SAMPLE:
        values, length = words(words(r[a])[2]), length_of(r[a])
        words(r[a])[0] = max(0, min(r[b], length))
        for at in range(length_of(r[a])):
            other = at + draw_below(m, length - at)
            values[at], values[other] = values[other], values[at]
    elif op == Op.MIX:
        r[a] = shift_right(mix(r[b], r[c]), 1)
    else:
        r[a] = _permute(r[b], r[c], d)
