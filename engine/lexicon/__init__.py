"""The lists from which names are invented."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

NAME_BITS = 13
SLOT = np.dtype([("size", np.int64), ("letters", "S16")])


@cache
def _slots(kind: str) -> np.ndarray[tuple[int], np.dtype[np.void]]:
    names = Path(__file__).with_name(f"{kind}.txt").read_bytes().split()
    slots = np.zeros(2**NAME_BITS, SLOT)
    slots["letters"] = names
    slots["size"] = np.char.str_len(slots["letters"])
    return slots


def address(kind: str) -> int:
    """Where the `given`, `family` or `word` list lies, for as long as the process lives."""
    return _slots(kind).ctypes.data
