"""Finds a path by walking forward. A generic question is about wherever it ends, so nothing has to be indexed."""

from __future__ import annotations

from paracosm.engine.routines.definitions import Const, inline, routine
from paracosm.engine.routines.intrinsics import random_below, random_item, reject, require
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import random_row
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.paths import last_row_of, place_of, select, target_of
from paracosm.generators.routines.sampling.backward_walk import ANY_START, MOST_ROWS_SEARCHED
from paracosm.generators.routines.structs import LARGEST_SET, Path, PathNode
from paracosm.grammar.types import Entity, Type

_STRIDE = 7_919  # A prime, so that going round a hop's options tries each once.


@routine
def _draw_row(entity: int, is_search: bool) -> int:
    """Its code grows with the world, so all walks share it."""
    require(not is_search or last_row_of(entity) <= MOST_ROWS_SEARCHED, Reject.NO_PATH)
    for table in switch(entity, analysis.hops.entities):
        return random_row(table)
    return 0


@inline
def _draw_first_hop(options: list[int]) -> int:
    """Seldom an id, where there is another way to start."""
    named = [hop for hop in options if not [each.is_by_id for each in analysis.hops.all][hop]]
    return random_item(named if named and random_below(ANY_START) else options)


@routine
def walk_forward(wanted: Type, by_value: Const[bool], may_stay: Const[bool], hops: int) -> Path:
    """A path to one row, or to several if a set is wanted. Every row before the last is the only one its hop gives."""
    first_hops = analysis.forward_hops.first(wanted, by_value, may_stay)[hops]
    require(first_hops, Reject.NO_PATH)
    first = _draw_first_hop(first_hops)
    entity, is_by_key = target_of(first), analysis.hops.is_by_key[first]
    row = _draw_row(entity, analysis.hops.is_by_title[first])
    rows = [row]
    require(is_by_key or len(select(first, 0, rows)) == 1, Reject.NO_PATH)
    path, visited = [PathNode(first, None, rows)], [place_of(entity, row)]
    left = hops - by_value
    while left:
        options = analysis.forward_hops.onward(wanted)[left][entity]
        left -= 1
        at = random_below(len(options))
        for _ in count_to(len(options)):
            at = (at + _STRIDE) % len(options)
            hop = options[at]
            reached, target = select(hop, row, rows), target_of(hop)
            if (
                _has_the_size(reached, is_set=not isinstance(wanted, Entity) and not left)
                and all(place_of(target, each) not in visited for each in reached)
                and not _is_reached_sooner(path, entity, hop, reached)
            ):
                entity, row = target, reached[0]
                visited.append(place_of(entity, row))
                path.append(PathNode(hop, None, reached))
                break
        else:
            reject(Reject.NO_PATH)
    return path


@inline
def _has_the_size(rows: list[int], is_set: bool) -> bool:
    if is_set:
        return 2 <= len(rows) <= LARGEST_SET
    return len(rows) == 1


@inline
def _is_reached_sooner(path: Path, entity: int, hop: int, reached: list[int]) -> bool:
    """The certificate would reject a hop that leads here from an earlier row too, but only after much work."""
    return any(
        number < len(path) and target_of(node.hop) == entity and select(hop, node.rows[0], reached) == reached
        for number, node in enumerate(path, 1)
    )
