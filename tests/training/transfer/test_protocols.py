"""Solutions written as a model's turns earn the reward."""

import pytest

import paracosm
from paracosm.training.transfer import protocols
from paracosm.training.transfer.config import Agent
from paracosm.training.transfer.episode_log import measures
from paracosm.training.transfer.transcripts import Transcript


@pytest.fixture(scope="module")
def questions():
    return list(paracosm.generate("almanac", 60, size=60, hops="0-2", workers=1))


@pytest.fixture(scope="module")
def requests():
    return list(paracosm.generate("harbour", 30, size=60, workers=1))


def reward(task, agent):
    dialogue = protocols.start(task, agent)
    *replies, last = map(dialogue.step, dialogue.solution())
    assert all(replies) and last is None
    return dialogue.episode.score().reward


def test_solutions_score(questions, requests):
    assert {reward(task, Agent(protocol="text", k=1)) for task in questions} == {1}
    assert {reward(task, Agent()) for task in questions + requests} == {1}


def test_a_search_for_a_value_asks_for_as_many_articles_as_it_was_checked_with(questions):
    task = next(task for task in questions if task.solution[0].name == "search")
    assert protocols.start(task, Agent(protocol="text", k=1)).solution()[0].endswith(" | top 3</search>")
    assert "|" not in protocols.start(task, Agent(protocol="text", k=3)).solution()[0]


def test_a_turn_without_an_action_ends_the_episode(questions, requests):
    searching, calling = protocols.start(questions[0], Agent(protocol="text")), protocols.start(requests[0], Agent())
    assert searching.step("<think>Perhaps <search>a town</search>") is None
    assert searching.step("<think>So.</think><search>a town</search>").startswith("<information>")
    assert calling.step("I would be glad to help.") is None
    calling = protocols.start(requests[0], Agent())
    assert "get_shop" in calling.step('<think>So.</think> get_shop {"ship": 1}')


def test_a_brief_prompt_keeps_what_differs_between_tasks(requests):
    whole, brief = (protocols.start(requests[0], Agent(brief=brief)).system for brief in (False, True))
    assert requests[0].system in whole and '"properties"' in whole
    for part in ("cancel_stay: stay reason", str(requests[0].universe.today), "- notice: A stay that begins"):
        assert part in brief
    assert len(brief) < len(whole) / 5


def measured(task, agent, turns):
    dialogue = protocols.start(task, agent)
    return measures(Transcript(dialogue, [], replies=list(map(dialogue.step, dialogue.solution()[:turns]))))


def test_evidence_is_the_share_of_the_solutions_articles_that_were_shown(questions):
    task = next(task for task in questions if [call.name for call in task.solution] == ["read", "read", "finish"])
    assert measured(task, Agent(protocol="text", k=1), 1) == {"success": 0, "evidence": 0.5}


def test_steps_is_the_share_of_a_workflow_that_was_done():
    tasks = paracosm.generate(["harbour", "calendar"], 6, size=60, kinds="workflow", steps=2, hops=0, workers=1)
    task = next(task for task in tasks if all(step["outcome"] == "done" for step in task.graph["steps"]))
    assert measured(task, Agent(), task.graph["steps"][0]["calls"]) == {"success": 0, "steps": 0.5}
