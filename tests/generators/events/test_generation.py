"""The option `events`, and how events are stored."""

import json
import shutil
from collections import Counter
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm import ParacosmError
from tests.generators.dataset.test_edited import rehash
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import faults_in
from tests.support.worlds import files


@pytest.fixture(scope="module")
def studios():
    return paracosm.load(TEST_WORLDS / "studios.world")


def test_the_share_holds_and_kinds_and_branches_are_even(studios):
    dataset = paracosm.generate(studios, 350, kinds="action=5,refusal=2", events=0.4, universes=7, workers=1)
    assert Counter((task.kind, len(task.events)) for task in dataset) == {
        ("action", 1): 100,
        ("action", 0): 150,
        ("refusal", 0): 100,
    }
    assert dataset.manifest["statistics"]["events"] == {"lost_reply": 50, "race": 50}
    assert dataset.manifest["options"]["events"] == 0.4
    branches = Counter(event.branch for task in dataset for event in task.events)
    assert len(branches) == 4
    assert min(branches.values()) >= 15


def test_a_run_without_events_records_nothing_of_them(studios):
    dataset = paracosm.generate(studios, 10, events=0, workers=1)
    assert "events" not in dataset.manifest["options"]
    assert "events" not in dataset.reader(0).tasks.column_names
    assert [task.events for task in dataset] == [[]] * 10


def test_the_same_request_gives_the_same_files_and_no_other_resumes_it(studios, tmp_path):
    for name, workers in (("one", 1), ("two", 2)):
        paracosm.generate(studios, 20, out=tmp_path / name, events=0.5, workers=workers)
    assert files(tmp_path / "one") == files(tmp_path / "two")
    assert paracosm.generate(studios, 20, out=tmp_path / "one", events=0.5, resume=True).kept == 1
    with pytest.raises(ParacosmError, match=r"begun with events = 0\.5"):
        paracosm.generate(studios, 20, out=tmp_path / "one", resume=True)
    paracosm.generate(studios, 20, out=tmp_path / "plain")
    with pytest.raises(ParacosmError, match="begun with events = 0"):
        paracosm.generate(studios, 20, out=tmp_path / "plain", events=0.5, resume=True)


def test_a_stream_takes_the_option(studios):
    stream = paracosm.stream(studios, kinds="action", events=0.25)
    assert sum(len(task.events) for task in islice(stream, 100)) == 25
    stream.set(events=0)
    assert not any(task.events for task in islice(stream, 20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events": 30}, "events: it should be less than or equal to 1"),
        ({"events": float("nan")}, "events: it should be"),
        ({"events": 0.5, "kinds": "question,refusal"}, "events are for actions"),
        ({"events": 0.5, "hold_out": "pay,hire_cheapest"}, "gives no events in such tasks"),
    ],
)
def test_what_cannot_be_given_is_refused(studios, options, message):
    with pytest.raises(ParacosmError, match=message):
        paracosm.generate(studios, 10, workers=1, **options)


def edited(dataset, folder, change):
    shutil.copytree(dataset.path, folder)
    path = next(folder.glob("shards/*/tasks.parquet"))
    table = pq.read_table(path)
    events = [json.dumps([change(json.loads(each)[0])]) for each in table["events"].to_pylist()]
    pq.write_table(table.set_column(table.column_names.index("events"), "events", pa.array(events)), path)
    rehash(folder)
    return paracosm.open_dataset(folder)


OTHER = {"applied": "dropped", "dropped": "applied", "taken": "released", "released": "taken"}


@pytest.mark.parametrize(
    "change",
    [
        lambda event: event | {"branch": OTHER[event["branch"]]},
        lambda event: event | {"occurrence": 2},
        lambda event: event | {"tool": "add_credit"},
    ],
)
def test_verify_finds_an_event_that_does_not_fit_its_task(eventful, tmp_path, change):
    assert len(faults_in(edited(eventful, tmp_path / "copy", change))) == len(eventful)


@pytest.mark.parametrize(
    "change",
    [
        lambda event: event | {"kind": "storm"},
        lambda event: event | {"branch": "sideways"},
        lambda event: event | {"position": "1"},
        lambda event: event | {"rest": []},
        lambda event: event | {"look_ups": 3},
        lambda event: [event],
    ],
)
def test_a_damaged_event_is_named(eventful, tmp_path, change):
    with pytest.raises(ParacosmError, match=r"the dataset is damaged: .*tasks\.parquet has a task"):
        edited(eventful, tmp_path / "copy", change)[0]
