"""Where each field of a world lives: its columns, and the hidden ones that index it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from paracosm.engine.vm import structs
from paracosm.engine.vm.structs import Role
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import Entity, Type


class Note(IntEnum):
    """What an episode remembers besides cells. Generated code numbers its own notes from FIRST_FREE."""

    USER = 1
    CALLED = auto()
    GAVE = auto()
    VIOLATED = auto()
    LEDGER = auto()
    FORBIDDEN_CALLS = auto()
    HANDED_OVER = auto()  # About 0, how many; about 1 and up, each one's cell; about that cell, 1.
    INVENTED = auto()  # About twice a name's number, plus 1 if it is a word's.
    PLANTED = auto()  # The seed of the setup.
    PHRASINGS = auto()  # How many in 100 are held out; negated if those are the ones wanted.
    LISTING = auto()  # Where a job's records have been listed so far.
    SAID = auto()  # About 0, the present request; about 1, that the user is unknown; about a fact, its request.
    EVENTS = auto()  # About a Slot.
    TURNS = auto()  # See event_state.Turn.
    THEIR_ROW = auto()  # About a row that an event created.
    FIRST_FREE = auto()


@dataclass(frozen=True)
class Column:
    table: int
    role: Role
    is_text: bool = False
    buckets: bool = False  # Sized to a power of two, whatever the table's size.


@dataclass(frozen=True)
class Chains:
    """The hidden columns of an inverse. A list or set of rows needs a table of links, one for each member."""

    heads: int
    links: int
    table: int | None = None
    owners: int = 0


def is_packed(type_: Type) -> bool:
    """Lists, sets and records are stored as one text, so that equal values have equal bytes."""
    return not types.is_scalar(types.required(type_))


class Layout:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.columns: list[Column] = []
        self.tables = {entity: self._add(Column(len(self.columns), Role.ALIVE)) for entity in program.entities}
        self.cells: dict[Field, int] = {}
        self.keys: dict[Entity, int] = {}
        self.chains: dict[Field, Chains] = {}
        for entity, table in self.tables.items():
            single = entity.keys[0] if len(entity.keys) == 1 else None
            for field in entity.stored:
                is_text = is_packed(field.type) or types.required(field.type) == types.TEXT
                self.cells[field] = self._add(Column(table, Role.FIELD, is_text), self.is_indexed(field))
                if field.opposite:
                    self.chains[field] = self._chains(field, self.tables[field.opposite.entity])
            if entity.keys:
                self.keys[entity] = self.cells[single] if single else self._add(Column(table, Role.HIDDEN, True), True)
        self.owners: dict[int, Entity | Field] = {at: each for each, at in (self.tables | self.cells).items()}
        self.owners_by_name = {str(owner): owner for owner in self.owners.values()}
        # Each table is one block of memory, and so is each column of hash heads. A block goes by its first column.
        blocks = [position if column.buckets else column.table for position, column in enumerate(self.columns)]
        widths: Counter[int] = Counter()
        slots = []
        for block in blocks:
            slots.append(widths[block])
            widths[block] += 1
        self.blocks, self.slots = np.array(blocks, np.int64), np.array(slots, np.int64)
        rows = [
            (0, widths[block], 0, c.role, c.is_text, c.table) for block, c in zip(blocks, self.columns, strict=True)
        ]
        self.text_fields = [field for field, column in self.cells.items() if self.columns[column].is_text]
        self.buckets = np.array([column.buckets for column in self.columns], bool)
        self.description = np.array(rows, np.dtype(structs.Column))

    @staticmethod
    def is_indexed(field: Field) -> bool:
        return field.unique or field.entity.keys == [field]

    def _add(self, column: Column, indexed: bool = False) -> int:
        position = len(self.columns)
        self.columns.append(column)
        if indexed:
            self.columns += [Column(column.table, Role.HIDDEN, buckets=True), Column(column.table, Role.HIDDEN)]
        return position

    def _chains(self, field: Field, target: int) -> Chains:
        heads = self._add(Column(target, Role.HIDDEN))
        if not is_packed(field.type):
            return Chains(heads, self._add(Column(self.tables[field.entity], Role.HIDDEN)))
        table = self._add(Column(len(self.columns), Role.HIDDEN))
        return Chains(heads, self._add(Column(table, Role.HIDDEN)), table, self._add(Column(table, Role.HIDDEN)))
