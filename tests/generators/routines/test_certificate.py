"""Each of the seven checks rejects: in worlds written to fail it, and in stored tasks that were tampered with."""

import dataclasses
import json
from collections import Counter

import pytest

import paracosm
from paracosm import Call
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset import verification
from paracosm.generators.lint import world_check
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Runner
from tests.support.tasks import boxes, harbour_text, having, result, score, sent

MARK = 'intent it:\n    given box: Box\n    ask "Mark {box}."\n    solve:\n        mark(box)\n    goal g: box.done\n'
SEVERAL = "given keeper: Keeper where len(keeper.boxes) >= 2"


def intent(*lines, before=""):
    return before + "\nintent it:\n" + "".join(f"    {line}\n" for line in lines)


def solve(*calls):
    return "solve:" + "".join(f"\n        {call}" for call in calls)


def drawn(source, kind="action", hops=0, size=60):
    """How many of ten tasks were made, and why draws were dropped."""
    world = boxes(source)
    runner = Runner(analysis_of(world), {Quota(kind, hops): [world.program.intents["it"]]})
    made = len(runner.fill(world.populate(size=size), {Quota(kind, hops): 10}, 1).records)
    return made, sum(runner.rejects.values(), Counter())


def test_a_sound_intent_passes():
    assert drawn(MARK)[0] == 10 and drawn(MARK, hops=1)[0] > 0


ANY_BOX, ASK = "given box: Box", 'ask "See to {box}."'
REJECTED = {
    "a refused call": (
        Reject.REFUSED,
        intent(
            *(ANY_BOX, ASK, solve("jam(box)"), "goal g: box.done"),
            before='tool jam(box: Box):\n    require box.weight > 9 else "No."\n    box.done = True',
        ),
    ),
    "an empty list": (
        Reject.FAULT,
        intent(ANY_BOX, ASK, solve("mark([b for b in Box if b.done][0])"), "goal g: box.done"),
    ),
    "calls out of order": (
        Reject.BREAKS_POLICY,
        MARK + 'policy look "Look first.":\n    forbid mark where not called(get_box)',
    ),
    "a goal that already holds": (Reject.FREE, intent(ANY_BOX, ASK, solve("mark(box)"), "goal g: box.weight > 0")),
    "a write made twice": (
        Reject.NEEDLESS_WRITE,
        intent(ANY_BOX, ASK, solve("mark(box)", "mark(box)"), "goal g: box.done"),
    ),
    "a write that no goal stops from being repeated": (
        Reject.REPEATABLE,
        intent(
            *(ANY_BOX, ASK, solve("pay(box)"), "goal g: box.done"),
            before="tool pay(box: Box):\n    box.done = True\n    box.count -= 10",
        ),
    ),
    "a goal with slack": (
        Reject.LOOSE_ARGUMENT,
        intent(ANY_BOX, 'ask "Count 20 in {box}."', solve("set_count(box, 20)"), "goal g: box.count >= 20"),
    ),
    "any of several rows": (
        Reject.TIE_ELSEWHERE,
        intent(
            *(SEVERAL, 'ask "Mark a box of {keeper}."', solve("mark(list(get_keeper(keeper).boxes)[0])")),
            "goal g: any(box.done for box in keeper.boxes)",
        ),
    ),
    "a row that the prompt doesn't single out": (
        Reject.AMBIGUOUS,
        intent(
            *(SEVERAL, "given box = draw.one(keeper.boxes)", 'ask "Mark a box of {keeper}."'),
            *(solve("get_keeper(keeper)", "mark(box)"), "goal g: box.done"),
        ),
    ),
    "a constant that nobody is told": (
        Reject.HIDDEN_ARGUMENT,
        intent(ANY_BOX, ASK, solve('set_label(box, "fragile")'), 'goal g: box.label == "fragile"'),
    ),
    "a policy on a hidden field": (
        Reject.HIDDEN_FACT,
        MARK + 'policy light "No heavy ones.":\n    forbid mark where box.heavy',
    ),
}


