"""Makes the tasks of arms and tests, and audits one against the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import paracosm
from paracosm.adapters.evaluation.rollout_log import fingerprint
from paracosm.engine.task import Task
from paracosm.generators.audit.overlap_audit import audit
from paracosm.generators.dataset.manifest import MANIFEST
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.invent.inventor import invent
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.checkpoints import SETTINGS, begin, digest, read_json, text_digest, write_json
from paracosm.training.transfer.config import Source
from paracosm.training.transfer.real_qa import real_tasks


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Task]
    origin: Dataset | Path
    fingerprint: str


def from_file(path: Path) -> TaskSet:
    return TaskSet(real_tasks(path), path, digest(path))


def _invented(folder: Path, source: Source) -> list[Path]:
    return invent(source.invent.services, folder, seed=source.invent.seed, overwrite=True) if source.invent else []


def generated(folder: Path, source: Source, split: str, workers: int | None) -> TaskSet:
    """A world counts by its text, so that an edit is noticed and a move is not."""
    options: dict[str, Any] = {"split": split} | source.generate
    out = folder / "dataset"
    texts = paracosm.load(source.world).texts if source.world else {}
    settings = {
        "world": {name: text_digest(text) for name, text in texts.items()},
        "invent": source.invent and source.invent.model_dump(),
        "generate": options | {"patches": [digest(Path(each)) for each in options.get("patches", [])]},
    }
    if not (out / MANIFEST).exists():  # An attempt that failed binds no settings.
        (folder / SETTINGS).unlink(missing_ok=True)
    begin(folder, settings)
    if not (out / MANIFEST).exists():
        try:
            worlds = [*source.world, *map(str, _invented(folder / "invented", source))]
            paracosm.generate(worlds, out=out, workers=workers, resume=True, overwrite=True, **options)
        except ParacosmError as error:
            raise ParacosmError(f"{folder.parent.name}.{folder.name}: {error}") from None
    dataset = paracosm.open_dataset(out)
    return TaskSet(dataset, dataset, fingerprint(dataset))


def require_no_leak(path: Path, arms: dict[str, TaskSet], tests: dict[str, TaskSet]) -> None:
    """An audit is made once for each pair of contents."""
    known = {tuple(row["fingerprints"]): row["audit"] for row in read_json(path)} if path.exists() else {}
    rows: list[dict[str, Any]] = []
    for (arm, trained), (test, tested) in product(arms.items(), tests.items()):
        if (pair := (trained.fingerprint, tested.fingerprint)) not in known:
            known[pair] = audit(trained.origin, tested.origin).as_json()
        rows.append({"arm": arm, "test": test, "fingerprints": pair, "audit": known[pair]})
    write_json(path, rows)
    if leak := next((row for row in rows if not row["audit"]["clean"]), None):
        raise ParacosmError(f"the test {leak['test']} overlaps with the tasks of the arm {leak['arm']}; see {path}")
