"""The almanac world: its data, its articles, and questions of every form."""

import re
import subprocess
import sys
from collections import Counter

import pytest

import paracosm

ENTITIES = ("Region", "Town", "Person", "Institution", "Work", "Event")
ASIDE_LINKS = ("settled_in", "likened_to", "summer_venue", "once_lent_to", "losing_bidder")  # Stated at one end.
FORMS = ("chain", "described", "list", "attribute", "count", "comparison", "superlative", "constraint", "none")


@pytest.fixture(scope="module")
def world():
    return paracosm.load("almanac")


@pytest.fixture(scope="module")
def universe(world):
    return world.populate(seed=2, size=1000)


@pytest.fixture(scope="module")
def dataset(world, tmp_path_factory):
    out = tmp_path_factory.mktemp("almanac")
    return paracosm.generate(world, 500, out=out, kinds="question", hops="1-10", seed=1, workers=1)


@pytest.mark.parametrize("size", [0, 200, 20_000])  # The last needs more words than the lexicon has.
def test_titles_are_unique_across_entities_and_have_no_commas(world, size):
    titles = [title.casefold() for title, _ in world.populate(size=size).articles()]
    assert 0.9 * size <= len(set(titles)) == len(titles) <= 1.2 * size + 60
    assert [title for title in titles if "," in title or " and " in title] == []


@pytest.mark.parametrize(
    "rule",
    [
        "p.birthplace.founded < p.born for p in Person",
        "p.teacher.born + 18 * 365 < p.born for p in Person if p.teacher != None",
        "p.school.founded < p.born + 18 * 365 for p in Person if p.school != None",
        "i.founder.born + 18 * 365 < i.founded < today and i.seat.founded < i.founded for i in Institution",
        "w.maker.born + 18 * 365 < w.completed < today for w in Work",
        "w.inspiration.completed < w.completed for w in Work if w.inspiration != None",
        "max(e.centrepiece.completed, e.organiser.founded) < e.opened <= today for e in Event",
        "p.born + 18 * 365 < e.opened < p.born + 80 * 365 for e in Event for p in e.speakers",
        "r.capital.region == r for r in Region",
    ],
)
def test_the_data_is_plausible(universe, rule):
    assert universe.query(f"{{{rule}}}") == [True]


def test_every_phrasing_states_its_facts_and_every_link_is_stated_at_both_ends(universe):
    articles = dict(universe.articles())
    for entity in ENTITIES:
        for row in universe.query(
            f"[row{{{', '.join(universe.world.models[entity].model_fields)}}} for row in {entity}]"
        ):
            for field, value in row.items():
                for item in value if isinstance(value, list) else [value] * (value is not None):
                    assert (f"{item:.2f}" if isinstance(item, float) else str(item)) in articles[row["name"]]
                    assert item not in articles or field in ASIDE_LINKS or row["name"] in articles[item]


@pytest.mark.parametrize(
    ("entity", "aside", "answer"),
    [
        ("Town", "great_fire", "founded"),
        ("Person", "settled_in", "birthplace"),
        ("Person", "likened_to", "teacher"),
        ("Person", "debut", "born"),
        ("Institution", "summer_venue", "seat"),
        ("Institution", "library_opened", "founded"),
        ("Work", "once_lent_to", "owner"),
        ("Work", "begun", "completed"),
        ("Event", "losing_bidder", "host"),
        ("Event", "closed", "opened"),
    ],
)
def test_most_answers_stand_beside_another_value_of_their_type(universe, entity, aside, answer):
    differ = universe.query(f"[row.{aside} != row.{answer} for row in {entity} if row.{aside} != None]")
    assert all(differ) and len(differ) > 0.4 * universe.query(f"len({entity})")


@pytest.mark.parametrize("entity", ENTITIES)
def test_articles_open_in_several_ways(universe, entity):
    titles = sorted((title for title, _ in universe.articles()), key=len, reverse=True)
    names = re.compile("|".join(map(re.escape, titles)))
    texts = universe.query(f"[row.article for row in {entity}]")
    openings = Counter(" ".join(names.sub("X", text).split()[:5]).partition(" (")[0] for text in texts)
    assert max(openings.values()) < 0.75 * len(texts)


def test_questions_have_every_form_and_length(dataset):
    assert {task.intent.partition("__")[0] for task in dataset} == set(FORMS)
    assert {task.hops for task in dataset} == set(range(1, 11))


def test_the_dataset_verifies(dataset):
    done = subprocess.run([sys.executable, "-m", "paracosm", "verify", dataset.path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
