"""Puts one test set to one model, and saves each task's result as it comes."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from paracosm.training.transfer import decoding, episode_log, models, vllm_generator
from paracosm.training.transfer.config import Model
from paracosm.training.transfer.protocols import AnyTask, call_in
from paracosm.training.transfer.tau2_tasks import Tau2Task
from paracosm.training.transfer.transcripts import Chat, Transcript

_Results = Iterator[tuple[int, Transcript, dict[str, float]]]


class Subject:
    """The model under test. It is loaded only if a test has tasks left."""

    def __init__(self, model: Model, adapter: Path | None, rank: int, chat: Chat) -> None:
        self._settings, self._adapter, self._rank = model, adapter, rank
        self.chat, self.width = chat, model.episodes

    @cached_property
    def model(self) -> Any:
        return models.load_model(self._settings, self._adapter)

    @cached_property
    def _vllm(self) -> decoding.Generator:
        models.release_memory()
        return vllm_generator.VllmGenerator(self._settings, self._adapter, self._rank, self.chat)

    def generator(self) -> decoding.Generator:
        if vllm_generator.is_wanted(self._settings, self._rank):
            return self._vllm
        return decoding.TransformersGenerator(self.model, self.chat)


def _played(generator: decoding.Generator, subject: Subject, tasks: Sequence[AnyTask], left: list[int]) -> _Results:
    for index, played in decoding.play_all(
        generator, ((at, subject.chat.play(tasks[at])) for at in left), subject.width
    ):
        yield index, played, episode_log.measures(played)


def next_call_measures(chat: Chat, solved: Transcript, right: list[list[bool]]) -> dict[str, float]:
    """`right` has an item for each token of each turn. A call's arguments are judged given its right name."""
    task, shares = solved.dialogue.episode.task, dict[str, list[bool]](next_call=[], next_name=[], next_arguments=[])
    for at, (said, span, tokens) in enumerate(zip(solved.said, solved.spans, right, strict=True)):
        if isinstance(task, Tau2Task) and at in task.free_calls:
            tokens = tokens[: chat.name_length(solved.tokens[span.start : span.stop])]
        shares["next_call"].append(all(tokens))
        if chat.agent.protocol == "tools" and call_in(said):
            size = chat.name_length(solved.tokens[span.start : span.stop])
            shares["next_name"].append(all(tokens[:size]))
            shares["next_arguments"] += [all(tokens[size:])] if tokens[size:] else []
    return {name: statistics.fmean(values) for name, values in shares.items() if values}


def up_to_mistake(chat: Chat, turn: list[int], right: list[bool]) -> str:
    """What the model would have written after its first mistake isn't known."""
    if all(right):
        return str(chat.tokenizer.decode(turn[:-1]))
    return f"{chat.tokenizer.decode(turn[: right.index(False) + 1])}…"


def _followed(model: Any, chat: Chat, tasks: Sequence[AnyTask], left: list[int]) -> _Results:
    for index in left:
        solved = chat.solved(tasks[index])
        turns = decoding.foreseen(model, solved)
        right = [
            [token == solved.tokens[at] for token, at in zip(turn, span, strict=True)]
            for turn, span in zip(turns, solved.spans, strict=True)
        ]
        measures = next_call_measures(chat, solved, right)
        solved.said = [up_to_mistake(chat, *each) for each in zip(turns, right, strict=True)]
        yield index, solved, measures


def test(folder: Path, subject: Subject, tasks: Sequence[AnyTask], measure: str, tell: Callable[[str], None]) -> None:
    done = episode_log.read_records(folder, mend=True)
    if not (left := [index for index in range(len(tasks)) if index not in done]):
        return
    if measure == "success":
        results = _played(subject.generator(), subject, tasks, left)
    else:
        results = _followed(subject.model, subject.chat, tasks, left)
    clock = time.process_time()
    with (folder / episode_log.EPISODES).open("a", encoding="utf-8") as file:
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
