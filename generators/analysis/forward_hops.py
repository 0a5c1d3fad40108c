"""The hops that a forward walk may take, and still end in what is wanted."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from paracosm.generators.analysis.hop_graph import MAX_HOPS, HopGraph
from paracosm.grammar import types
from paracosm.grammar.types import Entity, Type

_NO_HOPS: list[int] = []


class _Options(NamedTuple):
    """With a certain number of hops left."""

    by_entity: list[list[int]]
    entities: frozenset[int]  # Those that have any.


class ForwardHops:
    """Walks to different ends have most of their lists in common. Each is one object, and so is laid out once."""

    def __init__(self, graph: HopGraph) -> None:
        self._graph = graph
        self._arriving: list[list[int]] = [[] for _ in graph.entities]
        self._starts: dict[bool, list[list[int]]] = {each: [[] for _ in graph.entities] for each in (False, True)}
        for at, hop in enumerate(graph.all):
            if hop.source:
                self._arriving[graph.targets[at]].append(at)
            elif not hop.search or graph.is_by_title[at]:
                self._starts[bool(hop.look_up) and not hop.search][graph.targets[at]].append(at)
        self._lists: dict[tuple[int, ...], list[int]] = {}
        self._leading_to = lru_cache(maxsize=256)(self._find_leading_to)
        self._starting_at = lru_cache(maxsize=256)(self._find_starting_at)

    def onward(self, wanted: Type) -> list[list[list[int]]]:
        """For each number of hops left and each entity, the hops after which the rest can end in what is wanted."""
        return [each.by_entity for each in self._by_hops_left(wanted)]

    def first(self, wanted: Type, by_value: bool, may_stay: bool) -> list[list[int]]:
        """For each number of hops in all."""
        stays = [self._graph.number_of(wanted)] if may_stay and isinstance(wanted, Entity) else []
        entities = [frozenset(stays), *(each.entities for each in self._by_hops_left(wanted)[1:])]
        return [*[_NO_HOPS] * by_value, *(self._starting_at(each, by_value) for each in entities)][: MAX_HOPS + 1]

    def _by_hops_left(self, wanted: Type) -> list[_Options]:
        end = types.innermost(wanted)
        last = self._arriving[self._graph.number_of(end)] if isinstance(end, Entity) else []
        last = [at for at in last if wanted is end or self._graph.all[at].leads_to_many]
        found = [self._leading_to(frozenset()), self._options(last)]
        while len(found) <= MAX_HOPS:
            found.append(self._leading_to(found[-1].entities))
        return found

    def _find_leading_to(self, entities: frozenset[int]) -> _Options:
        return self._options(sorted(chain.from_iterable(self._arriving[each] for each in entities)))

    def _find_starting_at(self, entities: frozenset[int], by_value: bool) -> list[int]:
        return sorted(chain.from_iterable(self._starts[by_value][each] for each in entities))

    def _options(self, hops: Iterable[int]) -> _Options:
        sources, found = self._graph.sources, dict[int, list[int]]()
        for hop in hops:
            found.setdefault(sources[hop], []).append(hop)
        by_entity = [_NO_HOPS] * len(self._arriving)
        for entity, own in found.items():
            by_entity[entity] = self._lists.setdefault(tuple(own), own)
        return _Options(by_entity, frozenset(found))
