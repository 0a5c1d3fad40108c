"""Draws a conversation's requests. Each is a task of its own, for one user, on the state that those before leave."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, auto
from functools import partial
from typing import TypeAlias, cast

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.routines.definitions import Fault, Rejection, Struct, inline, routine
from paracosm.engine.routines.intrinsics import (
    at_start,
    brackets,
    checkpoint,
    hash_of,
    mix,
    random_below,
    random_item,
    reject,
    require,
    write,
    writing,
)
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import Givens, evaluate, last_row, parts, run, write_json
from paracosm.engine.scoring.goals import footprint, missed_goals, strays
from paracosm.generators.analysis import argument_roles, request_facts
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import holdout, recheck, records
from paracosm.generators.routines.checks.certificate import certify
from paracosm.generators.routines.context import (
    Context,
    QuotaState,
    analysis,
    context,
    count_reject,
    leave_workflow,
    restart,
    start_draw,
)
from paracosm.generators.routines.conversations.details import write_details, write_text
from paracosm.generators.routines.sampling import planting, users
from paracosm.generators.routines.sampling.candidate import draw_candidate
from paracosm.generators.routines.structs import Candidate
from paracosm.grammar import types
from paracosm.grammar.program import Intent
from paracosm.grammar.types import INT, Entity, Type

NEWLINE = "\n"
_TRIES = 24
_TRIES_WITH_ONE_INTENT = 4
_FACTS = types.List(types.Struct((INT, INT)))


class Slot(IntEnum):
    """A place in an agenda."""

    PLAIN = 0
    FORBIDDEN = auto()
    WITHDRAWN = auto()
    INSTEAD = auto()  # Of the request before it, and of the same intent if it can be.


class Drawn(Struct):
    intent: int
    identity: int
    is_done: bool
    uses_held: bool
    givens: Givens
    missed_goals: Callable[[Givens, bool], int]
    setup: str  # The rest are as they are stored.
    stored_givens: str
    evidence: str
    draft: str


Drawer: TypeAlias = Callable[[int, bool, bool, list[Drawn]], Drawn]


class Agendas(Struct):
    """Python sets these up for each level."""

    slots: list[list[int]]
    drawers: list[list[Drawer]]  # By Slot.
    holds_back: bool


@routine
def make_conversation(quota: QuotaState) -> None:
    """Adds one to a quota, with a draft of each request in place of its plan; or rejects the draw."""
    leave_workflow()
    context.rejects = quota.rejects
    agendas = cast(Agendas, quota.agendas)
    slots, key = random_item(agendas.slots), random_below(2**53)
    drawn: list[Drawn] = []
    draw = agendas.drawers[Slot.PLAIN][0]
    for slot in slots:
        for attempt in count_to(_TRIES):
            if attempt % _TRIES_WITH_ONE_INTENT == 1 and (slot != Slot.INSTEAD or attempt > 1):
                draw = random_item(agendas.drawers[slot])
            key = mix(key, attempt)
            start_draw(key)
            try:
                request = draw(slot, agendas.holds_back, len(drawn) + 1 == len(slots), drawn)
            except (Fault, Rejection) as failure:
                count_reject(quota.rejects, failure)
            else:
                drawn.append(request)
                context.floor, context.is_later = checkpoint(), True
                break
        else:
            reject(Reject.NO_REQUEST)
    _write_record(quota, drawn)


@routine
def draw_request(intent: Intent, slot: int, holds_back: bool, is_last: bool, earlier: list[Drawn]) -> Drawn:
    """Leaves the episode as the request should."""
    require(is_last or not argument_roles.hands_over(intent), Reject.NO_REQUEST)  # That ends an agent's part.
    is_refusal, is_done = slot == Slot.FORBIDDEN, slot != Slot.FORBIDDEN and slot != Slot.WITHDRAWN
    hops = int(not random_below(4)) if _may_describe(intent) else 0
    spoken = [request_facts.spoken_wordings(intent, each) for each in (False, True)]
    context.wordings = spoken[holds_back]
    candidate = draw_candidate(intent, is_refusal, hops, None)
    require(not any(each.identity == candidate.identity for each in earlier), Reject.REPEATED)
    _require_old_rows(intent, candidate.givens)
    _certify(intent, candidate, is_refusal)
    with writing() as givens:
        records.write_givens(intent, candidate.givens)
    with writing() as evidence:
        records.write_candidate(intent, candidate)
    with writing() as setup:
        if intent.setup and not context.is_later:
            planting.write_planted(intent)
    with writing() as draft, brackets("[]"):
        write(f"{quoted(intent.name)},{slot},{candidate.wording},")
        write_text(candidate.prompt)
        records.write_solution(candidate.calls, candidate.finish)
        write(",")
        write_details(intent, candidate, is_refusal)
    allowed = _carry_out(intent, candidate.givens, is_done)
    require(not any(each.is_done and each.missed_goals(each.givens, False) for each in earlier), Reject.CLASH)
    context.allowed, number = allowed, analysis.intent_numbers[intent]
    uses_held = context.held_out is not None and holdout.uses_held(context.held_out, number, candidate)
    missed = partial(missed_goals, intent)
    return Drawn(
        number, candidate.identity, is_done, uses_held, candidate.givens, missed, setup, givens, evidence, draft
    )


def _is_row(type_: Type) -> bool:
    return isinstance(type_, Entity)


@inline
def _require_old_rows(intent: Intent, givens: Givens) -> None:
    """An episode that hasn't made a new row couldn't even be scored on a request about it."""
    for position, given in enumerate(intent.givens):
        for row, entity in parts(givens[position], given.variable.type, _is_row):
            assert isinstance(entity, Entity)
            with at_start():
                count = last_row(entity)
            require(row <= count, Reject.CLASH)


def _may_describe(intent: Intent) -> bool:
    """People name their own rows, or say "my order"; and a setup may plant dozens to search."""
    is_own = any(users.draws_rows_for_user(intent, at) for ask in intent.wordings for at in ask.referenced)
    return all(ask.referenced for ask in intent.wordings) and not is_own and not intent.setup


@inline
def _certify(intent: Intent, candidate: Candidate, is_refusal: bool) -> None:
    certify(intent, candidate, is_refusal)
    if is_refusal:
        restart()
        require(missed_goals(intent, candidate.givens, False), Reject.FREE)
    require(
        not is_refusal or not any(analysis.is_write[call.tool] for call in candidate.calls), Reject.PARTLY_FORBIDDEN
    )


@inline
def _carry_out(intent: Intent, givens: Givens, is_done: bool) -> list[int]:
    """Gives the footprint so far."""
    restart()
    if not is_done:
        return context.allowed
    evaluate(intent.solve, givens)
    require(not missed_goals(intent, givens, False), Reject.CLASH)
    return footprint(intent, context.allowed)


@inline
def _write_record(quota: QuotaState, drawn: list[Drawn]) -> None:
    names, identity = [intent.name for intent in analysis.intents], 0
    with writing() as intents:
        for number, request in enumerate(drawn, 1):
            write(f"{'+' if number > 1 else ''}{names[request.intent]}")
            identity = mix(identity, request.identity)
    if context.held_out is not None:
        holdout.require_wanted_side(context.held_out, any(request.uses_held for request in drawn), intents)
    identity = records.as_identity(mix(identity, hash_of(intents)))
    records.require_new(identity)
    with writing() as lines, brackets("{}"):
        for name, line in analysis.program.user_lines.items():
            write(f"{quoted(name)}:")
            with at_start():  # A request may change what a line reads, such as the user's address.
                text = cast(str, run(line))
            write_text(text)
    records.begin_record(quota, False, identity)
    records.write_text("intent", intents)
    for name in ("prompt", "withheld", "solution"):
        records.end_text(name)
    records.write_text("shape", intents)
    records.write_users(context.users)
    for number, request in enumerate(drawn, 1):
        write(f"{'' if number == 1 else NEWLINE}{request.stored_givens}")
    records.end_text("givens")
    for number, request in enumerate(drawn, 1):
        write(f"{'' if number == 1 else NEWLINE}{request.evidence}")
    records.end_text("evidence")
    records.end_text("graph")
    with brackets("[]"):
        write(f"{lines},")
        for request in drawn:
            write(f"{request.draft},")
    records.end_text("plan")
    records.write_text("setup", drawn[0].setup)


@routine
def recertify_request(intent: Intent, state: Context, is_refusal: bool, is_done: bool, with_facts: bool) -> None:
    """Reads a candidate, and writes the facts that it needed. Run it for each request in turn, on one journal."""
    facts = recheck.begin(state, with_facts)
    context.floor, context.allowed, context.is_later = checkpoint(), strays([]), True
    candidate = records.read_candidate(intent)
    _certify(intent, candidate, is_refusal)
    write_json(facts, _FACTS)
    _carry_out(intent, candidate.givens, is_done)
