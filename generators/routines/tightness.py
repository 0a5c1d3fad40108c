"""Check 3: leaving out a write, repeating it, or changing one of its arguments, must score 0."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import scorer, tool_calls, values
from paracosm.engine.compiler.assembler import Loop, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import pick_row
from paracosm.engine.vm.opcodes import Listing, Op
from paracosm.engine.vm.structs import NONE, ROW_BITS
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import bump, drop, recall, restart, switch
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import BOOL, TEXT, Entity, Type

TOOL, ARGUMENTS = range(2)
_RANDOM_ROWS = 3


def _others(c: Compiler, value: int, type_: Type, chosen: bool) -> int:
    """Values to try in place of this one."""
    found = c.list_of()

    def add(other: int) -> None:
        c.emit(Op.APPEND, found, other)

    match type_:
        case types.Optional(inner):
            with c.when((Op.IF_SOME, value)):
                c.move(found, _others(c, value, inner, chosen))
                add(c.constant(NONE))
            with c.when((Op.IF_NONE, value)):
                _add_any(c, found, inner)
        case types.List(element) | types.Set(element):
            with c.when(true(c.length(value))):
                add(c.compute(Op.SLICE, value, c.constant(0), c.constant(-1)))
                with c.each(_others(c, c.compute(Op.ITEM, value, c.constant(-1)), element, chosen)) as loop:
                    add(changed := c.duplicate(value))
                    c.emit(Op.SET_ITEM, loop.item, changed, c.constant(-1))
                    if isinstance(type_, types.Set):
                        c.jump(loop.next, (Op.IF_IS_NOT, values.position(c, value, loop.item, element), -1))
                    add(longer := c.duplicate(value))
                    c.emit(Op.APPEND, longer, loop.item)
            with c.when(false(c.length(value))):
                _add_any(c, single := c.list_of(), element)
                with c.when(true(c.length(single))):
                    add(single)
        case types.Struct(members):
            held = [c.member(value, at) for at in range(len(members))]
            for at, member in enumerate(members):
                with c.each(_others(c, held[at], member, chosen)) as loop:
                    add(c.build(*held[:at], loop.item, *held[at + 1 :]))
        case Entity():
            _add_rows(c, found, value, type_, chosen)
        case _ if type_ == BOOL or isinstance(type_, types.Enum):
            count = len(type_.members) if isinstance(type_, types.Enum) else 2
            with c.count(c.constant(count - 1), c.constant(-1)) as loop, c.when((Op.IF_UNEQUAL, loop.item, value)):
                add(loop.item)
        case _ if type_ == TEXT:
            with c.writing() as longer:
                c.put_value(Op.PUT_TEXT, value)
                c.put("x")
            add(longer)
        case _:
            add(c.add(value, 1))
            add(c.add(value, -1))
    return found


def _add_any(c: Compiler, found: int, type_: Type) -> None:
    if isinstance(type_, Entity):
        c.emit(Op.APPEND, found, pick_row(c, type_))
    elif types.is_scalar(type_):
        c.emit(Op.APPEND, found, c.text("x") if type_ == TEXT else c.constant(not isinstance(type_, types.Enum)))


def _add_rows(c: Compiler, found: int, row: int, entity: Entity, chosen: bool) -> None:
    """For a row that was picked from results, every other one that they showed: any of them may be a tie."""

    def add(other: int) -> None:
        with c.when((Op.IF_UNEQUAL, other, row), (Op.IF_IS, c.compute(Op.POSITION, found, other, 0), -1)):
            c.emit(Op.APPEND, found, other)

    if chosen:
        with c.each(recall(c, "seen_rows")) as loop:
            other = c.add(loop.item, -c.layout.tables[entity] << ROW_BITS)
            with c.when((Op.IF_LESS, c.constant(0), other), (Op.IF_LESS, other, c.constant(1 << ROW_BITS))):
                add(other)
    with c.when(false(c.length(found))), c.count(c.constant(_RANDOM_ROWS)):
        add(pick_row(c, entity))


def _send(analysis: WorldAnalysis, c: Compiler, tool: Tool, arguments: int) -> int:
    """Call a tool exactly as an agent does. Gives the status."""
    mark = c.get("out_top")
    c.emit(Op.OPEN, arguments)
    status = c.attempt(tool_calls.entry(analysis.code, tool))
    c.set("out_top", mark)
    return status


def affecting(analysis: WorldAnalysis, intent: Intent) -> list[Tool]:
    """The tools whose calls can bear on a score."""
    return list(
        dict.fromkeys(
            [call.tool for call in argument_roles.calls_in(intent) if call.tool.writes]
            + [t for t in analysis.tools if t.watched]
        )
    )


def _replay(analysis: WorldAnalysis, intent: Intent, c: Compiler, calls: int) -> None:
    with c.each(calls) as loop:
        sends = {
            analysis.tools.index(t): partial(_send, analysis, c, t, c.member(loop.item, ARGUMENTS))
            for t in affecting(analysis, intent)
        }
        switch(c, c.member(loop.item, TOOL), sends)
    with c.when(true(recall(c, "sequel"))):
        c.call(recall(c, "sequel"))


def check(analysis: WorldAnalysis, intent: Intent, c: Compiler, givens: int, calls: int, allowed: int) -> None:
    def vary(tool: Tool, loop: Loop) -> None:
        arguments = c.member(loop.item, ARGUMENTS)
        if tool.writes:
            rest, checkpoint = c.compute(Op.SLICE, calls, loop.position, c.length(calls)), c.compute(Op.CHECKPOINT)
            c.call(analysis.routine(_replay, 1, intent), rest)
            scores = c.call(scorer.state_is_right(analysis.code, intent), givens, allowed, c.constant(0))
            drop(c, Reject.NEEDLESS_WRITE, true(scores))
            c.emit(Op.ROLLBACK, checkpoint)
            _repeat(analysis, c, intent, tool, givens, allowed, arguments, rest)
            c.emit(Op.ROLLBACK, checkpoint)
            c.call(analysis.routine(_vary_arguments, 4, intent, tool), givens, allowed, arguments, rest)
        with c.when((Op.IF_LESS, loop.position, c.length(calls))):
            _send(analysis, c, tool, arguments)

    restart(c)
    with c.each(calls) as loop:
        switch(
            c,
            c.member(loop.item, TOOL),
            {analysis.tools.index(t): partial(vary, t, loop) for t in affecting(analysis, intent)},
        )


def _repeat(
    analysis: WorldAnalysis, c: Compiler, intent: Intent, tool: Tool, givens: int, allowed: int, text: int, rest: int
) -> None:
    """Paying twice must not score like paying once."""
    _send(analysis, c, tool, text)
    once = c.compute(Op.CHANGES, Listing.DIGEST)
    with (
        c.when(false(_send(analysis, c, tool, text))),
        c.when((Op.IF_UNEQUAL, c.compute(Op.CHANGES, Listing.DIGEST), once)),
    ):
        c.call(analysis.routine(_replay, 1, intent), rest)
        drop(
            c,
            Reject.REPEATABLE,
            true(c.call(scorer.state_is_right(analysis.code, intent), givens, allowed, c.constant(0))),
        )


def _vary_arguments(
    analysis: WorldAnalysis, intent: Intent, tool: Tool, c: Compiler, givens: int, allowed: int, text: int, rest: int
) -> None:
    c.emit(Op.OPEN, text)
    arguments, checkpoint = tool_calls.read_arguments(c, tool), c.compute(Op.CHECKPOINT)
    for position, parameter in enumerate(tool.parameters):
        role = analysis.roles[intent].of(tool, position)
        if role.free:
            continue
        is_row = isinstance(parameter.type, Entity)
        went_through, scored, failed, elsewhere = (c.variable(0) for _ in range(4))
        with c.each(_others(c, arguments[position], parameter.type, role.chosen)) as loop:
            with c.writing() as changed:
                tool_calls.put_arguments(c, tool, [*arguments[:position], loop.item, *arguments[position + 1 :]])
            c.jump(loop.next, true(_send(analysis, c, tool, changed)))
            c.increment(went_through)
            c.call(analysis.routine(_replay, 1, intent), rest)
            with c.block() as judged:
                c.jump(judged, true(scorer.violation(c)))
                strays = c.length(c.call(scorer.strays(analysis.code), allowed))
                if not role.chosen:
                    c.jump(judged, true(strays))
                elif is_row:
                    # A tie in the same cells is fair, so only a trial judges one, for its tally.
                    with c.when(false(strays), false(recall(c, "sequel"))):
                        c.jump(judged, (Op.IF_IS_NOT, went_through, 1))
                        c.jump(judged, false(recall(c, "is_trial")))
                with c.when(
                    true(c.call(scorer.missed_goals(analysis.code, intent), givens, c.constant(0))), then=judged
                ):
                    c.assign(failed, 1)
                c.assign(scored, 1)
                c.emit(Op.ADD, elsewhere, elsewhere, strays)
                with c.when(true(recall(c, "sequel"))):
                    c.call(recall(c, "on_tie"))
            c.emit(Op.ROLLBACK, checkpoint)
            if is_row and not role.chosen:
                c.jump(loop.done)
        # Some rows passing and others not is a tie. It is all of them passing that points to a missing goal.
        unheld = [true(scored), *([false(failed)] if is_row else [])]
        for at, tests in enumerate(([true(went_through)], unheld)):
            with c.when(*tests):
                bump(c, recall(c, "tallies"), 2 * analysis.arguments[intent, tool, position] + at)
        drop(
            c,
            Reject.TIE_ELSEWHERE if role.chosen else Reject.LOOSE_ARGUMENT,
            true(elsewhere if role.chosen else scored),
        )
