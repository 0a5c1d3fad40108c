"""Cells that two steps of a workflow write. One step's goal can't hold there, so it gives way.

If such a cell ends as the solution leaves it, each step's goals read it as that step alone would have left it.
A *ledger* is a list of words: whether any cell is shared, and then an entry for each cell that each step wrote.
New rows have none, since an episode may number them otherwise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paracosm.engine.compiler import row_access, values
from paracosm.engine.compiler.assembler import Loop, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.plan import writes_of
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE, ROW_BITS
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, INT, MONEY

INTENT, CELL, ALONE, FINAL = _ENTRY = range(4)
EMPTY = [0]


def _fields(intent: Intent) -> list[Field]:
    """Texts and collections live in their episode, so a ledger can't hold them."""
    return sorted((f for f in writes_of(intent) if isinstance(f, Field) and not values.is_on_heap(f.type)), key=str)


def _number(code: Code, intent: Intent) -> int:
    return list(code.layout.program.intents).index(intent.name)


@contextmanager
def _entries(c: Compiler, ledger: int) -> Iterator[tuple[Loop, int]]:
    """Gives each entry's address."""
    size = c.constant(len(_ENTRY))
    with c.count(c.compute(Op.DIVIDE, c.length(ledger), size)) as loop:
        offset = c.add(c.compute(Op.MULTIPLY, loop.item, c.constant(8 * len(_ENTRY))), 8 - 8 * len(_ENTRY))
        yield loop, c.compute(Op.ADD, c.member(ledger, 2), offset)


def _place(c: Compiler, cell: int) -> tuple[int, int]:
    rows = c.constant(1 << ROW_BITS)
    return c.compute(Op.DIVIDE, cell, rows), c.compute(Op.MODULO, cell, rows)


def _at_start(c: Compiler, read: Callable[..., int], *arguments: object) -> int:
    outer, value = c.compute(Op.PAST, c.constant(1)), read(c, *arguments)
    c.compute(Op.PAST, outer)
    return value


def _enter(c: Compiler, ledger: int, intent: int, cell: int, after: int, start: int) -> None:
    """`start` is the cell's value in the universe if steps add to it, and None if they replace it."""
    alone = c.copy(after)
    with _entries(c, ledger) as (_, entry), c.when((Op.IF_EQUAL, c.member(entry, CELL), cell)):
        with c.when((Op.IF_EQUAL, c.member(entry, INTENT), intent)):
            c.give(after)
        with c.when((Op.IF_SOME, start)):
            c.emit(Op.ADD, alone, start, c.compute(Op.SUBTRACT, after, c.member(entry, FINAL)))
        c.emit(Op.SET_MEMBER, entry, after, FINAL)
        c.emit(Op.SET_ITEM, c.constant(1), ledger, c.constant(0))
    for word in (intent, cell, alone, after):
        c.emit(Op.APPEND, ledger, word)


def recording(code: Code, intent: Intent) -> Routine:
    """Gives the ledger with the writes since a checkpoint added, as this step's."""

    def build(c: Compiler, earlier: int, checkpoint: int) -> int:
        ledger, after, start = c.duplicate(earlier), c.new(), c.new()
        with c.each(c.compute(Op.NOTES_SINCE, checkpoint)) as loop:
            c.jump(loop.next, (Op.IF_LESS, loop.item, c.constant(0)))
            column, row = _place(c, loop.item)
            with c.block() as found:
                for field in _fields(intent):
                    with c.when((Op.IF_IS, column, c.layout.cells[field]), then=found):
                        c.jump(loop.next, (Op.IF_LESS, _at_start(c, row_access.last_row, field.entity), row))
                        c.move(after, row_access.load(c, row, field))
                        adds = field.type in (INT, MONEY, DATE)
                        c.move(start, _at_start(c, row_access.load, row, field) if adds else c.constant(NONE))
                c.jump(loop.next)
            c.call(
                code.routine(("enter",), 5, _enter), ledger, c.constant(_number(code, intent)), loop.item, after, start
            )
        return ledger

    return code.routine(("recording", intent), 2, build)


def consult(c: Compiler, ledger: int) -> None:
    """Goals give way from here on, until this is rolled back."""
    with c.when(true(c.compute(Op.ITEM, ledger, c.constant(0)))):
        c.note(Note.LEDGER, c.constant(0), ledger)


def standing_in(code: Code, intent: Intent) -> Routine:
    """Sets the shared cells as this step alone would leave them. Indexes don't follow, so roll it back."""

    def build(c: Compiler, ledger: int) -> None:
        with _entries(c, ledger) as (loop, entry):
            c.jump(loop.next, (Op.IF_IS_NOT, c.member(entry, INTENT), _number(code, intent)))
            column, row = _place(c, c.member(entry, CELL))
            for field in _fields(intent):
                with c.when((Op.IF_IS, column, c.layout.cells[field]), then=loop.next):
                    c.jump(loop.next, (Op.IF_UNEQUAL, row_access.load(c, row, field), c.member(entry, FINAL)))
                    c.emit(Op.STORE, row, c.member(entry, ALONE), c.layout.cells[field])

    return code.routine(("standing in", intent), 1, build)
