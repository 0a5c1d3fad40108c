"""Steps and scores many episodes at once. They may be of different tasks, universes and worlds."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from operator import attrgetter
from os import getpid
from typing import Any, TypeVar

import pyarrow as pa

from paracosm.engine.episode import NEEDS_CARE, Episode, Result
from paracosm.engine.episode_lock import all_at_once
from paracosm.engine.limits import MAX_ERROR_LENGTH
from paracosm.engine.scoring.rubric import Report, Score
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools.arguments import encode
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import for_agent, workspace
from paracosm.grammar.diagnostics import ParacosmError

# Each chunk passes the GIL between threads twice, which is slow, so there are few.
_SMALLEST_CHUNK, _LARGEST_CHUNK = 256, 8192
T = TypeVar("T")

# What runs under the GIL limits how threads scale, so loops over a batch are left to C.
_address_of, _entries_of = attrgetter("_journal.address"), attrgetter("_entries")
_IS_FAILURE = bytes([0, *[1] * 255])
_REFUSED = int(Status.REFUSED)


@dataclass(frozen=True)
class Results:
    """The outcomes of a batch of calls, in its order."""

    ok: list[bool]
    text: list[str]

    def __len__(self) -> int:
        return len(self.ok)

    def __getitem__(self, index: int) -> Result:
        return Result(self.ok[index], self.text[index])

    def __iter__(self) -> Iterator[Result]:
        return map(Result, self.ok, self.text)


@lru_cache(maxsize=4)
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Threads don't survive a fork, so each process has its own."""
    return ThreadPoolExecutor(workers, "paracosm")


def _require_all(episodes: Sequence[Any], wanted: type) -> None:
    kinds = set(map(type, episodes)) if isinstance(episodes, Sequence) else {Iterator}
    for kind in kinds:
        if not issubclass(kind, wanted):
            raise ParacosmError(f"a batch is a list of {wanted.__name__}, which `start` gives; not of {kind.__name__}")


