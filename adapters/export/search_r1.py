"""Questions and a corpus for Search-R1.

Its scorer pays for a reply that equals any one of `golden_answers`, once case, punctuation and articles are gone. So
each entry is a whole answer that scores here too, and a question that it would misjudge is left out.
"""

from __future__ import annotations

import hashlib
import json
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paracosm.adapters.export import jsonl_rows
from paracosm.adapters.export.jsonl_rows import Row
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

TASKS, CORPUS = "tasks.jsonl", "corpus.jsonl"
_DATA_SOURCE = "nq"  # Search-R1 picks its scorer by the name of a benchmark, and refuses any other name.
_MAX_ITEMS = 5  # Each order of a list's items is an entry.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_SIGN_OR_POINT = re.compile(r"\A\W*-\W*\d|\d\.\d")
# Hugging Face `datasets` reads a member as timestamps if every text in it starts like this.
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _normalised(text: str) -> str:
    return " ".join(re.sub(r"\b(?:an?|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split())


def _spelled(item: Any) -> str:
    if isinstance(item, bool):
        return "yes" if item else "no"
    return " / ".join(map(_spelled, item)) if isinstance(item, list) else "none" if item is None else str(item)


def _scores(episode: TextEpisode, reply: str) -> bool:
    episode.reset()
    episode.step(f"<answer>{reply}</answer>")
    return episode.score().reward == 1


def _golden_answers(episode: TextEpisode, answer: Any, items: list[str]) -> list[str]:
    replies = [_spelled(answer or None) if isinstance(answer, list) else items[0]]  # A list may be the keys of one row.
    if len(items) > 1:
        orders = list(permutations(items))
        lists = ["; ".join(order) for order in orders] + [f"{', '.join(rest)} and {last}" for *rest, last in orders]
        replies = lists if _scores(episode, lists[0]) else replies
    golden = [reply for reply in dict.fromkeys(replies) if _scores(episode, reply)]
    # The full stop changes nothing for the scorer, and keeps a date a text in `datasets`.
    return golden + [f"{reply}." for reply in golden[:1] if _DATE.match(reply)]


def _questions(tasks: Iterable[Task], titles: Iterable[str], left_out: Counter[str]) -> Iterator[Row]:
    namesakes = Counter(map(_normalised, set(titles)))
    for task in tasks:
        try:
            episode = TextEpisode(task)
        except ParacosmError:
            left_out["aren't questions that a search of articles can answer"] += 1
            continue
        answer = task.solution[-1].arguments.get("answer")
        items = [_spelled(item) for item in (answer or [None] if isinstance(answer, list) else [answer])]
        if len(items) > _MAX_ITEMS:
            left_out[f"have an answer of more than {_MAX_ITEMS} items"] += 1
        elif any(_SIGN_OR_POINT.search(i) or not _normalised(i) or namesakes[_normalised(i)] > 1 for i in items):
            left_out["have an answer that Search-R1 can't tell from another, such as 12.5 from 125"] += 1
        elif not (golden := _golden_answers(episode, answer, items)):
            left_out["have an answer that can't be written as plain text"] += 1
        else:
            metadata = {"hops": task.hops, "intent": task.intent, "system": episode.system}
            yield {
                "id": task.id,
                "data_source": _DATA_SOURCE,
                "question": episode.prompt,
                "golden_answers": golden,
                "metadata": metadata | {"answer": json.dumps(answer, ensure_ascii=False)},
            }


def _corpus(articles: list[tuple[str, str]]) -> Iterator[Row]:
    """Search-R1 takes the title from the first line of `contents`."""
    has_dates = any(_DATE.match(title) for title, _ in articles)
    for at, (title, text) in enumerate(articles):
        yield {"id": str(at)} | ({} if has_dates else {"title": title}) | {"contents": f'"{title}"\n{text}'}


def write(dataset: Dataset, folder: Path, left_out: Counter[str]) -> int:
    """Universes reuse names for different people, so each has a corpus of its own."""
    count, draft, canary = 0, folder / CORPUS, dataset.described.canary
    parts: dict[bytes, Path] = {}
    for universe, tasks in groupby(dataset, lambda task: task.universe.bare):
        articles = list(universe.articles()) if universe.world.program.articles else []
        if not (questions := list(_questions(tasks, (title for title, _ in articles), left_out))):
            continue
        jsonl_rows.append(draft, _corpus(articles), canary)
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        part = parts.setdefault(digest, folder / f"universe-{len(parts):05}")  # Shards may share one universe.
        part.mkdir(exist_ok=True)
        draft.replace(part / CORPUS)
        count += jsonl_rows.append(part / TASKS, questions, canary)
    if len(parts) == 1:
        for path in list(part.iterdir()):
            path.rename(folder / path.name)
        part.rmdir()
    return count


def is_ours(path: Path) -> bool:
    """Other corpora have the same members, so one is ours only beside our questions."""
    questions = path.with_name(TASKS)
    if path.name == CORPUS and not jsonl_rows.holds_only(path, ["id", "contents"], ["title"]):
        return False
    members = ["id", "data_source", "question", "metadata"]
    if not (questions.is_file() and jsonl_rows.holds_only(questions, members, ["answers", "golden_answers"])):
        return False
    with questions.open("rb") as file:
        marks = {str(row.get("canary", row["data_source"])) for row in map(json.loads, file)}
    return bool(marks) and all(mark.startswith("paracosm") for mark in marks)
