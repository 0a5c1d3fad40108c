"""Files that hold a JSON value on each line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import IO, Any

from paracosm.grammar.diagnostics import ParacosmError

MAX_LINE_BYTES = 2**26


def numbered(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines that aren't blank. One that is too long is cut just past the limit."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if line.removeprefix(b"\xef\xbb\xbf").strip() or len(line) > MAX_LINE_BYTES:
            yield number, line


def parsed(line: bytes, noun: str) -> Any:
    if len(line) > MAX_LINE_BYTES:
        raise ParacosmError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ParacosmError("it is not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else "too large"
        raise ParacosmError(f"it is not JSON ({cause}); put one whole {noun} on each line") from None


def encoded(value: Any) -> bytes:
    """Without the line break. Half of a surrogate pair, which a model can write and UTF-8 can't hold, becomes "?"."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
