"""Resampled universes are like their source in shape, and unlike it in names, keys and facts."""

import datetime
import json
import os
import random
import re
import uuid
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.resampling.resampler import Resampler

SHARED = os.environ.get("PARACOSM_SHARED")
SHOP = """
service shop
enum Status: open, shipped
record Visit:
    day: date
    host_name: text
    paid: money
    liked: Item?
entity Customer:
    key handle: text
    first_name: text
    last_name: text
    email: text unique
    street: text
    city: text
    country: text
    tier: text
    spent: int
    quota: int
    visits: list[Visit]
entity Card:
    key token: text
    holder: Customer
entity Item:
    key number: int
    name: text
    colour: text
    price: money
entity Order:
    key code: id "#W{4}"
    customer: Customer
        inverse orders says "the [order|orders] of {}"
    card: Card
    items: set[Item]
    total: money
    status: Status
    placed: date
    sent: date?
    note: text
    rush: bool
invariant within_quota(customer: Customer):
    require customer.spent <= customer.quota else "Over the quota."
tool get_order(order: Order):
    "An Oak Tray is sent apart."
    return order{status, rush, customer}
tool hurry(order: Order):
    require order.customer.tier != "Barred" and "Gift Wrap" not in order.items.name else "No."
    order.rush = True
intent hurry_up:
    given order: Order where not order.rush
    ask "Hurry {order}."
    solve:
        hurry(order)
    goal hurried: order.rush
"""
GIVEN, FAMILY = ["Zoë", "Kofi", "Mei", "Noah", "Olga", "Ravi"], ["Brown", "Quillfeather", "Marshwick", "Vennable"]
PLACES = [("Lyon", "FR"), ("Nice", "FR"), ("Graz", "AT"), ("Linz", "AT"), ("Cork", "IE")]
TODAY = datetime.date(2024, 5, 6)


def shop_tables():
    rng, tables = random.Random(0), {"Customer": [], "Card": [], "Order": []}
    items = tables["Item"] = [
        {"number": n, "name": f"{a} {b}", "colour": rng.choice(["brown", "red"]), "price": rng.randint(100, 9999) / 100}
        for n, (a, b) in enumerate(
            ((a, b) for a in ("Desk", "Gift", "Oak", "Tin") for b in ("Lamp", "Wrap", "Tray")), 1
        )
    ]
    codes = iter(sorted(rng.sample(range(1000, 10000), 400)))
    for n in range(80):
        first, last, (city, country) = rng.choice(GIVEN), rng.choice(FAMILY), rng.choice(PLACES)
        handle, token = f"{first}_{last}_{1000 + 7 * n}".lower(), str(uuid.UUID(int=rng.getrandbits(128)))
        email, quota = f"{first}.{last}{n}@example.com".lower(), rng.randint(1, 90)
        visit = {"day": str(TODAY - datetime.timedelta(n)), "host_name": "Ravi Vennable", "paid": 1.5, "liked": 3}
        tables["Card"].append({"token": token, "holder": handle})
        tables["Customer"].append(
            {"handle": handle, "first_name": first, "last_name": last, "email": email, "city": city, "country": country}
            | {"street": f"{n + 1} Gorsemill Road", "tier": rng.choice(["Gold", "Plain", "Plain", "Plain"])}
            | {"quota": quota, "spent": rng.randint(0, quota), "visits": [visit] * (n % 2)}
        )
        for _ in range(rng.randint(1, 4)):
            code, held, is_sent = f"#W{next(codes)}", rng.sample(items, rng.randint(1, 3)), rng.random() < 0.5
            placed = TODAY - datetime.timedelta(rng.randint(5, 90))
            tables["Order"].append(
                {"code": code, "customer": handle, "card": token, "items": [each["number"] for each in held]}
                | {"total": round(sum(each["price"] for each in held), 2), "status": ["open", "shipped"][is_sent]}
                | {"placed": str(placed), "sent": str(placed + datetime.timedelta(2)) if is_sent else None}
                | {
                    "note": f"Dear {first},\n{code} of {placed} went to {email}. Ring 020 7946 0123.",
                    "rush": n % 5 == 0,
                }
            )
    return tables


