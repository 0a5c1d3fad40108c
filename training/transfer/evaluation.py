"""Puts one test set to one model, and saves each task's result as it comes."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from paracosm.engine.task import Task
from paracosm.training.transfer import decoding, episode_log
from paracosm.training.transfer.transcripts import Chat, Transcript

_Results = Iterator[tuple[int, Transcript, dict[str, float]]]


def _played(model: Any, chat: Chat, tasks: Sequence[Task], left: list[int], width: int) -> _Results:
    for index, played in decoding.play_all(model, chat, ((at, chat.play(tasks[at])) for at in left), width):
        yield index, played, episode_log.measures(played)


def _followed(model: Any, chat: Chat, tasks: Sequence[Task], left: list[int]) -> _Results:
    slot = decoding.Slot()
    for index in left:
        solved = chat.solved(tasks[index])
        right = decoding.foreseen(model, slot, solved)
        solved.said = [said for said, is_right in zip(solved.said, right, strict=True) if is_right]
        yield index, solved, {"next_call": statistics.fmean(right)}


def test(
    folder: Path,
    load: Callable[[], Any],
    chat: Chat,
    tasks: Sequence[Task],
    measure: str,
    width: int,
    tell: Callable[[str], None],
) -> None:
    done = episode_log.read_records(folder, mend=True)
    if not (left := [index for index in range(len(tasks)) if index not in done]):
        return
    model, clock = load(), time.process_time()
    results = _played(model, chat, tasks, left, width) if measure == "success" else _followed(model, chat, tasks, left)
    with decoding.reading(model), (folder / episode_log.EPISODES).open("a", encoding="utf-8") as file:
        for count, (index, transcript, measures) in enumerate(results, len(done) + 1):
            task, before, clock = transcript.dialogue.episode.task, clock, time.process_time()
            record = episode_log.Record(
                index=index,
                id=task.id,
                hops=task.hops,
                level=task.level or 0,
                measures=measures,
                said=transcript.said,
                tokens=len(transcript.tokens),
                cpu_seconds=round(clock - before, 3),
            )
            print(record.model_dump_json(), file=file, flush=True)
            if 4 * count // len(tasks) > 4 * (count - 1) // len(tasks):
                tell(f"{count:,}/{len(tasks):,}")
