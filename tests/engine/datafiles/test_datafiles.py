"""Reading and writing whole universes as tables."""

import csv
import datetime
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import paracosm
from paracosm.engine.world import from_texts

FORMATS = ["csv", "jsonl", "parquet"]
SHOP = """
enum Mood: calm, low "-1 or so", blank ""

record Spot:
    label: text?
    cost: money
    days: list[date]
    seat: Seat?

entity Thing:
    key name: text
    note: text
    motto: text = "none"
    extra: text?
    count: int? = 3
    price: money
    ok: bool
    day: date
    at: time
    mood: Mood?
    tags: list[text?]
    maybe: list[int]?
    spot: Spot?
    seat: Seat?
    scrap: Scrap?
    friends: set[Thing]
        inverse fans

entity Seat:
    key thing: Thing
    key day: date

entity Scrap:
    word: text?
"""


def world_of(text):
    return from_texts({"test": 'service test "A test."\n' + text}, ["test"])


def save(folder, **tables):
    for name, rows in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def rows_of(universe, entity):
    return [row.model_dump() for row in universe.state()[entity]]


awkward = ["", " ", "'", "''", "=1+1", "'=x", "-", "@a", "007", "'7", "1.23E+11", "Total", 'a,"b";\r\n', "null", "\0"]
texts = st.sampled_from([*awkward, "NULL", "NA", "Sum", "(1 row)", "a ", "1e+05"]) | st.text(max_size=6)
ints = st.integers(-(2**63) + 1, 2**63 - 1)
amounts = ints.map(lambda cents: Decimal(cents).scaleb(-2))


@st.composite
def shops(draw):
    names = draw(st.lists(texts, min_size=1, max_size=3, unique=True))
    seats = draw(st.lists(st.tuples(st.sampled_from(names), st.dates()), min_size=1, max_size=2, unique=True))
    scraps = draw(st.lists(st.none() | texts, min_size=1, max_size=2))
    seat = st.none() | st.sampled_from(seats)
    spot = {"label": st.none() | texts, "cost": amounts, "days": st.lists(st.dates(), max_size=2), "seat": seat}
    fields = {
        "note": texts,
        "motto": texts,
        "extra": st.none() | texts,
        "count": st.none() | ints,
        "price": amounts,
        "ok": st.booleans(),
        "day": st.dates(),
        "at": st.builds(datetime.time, st.integers(0, 23), st.integers(0, 59)),
        "mood": st.sampled_from([None, "calm", "-1 or so", ""]),
        "tags": st.lists(st.none() | texts, max_size=2),
        "maybe": st.none() | st.lists(ints, max_size=2),
        "spot": st.none() | st.fixed_dictionaries(spot),
        "seat": seat,
        "scrap": st.none() | st.integers(1, len(scraps)),
        "friends": st.sets(st.sampled_from(names)).map(lambda chosen: [name for name in names if name in chosen]),
    }
    return {
        "Thing": [{"name": name} | draw(st.fixed_dictionaries(fields)) for name in names],
        "Seat": [{"thing": thing, "day": day} for thing, day in seats],
        "Scrap": [{"word": word} for word in scraps],
    }


@seed(1)
@settings(max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(tables=shops())
def test_every_value_survives_every_format(tmp_path_factory, tables):
    world, folder = world_of(SHOP), tmp_path_factory.mktemp("shop")
    save(folder, **json.loads(json.dumps(tables, default=str)))
    universe = world.read(folder)
    for format in FORMATS:
        universe.write(folder / format, format)
        universe = world.read(folder / format)
        assert {name: rows_of(universe, name) for name in tables} == tables


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [0, 20])
def test_facts_and_rows_come_back(tmp_path, format, size):
    world = world_of(
        'entity Pet:\n    key tag: id "{4}"\n    name: text\n'
        "data pets:\n    for _ in range(size):\n        create Pet(name=invent.person())\n"
        'tool add():\n    "Add."\n    return create Pet(name="new")\n'
    )
    universe = world.populate(7, size)
    universe.write(tmp_path, format)
    back = world.read(tmp_path, seed=99)
    assert (back.state(), back.today, back.query("size")) == (universe.state(), universe.today, size)
    assert back.start().call("add", {}) == universe.start().call("add", {})


