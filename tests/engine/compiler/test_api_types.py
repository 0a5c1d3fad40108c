"""Datetimes, formats, decimals and the reading of text, from a tool's arguments to tables and answers."""

import datetime
import json
from decimal import Decimal
from functools import cache

import pytest

import paracosm
from paracosm import ParacosmError
from paracosm.engine.scoring.answers import is_right
from paracosm.generators.tasks.system_prompt import system_prompt_for
from paracosm.grammar import types
from paracosm.grammar.diagnostics import WorldError
from tests.support.worlds import world_of

SOURCE = """
now = datetime("2031-04-02 14:30:15")
format Stamp: datetime "%Y-%m-%d %H:%M:%S"
format Zulu: datetime "%Y-%m-%dT%H:%M:%S.000Z"
format Unix: datetime "epoch seconds"
format Millis: datetime "epoch milliseconds"
format Slot: datetime "%d/%m/%Y %-I:%M %p"
format Day: date "%Y%m%d"
format Clock: time "%H:%M:%S"

entity Event:
    key name: text
    start: Stamp
    plain: datetime? = None
    made: Unix? = None
    day: Day? = None
    alarms: list[Zulu]
    weight: decimal = 0.125
    near: list[decimal[12]] = [0.000000000001, 48.5]

data events:
    create Event(name="a", start=now, plain=now, made=now, day=today, alarms=[now - hours(1)], weight=-48.8566)
"""
TYPES = ["datetime", "Stamp", "Zulu", "Unix", "Millis", "Slot", "Day", "Clock", "decimal"]


@cache
def universe():
    return world_of(SOURCE + "".join(f"tool echo_{each}(v: {each}):\n    return v\n" for each in TYPES)).populate()


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("[now.date() == today, now.time() == time(14, 30), date(2032, 2, 29).weekday() == 6]", [True] * 3),
        (
            "[now.year, now.month, now.day, now.hour, now.minute, now.second, now.weekday()]",
            [2031, 4, 2, 14, 30, 15, 2],
        ),
        (
            "(Stamp(now) + hours(10), days(1) + Unix(now), Slot(now))",
            ["2031-04-03 00:30:15", 1932993015, "02/04/2031 2:30 PM"],
        ),
        ("[Slot(now) < now, Slot(now) == now, Stamp(now) == Unix(now)]", [True, False, True]),
        ("[(now - datetime(today)).minutes, (datetime(today) - now).days, hours(2) // minutes(45)]", [870, -1, 2]),
        ("sorted([now, datetime(0), Stamp('1999-12-31 23:59:59')])[0]", "1970-01-01 00:00:00"),
        ("{Unix(now): Day(today + 1)}", {"1932906615": "20310403"}),
        ("'{Unix(now)} {Day(today)} {0.1250} {decimal(412)}'", "2031-04-02 14:30:15 2031-04-02 0.125 412"),
        (
            "[1 / 8, -2 / 3, 0.125 * 1.5, 900000000000.000 * 0.333333, 1 / 30000000.000]",
            [0.125, -0.666667, 0.1875, 299999700000, 0],
        ),
        ("'{12.50 * 1.2} {money(0.125)} {money(-0.125)} {round(1250, -2)} {int(-2.75)}'", "15.00 0.13 -0.13 1300 -2"),
        ("[int(' -007 '), int('30.0'), int('3.5', default=-1), int('', default=-1)]", [-7, 30, -1, -1]),
        ("[date(t, default=None) for t in ['2032-02-29', '2031-02-29', '2031-04-0']]", ["2032-02-29", None, None]),
        (
            "['a,,é'.split(','), ' a\\tb '.split(), 'a--b--c'.split('--', 1)]",
            [["a", "", "é"], ["a", "b"], ["a", "b--c"]],
        ),
        (
            "['007'.isdigit(), ''.isdigit(), '-7'.isdigit(), 'éCOLE'.capitalize() == 'École']",
            [True, False, False, True],
        ),
        (
            "[mentions(t, Slot(now)) for t in ['April 2, 2031 at 2:30 pm.', '02/04/2031 2:30 PM']]",
            [True] * 2,
        ),
        ("[mentions(t, Slot(now)) for t in ['April 2, 2031', '2031-04-02 14:30:59', '2031-04-03 14:30']]", [False] * 3),
        ("[mentions(t, decimal(4.25)) for t in ['4.25 stars', '4.250', '4.251', '14.25']]", [True, True, False, False]),
        ("mentions('14:30 on 2031-04-02', Slot(now))", True),
        ("'{48.85661234 * 2} {1 / 0.000000003} {decimal(0.1234565)}'", "97.71322468 333333333.333333333 0.123457"),
        ("mentions('It starts on April 2, 2031 at 2:30 pm.', Slot(now), about=['start'])", True),
        ("mentions('It might start at 2031-04-02 14:30:00.', Slot(now), about=['start'])", False),
    ],
)
def test_values(expression, value):
    assert json.loads(json.dumps(universe().query(expression), default=float)) == value


