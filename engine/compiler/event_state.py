"""What events keep in an episode: the clock, and which writes were theirs. It is all notes in the journal."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from paracosm.engine.compiler import row_access
from paracosm.engine.compiler.assembler import Assembler, false, slot
from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Episode, Status
from paracosm.grammar import tree
from paracosm.grammar.checker.event_tools import Slot
from paracosm.grammar.program import Tool
from paracosm.grammar.types import Entity


class Turn(IntEnum):
    """A call of `wait` or `say`. Note.TURNS counts them about 0, and has these about a turn's number * 4 + each."""

    START = 0  # The checkpoints between which all entries are the events'.
    END = 1
    CLOCK = 2  # As it leaves those slots.
    HAPPENED = 3


def recall(a: Assembler, which: Slot) -> int:
    return a.noted(Note.EVENTS, a.constant(which))


def remember(a: Assembler, which: int, number: int) -> int:
    a.note(Note.EVENTS, which, number)
    return number


def elapsed(a: Assembler) -> int:
    """The seconds that have been waited, or 0 inside `old`."""
    minutes = a.variable(0)
    with a.when(false(a.get("in_past"))):
        a.move(minutes, recall(a, Slot.CLOCK))
    return minutes


def created_by(*tools: Tool) -> list[Entity]:
    nodes = tree.reach(*(line for tool in tools for line in tool.function.body))
    return sorted({node.entity for node in nodes if isinstance(node, tree.Create)}, key=lambda entity: entity.name)


def is_their_row(a: Assembler, entity: Entity, row: int) -> int:
    """Whether an event created it."""
    return a.noted(Note.THEIR_ROW, _subject(a, entity, row))


def _subject(a: Assembler, entity: Entity, row: int) -> int:
    return a.add(a.compute(Op.MULTIPLY, row, a.constant(len(a.layout.tables))), a.layout.tables[entity])


@contextmanager
def taking_turn(a: Assembler, tool: Tool) -> Iterator[None]:
    """Round the body of `wait` or `say`."""
    a.fail(Status.IS_NONE, false(recall(a, Slot.GIVENS)))  # Outside its intent's tasks.
    with a.when(false(a.get("dirty"))):  # The memo holds only while this is 0, and a `derive` may read the clock.
        a.set("dirty", a.constant(1))
        a.emit(Op.SET_MEMBER, a.get("episode"), a.constant(1), slot(Episode, "dirty"))
    start = a.compute(Op.CHECKPOINT)
    counts = {entity: row_access.last_row(a, entity) for entity in created_by(tool)}
    yield
    for entity, before in counts.items():
        with a.count(row_access.last_row(a, entity), before) as loop:
            a.note(Note.THEIR_ROW, _subject(a, entity, loop.item), a.constant(1))
    number = a.add(a.noted(Note.TURNS, a.constant(0)), 1)
    a.note(Note.TURNS, a.constant(0), number)
    first = a.compute(Op.MULTIPLY, number, a.constant(len(Turn)))
    values = start, a.compute(Op.CHECKPOINT), recall(a, Slot.CLOCK), recall(a, Slot.HAPPENED)
    for part, value in zip(Turn, values, strict=True):
        a.note(Note.TURNS, a.add(first, part), value)
