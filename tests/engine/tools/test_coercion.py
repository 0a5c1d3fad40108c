"""A call with one possible meaning is accepted, on every path, and one with several is not."""

import json
import unicodedata

import pytest

import paracosm
from tests.support.worlds import value_of, world_of

WORLD = """
enum Size: small, large "extra-large", one "1", blank "null"
record Box:
    label: text
    sizes: list[Size]
    count: int?
entity Member:
    key name: text
    visits: int = 0
entity Seat:
    key line: text
    key number: int
entity Ticket:
    key seat: Seat
    key member: Member
article Member:
    "{self} has come {self.visits} times."
tool join(name: text): create Member(name=name)
tool leave(member: Member): delete member
tool sell(line: text, member: Member): create Ticket(seat=create Seat(line=line, number=4), member=member)
tool visit(member: Member, times: int = 1):
    member.visits += times
    return member{name, visits}
tool show(ticket: Ticket): return ticket
tool unset(limit: int = 5, note: text = "no", size: Size? = Size.small): return {"a": [limit], "b": note, "c": size}
data club:
    for name in NAMES:
        create Member(name=name)
"""
NAMES = [
    "Ann-Li",
    "Zoe\u0301 Bru\u0308n",
    "Noël Roy",
    "Jo\u2011Jo\u00a0Oh",
    "Al-Bo",
    "Al\u2013Bo",
    "64752",
    "Ty  O\u2019Day ",
]


@pytest.fixture(scope="module")
def universe():
    echoes = [
        "int",
        "int?",
        "money",
        "bool",
        "text",
        "text?",
        "date",
        "time",
        "Size",
        "Size?",
        "list[int]",
        "Box",
        "Member?",
    ]
    tools = "".join(f"tool {name_of(each)}(v: {each}): return v\n" for each in echoes)
    source = WORLD.replace("NAMES", json.dumps(NAMES, ensure_ascii=False))
    return world_of(source + tools).populate()


def name_of(type_):
    return "echo_" + "".join(each if each.isalpha() else "_" for each in type_.lower())


def on_every_path(universe, name, arguments):
    text = json.dumps(arguments)
    forms = [arguments, text, json.dumps(text), json.dumps(json.dumps(text))]
    results = [universe.start().call(name, form) for form in forms]
    results += paracosm.call_many([universe.start() for _ in forms], [name] * len(forms), forms)
    assert all(each == results[0] for each in results)
    return results[0]


@pytest.mark.parametrize(
    ("type_", "sent", "meant"),
    [
        ("int", "-5", -5),
        ("int", '"5"', 5),
        ("int?", "null", None),
        ("money", "12.50", 12.5),
        ("bool", "false", False),
        ("bool", "True", True),
        ("text", 64752, "64752"),
        ("text", 10**30, str(10**30)),
        ("text", '"quoted"', '"quoted"'),
        ("text?", "null", "null"),
        ("text", "a\u2011b ", "a\u2011b "),
        ("date", '"2031-04-02"', "2031-04-02"),
        ("date", "2031\u201104\u201102", "2031-04-02"),
        ("time", '"09:30"', "09:30"),
        ("Size", '"small"', "small"),
        ("Size", "extra\u2011large", "extra-large"),
        ("Size", 1, "1"),
        ("Size?", "null", "null"),
        ("list[int]", '[1, "2"]', [1, 2]),
        (
            "Box",
            json.dumps({"label": 7, "sizes": "[1]", "count": "null"}),
            {"label": "7", "sizes": ["1"], "count": None},
        ),
        ("Member?", "null", None),
        ("Member?", 64752, "64752"),
        ("Member?", json.dumps("Noël Roy"), "Noël Roy"),
    ],
)
def test_a_value_with_one_meaning_is_accepted(universe, type_, sent, meant):
    assert value_of(on_every_path(universe, name_of(type_), {"v": sent})) == meant


