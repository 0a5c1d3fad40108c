"""`workflow` says which steps belong together and in what words. Without it, steps are linked by type."""

import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.grammar.diagnostics import WorldError
from tests.support.worlds import world_of

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects harbour"
BARE = """
service yard
entity Hand:
    key name: text
    topic: text = ""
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
tool ring(hand: Hand, topic: text):
    hand.topic = topic
tool pay(hand: Hand, amount: money):
    hand.bonus += amount
intent seal_crate:
    given crate: Crate
    ask "Seal {crate}."
    solve: seal(crate)
    yields worth = crate.worth says "the worth of the sealed crate"
    yields unworded = 1
    goal sealed: crate.is_sealed
intent tag_crate:
    given crate: Crate
    ask "Please tag {crate}."
    solve: tag(crate)
    goal tagged: crate.is_tagged
intent ring_hand:
    given hand: Hand
    given topic = draw.one(["weather", "sport"])
    ask "Ring {hand} about the {topic}."
    solve: ring(hand, topic)
    goal rung: hand.topic == topic
intent pay_hand:
    given hand: Hand
    given amount = draw.money(20.00, 90.00)
    ask "Pay {amount} to {hand}."
    solve: pay(hand, amount)
    goal paid: hand.bonus == amount
"""
YARD = (
    BARE
    + """
workflow shipping from seal_crate:
    ask "The lorry is here, so seal {crate}."
    then tag_crate(crate=crate):
        ask "Tag the crate."
        next "Tag it."
    or ring_hand(hand=crate.checker, topic="seal"):
        ask "Ring the checker about the {topic}."
    then pay_hand(amount=worth, hand=crate.packer):
        ask "Pay its worth to the packer."
        if high worth says "its worth"
    then elsewhere.wave(hand=crate.packer):
        ask "Wave at {nobody}."
"""
)


def workflows(text, count=150, **options):
    return paracosm.generate(world_of(text), count, kinds="workflow", services=1, hops="0-1", workers=1, **options)


def played(task, change=lambda call: call.arguments):
    episode = task.start()
    for call in task.solution:
        episode.call(call.name, change(call))
    return episode.score().reward


@pytest.fixture(scope="module")
def yard():
    return workflows(YARD, steps="2-3")


def test_just_the_declared_steps_are_used_and_they_verify(yard):
    chains = {task.intent.removeprefix("seal_crate+") for task in yard}
    assert chains == {"tag_crate", "ring_hand", "pay_hand", "tag_crate+pay_hand", "ring_hand+pay_hand"}
    assert {task.graph["workflow"] for task in yard} == {"shipping"}
    assert all("he lorry is here, so seal" in task.prompt for task in yard)
    assert [fault for _, faults in verification.verify(yard) for fault in faults] == []


def test_a_step_takes_several_givens_and_each_is_scored(yard):
    paying = [task for task in yard if task.solution[-2].name == "pay"]
    assert len(paying) > 20
    for task in paying[:20]:
        crate = next(call.arguments["crate"] for call in task.solution if call.name == "seal")
        packer, checker = (task.universe.query(f'Crate["{crate}"].{each}.name') for each in ("packer", "checker"))
        assert task.solution[-2].arguments["hand"] == packer
        assert task.graph["edges"][-1]["also"] == [{"origin": "crate", "through": ["Crate.packer"], "given": "hand"}]
        assert played(task) == 1
        wrong = {"hand": checker}
        assert played(task, lambda call, wrong=wrong: call.arguments | (wrong if call.name == "pay" else {})) == (
            packer == checker
        )


def test_a_given_may_be_fixed(yard):
    assert {call.arguments["topic"] for task in yard for call in task.solution if call.name == "ring"} == {"seal"}


def test_a_condition_keeps_its_direction_and_goes_either_way(yard):
    tested = [task for task in yard if "condition" in task.graph["edges"][-1]]
    assert all("If its worth is over " in task.prompt for task in tested)
    skipped = sum(task.graph["steps"][-1]["outcome"] == "skipped" for task in tested)
    assert len(tested) > 30 and 0.25 < skipped / len(tested) < 0.75


def test_words_for_straight_after_a_step_stand_only_there():
    text = YARD.replace("or ring_hand", "then ring_hand").replace(
        "    then elsewhere", '        again "Pay them."\n    then elsewhere'
    )
    text = text.replace("amount=worth, hand=crate.packer", "hand=crate.checker").replace(
        "Pay them", "Pay them {amount}"
    )
    text = text.replace("its worth to the packer", "{amount} to the checker").replace(
        '        if high worth says "its worth"\n', ""
    )
    tasks = workflows(text, 80, steps="2-4")
    assert any("ag it." in task.prompt for task in tasks)
    for task in tasks:
        assert ("ay them" in task.prompt) == task.intent.endswith("ring_hand+pay_hand")


def test_links_by_type_ignore_declarations():
    asked, plain = workflows(YARD, 60, steps=2, links="type"), workflows(BARE, 60, steps=2)
    for tasks in (asked, plain):
        assert any(task.intent.startswith("tag_crate") for task in tasks)
        assert not any("workflow" in task.graph for task in tasks)
    assert asked.manifest["options"]["links"] == "type" and "links" not in plain.manifest["options"]


def test_a_number_of_steps_that_no_declaration_has_is_linked_by_type():
    tasks = workflows(YARD, 20, steps="2,4")
    assert {(len(task.steps), "workflow" in task.graph) for task in tasks} == {(2, True), (4, False)}


