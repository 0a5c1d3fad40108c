"""What an author is told about a faulty world, and that no source text does worse."""

import logging
import random
import re

import pytest
from lark import Lark, logger

import paracosm
from paracosm.grammar import limits
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from paracosm.grammar.loader import SHIPPED
from tests.support.paths import PROGRAMS, ROOT
from tests.support.worlds import attempt, mistakes, run, tool_of, value_of, world_of

SHIP = """\
entity Ship:
    key name: text
    length: int
    tender: Ship?
"""


def test_a_mistake_shows_its_line_a_caret_and_a_fix():
    (mistake,) = mistakes(SHIP + "tool size_of(ship: Ship):\n\treturn ship.lenght + 1\n")
    assert mistake.render() == (
        "error: Ship has no field `lenght`\n"
        " --> test.world:6:14\n"
        "  |\n"
        "6 |     return ship.lenght + 1\n"
        "  |                 ^^^^^^ did you mean `length`?"
    )
    assert mistake.as_json() == {
        "severity": "error",
        "message": "Ship has no field `lenght`",
        "file": "test.world",
        "line": 6,
        "column": 14,
        "end_column": 20,
        "source": "\treturn ship.lenght + 1",
        "fix": "did you mean `length`?",
    }


def test_every_mistake_is_reported_once_and_in_order():
    found = mistakes("""\
        tool second(boat: Boat):
            count = helper() + boat.crew
            return count
        def helper():
            total = missing
            other = 1 + "a"
            return total + other
        entity Boat:
            key name: text
            crew: integer
    """)
    assert [(each.span.line, each.span.text) for each in found] == [(5, "missing"), (6, '1 + "a"'), (10, "integer")]


def test_syntax_errors_in_several_declarations_are_all_reported():
    found = mistakes("def a()\n    return 1\ndef fine(): return 1\ndef b():\n    return 1 +\nenum E: x y\n")
    assert [each.span.line for each in found] == [1, 5, 6]


@pytest.mark.parametrize(
    ("body", "place", "words"),
    [
        ("if 1 = 1:\n    pass", "=", "compare with `==`"),
        ("if True\n    pass", "\n", "add `:`"),
        ("x = (1,\ny = 2", "(", "is not closed"),
        ('return "abc', '"', "close the string"),
        ("return “a”", "“", "straight quotes"),
        ('"""A docstring."""', '"""', "no triple-quoted strings"),
        ('"""\nA docstring.\n"""', '"""', "no triple-quoted strings"),
        ("x = 1\n  y = 2", "y", "unexpected indentation"),
        ("if True:\n    x = 1\n  y = 2", "y", "matches no enclosing block"),
        ("return <= 1", "<=", "expected a value"),
        ("require True", "\n", "else"),
        ("return 2 ** 3", "2 ** 3", "multiply it out"),
        ("return 0.1234567890123", "0.1234567890123", "6 to 12 are places"),
        ("return 9223372036854775808", "9223372036854775808", "64 bits"),
        ("return true", "true", "write `True`"),
        ('return "a {nme} b"', "nme", "unknown name"),
        ('return "a {1"', "{", "not closed"),
        ("return today < 2031-04-02", "2031-04-02", 'date("2031-04-02")'),
        ('return date("2031-02-30")', 'date("2031-02-30")', "no such day"),
        ("return sum(Ship.length)", "Ship.length", "dropped equal values"),
        ("return first(Ship).length + 1", "first(Ship).length + 1", "may be None"),
        ("return sorted(Ship)", "sorted(Ship)", "has no order"),
        ("return draw.int(1, 2)", "draw.int", "a tool can't draw"),
        ("return old(1)", "old", "a tool can't use `old`"),
        ('Ship["a"].name = "b"', "name", "can't change"),
        ('create Ship(name="a")', "Ship", "lacks length"),
        ("if today.day > 1:\n    x = 1\nreturn x", "x", "every path"),
        ('x = 1\nfor _ in Ship:\n    x = "a"', "Ship", "changes its type"),
        ("a = [1]\nb = a\nb.append(2)", "b", "may be shared"),
        ("a = {1}\nb, c = a, 1\na.add(2)", "a", "may be shared"),
        ("a = [{n: 1 for n in [1]}]\na.remove(a[0])", "a.remove(a[0])", "can't be compared"),
        ("x = []\nwhile True:\n    x = [x]", "run", "keeps growing"),
        ("break", "break", "outside a loop"),
        ("1 == 1", "1 == 1", "assign with `=`"),
    ],
)
def test_one_mistake_gives_one_error(body, place, words):
    (mistake,) = mistakes(SHIP + tool_of(body))
    assert words in f"{mistake.message} {mistake.fix}"
    assert mistake.span.text == place


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "declares nothing"),
        ("use nowhere", "no nowhere.world"),
        ("use test", "circle"),
        ("def f(): return g()\ndef g(): return f()", "in terms of itself"),
        ("record R:\n    inner: R?", "in terms of itself"),
        ("entity A:\n    key a: A", "its own key"),
        ("entity A:\n    n: int\ntool f(): return first(A)", "has no key"),
        ("entity A:\n    key a: id", "needs a pattern"),
        ("def f(a: str): pass", "write `text`"),
        ("enum A: x\nenum A: y", "already declared"),
        ("enum A: x\nenum B: x\ndef f(): return x", "write `A.x`"),
        ("tool finish(): pass", "built in"),
        (SHIP + 'invariant few(s: Ship):\n    require len(Ship) < 3 else "no"', "only its own row"),
        (SHIP + 'invariant big(s: Ship):\n    for t in s.tender | s:\n        require t.length else "no"', "own row"),
        (SHIP + 'def f():\n    create Ship(name="a", length=1)\nderive Ship.x = f()', "can't change the world"),
    ],
)
def test_faulty_declarations(source, words):
    (mistake,) = mistakes(source)
    assert words in f"{mistake.message} {mistake.fix}"


