"""The package works wherever and however it is installed, and a checkout can be type-checked."""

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

assert paracosm.__file__.startswith(sys.argv[1]), paracosm.__file__
assert not any(importlib.util.find_spec(name) for name in ("engine", "grammar", "generators", "worlds", "tests"))
task = paracosm.generate("office.world", 50)[0]
episode = task.start()
for call in task.solution:
    episode.call(call.name, call.arguments)
assert episode.score().reward == 1
assert "numba" not in sys.modules, "a new world made Numba compile"
"""
SITECUSTOMIZE = 'import os\nprint("Welcome to the cluster")\nos.environ["NUMBA_DISABLE_JIT"] = "1"\n'
SETTINGS = {
    "NUMBA_DISABLE_JIT": "1",
    "NUMBA_BOUNDSCHECK": "1",
    "NUMBA_OPT": "none",
    "PYTHONOPTIMIZE": "2",
    "PYTHONWARNINGS": "error",
    "LC_ALL": "C",
    "PYTHONUTF8": "0",
    "HOME": os.devnull,
}


def run(*command, cwd, status=0, **settings):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "PYTHONDONT", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment | settings, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def clone(parent, links=True):
    """Where git can't make symbolic links, it writes a file that holds each one's target."""
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "demo", "run", "outputs")
    source = shutil.copytree(ROOT, parent / "source", symlinks=True, ignore=leftovers)
    for link in [path for path in (source / "paracosm").iterdir() if path.is_symlink() and not links]:
        target = os.readlink(link)
        link.unlink()
        link.write_text(target)
    return source


class Environment:
    """One for all the tests, since its libraries take long to install and its machine long to compile."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
        self.pip("wheel", "--no-deps", "--wheel-dir", folder, clone(folder, links=False))
        shutil.rmtree(folder / "source")
        self.wheel = next(folder.glob("*.whl"))
        self.pip("install", "--no-compile", self.wheel)

    def pip(self, *arguments, cwd=None):
        run(self.python, "-m", "pip", *arguments, cwd=cwd or self.folder)

    def install(self, *requirement, cwd=None):
        # pip leaves caches behind, and Python would take their folder for the package before an editable one.
        self.pip("uninstall", "--yes", "paracosm")
        for leftover in self.folder.glob("venv/lib/*/site-packages/paracosm"):
            shutil.rmtree(leftover)
        self.pip("install", "--no-compile", "--no-deps", *requirement, cwd=cwd)

    def run(self, program, *arguments, **options):
        return run(self.python.with_name(program), *arguments, PARACOSM_CACHE=str(self.folder / "cache"), **options)

    def does_the_main_job(self, work, imported_from):
        self.run("paracosm", "generate", "harbour", "--tasks", "2000", "--hops", "0-3", "--out", "run/", cwd=work)
        verified = self.run("paracosm", "verify", "run/", cwd=work)
        assert "All 2,000 tasks pass" in verified and NOTICE not in verified
        shutil.copy(TEST_WORLDS / "office.world", work)
        assert NOTICE not in self.run("python", "-c", NEW_WORLD, imported_from, cwd=work)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("environment"))


def test_the_first_run_rebuilds_a_damaged_cache_whatever_the_folder_and_settings(environment, tmp_path):
    environment.install(environment.wheel)
    work, site, cache = tmp_path / "work", tmp_path / "site", environment.folder / "cache"
    for folder in (work / "paracosm", site, cache):
        folder.mkdir(parents=True, exist_ok=True)
    for name in ("random.py", "numpy.py", "yaml.py", "paracosm/__init__.py"):
        (work / name).write_text("open('was-run', 'w').close()\n")
    (work / ".numba_config.yaml").write_text("disable_jit: 1\n")
    (site / "sitecustomize.py").write_text(SITECUSTOMIZE)
    naming = "from paracosm.engine.vm import loader; print(loader._file_name())"
    (cache / environment.run("python", "-c", naming, cwd=tmp_path).strip()).write_bytes(bytes(70_000))

    options = {"cwd": work, "PYTHONPATH": str(site), **SETTINGS}
    first = environment.run("paracosm", "generate", "harbour", "--tasks", "100", "--out", "run/", **options)
    assert first.count(NOTICE) == 1 and "Warning" not in first
    verified = environment.run("paracosm", "verify", "run/", **options)
    assert "All 100 tasks pass" in verified and NOTICE not in verified
    assert not (work / "was-run").exists()


def test_a_wheel_built_without_symbolic_links(environment, tmp_path):
    environment.install(environment.wheel)
    environment.does_the_main_job(tmp_path, environment.folder)


def test_a_git_url(environment, tmp_path):
    source = clone(tmp_path)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the package"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=source)
    environment.install(f"git+{source.as_uri()}")
    shutil.rmtree(source)
    environment.does_the_main_job(tmp_path, environment.folder)


@pytest.mark.parametrize("links", [True, False])
def test_an_editable_install(environment, tmp_path, links):
    source = clone(tmp_path, links)
    environment.install("--editable", source)
    environment.does_the_main_job(tmp_path, source)


@pytest.mark.parametrize("links", [True, False])
def test_it_runs_in_the_clone_that_it_was_installed_from(environment, tmp_path, links):
    source = clone(tmp_path, links)
    environment.install(".", cwd=source)
    for command in (["paracosm"], ["python", "-m", "paracosm"]):
        assert environment.run(*command, "query", "town", "len(Person)", cwd=source).endswith("200\n")


def test_plain_mypy_follows_types_from_one_package_to_another(tmp_path):
    source = clone(tmp_path)
    if (ROOT / ".mypy_cache").exists():
        shutil.copytree(ROOT / ".mypy_cache", source / ".mypy_cache")
    mistake = "from paracosm.engine.world import load\n\nnumber: int = load('town').program\n"
    (source / "generators/mistake.py").write_text(mistake)
    found = run(sys.executable, "-m", "mypy", cwd=source, status=1)
    assert 'mistake.py:3: error: Incompatible types in assignment (expression has type "Program"' in found
    assert "Found 1 error" in found
