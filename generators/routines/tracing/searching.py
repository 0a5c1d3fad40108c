"""Finds the first row of a reference with a search tool, turning its pages."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.loops import count_to
from paracosm.engine.routines.world_access import default_of, read
from paracosm.generators.analysis.hop_graph import Hop, HopGraph
from paracosm.generators.analysis.searches import Search
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import words_sought
from paracosm.generators.routines.structs import PathNode
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.trail import mark
from paracosm.grammar import types

_MOST_PAGES = 5


@routine
def search_for(hop: Hop, node: PathNode) -> None:
    assert hop.search and hop.field
    words = cast(Value, words_sought(node.hop, node.rows[0]))
    if context.may_look_up:
        for page in count_to(1 if hop.search.page is None else _MOST_PAGES):
            if _is_found(hop, node):
                break
            arguments = [_argument(hop.search, at, node, words, page) for at in range(len(hop.search.tool.parameters))]
            instrument.planned_call(hop.search.tool, *arguments)
    else:
        observations.require_available(words, types.TEXT, must_be_told=True, in_words=False)
        if not _is_found(hop, node):
            mark("unfound", hop, words, types.TEXT)
            context.needs_unknown = True


@inline
def _is_found(hop: Hop, node: PathNode) -> bool:
    assert hop.field
    row = node.rows[0]
    return observations.is_known(hop.field, row) and observations.was_seen(row, hop.target)


def _filter_taken_by(graph: HopGraph, search: Search, position: int) -> int | None:
    field = dict(search.filters).get(position)
    return graph.filters.index(field) if field and field in graph.filters else None


@inline
def _argument(search: Search, position: Const[int], node: PathNode, words: Value, page: int) -> Value:
    """The reference's filter goes to the tool, if the tool takes it."""
    if position == search.query:
        return words
    if position == search.page:
        return default_of(search.tool, position) + page - 1
    taken = _filter_taken_by(analysis.hops, search, position)
    if taken is not None and node.filter == taken:
        return read(node.rows[0], analysis.hops.filters[taken])
    return default_of(search.tool, position)
