"""A stage's folder remembers the settings that it was begun with, so a run never mixes two experiments."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from paracosm.grammar.diagnostics import ParacosmError

SETTINGS, COST = "settings.json", "cost.json"
_LOCK = ".lock"


def write_json(path: Path, value: Any) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
    partial.replace(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise ParacosmError(f"{path} is damaged; delete {path.parent} to make it again") from None


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield f"{name} was {json.dumps(old)} and is now {json.dumps(new)}"


def is_begun(folder: Path, settings: dict[str, Any]) -> bool:
    """Raises if it was begun with other settings."""
    if not (folder / SETTINGS).exists():
        return False
    if changes := list(_differences(read_json(folder / SETTINGS), json.loads(json.dumps(settings, default=str)))):
        raise ParacosmError(
            f"{folder} was made with other settings: {'; '.join(changes)}. Delete that folder, or choose another --out"
        )
    return True


@contextmanager
def stage(folder: Path, settings: dict[str, Any], wait: bool = False) -> Iterator[None]:
    """One process at a time works in a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=wait)
    except Timeout:
        raise ParacosmError(f"another process is working on {folder}; give each its own --arm") from None
    with lock:
        if not is_begun(folder, settings):
            write_json(folder / SETTINGS, json.loads(json.dumps(settings, default=str)))
        yield


def require_ours(folder: Path) -> None:
    held = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if held and held.isdisjoint((_LOCK, SETTINGS)):
        raise ParacosmError(f"{folder} holds other files; choose a new or empty folder")
