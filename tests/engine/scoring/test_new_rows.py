"""A new row may not be changed in ways that weren't asked for, and every right way of making it still scores."""

import json

import pytest

import paracosm
from paracosm.generators.lint import world_check
from tests.support.tasks import faults_in, having
from tests.support.worlds import world_of

PARCELS = """
enum State: draft, booked, cancelled
record Address:
    city: text
entity Van:
    key code: id "V-{4}"
    fee: int
    size: int
entity Parcel:
    key code: id "P-{4}"
    label: text
    van: Van
    speed: int
    price: int
    place: int
    state: State = draft
    stage: text = "new"
    due: date?
    note: text = ""
    to: Address?
    tags: set[text]
    edited: date?
    is_signed: bool = False
data vans:
    for size in range(4):
        create Van(fee=5 if size > 1 else 9, size=size + 1)
tool list_vans():
    return [van{code, fee} for van in Van]
tool send(label: text, van: Van, speed: int):
    return create Parcel(label=label, van=van, speed=speed, price=speed * van.size, place=len(Parcel))
def reprice(parcel: Parcel):
    parcel.price = parcel.speed * parcel.van.size
tool hurry(parcel: Parcel, speed: int):
    parcel.speed, parcel.edited, parcel.stage = speed, today, "edited"
    reprice(parcel)
tool update(parcel: Parcel, field: text, value: text):
    if field == "label":
        parcel.label = value
        return "ok"
    if field == "due":
        parcel.due = date(value)
    elif field == "stage":
        parcel.stage = value
    else:
        parcel.note = value
    return "ok"
tool amend(parcel: Parcel, label: text?, to: Address?, tag: text?, place: int?):
    parcel.label = label if label is not None else parcel.label
    parcel.place = place if place is not None else parcel.place
    if to is not None:
        parcel.to = to
    if tag is not None:
        parcel.tags.add(tag)
tool sign(parcel: Parcel):
    parcel.is_signed, parcel.state = True, booked
tool cancel(parcel: Parcel):
    parcel.state = cancelled
tool reopen(parcel: Parcel):
    parcel.state = draft
tool discard(parcel: Parcel):
    delete parcel
def is_right(parcel: Parcel, name: text) -> bool:
    return parcel.label == name and parcel.speed == 2 and parcel.van.fee == 5
intent post:
    given name = invent.word()
    ask "Send {name} at speed 2 by the cheapest van."
    solve:
        send(name, min(list_vans(), key=lambda each: each.fee).code, 2)
    goal g: is_right(only(created(Parcel)), name)
intent post_signed:
    given name = invent.word()
    ask "Send {name} at speed 2 by the cheapest van, and sign for it."
    solve:
        sign(send(name, min(list_vans(), key=lambda each: each.fee).code, 2))
    goal g: is_right(only(created(Parcel)), name) and only(created(Parcel)).is_signed
"""
SEND, SIGN, CANCEL = ("send", {}), ("sign", {}), ("cancel", {})


@pytest.fixture(scope="module")
def tasks():
    return paracosm.generate(world_of(PARCELS), 8, kinds="action", hops="0", workers=1)


def played(task, calls):
    """By the van that ties with the solution's, so the price differs from its own."""
    episode, sent = task.start(), next(call.arguments for call in task.solution if call.name == "send")
    van = next(code for code in task.universe.query("[v.code for v in Van if v.fee == 5]") if code != sent["van"])
    parcel = None
    for name, arguments in calls:
        result = episode.call(name, (sent | {"van": van} if name == "send" else {"parcel": parcel}) | arguments)
        assert result.ok, result.text
        parcel = json.loads(result.text) if name == "send" else parcel
    return episode.score()


@pytest.mark.parametrize(
    ("intent", "calls", "field"),
    [
        ("post", [SEND, CANCEL], "state"),
        ("post", [SEND, ("update", {"field": "due", "value": "2020-01-01"})], "due"),
        ("post", [SEND, ("update", {"field": "note", "value": "junk"})], "note"),
        ("post", [SEND, ("update", {"field": "stage", "value": "lost"})], "stage"),
        ("post", [SEND, ("amend", {"to": {"city": "Ys"}})], "to"),
        ("post", [SEND, ("amend", {"tag": "odd"})], "tags"),
        ("post", [SEND, ("amend", {"place": 40})], "place"),
        ("post_signed", [SEND, SIGN, CANCEL], "state"),
    ],
)
def test_a_change_that_was_not_asked_for_scores_nothing(tasks, intent, calls, field):
    found = played(having(tasks, intent)[0], calls)
    assert (found.reward, found.reasons) == (0, [f"a Parcel.{field} was given a value that wasn't asked for"])


@pytest.mark.parametrize(
    ("intent", "calls"),
    [
        ("post", [SEND]),
        ("post", [SEND, CANCEL, ("reopen", {})]),
        ("post", [("send", {"speed": 1}), ("hurry", {"speed": 2})]),
        ("post", [SEND, CANCEL, ("discard", {}), SEND]),
        ("post", [SEND, *(("update", {"field": "note", "value": each}) for each in ("junk", ""))]),
        ("post_signed", [SEND, SIGN]),
    ],
)
def test_another_right_way_scores(tasks, intent, calls):
    assert played(having(tasks, intent)[0], calls).reasons == []


def test_the_solutions_verify_and_nothing_is_warned_of(tasks):
    assert faults_in(tasks) == []
    assert not world_check.check(tasks.world).diagnostics


def test_a_free_field_may_be_changed():
    world = world_of(PARCELS[: PARCELS.index("intent post_signed")] + "    free Parcel.state\n")
    assert played(paracosm.generate(world, 1, kinds="action", hops="0", workers=1)[0], [SEND, CANCEL]).reward == 1


def test_a_field_that_cannot_be_bounded_is_warned_of():
    """Right work may stamp it, and another tool sets it at will."""
    backdate = "tool backdate(parcel: Parcel, day: date):\n    parcel.edited = day\n"
    world = world_of(PARCELS[: PARCELS.index("intent post_signed")] + backdate)
    (found,) = world_check.check(world).diagnostics
    assert found.message == "`post` changes Parcel.edited, but none of its goals reads it"
    task = paracosm.generate(world, 1, kinds="action", hops="0", workers=1)[0]
    assert played(task, [SEND, ("backdate", {"day": "2020-01-01"})]).reward == 1


@pytest.mark.parametrize("goal", ["other.state == booked", "old(all(each.state == draft for each in Parcel))"])
def test_a_goal_that_reads_the_field_on_older_rows_leaves_it_bounded(goal):
    text = PARCELS.split("intent post:")[0] + (
        "data parcels:\n"
        "    for _ in range(4):\n"
        '        create Parcel(label="old", van=draw.one(Van), speed=1, price=1, place=0)\n'
        "intent post_another:\n"
        "    given other: Parcel\n"
        "    given name = invent.word()\n"
        '    ask "Sign for {other}, and send {name} at speed 2 by the cheapest van."\n'
        "    solve:\n"
        "        sign(other)\n"
        "        send(name, min(list_vans(), key=lambda each: each.fee).code, 2)\n"
        f"    goal g: is_right(only(created(Parcel)), name) and other.is_signed and {goal}\n"
    )
    task = paracosm.generate(world_of(text), 1, kinds="action", hops="0", workers=1)[0]
    signed = ("sign", task.solution[0].arguments)
    assert played(task, [signed, SEND]).reward == 1
    assert played(task, [signed, SEND, CANCEL]).reasons == ["a Parcel.state was given a value that wasn't asked for"]
