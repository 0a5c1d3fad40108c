"""A sorted answer is judged in order, if its request asks for one."""

from itertools import permutations

import pytest

import paracosm
from paracosm.generators.lint import world_check
from paracosm.grammar.rankings import ranking_of
from tests.support.tasks import boxes, faults_in, having, score

BY_WEIGHT = "sorted(keeper.boxes, key=lambda box: box.weight)"
# The request, the answer, and whether the heaviest may come first.
RANKED = {
    "plain": ("List the boxes of {keeper}, lightest first.", BY_WEIGHT, False),
    "no_direction": ("Rank the boxes of {keeper} by weight.", BY_WEIGHT, True),
    "second_key": (
        "List the boxes of {keeper} from lightest to heaviest.",
        "[box.code for box in sorted(keeper.boxes, key=lambda box: (box.weight, box.code))]",
        False,
    ),
    "derived": ("List the boxes of {keeper} in ascending order of weight.", "keeper.ranked", False),
}
DERIVE = f"derive Keeper.ranked = {BY_WEIGHT.replace('keeper', 'self')}\n"


def intent(name, ask, answer):
    return (
        f'intent {name}:\n    given keeper: Keeper where len(keeper.boxes) == 4\n    ask "{ask}"\n'
        f"    solve:\n        get_keeper(keeper)\n    answer {answer}\n"
    )


@pytest.fixture(scope="module")
def tasks():
    source = DERIVE + "".join(intent(name, ask, answer) for name, (ask, answer, _) in RANKED.items())
    source += intent("unordered", "Which boxes has {keeper}?", BY_WEIGHT)
    source += intent(
        "pair",
        "Give the boxes of {keeper}, lightest first, and their total weight.",
        f"({BY_WEIGHT}, sum(box.weight for box in keeper.boxes))",
    )
    return paracosm.generate(boxes(source), 40, kinds="question", questions="intent", hops="0", workers=1)


def weights_of(task, codes):
    return {code: task.universe.query(f'Box["{code}"].weight') for code in codes}


@pytest.mark.parametrize("name", [*RANKED, "unordered"])
def test_just_the_right_orders_score(tasks, name):
    for task in having(tasks, name, most=3):
        weights = weights_of(task, task.solution[-1].arguments["answer"])
        for order in permutations(weights):
            found = [weights[code] for code in order]
            is_right = (
                name == "unordered" or found == sorted(found) or (RANKED[name][2] and found[::-1] == sorted(found))
            )
            assert score(task, [], answer=", ".join(order)).reward == is_right, (found, task.prompt)


def test_a_ranking_in_a_tuple_and_under_f1(tasks):
    for name in ("pair", "plain"):
        for task in having(tasks, name):
            answer = task.solution[-1].arguments["answer"]
            codes = answer[0] if name == "pair" else answer
            if len(set(weights_of(task, codes).values())) > 1:
                episode = task.start()
                episode.call("finish", {"answer": [codes[::-1], answer[1]] if name == "pair" else codes[::-1]})
                assert episode.score().reward == 0 and episode.score(f1=True).reward < 1
    assert faults_in(tasks) == []


@pytest.mark.parametrize(
    ("ask", "asks_for_order"),
    [
        ("Give the boxes of {keeper}, sorted by weight.", True),
        ("Give the boxes of {keeper} in order of weight.", True),
        ("Give the boxes of {keeper}, starting with the lightest.", True),
        ("Give the boxes of {keeper}, in any order.", False),
        ("Which boxes were ordered by {keeper}?", False),
        ("Which boxes of {keeper} are in the order?", False),
        ("Which are the lightest boxes of {keeper}?", False),
    ],
)
def test_only_a_request_for_an_order_makes_a_ranking(ask, asks_for_order):
    assert bool(ranking_of(boxes(intent("it", ask, BY_WEIGHT)).program.intents["it"])) == asks_for_order


def test_check_warns_of_a_sorted_answer_whose_order_is_not_asked_for():
    found = world_check.check(boxes(intent("it", "Which boxes has {keeper}?", BY_WEIGHT))).diagnostics
    assert "an answer's order is not judged" in [each.message for each in found]
