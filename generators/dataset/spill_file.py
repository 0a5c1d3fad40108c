"""A nameless temporary file for what doesn't fit in memory. The system removes it when it is no longer used."""

from __future__ import annotations

import errno
import mmap
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 2**36
_LARGEST_COPY = 2**22  # A larger part stays mapped, so reading it costs only the pages that are touched.


class SpillFile:
    """Only the process that made it may append, but a forked child may read."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="paracosm-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.owner, self._lock, self._size = os.getpid(), threading.Lock(), 0

    def append(self, parts: Iterable[Any]) -> NDArray[np.int64]:
        """Where each buffer starts, and the last one ends. Raises OSError rather than fill the disk."""
        views = [memoryview(part).cast("B") for part in parts]
        with self._lock:
            places = np.cumsum([self._size, *map(len, views)])
            if places[-1] > min(MAX_BYTES, shutil.disk_usage(tempfile.gettempdir()).free):
                raise OSError(errno.ENOSPC, "the file would take more room than it leaves")
            with open(self._file.fileno(), "r+b", buffering=2**20, closefd=False) as file:
                file.seek(self._size)
                file.writelines(views)
            self._size = int(places[-1] + 7) & ~7
        return places

    def read(self, start: int, end: int) -> memoryview:
        """A private copy, which may be changed."""
        if end - start <= _LARGEST_COPY and hasattr(os, "preadv"):
            os.preadv(self._file.fileno(), [copy := bytearray(end - start)], start)
            return memoryview(copy)
        skipped = start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), end - start + skipped, access=mmap.ACCESS_COPY, offset=start - skipped)
        view = memoryview(mapped)[skipped:]
        return view if len(view) > _LARGEST_COPY else memoryview(bytearray(view))
