"""What counts as told, calculated or shown goes by the values, however the code and the request spell them."""

from datetime import date, time
from textwrap import dedent, indent

import pytest

import paracosm
from paracosm.generators.routines.tracing import values_in_words
from tests.support.tasks import faults_in, sent
from tests.support.worlds import world_of

KENNEL = """
today = date("2031-03-10")
entity Walk:
    key code: id "W-{5}"
    dog: text
    day: date
    note: text = ""
data walks:
    for _ in range(12):
        dog = invent.word()
        for _ in range(3):
            create Walk(dog=dog, day=today + draw.int(-10, 20))
tool cancel(walk: Walk):
    delete walk
tool annotate(walk: Walk, note: text):
    walk.note = note
tool schedule(walk: Walk, start: text "YYYY-MM-DD HH:MM:SS"):
    walk.note = start
tool move(walk: Walk, day: date):
    walk.day = day
"""


def tasks_of(more, count=8):
    try:
        return paracosm.generate(world_of(KENNEL + dedent(more)), count, hops=0, workers=1, kinds=["action"])
    except paracosm.ParacosmError as error:
        assert not isinstance(error, paracosm.WorldError), error
        return []


def noting(ask, value, givens="", tool="annotate", more=""):
    lines = ["given w: Walk", *givens.split("; "), f"ask {ask}", f"solve: {tool}(w, {value})"]
    return tasks_of(
        dedent(more) + "\nintent note:\n" + indent("\n".join([*lines, f"goal g: w.note == {value}\n"]), "    ")
    )


@pytest.fixture(scope="module")
def reader():
    source = values_in_words.__file__.removesuffix(".py") + ".world"
    with open(source, encoding="utf-8") as rules:
        return world_of('today = date("2031-03-12")\n' + rules.read()).populate(size=1).start()  # A Wednesday.


READINGS = [
    ("on march 20", date(2031, 3, 20), date(2032, 3, 20)),
    ("on the 7th of december", date(2031, 12, 7), date(2031, 12, 17)),
    ("on dec. 28", date(2030, 12, 28), date(2029, 12, 28)),
    ("on march 20, 2032", date(2032, 3, 20), date(2031, 3, 20)),
    ("on march 2", date(2031, 3, 2), date(2031, 3, 20)),
    ("on the 21st", date(2031, 3, 21), date(2031, 4, 21)),
    ("on the 21st of may", date(2031, 5, 21), date(2031, 3, 21)),
    ("on 21/04/2031", date(2031, 4, 21), date(2031, 4, 22)),
    ("on 3/4/2031 or 4/4/2031", date(2031, 4, 4), date(2031, 4, 3)),
    ("tomorrow", date(2031, 3, 13), date(2031, 3, 14)),
    ("the day after tomorrow", date(2031, 3, 14), date(2031, 3, 13)),
    ("yesterday", date(2031, 3, 11), date(2031, 3, 13)),
    ("on friday", date(2031, 3, 14), date(2031, 3, 21)),
    ("next monday", date(2031, 3, 17), date(2031, 3, 10)),
    ("last friday", date(2031, 3, 7), date(2031, 3, 14)),
    ("next friday", None, date(2031, 3, 14)),
    ("next friday", None, date(2031, 3, 21)),
    ("friday next week", date(2031, 3, 21), date(2031, 3, 14)),
    ("in two weeks", date(2031, 3, 26), date(2031, 2, 26)),
    ("3 days ago", date(2031, 3, 9), date(2031, 3, 15)),
    ("at 3 pm", time(15), time(3)),
    ("at 9:30", time(9, 30), time(21, 30)),
    ("at 9:30 pm", time(21, 30), time(9, 30)),
    ("at three in the afternoon", time(15), time(3)),
    ("at noon", time(12), time(0)),
    ("twenty-five boxes", 25, 26),
    ("for an hour and a half", 90, 30),
    ("for 2 hours", 120, 60),
    ("for half an hour", 30, 90),
    ("at 3 pm", 15, 16),
    ("1,200 boxes", 1200, 200),
    ("tomorrow at 3 pm", "2031-03-13 15:00:00", "2031-03-13 15:00:30"),
    ("february 28 at noon", "2031-02-28T12:00:00Z", "2031-02-29T12:00:00Z"),
    ("for half an hour", "30", "030"),
]


