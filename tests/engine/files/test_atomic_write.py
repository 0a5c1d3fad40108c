import os
import subprocess
import sys

import pytest

from paracosm import ParacosmError
from paracosm.engine.files.atomic_write import locked, write_whole, writing_file, writing_folder


def is_ours(path):
    return path.read_bytes().startswith(b"ours")


def held(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_only_our_own_or_an_empty_file_is_replaced(tmp_path):
    for name, text in {"a": "ours 1", "b": "", "c": "theirs"}.items():
        (tmp_path / name).write_text(text)
    write_whole(tmp_path / "a", b"ours 2", is_ours)
    write_whole(tmp_path / "b", b"ours 2", is_ours)
    with pytest.raises(ParacosmError, match="didn't write it"):
        write_whole(tmp_path / "c", b"ours 2", is_ours)
    assert held(tmp_path) == {"a": "ours 2", "b": "ours 2", "c": "theirs"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(ParacosmError, match="didn't write it"), writing_file(tmp_path / "a", is_ours) as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert held(tmp_path) == {"a": "theirs"}


def test_a_failure_keeps_the_old_file_and_leaves_no_folders(tmp_path):
    (tmp_path / "a").write_text("ours 1")
    for out in (tmp_path / "a", tmp_path / "new/deep/a"):
        with pytest.raises(KeyError), writing_file(out, is_ours) as draft:
            draft.write_text("ours 2")
            raise KeyError
    assert os.listdir(tmp_path) == ["a"]
    assert held(tmp_path) == {"a": "ours 1"}


def test_links_and_permissions_are_kept(tmp_path):
    (tmp_path / "real").write_text("ours 1")
    usual = (tmp_path / "real").stat().st_mode
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    write_whole(tmp_path / "link", b"ours 2", is_ours)
    write_whole(tmp_path / "new", b"ours 2", is_ours)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "ours 2"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "new").stat().st_mode == usual


def test_a_descriptor_is_appended_to(tmp_path):
    (tmp_path / "log").write_text("theirs ")
    with (tmp_path / "log").open("a") as log:
        write_whole(type(tmp_path)(f"/dev/fd/{log.fileno()}"), b"ours", is_ours)
    assert held(tmp_path) == {"log": "theirs ours"}


def test_a_folder_replaces_and_removes_only_our_files(tmp_path):
    out = tmp_path / "out"
    with writing_folder(out, is_ours) as draft:
        (draft / "sub").mkdir()
        for name in ("a", "sub/b"):
            (draft / name).write_text("ours 1")
    (out / "notes").write_text("theirs")
    with pytest.raises(ParacosmError, match="notes"), writing_folder(out, is_ours) as draft:
        for name in ("a", "notes"):
            (draft / name).write_text("ours 2")
    assert held(out) == {"a": "ours 1", "sub/b": "ours 1", "notes": "theirs"}
    with writing_folder(out, is_ours, out.rglob("*")) as draft:
        (draft / "a").write_text("ours 2")
    assert held(out) == {"a": "ours 2", "notes": "theirs"}
    assert sorted(os.listdir(out)) == ["a", "notes"]


@pytest.mark.parametrize("is_folder", [True, False])
def test_a_second_run_is_refused_and_the_lock_leaves_nothing(tmp_path, is_folder):
    out = tmp_path / "out"
    with locked(out, is_folder=is_folder):
        for _ in range(2):
            with pytest.raises(ParacosmError, match="another run"), locked(out, is_folder=is_folder):
                pass
    assert os.listdir(tmp_path) == []


def test_a_killed_run_frees_its_lock(tmp_path):
    program = (
        "import pathlib, sys\nfrom paracosm.engine.files.atomic_write import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), is_folder=True): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdin=subprocess.PIPE, stdout=-1) as run:
        run.stdout.readline()
        with pytest.raises(ParacosmError, match="another run"), locked(tmp_path, is_folder=True):
            pass
        run.kill()
    with locked(tmp_path, is_folder=True):
        pass
    assert os.listdir(tmp_path) == []
