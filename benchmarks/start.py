"""How soon a run starts: 100 tasks of the library beside 100 of `harbour`, on a first run and on later ones.

    python benchmarks/start.py

Each is a whole command on one worker, in CPU time. It exits with 1 if a later run of the library takes more than three
times as long as one of `harbour`, or writes other bytes than a run that keeps nothing.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from generation import LIBRARY, ROUNDS

MOST = 3
WORLDS = {"harbour": ["harbour"], "the library": LIBRARY.split()}


def generate(worlds: list[str], megabytes: str = "256") -> tuple[float, bytes]:
    """CPU seconds, and the manifest, which has the hash of every file."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "paracosm", "generate", *worlds, "--tasks=100", "--workers=1", "--out", folder]
        environment = os.environ | {"PARACOSM_CACHE_MB": megabytes}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"this failed: {' '.join(command)}")
        return usage.ru_utime + usage.ru_stime, Path(folder, "manifest.json").read_bytes()


def main() -> None:
    for worlds in WORLDS.values():
        generate(worlds)  # Fills the caches, and compiles the machine if it has to.
    first = {name: generate(worlds, megabytes="0") for name, worlds in WORLDS.items()}
    rounds = [{name: generate(worlds) for name, worlds in WORLDS.items()} for _ in range(ROUNDS)]
    later = {name: statistics.median(each[name][0] for each in rounds) for name in WORLDS}
    for name in WORLDS:
        print(f"{name}: {first[name][0]:.2f} s with nothing kept, and {later[name]:.2f} s on a later run")
        if any(each[name][1] != first[name][1] for each in rounds):
            sys.exit(f"a later run of {name} wrote other bytes")
    ratio = later["the library"] / later["harbour"]
    print(f"on a later run, the library takes {ratio:.2f}x as long as harbour; at most {MOST}x is wanted")
    sys.exit(ratio > MOST)


if __name__ == "__main__":
    main()