def read(folder, text, tables):
    (folder / "shop.world").write_text(text, encoding="utf-8")
    (folder / "tables").mkdir()
    (folder / "tables/universe.json").write_text(json.dumps({"today": str(TODAY)}))
    for name, rows in tables.items():
        (folder / f"tables/{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paracosm.load(folder / "shop.world").read(folder / "tables")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shop")


@pytest.fixture(scope="module")
def source(folder):
    return read(folder, SHOP, shop_tables())


@pytest.fixture(scope="module")
def universes(source):
    resampler = Resampler(source)
    return [resampler.universe(key) for key in range(6)]


def holds(universes, condition):
    return all(universe.query(f"all({condition})") for universe in universes)


def test_no_name_or_key_is_left(source, universes):
    words = [*GIVEN, *FAMILY, "Gorsemill", "Desk Lamp", "7946 0123", *source.query("Order"), *source.query("Card")]
    words += [name.lower() for name in (*GIVEN, *FAMILY[1:])]
    for universe in universes:
        text = str(universe.state())
        assert [word for word in words if re.search(rf"(?<![^\W_]){word}(?![^\W_])", text)] == []
        assert not {*universe.query("Item")} & {*source.query("Item")}


def test_keys_keep_their_shape_and_order(universes):
    for universe in universes:
        codes, numbers = universe.query("Order"), universe.query("Item")
        assert codes == sorted(codes) and all(re.fullmatch(r"#W\d{4}", code) for code in codes)
        assert numbers == sorted(numbers)
        assert all(str(uuid.UUID(token)) == token for token in universe.query("Card"))
        assert all(re.fullmatch(r"[a-z]+_[a-z]+_\d{4}", handle) for handle in universe.query("Customer"))
        assert all(re.fullmatch(r"\d+ [A-Z][a-z]+ Road", each) for each in universe.query("Customer.street"))


def test_a_name_is_replaced_alike_wherever_it_stands(universes):
    assert holds(universes, 'c.handle.startswith("{c.first_name}_{c.last_name}_".lower()) for c in Customer')
    assert holds(universes, 'c.email.startswith("{c.first_name}.{c.last_name}".lower()) for c in Customer')
    note = '"Dear {o.customer.first_name},\\n{o} of {o.placed} went to {o.customer.email}. Ring "'
    assert holds(universes, f"o.note.startswith({note}) for o in Order")
    assert holds(universes, 'c.email.endswith("@example.com") for c in Customer')


def test_categories_and_what_the_code_names_stay(universes):
    assert holds(universes, 'i.colour in ["brown", "red"] for i in Item')
    assert all({"Gift Wrap", "Oak Tray"} < {*universe.query("Item.name")} for universe in universes)
    tiers = Counter(tier for universe in universes for tier in universe.query("[c.tier for c in Customer]"))
    assert tiers.keys() == {"Gold", "Plain"} and 0.15 < tiers["Gold"] / tiers.total() < 0.4


def test_what_goes_together_still_does(universes):
    assert holds(universes, "o.card.holder == o.customer for o in Order")
    assert holds(universes, "o.total == sum(i.price for i in o.items) for o in Order")
    assert holds(universes, "(o.status == shipped) == (o.sent != None) for o in Order")
    assert holds(universes, f"(c.city, c.country) in {PLACES} for c in Customer".replace("'", '"'))


def test_dates_move_together_by_whole_weeks(source, universes):
    assert len({universe.today for universe in [source, *universes]}) == 7
    assert {universe.today.weekday() for universe in universes} == {TODAY.weekday()}
    assert holds(universes, "5 <= today - o.placed <= 90 and (o.sent == None or o.sent == o.placed + 2) for o in Order")
    assert holds(universes, "(today - v.day) % 2 == 1 and v.paid == 1.50 for c in Customer for v in c.visits")
    assert holds(universes, "0 < today - v.day < 80 and v.liked == list(Item)[2] for c in Customer for v in c.visits")


