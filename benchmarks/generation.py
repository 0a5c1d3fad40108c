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

ROUNDS = 5
JOBS = {"harbour": ["harbour", "--hops", "0-3"]}
_GYM = """
import time, reasoning_gym
questions = reasoning_gym.create_dataset("family_relationships", size=40_000, seed=1)
started = time.process_time()
print(sum(1 for _ in questions) / (time.process_time() - started))
"""


def gym_rate() -> float:
    return float(subprocess.run([sys.executable, "-c", _GYM], check=True, capture_output=True).stdout)


def generate(arguments: list[str], tasks: int) -> tuple[float, float, float]:
    """CPU seconds, wall seconds, and the most memory held in megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paracosm", "generate", *arguments, f"--tasks={tasks}", f"--out={folder}"]
        started = time.perf_counter()
        process = subprocess.Popen([*command, "--seed=1"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"this failed: {' '.join(command)}")
        return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1000


def main(tasks: int) -> None:
    generate(JOBS["harbour"], 1)  # Compiles the machine, if it has to.
    print(f"one task, from a cold process: {min(generate(JOBS['harbour'], 1)[1] for _ in range(3)):.2f} s")
    rounds = [(gym_rate(), {name: generate(job, tasks) for name, job in JOBS.items()}) for _ in range(ROUNDS)]
    gym = statistics.median(rate for rate, _ in rounds)
    print(f"reasoning-gym: {gym:,.0f} questions a CPU-second (the median of {ROUNDS} rounds, as below)")
    for name, job in JOBS.items():
        cpu, wall, memory = map(statistics.median, zip(*(runs[name] for _, runs in rounds), strict=True))
        for count, figures in ((tasks, (cpu, wall, memory)), (10 * tasks, generate(job, 10 * tasks))):
            rate = count / figures[0]
            print(
                f"{name}, {count:,} tasks: {rate:,.0f} a CPU-second, {rate / gym:.2f}x; {figures[1]:.1f} s, {figures[2]:.0f} MB"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
