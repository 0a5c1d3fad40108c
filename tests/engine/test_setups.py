import json
import pickle
import random
from contextlib import suppress

import pytest

import paracosm
from paracosm.engine.datafiles.arrow_tables import from_tables, to_tables
from paracosm.engine.routines.definitions import Fault, routine
from paracosm.engine.routines.intrinsics import fail, seed_random
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import run
from paracosm.engine.setups import drop_setup, end_setup, write_setup, written_by
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import from_texts
from paracosm.grammar.checker.setups import require_plantable
from paracosm.grammar.program import Function

SOURCE = """
entity Owner:
    key name: text
    seat: int unique

entity Pet:
    key id: id "P-{4}"
    owner: Owner
        inverse pets
    price: money
    likes: list[Owner] = []
        inverse fans
    friend: Pet? = None

entity Town:
    key name: text
    motto: text

article Town:
    "Its motto is {self.motto}."

invariant priced(pet: Pet):
    require pet.price >= 0 else "A price can't be negative."

data owners:
    for seat in range(3):
        create Pet(owner=create Owner(name="owner {seat}", seat=seat), price=1)

data planting:
    if size == 1:
        a = Owner["owner 0"]
        b = Owner["owner 1"]
        a.seat = 9
        b.seat = 0
        a.seat = 1
        early = create Pet(owner=a, price=2.50, likes=[b, a])
        early.friend = create Pet(owner=create Owner(name="Zoë \\"new\\"", seat=7), price=3)

data crowd:
    if size == 1:
        for seat in range(300):
            create Owner(name=invent.person(), seat=100 + seat)

data in_debt:
    if size == 2:
        create Pet(owner=Owner["owner 0"], price=-1)

data removal:
    if size == 2:
        delete draw.one(Pet)

data rewording:
    if size == 2:
        draw.one(Town).motto = "new"

data founding:
    if size == 2:
        create Town(name="new", motto="")

tool sell(pet: Pet, owner: Owner):
    "Sell a pet."
    pet.owner = owner

tool breed(owner: Owner):
    "Breed a pet."
    return create Pet(owner=owner, price=0).id

tool lose(pet: Pet):
    "Lose a pet."
    delete pet
"""
NEW = 'Zoë "new"'


@pytest.fixture(scope="module")
def world():
    return from_texts({"pets": SOURCE}, ["pets"])


def data(world, name):
    return next(each for each in world.program.data if each.name.endswith(name))


@routine
def plant(function: Function) -> None:
    seed_random(1)
    run(function)
    end_setup()


@routine
def plant_and_fail(function: Function) -> None:
    plant(function)
    fail(Status.EMPTY)


@routine
def try_to_extend(function: Function) -> None:
    with suppress(Fault):
        plant_and_fail(function)


@routine
def drop() -> None:
    drop_setup()


def planted(world, *names, size=1):
    """An episode with these blocks as its setup. They write nothing at size 0."""
    universe = world.populate(size=0)
    universe.store.header.size = size
    episode = universe.start()
    for name in names:
        episode._journal.run(world.code, routine_for(world.code, plant, data(world, name)))
    return episode


def setup_of(episode, entities=None):
    code = episode.universe.world.code
    return episode._journal.output(code, routine_for(code, write_setup, entities)).decode()


@pytest.fixture(scope="module")
def universe(world):
    episode = planted(world, "planting")
    return episode.universe.with_setup(setup_of(episode))


def test_a_setup_is_written_by_name_and_number(world, universe):
    setup = json.loads(universe.setup)
    assert list(setup) == ["Owner.seat", "Owner", "Pet"]
    assert setup["Owner.seat"] == [[1, 1], [2, 0]]
    assert setup["Owner"] == [{"name": NEW, "seat": 7}]
    assert setup["Pet"][0] | {"id": ""} == {"id": "", "owner": 1, "price": 2.5, "likes": [2, 1], "friend": 5}
    assert setup_of(planted(world, "planting"), written_by(data(world, "planting"))) == universe.setup
    assert setup_of(planted(world)) == "{}"


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_episode_starts_after_its_setup(world, universe, is_stored):
    episode = universe.start() if is_stored else planted(world, "planting")
    start = episode.state()
    assert start == universe.state() != universe.bare.state()
    assert episode.changes() == [] == episode.query("created(Pet)")
    assert episode.query("[old(len(each.fans)) for each in Owner]") == [1, 1, 0, 0]
    pet = start["Pet"][3].id
    assert episode.call("sell", {"pet": pet, "owner": NEW}).ok
    born = json.loads(episode.call("breed", {"owner": NEW}).text)
    assert episode.query("created(Pet)") == [born]
    assert episode.query("old([len(each.pets) for each in Owner])") == [2, 1, 1, 1]
    assert episode.query("[len(each.pets) for each in Owner]") == [1, 1, 1, 3]
    with pytest.raises(paracosm.WorldError, match="didn't exist at the start"):
        episode.query("[old(each.price) for each in Pet]")
    changed, created = episode.changes()
    assert (changed.action, changed.before, changed.after) == ("updated", {"owner": "owner 0"}, {"owner": NEW})
    assert (created.action, created.row) == ("created", born)
    assert setup_of(episode) == universe.setup
    assert episode.call("sell", {"pet": pet, "owner": "owner 0"}).ok
    assert [change.action for change in episode.changes()] == ["created"]
    assert episode.call("lose", {"pet": pet}).ok
    assert [change.action for change in episode.fork().changes()] == ["deleted", "created"]
    episode.reset()
    assert episode.call("breed", {"owner": NEW}).text == json.dumps(born)
    assert episode.state()["Owner"] == start["Owner"]
    assert episode.state()["Pet"][:-1] == start["Pet"]


