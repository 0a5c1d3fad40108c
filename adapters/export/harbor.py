"""A folder for each task, as Harbor and the trainers that take its tasks read them."""

from __future__ import annotations

import io
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from paracosm.adapters.export import harbor_files, package_copy
from paracosm.adapters.turn_loop import is_conversation
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.files.checksum import WORLD_COMMENT, is_sealed, sealed
from paracosm.generators.dataset.excerpts import excerpts
from paracosm.generators.dataset.manifest import digest

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

SUMS = "SHA256SUMS"  # By which an export's files are known again.
_PACKAGE = "environment/server/paracosm.zip"
_DEEPEST = _PACKAGE.count("/") + 1


def write(dataset: Dataset, folder: Path) -> int:
    fixed = {name: text.encode() for name, text in harbor_files.FIXED.items()}
    fixed["environment/server/requirements.txt"] = "\n".join([*package_copy.requirements("mcp"), ""]).encode()
    package, first_copy = _zipped(package_copy.files()), None
    package_sum = {_PACKAGE: digest(package)}
    for index, (task, excerpt) in enumerate(excerpts(dataset)):
        require_answered(task)
        # A container's name follows from this one, so it says nothing of the task's kind.
        place = folder / f"{index:05}-{re.sub('[^a-z0-9]+', '-', task.id.lower())[:40].strip('-') or 'task'}"
        files = fixed | _own_files(task, dataset.described.canary)
        files["environment/server/dataset.zip"] = _zipped(excerpt)
        sums = {name: digest(content) for name, content in files.items()} | package_sum
        files[SUMS] = sealed("".join(f"{sums[name]}  {name}\n" for name in sorted(sums)), WORLD_COMMENT).encode()
        for name, content in files.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
            if name.endswith(".sh"):
                (place / name).chmod((place / name).stat().st_mode | 0o111)
        if not (first_copy and _linked(first_copy, place / _PACKAGE)):
            (first_copy := place / _PACKAGE).write_bytes(package)
    return len(dataset)


def _linked(source: Path, target: Path) -> bool:
    """Some file systems have no hard links, and others allow a file only so many."""
    try:
        os.link(source, target)
    except OSError:
        return False
    return True


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """With no dates, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _own_files(task: Task, canary: str) -> dict[str, bytes]:
    note = " ".join([harbor_files.TOOLS_NOTE, *[harbor_files.SAY_NOTE] * is_conversation(task)])
    labels = {"id": task.id, "kind": task.kind, "hops": task.hops, "level": task.level or 0, "intent": task.intent}
    labels |= {"services": task.services, "events": [event.kind for event in task.events], "canary": canary}
    metadata = "".join(f"{name} = {_toml(value)}\n" for name, value in labels.items())
    texts = {
        # Harbor drops the first line before an agent sees it.
        "instruction.md": f"<!-- canary: {canary} -->\n{task.system}\n\n{note}\n\nThe user writes:\n\n{task.prompt}\n",
        "task.toml": f'schema_version = "1.4"\n\n[metadata]\n{metadata}\n{harbor_files.SETTINGS}',
        "solution/calls.json": json.dumps([asdict(call) for call in task.solution], indent=1) + "\n",
        "tests/id.txt": task.id,
    }
    return {name: text.encode() for name, text in texts.items()}


def _toml(value: object) -> str:
    """TOML reads JSON's numbers, texts and lists, but no surrogate pairs and no bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _sums(place: Path) -> dict[str, str]:
    path = place / SUMS
    if not (path.is_file() and is_sealed(content := path.read_bytes(), WORLD_COMMENT)):
        return {}
    text = content.decode(errors="replace")
    return {name: sha for sha, name in re.findall(r"^(\w{64})  (\w[\w/-]*(?:\.\w+)?)\r?$", text, re.M)}


def earlier_files(out: Path) -> Iterator[Path]:
    """The deepest of each task come first, so that each folder is empty when its last file goes."""
    for place in sorted(path.parent for path in out.glob(f"[0-9]*/{SUMS}")):
        if sums := _sums(place):
            yield from (place / name for name in sorted(sums, key=lambda name: -name.count("/")))
            yield place / SUMS


def is_ours(path: Path) -> bool:
    if path.name == SUMS:
        return bool(_sums(path.parent))
    expected = (_sums(place).get(path.relative_to(place).as_posix()) for place in path.parents[:_DEEPEST])
    return digest(path.read_bytes()) in expected