@pytest.mark.parametrize(("told", "meant", "other"), READINGS)
def test_words_give_the_value_that_they_mean_and_no_other(reader, told, meant, other):
    def is_told(value):
        tool = {date: "told_date", time: "told_time", int: "told_int", str: "told_text"}[type(value)]
        tool = "timestamp" if len(str(value)) > 10 else tool
        written = value.isoformat()[: 10 if isinstance(value, date) else 5] if isinstance(value, date | time) else value
        return reader.call(tool, {"told": f"do it {told}, please.", "value": written}).text

    assert meant is None or is_told(meant) == "true"
    assert is_told(other) == "false"


def test_a_date_in_words_keeps_its_spread():
    tasks = tasks_of(
        """
        intent shift:
            given w: Walk
            given day = today + draw.int(1, 20)
            ask "Move {w} to the day before March {day.day}."
            solve: move(w, day - 1)
            goal g: w.day == day - 1
        """,
        30,
    )
    assert len({sent(task, "move")["day"] for task in tasks}) > 10


SLOT = 'given day = today + draw.int(1, 20); given at = time("13:00") + 60 * draw.int(0, 5)'
STAMP = 'def stamp(day: date, at: time) -> text:\n    start = str(day)\n    return start + " " + str(at) + ":00"'


def test_joined_text_gives_the_same_tasks_however_it_is_joined():
    ways = ['"{day} {at}:00"', "stamp(day, at)", '" ".join([str(day), "{at}:00"])', '"{day} {at}:00 and on"[:19]']
    ask = '"Start {w} on March {day.day} at {at.hour - 12} pm."'
    made = [[task.solution for task in noting(ask, way, SLOT, "schedule", STAMP)] for way in ways]
    assert len(made[0]) == 8
    assert all(each == made[0] for each in made)


@pytest.mark.parametrize(
    ("ask", "value", "givens", "is_fair"),
    [
        ("Note tag {n} on {w}.", '"XQ-{n}"', "given n = draw.int(100, 999)", False),
        ("Note tag XQ- and {n} on {w}.", '"XQ-{n}"', "given n = draw.int(100, 999)", True),
        ("Note {a} and {b} on {w}.", '"{a}/{b}"', "given a = invent.word(); given b = invent.word()", False),
        (
            "Note {a} and {b}, as one/other, on {w}.",
            '"{a}/{b}"',
            "given a = invent.word(); given b = invent.word()",
            True,
        ),
        ("Note {a} in capitals on {w}.", "a.upper()", "given a = invent.word()", True),
        ("Note the password on {w}.", '"secret".upper()', "", False),
        ("Note {day} at {at} on {w}.", '"{day}T{at}:00Z"', SLOT, False),
        ("Note {n * 7 + 1000} on {w}.", "str(n + 1)", "given n = draw.int(100, 999)", False),
    ],
)
def test_text_is_calculated_only_if_all_of_it_can_be_known(ask, value, givens, is_fair):
    assert bool(noting(f'"{ask}"', value, givens)) == is_fair


@pytest.mark.parametrize(("when", "is_fair"), [("at 5 pm", True), ("at the usual time", False)])
def test_a_fixed_time_in_a_timestamp_must_be_told(when, is_fair):
    tasks = noting(
        f'"Start {{w}} the day after {{day}} {when}."', '"{day + 1} 17:00:00"', SLOT.split("; ")[0], "schedule"
    )
    assert bool(tasks) == is_fair


