"""Datasets in other tools' formats."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.adapters.chat_messages import functions, opening
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.export import sft
from paracosm.engine.text_protocol import TextEpisode
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

VERL_TASK = "paracosm:task"  # A key of `tools_kwargs` that can't be a tool's name.
_EXPORTED = re.compile(r"tasks\.parquet|tools\.yaml|(universe-\d+/)?(tasks|corpus)\.jsonl|universe-\d+")
_ROW_GROUP = 1000


def export(
    dataset: Dataset, form: str, out: Path, rollouts: Path | None = None, overwrite: bool = False
) -> tuple[int, Counter[str]]:
    """Gives the number of rows, and counts what was left out. `out` appears only once it is complete."""
    if rollouts is not None and form != "sft":
        raise ParacosmError("--rollouts goes with --format sft")
    out, is_folder = out.resolve(), form in ("verl", "search-r1")
    is_inside = isinstance(dataset.path, Path) and out.is_relative_to(dataset.path.resolve())
    if is_inside or (rollouts and out == rollouts.resolve()):
        raise ParacosmError(f"{out} is part of the input; choose another --out")
    _check_free(out, is_folder, overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    left_out: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        draft = Path(scratch, "new")
        if is_folder:
            draft.mkdir()
            count = _write_verl(dataset, draft) if form == "verl" else _write_search(dataset, draft, left_out)
        elif form == "sft":
            count = _append(
                draft, sft.from_rollouts(dataset, rollouts, left_out) if rollouts else sft.from_solutions(dataset)
            )
        else:
            count = _append(draft, map(_plain, dataset))
        if not count:
            causes = ", ".join(f"{number:,} {cause}" for cause, number in left_out.most_common())
            raise ParacosmError(f"there is nothing to export: {causes or 'the input is empty'}")
        _check_free(out, is_folder, overwrite)
        if out.is_dir():
            out.rename(Path(scratch, "old"))
        draft.replace(out)
    return count, left_out


def _check_free(out: Path, is_folder: bool, overwrite: bool) -> None:
    if not is_folder and out.suffix in (".parquet", ".csv", ".gz"):
        raise ParacosmError(f"this format is JSON Lines, so don't name it {out.suffix}")
    if is_folder and out.suffix in (".parquet", ".jsonl"):
        raise ParacosmError(f"this format is a folder of several files, so don't name it {out.suffix}")
    if not out.exists():
        return
    if not (out.is_dir() if is_folder else out.is_file()):
        raise ParacosmError(f"{out} is in the way: this format is a {'folder' if is_folder else 'file'}")
    if is_folder and not all(_EXPORTED.fullmatch(path.relative_to(out).as_posix()) for path in out.rglob("*")):
        raise ParacosmError(f"{out} holds files that aren't an export's; choose another --out")
    if not overwrite and (not is_folder or any(out.iterdir())):
        raise ParacosmError(f"{out} already exists; pass --overwrite to replace it")


def _append(path: Path, rows: Iterable[dict[str, Any]]) -> int:
    count = 0
    with path.open("a", encoding="utf-8", newline="\n") as file:
        for row in rows:
            print(json.dumps(row, ensure_ascii=False), file=file)
            count += 1
    return count


def _plain(task: Task) -> dict[str, Any]:
    names = ("id", "kind", "hops", "intent", "services", "simulated", "system", "prompt", "max_calls", "max_refusals")
    solution = [dataclasses.asdict(call) for call in task.solution]
    return {name: getattr(task, name) for name in names} | {
        "tools": json.dumps(task.tools),
        "solution": json.dumps(solution),
    }


def _verl_rows(dataset: Dataset, schemas: dict[str, dict[str, Any]]) -> Iterator[dict[str, Any]]:
    place = {"dataset": str(dataset.path), "fingerprint": rollout_log.fingerprint(dataset)}
    for index, task in enumerate(dataset):
        tools = {schema["function"]["name"]: schema for schema in functions(task)}
        for name, schema in tools.items():
            if schemas.setdefault(name, schema) != schema:
                problem = f"verl knows a tool by its name, but `{name}` differs between these tasks"
                raise ParacosmError(f"{problem}; generate them with --tools catalogue")
        address = json.dumps(place | {"index": index})
        yield {
            "data_source": f"paracosm/{task.kind}",
            "agent_name": "tool_agent",
            "prompt": opening(task),
            "reward_model": {"style": "rule", "ground_truth": address},
            "extra_info": {
                "index": index,
                "id": task.id,
                "hops": task.hops,
                "tool_selection": list(tools),
                "tools_kwargs": {VERL_TASK: address},
            },
        }


def _write_verl(dataset: Dataset, folder: Path) -> int:
    schemas: dict[str, dict[str, Any]] = {}
    rows = _verl_rows(dataset, schemas)
    table = pa.Table.from_pylist(list(islice(rows, _ROW_GROUP)))
    with pq.ParquetWriter(folder / "tasks.parquet", table.schema) as writer:
        while table.num_rows:
            writer.write_table(table)
            table = pa.Table.from_pylist(list(islice(rows, _ROW_GROUP)), table.schema)
    # verl would drop whatever is nested in a `tool_schema`, and would evaluate a ${…} in a description.
    texts = [json.dumps(schema).replace("$", "\\u0024") for schema in schemas.values()]
    tools = [{"class_name": "paracosm.adapters.verl.Tool", "config": {"type": "native", "schema": t}} for t in texts]
    (folder / "tools.yaml").write_text(json.dumps({"tools": tools}, indent=1) + "\n")  # JSON is YAML.
    return len(dataset)


def _spelled(item: Any) -> str:
    if isinstance(item, bool):
        return "yes" if item else "no"
    return " / ".join(map(_spelled, item)) if isinstance(item, list) else "none" if item is None else str(item)


def _answers(episode: TextEpisode) -> list[str]:
    """The items of the answer, if they score when written as the format's readers expect."""
    answer = episode.task.solution[-1].arguments.get("answer")
    # A list is several items, or else the keys of one row.
    for items in ([answer] if not isinstance(answer, list) else answer or [None], [answer]):
        spelled = [_spelled(item) for item in items]
        episode.reset()
        episode.step(f"<answer>{', '.join(spelled)}</answer>")
        if episode.score().reward == 1 and not any("," in item for item in spelled):
            return spelled
    return []