@pytest.mark.parametrize("name", REJECTED)
def test_an_unsound_action_is_dropped(name):
    reason, source = REJECTED[name]
    made, drops = drawn(source)
    assert made == 0 and drops[reason], drops


LEAKY = """
tool weigh(box: Box):
    require box.secret > 0 and (box.heavy or box.weight > 0) else "No."
    return box.weight
"""


@pytest.mark.parametrize("field", ["secret", "heavy"])
@pytest.mark.parametrize("tool", ["get_box", "weigh"])
def test_an_answer_that_no_tool_shows_is_dropped(field, tool):
    made, drops = drawn(intent(ANY_BOX, ASK, solve(f"{tool}(box)"), f"answer box.{field}", before=LEAKY), "question")
    assert made == 0 and drops[Reject.HIDDEN_FACT]


def test_a_hidden_argument_is_dropped_even_if_it_equals_a_shown_value():
    lines = (ANY_BOX, ASK, solve("get_box(box)", "set_count(box, box.secret)"), "goal g: box.count == box.secret")
    assert drawn(intent(*lines))[0] == 0


def test_a_prompt_that_gives_away_its_target_is_dropped():
    made, drops = drawn(MARK.replace("Mark {box}.", "Mark {box}, that is {box.code}."), hops=1)
    assert made == 0 and drops[Reject.TARGET_IN_PROMPT]


def test_an_answer_that_every_row_shares_is_dropped():
    made, drops = drawn(intent(ANY_BOX, ASK, solve("get_box(box)"), "answer box.count"), "question")
    assert made == 0 and drops[Reject.LOOK_ALIKE_SCORES]


def test_a_reference_to_the_only_candidate_is_dropped():
    only = 'data last:\n    create Box(owner=create Keeper(name="Ann Oak"), weight=9, secret=0, heavy=False)\n'
    made, drops = drawn(only + MARK.replace("box: Box", "box: Box where box.weight == 9"), hops=1)
    assert made == 0 and drops[Reject.NO_LOOK_ALIKE]


def described_by(field):
    return intent(
        *(
            SEVERAL,
            "given box = draw.one(keeper.boxes)",
            f'ask "Mark the one with {field} {{box.{field}}} of {{keeper}}."',
        ),
        *(solve("for each in get_keeper(keeper).boxes:", "    get_box(each)", "mark(box)"), "goal g: box.done"),
    )


def weights(task):
    keeper = result(task.start(), "get_keeper", **sent(task, "get_keeper"))
    return {box: result(task.start(), "get_box", box=box)["weight"] for box in keeper["boxes"]}


def test_a_row_may_be_described_in_the_authors_own_words():
    for task in having(paracosm.generate(boxes(described_by("weight")), 10, kinds="action", hops=0), "it"):
        (box,) = [box for box, weight in weights(task).items() if f"weight {weight} " in task.prompt]
        assert score(task, [("mark", {"box": box})]).reward == 1


def test_a_row_described_by_a_hidden_field_is_dropped():
    assert drawn(described_by("secret"))[0] == 0


HEAVIEST, LOOK = "max(keeper.boxes, key=lambda b: b.weight)", "get_keeper(keeper)"
TIES = {
    "answer": (solve(LOOK), f"answer {HEAVIEST}"),
    "sorted answer": (solve(LOOK), "answer sorted(keeper.boxes, key=lambda b: b.weight)[-1]"),
    "given": (f"given box = {HEAVIEST}", solve(LOOK, "mark(box)"), "goal g: box.done"),
    "goal": (
        solve(LOOK, f"mark({HEAVIEST})"),
        "goal g: any(b.done and b.weight == max(c.weight for c in keeper.boxes) for b in keeper.boxes)",
    ),
}


@pytest.mark.parametrize("name", TIES)
def test_no_task_has_a_right_choice_that_scores_0(name):
    world = boxes(intent(SEVERAL, 'ask "The heaviest box of {keeper}?"', *TIES[name]))
    kind = "question" if "answer" in name else "action"
    for task in having(paracosm.generate(world, 20, kinds=kind, hops=0, size=60), "it", most=20):
        found = weights(task)
        for box in (box for box in found if found[box] == max(found.values())):
            attempt = score(task, [], answer=box) if kind == "question" else score(task, [("mark", {"box": box})])
            assert attempt.reward == 1, found


