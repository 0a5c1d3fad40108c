"""Files as text, and text as JSON with exact numbers."""

from __future__ import annotations

import json
import re
from collections import Counter
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Any

from paracosm.engine.datafiles import limits
from paracosm.engine.datafiles.errors import BadValue, shown
from paracosm.grammar.diagnostics import ParacosmError

_NOT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise ParacosmError(f"{path}: it holds more than the limit of {limit:,} bytes; use less data")


def read_text(path: Path, limit: int, encoding: str | None = None) -> str:
    """`encoding` is None for JSON, which is always UTF-8."""
    try:
        check_size(path, path.stat().st_size, limit)
        return path.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise ParacosmError(f"{path}: it can't be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        setting = ' ("CSV UTF-8" in a spreadsheet), or set `encoding` in universe.json, such as "cp1252" or "utf-16"'
        raise ParacosmError(
            f"{path}, line {line}: the byte 0x{error.object[error.start]:02X} is not {(encoding or 'utf-8').upper()}; "
            f"save the file as UTF-8{setting if encoding else ''}"
        ) from None
    except UnicodeError as error:
        raise ParacosmError(f"{path}: it is not {encoding} ({error}); correct `encoding` in universe.json") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise BadValue(f"names {shown(Counter(name for name, _ in pairs).most_common(1)[0][0])} twice; remove one")
    return found


_decode = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object).decode


def parse_json(text: str, fix: str) -> Any:
    """Raises BadValue."""
    if text.count("[") + text.count("{") > limits.MAX_NESTING:
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
        if any(depth > limits.MAX_NESTING for depth in depths):
            raise BadValue(f"nests deeper than the limit of {limits.MAX_NESTING}; flatten it")
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}" if "\n" in text.strip() else f"character {error.pos + 1}"
        raise BadValue(f"is not JSON ({error.msg.removesuffix(' at')} at {where}); {fix}") from None
    except (ValueError, ArithmeticError):
        raise BadValue("holds a number that is far too large; numbers have 64 bits") from None
