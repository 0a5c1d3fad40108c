"""The columns that format 2 added, and folders of format 1."""

import json
import shutil

import pyarrow as pa
import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.generators.dataset import verification
from tests.generators.dataset.test_edited import RELEASED, TASKS, column, rehash
from tests.support.worlds import files

WORLD = RELEASED.with_name("bikes.world")
REQUEST = {"tasks": 12, "size": 60, "workers": 1}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return paracosm.generate(WORLD, out=tmp_path_factory.mktemp("fresh"), **REQUEST)


def edited(dataset, folder, **cells):
    shutil.copytree(dataset.path, folder)
    for name, value in cells.items():
        column(name, value)(min(folder.glob(TASKS)))
    rehash(folder)
    return paracosm.open_dataset(folder)


def test_format_1_is_read_with_the_new_columns_empty(fresh):
    old = paracosm.open_dataset(RELEASED)
    assert (old.manifest["format"], fresh.manifest["format"]) == (1, 2)
    assert set(old.reader(0).tasks.column_names) == set(fresh.reader(0).tasks.column_names)
    assert old.reader(0).tasks["level"].type == fresh.reader(0).tasks["level"].type == pa.int8()
    assert {(task.universe.setup, task.level, task.stored_plan) for task in [*old, *fresh]} == {("", None, "")}


@pytest.mark.parametrize("is_finished", [True, False])
def test_format_1_is_not_resumed(fresh, tmp_path, is_finished):
    out = shutil.copytree(RELEASED, tmp_path / "old")
    if not is_finished:
        described = json.loads((out / "manifest.json").read_text())
        (out / ".partial").mkdir()
        (out / ".partial/request.json").write_text(json.dumps({key: described[key] for key in ("worlds", "options")}))
        for name in ("manifest.json", "README.md"):
            (out / name).unlink()
        shutil.rmtree(out / "world")
    before = files(out)
    with pytest.raises(ParacosmError, match="was begun in format 1"):
        paracosm.generate(WORLD, out=out, resume=True, **REQUEST)
    assert files(out) == before
    assert files(paracosm.generate(WORLD, out=out, resume=True, overwrite=True, **REQUEST).path) == files(fresh.path)


def test_a_task_has_its_stored_level_and_plan(fresh, tmp_path):
    task = edited(fresh, tmp_path / "copy", level=3, plan="{}")[0]
    assert (task.level, task.stored_plan) == (3, "{}")


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"setup": '{"Boat":[]}'}, "setup is damaged"), ({"setup": None}, "an empty cell"), ({"level": 6}, "in `level`")],
)
def test_damage_to_the_new_columns_is_named(fresh, tmp_path, cells, message):
    with pytest.raises(ParacosmError, match=f"tasks.parquet .*{message}"):
        edited(fresh, tmp_path / "copy", **cells)[0]


def test_verify_reports_a_damaged_setup(fresh, tmp_path):
    faults = [fault for _, found in verification.verify(edited(fresh, tmp_path / "copy", setup="{")) for fault in found]
    assert [fault.check for fault in faults] == ["readable"] * len(fresh)