def test_a_tied_answer_is_dropped():
    assert drawn(intent(SEVERAL, 'ask "The heaviest of {keeper}?"', *TIES["answer"]), "question")[1][Reject.TIED]


@pytest.fixture(scope="module")
def stored(harbour):
    """Gives a stored task, and a function that checks it again with changes."""
    records = harbour.reader(0).tasks.to_pylist()
    runner = Runner(analysis_of(harbour.world), {})

    def find(hops, kind="action", intent="call_off", wanted=lambda task: True):
        task = next(filter(wanted, having(harbour, intent, kind, hops, most=None)))
        evidence = next(record["evidence"] for record in records if record["id"] == task.id)

        def recheck(path=lambda hops: None, **changes):
            changed = json.loads(evidence)
            path(changed["references"][0]["path"])
            return verification.check_task(runner, dataclasses.replace(task, **changes, evidence=json.dumps(changed)))

        assert recheck() is None
        return task, recheck

    return find


def failing(drop):
    return drop.check, drop.text


def with_call(task, tool, **changes):
    return [Call(tool, call.arguments | changes) if call.name == tool else call for call in task.solution]


def test_verify_rejects_a_solution_that_misses_its_goal(stored):
    task, recheck = stored(0)
    assert recheck(solution=with_call(task, "cancel_stay", reason="booked twice")) == failing(Reject.MISSED_GOAL)


def test_verify_rejects_a_refused_call(stored):
    task, recheck = stored(0)
    assert recheck(solution=[*task.solution[:-1], *task.solution[-2:]])[0] == "solvable"


def test_verify_rejects_a_wrong_answer(stored):
    task, recheck = stored(1, "question", "total_fees")
    assert recheck(solution=with_call(task, "finish", answer=0.01))[0] == "solvable"


def test_verify_rejects_a_wrong_kind_or_length(stored):
    assert stored(0)[1](kind="refusal") and stored(0, "refusal")[1](kind="action") and stored(2)[1](hops=3)


def test_verify_rejects_a_missing_look_up(stored):
    task, recheck = stored(2)
    assert recheck(solution=task.solution[1:])[0] == "discoverable"


def test_verify_rejects_a_fact_that_the_user_no_longer_tells(stored):
    assert stored(0, intent="book_cheapest")[1](withheld="") == failing(Reject.HIDDEN_ARGUMENT)


def test_verify_rejects_a_target_in_the_prompt(stored):
    task, recheck = stored(2)
    assert recheck(prompt=f"{task.prompt} It is {sent(task, 'cancel_stay')['stay']}.") == failing(
        Reject.TARGET_IN_PROMPT
    )


def test_verify_rejects_a_filter_that_is_missing(stored):
    _, recheck = stored(1, wanted=lambda task: "whose" in task.prompt)
    assert recheck(lambda path: path[-1].update(whose=None)) == failing(Reject.AMBIGUOUS)


def test_verify_rejects_a_filter_that_is_idle(stored):
    _, recheck = stored(1, wanted=lambda task: "whose" not in task.prompt)
    assert recheck(lambda path: path[-1].update(whose="Stay.arrives")) == failing(Reject.NEEDLESS_FILTER)


def test_verify_rejects_a_loop(stored):
    _, recheck = stored(1)
    assert recheck(lambda path: path.append(path[0] | {"step": "Stay.ship"})) == failing(Reject.LOOP)


