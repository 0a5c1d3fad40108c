"""The file that `eval` writes: a line of JSON for each episode."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from paracosm.adapters.jsonlines import MAX_LINE_BYTES
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

Ending = Literal["finished", "stopped", "capped", "tokens", "context", "malformed", "endpoint"]
_START = b'{"run":{"dataset":"'


class Run(BaseModel):
    """Whatever changes the results. The URL is left out, as a server may come back on another port."""

    dataset: str
    model: str
    protocol: Literal["tools", "text"]
    options: dict[str, Any]


class Record(BaseModel):
    run: Run
    index: int = Field(ge=0)
    trial: int = Field(ge=0)
    id: str
    kind: str
    hops: int
    services: list[str]
    ending: Ending = "capped"
    reward: float | None = None  # None if the endpoint failed.
    rubric: dict[str, bool] = {}
    reasons: list[str] = []
    error: str = ""
    calls: int = 0
    refused_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    messages: list[dict[str, Any]]


def fingerprint(dataset: Dataset) -> str:
    """The manifest holds the hash of every other file."""
    return hashlib.sha256(json.dumps(dataset.manifest, sort_keys=True).encode()).hexdigest()[:16]


def read(path: Path) -> Iterator[tuple[Record, int]]:
    """Each record, and the offset after it. A last line that a kill cut short is left out."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise ParacosmError(f"line {number:,} of {path} is longer than the limit of {MAX_LINE_BYTES:,} bytes")
            if not line.strip():
                continue
            try:
                record = Record.model_validate_json(line)
            except ValidationError:
                if b"\n" not in line and b"\r" not in line and _START.startswith(line[: len(_START)]):
                    return
                raise ParacosmError(f"line {number:,} of {path} is not an episode that `paracosm eval` saved") from None
            yield record, file.tell()
