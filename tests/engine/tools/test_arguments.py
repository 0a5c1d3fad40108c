"""Whatever an agent sends, it gets a short reply that helps, and nothing is raised."""

import json
import random
from decimal import Decimal

import pytest

import paracosm
from paracosm.engine.limits import MAX_ERROR_LENGTH
from paracosm.engine.tools import arguments as checking
from tests.support.paths import PROGRAMS
from tests.support.worlds import world_of


@pytest.fixture(scope="module")
def universe():
    return paracosm.load(PROGRAMS / "library.world").populate()


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def circular():
    value = {}
    value["title"] = value
    return value


BAD_CALLS = [
    ("stok", {}, "did you mean `stock`?"),
    ("", {}, "the tools are join, leave"),
    ("x" * 10**6, {}, "There is no tool"),
    ("\ud800", {}, "There is no tool"),
    (None, {}, "There is no tool null"),
    (7, {}, "There is no tool"),
    (["stock"], {}, "There is no tool a list"),
    ("stock", '{"number": 5, "title": "a"', "not valid JSON"),
    ("stock", '{"number": 5, "title": "a"} and more', "not valid JSON"),
    ("stock", "{'number': 5}", "not valid JSON"),
    ("stock", '{"number": 5, "title": "a\0"}', "not valid JSON"),
    ("stock", b"\xff", "not valid JSON"),
    ("stock", {"number": 5, "title": object()}, "not valid JSON"),
    ("stock", [5, "a"], "needs a JSON object, not a list"),
    ("stock", None, "also needs number, title"),
    ("stock", {"number": 5}, "also needs title"),
    ("stock", {"number": 5, "titel": "a"}, "did you mean `title`?"),
    ("stock", {"number": 5, "title": "a", "k" * 9000: 1}, "it takes number, title, cover, blurb"),
    ("stock", {"number": "five", "title": "a"}, '`number` can\'t be "five"; it must be a whole number'),
    ("stock", {"number": True, "title": "a"}, "must be a whole number"),
    ("stock", {"number": None, "title": "a"}, "can't be null"),
    ("stock", {"number": float("nan"), "title": "a"}, "must be a whole number"),
    ("stock", {"number": 2**63, "title": "a"}, "too large"),
    ("stock", {"number": -(2**63), "title": "a"}, "too large"),
    ("stock", '{"number": 1e999999999, "title": "a"}', "too large"),
    ("stock", '{"number": ' + "9" * 9000 + ', "title": "a"}', "too large"),
    ("stock", {"number": 5, "title": "\ud800"}, "surrogate"),
    ("stock", '{"number": 5, "title": "\\udc00"}', "surrogate"),
    ("stock", {"number": 5, "title": "x" * 10**6}, "longer than the limit"),
    ("stock", {"number": 5, "title": nested(100)}, "nest more than"),
    ("stock", "[" * 90_000, "nest more than"),
    ("stock", circular(), "nest more than"),
    ("stock", {"number": 5, "title": "a", "cover": "hard"}, 'one of "soft", "hard cover"'),
    ("stock", {"number": 5, "title": "a", "blurb": {"line": 1.5, "stars": 1}}, "`blurb.line` can't be 1.5"),
    ("discard", {"book": 7}, "No book has the number 7."),
    ("discard", {"book": 7.5}, "must be a whole number"),
    ("discard", {"book": 10**20}, "too large"),
    ("leave", {"member": "é" * 9000}, "No member has the name"),
    ("pay", {"payer": "Ada", "payee": "Bo", "amount": 0.005}, "at most two decimals"),
    ("give_back", {"loan": [1, "2031-02-30"]}, "no such day"),
    ("give_back", {"loan": 1}, "a list of 2 values"),
    ("lend", {"book": 1, "member": "Bo", "day": "2031-05-01", "due": "24:00"}, "a time such as"),
]


@pytest.mark.parametrize(("name", "arguments", "words"), BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_a_bad_call_is_explained(universe, name, arguments, words):
    episode = universe.start()
    result = episode.call(name, arguments)
    assert not result.ok and words in result.text
    assert len(result.text.encode().decode()) <= MAX_ERROR_LENGTH + 1
    assert episode.changes() == []


@pytest.mark.parametrize("key", ["100", "100.0", "1e2", "1E+2", "0.1e3"])
def test_any_spelling_of_a_number_names_its_row(universe, key):
    episode = universe.start()
    episode.call("discard", {"book": 1})
    assert episode.call("discard", f'{{"book": {key}}}').ok
    assert episode.query("Book") == []


def test_a_tool_replies_the_same_on_its_first_call():
    episode = paracosm.load(PROGRAMS / "library.world").populate().start()
    first, second = (episode.call("discard", {"book": 7, "why": "old"}) for _ in range(2))
    assert first == second and not first.ok


SPELLINGS = {
    "int": ["0", "-0", "12", "-7", "1.0", "1e2", "9223372036854775807", "-9223372036854775807", "9223372036854775808"],
    "money": ["0.1", "12.50", "-0.05", "3", "1.230", "2e-2", "92233720368547758.07", "92233720368547758.08"],
    "text": ['""', '"é😀"', r'"\u00e9\ud83d\ude00"', r'"\"\\\/\b\f\n\r\t"', r'"\u0000\u001F"'],
    "date": ['"2032-02-29"', '"2100-02-28"', '"0001-01-01"', '"9999-12-31"', '"2031-04-30"'],
    "time": ['"00:00"', '"23:59"', '"9:30"', '"09:30:00"'],
    "bool?": ["true", "false", "null"],
    "set[int]": ["[]", "[ 2 , 1,2 ]"],
    "list[Pair?]": ['[{"a": 1, "b": "é"}, null]', '[{"b": "x", "a": 1, "a": 2}]', '[{"a": 3}]'],
}


@pytest.mark.parametrize("type_", SPELLINGS)
def test_the_machine_reads_json_as_python_does(type_):
    declarations = 'enum E: x, e "é"\nrecord Pair:\n    a: int\n    b: E?\n'
    world = world_of(f"{declarations}tool echo(v: {type_}): return v")
    episode, chance, accepted = world.populate().start(), random.Random(0), 0
    for _ in range(1500):
        letters = list(f'{{"v": {chance.choice(SPELLINGS[type_])}}}')
        for _ in range(chance.choice([0, 1, 1, 2])):
            at = chance.randrange(len(letters))
            letters[at : at + chance.randrange(2)] = chance.choice(["", *'0123456789-+.eE"\\u,:[]{} \n\fé'])
        text = "".join(letters)
        result = episode.call("echo", text)
        try:
            respelled = checking.respell(world.program.tools["echo"], text)
        except checking.BadCall as problem:
            assert (result.ok, result.text) == (False, str(problem)), text
        else:
            accepted += 1
            assert result == episode.call("echo", respelled), text
            if type_ in ("int", "money", "text", "date"):
                sent, echoed = (json.loads(each.strip(), parse_float=Decimal) for each in (text, result.text))
                assert echoed == ("".join(sent["v"].split()) if type_ == "date" else sent["v"]), text
    assert accepted > 200
