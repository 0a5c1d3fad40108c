"""Generation from end to end, beside reasoning-gym's `family_relationships`.

    python benchmarks/generation.py [--rounds N] [--scale FACTOR] [--cold] [LINE ...]

Paracosm is timed as a whole command, from its start to its last file. Of reasoning-gym, only the loop that makes the
questions is timed: not its import, and it writes nothing. Each command has been run once before, for one task, so it
finds its world compiled in the cache. With --cold it compiles the world again.
"""

from __future__ import annotations

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

ROUNDS = 3
NAMED = "chain=4,list=2,attribute=3,count=2,comparison=2,superlative,constraint=2,none"
LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects"


class Line(NamedTuple):
    title: str
    tasks: int
    arguments: str


_ONE, _WORKFLOWS = "--workers=1", "--kinds=workflow --hops=0-3 --workers=1"
LINES = {
    "harbour": Line("harbour, 0 to 3 hops", 300_000, f"harbour --hops=0-3 {_ONE}"),
    "kinship": Line("kinship, 1 to 6 hops", 300_000, f"kinship --hops=1-6 {_ONE}"),
    "workflows": Line("workflows of mail, calendar and harbour", 40_000, f"mail calendar harbour {_WORKFLOWS}"),
    "cores": Line("harbour on every core", 300_000, "harbour --hops=0-3"),
    "named": Line("kinship without `described`", 300_000, f"kinship --hops=1-6 --questions={NAMED} {_ONE}"),
    "retail": Line("retail", 20_000, f"retail {_ONE}"),
    "library": Line("workflows of the library and harbour", 20_000, f"{LIBRARY} harbour {_WORKFLOWS}"),
}
USUAL = ("harbour", "kinship", "workflows")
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


def report(title: str, tasks: int, gym: float, cpu: float, wall: float, memory: float, shapes: float) -> None:
    rate = tasks / cpu
    costs = f"{wall:.1f} s, {memory:.0f} MB, {shapes:,.0f} shapes"
    print(f"{title}, {tasks:,} tasks: {rate:,.0f} a CPU-second, {rate / gym:.2f}x; {costs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lines", nargs="*", metavar="LINE", help=f"all, or of {', '.join(LINES)}; else the first three")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each line's number of tasks")
    parser.add_argument("--cold", action="store_true", help="keep no compiled world between commands")
    options = parser.parse_args()
    names = list(LINES) if options.lines == ["all"] else options.lines or USUAL
    if not LINES.keys() >= set(names) or options.rounds < 1 or options.scale <= 0:
        parser.error(f"the lines are {', '.join(LINES)}, and --rounds and --scale must be above 0")
    lines = [LINES[name]._replace(tasks=math.ceil(options.scale * LINES[name].tasks)) for name in names]
    if options.cold:
        os.environ["PARACOSM_CACHE_MB"] = "0"
    for line in lines:
        generate(line.arguments.split(), 1)  # The first also compiles the machine, if it has to.
        print(f"{line.title}, one task: {generate(line.arguments.split(), 1)[0]:.2f} CPU-seconds", flush=True)
    rounds = [
        {line: (gym_rate(), *generate(line.arguments.split(), line.tasks)) for line in lines}
        for _ in range(options.rounds)
    ]
    gym = statistics.median(runs[0] for each in rounds for runs in each.values())
    print(f"reasoning-gym: {gym:,.0f} questions a CPU-second (a median, as is each line below)")
    for line in lines:
        figures = zip(*(each[line][1:] for each in rounds), strict=True)
        report(line.title, line.tasks, gym, *map(statistics.median, figures))


if __name__ == "__main__":
    main()