def test_other_letter_case_tells_a_text_if_its_own_can_be_learned():
    ask, stage = '"Mark {w} as {stage.lower()}."', 'given stage = draw.one(["Won", "Lost"])'
    listed = 'tool find(stage: text "Won or Lost."):\n    return [w for w in Walk if w.note == stage]'
    assert {sent(task, "annotate")["note"] for task in noting(ask, "stage", stage, more=listed)} == {"Won", "Lost"}
    assert not noting(ask, "stage", stage)  # An agent that wrote "won" would score 0.


@pytest.mark.parametrize(
    ("term", "words", "value", "givens"),
    [
        ('term "close of business" | "COB" means time("17:00")', "at COB", "\"{day} {time('17:00')}:00\"", SLOT),
        ('term "{d.day} märz" means d: date', "am {day.day} März", '"{day} 00:00:00"', SLOT),
    ],
)
def test_an_author_may_declare_what_a_phrase_means(term, words, value, givens):
    ask = f'"Start {{w}} {words}, {{day.day + 100}}."' if "März" in words else f'"Start {{w}} on {{day}} {words}."'
    tasks = noting(ask, value, givens, "schedule", term)
    assert len(tasks) == 8
    assert (' "close of business" or "COB" means 17:00.' in tasks[0].system) == ("COB" in term)
    assert not noting(ask, value, givens, "schedule")


@pytest.mark.parametrize(
    ("term", "error"),
    [
        ('term "soon" means d: date', "would mean every date"),
        ('term "both" means [1, 2]', "can't mean list"),
        ('term " " means 1', "has no words"),
        ('term "{x}" means 1 + 1: int', "only a name takes a type"),
    ],
)
def test_a_faulty_term_is_refused(term, error):
    with pytest.raises(paracosm.WorldError, match=error):
        world_of(term + "\n")


LATEST = """
intent later:
    given w: Walk
    ask "Put {w}, one of {w.dog}'s, off by a week."
    solve:
        search(w.dog)
        move(w, w.day + 7)
    goal g: w.day == old(w.day) + 7
"""
SEARCHES = [
    "return [w{code, dog, day} for w in [w for w in Walk if w.dog == dog][:2]]",
    "return [w{code, dog, day} for w in Walk if w.dog == dog][:2]",
    "return [view(w) for w in Walk if w.dog == dog][:2]",
    "rows = [view(w) for w in Walk]\n    rows = [row for row in rows if row.dog == dog]\n    return rows[:2]",
    "rows = [view(w) for w in Walk if w.dog == dog]\n"
    '    if not rows:\n        return {"error": "None."}\n    return {"walks": rows[:2]}',
]


def test_a_result_shows_the_rows_that_it_holds_whenever_it_was_sliced():
    view = "def view(w: Walk):\n    return w{code, dog, day}\ntool search(dog: text):\n    "
    made = [tasks_of(view + body + LATEST, 20) for body in SEARCHES]
    assert len(made[0]) == 20
    assert all([task.solution for task in each] == [task.solution for task in made[0]] for each in made)
    for task in made[-1]:
        assert sent(task, "move")["walk"] in task.start().call("search", sent(task, "search")).text


def test_a_look_up_may_not_rest_on_what_only_it_shows():
    search = "tool search(dog: text):\n    return [w{code, dog, day} for w in Walk if w.dog.lower() == dog]"
    lowered = LATEST.replace("search(w.dog)", "search(w.dog.lower())")
    assert tasks_of(search + lowered)
    assert not tasks_of(search + lowered.replace(", one of {w.dog}'s,", ""))


def test_a_table_is_not_listed_for_what_the_solution_finds_anyway():
    search = 'tool search(dog: text = ""):\n    return [w{code, dog, day} for w in Walk if dog in w.dog]'
    assert {len(task.solution) for task in tasks_of(search + LATEST)} == {3}
    unnamed = tasks_of(search + LATEST.replace(", one of {w.dog}'s,", "").replace("        search(w.dog)\n", ""))
    assert {tuple(call.name for call in task.solution) for task in unnamed} == {("search", "move", "finish")}


