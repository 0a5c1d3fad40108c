"""A dataset that was edited by hand, hashes and all, gives an error that names the file."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.generators.dataset.manifest import digest, is_as_sealed
from tests.support.paths import ROOT

RELEASED = ROOT / "tests/released/format-1/own"


def rehash(folder):
    described = json.loads((folder / "manifest.json").read_text())
    described["sources"] = {name: digest((folder / "world" / name).read_bytes()) for name in described["sources"]}
    for shard in described["shards"]:
        path = folder / "shards" / shard["name"] / "shard.json"
        contents = json.loads(path.read_text())
        contents["files"] = {name: digest((path.parent / name).read_bytes()) for name in contents["files"]}
        path.write_text(json.dumps(contents))
        shard |= {"sha256": digest(path.read_bytes()), "bytes": 1}
    (folder / "manifest.json").write_text(json.dumps(described))


def table(change):
    return lambda path: pq.write_table(change(pq.read_table(path)), path)


def column(name, value, type_=None):
    def change(rows):
        cells = pa.array([value] * len(rows), type_ or rows[name].type)
        return rows.set_column(rows.column_names.index(name), name, cells)

    return table(change)


def fields(change):
    def edit(path):
        change(value := json.loads(path.read_text()))
        path.write_text(json.dumps(value))

    return edit


TASKS, UNIVERSES, BIKES = "shards/*/tasks.parquet", "shards/*/universes.parquet", "shards/*/tables/Bike.parquet"
EDITS = [
    (TASKS, column("universe", 7), "has 7 in `universe`"),
    (TASKS, column("universe", -1), "has -1 in `universe`"),
    (TASKS, column("intent", "nope"), "the intent `nope`"),
    (TASKS, column("kind", "chore"), "the kind `chore`"),
    (TASKS, column("prompt", None), "an empty cell in `prompt`"),
    (TASKS, column("hops", 1.5, pa.float64()), "double in `hops`"),
    (TASKS, column("solution", "{"), "can't be read .JSONDecodeError"),
    (TASKS, column("solution", "[]"), "should end with a call"),
    (TASKS, column("solution", '[{"name": "finish", "arguments": 1}]'), "an object of arguments"),
    (TASKS, column("graph", '{"steps": 1}'), "can't be read"),
    (TASKS, table(lambda rows: rows.drop_columns("givens")), "one column `givens`"),
    (TASKS, table(lambda rows: rows.slice(1)), "tasks, not"),
    (TASKS, lambda path: path.write_text("id,kind"), "isn't readable Parquet"),
    (UNIVERSES, column("today", 10**15), "in `today`"),
    (UNIVERSES, column("Bike.rows", 10**6), "universes.parquet counts"),
    (BIKES, table(lambda rows: rows.slice(1)), "Bike.parquet holds"),
    (BIKES, column("code", "same"), "a bad row, number 2"),
    (BIKES, column("code", 1, pa.int8()), "int8 in `code`"),
    ("shards/*/shard.json", fields(lambda it: it["files"].pop("tables/Bike.parquet")), "doesn't list tables/Bike"),
    ("shards/*/shard.json", fields(lambda it: it["briefing"].update(endings={})), "can't be read"),
    ("manifest.json", fields(lambda it: it["options"].pop("own_data")), "lack own_data"),
    ("manifest.json", fields(lambda it: it["shards"][0].update(universes=9)), "universes, not 9"),
    ("manifest.json", fields(lambda it: it["statistics"].update(tasks={})), "statistics don't add up"),
    ("world/bikes.world", lambda path: path.write_bytes(b"\xff"), "bikes.world isn't UTF-8"),
]


@pytest.mark.parametrize(("part", "edit", "message"), EDITS, ids=[each[2] for each in EDITS])
def test_an_edit_that_breaks_a_dataset_is_named(tmp_path, part, edit, message):
    folder = shutil.copytree(RELEASED, tmp_path / "copy")
    edit(min(folder.glob(part)))
    rehash(folder)
    with pytest.raises(ParacosmError, match=f"the dataset is damaged: .*{message}"):
        list(paracosm.open_dataset(folder))


def test_an_edit_that_breaks_nothing_is_read(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "copy")
    column("prompt", "Reworded.")(min(folder.glob(TASKS)))
    rehash(folder)
    assert {task.prompt for task in paracosm.open_dataset(folder)} == {"Reworded."}
    assert [is_as_sealed(min(each.glob("shards/*/shard.json")).read_bytes()) for each in (RELEASED, folder)] == [1, 0]
