"""What an author is told about a faulty event."""

import pytest

from tests.support.worlds import mistakes, world_of

WORLD = """\
enum Mood: glad, sad
entity Order:
    key code: id "O-{4}"
    is_wanted: bool = False
    day: date?
def is_late(order: Order):
    return order.day == today
tool drop(order: Order):
    order.day = today
intent follow:
    given order: Order
    secret wanted: bool
    secret other = draw.one(Order)
    event reaction answer:
        when order.day == None
        after days(1)
        do:
            order.is_wanted = wanted == wanted
            return "An answer."
    ask "See to {order}."
    solve:
        wait()
        drop(order)
    goal done: order.day != None and not old(is_late(order))
"""
EVENT = WORLD[WORLD.index("    event") : WORLD.index("    ask")]
HEAD = "reaction answer:\n        when order.day == None\n        after days(1)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reaction", "race", "is of the kind `race`"),
        ("    secret wanted: bool\n", "", "must be able to turn out in several ways"),
        ("wanted: bool\n", "wanted: int\n", "a branch is a bool, or an enum of 2 to 8 members"),
        ("other = draw.one(Order)", "other: bool", "an intent has one branch"),
        ("draw.one(Order)", "not wanted", "unknown name `wanted`"),
        (EVENT, "", "only events need a secret"),
        (EVENT, EVENT * 2, "already has an event `answer`"),
        (EVENT, EVENT * 17, "at most 16 `event`"),
        ("        after days(1)\n", "", "has no `after`"),
        ("after days(1)", "after 2", "duration"),
        ("after days(1)", "after days(1)\n        after days(2)", "an event has one `after`"),
        ("after days(1)", 'after days(1)\n        cues "a"', "only a `user_tool` is asked for in words"),
        ("reaction answer", 'user_tool answer "look"', "a user acts as soon as they are asked"),
        (HEAD, 'user_tool answer:\n        cues "a"', "says what the user can do"),
        (HEAD, 'user_tool answer "look":', "has no `cues`"),
        (HEAD, 'user_tool answer "look":\n        cues " "', "this cue is empty"),
        ("when order.day == None", "when is_late(order)", "`when` can't read the clock"),
        ("wanted == wanted", "draw.chance(50)", "an event can't draw at random"),
        ("wanted == wanted", "True", "no event reads `wanted`"),
        ('return "An answer."', "pass", "must give a text"),
        ("See to {order}.", "See to {order}: {wanted}.", "a request can't read the secret `wanted`"),
        ("See to {order}.", "See to {order} and {other}.", "a request can't read the secret `other`"),
        ("drop(order)\n    goal", "drop(other)\n    goal", "`solve` can't read the secret `other`"),
        ("        wait()\n", "", "`solve` never lets `answer` happen"),
        ("old(is_late(order))", "is_late(order)", "would depend on how long the agent waits"),
        ("    goal", "    answer order.day\n    goal", "has no `answer`"),
        (
            "bool\n    secret other = draw.one(Order)\n    event reaction",
            "Mood\n    event impostor",
            "branch is a bool",
        ),
    ],
)
def test_a_faulty_event(old, new, message):
    assert old in WORLD
    (mistake,) = mistakes(WORLD.replace(old, new))
    assert message in mistake.message and mistake.fix and mistake.span.source.name.startswith("test")


def test_the_new_words_stay_names():
    world = world_of(f"""{WORLD}
entity Diary:
    event: int
    secret: int
tool say(when: int, after: int):
    wait, event, secret = when, after, 1
    return wait + event + secret
def recall(): return 1
def action1(): return 2
""")
    assert world.populate(size=0).start().call("say", {"when": 1, "after": 2}).text == "4"
