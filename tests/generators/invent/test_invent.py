"""`paracosm invent`, on small seeded samples."""

import re
import sys
from importlib.resources import files

import pytest

import paracosm
from paracosm import cli
from paracosm.engine.plan import Kind
from paracosm.generators.invent.inventor import MAX_SERVICES, Recipe, invent
from paracosm.generators.invent.render import render
from paracosm.generators.invent.spec_sampler import MECHANISMS, draw_plan
from paracosm.generators.invent.vocabulary import brand_of, words
from paracosm.generators.lint import intent_trials, world_check
from paracosm.generators.quota import Quota
from paracosm.generators.rng import Rng
from tests.support.paths import ROOT
from tests.support.worlds import files as contents

sys.path.append(str(ROOT / "benchmarks"))

from structure import outline_of, structure_of

RECIPE = Recipe(services=100, seed=1)


@pytest.fixture(scope="module")
def hundred(tmp_path_factory):
    return invent(100, tmp_path_factory.mktemp("invented"), seed=1)


def count(word, text):
    return len(re.findall(rf"^{word} ", text, re.M))


def first_with(mechanism, skip=0):
    """The position of a service in which the mechanism has an action and a policy."""
    plans = map(RECIPE.plan, range(100))
    return [at for at, plan in enumerate(plans) for m in plan.mechanisms if m.name == mechanism and m.policies][skip]


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_mechanism_checks_cleanly(hundred, mechanism):
    findings = world_check.check(paracosm.load(hundred[first_with(mechanism)]))
    assert [each.render() for each in findings.diagnostics] == []


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_each_mechanism_gives_a_reaction_and_a_silence(mechanism, tmp_path):
    plan = draw_plan(1, 0, 2, 6, "themed")
    plan.mechanisms[0].name = mechanism
    (tmp_path / "one.world").write_text(render(plan, Rng("wording")))
    world = paracosm.load(tmp_path / "one.world")
    intents = [intent for intent in world.program.intents.values() if intent.events]
    found = intent_trials.try_intents(intent_trials.trial_universes(world, 60), [0], intents, intent_trials.THOROUGH)
    assert [intent.events[0].kind for intent in found.able[Quota(Kind.ACTION, 0)]] == ["reaction", "silence"]


def test_every_service_has_atoms_to_recombine(hundred):
    texts = [path.read_text() for path in hundred]
    assert sorted(hundred[0].parent.iterdir()) == sorted(set(hundred))
    assert {count("policy", text) for text in texts} == {2, 3, 4}
    assert {count("intent", text) - count("    event", text) for text in texts} == {5, 6, 7, 8, 9}
    assert {(count("    event reaction", text), count("    event silence", text)) for text in texts} == {(1, 1)}
    assert {count("data", text) for text in texts} == {2, 3}
    assert all(count("example", text) and " withheld " in text and "    answer " in text for text in texts)
    assert sum(count("tool", text) for text in texts) >= 1250


def test_a_service_checks_without_its_optional_data_and_policies(hundred, tmp_path):
    text = hundred[0].read_text()
    bare = re.sub(r"# Optional data.*?(?=# Rules)|^policy [^\n]*\n[^\n]*\n", "", text, flags=re.S | re.M)
    assert (count("data", bare), count("policy", bare)) == (1, 0)
    (tmp_path / hundred[0].name).write_text(bare)
    assert world_check.check(paracosm.load(tmp_path / hundred[0].name)).diagnostics == []


def test_a_policy_states_the_limit_that_it_scores(hundred):
    signs = {"over": ">", "more than": ">", "at least": ">=", "under": "<", "at most": "<="}
    pattern = rf'^policy \w+ ".*\b({"|".join(signs)}) ([0-9.]*[0-9]).*":\n(.*)'
    limits = [found for path in hundred for found in re.findall(pattern, path.read_text(), re.M)]
    assert {phrase for phrase, _, _ in limits} == set(signs)
    for phrase, number, rule in limits:
        assert re.search(rf" {signs[phrase]} (today \+ )?{number}$", rule), (phrase, number, rule)


def actions_of(paths, mechanism, slot):
    """The first such mechanism that has this intent, and some actions of its service."""
    at, found = next(
        (at, m) for at in range(100) for m in RECIPE.plan(at).mechanisms if m.name == mechanism and slot in m.intents
    )
    return found, list(paracosm.generate(paths[at], 120, kinds="action", workers=1))


