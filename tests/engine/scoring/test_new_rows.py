"""A row that nobody asked for costs the reward, whichever table it is in."""

import pytest

import paracosm
from tests.support.worlds import world_of

WALKS = """
entity Walk:
    key code: id "W-{5}"
    dog: text
tool book(dog: text):
    return create Walk(dog=dog)
intent book_walk:
    given name = invent.word()
    ask "Book a walk for {name}."
    solve:
        book(name)
    goal booked: any(walk.dog == name for walk in Walk)
"""


@pytest.mark.parametrize("before", ["", "entity Other:\n    key number: int\n"], ids=["first table", "second table"])
def test_an_extra_row_scores_nothing(before):
    task = paracosm.generate(world_of(before + WALKS), 1, kinds="action", workers=1)[0]
    episode = task.start()
    episode.call("book", task.solution[0].arguments)
    assert episode.score().reward == 1
    episode.call("book", {"dog": "Unasked"})
    assert episode.score().reward == 0 and episode.score().reasons == ["something else changed: a Walk was created"]
