"""Invents services, admits environments made of them, and writes tasks from those, beside `harbour`.

    python benchmarks/scale.py [SERVICES [FOLDER]]

A service comes with 10 environments and 1,000 tasks. Each side is timed as whole commands, with all their processes.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from structure import structure_of

import paracosm


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu:,.1f} CPU-seconds, {self.wall:,.1f} s, {self.megabytes:,.0f} MB"


def run(*arguments: object) -> Cost:
    """Memory is the highest sum over the command's processes, sampled five times a second."""
    command, started, peak = [sys.executable, "-m", "paracosm", *map(str, arguments)], time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.2)
        if ended[1]:
            log.seek(0)
            sys.exit(f"this failed: {' '.join(command)}\n{log.read().decode()[-3000:]}")
    return Cost(ended[2].ru_utime + ended[2].ru_stime, time.perf_counter() - started, peak / 1e6)


def describe(services: Path, out: Path) -> None:
    texts = [path.read_text(encoding="utf-8") for path in sorted(services.glob("*.world"))]
    tools, structures = sum(text.count("\ntool ") for text in texts), len(set(map(structure_of, texts)))
    print(f"{len(texts):,} services, {tools:,} tools, {structures:,} structures ({structures / len(texts):.1%})")
    manifest = paracosm.open_dataset(out).manifest
    environments = set()
    for shard in manifest["shards"]:
        omitted = json.loads((out / "shards" / shard["name"] / "shard.json").read_bytes())["omitted"]
        environments.add((*manifest["combinations"][shard["combination"]]["worlds"], *omitted))
    used = {name for each in manifest["combinations"] for name in each["worlds"]}
    admitted, rejected = manifest["admission"]["admitted"], manifest["admission"]["rejected"]
    print(f"{len(environments):,} distinct environments, on {len(manifest['combinations']):,} combinations")
    print(f"{len(used):,} services used; admitted {admitted / (admitted + sum(rejected.values())):.2%}; {rejected}")
    kinds = {kind: sum(counts.values()) for kind, counts in manifest["statistics"]["tasks"].items()}
    print(f"{kinds}, {sum(shard['bytes'] for shard in manifest['shards']) / 1e6:,.0f} MB on disk")


def main(count: int, folder: Path) -> None:
    services, out, tasks = folder / "services", folder / "tasks", f"--tasks={1000 * count}"

    def harbour() -> float:
        cost = run("generate", "harbour", tasks, "--workers=1", "--seed=1", "--overwrite", "--out", folder / "harbour")
        print(f"harbour: {cost}", flush=True)
        return cost.cpu

    run("check", "town")  # Compiles the machine, if it has to.
    before = harbour()
    costs = {
        "invent": run("invent", f"--services={count}", "--seed=1", "--out", services),
        "generate": run("generate", services, f"--environments={10 * count}", tasks, "--seed=1", "--out", out),
    }
    yardstick, cpu = (before + harbour()) / 2, sum(cost.cpu for cost in costs.values())
    for name, cost in costs.items():
        print(f"{name}: {cost}")
    print(f"{1000 * cpu / count:,.0f} µs a task, {cpu / yardstick:.1f}x harbour", flush=True)
    # `generate` has checked each service in its combination. This checks each alone.
    print(f"check --each: {run('check', '--each', services)}", flush=True)
    describe(services, out)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
