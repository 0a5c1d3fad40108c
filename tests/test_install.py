"""The package works where the checkout is out of reach, installed from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT, TEST_WORLDS

NOTICE = "compiling the machine"
NEW_WORLD = """
import importlib.util, sys
import paracosm
from numba.core import event

assert paracosm.__file__.startswith(sys.prefix), paracosm.__file__
assert not any(importlib.util.find_spec(name) for name in ("engine", "grammar", "generators", "worlds", "tests"))
with event.install_recorder("numba:compile") as recorder:
    task = paracosm.generate("office.world", 50)[0]
    episode = task.start()
    for call in task.solution:
        episode.call(call.name, call.arguments)
assert episode.score().reward == 1
assert not recorder.buffer, "a new world made Numba compile"
"""


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "NUMBA_CACHE_DIR", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def from_wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source.parent, source, cwd=source.parent)
    return next(source.parent.glob("*.whl"))


def from_git(source):
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the package"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [from_wheel, from_git])
def test_an_installed_package_generates_and_verifies(requirement, tmp_path):
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "demo", "run")
    source, tools, work = (
        shutil.copytree(ROOT, tmp_path / "source", ignore=leftovers),
        tmp_path / "venv/bin",
        tmp_path / "work",
    )
    work.mkdir()
    run(sys.executable, "-m", "venv", tools.parent, cwd=work)
    run(tools / "python", "-m", "pip", "install", "--no-compile", requirement(source), cwd=work)
    shutil.rmtree(source)

    options = ["--tasks", "20000", "--hops", "0-3", "--seed", "1", "--out", "run/"]
    assert run(tools / "paracosm", "generate", "harbour", *options, cwd=work).count(NOTICE) == 1
    verified = run(tools / "paracosm", "verify", "run/", cwd=work)
    assert "All 20,000 tasks pass" in verified and NOTICE not in verified

    shutil.copy(TEST_WORLDS / "office.world", work)
    assert NOTICE not in run(tools / "python", "-c", NEW_WORLD, cwd=work)
