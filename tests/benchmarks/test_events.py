"""benchmarks/events.py: its classifier finds a branch that shows, and the events' own don't."""

import sys

from tests.support.paths import ROOT

sys.path.append(str(ROOT / "benchmarks"))

from events import accuracy, sample_of, seen_beforehand


def test_a_branch_is_guessed_only_if_something_tells_it(eventful):
    samples = [*map(sample_of, eventful)]
    found = accuracy(samples)
    assert found["low"] < found["chance"] == 0.5
    told = [each._replace(features=each.features | {"#length": len(each.branch) * 10**6}) for each in samples]
    assert accuracy([each for each in told if each.kind == "race"])["value"] > 0.9


def test_it_reads_up_to_the_event_and_no_further(eventful):
    task = next(task for task in eventful if task.events[0].branch == "taken")
    seen = seen_beforehand(task)
    assert seen.endswith(task.events[0].details["message"])
    assert seen.count("hire_studio {") == 1
