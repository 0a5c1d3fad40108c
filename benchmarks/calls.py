"""Calls, resets and scores, beside a hand-written Python retail.

    python benchmarks/calls.py DIR

DIR holds tau2-bench's retail database as `tables/` and recorded calls as `episodes.jsonl`.
See docs/results/performance.md.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
from plain_retail import Retail

import paracosm

ROUNDS = 25
POOL = ThreadPoolExecutor(2)
COPIES = 32  # Of the recorded episodes, in one batch.
Script = list[tuple[str, str]]


def best(contestants: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Contestants take turns, so that a busy moment doesn't favour one. Each keeps its best time."""
    times = [{name: run() for name, run in contestants.items()} for _ in range(ROUNDS)]
    return {name: min(each[name] for each in times) for name in contestants}


def one_by_one(environment: Any, scripts: list[Script]) -> float:
    """Seconds for one call. Resets are not counted."""
    spent, call = 0.0, environment.call
    for script in scripts:
        environment.reset()
        started = time.perf_counter()
        for name, arguments in script:
            call(name, arguments)
        spent += time.perf_counter() - started
    return spent / sum(map(len, scripts))


def lockstep(universe: paracosm.Universe, scripts: list[Script]) -> list[Any]:
    """The arguments of `call_many` for each step, where all episodes advance together as in a trainer."""
    playing = [(universe.start(), script) for script in scripts]
    steps = [
        [(episode, *script[at]) for episode, script in playing if at < len(script)]
        for at in range(max(map(len, scripts)))
    ]
    return [[list(column) for column in zip(*step, strict=True)] for step in steps]


def batched(
    universe: paracosm.Universe, scripts: list[Script], threads: int = 1, workers: int = 1
) -> Callable[[], float]:
    """`threads` of the caller's each step their share of the episodes; `workers` is left to `call_many`."""
    shares = [lockstep(universe, scripts * (COPIES // threads)) for _ in range(threads)]

    def play(steps: list[Any]) -> None:
        for step in steps:
            paracosm.call_many(*step, workers=workers)

    def run() -> float:
        for episode in (episode for steps in shares for episode in steps[0][0]):
            episode.reset()
        started = time.perf_counter()
        others = [POOL.submit(play, steps) for steps in shares[1:]]
        play(shares[0])
        for other in others:
            other.result()
        return (time.perf_counter() - started) / sum(map(len, scripts)) / COPIES

    return run


def require_agreement(universe: paracosm.Universe, plain: Retail, scripts: list[Script]) -> None:
    for script in scripts:
        episode, twin = universe.start(), universe.start()
        plain.reset()
        for name, arguments in script:
            result, (ok, text) = episode.call(name, arguments), plain.call(name, arguments)
            assert paracosm.call_many([twin], [name], [arguments])[0] == result
            assert result.ok == ok and (not ok or json.loads(result.text) == json.loads(text)), (name, arguments)


def machine_alone(universe: paracosm.Universe, threads: int) -> float:
    """Seconds for one long query, with so many running at once. It shows what the hardware allows two threads."""
    query = "sum(len(order.items) + len(order.payments) for _ in range(1000) for order in Order)"
    started = time.perf_counter()
    list(POOL.map(universe.query, [query] * threads))
    return (time.perf_counter() - started) / threads


def compare_calls(folder: Path) -> None:
    episodes = map(json.loads, (folder / "episodes.jsonl").read_text(encoding="utf-8").splitlines())
    scripts = [[(call["name"], json.dumps(call["arguments"])) for call in each["calls"]] for each in episodes]
    universe = paracosm.load("retail").read(folder / "tables")
    plain = Retail(folder / "tables", json.loads, json.dumps)
    quick = Retail(folder / "tables", orjson.loads, lambda value: orjson.dumps(value).decode())
    for baseline in (plain, quick):
        require_agreement(universe, baseline, scripts)
    episode = universe.start()
    times = best(
        {
            "Python, json": lambda: one_by_one(plain, scripts),
            "Python, orjson": lambda: one_by_one(quick, scripts),
            "one call": lambda: one_by_one(episode, scripts),
            "batch, 1 thread": batched(universe, scripts),
            "batch, 2 threads": batched(universe, scripts, threads=2),
            "batch, workers=2": batched(universe, scripts, workers=2),
            "alone": lambda: machine_alone(universe, 1),
            "together": lambda: machine_alone(universe, 2),
        }
    )
    ceiling = times.pop("alone") / times.pop("together")
    print(f"{sum(map(len, scripts)):,} calls in {len(scripts)} episodes; all results agree")
    for name, seconds in times.items():
        ratios = [times[baseline] / seconds for baseline in ("Python, json", "Python, orjson")]
        print(f"  {name:<17} {seconds * 1e6:6.2f} µs a call  {ratios[0]:5.2f}x json  {ratios[1]:5.2f}x orjson")
    for name in ("batch, 2 threads", "batch, workers=2"):
        print(f"  {name} is {times['batch, 1 thread'] / times[name]:.2f}x one thread")
    print(f"  two threads that run no Python at all are {ceiling:.2f}x one")


def solved(task: paracosm.Task) -> paracosm.TaskEpisode:
    episode = task.start()
    for call in task.solution:
        episode.call(call.name, call.arguments)
    return episode


def timed(tasks: list[paracosm.Task], prepare: Callable[..., Any], act: Callable[[Any], object]) -> Callable[[], float]:
    def run() -> float:
        subjects = [prepare(task) for task in tasks]
        started = time.perf_counter()
        for subject in subjects:
            act(subject)
        return (time.perf_counter() - started) / len(tasks)

    return run


def before_reading_order(task: paracosm.Task) -> tuple[paracosm.Episode, str]:
    order = next(call.arguments["order_id"] for call in task.solution if "order_id" in call.arguments)
    return task.start(), json.dumps({"order_id": order})


def compare_sizes(small: int = 2_500, factor: int = 100) -> list[paracosm.Task]:
    contestants, tasks = {}, {}
    for size in (small, small * factor):
        dataset = paracosm.generate("retail", 600, size=size, universes=1, kinds="action", hops=0)
        tasks[size] = [task for task in dataset if any("order_id" in call.arguments for call in task.solution)]
        assert all(solved(task).score().reward == 1 for task in tasks[size])
        contestants[f"reset {size}"] = timed(tasks[size], solved, lambda episode: episode.reset())
        contestants[f"score {size}"] = timed(tasks[size], solved, lambda episode: episode.score())
        contestants[f"call by key {size}"] = timed(
            tasks[size], before_reading_order, lambda p: p[0].call("get_order_details", p[1])
        )
    times = best(contestants)
    print(f"{tasks[small][0].universe}, and {factor} times that")
    for name in ("reset", "score", "call by key"):
        near, far = times[f"{name} {small}"], times[f"{name} {small * factor}"]
        print(f"  {name:<17} {near * 1e6:6.2f} µs and {far * 1e6:6.2f} µs  {far / near:.2f}x")
    return tasks[small]


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def measure_memory(count: int = 100_000) -> None:
    tasks = list(paracosm.generate("retail", 1_000, kinds="action", hops=0))
    before = resident_bytes()
    episodes = [solved(tasks[at % len(tasks)]) for at in range(count)]
    grown, whole = resident_bytes() - before, resident_bytes()
    assert all(score.reward == 1 for score in paracosm.score_many(episodes))
    print(f"{count:,} live episodes, each after its write: {grown / 1e6:.0f} MB, in a process of {whole / 1e6:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    measure_memory()
    compare_calls(Path(sys.argv[1]))
    compare_sizes()
