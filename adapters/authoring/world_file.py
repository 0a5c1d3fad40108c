"""Writes a .world file whole or not at all, and never over one that a person wrote or edited."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from paracosm.engine.files.atomic_write import require_replaceable, write_whole
from paracosm.engine.files.checksum import WORLD_COMMENT, is_sealed, sealed
from paracosm.grammar.diagnostics import ParacosmError


def _is_ours(path: Path, text: str) -> bool:
    return is_sealed(content := path.read_bytes(), WORLD_COMMENT) or content == text.encode()


def require_free(out: Path, overwrite: bool, text: str = "") -> None:
    """A file that holds just `text`, which is about to be written, has nothing to lose."""
    if out.suffix != ".world" or out.is_dir():
        raise ParacosmError(f"--out must name a file that ends in .world, and {out} doesn't")
    require_replaceable(out, partial(_is_ours, text=text))
    if os.path.lexists(out) and not overwrite:
        raise ParacosmError(f"{out} is there already; choose another --out, or add --overwrite")


def save(text: str, out: Path, overwrite: bool) -> None:
    require_free(out, overwrite, text)
    write_whole(out, sealed(text, WORLD_COMMENT).encode(), partial(_is_ours, text=text))
