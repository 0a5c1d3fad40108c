"""In "if X, do Y", both branches give tasks, and the request doesn't tell which is right."""

import re

import pytest

import paracosm
from paracosm.grammar.solve_shapes import branches, may_do_nothing
from tests.support.tasks import calls_of, fares, faults_in, score

ONLY_IF = """
    intent only_if:
        given ticket: Ticket
        given limit = draw.int(100, 900)
        ask "Cancel {ticket}, but only if its fare is over {limit}."
        solve:
            if ticket.fare > limit:
                cancel(ticket)
        goal right: ticket.is_open == (ticket.fare <= limit)
"""


def actions(source, count):
    return paracosm.generate(fares(source), count, kinds="action", hops=0, workers=1)


@pytest.fixture(scope="module")
def dataset():
    return actions(ONLY_IF, 600)


def test_the_stated_limit_does_not_tell_the_branch(dataset):
    is_met = {True: [], False: []}
    for task in dataset:
        is_met[int(re.search(r"over (\d+)", task.prompt)[1]) < 500].append(not task.plan.nothing_to_do)
    assert all(0.42 < sum(side) / len(side) < 0.58 for side in is_met.values())
    assert len({task.system.split("\n\n")[-1] for task in dataset}) == 1 and "nothing_to_do" in dataset[0].system
    assert faults_in(dataset) == []


def test_doing_nothing_scores_only_with_the_agents_word(dataset):
    task = next(task for task in dataset if task.plan.nothing_to_do)
    assert [call.name for call in task.solution] == ["get_ticket", "finish"]
    assert task.start().score().reward == score(task, calls_of(task)).reward == 0
    assert score(task, [], nothing_to_do=False).reward == 0
    assert score(task, [], nothing_to_do=True).reward == score(task, [], nothing_to_do="true").reward == 1
    assert score(task, [("cancel", task.solution[0].arguments)], nothing_to_do=True).reward == 0


def test_the_claim_is_wrong_where_the_condition_is_met(dataset):
    task = next(task for task in dataset if not task.plan.nothing_to_do)
    assert score(task, calls_of(task)).reward == score(task, calls_of(task), nothing_to_do=None).reward == 1
    assert score(task, [], nothing_to_do=True).reward == score(task, calls_of(task), nothing_to_do=True).reward == 0


def test_a_rare_branch_of_two_writes_is_drawn_as_often_as_the_other():
    made = actions(
        """
        intent by_fare:
            given ticket: Ticket
            ask "Give {ticket} two bags if its fare is over 800, and otherwise one."
            solve:
                if get_ticket(ticket).fare > 800:
                    set_bags(ticket, 2)
                else:
                    set_bags(ticket, 1)
            goal right: ticket.bags == (2 if ticket.fare > 800 else 1)
        """,
        60,
    )
    assert 18 <= sum(task.solution[-2].arguments["bags"] == 2 for task in made) <= 42


def test_a_guard_that_always_holds_still_gives_tasks():
    made = actions(ONLY_IF.replace("draw.int(100, 900)", "draw.int(1, 99)"), 20)
    assert not any(task.plan.nothing_to_do for task in made)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("cancel(t)", (False, False)),
        ("if t.used:\n    cancel(t)", (True, True)),
        ("if t.used:\n    cancel(t)\nelse:\n    set_bags(t, 1)", (True, False)),
        ("cancel(t)\nif t.used:\n    set_bags(t, 1)", (False, False)),
        ("for each in Ticket:\n    if each.used:\n        cancel(each)", (False, False)),
    ],
)
def test_which_requests_branch(body, expected):
    solve = "".join(f"        {line}\n" for line in body.split("\n"))
    source = f'intent i:\n    given t: Ticket\n    ask "Do {{t}}."\n    solve:\n{solve}    goal g: not t.is_open\n'
    intent = fares(source).program.intents["i"]
    assert (branches(intent), may_do_nothing(intent)) == expected
