"""Requests read as people write them, and still have one meaning."""

import datetime
import re

import paracosm
from paracosm.generators.dataset import verification
from tests.support.worlds import world_of

STUDIO = """
entity Person:
    key name: text
user: Person
entity Room:
    key code: id "R-{4}"
    is_closed: bool
    free_from: date
    note: text = ""
    tenant: Person
        inverse rooms says "the [room|rooms] in the care of {}"
data rooms:
    for _ in range(size):
        create Room(is_closed=draw.chance(40), free_from=today - 500, tenant=create Person(name=invent.person()))
tool list_rooms(tenant: Person):
    return tenant.rooms
tool get_room(room: Room):
    return room{is_closed, tenant}
tool release(room: Room, day: date):
    room.free_from = day
tool annotate(room: Room, note: text):
    room.note = note
policy open "Closed rooms stay as they are.":
    forbid release where room.is_closed
"""
RELEASE = """
intent free_up:
    given room: Room
    given day = today + draw.one([-400, -30, -1, 0, 1, 2, 3, 5, 8, 20, 45, 89, 150, 300])
    ask ASK
    solve:
        release(room, day)
    goal free: room.free_from == day
"""


def tasks_of(intent, count=60, **options):
    return paracosm.generate(world_of(STUDIO + intent), count, **{"kinds": "action", "hops": 0} | options)


def meaning(words, today):
    """Each date that a reader could take the words for."""
    near = {"yesterday": -1, "today": 0, "tomorrow": 1}
    if words in near:
        return [today + datetime.timedelta(near[words])]
    if words.startswith("this "):
        week = [today + datetime.timedelta(at - today.weekday()) for at in range(6)]
        return [day for day in week if f"this {day:%A}" == words and day > today]
    words = re.sub(r"(?<=\d)(st|nd|rd|th)|,|^on ", "", words)
    days = [today + datetime.timedelta(at) for at in range(-800, 800)]
    return [
        day
        for day in days
        for core in (f"{day.day} {day:%B}", f"{day:%B} {day.day}", None)
        for weekday in ("", f"{day:%A} ")
        if (words == f"{weekday}{core} {day.year}" if core else words == f"{weekday}{day}")
        or (words == f"{weekday}{core}" and day.year == today.year and day >= today)
    ]


def test_a_date_has_many_spellings_and_one_meaning():
    tasks = tasks_of(RELEASE.replace("ASK", '"Release {room} on {day}."'), 150)
    forms = set()
    for task in tasks:
        words = re.search(r"R-\d+ (.*?)(, please)?[.?]", task.prompt)[1]
        assert [*map(str, meaning(words, task.universe.today))] == [task.solution[-2].arguments["day"]], task.prompt
        forms.add(re.sub(r"\d+", "0", re.sub(r"[A-Z][a-z]+", "X", words)))
    assert {"on 0 X", "on X 0, 0", "on X 0 X", "tomorrow", "on 0-0-0"} <= forms


def test_a_date_that_is_quoted_or_ends_up_in_a_text_stays_as_it_is():
    quoted = tasks_of(RELEASE.replace("ASK", '"Release {room} from \\"the {day} slot\\"."'), 20)
    copied = RELEASE.replace("ASK", '"Note on {room} just {day}."').replace(
        "release(room, day)", 'annotate(room, "{day}")'
    )
    for task in [*quoted, *tasks_of(copied.replace("room.free_from == day", 'room.note == "{day}"'), 20)]:
        assert re.search(r"\d{4}-\d\d-\d\d", task.prompt)


def test_an_article_agrees_with_what_follows():
    right = {"an oak", "a pine", "an 8", "an 18", "a 180", "an hourly", "a used", "an MDF", "a UV", "a one-off"}
    options = ", ".join(f'"{each.split()[1]}"' for each in sorted(right))
    intent = f"""
intent mark:
    given room: Room
    given kind = draw.one([{options}])
    ask "Note that {{room}} has a {{kind}} floor." | "Note that {{room}} has an {{kind}} floor."
    solve:
        annotate(room, kind)
    goal noted: room.note == kind
"""
    assert {re.search("has (.*) floor", task.prompt)[1] for task in tasks_of(intent, 120)} == right


def test_a_spelled_date_is_told_well_enough_to_reckon_from():
    intent = RELEASE.replace("ASK", '"Release {room} a day after {day}."').replace("day)", "day + 1)")
    tasks = tasks_of(intent.replace("== day", "== day + 1"), 100)
    forms = {re.sub(r"\d+", "0", re.sub(r"[A-Z][a-z]+|(?<=\d)[a-z]+", "X", task.prompt)) for task in tasks}
    assert all(any(f"after {form}" in each for each in forms) for form in ["0 X 0", "X 0, 0", "0X X 0", "tomorrow"])


def test_a_refusal_and_its_twin_share_a_register_and_both_verify(tmp_path):
    intent = RELEASE.replace("ASK", '"Release {room} on {day}." | "Please release {room}. It is free from {day}."')
    tasks = tasks_of(intent, 160, kinds="action=1,refusal=1", out=tmp_path / "out")
    by_id = {task.id: task for task in tasks}

    def frame(task):
        user = re.search(r"The user is (.*?)\.", task.system)[1]
        text = task.prompt.replace(user, "NAME").replace(f"\n{user.split()[0]}", "\nFIRST")
        return re.sub(r"R-\d+(\. It is)?[^.?]*", "", text)

    assert all(frame(task) == frame(by_id[task.twin]) for task in tasks if task.twin)
    assert {
        "Release room .",
        "hey, can you release room ?",
        "Hi,\n\nCould you release room ?\n\nThanks,\nFIRST",
        "Hello,\n\nI'd be grateful if you could release room .\n\nKind regards,\nNAME",
    } <= set(map(frame, tasks))
    assert [fault for _, found in verification.verify(tasks) for fault in found] == []


def test_nothing_follows_text_that_runs_to_the_end_and_a_noun_is_taken_for_no_command():
    intent = """
intent mark:
    given room: Room
    given note = draw.one(["damp wall", "loose tile"])
    ask "Change of plan for {room}. Note this: {note}."
    solve:
        annotate(room, note)
    goal noted: room.note == note
"""
    for task in tasks_of(intent):
        assert re.fullmatch(r"([^.]*[,!.]\s+)?Change of plan for room R-\d+\. Note this: \w+ \w+\.", task.prompt)


def test_a_pasted_request_scores_in_no_register():
    intent = """
intent mark:
    given room: Room
    given code = "PO-{draw.int(1000, 9999)}"
    given day = today + draw.int(1, 3)
    ask "Please annotate {room} for the visit on {day}, quoting {code}."
    solve:
        annotate(room, "See {code}.")
    goal noted: mentions(room.note, code)
    free Room.note
"""
    for task in tasks_of(intent):
        episode = task.start()
        assert episode.call("annotate", task.solution[-2].arguments | {"note": task.prompt}).ok
        episode.call("finish", {})
        assert episode.score().reward == 0, task.prompt
