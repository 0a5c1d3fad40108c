"""References that start at words which a search finds, and the wording of filters and owners."""

import re

import pytest

import paracosm
from tests.support.tasks import result
from tests.support.worlds import world_of

DESK = """
service desk "Notes."

entity Person:
    key name: text

entity Note:
    key id: id "N-{5}"
    title: text
        says "the title of {}"
    author: Person
        says "the author of {}"
        inverse notes says "the [note|notes] written by {}"
    shelf: int
        says "the shelf of {}"
    filed: bool = False

tool find_notes(words: text, shelf: int?, page: int = 1):
    "Three to a page."
    wanted, start = words.strip().lower(), 3 * (page - 1)
    found = [note for note in Note if wanted in note.title.lower() and (shelf == None or note.shelf == shelf)]
    return [note{id, title, author, shelf} for note in found[start : start + 3]]

tool notes_of(person: Person):
    "List a person's notes."
    return person.notes

tool file_note(note: Note):
    "File a note."
    note.filed = True

data notes:
    people = [create Person(name=invent.person()) for _ in range(30)]
    for _ in range(30):
        title = draw.one(["Boiler leak", "Re: boiler leak", "Broken window", "Roof of {invent.word()}"])
        create Note(title=title, author=draw.one(people), shelf=draw.int(1, 20))

intent file:
    given note: Note
    ask "File {note}."
    solve:
        file_note(note)
    goal filed: note.filed
"""
REFERENCE = re.compile(
    r'File the (?:"(?P<title>.+)" )?note(?: written by (?P<author>.+?))?(?: with "(?P<word>\w+)" in its title)?'
    r"(?:(?: and)? whose shelf is (?P<shelf>\d+))?\."
)


@pytest.fixture(scope="module")
def searched():
    tasks = paracosm.generate(world_of(DESK), 120, kinds="action", hops=0)
    return [(task, match) for task in tasks if (match := REFERENCE.fullmatch(task.prompt))]


def test_the_words_fit_one_row_on_any_page(searched):
    assert len(searched) > 80
    for task, said in searched:
        episode = task.start()
        pages = [result(episode, "find_notes", words=said["title"] or said["word"], page=at) for at in range(1, 11)]
        (note,) = (
            note
            for page in pages
            for note in page
            if said["author"] in (None, note["author"]) and said["shelf"] in (None, str(note["shelf"]))
        )
        result(episode, "file_note", note=note["id"])
        result(episode, "finish")
        assert episode.score().reward == 1 and note["id"] not in task.prompt


def test_every_kind_of_start_is_drawn(searched):
    assert all(any(said[part] for _, said in searched) for part in ("title", "word", "author", "shelf"))


def test_a_solution_turns_pages_until_it_sees_the_row(searched):
    lengths = set()
    for task, said in searched:
        *searches, filing, _ = task.solution
        episode, note = task.start(), filing.arguments["note"]
        assert [call.arguments.get("page", 1) for call in searches] == list(range(1, len(searches) + 1))
        shown = [note in episode.call(call.name, call.arguments).text for call in searches]
        assert shown == [False] * (len(searches) - 1) + [True]
        assert searches[0].arguments.get("shelf") == (said["shelf"] and int(said["shelf"]))
        lengths.add(len(searches))
    assert {1, 2} <= lengths


def test_a_row_that_no_search_shows_goes_by_its_id():
    blind = DESK.replace("if wanted in note.title.lower() and", "if wanted in note.title.lower() and note.filed and")
    tasks = paracosm.generate(world_of(blind), 5, kinds="action", hops=0)
    assert all(re.fullmatch(r"File note N-\d+\.", task.prompt) for task in tasks)


def test_a_filter_stands_by_its_noun(harbour):
    prompts = [task.prompt for task in harbour]
    assert any(re.search(r"the stay \([a-z ]+: [^)]+\) of the ship", prompt) for prompt in prompts)
    assert any(re.search(r"'s (mentor|apprentice)", prompt) for prompt in prompts)
    assert not any(re.search(r"\(meaning|the stay of the ship .* whose (fee|status)", prompt) for prompt in prompts)
