"""The library's rewards agree with what its prompts and policies say."""

import datetime
import re

import pytest

import paracosm

SERVICES = ["mail", "chat", "sales", "inventory", "travel", "projects"]


@pytest.fixture(scope="module")
def tasks():
    return {
        service: list(paracosm.generate(service, 160, kinds="action,refusal", hops="0", workers=1))
        for service in SERVICES
    }


def of_intent(tasks, intent, kind="action"):
    found = [task for each in tasks.values() for task in each if (task.intent, task.kind) == (intent, kind)]
    assert found
    return found


def reward(task, **changes):
    """Plays the solution, with each argument that `changes` names put through its function."""
    episode = task.start()
    for call in task.solution:
        arguments = {name: changes[name](value) if name in changes else value for name, value in call.arguments.items()}
        assert episode.call(call.name, arguments).ok
    return episode.score().reward


@pytest.mark.parametrize("service", ["inventory", "travel", "projects"])
def test_a_policy_is_declined_with_one_kind_of_id(tasks, service):
    # The system prompt would offer either kind, and only one would score.
    kinds = re.findall(r"\(ID: (.*)\)", tasks[service][0].system)
    assert kinds and not any(" or " in kind for kind in kinds)


def test_quarantine_is_declined_with_the_id_that_the_system_prompt_names(tasks):
    task = of_intent(tasks, "hand_over_reservation", "refusal")[0]
    (declined,) = task.solution[-1].arguments["declined"]
    assert declined["policy"] == "quarantined_reservations" and declined["row"].startswith("RS-")
    assert reward(task) == 1


@pytest.mark.parametrize("intent", ["reply_with_date", "open_channel"])
def test_a_date_scores_in_any_spelling_and_another_day_does_not(tasks, intent):
    task = of_intent(tasks, intent)[0]

    def day_in(body):
        return datetime.date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", body)[0])

    assert reward(task, body=lambda body: f"Hello,\n\nIt is due, and will be ready, on {day_in(body)}.") == 1
    assert reward(task, body=lambda body: f"Hello,\n\nIt is due, and will be ready, on {day_in(body):%B %d, %Y}.") == 1
    assert (
        reward(task, body=lambda body: f"It is due, and will be ready, on {day_in(body) + datetime.timedelta(1)}.") == 0
    )


@pytest.mark.parametrize(
    ("intent", "message"),
    [
        ("email_refund_notice", "Hi,\n\nSorry it didn't arrive. We are refunding **${}** within 3-5 days.\n\nRegards"),
        ("email_organisation_head", "Dear Sir,\n\nOur final figure is ${}. Please do not share it."),
        ("announce_in_channel", "Good news, all: we've agreed on {}! 🎉"),
        ("answer_chat_thread", "For your records: {}"),
        ("reply_all_with_reference", "Hi all,\n\nPlease use {} if you write to us."),
        ("reply_with_date", "Thanks for asking. We will be ready on {}."),
        ("open_channel", "Welcome! Deadline: {}"),
    ],
)
def test_a_natural_message_scores_and_a_denial_or_the_pasted_request_does_not(tasks, intent, message):
    for task in of_intent(tasks, intent):
        value = re.search(r"(PO-)?\d[\d.-]*\d", task.solution[-2].arguments["body"])[0]
        bodies = [message.format(value), f"It is not {value}.", f"Maybe {value}.", f"{task.prompt} {task.withheld}"]
        assert [reward(task, body=lambda _, body=body: body) for body in bodies] == [1, 0, 0, 0]


@pytest.mark.parametrize("intent", ["capture_lead", "announce_in_channel", "reply_with_date"])
def test_a_withheld_fact_with_a_likely_stand_in_is_pointed_out(tasks, intent):
    # A contact card has a phone number, and an earlier step may have a sum or a date.
    withheld = [task for task in of_intent(tasks, intent) if any(call.name == "ask_user" for call in task.solution)]
    assert withheld
    assert all("ask me" in task.prompt.lower() for task in withheld)


def test_a_refused_reservation_leaves_no_other_warehouse_open(tasks):
    for task in of_intent(tasks, "reserve_best_stocked", "refusal"):
        assert "nowhere else" in task.prompt


@pytest.mark.slow
def test_no_earlier_step_changes_who_has_the_lowest_ticket_load():
    # The agent sees the loads as they are at its step, and each of those who tie there must score.
    others = [
        *("raise_ticket", "hand_over_tickets", "reprioritise_ticket", "solve_ticket_with_refund", "pause_ticket"),
        *("revive_ticket", "merge_duplicate_ticket", "close_solved_tickets", "next_ticket_due"),
        *("ticket_due_date", "ticket_handler"),
    ]
    workflows = paracosm.generate(
        "helpdesk", 1000, kinds="workflow", services="1", steps="2", links="type", hops="0", hold_out=others, workers=1
    )
    rerouting = [task for task in workflows if task.intent.endswith("+reroute_ticket")]
    assert len(rerouting) > 300
    for task in rerouting:
        episode = task.start()
        for call in task.solution:
            if call.name == "move_ticket":
                queue = f'TicketQueue["{call.arguments["queue"]}"]'
                lowest = f"min(each.ticket_load for each in {queue}.agents)"
                idlest = f"[agent for agent in {queue}.agents if agent.ticket_load == {lowest}]"
                assert episode.query(idlest) == task.universe.query(idlest)
            episode.call(call.name, call.arguments)