def test_the_facts_differ_and_not_only_the_labels(source, universes):
    for facts in ("[i.price for i in Item]", "[o.total for o in Order][:20]", "[c.city for c in Customer][:20]"):
        assert len({str(universe.query(facts)) for universe in [source, *universes]}) == 7
    totals = set(source.query("[o.total for o in Order if len(o.items) == 3]"))
    assert len(totals & {*universes[0].query("[o.total for o in Order]")}) < len(totals) / 2
    assert len({universe.query("len(Order)") for universe in universes}) > 2


def files_of(dataset):
    top = Path(dataset.path)
    return {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def test_a_dataset_is_verified_clean_and_the_same_on_any_workers(source, folder, monkeypatch):
    monkeypatch.setattr("paracosm.generators.pipeline.quotas._ROWS_IN_SHARD", 500)
    asked = {"resample": True, "universes": 3, "kinds": "action", "hops": 0, "split": "extra"}
    one, two = (paracosm.generate(source, 12, workers=workers, **asked) for workers in (1, 2))
    assert len(one.described.shards) == 3 and files_of(one) == files_of(two)
    assert not [fault for _, faults in verification.verify(one, 1) for fault in faults]
    assert paracosm.audit(one, folder / "tables").clean
    assert "no guarantee of privacy" in (Path(one.path) / "README.md").read_text()
    other = paracosm.generate(source, 12, **asked | {"split": "test"})
    assert paracosm.audit(one, other).clean


def test_the_audit_finds_what_was_not_resampled(source, folder):
    dataset = paracosm.generate(source, 5, kinds="action", hops=0)
    for found in (paracosm.audit(dataset, folder / "tables"), paracosm.audit(source, dataset)):
        assert found.names.leak and found.keys.leak
        assert found.names.shared == (found.names.a or found.names.b) > 160
        assert found.keys.shared == (found.keys.a or found.keys.b) > len(source.query("Order")) + 160


def test_the_audit_reads_the_card_too(source):
    dataset = paracosm.generate(source, 5, resample=True, kinds="action", hops=0)
    with (Path(dataset.path) / "README.md").open("a") as card:
        card.write(code := source.query("Order")[0])
    assert paracosm.audit(dataset, source).keys.examples == [f"{code} (in README.md)"]


def test_only_the_same_request_resumes(source, tmp_path):
    asked = {"out": tmp_path / "out", "kinds": "action", "hops": 0, "universes": 1}
    paracosm.generate(source, 5, **asked)
    with pytest.raises(paracosm.ParacosmError, match="was begun with"):
        paracosm.generate(source, 5, resample=True, resume=True, **asked)
    paracosm.generate(source, 5, resample=True, overwrite=True, **asked)
    assert paracosm.generate(source, 5, resample=True, resume=True, **asked).kept == 1
    for other, resample in ((source, False), (Resampler(source).universe(0), True)):
        with pytest.raises(paracosm.ParacosmError, match="was begun with"):
            paracosm.generate(other, 5, resample=resample, resume=True, **asked)


def test_a_stream_gives_fresh_universes(source):
    task = next(paracosm.stream(source, resample=True, kinds="action", hops=0))
    assert task.solution[0].arguments["order"] in {*task.universe.query("Order")} - {*source.query("Order")}
    with pytest.raises(paracosm.ParacosmError, match="only to resample"):
        paracosm.stream(source)
    with pytest.raises(paracosm.ParacosmError, match="needs your own tables"):
        paracosm.generate(source.world, 5, resample=True)


TICKETS = """
service shop
entity Ticket:
    key code: text
    due: date
    done: bool
tool file(code: text):
    create Ticket(code=code, due=today, done=False)
intent file_one:
    given code = "TK-{draw.int(100, 299)}"
    ask "File {code}."
    solve:
        file(code)
    goal filed: any(each.code == code for each in created(Ticket))
"""
ROWS = {"Ticket": [{"code": f"TK-{n}", "due": "2024-05-01", "done": n % 2} for n in range(100, 200)]}


def test_a_task_that_makes_a_key_of_the_source_is_dropped(tmp_path):
    dataset = paracosm.generate(read(tmp_path, TICKETS, ROWS), 30, resample=True, kinds="action", hops=0)
    prompts = [task.prompt for task in dataset]
    assert len(set(prompts)) == 30 and all(prompt.startswith("File TK-2") for prompt in prompts)
    assert any("by chance" in reason for reason in dataset.described.statistics.dropped)


def test_a_refusal_and_its_twin_are_dropped_together(tmp_path):
    text = TICKETS.replace("code: text):", "code: text, desk: Desk):").replace("file(code)", "file(code, desk)")
    text = text.replace('    ask "File {code}."', '    given desk: Desk\n    ask "File {code} at {desk}."')
    text = text.replace("done=False", "done=False, desk=desk").replace(
        "    due: date", "    due: date\n    desk: Desk?"
    )
    text = text.replace("each.code == code", "each.code == code and each.desk == desk")
    text += """entity Desk:
    key name: text
    shut: bool
tool get_desk(desk: Desk):
    return desk{shut}
policy only_open "File nothing at a desk that is shut.":
    forbid file where desk.shut
"""
    source = read(tmp_path, text, ROWS | {"Desk": [{"name": f"DK-{n}", "shut": n % 2} for n in range(1000, 1020)]})
    dataset = paracosm.generate(source, 40, resample=True, kinds="action=3,refusal=1", hops=0)
    rows = {row["id"]: row for row in dataset.reader(0).tasks.to_pylist()}
    assert Counter(row["kind"] for row in rows.values()) == {"action": 30, "refusal": 10}
    assert [rows[row["twin"]]["kind"] for row in rows.values() if row["kind"] == "refusal"] == ["action"] * 10
    assert any("by chance" in reason for reason in dataset.described.statistics.dropped)
    assert paracosm.audit(dataset, source).clean
    assert not [fault for _, faults in verification.verify(dataset, 1) for fault in faults]


def test_a_rule_that_no_draw_can_keep_is_named(tmp_path):
    rule = 'invariant low(ticket: Ticket):\n    require ticket.code < "TK-200" else "Too high."\n'
    with pytest.raises(paracosm.ParacosmError, match=r"can't be resampled.*`Ticket`.*Too high.*`code`"):
        paracosm.generate(read(tmp_path, TICKETS + rule, ROWS), 5, resample=True)


def test_a_prefix_that_tells_the_kind_still_does(tmp_path):
    rows = [row | {"code": row["code"].replace("TK", "OLD" if row["done"] else "NEW")} for row in ROWS["Ticket"]]
    universe = Resampler(read(tmp_path, TICKETS, {"Ticket": rows})).universe(0)
    assert holds([universe], 't.done == t.code.startswith("OLD-") for t in Ticket')


def test_the_halves_of_an_email_address_are_replaced_where_they_stand_alone(tmp_path):
    row = {"note": "Ask Quennel: https://gorsemill.io/u/quennel.ashgrave", "copy": "ada.smith@example.com"}
    world = "entity Lead:\n    email: text\n    copy: text\n    note: text\n"
    source = read(tmp_path, world, {"Lead": [row | {"email": "quennel.ashgrave@gorsemill.io"}]})
    [(email, note)] = Resampler(source).universe(0).query("[(each.email, each.note) for each in Lead]")
    local, domain = email.split("@")
    assert note == f"Ask {local.split('.')[0].title()}: https://{domain}/u/{local}"
    assert not re.search("quennel|ashgrave|gorsemill", email)


def test_rows_that_a_description_tells_apart_stay_apart(tmp_path):
    world = (
        "entity Product:\n    key code: text\nentity Variant:\n    product: Product\n    colour: text\n    cut: text\n"
    )
    products, rng = [f"P-{n}" for n in range(100, 140)], random.Random(0)
    looks = [{"colour": colour, "cut": cut} for colour in ("red", "blue", "grey") for cut in ("slim", "wide", "long")]
    variants = [{"product": product} | look for product in products for look in rng.sample(looks, 3)]
    source = read(tmp_path, world, {"Product": [{"code": code} for code in products], "Variant": variants})
    described = Resampler(source).universe(0).query('["{v.product} {v.colour} {v.cut}" for v in Variant]')
    assert len(set(described)) == len(described) > 60


LOG = """
now = datetime("2024-05-06 14:30")
format Stamp: datetime "%d/%m/%Y %H:%M"
format Epoch: datetime "epoch milliseconds"
format Day: date "%b %d %Y"
record Ping:
    at: Stamp
    seen: Epoch
    day: Day
    level: decimal
entity Run:
    key id: int
    start: datetime
    end: Stamp?
    day: Day
    weight: decimal
    pings: list[Ping]
"""


def test_datetimes_move_in_any_format_and_decimals_keep_their_places(tmp_path):
    ping = {"at": "01/05/2024 09:15", "seen": 1_714_554_900_000, "day": "May 01 2024", "level": 0.000125}
    row = {"start": "2024-05-01T09:15:00", "end": "01/05/2024 10:45", "day": "May 01 2024", "pings": [ping]}
    source = read(tmp_path, LOG, {"Run": [row | {"id": n, "weight": n / 8} for n in range(1, 10)]})
    universe = Resampler(source).universe(0)
    assert universe.today != TODAY and holds([universe], "r.day == today - 5 for r in Run")
    assert holds([universe], "now - r.start == days(5) + minutes(315) and r.end == r.start + minutes(90) for r in Run")
    pinged = "p.at == r.start and p.seen == r.start and p.day == r.day and p.level == 0.000125"
    assert holds([universe], f"{pinged} for r in Run for p in r.pings")
    weights, before = (each.query("[r.weight for r in Run]") for each in (universe, source))
    assert weights != before == sorted(weights)


@pytest.mark.parametrize("day", ['date("2024-01-01")', 'datetime("2024-01-01 09:00").date()'])
def test_dates_stay_if_the_code_names_one(tmp_path, day):
    source = read(tmp_path, TICKETS + f"derive Ticket.is_old = self.due < {day}\n", ROWS)
    with pytest.warns(UserWarning, match="names a date"):
        assert Resampler(source).universe(0).today == TODAY


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_smallest_tables(tmp_path, count):
    universe = Resampler(read(tmp_path, TICKETS, {"Ticket": ROWS["Ticket"][:count]})).universe(0)
    assert len({*universe.query("Ticket")} - {"TK-100", "TK-101"}) == count


@pytest.mark.skipif(not SHARED, reason="PARACOSM_SHARED doesn't name the folder of conformance data")
@pytest.mark.slow
def test_retail_gives_verified_tasks_with_none_of_its_keys():
    source = paracosm.load("retail").read(Path(SHARED) / "conformance/retail/tables")
    dataset = paracosm.generate(source, 20, resample=True, universes=2, kinds="action", hops=0)
    assert not [fault for _, faults in verification.verify(dataset, 1) for fault in faults]
    assert paracosm.audit(dataset, source).clean
    text = "".join(str(pq.read_table(path).to_pydict()) for path in Path(dataset.path).rglob("*.parquet"))
    keys = {key for table in ("User", "Order", "Variant", "PaymentMethod") for key in source.query(table)}
    assert keys.isdisjoint(re.findall(r"[#\w]+", text))
    universe = dataset[0].universe.bare
    assert holds([universe], "p.amount == p.order.total and p.method.user == p.order.user for p in Payment")
    assert holds([universe], "len({v.description for v in p.variants}) == len(p.variants) for p in Product")
    assert holds([universe], "f.items == f.order.items for f in Fulfillment")
