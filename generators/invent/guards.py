"""The conditions on which a composed tool refuses a call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from paracosm.generators.invent.clauses import Guard, Operation, Subject


def in_state(s: Subject, allowed: list[str]) -> Guard:
    barred = [each for each in s.states if each not in allowed]
    if barred == [s.last]:
        rule, condition, words = "not ended", f"$R.status != {s.last}", f"it is not {s.last}"
    else:
        rule = "one state" if len(allowed) == 1 else "two states"
        condition, words = " or ".join(f"$R.status == {each}" for each in allowed), "it is " + " or ".join(allowed)
    meet, miss = f"$R.status = {allowed[0]}", f"$R.status = {barred[0]}"
    return Guard(rule, condition, words, "{$R} is {$R.status}.", meet, miss)


def in_range(s: Subject, name: str) -> Guard:
    most = s.rng.one([15, 20, 30, 50])
    words = f"`{name}` is from 1 to {most}"
    bad = ({"N": "0"}, {"N": str(most + 1)})
    return Guard("range", f"1 <= $N <= {most}", words, f"Give a number from 1 to {most}.", bad_arguments=bad)


def _at_least(rule: str, cell: str, least: str, step: str, words: str, error: str) -> Guard:
    return Guard(rule, f"{cell} >= {least}", words, error, f"{cell} = {least}", f"{cell} = {least} - {step}")


def room_for(s: Subject, count: str, of: str = "$H") -> Guard:
    if s.resource == "stock":
        words = f"{s.its('stock', of)} covers the {s.units}"
        return _at_least("stock", s.hosts("stock", of), count, "1", words, f"{{{of}}} has too few {s.units} in stock.")
    words = f"{s.its('capacity', of)} will still cover the {s.units} of all its {s.record.plural} that aren't {s.last}"
    error = f"{{{of}}} has no room for that many {s.units}."
    return _at_least("capacity", s.hosts("capacity", of), f"{s.load(of)} + {count}", "1", words, error)


def free_days(s: Subject, start: str, end: str) -> Guard:
    """The days from `start` up to but not including `end`."""
    clash = f"each.status != {s.last} and each.start_date < {end} and {start} < each.start_date + each.days"
    return Guard(
        "free days",
        f"not any({clash} for each in {s.peers()})",
        f"none of those days is taken by another {s.record} of the {s.host} that isn't {s.last}",
        "{$H} is taken on some of those days.",
        f"rival.status = {s.first}\nrival.start_date = {end}",
        f"rival.start_date = {end} - 1",
        prepare="rival",
    )


def funded(s: Subject) -> Guard:
    fund, error = s.hosts("fund"), "{$H} has too little in its fund."
    if s.rng.chance(0.5):
        return _at_least("funds", fund, "$C", "0.01", f"{s.its('fund')} covers the charge", error)
    floor = s.rng.one(["25.00", "50.00", "100.00"])
    return _at_least("reserve", fund, f"$C + {floor}", "0.01", f"at least {floor} will stay in {s.its('fund')}", error)


def _unfrozen(s: Subject, of: str) -> Guard:
    cell, error = s.hosts("freeze", of), f"{{{of}}} has frozen its {s.record.plural}."
    return Guard("freeze", f"not {cell}", f"{s.its('freeze', of)} is off", error, f"{cell} = False", f"{cell} = True")


def _before_deadline(s: Subject, of: str) -> Guard:
    words = f"{s.its('deadline', of)} is today or later"
    return _at_least("deadline", s.hosts("deadline", of), "today", "1", words, f"The deadline of {{{of}}} has passed.")


def _within_quota(s: Subject, of: str) -> Guard:
    cell, count = s.hosts("quota", of), s.count(of)
    words = f"{s.its('quota', of)} is more than the number of its {s.record.plural} that aren't {s.last}"
    error = f"{{{of}}} has reached its quota."
    return Guard("quota", f"{count} < {cell}", words, error, f"{cell} = {count} + 1", f"{cell} = {count}")


def _one_each(s: Subject, of: str) -> Guard:
    return Guard(
        "one each",
        f"not any(each.{s.holder} == $P and each.status != {s.last} for each in {s.peers(of)})",
        f"that person's other {s.record.plural} with the {s.host}, if any, are all {s.last}",
        f"{{$P}} already has one with {{{of}}}.",
        f"twin.{s.holder} = $P\ntwin.status = {s.last}",
        f"twin.status = {s.first}",
        prepare="twin",
    )


def _in_time(s: Subject) -> Guard:
    due, error = s.own("due_date"), "It is too late for {$R}."
    if s.rng.chance(0.5):
        return _at_least("not overdue", due, "today", "1", "its due date is today or later", error)
    words = f"the days left until its due date are at least {s.its('days_of_notice')}"
    return _at_least("notice", due, f"today + {s.hosts('days_of_notice')}", "1", words, error)


def _cooled_off(s: Subject) -> Guard:
    cell, days = s.own("review_date"), s.rng.between(3, 7)
    words, error = f"its review date was at least {days} days ago", "{$R} was reviewed too recently."
    meet, miss = f"{cell} = today - {days}", f"{cell} = today - {days - 1}"
    return Guard("cooling off", f"today - {cell} >= {days}", words, error, meet, miss)


def _unflagged(s: Subject) -> Guard:
    cell = s.own("flagged")
    return Guard(
        "unflagged", f"not {cell}", "it isn't flagged", "{$R} is flagged.", f"{cell} = False", f"{cell} = True"
    )


def _few_amendments(s: Subject) -> Guard:
    cell, most = s.own("amendments"), s.rng.between(3, 4)
    words, error = f"it has had fewer than {most} amendments", "{$R} has been amended too often."
    return Guard("amendments", f"{cell} < {most}", words, error, f"{cell} = {most - 1}", f"{cell} = {most}")


def _little_owed(s: Subject) -> Guard:
    cell, most = s.own("owed"), s.rng.one(["280.00", "300.00", "350.00"])
    rule, limit, words = "debt", most, f"at most {most} is owed on it"
    if s.rng.chance(0.5):
        rule, limit, words = (
            "secured debt",
            f"{s.own('deposit')} + 250.00",
            "what is owed on it is at most its deposit plus 250.00",
        )
    return Guard(rule, f"{cell} <= {limit}", words, "Too much is owed on {$R}.", f"{cell} = {limit}", f"{cell} += 0.01")


def _signed(s: Subject) -> Guard:
    cell, error = s.own("signers"), "{$R} has too few signers."
    if s.rng.chance(0.5):
        return Guard("signed", f"len({cell}) >= 1", "it has a signer", error, f"{cell} = {{user}}", f"{cell} = set()")
    large = s.rng.between(5, 7)
    return Guard(
        "signed by size",
        f"len({cell}) >= (2 if $R.{s.units} > {large} else 1)",
        f"it has a signer, or two if it is for more than {large} {s.units}",
        error,
        f"{cell} = set(list(Person)[:2])",
        f"{cell} = {{user}}",
    )


def _prerequisite_met(s: Subject) -> Guard:
    cell = s.own("prerequisite")
    return Guard(
        "prerequisite",
        f"{cell} == None or {cell}.status != {s.first}",
        f"its prerequisite, if it has one, is no longer {s.first}",
        f"The prerequisite of {{$R}} is still {s.first}.",
        f"{cell} = earlier\nearlier.status = {s.last}",
        f"earlier.status = {s.first}",
        prepare="earlier",
    )


def _graded(s: Subject) -> Guard:
    cell, error = s.own("grade"), "{$R} is of the economy grade."
    return Guard(
        "grade", f"{cell} != economy", "its grade isn't economy", error, f"{cell} = premium", f"{cell} = economy"
    )


def draw_guards(s: Subject, operation: Operation, count: int) -> list[Guard]:
    """Each tests cells of its own, so any of them can hold together."""
    kind = operation.kind
    of = "$T" if kind == "move" else "$H"
    on_host = [_unfrozen, _before_deadline]
    on_host += [_within_quota] * (kind in ("open", "move")) + [_one_each] * (kind in ("open", "hand over"))
    makers: list[Callable[[Subject], Guard]] = [partial(each, of=of) for each in on_host]
    if kind != "open":
        makers += [_in_time, _cooled_off, _unflagged, _prerequisite_met, _graded]
        makers += [_few_amendments] * (kind not in ("pay", "sign")) + [_little_owed] * (kind != "pay")
        makers += [_signed] * (kind in ("advance", "grow", "move", "hand over"))
    return [make(s) for make in s.rng.shuffled(makers)[:count]]