@pytest.mark.parametrize(
    ("type_", "sent"),
    [
        *[("int", each) for each in ("", "null", "1.5", "1,000", "true", "NaN", "1e9999999999999999999", "[" * 9000)],
        *[("text", each) for each in (12.5, 12.0, True, None, ["a"], {"a": 1})],
        *[("bool", each) for each in (1, "1", "yes")],
        ("int?", ""),
        ("Size", True),
        ("list[int]", 1),
        ("list[int]", "1, 2"),
        ("Member?", "ann-li"),
        ("Member?", "Noel Roy"),
        ("Member?", "Al\u2011Bo"),
        ("Member?", '"\\ud800"'),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_any_other_is_refused(universe, type_, sent):
    result = on_every_path(universe, name_of(type_), {"v": sent})
    assert not result.ok and result.text.startswith(("`v` ", "No member has"))


def test_null_leaves_a_parameter_unset_unless_it_may_be_none(universe):
    unset = value_of(on_every_path(universe, "unset", None))
    assert unset == {"a": [5], "b": "no", "c": "small"}
    for limit in (None, "null"):
        assert value_of(on_every_path(universe, "unset", {"limit": limit, "note": None})) == unset
    assert value_of(on_every_path(universe, "unset", {"size": None}))["c"] is None
    assert value_of(universe.start().call("unset", '{"limit": 1, "limit": null}')) == unset


def test_a_row_called_null_is_that_row(universe):
    episode = universe.start()
    episode.call("join", {"name": "null"})
    assert value_of(episode.call("echo_member_", {"v": "null"})) == "null"


LOOK_ALIKES = [
    ("Ann\u2011Li", "Ann-Li"),
    ("\ufeffAnn-Li\u200b\n", "Ann-Li"),
    ("Zoé Brün", NAMES[1]),
    ("Zoé\u202fBrün", NAMES[1]),
    (unicodedata.normalize("NFD", "Noël Roy"), "Noël Roy"),
    ("Jo-Jo Oh", NAMES[3]),
    ("Al-Bo", "Al-Bo"),
    ("Al\u2013Bo", "Al\u2013Bo"),
    ("Ty O'Day", NAMES[-1]),
]


@pytest.mark.parametrize(("typed", "key"), LOOK_ALIKES)
def test_a_key_that_looks_the_same_names_its_row(universe, typed, key):
    assert value_of(on_every_path(universe, "visit", {"member": typed, "times": 2})) == {"name": key, "visits": 2}


@pytest.mark.parametrize(("typed", "key"), [*LOOK_ALIKES, ("zoé brün", NAMES[1]), ("ANN\u2011LI", "Ann-Li")])
def test_a_title_that_looks_the_same_names_its_article(universe, typed, key):
    assert value_of(on_every_path(universe, "read", {"title": typed})) == f"{key} has come 0 times."


@pytest.mark.parametrize("title", ["Al\u2011Bo", "Nobody", ""])
def test_a_title_like_two_or_like_none_is_refused(universe, title):
    assert on_every_path(universe, "read", {"title": title}).text.startswith("There is no article")


def test_keys_are_matched_as_the_episode_stands(universe):
    episode = universe.start()
    episode.call("join", {"name": "New\u2013Comer"})
    assert value_of(episode.call("sell", {"line": "A\u00a01", "member": "New-Comer"})) is None
    shown = episode.call("show", {"ticket": '[["A 1", "4"], "New\u2011Comer"]'})
    assert value_of(shown) == [["A\u00a01", 4], "New\u2013Comer"]
    assert not universe.start().call("visit", {"member": "New-Comer"}).ok
    assert episode.call("leave", {"member": "Al-Bo"}).ok and not episode.call("leave", {"member": "Al-Bo"}).ok


def each_as_text(value):
    if isinstance(value, dict):
        return json.dumps({name: each_as_text(item) for name, item in value.items()})
    return (
        value
        if isinstance(value, str)
        else json.dumps(list(map(each_as_text, value)) if isinstance(value, list) else value)
    )


@pytest.mark.parametrize("tools", ["flat", "catalogue"])
def test_tasks_are_solved_with_every_value_as_text(harbour, tools):
    tasks = list(paracosm.open_dataset(harbour.path, tools=tools))[::4]
    assert {task.kind for task in tasks} >= {"action", "question", "refusal"}
    for task in tasks:
        episode = task.start()
        for call in task.solution:
            unset = {"declined": "[]"} if call.name == "finish" else {}
            assert episode.call(call.name, json.dumps(each_as_text(unset | call.arguments))).ok
        assert episode.score().reward == 1


def test_a_key_that_is_respelled_costs_one_call_and_no_refusal(harbour):
    task = next(task for task in harbour if task.kind == "action" and "-" in json.dumps(task.solution[0].arguments))
    episode, first = task.start(), task.solution[0]
    typed = json.dumps(first.arguments).replace("-", "\u2011")
    assert [episode.call(first.name, typed).ok for _ in range(task.max_calls + 1)] == [True] * task.max_calls + [False]
