"""Reading a dataset shuffled, as a trainer does, beside reading it in order.

    python benchmarks/shuffled_reads.py [TASKS]

Both start from a newly opened dataset, and are in CPU time. The pass in order is whole. The shuffled one stops after a
quarter of the tasks, by when it has decoded every shard, so a whole one would do better. It exits with 1 if shuffled
reads are more than ten times as slow.
"""

from __future__ import annotations

import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable

import paracosm

MOST = 10


def rate(tasks: Iterable[paracosm.Task]) -> float:
    started = time.process_time()
    return sum(1 for _ in tasks) / (time.process_time() - started)


def main(tasks: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paracosm", "generate", "harbour", f"--tasks={tasks}", f"--out={folder}"]
        subprocess.run(command, check=True, capture_output=True)
        in_order, dataset = rate(paracosm.open_dataset(folder)), paracosm.open_dataset(folder)
        shuffled = rate(map(dataset.__getitem__, random.Random(0).sample(range(tasks), tasks // 4)))
    memory, ratio = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, in_order / shuffled
    print(f"{tasks:,} tasks: {in_order:,.0f} a CPU-second in order, and {shuffled:,.0f} shuffled; {memory:.0f} MB")
    print(f"shuffled reads are {ratio:.1f}x as slow; at most {MOST}x is wanted")
    sys.exit(ratio > MOST)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 320_000)
