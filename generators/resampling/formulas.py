"""Finds columns that repeat other cells, such as an order's address or its total, so that they can follow them.

These are patterns in the user's rows. No code of the world's is run here.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from paracosm.generators.resampling.cells import Cells, rows_in, target_of
from paracosm.generators.resampling.statistics import is_often
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity, Type

_LEAST_SHARE = 0.25


def is_amount(type_: Type) -> bool:
    return types.required(type_) in types.PLACES


@dataclass(frozen=True)
class Formula:
    """A field of a linked row; or a sum or a count over some rows, of this row or of a linked one."""

    link: Field | None
    field: Field | None  # None counts.
    over: Field | None = None  # A list of rows, or a field by which rows point here.
    is_inverse: bool = False

    @property
    def reads(self) -> list[Field]:
        return [each for each in (self.link, self.field, self.over) if each]

    def values(self, cells: Cells, entity: Entity) -> list[Any]:
        if self.over is None:
            assert self.field
            found = cells[self.field]
        else:
            terms = cells[self.field] if self.field else None
            owner = (self.link and target_of(self.link)) or entity
            found = [0] * len(cells[owner.stored[0]]) if owner.stored else []
            for row, cell in enumerate(cells[self.over], 1):
                for other in rows_in(cell):
                    total, term = (other, row) if self.is_inverse else (row, other)
                    found[total - 1] += (terms[term - 1] or 0) if terms else 1
        return [row and found[row - 1] for row in cells[self.link]] if self.link else found


def links_of(entity: Entity) -> list[Field]:
    """Its fields that hold one row."""
    return [field for field in entity.stored if isinstance(types.required(field.type), Entity)]


def candidates(field: Field, cells: Cells) -> Iterator[Formula]:
    type_ = types.required(field.type)
    for link in [None, *links_of(field.entity)]:
        owner = (link and target_of(link)) or field.entity
        if link is field or not owner.stored:
            continue
        if link:
            yield from (Formula(link, each) for each in owner.stored if types.required(each.type) == type_)
        for over in cells if is_amount(type_) else ():
            target = target_of(over)
            is_list = over.entity is owner and target and over not in links_of(owner)
            for is_inverse in [False] * bool(is_list) + [True] * (target is owner):
                terms = (over.entity if is_inverse else target or owner).stored
                summed = [each for each in terms if types.required(each.type) == type_ and each is not field]
                for term in [*summed, *[None] * (type_ == types.INT)]:
                    yield Formula(link, term, over, is_inverse)


def best_formula(field: Field, cells: Cells) -> tuple[Formula, list[bool]] | None:
    """With the rows in which it holds."""
    own, found = cells[field], []
    present = [row for row, value in enumerate(own) if value is not None]
    for formula in candidates(field, cells) if len(set(own)) > 1 else ():
        values = formula.values(cells, field.entity)
        if is_often(operator.eq, [own[at] for at in present], [values[at] for at in present], _LEAST_SHARE):
            found.append((formula, [a is not None and a == b for a, b in zip(own, values, strict=True)]))
    return max(found, key=lambda each: sum(each[1]), default=None)
