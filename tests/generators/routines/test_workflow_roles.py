"""`offers` and `takes` decide which steps follow which, and a later step refers back in few words."""

import itertools

import pytest

import paracosm
from paracosm.generators.analysis.dependency_graph import Links
from paracosm.generators.analysis.step_interfaces import offers_of
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset import verification
from paracosm.grammar.diagnostics import WorldError
from tests.support.worlds import world_of

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects"
YARD = """
service yard
entity Hand:
    key name: text
    calls: int = 0
    bonus: money = 0.00
user: Hand
entity Crate:
    key code: id "C-{5}"
    packer: Hand
        says "the packer of {}"
        inverse crates says "the [crate|crates] of {}"
    checker: Hand
        says "the checker of {}"
    worth: money
    is_sealed: bool = False
    is_tagged: bool = False
data crates:
    for _ in range(size):
        create Hand(name=invent.person())
    for _ in range(size):
        create Crate(packer=draw.one(Hand), checker=draw.one(Hand), worth=draw.money(20.00, 90.00))
tool get_crate(crate: Crate):
    return crate{code, packer, checker}
tool get_hand(hand: Hand):
    return hand{name, crates}
tool seal(crate: Crate):
    crate.is_sealed = True
    return crate{worth}
tool tag(crate: Crate):
    crate.is_tagged = True
tool ring(hand: Hand):
    hand.calls += 1
tool pay(hand: Hand, amount: money):
    hand.bonus += amount
intent seal_crate:
    given crate: Crate
    ask "Seal {crate}."
    solve: seal(crate)
    yields worth = crate.worth says "the worth of the sealed crate"
    yields unworded = 1
    goal sealed: crate.is_sealed
    offers crate as sealed_crate
    offers crate.packer as helper
    offers worth as earnings
intent tag_crate:
    given crate: Crate
    ask "Please tag {crate}."
    solve: tag(crate)
    goal tagged: crate.is_tagged
    takes crate as sealed_crate
intent ring_hand:
    given hand: Hand
    ask "Ring {hand}."
    solve: ring(hand)
    goal rung: hand.calls == 1
    takes hand as helper
intent pay_hand:
    given hand: Hand
    given amount = draw.money(20.00, 90.00)
    ask "Pay {amount} to {hand}."
    solve: pay(hand, amount)
    goal paid: hand.bonus == amount
    takes hand as helper
    takes amount as earnings
"""
DECLARED = {
    ("seal_crate", "crate", (), "tag_crate", "crate"),
    ("seal_crate", "crate", ("packer",), "ring_hand", "hand"),
    ("seal_crate", "crate", ("packer",), "pay_hand", "hand"),
    ("seal_crate", "worth", (), "pay_hand", "amount"),
}


def workflows(text, count=150, **options):
    return paracosm.generate(world_of(text), count, kinds="workflow", services=1, hops="0-1", workers=1, **options)


def edges(tasks):
    def told(steps, edge):
        through = tuple(field.rpartition(".")[2] for field in edge["through"])
        return steps[edge["from"]]["intent"], edge["origin"], through, steps[edge["to"]]["intent"], edge["given"]

    return {told(task.graph["steps"], edge) for task in tasks for edge in task.graph["edges"]}


@pytest.fixture(scope="module")
def yard():
    return workflows(YARD, steps="2-3")


def test_just_the_declared_links_are_used_and_they_verify(yard):
    assert edges(yard) == DECLARED
    assert [fault for _, faults in verification.verify(yard) for fault in faults] == []


def test_links_by_type_are_as_in_a_world_with_no_roles():
    bare = "\n".join(line for line in YARD.split("\n") if not line.startswith(("    offers", "    takes")))
    asked, plain = workflows(YARD, 60, steps=2, links="type"), workflows(bare, 60, steps=2)
    assert ("seal_crate", "crate", ("checker",), "ring_hand", "hand") in edges(asked) & edges(plain)
    assert asked.manifest["options"]["links"] == "type" and "links" not in plain.manifest["options"]


def test_a_step_refers_back_in_few_words_only_to_the_step_before(yard):
    prompts = " ".join(task.prompt.lower() for task in yard)
    assert all(each in prompts for each in ("tag it.", "ring its packer.", "to the same hand.", "pay that worth to"))
    assert "please tag" not in prompts
    for task in yard:
        names, prompt = task.intent.split("+"), task.prompt.lower()
        assert "tag it." not in prompt or names[1] == "tag_crate"
        assert "ring its packer" not in prompt or names[1] == "ring_hand"
        if "the same hand" in prompt:
            assert [edge["given"] for edge in task.graph["edges"]] == ["hand", "hand"]


