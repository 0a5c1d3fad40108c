"""However long the input, an error is short, and still shows its place, cause and fix."""

import json
import subprocess
import sys

import pytest

import paracosm

LONG = 20_000


@pytest.fixture(scope="module")
def town():
    return paracosm.load("town").populate(size=3)


@pytest.mark.parametrize(
    "query",
    [
        "+".join(["1"] * LONG),
        "x" * LONG,
        f"1 + '{'word ' * LONG}'",
        "9" * LONG,
        "\t" * LONG + "$",
        f"Person.{'y' * LONG}",
    ],
    ids=range(6),
)
def test_a_long_query(town, query):
    with pytest.raises(paracosm.WorldError) as raised:
        town.query(query)
    assert len(str(raised.value)) < 2500 and len(json.dumps(raised.value.diagnostics[0].as_json())) < 1500


@pytest.mark.parametrize(("before", "after"), [(0, LONG), (LONG, LONG), (LONG, 0), (5, 5)])
def test_the_carets_stay_under_the_mistake(town, before, after):
    with pytest.raises(paracosm.WorldError) as raised:
        town.query(f"['{'a' * before}', nobody, '{'a' * after}']")
    *_, line, carets = str(raised.value).split("\n")
    assert line[carets.index("^") : carets.rindex("^") + 1] == "nobody"
    assert f"query:1:{before + 6}\n" in str(raised.value)


@pytest.mark.parametrize("piece", ["x", "some words ", "a line\n"])
def test_a_long_value_keeps_the_cause_and_the_fix(piece):
    with pytest.raises(paracosm.ParacosmError) as raised:
        paracosm.load(piece * LONG)
    message = str(raised.value)
    assert len(message) < 1000 and message.startswith("there is no world") and "the shipped worlds are" in message


@pytest.mark.parametrize("typed", [["x" * LONG], ["--" + "x" * LONG], ["worlds", "x" * LONG]], ids=range(3))
def test_a_long_word_on_the_command_line(typed):
    done = subprocess.run([sys.executable, "-m", "paracosm", *typed], capture_output=True, text=True)
    assert done.returncode == 2 and 0 < done.stderr.count("x") < 300


def test_a_query_with_much_bytecode_is_answered(town):
    assert town.query(f"len('{'a' * 300_000}'.upper())") == 300_000
