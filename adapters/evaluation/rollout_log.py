"""The file that `eval` writes: a line of JSON for each episode."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from paracosm.adapters import jsonlines
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

Ending = Literal["finished", "stopped", "capped", "tokens", "context", "malformed", "endpoint"]
_START = b'{"run":{"dataset":"'
_WHOLE_START = re.compile(re.escape(_START) + rb'[0-9a-f]{16}"')
_SECRET_OPTION = re.compile(r"api[_-]?key|authorization|headers|password|secret|(access|auth)[_-]?token", re.I)


class Run(BaseModel):
    """Whatever changes the results. A URL may hold a key, so only its digest is kept."""

    dataset: str
    model: str
    protocol: Literal["tools", "text"]
    options: dict[str, Any]
    # Older files lack these.
    endpoint: str | None = None
    simulator: str | None = None
    version: str | None = None
    api: Literal["chat", "responses"] = "chat"


class Record(BaseModel):
    run: Run
    index: int = Field(ge=0)
    trial: int = Field(ge=0)
    id: str
    kind: str
    hops: int
    level: int = 0  # A job's.
    services: list[str]
    events: list[str] = []  # Each as its kind and branch.
    ending: Ending = "capped"
    reward: FiniteFloat | None = None  # None if the endpoint failed.
    credit: FiniteFloat | None = None
    rivals: list[str] = []  # Those that a failed episode matches.
    rubric: dict[str, bool] = {}
    reasons: list[str] = []
    error: str = ""
    calls: int = 0
    refused_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    messages: list[dict[str, Any]]


def without_secrets(options: dict[str, Any]) -> dict[str, Any]:
    """Gateways such as LiteLLM take a key in the request's body."""
    kept = {name: without_secrets(value) if isinstance(value, dict) else value for name, value in options.items()}
    return kept | {name: "[key]" for name in options if _SECRET_OPTION.search(name)}


def fingerprint(dataset: Dataset) -> str:
    """The manifest holds the hash of every other file. It is taken as stored, so every release gives the same."""
    stored = json.loads(dataset.folder.read("manifest.json"))
    by_kind = stored.get("statistics", {}).get("tasks", {})
    for kind, counts in by_kind.items():
        by_kind[kind] = {int(hops): count for hops, count in counts.items()}  # They sort as numbers.
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()[:16]


def is_cut_short(line: bytes, is_first: bool) -> bool:
    """Whether `eval` was killed as it wrote this line. A few bytes alone in a file could be anyone's."""
    if len(line) > jsonlines.MAX_LINE_BYTES or b"\n" in line or b"\r" in line:
        return False
    if not (_WHOLE_START.match(line) or (not is_first and _START.startswith(line[: len(_START)]))):
        return False
    try:
        jsonlines.parsed(line, "episode")
    except ParacosmError:
        return True
    return False


def read(path: Path) -> Iterator[tuple[Record, int]]:
    """Each record, and the offset after it. A last line that a kill cut short is left out."""
    with path.open("rb") as file:
        for count, (number, line) in enumerate(jsonlines.numbered(file)):
            if is_cut_short(line, is_first=not count):
                return
            refusal = f"line {number:,} of {path} is not an episode that `paracosm eval` saved"
            try:
                record = Record.model_validate(jsonlines.parsed(line, "episode"))
            except ValidationError as error:
                member = ".".join(map(str, error.errors()[0]["loc"]))
                raise ParacosmError(f"{refusal}: it has no valid `{member}`" if member else refusal) from None
            except ParacosmError as error:
                raise ParacosmError(f"{refusal}: {error}") from None
            yield record, file.tell() if file.seekable() else 0


@contextmanager
def appending(path: Path, end: int) -> Iterator[Callable[[Record], None]]:
    """Gives a function that saves a record. `end` is the last offset that `read` gave."""

    def append(record: Record) -> None:
        line = jsonlines.encoded(record.model_dump())
        if len(line) >= jsonlines.MAX_LINE_BYTES:  # No reader would take the file.
            line = jsonlines.encoded(
                record.model_dump() | {"messages": [], "error": "the messages are too long to save"}
            )
        file.write(line + b"\n")
        file.flush()

    with path.open("a+b") as file:
        file.truncate(end)
        file.seek(max(end - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.write(b"\n")
        yield append
