"""Jobs beside reasoning-gym, and how their cost grows with their records and with the universe.

    python benchmarks/jobs.py [TASKS]

The first figures are of whole commands, with nothing kept from an earlier run. The others leave start-up out: they time
a stream once it is running, and so include making each universe and loading each task. It exits with 1 if jobs of level
3 come at less than 0.01x the rate of reasoning-gym.
"""

from __future__ import annotations

import os
import statistics
import sys
import time
from itertools import islice

from generation import generate, gym_rate

import paracosm

LEAST, ROUNDS = 0.01, 2
SIZES = 200, 2_000
_WARM_UP = 100


def cost(world: paracosm.World, tasks: int, level: int, size: int) -> tuple[float, float]:
    """CPU milliseconds and records for a task."""
    stream = paracosm.stream(world, kinds="job", level=level, size=size)
    list(islice(stream, _WARM_UP))
    started = time.process_time()
    made = list(islice(stream, tasks))
    seconds = time.process_time() - started
    return 1000 * seconds / tasks, statistics.fmean(task.plan.job.records for task in made if task.plan.job)


def main(tasks: int) -> None:
    os.environ["PARACOSM_CACHE_MB"] = "0"
    command = ["workplace", "--kinds=job", "--level=3", "--workers=1"]
    print(f"one job, from a cold process: {generate(command, 1)[1]:.1f} s")
    rounds = [(gym_rate(), tasks / generate(command, tasks)[0]) for _ in range(ROUNDS)]
    gym, rate = map(statistics.median, zip(*rounds, strict=True))
    print(f"level 3, {tasks:,} jobs: {rate:,.0f} a CPU-second, {rate / gym:.3f}x reasoning-gym's {gym:,.0f}")
    world = paracosm.load("workplace")
    for level in range(1, 6):
        milliseconds, records = cost(world, tasks // 20, level, SIZES[0])
        print(f"level {level}: {records:.1f} records, {milliseconds:.2f} ms, {milliseconds / records:.3f} ms a record")
    small, large = (cost(world, tasks // 20, 3, size)[0] for size in SIZES)
    print(f"level 3 at sizes {SIZES[0]:,} and {SIZES[1]:,}: {small:.2f} and {large:.2f} ms, {large / small:.2f}x")
    sys.exit(rate / gym < LEAST)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6_000)
