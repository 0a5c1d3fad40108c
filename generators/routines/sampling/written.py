"""Finds and words a reference that the world's author wrote with `refer`."""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar, cast

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import random_below, random_item, require, union, write, writing
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import read, write_words
from paracosm.engine.scoring.value_bounds import fields_read_by
from paracosm.generators.analysis.hop_graph import Hop, HopGraph
from paracosm.generators.analysis.telling_fields import is_telling
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.analysis.written_references import NO_FILTER, START, Shape, Words
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import (
    as_rows,
    can_be_quoted,
    holding,
    last_row_of,
    narrow,
    select,
    source_of,
    target_of,
    words_sought,
)
from paracosm.generators.routines.sampling.backward_walk import MOST_ROWS_SEARCHED, rows_before
from paracosm.generators.routines.structs import Path, PathNode
from paracosm.generators.routines.voice import dates
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import Type

Item = TypeVar("Item")

_BY_ID = 16  # One reference of no hops in so many is an id, though words would do.
_SETTLES_FOR_AN_ID = 12  # Once in so many times that no words fit. Otherwise other rows are drawn.
_STRIDE = 7_919  # A prime, so that going round the shapes tries each once.
_MOST_TRIED = 12
_PREPOSITION = re.compile(r"\b(?:to|from|for|by|with|of|on|at|under|about|against|between|behind) \Z")
_TAKES_TOMORROW = re.compile(r"\b(?:on|for|from|by|until|due|starting|closing|sent|posted) \Z")


class Role(IntEnum):
    """What a slot is to the words round it, which decides between "I", "me" and "my", and how a date is put."""

    SUBJECT = 0
    OWNER = 1
    OBJECT = 2
    WHEN = 3
    ON = 4  # As WHEN, but its "on" is left out before "tomorrow".


def _in_roles(words: Words) -> tuple[list[str], list[Role]]:
    """The texts lose what their slots write for them."""
    texts, roles = [*words.texts], []
    for at in range(len(words.slots)):
        if texts[at + 1].startswith("'s"):
            texts[at + 1] = texts[at + 1].removeprefix("'s")
            roles.append(Role.OWNER)
        elif texts[at].endswith(" on "):
            texts[at] = texts[at].removesuffix("on ")
            roles.append(Role.ON)
        elif _TAKES_TOMORROW.search(texts[at]):
            roles.append(Role.WHEN)
        else:
            roles.append(Role.OBJECT if _PREPOSITION.search(texts[at]) else Role.SUBJECT)
    return texts, roles


def _table(analysis: WorldAnalysis, part: Callable[[Words], list[Item]]) -> list[list[list[list[Item]]]]:
    """By shape, by whether there are several rows, and by wording."""
    return [[[*map(part, wordings)] for wordings in both] for both in analysis.written.words]


def _texts(words: Words) -> list[str]:
    return _in_roles(words)[0]


def _roles(words: Words) -> list[int]:
    return [*map(int, _in_roles(words)[1])]


def _slots(words: Words) -> list[int]:
    return [*words.slots]


def silent_shapes(analysis: WorldAnalysis, intent: Intent, wanted: Type) -> list[list[int]]:
    """For each number of hops, those that lead to such a given and don't tell how the request turns out."""
    graph, written, telling = analysis.hops, analysis.written, analysis.telling_fields(intent)

    def is_confusing(shape: Shape) -> bool:
        """As "the manager's peers, without their manager" is."""
        last = graph.all[shape.hops[-1]]
        return last.source is last.target and last.field in fields_read_by(intent)

    def tells(shape: Shape) -> bool:
        filters = [graph.filters[each] for each in shape.filters if each != NO_FILTER]
        return not telling.isdisjoint(filters) or any(is_telling(graph.all[hop], telling) for hop in shape.hops)

    entity = types.innermost(wanted)
    assert isinstance(entity, types.Entity)
    lengths = written.leading_to(entity, several=wanted is not entity)
    shapes = written.shapes
    return [[at for at in own if not tells(shapes[at]) and not is_confusing(shapes[at])] for own in lengths]


@inline
def is_in_use() -> bool:
    """A conversation's user gives a reference piece by piece, so it isn't put into one phrase."""
    return context.is_written and context.wordings is None


