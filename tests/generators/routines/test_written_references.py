"""References that an author writes with `refer`."""

import re

import pytest

import paracosm
from paracosm.generators.dataset.verification import verify
from paracosm.generators.lint.world_check import check
from tests.support.tasks import result
from tests.support.worlds import world_of

DIARY = r"""
service diary "Meetings."

user: Person

entity Person:
    key name: text
    trade: text
        says "the trade of {}"
    boss: Person?
        says "the boss of {}"

entity Meeting:
    key code: id "M-{5}"
    title: text
        says "the title of {}"
    organiser: Person
        inverse meetings says "the [meeting|meetings] organised by {}"
    guests: set[Person]
        inverse invitations
    day: date
    room: int
        says "the room of {}"
    is_on: bool = True

entity Lunch:
    key code: id "L-{5}"
    meeting: Meeting
        inverse lunches says "the [lunch|lunches] of {}"
    is_on: bool = True

refer Meeting "the \"{title}\" meeting on {day}" | "{organiser}'s \"{title}\" meeting"
    | "the [meeting|meetings] that {organiser} set up"
refer Lunch "the lunch at {meeting}"

tool search_meetings(query: text):
    return [each{code, title, organiser, guests, day, room} for each in Meeting if query.lower() in each.title.lower()]

tool get_person(person: Person):
    return {"trade": person.trade, "boss": person.boss, "meetings": [each{code, title} for each in person.meetings]}

tool list_lunches(meeting: Meeting):
    return meeting.lunches

tool cancel(meeting: Meeting):
    meeting.is_on = False

tool cancel_lunch(lunch: Lunch):
    lunch.is_on = False

data people:
    for _ in range(40):
        create Person(name=invent.person(), trade=fake.job(), boss=draw.maybe(Person))
    for _ in range(90):
        meeting = create Meeting(
            title=draw.one(["Audit", "Budget", "Hiring", "Launch"]), organiser=draw.one(Person), room=draw.int(1, 9),
            guests=set(draw.sample(Person, 4)), day=today + draw.int(1, 40),
        )
        create Lunch(meeting=meeting)

intent cancel_meeting:
    given meeting: Meeting
    ask "{meeting} is off."
    solve:
        cancel(meeting)
    goal off: not meeting.is_on

intent cancel_meetings:
    given meetings: set[Meeting]
    ask "{meetings} are off."
    solve:
        for meeting in meetings:
            cancel(meeting)
    goal off: not any(each.is_on for each in meetings)

intent no_lunch:
    given lunch: Lunch
    ask "Nobody wants {lunch}."
    solve:
        cancel_lunch(lunch)
    goal off: not lunch.is_on

intent where:
    given meeting: Meeting
    ask "Where is {meeting}?"
    answer meeting.room
"""
NAME = r"[A-Z][\w'-]+ [A-Z][\w'-]+?"
OWNED = re.compile(rf'(?:(?P<owner>{NAME})\'s?|[Mm]y) "(?P<title>\w+)" meeting')
FORMS = {
    "owned": OWNED.pattern,
    "dated": r'[Tt]he "\w+" meeting (?:on .*20\d\d|tomorrow|this \w+day)',
    "set up": rf"[Tt]he meetings? that (?:{NAME}|I) set up",
    "id": r"[Mm]eetings? M-\d+|lunch L-\d+",
}


@pytest.fixture(scope="module")
def diary():
    return world_of(DIARY)


@pytest.fixture(scope="module")
def tasks(diary):
    return paracosm.generate(diary, 300, kinds="action=5,question")


def test_by_default_every_reference_is_a_written_one_or_an_id(tasks):
    forms = [[name for name, form in FORMS.items() if re.search(form, task.prompt)] for task in tasks]
    assert all(len(found) == 1 for found in forms)
    assert {found[0] for found in forms} == set(FORMS)
    assert {task.hops for task in tasks} == {0, 1, 2}
    assert {task.intent for task in tasks} == {"cancel_meeting", "cancel_meetings", "no_lunch", "where"}


@pytest.mark.parametrize("words", ["that I set up", "meetings that", 'the lunch at the "', "meeting tomorrow"])
def test_words_follow_the_user_the_number_and_the_date(tasks, words):
    assert any(words in task.prompt for task in tasks)