def _in_chunks(work: Callable[[slice], T], episodes: Sequence[Episode], workers: int) -> list[T]:
    if len(set(episodes)) < len(episodes):
        return [work(slice(at, at + 1)) for at in range(len(episodes))]  # So a repeated episode keeps its order.
    size = min(max(-(-len(episodes) // max(workers, 1)), _SMALLEST_CHUNK), _LARGEST_CHUNK)
    chunks = [slice(start, start + size) for start in range(0, len(episodes), size)]
    if workers < 2 or len(chunks) < 2:
        return [work(chunk) for chunk in chunks]
    done: list[Any] = [None] * len(chunks)
    waiting = iter(enumerate(chunks))

    def drain() -> None:
        for position, chunk in waiting:
            done[position] = work(chunk)

    helpers = [_pool(workers - 1, getpid()).submit(drain) for _ in range(workers - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            helper.result()
    return done


def _run(episodes: Sequence[Episode], routines: list[int], inputs: bytes, extra: list[int]) -> tuple[bytes, list[str]]:
    """Each one's status and output. Inputs are ended by NUL, which JSON never holds."""
    space, count = workspace(), len(routines)
    table = struct.pack(f"{2 * count + len(extra)}q", *map(_address_of, episodes), *routines, *extra)
    outcomes = pa.py_buffer(bytearray(9 * count + 8))
    space.transact_many(space.address, table, count, bool(extra), inputs, outcomes.address)
    # Arrow makes the strings three times as fast as `str.split` does.
    texts: list[str] = pa.LargeStringArray.from_buffers(count, outcomes, pa.py_buffer(space.out)).to_pylist()
    return outcomes[8 * count + 8 :].to_pybytes(), texts


def _inputs(arguments: Sequence[Any]) -> bytes | None:
    try:
        try:
            joined = "\0".join(arguments)
        except TypeError:
            joined = "\0".join(
                [each if type(each) is str else encode({} if each is None else each) for each in arguments]
            )
        inputs = joined.encode()
    except (TypeError, ValueError, RecursionError):
        return None
    return inputs if inputs.count(0) == len(arguments) - 1 else None


def _call_chunk(episodes: Sequence[Episode], names: Sequence[str], arguments: Sequence[Any]) -> Results:
    inputs = _inputs(arguments)
    try:
        routines = [*map(dict.get, map(_entries_of, episodes), names, repeat(0))]
    except TypeError:
        inputs = None
    with all_at_once(episodes) as are_held:
        if are_held and inputs is not None:
            return _call_held(episodes, names, arguments, routines, inputs)
    results = list(map(Episode.call, episodes, names, arguments))
    return Results([each.ok for each in results], [each.text for each in results])


def _call_held(
    episodes: Sequence[Episode], names: Sequence[str], arguments: Sequence[Any], routines: list[int], inputs: bytes
) -> Results:
    statuses, texts = _run(episodes, routines, inputs, [])
    ok = [True] * len(statuses)
    # Refusals are common and come with their text, so only the rare rest needs more than a search.
    failed = statuses.translate(_IS_FAILURE)
    at = failed.find(1)
    while at >= 0:
        if statuses[at] == _REFUSED and len(texts[at]) <= MAX_ERROR_LENGTH:
            ok[at] = False
        elif statuses[at] == Status.INTERRUPTED:
            raise workspace().interruption
        elif statuses[at] in NEEDS_CARE:
            result = episodes[at]._careful_call(names[at], arguments[at])
            ok[at], texts[at] = result.ok, result.text
        else:
            ok[at], texts[at] = False, for_agent(statuses[at], texts[at])
        at = failed.find(1, at + 1)
    return Results(ok, texts)


def call_many(
    episodes: Sequence[Episode],
    names: Sequence[str],
    arguments: Sequence[dict[str, Any] | str | None],
    workers: int = 1,
) -> Results:
    """Make one call in each episode, as `Episode.call` would. The machine runs them without the GIL."""
    _require_all(episodes, Episode)
    if isinstance(names, str) or not isinstance(names, Sized) or not isinstance(arguments, Sized):
        raise ParacosmError("give a list of names and a list of arguments, with one of each for every episode")
    if not len(episodes) == len(names) == len(arguments):
        raise ParacosmError(f"there are {len(episodes)} episodes, {len(names)} names and {len(arguments)} arguments")
    parts = _in_chunks(lambda at: _call_chunk(episodes[at], names[at], arguments[at]), episodes, workers)
    results = Results([], [])
    for part in parts:
        results.ok.extend(part.ok)
        results.text.extend(part.text)
    return results


def _score_chunk(episodes: Sequence[TaskEpisode], f1: bool) -> list[Score]:
    tasks = [episode.task for episode in episodes]
    # The machine skips a routine of 0. Such a plan has several steps, which are scored one after another,
    # or it may have lost a race.
    only = [None if task.undisturbed else task.only_report for task in tasks]
    routines = [task.universe.world.code.link(each[0]) if each else 0 for task, each in zip(tasks, only, strict=True)]
    extra = [number for each in only for number in (each[1:] if each else (0, 0))]
    with all_at_once(episodes) as are_held:
        if are_held:
            statuses, reports = _run(episodes, routines, "\0".join([task.givens for task in tasks]).encode(), extra)
            return [
                episode._score(f1) if status else episode._judge([Report.read(report)], f1)
                for episode, status, report in zip(episodes, statuses, reports, strict=True)
            ]
    return [episode.score(f1=f1) for episode in episodes]


def score_many(episodes: Sequence[TaskEpisode], workers: int = 1, *, f1: bool = False) -> list[Score]:
    """Score each episode, as `TaskEpisode.score` would."""
    _require_all(episodes, TaskEpisode)
    return [*chain.from_iterable(_in_chunks(lambda at: _score_chunk(episodes[at], f1), episodes, workers))]
