"""Follows the way from what an earlier step offers to what a later one takes."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import random_item, require
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import Givens, as_words
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.paths import select, target_of
from paracosm.generators.routines.structs import LARGEST_SET, Path, PathNode
from paracosm.generators.routines.voice.dates import gives_away
from paracosm.generators.routines.workflows.structs import Extra, Need, StepOutput, Supplied


@routine
def path_from(origin: StepOutput, start: int, route: list[int]) -> Path:
    rows = [start]
    path = [PathNode(origin.key_hop, None, rows)]
    for hop in route:
        require(len(rows) == 1, Reject.NO_PATH)
        rows = select(hop, rows[0], rows)
        path.append(PathNode(hop, None, rows))
    return path


@inline
def end_of(path: Path, is_set: bool) -> Value:
    rows = path[-1].rows
    if is_set:
        require(2 <= len(rows) <= LARGEST_SET, Reject.NO_PATH)
        return cast(Value, rows)
    require(len(rows) == 1, Reject.NO_PATH)
    return rows[0]


@routine
def is_met(need: Need, start: int) -> bool:
    rows = [start]
    for hop in need.route:
        if len(rows) != 1:
            return False
        rows = select(hop, rows[0], rows)
    if not (2 <= len(rows) <= LARGEST_SET if need.is_set else len(rows) == 1):
        return False
    fits = need.fits
    return fits is None or fits(cast(Value, rows) if need.is_set else rows[0])


@routine
def supplied(extra: Extra, givens: Givens) -> Supplied:
    origin = extra.origin
    if origin is None:
        return Supplied(extra.position, random_item(extra.choices), None)
    if not origin.is_row:
        return Supplied(extra.position, origin.value(givens), None)
    path = path_from(origin, origin.value(givens), extra.route)
    value = end_of(path, extra.is_set)
    # Only the edge has to be a secret. An agent who has been told this row needn't look for it.
    if not extra.is_set and is_told(path):
        by_key = [analysis.hops.by_key(each) if each.keys else -1 for each in analysis.hops.entities]
        path = [PathNode(by_key[target_of(path[-1].hop)], None, path[-1].rows)]
    return Supplied(extra.position, value, path)


@routine
def is_told(path: Path) -> bool:
    """Whether what the agent is told names a row that it leads to."""
    last = path[-1]
    for entity in switch(target_of(last.hop), analysis.hops.entities):
        if entity.keys:
            return any(gives_away(as_words(row, entity)) for row in last.rows)
    return False
