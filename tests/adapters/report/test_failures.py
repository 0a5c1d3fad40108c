"""Which call and argument a failure is put down to. The machine, not the order of the calls, decides."""

import json
import random

import pytest

import paracosm
from paracosm.adapters.report.selection import read_rollouts
from tests.adapters.report.test_report import line, solved
from tests.support import trajectories
from tests.support.paths import ROOT


@pytest.fixture
def read(tmp_path):
    def rollouts(dataset, *lines):
        (tmp_path / "rollouts.jsonl").write_text("".join(lines))
        shown = read_rollouts(dataset, tmp_path / "rollouts.jsonl").shown
        return sorted((each for listed in shown.values() for each in listed), key=lambda each: each.line)

    return rollouts


def writes_of(task):
    tools = task.universe.world.program.tools
    return [at for at, call in enumerate(task.solution) if call.name in tools and tools[call.name].writes]


def test_harmless_differences_are_passed_over_for_the_one_that_matters(read):
    index = trajectories.job_index(4)
    job = trajectories.jobs()[index]
    calls, writes = solved(job), writes_of(job)
    left_out = writes[len(writes) // 2]
    # It wastes calls up to the cap, looks nothing up, and goes backwards.
    work = [calls[at] for at in reversed(writes) if at != left_out]
    waste = [calls[0]] * (job.max_calls - len(work) - 1)
    (rollout,) = read(trajectories.jobs(), line(index, [*waste, *work, calls[-1]]))
    assert rollout.rows[rollout.explanation.row][:2] == (left_out, None)
    assert rollout.explanation.mistake == f"left out {calls[left_out][0]}"


def test_spelling_is_no_difference_and_a_mistake_before_a_limit_is_kept(read):
    *before, (name, arguments), finish = solved(trajectories.task())
    respelled = json.dumps(dict(reversed(arguments.items())) | {"nights": str(arguments["nights"])})
    right, wrong = read(
        trajectories.dataset(),
        line(trajectories.index(), [*before, (name, respelled), finish], ending="context"),
        line(trajectories.index(), [*before, (name, arguments | {"nights": arguments["nights"] + 1})], ending="tokens"),
    )
    assert not right.explanation and [call.key for call in right.run.calls] == [c.key for c in right.solution.calls]
    why = wrong.explanation
    assert (why.cause, why.row, why.arguments) == ("reached the limit on tokens", len(before), ["nights"])
    assert why.detail == "before that, it gave book_stay's `nights` another value"


def released():
    return paracosm.open_dataset(ROOT / "tests/released/format-1/workflows")


@pytest.mark.slow
@pytest.mark.parametrize("make", [trajectories.varied, trajectories.conversations, trajectories.eventful, released])
def test_any_garbled_solution_is_lined_up_whole_and_explained(read, make):
    dataset, rng, lines = make(), random.Random(0), []
    for index in range(min(len(dataset), 12)):
        calls = solved(dataset[index])
        odd = [*calls, ("finish", "[1]"), ("say", {"text": [1]}), (calls[0][0], dict.fromkeys(calls[0][1], "x"))]
        lines += [line(index, rng.choices(odd, k=rng.randrange(2 * len(calls)))) for _ in range(3)]
    failures = [each for each in read(dataset, *lines) if each.explanation]
    assert len(failures) > len(lines) / 2
    for each in failures:
        assert [row.rollout for row in each.rows if row.rollout is not None] == [*range(len(each.run.calls))]
        assert sorted(row.solution for row in each.rows if row.solution is not None) == [
            *range(len(each.solution.calls))
        ]
        assert each.explanation.row in range(len(each.rows))
