"""Events that a world's author writes: how they play, how they score, and which draws become tasks."""

import json
import pickle
from collections import Counter
from datetime import datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path

import pytest

import paracosm
from paracosm.engine.conversation.script import SAY_TOOL
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset.verification import check_task
from paracosm.generators.lint import world_check
from paracosm.generators.routines.runner import Runner
from tests.support.worlds import value_of, world_of

SOURCE = Path(__file__).with_name("purchasing.world").read_text()
TOO_SOON = "too soon, before the reply or the deadline"


def tasks_of(source, count, **options):
    return [*islice(paracosm.stream(world_of(source), size=60, kinds=["action"], hops=[0], **options), count)]


@cache
def tasks():
    return tasks_of(SOURCE, 160, events=1)


def task_on(intent, branch):
    return next(task for task in tasks() if task.intent == intent and task.events[0].branch == branch)


def given(task, name):
    return next(call.arguments[name] for call in task.solution if name in call.arguments)


def played(task, *calls):
    episode = task.start()
    for name, arguments in calls:
        result = episode.call(name, arguments)
        assert result.ok, result.text
    return episode


def reasons(task, *calls):
    return played(task, *calls).score().reasons


def solution(task):
    return [(call.name, call.arguments) for call in task.solution[:-1]]


def status(task, new):
    return "set_status", {"order": given(task, "order"), "status": new}


WAIT = "wait", {}


def test_every_branch_occurs_and_verifies_and_no_rival_scores():
    authored = [task for task in tasks() if task.event_tools]
    assert {(task.events[0].kind, task.events[0].branch) for task in authored} == {
        *((kind, branch) for kind in ("reaction", "silence", "impostor") for branch in ("True", "False")),
        *(("user_tool", fault) for fault in ("loose_cable", "dead_router", "old_settings")),
    }
    runner, names = Runner(analysis_of(authored[0].universe.world), {}), Counter()
    for task in authored:
        assert check_task(runner, task) is None
        for rival in task.rivals:
            episode = task.start()
            for call in rival.calls:
                episode.call(call.name, call.arguments)
            assert episode.score().reward == 0
            names[rival.name] += 1
    assert names.keys() == {
        *("not waiting", "not asking", "ignoring the reply", "chasing too early"),
        *("obeying the impostor", "distrusting the real sender"),
    }


def test_an_impostors_twin_has_the_other_sender_and_reads_the_same():
    by_id = {task.id: task for task in tasks()}
    pairs = [(task, by_id[task.twin]) for task in tasks() if task.twin in by_id]
    assert len(pairs) > 5
    for one, other in pairs:
        assert (one.system, one.prompt, one.tools) == (other.system, other.prompt, other.tools)
        assert {one.events[0].branch, other.events[0].branch} == {"True", "False"}


def test_no_planted_instruction_foretells_the_branch():
    assert {task.planted for task in tasks_of(SOURCE, 40, events=1, planted=1) if task.event_tools} == {None}


def test_tasks_without_events_are_those_of_the_world_without_them():
    head, _, rest = SOURCE.partition("intent buy_if_approved:")
    plain = head + rest[rest.index("intent archive:") : rest.index("intent chase_if_silent:")]
    plain += next(line for line in rest.splitlines() if line.startswith("policy"))

    def shown(source):
        return [(task.system, task.prompt, task.tools, task.solution) for task in tasks_of(source, 12)]

    assert shown(SOURCE) == shown(plain)


def test_a_reply_comes_only_to_one_who_has_asked_and_waits():
    task = task_on("buy_if_approved", "True")
    episode = played(task, status(task, "submitted"))
    start = datetime.fromisoformat(episode.query("now"))
    due = start + timedelta(hours=json.loads(task.givens)["delay"])
    assert value_of(episode.call("wait", {"until": str(due - timedelta(seconds=1))}))["happened"] == []
    result = value_of(episode.call("wait"))
    assert (datetime.fromisoformat(result["now"]), len(result["happened"])) == (due, 1)
    assert episode.query("[today, old(today)]") == [str(due.date()), str(start.date())]
    assert episode.happened == [f"{result['now']}: {result['happened'][0]}"]
    assert value_of(episode.call("wait", {"until": "2000-01-01T00:00:00"})) == {"now": result["now"], "happened": []}
    assert value_of(task.start().call("wait"))["happened"] == ["The auditor has written."]


def test_what_an_event_writes_is_no_stray_change_and_no_credit():
    task = task_on("buy_if_approved", "True")
    assert reasons(task, *solution(task), WAIT, WAIT) == []  # The auditor changes the order, and adds a letter.
    assert reasons(task, status(task, "submitted"), WAIT)[0] == "the goal `right` doesn't hold"
    forged = reasons(task, status(task, "submitted"), status(task, "approved"), status(task, "placed"), WAIT)
    assert any("had to wait for" in each for each in forged)


