"""Universes and episodes: transactions, forks, changes, models and schemas."""

import datetime
import pickle
import re
from decimal import Decimal

import jsonschema
import pydantic
import pytest

import paracosm
from paracosm.engine.episode import Change
from paracosm.engine.world import from_texts
from paracosm.generators.lint.disassembly import listing_of
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from tests.support.paths import PROGRAMS
from tests.support.worlds import attempt, value_of, world_of

TICKETS = """
entity Ticket:
    key code: id "T-{2}x"
    note: text
tool issue(count: int, note: text = ""):
    return [create Ticket(note=note + str(n)) for n in range(count)]
"""


@pytest.fixture(scope="module")
def universe():
    return paracosm.load(PROGRAMS / "library.world").populate()


@pytest.fixture
def episode(universe):
    return universe.start()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("lend", {"book": 100, "member": "Ada", "day": "2031-04-01"}),  # A `require` after the writes.
        ("pay", {"payer": "Ada", "payee": "Bo", "amount": 11}),  # An invariant.
        ("pay", {"payer": "Ada", "payee": "Bo", "amount": 92233720368547758}),  # An overflow.
        ("amend", {"member": "Bo", "email": "ada@example.org"}),  # A unique field.
        ("leave", {"member": "Ada"}),  # A row that is still held.
    ],
)
def test_a_refused_call_leaves_no_trace(universe, episode, name, arguments):
    assert not episode.call(name, arguments).ok
    assert episode.changes() == []
    assert episode.state() == universe.state()
    assert episode.call("overview") == universe.start().call("overview")


def test_forks_and_the_universe_are_independent(universe, episode):
    episode.call("join", {"name": "Di"})
    fork, copy = episode.fork(), pickle.loads(pickle.dumps(episode))
    fork.call("join", {"name": "Ed"})
    episode.call("leave", {"member": "Di"})
    newcomers = [each.query("list(Member)[3:]") for each in (universe, episode, fork, copy)]
    assert newcomers == [[], [], ["Di", "Ed"], ["Di"]]


def test_after_a_reset_the_same_calls_give_the_same_replies(episode):
    call = "lend", {"book": 100, "member": "Ada", "day": "2031-05-01"}
    first = episode.call(*call)
    episode.reset()
    assert episode.changes() == []
    assert first.ok and episode.call(*call) == first


def test_changes_lists_what_differs_in_the_end(episode):
    (receipt,) = episode.query("Loan.receipt")
    for name, arguments in [
        ("rename", {"book": 1, "title": "Other"}),
        ("rename", {"book": 1, "title": "Ada"}),
        ("stock", {"number": 2, "title": "Gone"}),
        ("discard", {"book": 2}),
        ("stock", {"number": 3, "title": "New"}),
        ("tag", {"member": "Bo", "tags": ["é"], "drop": "new"}),
        ("give_back", {"loan": [1, "2031-04-02"]}),
    ]:
        assert episode.call(name, arguments).ok
    book = {"number": 3, "title": "New", "cover": "soft", "fans": [], "queue": [], "blurb": None}
    loan = {"book": 1, "day": "2031-04-02", "receipt": receipt, "member": "Bo", "due": "17:00"}
    assert episode.changes() == [
        Change("updated", "Member", "Bo", {"tags": ["new"]}, {"tags": ["é"]}),
        Change("created", "Book", 3, {}, book),
        Change("deleted", "Loan", [1, "2031-04-02"], loan, {}),
    ]


def test_old_reads_the_start(episode):
    episode.call("join", {"name": "Di"})
    episode.call("amend", {"member": "Ada", "sponsor": "Di"})
    assert episode.query("(created(Member), old(len(Member)), old(Member.get('Di')))") == [["Di"], 3, None]
    assert episode.query("[m for m in old(Member) if m.sponsor != None and old(m.sponsor) == None]") == ["Ada"]


@pytest.mark.parametrize("field", ["credit", "name", "notes", "sponsored"])
def test_a_new_row_has_no_past(episode, field):
    episode.call("join", {"name": "Di"})
    for each in (episode, pickle.loads(pickle.dumps(episode))):
        with pytest.raises(WorldError, match="didn't exist at the start"):
            each.query(f"[old(m.{field}) for m in created(Member)]")


