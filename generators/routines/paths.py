"""Follows the hops of a reference."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Value, inline, routine
from paracosm.engine.routines.intrinsics import capitalised, lower_case, make_set
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import all_rows, equal, is_none, last_row, parts, read
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.generators.analysis.hop_graph import Hop, HopGraph
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.structs import Path
from paracosm.generators.routines.tracing.memo import read_memoised
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Type

_LONGEST_QUOTE = 60
_SHORTEST_KEYWORD = 5


@inline
def as_rows(value: Value, type_: Type) -> list[int]:
    """A row, an optional one, or a collection of them, as a set."""
    if isinstance(type_, types.Set):
        return cast(list[int], value)
    rows: list[int] = []
    for row, _ in parts(value, type_):
        rows.append(row)
    if isinstance(types.required(type_), types.List):
        make_set(rows)
    return rows


@inline
def target_of(hop: int) -> int:
    return analysis.hops.targets[hop]


@inline
def source_of(hop: int) -> int:
    """-1 for a hop that starts a path."""
    return analysis.hops.sources[hop]


@inline
def hops_in(path: Path) -> int:
    """A key or a search for a row's own words is no hop, but a look-up by value is one."""
    return len(path) - [each.is_naming for each in analysis.hops.all][path[0].hop]


@inline
def takes_work(path: Path) -> bool:
    """Whether the prompt leaves an agent to find the keys of its rows."""
    return len(path) > 1 or not analysis.hops.is_by_key[path[0].hop]


@inline
def place_of(entity: int, row: int) -> int:
    """One number for a row of any table."""
    return entity * (1 << ROW_BITS) + row


@inline
def last_row_of(entity: int) -> int:
    for each in switch(entity, analysis.hops.entities):
        return last_row(each)
    return 0


@inline
def _alike(field: Field, candidates: list[int], model: int) -> list[int]:
    found: list[int] = []
    wanted = read(model, field)
    if not is_none(wanted):
        for row in candidates:
            if equal(read(row, field), wanted, field.type):
                found.append(row)
    return found


def searches(graph: HopGraph) -> dict[int, Hop]:
    return {at: hop for at, hop in enumerate(graph.all) if hop.search}


@inline
def can_be_quoted(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_QUOTE and '"' not in text and "\n" not in text


@routine
def _keyword(text: str) -> str:
    """The first of the longest words that are all letters, or the empty text if that is short or all there is."""
    best, start, is_letters = "", 0, True
    for end in count_to(len(text), first=0):
        letter = text[end : end + 1]
        if letter == " " or not letter:
            if is_letters and end - start > len(best):
                best = text[start:end]
            start, is_letters = end + 1, True
        elif lower_case(letter) == capitalised(letter):
            is_letters = False
    return best if _SHORTEST_KEYWORD <= len(best) < len(text) else ""


@routine
def words_sought(number: int, row: int) -> str:
    """What a prompt quotes for a search to find this row by, or the empty text if nothing will do."""
    for hop in switch(number, searches(analysis.hops)):
        assert hop.field
        words = cast(str, read(row, hop.field))
        quoted = _keyword(words) if hop.by_keyword else words
        return quoted if can_be_quoted(quoted) else ""
    return ""


@routine
def holding(field: Field, candidates: list[int], words: str) -> list[int]:
    """Those whose field holds the words, in any letter case. So "Budget" also fits "Re: budget"."""
    wanted = lower_case(words)
    return [row for row in candidates if wanted and wanted in lower_case(cast(str, read(row, field)))]


@routine
def linked_place(number: int, row: int) -> int:
    """That of the row which a filter names, or -1 if it states a plain value."""
    for field in switch(number, _links(analysis.hops)):
        return place_of(source_of(analysis.hops.hops_from_filter[number]), read(row, field))
    return -1


@inline
def linked_entity(path: Path) -> int:
    """That of the row which the first filter names, as "the ticket raised by Lirla" names a person; or -1."""
    clause = path[0].filter
    hop = -1 if clause is None else [*analysis.hops.hops_from_filter, -1][clause]
    return -1 if hop == -1 else source_of(hop)


def _links(graph: HopGraph) -> dict[int, Field]:
    return {at: field for at, field in enumerate(graph.filters) if graph.hops_from_filter[at] != -1}


@routine
def select(number: int, previous: int, rows: list[int]) -> list[int]:
    """The rows that a hop leads to, before any filter. A first hop takes its key or value from `rows`."""
    for hop in switch(number, analysis.hops.all):
        if hop.field is None:
            return rows
        if hop.source:
            return as_rows(read_memoised(hop.field, previous), hop.field.type)
        if hop.search:
            return holding(hop.field, all_rows(hop.target), words_sought(number, rows[0]))
        return _alike(hop.field, rows if hop.field.unique else all_rows(hop.target), rows[0])
    return []


@routine
def narrow(number: int, candidates: list[int], rows: list[int]) -> list[int]:
    """The candidates that pass a filter, which takes its value from `rows`."""
    for field in switch(number, analysis.hops.filters):
        return _alike(field, candidates, rows[0])
    return []
