"""No task is made whose goal is narrower than its request, and none is lost whose request fixes the order or pick."""

import pytest

import paracosm
from paracosm.generators.analysis.order_words import ORDER, POSITION, has
from paracosm.generators.lint import world_check
from paracosm.generators.reject_reasons import Reject
from paracosm.grammar.diagnostics import ParacosmError
from tests.generators.routines.test_certificate import drawn, intent, solve
from tests.support.tasks import boxes

VANS = """
entity Van:
    key plate: id "V-{4}"
    load: list[Box]
    waiting: list[Box]
    top: Box?
tool get_van(van: Van):
    return van{plate, load, waiting, top}
tool by_weight(van: Van):
    return {"boxes": sorted(van.waiting, key=lambda box: (box.weight, box.code))}
tool set_load(van: Van, load: list[Box]):
    van.load = load
tool add_box(van: Van, box: Box):
    van.load.append(box)
tool set_top(van: Van, box: Box):
    van.top = box
tool count_all(boxes: list[Box], counts: list[int] "In the same order."):
    require len(boxes) == len(counts) else "One count for a box."
    for box, count in zip(boxes, counts):
        box.count = count
def head(items: list[Box]) -> Box:
    return items[0]
data vans:
    for _ in range(size):
        create Van(load=draw.sample(Box, 3), waiting=draw.sample(Box, 3))
"""
TWO = "given a: Box where a not in van.load", "given b: Box where b != a and b not in van.load"
SET_BOTH, BOTH = solve("set_load(van, [a, b])"), "goal g: van.load == [a, b]"
ADD_BOTH, BOTH_ADDED = solve("add_box(van, a)", "add_box(van, b)"), "goal g: van.load == old(van.load) + [a, b]"
FIRST = "goal g: van.top == van.waiting[0]"
TAKE_FIRST = solve("set_top(van, get_van(van).waiting[0])")
LIGHTEST = 'ask "Top {van} with its lightest waiting box."'
LOOP = solve(
    "best = get_van(van).waiting[0]",
    "for box in van.waiting:",
    "    if box.weight < best.weight:",
    "        best = box",
    "set_top(van, best)",
)
BY_WEIGHT = "sorted(van.waiting, key=lambda box: (box.weight, box.code))"
SOME = 'ask "Top {van} with a waiting box."'

