"""Files that only save time. They lie beside the compiled machine, and any of them may be lost or damaged."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from paracosm.engine.files.atomic_write import writing_file
from paracosm.engine.vm.loader import cache_folders
from paracosm.grammar.diagnostics import ParacosmError

DEFAULT_MEGABYTES, MAX_FILES = 256, 256
_NAME = re.compile(r"run-[0-9a-f]{64}\.bin")


def room() -> int:
    """The most bytes that the files may take together. With none, they are neither read nor written."""
    chosen = os.environ.get("PARACOSM_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,9}", chosen):
        raise ParacosmError(f"PARACOSM_CACHE_MB must be a whole number of megabytes, or 0 for none, not `{chosen:.40}`")
    return int(chosen) * 10**6


def _seal(key: str, content: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()


def read(key: str) -> bytes | None:
    """`key` is a SHA-256 in hex."""
    for folder in cache_folders():
        path = folder / f"run-{key}.bin"
        with suppress(OSError):
            stored = path.read_bytes() if path.is_file() and path.stat().st_size <= room() else b""
            if stored[:32] == _seal(key, content := stored[32:]):
                with suppress(OSError):
                    os.utime(path)
                return content
    return None


def write(key: str, content: bytes) -> None:
    """Those that have gone unused for longest make room for it."""
    for folder in cache_folders() if len(content) + 32 <= room() else ():
        with suppress(OSError, ParacosmError):
            with writing_file(folder / f"run-{key}.bin", is_ours=lambda _: True) as draft:  # Its name is our digest.
                draft.touch(0o600)  # It holds some of a world's words.
                draft.write_bytes(_seal(key, content) + content)
            return _trim(folder)


def _trim(folder: Path) -> None:
    found = []
    for path in folder.iterdir():
        with suppress(OSError):  # Another run may be trimming too.
            found += [(path.stat(), path)] if _NAME.fullmatch(path.name) else []
    left = room()
    for at, (status, path) in enumerate(sorted(found, key=lambda each: -each[0].st_mtime_ns)):
        left -= status.st_size
        if left < 0 or at >= MAX_FILES:
            with suppress(OSError):
                path.unlink()
