"""Generation from end to end, beside reasoning-gym's `family_relationships`.

    python benchmarks/generation.py [TASKS]

Paracosm is timed as a whole command, from its start to its last file. Of reasoning-gym, only the loop that makes the
questions is timed: not its import, and it writes nothing.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time

ROUNDS = 3
NAMED = "chain=4,list=2,attribute=3,count=2,comparison=2,superlative,constraint=2,none"
LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects"
RUNS = {
    "harbour, one worker": ["harbour", "--hops=0-3", "--workers=1"],
    "harbour, every core": ["harbour", "--hops=0-3"],
    "retail, one worker": ["retail", "--workers=1"],
    "kinship, one worker": ["kinship", "--hops=1-6", "--workers=1"],
    "kinship from names alone, one worker": ["kinship", "--hops=1-6", f"--questions={NAMED}", "--workers=1"],
    "workflows of three services": ["mail", "calendar", "harbour", "--kinds=workflow", "--workers=1"],
    "workflows of the library": [*LIBRARY.split(), "harbour", "--kinds=workflow", "--workers=1"],
}
_GYM = """
import time, reasoning_gym
questions = reasoning_gym.create_dataset("family_relationships", size=40_000, seed=1)
started = time.process_time()
print(sum(1 for _ in questions) / (time.process_time() - started))
"""
# In a process of its own, since a child's peak memory counts its parent's.
_SHAPES = """
import glob, sys, pyarrow.parquet
files = glob.glob(sys.argv[1] + "/shards/*/tasks.parquet")
print(len(pyarrow.parquet.read_table(files, columns=["shape"])[0].unique()))
"""


def gym_rate() -> float:
    return float(subprocess.run([sys.executable, "-c", _GYM], check=True, capture_output=True).stdout)


def generate(arguments: list[str], tasks: int) -> tuple[float, float, float, int]:
    """CPU seconds, wall seconds, the most memory held in megabytes, and the number of distinct shapes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paracosm", "generate", *arguments, f"--tasks={tasks}", f"--out={folder}"]
        started = time.perf_counter()
        process = subprocess.Popen([*command, "--seed=1"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"this failed: {' '.join(command)}")
        wall = time.perf_counter() - started
        shapes = subprocess.run([sys.executable, "-c", _SHAPES, folder], check=True, capture_output=True).stdout
        return usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1000, int(shapes)


def report(name: str, tasks: int, gym: float, cpu: float, wall: float, memory: float, shapes: float) -> None:
    rate = tasks / cpu
    costs = f"{wall:.1f} s, {memory:.0f} MB, {shapes:,.0f} shapes"
    print(f"{name}, {tasks:,} tasks: {rate:,.0f} a CPU-second, {rate / gym:.2f}x; {costs}")


def main(tasks: int) -> None:
    harbour = RUNS["harbour, one worker"]
    generate(harbour, 1)  # Compiles the machine, if it has to.
    print(f"one task, from a cold process: {min(generate(harbour, 1)[1] for _ in range(3)):.2f} s")
    rounds = [{name: (gym_rate(), *generate(run, tasks)) for name, run in RUNS.items()} for _ in range(ROUNDS)]
    gym = statistics.median(runs[0] for each in rounds for runs in each.values())
    print(f"reasoning-gym: {gym:,.0f} questions a CPU-second (a median, as are the next {len(RUNS)} lines)")
    for name in RUNS:
        report(name, tasks, gym, *map(statistics.median, zip(*(each[name][1:] for each in rounds), strict=True)))
    report("harbour, one worker", 10 * tasks, gym, *generate(harbour, 10 * tasks))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