def test_the_journal_grows_and_ids_widen():
    episode = world_of(TICKETS).populate().start()
    codes = [
        code for count in (1, 9, 990) for code in value_of(episode.call("issue", {"count": count, "note": "é" * 99}))
    ]
    assert len(set(codes)) == 1000
    assert [len(code) for code in codes] == [5] * 45 + [6] * 405 + [7] * 550
    assert episode.fork().query(f"Ticket['{codes[-1]}'].note") == "é" * 99 + "989"
    assert [change.row for change in episode.changes()] == codes


def test_generated_ids_never_change():
    """Stored solutions name the ids that their own calls make."""
    episode = world_of(TICKETS).populate(seed=1).start()
    assert value_of(episode.call("issue", {"count": 4})) == ["T-68x", "T-81x", "T-48x", "T-99x"]


def test_a_seed_gives_one_universe():
    first, again, other = (paracosm.load("harbour").populate(seed, size=20).query("Ship.name") for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while True:\n    pass", "ran out of fuel"),
        ("return sum(1 for _ in range(9223372036854775807))", "ran out of fuel"),
        ('while True:\n    create Ticket(note="")', "ran out of fuel"),
    ],
)
def test_an_endless_loop_is_stopped(body, reason):
    result = attempt(body, TICKETS)
    assert not result.ok and reason in result.text


def test_state_is_typed(universe):
    state = universe.state()
    celik, (loan,) = state["Member"][2], state["Loan"]
    assert (celik.sponsor, celik.credit, celik.notes[0].by) == ("Bo", Decimal("10.00"), "Ada")
    assert (loan.book, loan.day, loan.due) == (1, datetime.date(2031, 4, 2), datetime.time(17))
    with pytest.raises(pydantic.ValidationError):
        universe.world.models["Book"].model_validate(state["Book"][0].model_dump() | {"cover": "limp"})


def test_schemas_are_valid(universe):
    for tool in [*universe.world.tools, *paracosm.load("harbour").tools]:
        jsonschema.Draft202012Validator.check_schema(tool["parameters"])
        assert set(tool["parameters"]["required"]) <= set(tool["parameters"]["properties"])


@pytest.mark.parametrize(
    ("name", "arguments", "fits"),
    [
        ("stock", {"number": 5, "title": "a", "cover": "hard cover", "blurb": {"line": "", "stars": 1}}, True),
        ("stock", {"number": 5, "title": "a"}, True),
        ("stock", {"number": 5, "title": "a", "cover": "hard"}, False),
        ("stock", {"number": 5.5, "title": "a"}, False),
        ("stock", {"number": 5}, False),
        ("stock", {"number": 5, "title": "a", "more": 1}, False),
        ("give_back", {"loan": [1, "2031-04-02"]}, True),
        ("give_back", {"loan": [1]}, False),
        ("set_fans", {"book": 1, "fans": ["Bo", "Bo"]}, True),
    ],
)
def test_a_schema_allows_what_a_call_does(universe, episode, name, arguments, fits):
    (schema,) = (tool["parameters"] for tool in universe.world.tools if tool["name"] == name)
    assert jsonschema.Draft202012Validator(schema).is_valid(arguments) == episode.call(name, arguments).ok == fits


def test_the_disassembler_names_columns_and_routines(universe):
    for tool in universe.world.program.tools:
        assert "RETURN" in listing_of(universe.world, tool)
    assert re.search(r"STORE .*Member\.credit", listing_of(universe.world, "pay"))
    with pytest.raises(ParacosmError, match="did you mean `pay`"):
        listing_of(universe.world, "pya")


def test_services_that_share_names_are_qualified():
    shop = "entity Item:\n    key n: int\ndata d:\n    create Item(n={})\ntool items(): return Item\n"
    world = from_texts({"east": shop.format(1) + "tool only_here(): pass", "west": shop.format(2)}, ["east", "west"])
    assert [tool["name"] for tool in world.tools] == ["east_items", "only_here", "west_items"]
    episode = world.populate().start()
    assert [value_of(episode.call(name)) for name in ("east_items", "west_items")] == [[1], [2]]
    assert episode.query("west_Item") == [2]
