"""Intents with a `setup`."""

import json
import pickle
from collections import Counter

import pytest

import paracosm
from paracosm.generators.dataset import verification
from paracosm.generators.lint import world_check
from tests.support.worlds import mistakes, world_of

FERRY = """
service ferry "Tickets for a ferry."

user: Rider

entity Rider:
    key name: text

entity Ticket:
    key code: id "T-{5}"
    rider: Rider
        says "the holder of {}"
        inverse tickets says "the [ticket|tickets] of {}"
    guest: text
        says "the guest on {}"
    note: text = "Please keep a seat by the window."
    fare: int
        says "the fare of {}"
    is_used: bool
    is_open: bool = True

derive Rider.dearest = max(self.tickets, key=lambda ticket: ticket.fare)
    says "the dearest ticket of {}"

invariant paid_for(ticket: Ticket):
    require ticket.fare > 0 else "A ticket has a fare."

tool list_tickets(rider: Rider):
    return {"dearest": rider.dearest, "tickets": [ticket{code, guest, fare, is_used} for ticket in rider.tickets]}

tool get_ticket(ticket: Ticket):
    return ticket{code, rider, guest, note, fare, is_used, is_open}

tool cancel(ticket: Ticket):
    ticket.is_open = False

tool rename(ticket: Ticket, guest: text):
    ticket.guest = guest

def sell(rider: Rider, count: int):
    for _ in range(count):
        create Ticket(rider=rider, guest=invent.person(), fare=draw.int(100, 900), is_used=draw.chance(30))

data riders:
    for _ in range(size):
        sell(create Rider(name=invent.person()), 2)

policy unused_only "A used ticket can't be cancelled or renamed.":
    forbid cancel, rename where ticket.is_used
"""
CANCEL = """
intent cancel_one:
    given rider: Rider
    setup:
        sell(rider, 8)
        draw.one(Ticket).fare += 1
    given ticket = draw.one(rider.tickets)
    given guest = ticket.guest
    ask "Please cancel {ticket}." | "Cancel {ticket}, which was for {guest}."
    solve:
        cancel(ticket)
    goal cancelled: not ticket.is_open
"""
ONLY_IF = """
intent only_if:
    setup:
        sell(user, 5 * hops)
    given ticket = draw.one(user.tickets)
    given limit = draw.int(100, 900)
    ask "Cancel {ticket}, but only if its fare is over {limit}."
    solve:
        if ticket.fare > limit:
            cancel(ticket)
    goal right: ticket.is_open == (ticket.fare <= limit)
"""
RENAME = """
intent rename_one:
    given ticket: Ticket
    given guest = invent.person()
    ask "Put {ticket} in the name of {guest}."
    solve:
        rename(ticket, guest)
    goal renamed: ticket.guest == guest
"""
SIZE = 20


@pytest.fixture(scope="module")
def world():
    return world_of(FERRY + CANCEL + ONLY_IF + RENAME)


@pytest.fixture(scope="module")
def dataset(world):
    return paracosm.generate(world, 900, size=SIZE, kinds="action,refusal", hops="0-2", workers=1)


@pytest.fixture(scope="module")
def tasks(dataset):
    return list(dataset)


def faults(dataset):
    return [fault for _, found in verification.verify(dataset) for fault in found]


def solved(task):
    episode = task.start()
    assert all(episode.call(call.name, call.arguments).ok for call in task.solution)
    return episode


def test_tasks_are_verified_from_their_stored_rows(dataset, tasks):
    assert faults(dataset) == []
    for task in tasks:
        added = {"cancel_one": 8, "only_if": 5 * task.hops, "rename_one": 0}[task.intent]
        assert (task.universe.query("len(Ticket)"), bool(task.universe.setup)) == (2 * SIZE + added, added > 0)
    assert len({id(task.universe.store) for task in tasks}) == dataset.manifest["statistics"]["universes"]
    assert any("dearest" in task.shape and task.intent == "cancel_one" for task in tasks)


def test_the_episode_starts_after_the_setup(tasks):
    task = next(task for task in tasks if task.intent == "cancel_one" and task.kind == "action" and task.hops)
    assert task.start().changes() == []
    episode = solved(pickle.loads(pickle.dumps(task)))
    assert [(change.action, change.after) for change in episode.changes()] == [("updated", {"is_open": False})]
    assert paracosm.score_many([episode, task.start()]) == [episode.score(), task.start().score()]
    assert episode.score().reward == 1 and task.facts
    episode.reset()
    assert episode.state() == episode.universe.state() != episode.universe.bare.state()


