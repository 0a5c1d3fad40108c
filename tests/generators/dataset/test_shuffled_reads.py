"""Tasks read in any order are the same, and each shard is decoded once, though few fit in memory."""

import os
import random

import pytest

import paracosm
from paracosm.generators.dataset import reader, shard_cache, spill_file
from tests.support.paths import TEST_WORLDS


@pytest.fixture(scope="module")
def made():
    options = {"size": 60, "hops": "0-1", "environments": 5, "workers": 1}
    return paracosm.generate(TEST_WORLDS / "locker.world", 200, **options)


@pytest.fixture
def decoded(monkeypatch):
    shards, read = [], reader.ShardReader
    monkeypatch.setattr(shard_cache, "MAX_BYTES", 1)
    monkeypatch.setattr(reader, "ShardReader", lambda dataset, at: shards.append(at) or read(dataset, at))
    return shards


def played(task):
    episode = task.start()
    replies = [episode.call(call.name, call.arguments).text for call in task.solution]
    return task.id, task.prompt, task.system, task.environment, task.universe.world.omitted, replies, episode.score()


def shuffled(dataset, describe=played):
    order = random.Random(0).sample(range(len(dataset)), len(dataset))
    return [found for _, found in sorted((at, describe(dataset[at])) for at in order)]


@pytest.mark.parametrize("largest_copy", [0, 2**22], ids=["mapped", "copied"])
def test_each_shard_is_decoded_once(made, decoded, monkeypatch, largest_copy):
    monkeypatch.setattr(spill_file, "_LARGEST_COPY", largest_copy)
    found = shuffled(paracosm.open_dataset(made.path))
    assert sorted(decoded) == [0, 1, 2, 3, 4]
    assert found == [*map(played, made)]


def test_tasks_that_are_held_share_their_universes(made, decoded):
    tasks = shuffled(paracosm.open_dataset(made.path), lambda task: task)
    assert len({task.universe.store for task in tasks}) == made.described.statistics.universes


def test_reading_in_order_needs_no_file(made, decoded, monkeypatch):
    monkeypatch.setattr(shard_cache, "SpillFile", None)
    assert len(paracosm.open_dataset(made.path)[:]) == 200


def test_without_room_shards_are_decoded_again(made, decoded, monkeypatch):
    monkeypatch.setattr(spill_file, "MAX_BYTES", 0)
    dataset = paracosm.open_dataset(made.path)
    found = [dataset[at].id for at in (0, 199, 1, 198)]
    assert decoded == [0, 4, 0, 4]
    assert found == [made[at].id for at in (0, 199, 1, 198)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_file_alone(made, decoded):
    dataset, expected = paracosm.open_dataset(made.path), [*map(played, made)]
    _ = dataset[0], dataset[50]
    waits, go = os.pipe()
    if not (child := os.fork()):
        try:
            os.read(waits, 1)
            _ = dataset[199], dataset[150]
            os._exit(shuffled(dataset) != expected)
        finally:
            os._exit(2)
    before = shuffled(dataset)
    os.write(go, b".")
    assert os.waitpid(child, 0)[1] == 0
    assert before == shuffled(dataset) == expected