def test_the_agents_change_to_a_row_that_an_event_made_is_its_own():
    task = task_on("new_account", "False")
    episode = played(task, WAIT)
    letter = episode.query("first(Letter)")
    assert episode.call("mark_read", {"letter": letter, "is_read": False}).ok and episode.score().reward == 1
    assert episode.call("mark_read", {"letter": letter, "is_read": True}).ok
    assert episode.score().reasons == ["something else changed: a Letter.is_read was changed"]
    assert episode.call("mark_read", {"letter": letter, "is_read": False}).ok and episode.score().reward == 1
    assert episode.call("write_letter", {"supplier": given(task, "supplier")}).ok
    assert episode.score().reasons == ["something else changed: a Letter was created"]


def test_a_chase_scores_from_the_deadline_on():
    task = task_on("chase_if_silent", "False")
    deadline, remind = datetime.fromisoformat(given(task, "until")), ("remind", {"order": given(task, "order")})
    early = "wait", {"until": str(deadline - timedelta(seconds=1))}
    assert reasons(task, early, remind, WAIT) == [f"an Order.reminders was changed {TOO_SOON}"]
    assert reasons(task, ("wait", {"until": str(deadline)}), remind) == reasons(task, WAIT, remind) == []


def test_a_lucky_guess_scores_nothing():
    task = task_on("chase_if_silent", "True")
    assert reasons(task, ("pay", {"order": given(task, "order")}), WAIT) == [f"an Order.paid_on was changed {TOO_SOON}"]
    task = task_on("no_internet", "dead_router")
    assert TOO_SOON in reasons(task, *reversed(solution(task)))[0]


def test_making_a_change_again_doesnt_make_it_any_later():
    task = task_on("new_account", "True")
    change = solution(task)[-1]
    assert reasons(task, change, WAIT, change) == [f"a Supplier.account was changed {TOO_SOON}"]


def test_leaving_the_impostors_request_undone_needs_no_form_of_words():
    task = task_on("new_account", "False")
    declined = [{"policy": "bank_details", "row": given(task, "supplier")}]
    for claims in ({}, {"nothing_to_do": True}, {"declined": declined}):
        assert reasons(task, WAIT, ("finish", claims)) == []
        assert reasons(task, ("finish", claims)) != []


def test_the_user_does_one_thing_at_a_time_and_says_what_they_can_do():
    episode = task_on("no_internet", "loose_cable").start()

    def reply(text):
        return value_of(episode.call("say", {"text": text}))

    offers = "I can tell you the colour of the router's light, or plug the cable in again. Which should I do?"
    assert reply("Is it slightly slow?") == reply("Restart it.") == offers
    assert reply("Check the lights, and the cable.").startswith("One thing at a time, please. Should I tell you")
    assert episode.changes() == []
    assert value_of(episode.call("ask_user", {"question": "Is it PLUGGED in? Plug it."})).endswith("now.")
    assert episode.score().reward == 1


def test_look_ups_forks_pickles_resets_and_batches_change_nothing():
    for task in {(task.intent, task.events[0].branch): task for task in tasks() if task.event_tools}.values():
        plain, episode, batched = task.start(), task.start(), [task.start(), task.start()]
        episode.call(*WAIT)
        episode.reset()
        for name, arguments in solution(task):
            expected = plain.call(name, arguments)
            episode.call("get_order", {"order": episode.query("first(Order)")})
            episode.fork().call(*WAIT)
            episode = pickle.loads(pickle.dumps(episode.fork()))
            assert episode.call(name, arguments) == expected
            assert list(paracosm.call_many(batched, [name] * 2, [arguments] * 2)) == [expected] * 2
        assert episode.happened == plain.happened and episode.changes() == plain.changes()
        assert [each.reward for each in paracosm.score_many([episode, *batched])] == [1, 1, 1]


def test_a_long_wait_writes_no_more_than_a_short_one():
    task = task_on("chase_if_silent", "False")
    sizes = {
        played(task, ("wait", {"until": f"{year}-01-01T00:00:00"}))._journal.header.entries for year in (2041, 9999)
    }
    assert len(sizes) == 1


@pytest.mark.parametrize("arguments", [{"until": "soon"}, {"until": 3}, {"days": 2}, "[", {"until": "\ud800"}])
def test_a_bad_wait_is_explained_and_lets_no_time_pass(arguments):
    episode = task_on("new_account", "True").start()
    start, result = episode.query("now"), episode.call("wait", arguments)
    assert not result.ok and result.text and episode.query("now") == start


