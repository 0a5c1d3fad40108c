"""Following a reference's path, and checking it.

A path is a list of hops, from the row that the prompt names to the one meant. A hop is a step, perhaps a filter, and
the rows that it reaches. A filter's value is the one that those rows have.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from paracosm.engine.compiler import storage, values, writer
from paracosm.engine.compiler.assembler import Assembler, Test, false, opposite, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.kernel.opcodes import Merge, Op
from paracosm.engine.kernel.state import ROW_BITS
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.routines import knowledge, memo, tracing
from paracosm.generators.routines.desk import drop, insist, recall, remember, switch
from paracosm.generators.steps import Step
from paracosm.generators.visibility import needed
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


def about_step(kit: Kit, a: Assembler, step: int, fact: Callable[[Step], int]) -> int:
    return a.look_up([fact(each) for each in kit.steps.all], step)


def target_of(kit: Kit, a: Assembler, step: int) -> int:
    return about_step(kit, a, step, lambda each: kit.steps.number_of(each.target))


def source_of(kit: Kit, a: Assembler, step: int) -> int:
    return about_step(kit, a, step, lambda each: kit.steps.number_of(each.source))


def place(a: Assembler, entity: int, row: int) -> int:
    """One number for a row of any table."""
    return a.compute(Op.ADD, a.compute(Op.MULTIPLY, entity, a.constant(1 << ROW_BITS)), row)


def by_step(kit: Kit, a: Assembler, step: int, emit: Callable[[Step], int | None]) -> int:
    return switch(a, step, {number: partial(emit, each) for number, each in enumerate(kit.steps.all)})


def by_filter(kit: Kit, a: Assembler, clause: int, emit: Callable[[Field], int | None]) -> int:
    return switch(a, clause, {number: partial(emit, field) for number, field in enumerate(kit.steps.filters)})


def _alike(c: Compiler, field: Field, candidates: int, model: int) -> int:
    found, wanted = c.list_of(), c.read(model, field)
    with c.when((Op.IF_SOME, wanted)), c.each(candidates) as loop:
        c.jump(loop.next, opposite(values.equal(c, c.read(loop.item, field), wanted, field.type)))
        c.emit(Op.APPEND, found, loop.item)
    return found


def select(kit: Kit, c: Compiler, step: int, previous: int, rows: int) -> int:
    """The rows that a step leads to, before any filter. A first step takes its key or value from `rows`."""

    def emit(each: Step) -> int:
        if each.field is None:
            return rows
        if each.source:
            return as_rows(c, memo.read(kit, c, previous, each.field), each.field.type)
        if not each.field.unique:
            return _alike(c, each.field, storage.all_rows(c, each.target), first(c, rows))
        return _alike(c, each.field, rows, first(c, rows))

    return by_step(kit, c, step, emit)


def narrow(kit: Kit, c: Compiler, clause: int, candidates: int, rows: int) -> int:
    return by_filter(kit, c, clause, lambda field: _alike(c, field, candidates, first(c, rows)))


def _follow(kit: Kit, c: Compiler, hop: int, starts: int) -> int:
    """Where a hop leads from any of these rows."""
    rows, reached = c.member(hop, ROWS), c.variable(0)
    with c.each(starts) as start:
        more = c.call(kit.routine(select, 3), c.member(hop, STEP), start.item, rows)
        with c.when(false(reached), then=start.next):
            c.move(reached, more)
        c.emit(Op.MERGE, reached, reached, more, 2 * Merge.UNION)
    with c.when((Op.IF_SOME, c.member(hop, FILTER))):
        c.give(c.call(kit.routine(narrow, 3), c.member(hop, FILTER), reached, rows))
    return reached


def check(kit: Kit, c: Compiler, path: int, entity: int, target: int) -> None:
    """Checks 4 and 6: the path picks out the target and nothing else, and no part of it is idle."""
    visited, previous, at = c.list_of(), c.variable(0), c.variable(-1)
    reached = c.list_of()
    with c.each(path) as loop:
        step, clause, rows = (c.member(loop.item, member) for member in (STEP, FILTER, ROWS))
        insist(c, (Op.IF_EQUAL, source_of(kit, c, step), at), Drop.AMBIGUOUS)
        drop(c, Drop.AMBIGUOUS, (Op.IF_IS_NOT, loop.position, 1), (Op.IF_IS_NOT, c.length(reached), 1))
        c.move(at, target_of(kit, c, step))
        with c.each(rows) as row:
            table = by_step(kit, c, step, lambda each: storage.last_row(c, each.target))
            drop(c, Drop.AMBIGUOUS, (Op.IF_LESS, table, row.item))
            drop(c, Drop.AMBIGUOUS, (Op.IF_LESS, row.item, c.constant(1)))
            here = place(c, at, row.item)
            insist(c, (Op.IF_IS, c.compute(Op.POSITION, visited, here, 0), -1), Drop.LOOP)
            c.emit(Op.APPEND, visited, here)
        c.move(reached, c.call(kit.routine(select, 3), step, previous, rows))
        with c.when((Op.IF_SOME, clause)):
            entities = [kit.steps.number_of(field.entity) for field in kit.steps.filters]
            insist(c, (Op.IF_EQUAL, c.look_up(entities, clause), at), Drop.AMBIGUOUS)
            drop(c, Drop.NEEDLESS_FILTER, same_rows(reached, rows))
            c.move(reached, c.call(kit.routine(narrow, 3), clause, reached, rows))
        insist(c, same_rows(reached, rows), Drop.AMBIGUOUS)
        c.move(previous, first(c, rows))
    insist(c, (Op.IF_EQUAL, at, entity), Drop.AMBIGUOUS)
    insist(c, same_rows(reached, target), Drop.AMBIGUOUS)
    with c.when((Op.IF_LESS, c.constant(2), c.length(path))):
        _require_every_part(kit, c, path, target)


def _require_every_part(kit: Kit, c: Compiler, path: int, target: int) -> None:
    """`the mentor of the fellow apprentice of X` revisits nobody, but is just `the mentor of X`."""

    def hop_at(position: int) -> int:
        return c.compute(Op.ITEM, path, c.add(position, -1))

    last = c.length(path)
    with c.each(path) as before, c.count(last, c.add(before.position, 1)) as resumed:
        step = c.member(hop_at(resumed.item), STEP)
        c.jump(resumed.next, (Op.IF_UNEQUAL, source_of(kit, c, step), target_of(kit, c, c.member(before.item, STEP))))
        reached = c.copy(c.member(before.item, ROWS))
        with c.count(last, c.add(resumed.item, -1)) as rest:
            c.jump(resumed.next, false(c.length(reached)))
            c.jump(resumed.next, (Op.IF_LESS, c.constant(_WIDEST_SHORTCUT), c.length(reached)))
            c.move(reached, c.call(kit.routine(_follow, 2), hop_at(rest.item), reached))
        drop(c, Drop.LOOP, same_rows(reached, target))


def inquire(kit: Kit, c: Compiler, path: int) -> None:
    """Make sure of every fact along a path, as an agent following it would have to."""
    previous = c.variable(0)
    planning = true(recall(c, "may_look_up"))

    def start(step: Step, rows: int) -> None:
        if step.field is None or step.look_up is None:
            with c.when(opposite(planning)):
                knowledge.require_available(c, rows, types.Set(step.target), must_be_told=True)
            return knowledge.see(kit, c, rows, types.Set(step.target))
        value = c.read(first(c, rows), step.field)
        with c.block() as found:
            with c.when(planning, then=found):
                with c.writing() as words:
                    writer.put_words(c, value, step.field.type)
                query = words if needed(step.look_up)[0].type == types.TEXT else value
                tracing.call(kit, c, step.look_up, tracing.with_defaults(c, step.look_up, query))
            knowledge.require_available(c, value, step.field.type, must_be_told=True)
            with c.block() as missing:
                knowledge.unless_seen(c, rows, types.Set(step.target), missing)
                c.jump(found)
            remember(c, "unknown", c.constant(1))
        if step.look_up.external:  # A search only suggests the row; its article must say that it has the value.
            tracing.learn(kit, c, step.field, first(c, rows))

    def compare(field: Field, candidates: int, rows: int) -> None:
        with c.when(opposite(planning)):
            knowledge.require_available(c, c.read(first(c, rows), field), field.type, must_be_told=True)
        with c.each(candidates) as candidate:
            tracing.learn(kit, c, field, candidate.item)

    with c.each(path) as loop:
        step, clause, rows = (c.member(loop.item, member) for member in (STEP, FILTER, ROWS))
        by_step(
            kit, c, step, lambda s: tracing.learn(kit, c, s.field, previous) if s.source and s.field else start(s, rows)
        )
        with c.when((Op.IF_SOME, clause)):
            candidates = c.call(kit.routine(select, 3), step, previous, rows)
            by_filter(kit, c, clause, lambda field: compare(field, candidates, rows))
        c.move(previous, first(c, rows))


def hops_in(kit: Kit, a: Assembler, path: int) -> int:
    """A key is no hop, but a look-up by value is one."""
    by_key = about_step(kit, a, a.member(first(a, path), STEP), lambda step: step.field is None)
    return a.compute(Op.SUBTRACT, a.length(path), by_key)
