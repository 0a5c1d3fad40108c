"""scripts/fuzz_worlds.py. It forks, so it runs in a process of its own."""

import subprocess
import sys

import pytest

from tests.support.paths import ROOT

SCRIPTS = ROOT / "scripts"


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=SCRIPTS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_mutants_give_a_diagnostic_or_a_working_world():
    lines = run("fuzz_worlds.py", "harbour", "--seed", "3", "--count", "5").splitlines()
    counts = {outcome: int(count) for count, outcome in (line.split(maxsplit=1) for line in lines)}
    assert sum(counts.values()) == 5 and len(counts) > 1


def test_each_kind_of_fault_is_told_apart():
    script = """
import itertools, os
from fuzz_worlds import in_a_process
for work in (lambda: 1 // 0, os.abort, lambda: sum(itertools.count())):
    print(in_a_process(work, 1)[0])
"""
    assert run("-c", script).split() == ["traceback", "crash", "hang"]
