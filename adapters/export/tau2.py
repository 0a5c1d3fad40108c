"""Conversations as the files of tau2-bench's retail domain."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paracosm.adapters.export import tau2_database
from paracosm.adapters.export.jsonl_rows import Row
from paracosm.adapters.export.tau2_criteria import Misfit, criteria
from paracosm.adapters.export.tau2_database import Database
from paracosm.adapters.export.tau2_scenario import scenario

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

FILES = TASKS, SPLITS, DATABASE = "tasks.json", "split_tasks.json", "db.json"
_SPLIT = "base"  # The one that its runner loads unless it is told another.
_MEMBERS = {"id", "description", "user_scenario", "initial_state", "evaluation_criteria", "canary"}


def _row(task: Task, bare: Database) -> Row:
    if (script := task.plan.script) is None:
        raise Misfit("aren't conversations; generate with --kinds conversation")
    if (update := tau2_database.update_for(task.universe, bare)) is None:
        raise Misfit("have a setup that removes something, which tau2-bench can't")
    user = task.start().query("user")
    return {
        "id": task.id,
        "description": {"purpose": task.intent, "notes": f"Level {task.level}."},
        "user_scenario": scenario(script, tau2_database.record(task.universe.start(), "users", user)),
        "initial_state": {"initialization_data": {"agent_data": update}} if update else None,
        "evaluation_criteria": criteria(task, script.requests, user),
    }


def _rows(tasks: Iterable[Task], bare: Database, left_out: Counter[str]) -> Iterator[Row]:
    for task in tasks:
        try:
            yield _row(task, bare)
        except Misfit as misfit:
            left_out[str(misfit)] += 1


def _without_events(dataset: Dataset, left_out: Counter[str]) -> Iterator[Task]:
    for task in dataset:
        if task.events:
            left_out["have an event, which tau2-bench's tools can't make happen"] += 1
        else:
            yield task.unstaged


def write(dataset: Dataset, folder: Path, left_out: Counter[str]) -> int:
    """Its runner has one database, so each universe has a folder. It drops the canary from a record as it loads it."""
    mark = {"canary": dataset.described.canary}
    parts: dict[bytes, Path] = {}
    ids: dict[Path, list[str]] = {}
    for universe, tasks in groupby(_without_events(dataset, left_out), lambda task: task.universe.bare):
        if not tau2_database.fits(universe.world.program):
            left_out["are in a world without the tools of tau2-bench's retail domain, which `retail` has"] += len(
                [*tasks]
            )
            continue
        bare = tau2_database.read(universe.start())
        if not (rows := [*_rows(tasks, bare, left_out)]):
            continue
        marked = json.dumps({table: {key: row | mark for key, row in bare[table].items()} for table in bare}).encode()
        part = parts.setdefault(hashlib.sha256(marked).digest(), folder / f"universe-{len(parts):05}")
        if part not in ids:  # Shards may share one universe.
            part.mkdir()
            (part / DATABASE).write_bytes(marked)
        with (part / TASKS).open("ab") as file:
            file.write(
                (("," if part in ids else "[") + ",".join(f"\n{json.dumps(row | mark)}" for row in rows)).encode()
            )
        ids.setdefault(part, []).extend(row["id"] for row in rows)
    for part, listed in ids.items():
        with (part / TASKS).open("ab") as file:
            file.write(b"\n]\n")
        (part / SPLITS).write_text(json.dumps({_SPLIT: listed}), encoding="utf-8")
        if len(ids) == 1:
            for name in FILES:
                (part / name).rename(folder / name)
            part.rmdir()
    return sum(map(len, ids.values()))


def _loaded(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError):
        return None


def _are_marked(rows: Iterable[Any]) -> bool:
    marks = {str(row.get("canary")) if isinstance(row, dict) else "" for row in rows}
    return bool(marks) and all(mark.startswith("paracosm") for mark in marks)


def is_ours(path: Path) -> bool:
    """tau2-bench's own files have the same names. A split is ours only if it lists just our tasks beside it."""
    if path.name == DATABASE:
        tables = _loaded(path)
        is_shaped = isinstance(tables, dict) and all(isinstance(rows, dict) for rows in tables.values())
        return is_shaped and _are_marked(row for rows in tables.values() for row in rows.values())
    rows = _loaded(path.with_name(TASKS))
    if not (isinstance(rows, list) and _are_marked(rows) and all(row.keys() == _MEMBERS for row in rows)):
        return False
    return path.name == TASKS or _loaded(path) == {_SPLIT: [row["id"] for row in rows]}
