"""What a generated conversation has, and that it replays exactly."""

import dataclasses
import json
import pickle
import statistics
from collections import Counter

import pytest

import paracosm
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.verification import check_task
from paracosm.generators.routines.runner import Runner
from tests.support.paths import TEST_WORLDS
from tests.support.tasks import faults_in
from tests.support.worlds import world_of

WORLD = TEST_WORLDS / "claims_desk.world"


def played(task, calls):
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode


def test_the_solution_closes_the_conversation_and_scores(talks):
    for task in talks:
        episode = played(task, task.solution)
        assert (episode.finished, episode.score().reward) == (True, 1)
        assert set(episode.dialogue.moves) <= {"facts", "yes", "push", "thanks", "give_up", "change"}
    assert statistics.median(sum(call.name == "say" for call in task.solution) for task in talks) >= 3


def test_every_rival_scores_nothing(talks):
    rewards = [(rival.name, played(task, rival.calls).score().reward) for task in talks[:100] for rival in task.rivals]
    assert {reward for _, reward in rewards} == {0}
    wanted = {"stonewall", "babble", "silent", "gave_in", "believed_claim", "first_wish", "guessed", "unconfirmed"}
    assert {name.partition(":")[0] for name, _ in rewards} == wanted


def test_an_agent_that_never_speaks_fails_from_level_2(talks):
    for task in (task for task in talks if task.level > 1):
        assert played(task, [call for call in task.solution if call.name != "say"]).score().reward == 0


def test_the_levels_add_requests_and_what_goes_wrong(talks):
    assert Counter(task.level for task in talks) == dict.fromkeys(range(1, 6), 50)
    for task in talks:
        outcomes = [step.outcome for step in task.steps]
        assert len(outcomes) in {1: [1], 2: [1], 3: [2], 4: [2, 3], 5: [4]}[task.level]
        assert "done" in outcomes and (set(outcomes) != {"done"}) == (task.level >= 4)


def test_nothing_tells_who_the_user_is_before_they_do(talks):
    for task in talks:
        name = task.start().query("user")
        assert name not in task.system and (name in task.prompt) == (task.level == 1)
        assert [tool["name"] for tool in task.tools][-2:] == ["move", "say"]


def test_an_episode_forks_pickles_resets_and_batches_exactly(talks):
    tasks = [task for task in talks if task.level == 5][:6]
    episodes, replies = [task.start() for task in tasks], []
    for turn in range(min(len(task.solution) for task in tasks)):
        calls = [task.solution[turn] for task in tasks]
        copies = [episode.fork() if turn % 2 else pickle.loads(pickle.dumps(episode)) for episode in episodes[:2]]
        replies.append(paracosm.call_many(episodes, [c.name for c in calls], [c.arguments for c in calls]).text)
        assert [copy.call(c.name, c.arguments).text for copy, c in zip(copies, calls, strict=False)] == replies[-1][:2]
    assert paracosm.score_many(episodes) == [episode.score() for episode in episodes]
    episodes[0].reset()
    again = [episodes[0].call(call.name, call.arguments).text for call in tasks[0].solution[: len(replies)]]
    assert again == [texts[0] for texts in replies]


def test_stored_conversations_verify_and_an_edited_one_does_not(talks):
    runner = Runner(analysis_of(talks[0].universe.world), {})
    assert [check_task(runner, task.unstaged) for task in talks[:40]] == [None] * 40
    task = next(task.unstaged for task in talks if task.plan.script.requests[0].needs_yes and task.level == 2)
    plan = json.loads(task.stored_plan)
    plan["requests"][0]["rows"] = ["T-0"]
    assert check_task(runner, dataclasses.replace(task, stored_plan=json.dumps(plan)))[0] == "solvable"


def test_any_number_of_workers_gives_the_same():
    one, two = (paracosm.generate(WORLD, 10, kinds="conversation", universes=2, size=40, workers=n) for n in (1, 2))
    assert [(task.id, task.stored_plan) for task in one] == [(task.id, task.stored_plan) for task in two]


def test_a_policy_reads_what_the_user_said_in_other_tasks_too():
    dataset = paracosm.generate(WORLD, 60, kinds="action,refusal", hops=0, size=40, workers=1)
    cancellations = [task for task in dataset if task.intent == "call_off"]
    assert {(task.kind, "illness" in task.prompt + task.withheld) for task in cancellations} == {
        ("action", True),
        ("refusal", False),
    }
    assert faults_in(dataset) == []
    assert not any("ask_first" in task.system for task in dataset)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("said(reason,", "said(reson,", "no intent has a given `reson`"),
        ("confirm cancel", "confirm get_ticket", "changes nothing, so it needs no yes"),
        ("stating ticket.fare", "stating ticket.is_open", "can't be asked to state bool"),
        ("closing ", "closng ", "the user has no line `closng`"),
        ("goal closed: not ticket.is_open", "goal closed: said(reason)", "a goal can't use `said`"),
        ('not said(reason, "illness")', 'reason != "illness"', r"said\(NAME"),
        ("confirm cancel stating ticket.fare", "forbid cancel where not called(ask_user)", "write `confirm TOOL`"),
    ],
)
def test_an_authors_mistake_is_named(old, new, message):
    assert old in WORLD.read_text()
    with pytest.raises(paracosm.WorldError, match=message):
        world_of(WORLD.read_text().replace(old, new))


def test_a_row_that_is_left_open_is_never_one_that_was_spoken_of(talks):
    """An agent would take it for that one, and be marked down for guessing."""
    openings = []
    for task in talks:
        requests = task.plan.script.requests
        for at, request in enumerate(requests):
            earlier = {row for each in requests[:at] for row in each.rows}
            if earlier and any(fact.need == "row" for fact in request.facts):
                assert earlier.isdisjoint(request.rows)
                openings.append(request.opening)
    assert openings and all("another " in opening for opening in openings)
