"""A last line with a hash of the text above it, which tells a file that Paracosm wrote from one that was edited."""

from __future__ import annotations

import hashlib
import re

_WORDS = "Paracosm replaces this file only while it is unedited: "
_SEAL = re.compile(f"^.*{_WORDS}.*\n?", re.MULTILINE)
WORLD_COMMENT, MARKDOWN_COMMENT = "# {}", "<!-- {} -->"


def sealed(text: str, comment: str) -> str:
    """A seal that the text already has is dropped."""
    text = _SEAL.sub("", text.replace("\r\n", "\n")).removesuffix("\n") + "\n"
    return text + comment.format(_WORDS + hashlib.sha256(text.encode()).hexdigest()[:16]) + "\n"


def is_sealed(content: bytes, comment: str) -> bool:
    """Line endings make no difference, since Git may convert them."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    return text == sealed(text, comment)
