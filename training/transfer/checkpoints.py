"""A stage's folder remembers the settings that it was begun with, so a run never mixes two experiments."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from paracosm.engine.files.atomic_write import Busy, is_scratch, locked, write_whole
from paracosm.grammar.diagnostics import ParacosmError

SETTINGS, COST = "settings.json", "cost.json"
_LAYOUT = {"paracosm_transfer": 1}


def is_json(path: Path) -> bool:
    """As `write_json` lays it out. Saving it from an editor or another program seldom keeps that."""
    try:
        return _as_json(json.loads(content := path.read_bytes())) == content
    except ValueError:
        return False


def _as_json(value: Any) -> bytes:
    return f"{json.dumps(value, indent=1)}\n".encode()


def write_json(path: Path, value: Any) -> None:
    write_whole(path, _as_json(value), is_json)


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


def begin(folder: Path, settings: dict[str, Any]) -> None:
    if not is_begun(folder, settings):
        write_json(folder / SETTINGS, json.loads(json.dumps(settings, default=str)))


def begin_run(out: Path) -> None:
    """The folder must be empty, or an earlier run's."""
    held = {path.name for path in out.iterdir() if not is_scratch(path.name)} if out.exists() else set()
    if held and not (SETTINGS in held and (out / SETTINGS).read_bytes() == _as_json(_LAYOUT)):
        raise ParacosmError(f"{out} holds other files; choose a new or empty folder")
    begin(out, _LAYOUT)


@contextmanager
def locked_arm(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder, is_folder=True))
        except Busy:
            raise ParacosmError(f"another process is working on {folder}; give each its own --arm") from None
        yield
