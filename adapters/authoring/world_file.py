"""Writes a .world file whole, or not at all."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from paracosm.engine.atomic_write import write_whole
from paracosm.grammar.diagnostics import ParacosmError


def require_free(out: Path, overwrite: bool) -> None:
    if out.suffix != ".world" or out.is_dir():
        raise ParacosmError(f"--out must name a file that ends in .world, and {out} doesn't")
    if os.path.lexists(out) and not overwrite:
        raise ParacosmError(f"{out} is there already; choose another --out, or add --overwrite")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.resolve().parent).close()
    except OSError as error:
        raise ParacosmError(f"can't write {out}: {error.strerror}") from None


def save(text: str, out: Path, overwrite: bool) -> None:
    require_free(out, overwrite)
    write_whole(out, text.encode(), lambda _: overwrite)
