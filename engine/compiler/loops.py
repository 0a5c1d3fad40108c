"""Loops over tables, ranges and comprehensions, without building them as lists where that can't be noticed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from paracosm.engine.compiler import row_access, values
from paracosm.engine.compiler.assembler import Label, Loop, false, slot
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Machine, Status
from paracosm.grammar import tree, types
from paracosm.grammar.tree import Builtin, Expression

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

HEAP_TOP = slot(Machine, "heap_top")


def arguments_of(node: Expression, builtin: Builtin) -> list[Expression]:
    """Empty unless the node applies this built-in."""
    return node.arguments if isinstance(node, tree.Apply) and node.builtin is builtin else []


@contextmanager
def loop_over(c: Compiler, source: Expression, snapshot: bool = False) -> Iterator[Loop]:
    if isinstance(source, tree.Rows) and not source.entity.deletable:
        last = row_access.last_row(c, source.entity)
        with c.turning(lambda: c.count(last)) as loop:
            yield loop
    elif bounds := arguments_of(source, Builtin.RANGE):
        with _range(c, *bounds) as loop:
            yield loop
    else:
        items = c.duplicate(c.value(source)) if snapshot else c.copy(c.value(source))
        with c.turning(lambda: c.each(items)) as loop:
            yield loop


@contextmanager
def _range(c: Compiler, *bounds: Expression) -> Iterator[Loop]:
    following, stop, step = (c.copy(register) for register in c.values(list(bounds)))
    c.fail(Status.BAD_INDEX, false(step))
    with c.turning(c.repeat) as loop:
        with c.block() as going:
            with c.when((Op.IF_LESS, c.constant(0), step), then=loop.done):
                c.jump(going, (Op.IF_LESS, following, stop))
            c.jump(loop.done, (Op.IF_AT_MOST, following, stop))
        loop.item = c.copy(following)
        c.emit(Op.ADD, following, following, step)
        yield loop


@contextmanager
def each(c: Compiler, source: Expression, whole: bool = False) -> Iterator[int]:
    """Runs for each item. `whole` promises to take them all, and to change nothing meanwhile."""
    if not isinstance(source, tree.Comprehension) or not (source.lazy or whole):
        with loop_over(c, source) as loop:
            yield loop.item
        return
    with turns(c, source):
        yield c.value(source.element)


def quantify(c: Compiler, source: Expression, settles: bool, outcome: bool, label: Label) -> None:
    """`any` is settled by a true item, and `all` by a false one. Jump if it comes out as `outcome`."""
    with c.block() as end:
        settled = label if outcome == settles else end
        if isinstance(source, tree.Comprehension) and source.lazy:
            with turns(c, source):
                c.branch(source.element, settles, settled)
        else:
            with loop_over(c, source) as loop:
                c.jump(settled, (Op.IF_IS, loop.item, settles))
        if outcome != settles:
            c.jump(label)


@contextmanager
def turns(c: Compiler, source: tree.Comprehension) -> Iterator[None]:
    """Runs for each turn that passes a comprehension's conditions."""
    with ExitStack() as loops:
        for clause in source.clauses:
            c.locals[clause.variable], skip = loops.enter_context(_clause(c, clause))
            c.run(clause.unpack)
            for condition in clause.conditions:
                c.branch(condition, False, skip)
        yield


@contextmanager
def _clause(c: Compiler, clause: tree.Clause) -> Iterator[tuple[int, Label]]:
    if _has_at_most_one(clause.source):
        with c.block() as skip:
            yield _only_item(c, clause.source, skip), skip
        return
    probe = _probe(clause)
    if probe is None:
        with each(c, clause.source) as item, c.block() as skip:
            yield item, skip
        return
    cell, wanted, ignores_case = probe
    column = c.layout.cells[cell.field]
    if c.layout.is_indexed(cell.field) and not ignores_case:
        row = c.compute(Op.LOOKUP, c.value(wanted), column)
        with c.when((Op.IF_SOME, row)), c.block() as skip:
            yield row, skip
        return
    last, text = row_access.last_row(c, cell.field.entity), c.value(wanted)
    with c.turning(lambda: c.count(last)) as loop:
        c.emit(Op.SEEK, loop.item, last, text, column)
        c.jump(loop.done, (Op.IF_LESS, last, loop.item))
        yield loop.item, loop.next


