"""Writes rows as JSON Lines, and knows an export's again."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def append(path: Path, rows: Iterable[Row], canary: str) -> int:
    """The canary is a member of its own, so it goes wherever a row does, and no trainer reads it."""
    count = 0
    with path.open("a", encoding="utf-8", newline="\n") as file:
        for row in rows:
            print(json.dumps(row | {"canary": canary}, ensure_ascii=False), file=file)
            count += 1
    return count


def holds_only(path: Path, required: Iterable[str], optional: Iterable[str] = ()) -> bool:
    """Whether every row has these members, and no others but the canary."""
    least = set(required)
    most = {*least, *optional, "canary"}
    with path.open("rb") as file:
        try:
            return all(isinstance(row, dict) and least <= row.keys() <= most for row in map(json.loads, file))
        except (ValueError, RecursionError):
            return False
