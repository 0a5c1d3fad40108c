"""The export for tau2-bench. test_tau2_integration.py holds it against the real thing."""

import json
from pathlib import Path

import pytest

import paracosm
from paracosm.adapters.export import formats, tau2_criteria
from paracosm.engine.conversation.script import Role, Stated
from paracosm.grammar.loader import locate

PLANTING = """
intent cancel_new_order:
    given email = user.email
    setup:
        add_order(user, pending)
    given order = orders_of(user, pending)[-1]
    ask "This is {email}. Cancel {order}, which I ordered by mistake."
    solve:
        find_user_id_by_email(email)
        cancel_pending_order(order, mistake)
    goal done: order.status == cancelled and order.cancel_reason == mistake
    goal refunded: all(booked(order, refund, each.amount, each.method) for each in old(order.payments))
"""
TWO_ITEMS = """
intent change_two:
    given email = user.email
    given order = draw.one([each for each in orders_of(user, pending) if len(each.items) == 2])
    given one = draw.one(other_variants(order.items[0]))
    given other = draw.one(other_variants(order.items[1]))
    ask "This is {email}. Make the items of {order} {one.item_id} and {other.item_id}, paid as before."
    solve:
        find_user_id_by_email(email)
        modify_pending_order_items(order, order.items, [one, other], order.original_method)
    goal done: order.items == [one, other]
"""
STRICTER = (
    PLANTING
    + """
policy no_large_cancellations "An order of over $300 can't be cancelled.":
    forbid cancel_pending_order where order_id.total > 300.00
"""
)


def retail_with(folder, intents):
    """The retail world, with these in place of its own."""
    text = Path(locate(["retail"])[0]).read_text(encoding="utf-8")
    path = folder / "shop.world"
    path.write_text(text[: text.index("intent cancel_order:")] + intents, encoding="utf-8")
    return path


def conversations(world, tasks, **options):
    return paracosm.generate(world, tasks, kinds="conversation", workers=1, **{"size": 50} | options)


def loaded(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def dataset():
    return conversations("retail", 60)


@pytest.fixture(scope="module")
def exported(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("tau2")
    return out, formats.export(dataset, "tau2", out)


def test_a_task_has_the_writes_the_answers_and_all_that_its_user_says(dataset, exported):
    out, summary = exported
    rows, database = {row["id"]: row for row in loaded(out / "tasks.json")}, loaded(out / "db.json")
    assert loaded(out / "split_tasks.json") == {"base": [*rows]}
    assert len(rows) == summary.rows == 60 - summary.left_out.total() > 45
    records = [*rows.values(), *(row for table in database.values() for row in table.values())]
    assert {row["canary"] for row in records} == {dataset.described.canary}
    tools = dataset.world.program.tools
    for task in (task for task in dataset if task.id in rows):
        scored, told = rows[task.id]["evaluation_criteria"], rows[task.id]["user_scenario"]["instructions"]
        writes = [
            (call.name, call.arguments) for call in task.solution if call.name != "say" and tools[call.name].writes
        ]
        assert [(action["name"], action["arguments"]) for action in scored["actions"]] == writes
        requests = task.plan.script.requests
        answers = [float(request.answer.json) for request in requests if request.answer]
        assert [*map(float, scored["communicate_info"])] == answers
        assert database["users"][task.start().query("user")]["email"] in told["known_info"]
        for request, part in zip(requests, told["reason_for_call"].split("\n\n"), strict=True):
            assert all(line in part for line in [request.opening, *request.pushes, *(f.line for f in request.facts)])
            assert ("change your mind" in part) == (request.role is Role.WITHDRAWN)


def test_a_change_that_a_later_one_overwrites_is_left_out(dataset, exported):
    out, summary = exported
    own = {
        task.id
        for task in dataset
        if sum(each.intent == "move_house" and each.role is not Role.FORBIDDEN for each in task.plan.script.requests)
        > 1
    }
    assert own and own.isdisjoint(loaded(out / "split_tasks.json")["base"])
    assert summary.left_out["have a request whose outcome doesn't show in the final database"] >= len(own)


@pytest.mark.parametrize(
    ("answer", "said", "result", "spelled"),
    [
        (Stated("money", "239.70"), "", '{"price": 239.7}', "239.7"),
        (Stated("money", "1200.00"), "", '{"price": 1200.0}', "1200"),
        (Stated("text", '"#W12, b"'), "", "", "w12 b"),
        (Stated("money", "239.70"), "", '{"price": 239.75}', None),
        (Stated("money", "39.75"), "", '{"price": 239.75}', None),
        (Stated("money", "1200.00"), "", '{"id": "12005"}', None),
        (Stated("money", "239.70"), "The amount is 239.70.", "", None),
        (Stated("money", "240.00"), "", "", None),
        (Stated("money", "-12.50"), "", "", None),
        (Stated("date", '"2031-04-05"'), "", "", None),
    ],
)
def test_an_answer_is_spelled_so_that_a_substring_is_a_fair_test(answer, said, result, spelled):
    if spelled:
        assert tau2_criteria.spelled_answer(answer, [said], [result]) == spelled
    else:
        with pytest.raises(tau2_criteria.Misfit, match="substring"):
            tau2_criteria.spelled_answer(answer, [said], [result])


def test_a_setup_is_an_update_and_a_refusal_by_another_policy_is_left_out(tmp_path):
    dataset = conversations(retail_with(tmp_path, STRICTER), 8, level="2,4", size=20)
    summary = formats.export(dataset, "tau2", tmp_path / "out")
    refusing = [task for task in dataset if any(each.role is Role.FORBIDDEN for each in task.plan.script.requests)]
    assert refusing and summary.left_out == {"have a request that tau2-bench's policy judges otherwise": len(refusing)}
    row, orders = loaded(tmp_path / "out/tasks.json")[0], loaded(tmp_path / "out/db.json")["orders"]
    update = row["initial_state"]["initialization_data"]["agent_data"]
    ((key, order),), (customer,) = update["orders"].items(), update["users"].values()
    assert key not in orders and key in customer["orders"] and order["status"] == "pending"


def test_what_does_not_fit_is_named(tmp_path):
    for dataset, why in [
        (conversations(retail_with(tmp_path, TWO_ITEMS), 2, level=1), "2 change several items at once"),
        (paracosm.generate("retail", 2, kinds="question", hops=0, size=20, workers=1), "2 aren't conversations"),
        (paracosm.generate("town", 2, hops=1, size=20, workers=1), "2 are in a world without the tools"),
    ]:
        with pytest.raises(paracosm.ParacosmError, match=why):
            formats.export(dataset, "tau2", tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_each_universe_has_a_folder_and_only_our_files_are_replaced(dataset, tmp_path):
    formats.export(conversations("retail", 6, level=1, universes=2), "tau2", tmp_path)
    assert len([*tmp_path.glob("universe-*/*.json")]) == 6
    with pytest.raises(paracosm.ParacosmError, match="--overwrite"):
        formats.export(dataset, "tau2", tmp_path)
    formats.export(dataset, "tau2", tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["db.json", "split_tasks.json", "tasks.json"]
    theirs = {"db.json": '{"users": {"a": {}}}', "split_tasks.json": '{"base": ["0"]}', "tasks.json": '[{"id": "0"}]'}
    for name, text in theirs.items():
        ours = (tmp_path / name).read_text()
        (tmp_path / name).write_text(text)
        with pytest.raises(paracosm.ParacosmError, match="didn't write it"):
            formats.export(dataset, "tau2", tmp_path, overwrite=True)
        assert (tmp_path / name).read_text() == text
        (tmp_path / name).write_text(ours)
