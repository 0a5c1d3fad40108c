"""A solver that has only the prompt and the tools follows each reference, and must arrive where the task does."""

import datetime
import re
from collections import Counter

import pytest

import paracosm
from tests.support.paths import TEST_WORLDS
from tests.support.plain_requests import plain
from tests.support.tasks import having, result
from tests.support.worlds import world_of

INTENTS = {
    "call_off": r"(?:The voyage is off, so|Please) cancel (?P<it>.+?)(?:\.|: the voyage was called off\.)",
    "book_cheapest": r"Book the cheapest free berth that fits (?P<it>.+), from (?P<day>[\d-]+)\.",
    "total_fees": r"What do the stays of (?P<it>.+) cost in all\?",
}
# A phrase, the noun that it gives, and the noun and field that it comes from.
STEPS = [
    ("the captain of ", "person", "ship", "captain"),
    ("the skipper of ", "person", "ship", "captain"),
    ("the mentor of ", "person", "person", "mentor"),
    ("the apprentice of ", "person", "person", "apprentices"),
    ("the fellow apprentice of ", "person", "person", "peers"),
    ("the ship commanded by ", "ship", "person", "ships"),
    ("the ship of ", "ship", "stay", "ship"),
    ("the stay of ", "stay", "ship", "stays"),
]
CLAUSES = {
    "date of birth": ("person", "born"),
    "trade": ("person", "trade"),
    "account balance": ("ship", "balance"),
    "arrival date": ("stay", "arrives"),
    "status": ("stay", "status"),
    "fee": ("stay", "fee"),
}


class Solver:
    def __init__(self, episode):
        self.episode, self.records = episode, {}

    def read(self, noun, key, field):
        if field == "ships":
            return [ship["hull"] for ship in result(self.episode, "find_ships", captain=key)]
        if field == "peers":
            mentor = self.read(noun, key, "mentor")
            return [each for each in self.read(noun, mentor, "apprentices") if each != key]
        if key not in self.records:
            self.records[key] = result(self.episode, f"get_{noun}", **{noun: key})
        return self.records[key][field]

    def follow(self, phrase):
        """The one row that a phrase means, and the hops to it. Any step that is left with several rows fails."""
        phrase, _, clause = re.sub(r" \(([a-z ]+): (.*?)\)(.*)", r"\3 whose \1 is \2", phrase).partition(" whose ")
        steps = []
        while step := next((step for step in STEPS if phrase.startswith(step[0])), None):
            steps.insert(0, step[1:])
            phrase = phrase.removeprefix(step[0])
        phrase, *owned = re.split(r"'s? ", phrase)
        steps[:0] = [next(step[1:] for step in STEPS if step[0] == f"the {noun} of ") for noun in owned]
        if named := phrase.startswith("the ship named "):
            key = result(self.episode, "find_ship_by_name", name=phrase.removeprefix("the ship named "))
        else:
            key = re.sub("^(ship|stay) ", "", phrase)
        visited = [key]
        for noun, source, field in steps:
            found = self.read(source, key, field)
            found = found if isinstance(found, list) else [found]
            if len(found) > 1:
                label, _, value = clause.partition(" is ")
                assert CLAUSES[label][0] == noun
                shown = [self.read(noun, each, CLAUSES[label][1]) for each in found]
                shown = [f"{each:.2f}" if isinstance(each, float) else each for each in shown]
                found, clause = [each for each, has in zip(found, shown, strict=True) if has == value], ""
            (key,) = found
            visited.append(key)
        assert not clause, "the filter wasn't needed"
        assert len(set(visited)) == len(visited), "the path revisits a row"
        return key, len(steps) + named

    def solve(self, task):
        asked = re.fullmatch(INTENTS[task.intent], plain(task))
        key, hops = self.follow(asked["it"])
        assert hops == task.hops and (key in task.prompt) == (hops == 0)
        return getattr(self, task.intent)(key, asked, task.system)

    def call_off(self, stay, asked, system):
        today = datetime.date.fromisoformat(re.search(r"Today is \w+, ([\d-]+)", system)[1])
        if (datetime.date.fromisoformat(self.read("stay", stay, "arrives")) - today).days < 3:
            return {"declined": [{"policy": "notice", "row": stay}]}
        result(self.episode, "cancel_stay", stay=stay, reason="voyage called off")
        return {}

    def book_cheapest(self, ship, asked, system):
        nights = int(re.search(r"\d+", result(self.episode, "ask_user", question="For how long?"))[0])
        wanted = {"ship": ship, "arrives": asked["day"], "nights": nights}
        offers = result(self.episode, "free_berths", **wanted)
        result(self.episode, "book_stay", berth=min(offers[::-1], key=lambda b: b["nightly"])["code"], **wanted)
        return {}

    def total_fees(self, ship, asked, system):
        return {"answer": f"{sum(self.read('stay', stay, 'fee') for stay in self.read('ship', ship, 'stays')):.2f}"}


@pytest.mark.parametrize("hops", range(6))
def test_following_the_english_scores_1(harbour, hops):
    solved = Counter()
    for task in harbour:
        if task.hops == hops and task.intent in INTENTS:
            episode = task.start()
            result(episode, "finish", **Solver(episode).solve(task))
            assert episode.score().reward == 1, task
            solved[task.intent, task.kind] += 1
    assert {("call_off", "action"), ("call_off", "refusal"), ("book_cheapest", "action")} <= solved.keys()


def test_sentences_are_well_formed(harbour, office):
    for task in [*harbour, *office]:
        assert re.fullmatch(r"[A-Z][^{}\[\]|]*[.?]", plain(task)), task
        assert not re.search(r"  |\bNone\b|\b(the|of) \1\b", task.prompt), task


def test_a_set_is_worded_as_plural(office):
    prompts = [plain(task) for task in office if task.intent == "flag_all"]
    assert prompts and all(re.match(r"Flag (the |my |.*'s? )?tickets\b", prompt) for prompt in prompts)


def asked_by_owner(more, kind="action"):
    """For each task of opening a locker: whether its owner asks, and whether the reference starts at them."""
    texts = paracosm.load(TEST_WORLDS / "locker.world").texts
    world = world_of("use locker\nreplace data boom:\n    pass\n" + more, **texts)
    for task in having(paracosm.generate(world, 300, kinds=kind, hops="2-3"), "unlock", most=300):
        owner = task.universe.query(f"list(Locker)[{task.givens}.locker - 1].owner")
        yield f"The user is {owner}." in task.system, owner in task.prompt or " my " in task.prompt


@pytest.mark.parametrize(
    "more",
    [
        "",
        'replace policy cellar "None for the ancient.":\n    forbid open_locker where user.born.year < 1900\n',
    ],
    ids=["no rule reads the user", "a rule that isn't about owning"],
)
def test_the_users_name_doesnt_point_to_the_row(more):
    found = list(asked_by_owner(more))
    unnamed = [is_owner for is_owner, is_named in found if not is_named]
    assert len(unnamed) > 50 and sum(unnamed) <= 3


def test_the_owner_asks_where_a_rule_needs_that():
    rule = 'replace policy cellar "Open only your own.":\n    forbid open_locker where locker.owner != user\n'
    found = [is_owner for is_owner, _ in asked_by_owner(rule)]
    assert len(found) > 50 and all(found)
    assert not any(is_owner for is_owner, _ in asked_by_owner(rule, "refusal"))


def test_a_reference_seldom_starts_at_a_user_who_has_only_one_such_row():
    tasks = paracosm.generate(TEST_WORLDS / "locker.world", 100, kinds="action", hops=1)
    assert 0 < sum(" my locker" in task.prompt for task in tasks) < 10
