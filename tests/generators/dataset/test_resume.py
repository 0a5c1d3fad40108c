"""A run that is killed, or runs out of room, goes on to the same dataset, and never opens before that."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.generators.dataset.folder import Folder
from tests.support.paths import TEST_WORLDS
from tests.support.worlds import files

LOCKER = TEST_WORLDS / "locker.world"
PLAIN = {"tasks": 4, "size": 20, "kinds": "action", "hops": 0, "workers": 1}
RUNS = {"plain": PLAIN, "environments": PLAIN | {"environments": 2}}


class Killed(BaseException):
    pass


def killed_at(step, monkeypatch, **arguments):
    """Whether the run was still going at its nth change to the disk. A write is then left half done."""
    steps = itertools.count()

    def dying(method):
        def change(folder, *operands):
            if next(steps) < step:
                return method(folder, *operands)
            if method.__name__ == "write":
                method(folder, operands[0], operands[1][: len(operands[1]) // 2])
            raise Killed

        return change

    with monkeypatch.context() as patched:
        for method in (Folder.write, Folder.move, Folder.remove):
            patched.setattr(Folder, method.__name__, dying(method))
        try:
            paracosm.generate(**arguments)
        except Killed:
            return True
    return False


def ids_if_it_opens(folder):
    try:
        dataset = paracosm.open_dataset(folder)
    except ParacosmError as error:
        assert "unfinished" in str(error)
        return None
    return [task.id for task in dataset]


@pytest.mark.parametrize("replaces", [False, True], ids=["new", "overwriting"])
@pytest.mark.parametrize("name", RUNS)
@pytest.mark.slow
def test_a_kill_at_any_write_resumes_to_the_same_files(name, replaces, monkeypatch, tmp_path):
    options = RUNS[name] | {"world": LOCKER if name == "environments" else paracosm.load(LOCKER)}
    whole, earlier = (paracosm.generate(**options, seed=seed, out=tmp_path / str(seed)) for seed in (0, 1))
    allowed = [None, *(ids_if_it_opens(each.path) for each in (whole, earlier)[: 1 + replaces])]
    for step in itertools.count():
        out = tmp_path / f"step-{step}"
        if replaces:
            shutil.copytree(earlier.path, out)
        if not killed_at(step, monkeypatch, **options, out=out, overwrite=replaces):
            break
        assert ids_if_it_opens(out) in allowed
        paracosm.generate(**options, out=out, resume=True, overwrite=replaces)
        assert files(out) == files(whole.path)
    assert step > 12


def command(out, *more):
    arguments = [LOCKER, "harbour", "--tasks", 600, "--environments", 30, "--workers", 2, "--out", out, *more]
    # Under the limit on file size, Python would leave its cached bytecode cut short.
    return [sys.executable, "-B", "-m", "paracosm", "generate", *map(str, arguments)]


@pytest.mark.slow
def test_a_real_kill_and_a_real_lack_of_room(tmp_path):
    whole = paracosm.generate([LOCKER, "harbour"], 600, environments=30, workers=1, out=tmp_path / "whole")
    out = tmp_path / "out"

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000, 4_000))

    full = subprocess.run(command(out), preexec_fn=limit_files, capture_output=True, text=True)
    assert full.returncode == 1 and "File too large. When that is put right, add --resume" in full.stderr
    with subprocess.Popen(command(out, "--resume"), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        while len(list(out.glob("shards/*/shard.json"))) < 3 and run.poll() is None:
            time.sleep(0.005)
        os.kill(run.pid, signal.SIGKILL)
        run.stdout.read()  # This ends only when the workers, which share the pipe, have gone too.
    assert ids_if_it_opens(out) is None
    resumed = paracosm.generate([LOCKER, "harbour"], 600, environments=30, workers=1, out=out, resume=True)
    assert 0 < resumed.kept < 30 and files(out) == files(whole.path)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("part", ["shards/*/tables/Locker.parquet", "shards/*/shard.json", "world/*", "manifest.json"])
def test_resuming_mends_a_damaged_dataset(name, part, tmp_path):
    before = files(paracosm.generate(LOCKER, **RUNS[name], out=tmp_path).path)
    path = min(tmp_path.glob(part))
    path.write_bytes(
        path.read_bytes().replace(b"e", b"a", 40)
        if "json" not in part
        else path.read_bytes().replace(b'"universes":', b'"universes":1')
    )
    assert files(tmp_path) != before
    if part == "world/*":  # Damage can't be told from an edit.
        with pytest.raises(ParacosmError, match="move or delete it"):
            paracosm.generate(LOCKER, **RUNS[name], out=tmp_path, resume=True)
        path.unlink()
    paracosm.generate(LOCKER, **RUNS[name], out=tmp_path, resume=True)
    assert files(tmp_path) == before


def test_only_the_same_request_is_resumed(monkeypatch, tmp_path, tmp_path_factory):
    edited = tmp_path_factory.mktemp("edited") / "locker.world"
    edited.write_text(LOCKER.read_text().replace("floor == 3", "floor >= 3"))
    assert killed_at(6, monkeypatch, world=LOCKER, **PLAIN, out=tmp_path)
    before = files(tmp_path)
    with pytest.raises(ParacosmError, match="an unfinished dataset; --resume it"):
        paracosm.generate(LOCKER, **PLAIN, out=tmp_path)
    for _ in ("unfinished", "finished"):
        with pytest.raises(ParacosmError, match="begun with seed = 0"):
            paracosm.generate(LOCKER, **PLAIN, out=tmp_path, resume=True, seed=1)
        with pytest.raises(ParacosmError, match="begun with worlds"):
            paracosm.generate("harbour", **PLAIN, out=tmp_path, resume=True)
        for other in ({"tools": "catalogue"}, {"failures": 0.5}, {"weights": {"locker/intent/unlock": 2}}):
            with pytest.raises(ParacosmError, match=f"begun with {next(iter(other))} = "):
                paracosm.generate(LOCKER, **PLAIN, out=tmp_path, resume=True, **other)
        with pytest.raises(ParacosmError, match=r"begun with another text of locker\.world"):
            paracosm.generate(edited, **PLAIN, out=tmp_path, resume=True)
        assert files(tmp_path) == before
        before = files(paracosm.generate(LOCKER, **PLAIN, out=tmp_path, resume=True).path)


def test_a_lost_manifest_is_made_again_only_for_the_same_request(tmp_path):
    before = files(paracosm.generate(LOCKER, **PLAIN, out=tmp_path, failures=0.5).path)
    (tmp_path / "manifest.json").unlink()
    for other in ({"failures": 0.5, "seed": 1}, {}):
        with pytest.raises(ParacosmError, match="add --overwrite"):
            paracosm.generate(LOCKER, **PLAIN, out=tmp_path, resume=True, **other)
    assert files(paracosm.generate(LOCKER, **PLAIN, out=tmp_path, resume=True, failures=0.5).path) == before


def test_other_rows_of_ones_own_are_not_mistaken_for_the_last(tmp_path):
    world, options = paracosm.load(LOCKER), {"tasks": 4, "kinds": "action", "out": tmp_path, "resume": True}
    assert [paracosm.generate(world.populate(0), **options).kept for _ in range(2)] == [0, 1]
    before = files(tmp_path)
    with pytest.raises(ParacosmError, match="begun with other tables"):
        paracosm.generate(world.populate(1), **options)
    assert files(tmp_path) == before
    assert paracosm.generate(world.populate(1), **options, overwrite=True).kept == 0


def test_a_uri_is_a_place_like_any_other(tmp_path):
    dataset = paracosm.generate(LOCKER, **PLAIN, out=(tmp_path / "a b").as_uri())
    assert dataset.path == tmp_path / "a b" and len(paracosm.open_dataset(dataset.path.as_uri())) == 4
    assert dataset.manifest["canary"] in (dataset.path / "README.md").read_text()
    with pytest.raises(ParacosmError, match=r"can't use nowhere://host/x: [^@]*$"):
        paracosm.generate(LOCKER, **PLAIN, out="nowhere://name:secret@host/x")
