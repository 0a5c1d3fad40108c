"""Naming what a failed episode of a job did."""

import pytest

import paracosm
from paracosm import Call, RivalMatch
from tests.support import trajectories

WRITES = ("send_bundle", "write_letter")


def match(task, calls):
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return paracosm.match_rivals(episode)


def writes(calls):
    return {(call.name, call.arguments["bundle"]) for call in calls if call.name in WRITES}


@pytest.mark.parametrize("level", range(1, 6))
def test_the_same_writes_match_in_any_order_and_any_words(level):
    job = trajectories.jobs()[trajectories.job_index(level)]
    right = writes(job.solution)
    for rival in job.rivals:
        own = writes(rival.calls)
        calls = [Call(name, {"bundle": row} | ({"body": "Hi"} if name == WRITES[1] else {})) for name, row in own]
        found = match(job, sorted(calls, key=str))
        assert found.rivals == [each.name for each in job.rivals if own and writes(each.calls) == own]
        assert {*found.missed} == {row for _, row in right - own}
        assert {*found.needless} == {row for _, row in own} - {row for _, row in right}


def test_idling_is_a_false_claim_only_with_the_claim():
    job, right, _ = trajectories.job_trajectories(3)
    assert match(job, [Call("finish", {})]).rivals == [] and match(job, right.calls[-1:]).rivals == ["false_claim"]


def test_a_right_state_and_other_kinds_match_nothing():
    for task in trajectories.jobs():
        assert match(task, task.solution[:-1]) == RivalMatch([], [], [])
    with pytest.raises(paracosm.ParacosmError, match="takes an episode"):
        paracosm.match_rivals(task)


def test_staging_makes_no_difference():
    job = paracosm.open_dataset(trajectories.jobs().path, tools="catalogue", failures=0.5)[trajectories.job_index(3)]
    assert all(rival.name in match(job, rival.calls).rivals for rival in job.rivals)


def test_a_rival_can_be_played_whose_report_needs_more_look_ups_than_a_solution_may_make():
    tasks = paracosm.generate("harbour", 12, kinds="job", level=5, workers=1)
    largest = [task for task in tasks if task.plan.job.records > 100]
    assert largest
    for task in largest:
        assert "every_row" in match(task, next(each.calls for each in task.rivals if each.name == "every_row")).rivals
