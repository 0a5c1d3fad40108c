"""What a composed tool changes, beside the change that it is for."""

from __future__ import annotations

from collections.abc import Callable

from paracosm.generators.invent.clauses import Effect, Operation, Subject
from paracosm.generators.invent.guards import funded


def post(s: Subject, operation: Operation) -> None:
    """Enters the computed sum in one account or two."""
    rng, effects = s.rng, operation.effects
    if operation.gives_back:
        effects.append(Effect("refund", s.own("refunded"), "+=", "$C", "the refund is added to its refunded total"))
        if rng.chance(0.5):
            name, sign, verb = rng.one([("takings", "-=", "taken from"), ("fund", "+=", "paid into")])
            effects.append(Effect(f"refund {name}", s.hosts(name), sign, "$C", f"the refund is {verb} {s.its(name)}"))
        return
    if rng.chance(0.35):
        operation.guards.append(funded(s))
        effects.append(Effect("debit", s.hosts("fund"), "-=", "$C", f"the charge is taken from {s.its('fund')}"))
        effects.append(Effect("deposit", s.own("deposit"), "+=", "$C", "the charge is added to its deposit"))
    else:
        effects.append(Effect("bill", s.own("owed"), "+=", "$C", "the charge is added to what is owed on it"))
    if rng.chance(0.4):
        effects.append(by_product(s, "$C", "charge"))


def by_product(s: Subject, amount: str, noun: str) -> Effect:
    if s.rng.chance(0.5):
        step = s.rng.one(["2.00", "5.00", "10.00"])
        words = f"it earns a point for each full {step} of the {noun}"
        return Effect("points", s.own("points"), "+=", f"{amount} // {step}", words)
    share = s.rng.one([10, 15, 25])
    words = f"{share}% of the {noun}, rounded down to the cent, is added to {s.its('takings')}"
    return Effect("commission", s.hosts("takings"), "+=", f"{amount} * {share} // 100", words)


def due_date(s: Subject, operation: Operation) -> Effect:
    cell, days = s.own("due_date"), s.rng.one([7, 10, 14, 21])
    forms = [("due from today", f"today + {days}", f"its due date is set to {days} days from today")]
    if operation.size:
        words = f"its due date is set to {days} days from today, or twice that for more than 4 {s.units}"
        words += " added" * (operation.kind == "grow") + " removed" * (operation.kind == "shrink")
        forms.append(("due by size", f"today + ({2 * days} if {operation.size} > 4 else {days})", words))
    if operation.kind != "open":
        if s.rng.chance(0.3):
            return Effect("due postponed", cell, "+=", str(days), f"its due date moves {days} days later")
        words = f"its due date is set to {days} days after the later of today and its present due date"
        forms.append(("due renewed", f"max({cell}, today) + {days}", words))
    rule, value, words = s.rng.one(forms)
    return Effect(rule, cell, "=", value, words)


def review_date(s: Subject, _: Operation) -> Effect:
    return Effect("stamp", s.own("review_date"), "=", "today", "its review date is set to today")


def _tally(s: Subject, _: Operation) -> Effect:
    return Effect("tally", s.hosts("tally"), "+=", "1", f"{s.its('tally')} goes up by one")


def amendment(s: Subject, _: Operation) -> Effect:
    return Effect("amendment", s.own("amendments"), "+=", "1", "its count of amendments goes up by one")


def _flag(s: Subject, operation: Operation) -> Effect:
    cell, large = s.own("flagged"), s.rng.between(3, 5)
    if operation.kind == "open":
        return Effect("flag", cell, "=", f"$N > {large}", f"it is flagged if it is for more than {large} {s.units}")
    words = f"it is flagged if it was for more than {large} {s.units} before the call"
    return Effect("flag", cell, "=", f"{cell} or $R.{s.units} > {large}", words)


def _unsign(s: Subject, _: Operation) -> Effect:
    return Effect("unsign", s.own("signers"), "=", "set()", "its signers are cleared")


def _cascade(s: Subject, operation: Operation) -> Effect:
    s.own("prerequisite")
    rows = f"each of its direct dependants that is {s.first}"
    if operation.kind in ("advance", "end"):
        state = s.steps.get(operation.verb, s.last)
        # An ended record gives its stock back, which a cascade wouldn't.
        if state != s.last or s.resource != "stock":
            words = f"{rows} becomes {state} too, with no other check or effect"
            return Effect("cascade state", "each.status", "=", state, words, "$R.dependants", s.first, "dependant")
    s.own("due_date")
    days = s.rng.between(2, 6)
    words = f"the due date of {rows} moves {days} days later"
    return Effect("cascade delay", "each.due_date", "+=", str(days), words, "$R.dependants", s.first, "dependant")


def draw_effects(s: Subject, operation: Operation, count: int) -> list[Effect]:
    """Each writes a cell of its own, and reads none that another writes."""
    kind = operation.kind
    makers: list[Callable[[Subject, Operation], Effect]] = [review_date, _tally]
    makers += [due_date, _flag] * (kind != "end") + [_cascade] * (kind in ("advance", "end", "grow", "move"))
    makers += [_unsign] * (kind in ("grow", "shrink", "move", "hand over", "end"))
    chosen = s.rng.shuffled(makers)[:count]
    if kind in ("advance", "end") and _cascade not in chosen and s.rng.chance(0.3):
        chosen.append(_cascade)
    if any(each.rule == "amendments" for each in operation.guards):
        chosen.append(amendment)
    return [make(s, operation) for make in chosen]
