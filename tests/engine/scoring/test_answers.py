"""Answers are compared by meaning: any spelling of the right one passes, and no spelling of another does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paracosm.engine.scoring import answers
from paracosm.engine.tools.arguments import parse
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, List, Optional, Set
from tests.support.worlds import world_of

SHIP, ROOM = world_of("""
    enum State: open, held "on hold"
    entity Ship:
        key hull: text
        state: State
    entity Room:
        key building: text
        key number: int
""").program.entities
STATE = SHIP.fields[1].type

# A type, the right answer, other spellings of it, and wrong answers.
CASES = [
    (
        INT,
        1234,
        [1234.0, "1234", " 1,234 ", "1 234", "1234.", "**1234**"],
        [1235, -1234, "1.234", "12,34", "1234 or 5"],
    ),
    (INT, 3, ["three", "Three.", [3]], ["four", "33", [3, 4], "3, 4", "none", {"answer": 3}]),
    (INT, 1, [1], [True, "yes"]),
    (INT, 0, ["0", "zero", "-0"], [False, "", "none", [], "$"]),
    (INT, -5, ["-5", "\N{MINUS SIGN}5"], [5, "5", "--5"]),
    (
        MONEY,
        1234.5,
        ["1234.50", "$1,234.50", "1234.5 €", "1234.50 USD", "EUR 1,234.50"],
        [1234, 1234.49, 1234.501, 123450, "1234.5 1234.6", "1234.5 cents"],
    ),
    (MONEY, -0.1, ["-$0.10", "$-0.10", "-.1"], [0.1, "-$-0.10"]),
    (BOOL, True, ["yes", "Yes.", "TRUE"], [False, "no", "yes or no", ["yes", "no"], 1, ""]),
    (BOOL, False, ["no", "false"], [True, "none", "", 0, []]),
    (
        DATE,
        "2031-04-02",
        ["2031/4/2", "April 2nd, 2031", "2 Apr 2031", "Wednesday, 2nd of April 2031", "2031\u201104\u201102"],
        ["2031-02-04", "02/04/2031", "2031-04", "2032-04-02", 2031],
    ),
    (TIME, "21:30", ["9:30 PM", "9:30pm", "9:30 p.m.", "21:30:00"], ["9:30", "09:30", "21:30:01", "21"]),
    (TEXT, "O'Neil Quay", ["o'neil  quay", '"O\u2019Neil Quay."'], ["O'Neil", "O'Neil Quay or Dock", "", "none"]),
    (TEXT, "007", ["007"], [7, "7"]),
    (STATE, "on hold", ["On Hold", "held"], ["open", "hold", ["open", "on hold"]]),
    (
        SHIP,
        "SH-204",
        ["sh-204", "ship SH-204", "hull SH-204", "ship hull SH-204", "SH\u2011204", ["SH-204"], {"hull": "SH-204"}],
        ["SH-20", "204", "ship", "SH-204 SH-205", ["SH-204", "SH-205"], {"hull": "SH-204", "or": "SH-205"}],
    ),
    (
        ROOM,
        ["Salt and Tar", 12],
        [
            "Salt and Tar / 12",
            "room Salt and Tar, 12",
            "Salt and Tar and 12",
            {"number": 12, "building": "Salt and Tar"},
        ],
        ["Salt and Tar", 12, ["Salt and Tar", 13], "Salt / 12", ["Salt and Tar", 12, 13]],
    ),
    (Optional(SHIP), None, ["none", "None.", "nobody", "There is none", []], ["", "SH-204", 0, False]),
    (Optional(INT), 0, [0], ["none", []]),
    (Set(SHIP), [], ["none", [], "[]"], ["", ["SH-204"]]),
    (
        Set(SHIP),
        ["A-1", "B-2"],
        [
            ["b-2", "A-1"],
            "A-1, B-2",
            "B-2 and A-1",
            "ships A-1 and B-2",
            "A-1\nB-2",
            '["B-2", "A-1"]',
            ["A-1", "B-2", "A-1"],
        ],
        ["A-1", ["A-1"], ["A-1", "B-2", "C-3"], "A-1, B-2, C-3", ["A-1", "B-2", None], "none", []],
    ),
    (Set(TEXT), ["Smith, Ann"], ["Smith, Ann"], ["Smith", ["Smith", "Ann"]]),
    (Set(MONEY), [1200.5, 3], ["$1,200.50, $3", [3.0, "1200.50"]], [[1, 200.5, 3]]),
    (List(INT), [2, 2, 5], [[5, 2, 2], "2, 5 and 2"], [[2, 5], [2, 5, 5]]),
    (Set(ROOM), [["Mill", 1], ["Mill", 2]], [["Mill / 2", ["Mill", "1"]], "Mill, 1; Mill, 2"], [["Mill", 1], "Mill"]),
    (Set(ROOM), [["Mill", 1]], [["Mill", 1], "Mill 1"], [[["Mill", 1], ["Mill", 2]]]),
]


def is_right(answer, right, type_):
    return answers.is_right(parse(json.dumps(answer)), parse(json.dumps(right)), type_)


@pytest.mark.parametrize(("type_", "right", "spellings", "wrong"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_only_spellings_of_the_right_answer_pass(type_, right, spellings, wrong):
    assert [each for each in [*spellings, right or spellings[0]] if not is_right(each, right, type_)] == []
    assert [each for each in [*wrong, None] if is_right(each, right, type_)] == []


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text('[]{}",:-e. \\\ud800ab', max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["hull", "number"]), inner),
)


@settings(max_examples=60, deadline=None)
@given(JUNK)
def test_junk_is_wrong_and_never_raises(junk):
    hard_to_hit = [case for case in CASES if case[0] not in (INT, MONEY, BOOL, Optional(INT)) and case[1]]
    assert not any(is_right(junk, right, type_) for type_, right, *_ in hard_to_hit)


@pytest.mark.parametrize(
    "huge", ["1e999999999", "NaN", "-Infinity", "9" * 5000, f'"{"[" * 40_000}"', f'"{"9" * 90_000}"'], ids=len
)
def test_huge_answers_are_wrong(huge):
    assert not any(answers.is_right(parse(huge), parse(json.dumps(right)), type_) for type_, right, *_ in CASES)
