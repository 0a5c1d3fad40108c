"""The instructions for each built-in."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from paracosm.engine.compiler import (
    conversions,
    direct_output,
    event_state,
    loops,
    mentions,
    random_builtins,
    row_access,
    time_text,
    values,
)
from paracosm.engine.compiler.assembler import Assembler, Test, false, true
from paracosm.engine.compiler.letter_case import change_case, fold, plain_spaces
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.vm.opcodes import Match, Merge, Op
from paracosm.engine.vm.structs import FIRST_DAY, LAST_DAY, NONE, Status
from paracosm.grammar import tree, types
from paracosm.grammar.checker.event_tools import Slot
from paracosm.grammar.program import Program
from paracosm.grammar.time_formats import DAY
from paracosm.grammar.tree import Apply, Builtin, Expression
from paracosm.grammar.types import TEXT, Entity, Type

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

Emit = Callable[..., int]
RANGES: dict[Type, tuple[int, int]] = {
    types.DATE: (FIRST_DAY, LAST_DAY),
    types.TIME: (0, 24 * 60 - 1),
    types.DATETIME: time_text.SECONDS,
}


def _element(node: Expression) -> Type:
    assert isinstance(node.type, types.Collection)
    return node.type.element


def _equal(c: Compiler, left: Expression, right: Expression) -> Test:
    if isinstance(right, tree.Constant) and isinstance(right.value, int) and abs(right.value) < 2**31:
        return Op.IF_IS, c.value(left), right.value
    return values.equal(c, c.value(left), c.value(right), left.type)


def _less(op: Op) -> Callable[..., Test]:
    return lambda c, left, right: values.less(c, c.value(left), c.value(right), left.type, op)


def _match(how: Match) -> Callable[..., Test]:
    return lambda c, whole, part: true(c.compute(Op.TEXT_MATCH, c.value(whole), c.value(part), how))


def _contains(c: Compiler, whole: Expression, part: Expression) -> Test:
    if whole.type == TEXT:
        return _match(Match.ANYWHERE)(c, whole, part)
    return Op.IF_IS_NOT, values.position(c, c.value(whole), c.value(part), _element(whole)), -1


def _exists(c: Compiler, row: Expression) -> Test:
    assert isinstance(row.type, Entity)
    held, result = c.value(row), c.variable(0)
    with c.when((Op.IF_AT_MOST, held, row_access.last_row(c, row.type))), c.when(row_access.exists(c, held, row.type)):
        c.assign(result, 1)
    return true(result)


TESTS: dict[Builtin, Callable[..., Test]] = {
    Builtin.EQUAL: _equal,
    Builtin.LESS: _less(Op.IF_LESS),
    Builtin.LESS_EQUAL: _less(Op.IF_AT_MOST),
    Builtin.IS_NONE: lambda c, value: (Op.IF_NONE, c.value(value)),
    Builtin.CONTAINS: _contains,
    Builtin.STARTS_WITH: _match(Match.START),
    Builtin.ENDS_WITH: _match(Match.END),
    Builtin.MENTIONS: mentions.mentions,
    Builtin.STATES: mentions.states,
    Builtin.EXISTS: _exists,
}


def _direct(op: Op, *constants: int) -> Emit:
    return lambda c, node, *arguments: c.compute(op, *c.values(list(arguments)), *constants)


def _arithmetic(op: Op) -> Emit:
    def emit(c: Compiler, node: Apply, left: Expression, right: Expression) -> int:
        if op is Op.ADD and node.type == types.DATE:
            return c.compute(Op.ADD_DAYS, c.value(left), c.value(right))
        result = c.compute(op, c.value(left), c.value(right))
        if node.type == types.DATETIME:  # Its bounds don't fit in an instruction.
            c.emit(Op.IN_CALENDAR, c.compute(Op.DIVIDE, result, c.constant(DAY)), *RANGES[types.DATE])
        elif node.type in RANGES:
            c.emit(Op.IN_CALENDAR, result, *RANGES[node.type])
        return result

    return emit


def _abs(c: Compiler, node: Apply, value: Expression) -> int:
    result, zero = c.copy(c.value(value)), c.constant(0)
    with c.when((Op.IF_LESS, result, zero)):
        c.emit(Op.SUBTRACT, result, zero, result)
    return result


def _unwrap(c: Compiler, node: Apply, value: Expression) -> int:
    result = c.value(value)
    c.fail(Status.IS_NONE, (Op.IF_NONE, result))
    return result


def _to_json(c: Compiler, node: Apply, value: Expression) -> int:
    with c.writing() as text:
        direct_output.put_expression(c, value)
    return text


def _length(c: Compiler, node: Apply, whole: Expression) -> int:
    if isinstance(whole, tree.Rows) and not whole.entity.deletable:
        return row_access.last_row(c, whole.entity)
    return c.compute(Op.TEXT_LENGTH, c.value(whole)) if whole.type == TEXT else c.length(c.value(whole))


def _item(c: Compiler, node: Apply, whole: Expression, position: Expression) -> int:
    items, at = c.value(whole), c.copy(c.value(position))
    if whole.type != TEXT:
        return c.compute(Op.ITEM, items, at)
    length, zero = c.compute(Op.TEXT_LENGTH, items), c.constant(0)
    with c.when((Op.IF_LESS, at, zero)):
        c.emit(Op.ADD, at, at, length)
    c.fail(Status.BAD_INDEX, (Op.IF_LESS, at, zero))
    c.fail(Status.BAD_INDEX, (Op.IF_AT_MOST, length, at))
    return c.compute(Op.TEXT_SLICE, items, at, c.add(at, 1))


def _slice(c: Compiler, node: Apply, *arguments: Expression) -> int:
    return c.compute(Op.TEXT_SLICE if node.type == TEXT else Op.SLICE, *c.values(list(arguments)))


def _concatenate(c: Compiler, node: Apply, left: Expression, right: Expression) -> int:
    if node.type == TEXT:
        return c.value(tree.Format(node.span, TEXT, [left, right]))
    items = loops.collect(c, left)
    with c.each(c.value(right)) as loop:
        c.emit(Op.APPEND, items, loop.item)
    return items


def _to_set(c: Compiler, node: Apply, source: Expression) -> int:
    items = loops.collect(c, source)
    c.emit(Op.TO_SET, items, values.is_text(_element(node)))
    return items


def _to_dict(c: Compiler, node: Apply, source: Expression) -> int:
    """As in Python, a repeated key keeps its first place and takes its last value."""
    assert isinstance(node.type, types.Dict)
    keys, pairs = c.list_of(), c.list_of()
    with c.each(c.value(source)) as loop:
        key = c.member(loop.item, 0)
        at = values.position(c, keys, key, node.type.key)
        with c.when((Op.IF_IS_NOT, at, -1), then=loop.next):
            c.emit(Op.SET_ITEM, loop.item, pairs, at)
        c.emit(Op.APPEND, keys, key)
        c.emit(Op.APPEND, pairs, loop.item)
    return pairs


def _reversed(c: Compiler, node: Apply, source: Expression) -> int:
    items = loops.collect(c, source)
    c.emit(Op.REVERSE, items)
    return items


def _merge(how: Merge) -> Emit:
    return lambda c, node, *sides: c.compute(Op.MERGE, *c.values(list(sides)), 2 * how + values.is_text(_element(node)))


def _zip(c: Compiler, node: Apply, *sources: Expression) -> int:
    first, *others = c.values(list(sources))
    tuples = c.list_of()
    with c.each(first) as loop:
        for other in others:
            c.jump(loop.done, (Op.IF_LESS, c.length(other), loop.position))
        at = c.add(loop.position, -1)
        c.emit(Op.APPEND, tuples, c.build(loop.item, *(c.compute(Op.ITEM, other, at) for other in others)))
    return tuples


def _enumerate(c: Compiler, node: Apply, source: Expression, start: Expression) -> int:
    items, first, pairs = c.value(source), c.value(start), c.list_of()
    with c.each(items) as loop:
        c.emit(Op.APPEND, pairs, c.build(c.compute(Op.ADD, first, c.add(loop.position, -1)), loop.item))
    return pairs


def _sum(c: Compiler, node: Apply, source: Expression) -> int:
    total = c.variable(0)
    with loops.each(c, source, whole=True) as item:
        c.emit(Op.ADD, total, total, item)
    return total


def _first(c: Compiler, node: Apply, source: Expression) -> int:
    result = c.variable(NONE)
    with c.block() as end, loops.each(c, source) as item:
        c.move(result, item)
        c.jump(end)
    return result


def _only(c: Compiler, node: Apply, source: Expression) -> int:
    items = c.value(source)
    c.fail(Status.NOT_ONLY, (Op.IF_IS_NOT, c.length(items), 1))
    return c.compute(Op.ITEM, items, c.constant(0))


def _edit(c: Compiler, node: Apply, target: Expression, *arguments: Expression) -> int:
    items, held = c.value(target), c.values(list(arguments))
    if node.builtin is Builtin.APPEND:
        c.emit(Op.APPEND, items, held[0])
    elif node.builtin is Builtin.REMOVE:
        c.emit(Op.REMOVE, items, values.position(c, items, held[0], _element(target)))
    else:
        c.emit(Op.SET_ITEM, held[1], items, held[0])
    c.keep_with(items)
    return items


def _join(c: Compiler, node: Apply, separator: Expression, source: Expression) -> int:
    between, items = c.value(separator), c.value(source)
    with c.writing() as text, c.each(items) as loop:
        with c.when((Op.IF_IS_NOT, loop.position, 1)):
            c.put_value(Op.PUT_TEXT, between)
        c.put_value(Op.PUT_TEXT, loop.item)
    return text


@lru_cache(maxsize=8)
def _created_by_events(program: Program) -> set[Entity]:
    return {*event_state.created_by(*program.event_tools)}


def _created(c: Compiler, node: Apply) -> int:
    entity = _element(node)
    assert isinstance(entity, Entity)
    outer = c.compute(Op.PAST, c.constant(1))
    before = row_access.last_row(c, entity)
    c.compute(Op.PAST, outer)
    rows = row_access.all_rows(c, entity, before)
    if entity not in _created_by_events(c.layout.program):
        return rows
    own = c.list_of()
    with c.each(rows) as loop, c.when(false(event_state.is_their_row(c, entity, loop.item))):
        c.emit(Op.APPEND, own, loop.item)
    return own


def now_of(a: Assembler) -> int:
    midnight = a.compute(Op.MULTIPLY, row_access.about_universe(a, "today"), a.constant(DAY))
    start = a.add(midnight, a.layout.program.seconds_into_day)
    return a.compute(Op.ADD, start, event_state.elapsed(a)) if _has_clock(a) else start


def _today(c: Compiler, node: Apply) -> int:
    return c.compute(Op.DIVIDE, now_of(c), c.constant(DAY)) if _has_clock(c) else row_access.about_universe(c, "today")


def _has_clock(a: Assembler) -> bool:
    return any(tool.waits for tool in a.layout.program.event_tools)


def user_of(a: Assembler, entity: Entity) -> int:
    """Outside a task, the user is the first row."""
    row = a.noted(Note.USER, a.constant(a.layout.tables[entity]))
    with a.when((Op.IF_AT_MOST, row, a.constant(0))):
        rows = row_access.all_rows(a, entity) if entity.deletable else None
        with a.refusing(false(row_access.last_row(a, entity) if rows is None else a.length(rows))):
            a.put(f"There is no {entity.noun} to be the user.")
        a.move(row, a.constant(1) if rows is None else a.compute(Op.ITEM, rows, a.constant(0)))
    return row


def _said(c: Compiler, node: Apply, fact: tree.Format) -> int:
    """See Note.SAID."""
    if isinstance(name := fact.parts[0], tree.Constant) and name.value == "user":
        return c.flag(false(c.noted(Note.SAID, c.constant(1))))
    request, result = c.noted(Note.SAID, c.compute(Op.HASH_OF, c.value(fact))), c.variable(0)
    with c.when(true(request), (Op.IF_EQUAL, request, c.noted(Note.SAID, c.constant(0)))):
        c.assign(result, 1)
    return result


VALUES: dict[Builtin, Emit] = {
    Builtin.SAID: _said,
    Builtin.GIVEN: lambda c, node, at: c.member(event_state.recall(c, Slot.GIVENS), at.value),
    Builtin.RECALL: lambda c, node, which: c.noted(Note.EVENTS, c.value(which)),
    Builtin.REMEMBER: lambda c, node, *both: event_state.remember(c, *c.values([*both])),
    Builtin.ADD: _arithmetic(Op.ADD),
    Builtin.SUBTRACT: _arithmetic(Op.SUBTRACT),
    Builtin.MULTIPLY: _arithmetic(Op.MULTIPLY),
    Builtin.FLOOR_DIVIDE: _arithmetic(Op.DIVIDE),
    Builtin.MODULO: _arithmetic(Op.MODULO),
    Builtin.ABS: _abs,
    Builtin.UNWRAP: _unwrap,
    Builtin.RETYPE: lambda c, node, value: c.value(value),
    Builtin.TO_JSON: _to_json,
    Builtin.YEAR: _direct(Op.DATE_PART, 0),
    Builtin.MONTH: _direct(Op.DATE_PART, 1),
    Builtin.DAY: _direct(Op.DATE_PART, 2),
    Builtin.LENGTH: _length,
    Builtin.ITEM: _item,
    Builtin.SLICE: _slice,
    Builtin.CONCATENATE: _concatenate,
    Builtin.TO_LIST: lambda c, node, source: loops.collect(c, source),
    Builtin.TO_SET: _to_set,
    Builtin.TO_DICT: _to_dict,
    Builtin.REVERSED: _reversed,
    Builtin.UNION: _merge(Merge.UNION),
    Builtin.INTERSECTION: _merge(Merge.INTERSECTION),
    Builtin.DIFFERENCE: _merge(Merge.DIFFERENCE),
    Builtin.RANGE: lambda c, node, *bounds: loops.collect(c, node),
    Builtin.ZIP: _zip,
    Builtin.ENUMERATE: _enumerate,
    Builtin.SUM: _sum,
    Builtin.FIRST: _first,
    Builtin.ONLY: _only,
    Builtin.APPEND: _edit,
    Builtin.REMOVE: _edit,
    Builtin.SET_ITEM: _edit,
    Builtin.LOWER: lambda c, node, text: change_case(c, c.value(text), str.lower),
    Builtin.FOLD: lambda c, node, text: fold(c, c.value(text)),
    Builtin.UPPER: lambda c, node, text: change_case(c, c.value(text), str.upper),
    Builtin.PLAIN_SPACES: lambda c, node, text: change_case(c, c.value(text), plain_spaces),
    Builtin.CAPITALISE: _direct(Op.CAPITALISE),
    Builtin.STRIP: _direct(Op.STRIP),
    Builtin.JOIN: _join,
    Builtin.CREATED: _created,
    Builtin.TODAY: _today,
    Builtin.NOW: lambda c, node: now_of(c),
    Builtin.SIZE: lambda c, node: row_access.about_universe(c, "size"),
    Builtin.USER: lambda c, node: user_of(c, node.type),
    Builtin.DRAW_BETWEEN: _direct(Op.BETWEEN),
    **conversions.VALUES,
    **random_builtins.VALUES,
}
