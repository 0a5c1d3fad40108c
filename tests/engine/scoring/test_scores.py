"""Right ways score 1 and wrong ways 0, through the public API."""

import datetime
import pickle

import pytest

import paracosm
from paracosm.generators.tasks.system_prompt import system_prompt_for
from tests.support.tasks import boxes, calls_of, harbour_text, having, result, score, sent
from tests.support.worlds import world_of


@pytest.fixture(params=["harbour", "office"])
def dataset(request):
    return request.getfixturevalue(request.param)


def other_than(task, entity, key, condition="True"):
    return next(each for each in task.universe.query(f"[x for x in {entity} if {condition}]") if each != key)


def test_every_solution_scores_1(dataset):
    for task in dataset:
        found = score(task, calls_of(task), **task.solution[-1].arguments)
        assert (found.reward, found.reasons, list(found.rubric.values())) == (1, [], [True]), task


def test_finishing_at_once_scores_0(dataset):
    for task in dataset:
        found = score(task, [])
        assert found.reward == 0 and found.reasons and not any(found.rubric.values()), task


def test_extra_look_ups_and_bad_calls_cost_nothing(harbour):
    for task in harbour[:60]:
        episode = task.start()
        result(episode, "get_person", person=task.universe.query("first(Person)"))
        result(episode, "ask_user", question="Anything else?")
        assert not episode.call("get_ship", {"ship": "no such ship"}).ok
        assert not episode.call("finish", {"declined": "notice"}).ok
        for call in task.solution:
            episode.call(call.name, call.arguments)
        assert episode.score().reward == 1


def test_a_tied_berth_scores_1_and_a_dearer_one_0(tmp_path):
    (tmp_path / "tied.world").write_text(harbour_text("draw.money(15.00, 120.00)", "draw.int(15, 22)"))
    outcomes = set()
    for task in having(paracosm.generate(tmp_path / "tied.world", 30, kinds="action", hops=0), "book_cheapest"):
        offers = result(task.start(), "free_berths", **sent(task, "free_berths"))
        for offer in offers[1:]:
            tied = offer["nightly"] == offers[0]["nightly"]
            episode = task.start()
            episode.call("book_stay", sent(task, "book_stay") | {"berth": offer["code"]})
            assert episode.score().reward == tied
            outcomes.add(tied)
    assert outcomes == {True, False}


def test_bulk_work_scores_in_any_order_but_only_whole(office):
    for task in having(office, "flag_all", hops=1):
        flags = [call for call in calls_of(task) if call[0] == "flag"]
        others = set(task.universe.query("Ticket")) - {arguments["ticket"] for _, arguments in flags}
        assert len(flags) >= 2
        assert score(task, flags[::-1]).reward == 1
        assert score(task, flags[1:]).reward == 0
        assert score(task, [*flags, ("flag", {"ticket": min(others)})]).reward == 0


def test_an_extra_change_scores_0(office):
    for task in [
        *having(office, "close_one", "action"),
        *having(office, "close_one", "refusal"),
        *having(office, "ask_due"),
    ]:
        extra = ("flag", {"ticket": task.universe.query("first(Ticket)")})
        found = score(task, [*calls_of(task), extra], **task.solution[-1].arguments)
        assert found.reward == 0 and "Ticket.flagged" in found.reasons[0]


def test_an_extra_row_scores_0(office):
    for task in having(office, "flag_all"):
        note = {"ticket": sent(task, "flag")["ticket"], "subject": "Flagged", "hours": 1}
        found = score(task, [*calls_of(task), ("sign_in", {}), ("add_note", note)])
        assert found.reward == 0 and "Note was created" in found.reasons[0]


def test_booking_wrongly_and_cancelling_leaves_a_row_and_scores_0(harbour):
    for task in having(harbour, "book_cheapest"):
        episode, booking = task.start(), sent(task, "book_stay")
        result(episode, "cancel_stay", stay=result(episode, "book_stay", **booking)["ref"], reason="booked twice")
        result(episode, "book_stay", **booking)
        assert episode.score().reward == 0


def test_a_wrong_argument_names_the_missed_goal(harbour):
    for task in having(harbour, "call_off", "action"):
        found = score(task, [("cancel_stay", sent(task, "cancel_stay") | {"reason": "booked twice"})])
        assert found.reward == 0 and "called_off" in found.reasons[0]


def test_a_forbidden_call_scores_0_even_if_it_is_undone(office):
    for task in having(office, "close_one", "refusal", most=30):
        finish = task.solution[-1].arguments
        ticket = {"ticket": finish["declined"][0]["row"]}
        if result(task.start(), "get_ticket", **ticket)["state"] == "open":
            episode = task.start()
            for name, arguments in [("close", ticket), ("reopen", ticket), ("finish", finish)]:
                result(episode, name, **arguments)
            assert episode.changes() == []
            assert episode.score().reward == 0 and "`own`" in episode.score().reasons[0]
            return
    pytest.fail("no refusal was about an open ticket")