@pytest.mark.parametrize(
    ("wording", "mine"),
    [("{organiser}'s [meeting|meetings]", "my meetings"), ("the [one|ones] by {organiser}", "by me")],
)
def test_the_user_is_my_or_me(wording, mine):
    text = DIARY.replace("the [meeting|meetings] that {organiser} set up", wording).replace("Person, 4", "Person, 0")
    assert any(mine in task.prompt.lower() for task in paracosm.generate(world_of(text), 200, kinds="action"))


def test_a_reference_never_starts_at_the_users_own_name(tasks):
    users = [re.search(r"The user is ([^.]+)\.", task.system)[1] for task in tasks]
    assert not [task.prompt for task, user in zip(tasks, users, strict=True) if f"that {user} set up" in task.prompt]


def test_an_owner_has_no_other_such_meeting_even_as_a_guest(tasks):
    owned = [(task, said) for task in tasks if task.intent == "cancel_meeting" and (said := OWNED.search(task.prompt))]
    assert len([said for _, said in owned if said["owner"]]) > 10
    for task, said in owned:
        episode, people = task.start(), task.universe.query("list(Person)")
        owner = next(name for name in people if name in (said[0] if said["owner"] else task.system))
        found = result(episode, "search_meetings", query=said["title"])
        (meeting,) = (each for each in found if owner == each["organiser"] or owner in each["guests"])
        result(episode, "cancel", meeting=meeting["code"])
        result(episode, "finish")
        assert episode.score().reward == 1


def test_they_verify(tasks):
    assert [*verify(tasks)] == [(300, [])]


@pytest.mark.parametrize(
    ("options", "is_written"),
    [({"hops": 1}, False), ({"references": "walked"}, False), ({"hops": 1, "references": "written"}, True)],
)
def test_asking_for_hops_asks_for_walks(diary, options, is_written):
    prompts = [task.prompt for task in paracosm.generate(diary, 30, kinds="action", **options)]
    assert any("organised by" in each for each in prompts) != is_written
    assert any(" set up" in each for each in prompts) == is_written


def test_written_references_need_a_refer_line():
    with pytest.raises(paracosm.ParacosmError, match="no `refer` lines"):
        paracosm.generate("harbour", 1, references="written")


def test_check_warns_of_a_wording_that_no_agent_could_follow():
    found = check(world_of(DIARY + '\nrefer Meeting "the meeting in room {room}"\n')).diagnostics
    assert [each.span.text for each in found if "could follow" in each.message] == ['"the meeting in room {room}"']


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('refer Meeting "the meeting"', "one or two fields"),
        ('refer Meeting "{title} {day} {room}"', "one or two fields"),
        ('refer Meeting "the {titel} meeting"', "did you mean `title`"),
        ('refer Meeting "the {title.lower()} meeting"', "can't stand in a reference"),
        ('refer Meeting "the {title.size} meeting"', "is no row"),
        ('refer Meeting "the meeting with {guests}"', "can't state"),
        ('refer Meeting "the {keyword(day)} meeting"', "no keyword"),
        ('refer Meeting "the [{title}|{day}] meeting"', "inside"),
        ('refer Meeting "the {title} meeting }"', "brace"),
        ('refer Meeting.day "the day of {}"', "leads to no row"),
        ('refer Meeting.organiser "the host of {title}"', "stands for the meeting"),
    ],
)
def test_mistakes_are_explained(line, message):
    with pytest.raises(paracosm.WorldError, match=message):
        world_of(f"{DIARY}\n{line}\n")


def test_a_link_that_the_answer_reads_is_not_in_the_reference():
    text = DIARY + (
        """refer Person.boss "{}'s boss"\n"""
        'intent trade:\n    given person: Person\n    ask "What does {person} do?"\n    answer person.trade\n'
        "intent chief:\n    given person: Person where person.boss != None\n"
        '    ask "Who manages {person}?"\n    answer person.boss\n'
    )
    tasks = paracosm.generate(world_of(text), 100, kinds="question")
    assert {task.intent for task in tasks if "boss" in task.prompt} == {"trade"}
    assert any(task.intent == "chief" for task in tasks)
