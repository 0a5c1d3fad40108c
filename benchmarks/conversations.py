"""Conversations beside reasoning-gym, and what a turn of their user costs.

    python benchmarks/conversations.py [TASKS]

Generation is timed as a whole command, with nothing kept from an earlier run. A turn is a call of `say`, as the
solutions make it. It exits with 1 if those of `retail` come at less than 0.1x the rate of reasoning-gym.
"""

from __future__ import annotations

import os
import statistics
import sys
import time

from generation import ROUNDS, generate, gym_rate

import paracosm

WORLDS = {"retail": 2, "harbour": 1}  # With their rounds.
LEAST = 0.1
_PLAYED = 1_000


def microseconds_a_turn(tasks: list[paracosm.Task]) -> float:
    turns = []
    for task in tasks:
        episode = task.start()
        for call in task.solution:
            started = time.thread_time()
            episode.call(call.name, call.arguments)
            if call.name == "say":
                turns.append(time.thread_time() - started)
    return 1e6 * statistics.fmean(turns)


def main(tasks: int) -> None:
    os.environ["PARACOSM_CACHE_MB"], ratios = "0", {}
    for world, count in WORLDS.items():
        command = [world, "--kinds=conversation", "--workers=1"]
        rounds = [(gym_rate(), tasks / generate(command, tasks)[0]) for _ in range(count)]
        gym, rate = map(statistics.median, zip(*rounds, strict=True))
        ratios[world] = rate / gym
        print(f"{world}, {tasks:,} tasks: {rate:,.0f} a CPU-second, {rate / gym:.3f}x reasoning-gym's {gym:,.0f}")
        played = list(paracosm.generate(world, _PLAYED, kinds="conversation", workers=1))
        print(f"{world}: {statistics.median(microseconds_a_turn(played) for _ in range(ROUNDS)):.0f} µs a turn")
    sys.exit(ratios["retail"] < LEAST)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40_000)