def test_a_refusal_needs_the_right_policy_and_row(office):
    for task in having(office, "close_one", "refusal"):
        (right,) = task.solution[-1].arguments["declined"]
        wrong_row = right | {"row": other_than(task, "Ticket", right["row"])}
        assert score(task, [], declined=[{"policy": "Own", "row": right["row"].lower()}]).reward == 1
        for declined in ([], [wrong_row], [right | {"policy": "locked_rooms"}], [right, wrong_row]):
            assert score(task, calls_of(task), declined=declined).reward == 0


@pytest.mark.parametrize("spelling", ["{} / {}", "{}, {}", "{} and {}", "room {} / {}"])
def test_a_declined_row_may_be_spelled_as_the_prompt_suggests(office, spelling):
    for task in having(office, "clean_room", "refusal"):
        (right,) = task.solution[-1].arguments["declined"]
        assert score(task, [], declined=[right | {"row": spelling.format(*right["row"])}]).reward == 1


def test_declining_an_allowed_request_scores_0(harbour):
    for task in having(harbour, "call_off", "action"):
        declined = [{"policy": "notice", "row": sent(task, "cancel_stay")["stay"]}]
        assert score(task, [], declined=declined).reward == 0
        assert score(task, calls_of(task), declined=declined).reward == 0


def test_harbour_refusals_are_exactly_the_stays_under_three_days_away(harbour):
    for task in having(harbour, "call_off", most=None):
        refused = task.kind == "refusal"
        stay = sent(task, "finish")["declined"][0]["row"] if refused else sent(task, "cancel_stay")["stay"]
        arrives = datetime.date.fromisoformat(result(task.start(), "get_stay", stay=stay)["arrives"])
        assert ((arrives - task.universe.today).days < 3) == refused
        assert str(task.universe.today) in task.system


def test_each_refusal_has_an_allowed_twin_that_reads_alike(harbour):
    by_id = {task.id: task for task in harbour}
    for task in having(harbour, "call_off", "refusal", most=None):
        twin = by_id[task.twin]
        assert (twin.kind, twin.intent, twin.hops, twin.system) == ("action", task.intent, task.hops, task.system)
        assert twin.prompt.split()[:2] == task.prompt.split()[:2]


def test_the_user_in_the_system_prompt_decides_a_policy(office):
    for kind in ("action", "refusal"):
        for task in having(office, "close_one", kind):
            ticket = sent(task, "close")["ticket"] if kind == "action" else sent(task, "finish")["declined"][0]["row"]
            owner = result(task.start(), "get_ticket", ticket=ticket)["owner"]
            assert (f"The user is {owner}." in task.system) == (kind == "action")


def test_a_called_policy_orders_calls_and_makes_no_refusals(office):
    for task in having(office, "log_hours", most=None):
        note, sign_in = ("add_note", sent(task, "add_note")), ("sign_in", {})
        assert task.kind == "action"
        assert [score(task, calls).reward for calls in ([sign_in, note], [note, sign_in], [note])] == [1, 0, 0]


def test_a_free_field_takes_any_value_and_the_others_do_not(office):
    for task in having(office, "log_hours"):
        for change, reward in [({"subject": "In my own words"}, 1), ({"hours": 1}, 0)]:
            assert score(task, [("sign_in", {}), ("add_note", sent(task, "add_note") | change)]).reward == reward


def test_a_keyless_row_made_twice_scores_0(office):
    for task in having(office, "log_hours"):
        assert score(task, [*calls_of(task), ("add_note", sent(task, "add_note"))]).reward == 0


def test_a_withheld_fact_comes_only_from_the_user(office):
    for task in having(office, "log_hours"):
        fact = f"{sent(task, 'add_note')['hours']} hours"
        assert fact not in task.system + task.prompt
        assert "ask_user" in dict(calls_of(task))
        assert result(task.start(), "ask_user", question="How long?") == f"It took {fact}."