DIARY = """
entity Keeper:
    key email: text
    name: text
data keepers:
    for _ in range(12):
        name = invent.word()
        create Keeper(email="{name.lower()}@example.com", name=name)
tool find_email(name: text):
    return [k.email for k in Keeper if name.lower() in k.email]
tool search(day: date, kind: text? "Long or short."):
    return [w{code, dog, day} for w in sorted(Walk, key=lambda w: w.code) if w.day == day][:2]
"""
ON_A_DAY = """
intent drop:
    given day = today + draw.int(-10, 20)
    given w = PICK([w for w in Walk if w.day == day], key=lambda w: w.code)
    ask "Cancel the walk with the PICK code on {day.strftime('%B %-d')}."
    solve:
        search(day, "short")
        cancel(w)
    goal g: w not in Walk
"""


def test_a_given_may_be_worked_out_from_the_rows_that_a_search_finds():
    tasks = tasks_of(DIARY + ON_A_DAY.replace("PICK", "max"), 20)
    assert len(tasks) == 20 and not faults_in(tasks)
    for task in tasks:
        assert [call.name for call in task.solution] == ["search", "cancel", "finish"]
        assert sent(task, "cancel")["walk"] in task.start().call("search", sent(task, "search")).text


def test_a_solution_leaves_out_an_optional_argument_in_place_of_sending_null():
    tasks = tasks_of(DIARY + ON_A_DAY.replace("PICK", "min").replace('day, "short"', "day"))
    assert {tuple(sent(task, "search")) for task in tasks} == {("day",)}


@pytest.mark.parametrize(("name", "is_fair"), [("page_size", True), ("pin", False)])
def test_an_agent_picks_its_own_page_size(name, is_fair):
    search = (
        f"tool search(dog: text, {name}: int):\n    return [w{{code, dog, day}} for w in Walk if w.dog == dog][:{name}]"
    )
    assert bool(tasks_of(search + LATEST.replace("search(w.dog)", "search(w.dog, 100)"))) == is_fair


def test_an_answer_is_not_counted_from_a_search_that_was_cut_short():
    source = """
        intent count:
            given day = today + draw.int(-10, 20)
            ask "How many walks are there on {day}?"
            solve: search(day)
            answer len([w for w in Walk if w.day == day])
        """
    world = world_of(KENNEL + DIARY + dedent(source))
    tasks = paracosm.generate(world, 60, hops=0, workers=1, kinds=["question"])
    assert {sent(task, "finish")["answer"] for task in tasks if task.intent == "count"} == {0, 1, 2}


@pytest.mark.parametrize(("query", "is_fair"), [("k.name", True), ("k.name[:0]", False)])
def test_a_search_by_a_stated_name_tells_who_is_meant_if_it_finds_one(query, is_fair):
    tasks = tasks_of(
        DIARY
        + f"""
intent assign:
    given k: Keeper
    given w: Walk
    ask "Put {{k.name}}'s address in the note of {{w}}."
    solve:
        find_email({query})
        annotate(w, k.email)
    goal g: w.note == k.email
"""
    )
    assert bool(tasks) == is_fair


def test_a_timestamp_may_be_told_as_a_day_and_an_hour():
    source = """
        entity Visit:
            key code: id "V-{4}"
            start: datetime
        tool book(start: datetime):
            create Visit(start=start)
        intent visit:
            given at = datetime(today + draw.int(1, 6), time(draw.int(13, 17), 0))
            ask "Book a visit on {at.strftime('%A')} at {at.strftime('%-I %p')}."
            solve: book(at + hours(SHIFT))
            goal g: only(created(Visit)).start == at + hours(SHIFT)
        """
    assert len(tasks_of(source.replace("SHIFT", "0"))) == len(tasks_of(source.replace("SHIFT", "1"))) == 8
