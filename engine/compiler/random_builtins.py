"""The instructions for drawing rows, inventing names and picking from Faker's pools."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from paracosm.engine import lexicon
from paracosm.engine.compiler import loops, row_access
from paracosm.engine.compiler.assembler import Assembler, false, slot, true
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status, Universe
from paracosm.grammar import tree
from paracosm.grammar.tree import Apply, Builtin, Expression
from paracosm.grammar.types import Entity

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

_POOL_DRAWS = 1000
_NAMES = 2**lexicon.NAME_BITS
_SPARE_NAMES = 4096  # How far past the names in use a task's own invented name may lie.


def below(a: Assembler, count: int) -> int:
    return a.compute(Op.BETWEEN, a.constant(0), a.add(count, -1))


def pick(a: Assembler, items: int) -> int:
    return a.compute(Op.ITEM, items, below(a, a.length(items)))


def pick_row(a: Assembler, entity: Entity) -> int:
    last, row = row_access.last_row(a, entity), a.new()
    with a.block() as found:
        a.emit(Op.BETWEEN, row, a.constant(1), last)
        if entity.deletable:
            a.jump(found, row_access.exists(a, row, entity))
            with a.count(a.constant(20)):
                a.emit(Op.BETWEEN, row, a.constant(1), last)
                a.jump(found, row_access.exists(a, row, entity))
            a.move(row, pick(a, row_access.all_rows(a, entity)))
    return row


def _one(c: Compiler, node: Apply, source: Expression) -> int:
    return pick_row(c, source.entity) if isinstance(source, tree.Rows) else pick(c, c.value(source))


def _sample(c: Compiler, node: Apply, source: Expression, count: Expression) -> int:
    if not isinstance(source, tree.Rows) or source.entity.deletable:
        items = loops.collect(c, source)
        c.emit(Op.SAMPLE, items, c.value(count))
        return items
    wanted, rows = c.value(count), c.list_of()
    with c.block() as end:
        # A few rows of a large table are drawn one by one, so that the cost doesn't grow with the table.
        small = c.compute(Op.DIVIDE, row_access.last_row(c, source.entity), c.constant(4))
        with (
            c.when((Op.IF_AT_MOST, wanted, small), (Op.IF_AT_MOST, wanted, c.constant(64)), then=end),
            c.repeat() as loop,
        ):
            c.jump(loop.done, (Op.IF_AT_MOST, wanted, c.length(rows)))
            row = pick_row(c, source.entity)
            with c.when((Op.IF_IS, c.compute(Op.POSITION, rows, row, 0), -1)):
                c.emit(Op.APPEND, rows, row)
        c.move(rows, row_access.all_rows(c, source.entity))
        c.emit(Op.SAMPLE, rows, wanted)
    return rows


def _put_name(a: Assembler, kind: str, number: int) -> None:
    offset = a.compute(Op.MULTIPLY, number, a.constant(lexicon.SLOT.itemsize))
    entry = a.add(offset, lexicon.address(kind))
    a.put_value(Op.PUT_BYTES, a.add(entry, 8), a.member(entry, 0))


def _next_number(a: Assembler, counter: str) -> int:
    """Names count up while a universe is filled. Later ones come from those that it and the journal lack."""
    number = row_access.about_universe(a, counter)
    building = row_access.about_universe(a, "building")
    with a.when(true(building)):
        a.emit(Op.SET_MEMBER, a.get("universe"), a.add(number, 1), slot(Universe, counter))
    with a.when(false(building)):
        a.emit(Op.ADD, number, number, below(a, a.constant(_SPARE_NAMES)))
        with a.repeat() as trying:
            subject = a.add(a.compute(Op.ADD, number, number), counter == "words")
            a.jump(trying.done, false(a.noted(Note.INVENTED, subject)))
            a.increment(number)
        a.note(Note.INVENTED, subject, a.constant(1))
    a.fail(Status.OVERFLOW, (Op.IF_AT_MOST, a.constant(_NAMES**2), number))
    return number


def _put_pair(a: Assembler, first: str, second: str, number: int) -> None:
    pair = a.compute(Op.PERMUTE, number, row_access.about_universe(a, "key"), 2 * lexicon.NAME_BITS)
    _put_name(a, first, a.compute(Op.DIVIDE, pair, a.constant(_NAMES)))
    a.put(" ")
    _put_name(a, second, a.compute(Op.MODULO, pair, a.constant(_NAMES)))


def _person(c: Compiler, node: Apply) -> int:
    with c.writing() as name:
        _put_pair(c, "given", "family", _next_number(c, "people"))
    return name


def _word(c: Compiler, node: Apply) -> int:
    number = _next_number(c, "words")
    with c.writing() as name, c.block() as end:
        with c.when((Op.IF_LESS, number, c.constant(_NAMES)), then=end):
            _put_name(c, "word", c.compute(Op.PERMUTE, number, row_access.about_universe(c, "key"), lexicon.NAME_BITS))
        _put_pair(c, "word", "word", number)
    return name


def _any_name(kind: str) -> Callable[..., int]:
    def emit(c: Compiler, node: Apply) -> int:
        with c.writing() as name:
            _put_name(c, kind, below(c, c.constant(_NAMES)))
        return name

    return emit


@cache
def pool(provider: str) -> list[str]:
    from faker import Faker  # Slow to import, and many commands never need it.

    faker = Faker("en_US", use_weighting=False)
    faker.seed_instance(0)
    drawn = sorted({getattr(faker, provider)() for _ in range(_POOL_DRAWS)})
    if provider != "job":
        return drawn
    # Faker lists many jobs as "Engineer, civil", which can't stand in a sentence.
    return [job[0].lower() + job[1:] for job in drawn if re.fullmatch(r"[A-Z][a-z]+( [a-z]+)*", job)]


def _fake(c: Compiler, node: Apply, provider: tree.Constant) -> int:
    return pick(c, c.constant(c.code.table([c.code.text(text) for text in pool(str(provider.value))])))


def _phrasing(c: Compiler, node: Apply, row: Expression, site: Expression, count: Expression) -> int:
    mixed = c.compute(Op.MIX, c.compute(Op.MIX, row_access.about_universe(c, "key"), c.value(row)), c.value(site))
    return c.compute(Op.MODULO, mixed, c.value(count))


def _draw_phrasing(c: Compiler, node: Apply, count: Expression) -> int:
    """The first few are the ones held out. Each side keeps at least one."""
    total, share = c.value(count), c.noted(Note.PHRASINGS, c.constant(0))
    held, low, high = c.new(), c.variable(0), c.add(total, -1)
    for sign in (1, -1):
        percent = c.compute(Op.MULTIPLY, share, c.constant(sign))
        with c.when((Op.IF_LESS, c.constant(0), percent)):
            c.emit(Op.DIVIDE, held, c.compute(Op.MULTIPLY, total, percent), c.constant(100))
            with c.when(false(held)):
                c.assign(held, 1)
            c.move(*((low, held) if sign == 1 else (high, c.add(held, -1))))
    return c.compute(Op.BETWEEN, low, high)


VALUES: dict[Builtin, Callable[..., int]] = {
    Builtin.DRAW_PHRASING: _draw_phrasing,
    Builtin.DRAW_ONE: _one,
    Builtin.DRAW_SAMPLE: _sample,
    Builtin.INVENT_PERSON: _person,
    Builtin.INVENT_WORD: _word,
    Builtin.INVENT_GIVEN_NAME: _any_name("given"),
    Builtin.INVENT_FAMILY_NAME: _any_name("family"),
    Builtin.PHRASING: _phrasing,
    Builtin.FAKE: _fake,
}
