"""Draws universes that are shaped like one of the user's."""

from __future__ import annotations

import datetime
import random
import warnings
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from paracosm.engine.compiler.table_layout import is_packed
from paracosm.engine.datafiles.arrow_tables import BadRow
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import FACTS
from paracosm.engine.world import stream_key
from paracosm.generators.resampling import cells
from paracosm.generators.resampling.cells import Cells, Change, Rows, leaves
from paracosm.generators.resampling.dependencies import Dependencies, Group
from paracosm.generators.resampling.families import Families, Row
from paracosm.generators.resampling.finder import Finder
from paracosm.generators.resampling.identifiers import Identifiers
from paracosm.generators.resampling.moments import is_dated, moved_by, number_of, units_in_a_day
from paracosm.generators.resampling.renaming import Renaming, Slot
from paracosm.generators.resampling.statistics import Codes, shuffle_within
from paracosm.grammar import types
from paracosm.grammar.checker.builtins import EPOCH
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity, Type

_DRAWS = 20  # Of one universe, before giving up.
_REDRAWS = 20  # Of one row's donor.
_MOST_WEEKS = 520
_MOST_LEFT_OUT = 0.25
_NEARLY_ALL = 0.9
_FEWEST_FAMILIES = 10  # A smaller table keeps all its rows.


