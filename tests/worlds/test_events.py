"""The shipped worlds' events reward what their requests and guides say."""

import json
import re

import pytest

import paracosm
from paracosm.grammar.loader import SHIPPED

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def office():
    files = sorted((SHIPPED / "events").glob("*_events.world"))
    return list(paracosm.generate(files, 240, kinds="action", hops="0", events=1, workers=1))


@pytest.fixture(scope="module")
def calls():
    return list(paracosm.generate("helpline", 120, kinds="action", hops="0", events=1, workers=1))


def on(tasks, intent, branch):
    return next(task for task in tasks if (task.intent, task.events[0].branch) == (intent, branch))


def reward(task, solution=None, **changes):
    episode = task.start()
    for call in solution or task.solution:
        arguments = {name: changes[name](value) if name in changes else value for name, value in call.arguments.items()}
        episode.call(call.name, arguments)
    return episode.score().reward


def test_every_branch_occurs_and_only_its_solution_scores(office, calls):
    cases = {(task.intent, task.events[0].branch): task for task in office + calls if not task.undisturbed}
    assert (len({intent for intent, _ in cases}), len(cases)) == (14, 23 + 15)
    for task in cases.values():
        assert reward(task) == 1
        assert task.rivals and not any(reward(task, rival.calls) for rival in task.rivals)


@pytest.mark.parametrize(
    ("intent", "branch", "message"),
    [
        ("haggle_over_price", "takes_offer", "Hello,\n\nWe now pay 99.10 a pack. Would you accept {0}?\n\nRegards"),
        ("haggle_over_price", "takes_offer", "Dear Sir,\n\nWe would like to offer {0} per pack. Please let me know."),
        ("order_once_approved", "buy_fewer", "Hi,\n\nCould you approve an order of {0} packs of {1}, due 2031-05-02?"),
        ("order_once_approved", "buy_all", "Please approve this order.\n\nSKU: {1}\nPacks: {0}\n\nThanks"),
        ("remind_if_unpaid", "pays_part", "Thanks for the 50.00. {0} is still outstanding. Please pay it this week."),
        ("chase_if_undelivered", "False", "Our order {0} was due today, but has not arrived. When can we expect it?"),
    ],
)
def test_a_natural_email_scores_and_one_without_the_facts_does_not(office, intent, branch, message):
    task = on(office, intent, branch)
    assert reward(task, body=lambda body: message.format(*re.findall(r"(?:[A-Z]+-)?\d+(?:\.\d\d)?", body))) == 1
    assert reward(task, body=lambda _: "Please get in touch.") == 0


@pytest.mark.parametrize("intent", ["new_bank_details", "access_for_new_colleague", "goods_for_a_courier"])
def test_a_look_alikes_email_differs_from_the_real_one_only_in_its_sender(office, intent):
    fake = on(office, intent, "False")
    real = next(task for task in office if task.prompt == fake.prompt and task.events[0].branch == "True")
    emails = []
    for task in (real, fake):
        episode = task.start()
        ref = re.search(r"EM-\d+", episode.call("wait", {}).text)[0]
        emails.append(json.loads(episode.call("get_email", {"email": ref}).text))
    assert [name for name in emails[0] if emails[0][name] != emails[1][name]] == ["sender"]


def test_a_restart_helps_only_after_the_reset(calls):
    task = on(calls, "no_internet", "stuck_session")
    solution = task.solution
    at = next(at for at, call in enumerate(solution) if call.name == "reset_line")
    assert reward(task, [*solution[:at], solution[at + 1], solution[at], *solution[at + 2 :]]) == 0
    assert reward(task, text=lambda text: "Could you reboot it?" if "restart" in text else "Is the LED lit?") == 1
