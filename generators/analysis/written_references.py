"""Works out the paths for which a world's `refer` lines have words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from paracosm.generators.analysis.hop_graph import MAX_HOPS, Hop, HopGraph, has_proper_name
from paracosm.generators.analysis.visibility import Visibility
from paracosm.grammar import types
from paracosm.grammar.program import Field, Hole, Program, WrittenReference
from paracosm.grammar.types import Entity

NO_FILTER = START = -1


@dataclass(frozen=True)
class Shape:
    """A path without its rows."""

    hops: tuple[int, ...]
    filters: tuple[int, ...]  # One for each hop.

    def then(self, hop: int) -> Shape:
        return Shape((*self.hops, hop), (*self.filters, NO_FILTER))


@dataclass(frozen=True)
class Words:
    """Texts, with a slot between each two. A slot is START, or the position of the hop whose filter it states."""

    texts: tuple[str, ...]
    slots: tuple[int, ...]

    def filled(self, at: int, inner: Words) -> Words:
        before, after = self.texts[: at + 1], self.texts[at + 1 :]
        texts = (*before[:-1], before[-1] + inner.texts[0], *inner.texts[1:-1], inner.texts[-1] + after[0], *after[1:])
        return Words(texts, (*self.slots[:at], *inner.slots, *self.slots[at + 1 :]))


_BARE = Words(("", ""), (START,))


@dataclass(frozen=True)
class _Reading:
    """One way in which a reference leads to its rows."""

    shape: Shape
    singular: Words
    plural: Words | None = None
    stated: frozenset[Field] = frozenset()


class WrittenReferences:
    def __init__(self, program: Program, graph: HopGraph, visibility: Visibility) -> None:
        self._graph, self._visibility, self._written = graph, visibility, program.references
        self._hops = {hop.field: at for at, hop in enumerate(graph.all) if hop.source}
        readings = {each: [*self._readings(each, may_nest=True)] for each in program.references}
        self.unusable = [each for each, own in readings.items() if not own]
        by_shape: dict[Shape, list[_Reading]] = {}
        for reading in (each for own in readings.values() for each in own):
            by_shape.setdefault(reading.shape, []).append(reading)
        self.shapes = [*by_shape]
        self.hops, self.filters = [[*each.hops] for each in by_shape], [[*each.filters] for each in by_shape]
        # For each shape, those for one row and those for several.
        self.words = [
            ([each.singular for each in own], [each.plural for each in own if each.plural]) for own in by_shape.values()
        ]
        services = {each.entity.service for each in program.references if not each.relation}
        reached = {graph.all[shape.hops[-1]].target for shape in self.shapes}
        # References to these aren't walked, unless a run asks for that.
        self.covered = {entity for entity in graph.entities if entity in reached or entity.service in services}

    def leading_to(self, entity: Entity, several: bool) -> list[list[int]]:
        """For each number of hops, the shapes that end at the entity."""
        found: list[list[int]] = [[] for _ in range(MAX_HOPS + 1)]
        for number, shape in enumerate(self.shapes):
            first, last = self._graph.all[shape.hops[0]], self._graph.all[shape.hops[-1]]
            length = len(shape.hops) - first.is_naming
            if last.target is entity and self.words[number][several] and length <= MAX_HOPS:
                found[length].append(number)
        return found

    def _readings(self, written: WrittenReference, may_nest: bool) -> Iterator[_Reading]:
        """Either hole may be the one from which the path starts. The other is then a filter."""
        for start, *others in permutations(range(len(written.holes))):
            lead = written.holes[start]
            is_owner = written.singular[start + 1].startswith("'s")
            for inner, onward in self._ways_from(written, lead, may_nest, is_owner):
                shape: Shape | None = inner.shape
                for hop in onward:
                    shape = shape and shape.then(hop)
                slots = [START] * len(written.holes)
                for other in others:
                    slots[other] = len(inner.shape.hops) - 1 + len(onward) - len(written.holes[other].fields[:-1])
                    shape = shape and self._filtered(shape, slots[other], written.holes[other], lead, len(onward))
                if shape:
                    one, several = (
                        texts and Words(texts, tuple(slots)).filled(start, inner.singular)
                        for texts in (written.singular, written.plural)
                    )
                    stated = frozenset(field for hole in written.holes for field in hole.fields)
                    assert one
                    yield _Reading(shape, one, several or None, stated)

    def _ways_from(
        self, written: WrittenReference, lead: Hole, may_nest: bool, is_owner: bool
    ) -> Iterator[tuple[_Reading, list[int]]]:
        """What fills the hole, with the hops that lead on from there."""
        last = lead.fields[-1] if lead.fields else None
        filling = types.required(last.type) if last else written.entity
        links = lead.fields if isinstance(filling, Entity) else lead.fields[:-1]
        followed = [written.relation] if written.relation else [link.opposite for link in reversed(links)]
        if not all(field in self._hops for field in followed):
            return
        onward = [self._hops[field] for field in followed]
        if not isinstance(filling, Entity):
            for at, hop in enumerate(self._graph.all):
                if hop.look_up and hop.field is last and hop.by_keyword == lead.is_keyword:
                    yield _Reading(Shape((at,), (NO_FILTER,)), _BARE), onward
        elif has_proper_name(filling):
            yield _Reading(Shape((self._graph.by_key(filling),), (NO_FILTER,)), _BARE), onward
        elif may_nest:
            yield from ((inner, onward) for inner in self._inner(filling, written.relation, is_owner))

    def _inner(self, entity: Entity, relation: Field | None, is_owner: bool) -> Iterator[_Reading]:
        """A row in a hole goes by a reference that holds no other or, if no search finds it, by its id too."""
        own = [each for each in self._written if each.entity is entity and not each.relation and not is_owner]
        readings = [reading for each in own for reading in self._readings(each, may_nest=False)]
        # "The owner of Lirla's folder" is just Lirla.
        yield from (each for each in readings if relation not in each.stated)
        if Hop(entity) in self._graph.all and all(len(each.shape.hops) > 1 for each in readings):
            by_id = Shape((self._graph.by_key(entity),), (NO_FILTER,))
            yield _Reading(by_id, Words((f"{entity.noun} ", ""), (START,)))

    def _filtered(self, shape: Shape, at: int, hole: Hole, lead: Hole, onward: int) -> Shape | None:
        *links, field = hole.fields
        value = types.required(field.type)
        is_on_the_way = tuple(links) == lead.fields[: len(links)] and len(links) <= onward
        can_be_stated = not hole.is_keyword and (has_proper_name(value) if isinstance(value, Entity) else True)
        if not is_on_the_way or not can_be_stated or shape.filters[at] != NO_FILTER or field.key or field.unique:
            return None
        hop = self._graph.all[shape.hops[at]]
        if hop.search:  # An agent tells its hits apart by what it shows.
            can_narrow = field in self._visibility.revealed(hop.search.tool.function)
        else:
            can_narrow = hop.leads_to_many and self._visibility.is_learnable(field)
        filters = (*shape.filters[:at], self._graph.filter_for(field), *shape.filters[at + 1 :]) if can_narrow else ()
        return replace(shape, filters=filters) if filters else None
