"""What a Harbor export holds, and what it replaces. The integration test runs it."""

import os
import re
import zipfile

import pytest

import paracosm
from paracosm.adapters.export import formats, package_copy
from paracosm.generators.dataset import verification
from paracosm.generators.dataset.excerpts import excerpts
from tests.support import trajectories
from tests.support.paths import ROOT

RELEASED = sorted(path.parent for path in (ROOT / "tests/released").glob("*/*/manifest.json"))


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(package_copy, "files", lambda: {"paracosm/__init__.py": b""})  # The real one is slow to pack.

    def run(dataset, overwrite=False):
        formats.export(dataset, "harbor", tmp_path / "out", overwrite=overwrite)
        return sorted(path for path in (tmp_path / "out").iterdir() if path.is_dir())

    return run


def stored(name, **staging):
    return paracosm.open_dataset(ROOT / "tests/released/format-2" / name, **staging)


def require_same(alone, task):
    assert len(alone) == 1 and not [fault for _, faults in verification.verify(alone) for fault in faults]
    for name in ("id", "system", "prompt", "tools", "solution", "max_calls", "planted"):
        assert getattr(alone[0], name) == getattr(task, name)
    assert trajectories.play(alone[0], task.solution) == trajectories.play(task, task.solution)


@pytest.mark.slow
@pytest.mark.parametrize("folder", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_last_task_of_each_released_dataset_is_the_same_alone(folder, tmp_path):
    *_, (task, files) = excerpts(paracosm.open_dataset(folder))
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    require_same(paracosm.open_dataset(tmp_path), task)


def test_the_server_gets_its_one_task_as_staged_and_the_agent_nothing(export, tmp_path):
    dataset = stored("workflows", tools="catalogue", failures=0.3)
    place, task = export(dataset)[-1], dataset[-1]
    zipfile.ZipFile(place / "environment/server/dataset.zip").extractall(tmp_path / "alone")
    require_same(paracosm.open_dataset(tmp_path / "alone"), task)
    assert not re.search("COPY|ADD", (place / "environment/Dockerfile").read_text())
    assert not re.search("volumes|ports", (place / "environment/docker-compose.yaml").read_text())
    assert (place / "instruction.md").read_text("utf-8").startswith(f"<!-- canary: {dataset.manifest['canary']} -->\n")
    assert os.access(place / "tests/test.sh", os.X_OK)


def test_no_image_installs_paracosm_by_name_or_names_a_host(export):
    server = export(stored("own"))[0] / "environment/server"
    needed, built = (server / "requirements.txt").read_text(), (server / "Dockerfile").read_text()
    assert {"numba", "mcp"} <= {*re.findall(r"^\w+", needed, re.M)} and not re.search("paracosm|ray|://", needed)
    assert re.findall("pip install.*", built) == ["pip install --no-cache-dir -r /opt/requirements.txt"]
    assert re.match(r"FROM python:3\.\d+-slim\n", built)


def test_an_earlier_export_goes_whole_and_a_users_files_stay(export):
    first, second, *_ = export(stored("own"))
    with pytest.raises(paracosm.ParacosmError, match="pass --overwrite"):
        export(stored("jobs"))
    (first / "tests/mine.py").write_text("mine")
    places = export(stored("jobs"), overwrite=True)
    assert len(places) == len(stored("jobs")) + 1 and not second.exists()
    assert [path.name for path in first.rglob("*") if path.is_file()] == ["mine.py"]


@pytest.mark.parametrize("name", ["task.toml", "environment/server/Dockerfile", "SHA256SUMS"])
def test_an_edited_file_is_never_replaced(export, name):
    path = export(stored("own"))[-1] / name
    path.write_bytes(edited := path.read_bytes() + b"\xff")
    with pytest.raises(paracosm.ParacosmError, match="edited since"):
        export(stored("own"), overwrite=True)
    assert path.read_bytes() == edited


def test_a_task_that_needs_a_python_callable_is_refused(export, tmp_path):
    with pytest.raises(paracosm.ParacosmError, match="needs the external tool seal"):
        export(paracosm.open_dataset(trajectories.sealed().path))
    assert not (tmp_path / "out").exists()