@routine
def find_written_path(by_key: int, rows: list[int], hops: int, shapes: list[list[int]]) -> Path:
    """`by_key` is the hop that gives the rows by their ids."""
    require(rows, Reject.NO_GIVEN)
    options = shapes[hops]
    if analysis.declared_intents and context.plan is not None:
        options = [shape for shape in options if shape not in context.plan.telling_shapes]
    if options and (hops or random_below(_BY_ID)):
        at = random_below(len(options))
        for _ in count_to(len(options) if len(options) < _MOST_TRIED else _MOST_TRIED):
            at = (at + _STRIDE) % len(options)
            path = _along(options[at], rows)
            if path:
                return path
        require(not random_below(_SETTLES_FOR_AN_ID), Reject.NO_PATH)
    require(not hops and by_key != -1, Reject.NO_PATH)
    return [PathNode(by_key, None, rows)]


@routine
def find_path_like(model: Path, rows: list[int]) -> Path:
    shape = _shape_of(model)
    if shape is None:
        return [PathNode(model[0].hop, None, rows)]
    path = _along(shape, rows)
    require(path, Reject.NO_PATH)
    return path


@routine
def _along(shape: int, rows: list[int]) -> Path:
    """Empty, unless the shape leads to just these rows and needs all its parts."""
    hops = analysis.written.hops[shape]
    filters = analysis.written.filters[shape]
    path: Path = []
    for done in count_to(len(hops)):
        hop, clause, previous = hops[len(hops) - done], filters[len(hops) - done], 0
        if source_of(hop) != -1:
            before = rows_before(hop, rows[0])
            if not before:
                return []
            previous = random_item(before)
        elif len(rows) != 1 or (_searches(analysis.hops)[hop] and last_row_of(target_of(hop)) > MOST_ROWS_SEARCHED):
            return []
        reached = select(hop, previous, rows)
        if clause == NO_FILTER:
            if reached != rows:
                return []
            path.append(PathNode(hop, None, rows))
        else:
            if reached == rows or narrow(clause, reached, rows) != rows or not _reads_one_way(clause, reached, rows):
                return []
            path.append(PathNode(hop, clause, rows))
        rows = [previous]
    path.reverse()
    for slot in _owners(analysis)[shape]:
        if not _has_one_owner(path, slot):
            return []
    return path


def _owners(analysis: WorldAnalysis) -> list[list[int]]:
    """For each shape, the slots that some wording follows with "'s"."""

    def of(words: Words) -> set[int]:
        return {slot for slot, role in zip(words.slots, _roles(words), strict=True) if role == Role.OWNER}

    return [sorted(set().union(*map(of, one + several))) for one, several in analysis.written.words]


def _links_in_use(analysis: WorldAnalysis) -> dict[int, Field]:
    filters = _filters_in_use(analysis, only_texts=False).items()
    return {at: field for at, field in filters if isinstance(types.required(field.type), types.Entity)}


def _first_links(analysis: WorldAnalysis) -> dict[int, Field]:
    """The stored fields that are followed backward from where a path starts."""
    hops = {each[1]: analysis.hops.all[each[1]].field for each in analysis.written.hops if len(each) > 1}
    return {at: hop.opposite for at, hop in hops.items() if hop and hop.opposite and hop.kind == "inverse"}


def _other_inverses(link: Field) -> list[Field]:
    alike = (each for each in link.entity.stored if types.innermost(each.type) is types.innermost(link.type))
    return [each.opposite for each in alike if each is not link and each.opposite]


@inline
def _theirs_otherwise(link: Field, owner: int) -> list[int]:
    rows: list[int] = []
    for inverse in _other_inverses(link):
        rows = union(rows, as_rows(read(owner, inverse), inverse.type))
    return rows


