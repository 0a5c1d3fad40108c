"""Writes a file whole, or not at all."""

from __future__ import annotations

import tempfile
from pathlib import Path


def write_whole(out: Path, content: bytes) -> None:
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".paracosm-", dir=out.parent) as scratch:
        new = Path(scratch, "new")
        new.write_bytes(content)
        new.replace(out)
