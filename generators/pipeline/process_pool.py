"""Runs work that holds the GIL in processes of this machine."""

from __future__ import annotations

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")
_shared: Any = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_processes(workers: int, work: Callable[[S, T], R], shared: S, items: Sequence[T]) -> Generator[R, None, None]:
    """`work(shared, item)` for each item, in order. Each process gets `shared` once."""
    if (workers := min(workers, len(items))) < 2:
        yield from map(partial(work, shared), items)
        return
    from loky import ProcessPoolExecutor  # Unlike the standard pool, it doesn't run the caller's script again.

    with _safe_path():
        pool = ProcessPoolExecutor(
            workers, initializer=_begin, initargs=(shared, os.getpid()), env={"OPENBLAS_NUM_THREADS": "1"}
        )
    is_done = False
    try:
        with _safe_path():
            results = pool.map(partial(_run, work), items)
        yield from results
        is_done = True
    except BrokenExecutor:
        raise OSError("a worker was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(kill_workers=not is_done)


@contextmanager
def _safe_path() -> Iterator[None]:
    """Or loky's processes would import a random.py from the working folder. Its `env` reaches only the workers."""
    was_set = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = was_set or "1"
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop("PYTHONSAFEPATH", None)


def _begin(shared: object, parent: int) -> None:
    global _shared
    _shared = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops them.
    gc.set_threshold(100_000)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """Or the workers of a killed run would write alongside those of the next."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _run(work: Callable[[Any, T], R], item: T) -> R:
    return work(_shared, item)