def test_a_service_that_no_declaration_names_is_linked_by_type():
    own = """
include yard
entity Van:
    key code: id "V-{4}"
    driver: Hand
        says "the driver of {}"
    is_washed: bool = False
data vans:
    for _ in range(size):
        create Van(driver=draw.one(Hand))
tool wash(van: Van):
    van.is_washed = True
tool get_van(van: Van):
    return van{code, driver}
intent wash_van:
    given van: Van
    ask "Wash {van}."
    solve: wash(van)
    goal washed: van.is_washed
"""
    tasks = paracosm.generate(
        world_of(own, yard=YARD), 40, kinds="workflow", services="1-2", steps=2, hops=0, workers=1
    )
    assert {(task.intent.split("+")[0], "workflow" in task.graph) for task in tasks} == {
        ("seal_crate", True),
        ("wash_van", False),
    }


def test_a_link_by_type_refers_back_in_few_words():
    prompts = " ".join(task.prompt.lower() for task in workflows(BARE, steps="2-3"))
    assert "tag it." in prompts and "ring its packer" in prompts


@pytest.mark.parametrize(
    "change",
    [
        ("entity Crate:", 'entity Van:\n    key code: id "V-{4}"\n    packer: Hand\nentity Crate:'),
        ("    worth: money\n", '    worth: money\n    nickname: text = ""\n'),
    ],
    ids=["a van has a packer too", "it may be a person"],
)
def test_no_pronoun_is_used_where_it_could_mean_another(change):
    text = BARE.replace("Seal {crate}.", "Seal {crate} for the van.").replace(
        "Please tag {crate}.", "Tag {crate} for the van."
    )
    tasks = workflows(text.replace(*change), 120, steps=2)
    prompts = " ".join(task.prompt.lower() for task in tasks)
    assert "tag that crate" in prompts and "+ring_hand" in " ".join(task.intent for task in tasks)
    assert "its packer" not in prompts and "tag it" not in prompts


@pytest.mark.slow
def test_the_library_gives_its_steps_with_few_dropped_draws():
    world = paracosm.load(LIBRARY.split())
    assert not world.program.warnings
    tasks = paracosm.generate(world, 2000, kinds="workflow", workers=1)
    drawn = {(task.graph["workflow"], step["intent"]) for task in tasks for step in task.graph["steps"]}
    declared = {(each.name, step.intent.name) for each in world.program.workflows for step in each.steps}
    assert len(drawn) > 0.9 * len(declared)
    assert max(len(task.graph["steps"]) for task in tasks) == 3
    assert sum(tasks.manifest["statistics"]["dropped"].values()) < 12 * len(tasks)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("crate=crate", "crate=crat", "did you mean `crate`"),
        ("crate=crate", "crat=crate", "has no given `crat`"),
        ("crate=crate", "crate", "name the given"),
        ("crate=crate", "crate=crate, crate=crate", "supplied twice"),
        ("crate=crate", "crate=crate.packer", "is Crate, and this is Hand"),
        ("crate=crate", "crate=crate.worth", "leads to no row"),
        ("crate=crate", "crate=worth.packer", "no fields to follow"),
        ("crate=crate", "crate=crate.packer.crates.packer.crates", "at most 3 fields"),
        ("hand=crate.checker, ", "", "must take something"),
        ('topic="seal"', "topic=3", "this is no text"),
        ("Tag the crate.", "Tag {crate}.", "would give away `crate`"),
        ("Tag the crate.", "Tag the crate", "whole sentences"),
        (' about the {topic}."\n    then pay', '."\n    then pay', "never states it"),
        ('        ask "Tag the crate."\n', "", "needs words of its own"),
        ("then tag_crate", "or tag_crate", "`or` follows a `then`"),
        ("if high worth", "if big worth", "`high`, `low`"),
        ("if high worth", "if high crate.worth", "where the step's edge starts"),
        ("from seal_crate", "from a.b.c", "names one intent"),
    ],
)
def test_a_faulty_line_is_explained(old, new, message):
    with pytest.raises(WorldError, match=message):
        world_of(YARD.replace(old, new))


def test_a_step_whose_intent_is_gone_or_changed_is_left_out_with_a_warning():
    (warning,) = world_of(YARD.replace("then tag_crate", "then tag_crat")).program.warnings
    assert "did you mean `tag_crate`" in warning.fix
    own = 'use yard\nreplace intent tag_crate:\n    given box: Crate\n    ask "Tag {box}."\n    solve: tag(box)\n'
    program = world_of(f"{own}    goal tagged: box.is_tagged\n", yard=YARD).program
    assert "left out" in program.warnings[0].message
    assert [step.intent.name for step in program.workflows[0].steps] == ["seal_crate", "ring_hand", "pay_hand"]


@pytest.mark.slow
def test_a_pasted_step_is_no_message():
    tasks = paracosm.generate(["mail", "calendar"], 60, kinds="workflow", steps=2, hops=0, workers=1)
    replies = [
        task
        for task in tasks
        if task.steps[0].intent.name == "reply_with_date" and task.graph["steps"][0]["outcome"] == "done"
    ]
    assert replies
    for task in replies:
        assert played(task) == 1
        pasted = {"body": task.prompt}
        assert (
            played(task, lambda call, own=pasted: call.arguments | (own if call.name == "reply_to_email" else {})) == 0
        )


def test_the_words_are_still_names():
    assert world_of("entity Bid:\n    from: int\n    then: int\n    again: int\n")
    assert world_of("def next(workflow: int) -> int:\n    then = workflow\n    return then\n")


def test_links_is_for_workflows():
    with pytest.raises(paracosm.ParacosmError, match="links is for the kind `workflow`"):
        paracosm.generate("harbour", 1, kinds="action", links="type")