@pytest.mark.parametrize(
    ("type_", "sent", "echoed"),
    [
        ("datetime", "2031-04-02 15:00", "2031-04-02T15:00:00"),
        ("Stamp", "2031-04-02 15:00:07", "2031-04-02 15:00:07"),
        ("Stamp", "2031-04-02T23:59:59.999Z", "2031-04-02 23:59:59"),
        ("Zulu", "2031-04-02T00:30:00+02:00", "2031-04-01T22:30:00.000Z"),
        ("Unix", "1932906615", 1932906615),
        ("Unix", "1970-01-01T01:00:00Z", 3600),
        ("Millis", 1932906615999, 1932906615000),
        ("Slot", "2/4/2031 12:05 am", "02/04/2031 12:05 AM"),
        ("Day", 20310402, "20310402"),
        ("Day", "2031-04-02", "20310402"),
        ("Clock", "9:30", "09:30:00"),
        ("decimal", "48.8566", 48.8566),
        ("decimal", 0.1 + 0.2, 0.3),
    ],
)
def test_arguments_are_read_tolerantly_and_given_back_in_the_format(type_, sent, echoed):
    assert json.loads(universe().start().call(f"echo_{type_}", {"v": sent}).text) == echoed


@pytest.mark.parametrize(
    ("type_", "sent", "words"),
    [
        ("Stamp", "2031-04-02", 'such as "2031-04-22 15:30:00"'),
        ("Stamp", "2031-02-30 10:00:00", "such as"),
        ("Stamp", "2031-04-02T10:00:00+02:00", "no zone"),
        ("Unix", 1932906615000, "seconds since 1970"),
        ("Unix", True, "seconds since 1970"),
        ("Zulu", "0001-01-01T00:00:00+05:00", "such as"),
        ("Slot", "2031-04-02T10:00:30", "whole minutes"),
        ("Clock", "09:30:01", "whole minutes"),
        ("decimal", 0.1234567, "six decimals"),
    ],
)
def test_other_arguments_are_refused_with_the_format(type_, sent, words):
    assert words in universe().start().call(f"echo_{type_}", {"v": sent}).text


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("tool f():\n    return now + 30", "minutes(30)"),
        ("tool f():\n    return now < today", ".date()"),
        ("tool f():\n    return today + time('09:00')", "datetime(day, time)"),
        ('format F: datetime "YYYY-MM-DD"', "%Y"),
        ('format F: datetime "%Y-%m-%dT%H:%M%z"', "write the zone out"),
        ('format F: date "%Y-%m-%d %H"', "has no hour"),
        ('format F: datetime "epoch seconds"\nformat G: datetime "%Y-%m-%d %H:%M+01:00"', "one clock"),
        ('format F: text "%Y"', "only a date"),
        ('today = date("2031-04-03")\nnow = datetime("2031-04-02 10:00")', "another day"),
    ],
)
def test_mistakes_name_the_cure(source, words):
    with pytest.raises(WorldError) as error:
        world_of(source + "\n")
    assert words in str(error.value)


def test_an_offset_is_moved_to_the_formats_zone_and_the_agent_is_told_the_zone_and_the_time():
    world = world_of('format Local: datetime "%Y-%m-%dT%H:%M:%S+01:00"\ntool f(v: Local):\n    return [v, now][0]\n')
    assert world.populate().start().call("f", {"v": "2031-04-02T12:00:00Z"}).text == '"2031-04-02T13:00:00+01:00"'
    told = system_prompt_for(world, []).render("a conversation", world.populate(size=1), "")
    assert ". The time is 09:00:00. All times are in UTC+01:00." in told


def test_a_column_is_read_in_one_order_of_day_and_month(tmp_path):
    world = world_of('format Day: date "%d/%m/%Y"\nentity Event:\n    day: Day\n')
    (tmp_path / "event.csv").write_text("day\n04/02/2031\n04/25/2031\n")
    with pytest.raises(ParacosmError, match="date_order"):
        world.read(tmp_path)
    assert world.read(tmp_path, date_order="mdy").query("[e.day for e in Event]") == ["02/04/2031", "25/04/2031"]