def test_an_invariant_may_read_its_row_through_defs_and_derives():
    declarations = SHIP + (
        "derive Ship.double = 2 * self.length\n"
        "def fits(limit: int, ship: Ship): return ship.double <= limit and ship.tender.name != ship.name\n"
        'invariant short(ship: Ship):\n    require fits(10, ship) else "{ship} is too long."\n'
    )
    assert attempt('create Ship(name="a", length=6)', declarations).text == "a is too long."


def test_a_bare_date_is_a_warning_where_a_number_fits():
    (warning,) = world_of("def f(): return 2031-04-02").program.warnings
    assert (warning.severity, warning.fix) == ("warning", 'write date("2031-04-02")')


def test_failing_data_names_its_line():
    world = world_of(SHIP + 'data twice:\n    for n in [1, 0]:\n        create Ship(name="{n}", length=1 // n)')
    with pytest.raises(WorldError, match="division by zero") as caught:
        world.populate()
    assert caught.value.diagnostics[0].span.text == "1 // n"


NESTINGS = {
    "lists": lambda n: "[" * n + "1" + "]" * n,
    "sums": lambda n: "1" + " + 1" * n,
    "nots": lambda n: "not " * n + "1",
    "ors": lambda n: "(0 or " * n + "1" + ")" * n,
    "dots": lambda n: "first(Ship)" + ".tender" * n,
    "set dots": lambda n: "Ship" + ".tender" * n,
    "choices": lambda n: "1 if size else " * n + "1.5",
    "chains": lambda n: "size" + " <= size" * n,
    "tuples": lambda n: "(" + "1, " * n + ") < (" + "2, " * n + ")",
    "dict keys": lambda n: "{str(" * n + "1" + "): 1}" * n,
    "dicts": lambda n: "{k: " * n + "1" + " for k in [1]}" * n,
    "sort keys": lambda n: "min([(1, 2)], key=lambda x: " * n + "x" + ")" * n,
    "clauses": lambda n: "[1" + " for k in [1]" * n + "]",
    "generators": lambda n: "list(" + "(k for k in " * n + "[1]" + ")" * n + ")",
    "holes": lambda n: "-" * n + 'len("{' + "-" * n + "len('{" + "-" * n + "size}')}\")",
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_nesting_works_or_is_refused(kind):
    outcomes = []
    for depth in (3, 12, 18, 25, 36, 70, 400, 2000):
        try:
            world = world_of(SHIP + tool_of(f"return {NESTINGS[kind](depth)}"))
        except WorldError as error:
            assert re.search("more than|too long|too deeply", error.diagnostics[0].message)
            outcomes.append(None)
        else:
            outcomes.append(world.populate(size=1).start().call("run").ok)
    assert outcomes[0] and False not in outcomes


def test_limits_on_blocks_definitions_and_types():
    blocks = "".join(" " * depth + "if True:\n" for depth in range(200)) + " " * 200 + "pass"
    calls = "def f0(): return 1\n" + "".join(f"def f{n + 1}(): return f{n}()\n" for n in range(100))
    doubling = "a0 = 1\n" + "".join(f"a{n + 1} = (a{n}, a{n})\n" for n in range(60))
    assert "nested more than" in mistakes(tool_of(blocks))[0].message
    assert "nest more than" in mistakes(calls)[0].message
    assert "parts" in mistakes(tool_of(doubling))[0].message
    assert len(mistakes("def (\n" * 500)) <= len(mistakes("enum\n" * 500)) == limits.MAX_ERRORS


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"#" * (limits.MAX_FILE_BYTES + 1), "larger than"), (b"# caf\xe9", "UTF-8")],
    ids=["big", "bytes"],
)
def test_unreadable_files(tmp_path, content, words):
    (tmp_path / "bad.world").write_bytes(content)
    with pytest.raises(ParacosmError, match=words):
        paracosm.load(tmp_path / "bad.world")


