"""The `article` declaration, what an author is told about a faulty one, and the tool `read`."""

import pytest

import paracosm
from paracosm.engine.search import corpus
from tests.support.worlds import mistakes, value_of, world_of

SHIPS = """\
entity Ship:
    key name: text
    length: int
        says "the length of {}"
    tender: Ship?
        says "the tender of {}"
        inverse served says "the [ship|ships] served by {}"

data fleet:
    skiff = create Ship(name="Skiff", length=4)
    for at in range(size):
        create Ship(name="No {at}", length=10 + at, tender=skiff)

"""
ARTICLE = """\
article Ship:
    "{self} is {self.length} m long."
    if self.tender != None:
        "Its tender is {self.tender}."
    else:
        "It has no tender."
    for ship in self.served:
        "It serves {ship}."

"""
SKIFF = "Skiff is 4 m long. It has no tender. It serves No 0. It serves No 1."


def fleet(source=ARTICLE, **options):
    return world_of(SHIPS + source).populate(**{"size": 2, **options})


def texts(universe):
    return universe.query("[ship.article for ship in Ship]")


def test_sentences_follow_conditions_and_loops():
    assert texts(fleet())[:2] == [SKIFF, "No 0 is 10 m long. Its tender is Skiff."]


def test_an_article_may_have_variables_and_may_be_empty():
    source = 'article Ship:\n    n = len(self.served)\n    if n:\n        "It serves {n} [ship|ships]."\n'
    assert texts(fleet(source)) == ["It serves 2 ships.", "", ""]


def test_phrasings_are_picked_for_each_row_and_sentence_and_depend_on_the_seed():
    source = 'article Ship:\n    "a" | "b" | "c"\n    (\n        "x"\n        | "y"\n    )\n'
    picked = texts(fleet(source, size=100))
    assert set(picked) == {f"{first} {second}" for first in "abc" for second in "xy"}
    assert picked == texts(fleet(source, size=100))
    assert picked != texts(fleet(source, size=100, seed=1))


def test_a_row_keeps_its_phrasing_in_an_episode():
    universe = fleet('article Ship:\n    "a" | "b" | "c"\n', size=20)
    episode = universe.start()
    assert [value_of(episode.call("read", {"title": f"No {at}"})) for at in range(20)] == texts(universe)[1:]


def test_only_a_world_with_articles_has_their_tools():
    assert [tool["name"] for tool in fleet().world.tools] == ["search", "read"]
    assert not fleet("").world.tools


@pytest.mark.parametrize("title", ["Skiff", "skiff", "SKIFF"])
def test_read_ignores_letter_case(title):
    assert value_of(fleet().start().call("read", {"title": title})) == SKIFF


def test_read_prefers_the_exact_title():
    episode = fleet(ARTICLE + 'data more:\n    create Ship(name="SKIFF", length=9)\n').start()
    assert value_of(episode.call("read", {"title": "SKIFF"})).startswith("SKIFF is 9 m")
    assert value_of(episode.call("read", {"title": "Skiff"})) == SKIFF


@pytest.mark.parametrize("title", ["Ark", "", "No"])
def test_read_refuses_an_unknown_title(title):
    result = fleet().start().call("read", {"title": title})
    assert (result.ok, result.text) == (False, f"There is no article called {title}. Try search.")


def test_read_shows_an_episodes_own_changes():
    universe = fleet(ARTICLE + "tool stretch(ship: Ship):\n    ship.length += 1\n")
    episode = universe.start()
    assert episode.call("stretch", {"ship": "Skiff"}).ok
    assert value_of(episode.call("read", {"title": "Skiff"})).startswith("Skiff is 5 m")
    assert value_of(universe.start().call("read", {"title": "Skiff"})) == SKIFF


def test_read_covers_every_entity_with_an_article():
    ports = (
        'entity Port:\n    key code: text\narticle Port:\n    "A port."\ndata ports:\n    create Port(code="Hythe")\n'
    )
    episode = fleet(ARTICLE + ports).start()
    assert [value_of(episode.call("read", {"title": title})) for title in ("Skiff", "hythe")] == [SKIFF, "A port."]


def test_a_worlds_own_read_keeps_its_name():
    episode = fleet(ARTICLE + "tool read():\n    return 7\n").start()
    assert value_of(episode.call("read")) == 7
    assert value_of(episode.call("articles_read", {"title": "Skiff"})) == SKIFF


def test_an_article_can_be_added_to_another_services_entity():
    universe = world_of("use ships\n" + ARTICLE, ships=SHIPS).populate(size=2)
    assert texts(universe)[0] == SKIFF


def test_questions_ask_only_what_articles_state():
    world = world_of(SHIPS + 'article Ship:\n    if self.tender:\n        "Its tender is {self.tender}."\n')
    prompts = [task.prompt for task in paracosm.generate(world, 30, kinds="question", hops=1, workers=1)]
    assert any("tender" in prompt for prompt in prompts)
    assert not any("length" in prompt for prompt in prompts)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('article Shop:\n    "x"\n', "Shop"),
        ('article Ship:\n    "{self.lenght}"\n', "Ship has no field `lenght`"),
        ('article Ship:\n    return "x"\n', "an article returns nothing"),
        ('article Ship:\n    self.length = 1\n    "x"\n', "an article"),
        ('article Ship:\n    "{draw.int(1, 2)}"\n', "an article"),
        ('article Ship:\n    "{self.article}"\n', "itself"),
        ('article Ship:\n    "x"\narticle Ship:\n    "y"\n', "already"),
        ('entity Dock:\n    key number: int\narticle Dock:\n    "x"\n', "Dock needs one of text"),
        ('entity Dock:\n    depth: int\narticle Dock:\n    "x"\n', "Dock needs one of text"),
        ('tool edit(ship: Ship):\n    ship.article = "x"\n' + ARTICLE, "can't be assigned"),
    ],
)
def test_a_faulty_article_is_explained(source, message):
    (mistake,) = mistakes(SHIPS + source)
    assert message in mistake.message
    assert mistake.as_json()["file"] == "test.world"


def test_an_article_that_cant_be_written_stops_generation_and_is_tried_once_by_search(monkeypatch):
    text = paracosm.load("almanac").texts["almanac"].replace("if self.showings:", "if 1 // len(self.showings):", 1)
    world, builds = world_of(text), []
    with pytest.raises(paracosm.WorldError, match="an article can't be written"):
        paracosm.generate(world, 10, size=60)
    chunks, episode = corpus.chunks, world.populate(size=60).start()

    def counted(code, store, with_text=True):
        builds.append(with_text)
        return chunks(code, store, with_text)

    monkeypatch.setattr(corpus, "chunks", counted)
    replies = [episode.call("search", {"query": "no such title"}) for _ in range(3)]
    assert all("an article can't be written" in reply.text for reply in replies) and builds.count(True) == 1
