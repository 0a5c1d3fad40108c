"""What a generated job has: its level's sizes, English that decides it, and rivals that fail."""

import dataclasses
import json
import pickle
from collections import Counter
from itertools import islice

import pytest

import paracosm
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.verification import check_task
from paracosm.generators.routines.runner import Runner
from tests.generators.jobs import reader
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import faults_in

WORLD = TEST_WORLDS / "overdue.world"


def played(task, calls):
    episode = task.start()
    assert all(episode.call(call.name, call.arguments).ok for call in calls)
    return episode.score()


def all_text(task):
    return task.prompt + task.universe.setup


def test_an_agent_that_reads_only_the_english_scores(jobs):
    assert [(task.id, score.reasons) for task in jobs if (score := reader.solve(task)).reward != 1] == []


def test_each_level_has_its_numbers_of_records_and_clauses(jobs):
    wanted = {1: (3, 5, 1, 1), 2: (5, 12, 2, 3), 3: (12, 25, 3, 5), 4: (20, 40, 4, 6), 5: (40, 120, 5, 6)}
    assert Counter(task.level for task in jobs) == dict.fromkeys(wanted, 20)
    for task in jobs:
        fewest, most, simplest, hardest = wanted[task.level]
        rules = reader.read_procedure(task.start())[1]
        assert fewest <= task.universe.query("len(Loan)") <= most
        assert simplest <= len(rules) - 1 <= hardest
        assert ("returned" in rules) == (task.level >= 4)
        assert ("Unless more than" in task.prompt) == (task.level == 1)


def test_every_rival_goes_through_and_scores_nothing(jobs):
    # Few procedures have one setting changed twice, so one is sought.
    more = islice(paracosm.stream(TEST_WORLDS / "overdue.world", kinds="job", level=5, size=60), 500)
    tasks = [*jobs[:60], next(task for task in more if "superseded:" in task.evidence)]
    rewards = [(rival.name, played(task, rival.calls).reward) for task in tasks for rival in task.rivals]
    assert {reward for _, reward in rewards} == {0}
    of_clauses = {"dropped", "added", "boundary", "look_alike"}
    of_amendments = {"missed_amendment", "superseded", "not_started", "withdrawn", "unauthorised", "outsider"}
    others = {"first_page", "every_row", "ignored_policy", "false_claim"}
    assert {name.partition(":")[0] for name, _ in rewards} == of_clauses | of_amendments | others


def test_a_rival_applies_just_where_the_task_has_what_it_gets_wrong(jobs):
    for task in jobs[:40]:
        names = {rival.name for rival in task.rivals}
        assert ("first_page" in names) == (task.universe.query("len(Loan)") > 10)
        assert ("ignored_policy" in names) == ("declined" in task.solution[-1].arguments)


def test_the_order_of_planting_does_not_tell_which_records_need_work(jobs):
    firsts = []
    for task in jobs:
        codes, done = (
            task.universe.query("list(Loan)"),
            {each["row"] for each in task.solution[-1].arguments["outcomes"]},
        )
        firsts.append((codes[0] in done) - (codes[-1] in done))
    assert abs(sum(firsts)) < 20


def test_stored_jobs_verify_and_an_edited_one_does_not(jobs):
    assert faults_in(jobs) == []
    task = next(task for task in jobs if task.level == 3)
    runner = Runner(analysis_of(task.universe.world), {})
    evidence = json.loads(task.evidence)
    evidence["briefing"]["rivals"][0] |= {
        name: evidence["briefing"]["procedure"][name] for name in ("choices", "clauses")
    }
    assert check_task(runner, dataclasses.replace(task, evidence=json.dumps(evidence)))[0] == "rivals"
    assert check_task(runner, dataclasses.replace(task, solution=task.solution[1:]))
    assert check_task(runner, dataclasses.replace(task, prompt="Do something else."))


def test_a_job_survives_pickling(jobs):
    task = pickle.loads(pickle.dumps(jobs[0]))
    assert played(task, task.solution).reward == 1
    assert task.rivals == jobs[0].rivals


def test_workers_and_streams_give_the_same_jobs():
    options = {"kinds": "job", "level": "1-2", "size": 60}
    one, two = (paracosm.generate(WORLD, 8, universes=2, workers=count, **options) for count in (1, 2))
    assert [(task.id, task.prompt, task.solution) for task in one] == [(t.id, t.prompt, t.solution) for t in two]
    assert next(paracosm.stream(WORLD, **options)).level in (1, 2)


def test_a_clause_can_be_held_out():
    options = {"kinds": "job", "level": "2-4", "size": 60, "hold_out": "chase.child"}
    assert not any("is a child" in all_text(task) for task in paracosm.generate(WORLD, 20, **options))
    for task in paracosm.generate(WORLD, 20, held_out=True, **options):
        assert "child" in reader.read_procedure(task.start())[1]


def test_phrasings_can_be_held_out():
    options = {"kinds": "job", "level": 4, "size": 60, "hold_out_phrasings": 30}
    seen, unseen = (
        " ".join(map(all_text, paracosm.generate(WORLD, 10, held_out=side, **options))) for side in (False, True)
    )
    for pair in (
        ("Please chase", "need chasing"),
        ("went in the book drop", "brought it back"),
        ("bring it back soon", "Asked where"),
    ):
        assert sorted((each in seen, each in unseen) for each in pair) == [(False, True), (True, False)]
    assert "This is the procedure" in unseen and "This is the procedure" not in seen


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 3}, "is for the kinds `job`"),
        ({"kinds": "job", "level": 6}, "within 1-5"),
        ({"kinds": "job", "hops": 2}, "no hops"),
        ({"kinds": "job", "hold_out": "chase.chld"}, "chase.child"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(paracosm.ParacosmError, match=message):
        paracosm.generate(WORLD, 1, size=60, **options)


def test_a_figure_that_is_a_list_says_so(jobs):
    texts = [all_text(task) for task in jobs]
    asking = [text for text in texts if "those written off" in text]
    assert asking and all("as a list (those written off)" in text for text in asking)
    assert not any("as a list (how many" in text for text in texts)
