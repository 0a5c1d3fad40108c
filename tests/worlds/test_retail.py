"""The retail world against recorded episodes, against its written rules, and as a source of tasks."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import paracosm
from paracosm.generators.dataset import verification
from tests.support.tasks import result

SHARED = os.environ.get("PARACOSM_SHARED")
ADDRESS = {"address1": "1 Ash Way", "address2": "", "city": "Ozin", "state": "OH", "country": "USA", "zip": "00000"}
CARD = "o.original_method.source != gift_card"
GIFT = "[m for m in o.user.payment_methods if m.source == gift_card]"
SWAPS = "[v for v in o.items[0].product.variants if v != o.items[0] and {}]"


@pytest.mark.skipif(not SHARED, reason="PARACOSM_SHARED doesn't name the folder of conformance data")
def test_every_recorded_episode_matches():
    folder = Path(SHARED) / "conformance"
    episodes = folder / "retail/episodes.jsonl"
    replay = [sys.executable, "-m", "paracosm", "replay", "retail", "--data", folder / "retail/tables", episodes]
    replayed = subprocess.run(replay, capture_output=True, check=True).stdout
    compared = subprocess.run([sys.executable, folder / "compare.py", episodes], input=replayed, capture_output=True)
    assert compared.stdout.decode().strip() == "262 of 262 episodes match"


@pytest.fixture(scope="module")
def universe():
    return paracosm.load("retail").populate(seed=1, size=2000)


@pytest.fixture
def shop(universe):
    return universe.start()


def order(shop, condition, *wanted):
    """The first order that meets the condition, its original method, and the values of more expressions."""
    values = ", ".join(["o", "o.original_method", *wanted])
    return shop.query(f"[({values}) for o in Order if {condition}][0]")


def balance(shop, method):
    return shop.query(f'PaymentMethod["{method}"].balance')


def history(view):
    return [(each["transaction_type"], each["amount"], each["payment_method_id"]) for each in view["payment_history"]]


def refusal(shop, tool, **arguments):
    before, reply = shop.changes(), shop.call(tool, arguments)
    assert not reply.ok and shop.changes() == before
    return reply.text


def swap(order_id, method, old, new):
    return {"order_id": order_id, "item_ids": old, "new_item_ids": new, "payment_method_id": method}


def test_users_are_found_in_any_case_by_their_current_zip_and_orders_keep_their_address(shop):
    key, _, user = order(shop, "True", "o.user{user_id, first_name, last_name, email, zip}")
    name = {"first_name": user["first_name"].upper(), "last_name": user["last_name"].lower()}
    before = result(shop, "get_order_details", order_id=key)
    assert result(shop, "find_user_id_by_email", email=user["email"].upper()) == user["user_id"]
    assert result(shop, "modify_user_address", user_id=user["user_id"], **ADDRESS)["address"] == ADDRESS
    assert result(shop, "find_user_id_by_name_zip", **name, zip="00000") == user["user_id"]
    assert "No customer" in refusal(shop, "find_user_id_by_name_zip", **name, zip=user["zip"])
    assert result(shop, "get_order_details", order_id=key) == before


def test_an_order_with_changed_items_is_only_partly_pending(shop):
    key, method = order(shop, f"o.status == pending and {CARD}")
    view = result(shop, "modify_pending_order_items", **swap(key, method, [], []))
    assert view["status"] == "pending (item modified)" and history(view)[-1] == ("refund", 0, method)
    assert result(shop, "modify_pending_order_address", order_id=key, **ADDRESS)["address"] == ADDRESS
    assert "can't be cancelled" in refusal(shop, "cancel_pending_order", order_id=key, reason="no longer needed")
    assert "can't be changed" in refusal(shop, "modify_pending_order_items", **swap(key, method, [], []))
    assert "one payment" in refusal(shop, "modify_pending_order_payment", order_id=key, payment_method_id=method)


def test_cancelling_refunds_every_earlier_entry_even_a_refund(shop):
    covered = f"o.status == pending and {CARD} and any((m.balance or 0.00) >= o.total for m in {GIFT})"
    key, card, gift, total = order(shop, covered, f"{GIFT}[0]", "o.total")
    start = balance(shop, gift)
    assert "already" in refusal(shop, "modify_pending_order_payment", order_id=key, payment_method_id=card)
    assert "must be one of" in refusal(shop, "cancel_pending_order", order_id=key, reason="too dear")
    view = result(shop, "modify_pending_order_payment", order_id=key, payment_method_id=gift)
    assert history(view)[1:] == [("payment", total, gift), ("refund", total, card)]
    assert balance(shop, gift) == pytest.approx(start - total)
    view = result(shop, "cancel_pending_order", order_id=key, reason="ordered by mistake")
    assert history(view)[3:] == [("refund", total, method) for method in (card, gift, card)]
    assert balance(shop, gift) == start


def test_a_payment_method_is_the_owners_and_a_gift_card_must_cover_it(shop):
    short = f"o.status == pending and {CARD} and any((m.balance or 0.00) < o.total for m in {GIFT})"
    key, _, gift, foreign = order(shop, short, f"{GIFT}[0]", "[m for m in PaymentMethod if m.user != o.user][0]")
    assert "can't cover" in refusal(shop, "modify_pending_order_payment", order_id=key, payment_method_id=gift)
    assert "not a payment" in refusal(shop, "modify_pending_order_payment", order_id=key, payment_method_id=foreign)
    assert "not a payment" in refusal(shop, "modify_pending_order_items", **swap(key, foreign, [], []))


def test_a_return_is_sorted_goes_to_the_original_method_or_a_gift_card_and_moves_no_money(shop):
    condition = f"o.status == delivered and {CARD} and len(o.user.payment_methods) == 3 and len(o.items) > 2"
    other = "[m for m in o.user.payment_methods if m.source != gift_card and m != o.original_method][0]"
    key, _, gift, card, items = order(shop, condition, f"{GIFT}[0]", other, "o.items")
    tool, back = "return_delivered_order_items", sorted(items, reverse=True)
    assert "original" in refusal(shop, tool, order_id=key, item_ids=back, payment_method_id=card)
    assert "that many" in refusal(shop, tool, order_id=key, item_ids=back[:1] * 2, payment_method_id=gift)
    assert result(shop, tool, order_id=key, item_ids=back, payment_method_id=gift)["return_items"] == sorted(items)
    assert [change.entity for change in shop.changes()] == ["Order"]
    assert "not delivered" in refusal(shop, tool, order_id=key, item_ids=[], payment_method_id=gift)


@pytest.mark.parametrize(
    ("status", "tool"), [("pending", "modify_pending_order_items"), ("delivered", "exchange_delivered_order_items")]
)
def test_a_new_item_is_an_available_variant_of_the_same_product(shop, status, tool):
    gone = SWAPS.format("not v.available")
    condition = f"o.status == {status} and o.items[0].available and len(o.items) > 1 and len({gone}) > 0"
    key, method, items, missing = order(shop, condition, "o.items", f"{gone}[0]")
    assert "not available" in refusal(shop, tool, **swap(key, method, items[:1], [missing]))
    assert "same product" in refusal(shop, tool, **swap(key, method, items[:1], items[1:2]))
    assert "one new item" in refusal(shop, tool, **swap(key, method, items[:1], []))
    assert shop.call(tool, swap(key, method, items[:1], items[:1])).ok == (status == "delivered")


@pytest.mark.parametrize(("sign", "kind"), [(">", "payment"), ("<", "refund")])
def test_changing_an_item_moves_a_gift_cards_balance_but_an_exchange_does_not(shop, sign, kind):
    new = SWAPS.format(f"v.available and v.price {sign} o.items[0].price")
    rich = f"(o.original_method.balance or 0.00) > 50.00 and len({new}) > 0"
    wanted = "o.items[0]", f"{new}[0]", f"{new}[0].price - o.items[0].price"
    key, gift, item, other, difference = order(shop, f"o.status == delivered and {rich}", *wanted)
    view = result(shop, "exchange_delivered_order_items", **swap(key, gift, [item], [other]))
    assert view["exchange_price_difference"] == difference and len(shop.changes()) == 1
    key, gift, item, other, difference = order(shop, f"o.status == pending and {rich}", *wanted)
    start, view = balance(shop, gift), result(shop, "modify_pending_order_items", **swap(key, gift, [item], [other]))
    assert history(view)[-1] == (kind, abs(difference), gift) and view["items"][0]["item_id"] == other
    assert balance(shop, gift) == pytest.approx(start - difference)


def test_each_pair_replaces_the_first_match_that_is_not_yet_replaced(universe, tmp_path):
    free = "[v for v in o.items[0].product.variants if v.available]"
    key, method, (a, b, c, *_) = order(universe, f"o.status == pending and {CARD} and len({free}) > 2", free)
    universe.write(tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "Order.jsonl").read_text().splitlines()]
    rows = [row | {"items": [a, b, a, a]} if row["order_id"] == key else row for row in rows]
    (tmp_path / "Order.jsonl").write_text("\n".join(map(json.dumps, rows)))
    shop = universe.world.read(tmp_path).start()
    view = result(shop, "modify_pending_order_items", **swap(key, method, [a, b, a], [b, a, c]))
    assert [item["item_id"] for item in view["items"]] == [b, a, c, a]


@pytest.mark.slow
def test_every_intent_gives_tasks_that_verify(universe, tmp_path):
    world = universe.world
    dataset = paracosm.generate(world, 400, out=tmp_path, workers=1)
    made = {(task.intent, task.kind) for task in dataset}
    for name, intent in world.program.intents.items():
        assert {(name, kind) for kind in (["question"] if intent.answer else ["action", "refusal"])} <= made
    checked = list(verification.verify(dataset))
    assert sum(count for count, _ in checked) == 400 and not any(faults for _, faults in checked)


def test_looking_up_somebody_else_does_not_identify_the_user():
    for task in paracosm.generate("retail", 20, kinds="action", hops=0):
        user = task.start().query("user{first_name, last_name, zip}")
        stranger = task.start().query("first(each.email for each in User if each != user)")
        ways = {0: ("find_user_id_by_email", {"email": stranger}), 1: ("find_user_id_by_name_zip", user)}
        for reward, instead in ways.items():
            episode = task.start()
            for call in task.solution:
                assert episode.call(
                    *instead if call.name == "find_user_id_by_email" else (call.name, call.arguments)
                ).ok
            assert episode.score().reward == reward


@pytest.mark.slow
def test_a_twin_names_its_user_as_a_refusal_names_another():
    tasks = {task.id: task for task in paracosm.generate("retail", 300, kinds="action,refusal", hops=1)}
    twins = [tasks[task.twin] for task in tasks.values() if task.twin]
    assert twins and not any(" my order" in twin.prompt for twin in twins)
    assert any(" my order" in task.prompt for task in tasks.values())


@pytest.mark.slow
def test_an_order_that_must_be_found_is_one_of_forty_in_any_place():
    places = []
    for task in paracosm.generate("retail", 120, kinds="action", hops=1, workers=1):
        order_id, start = task.solution[-2].arguments["order_id"], task.start()
        alike = start.query(f'[o for o in user.orders if o.status == Order["{order_id}"].status]')
        assert len(alike) == 40
        assert start.query("all(list(o.payments)[0].amount == o.total for o in user.orders)")
        shipped = start.query("[o for o in user.orders if o.status in [processed, delivered]]")
        assert start.query("[o for o in user.orders if o.fulfillments]") == shipped
        places += [at for at, each in enumerate(start.query("user.orders")) if each not in alike]
    assert 15 < sum(places) / len(places) < 27  # So the orders of other statuses aren't the first ones.


def test_a_customer_in_conversation_can_be_looked_up_either_way_and_says_yes_only_to_the_amount():
    tasks = list(paracosm.generate("retail", 40, kinds="conversation", level=3, workers=1))
    assert any("move_house" in task.intent for task in tasks)
    for task in tasks:
        user = task.start().query("user{user_id, first_name, last_name, zip, email}")
        key = user.pop("user_id")
        assert not any(key in request.in_full for request in task.plan.script.requests)
        for question in ("What's your e-mail?", "May I have your name and zip code?"):
            reply = task.start().say(question)
            assert all(value in reply for value in user.values())
            assert reply.count(user["email"]) == 1 and key not in reply
        episode, has_amount = task.start(), False
        for call in task.solution:
            text, found = re.subn(r"The amount is [\d.]+", "", call.arguments.get("text", ""))
            episode.call(call.name, {"text": text} if found else call.arguments)
            has_amount = has_amount or bool(found)
        assert episode.score().reward == (not has_amount)
