"""Datasets: their options, their files, and what happens when either is wrong."""

import json
import pickle
import shutil
from collections import Counter

import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.generators.dataset import verification
from tests.support.tasks import boxes
from tests.support.worlds import files, world_of


def small(out=None, tasks=20, **options):
    return paracosm.generate("harbour", tasks, out=out, **{"kinds": "action", "hops": 0, "size": 40} | options)


def test_one_worker_and_two_write_the_same_bytes(tmp_path):
    for workers in (1, 2):
        dataset = paracosm.generate("harbour", 5_200, out=tmp_path / str(workers), workers=workers)
    assert len(dataset.manifest["shards"]) > 1
    assert files(tmp_path / "1") == files(tmp_path / "2")
    assert [task.id for task in dataset] == [dataset[at].id for at in range(len(dataset))]
    assert len({task.id for task in dataset}) == 5_200


def test_seeds_and_splits_share_no_universe():
    seen = []
    for seed, split in [
        (0, "train"),
        (1, "train"),
        (-1, "train"),
        (2**70, "train"),
        (0, "test"),
        (1, "1train"),
        (11, "train"),
    ]:
        dataset = small(tasks=6, universes=3, seed=seed, split=split)
        seen += {tuple(task.universe.query("Person")) for task in dataset}
    assert len(seen) == len(set(seen)) == 21


def test_every_stored_task_passes_verify(harbour, office):
    for dataset in (harbour, office):
        assert list(verification.verify(paracosm.open_dataset(dataset.path))) == [(len(dataset), [])]


def test_quotas_are_met_exactly():
    dataset = paracosm.generate("harbour", 160, kinds="action=3,refusal=1", hops={1: 1, 3: 3})
    wanted = {("action", 1): 30, ("action", 3): 90, ("refusal", 1): 10, ("refusal", 3): 30}
    assert Counter((task.kind, task.hops) for task in dataset) == wanted
    assert dataset.manifest["statistics"]["tasks"] == {"action": {1: 30, 3: 90}, "refusal": {1: 10, 3: 30}}


def test_no_universe_repeats_a_task(harbour):
    assert len({(id(task.universe), task.prompt, task.withheld) for task in list(harbour)}) == len(harbour)


def test_an_unmet_quota_says_why_and_leaves_nothing(tmp_path):
    with pytest.raises(ParacosmError, match=r"(?s)more refusal tasks of 0 hops could not be made.*dropped because.*\d"):
        small(tmp_path / "out", 500, kinds="refusal", size=200, universes=1)
    assert not (tmp_path / "out").exists()


def test_a_kind_that_the_world_lacks_is_an_error():
    with pytest.raises(ParacosmError, match="gives no refusal tasks"):
        paracosm.generate(boxes(""), 5, kinds="refusal")


@pytest.mark.parametrize(
    "options",
    [
        *({"tasks": value} for value in (0, -1, 1.5, "many", 10**10)),
        *({"hops": value} for value in (-1, 99, "3-1", "x", "", [], "1=0")),
        *({"kinds": value} for value in ("acton", "", "action=0", "action=x", 3)),
        *({"size": value} for value in (0, 10**9)),
        *({"split": value} for value in ("", "../up")),
        *({"universes": value} for value in (0, 21)),
        *({"workers": value} for value in (0, 10**6, "two")),
        {"seed": "x"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options, tmp_path):
    with pytest.raises(ParacosmError, match=next(iter(options))):
        small(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_dataset_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path):
    small(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = files(tmp_path)
    with pytest.raises(ParacosmError, match="already holds a dataset"):
        small(tmp_path, seed=1)

    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small(tmp_path, seed=1, overwrite=True, progress=interrupt)
    assert files(tmp_path).items() > before.items() and len(list(paracosm.open_dataset(tmp_path))) == 20
    assert len(small(tmp_path, 7, overwrite=True)) == 7
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json", "world"])
def test_other_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(ParacosmError):
            small(out, overwrite=True)
    assert files(tmp_path) == {name: b"mine"}


def test_own_data_is_the_one_universe(tmp_path):
    world = paracosm.load("harbour")
    world.populate(seed=5, size=60).write(tmp_path / "tables")
    universe = world.read(tmp_path / "tables")
    paracosm.generate(universe, 30, out=tmp_path / "out")
    dataset = paracosm.open_dataset(tmp_path / "out")
    assert repr(dataset[0].universe.state()) == repr(dataset[-1].universe.state()) == repr(universe.state())
    assert list(verification.verify(dataset)) == [(30, [])]


def test_a_dataset_stands_alone(harbour, tmp_path):
    moved = pickle.loads(pickle.dumps(paracosm.open_dataset(shutil.copytree(harbour.path, tmp_path / "moved"))))
    assert [(task.system, task.prompt, task.solution) for task in moved[-3:]] == [
        (task.system, task.prompt, task.solution) for task in harbour[-3:]
    ]
    with pytest.raises(IndexError):
        moved[len(moved)]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def edit(change):
    def damage(path):
        manifest = json.loads(path.read_text())
        change(manifest)
        path.write_text(json.dumps(manifest))

    return damage


DAMAGE = {
    "no manifest": ("manifest.json", lambda path: path.unlink()),
    "half a manifest": ("manifest.json", halve),
    "a later format": ("manifest.json", edit(lambda manifest: manifest.update(format=999))),
    "a shard unlisted": ("manifest.json", edit(lambda manifest: manifest["shards"].pop())),
    "a wrong count": ("manifest.json", edit(lambda manifest: manifest["shards"][0].update(tasks=5))),
    "a file unlisted": ("shards/*/shard.json", edit(lambda contents: contents["files"].popitem())),
    "a source unlisted": ("manifest.json", edit(lambda manifest: manifest["sources"].pop("harbour.world"))),
    "a file outside": ("manifest.json", edit(lambda manifest: manifest["sources"].update({"../../x": ""}))),
    "no shard": ("shards/*", shutil.rmtree),
    "half the tasks": ("shards/*/tasks.parquet", halve),
    "a bit in a table": ("shards/*/tables/Stay.parquet", flip),
    "no table": ("shards/*/tables/Ship.parquet", lambda path: path.unlink()),
    "no source": ("world/town.world", lambda path: path.unlink()),
    "an edited world": ("world/harbour.world", flip),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_dataset_never_reads_as_whole(harbour, tmp_path, name):
    part, damage = DAMAGE[name]
    damage(*shutil.copytree(harbour.path, tmp_path / "copy").glob(part))
    with pytest.raises(ParacosmError):
        dataset = paracosm.open_dataset(tmp_path / "copy")
        # Only damage that leaves the sizes alone may wait until the file is read.
        assert not name.startswith(("no ", "half "))
        list(dataset)


def test_other_worlds_and_options_give_other_ids():
    runs = [("town", 1), ("town", 2), ("company", 1)]
    assert len({paracosm.generate(world, 5, hops=hops)[0].id for world, hops in runs}) == 3


def test_a_world_in_which_no_field_has_a_phrase_gives_tasks():
    world = world_of(
        """
        entity Lamp:
            key code: id "L-{4}"
            is_on: bool = False
        tool switch_on(lamp: Lamp):
            lamp.is_on = True
        data lamps:
            for _ in range(30):
                create Lamp()
        intent light:
            given lamp: Lamp
            ask "Switch on {lamp}."
            solve:
                switch_on(lamp)
            goal lit: lamp.is_on
        """
    )
    assert {task.solution[0].name for task in paracosm.generate(world, 5, workers=1)} == {"switch_on"}