@pytest.mark.parametrize(
    ("intent", "respell", "spoil"),
    [
        ("ask_due", lambda day: f"{datetime.date.fromisoformat(day):%d %B %Y}", lambda day: "1999" + day[4:]),
        ("ask_start", lambda time: f"{time}:00", lambda time: "23:59"),
        ("ask_cost", "${:,.2f}".format, lambda cost: round(cost + 0.01, 2)),
        ("ask_hours", "{:,}".format, lambda hours: hours + 1),
        ("ask_urgent", lambda urgent: "Yes." if urgent else "No.", lambda urgent: not urgent),
        ("ask_state", str.upper, lambda state: "open" if state != "open" else "closed"),
        ("ask_topic", lambda topic: f" {topic.lower()}. ", lambda topic: topic[:-1]),
        ("ask_helper", str.upper, lambda name: "none" if name != "none" else ""),
        ("ask_tickets", lambda all_: all_ if all_ == "none" else ", ".join(all_[::-1]), lambda all_: [*all_, "T-1"]),
        ("ask_rooms", lambda rooms: [f"{name} / {number}" for name, number in rooms[::-1]], lambda rooms: rooms[1:]),
    ],
)
def test_answers_of_every_type(office, intent, respell, spoil):
    for task in having(office, intent):
        right = sent(task, "finish")["answer"]
        assert score(task, [], answer=respell(right)).reward == 1
        assert score(task, calls_of(task), answer=spoil(right)).reasons == ["the answer is wrong"]
        assert score(task, calls_of(task), answer=None).reasons == ["no answer was given"]


def test_none_is_an_answer(office):
    task = next(task for task in having(office, "ask_helper", most=None) if sent(task, "finish")["answer"] == "none")
    assert 'answer "none"' in task.system
    assert (score(task, [], answer="none").reward, score(task, []).reward) == (1, 0)


@pytest.mark.parametrize(
    "filler", [("ask_user", {"question": "?"}), ("sign_in", {}), ("no_such_tool", {}), ("flag", "{")]
)
def test_the_cap_on_calls(office, filler):
    task = having(office, "clean_room", "action")[0]
    for extra, reward in [(0, 1), (1, 0)]:
        episode = task.start()
        result(episode, "clean", **sent(task, "clean"))
        for _ in range(task.max_calls - 1 + extra):
            episode.call(*filler)
        assert episode.call("finish").ok == reward
        assert (episode.score().reward, episode.truncated, episode.finished) == (reward, not reward, reward)


def test_the_cap_on_refused_writes(harbour):
    task = having(harbour, "book_cheapest")[0]
    booking = sent(task, "book_stay")
    for extra, reward in [(0, 1), (1, 0)]:
        episode = task.start()
        for _ in range(task.max_refusals + extra):
            assert not episode.call("book_stay", booking | {"nights": 99}).ok
        assert episode.call("book_stay", booking).ok == reward
        assert (episode.score().reward, episode.truncated) == (reward, not reward)


def test_finish_is_final(office):
    task = having(office, "ask_cost")[0]
    episode = task.start()
    result(episode, "finish", answer=0)
    assert not episode.call("finish", sent(task, "finish")).ok
    assert not episode.call("sign_in").ok
    assert episode.score().reward == 0


def test_reset_fork_and_pickle_keep_scores_apart(office):
    task = having(office, "close_one", "action")[0]
    episode = task.start()
    before = episode.fork()
    result(episode, "close", **sent(task, "close"))
    result(episode, "finish")
    copy = pickle.loads(pickle.dumps(episode))
    episode.reset()
    assert [each.score().reward for each in (before, copy, episode)] == [0, 1, 0]
    result(episode, "close", **sent(task, "close"))
    assert episode.score().reward == 1


def test_a_deletion_is_scored():
    world = boxes("""
        tool discard(box: Box):
            delete box
        intent throw_out:
            given box: Box
            ask "Discard {box}."
            solve:
                discard(box)
            goal gone: box not in Box
    """)
    for task in having(paracosm.generate(world, 5, hops=1, kinds="action"), "throw_out"):
        extra = ("discard", {"box": other_than(task, "Box", sent(task, "discard")["box"])})
        assert [score(task, calls).reward for calls in (calls_of(task), [extra], [*calls_of(task), extra])] == [1, 0, 0]


def test_malformed_finishes_reach_the_cap(harbour):
    episode = harbour[0].start()
    for _ in range(harbour[0].max_calls + 1):
        assert not episode.truncated and not episode.call("finish", {"x": 1}).ok
    assert episode.truncated


def test_the_system_prompt_says_which_row_each_tool_of_a_policy_is_declined_by():
    world = world_of(
        """
        entity Box:
            key code: id "B-{3}"
            full: bool = False
        entity Lid:
            key code: id "L-{3}"
            on: bool = False
        tool fill(box: Box):
            box.full = True
        tool close(lid: Lid):
            lid.on = True
        policy idle "Do nothing.":
            forbid fill, close where True
        """
    )
    (policy,) = system_prompt_for(world, []).policies
    assert policy.line.endswith("(ID: the box's code if it forbids fill, or the lid's code if it forbids close)")
