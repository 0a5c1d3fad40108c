"""Keeps a second run out of a folder in an object store, which has no locks.

The holder rewrites a small file every few seconds. A newcomer watches that file, so no clocks are compared: if it
changes, the folder is busy, and if it stands still, its run was killed.
"""

from __future__ import annotations

import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.folder import Folder

NAME = ".paracosm.lock"
RENEWAL_SECONDS = 2.0
_LOOKS_IN_A_RENEWAL, _RENEWALS_MISSED = 4, 4


def _content(folder: Folder) -> bytes:
    try:
        return folder.read(NAME)
    except FileNotFoundError:
        return b""


@contextmanager
def leased(folder: Folder) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether the lease is still held. A run that stalls for long can lose it."""
    token, ended = uuid.uuid4().hex.encode(), threading.Event()

    def is_held() -> bool:
        return _content(folder).startswith(token)

    def renew() -> None:
        for count in itertools.count():
            if ended.wait(RENEWAL_SECONDS):
                return
            with suppress(OSError):
                if not is_held():
                    return
                folder.write(NAME, b"%s %d" % (token, count))

    for _ in range(_LOOKS_IN_A_RENEWAL * _RENEWALS_MISSED) if (first := _content(folder)) else ():
        time.sleep(RENEWAL_SECONDS / _LOOKS_IN_A_RENEWAL)
        if _content(folder) not in (first, b""):
            raise ParacosmError(f"another run is writing to {folder}; wait for it, or choose another name")
    folder.write(NAME, token)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield is_held
    finally:
        ended.set()
        renewer.join()
        with suppress(OSError):
            if is_held():
                folder.remove(NAME)
