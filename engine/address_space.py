"""Reserves memory at a fixed address, within any cap on the process's address space (`ulimit -v`)."""

from __future__ import annotations

import ctypes
import mmap
import sys
from pathlib import Path

_MAP_NORESERVE = 0x4000  # Python names it only from 3.13.
_SMALLEST_SHARE = 32
_BYTES_PER_THREAD = 2**30  # Far more than a thread needs, so that most of a cap is left for universes.


def cap() -> int | None:
    """Only Linux enforces one."""
    if sys.platform != "linux":
        return None
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if soft == resource.RLIM_INFINITY else soft


def in_use() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[0]) * mmap.PAGESIZE


def shortage() -> MemoryError:
    """It is no ParacosmError, so that nothing takes it for a refused call or a faulty task."""
    cause = "there isn't enough memory; use"
    if limit := cap():
        cause = f"address space is capped at {limit // 2**20:,} MiB, which is too little; raise `ulimit -v`, or use"
    return MemoryError(f"{cause} a smaller size or fewer workers")


def affordable(size: int) -> int:
    """All of `size`, unless that would take the process past half of its cap. Then as little as a 32nd of it."""
    if not (limit := cap()):
        return size
    room, smallest = limit // 2 - in_use(), size // _SMALLEST_SHARE
    while size > max(room, smallest):
        size //= 2
    return size


def affordable_threads(wanted: int) -> int:
    limit = cap()
    return max(1, min(wanted, limit // _BYTES_PER_THREAD)) if limit else wanted


def reserve(size: int) -> tuple[mmap.mmap, int]:
    """Zeroed memory and its address. It costs only the pages that are touched, and a forked child gets its own."""
    try:
        if sys.platform == "linux":
            # Otherwise a process with many worlds or threads would seem too large to fork.
            region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
        else:
            region = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError:
        raise shortage() from None
    return region, ctypes.addressof(ctypes.c_char.from_buffer(region))
