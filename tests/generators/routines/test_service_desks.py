"""What a real service desk needs of the language: told rules, computed parts of arguments, and several facts."""

import pytest

import paracosm
from paracosm.generators.lint import world_check
from paracosm.generators.reject_reasons import Reject
from paracosm.grammar.diagnostics import WorldError
from tests.generators.routines.test_certificate import ANY_BOX, ASK, MARK, drawn, intent, solve
from tests.support.tasks import boxes, calls_of, score


def tasks_of(source, **options):
    return list(paracosm.generate(boxes(source), 6, workers=1, size=60, **{"hops": "0"} | options))


def test_a_policy_with_no_body_is_told_but_never_declined_or_warned_of():
    source = 'policy care "Handle boxes with care."\n' + MARK
    assert not world_check.check(boxes(source)).diagnostics
    for task in tasks_of(source):
        assert "- care: Handle boxes with care." in task.system and "declined" not in task.system
        assert task.kind != "refusal"
        assert not score(task, calls_of(task), declined=[{"policy": "care", "row": None}]).reward


def test_beside_other_policies_the_agent_is_told_not_to_decline_it():
    source = 'policy care "Take care."\npolicy light "Mark light boxes.":\n    forbid mark where box.weight > 2\n'
    assert "Take care. (Follow it, but never list it as declined.)\n" in tasks_of(source + MARK)[0].system


@pytest.mark.parametrize(("text", "made"), [("holds 17", 10), ("holds 170", 0), ("holds 1.17", 0)])
def test_a_told_policy_can_give_a_number(text, made):
    lines = ANY_BOX, ASK, solve("set_count(box, 17)"), "goal g: box.count == 17"
    assert drawn(intent(*lines, before=f'policy full "A full box {text}."'))[0] == made


@pytest.mark.parametrize(
    ("condition", "words"),
    [("not called(ask_user)", "`confirm TOOL`"), ('reason == "ill"', "`said(NAME")],
)
def test_a_rule_on_the_conversation_is_pointed_to_its_syntax(condition, words):
    with pytest.raises(WorldError) as caught:
        boxes(f'policy p "No.":\n    forbid mark where {condition}')
    (found,) = caught.value.diagnostics
    assert words in found.fix


LOADS = """
record Load:
    amount: int
    note: text
tool load(box: Box, loads: list[Load]):
    box.count = sum(each.amount for each in loads)
    box.label = "".join([each.note for each in loads])
def plus(weight: int) -> int:
    return weight + 300
def load_of(weight: int, note: text) -> Load:
    return Load(amount=plus(weight), note=note)
"""
WEIGHT = "get_box(box).weight"


def loading(*lines, total="box.weight + 300", label="top"):
    ask = 'ask "Load {box} with its weight and 300 more, noted as top."'
    return drawn(
        intent(ANY_BOX, ask, solve(*lines), f'goal g: box.count == {total} and box.label == "{label}"', before=LOADS)
    )


@pytest.mark.parametrize(
    "lines",
    [
        [f'load(box, [Load(amount={WEIGHT} + 300, note="NOTE")])'],
        [f'load(box, [load_of({WEIGHT}, "NOTE")])'],
        [f'load(box, [Load(amount=plus(each), note="NOTE") for each in [{WEIGHT}]])'],
        ["loads = []", f'loads.append(Load(amount=max(0, {WEIGHT} + 300), note="NOTE"))', "load(box, loads)"],
    ],
)
def test_a_computed_member_needs_no_showing_but_the_others_do(lines):
    assert loading(*(line.replace("NOTE", "top") for line in lines))[0] == 10
    made, drops = loading(*(line.replace("NOTE", "untold") for line in lines), label="untold")
    assert not made and set(drops) == {Reject.HIDDEN_ARGUMENT}


def test_a_computed_item_does_not_excuse_the_next():
    call = f'load(box, [load_of({WEIGHT}, "top"), Load(amount=77, note="")])'
    made, drops = loading(call, total="box.weight + 377")
    assert not made and set(drops) == {Reject.HIDDEN_ARGUMENT}


def test_a_def_that_only_passes_a_value_on_computes_nothing():
    lines = ANY_BOX, ASK, solve("set_count(box, same(77))"), "goal g: box.count == 77"
    made, drops = drawn(intent(*lines, before="def same(count: int) -> int:\n    return count"))
    assert not made and set(drops) == {Reject.HIDDEN_ARGUMENT}


def test_several_facts_are_asked_for_and_scored_in_order():
    source = intent(
        ANY_BOX,
        'ask "Give the owner of {box}, its boss and the weight."',
        "answer (box.owner, box.owner.boss, box.weight)",
    )
    for task in tasks_of(source, kinds="question", questions="intent"):
        owner, boss, weight = task.solution[-1].arguments["answer"]
        assert score(task, [], answer=[owner, boss or "none", weight]).reward
        for wrong in ([owner, boss, weight + 1], [boss, owner, weight], [owner, boss], owner):
            assert not score(task, [], answer=wrong).reward


def test_each_of_several_facts_must_be_shown():
    made, drops = drawn(intent(ANY_BOX, ASK, "answer (box.owner, box.secret)"), kind="question")
    assert not made and set(drops) == {Reject.HIDDEN_FACT}


def test_the_field_that_no_look_up_shows_is_named_with_the_cure():
    source = (
        "tool weigh(box: Box, scale: int):\n    return box.secret\n"
        'policy light "Mark only light boxes.":\n    forbid mark where box.secret > 1\n'
    )
    (found,) = world_check.check(boxes(source + MARK)).diagnostics
    assert "Box.secret" in found.message and "call `weigh` in `solve`" in found.fix
    with pytest.raises(paracosm.ParacosmError, match=r"Box\.secret of .*; call `weigh` in `solve`"):
        tasks_of(source + MARK, kinds="action")
    assert tasks_of(
        source + MARK.replace("mark(box)", "weigh(box, 1)\n        mark(box)").replace("Mark {", "On scale 1, mark {"),
        kinds="action",
    )
