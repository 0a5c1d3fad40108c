"""Writes a dataset so that a run may end at any moment.

A shard's name has a hash of all that decides its bytes, so new shards lie beside an earlier dataset's and
leave it whole. Moving the manifest into place makes them the dataset.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import paracosm
from paracosm.engine.world import stream_key
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.folder import Folder, reason_of
from paracosm.generators.dataset.manifest import CARD, CONTENTS, MANIFEST, RECEIPTS, SHARDS, UNFINISHED, WORLD, Request
from paracosm.grammar.diagnostics import ParacosmError

_REQUEST = f"{UNFINISHED}/request.json"


@cache
def versions() -> dict[str, str]:
    return {"paracosm": paracosm.__version__, "faker": version("faker"), "pyarrow": version("pyarrow")}


def canary_of(request: Request) -> str:
    """Editing a world leaves it alone, or every shard would change."""
    return f"paracosm-canary-{uuid.uuid5(uuid.NAMESPACE_OID, request.model_dump_json())}"


@dataclass
class Written:
    shard: manifest.Shard
    statistics: manifest.Statistics
    is_kept: bool  # From an earlier run.


@dataclass(frozen=True)
class Output:
    """Where shards go. Any worker may hold one."""

    folder: Folder
    canary: str
    resumes: bool

    def name_for(self, *parts: object) -> str:
        return f"{stream_key(versions(), self.canary, *parts) % 2**48:012x}"

    def find(self, name: str) -> Written | None:
        """The shard, if it is there and whole."""
        try:
            description = self.folder.read(f"{SHARDS}/{name}/{CONTENTS}")
            contents, size = manifest.parse(manifest.Contents, description, self.folder, name), len(description)
            for file, expected in contents.files.items():
                size += len(manifest.read_checked(self.folder, f"{SHARDS}/{name}/{file}", expected))
        except (FileNotFoundError, ParacosmError):
            return None
        return _written(name, description, contents, size, True) if contents.is_sealed else None

    def shard(self, name: str, make: Callable[[], tuple[Mapping[str, bytes], manifest.Contents]]) -> Written:
        found = self.find(name)
        if found and self.resumes:
            return found
        files, contents = make()
        description = contents.sealed()
        written = _written(name, description, contents, len(description) + sum(map(len, files.values())), False)
        # The dataset that is being replaced may hold this very shard, and has to stay whole meanwhile.
        if not found or found.shard != written.shard:
            for file, content in {**files, CONTENTS: description}.items():
                self.folder.write(f"{SHARDS}/{name}/{file}", content)
        return written

    def commit(self, described: manifest.Manifest, sources: Mapping[str, bytes], card: str, receipts: set[str]) -> None:
        folder, held = self.folder, self.folder.names(SHARDS)
        if missing := [shard.name for shard in described.shards if shard.name not in held]:
            raise ParacosmError(
                f"a worker wrote the shard {missing[0]}, but {folder} lacks it; all must share the folder"
            )
        earlier = manifest.read_if_valid(manifest.Manifest, folder, MANIFEST)
        files = {f"{WORLD}/{name}": content for name, content in sources.items()}
        files |= {CARD: card.encode(), MANIFEST: described.model_dump_json(indent=1).encode()}
        for name, content in files.items():
            folder.write(f"{UNFINISHED}/{name}", content)
        folder.remove(MANIFEST)
        for name in earlier.sources.keys() - sources.keys() if earlier else ():
            folder.remove(f"{WORLD}/{name}")
        for name in files:
            folder.move(f"{UNFINISHED}/{name}", name)
        _keep_only(folder, SHARDS, {shard.name for shard in described.shards})
        _keep_only(folder, RECEIPTS, receipts)
        folder.remove(UNFINISHED)


def _written(name: str, description: bytes, contents: manifest.Contents, size: int, is_kept: bool) -> Written:
    tasks = sum(count for counts in contents.statistics.tasks.values() for count in counts.values())
    universes = contents.statistics.universes
    shard = manifest.Shard(name=name, tasks=tasks, universes=universes, bytes=size, sha256=manifest.digest(description))
    return Written(shard, contents.statistics, is_kept)


def _keep_only(folder: Folder, part: str, names: set[str]) -> None:
    for name in folder.names(part) - names if names else [""]:
        folder.remove(f"{part}/{name}")


@contextmanager
def writing(folder: Folder, request: Request, overwrite: bool, resume: bool) -> Iterator[Output]:
    """A run that is stopped, or runs out of room, leaves its shards for the next. One that was asked amiss doesn't."""
    advice = ""
    try:
        existed, held = folder.exists(), folder.names()
        _require_room(folder, held, request, overwrite, resume)
        before = {part: folder.names(part) for part in (SHARDS, RECEIPTS)}
        folder.write(_REQUEST, request.model_dump_json().encode())
        advice = ". When that is put right, add --resume to go on"
        try:
            yield Output(folder, canary_of(request), resume)
        except ParacosmError:
            with suppress(OSError):
                for part, names in before.items():
                    _keep_only(folder, part, names)
                if UNFINISHED not in held:
                    folder.remove(UNFINISHED)
                if not existed and isinstance(folder.place, Path):
                    folder.place.rmdir()
            raise
    except OSError as error:
        raise ParacosmError(f"can't write the dataset to {folder}: {reason_of(error)}{advice}") from None


def _require_room(folder: Folder, held: set[str], request: Request, overwrite: bool, resume: bool) -> None:
    if held and UNFINISHED not in held and not {MANIFEST, SHARDS} <= held:
        raise ParacosmError(f"{folder} holds other files; choose a new or empty folder")
    if overwrite or not held:
        return
    if not resume:
        what = "a dataset; choose another folder, or" if MANIFEST in held else "an unfinished dataset; --resume it, or"
        raise ParacosmError(f"{folder} already holds {what} ask to --overwrite it")
    earlier = manifest.read_if_valid(Request, folder, _REQUEST) or manifest.read_if_valid(Request, folder, MANIFEST)
    now = Request.model_validate_json(request.model_dump_json())
    for name, value in (earlier.options | {"worlds": earlier.worlds}).items() if earlier else ():
        if value != (now.options | {"worlds": now.worlds}).get(name):
            advice = "ask for the same, or add --overwrite to replace it"
            raise ParacosmError(f"{folder} was begun with {name} = {str(value)[:200]}; {advice}")
