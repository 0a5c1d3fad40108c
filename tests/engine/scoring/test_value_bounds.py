"""A cell that may change may not change by more than the request needs, however little the goals say."""

import pytest

import paracosm
from tests.support.tasks import calls_of, faults_in, having, score, sent
from tests.support.worlds import world_of

BAGS = """
entity Bag:
    key code: id "B-{4}"
    tags: set[text]
    weights: list[int]
    shelf: int = 1
    is_sealed: bool = False
    log: list[text]
entity Crate:
    key code: id "C-{4}"
    bags: set[Bag]
        inverse crates
    is_live: bool = True
data bags:
    for _ in range(12):
        create Bag(tags={"red", "old", "big"}, weights=[1])
tool get_bag(bag: Bag):
    return bag{code, tags, weights, shelf}
tool add_tag(bag: Bag, tag: text):
    bag.tags.add(tag)
tool drop_tag(bag: Bag, tag: text):
    bag.tags.discard(tag)
tool load(bag: Bag, weight: int):
    require len(bag.weights) < 4 and sum(bag.weights) < 9 and weight in [4, 8] else "No."
    bag.weights.append(weight)
tool seal(bag: Bag, is_sealed: bool):
    require bag.is_sealed != is_sealed else "It is so already."
    bag.is_sealed, bag.shelf = is_sealed, 2
    bag.log.append("sealed: {is_sealed}")
tool shelve(bag: Bag, shelf: int):
    bag.shelf = shelf
tool pack(bag: Bag):
    require not bag.crates else "It is packed."
    return create Crate(bags={bag})
tool add_bag(crate: Crate, bag: Bag):
    crate.bags.add(bag)
tool scrap(crate: Crate):
    crate.is_live = False

intent tag:
    given bag: Bag
    ask "Tag {bag} as new."
    solve:
        add_tag(bag, "new")
    goal g: "new" in bag.tags
intent untag:
    given bag: Bag
    ask "Take either red or old off {bag}."
    solve:
        drop_tag(bag, first(each for each in get_bag(bag).tags if each != "big") or "")
    goal g: "red" not in bag.tags or "old" not in bag.tags
intent fill:
    given bag: Bag
    ask "Fill {bag} to 9, with weights of 4 or 8."
    solve:
        load(bag, max([4, 8], key=lambda each: each))
    goal g: sum(bag.weights) >= 9
intent close:
    given bag: Bag
    ask "Seal {bag}."
    solve:
        seal(bag, True)
    goal g: bag.is_sealed
intent crate:
    given bag: Bag
    ask "Pack {bag}."
    solve:
        pack(bag)
    goal g: len(bag.crates) == 1
"""
RED, OLD, NEW = ({"tag": tag} for tag in ("red", "old", "new"))
SEAL, OPEN = (("seal", {"is_sealed": each}) for each in (True, False))
CASES = [
    ("tag", [("add_tag", NEW), ("drop_tag", RED)], "a Bag.tags lost more than was asked for"),
    ("tag", [("add_tag", NEW), ("add_tag", {"tag": "odd"})], "a Bag.tags gained more than was asked for"),
    ("tag", [("drop_tag", RED), ("add_tag", NEW), ("add_tag", RED)], None),
    ("untag", [("drop_tag", RED)], None),
    ("untag", [("drop_tag", OLD)], None),
    ("untag", [("drop_tag", RED), ("drop_tag", OLD)], "a Bag.tags lost more than was asked for"),
    ("fill", [("load", {"weight": 4})] * 2, None),
    ("fill", [("load", {"weight": 4}), ("load", {"weight": 8})], "a Bag.weights gained more than was asked for"),
    ("close", [SEAL, OPEN, SEAL], None),
    ("close", [SEAL, ("shelve", {"shelf": 7})], "a Bag.shelf was given a value that wasn't asked for"),
]


@pytest.fixture(scope="module")
def tasks():
    return paracosm.generate(world_of(BAGS), 40, kinds="action", hops="0", workers=1)


@pytest.mark.parametrize(("intent", "calls", "reason"), CASES)
def test_only_what_the_request_needs_may_change(tasks, intent, calls, reason):
    task = having(tasks, intent)[0]
    bag = task.solution[-2].arguments["bag"]
    found = score(task, [(name, {"bag": bag} | arguments) for name, arguments in calls])
    assert (found.reward, found.reasons) == ((0, [reason]) if reason else (1, []))


def test_a_new_row_is_bounded_too_and_batches_agree(tasks):
    task = having(tasks, "crate")[0]
    other = next(code for code in task.universe.query("[bag.code for bag in Bag]") if code != sent(task, "pack")["bag"])
    episodes = [task.start() for _ in range(3)]
    for episode, more in zip(episodes, [(), ("add_bag", {"bag": other}), ("scrap", {})], strict=True):
        for call in calls_of(task):
            crate = episode.call(*call).text.strip('"')
        assert not more or episode.call(more[0], {"crate": crate} | more[1]).ok
    assert [each.reward for each in paracosm.score_many(episodes)] == [1, 0, 0]
    assert [episode.score().reward for episode in episodes] == [1, 0, 0]


def test_a_free_field_is_not_bounded():
    world = world_of(BAGS[: BAGS.index("intent untag")] + "    free Bag.tags\n")
    task = paracosm.generate(world, 1, kinds="action", hops="0", workers=1)[0]
    assert score(task, [*calls_of(task), ("drop_tag", sent(task, "add_tag") | RED)]).reward == 1


def test_the_solutions_verify(tasks):
    assert faults_in(tasks) == []
