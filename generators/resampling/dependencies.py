"""Works out, from the user's rows, which columns can be drawn afresh without making nonsense of the others.

A field is *pinned* if its values stay in their rows. The others fall into groups. Each row takes a group's values from
a *donor*: a row of its table that is like it in all the pinned things on which the group depends.
"""

from __future__ import annotations

import graphlib
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from paracosm.generators.resampling import statistics
from paracosm.generators.resampling.cells import Cells, leaves, rows_in, target_of
from paracosm.generators.resampling.families import Families
from paracosm.generators.resampling.formulas import Formula, best_formula, candidates, is_amount, links_of
from paracosm.generators.resampling.identifiers import Identifiers, Sort
from paracosm.generators.resampling.moments import is_dated, is_timed, kind_of, units_in_a_day
from paracosm.generators.resampling.renaming import Renaming, Slot
from paracosm.generators.resampling.statistics import Codes, binned, coded, concentration, dependence, joint
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Program
from paracosm.grammar.types import Entity

_ROWS_TESTED = 3_000
_MOST_CATEGORIES = 20
_LEAST_OVERLAP, _LEAST_AGREEMENT = 0.05, 0.25
_NAMED = (Sort.PERSON, Sort.NAME)


@dataclass(frozen=True)
class Group:
    fields: list[Field]
    strata: Codes  # A row's donor has the same one.


def _meet(a: frozenset[object], b: frozenset[object]) -> bool:
    return not a.isdisjoint(b)


