"""What a test records: a line for each task, with its measures."""

from __future__ import annotations

import statistics
from pathlib import Path

from pydantic import BaseModel, ValidationError

from paracosm.engine.task_episode import TaskEpisode
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.transfer import real_qa
from paracosm.training.transfer.protocols import Searching
from paracosm.training.transfer.tau2_tasks import Tau2Task
from paracosm.training.transfer.transcripts import Transcript

EPISODES = "episodes.jsonl"


class Record(BaseModel):
    index: int
    id: str
    hops: int
    level: int = 0  # A job's.
    measures: dict[str, float]
    said: list[str]
    tokens: int
    cpu_seconds: float  # Since the record before it.


def measures(played: Transcript) -> dict[str, float]:
    dialogue = played.dialogue
    episode, task = dialogue.episode, dialogue.episode.task
    if isinstance(task, Tau2Task):
        score = episode.score()  # Doing nothing leaves the right state in a task that changes nothing.
        found = {"success": score.reward} | ({"changes": float(score.rubric["state"])} if task.changes else {})
    elif isinstance(task, real_qa.RealTask):
        assert isinstance(episode, TaskEpisode)
        found = real_qa.marks(episode._answer, task.answers)
    else:
        score = episode.score()
        found = {"success": score.reward}
        if task.graph:
            found["steps"] = statistics.fmean(score.rubric.values())
        if task.level:
            found["credit"] = score.credit
    if isinstance(dialogue, Searching) and (titles := dialogue.needed_titles()):
        shown = "\n".join(played.replies).replace("&lt;", "<")
        found["evidence"] = statistics.fmean(f"(Title: {title})" in shown for title in titles)
    return found


def read_records(folder: Path, mend: bool = False) -> dict[int, Record]:
    """A last line that a kill cut short is left out and, with `mend`, removed."""
    if not (path := folder / EPISODES).exists():
        return {}
    whole, newline, rest = path.read_bytes().rpartition(b"\n")
    try:
        records = [Record.model_validate_json(line) for line in whole.splitlines()]
    except ValidationError:
        raise ParacosmError(f"{path} is damaged; delete {folder} to make it again") from None
    if rest and mend:
        with path.open("r+b") as file:
            file.truncate(len(whole + newline))
    return {record.index: record for record in records}