PLANTED = {
    "credit in place of charge": ("ship.balance -= stay.fee", "ship.balance += stay.fee", "charged"),
    "no refund": ("    stay.ship.balance += stay.fee\n", "", "refunded"),
    "wrong day": (
        "arrives=arrives, nights=nights, status=booked)\n    ship",
        "arrives=arrives + 1, nights=nights, status=booked)\n    ship",
        "booked_as_asked",
    ),
    "dearest first": ("key=lambda b: b.nightly", "key=lambda b: -b.nightly", "cheapest"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_bug_stops_check_and_generate_at_the_goal(name, tmp_path):
    old, new, goal = PLANTED[name]
    (path := tmp_path / "buggy.world").write_text(harbour_text(old, new))
    world = paracosm.load(path)
    with pytest.raises(paracosm.WorldError) as caught:
        paracosm.generate(world, 10, out=tmp_path / "out")
    assert not world_check.check(world).ok and not (tmp_path / "out").exists()
    for diagnostics in (world_check.check(world).diagnostics, caught.value.diagnostics):
        assert any(each.source_line.strip().startswith(f"goal {goal}:") for each in diagnostics)


@pytest.mark.parametrize(
    ("removed", "argument"), [(" and stay.reason == voyage_off", "reason"), (" and stay.nights == nights", "nights")]
)
def test_a_missing_goal_is_reported(removed, argument, tmp_path):
    (path := tmp_path / "loose.world").write_text(harbour_text(removed, ""))
    world = paracosm.load(path)
    assert any(
        f"`{argument}`" in each.message and each.severity == "error" for each in world_check.check(world).diagnostics
    )
    with pytest.raises(paracosm.WorldError, match=f"no goal .* `{argument}`"):
        paracosm.generate(world, 10)


def test_a_longer_list_is_tried_too():
    crate = "entity Crate:\n    key code: id 'C-{3}'\n    held: set[Box]\ndata crates:\n    create Crate()\n"
    tool = "tool pack(bs: set[Box]):\n    only(Crate).held = bs\n"
    lines = "given bs: set[Box]", 'ask "Pack {bs}."', solve("pack(bs)")
    made, drops = drawn(intent(*lines, "goal g: all(b in only(Crate).held for b in bs)", before=crate + tool))
    assert made == 0 and drops[Reject.LOOSE_ARGUMENT] > 0
    assert drawn(intent(*lines, "goal g: only(Crate).held == bs", before=crate + tool))[0] == 10


def test_a_value_that_is_only_hinted_at_is_ambiguous():
    lines = ANY_BOX, "given n = draw.int(10, 29)", solve("get_box(box)"), "answer box.weight + n"
    made, drops = drawn(intent(*lines, 'ask "Add about {n // 10} tens to the weight of {box}."'), "question")
    assert made < 10 * drops[Reject.AMBIGUOUS] / 100
    assert drawn(intent(*lines, 'ask "Add {n} to the weight of {box}."'), "question")[0] == 10


def test_a_request_that_is_forbidden_in_two_ways_is_dropped():
    tools = "tool tell(keeper: Keeper):\n    for box in keeper.boxes:\n        box.count += 1\n"
    tools += 'policy never "Change nothing.":\n    forbid mark, tell\n'
    source = intent(ANY_BOX, ASK, solve("mark(box)", "tell(box.owner)"), "goal g: box.done", before=tools)
    made, drops = drawn(source, "refusal")
    assert made == 0 and drops[Reject.PARTLY_FORBIDDEN] > 0 and not drops[Reject.NO_TWIN]


@pytest.mark.parametrize(("shown", "tasks"), [("box.secret + box.weight", 10), ("box.secret * box.weight", 0)])
def test_a_tool_that_gives_the_answer_only_by_chance_does_not_show_it(shown, tasks):
    tool = f"tool reckon(box: Box):\n    return {shown}\n"
    source = intent(ANY_BOX, ASK, solve("reckon(box)"), "answer box.secret + box.weight", before=tool)
    assert drawn(source, "question")[0] == tasks


@pytest.mark.parametrize("goal", ["box.count % 10 == 4", "abs(box.count) == 24", "box.count % 24 == 0 < box.count"])
def test_an_argument_that_may_be_far_off_is_loose(goal):
    made, drops = drawn(intent(ANY_BOX, 'ask "Count 24 in {box}."', solve("set_count(box, 24)"), f"goal g: {goal}"))
    assert made == 0 and drops[Reject.LOOSE_ARGUMENT]