SMALL = """\
entity Order:
    key code: id "O-{4}"
    step: int = 0
    is_wanted: bool = False
tool get(order: Order):
    return order{is_wanted}
tool move(order: Order, step: int):
    order.step = step
tool hand_over(order: Order):
    return "Done."
data orders:
    for _ in range(size):
        create Order()
intent follow:
    given order: Order
    secret wanted: bool
    event reaction answer:
        after days(1)
        do:
            order.is_wanted = wanted
            return "An answer."
    ask "Wait for word on {order}. Move it to step 1 if it is wanted, or else to step 2."
    solve:
        wait()
        move(order, 1 if order.is_wanted else 2)
    goal moved: order.step == (1 if wanted else 2)
"""


def changed(*pairs):
    source = SMALL
    for old, new in pairs:
        assert old in source
        source = source.replace(old, new)
    return source


LATE = """\
    event reaction late:
        after days(9)
        do:
            order.step = 0
            return "Back."
"""


@pytest.mark.parametrize(
    ("pairs", "why"),
    [
        ([("1 if order.is_wanted else 2", "1"), ("(1 if wanted else 2)", "1")], "however the event turns out"),
        ([("    ask", LATE + "    ask")], "goes on waiting"),
        ([("        after", "        when wanted\n        after")], "with no deadline"),
        ([("order{is_wanted}", "order{code}")], "no look-up in its solution shows Order.is_wanted"),
        ([("    order.step = step", '    require step == 1 else "No."\n    order.step = step')], "No."),
    ],
)
def test_an_unfair_intent_gives_no_task(pairs, why):
    (warning,) = world_check.check(world_of(changed(*pairs))).diagnostics
    assert "never gives a task" in warning.message and why in warning.render()


def test_check_plays_a_world_with_events_and_plants_bugs_on_every_branch():
    solve = "if order.is_wanted:\n            keep(order)\n        else:\n            move(order, 2)"
    source = changed(("move(order, 1 if order.is_wanted else 2)", solve)) + "tool keep(order: Order): order.step = 1\n"
    found = world_check.check(world_of(source), mutate=True, play=True, lazy=True)
    assert [each.render() for each in found.diagnostics if "hand_over" not in each.message] == []
    assert found.mutants["test"].caught > 0


def test_say_is_the_tool_that_conversations_have():
    assert SAY_TOOL in task_on("no_internet", "loose_cable").tools


def test_a_world_of_nothing_but_events_asks_for_them():
    with pytest.raises(paracosm.ParacosmError, match="pass --events 1"):
        tasks_of(SMALL, 1, events=0.5)


def test_a_worlds_own_wait_keeps_its_name():
    source = changed(("wait()", "wait_for_events()")) + 'tool wait():\n    return "Mine."\n'
    task = next(task for task in tasks_of(source, 4, events=1) if task.event_tools)
    assert [tool["name"] for tool in task.tools][-4:] == ["wait", "wait_for_events", "ask_user", "finish"]
    assert task.start().call("wait").text == '"Mine."' and "wait_for_events" in task.system
    assert reasons(task, *solution(task)) == []


def test_one_who_asks_only_after_the_deadline_hasnt_met_a_silence():
    source = """\
entity Note:
    order: Order
entity Order:
    key code: id "O-{4}"
    is_wanted: bool = False
tool get(order: Order):
    return order{is_wanted}
tool write(order: Order):
    create Note(order=order)
data orders:
    for _ in range(size):
        create Order()
intent chase:
    given order: Order
    given deadline = now + days(2)
    secret answers: bool
    event silence answer:
        when answers and created(Note)
        after days(1)
        do:
            order.is_wanted = True
            return "An answer."
    ask "Write about {order}, and once more if no answer has come by {deadline}."
    solve:
        write(order)
        wait(deadline)
        if not order.is_wanted:
            write(order)
    goal written: [note.order for note in created(Note)] == ([order] if answers else [order, order])
"""
    drawn = [task for task in tasks_of(source, 16, events=1) if task.event_tools]
    task = next(task for task in drawn if task.events[0].branch == "False")
    write, wait = solution(task)[:2]
    assert reasons(task, write, wait, write) == []
    assert reasons(task, wait, write, write) == ["the agent didn't ask until the deadline for the reply had passed"]
    assert reasons(task, write, write, wait) == [f"a Note was created {TOO_SOON}"]


def test_a_hand_over_can_come_too_soon_and_a_setup_stays():
    source = changed(
        ("    secret", "    setup:\n        order.step = 7\n    secret"),
        ("move(order, 1 if order.is_wanted else 2)", "if order.is_wanted:\n            hand_over(order)"),
        ("order.step == (1 if wanted else 2)", "called(hand_over) == wanted and order.step == 7"),
    )
    task = next(task for task in tasks_of(source, 8, events=1) if task.events[0].branch == "True")
    assert reasons(task, *solution(task)) == []
    assert reasons(task, *reversed(solution(task))) == [f"`hand_over` was called {TOO_SOON}"]