class Dependencies:
    def __init__(
        self,
        program: Program,
        cells: Cells,
        families: Families,
        identifiers: Identifiers,
        renaming: Renaming,
        today: int,
    ) -> None:
        self._cells, self._families, self._identifiers, self._renaming = cells, families, identifiers, renaming
        self._today = today
        self._joined = {field: frozenset([field]) for field in cells}
        self._pinned = {field for field in cells if self._must_stay(field)}
        self._likenesses: dict[Field, list[Codes]] = {field: [] for field in cells}
        self._marks: Callable[[Field], list[frozenset[object]]] = cache(self._marks_of)
        self._codes: Callable[[Field], Codes] = cache(self._codes_of)
        found = {field: best_formula(field, cells) for field in cells if self._may_follow(field)}
        self.formulas = {field: each for field, each in found.items() if each}
        self.fixes_rows = False  # Whether a pinned total counts rows, so that none can be left out.
        entities = [entity for entity in program.entities if entity.stored and len(cells[entity.stored[0]]) > 1]
        self._tested = {entity: self._sample(entity) for entity in entities}
        for entity in entities:
            for invariant in program.invariants.get(entity, ()):
                self._tie_invariant(entity, invariant.body)
            self._tie_within_rows(entity)
            self._tie_across_links(entity)
            self._tie_between_links(entity)
            self._tie_to_totals(entity)
        crossings = {entity: list(self._crossings(entity)) for entity in entities}
        for entity in entities:
            self._group(entity, crossings[entity])
        for entity in entities:
            self._keep_descriptions_apart(entity)
        self._settle_formulas()

    @property
    def groups(self) -> list[Group]:
        return [group for entity in self._tested for group in self._groups_of(entity)]

    def _groups_of(self, entity: Entity) -> Iterator[Group]:
        for field in entity.stored:
            fields = [each for each in entity.stored if each in self._joined[field]]
            varies = any(len(set(self._cells[each])) > 1 for each in fields)
            if field is fields[0] and varies and not self._is_pinned(field):
                gaps = [coded(value in (None, (), "") for value in self._cells[each]) for each in fields]
                held = [coded(self.formulas[each][1]) for each in fields if each in self.formulas]
                alike = [codes for each in fields for codes in self._likenesses[each]]
                yield Group(fields, reduce(joint, [*gaps, *held, *alike]))

    def _must_stay(self, field: Field) -> bool:
        """Dates stay, so that all that happened keeps its order. So do links within a table, which may be a tree."""
        parts = list(types.parts(field.type))
        is_named = any(own is field and sort in _NAMED for (own, _), sort in self._identifiers.sorts.items())
        is_dated_text = types.TEXT in parts and 2 * sum(map(self._has_date, self._cells[field])) > len(
            self._cells[field]
        )
        is_owner = self._families.owners.get(field.entity) is field
        is_fixed = field.key or field.unique or field.pattern or field.entity in parts or any(map(is_timed, parts))
        return bool(is_fixed or is_named or is_owner or is_dated_text)

    def _has_date(self, cell: Any) -> bool:
        return any(isinstance(part, Slot) and part.kind == "date" for part in self._renaming.prose.get(cell, ()))

    def _may_follow(self, field: Field) -> bool:
        return is_amount(field.type) or field not in self._pinned

    def _is_pinned(self, field: Field) -> bool:
        return not self._joined[field].isdisjoint(self._pinned)

    def _join(self, *fields: Field) -> None:
        joined = frozenset().union(*(self._joined[field] for field in fields))
        self._joined.update(dict.fromkeys(joined, joined))

    def _sample(self, entity: Entity) -> Codes:
        """The positions of the rows that are tested: those of some whole families."""
        heads = np.array([row for _, row in self._families.heads[entity]])
        ranks = np.random.RandomState(0).permutation(heads.max() + 1)
        return np.argsort(ranks[heads], kind="stable")[:_ROWS_TESTED]

    def _unexplained(self, field: Field) -> list[int]:
        """Those of the tested rows in which it follows no formula."""
        rows: list[int] = self._tested[field.entity].tolist()
        return [row for row in rows if not self.formulas[field][1][row]] if field in self.formulas else rows

    def _codes_of(self, field: Field) -> Codes:
        values = self._cells[field]
        if is_amount(field.type) or is_timed(field.type):
            return binned(values)
        if field in self._pinned and any(map(self._has_date, values)):
            ranks = {value: rank for rank, value in enumerate(sorted(set(values) - {None}))}
            return binned([ranks.get(value) for value in values])
        return coded(values)

    def _marks_of(self, field: Field) -> list[frozenset[object]]:
        """For each cell, the names and codes in it, and the rows that it holds, with those that they hold in turn."""

        def around(entity: Entity, row: int, depth: int) -> Iterator[object]:
            yield entity, row
            for link in links_of(entity) if depth else ():
                if (other := self._cells[link][row - 1]) and (target := target_of(link)):
                    yield from around(target, other, depth - 1)

        def marks(cell: Any) -> Iterator[object]:
            for value, type_, name in leaves(cell, field.type, field.name):
                is_identifier = (field, name) in self._identifiers.sorts
                if isinstance(type_, Entity):
                    yield from around(type_, value, 2)
                elif is_identifier or type_ == types.TEXT:
                    template = self._renaming.template(str(value), is_identifier)
                    yield from (part.text.casefold() for part in template if isinstance(part, Slot))

        known = {cell: frozenset(marks(cell)) for cell in set(self._cells[field])}
        return [known[cell] for cell in self._cells[field]]

    def _tie_invariant(self, entity: Entity, body: Sequence[tree.Statement]) -> None:
        """Fields that one condition reads move together, and aren't worked out afresh."""
        is_plain = all(isinstance(statement, tree.Require) for statement in body)
        conditions = [[each.condition] for each in body if isinstance(each, tree.Require)]
        for nodes in conditions if is_plain else [body]:
            read = {node.field for node in tree.reach(*nodes) if isinstance(node, tree.Get)}
            own = [field for field in entity.stored if field in read]
            self._join(*own)
            self._pinned.update(own if any(field in self.formulas for field in own) else ())

    def _are_tied(self, field: Field, other: Field, rows: Sequence[int], theirs: Sequence[Sequence[int]]) -> bool:
        """Whether its cells share names or rows with those of the other in their rows, or keep an order with them."""
        if kind_of(field.type) == kind_of(other.type) and (is_amount(field.type) or is_timed(field.type)):
            pairs = [(row, at) for row, own in zip(rows, theirs, strict=True) for at in own]
            ours, others = [self._cells[field][row] for row, _ in pairs], [self._cells[other][at] for _, at in pairs]
            if statistics.is_ordered(ours, others):
                return True
        marks, other_marks = self._marks(field), self._marks(other)
        if not any(marks) or not any(other_marks):
            return False
        marked = [
            (marks[row], other_marks[own[0]] if len(own) == 1 else frozenset().union(*(other_marks[at] for at in own)))
            for row, own in zip(rows, theirs, strict=True)
            if marks[row]
        ]
        marked = [pair for pair in marked if pair[1]]
        return statistics.is_often(_meet, [a for a, _ in marked], [b for _, b in marked], _LEAST_OVERLAP)

    def _tie_within_rows(self, entity: Entity) -> None:
        for a, b in combinations(entity.stored, 2):
            rows = sorted({*self._unexplained(a)} & {*self._unexplained(b)})
            if self._are_tied(a, b, rows, [[row] for row in rows]):
                self._join(a, b)

    def _paths(self, entity: Entity) -> Iterator[tuple[Field, ...]]:
        for first in entity.stored:
            if target := target_of(first):
                yield (first,)
                yield from ((first, second) for second in links_of(target))

    def _tie_across_links(self, entity: Entity) -> None:
        for path, field in product(self._paths(entity), entity.stored):
            if field is path[0]:
                continue
            rows, target = self._unexplained(field), target_of(path[-1])
            theirs: list[Sequence[int]] = [[row] for row in rows]
            for link in path:
                theirs = [[x - 1 for at in own for x in rows_in(self._cells[link][at])] for own in theirs]
            for other in target.stored if target and any(theirs) else ():
                if not self._pinned.issuperset([field, other, *path]) and self._are_tied(field, other, rows, theirs):
                    self._pinned.update([field, other, *path])

    def _tie_between_links(self, entity: Entity) -> None:
        """The two rows that one row joins may have to suit each other, as a ship and its berth do."""
        rows = self._tested[entity].tolist()

        def linked(link: Field) -> Iterator[tuple[Field, list[Any]]]:
            others = [self._cells[link][row] for row in rows]
            for field in target.stored if (target := target_of(link)) else ():
                yield field, [other and self._cells[field][other - 1] for other in others]

        for first, second in combinations(links_of(entity), 2):
            for (a, ours), (b, theirs) in product(linked(first), linked(second)):
                if kind_of(a.type) != kind_of(b.type) or a.key:
                    continue
                is_ordered = (is_amount(a.type) or is_timed(a.type)) and statistics.is_ordered(ours, theirs)
                if is_ordered or statistics.is_often(operator.eq, ours, theirs, _LEAST_AGREEMENT):
                    self._pinned.update([first, second, a, b])

    def _tie_to_totals(self, entity: Entity) -> None:
        """An amount may rest on other rows in a way that no formula has, as a total with tax does."""
        for field in entity.stored:
            rows = self._unexplained(field)
            for formula in candidates(field, self._cells) if is_amount(field.type) else ():
                if formula.field in self.formulas and field in self.formulas[formula.field][0].reads:
                    continue  # It is the other that rests on this one.
                values, own = formula.values(self._cells, entity), self._cells[field]
                if dependence(binned([own[row] for row in rows]), binned([values[row] for row in rows])) > 0:
                    self._pinned.update([field, *formula.reads])

    def _crossings(self, entity: Entity) -> Iterator[tuple[Field, Field, Codes]]:
        """Each field that depends on a category of a linked row, with the link and the category, which is pinned."""
        rows = self._tested[entity]
        plain = [f for f in entity.stored if not target_of(f) and f not in self.formulas and self._codes(f).any()]
        for link in entity.stored:
            target, column = target_of(link), self._cells[link]
            pairs = np.array(
                [(row, at - 1) for row, cell in enumerate(column) for at in rows_in(cell)] if target else []
            )
            for category in target.stored if target and len(pairs) else ():
                codes = self._codes(category)
                if not 0 < codes.max() < _MOST_CATEGORIES or is_amount(category.type):
                    continue
                tested = pairs[np.isin(pairs[:, 0], rows)]
                tested = np.stack([np.argsort(rows)[np.searchsorted(np.sort(rows), tested[:, 0])], tested[:, 1]], 1)
                seen = partial(_categories, tested, len(rows))
                if statistics.beyond_chance(lambda each, seen=seen: concentration(seen(each)), codes) > 0:  # type: ignore[misc]
                    self._pinned.add(category)
                for field in plain:
                    if statistics.beyond_chance(partial(_shared, seen, self._codes(field)[rows]), codes) > 0:
                        self._pinned.add(category)
                        yield field, link, _categories(pairs, len(column), codes)

    def _structure(self, entity: Entity) -> Iterator[Codes]:
        """What a row is apart from its fields: whose it is, how many rows refer to it, and if its dates are past."""
        yield from map(coded, self._families.ancestors(entity))
        for field, column in self._cells.items():
            if target_of(field) is entity:
                counts = Counter(row for cell in column for row in rows_in(cell))
                yield binned([counts[row + 1] for row in range(len(self._families.heads[entity]))])
            if field.entity is entity and types.required(field.type) == types.TEXT and self._is_pinned(field):
                yield self._wording(field)
            if field.entity is entity and field in self.formulas:
                yield coded(self.formulas[field][1])
            if field.entity is entity and None in column:
                yield coded(value is None for value in column)
            if field.entity is entity and is_dated(field.type):
                start = self._today * units_in_a_day(field.type)
                yield coded(moment is not None and moment < start for moment in column)

    def _wording(self, field: Field) -> Codes:
        """Of texts, less their names and numbers. A key's prefix may tell its row's kind."""
        is_identifier = (field, field.name) in self._identifiers.sorts
        templates = (self._renaming.template(text or "", is_identifier) for text in self._cells[field])
        return coded(tuple(part for part in template if isinstance(part, str)) for template in templates)

    def _group(self, entity: Entity, crossings: list[tuple[Field, Field, Codes]]) -> None:
        rows = {f: [row for row in self._unexplained(f) if self._cells[f][row] is not None] for f in entity.stored}

        def depends(field: Field, codes: Codes) -> int:
            return dependence(self._codes(field)[rows[field]], codes[rows[field]])

        # Values that one owner's rows avoid sharing, as the names of an item's options do, stay where they are.
        for owners in map(coded, self._families.ancestors(entity)[:1]):
            self._pinned.update([f for f in entity.stored if not self._is_pinned(f) and depends(f, owners) < 0])
        free = [field for field in entity.stored if not self._is_pinned(field)]
        fixed = [self._codes(field) for field in entity.stored if field not in free]
        for field, codes in product(free, [*self._structure(entity), *fixed]):
            self._likenesses[field] += [codes] * bool(depends(field, codes))
        for a, b in combinations(free, 2):
            both_follow = a in self.formulas and b in self.formulas
            tested = self._tested[entity].tolist() if both_follow else sorted({*rows[a]} & {*rows[b]})
            if dependence(self._codes(a)[tested], self._codes(b)[tested]):
                self._join(a, b)
        for field, link, codes in crossings:
            if link not in free:
                self._likenesses[field].append(codes)
            elif field in free:
                self._join(field, link)
            else:
                self._likenesses[link].append(self._codes(field))

    def _keep_descriptions_apart(self, entity: Entity) -> None:
        """If "blue, size M" picks out one of a product's variants, a request may say so, and it must go on doing so."""
        rng, owner = np.random.RandomState(0), self._families.owners.get(entity)
        shuffled = Cells()
        for group in self._groups_of(entity):
            donors = statistics.shuffle_within(group.strata, rng).tolist()
            shuffled |= {field: [self._cells[field][donor] for donor in donors] for field in group.fields}
        plain = [f for f in entity.stored if (f, f.name) not in self._identifiers.sorts and f not in self.formulas]
        texts = [field for field in plain if types.required(field.type) == types.TEXT]
        labels = [field for field in plain if isinstance(types.required(field.type), types.Enum)]

        def repeats(fields: list[Field], cells: Cells, of_owners: bool) -> int:
            """Among the rows of one owner; or among owners that have one owner, each described by its rows."""
            ancestors = [*self._families.ancestors(entity), *[[0] * len(cells[fields[0]])] * 2]
            described = list(zip(*(cells[field] for field in fields), strict=True))
            if not of_owners:
                return len(described) - len(set(zip(ancestors[0], described, strict=True)))
            owned: dict[tuple[int, int], set[object]] = {}
            for own, above, description in zip(ancestors[0], ancestors[1], described, strict=True):
                owned.setdefault((above, own), set()).add(description)
            return len(owned) - len({(above, frozenset(each)) for (above, _), each in owned.items()})

        for fields, of_owners in product(filter(None, (texts, texts + labels)), {False, bool(owner)}):
            if 4 * repeats(fields, self._cells, of_owners) < repeats(fields, self._cells | shuffled, of_owners):
                self._pinned.update(fields)

    def _settle_formulas(self) -> None:
        """Puts them in the order in which to work them out. Where one can't be, what it reads is pinned."""
        while True:
            stuck = [f for f in self.formulas if self._is_pinned(f) or not self.formulas.keys() >= self._joined[f]]
            if not stuck:
                graph = {field: formula.reads for field, (formula, _) in self.formulas.items()}
                try:
                    order = list(graphlib.TopologicalSorter(graph).static_order())
                except graphlib.CycleError as cycle:
                    stuck = list(dict.fromkeys(cycle.args[1]))
                else:
                    self.formulas = {field: self.formulas[field] for field in order if field in graph}
                    return
            for field in stuck:
                formula, _ = self.formulas.pop(field)
                self._pinned.update([field, *formula.reads])
                self.fixes_rows |= formula.is_inverse and formula.over not in self._families.owners.values()

    def followed(self) -> Iterator[tuple[Field, Formula, Sequence[bool]]]:
        """A group follows its formulas only in the rows where all of them hold: a whole address, not just the city."""
        for field, (formula, _) in self.formulas.items():
            held = [self.formulas[each][1] for each in self._joined[field]]
            yield field, formula, np.all(held, axis=0).tolist()


def _categories(pairs: Codes, count: int, codes: Codes) -> Codes:
    """For each row, a code for the categories of the rows that it is paired with."""
    totals = np.zeros(count, np.int64)
    np.add.at(totals, pairs[:, 0], np.random.RandomState(0).randint(1, 2**31, _MOST_CATEGORIES)[codes[pairs[:, 1]]])
    return np.unique(totals, return_inverse=True)[1]


def _shared(seen: Callable[[Codes], Codes], own: Codes, codes: Codes) -> float:
    categories = seen(codes)
    return concentration(joint(own, categories)) - concentration(categories)
