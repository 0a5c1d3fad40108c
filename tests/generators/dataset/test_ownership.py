"""`generate` replaces and removes only its own files, and one run at a time."""

import shutil
import time

import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.generators.dataset import lease, writer
from paracosm.generators.dataset.folder import Folder
from paracosm.generators.pipeline import shards
from tests.support.paths import ROOT, TEST_WORLDS
from tests.support.worlds import files

RELEASED = ROOT / "tests/released/format-1"
NEW = {"opening": "New."}
FLAGS = [{"overwrite": True}, {"resume": True}, {"overwrite": True, "resume": True}]


def generate(out, **options):
    usual = {"size": 20, "kinds": "action", "hops": 0, "workers": 1}
    return paracosm.generate(TEST_WORLDS / "locker.world", 4, out=out, **usual | options)


def put(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('{"mine": 1}')


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("names", [["manifest.json", "shards/0.tar"], [".partial/request.json", "README.md"]])
def test_a_folder_that_only_looks_like_a_dataset_is_refused(tmp_path, names, flags):
    put(tmp_path, names)
    before = files(tmp_path)
    with pytest.raises(ParacosmError, match="holds other files"):
        generate(tmp_path, **flags)
    assert files(tmp_path) == before


def test_files_put_into_a_dataset_outlast_it(tmp_path):
    out = tmp_path / "out"
    shard = f"shards/{generate(out, environments=1).described.shards[0].name}"
    mine = ["shards/a.txt", f"{shard}/b.txt", f"{shard}/tables/Mine.parquet", "receipts/c.json", "world/d.world"]
    put(out, mine := [*mine, ".partial/e.txt", "f.txt"])
    with pytest.raises(ParacosmError, match="no intent"):
        generate(out, overwrite=True, weights={"nothing": 2})
    assert len(list(generate(out, seed=1, overwrite=True))) == 4
    assert all((out / name).read_text() == '{"mine": 1}' for name in mine)
    for name in mine:
        (out / name).unlink()
    assert files(out) == files(generate(tmp_path / "fresh", seed=1).path)


@pytest.mark.parametrize("name", ["README.md", "world/locker.world"])
def test_an_edited_card_or_world_is_never_replaced(tmp_path, name):
    generate(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"# Mine.\n")
    before = files(tmp_path)
    for flags in FLAGS:
        with pytest.raises(ParacosmError, match=f"{name}, or it was edited"):
            generate(tmp_path, progress=pytest.fail, **flags)
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["own", "environments", "simulated"])
def test_a_released_dataset_can_be_overwritten(tmp_path, name):
    out = shutil.copytree(RELEASED / name, tmp_path / "old")
    assert files(generate(out, overwrite=True).path) == files(generate(tmp_path / "fresh").path)


def test_a_shard_of_the_same_name_is_replaced_only_with_the_rest(tmp_path, monkeypatch):
    """As when an external tool replies otherwise."""
    before = files(generate(tmp_path).path)
    monkeypatch.setattr(
        shards, "system_prompt_for", lambda *of, real=shards.system_prompt_for: real(*of).model_copy(update=NEW)
    )
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(writer.Output, "commit", interrupt)
        generate(tmp_path, overwrite=True)
    assert before.items() < files(tmp_path).items()
    assert generate(tmp_path, overwrite=True)[0].system.startswith("New.")
    assert files(tmp_path).keys() == before.keys() and not (tmp_path / ".partial").exists()


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_second_run_is_refused_while_the_first_goes_on(tmp_path):
    refusals = []

    def second(_):
        for flags in ({}, *FLAGS):
            with pytest.raises(ParacosmError, match="another run is writing") as refusal:
                generate(tmp_path, seed=1, **flags)
            refusals.append(refusal)

    assert len(list(generate(tmp_path, progress=second))) == 4 == len(refusals)


def test_a_lease_is_refused_while_it_is_renewed_and_taken_over_once_it_is_not(tmp_path, monkeypatch):
    folder, write = Folder(tmp_path), Folder.write
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.01)

    def whole(self, name, content):
        """As an object store writes."""
        write(self, "upload", content)
        self.move("upload", name)

    def until_renewed(_):
        seen = folder.read(lease.NAME)
        while folder.read(lease.NAME) == seen:
            pass

    monkeypatch.setattr(Folder, "write", whole)
    monkeypatch.setattr(time, "sleep", until_renewed)
    with lease.leased(folder), pytest.raises(ParacosmError, match="another run"), lease.leased(folder):
        pass
    folder.write(lease.NAME, b"of a killed run")
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 1000)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with lease.leased(folder) as is_held:
        assert is_held()
        folder.write(lease.NAME, b"of a later run")
        assert not is_held()
    assert folder.read(lease.NAME) == b"of a later run"
