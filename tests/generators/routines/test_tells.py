"""A prompt doesn't tell whether its request is forbidden, or which branch it takes."""

import re
from collections import Counter
from statistics import mean

import pytest

import paracosm
from paracosm.generators.analysis.telling_fields import telling_fields
from tests.support.worlds import world_of

HALL = """
service hall "Bookings of a hall."
user: Guest
entity Guest:
    key name: text
entity Booking:
    key code: id "B-{4}"
    guest: Guest
        says "the guest of {}"
        inverse bookings says "the [booking|bookings] of {}"
    day: date
        says "the date of {}"
    fee: int
        says "the fee of {}"
    limit: int
    helpers: set[Guest]
    discount: int = 0
    is_live: bool = True
data bookings:
    guests = [create Guest(name=invent.person()) for _ in range(300)]
    for _ in range(1500):
        create Booking(
            guest=draw.one(guests), day=today + draw.int(0, 11), fee=draw.int(1, 999), limit=draw.int(1, 60),
            helpers=set(draw.sample(guests, 30)),
        )
tool get_guest(guest: Guest):
    return guest{name, bookings}
tool get_booking(booking: Booking):
    return booking{code, guest, day, fee, limit, helpers, discount, is_live}
tool cancel(booking: Booking):
    require booking.is_live else "It is cancelled."
    booking.is_live = False
tool set_discount(booking: Booking, discount: int):
    require booking.is_live else "It is cancelled."
    booking.discount = discount
tool add_helper(booking: Booking, guest: Guest):
    booking.helpers.add(guest)
policy notice "No cancelling, and no new helpers, in the last three days.":
    forbid cancel, add_helper where booking.day < today + 3
policy limits "No discount may be over its booking's limit.":
    forbid set_discount where discount > booking.limit
"""
INTENTS = """
intent call_off:
    given booking: Booking where booking.is_live
    ask "Cancel {booking}."
    solve:
        cancel(booking)
    goal g: not booking.is_live

intent call_off_all:
    given bookings: set[Booking]
    ask "Cancel {bookings}."
    solve:
        for booking in bookings:
            cancel(booking)
    goal g: not any(booking.is_live for booking in bookings)

intent reduce:
    given booking: Booking where booking.is_live
    given discount = draw.int(1, 50)
    ask "Take {discount} off {booking}."
    solve:
        set_discount(booking, discount)
    goal g: booking.discount == discount

intent staff:
    given booking: Booking
    given guest: Guest where guest not in booking.helpers
    ask "Have {guest} help at {booking}."
    solve:
        add_helper(booking, guest)
    goal g: booking.helpers == old(booking.helpers) | guest

intent join:
    given booking: Booking where booking.day > today + 3
    ask "Cancel {booking}, but first add me as a helper if need be."
    solve:
        if user not in get_booking(booking).helpers:
            add_helper(booking, user)
        cancel(booking)
    goal g: not booking.is_live and booking.helpers == old(booking.helpers) | user
"""


def tasks_of(names, count, **options):
    chosen = [each for each in INTENTS.split("\n\n") if each.split()[1].rstrip(":") in names.split()]
    return list(paracosm.generate(world_of("\n".join([HALL, *chosen])), count, workers=1, **options))


def by_kind(name, hops, measure):
    tasks = tasks_of(name, 900, kinds="action=2,refusal=1", hops=hops)
    return [mean(measure(task.prompt) for task in tasks if task.kind == kind) for kind in ("action", "refusal")]


def test_no_reference_states_what_a_policy_tests():
    prompts = " ".join(task.prompt for task in tasks_of("call_off", 100, kinds="action,refusal", hops="1"))
    assert "whose fee" in prompts and "whose date" not in prompts


def test_refusals_list_as_many_rows_as_actions():
    allowed, refused = by_kind("call_off_all", "0", lambda prompt: prompt.count("B-"))
    assert allowed == pytest.approx(refused, abs=0.6)


def test_refusals_state_the_same_values_as_actions():
    allowed, refused = by_kind("reduce", "0", lambda prompt: int(re.search(r"\d+", prompt)[0]))
    assert allowed == pytest.approx(refused, abs=2.5)


def test_a_hop_that_the_policy_ignores_is_as_common_in_refusals():
    allowed, refused = by_kind("staff", "2", lambda prompt: prompt.startswith("Have the"))
    assert refused > 0.2 and allowed == pytest.approx(refused, abs=0.12)


def test_a_branch_on_the_user_is_even():
    tasks = tasks_of("join", 200, kinds="action", hops="0")
    assert 0.38 < mean(any(call.name == "add_helper" for call in task.solution) for task in tasks) < 0.62


def test_no_step_needs_an_earlier_one_to_be_forbidden():
    tasks = tasks_of("call_off reduce staff", 150, kinds="workflow", services="1", steps="2", hops="0")
    chains = Counter(task.intent for task in tasks)
    assert chains["staff+reduce"] + chains["reduce+call_off"] > 0 and not chains["call_off+reduce"]


def test_a_field_from_which_a_tested_date_is_worked_out_tells_too():
    program = paracosm.load("helpdesk").program
    telling = {str(field) for field in telling_fields(program, program.intents["pause_ticket"])}
    assert {"Ticket.due", "Ticket.priority"} <= telling and "Ticket.subject" not in telling