def test_a_setup_is_extended_rolled_back_and_dropped(world, universe):
    episode = planted(world, "planting")
    episode._journal.run(world.code, routine_for(world.code, try_to_extend, data(world, "crowd")))
    assert setup_of(episode) == universe.setup
    assert episode.query("old(len(Owner))") == 4
    episode._journal.run(world.code, routine_for(world.code, plant, data(world, "crowd")))
    assert episode.query("old(len(Owner))") == 304  # So no invented name came twice.
    episode._journal.run(world.code, routine_for(world.code, drop))
    assert episode.state() == universe.bare.state()
    assert episode.query("old(len(Owner))") == 3


def test_copies_of_a_universe_hold_its_setup(world, universe, tmp_path):
    universe.write(tmp_path / "tables")
    copies = [
        pickle.loads(pickle.dumps(universe)),
        pickle.loads(pickle.dumps(universe.start())),
        world.read(tmp_path / "tables"),
        from_tables(world, to_tables([universe]), world.facts(0, 0)),
    ]
    assert all(copy.state() == universe.state() for copy in copies)
    assert "4 Owner" in repr(universe)
    assert universe.store is universe.bare.store


@pytest.mark.parametrize(("name", "problem"), [("in_debt", "can't be negative"), ("removal", "deleted a row")])
def test_a_wrong_setup_is_not_written(world, name, problem):
    with pytest.raises(Failure) as raised:
        setup_of(planted(world, name, size=2))
    assert problem in raised.value.message


@pytest.mark.parametrize(
    ("name", "problem"), [("removal", "can't delete"), ("rewording", "Town.motto"), ("founding", "create Town")]
)
def test_what_a_setup_may_not_do(world, name, problem):
    require_plantable(data(world, "planting"))
    with pytest.raises(paracosm.WorldError, match=problem):
        require_plantable(data(world, name))


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "[" * 100_000,
        '{"Owner":3}',
        '{"Cat":[]}',
        '{"Town":[{"name":"a","motto":"b"}]}',
        '{"Owner.name":[[1,"a"]]}',
        '{"Owner.seat":[[1,5],[1,6]]}',
        '{"Owner.seat":[[4,5]],"Owner":[{"name":"a","seat":8}]}',
        '{"Owner.seat":[[1,2]]}',
        '{"Owner":[{"name":"owner 0","seat":8}]}',
        '{"Owner":[{"name":"\ud800","seat":8}]}',
        '{"Owner":[{"name":"a","seat":8}],"Owner":[]}',
        '{"Pet.owner":[[1,4]]}',
        '{"Pet.price":[[1,-1]]}',
        '{"Pet":[{"id":"P-1"}]}',
    ],
    ids=lambda text: ascii(text[:50]),
)
def test_a_damaged_setup_is_refused(universe, text):
    with pytest.raises(paracosm.ParacosmError, match="the setup is damaged"):
        universe.with_setup(text)


def test_an_edited_setup_is_refused_or_whole(universe):
    rng, read = random.Random(0), 0
    for _ in range(600):
        at = rng.randrange(len(universe.setup))
        text = universe.setup[:at] + rng.choice(['"', ",", "", *"0123459[]{}"]) + universe.setup[at + 1 :]
        with suppress(paracosm.ParacosmError):
            edited = universe.with_setup(text)
            read += 1
            assert edited.query("sum(len(each.pets) for each in Owner) == len(Pet)")
    assert 0 < read < 600
