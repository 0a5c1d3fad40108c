"""A goal that a tool was called, where the tool writes nothing."""

import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.lint import world_check
from paracosm.grammar.diagnostics import WorldError
from tests.generators.routines.test_certificate import ANY_BOX, ASK, intent, solve
from tests.support.tasks import boxes, calls_of, having, score, sent

DESK = """
tool transfer(summary: text):
    return "Transferred: {summary}"
tool escalate(box: Box, why: text):
    require not box.done else "It is done."
    return "Escalated."
intent hand_over:
    given box: Box where box.weight == 4
    ask "Mark {box}."
    solve:
        transfer("too heavy")
    goal handed: called(transfer)
intent pass_up:
    given box: Box
    ask "Escalate {box}."
    solve:
        escalate(box, "asked to")
    goal handed: called(escalate)
intent mark_light:
    given box: Box where box.weight < 4
    ask "Mark {box}."
    solve:
        mark(box)
    goal marked: box.done
intent count_or_hand_over:
    given box: Box
    ask "Set the count of {box} to 5, but transfer me if its weight is over 2."
    solve:
        if get_box(box).weight > 2:
            transfer("heavy")
        else:
            set_count(box, 5)
    goal right: called(transfer) if box.weight > 2 else box.count == 5
"""
TRANSFER = ("transfer", {"summary": "Anything at all."})


@pytest.fixture(scope="module")
def desk():
    return paracosm.generate(boxes(DESK), 60, workers=1, size=60, kinds="action", hops="0-1")


def test_only_the_call_scores_whatever_its_text(desk):
    for task in having(desk, "hand_over", "action"):
        assert score(task, [TRANSFER]).reward and score(task, [TRANSFER, TRANSFER]).reward
        assert not score(task, []).reward
    assert having(desk, "hand_over", hops=1)


def test_a_hand_over_that_is_not_asked_for_scores_0(desk):
    for task in having(desk, "mark_light"):
        assert score(task, calls_of(task)).reward
        found = score(task, [*calls_of(task), TRANSFER])
        assert not found.reward and "`transfer`" in found.reasons[0]


def test_the_row_that_is_handed_over_is_judged(desk):
    for task in having(desk, "pass_up"):
        right = ("escalate", sent(task, "escalate") | {"why": "Other words."})
        other = next(code for code in task.universe.query("list(Box)") if code != right[1]["box"])
        wrong = ("escalate", {"box": other, "why": ""})
        assert [score(task, calls).reward for calls in ([right], [wrong], [wrong, right])] == [1, 0, 0]


def test_a_hand_over_can_be_one_branch(desk):
    rewards = {score(task, [TRANSFER]).reward for task in having(desk, "count_or_hand_over", most=60)}
    assert rewards == {0, 1}


def test_stored_hand_overs_verify(desk):
    assert not [fault for _, faults in verification.verify(desk) for fault in faults]


def test_a_plain_argument_needs_a_goal():
    tool = "enum Desk: sales, repairs\ntool route(desk: Desk):\n    return desk"
    lines = ANY_BOX, "given desk = draw.one(Desk)", 'ask "About {box}: put me through to {desk}."', solve("route(desk)")
    assert not world_check.check(boxes(intent(*lines, "goal g: called(route, desk)", before=tool))).diagnostics
    unjudged = intent(*lines, "goal g: called(route)", before=tool.replace("return desk", 'return "Done."'))
    (found,) = world_check.check(boxes(unjudged)).diagnostics
    assert "called(route, VALUE)" in found.fix


def test_a_look_up_is_no_hand_over():
    with pytest.raises(WorldError, match="`get_box` is a look-up"):
        boxes(intent(ANY_BOX, ASK, solve("get_box(box)"), "goal g: called(get_box)"))
