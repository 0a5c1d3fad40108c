"""Shapes that real APIs have, which must give tasks as they are."""

from textwrap import dedent

import pytest

import paracosm
from tests.support.tasks import calls_of, faults_in, score, sent
from tests.support.worlds import world_of

POST = """
format Epoch: datetime "epoch seconds"
enum Speed: ground, air
entity Depot:
    key id: id "dep_{4}"
    is_open: bool = True
entity Parcel:
    key id: id "par_{6}"
    depot: Depot
    speed: Speed
    label: text
    due: Epoch
    is_held: bool = False
data post:
    for _ in range(12):
        depot = create Depot()
        for _ in range(7):
            create Parcel(depot=depot, speed=draw.one(Speed), label=invent.word(), due=now)
tool get_parcel(id: text):
    return {"id": id, "depot": Parcel[id].depot.id}
tool list_parcels(depot: Depot, after: text?):
    ids = sorted(p.id for p in Parcel if p.depot == depot and (after is None or p.id > after))
    return {"data": ids[:3], "has_more": len(ids) > 3}
tool hold(id: text):
    Parcel[id].is_held = True
tool close(depot: Depot):
    depot.is_open = False
tool update(parcel: Parcel, label: text?, speed: Speed?, due: Epoch?):
    if label is not None:
        parcel.label = label
    if speed is not None:
        parcel.speed = speed
        require speed == ground or speed in [air] else "No such speed."
    if due is not None:
        parcel.due = due
"""


def tasks_of(intent, count=20):
    tasks = paracosm.generate(world_of(POST + dedent(intent)), count, hops=0, kinds=["action"], workers=1)
    assert not faults_in(tasks)
    return tasks


def test_a_loop_may_page_by_the_last_id():
    tasks = tasks_of(
        """
        intent hold_all:
            given depot: Depot
            ask "Hold every parcel at {depot}."
            solve:
                page = list_parcels(depot)
                ids = list(page.data)
                while page.has_more:
                    page = list_parcels(depot, ids[-1])
                    ids.extend(page.data)
                for id in ids:
                    hold(id)
            goal held: all(p.is_held for p in Parcel if p.depot == depot)
        """,
        4,
    )
    assert [name for name, _ in calls_of(tasks[0])] == ["list_parcels"] * 3 + ["hold"] * 7


def test_a_rows_key_shows_the_link_to_it():
    tasks = tasks_of(
        """
        intent shut:
            given parcel: Parcel
            ask "Close the depot that has {parcel}."
            solve: close(parcel.depot)
            goal shut: not parcel.depot.is_open
        """
    )
    assert {tuple(name for name, _ in calls_of(task)) for task in tasks} == {("get_parcel", "close")}


def test_an_update_is_not_dropped_since_an_unused_argument_could_repeat_a_field():
    tasks = tasks_of(
        """
        intent relabel:
            given parcel: Parcel
            given label = invent.word()
            ask "Label {parcel} {label}."
            solve: update(parcel, label)
            goal labelled: parcel.label == label
        """
    )
    speeds = {task.universe.query(f'Parcel["{sent(task, "update")["parcel"]}"].speed') for task in tasks}
    assert speeds == {"ground", "air"}


POSTPONE = """
    intent postpone:
        given parcel: Parcel
        given n = draw.int(2, 9)
        ask "Make {parcel} due in {n} days."
        solve: update(parcel, due=now + days(n))
        goal moved: parcel.due.date() == today + n
    """


def test_a_request_that_gives_only_a_day_takes_any_time_of_it():
    task = tasks_of(POSTPONE)[0]
    arguments = sent(task, "update")
    for hours, reward in [(8, 1), (-9, 1), (15, 0)]:
        assert score(task, [("update", arguments | {"due": arguments["due"] + 3600 * hours})]).reward == reward


def test_a_request_that_gives_a_time_needs_a_goal_on_it():
    with pytest.raises(paracosm.ParacosmError, match="due"):
        tasks_of(POSTPONE.replace("days.", "days, at 9 am."))


def test_setting_a_field_keeps_what_is_known_of_a_variable_of_that_name():
    source = "tool relabel(parcel: Parcel, label: text?):\n    if label is not None:\n        parcel.label = label\n"
    assert world_of(POST + source + "        parcel.label = label.upper()\n").program.tools["relabel"]