@routine
def _has_one_owner(path: Path, slot: int) -> bool:
    """`Lirla's "Audit" meeting` may be one that she organises, or one that she is invited to."""
    rivals: list[int] = []
    if slot == START and len(path) == 1:
        return True
    node = path[1 if slot == START else slot]
    if slot == START:
        for link in switch(node.hop, _first_links(analysis)):
            rivals = _theirs_otherwise(link, path[0].rows[0])
        if node.filter is not None:
            rivals = narrow(node.filter, rivals, node.rows)
    else:
        for link in switch(cast(int, node.filter), _links_in_use(analysis)):
            rivals = _theirs_otherwise(link, read(node.rows[0], link))
        if rivals:
            reached = select(node.hop, path[slot - 1].rows[0] if slot else 0, node.rows)
            rivals = [row for row in rivals if row in reached]
    return all(row in node.rows for row in rivals)


def _searches(graph: HopGraph) -> list[bool]:
    return [bool(hop.search) for hop in graph.all]


def _filters_in_use(analysis: WorldAnalysis, only_texts: bool) -> dict[int, Field]:
    used = sorted({each for shape in analysis.written.shapes for each in shape.filters} - {NO_FILTER})
    fields = {at: analysis.hops.filters[at] for at in used}
    return {at: field for at, field in fields.items() if not only_texts or types.required(field.type) == types.TEXT}


@routine
def _reads_one_way(clause: int, reached: list[int], rows: list[int]) -> bool:
    """A text must not be part of another row's, as "Budget" is of "Re: budget"."""
    for field in switch(clause, _filters_in_use(analysis, only_texts=True)):
        value = cast(str, read(rows[0], field))
        return can_be_quoted(value) and holding(field, reached, value) == rows
    return True


def _ending_with(analysis: WorldAnalysis) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in analysis.hops.all]
    for number, shape in enumerate(analysis.written.shapes):
        found[shape.hops[-1]].append(number)
    return found


@routine
def _shape_of(path: Path) -> int | None:
    for shape in _ending_with(analysis)[path[-1].hop]:
        hops = analysis.written.hops[shape]
        filters = analysis.written.filters[shape]
        if len(hops) == len(path) and all(
            node.hop == hops[at - 1] and (NO_FILTER if node.filter is None else node.filter) == filters[at - 1]
            for at, node in enumerate(path, 1)
        ):
            return shape
    return None


@routine
def written_phrase(path: Path, is_me: bool) -> str:
    """The empty text, if the author has no words for this path."""
    shape, several = _shape_of(path), len(path[-1].rows) != 1
    if shape is None:
        return ""
    wordings = _table(analysis, _slots)[shape][several]
    if not wordings:
        return ""
    wording = random_below(len(wordings))
    texts, roles = _table(analysis, _texts)[shape][several][wording], _table(analysis, _roles)[shape][several][wording]
    with writing() as text:
        write(texts[0])
        for at, slot in enumerate(wordings[wording], 1):
            role = roles[at - 1]
            if slot == START and is_me:
                write(["I", "my", "me", "me", "on me"][role])
            else:
                words = _start_in_words(path[0], role) if slot == START else _filter_in_words(path[slot], role)
                write(words)
                if role == Role.OWNER:
                    write("'" if words[len(words) - 1 :] == "s" else "'s")
            write(texts[at])
    return text


def _starts_in_use(analysis: WorldAnalysis) -> dict[int, Hop]:
    firsts = sorted({shape.hops[0] for shape in analysis.written.shapes})
    return {at: analysis.hops.all[at] for at in firsts if not analysis.hops.all[at].search}


@routine
def _start_in_words(start: PathNode, role: int) -> str:
    for hop in switch(start.hop, _starts_in_use(analysis)):
        if hop.field:
            return _in_words(hop.field, start.rows[0], role)
        with writing() as text:
            write("on " if role == Role.ON else "")
            write_words(start.rows[0], hop.target)
        return text
    return f"{'on ' if role == Role.ON else ''}{words_sought(start.hop, start.rows[0])}"


@routine
def _filter_in_words(node: PathNode, role: int) -> str:
    for field in switch(cast(int, node.filter), _filters_in_use(analysis, only_texts=False)):
        return _in_words(field, node.rows[0], role)
    return ""


@inline
def _in_words(field: Field, row: int, role: int) -> str:
    with writing() as text:
        dates.write_value(read(row, field), field.type, "on " if role == Role.ON else "", role >= Role.WHEN)
    return text
