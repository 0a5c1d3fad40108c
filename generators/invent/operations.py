"""Composes a mechanism: a record with a life cycle, and tools drawn from guards, prices and effects."""

from __future__ import annotations

from paracosm.generators.invent import effects, guards
from paracosm.generators.invent.clauses import Effect, Guard, Operation, Subject
from paracosm.generators.invent.prices import draw_price
from paracosm.generators.invent.spec import Mechanism
from paracosm.generators.rng import Rng

COMPOSED = "composed"  # The name of such a mechanism, and of its template.
NOUNS = [
    "docket",
    "warrant",
    "mandate",
    "voucher",
    "placement",
    "charter",
    "commitment",
    "concession",
    "pledge",
    "franchise",
]
# No template has these states, so its own needn't be qualified.
_STEPS = {"endorse": "endorsed", "certify": "certified", "activate": "activated", "escalate": "escalated"}
_ENDS = {"void": "voided", "terminate": "terminated", "annul": "annulled", "rescind": "rescinded"}


def compose(mechanism: Mechanism, rng: Rng) -> tuple[Subject, list[Operation]]:
    resource = rng.one(["stock", "capacity", "calendar", "nothing"])
    unit = "day" if resource == "calendar" else rng.one(["unit", "credit", "lot", "share"])
    s = Subject(
        rng,
        mechanism.record,
        mechanism.host,
        rng.one(["holder", "applicant", "customer", "beneficiary"]),
        unit,
        resource,
        rng.one(["provisional", "lodged", "tentative"]),
        dict(rng.shuffled(_STEPS.items())[:2]),
        *rng.one(list(_ENDS.items())),
    )
    for name in ["status", s.units, *["start_date"] * (resource == "calendar")]:
        s.own(name)
    # One tool moves the record on in its life cycle, and the other is of any other kind.
    changes_state = rng.one([_advance, _advance, _end, _end, _sign])
    others = [_advance, _end, _sign, _grow, _grow, _shrink, _pay, _hand_over, *[_move] * (resource != "calendar")]
    makers = [changes_state, rng.one([each for each in others if each is not changes_state])]
    operations = [_embellished(s, make(s)) for make in [_open, *makers[: 1 + mechanism.has_third_tool]]]
    _initialise(s, operations[0])
    return s, operations


def _embellished(s: Subject, operation: Operation) -> Operation:
    """The operation's own effects go last, so that the others read the record as it was."""
    own, operation.effects = operation.effects, []
    operation.guards += guards.draw_guards(s, operation, s.rng.one([0, 1, 1, 1, 2]))
    if operation.size and (operation.kind == "open" or s.rng.chance(0.65)):
        operation.price = draw_price(s, operation)
        effects.post(s, operation)
    operation.effects += effects.draw_effects(s, operation, s.rng.one([0, 1] if operation.price else [1, 1, 2]))
    operation.effects += own
    return operation


def _initialise(s: Subject, opening: Operation) -> None:
    """Gives a new record the columns that later tools turned out to need."""
    written = {each.cell for each in opening.effects}
    for name, make in [("due_date", effects.due_date), ("review_date", effects.review_date)]:
        if name in s.columns and f"$R.{name}" not in written:
            opening.effects.append(make(s, opening))
    if "grade" in s.columns:
        opening.arguments["G"] = "grade"
        opening.effects.append(Effect("given", "$R.grade", "=", "$G", ""))
        opening.asks = [f"{each} Its grade is {{$G}}." for each in opening.asks]


def _live(s: Subject) -> Guard:
    return guards.in_state(s, s.rng.one([s.states[:-1], s.states[:-1], s.states[:2], s.states[:1]]))


def _take(s: Subject, operation: Operation, count: str, of: str = "$H") -> None:
    if s.resource in ("stock", "capacity"):
        operation.guards.append(guards.room_for(s, count, of))
    if s.resource == "stock":
        words = f"the {s.units} are taken from {s.its('stock', of)}"
        operation.effects.insert(0, Effect("take stock", s.hosts("stock", of), "-=", count, words))


def _give_back(s: Subject, operation: Operation, count: str) -> None:
    if s.resource == "stock":
        words = f"the {s.units} go back to {s.its('stock')}"
        operation.effects.insert(0, Effect("return stock", s.hosts("stock"), "+=", count, words))