class Resampler:
    """Studies the source once. It doesn't change after that, so threads share it."""

    def __init__(self, source: Universe) -> None:
        self.source, program = source, source.world.program
        self._cells, self._counts = cells.read(source)
        self.rows = sum(self._counts.values())
        self.identifiers = Identifiers(program, self._cells)
        self.leaks = Finder.of_leaks(self.identifiers, source.world.texts.values())
        self._renaming, self._families = Renaming(self.identifiers), Families(self._cells, self._counts)
        today = source.store.header.today
        found = Dependencies(program, self._cells, self._families, self.identifiers, self._renaming, today)
        self.groups, self._followed = found.groups, list(found.followed())
        self._dealers = [_Dealer(group, self._cells, self._families) for group in self.groups]
        self._spare = [] if found.fixes_rows else self._spare_families()
        self._weeks = self._possible_weeks(today)

    def universe(self, key: int) -> Universe:
        """The same key always gives the same one."""
        for attempt in range(_DRAWS):
            try:
                return self._draw(key, stream_key(key, "resample", attempt))
            except BadRow as error:
                bad = error
        read = f" It reads {', '.join(f'`{field.name}`' for field in bad.fields)}." if bad.fields else ""
        raise ParacosmError(
            f"your tables can't be resampled: all {_DRAWS} draws of a universe broke a rule of `{bad.entity}`, the last"
            f' with "{bad.problem}"{read} Resampling changes the spelling of names and keys, and moves dates, so a'
            " rule can't rest on those. Loosen it, or generate without --resample"
        )

    def _draw(self, key: int, seed: int) -> Universe:
        rng, arrays = random.Random(seed), np.random.RandomState(seed % 2**32)  # Their streams never change.
        drawn = dict(self._cells)
        for dealer in self._dealers:
            donors = dealer.donors(arrays).tolist()
            drawn |= {field: list(map(self._cells[field].__getitem__, donors)) for field in dealer.fields}
        kept = self._kept_rows(rng)
        drawn = cells.only_rows(drawn, kept)
        for field, formula, held in self._followed:
            rows = zip(kept[field.entity], drawn[field], formula.values(drawn, field.entity), strict=True)
            drawn[field] = [new if held[row - 1] and new is not None else old for row, old, new in rows]
        days = 7 * self._weeks[int(rng.random() * len(self._weeks))]
        names = self._renaming.draw(rng, days)
        for field, column in drawn.items():
            if change := cells.changer(field.type, field.name, partial(self._change_of, field, names, days)):
                drawn[field] = list(map(cache(change), column))
        facts = {name: getattr(self.source.store.header, name) for name in FACTS}
        facts |= {"key": key, "today": facts["today"] + days}
        return cells.universe_of(self.source.world, drawn, {entity: len(rows) for entity, rows in kept.items()}, facts)

    def _change_of(self, field: Field, names: dict[Slot, str], days: int, type_: Type, name: str) -> Change | None:
        is_identifier = (field, name) in self.identifiers.sorts

        def renamed(text: str) -> str:
            parts = self._renaming.template(text, is_identifier)
            return "".join([part if isinstance(part, str) else names[part] for part in parts])

        if type_ == types.TEXT:
            return renamed
        if is_identifier and type_ == types.INT:
            return lambda number: int(renamed(str(number)))
        if is_dated(type_):
            return partial(moved_by, days, type_, is_packed(field.type))
        return None

    def _possible_weeks(self, today: int) -> list[int]:
        """By which dates may move, and stay within the calendar."""
        if place := self.identifiers.constants.date:
            warnings.warn(
                f"{place}: the world's code names a date, so resampling moves no dates; write it relative to `today`",
                stacklevel=1,
            )
            return [0]
        days = [today, *(day for field in self._cells for day in self._days_in(field))]
        first, last = ((day - EPOCH).days for day in (datetime.date.min, datetime.date.max))
        low, high = max(-_MOST_WEEKS, -((min(days) - first) // 7)), min(_MOST_WEEKS, (last - max(days)) // 7)
        return [weeks for weeks in range(low, high + 1) if weeks] or [0]

    def _days_in(self, field: Field) -> Iterator[int]:
        for cell in set(self._cells[field]) if any(map(is_dated, types.parts(field.type))) else ():
            for value, type_, _ in leaves(cell, field.type, field.name):
                if is_dated(type_):
                    yield number_of(value, type_, is_packed(field.type)) // units_in_a_day(type_)

    def _spare_families(self) -> list[Row]:
        """Those that nothing outside them refers to, whether by a link, in a text or in the world's code."""
        heads, needed = self._families.heads, set[Row]()
        drawn = {field for group in self.groups for field in group.fields}
        naming = [field for field in self._cells if field.key or field.unique]
        homes = {
            str(value): head
            for field in naming
            for value, head in zip(self._cells[field], heads[field.entity], strict=True)
            if (field, field.name) in self.identifiers.sorts
        }
        finder = Finder(each for text, each in self.identifiers.by_text.items() if text in homes and each.is_searchable)
        named_in = cache(lambda text: [homes[found.identifier.text] for found in finder.find(text)])
        for field, column in self._cells.items():
            for cell, head in zip(column, heads[field.entity], strict=True):
                for value, type_, name in leaves(cell, field.type, field.name):
                    named = [heads[type_][value - 1]] if isinstance(type_, Entity) else []
                    if (field, name) in self.identifiers.sorts:
                        if str(value).casefold() in self.identifiers.constants.texts:
                            needed.add(head)
                        named += [homes[str(value)]] if str(value) in homes and field not in naming else []
                    named += named_in(value) if type_ == types.TEXT and field not in naming else []
                    needed.update(other for other in named if other != head or field in drawn)
        tops = [entity for entity, count in self._counts.items() if count >= _FEWEST_FAMILIES]
        return [head for top in tops if top not in self._families.owners for head in heads[top] if head not in needed]

    def _kept_rows(self, rng: random.Random) -> Rows:
        share = rng.random() * _MOST_LEFT_OUT
        left_out = {head for head in self._spare if rng.random() < share}
        return {
            entity: [row for row, head in enumerate(heads, 1) if head not in left_out]
            for entity, heads in self._families.heads.items()
        }


class _Dealer:
    """Draws the donors of one group."""

    def __init__(self, group: Group, source: Cells, families: Families) -> None:
        self.fields, self._strata = group.fields, group.strata
        self._order = np.argsort(group.strata, kind="stable")
        self._sizes = np.bincount(group.strata)
        self._starts = np.cumsum(self._sizes) - self._sizes
        present = [[value for value in source[field] if value is not None] for field in self.fields]
        # Values that rows seldom share, such as prices and titles, are each used once.
        variety = max(len(set(values)) / max(2, len(values)) for values in present)
        self._is_shuffled = variety > _NEARLY_ALL
        # Values that no two rows of one owner share, such as a student's courses, stay so.
        owner = families.owners.get(self.fields[0].entity)
        self._owners: list[int] = source[owner] if owner else []
        self._distinct: list[list[Any]] = [
            source[field]
            for field in self.fields
            if owner and variety < 1 and not self._repeats(source[field], range(len(self._owners)))
        ]

    def _repeats(self, column: list[Any], donors: Any) -> list[int]:
        """The rows that would have the same value as an earlier one of their owner's."""
        seen, found = set[tuple[int, Any]](), []
        for row, (owner, donor) in enumerate(zip(self._owners, donors, strict=True)):
            if column[donor] is not None and (owner, column[donor]) in seen:
                found.append(row)
            seen.add((owner, column[donor]))
        return found

    def _any_donors(self, rng: np.random.RandomState, strata: Codes) -> Codes:
        offsets = (rng.random_sample(len(strata)) * self._sizes[strata]).astype(np.int64)
        return np.take(self._order, self._starts[strata] + offsets)

    def donors(self, rng: np.random.RandomState) -> Codes:
        """For each row, the position of the one whose values it takes."""
        donors = shuffle_within(self._strata, rng) if self._is_shuffled else self._any_donors(rng, self._strata)
        for left in reversed(range(_REDRAWS)):
            rows = [row for column in self._distinct for row in self._repeats(column, donors.tolist())]
            if not rows:
                break
            donors[rows] = self._any_donors(rng, self._strata[rows])
            if not left:  # These owners' rows keep their own.
                stuck = np.flatnonzero(np.isin(self._owners, [self._owners[row] for row in rows]))
                donors[stuck] = stuck
        return donors
