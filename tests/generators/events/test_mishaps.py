"""Races and lost replies, as an agent meets them."""

import pickle
from collections import Counter

import pytest

import paracosm
from paracosm import Call
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import faults_in
from tests.support.worlds import world_of

BRANCHES = ["applied", "dropped", "taken", "released"]


def of_branch(dataset, branch, intent=None):
    return next(task for task in dataset if task.events[0].branch == branch and intent in (None, task.intent))


def played(task, calls):
    episode = task.start()
    return episode, [episode.call(call.name, call.arguments) for call in calls]


def first_failure(task):
    return next(at for at, result in enumerate(played(task, task.solution)[1]) if not result.ok)


def test_solutions_score_and_rivals_do_not(eventful):
    names = set()
    for task in eventful:
        episode, results = played(task, task.solution)
        assert episode.score().reward == 1
        assert [result.ok for result in results].count(False) == len(episode.happened) == 1
        assert not task.start().happened
        assert played(task, task.rivals[0].calls)[0].score().reward == 0
        names |= {(task.events[0].branch, rival.name) for rival in task.rivals}
    assert names == {
        ("applied", "blind retry"),
        ("dropped", "never retrying"),
        ("taken", "blind retry"),
        ("taken", "ignoring the conflict"),
        ("released", "next best without looking"),
        ("released", "ignoring the conflict"),
    }
    assert not faults_in(eventful)


def test_a_reply_is_lost_only_where_a_retry_harms_and_one_look_tells(eventful):
    assert {(task.events[0].kind, task.intent) for task in eventful} == {
        ("lost_reply", "pay"),
        ("race", "hire_cheapest"),
    }


@pytest.mark.parametrize(("branch", "payments"), [("applied", 1), ("dropped", 0)])
def test_the_branch_decides_whether_the_write_stands(eventful, branch, payments):
    task = of_branch(eventful, branch)
    episode, _ = played(task, task.solution[: first_failure(task) + 1])
    assert len(episode.changes()) == payments


def test_the_winner_of_a_race_is_neither_a_stray_nor_credit(eventful):
    task = of_branch(eventful, "taken")
    at = first_failure(task)
    episode, _ = played(task, task.solution[: at + 1])
    assert episode.query("len(Hire)") == 1
    assert (episode.changes(), episode.score().credit) == ([], 0)
    assert "is taken" in episode.call("hire_studio", task.solution[at].arguments).text
    assert task.solution[-1] != task.unstaged.solution[-1]  # The answer is the price of the next best.


@pytest.mark.parametrize("branch", BRANCHES)
def test_a_mishap_is_no_refusal_and_waits_for_a_call_that_would_go_through(eventful, branch):
    task = of_branch(eventful, branch)
    write = task.solution[first_failure(task)]
    refused = [Call(write.name, write.arguments | {"band": "No such band"})] * task.max_refusals
    assert not played(task, refused)[0].happened
    assert played(task, refused + task.solution)[0].score().reward == 1
    assert played(task, [*refused, refused[0], *task.solution])[0].truncated


def test_a_forbidden_call_is_not_forgiven_by_getting_lost(eventful):
    task = of_branch(eventful, "dropped")
    barred = task.universe.query("first(each for each in Band if each.is_barred)")
    episode, results = played(task, [Call("take_payment", {"band": barred, "amount": 5}), *task.unstaged.solution])
    assert results[0].ok
    assert episode.score().reward == 0


def test_earlier_writes_outlast_a_lost_race(eventful):
    task = of_branch(eventful, "taken")
    band = task.solution[0].arguments["band"]
    up, down = (Call("add_credit", {"band": band, "amount": amount}) for amount in (1, -1))
    assert played(task, [up, *task.solution])[0].score().reasons == [
        "something else changed: a Band.credit was changed"
    ]
    assert played(task, [up, *task.solution[:-1], down, task.solution[-1]])[0].score().reward == 1


def test_the_other_party_loses_if_it_would_change_what_the_agent_has_done():
    source = (TEST_WORLDS / "studios.world").read_text()
    source += (
        "\ntool hire_today(band: Band, studio: Studio):\n    return create Hire(band=band, studio=studio, day=today)\n"
    )
    dataset = paracosm.generate(world_of(source), 12, kinds="action", events=1, size=20, workers=1)
    task = of_branch(dataset, "taken")
    at = first_failure(task)
    early = Call("hire_today", {name: task.solution[at].arguments[name] for name in ("band", "studio")})
    episode, results = played(task, [early, *task.solution[: at + 1]])
    assert f'"{episode.query("only(Hire)")}"' == results[0].text
    assert "came to nothing" in episode.happened[0]