def _questions(tasks: Iterable[Task], left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    for task in tasks:
        try:
            episode = TextEpisode(task)
        except ParacosmError:
            left_out["aren't questions that a search of articles can answer"] += 1
            continue
        if not (answers := _answers(episode)):
            left_out["have an answer that can't be split at commas"] += 1
            continue
        metadata = {"hops": task.hops, "intent": task.intent, "system": episode.system}
        yield {
            "id": task.id,
            "data_source": "paracosm",
            "question": episode.prompt,
            "answers": answers,
            "metadata": metadata,
        }


def _write_search(dataset: Dataset, folder: Path, left_out: Counter[str]) -> int:
    """Universes reuse names for different people, so each has a corpus of its own."""
    count, draft = 0, folder / "corpus.jsonl"
    parts: dict[bytes, Path] = {}
    for universe, tasks in groupby(dataset, lambda task: task.universe):
        if not (questions := list(_questions(tasks, left_out))):
            continue
        articles = enumerate(universe.articles())
        # Search-R1 takes the title from the first line of `contents`.
        _append(
            draft, ({"id": str(at), "title": title, "contents": f'"{title}"\n{text}'} for at, (title, text) in articles)
        )
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        part = parts.setdefault(digest, folder / f"universe-{len(parts):05}")  # Shards may share one universe.
        part.mkdir(exist_ok=True)
        draft.replace(part / draft.name)
        count += _append(part / "tasks.jsonl", questions)
    if len(parts) == 1:
        for path in list(part.iterdir()):
            path.rename(folder / path.name)
        part.rmdir()
    return count
