"""Finds a path to given rows, by walking backward from them at random."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import at_start, heap_top, list_with_room, random_below, random_item, require
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import all_rows, read
from paracosm.engine.setups import setup_end
from paracosm.generators.analysis.hop_graph import HopGraph, has_proper_name, noun_of
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import (
    as_rows,
    holding,
    last_row_of,
    linked_place,
    narrow,
    place_of,
    select,
    source_of,
    target_of,
)
from paracosm.generators.routines.structs import Path, PathNode

ANY_START = 24  # One path in so many is drawn with no regard to whether it starts at a name.
MOST_ROWS_SEARCHED = 2_000  # A search reads its whole table, and in a large one few words fit one row.
_TRIES_FOR_A_HOP = 5
_TRIES_FROM_A_NAME = 8
_SETTLES_FOR_AN_ID = 3  # Once in so many times that no path from a name is found. Otherwise other rows are drawn.


@routine
def find_path(
    entity: int, rows: list[int], hops: int, model: Path | None, filters: list[list[int]], unwanted: list[int]
) -> Path:
    """With a `model`, the path has its hops and filters. A phrase has at most one filter, and it must read one way.

    `filters` has those that each hop may take, and `unwanted` the hops to leave out.
    """
    require(rows, Reject.NO_GIVEN)
    is_quoted = not hops and context.wordings is not None  # A conversation's user reads out the id.
    if model is None and not is_quoted and _hops_into(analysis.hops)[1][hops][entity] and random_below(ANY_START):
        for _ in count_to(_TRIES_FROM_A_NAME):
            named = _walk(entity, rows, hops, None, filters, unwanted, True)
            if named:
                return named
        require(not hops or not random_below(_SETTLES_FOR_AN_ID), Reject.NO_PATH)
    path = _walk(entity, rows, hops, model, filters, unwanted, False)
    require(path, Reject.NO_PATH)
    return path


@routine
def _walk(
    entity: int,
    rows: list[int],
    hops: int,
    model: Path | None,
    filters: list[list[int]],
    unwanted: list[int],
    from_name: bool,
) -> Path:
    """Empty, if it comes to a dead end."""
    path: Path = []
    visited = [place_of(entity, row) for row in rows]
    may_filter = True
    plural_nouns: list[int] = []  # The entities of outer nouns that a `whose` clause could also narrow.
    described: list[int] | None = None  # Once there is a clause: the entities that it could be taken to describe.
    for done in count_to(hops):
        hops_left = hops - done + 1
        options = _hops_into(analysis.hops)[from_name][hops_left][entity]
        if model is None and not options:
            return []
        for _ in count_to(_TRIES_FOR_A_HOP):
            hop = random_item(options) if model is None else model[-1 - len(path)].hop
            if hop in unwanted:
                continue
            previous = _draw_previous_row(hop, rows, hops_left, visited, described)
            if previous is None:
                continue
            reached = select(hop, previous, rows)
            clause: int | None = None
            if reached != rows:
                if not may_filter or not [bool(each.source) and each.is_open_ended for each in analysis.hops.all][hop]:
                    continue
                clause = _draw_filter(filters[hop]) if model is None else model[-1 - len(path)].filter
                if clause is None:
                    continue
                meant = _could_be_meant(analysis.hops)[clause]
                if _could_describe_source(hop, hops_left, meant) or any(outer in meant for outer in plural_nouns):
                    continue
                if narrow(clause, reached, rows) != rows or _is_part_of_another_title(clause, reached, rows):
                    continue
                described, may_filter = meant, False
            elif model is not None and model[-1 - len(path)].filter is not None:
                continue
            path.append(PathNode(hop, clause, rows))
            if not [each.is_open_ended for each in analysis.hops.all][hop]:
                may_filter = False
            if [each.leads_to_many for each in analysis.hops.all][hop]:
                plural_nouns.append(entity)
            entity, rows = source_of(hop), [previous]
            visited.append(place_of(entity, previous))
            break
        else:
            return []
    if entity != -1:
        first = random_item(_hops_into(analysis.hops)[from_name][0][entity]) if model is None else model[0].hop
        start: PathNode | None = PathNode(first, None, rows)
        if not analysis.hops.is_by_key[first]:
            wanted = _draw_filter(filters[first]) if model is None else model[0].filter
            start = _start_by_search(first, wanted, rows, path, may_filter, visited) if first not in unwanted else None
        if start is None or (model is not None and start.filter != model[0].filter):
            return []
        path.append(start)
    path.reverse()
    return path


@routine
def _start_by_search(
    hop: int, clause: int | None, rows: list[int], outer: Path, may_filter: bool, visited: list[int]
) -> PathNode | None:
    """It takes the filter only if the words fit other rows too."""
    if len(rows) != 1 or last_row_of(target_of(hop)) > MOST_ROWS_SEARCHED:
        return None
    if not analysis.hops.is_by_title[hop] and not _may_end_with(_searched_nouns(analysis.hops)[hop], outer, may_filter):
        return None
    reached = select(hop, 0, rows)
    if reached == rows:
        return PathNode(hop, None, rows)
    if clause is None or not _may_end_with(_could_be_meant(analysis.hops)[clause], outer, may_filter):
        return None
    if narrow(clause, reached, rows) != rows or linked_place(clause, rows[0]) in visited:
        return None
    return PathNode(hop, clause, rows)


@inline
def _may_end_with(meant: list[int], outer: Path, may_filter: bool) -> bool:
    """Whether words that could describe these entities can follow the first noun, and be taken for no outer one."""
    return may_filter and not any(target_of(node.hop) in meant for node in outer)


@routine
def _is_part_of_another_title(clause: int, reached: list[int], rows: list[int]) -> bool:
    for field in switch(clause, analysis.hops.title_filters):
        return holding(field, reached, cast(str, read(rows[0], field))) != rows
    return False


def _hops_into(graph: HopGraph) -> list[list[list[list[int]]]]:
    tables = graph.into, graph.into_from_name
    return [[[into[entity] for entity in graph.entities] for into in table] for table in tables]


def _searched_nouns(graph: HopGraph) -> list[list[int]]:
    meant = [graph.could_be_meant(hop.field) if hop.search and hop.field else [] for hop in graph.all]
    return [[*map(graph.number_of, entities)] for entities in meant]


def _could_be_meant(graph: HopGraph) -> list[list[int]]:
    return [[*map(graph.number_of, graph.could_be_meant(field))] for field in graph.filters]


@inline
def _draw_filter(filters: list[int]) -> int | None:
    return random_item(filters) if filters else None


@inline
def _could_describe_source(hop: int, hops_left: int, entities: list[int]) -> bool:
    """Whether a clause about one of these could be read as describing the hop's source. No proper name is read so."""
    if hops_left == 1 and [has_proper_name(each.source) for each in analysis.hops.all][hop]:
        return False
    return source_of(hop) in entities


