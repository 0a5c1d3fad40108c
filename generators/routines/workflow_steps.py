"""The routines that a workflow needs of each intent, offer and condition. Parts hold their addresses."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import json_writer, row_access, scorer, tool_calls, values
from paracosm.engine.compiler.assembler import Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.step_interfaces import Offer
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import candidate, instrument, observations, quota_loop, reference_paths, tightness
from paracosm.generators.routines.context import Draft, drop, insist, recall, restart, switch, try_draw
from paracosm.generators.routines.reference_paths import GIVEN, PATH, ROWS, STEP
from paracosm.generators.routines.tightness import ARGUMENTS, TOOL
from paracosm.generators.routines.workflow_state import Leg, Outcome, View
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent, Tool
from paracosm.grammar.types import Entity, Type

_DRAWS_FOR_A_YIELD = 8


def send(analysis: WorldAnalysis, intent: Intent, c: Compiler, calls: int) -> int:
    """Make those of a step's calls that bear on the score, as an agent does. Gives their results."""

    def make(tool: Tool, arguments: int) -> None:
        c.emit(Op.OPEN, arguments)
        drop(c, Reject.CLASH, true(c.attempt(tool_calls.entry(analysis.code, tool))))
        c.put("\n")

    with c.writing() as results, c.each(calls) as loop:
        arguments = c.member(loop.item, ARGUMENTS)
        cases = {
            analysis.tools.index(tool): partial(make, tool, arguments) for tool in tightness.affecting(analysis, intent)
        }
        switch(c, c.member(loop.item, TOOL), cases)
    return results


def check_path(analysis: WorldAnalysis, c: Compiler, path: int) -> None:
    last = c.compute(Op.ITEM, path, c.constant(-1))
    c.call(
        analysis.routine(reference_paths.check, 3),
        path,
        reference_paths.target_of(analysis, c, c.member(last, STEP)),
        c.member(last, ROWS),
    )


def _check_references(analysis: WorldAnalysis, c: Compiler, address: int) -> None:
    """A path that starts at a row which an earlier step makes can't be followed before that."""
    leg = View(c, Leg, address)
    with c.each(leg.drafted(Draft.REFERENCES)) as loop:
        path = c.member(loop.item, PATH)
        with c.when((Op.IF_EQUAL, c.member(loop.item, GIVEN), leg["position"])):
            rows = reference_paths.by_step(
                analysis, c, c.member(reference_paths.first(c, path), STEP), lambda s: row_access.last_row(c, s.target)
            )
            c.jump(loop.next, (Op.IF_LESS, rows, leg["start"]))
        check_path(analysis, c, path)


def stands(analysis: WorldAnalysis, intent: Intent, c: Compiler, address: int) -> None:
    """Fails unless a step means, in the present state, what it meant when it was drawn, and is still to be done."""
    leg = View(c, Leg, address)
    givens = leg.drafted(Draft.GIVENS)
    arguments = scorer.spread(c, intent, givens)

    def require_row(row: int, entity: Type) -> None:
        assert isinstance(entity, Entity)
        drop(c, Reject.SHIFTS, (Op.IF_LESS, row_access.last_row(c, entity), row))

    for position, given in enumerate(intent.givens):
        with c.block() as exempt:
            if given.value is None:
                with c.when((Op.IF_IS, leg["position"], position)):
                    c.jump(exempt, (Op.IF_IS, c.length(leg["path"]), 1))
            values.visit(c, arguments[position], given.variable.type, lambda p: isinstance(p, Entity), require_row)
        if given.value and not argument_roles.is_drawn(given):
            again = c.invoke(given.value, arguments)
            insist(c, values.equal(c, again, arguments[position], given.variable.type), Reject.SHIFTS)
    c.call(analysis.routine(_check_references, 1), address)
    if argument_roles.writes(intent):
        drop(c, Reject.FREE, false(c.call(scorer.missed_goals(analysis.code, intent), givens, c.constant(0))))
    if argument_roles.can_be_refused(intent):
        with c.when(false(c.attempt(c.routine(candidate.screening(analysis, intent)), *arguments))):
            verdicts = c.flag(true(c.get("result"))), c.flag((Op.IF_IS, leg["outcome"], Outcome.FORBIDDEN))
            insist(c, (Op.IF_EQUAL, *verdicts), Reject.SHIFTS)


def offered(analysis: WorldAnalysis, offer: Offer, c: Compiler, givens: int) -> int:
    if offer.position is not None:
        return c.member(givens, offer.position)
    value = c.invoke(offer.intent.yields[offer.name].function, scorer.spread(c, offer.intent, givens))
    drop(c, Reject.NO_GIVEN, (Op.IF_NONE, value))
    return value


def words(analysis: WorldAnalysis, type_: Type, c: Compiler, value: int) -> int:
    with c.writing() as text:
        json_writer.put_words(c, value, type_)
    return text


def tested(analysis: WorldAnalysis, field: Field | None, c: Compiler, start: int) -> int:
    return c.read(start, field) if field else start


def look_up(analysis: WorldAnalysis, field: Field | None, c: Compiler, start: int) -> int:
    """The calls that show what a condition tests. A yielded value has been shown already."""
    instrument.begin(c, may_look_up=True)
    if field:
        restart(c)
        observations.see(analysis, c, start, types.required(field.entity))
        instrument.learn(analysis, c, field, start)
        drop(c, Reject.HIDDEN_FACT, true(recall(c, "unknown")))
    return recall(c, "calls")


def is_shown(c: Compiler, results: int, words: int) -> Test:
    return true(c.compute(Op.TEXT_MATCH, results, words, Match.TOKENS))


def _require_shown(analysis: WorldAnalysis, offer: Offer, c: Compiler) -> None:
    zero = c.constant(0)
    draft = c.call(analysis.routine(candidate.draft_task, 3, offer.intent), zero, zero, zero)
    restart(c)
    results = c.call(analysis.routine(send, 1, offer.intent), c.member(draft, Draft.CALLS))
    value = c.call(analysis.routine(offered, 1, offer), c.member(draft, Draft.GIVENS))
    insist(c, is_shown(c, results, c.call(analysis.routine(words, 1, offer.type), value)), Reject.HIDDEN_YIELD)


def try_yield(analysis: WorldAnalysis, offer: Offer, c: Compiler, desk: int) -> None:
    """Fails if the writes' results hide this yield on most draws. A small number may be there by chance."""
    quota_loop.sit_at(c, desk)
    lead = c.variable(0)
    with c.count(c.constant(_DRAWS_FOR_A_YIELD)) as draws:
        quota_loop.get_up(c)
        status = try_draw(
            c, analysis.routine(_require_shown, 0, offer), c.compute(Op.MIX, recall(c, "key"), draws.item)
        )
        with c.when(false(status)):
            c.increment(lead)
        with c.when((Op.IF_IS, status, Status.STOPPED), (Op.IF_IS, c.get("detail"), Reject.HIDDEN_YIELD)):
            c.increment(lead, -1)
    quota_loop.get_up(c)
    drop(c, Reject.HIDDEN_YIELD, (Op.IF_LESS, lead, c.constant(0)))
