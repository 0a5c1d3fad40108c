"""`check` says that any value of a field would score just where that is so."""

import pytest

import paracosm
from paracosm.generators.lint import world_check
from tests.support.worlds import world_of

WALKS = """
entity Change:
    key code: id "C-{5}"
entity Walk:
    key code: id "W-{5}"
    dog: text
    note: text = ""
    fee: int = 5
    updated: text = ""
    version: int = 1
data walks:
    for _ in range(40):
        create Walk(dog=invent.word())
tool amend(walk: Walk, note: text? = None, fee: int? = None):
    if note != None:
        walk.note = note
    if fee != None:
        walk.fee = fee
intent rename:
    given w: Walk
    given name = invent.word()
    ask "Set the dog of {w} to {name}."
    solve:
        update(w, "dog", name)
    goal renamed: w.dog == name
tool update(walk: Walk, field: text "dog or note", value: text):
    require field in ["dog", "note"] else "No such field."
    if field == "dog":
        walk.dog = value
    else:
        walk.note = value
"""


@pytest.mark.parametrize(
    ("also", "amendment", "is_open"),
    [
        ("pass", {"note": "junk"}, False),
        ('walk.note = "edited"', {"note": "junk"}, True),
        ("walk.fee = 7", {"fee": 99}, False),
    ],
)
def test_the_warning_agrees_with_the_reward(also, amendment, is_open):
    world = world_of(f"{WALKS}    {also}\n")
    assert ["any value here" in each.fix for each in world_check.check(world).diagnostics] == [True] * is_open
    task = paracosm.generate(world, 1, kinds="action", workers=1)[0]
    episode, call = task.start(), task.solution[0]
    episode.call(call.name, call.arguments)
    assert episode.call("amend", {"walk": call.arguments["walk"], **amendment}).ok
    assert episode.score().reward == is_open


@pytest.mark.parametrize("line", ['walk.updated = "{today}"', "walk.version += 1\n    create Change()"])
def test_a_stamp_or_a_counter_is_not_warned_of(line):
    world = world_of(f"{WALKS}    {line}\n")
    assert not world_check.check(world).diagnostics


def test_a_new_rows_text_is_bounded_and_so_not_warned_of():
    booking = """
tool book(dog: text):
    return create Walk(dog=dog, note="new")
intent book_walk:
    given name = invent.word()
    ask "Book a walk for {name}."
    solve:
        book(name)
    goal booked: only(created(Walk)).dog == name
"""
    assert not world_check.check(world_of(WALKS + booking)).diagnostics


REFUNDS = """
entity Refund:
    key code: id "R-{5}"
    walk: Walk
    amount: int
entity Purse:
    key code: id "U-{5}"
    walk: Walk
    refunded: int = 0
data purses:
    for walk in Walk:
        create Purse(walk=walk)
def pay(walk: Walk, cents: int):
    only([each for each in Purse if each.walk == walk]).refunded += cents
tool refund(walk: Walk, amount: int?):
    cents = amount if amount is not None else walk.fee
    pay(walk, cents)
    create Refund(walk=walk, amount=cents)
intent pay_back:
    given w: Walk
    given n = draw.int(1, 4)
    ask "Refund {n} on {w}."
    solve:
        if n > 0:
            refund(w, n)
        else:
            update(w, "dog", "none")
    goal g: [(each.walk, each.amount) for each in created(Refund)] == [(w, n)]
"""


@pytest.mark.parametrize("is_open", [False, True])
def test_a_total_that_only_follows_from_the_goal_is_not_warned_of(is_open):
    setter = "tool correct(purse: Purse, total: int):\n    purse.refunded = total\n"
    found = world_check.check(world_of(WALKS + REFUNDS + setter * is_open)).diagnostics
    assert [each.message for each in found] == [
        "`pay_back` changes Purse.refunded, but none of its goals reads it"
    ] * is_open


MAIL = """
entity Mail:
    key code: id "M-{5}"
    subject: text
    folder: text
tool send(subject: text):
    create Mail(subject=subject, folder="sent")
tool save_draft(title: text):
    create Mail(subject=title, folder="drafts")
intent write:
    given word = invent.word()
    ask "Send a mail about {word}."
    solve:
        send(word)
    goal g: only(created(Mail)).subject == word
"""


@pytest.mark.parametrize(
    ("source", "is_warned"),
    [
        (MAIL, True),
        (MAIL + '    goal sent: only(created(Mail)).folder == "sent"\n', False),
        (MAIL + "    free Mail.folder\n", False),
        (MAIL.replace("subject=title", 'subject="Draft: {title}"'), False),
    ],
)
def test_another_tool_whose_row_scores_is_warned_of(source, is_warned):
    found = [each.message for each in world_check.check(world_of(source)).diagnostics]
    assert found == ["`write` also scores with `save_draft` in place of `send`"] * is_warned
