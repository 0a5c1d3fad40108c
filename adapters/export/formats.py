"""Writes a dataset in another tool's format, and replaces nothing but an earlier export."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from paracosm.adapters.chat_messages import functions, opening
from paracosm.adapters.export import harbor, jsonl_rows, preference_pairs, search_r1, sft, tau2, verl_rows
from paracosm.adapters.export.jsonl_rows import Row
from paracosm.adapters.export.lengths import Lengths, Longest, load_tokenizer
from paracosm.engine.files import atomic_write
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

_IS_FOLDER = {"jsonl": False, "sft": False, "dpo": False, "verl": True, "search-r1": True, "tau2": True, "harbor": True}
_OWN_PROMPTS = {"search-r1": "Search-R1", "tau2": "tau2-bench", "harbor": "Harbor"}
_PLAIN = ("id", "kind", "hops", "intent", "services", "simulated", "system", "prompt", "max_calls", "max_refusals")


@dataclasses.dataclass
class Summary:
    rows: int = 0
    left_out: Counter[str] = dataclasses.field(default_factory=Counter)  # By cause.
    longest: Longest | None = None  # A conversation for `sft` and `dpo`, and otherwise a prompt with its tools.


def export(
    dataset: Dataset,
    form: str,
    out: Path,
    rollouts: Path | None = None,
    overwrite: bool = False,
    tokenizer: str | None = None,
) -> Summary:
    """`out` changes only once the export is complete. `tokenizer` names the model whose tokens are counted."""
    if form not in _IS_FOLDER:
        raise ParacosmError(f"there is no format `{form}`; the formats are {', '.join(_IS_FOLDER)}")
    is_folder = _IS_FOLDER[form]
    if rollouts is not None and form != "sft":
        raise ParacosmError("--rollouts goes with --format sft")
    if tokenizer is not None and form in _OWN_PROMPTS:
        raise ParacosmError(f"{_OWN_PROMPTS[form]} makes its own prompts, so leave out --tokenizer")
    is_inside = isinstance(dataset.path, Path) and out.resolve().is_relative_to(dataset.path.resolve())
    if is_inside or (rollouts and out.resolve() == rollouts.resolve()):
        raise ParacosmError(f"{out} is part of the input; choose another --out")
    _check_name(out, is_folder)
    with atomic_write.locked(out, is_folder=is_folder):
        earlier = _replaceable(out, form, overwrite)
        lengths, summary = Lengths(load_tokenizer(tokenizer) if tokenizer else None), Summary()
        is_ours = _test_of_ours(form)
        with (
            atomic_write.writing_folder(out, is_ours, earlier) if is_folder else atomic_write.writing_file(out, is_ours)
        ) as draft:
            if form == "verl":
                summary.rows, summary.longest = len(dataset), verl_rows.write(dataset, draft, lengths)
            elif form == "search-r1":
                summary.rows = search_r1.write(dataset, draft, summary.left_out)
            elif form == "tau2":
                summary.rows = tau2.write(dataset, draft, summary.left_out)
            elif form == "harbor":
                summary.rows = harbor.write(dataset, draft)
            else:
                if form == "jsonl":
                    rows = _plain(dataset, lengths)
                elif form == "dpo":
                    rows = preference_pairs.from_rivals(dataset, lengths, summary.left_out)
                elif rollouts:
                    rows = _measured(sft.from_rollouts(dataset, rollouts, summary.left_out), lengths)
                else:
                    rows = _measured(sft.from_solutions(dataset), lengths)
                summary.rows = jsonl_rows.append(draft, rows, dataset.described.canary)
                summary.longest = lengths.longest()
            if not summary.rows:
                causes = ", ".join(f"{number:,} {cause}" for cause, number in summary.left_out.most_common())
                raise ParacosmError(f"there is nothing to export: {causes or 'the input is empty'}")
    return summary


def _check_name(out: Path, is_folder: bool) -> None:
    if not is_folder and out.suffix in (".parquet", ".csv", ".gz"):
        raise ParacosmError(f"this format is JSON Lines, so don't name it {out.suffix}")
    if is_folder and out.suffix in (".parquet", ".jsonl"):
        raise ParacosmError(f"this format is a folder of several files, so don't name it {out.suffix}")
    if out.exists() and out.is_dir() != is_folder:
        raise ParacosmError(f"{out} is in the way: this format is a {'folder' if is_folder else 'file'}")


def _replaceable(out: Path, form: str, overwrite: bool) -> list[Path]:
    """The files of an earlier export in this format. Other files in a folder stay as they are."""
    if form == "verl":
        paths = [out / verl_rows.TASKS, out / verl_rows.TOOLS]
    elif form in ("search-r1", "tau2"):
        names = tau2.FILES if form == "tau2" else (search_r1.CORPUS, search_r1.TASKS)
        parts = [out, *sorted(out.glob("universe-[0-9][0-9][0-9][0-9][0-9]"))]
        paths = [part / name for part in parts for name in names]
    elif form == "harbor":
        paths = list(harbor.earlier_files(out))
    else:
        paths = [] if atomic_write.is_stream(out) else [out]
    for path in paths:
        atomic_write.require_replaceable(path, _test_of_ours(form))
    earlier = [path for path in paths if path.is_file() and path.stat().st_size]
    if earlier and not overwrite:
        raise ParacosmError(f"{out} already holds an export; pass --overwrite to replace it")
    return earlier


def _test_of_ours(form: str) -> atomic_write.IsOurs:
    return harbor.is_ours if form == "harbor" else _is_our_part if _IS_FOLDER[form] else _is_our_file


def _is_our_file(path: Path) -> bool:
    forms = sft.MEMBERS, preference_pairs.MEMBERS, (*_PLAIN, "tools", "solution")
    return any(jsonl_rows.holds_only(path, {*members} - {"level"}, ["level", "events"]) for members in forms)


def _is_our_part(path: Path) -> bool:
    if path.name in tau2.FILES:
        return tau2.is_ours(path)
    return search_r1.is_ours(path) if path.suffix == ".jsonl" else verl_rows.is_ours(path)


def _plain(dataset: Dataset, lengths: Lengths) -> Iterator[Row]:
    for task in dataset:
        lengths.add(opening(task), json.dumps(functions(task)))
        solution = [dataclasses.asdict(call) for call in task.solution]
        # As JSON text, because a table would give every schema and call the members of all the others.
        texts = {"tools": json.dumps(task.tools), "solution": json.dumps(solution)}
        if dataset.described.statistics.events:
            texts["events"] = json.dumps([event.label for event in task.events])
        yield {name: getattr(task, name) for name in _PLAIN} | {"level": task.level or 0} | texts


def _measured(conversations: Iterable[Row], lengths: Lengths) -> Iterator[Row]:
    for row in conversations:
        lengths.add(row["messages"], row["tools"])
        yield row