def test_rows_fit_their_pydantic_models():
    (row,) = universe().query("[e{name, start, plain, made, day, alarms, weight, near} for e in Event]")
    event = universe().world.models["Event"].model_validate(row)
    assert event.start == event.plain == event.made == datetime.datetime(2031, 4, 2, 14, 30, 15)
    assert (event.day, event.weight) == (datetime.date(2031, 4, 2), Decimal("-48.8566"))


def test_tasks_are_made_and_verified_with_timestamps_and_decimals(tmp_path):
    intents = """
tool get(event: Event):
    return event{start, weight}

tool change(event: Event, start: Unix, weight: decimal):
    event.start, event.weight = start, weight

intent delay:
    given event: Event
    given delay = draw.int(2, 90)
    given weight = draw.decimal(1, 5, step=0.125)
    ask "Put {event} back by {delay} minutes, and set its weight to {weight}."
    solve:
        change(event, event.start + minutes(delay), weight)
    goal later: event.start == old(event.start) + minutes(delay)
    goal weighed: event.weight == weight
"""
    paracosm.generate(world_of(SOURCE + intents), tasks=4, out=tmp_path / "d", kinds="action", hops="0", workers=1)
    for task in paracosm.open_dataset(tmp_path / "d"):
        look, change, _ = task.solution
        moment = datetime.datetime.fromtimestamp(change.arguments["start"], datetime.UTC)
        for start, reward in ((moment.isoformat(), 1), (change.arguments["start"] + 1, 0)):
            episode = task.start()
            episode.call(look.name, look.arguments)
            episode.call(change.name, change.arguments | {"start": start})
            episode.call("finish", {})
            assert episode.score().reward == reward


def test_a_worlds_own_names_win():
    own = "enum When: now, later\nrecord datetime:\n    format: int\ndef days(n: int):\n    return 2 * n\n"
    assert world_of(own).populate().query("(now, datetime(format=1), days(2))") == ["now", {"format": 1}, 4]


def test_a_text_that_is_no_number_refuses_the_call():
    episode = world_of("tool f(t: text):\n    return int(t)\n").populate().start()
    assert '"half an hour" is not a whole number.' in episode.call("f", {"t": "half an hour"}).text


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_tables_come_back_as_written(tmp_path, format):
    query = "[e{start, plain, made, day, alarms, weight, near} for e in Event]"
    universe().write(tmp_path, format=format)
    assert universe().world.read(tmp_path).query(query) == universe().query(query)


@pytest.mark.parametrize(
    ("cell", "outcome"),
    [
        ("2024-03-05T09:30:00.250Z", "2024-03-05 09:30:00"),
        ("3/25/2024 9:30 PM", "2024-03-25 21:30:00"),
        ("2024-03-05", "2024-03-05 00:00:00"),
        ("3/5/2024 9:30", "date_order"),
        ("2024-03-05T09:30:00-08:00", "no zone"),
        ("1709631000", "epoch seconds"),
        ("2024-03-05 25:00", "no time from"),
        ("soon", "not a date and time"),
    ],
)
def test_cells_of_timestamps(tmp_path, cell, outcome):
    (tmp_path / "event.csv").write_text(f"name,start\na,{cell}\n")
    try:
        found = universe().world.read(tmp_path).query("Event['a'].start")
    except ParacosmError as error:
        found = str(error)
    assert found == outcome if outcome[0].isdigit() else outcome in found


@pytest.mark.parametrize(
    ("type_", "right"),
    [
        (types.DATETIME, "2031-04-02T15:00:00"),
        (types.Formatted("U", types.DATETIME, "epoch seconds"), Decimal(1932908400)),
    ],
)
def test_answers_may_be_spelled_otherwise(type_, right):
    for given in (
        right,
        str(right),
        "2031-04-02 15:00",
        "2031-04-02T15:00:00Z",
        "April 2, 2031 at 3 p.m.",
        "3:00 PM on 2 Apr 2031",
    ):
        assert is_right(given, right, type_), given
    for given in (
        "2031-04-02",
        "15:00",
        "2031-04-02 15:00:01",
        "April 2, 2031 at 3 am",
        "2031-04-02T15:00:00+01:00",
        "2031-04-02 15:00 or 16:00",
    ):
        assert not is_right(given, right, type_), given