@pytest.mark.parametrize("format", FORMATS)
def test_deleted_rows_are_left_out_and_references_stay_right(tmp_path, format):
    world = world_of(
        "entity Note:\n    says_: text\nentity Board:\n    key name: text\n    notes: list[Note]\n"
        'data all:\n    a = create Note(says_="a")\n    b = create Note(says_="b")\n    c = create Note(says_="c")\n'
        '    create Board(name="x", notes=[c, b])\n    delete a\n'
    )
    world.populate().write(tmp_path, format)
    back = world.read(tmp_path)
    assert back.query("[n.says_ for n in Note]") == ["b", "c"]
    assert back.query('[n.says_ for n in Board["x"].notes]') == ["c", "b"]


def test_missing_fields_take_their_defaults(tmp_path):
    world = world_of(
        "entity Item:\n    key n: int\n    price: money = -2\n    due: date = today + 1\n    left: int? = 3\n"
        '    tags: list[text] = ["new"]\n    parts: set[Item]\n    note: text?\n'
    )
    (tmp_path / "universe.json").write_text('{"today": "0931-04-02"}')
    first, second = rows_of(world.read(save(tmp_path, item=[{"n": 1}, {"n": 2, "left": None, "parts": [1]}])), "Item")
    due = datetime.date(931, 4, 3)
    assert first == {"n": 1, "price": -2, "due": due, "left": 3, "tags": ["new"], "parts": [], "note": None}
    assert (second["left"], second["parts"]) == (None, [1])


def test_without_settings_the_seed_gives_today(tmp_path):
    world = world_of("entity LineItem:\n    n: int\n")
    (tmp_path / "line_item.JSONL").write_text("")
    (tmp_path / "notes.csv").write_text("unrelated")
    assert world.read(tmp_path, seed=5).today == world.populate(5).today != world.read(tmp_path).today


def test_written_text_is_never_a_formula(tmp_path):
    world, words = world_of("entity Word:\n    word: text\n"), ["=1+1", "+1", "-1", "@a", "\t=1", "007", "word", "'t"]
    world.read(save(tmp_path, Word=[{"word": word} for word in words])).write(tmp_path / "out", "csv")
    with (tmp_path / "out/Word.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)][1:] == ["'=1+1", "'+1", "'-1", "'@a", "'\t=1", "'007", "word", "'t"]
    assert world.read(tmp_path / "out").query("[w.word for w in Word]") == words


def test_write_overwrites_only_when_asked(tmp_path):
    world = world_of("entity Word:\n    word: text\n")
    universe = world.populate()
    save(tmp_path, Word=[{"word": "mine"}])
    with pytest.raises(paracosm.ParacosmError, match=r"Word\.jsonl already exists"):
        universe.write(tmp_path)
    with pytest.raises(paracosm.ParacosmError, match="second table for Word"):
        universe.write(tmp_path, "csv", overwrite=True)
    with pytest.raises(paracosm.ParacosmError, match="didn't write it"):
        universe.write(tmp_path, overwrite=True)
    with pytest.raises(paracosm.ParacosmError, match='no format "xlsx"'):
        universe.write(tmp_path, "xlsx")
    assert world.read(tmp_path).query("[w.word for w in Word]") == ["mine"]
    world.read(tmp_path).write(out := tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    universe.write(out, overwrite=True)
    assert world.read(out).query("len(Word)") == 0
    assert {path.name for path in out.iterdir()} == {".checksums.json", "Word.jsonl", "notes.txt", "universe.json"}


def test_parquet_from_other_programs(tmp_path):
    world = world_of("entity Sale:\n    n: int?\n    price: money\n    day: date\n    kind: text\n")
    columns = {
        "n": [2.0, float("nan")],
        "Price": pa.array([12.34, 0.1], pa.float32()),
        "day": pa.array([datetime.datetime(2031, 4, 2)] * 2, pa.timestamp("ns")),
        "kind": pa.array(["a", "a"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "Sale.parquet")
    assert world.read(tmp_path).query("[[s.n, s.price] for s in Sale]") == [[2, 12.34], [None, 0.1]]
    assert world.read(tmp_path).query("{s.day for s in Sale}") == ["2031-04-02"]
    pq.write_table(pa.table(columns | {"day": pa.array([0, 2**30], pa.date32())}), tmp_path / "Sale.parquet")
    with pytest.raises(paracosm.ParacosmError, match=r"row 2, column `day`.*out of range"):
        world.read(tmp_path)
    content = (tmp_path / "Sale.parquet").read_bytes()
    for damaged in (content[:-20], content[:4] + bytes(60) + content[64:]):
        (tmp_path / "Sale.parquet").write_bytes(damaged)
        with pytest.raises(paracosm.ParacosmError, match=r"Sale\.parquet: it is damaged"):
            world.read(tmp_path)
