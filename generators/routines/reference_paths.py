"""Following a reference's path, and checking it.

A path is a list of hops, from the row that the prompt names to the one meant. A hop is a step, perhaps a filter, and
the rows that it reaches. A filter's value is the one that those rows have.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from paracosm.engine.compiler import json_writer, row_access, values
from paracosm.engine.compiler.assembler import Assembler, Test, false, opposite, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.vm.opcodes import Merge, Op
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.visibility import needed
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import instrument, memo, observations
from paracosm.generators.routines.context import drop, insist, recall, remember, switch
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Type

STEP, FILTER, ROWS = range(3)
GIVEN, PATH = range(2)
_WIDEST_SHORTCUT = 200  # A way through more rows than this saves an agent nothing.


def first(a: Assembler, items: int) -> int:
    return a.compute(Op.ITEM, items, a.constant(0))


def as_rows(a: Assembler, value: int, type_: Type) -> int:
    """A row, an optional one, or a collection of them, as a set."""
    if isinstance(type_, types.Set):
        return value
    rows = a.list_of()
    values.visit(a, value, type_, lambda _: True, lambda row, _: a.emit(Op.APPEND, rows, row))
    if isinstance(types.required(type_), types.List):
        a.emit(Op.TO_SET, rows, 0)
    return rows


def same_rows(left: int, right: int) -> Test:
    return Op.IF_SAME_WORDS, left, right, 1


def about_step(analysis: WorldAnalysis, a: Assembler, step: int, fact: Callable[[Hop], int]) -> int:
    return a.look_up([fact(each) for each in analysis.hops.all], step)


def target_of(analysis: WorldAnalysis, a: Assembler, step: int) -> int:
    return about_step(analysis, a, step, lambda each: analysis.hops.number_of(each.target))


def source_of(analysis: WorldAnalysis, a: Assembler, step: int) -> int:
    return about_step(analysis, a, step, lambda each: analysis.hops.number_of(each.source))


def place(a: Assembler, entity: int, row: int) -> int:
    """One number for a row of any table."""
    return a.compute(Op.ADD, a.compute(Op.MULTIPLY, entity, a.constant(1 << ROW_BITS)), row)


def by_step(analysis: WorldAnalysis, a: Assembler, step: int, emit: Callable[[Hop], int | None]) -> int:
    return switch(a, step, {number: partial(emit, each) for number, each in enumerate(analysis.hops.all)})


def by_filter(analysis: WorldAnalysis, a: Assembler, clause: int, emit: Callable[[Field], int | None]) -> int:
    return switch(a, clause, {number: partial(emit, field) for number, field in enumerate(analysis.hops.filters)})


def _alike(c: Compiler, field: Field, candidates: int, model: int) -> int:
    found, wanted = c.list_of(), c.read(model, field)
    with c.when((Op.IF_SOME, wanted)), c.each(candidates) as loop:
        c.jump(loop.next, opposite(values.equal(c, c.read(loop.item, field), wanted, field.type)))
        c.emit(Op.APPEND, found, loop.item)
    return found


def select(analysis: WorldAnalysis, c: Compiler, step: int, previous: int, rows: int) -> int:
    """The rows that a step leads to, before any filter. A first step takes its key or value from `rows`."""

    def emit(each: Hop) -> int:
        if each.field is None:
            return rows
        if each.source:
            return as_rows(c, memo.read(analysis, c, previous, each.field), each.field.type)
        if not each.field.unique:
            return _alike(c, each.field, row_access.all_rows(c, each.target), first(c, rows))
        return _alike(c, each.field, rows, first(c, rows))

    return by_step(analysis, c, step, emit)


def narrow(analysis: WorldAnalysis, c: Compiler, clause: int, candidates: int, rows: int) -> int:
    return by_filter(analysis, c, clause, lambda field: _alike(c, field, candidates, first(c, rows)))


def _follow(analysis: WorldAnalysis, c: Compiler, hop: int, starts: int) -> int:
    """Where a hop leads from any of these rows."""
    rows, reached = c.member(hop, ROWS), c.variable(0)
    with c.each(starts) as start:
        more = c.call(analysis.routine(select, 3), c.member(hop, STEP), start.item, rows)
        with c.when(false(reached), then=start.next):
            c.move(reached, more)
        c.emit(Op.MERGE, reached, reached, more, 2 * Merge.UNION)
    with c.when((Op.IF_SOME, c.member(hop, FILTER))):
        c.give(c.call(analysis.routine(narrow, 3), c.member(hop, FILTER), reached, rows))
    return reached


def check(analysis: WorldAnalysis, c: Compiler, path: int, entity: int, target: int) -> None:
    """Checks 4 and 6: the path picks out the target and nothing else, and no part of it is idle."""
    visited, previous, at = c.list_of(), c.variable(0), c.variable(-1)
    reached = c.list_of()
    with c.each(path) as loop:
        step, clause, rows = (c.member(loop.item, member) for member in (STEP, FILTER, ROWS))
        insist(c, (Op.IF_EQUAL, source_of(analysis, c, step), at), Reject.AMBIGUOUS)
        drop(c, Reject.AMBIGUOUS, (Op.IF_IS_NOT, loop.position, 1), (Op.IF_IS_NOT, c.length(reached), 1))
        c.move(at, target_of(analysis, c, step))
        with c.each(rows) as row:
            table = by_step(analysis, c, step, lambda each: row_access.last_row(c, each.target))
            drop(c, Reject.AMBIGUOUS, (Op.IF_LESS, table, row.item))
            drop(c, Reject.AMBIGUOUS, (Op.IF_LESS, row.item, c.constant(1)))
            here = place(c, at, row.item)
            insist(c, (Op.IF_IS, c.compute(Op.POSITION, visited, here, 0), -1), Reject.LOOP)
            c.emit(Op.APPEND, visited, here)
        c.move(reached, c.call(analysis.routine(select, 3), step, previous, rows))
        with c.when((Op.IF_SOME, clause)):
            entities = [analysis.hops.number_of(field.entity) for field in analysis.hops.filters]
            insist(c, (Op.IF_EQUAL, c.look_up(entities, clause), at), Reject.AMBIGUOUS)
            drop(c, Reject.NEEDLESS_FILTER, same_rows(reached, rows))
            c.move(reached, c.call(analysis.routine(narrow, 3), clause, reached, rows))
        insist(c, same_rows(reached, rows), Reject.AMBIGUOUS)
        c.move(previous, first(c, rows))
    insist(c, (Op.IF_EQUAL, at, entity), Reject.AMBIGUOUS)
    insist(c, same_rows(reached, target), Reject.AMBIGUOUS)
    with c.when((Op.IF_LESS, c.constant(2), c.length(path))):
        _require_every_part(analysis, c, path, target)


def _require_every_part(analysis: WorldAnalysis, c: Compiler, path: int, target: int) -> None:
    """`the mentor of the fellow apprentice of X` revisits nobody, but is just `the mentor of X`."""

    def hop_at(position: int) -> int:
        return c.compute(Op.ITEM, path, c.add(position, -1))

    last = c.length(path)
    with c.each(path) as before, c.count(last, c.add(before.position, 1)) as resumed:
        step = c.member(hop_at(resumed.item), STEP)
        c.jump(
            resumed.next,
            (Op.IF_UNEQUAL, source_of(analysis, c, step), target_of(analysis, c, c.member(before.item, STEP))),
        )
        reached = c.copy(c.member(before.item, ROWS))
        with c.count(last, c.add(resumed.item, -1)) as rest:
            c.jump(resumed.next, false(c.length(reached)))
            c.jump(resumed.next, (Op.IF_LESS, c.constant(_WIDEST_SHORTCUT), c.length(reached)))
            c.move(reached, c.call(analysis.routine(_follow, 2), hop_at(rest.item), reached))
        drop(c, Reject.LOOP, same_rows(reached, target))


def inquire(analysis: WorldAnalysis, c: Compiler, path: int) -> None:
    """Make sure of every fact along a path, as an agent following it would have to."""
    previous = c.variable(0)
    planning = true(recall(c, "may_look_up"))

    def start(step: Hop, rows: int) -> None:
        if step.field is None or step.look_up is None:
            with c.when(opposite(planning)):
                observations.require_available(c, rows, types.Set(step.target), must_be_told=True)
            return observations.see(analysis, c, rows, types.Set(step.target))
        value = c.read(first(c, rows), step.field)
        with c.block() as found:
            with c.when(planning, then=found):
                with c.writing() as words:
                    json_writer.put_words(c, value, step.field.type)
                query = words if needed(step.look_up)[0].type == types.TEXT else value
                instrument.call(analysis, c, step.look_up, instrument.with_defaults(c, step.look_up, query))
            observations.require_available(c, value, step.field.type, must_be_told=True)
            with c.block() as missing:
                observations.unless_seen(c, rows, types.Set(step.target), missing)
                c.jump(found)
            remember(c, "unknown", c.constant(1))
        if step.look_up.external:  # A search only suggests the row; its article must say that it has the value.
            instrument.learn(analysis, c, step.field, first(c, rows))

    def compare(field: Field, candidates: int, rows: int) -> None:
        with c.when(opposite(planning)):
            observations.require_available(c, c.read(first(c, rows), field), field.type, must_be_told=True)
        with c.each(candidates) as candidate:
            instrument.learn(analysis, c, field, candidate.item)

    with c.each(path) as loop:
        step, clause, rows = (c.member(loop.item, member) for member in (STEP, FILTER, ROWS))
        by_step(
            analysis,
            c,
            step,
            lambda s: instrument.learn(analysis, c, s.field, previous) if s.source and s.field else start(s, rows),
        )
        with c.when((Op.IF_SOME, clause)):
            candidates = c.call(analysis.routine(select, 3), step, previous, rows)
            by_filter(analysis, c, clause, lambda field: compare(field, candidates, rows))
        c.move(previous, first(c, rows))


def hops_in(analysis: WorldAnalysis, a: Assembler, path: int) -> int:
    """A key is no hop, but a look-up by value is one."""
    by_key = about_step(analysis, a, a.member(first(a, path), STEP), lambda step: step.field is None)
    return a.compute(Op.SUBTRACT, a.length(path), by_key)
