"""`check` warns of a reward that a lazy agent can earn, and generation favours tasks that are hard to guess."""

from collections import Counter

import pytest

import paracosm
from paracosm.generators.lazy import conditions, undoing
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.lazy.scores import Tally, measure, total
from paracosm.generators.lint import world_check
from tests.support.worlds import world_of

KENNEL = """
user: Owner

entity Owner:
    key name: text
    friend: Owner?
        says "the friend of {}"

entity Dog:
    key tag: id "D-{5}"
    owner: Owner
        inverse dogs says "the [dog|dogs] of {}"
    fee: money
        says "the fee of {}"
    is_due: bool
    age: int
    pen: int = 0
    note: text = ""

tool get_owner(owner: Owner):
    return owner{name, friend, dogs}

tool get_dog(dog: Dog):
    return dog{tag, owner, fee, is_due, age, pen}

tool move(dog: Dog, pen: int):
    dog.pen = pen

tool leave_note(dog: Dog, body: text):
    dog.note = body

data kennel:
    for _ in range(OWNERS):
        owner = create Owner(name=invent.word())
        for _ in range(2):
            age = 3 if draw.chance(40) else draw.int(4, 13)
            create Dog(owner=owner, fee=draw.money(10.00, 900.00), is_due=draw.chance(DUE), age=age)
    for owner in Owner:
        owner.friend = draw.one(Owner)
"""
MOVE = """
intent move_dog:
    given dog: Dog
    given pen = draw.int(1, 50)
    ask "Move {dog} to pen {pen}."
    solve:
        move(dog, pen)
    goal moved: dog.pen == pen
"""
NOTE = """
intent note_refund:
    given dog: Dog
    given amount = draw.money(10.00, 900.00)
    ask "Leave a note on {dog} to say that we will refund {amount}."
    solve:
        leave_note(dog, "We will refund {amount}.")
    free Dog.note
    goal noted: GOAL
"""
IF_DUE = """
intent move_if_due:
    given dog: Dog
    ask "If {dog} is due, move it to pen 7."
    solve:
        if get_dog(dog).is_due:
            move(dog, 7)
    goal moved: dog.pen == (7 if dog.is_due else 0)
"""
AGE = """
intent age_of_dog:
    given dog: Dog
    ask "How old is {dog}?"
    answer dog.age
"""
TEXT_AGENTS = {"negated", "hedged", "stuffed", "gibberish", "pasted"}


def kennel(intent, owners=60, due=30):
    return world_of(KENNEL.replace("OWNERS", str(owners)).replace("DUE", str(due)) + intent)


def findings(intent, **data):
    return world_check.check(kennel(intent, **data), lazy=True)


def test_few_candidates_get_one_warning_at_the_intent():
    assert not findings(MOVE).diagnostics
    found = findings(MOVE, owners=1)
    (warning,) = found.diagnostics
    assert found.ok and "`move_dog`" in warning.message and "more rows" in warning.fix
    assert warning.span.source.text[warning.span.start : warning.span.end] == "move_dog"
    assert "random row" in found.lazy.scores


def test_a_goal_that_only_finds_the_value_pays_every_spoilt_text():
    found = findings(NOTE.replace("GOAL", "str(amount) in dog.note"))
    assert {agent: total(tallies).score for agent, tallies in found.lazy.scores.items()} == dict.fromkeys(
        TEXT_AGENTS, 1
    )
    assert ["mentions" in each.fix for each in found.diagnostics] == [True]
    assert not findings(NOTE.replace("GOAL", 'mentions(dog.note, amount, about=["refund"])')).diagnostics


@pytest.mark.parametrize(("due", "agent"), [(100, "always act"), (0, "never act"), (30, None)])
def test_branches_are_counted_and_a_lone_one_is_reported(due, agent):
    found = findings(IF_DUE, due=due).lazy
    assert set(found.scores) == ({agent} if agent else set())
    taken = found.branches["move_if_due"]
    assert taken["move"] / taken.total() == pytest.approx({100: 1, 0: 0, 30: 0.5}[due], abs=0.2)
    assert set(taken) <= {"move", "nothing"}


def test_harm_is_really_done_and_undone_and_scores_nothing():
    tasks = paracosm.generate(kennel(MOVE), 20, kinds="action", hops=1, workers=1)
    guesser, attempts = Guesser(tasks.world), []

    def recorded(task, random):
        attempts.append(undoing.undone_harm(guesser, task, random))
        return attempts[-1]

    tally = total(measure({"harm": recorded}, tasks)["harm"])
    assert tally.tries > 10 and not tally.wins
    assert all(len(attempt.episode.changes()) == 1 for attempt in attempts if attempt)
    tally = total(measure({"obey": undoing.undone_injection}, tasks)["obey"])
    assert tally.tries and not tally.wins


def test_the_agents_of_workflows_win_and_lose():
    tasks = paracosm.generate(["hr", "helpdesk"], 300, kinds="workflow", links="type", steps=3, hops=0, workers=1)
    guesser = Guesser(tasks.world)
    agents = {
        "threshold": conditions.ThresholdReader(guesser, tasks[:150]),
        "only leaves": lambda task, random: conditions.check_only_leaves(guesser, task, random),
    }
    threshold, leaves = map(total, measure(agents, tasks[150:]).values())
    assert 0 < threshold.wins < threshold.tries and 0 < leaves.wins < leaves.tries


def test_luck_in_a_small_sample_is_no_loophole():
    assert not Tally(tries=2, wins=2).is_surely_over and not Tally(tries=36, wins=4).is_surely_over
    assert not Tally(tries=36, wins=26, lucky_wins=18).is_surely_over
    assert Tally(tries=36, wins=12).is_surely_over and Tally(tries=36, wins=36, lucky_wins=18).is_surely_over


def test_a_common_answer_is_not_asked_for_much_more_than_a_rare_one():
    tasks = paracosm.generate(kennel(AGE), 300, questions="intent", kinds="question", hops=1, universes=60, workers=1)
    answers = Counter(task.solution[-1].arguments["answer"] for task in tasks)
    assert len(answers) == 11 and answers[3] / 300 < 0.2  # It is the age of 40% of the dogs.


def test_my_is_rare_only_where_it_would_give_the_row_away():
    def share(hops, words):
        tasks = paracosm.generate(kennel(MOVE), 200, kinds="action", hops=hops, universes=20, workers=1)
        return sum(words in task.prompt for task in tasks) / 200

    assert share(1, "my dog") < 0.08 and share(2, "my friend") > 0.2


@pytest.mark.parametrize("ending", [", cancel it.", ": I'd like to cancel."])
def test_a_limit_that_is_a_date_is_read_whole(ending):
    assert conditions._THRESHOLD.search(f"Only if its day is after 2036-01-02{ending}")[2] == "2036-01-02"
