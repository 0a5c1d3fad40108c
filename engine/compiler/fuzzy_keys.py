"""Finds the row that an agent means by a key that no row has exactly.

Python knows Unicode, and lists the other spellings that the key may have in the table. The machine looks each one up.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from paracosm.engine.compiler import row_access
from paracosm.engine.compiler.assembler import Assembler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.grammar.types import TEXT, Entity

END = b"\xff"  # UTF-8 never holds it, whereas a text may hold NUL.


def text_parts(entity: Entity) -> list[int]:
    return [at for at, key in enumerate(entity.keys) if key.type == TEXT]


def question_of(number: int) -> tuple[int, bool]:
    """The entity's position, and whether case is ignored. These numbers are negative, unlike a tool's."""
    return ~number >> 1, bool(~number & 1)


def put_ended(a: Assembler, text: int) -> None:
    a.put_value(Op.PUT_TEXT, text)
    a.put_value(Op.PUT_BYTES, a.constant(a.code.base + a.code.string(END)), a.constant(1))


def dump(code: Code, entity: Entity) -> Routine:
    """Writes the texts in the keys of the rows past `after` and up to `last`, deleted or not."""

    def build(a: Assembler, after: int, last: int) -> None:
        count = row_access.last_row(a, entity)
        with a.when((Op.IF_LESS, count, last)):
            a.move(last, count)
        with a.count(last, after) as loop:
            for at in text_parts(entity):
                put_ended(a, row_access.load(a, loop.item, entity.keys[at]))

    return code.routine(("dump keys", entity), 2, build)


@contextmanager
def _spellings(a: Assembler, entity: Entity, given: Sequence[int], any_case: bool) -> Iterator[list[int]]:
    """Loops over the ways in which the table may spell this key. The first is the plainest."""
    reading, keys = {name: a.get(name) for name in ("input", "input_end")}, list(given)
    with a.writing() as request:
        for at in text_parts(entity):
            put_ended(a, keys[at])
    a.set("external", a.constant(a.code.external))
    number = ~(2 * a.layout.program.entities.index(entity) + any_case)
    a.emit(Op.OPEN, a.compute(Op.EXTERNAL, request, number))
    with a.count(a.compute(Op.TAKE_WORD)):
        for at in text_parts(entity):
            keys[at] = a.compute(Op.TAKE_TEXT)
        yield keys
    for name, register in reading.items():
        a.set(name, register)


def _lookup(a: Assembler, entity: Entity, keys: Sequence[int]) -> int:
    return row_access.find(a, entity, list(keys), must=False)


def _at_start(a: Assembler, entity: Entity, keys: Sequence[int]) -> int:
    """A deleted row's key still means that row, and not one that looks like it."""
    outer = a.compute(Op.PAST, a.constant(1))
    row = _lookup(a, entity, keys)
    a.compute(Op.PAST, outer)
    return row


def _near_row(code: Code, entity: Entity) -> Routine:
    def build(a: Assembler, *given: int) -> int:
        count, near = a.variable(0), a.variable(NONE)
        with a.when((Op.IF_NONE, _at_start(a, entity, given))), _spellings(a, entity, given, False) as keys:
            row = _lookup(a, entity, keys)
            with a.when((Op.IF_SOME, row)):
                a.increment(count)
                a.move(near, row)
        row_access.refuse_key(a, entity, list(given), (Op.IF_IS_NOT, count, 1))
        return near

    return code.routine(("near row", entity), len(entity.keys), build)


def find(a: Assembler, entity: Entity, keys: list[int]) -> int:
    """The row with this key, or else the only one whose key looks the same. Otherwise the call is refused."""
    row = row_access.find(a, entity, keys, must=not text_parts(entity))
    if text_parts(entity):
        with a.when((Op.IF_NONE, row)):
            a.move(row, a.call(_near_row(a.code, entity), *keys))
    return row


def near_title(code: Code) -> Routine:
    """For `read`: the only title that looks like this one, or else the plainest, which it tries in any case."""

    def build(a: Assembler, title: int) -> int:
        for look in (_lookup, _at_start):
            for entity in code.layout.program.articles:
                with a.when((Op.IF_SOME, look(a, entity, [title]))):
                    a.give(title)
        count, near = a.variable(0), a.variable(NONE)
        for entity in code.layout.program.articles:
            with _spellings(a, entity, [title], True) as keys:
                with a.when((Op.IF_NONE, near)):
                    a.move(near, keys[0])
                with a.when((Op.IF_SOME, _lookup(a, entity, keys))):
                    a.increment(count)
                    a.move(near, keys[0])
        with a.when((Op.IF_LESS, a.constant(1), count)):
            a.give(title)
        return near

    return code.routine(("near title",), 1, build)
