"""Many episodes at once, each saved as it ends, so that a run can go on after a kill."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from paracosm.adapters.evaluation import rollout, rollout_log
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.rollout_log import Record, Run
from paracosm.engine.text_protocol import TextEpisode
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

FAILURES_IN_A_ROW = 20


class Evaluation:
    """`latest` has the last record of each task and trial that is wanted, without its messages."""

    def __init__(self, dataset: Dataset, run: Run, path: Path, tasks: int | None, trials: int) -> None:
        self._dataset, self._run, self._path, self._trials = dataset, run, path, trials
        self._indices = list(islice(self._usable(), tasks))
        self.total = len(self._indices) * trials
        self.latest: dict[tuple[int, int], Record] = {}
        self._end = self._failures = 0
        wanted = set(self._indices)
        if path.exists() and not path.is_file():
            raise ParacosmError(f"{path} is not a file")
        for record, end in rollout_log.read(path) if path.exists() else ():
            if differing := [name for name, value in run if getattr(record.run, name) != value]:
                raise ParacosmError(f"{path} holds a run that differs in its {differing[0]}; choose another --out")
            self._end = end
            if record.index in wanted and record.trial < trials:
                self._keep(record)

    def _usable(self) -> Iterator[int]:
        if self._run.protocol == "tools":
            yield from range(len(self._dataset))
            return
        problem, found = None, False
        for index, task in enumerate(self._dataset):
            try:
                TextEpisode(task)
            except ParacosmError as error:
                problem = problem or error
            else:
                found = True
                yield index
        if not found:
            raise ParacosmError(f"no task fits: {problem}")

    def _keep(self, record: Record) -> None:
        earlier = self.latest.get((record.index, record.trial))
        if earlier is None or earlier.reward is None:
            self.latest[record.index, record.trial] = record.model_copy(update={"messages": [], "run": self._run})

    @property
    def scored(self) -> int:
        return sum(record.reward is not None for record in self.latest.values())

    def _pending(self) -> Iterator[tuple[Task, int, int]]:
        """Earlier failures come last, or a stretch of them could stop every run at the same place."""
        failed = [pair for pair, record in self.latest.items() if record.reward is None]
        for index in self._indices:
            if trials := [trial for trial in range(self._trials) if (index, trial) not in self.latest]:
                task = self._dataset[index]
                yield from ((task, index, trial) for trial in trials)
        yield from ((self._dataset[index], index, trial) for index, trial in sorted(failed))

    def complete(self, endpoint: Endpoint, concurrency: int, advance: Callable[[int], None]) -> None:
        """Plays each episode that has no score yet."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a+b") as file:
            file.truncate(self._end)
            file.seek(max(self._end - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                file.write(b"\n")
            try:
                asyncio.run(self._play_all(endpoint, concurrency, file, advance))
            except ExceptionGroup as group:
                raise group.exceptions[0] from None

    async def _play_all(
        self, endpoint: Endpoint, concurrency: int, file: BinaryIO, advance: Callable[[int], None]
    ) -> None:
        pending = self._pending()

        async def work() -> None:
            for task, index, trial in pending:
                self._save(await rollout.play(endpoint, self._run, task, index, trial), file)
                advance(1)

        async with endpoint.client, asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())

    def _save(self, record: Record, file: BinaryIO) -> None:
        file.write(record.model_dump_json().encode() + b"\n")
        file.flush()
        self._keep(record)
        self._failures = self._failures + 1 if record.reward is None else 0
        if self._failures >= FAILURES_IN_A_ROW:
            raise ParacosmError(
                f"the endpoint failed {FAILURES_IN_A_ROW} episodes in a row, the last with {record.error}. "
                "Run the same command to go on"
            )
