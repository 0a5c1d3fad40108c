"""What users stored with a release opens and scores the same. Nothing under tests/released/ may ever be rewritten."""

import json
from pathlib import Path

import pytest

import paracosm
from paracosm.generators.dataset import manifest, verification
from paracosm.generators.lint import world_check

RELEASED = Path(__file__).parent / "released"
DATASETS = sorted(path.parent for path in RELEASED.glob("*/*/manifest.json"))
WORLDS = sorted(RELEASED.glob("*/*.world"))


def name_of(path):
    return str(path.relative_to(RELEASED))


def records_of(folder):
    return [json.loads(line) for line in folder.with_suffix(".jsonl").read_text(encoding="utf-8").splitlines()]


def replay(episode, calls):
    results = [episode.call(call["name"], call["arguments"]) for call in calls]
    assert [result.text if result.ok else None for result in results] == [call["reply"] for call in calls]


def test_every_format_so_far_is_kept():
    assert {paracosm.open_dataset(folder).manifest["format"] for folder in DATASETS} == {*range(1, manifest.FORMAT + 1)}
    assert len(WORLDS) == manifest.FORMAT


@pytest.mark.parametrize("folder", DATASETS, ids=name_of)
def test_a_dataset_gives_the_same_tasks_replies_and_scores(folder):
    dataset = paracosm.open_dataset(folder)
    for task, record in zip(dataset, records_of(folder), strict=True):
        assert (task.id, task.prompt, task.system) == (record["id"], record["prompt"], record["system"])
        assert [tool["name"] for tool in task.tools] == record["tools"]
        for rollout in record["rollouts"]:
            replay(episode := task.start(), rollout["calls"])
            assert (episode.score().reward, episode.score().rubric) == (rollout["reward"], rollout["rubric"])
    assert [fault for _, faults in verification.verify(dataset) for fault in faults] == []


@pytest.mark.parametrize("path", WORLDS, ids=name_of)
def test_a_world_file_still_checks_reads_its_tables_and_gives_the_same_replies(path):
    world = paracosm.load(path)
    assert world_check.check(world).ok
    universe, stored = world.read(path.with_name("tables")), paracosm.open_dataset(path.with_name("own"))
    pairs = zip(stored, records_of(stored.path), strict=True)
    here = [record for task, record in pairs if task.universe.today == universe.today]
    assert here
    for record in here:
        calls = [call for call in record["rollouts"][0]["calls"] if call["name"] not in ("ask_user", "finish")]
        replay(universe.start(), calls)