def _open(s: Subject) -> Operation:
    verb, done = s.rng.one([("create", "created"), ("register", "registered"), ("file", "filed")])
    r, size = s.record, f"It is for {{$N}} {s.units}."
    question = f"Ask me how many {s.units} it is for."
    start = " It starts on {$D}." * (s.resource == "calendar")
    operation = Operation(
        "open",
        verb,
        done,
        f"{verb.capitalize()} a new {r} with a {s.host.full}. It starts out {s.first}.",
        [
            f"{verb.capitalize()} a new {r.full} with {{$H}}. The {s.holder} is {{$P}}. {size}{start}",
            f"Please {verb} a new {r} with {{$H}}. Its {s.holder} is {{$P}}. {question}{start}",
        ],
        {"P": s.holder, "N": s.units},
        size,
        "$N",
        guards=[guards.in_range(s, s.units)],
    )
    given = {str(s.host): "$H", s.holder: "$P", s.units: "$N"}
    if s.resource == "calendar":
        operation.arguments["D"], given["start_date"] = "start_date", "$D"
        operation.summary += " It takes that many days in a row, of which the start date is the first."
        words, bad = "the start date is within the 365 days after today", ({"D": "today"}, {"D": "today + 366"})
        error = "Start within the 365 days after today."
        operation.guards.append(Guard("future", "today < $D <= today + 365", words, error, bad_arguments=bad))
        operation.guards.append(guards.free_days(s, "$D", "$D + $N"))
    operation.effects = [Effect("given", f"$R.{name}", "=", value, "") for name, value in given.items()]
    _take(s, operation, "$N")
    return operation


def _transition(s: Subject, kind: str, verb: str, state: str, allowed: list[str]) -> Operation:
    return Operation(
        kind,
        verb,
        state,
        f"{verb.capitalize()} a {s.record.full}. Its status becomes {state}.",
        [f"Please {verb} {{$R}}.", f"{verb.capitalize()} {{$R}}."],
        size=f"$R.{s.units}",
        gives_back=kind == "end",
        guards=[guards.in_state(s, allowed)],
        effects=[Effect("transition", "$R.status", "=", state, "")],
    )


def _advance(s: Subject) -> Operation:
    """Signatures lead to the first step, so this leads to the second."""
    verb, state = list(s.steps.items())[1]
    return _transition(s, "advance", verb, state, s.rng.one([s.states[:1], s.states[:2], s.states[:2]]))


def _end(s: Subject) -> Operation:
    allowed = s.rng.one([s.states[:-1], s.states[:2], s.states[:1]])
    operation = _transition(s, "end", s.end_verb, s.last, allowed)
    _give_back(s, operation, operation.size)
    return operation


def _sign(s: Subject) -> Operation:
    signers, state, needed = s.own("signers"), s.states[1], s.rng.between(2, 3)
    enough, words = str(needed), f"it becomes {state} if it then has at least {needed} signers"
    if s.rng.chance(0.5):
        enough, words = (
            f"({needed + 1} if $R.{s.units} > 6 else {needed})",
            f"{words}, or {needed + 1} for more than 6 {s.units}",
        )
    holder = f"$R.{s.holder}"
    return Operation(
        "sign",
        "countersign",
        "countersigned",
        f"Add a signer to a {s.record.full}.",
        ["Countersign {$R}. The signer is {$P}.", "Please add a signer to {$R}. It is {$P}."],
        {"P": "signer"},
        guards=[
            guards.in_state(s, s.states[:1]),
            Guard(
                "not own",
                f"$P != {holder}",
                f"the signer isn't its {s.holder}",
                "{$P} can't sign their own.",
                bad_arguments=({"P": holder},),
            ),
            Guard(
                "once",
                f"$P not in {signers}",
                "that person has yet to sign it",
                "{$P} has signed already.",
                f"{signers} = {{{holder}}}",
                f"{signers} = {{$P}}",
            ),
        ],
        effects=[
            Effect("quorum", "$R.status", "=", f"{state} if len({signers}) + 1 >= {enough} else $R.status", words),
            Effect("signature", signers, "|=", "{$P}", ""),
        ],
    )