@pytest.mark.parametrize("branch", BRANCHES)
def test_look_ups_forks_pickles_resets_and_batches_change_nothing(eventful, branch):
    task = of_branch(eventful, branch)
    whole, expected = played(task, task.solution)
    look_up = ("free_studios", {"day": "2030-01-01"})
    for copy in (lambda each: each.fork(), lambda each: pickle.loads(pickle.dumps(each))):
        episode, results = task.start(), []
        for call in task.solution:
            assert episode.call(*look_up).ok
            left, episode = episode, copy(episode)
            before = left.changes(), left.happened
            results.append(episode.call(call.name, call.arguments))
            assert (left.changes(), left.happened) == before
        assert (results, episode.score(), episode.happened) == (expected, whole.score(), whole.happened)
    whole.reset()
    assert (whole.happened, whole.query("len(Hire)")) == ([], 0)
    batch = [whole, task.start()]
    for call, result in zip(task.solution, expected, strict=True):
        assert [*paracosm.call_many(batch, [call.name] * 2, [call.arguments] * 2)] == [result] * 2
    assert [score.reward for score in paracosm.score_many(batch)] == [1, 1]


def test_staging_keeps_the_event(eventful):
    staged = paracosm.open_dataset(eventful.path, tools="catalogue", failures=0.5)
    for task, flat in zip(staged, eventful, strict=True):
        episode, _ = played(task, task.solution)
        assert (episode.score().reward, task.events) == (1, flat.events)
        assert episode.happened == played(flat, flat.solution)[0].happened
        assert [played(task, rival.calls)[0].score().reward for rival in task.rivals] == [0] * len(flat.rivals)


def test_nothing_that_the_agent_is_given_tells_of_the_event(eventful):
    for task in eventful:
        plain = task.unstaged
        assert (task.system, task.prompt, task.tools, plain.events) == (plain.system, plain.prompt, plain.tools, [])


def test_a_job_may_lose_the_reply_to_any_of_its_calls():
    source = (TEST_WORLDS / "overdue.world").read_text()
    source = source.replace(
        "    loan.notices += 1\n", "    loan.notices += 1\n    create Notice(loan=loan, fine=fine)\n"
    )
    source += "\nentity Notice:\n    loan: Loan\n    fine: money\n"
    source += "\ntool list_notices():\n    return [each{loan, fine} for each in Notice]\n"
    source = source.replace(
        "    goal sent:", "    goal noted: any(each.loan == loan for each in Notice)\n    goal sent:"
    )
    dataset = paracosm.generate(world_of(source), 8, kinds="job", level="1-2", events=1, size=60, workers=1)
    assert len({task.events[0].details["occurrence"] for task in dataset}) > 1
    assert all(task.events[0].step in {step.id for step in task.steps} for task in dataset)
    assert all(len(task.rivals) > 1 for task in dataset)
    assert not faults_in(dataset)


@pytest.mark.slow
def test_workflows_and_conversations_have_events():
    kinds = "workflow=3,conversation=1"
    dataset = paracosm.generate(["calendar", "travel"], 24, kinds=kinds, hops=0, steps=2, level=1, events=1, workers=1)
    found = Counter((task.kind, task.events[0].kind) for task in dataset)
    assert found.keys() == {("workflow", "race"), ("workflow", "lost_reply"), ("conversation", "lost_reply")}
    assert not faults_in(dataset)
    talk = next(task for task in dataset if task.kind == "conversation")
    episode = talk.start()
    for call in talk.solution:
        episode = pickle.loads(pickle.dumps(episode))
        episode.call(call.name, call.arguments)
    assert episode.finished
    assert episode.score().reward == 1


def test_a_race_keeps_the_rows_of_the_task_s_own_setup():
    source = (TEST_WORLDS / "studios.world").read_text()
    planting = '    setup:\n        create Studio(name="Pop-up Hall", places=9, price=draw.money(20.00, 30.00))\n'
    source = source.replace('    ask "Hire the cheapest', planting + '    ask "Hire the cheapest')
    dataset = paracosm.generate(world_of(source), 12, kinds="action", events=1, size=20, workers=1)
    task = of_branch(dataset, "taken")
    episode, _ = played(task, task.solution)
    assert (episode.query("len(Studio)"), episode.score().reward) == (9, 1)
    assert [change.entity for change in episode.changes()] == ["Hire"]
    assert not faults_in(dataset)
