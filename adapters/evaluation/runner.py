"""Many episodes at once, each saved as it ends, so that a run can go on after a kill."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.failures import EndpointFailure, Moderated, RefusedSetting, Rejected
from paracosm.adapters.evaluation.rollout import Rollout
from paracosm.adapters.evaluation.rollout_log import Record, Run
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.generators.dataset.reader import Dataset

FAILURES_IN_A_ROW = 20  # Of different tasks, so that the trials of one bad prompt can't stop a run.
_NO_PARSER = (
    "calls that the server's tool parser left as text",
    "it has parsed none. Start it with the parser for this model, as with vLLM's --tool-call-parser",
)


class _EndpointIsDown(ParacosmError):
    pass


class Evaluation:
    """`latest` has the last record of each task and trial that is wanted, without its messages, oldest first.

    The caller holds the lock on `path`.
    """

    def __init__(self, dataset: Dataset, run: Run, path: Path, tasks: int | None, trials: int) -> None:
        self._dataset, self._run, self._path, self._trials = dataset, run, path, trials
        self._indices = list(islice(self._usable(), tasks))
        self.total, self.scored = len(self._indices) * trials, 0
        self.latest: dict[tuple[int, int], Record] = {}
        self._end = 0
        self._failing: set[int] = set()  # The tasks that the endpoint has failed since it last served an episode.
        self._parses_calls = False
        self._undecided: list[Rollout] = []
        wanted = set(self._indices)
        for record, end in rollout_log.read(path) if path.exists() else ():
            self._end = end
            if self._is_of_this_run(record) and record.index in wanted and record.trial < trials:
                self._keep(record)

    def _is_of_this_run(self, record: Record) -> bool:
        """A mistyped URL or model leaves only failures, and they don't claim the file."""
        differing = [name for name, value in self._run if getattr(record.run, name) != value]
        if not differing or (record.reward is None and "dataset" not in differing):
            return not differing
        if "version" in differing:
            raise ParacosmError(f"{self._path} holds a run by another release of Paracosm; choose another --out")
        raise ParacosmError(f"{self._path} holds a run that differs in its {differing[0]}; choose another --out")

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
        self._parses_calls |= record.calls > 0
        earlier = self.latest.get(key := (record.index, record.trial))
        if earlier is None or earlier.reward is None:
            self.latest.pop(key, None)
            self.latest[key] = record.model_copy(update={"messages": [], "run": self._run})
            self.scored += record.reward is not None

    def _pending(self) -> Iterator[tuple[Task, int, int]]:
        """Earlier failures come last, oldest first, or a stretch of them could stop every run at the same place."""
        failed = [pair for pair, record in self.latest.items() if record.reward is None]
        for index in self._indices:
            if trials := [trial for trial in range(self._trials) if (index, trial) not in self.latest]:
                task = self._dataset[index]
                yield from ((task, index, trial) for trial in trials)
        yield from ((self._dataset[index], index, trial) for index, trial in failed)

    def complete(
        self, endpoint: Endpoint, options: dict[str, Any], concurrency: int, advance: Callable[[int], None]
    ) -> None:
        """Plays each episode that has no score yet."""
        with rollout_log.appending(self._path, self._end) as self._append:
            try:
                asyncio.run(self._play_all(endpoint, options, concurrency, advance))
            except ExceptionGroup as group:
                # Once every episode has been tried, those that keep failing don't withhold the others' figures.
                if not (isinstance(group.exceptions[0], _EndpointIsDown) and self.scored and self._all_were_tried):
                    raise group.exceptions[0] from None

    @property
    def _all_were_tried(self) -> bool:
        return len(self.latest) == self.total

    async def _play_all(
        self, endpoint: Endpoint, options: dict[str, Any], concurrency: int, advance: Callable[[int], None]
    ) -> None:
        pending = self._pending()

        async def work() -> None:
            for task, index, trial in pending:
                rollout = Rollout(endpoint, self._run, options, task, index, trial)
                await rollout.play()
                self._settle(rollout)
                advance(1)

        async with endpoint, asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())
        self._blame_the_parser()

    def _settle(self, rollout: Rollout) -> None:
        """A call left as text is the model's failure if the server parses any of its other calls, so it waits."""
        self._parses_calls |= rollout.record.calls > 0
        if self._parses_calls:
            while self._undecided:
                self._save(self._undecided.pop(0).record)
        elif rollout.left_call_in_text:
            self._undecided.append(rollout)
            if len({each.record.index for each in self._undecided}) >= max(FAILURES_IN_A_ROW, self.scored + 1):
                self._blame_the_parser()
            return
        status = (failure := rollout.failure) and failure.status
        if isinstance(failure, RefusedSetting) or status == 401 or (status == 404 and not self.scored):
            raise ParacosmError(f"the endpoint gave {failure}")
        self._save(rollout.record)
        if failure is None:
            self._failing.clear()
        elif not isinstance(failure, Rejected if self.scored else Moderated):
            self._failing.add(rollout.record.index)
            if len(self._failing) >= FAILURES_IN_A_ROW:
                raise _EndpointIsDown(
                    f"the endpoint failed {FAILURES_IN_A_ROW} tasks in a row, the last with {failure}. "
                    "Run the same command to go on"
                )

    def _blame_the_parser(self) -> None:
        """If most episodes end so, the rest, which made no call, are no measure of the model either."""
        failure, are_most = EndpointFailure(*_NO_PARSER), len(self._undecided) > self.scored
        while self._undecided:
            (rollout := self._undecided.pop(0)).leave_unscored(failure)
            self._save(rollout.record)
        if are_most:
            raise ParacosmError(f"the endpoint failed with {failure}")

    def _save(self, record: Record) -> None:
        self._append(record)
        self._keep(record)
