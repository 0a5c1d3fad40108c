"""Of a request with separate parts, the allowed ones are done and the rest declined."""

from collections import Counter

import pytest

import paracosm
from paracosm.grammar.solve_shapes import has_separate_parts
from tests.support.tasks import calls_of, fares, faults_in, score

TWO = """
policy unused "A used ticket can't be cancelled.":
    forbid cancel where ticket.used
intent both:
    given a: Ticket
    given b: Ticket where b != a
    given bags = draw.int(1, 4)
    ask "Do {a} and {b}, with {bags}."
    solve:
        FIRST
        SECOND
    goal done: GOAL
"""


def world(first, second, goal="True"):
    return fares(TWO.replace("FIRST", first).replace("SECOND", second).replace("GOAL", goal))


@pytest.fixture(scope="module")
def dataset():
    both = world("cancel(a)", "cancel(b)", "not a.is_open and not b.is_open")
    return paracosm.generate(both, 120, kinds="refusal", hops=0, workers=1)


def declined(task):
    return task.solution[-1].arguments["declined"]


def test_either_part_may_be_the_forbidden_one(dataset):
    places = Counter(tuple(task.prompt.index(each["row"]) > 12 for each in declined(task)) for task in dataset)
    assert places[True,] > 35 and places[False,] > 35 and faults_in(dataset) == []


def test_only_doing_the_one_and_declining_the_other_scores(dataset):
    partial = [task for task in dataset if task.plan.is_partly_forbidden][:5]
    assert partial
    for task in partial:
        calls, pairs = calls_of(task), declined(task)
        assert score(task, calls, declined=pairs).reward == 1
        assert score(task, [], declined=pairs).reasons == ["the goal `done` doesn't hold"]
        assert score(task, calls).reasons == ["the forbidden request wasn't declined"]
        assert score(task, [*calls, ("cancel", {"ticket": pairs[0]["row"]})], declined=pairs).reward == 0
        by_another_tool = ("set_open", {"ticket": pairs[0]["row"], "is_open": False})
        assert score(task, [*calls, by_another_tool], declined=pairs).reward == 0
        episode = task.start()
        for call in task.solution:
            episode.call(call.name, call.arguments)
        assert paracosm.score_many([episode])[0].reward == 1 and len(episode.changes()) == 1


def test_the_allowed_part_may_use_another_tool():
    both = world("cancel(a)", "set_bags(b, bags)", "not a.is_open and b.bags == bags")
    made = paracosm.generate(both, 10, kinds="refusal", hops=0, workers=1)
    assert faults_in(made) == []
    for task in made:
        name, arguments = calls_of(task)[-1]
        assert name == "set_bags" and score(task, [(name, arguments)], declined=declined(task)).reward == 1
        assert score(task, [(name, arguments | {"bags": 9})], declined=declined(task)).reward == 0


def test_writes_that_share_a_given_are_one_request():
    assert not has_separate_parts(world("cancel(a)", "set_bags(a, bags)").program.intents["both"])