@pytest.mark.parametrize(
    "change",
    [
        ("entity Crate:", 'entity Van:\n    key code: id "V-{4}"\n    packer: Hand\nentity Crate:'),
        ("    worth: money\n", '    worth: money\n    nickname: text = ""\n'),
    ],
    ids=["a van has a packer too", "it may be a person"],
)
def test_no_pronoun_is_used_where_it_could_mean_another(change):
    text = YARD.replace("Seal {crate}.", "Seal {crate} for the van.").replace("    offers worth as earnings\n", "")
    tasks = workflows(text.replace(*change), 80, steps=2)
    prompts = " ".join(task.prompt.lower() for task in tasks)
    assert "tag that crate" in prompts and "+ring_hand" in " ".join(task.intent for task in tasks)
    assert "its packer" not in prompts and "tag it" not in prompts


def links_of(world):
    analysis = analysis_of(world)
    links = Links(analysis, analysis.intents)
    offers = [offer for intent in analysis.intents if not intent.answer for offer in offers_of(intent)]
    return [(offer, link) for offer in offers for link in links.leaving(offer)]


def test_a_role_may_lead_on_by_a_field():
    world = world_of(YARD.replace("takes crate as sealed_crate", "takes crate as helper.crates"))
    (link,) = (link for _, link in links_of(world) if link.taker.intent.name == "tag_crate")
    assert [analysis_of(world).hops.all[hop].label for hop in link.routes[0][0]] == ["Crate.packer", "Hand.crates"]


def test_a_file_with_no_roles_is_linked_by_type_to_one_that_has_them():
    own = 'use yard\nintent wake:\n    given hand: Hand\n    ask "Wake {hand}."\n    solve: ring(hand)\n'
    world = world_of(f"{own}    goal woken: hand.calls == 1\n", yard=YARD)
    assert {offer.intent.name for offer, link in links_of(world) if link.taker.intent.name == "wake"} >= {"tag_crate"}


def test_any_two_services_of_the_library_are_linked_and_every_line_is_used():
    world = paracosm.load([*LIBRARY.split(), "harbour"])
    found, intents = links_of(world), world.program.intents.values()
    pairs = {frozenset([offer.intent.service, link.taker.intent.service]) for offer, link in found}
    assert pairs >= {*map(frozenset, itertools.combinations_with_replacement(LIBRARY.split(), 2))}
    assert {(each, use.name) for each in intents for use in each.offers} == {(x.intent, x.name) for x, _ in found}
    taken = {(link.taker.intent, link.taker.variable.name) for _, link in found}
    assert {(each, use.name) for each in intents for use in each.takes} == taken
    assert {use.role for each in intents for use in each.offers} == {use.role for x in intents for use in x.takes}
    assert not world.program.warnings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("offers crat as x", "did you mean `crate`"),
        ("offers crate.paker as x", "did you mean `packer`"),
        ("offers crate.worth as x", "leads to no row"),
        ("offers worth.packer as x", "no fields to follow"),
        ("offers unworded as x", "no words for `unworded`"),
        ("offers crate.packer.crates.checker as x", "at most 2 fields"),
        ("takes worth as x", "no given `worth`"),
        ("takes crate as x.crats", "did you mean `crates`"),
        ("takes crate as x.packer.crates", "one field at most"),
        ("given twice = 2\n    takes twice as x", "can't come from an earlier step"),
        ("given twice = 2\n    offers twice as x", "only if it is one row"),
    ],
)
def test_a_faulty_line_is_explained(line, message):
    with pytest.raises(WorldError, match=message):
        world_of(YARD.replace("offers worth as earnings", line))


@pytest.mark.parametrize(
    ("line", "message"),
    [("offers worth as earning", "did you mean `earnings`"), ("offers worth as helper", "is money here, but Hand")],
)
def test_a_role_that_matches_nothing_by_a_slip_is_warned_of(line, message):
    warnings = world_of(YARD.replace("offers worth as earnings", line)).program.warnings
    assert any(message in f"{each.message} {each.fix}" for each in warnings)


def test_the_two_words_are_still_names():
    assert world_of("entity Bid:\n    offers: int\ndef takes(offers: int) -> int:\n    return offers\n")


def test_links_is_for_workflows():
    with pytest.raises(paracosm.ParacosmError, match="links is for the kind `workflow`"):
        paracosm.generate("harbour", 1, kinds="action", links="type")
