"""Keeps what parsing the package's own files gives beside Python's bytecode, where that is writable."""

from __future__ import annotations

import hashlib
import io
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import lark

from paracosm.grammar import syntax
from paracosm.grammar.diagnostics import Source, Span

_HERE = Path(__file__).parent
_PARSER_FILES = ("world.lark", "parser.py", "builder.py", "syntax.py", "diagnostics.py", "limits.py", "parse_cache.py")


@cache
def _version() -> bytes:
    return b"".join([lark.__version__.encode(), *((_HERE / name).read_bytes() for name in _PARSER_FILES)])


def kept(path: Path, make: Callable[[], bytes]) -> bytes:
    """What `make` gives. It is called only if this file or the parser has changed."""
    store = path.with_name("__pycache__") / f"{path.name}.{sys.implementation.cache_tag}"
    key = hashlib.sha256(_version() + path.read_bytes()).digest()
    with suppress(OSError, zlib.error):  # zlib's checksum tells a damaged or half-written file.
        if (stored := zlib.decompress(store.read_bytes())).startswith(key):
            return stored[len(key) :]
    made = make()
    with suppress(OSError):
        store.parent.mkdir(exist_ok=True)
        store.write_bytes(zlib.compress(key + made, 1))
    return made


def declarations_of(source: Source, parse: Callable[[Source], list[syntax.Node]]) -> list[syntax.Node]:
    """A user's file is parsed every time, and nothing of it is stored."""
    worlds = _HERE.with_name("worlds")  # Only a shipped world goes by its bare name.
    path = next(filter(os.path.isfile, (worlds / x / source.name for x in ("jobs", "events"))), worlds / source.name)
    is_own = path.is_relative_to(_HERE.parent) and ".." not in path.parts and os.path.isfile(path)
    if not is_own or path.read_bytes() != source.text.encode():
        return parse(source)

    # Spans must point to this very Source, not to a copy.
    class Writer(pickle.Pickler):
        def persistent_id(self, value: object) -> bool | None:
            return value is source or None

        def reducer_override(self, value: object) -> Any:
            """A frozen dataclass is slow to restore by itself."""
            return (Span, (source, value.start, value.end)) if type(value) is Span else NotImplemented

    class Reader(pickle.Unpickler):
        def persistent_load(self, _: object) -> Source:
            return source

    def make() -> bytes:
        Writer(stream := io.BytesIO()).dump(parse(source))
        return stream.getvalue()

    declarations: list[syntax.Node] = Reader(io.BytesIO(kept(path, make))).load()
    return declarations
