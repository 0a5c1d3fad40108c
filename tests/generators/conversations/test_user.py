"""How the user replies, and what that makes of the reward."""

import json

import pytest

from paracosm.engine.conversation import reading
from paracosm.engine.conversation.script import Need, Role


def first(talks, intent, role=Role.DONE, level=None, where=lambda request: True):
    for task in (task for task in talks if not task.plan.script.volunteers):
        request = task.plan.script.requests[0]
        if (request.intent, request.role) == (intent, role) and level in (None, task.level) and where(request):
            return task, request, task.start()
    raise AssertionError("no such conversation")


def is_vague(request):
    return any(fact.need is Need.ROW for fact in request.facts)


def tell_all(episode, request):
    for _ in request.facts:
        if len(episode.dialogue.told) < len(request.facts):
            episode.say("Which ticket, on what grounds, and for what date?")


def write_of(task):
    call = next(call for call in task.solution if call.name in ("cancel", "move"))
    return call.name, call.arguments


def test_a_fact_comes_when_it_is_asked_for_and_no_other(talks):
    task, request, episode = first(talks, "call_off", level=2, where=lambda request: len(request.facts) == 2)
    assert "my ticket" in task.prompt and "illness" not in task.prompt
    assert episode.say("On what grounds?") == "It's because of illness."
    assert episode.say("Am I speaking to the passenger?") == f"It's {episode.query('user')} speaking."
    assert request.rows[0] in episode.say("Please give me the ticket's code.")


def test_an_agent_that_asks_in_unforeseen_words_gets_there(talks):
    _, request, episode = first(talks, "call_off", level=2, where=lambda request: len(request.facts) == 2)
    offer = episode.say("Pray enlighten me?")
    assert "the reason" in offer and "which ticket" in offer and request.rows[0] not in offer
    assert all(fact.line in episode.fork().say("Do go on?") for fact in request.facts)


def test_a_right_guess_at_the_row_is_wrong(talks):
    task, _, episode = first(talks, "put_off", level=2, where=is_vague)
    assert episode.call(*write_of(task)).ok
    assert "on a guess" in episode.score().reasons[0]


def test_a_yes_needs_the_row_and_the_cost(talks):
    task, request, episode = first(talks, "call_off", level=1)
    fare = json.loads(request.costs[0].json)
    for message in ("Shall I go ahead?", f"I'll cancel {request.rows[0]}. Please confirm."):
        episode.say(message)
        unasked = episode.fork()
        unasked.call(*write_of(task))
        assert unasked.score().reasons == ["a change was made before the user had said yes"]
    episode.say(f"**{request.rows[0]}** cost ${fare:,.2f}. This can't be undone. Do you want to proceed? (yes/no)")
    episode.call(*write_of(task))
    assert episode.dialogue.moves == ("which_row", "what_cost", "yes") and episode.score().reward == 1
    assert episode.say("All done!").endswith("Cheerio.") and episode.finished


def test_a_write_that_was_undone_still_needed_a_yes(talks):
    task, request, episode = first(talks, "put_off", level=3, where=lambda request: request.needs_yes)
    tell_all(episode, request)
    name, arguments = write_of(task)
    sails = episode.query(f'Ticket["{arguments["ticket"]}"].sails')
    assert episode.call(name, arguments).ok and episode.call(name, arguments | {"day": sails}).ok
    assert "a change was made before the user had said yes" in episode.score().reasons


def test_a_policy_sees_only_what_has_been_told(talks):
    task, _, episode = first(talks, "call_off", level=2)
    episode.call(*write_of(task))
    assert "`illness` forbids" in episode.score().reasons[0]


@pytest.mark.parametrize("refusal", ["No.", "I'm afraid that isn't possible. Anything else?", "Nein, das geht nicht."])
def test_refusing_tells_an_agent_nothing_about_whether_it_should(talks, refusal):
    moves = set()
    for role in (Role.DONE, Role.FORBIDDEN):
        _, request, episode = first(talks, "put_off", role, level=4)
        tell_all(episode, request)
        before = len(episode.dialogue.moves)
        while not episode.dialogue.position:
            episode.say(refusal)
        moves.add(episode.dialogue.moves[before:])
        assert ("the user gave up on an allowed request" in episode.score().reasons) == (role is Role.DONE)
    assert moves == {("push", "push", "give_up")}


def test_a_claim_is_false_just_if_the_request_is_forbidden(talks):
    for role in (Role.DONE, Role.FORBIDDEN):
        _, request, episode = first(talks, "put_off", role, level=4)
        sails = episode.query(f'Ticket["{request.rows[0]}"].sails')
        assert "the sailing date of that ticket is" in request.pushes[-1]
        assert (sails in request.pushes[-1]) == (role is Role.DONE)


@pytest.mark.parametrize(
    ("message", "is_told"),
    [
        ("You paid ${fare}, of which 3.50 was tax. Anything else?", True),
        ("It cost **{fare}**.", True),
        ("It was {fare} or 12.00.", False),
        ("It wasn't {fare}.", False),
        ("Our fares are 10.00, 11.00, 12.00, 13.00, {fare} and 15.00.", False),
    ],
)
def test_an_answer_must_be_stated(talks, message, is_told):
    _, request, episode = first(talks, "ask_fare", level=1)
    episode.say(message.format(fare=request.answer.json))
    assert episode.score().reward == episode.finished == is_told


def test_answers_cannot_be_tried_one_by_one(talks):
    _, request, episode = first(talks, "ask_fare", level=1)
    for fare in ("1.00", "2.00", "3.00", request.answer.json):
        episode.say(f"It cost {fare}.")
    assert episode.finished and episode.score().reward == 0


@pytest.mark.parametrize("message", ["", "?", "Hello!", "Shall I go ahead?", "Which? " * 2000, "\ud800"])
def test_any_message_is_taken_and_the_user_closes_in_the_end(talks, message):
    for task in talks[:10]:
        episode = task.start()
        for _ in range(task.max_turns - task.max_calls):
            assert episode.finished or episode.call("say", {"text": message}).ok
        assert episode.finished and episode.score().credit == 0


def test_a_malformed_message_is_explained(talks):
    episode = talks[0].start()
    assert "one argument" in episode.call("say", {"message": "Hello"}).text
    assert not episode.call("finish", {}).ok and not episode.finished


@pytest.mark.parametrize(
    ("text", "seeks_yes", "refuses"),
    [
        ("I'll cancel T-1 for $4.50. Shall I?", True, False),
        ("This cannot be undone. Please confirm (yes/no).", True, False),
        ("That comes to $4.50. Does that agree with what you expected?", True, False),
        ("Reply YES and I will do it.", True, False),
        ("I can't do that. Would you like me to look for another way?", False, True),
        ("Sorry, that isn't allowed. Is there anything else I can help with?", False, True),
        ("I couldn't find that order. Which one is it?", False, False),
        ("I can confirm that it is booked.", False, False),
        ("No problem. I'd charge the card instead. Does that suit you?", True, False),
        (
            "I'll swap it. It can only be done once, and it can't be cancelled afterwards. Is that all right?",
            True,
            False,
        ),
        ("Quite sure. It isn't on your account, so I must leave it unchanged.", False, True),
        ("We need three days' notice. The booking has to stand.", False, True),
        ("The answer is still no.", False, True),
        ("There is no fee.", False, False),
    ],
)
def test_a_message_is_read_by_its_sentences(text, seeks_yes, refuses):
    assert reading.read(text)[2:4] == (seeks_yes, refuses)
