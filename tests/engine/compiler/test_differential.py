"""The machine against the oracle, and against Python. Set PARACOSM_EFFORT=50 to search for longer."""

import json
import os
from decimal import Decimal
from functools import cache

import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import paracosm
from paracosm.grammar import types
from tests.oracle import programs, values
from tests.oracle.interpreter import Oracle
from tests.oracle.state import Stopped
from tests.support.paths import PROGRAMS
from tests.support.worlds import value_of, world_of

EFFORT = int(os.environ.get("PARACOSM_EFFORT", "1"))


def seeded(examples):
    """A seed has no smaller form, so nothing is shrunk."""
    options = settings(
        max_examples=examples * EFFORT, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
    )
    return lambda test: options(given(random=st.randoms(use_true_random=True))(test))


def exact(text):
    return json.loads(text, parse_float=Decimal)


def assert_same_call(episode, oracle, name, arguments):
    result = episode.call(name, arguments)
    try:
        expected = oracle.call(name, arguments)
    except Stopped as stopped:
        assert not result.ok
        assert stopped.message in (None, result.text)
    else:
        assert result.ok, result.text
        assert repr(exact(result.text)) == repr(expected)  # Unlike ==, this tells True from 1, and sees key order.


def assert_same_state(episode, oracle):
    for entity in oracle.program.entities:
        shown = episode.query(f"[row{{{', '.join(field.name for field in entity.stored)}}} for row in {entity}]")
        assert exact(json.dumps(shown)) == oracle.state.dump()[entity.name]


@seeded(100)
def test_random_programs_agree_with_the_oracle(random):
    source = programs.Writer(random, pythonic=False).program()
    note(source)
    universe = world_of(programs.HEADER + source).populate(size=0)
    episode, oracle = universe.start(), Oracle(universe)
    for _ in range(2):  # The second call reads what the first wrote.
        assert_same_call(episode, oracle, "run", {})


@pytest.mark.slow
@seeded(120)
def test_random_programs_mean_what_they_mean_in_python(random):
    source = programs.Writer(random, pythonic=True).program()
    note(source)
    result = world_of(source).populate(size=0).start().call("run")
    names = {"text": str, "first": lambda items: next(iter(items), None)}
    exec(source.replace("tool run", "def run"), names)
    try:
        expected = names["run"]()
    except (ZeroDivisionError, IndexError):
        assert not result.ok
    else:
        assert "too large" in result.text or json.dumps(value_of(result)) == json.dumps(expected)


PIECES = [
    *(
        "12.50",
        "$12.5",
        "USD12.50",
        "7.00",
        "12",
        "PO-12",
        "po-13",
        "2031-04-02",
        "2 May",
        "Ada",
        "Éa",
        "on hold",
        "open",
    ),
    *(
        "we",
        "will",
        "Refunded",
        "refund",
        "not",
        "don't hesitate",
        "if",
        "or",
        "and",
        "maybe",
        "price",
        "wibble",
        "the",
    ),
    *(
        ".",
        ",",
        "?",
        ":",
        "-",
        "_",
        "**",
        '"',
        "\n",
        "退款",
        "不",
        "。",
        "ไม่",
        "\u0e49",
        "😀",
        "\uff11\uff12",
        "\u2019",
    ),
]


@cache
def message_reader():
    wanted = ["12.50", "12", "'PO-12'", "date('2031-04-02')", "'Ada'", "'退款'", "Stage.held"]
    tests = [f"mentions(body, {each}{about})" for each in wanted for about in ("", ", about=[]", ", about=['refund']")]
    source = f'enum Stage: open, held "on hold"\ntool read(body: text):\n    return [{", ".join(tests)}]\n'
    universe = world_of(source).populate(size=0)
    return universe.start(), Oracle(universe)


@seeded(30)
def test_random_messages_are_read_as_the_oracle_reads_them(random):
    body = "".join(random.choice(PIECES) + random.choice(["", " ", " ", " "]) for _ in range(random.randint(1, 10)))
    note(body)
    assert_same_call(*message_reader(), "read", {"body": body})


@cache
def start_of(name):
    universe = paracosm.load(name if name == "harbour" else PROGRAMS / name).populate(seed=3, size=16)
    return universe, Oracle(universe)


def random_value(random, type_, oracle):
    """Drawn from few values, so that calls collide. Rows may be deleted ones."""
    match type_:
        case types.Optional(inner):
            return None if random.random() < 0.4 else random_value(random, inner, oracle)
        case types.List(element) | types.Set(element):
            return [random_value(random, element, oracle) for _ in range(random.randrange(4))]
        case types.Struct(members, names):
            return {name: random_value(random, member, oracle) for name, member in zip(names, members, strict=True)}
        case types.Entity():
            row = random.randint(1, len(oracle.state.tables[type_.name]))
            return values.plain(row, type_, oracle.state.keys_of)
        case types.Enum():
            return random.choice(type_.labels)
        case types.DATE:
            return values.words(oracle.header.today + random.randint(-1, 8), type_, None)
    texts = ["Ada", "ada", "Bo", "Çelik", "çELIK", "STRAẞE", "", 'a "b"\n', "Bo joins", "bo JOINS", "x" * 300]
    pools = {"text": texts, "int": [0, 1, 2, 3, 5, 100], "money": [0, 2.5, 9.99, -1], "time": ["00:00", "23:59"]}
    return random.choice(pools[str(type_)])


@pytest.mark.parametrize("name", ["harbour", "library.world"])
@seeded(20)
def test_random_calls_agree_with_the_oracle(name, random):
    universe, start = start_of(name)
    pairs = [(universe.start(), start.fork())]
    for _ in range(120):
        episode, oracle = random.choice(pairs[-2:])
        roll = random.random()
        if roll < 0.01:
            episode.reset()
            oracle.reset()
        elif roll < 0.03:
            pairs.append((episode.fork(), oracle.fork()))
        else:
            tool = random.choice(list(oracle.program.tools.values()))
            wanted = [each for each in tool.parameters if not each.default or random.random() < 0.5]
            arguments = {each.name: random_value(random, each.type, oracle) for each in wanted}
            note(f"{tool.name} {arguments}")
            before, changes = oracle.state, episode.changes()
            assert_same_call(episode, oracle, tool.name, arguments)
            assert oracle.state is not before or episode.changes() == changes
    for episode, oracle in pairs:
        assert_same_state(episode, oracle)
