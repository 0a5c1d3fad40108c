"""Answers are compared by meaning: any spelling of the right one passes, and no spelling of another does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paracosm
from paracosm.engine.scoring import answers
from paracosm.engine.scoring.answer_forms import form_of
from paracosm.engine.scoring.known_texts import KnownTexts
from paracosm.engine.tools.arguments import parse
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, List, Optional, Set, Struct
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
    (
        MONEY,
        1245.3,
        [
            *("USD1245.30", "1245.30USD", "US$1,245.30", "CHF 1245.3", "**1,245.30** USD", "`1245.30`", "$1245.30$"),
            *(r"\boxed{1245.30}", r"$\boxed{\$1{,}245.30}$.", r"\(1245.30\text{ USD}\)", "**Answer:** 1245.30"),
        ],
        [r"\boxed{1245.30} or \boxed{7}", "USD 1245.30 EUR", "-USD1245.30", "1245.30k", "1245.3\u00b2"],
    ),
    (INT, 102, [], ["10\u00b2"]),
    (
        DATE,
        "2031-04-02",
        ["2031-04-02T00:00:00", "2031-04-02 00:00", "2031-04-02T00:00:00.000Z", "Apr. 2, 2031", "2031年4月2日"],
        ["2031-04-02T09:30:00", "2031-04-02T00:00:01", "2031-04-02T00:00:00+09:00"],
    ),
    (TEXT, "C*", ["c*", "**C\\***", r"\text{C*}", '"C*"'], ["C"]),
    (TEXT, "C", ["*C*", "C."], ["C*", "C'", "C..."]),
    (TEXT, "x\u00b2", [], ["x2"]),
    (TEXT, "Ma\u00dfe", ["MA\u1e9eE"], ["Masse"]),
    (SHIP, "SH-204", ["ship **SH-204**", r"\boxed{\text{SH-204}}", "[SH-204](x)", "_SH-204_", "```\nSH-204\n```"], []),
    (
        Set(TEXT),
        ["Acme, Inc.", "Salt and Tar", "B & Q"],
        [
            "Acme, Inc., Salt and Tar, B & Q",
            "B & Q and Acme, Inc. and Salt and Tar.",
            "Salt and Tar & B & Q & acme, inc",
            "{Acme, Inc., Salt and Tar, B & Q}",
            r"\boxed{\{\text{Acme, Inc.}, \text{Salt and Tar}, \text{B \& Q}\}}",
            "- **Acme, Inc.**\n- **Salt and Tar**\n- **B & Q**",
            "1. Acme, Inc.\n2. Salt and Tar\n3. B & Q",
            "['Acme, Inc.', 'Salt and Tar', 'B & Q']",
            '```json\n["Acme, Inc.", "Salt and Tar", "B & Q"]\n```',
        ],
        ["Acme, Salt and Tar, B & Q", "Acme, Inc., Salt, Tar, B & Q", "Acme, Inc., Salt and Tar, B & Q, Zed"],
    ),
    (Set(TEXT), ["红楼梦", "西游记"], ["《红楼梦》、《西游记》。", "西游记\uff0c红楼梦"], ["红楼梦"]),
    (Set(DATE), ["2031-04-02", "2031-05-01"], ["April 2, 2031, May 1, 2031"], ["April 2, May 1, 2031"]),
    # No text is right for two different lists.
    (List(INT), [1234], ["1,234"], ["1, 234", "1 234", "[1,234]"]),
    (List(INT), [1, 234], ["1, 234", "[1,234]", "{1, 234}"], ["1,234", "1 234"]),
    (List(INT), [101, 102], ["101,102"], []),
    (List(INT), [101102, 5], ["101,102 and 5", ["101,102", 5]], ["101,102,5"]),
    (
        Struct((MONEY, BOOL)),
        [1245.3, True],
        [["$1,245.30", "yes"], "1,245.30, yes", "(1245.30, true)", "1245.30 and yes", "- 1245.30\n- Yes"],
        [[True, 1245.3], [1245.3], [1245.3, False], [1245.3, True, True], "1245.30", "1245.30, yes, no", 1245.3],
    ),
    (
        Struct((DATE, Optional(SHIP), Set(INT))),
        ["2031-04-02", None, [1, 2]],
        [["2 Apr 2031", "none", [2, 1]], "April 2, 2031, none, 1, 2", "2031-04-02; none; 2 and 1"],
        [["2031-04-02", "SH-204", [1, 2]], ["2031-04-02", None, [1]], "none"],
    ),
]


def is_right(answer, right, type_):
    return answers.is_right(parse(json.dumps(answer)), parse(json.dumps(right)), type_)


@pytest.mark.parametrize(("type_", "right", "spellings", "wrong"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_only_spellings_of_the_right_answer_pass(type_, right, spellings, wrong):
    assert [each for each in [*spellings, right or spellings[0]] if not is_right(each, right, type_)] == []
    assert [each for each in [*wrong, None] if is_right(each, right, type_)] == []


@pytest.mark.parametrize(("type_", "right", "spellings", "wrong"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_f1_is_1_exactly_when_the_answer_is_right(type_, right, spellings, wrong):
    scores = [answers.f1(parse(json.dumps(each)), parse(json.dumps(right)), type_) for each in spellings + wrong]
    assert [score == 1 for score in scores] == [True] * len(spellings) + [False] * len(wrong)


NAMES = ["Ada", "ada", "ADA.", "C", "*C*", '"C"', "A", "B", "A and B", "A, B", "None", "Bo", "tag Bo", "X  Y", "X Y"]


@pytest.fixture(scope="module")
def tags():
    world = world_of(f"""
        entity Tag:
            key name: text
            labels: list[text]
        data tags:
            for name in {json.dumps(NAMES)}:
                create Tag(name=name, labels=[name])
        tool get_tag(tag: Tag):
            return tag.labels
        intent labels:
            given tag: Tag
            ask "What labels has {{tag}}?"
            solve:
                get_tag(tag)
            answer tag.labels
    """)
    return world.program.entities[0], KnownTexts(world.populate(size=0), world.program.intents["labels"])


@pytest.mark.parametrize("as_rows", [True, False])
def test_where_tidying_would_merge_two_values_the_exact_one_decides(tags, as_rows):
    tag, known = tags

    def meanings(answer):
        rights = [[], ["A", "B"], ["Ada", "ada"], *([name] for name in NAMES)]
        return [right for right in rights if answers.is_right(answer, right, Set(tag if as_rows else TEXT), known)]

    assert [meanings(name) for name in NAMES] == [[[name]] for name in NAMES]
    assert [meanings(f"`{name}`") for name in NAMES] == [[[name]] for name in NAMES]
    assert [meanings(each) for each in ("aDa", "x y", "BO")] == [[], [], [["Bo"]]]
    assert [meanings(each) for each in ("none", "B and A", "ada, Ada")] == [[[]], [["A", "B"]], [["Ada", "ada"]]]


def test_the_form_of_several_facts_is_told_in_order():
    assert form_of(Struct((MONEY, Optional(SHIP)))) == (
        "a list of 2 values, in the order asked for: (1) an amount with two decimals; "
        '(2) the ship\'s hull, or "none" if there is none.'
    )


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
    "huge", ["1e999999999", "NaN", "-Infinity", "9" * 5000, f'"{"[" * 4000}"', json.dumps("*" + "\\$" * 99)], ids=len
)
def test_huge_answers_are_wrong(huge):
    assert not any(answers.is_right(parse(huge), parse(json.dumps(right)), type_) for type_, right, *_ in CASES)


def test_an_episode_tells_apart_keys_that_differ_by_case(tmp_path):
    (path := tmp_path / "pets.world").write_text(
        "entity Owner:\n    key name: text\nentity Pet:\n    key name: text\n    owner: Owner\n"
        "data pets:\n    for _ in range(9):\n        name = invent.word()\n"
        "        for each in [name.upper(), name.lower()]:\n"
        "            create Pet(name=invent.word(), owner=create Owner(name=each))\n"
        "tool owner_of(pet: Pet):\n    return pet.owner\n"
        'intent whose:\n    given pet: Pet\n    ask "Whose is {pet}?"\n    solve:\n        owner_of(pet)\n'
        "    answer pet.owner\n"
    )
    task = paracosm.generate(str(path), 1, kinds="question", hops="0", workers=1)[0]
    right, rewards = task.solution[-1].arguments["answer"], []
    for answer in (f"**{right}**", right.swapcase(), right.title()):
        (episode := task.start()).call("finish", {"answer": answer})
        rewards.append(episode.score().reward)
    assert rewards == [1, 0, 0]
