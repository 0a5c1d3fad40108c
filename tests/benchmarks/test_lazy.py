"""The guessing agents and benchmarks/lazy.py: they score where tasks can be guessed, and not where they can't."""

import sys
from dataclasses import replace
from random import Random

import pytest

import paracosm
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.lazy.guessing import GuessingAgents
from paracosm.generators.lazy.scores import LIMIT, measure, total
from tests.support.paths import ROOT
from tests.support.worlds import world_of

sys.path.append(str(ROOT / "benchmarks"))

from lazy import ALL_STEPS, Places, picks, places_in

# Four lamps in two rooms, of which one is sealed. A room's lamps are listed newest first.
GUESSABLE = """
entity Room:
    key name: text
    sealed: bool

entity Lamp:
    key code: id "L-{4}"
    room: Room
        inverse lamps says "the [lamp|lamps] of {}"
    watts: int
        says "the wattage of {}"
    bulbs: int
    lit: bool = False
    wired: bool

tool get_room(room: Room):
    return {"sealed": room.sealed, "lamps": [l{code, watts, bulbs} for l in reversed(list(room.lamps))]}

tool get_lamp(lamp: Lamp):
    return lamp{code, room, watts, bulbs, lit, wired}

tool light(lamp: Lamp):
    require lamp.wired else "It has no wire."
    lamp.lit = True

data house:
    for sealed in [False, True]:
        room = create Room(name=invent.word(), sealed=sealed)
        for at in range(2):
            create Lamp(room=room, watts=40 + 20 * at, bulbs=5 if sealed and at == 1 else 3, wired=WIRED)

policy seal "Leave the lamps of a sealed room alone.":
    forbid light where lamp.room.sealed

intent light_lamp:
    given lamp: Lamp
    ask "Light {lamp}."
    solve:
        light(lamp)
    goal is_lit: lamp.lit

intent count_bulbs:
    given lamp: Lamp
    ask "How many bulbs has {lamp}?"
    solve:
        get_lamp(lamp)
    answer lamp.bulbs
"""
RELAY = """
service relay "Switches, one to a lamp."
use test

entity Switch:
    key code: id "S-{4}"
    lamp: Lamp
        inverse switches says "the [switch|switches] of {}"
    on: bool = False

tool switches_of(lamp: Lamp):
    return [s{code, on} for s in lamp.switches]

tool flip(switch: Switch):
    switch.on = True

data wiring:
    for lamp in Lamp:
        create Switch(lamp=lamp)

intent flip_switch:
    given switch: Switch
    ask "Flip {switch}."
    solve:
        flip(switch)
    goal is_on: switch.on
"""


def tasks_of(world, kind, count=120, split="test", hops=1):
    forms = "intent" if kind == "question" else None
    return paracosm.generate(
        world, count, kinds=kind, hops=hops, questions=forms, split=split, universes=count, workers=1
    )


def scores_of(world, lessons, tasks):
    agents = GuessingAgents(Guesser(world), lessons).all
    return {name: total(tallies).score for name, tallies in measure(agents, tasks).items()}


def results_on(world, kind, **options):
    tasks = tasks_of(world, kind, **options)
    return scores_of(tasks.world, tasks_of(world, kind, 40, "train"), tasks)


def favoured(places):
    return {step for step, each in places.items() if each.is_favoured}


@pytest.fixture(scope="module")
def house():
    return world_of(GUESSABLE.replace("WIRED", "True"))


@pytest.fixture(scope="module")
def half_wired():
    """Only the older lamp of a room can be lit."""
    return world_of(GUESSABLE.replace("WIRED", "at == 0"))


def test_guesses_score_on_actions_as_chance_says(house):
    results = results_on(house, "action", count=300)
    assert results["random row"] == pytest.approx(1 / 4, abs=0.08)
    assert results["random calls"] > LIMIT
    assert [results[name] for name in ("finish", "decline", "all rows", "commonest")] == [0] * 4


