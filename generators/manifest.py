"""The layout of a dataset's folder, and the manifest that describes it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from paracosm.generators.briefing import Briefing
from paracosm.generators.staging import Staging
from paracosm.grammar.diagnostics import ParacosmError

FORMAT = 1
MANIFEST = "manifest.json"
WORLD = "world"
SHARDS = "shards"
TASKS = "tasks.parquet"
UNIVERSES = "universes.parquet"
TABLES = "tables"

# A manifest may come from anyone, so it can't name a file outside its folder.
RelativePath = Annotated[str, Field(pattern=r"^(\w+/)?[^/\\:]*[^/\\:.]$")]


class Shard(BaseModel):
    tasks: int = Field(ge=0)
    universes: int
    files: dict[RelativePath, str]  # The SHA-256 of each.


class Statistics(BaseModel):
    tasks: dict[str, dict[int, int]]  # By kind, then hops.
    intents: dict[str, int]
    universes: int
    dropped: dict[str, int]


class Manifest(BaseModel):
    format: int = FORMAT
    versions: dict[str, str]
    options: dict[str, object]
    worlds: list[str]  # The files that were asked for, among
    sources: dict[RelativePath, str]  # these, with the SHA-256 of each.
    briefing: Briefing
    staging: Staging
    hidden_services: list[str]
    statistics: Statistics
    shards: list[Shard]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sum(shard.tasks for shard in self.shards) != self.options.get("tasks"):
            raise ValueError("its shards don't add up to its tasks")
        if not self.worlds or any(f"{name}.world" not in self.sources for name in self.worlds):
            raise ValueError("it lacks the source of a world")
        return self


class _Header(BaseModel):
    format: int


def shard_folder(dataset: Path, index: int) -> Path:
    return dataset / SHARDS / f"{index:05}"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def damaged(path: Path, problem: str) -> ParacosmError:
    return ParacosmError(f"the dataset is damaged: {path} {problem}. Copy it again, or generate it again.")


def read_checked(path: Path, expected: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise damaged(path, f"can't be read ({error.strerror})") from None
    if digest(content) != expected:
        raise damaged(path, "has changed since it was written")
    return content


def read_manifest(folder: Path) -> Manifest:
    try:
        content = (folder / MANIFEST).read_bytes()
    except OSError:
        cause = (
            f"it has no {MANIFEST}, so it is unfinished or something else"
            if folder.is_dir()
            else "there is no such folder"
        )
        raise ParacosmError(f"{folder} is not a dataset: {cause}") from None
    try:
        if (found := _Header.model_validate_json(content).format) != FORMAT:
            raise ParacosmError(
                f"{folder} has format {found}, and this release reads format {FORMAT}; upgrade paracosm"
            )
        return Manifest.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(folder / MANIFEST, f"is not valid ({' '.join(map(str, first['loc']))}: {first['msg']})") from None