def _is_empty(source: Expression) -> bool:
    inner = [*arguments_of(source, Builtin.RETYPE), source][0]
    return isinstance(inner, tree.Build) and not inner.items


def _has_at_most_one(source: Expression) -> bool:
    """As an optional row does when a path such as `emails.reply_to` passes through it. It needs no list."""
    match source:
        case tree.Apply(builtin=Builtin.RETYPE, arguments=[inner]) | tree.Block(value=inner):
            return _has_at_most_one(inner)
        case tree.Choice():
            return _is_empty(source.then) and _has_at_most_one(source.otherwise)
    return isinstance(source, tree.Build) and len(source.items) == 1


def _only_item(c: Compiler, source: Expression, if_empty: Label) -> int:
    match source:
        case tree.Apply():
            return _only_item(c, source.arguments[0], if_empty)
        case tree.Block():
            c.run(source.statements)
            return _only_item(c, source.value, if_empty)
        case tree.Choice():
            c.branch(source.condition, True, if_empty)
            return _only_item(c, source.otherwise, if_empty)
    assert isinstance(source, tree.Build)
    return c.value(source.items[0])


def _probe(clause: tree.Clause) -> tuple[tree.Get, Expression, bool] | None:
    """For a table filtered first on `row.field == value`, what lets the machine skip the rows that can't match."""
    if not isinstance(clause.source, tree.Rows) or not clause.conditions:
        return None
    first = [*arguments_of(clause.conditions[0], Builtin.AND), clause.conditions[0]][0]
    sides = arguments_of(first, Builtin.EQUAL)
    for side, other in (sides, sides[::-1]) if sides else ():
        cell, wanted = ([*arguments_of(each, Builtin.LOWER), each][0] for each in (side, other))
        if not isinstance(cell, tree.Get) or cell.field.kind != "stored" or not types.is_scalar(cell.type):
            continue
        own = isinstance(cell.row, tree.Local) and cell.row.variable is clause.variable
        plain = isinstance(wanted, tree.Local | tree.Constant) and clause.variable not in tree.variables(wanted)
        exact = cell is side and wanted is other
        indexed = exact and (cell.field.unique or cell.field.entity.keys == [cell.field])
        if own and plain and (indexed or (cell.type == types.TEXT and not cell.field.entity.deletable)):
            return cell, wanted, not exact
    return None


def collect(c: Compiler, source: Expression) -> int:
    """A new list of the items."""
    if not isinstance(source, tree.Comprehension | tree.Rows) and not arguments_of(source, Builtin.RANGE):
        return c.duplicate(c.value(source))
    items, outside = c.compute(Op.NEW_LIST, 8), len(c.heap_marks)
    with each(c, source, whole=True) as item:
        c.emit(Op.APPEND, items, item)
        c.keep(outside)
    return items


def sort(c: Compiler, node: tree.Sort) -> int:
    items, reverse = collect(c, node.source), c.value(node.reverse)
    for key in reversed(node.keys):
        keys = c.list_of()
        with c.each(items) as loop:
            c.locals[node.variable] = loop.item
            c.emit(Op.APPEND, keys, c.value(key))
        c.emit(Op.SORT, items, keys, reverse, values.is_text(key.type))
    return items


def extreme(c: Compiler, node: tree.Extreme) -> int:
    found, best, best_key, outside = c.variable(0), c.new(), c.new(), len(c.heap_marks)
    with each(c, node.source) as item, c.block() as skip:
        c.locals[node.variable] = item
        key = c.value(node.key)
        with c.when((Op.IF_IS, found, 1)):
            pair = (key, best_key) if node.greatest else (best_key, key)
            c.jump(skip, values.less(c, *pair, node.key.type, Op.IF_AT_MOST))
        c.assign(found, 1)
        c.move(best, item)
        c.move(best_key, key)
        if values.is_on_heap(node.type) or values.is_on_heap(node.key.type):
            c.keep(outside)
    if node.default is None:
        c.fail(Status.EMPTY, false(found))
    else:
        default = c.value(node.default)
        with c.when(false(found)):
            c.move(best, default)
    return best