@pytest.mark.parametrize("slot", [1, 2, 3])
def test_buying_goods_and_using_them_up_does_not_score(hundred, slot):
    stock, tasks = actions_of(hundred, "stock", slot)
    task = next(each for each in tasks if each.intent.endswith(("_usage", "_delivery", "_rebalancing")[slot - 1]))
    episode = task.start()
    for call in task.solution[:-1]:
        episode.call(call.name, call.arguments)
    assert episode.score().reward == 1

    row = next(iter(task.solution[-2].arguments.values()))
    pack_size = episode.query(f'{stock.record.type}["{row}"].pack_size')
    for opening, number in [("Put new packs", 1), ("Take units out", pack_size)]:
        tool = next(each for each in task.tools if each["description"].startswith(opening))
        assert episode.call(tool["name"], dict(zip(tool["parameters"]["properties"], [row, number], strict=True))).ok
    assert episode.score().reward == 0
    assert any("units_used" in reason or "taken" in reason for reason in episode.score().reasons)


def test_a_new_load_has_several_destinations_to_choose_from(hundred):
    routing, tasks = actions_of(hundred, "routing", 1)
    origins = [(task, call.arguments.get("origin")) for task in tasks for call in task.solution]
    stops = [task.universe.query(f'len({routing.host.type}["{key}"].onward_stops)') for task, key in origins if key]
    assert min(stops) >= 4


def test_services_of_one_mechanism_compose_with_each_other_and_the_library(hundred):
    paths = [hundred[first_with("ticket", skip)] for skip in (0, 1)]
    world = paracosm.load([*paths, "helpdesk"])
    nouns = [entity.noun for entity in world.program.entities]
    assert len(set(nouns)) == len(nouns)
    person = next(entity for entity in world.program.entities if entity.name == "Person")
    phrases = [phrase.singular for field in person.fields for phrase in field.says]
    assert len(set(phrases)) == len(phrases)

    tasks = list(paracosm.generate(world, 60, kinds="action,refusal,workflow", workers=1))
    assert {task.kind for task in tasks} == {"action", "refusal", "workflow"}
    chains = [{step["service"] for step in task.graph["steps"]} for task in tasks if task.graph]
    assert {paths[0].stem, paths[1].stem, "helpdesk"} in chains
    for task in tasks:
        episode = task.start()
        for call in task.solution:
            episode.call(call.name, call.arguments)
        assert episode.score().reward == 1


def test_a_service_depends_only_on_the_seed_and_its_position(hundred, tmp_path):
    few = invent(3, tmp_path / "few", seed=1)
    assert [(path.name, path.read_text()) for path in few] == [(path.name, path.read_text()) for path in hundred[:3]]
    assert not {path.name for path in invent(20, tmp_path / "other", seed=2)} & {path.name for path in hundred}


def test_names_are_distinct_and_clean():
    names = {brand_of(3, index) for index in range(MAX_SERVICES)}
    assert len(names) == MAX_SERVICES
    entries = files("better_profanity").joinpath("profanity_wordlist.txt").read_text("utf-8").lower().split("\n")
    every = " ".join(head + tail for head in words().heads for tail in words().tails)
    assert [entry for entry in entries if entry.isalpha() and entry in every] == []


@pytest.mark.parametrize("entities", [2, 3, 5, 20])
def test_tools_and_entities_are_as_asked(entities):
    for tools in (entities + 3, entities + 4, 5 * entities, 10 * entities):
        for index in range(3):
            _, text = Recipe.checked(services=3, entities=entities, tools=tools).source(index)
            assert (count("entity", text), count("tool", text)) == (entities, tools)


@pytest.mark.parametrize(
    ("options", "counts"),
    [({"entities": 2, "tools": 5}, (2, 5)), ({"tools": 70}, (7, 70)), ({"entities": 14}, (14, 17))],
)
def test_unusual_sizes_check_cleanly(tmp_path, options, counts):
    (path,) = invent(1, tmp_path, **options)
    assert (count("entity", path.read_text()), count("tool", path.read_text())) == counts
    assert world_check.check(paracosm.load(path)).diagnostics == []


def test_ranges_vary_independently():
    recipe = Recipe.checked(services=40, entities="3-4", tools="9-10")
    texts = [recipe.source(index)[1] for index in range(40)]
    assert {(count("entity", text), count("tool", text)) for text in texts} == {(3, 9), (3, 10), (4, 9), (4, 10)}


