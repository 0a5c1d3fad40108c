"""Makes the tasks of arms and tests, and audits one against the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

import paracosm
from paracosm.adapters.evaluation.rollout_log import fingerprint
from paracosm.generators.audit.overlap_audit import audit
from paracosm.generators.dataset.manifest import MANIFEST
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.invent.inventor import invent
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer.checkpoints import SETTINGS, begin, digest, read_json, text_digest, write_json
from paracosm.training.transfer.config import Arm, Source, Test
from paracosm.training.transfer.real_qa import real_tasks
from paracosm.training.transfer.tau2_tasks import TABLES, TASKS, tau2_tasks


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Any]  # Only a test's may be tau2-bench's.
    origins: list[Dataset | Path]
    fingerprint: str


class _Joined(Sequence[Any]):
    """Several datasets as one. A task is read only when it is wanted."""

    def __init__(self, parts: list[Sequence[Any]]) -> None:
        self._places = [(part, index) for part in parts for index in range(len(part))]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        part, at = self._places[index]
        return part[at]


def _from_tau2(folder: Path, test: Test) -> TaskSet:
    """Neighbours in the file often share a customer and most of a request, so `first` needs them shuffled."""
    tasks = sorted(tau2_tasks(folder, test.world), key=lambda task: text_digest(task.id))
    files = [folder / TASKS, *sorted(path for path in (folder / TABLES).iterdir() if path.is_file())]
    contents = [*map(digest, files), tasks[0].policy, *tasks[0].universe.world.texts.values()]
    contents += [task.id for task in tasks]  # Results are kept by position.
    if not (tasks := [task for task in tasks if task.solution or test.measure == "success"]):
        raise ParacosmError(f"no task of {folder / TASKS} has a call to predict")
    return TaskSet(tasks, [folder / TASKS], text_digest("\0".join(contents)))


def of_test(folder: Path, test: Test, workers: int | None) -> TaskSet:
    """`first` isn't in the fingerprint, so that raising it keeps the results so far."""
    if test.tau2:
        whole = _from_tau2(Path(test.tau2), test)
    elif test.file:
        whole = TaskSet(real_tasks(Path(test.file)), [Path(test.file)], digest(Path(test.file)))
    else:
        whole = generated(folder, test, "test", workers)
    return replace(whole, tasks=list(islice(whole.tasks, test.first))) if test.first else whole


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
    return TaskSet(dataset, [dataset], fingerprint(dataset))


def of_arm(folder: Path, arm: Arm, workers: int | None) -> TaskSet:
    parts = [generated(folder, arm, "train", workers)]
    for number, source in enumerate(arm.also, 1):
        parts.append(generated(folder.with_name(f"{folder.name}.also.{number}"), source, "train", workers))
    if not arm.also:
        return parts[0]
    origins, fingerprints = [part.origins[0] for part in parts], " ".join(part.fingerprint for part in parts)
    return TaskSet(_Joined([part.tasks for part in parts]), origins, text_digest(fingerprints))


def require_no_leak(path: Path, arms: dict[str, TaskSet], tests: dict[str, TaskSet]) -> None:
    """An audit is made once for each pair of contents."""
    known = {tuple(row["fingerprints"]): row["audit"] for row in read_json(path)} if path.exists() else {}
    rows: list[dict[str, Any]] = []
    for (arm, trained), (test, tested) in product(arms.items(), tests.items()):
        for origin in trained.origins:
            assert isinstance(origin, Dataset)
            if (pair := (fingerprint(origin), tested.fingerprint)) not in known:
                known[pair] = audit(origin, tested.origins[0]).as_json()
            rows.append({"arm": arm, "test": test, "fingerprints": pair, "audit": known[pair]})
    write_json(path, rows)
    if leak := next((row for row in rows if not row["audit"]["clean"]), None):
        raise ParacosmError(f"the test {leak['test']} overlaps with the tasks of the arm {leak['arm']}; see {path}")