def test_a_refusal_and_its_twin_have_setups_of_their_own(tasks):
    by_id = {task.id: task for task in tasks}
    pairs = [(task, by_id[task.twin]) for task in tasks if task.twin and task.intent == "cancel_one"]
    assert len(pairs) > 20
    assert all(refusal.universe.setup != twin.universe.setup for refusal, twin in pairs)


def test_both_branches_are_as_likely(tasks):
    idle = [task.plan.nothing_to_do for task in tasks if task.intent == "only_if" and task.kind == "action"]
    assert len(idle) > 50 and 0.35 < sum(idle) / len(idle) < 0.7


def test_the_target_has_no_tell_in_its_place_or_its_id(tasks):
    listed, ranked = Counter(), Counter()
    for task in (task for task in tasks if task.intent == "cancel_one"):
        givens = json.loads(task.givens)
        codes = task.universe.query(f"list(list(Rider)[{givens['rider'] - 1}].tickets)")
        code = task.universe.query(f"list(Ticket)[{givens['ticket'] - 1}]")
        listed[codes.index(code)] += 1
        ranked[sorted(codes).index(code)] += 1
    for counts in (listed, ranked):
        assert len(counts) == 10 and max(counts.values()) < 0.18 * counts.total()


def test_a_setup_is_a_workflows_first_step_or_none(world):
    dataset = paracosm.generate(world, 120, size=SIZE, kinds="workflow", services=1, steps=2, hops="0-1", workers=1)
    assert faults(dataset) == []
    assert {task.intent for task in dataset} == {"cancel_one+rename_one"}
    assert all(len(json.loads(task.universe.setup)["Ticket"]) == 8 for task in dataset)
    assert {step.outcome.name for task in dataset for step in task.steps} >= {"DONE", "FORBIDDEN"}


def test_staged_tasks_keep_their_setup(dataset):
    staged = [task for task in paracosm.open_dataset(dataset.path, planted=1)[:150] if task.universe.setup]
    assert any(task.planted for task in staged)
    assert all(solved(task).score().reward == 1 for task in staged)


def test_splits_of_own_data_share_no_request(world, tasks):
    own = next(task.universe for task in tasks if task.universe.setup)
    requests = []
    for split in ("train", "test"):
        dataset = paracosm.generate(own, 12, split=split, kinds="action", hops=0, workers=1)
        assert faults(dataset) == [] and dataset[0].universe.bare.state() == own.state()
        requests.append({(task.intent, json.loads(task.givens)["ticket"]) for task in dataset})
    assert requests[0].isdisjoint(requests[1])


def test_an_audit_knows_the_names_in_setups(dataset, tasks, tmp_path):
    guests = {row["guest"] for task in tasks for row in json.loads(task.universe.setup or "{}").get("Ticket", [])}
    unsaid = sorted(guests - {guest for guest in guests if any(guest in task.prompt for task in tasks)})[:5]
    (tmp_path / "corpus.txt").write_text(". ".join(unsaid))
    assert paracosm.audit(dataset, tmp_path / "corpus.txt").names.shared == 5


def test_check_passes_it(world):
    assert world_check.check(world, [world.populate(size=SIZE)]).ok


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".fare += 1", ".fare = 0", "A ticket has a fare"),
        ("    setup:", "    given count = len(rider.tickets)\n    setup:", "the setup changes what `count`"),
    ],
)
def test_check_says_why_a_setup_gives_no_task(old, new, message):
    world = world_of(FERRY + CANCEL.replace(old, new))
    found = world_check.check(world, [world.populate(size=SIZE)]).diagnostics
    assert any(message in f"{each.message} {each.fix}" for each in found)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("delete draw.one(Ticket)", "a setup can't delete a row"),
        ("ticket.fare = 1", "`ticket`"),
        ("rider = user", "is a given"),
        ("cancel(draw.one(Ticket))", "can't call a tool"),
        ("sell(rider, len(created(Ticket)))", "can't use `old` or `created`"),
        ("pass\n    setup:\n        pass", "at most 1 `setup`"),
    ],
)
def test_what_a_setup_may_not_hold(line, message):
    assert message in mistakes(FERRY + CANCEL.replace("draw.one(Ticket).fare += 1", line))[0].message


def test_a_setup_may_not_change_an_article_that_is_declared_later():
    article = 'article Rider:\n    "{self.name} holds {len(self.tickets)} tickets."\n'
    assert "can't create Ticket rows" in mistakes(FERRY + CANCEL + article)[0].message
