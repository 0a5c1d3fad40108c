"""The memory of native code. It is written once, and only then made executable."""

from __future__ import annotations

import array
import ctypes
import mmap
import os
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

from paracosm.engine import address_space
from paracosm.engine.vm.loader import library
from paracosm.engine.vm.opcodes import BLANKS, ENTRANCE_BYTES

_OVERRUN = 16  # The translator copies whole words.


def is_wanted() -> bool:
    return bool(library().templates) and os.environ.get("PARACOSM_NATIVE") != "0"


@cache
def _mprotect() -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
        ("mprotect", ctypes.CDLL(None))
    )


def translate(routines: Sequence[tuple[int, int]]) -> tuple[mmap.mmap, list[int]]:
    """Takes each routine's address and length. Gives their code, and where each begins in memory."""
    table, run = library().templates, library().translate
    scratches = [array.array("q", bytes(8 * (BLANKS + 2 * length + 2))) for _, length in routines]
    for (address, length), scratch in zip(routines, scratches, strict=True):
        run(table, address, length, scratch.buffer_info()[0], 0, 0)
    sizes = [(scratch[section] + _OVERRUN + 15) & ~15 for section in (-2, -1) for scratch in scratches]
    region, base = address_space.reserve(sum(sizes))
    starts = list(accumulate(sizes, initial=base))
    for at, ((address, length), scratch) in enumerate(zip(routines, scratches, strict=True)):
        run(table, address, length, scratch.buffer_info()[0], starts[at], starts[len(routines) + at])
    if _mprotect()(base, len(region), mmap.PROT_READ | mmap.PROT_EXEC):
        raise address_space.shortage()
    return region, [start + ENTRANCE_BYTES for start in starts[: len(routines)]]
