"""The value of each kind of expression."""

import json
import re
import sys
from functools import cache

import pytest

import paracosm
from paracosm.grammar.checker import conversions, text_methods
from paracosm.grammar.checker.builtins import FUNCTIONS
from paracosm.grammar.checker.draws import FAMILIES
from paracosm.grammar.diagnostics import WorldError
from tests.support.paths import PROGRAMS, ROOT
from tests.support.worlds import value_of, world_of


@cache
def library():
    return paracosm.load(PROGRAMS / "library.world").populate()


@pytest.mark.parametrize(
    "expression",
    [
        "[7 // 2, -7 // 2, 7 // -2, 7 % -2, -7 % 2, 2 + 3 * 4, -2 - -3, 1_000]",
        "[1 < 2 < 3, 1 < 3 < 2, 3 > 2 == 2, not 1 == 2, 1 != 1]",
        "[0 or 5, 3 and 4, 0 and 1 // 0, 2 or 1 // 0, None or 6]",
        "1 if [] else 2 if '' else 3",
        "[[1, 2, 3][-1:], [1, 2, 3][:-5], [1, 2, 3][2:1], [1, 2, 3][-9:9]]",
        "['héllo😀'[1], 'héllo😀'[-1], 'héllo😀'[1:-1], 'É'.lower(), 'é'.upper()]",
        "[len('日本語'), len(''), len([[]]), len({1, 1, 2})]",
        "['' in '', 'é' in 'café', 'ab'.startswith(''), 'ab'.endswith('abc'), 'Z' < 'a' < 'é']",
        "sorted(['b', 'B', 'é', '', 'a', '😀', 'ﬁ'])",
        "sorted(range(30), key=lambda n: n % 3, reverse=True)",
        "sorted([(2, 'a'), (1, 'b'), (1, 'a')])",
        "[max([1, -3, 3], key=lambda n: abs(n)), min(4, 2, 3), min([], default=0), sum([]), sum([True, True])]",
        "[any(1 // n for n in [1, 0]), all(1 // n for n in [2, 0]), all([]), any([])]",
        "[(a, b) for a in range(3) for b in range(a) if a + b]",
        "[list(zip([1, 2, 3], ['a', 'b'])), list(enumerate(['x'], start=5)), list(zip([], []))]",
        "[list(range(5, 0, -2)), list(range(0)), list(reversed([1, 2]))]",
        "{word[0]: word for word in ['ab', 'cd', 'ax']}",
        "{1: 'a', 2: 'b', 1: 'c'}",
        "{'a': [1], 'b': {'c': None}, 'd': {}}",
        "[{'a': 1}, {'b': 2}, None]",
        "[(1, 'b') < (2, 'a'), [1, 2] == [1, 2], {1, 2} == {2, 1}, None in [1, None]]",
        "', '.join(str(n) for n in [1, -2])",
        "f'{1 + 1} {{x}} {True} {None} \\u00e9\\t\\\\'",
    ],
)
def test_python_expressions_mean_the_same(expression):
    assert json.dumps(library().query(expression)) == json.dumps(eval(expression))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[0.10 + 0.20, 19.99 * 3, 10.00 // 3, 2 + 0.5, -0.05]", [0.3, 59.97, 3.33, 2.5, -0.05]),
        ("10.00 // 3.00", 3),
        ("'{1.5} {-0.05}'", "1.50 -0.05"),
        ("[date('2032-02-28') + 1, date('2100-02-28') + 1, today - 92]", ["2032-02-29", "2100-03-01", "2030-12-31"]),
        ("[today.year, today.month, today.day, today.weekday(), today - date('2031-01-01')]", [2031, 4, 2, 2, 91]),
        ("(time('9:05') + 60, time('10:30').minute, time('10:30') - time('9:00'))", ["10:05", 30, 90]),
        ("[hard, Cover.soft]", ["hard cover", "soft"]),
        ("[b for b in Book if b.cover == 'hard cover']", [100]),
        ("Cover", ["soft", "hard cover"]),
        ("({3, 1, 2}, {'b', 'a'} | {'C'}, {1, 2} & {2}, {1, 2} - {2})", [[1, 2, 3], ["C", "a", "b"], [2], [1]]),
        ("Member['Bo']{name, sponsor, tags}", {"name": "Bo", "sponsor": "Ada", "tags": ["new"]}),
        ("[m.sponsor.name for m in Member]", [None, "Ada", "Bo"]),
        ("Member.sponsor.sponsored", ["Bo", "Çelik"]),
        ("Member['Çelik'].lineage", ["Ada", "Bo"]),
        ("(Member['Bo'].awaited, Member['Ada'].favourites)", [[1], [1]]),
        ("Member['Çelik'].notes", [{"line": "hello", "by": "Ada", "stars": 3}]),
        ("(Loan[Book[1], today], '{only(Loan)}')", [[1, "2031-04-02"], "1 / 2031-04-02"]),
        ("(Member.get('nobody'), first(Event), first(Member))", [None, None, "Ada"]),
        ("'{Member}; {[1, 2]}'", "Ada, Bo and Çelik; 1 and 2"),
        ("['{n} [day|days]' for n in range(3)]", ["0 days", "1 day", "2 days"]),
        ("[mentions(t, 12) for t in ['Pay 12.', '12.50', 'ST-12', '120']]", [True, False, False, False]),
        ("[mentions(t, 1234.50) for t in ['$1,234.50.', '1234.5', '1,234', '1234.55']]", [True, True, False, False]),
        ("[mentions(t, 1200.00) for t in ['1200', '$1,200', '1,200.00', '1,200.10']]", [True] * 3 + [False]),
        ("[mentions(t, 1234567) for t in ['1,234,567', '234,567']]", [True, False]),
        (
            "[mentions(t, date('2031-04-22')) for t in ['April 22nd, 2031', '22 apr 2031', '2 Apr 2031', 'Apr 22']]",
            [True, True, False, False],
        ),
        ("[mentions('See PO\u2011123.', t) for t in ['po-123', '123']]", [True, False]),
        ("mentions('ask ADA, please', Member['Ada'])", True),
        ("'straße'.upper()", "STRAßE"),
        ("-9223372036854775807", 1 - 2**63),
    ],
)
def test_expressions_of_its_own(expression, expected):
    assert library().query(expression) == expected


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("9223372036854775807 + 1", "too large"),
        ("-9223372036854775807 - 1", "too large"),
        ("4294967296 * 4294967296", "too large"),
        ("9223372036854775807 + 0.00", "too large"),
        ("sum([9223372036854775807, 1])", "too large"),
        ("1 % 0", "division by zero"),
        ("[1][1]", "out of range"),
        ("'é'[-2]", "out of range"),
        ("date('9999-12-31') + 1", "out of range"),
        ("time('23:59') + 1", "out of range"),
        ("max(n for n in [1] if n > 1)", "nothing to choose from"),
        ("only(Member)", "exactly one"),
        ("Member['Zed']", 'No member has the name "Zed"'),
    ],
)
def test_faults(expression, reason):
    with pytest.raises(WorldError, match=reason):
        library().query(expression)


