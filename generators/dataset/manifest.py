"""The layout of a dataset's folder, and the files that describe it and its shards."""

from __future__ import annotations

import hashlib
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from paracosm.engine.tools.external import Replies
from paracosm.generators.dataset.folder import Folder, reason_of
from paracosm.generators.options import MAX_TASKS
from paracosm.generators.tasks.staging import Staging
from paracosm.generators.tasks.system_prompt import SystemPrompt
from paracosm.grammar.diagnostics import ParacosmError

FORMAT = 2
MANIFEST = "manifest.json"
CARD = "README.md"
UNFINISHED = ".partial"
WORLD = "world"
RECEIPTS = "receipts"
SHARDS = "shards"
CONTENTS = "shard.json"
TASKS = "tasks.parquet"
UNIVERSES = "universes.parquet"
TABLES = "tables"

# A manifest may come from anyone, so it can't name a file outside its folder.
RelativePath = Annotated[str, Field(pattern=r"^(\w+/)?[^/\\:\x00]*[^/\\:.\x00]$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Model = TypeVar("Model", bound=BaseModel)


class Rewording(BaseModel):
    tasks: Count = 0  # Those that have a reworded line. A prompt counts as one.
    lines: Count = 0  # Those that could be reworded, counted in each task,
    kept: Count = 0  # and those of them that were.

    def __add__(self, other: Rewording) -> Rewording:
        return Rewording(**{name: count + getattr(other, name) for name, count in self})


class Statistics(BaseModel):
    tasks: dict[str, dict[Count, Count]] = {}  # By kind, then hops.
    levels: dict[Count, Count] = {}  # Of the jobs and conversations.
    intents: dict[str, Count] = {}
    events: dict[str, Count] = {}  # By kind.
    universes: Count = 0
    simulated: Count = 0  # The tasks whose intents call a simulated tool.
    rewording: Rewording = Rewording()
    dropped: dict[str, Count] = {}

    def add(self, other: Statistics) -> None:
        self.universes += other.universes
        self.simulated += other.simulated
        self.rewording += other.rewording
        by_hops = [(self.tasks.setdefault(kind, {}), counts) for kind, counts in other.tasks.items()]
        for total, counts in [
            *by_hops,
            (self.levels, other.levels),
            (self.intents, other.intents),
            (self.events, other.events),
            (self.dropped, other.dropped),
        ]:
            total.update({key: total.get(key, 0) + count for key, count in counts.items()})  # type: ignore[attr-defined]

    def sort(self) -> None:
        self.tasks = {kind: dict(sorted(counts.items())) for kind, counts in sorted(self.tasks.items())}
        self.levels = dict(sorted(self.levels.items()))
        self.intents = dict(sorted(self.intents.items()))
        self.events = dict(sorted(self.events.items()))
        self.dropped = dict(sorted(self.dropped.items(), key=lambda item: (-item[1], item[0])))


class Sealed(BaseModel):
    """A file that a later run trusts without a manifest, so it holds a hash of itself."""

    seal: str = ""

    def _digest(self) -> str:
        return digest(self.model_dump_json(exclude={"seal"}).encode())

    @property
    def is_sealed(self) -> bool:
        return self.seal == self._digest()

    def sealed(self) -> bytes:
        return self.model_copy(update={"seal": self._digest()}).model_dump_json().encode()


class Contents(Sealed):
    """A shard's own description. It is written after the shard's other files."""

    files: dict[RelativePath, str]  # The SHA-256 of each.
    omitted: list[str]  # The atoms of its world that its environment leaves out.
    replies: Replies
    briefing: SystemPrompt
    statistics: Statistics


class Shard(BaseModel):
    name: str = Field(pattern=r"^[\w-]+$")
    tasks: int = Field(ge=1, le=MAX_TASKS)
    universes: int = Field(ge=1, le=MAX_TASKS)
    bytes: int
    sha256: str  # Of its description.
    combination: int = Field(default=0, ge=0)
    environment: int = 0


class Combination(BaseModel):
    """Files that are loaded as one world."""

    worlds: list[str] = Field(min_length=1)  # Those that were asked for, among
    files: dict[str, RelativePath]  # these, with the name under which each is stored.


class Admission(BaseModel):
    admitted: Count
    rejected: dict[str, Count]  # By reason.


class Request(BaseModel):
    """The part of a run's settings from which the canary follows."""

    worlds: list[str]
    options: dict[str, object]


class Settings(Request):
    """A run resumes another only if these are the same. Release 0.1.0 kept just the request of an unfinished run."""

    format: int = 1  # Unfinished runs didn't state theirs before format 2.
    staging: Staging | None = None
    patches: list[str] | None = None
    weights: dict[str, int] | None = None
    simulated: list[str] | None = None
    reworded_by: str = ""
    sources: dict[str, str] | None = None
    versions: dict[str, str] | None = None


class Manifest(Request):
    format: int = FORMAT
    versions: dict[str, str]
    canary: str
    patches: list[str]
    weights: dict[str, int]
    staging: Staging
    hidden_services: list[str]
    simulated: list[str]  # The tools that a language model played.
    reworded_by: str = ""  # The model that reworded the users' lines.
    statistics: Statistics
    admission: Admission | None
    sources: dict[RelativePath, str]  # The SHA-256 of each.
    combinations: list[Combination]
    shards: list[Shard]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.shards or sum(shard.tasks for shard in self.shards) != self.options.get("tasks"):
            raise ValueError("its shards don't add up to its tasks")
        if sum(sum(counts.values()) for counts in self.statistics.tasks.values()) != self.options["tasks"]:
            raise ValueError("its statistics don't add up to its tasks")
        if not isinstance(self.options.get("own_data"), bool):
            raise ValueError("its options lack own_data")
        if len({shard.name for shard in self.shards}) < len(self.shards):
            raise ValueError("it lists a shard twice")
        if any(shard.combination >= len(self.combinations) for shard in self.shards):
            raise ValueError("it lacks the world of a shard")
        for each in self.combinations:
            if not (each.files.keys() >= {*each.worlds} and self.sources.keys() >= {*each.files.values()}):
                raise ValueError("it lacks the source of a world")
        return self


class _Header(BaseModel):
    format: int


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_as_sealed(content: bytes) -> bool:
    """Whether a sealed file is byte for byte as it was written, whatever fields its model has gained since."""
    opening, _, rest = content.partition(b'",')
    return opening == b'{"seal":"' + digest(b"{" + rest).encode()


def damaged(folder: Folder, name: str, problem: str) -> ParacosmError:
    advice = "Copy it again, or repeat its `generate` command with --resume."
    return ParacosmError(f"the dataset is damaged: {folder}/{name} {problem}. {advice}")


def read_checked(folder: Folder, name: str, expected: str) -> bytes:
    try:
        content = folder.read(name)
    except OSError as error:
        raise damaged(folder, name, f"can't be read ({reason_of(error)})") from None
    if digest(content) != expected:
        raise damaged(folder, name, "has changed since it was written")
    return content


def parse(model: type[Model], content: bytes, folder: Folder, name: str) -> Model:
    try:
        return model.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(folder, name, f"is not valid ({' '.join(map(str, first['loc']))}: {first['msg']})") from None


def read_if_valid(model: type[Model], folder: Folder, name: str) -> Model | None:
    """For a file that a killed run may have left half written, or not have reached."""
    try:
        return model.model_validate_json(folder.read(name))
    except (FileNotFoundError, ValidationError):
        return None


def read_manifest(folder: Folder) -> Manifest:
    try:
        if not folder.exists(MANIFEST):
            if folder.exists(UNFINISHED):
                raise ParacosmError(f"{folder} is unfinished; repeat its `generate` command with --resume")
            cause = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
            raise ParacosmError(f"{folder} is not a dataset: {cause}")
        content = folder.read(MANIFEST)
    except OSError as error:
        raise ParacosmError(f"can't read a dataset from {folder}: {reason_of(error)}") from None
    if (found := parse(_Header, content, folder, MANIFEST).format) not in range(1, FORMAT + 1):
        known = f"this release reads formats 1 to {FORMAT}"
        raise ParacosmError(f"{folder} has format {found}, and {known}; upgrade paracosm")
    return parse(Manifest, content, folder, MANIFEST)