@inline
def _draw_previous_row(
    hop: int, rows: list[int], hops_left: int, visited: list[int], described: list[int] | None
) -> int | None:
    """0 for a hop that starts the path, and None if this hop won't do."""
    source = source_of(hop)
    if source == -1:
        has_clause = [each.field is not None and noun_of(each.field) != "name" for each in analysis.hops.all]
        if len(rows) != 1 or (described is not None and has_clause[hop]):
            return None
        return 0
    if described is not None and _could_describe_source(hop, hops_left, described):
        return None
    candidates = rows_before(hop, rows[0])
    if not candidates:
        return None
    previous = random_item(candidates)
    if place_of(source, previous) in visited:
        return None
    return previous


@routine
def rows_before(number: int, row: int) -> list[int]:
    """Those from which a hop leads to this one."""
    for hop in switch(number, analysis.hops.all):
        if hop.source and hop.field and hop.field.opposite:
            return as_rows(read(row, hop.field.opposite), hop.field.opposite.type)
    if setup_end():  # It may have changed where any row leads.
        return _scan_sources(number, row)
    index = context.sources[number]
    if index is None:
        with at_start():  # It is kept for the universe, whatever a workflow has written.
            index = _index_sources(number)
        context.sources[number] = index
        context.heap = heap_top()
    return index[row - 1]


@routine
def _scan_sources(hop: int, row: int) -> list[int]:
    starts: list[int] = []
    for entity in switch(source_of(hop), analysis.hops.entities):
        with at_start():
            starts = all_rows(entity)
    return [start for start in starts if row in select(hop, start, starts)]


@routine
def _index_sources(hop: int) -> list[list[int]]:
    index = [list_with_room(1) for _ in count_to(last_row_of(target_of(hop)))]
    for entity in switch(source_of(hop), analysis.hops.entities):
        _add_sources(index, hop, all_rows(entity))
    return index


@routine
def _add_sources(index: list[list[int]], hop: int, starts: list[int]) -> None:
    for start in starts:
        for end in select(hop, start, starts):
            index[end - 1].append(start)