def test_the_vocabulary_can_be_chosen():
    def are_themed(vocabulary):
        return {Recipe(services=20, vocabulary=vocabulary).plan(at).theme in words().themes for at in range(20)}

    assert [are_themed(each) for each in ("themed", "invented", "mixed")] == [{True}, {False}, {True, False}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"services": 0}, "services: it should be greater than or equal to 1"),
        ({"services": MAX_SERVICES + 1}, "services: it should be less than or equal to 30000"),
        ({"entities": "4-8", "tools": "10-20"}, "8 entities need at least 11 tools, not 10"),
        ({"entities": 2, "tools": 21}, "2 entities have at most 20 tools, not 21"),
        ({"tools": "9-6"}, "tools: `9-6` is not a number or rising range within 5-200"),
        ({"entities": "many"}, "entities: `many` is not a number"),
        ({"vocabulary": "latin"}, "vocabulary: it should be 'mixed', 'themed' or 'invented'"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(paracosm.ParacosmError, match=re.escape(message)):
        invent(**{"services": 1, "out": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_overwriting_keeps_edits_and_the_old_services_until_the_new_are_whole(tmp_path, monkeypatch):
    first, second = invent(2, tmp_path)
    before, source = contents(tmp_path), Recipe.source

    def failing(recipe, index):
        with pytest.raises(paracosm.ParacosmError, match="another run"):
            invent(1, tmp_path, overwrite=True)
        return source(recipe, index) if index < 2 else {}[index]

    with monkeypatch.context() as patched, pytest.raises(KeyError):
        patched.setattr(Recipe, "source", failing)
        invent(3, tmp_path, seed=5, overwrite=True)
    assert contents(tmp_path) == before
    for path in (first, second):
        path.write_bytes(path.read_bytes() + b"# Mine.\n")
        with pytest.raises(paracosm.ParacosmError, match=f"{path.name}, which .* was edited"):
            invent(1, tmp_path, seed=5, overwrite=True)
        path.write_bytes(path.read_bytes().removesuffix(b"# Mine.\n"))
    assert invent(1, tmp_path, seed=5, overwrite=True) == list(tmp_path.iterdir())


def test_only_invented_services_are_overwritten(tmp_path):
    invent(2, tmp_path)
    with pytest.raises(paracosm.ParacosmError, match="already holds services"):
        invent(1, tmp_path, seed=5)
    (tmp_path / "notes.txt").write_text("Mine.")
    (path,) = invent(1, tmp_path, seed=5, overwrite=True)
    assert set(tmp_path.iterdir()) == {path, tmp_path / "notes.txt"}
    (tmp_path / "zz.world").write_text("use town\n")
    with pytest.raises(paracosm.ParacosmError, match=r"zz\.world, which wasn't invented"):
        invent(1, tmp_path, overwrite=True)
    assert path.exists()
    with pytest.raises(paracosm.ParacosmError, match="isn't a folder"):
        invent(1, tmp_path / "notes.txt")


def test_the_command(tmp_path, monkeypatch, capfd):
    arguments = ["invent", "--services", "2", "--seed", "4", "--tools", "9", "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["paracosm", *arguments])
    with pytest.raises(SystemExit) as caught:
        cli.main()
    assert not caught.value.code and "wrote 2 services" in capfd.readouterr().out
    assert [count("tool", path.read_text()) for path in tmp_path.glob("*.world")] == [9, 9]


SHOP = """
entity Drill:
    key code: id "D-{4}"
    rate: money
        says "the rate of {}"

tool reprice(drill: Drill, by: money):
    "Change a rate."
    require by >= 1.00 else "Too little."
    drill.rate += by

intent raise_rate:
    given drill: Drill
    ask "Add 2.00 to {drill}."
    solve:
        reprice(drill, 2.00)
    goal raised: drill.rate == old(drill.rate) + 2.00
"""
SAME_SHOP = """
intent dearer:
    given saw: Saw
    ask "Make {saw} dearer by 7." | "Put 7 on {saw}."
    solve:
        mark_up(7, saw)
    goal done: saw.price == old(saw.price) + 7

tool mark_up(step: money "How much.", saw: Saw):
    require step >= 5.00 else "No."
    saw.price += step

entity Saw:
    price: money
    key ref: id "S{6}"

example "a step is needed":
    expect refused(mark_up(0.00, list(Saw)[0]))
"""


def test_structure_ignores_names_words_numbers_and_order():
    assert structure_of(SHOP) == structure_of(SAME_SHOP)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("by >= 1.00", "by > 1.00"),
        ("by >= 1.00", "1.00 <= by <= 9.00"),
        ("+= by", "-= by"),
        ("rate: money", "rate: money?"),
    ],
)
def test_structure_notices_a_change_of_logic(old, new):
    assert structure_of(SHOP.replace(old, new)) != structure_of(SHOP)


def test_invented_services_differ_in_structure_but_not_by_their_names(hundred):
    texts = [path.read_text() for path in hundred[:10]]
    assert len(set(map(structure_of, texts))) >= 9
    assert structure_of(texts[0].replace(RECIPE.plan(0).brand, "Other").replace("status", "phase")) == structure_of(
        texts[0]
    )


def test_an_outline_ignores_the_order_of_entities():
    plan = next(plan for plan in map(RECIPE.plan, range(100)) if len(plan.bases) == 3)
    before = outline_of(plan)
    plan.bases.reverse()
    assert outline_of(plan) == before
    plan.mechanisms.pop()
    assert outline_of(plan) != before


def test_a_membership_that_only_rises_has_two_tiers_to_rise_to(tmp_path):
    texts = [path.read_text() for path in invent(300, tmp_path)]
    rising = [text for text in texts if re.search(r"to another (?:tier|grade), other than", text)]
    assert rising and not any("Tier: supporter, partner" in text for text in rising)