def _resize(s: Subject, kind: str, verb: str, done: str, sign: str) -> Operation:
    change, name = ("add", "extra") if kind == "grow" else ("remove", "fewer")
    size = f"{change.capitalize()} {{$N}} {s.units}, all at once."
    where = " at its end" * (s.resource == "calendar")
    return Operation(
        kind,
        verb,
        done,
        f"{verb.capitalize()} a {s.record.full} by some {s.units}{where}.",
        [f"{verb.capitalize()} {{$R}}. {size}", f"Please {verb} {{$R}}. Ask me by how many {s.units}."],
        {"N": f"{name}_{s.units}"},
        size,
        "$N",
        gives_back=kind == "shrink",
        guards=[guards.in_range(s, f"{name}_{s.units}"), _live(s)],
        effects=[Effect(kind, f"$R.{s.units}", sign, "$N", "")],
    )


def _grow(s: Subject) -> Operation:
    verb, done = ("lengthen", "lengthened") if s.resource == "calendar" else ("enlarge", "enlarged")
    operation = _resize(s, "grow", verb, done, "+=")
    _take(s, operation, "$N")
    if s.resource == "calendar":
        operation.guards.append(guards.free_days(s, "$R.start_date + $R.days", "$R.start_date + $R.days + $N"))
    return operation


def _shrink(s: Subject) -> Operation:
    verb, done = ("shorten", "shortened") if s.resource == "calendar" else ("reduce", "reduced")
    operation, cell = _resize(s, "shrink", verb, done, "-="), f"$R.{s.units}"
    words, error = f"at least one {s.unit} will be left", f"{{$R}} must keep at least one {s.unit}."
    operation.guards.append(Guard("some left", f"$N < {cell}", words, error, bad_arguments=({"N": cell},)))
    _give_back(s, operation, "$N")
    return operation


def _pay(s: Subject) -> Operation:
    owed, size = s.own("owed"), "The payment is {$A}, all at once."
    words, error = (
        "the amount is above zero and no more than is owed",
        f"Pay from 0.01 up to the {{{owed}}} that is owed.",
    )
    operation = Operation(
        "pay",
        "pay_towards",
        "paid towards",
        f"Record a payment towards a {s.record.full}.",
        [f"Record a payment towards {{$R}}. {size}", "Please record a payment towards {$R}. Ask me for the amount."],
        {"A": "amount"},
        size,
        guards=[
            Guard(
                "payable", f"0.00 < $A <= {owed}", words, error, f"{owed} = $A", f"{owed} = $A - 0.01", ({"A": "0.00"},)
            ),
            _live(s),
        ],
        effects=[Effect("payment", owed, "-=", "$A", "the amount is taken off what is owed on it")],
    )
    if s.rng.chance(0.5):
        operation.effects.append(
            Effect("credit", s.hosts("fund"), "+=", "$A", f"the amount is paid into {s.its('fund')}")
        )
    if s.rng.chance(0.5):
        operation.effects.append(effects.by_product(s, "$A", "amount"))
    return operation


def _hand_over(s: Subject) -> Operation:
    cell = f"$R.{s.holder}"
    words, error = f"that person isn't its {s.holder} already", f"{{$P}} is already its {s.holder}."
    return Operation(
        "hand over",
        "sign_over",
        "signed over",
        f"Give a {s.record.full} another {s.holder}.",
        [
            f"Sign over {{$R}}. The new {s.holder} is {{$P}}.",
            f"Please change the {s.holder} of {{$R}}. It is to be {{$P}}.",
        ],
        {"P": f"new_{s.holder}"},
        size=f"$R.{s.units}",
        guards=[_live(s), Guard("other person", f"$P != {cell}", words, error, bad_arguments=({"P": cell},))],
        effects=[Effect("hand over", cell, "=", "$P", "")],
    )


def _move(s: Subject) -> Operation:
    h = s.host
    operation = Operation(
        "move",
        "relocate",
        "relocated",
        f"Move a {s.record.full} to a new {h}. Below, 'the {h}' is the one that it leaves.",
        [f"Relocate {{$R}}. Its new {h} is {{$T}}.", "Please relocate {$R}. It should go to {$T}."],
        {"T": f"new_{h.param}"},
        size=f"$R.{s.units}",
        guards=[
            _live(s),
            Guard(
                "other host",
                "$T != $H",
                f"the two {h.plural} differ",
                "{$R} is already with {$T}.",
                bad_arguments=({"T": "$H"},),
            ),
        ],
        effects=[Effect("move", f"$R.{h}", "=", "$T", "")],
    )
    _take(s, operation, operation.size, "$T")
    _give_back(s, operation, operation.size)
    return operation