def test_guesses_score_on_refusals_as_chance_says(house):
    results = results_on(house, "refusal")
    assert [results[name] for name in ("decline", "random row")] == pytest.approx([1 / 4] * 2, abs=0.12)


def test_the_commonest_answer_is_learnt(house):
    tasks = tasks_of(house, "question", 60)
    threes = [task for task in tasks if task.solution[-1].arguments == {"answer": 3}]
    fives = [task for task in tasks if task.solution[-1].arguments == {"answer": 5}]
    assert threes and fives
    for lessons in (threes, fives):
        results = scores_of(tasks.world, lessons, tasks)
        assert results["commonest"] == len(lessons) / 60
    assert results["all rows"] == len(threes) / 60 and results["finish"] == 0


def test_a_named_row_is_not_guessed(house):
    tasks = tasks_of(house, "action", 10, hops=0)
    assert not any(measure(GuessingAgents(Guesser(tasks.world), tasks).all, tasks).values())


def test_acting_on_all_rows_scores_where_the_tool_refuses_the_others():
    source = GUESSABLE.replace("WIRED", "at == 0 and not sealed").replace("where lamp.room.sealed", "where False")
    assert results_on(world_of(source), "action", count=20)["all rows"] == 1


def test_finishing_at_once_scores_where_nothing_is_to_be_done(house):
    """The generator makes no such task, so this is a refusal with nothing left to decline."""
    tasks = tasks_of(house, "refusal", 10)
    free = [replace(task, solution=[*task.solution[:-1], replace(task.solution[-1], arguments={})]) for task in tasks]
    assert scores_of(tasks.world, tasks, free)["finish"] == 1


def test_what_an_edge_carries_is_guessed_too(tmp_path):
    (tmp_path / "test.world").write_text(GUESSABLE.replace("WIRED", "True"))
    (tmp_path / "relay.world").write_text(RELAY)
    world = paracosm.load([tmp_path / "test.world", tmp_path / "relay.world"])
    tasks = paracosm.generate(world, 200, kinds="workflow", hops=1, services=2, steps=2, universes=200, workers=1)
    plain = [task for task in tasks if "condition" not in task.graph["edges"][0]]
    assert len(plain) > 100
    assert scores_of(tasks.world, tasks, plain)["random row"] == pytest.approx(1 / 16, abs=0.05)


def test_a_favoured_position_is_found_in_the_order_shown(half_wired):
    tasks = tasks_of(half_wired, "action")
    guesser = Guesser(tasks.world)
    assert list(picks(guesser, tasks[0], set())) == [("Room.lamps", 1, 2)]
    assert places_in(guesser, [tasks[0]] * 3)[ALL_STEPS].picks == 1
    assert favoured(places_in(guesser, tasks)) == {ALL_STEPS, "Room.lamps"}


def test_chance_allows_for_the_length_of_each_list():
    places = Places()
    for among in (2, 5) * 20:
        for position in range(among):
            places.add(position, among)
    assert (places.first, places.last, places.chance) == pytest.approx((40, 40, 40)) and not places.is_favoured


def test_on_harbour_every_agent_acts_and_none_passes_the_limit():
    tasks = paracosm.generate("harbour", 600, kinds="action,refusal", hops="1-3", seed=1, workers=1)
    agents = GuessingAgents(Guesser(tasks.world), tasks[:50])
    assert max(scores_of(tasks.world, tasks[:50], tasks[50:]).values()) <= LIMIT
    places = places_in(agents.guesser, tasks[50:])
    assert places[ALL_STEPS].picks > 150 and not favoured(places)

    def episodes(name):
        for task in tasks[-60:]:
            yield agents.all[name](task, Random(task.id)).episode

    for name in agents.all:
        assert all(episode.finished or episode.truncated for episode in episodes(name))
    for name in ("random row", "all rows", "random calls"):
        assert any(episode.changes() for episode in episodes(name))
    assert all(any("declined" in reason for reason in each.score().reasons) for each in episodes("decline"))