NARROW = {
    "a list": (Reject.ONE_ORDER, *TWO, 'ask "First, load {van} with just {a} and {b}."', SET_BOTH, BOTH),
    "calls": (Reject.ONE_ORDER, *TWO, 'ask "Add {a} and {b} to {van}."', ADD_BOTH, BOTH_ADDED),
    "an index": (Reject.ONE_PICK, SOME, TAKE_FIRST, FIRST),
    "a def": (Reject.ONE_PICK, SOME, solve("set_top(van, head(van.waiting))"), FIRST),
    "a given": (Reject.ONE_PICK, "given b = van.waiting[-1]", SOME, solve("set_top(van, b)"), "goal g: van.top == b"),
    "a loop": (Reject.ONE_PICK, SOME, solve("for b in van.waiting:", "    set_top(van, b)", "    break"), FIRST),
    "a tool's order": (
        *(Reject.ONE_PICK, SOME, solve("set_top(van, by_weight(van).boxes[0])")),
        f"goal g: van.top == {BY_WEIGHT}[0]",
    ),
    "a key that isn't asked for": (
        *(Reject.ONE_PICK, 'ask "Top {van} with any of its waiting boxes."'),
        solve("set_top(van, min(van.waiting, key=lambda box: box.code))"),
        "goal g: van.top == min(van.waiting, key=lambda box: box.code)",
    ),
    "an answer": (Reject.ONE_PICK, 'ask "Name a box that waits for {van}."', "answer first(van.waiting)"),
}
SOUND = {
    "words for the order": (*TWO, 'ask "Load {van} with just {a} and {b}, in that order."', SET_BOTH, BOTH),
    "a route": (*TWO, 'ask "Make the load of {van} run from {a} to {b}."', SET_BOTH, BOTH),
    "words for the calls": (*TWO, 'ask "Add {a} and then {b} to {van}."', ADD_BOTH, BOTH_ADDED),
    "a goal on the set": (
        *(*TWO, 'ask "Load {van} with just {a} and {b}."', SET_BOTH),
        "goal g: set(van.load) == {a, b} and len(van.load) == 2",
    ),
    "lists in pairs": (
        *(*TWO, 'ask "For {van}, count {a} as 7 and {b} as 9."', solve("count_all([a, b], [7, 9])")),
        "goal g: a.count == 7 and b.count == 9",
    ),
    "a removal": (
        *("given a = draw.one(van.load)", 'ask "Take {a} off {van}."'),
        solve("set_load(van, [box for box in van.load if box != a])"),
        "goal g: van.load == [box for box in old(van.load) if box != a]",
    ),
    "a sorted list": (
        *('ask "Load {van} with just its waiting boxes, by weight and code."', solve(f"set_load(van, {BY_WEIGHT})")),
        f"goal g: van.load == {BY_WEIGHT}",
    ),
    "words for the pick": ('ask "Top {van} with the first listed of its waiting boxes."', TAKE_FIRST, FIRST),
    "a pick that is named": ('ask "Top {van} with {van.waiting[0]}."', TAKE_FIRST, FIRST),
    "a goal with `in`": (SOME, TAKE_FIRST, "goal g: van.top in van.waiting"),
    "a tool's ranking": (
        *(LIGHTEST, solve("set_top(van, by_weight(van).boxes[0])")),
        f"goal g: van.top == {BY_WEIGHT}[0]",
    ),
}


def vans(*lines):
    return intent("given van: Van", *lines, before=VANS)


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_goal_gives_no_task(name):
    reason, *lines = NARROW[name]
    made, drops = drawn(vans(*lines), kind="question" if name == "an answer" else "action")
    assert not made and drops.most_common(1)[0][0] is reason


@pytest.mark.parametrize("name", SOUND)
def test_a_request_that_fixes_it_or_a_goal_that_allows_it_loses_nothing(name):
    made, drops = drawn(vans(*SOUND[name]))
    assert made == 10 and not drops[Reject.ONE_ORDER] + drops[Reject.ONE_PICK]


def test_a_loop_that_keeps_the_first_of_equals_loses_only_its_ties():
    goal = "goal g: van.top == first(b for b in van.waiting if all(b.weight <= c.weight for c in van.waiting))"
    with pytest.warns(UserWarning, match="`it` scores only one of several picks"):
        dataset = paracosm.generate(boxes(vans(LIGHTEST, LOOP, goal)), 20, kinds="action", hops="0", size=60, workers=1)
    for task in dataset:
        van = task.solution[-2].arguments["van"]
        weights = sorted(task.universe.query(f'[box.weight for box in Van["{van}"].waiting]'))
        assert weights[0] < weights[1]


@pytest.mark.parametrize(("name", "cure"), [("a list", "in that order"), ("an index", "`in`")])
def test_check_and_generate_name_the_intent_and_the_cure(name, cure):
    world = boxes(vans(*NARROW[name][1:]))
    (found,) = world_check.check(world).diagnostics
    assert "`it`" in found.message and cure in found.fix and found.severity == "error"
    with pytest.raises(ParacosmError, match=cure):
        paracosm.generate(world, 4, kinds="action", size=60, workers=1)


@pytest.mark.parametrize(
    ("text", "fixes"),
    [
        *(
            (each, True)
            for each in ["List them, cheapest first.", "Use its last card.", "按顺序添加{a}", "{a} first, then {b}"]
        ),
        *(
            (each, False)
            for each in ["Add {first} and {last} to my order.", "In order {order}, swap {a}.", "Set the last name."]
        ),
    ],
)
def test_words_that_fix_a_place(text, fixes):
    assert (has(ORDER, text) or has(POSITION, text)) == fixes
