"""`check --watch`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from paracosm.cli.output import report, say
from paracosm.grammar import loader
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.limits import MAX_FILE_BYTES

_SECONDS_BETWEEN_LOOKS = 0.2
# The loader gives nothing for a file with a mistake in it, and those are the ones to watch.
_USE = re.compile(r"""(?m)^(?:use|include)\s+(?:(\w+)|"([^"\n]+)"|'([^'\n]+)')""")

Stamp = tuple[int, int, int] | None  # None for a file that isn't there.


def keep_running(run: Callable[[], object], names: Sequence[str], data: Path | None) -> NoReturn:
    files = _Files(names, data)
    while True:
        checked = files.look()  # Before the run, so that a change during it counts.
        try:
            run()
        except ParacosmError as error:
            report(error)
        say(f"{time.strftime('%X')} waiting for a change; Ctrl-C ends this\n", "dim", stderr=True)
        # Two looks must agree, since an editor may save in several steps.
        last = checked
        while (now := files.look()) == checked or now != last:
            last = now
            time.sleep(_SECONDS_BETWEEN_LOOKS)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


class _Files:
    """Goes by path and asks again each time, so it follows files that are replaced, removed or not yet written."""

    def __init__(self, names: Sequence[str], data: Path | None) -> None:
        self._names, self._data = names, data
        self._uses: dict[Path, tuple[Stamp, list[str]]] = {}

    def look(self) -> dict[Path, Stamp]:
        pending: list[Path] = []
        for name in self._names:
            with suppress(ParacosmError):
                pending += loader.locate([name])
        found = {path: _stamp(path) for path in self._data.glob("*")} if self._data else {}
        while pending:
            if (path := Path(os.path.normpath(pending.pop()))) not in found:
                found[path] = _stamp(path)
                for name in self._used_by(path, found[path]):
                    beside = path.parent / f"{name}.world"
                    pending += [beside] if _stamp(beside) else [folder / beside.name for folder in loader.LIBRARIES]
        return found

    def _used_by(self, path: Path, stamp: Stamp) -> list[str]:
        if path not in self._uses or self._uses[path][0] != stamp:
            text = ""
            if stamp and stamp[2] <= MAX_FILE_BYTES:
                with suppress(OSError):
                    text = path.read_text(encoding="utf-8-sig", errors="replace")
            self._uses[path] = stamp, ["".join(forms) for forms in _USE.findall(text)]
        return self._uses[path][1]