def test_strip_takes_what_python_takes():
    episode = world_of("tool clean(texts: list[text]): return [t.strip() for t in texts]").populate().start()
    points = [point for point in range(sys.maxunicode) if chr(point).isspace()]
    texts = [f"{chr(near)}é {chr(near)}" for point in points for near in (point - 1, point, point + 1)] + ["", "  "]
    assert value_of(episode.call("clean", {"texts": texts})) == [text.strip() for text in texts]


def test_draws_stay_in_their_ranges():
    universe = world_of("""
        entity Row:
            number: int
            code: text
            picks: list[int]
            order: list[int]
            never: bool
            name: text unique
        data rows:
            for _ in range(size):
                create Row(
                    number=draw.int(-1, 1),
                    code=draw.digits(3),
                    picks=draw.sample(range(5), 2),
                    order=draw.shuffle([1, 2, 3]),
                    never=draw.chance(0) or not draw.chance(100),
                    name=invent.person(),
                )
    """).populate(size=300)
    rows = universe.state()["Row"]
    assert {row.number for row in rows} == {-1, 0, 1}
    assert {len(row.code) for row in rows} == {3} and min(row.code for row in rows) < "1"
    assert len({tuple(row.picks) for row in rows}) == 20
    assert len({tuple(row.order) for row in rows}) == 6
    assert not any(row.never for row in rows)


def test_the_reference_lists_every_built_in():
    reference = (ROOT / "docs/reference/language.md").read_text(encoding="utf-8")
    code = " ".join(re.findall(r"`([^`\n]+)`", reference))
    assert {
        *FUNCTIONS,
        *conversions.FUNCTIONS,
        *text_methods.METHODS,
        *(name for family in FAMILIES.values() for name in family),
    } <= set(re.findall(r"\w+", code))