def test_the_grammar_has_no_conflicts(caplog):
    """Lark raises on a reduce/reduce conflict, and only logs a shift/reduce one."""

    def conflicts(grammar, start):
        caplog.clear()
        with caplog.at_level(logging.DEBUG, logger.name):
            Lark(grammar, parser="lalr", start=start, debug=True)
        return [message for message in caplog.messages if "conflict" in message.lower()]

    assert conflicts('sum: sum "+" sum | "1"', "sum")
    assert conflicts((ROOT / "grammar/world.lark").read_text(encoding="utf-8"), ["file", "hole"]) == []


@pytest.mark.parametrize("word", ["key", "date", "data", "goal", "unique", "user", "answer", "says", "time", "id"])
def test_common_words_work_as_names(word):
    declarations = f"entity A:\n    key {word}: int\nentity B:\n    {word}: int unique\n    other: int\n"
    body = f"{word} = create B({word}=1, other=2)\n{word}.{word} += 1\nreturn {word}{{{word}}}, create A({word}=5)"
    assert run(body, declarations) == [{word: 2}, 5]


SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no final newline": str.rstrip,
    "final comment": lambda text: text + "        # The end",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, how):
    original = PROGRAMS / "library.world"
    text = original.read_text(encoding="utf-8").split("\n#>")[0]
    (tmp_path / "library.world").write_bytes(SAVED_AS[how](text).encode())
    copy, original = paracosm.load(tmp_path / "library.world"), paracosm.load(original)
    assert copy.tools == original.tools
    assert value_of(copy.populate().start().call("overview")) == value_of(original.populate().start().call("overview"))


def mutate(text, chance):
    tokens = re.findall(r"\w+|\s+|.", text)
    words = [at for at, token in enumerate(tokens) if token.isidentifier()]
    lines = text.split("\n")
    kind = chance.random()
    if kind < 0.25:
        lines.insert(chance.randrange(len(lines)), chance.choice(lines))
        del lines[chance.randrange(len(lines))]
        return "\n".join(lines)
    if kind < 0.8:
        odd = ["None", "[]", "{}", "0", "1.5", '""', "_", "(1, 2)"]
        tokens[chance.choice(words)] = chance.choice(odd) if kind < 0.4 else tokens[chance.choice(words)]
    else:
        tokens[chance.randrange(len(tokens))] = chance.choice([*tokens, "", "?", "\\", "\0", "é"])
    return "".join(tokens)


def try_mutant(seed):
    """Whether it works. Anything but a WorldError is a bug."""
    chance = random.Random(seed)
    shipped = {name: (SHIPPED / f"{name}.world").read_text(encoding="utf-8") for name in ("town", "harbour")}
    texts = [*shipped.values(), *(path.read_text(encoding="utf-8") for path in sorted(PROGRAMS.glob("[lns]*.world")))]
    try:
        world = world_of(mutate(chance.choice(texts), chance), town=shipped["town"])
        episode = world.populate(size=8).start()
    except WorldError as error:
        assert "-->" in str(error)
        return False
    assert set(episode.state()) == set(world.models)
    for tool in world.tools:
        assert episode.call(tool["name"], {}).text
    return True


def test_a_mutated_world_works_or_gives_a_diagnostic():
    assert {try_mutant(seed) for seed in range(120)} == {True, False}
