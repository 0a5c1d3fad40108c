"""Which rows belong together. A customer's *family* is the customer, her orders, their payments, and so on."""

from __future__ import annotations

from collections.abc import Mapping

from paracosm.generators.resampling.cells import Cells, target_of
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity

Row = tuple[Entity, int]


class Families:
    def __init__(self, cells: Cells, counts: Mapping[Entity, int]) -> None:
        self._cells = cells
        self.owners: dict[Entity, Field] = {}  # Its first field that must hold a row, unless that makes a cycle.
        for entity in counts:
            for field in sorted(entity.stored, key=lambda field: not field.key):
                if isinstance(field.type, Entity) and entity not in self._line_of(field.type):
                    self.owners.setdefault(entity, field)
        self.heads: dict[Entity, list[Row]] = {}  # For each row, the one at the top of its family.
        for entity, count in counts.items():
            top = self._line_of(entity)[-1]
            self.heads[entity] = [(top, row) for row in [range(1, count + 1), *self.ancestors(entity)][-1]]

    def _line_of(self, entity: Entity) -> list[Entity]:
        owner = target_of(self.owners[entity]) if entity in self.owners else None
        return [entity, *(self._line_of(owner) if owner else ())]

    def ancestors(self, entity: Entity) -> list[list[int]]:
        """Each row's owner, then each row's owner's owner, and so on."""
        found: list[list[int]] = []
        for each in self._line_of(entity)[:-1]:
            column = self._cells[self.owners[each]]
            found.append([column[row - 1] for row in found[-1]] if found else column)
        return found
