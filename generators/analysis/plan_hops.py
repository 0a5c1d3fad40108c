"""Which references the steps of a declared workflow can have, so that none is drawn only to be dropped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from paracosm.generators.analysis.hop_graph import MAX_HOPS, has_proper_name
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.analysis.written_references import NO_FILTER, Shape
from paracosm.grammar import types
from paracosm.grammar.program import DeclaredStep, Field

_ANY = frozenset(range(MAX_HOPS + 1))


class PlanHops:
    def __init__(self, analysis: WorldAnalysis, is_written: bool) -> None:
        self._analysis, self._is_written = analysis, is_written
        self._own = lru_cache(maxsize=None)(self._own_hops)
        self._naming = lru_cache(maxsize=None)(self._shapes_naming)
        hops, shapes = analysis.hops.all, analysis.written.shapes
        # After "Ann's manager", "their cards" could be Ann's.
        self._roundabout = frozenset(at for at, x in enumerate(shapes) if has_proper_name(hops[x.hops[-1]].target))

    def telling_shapes(self, steps: Sequence[DeclaredStep]) -> frozenset[int]:
        """The written references that the steps must not use. "Ann's email" gives away an edge to its sender."""
        first, found = steps[0].intent, self._roundabout
        for step in (each for each in steps if each.source is steps[0]):
            edge = step.supplies[0]
            if len(edge.fields) == 1 and edge.origin not in first.yields:
                found |= self._naming(edge.fields[0])
        return found

    def of_each(self, steps: Sequence[DeclaredStep], avoided: frozenset[int]) -> list[frozenset[int]]:
        """The numbers of hops that each step's own references can add up to, without the shapes to be avoided."""
        return [self._own(step, avoided) for step in steps]

    def _shapes_naming(self, field: Field) -> frozenset[int]:
        graph = self._analysis.hops

        def names(shape: Shape) -> bool:
            if shape.filters[-1] != NO_FILTER and graph.filters[shape.filters[-1]] is field:
                return True
            is_from_a_key = len(shape.hops) == 2 and graph.is_by_key[shape.hops[0]]
            return is_from_a_key and field.opposite is not None and graph.all[shape.hops[-1]].field is field.opposite

        return frozenset(at for at, shape in enumerate(self._analysis.written.shapes) if names(shape))

    def _own_hops(self, step: DeclaredStep, avoided: frozenset[int]) -> frozenset[int]:
        def of(position: int) -> frozenset[int]:
            wanted, written = step.intent.givens[position].variable.type, self._analysis.written
            entity = types.innermost(wanted)
            if not self._is_written or entity not in written.covered:
                return _ANY
            assert isinstance(entity, types.Entity)
            by_length = written.leading_to(entity, several=wanted is not entity)
            return frozenset(hops for hops, shapes in enumerate(by_length) if not hops or {*shapes} - avoided)

        return _ANY.intersection(*(sums(map(of, each.wording.referenced)) for each in step.all_phrasings))


def sums(choices: Iterable[frozenset[int]]) -> frozenset[int]:
    """All that one number from each can add up to."""
    found = frozenset([0])
    for numbers in choices:
        found = _added(found, numbers)
    return found


@lru_cache(maxsize=1024)
def _added(ones: frozenset[int], others: frozenset[int]) -> frozenset[int]:
    return _ANY.intersection(one + other for one in ones for other in others)
