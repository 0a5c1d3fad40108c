"""A kinship universe with all its articles, beside phantom-wiki's, and then at up to a million people.

    python benchmarks/articles.py [PYTHON]

PYTHON is an interpreter that has phantom-wiki 1.0.3, which needs Python 3.12 and SWI-Prolog. Without it, only Paracosm
is measured. Each measurement has a process of its own, and leaves out imports, loading and writing files.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile

ROUNDS = 3
TREES = 80  # About 2,000 people.
SIZES = (10_000, 100_000, 1_000_000)
_OURS = """
import json, resource, sys, time, paracosm
world = paracosm.load("kinship")
list(world.populate(size=1).articles())  # Compiles the world, and has Faker list its jobs.
started = time.perf_counter()
articles = list(world.populate(seed=1, size=int(sys.argv[1])).articles())
seconds = time.perf_counter() - started
print(json.dumps([len(articles), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000]))
"""
# It reports the time of each of its own stages.
_THEIRS = """
import csv, json, sys
from phantom_wiki.generate_dataset import generate_dataset
generate_dataset(
    num_family_trees=int(sys.argv[1]), num_questions_per_type=0, article_format="json", output_dir=".", quiet=True
)
(timings,) = csv.DictReader(open("timings.csv"))
seconds = float(timings["facts_generate"]) + float(timings["articles_generate"])
print(json.dumps([len(json.load(open("articles.json"))), seconds]))
"""


def measure(python: str, script: str, size: int) -> list[float]:
    """People, seconds and, for Paracosm, the most memory held in megabytes, with every article kept as a string."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([python, "-c", script, str(size)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"this failed in {python}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def medians(runs: list[list[float]]) -> list[float]:
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def compare(python: str) -> None:
    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(measure(python, _THEIRS, TREES))
        ours.append(measure(sys.executable, _OURS, int(theirs[-1][0])))
    each = {}
    for name, runs in (("phantom-wiki", theirs), ("kinship", ours)):
        people, seconds, *_ = medians(runs)
        each[name] = seconds / people
        print(f"{name}, {people:,.0f} people: {1e6 * each[name]:,.1f} µs a person")
    print(f"kinship is {each['phantom-wiki'] / each['kinship']:,.0f}x as fast")


def main(python: str | None) -> None:
    print(f"Each figure is the median of {ROUNDS} rounds.")
    if python:
        compare(python)
    for size in SIZES:
        people, seconds, memory = medians([measure(sys.executable, _OURS, size) for _ in range(ROUNDS)])
        each = f"{1e6 * seconds / people:.1f} µs a person"
        print(f"kinship, {people:,.0f} people: {each}; {seconds:.2f} s, {memory:,.0f} MB")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]) if len(sys.argv) > 1 else None)
