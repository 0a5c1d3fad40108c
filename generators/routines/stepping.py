"""The routines that a workflow needs of each intent, offer and condition. Parts hold their addresses."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import judging, storage, tools, values, writer
from paracosm.engine.compiler.assembler import Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.kernel.opcodes import Match, Op
from paracosm.engine.kernel.state import Status
from paracosm.generators import roles
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.offers import Offer
from paracosm.generators.routines import drafting, filling, knowledge, paths, tightness, tracing
from paracosm.generators.routines.desk import Draft, drop, insist, recall, restart, switch, try_draw
from paracosm.generators.routines.legs import Leg, Outcome, View
from paracosm.generators.routines.paths import GIVEN, PATH, ROWS, STEP
from paracosm.generators.routines.tightness import ARGUMENTS, TOOL
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent, Tool
from paracosm.grammar.types import Entity, Type

_DRAWS_FOR_A_YIELD = 8


def send(kit: Kit, intent: Intent, c: Compiler, calls: int) -> int:
    """Make those of a step's calls that bear on the score, as an agent does. Gives their results."""

    def make(tool: Tool, arguments: int) -> None:
        c.emit(Op.OPEN, arguments)
        drop(c, Drop.CLASH, true(c.attempt(tools.entry(kit.code, tool))))
        c.put("\n")

    with c.writing() as results, c.each(calls) as loop:
        arguments = c.member(loop.item, ARGUMENTS)
        cases = {kit.tools.index(tool): partial(make, tool, arguments) for tool in tightness.affecting(kit, intent)}
        switch(c, c.member(loop.item, TOOL), cases)
    return results


def check_path(kit: Kit, c: Compiler, path: int) -> None:
    last = c.compute(Op.ITEM, path, c.constant(-1))
    c.call(kit.routine(paths.check, 3), path, paths.target_of(kit, c, c.member(last, STEP)), c.member(last, ROWS))


def _check_references(kit: Kit, c: Compiler, address: int) -> None:
    """A path that starts at a row which an earlier step makes can't be followed before that."""
    leg = View(c, Leg, address)
    with c.each(leg.drafted(Draft.REFERENCES)) as loop:
        path = c.member(loop.item, PATH)
        with c.when((Op.IF_EQUAL, c.member(loop.item, GIVEN), leg["position"])):
            rows = paths.by_step(kit, c, c.member(paths.first(c, path), STEP), lambda s: storage.last_row(c, s.target))
            c.jump(loop.next, (Op.IF_LESS, rows, leg["start"]))
        check_path(kit, c, path)


def stands(kit: Kit, intent: Intent, c: Compiler, address: int) -> None:
    """Fails unless a step means, in the present state, what it meant when it was drawn, and is still to be done."""
    leg = View(c, Leg, address)
    givens = leg.drafted(Draft.GIVENS)
    arguments = judging.spread(c, intent, givens)

    def require_row(row: int, entity: Type) -> None:
        assert isinstance(entity, Entity)
        drop(c, Drop.SHIFTS, (Op.IF_LESS, storage.last_row(c, entity), row))

    for position, given in enumerate(intent.givens):
        with c.block() as exempt:
            if given.value is None:
                with c.when((Op.IF_IS, leg["position"], position)):
                    c.jump(exempt, (Op.IF_IS, c.length(leg["path"]), 1))
            values.visit(c, arguments[position], given.variable.type, lambda p: isinstance(p, Entity), require_row)
        if given.value and not roles.is_drawn(given):
            again = c.invoke(given.value, arguments)
            insist(c, values.equal(c, again, arguments[position], given.variable.type), Drop.SHIFTS)
    c.call(kit.routine(_check_references, 1), address)
    if roles.writes(intent):
        drop(c, Drop.FREE, false(c.call(judging.missed_goals(kit.code, intent), givens, c.constant(0))))
    if roles.can_be_refused(intent):
        with c.when(false(c.attempt(c.routine(drafting.screening(kit, intent)), *arguments))):
            verdicts = c.flag(true(c.get("result"))), c.flag((Op.IF_IS, leg["outcome"], Outcome.FORBIDDEN))
            insist(c, (Op.IF_EQUAL, *verdicts), Drop.SHIFTS)


def offered(kit: Kit, offer: Offer, c: Compiler, givens: int) -> int:
    if offer.position is not None:
        return c.member(givens, offer.position)
    value = c.invoke(offer.intent.yields[offer.name].function, judging.spread(c, offer.intent, givens))
    drop(c, Drop.NO_GIVEN, (Op.IF_NONE, value))
    return value


def words(kit: Kit, type_: Type, c: Compiler, value: int) -> int:
    with c.writing() as text:
        writer.put_words(c, value, type_)
    return text


def tested(kit: Kit, field: Field | None, c: Compiler, start: int) -> int:
    return c.read(start, field) if field else start


def look_up(kit: Kit, field: Field | None, c: Compiler, start: int) -> int:
    """The calls that show what a condition tests. A yielded value has been shown already."""
    tracing.begin(c, may_look_up=True)
    if field:
        restart(c)
        knowledge.see(kit, c, start, types.required(field.entity))
        tracing.learn(kit, c, field, start)
        drop(c, Drop.HIDDEN_FACT, true(recall(c, "unknown")))
    return recall(c, "calls")


def is_shown(c: Compiler, results: int, words: int) -> Test:
    return true(c.compute(Op.TEXT_MATCH, results, words, Match.TOKENS))


def _require_shown(kit: Kit, offer: Offer, c: Compiler) -> None:
    zero = c.constant(0)
    draft = c.call(kit.routine(drafting.draft_task, 3, offer.intent), zero, zero, zero)
    restart(c)
    results = c.call(kit.routine(send, 1, offer.intent), c.member(draft, Draft.CALLS))
    value = c.call(kit.routine(offered, 1, offer), c.member(draft, Draft.GIVENS))
    insist(c, is_shown(c, results, c.call(kit.routine(words, 1, offer.type), value)), Drop.HIDDEN_YIELD)


def try_yield(kit: Kit, offer: Offer, c: Compiler, desk: int) -> None:
    """Fails if the writes' results hide this yield on most draws. A small number may be there by chance."""
    filling.sit_at(c, desk)
    lead = c.variable(0)
    with c.count(c.constant(_DRAWS_FOR_A_YIELD)) as draws:
        filling.get_up(c)
        status = try_draw(c, kit.routine(_require_shown, 0, offer), c.compute(Op.MIX, recall(c, "key"), draws.item))
        with c.when(false(status)):
            c.increment(lead)
        with c.when((Op.IF_IS, status, Status.STOPPED), (Op.IF_IS, c.get("detail"), Drop.HIDDEN_YIELD)):
            c.increment(lead, -1)
    filling.get_up(c)
    drop(c, Drop.HIDDEN_YIELD, (Op.IF_LESS, lead, c.constant(0)))
