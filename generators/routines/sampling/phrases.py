"""Puts a reference into English."""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import capitalised, random_below, write, writing
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import as_words, read, write_words
from paracosm.generators.analysis.hop_graph import Hop, HopGraph, has_proper_name, noun_of
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.paths import can_be_quoted, source_of, words_sought
from paracosm.generators.routines.sampling import written
from paracosm.generators.routines.structs import Path, PathNode
from paracosm.generators.routines.voice import dates
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import Entity, plural

_MOST_OWNERS = 2  # "Lirla's mentor's ship".


@routine
def phrase(path: Path, may_say_my: bool, opening: str) -> str:
    """An `opening` stands in place of the first row's name."""
    start = path[0]
    is_me = may_say_my and not opening and _is_the_user(start)
    if analysis.written.shapes and written.is_in_use() and not opening:
        as_written = written.written_phrase(path, is_me)
        if as_written:
            return as_written
    inner = opening if opening else _first_rows(start)
    # How many more times the phrase so far can take "'s". Half the shortest references keep their "of",
    # but not those to what a step made, since a workflow would have an "of the" at every step.
    owners = _first_owners(path, opening)
    if random_below(2) and len(path) == 2 and path[1].filter is None and opening[:4] != "the ":
        owners = 0
    is_name = not opening and analysis.hops.is_by_key[start.hop]
    for node in path[1:]:
        form = _draw_form(node.hop, len(node.rows))
        has_head = [bool(each.head) for each in analysis.forms.all][form]
        title = _title(node) if has_head else ""
        has_clause = node.filter is not None and not title
        is_owned = [each.can_be_owned for each in analysis.forms.all][form] and (is_me or owners > 0)
        is_near = node is path[-1] and (is_owned or (is_name and not is_me))
        aside = f" ({_filter_noun(node)}: {_filter_value(node)})" if has_clause and not is_near else ""
        head = f"{title}{[each.head for each in analysis.forms.all][form]}{aside if has_head else ''}"
        with writing() as outer:
            if is_me:
                write([each.my_lead for each in analysis.forms.all][form])
                write(f"{head}{[each.my_rest for each in analysis.forms.all][form]}")
            elif is_owned:
                write(f"{inner}' {head}" if inner[len(inner) - 1 :] == "s" else f"{inner}'s {head}")
            else:
                _write_form(form, head, inner)
            if has_clause and is_near:
                write(f" whose {_filter_noun(node)} is {_filter_value(node)}")
            elif has_clause and not has_head:
                write(f" (the {_noun_reached(node)} whose {_filter_noun(node)} is {_filter_value(node)})")
        owners = (_MOST_OWNERS if is_me else owners) - 1 if is_owned and not has_clause else 0
        inner, is_me, is_name = outer, False, False
    return inner


@inline
def _is_the_user(start: PathNode) -> bool:
    return any(
        start.hop == analysis.hops.by_key(entity) and start.rows[0] == context.users[position]
        for position, entity in enumerate(analysis.program.users)
    )


@inline
def _first_owners(path: Path, opening: str) -> int:
    """None, unless the first row's words end with its noun or its name. An id takes "'s" only in a long path."""
    start = path[0]
    if len(path) == 1:
        return 0
    if opening:
        noun = [each.noun for each in analysis.hops.entities][source_of(path[1].hop)]
        return int(opening == f"that {noun}" or opening == f"the new {noun}" or _ends_with_its_noun(opening, path))
    if analysis.hops.is_by_key[start.hop]:
        return int(len(path) > 2) if [each.is_by_id for each in analysis.hops.all][start.hop] else _MOST_OWNERS
    return int(start.filter is None and analysis.hops.is_by_title[start.hop])


@routine
def _ends_with_its_noun(opening: str, path: Path) -> bool:
    """As `the new meeting` and `the newly opened deal` do, and `the new stay at sea` doesn't."""
    if opening[:8] != "the new " and opening[:10] != "the newly ":
        return False
    ending = [f" {each.noun.split()[-1]}" for each in analysis.hops.entities][source_of(path[1].hop)]
    spaces = len([at for at in count_to(len(opening)) if opening[at - 1 : at] == " "])
    return (spaces == 2 and opening[:8] == "the new ") or (
        spaces == 3 and opening[len(opening) - len(ending) :] == ending
    )


@inline
def _draw_form(hop: int, rows: int) -> int:
    return analysis.forms.first[hop] + 2 * random_below(analysis.forms.phrases[hop]) + (rows != 1)


@routine
def _write_form(form: int, head: str, inner: str) -> None:
    write(f"{[each.lead for each in analysis.forms.all][form]}{head}{[each.link for each in analysis.forms.all][form]}")
    write(f"{inner}{[each.after for each in analysis.forms.all][form]}")


@inline
def _noun_reached(node: PathNode) -> str:
    if len(node.rows) == 1:
        return [each.target.noun for each in analysis.hops.all][node.hop]
    return [plural(each.target.noun) for each in analysis.hops.all][node.hop]


def _starts(graph: HopGraph) -> dict[int, Hop]:
    return {at: hop for at, hop in enumerate(graph.all) if not hop.source and not hop.search}


@routine
def _first_rows(start: PathNode) -> str:
    rows = start.rows
    for hop in switch(start.hop, _starts(analysis.hops)):
        with writing() as text:
            if hop.field is None:
                _write_keys(rows, hop.target)
            elif noun_of(hop.field) == "name":
                write(f"the {hop.target.noun} named {as_words(read(rows[0], hop.field), hop.field.type)}")
            else:
                write(f"the {hop.target.noun} whose {noun_of(hop.field)} is {_value(hop.field, rows[0])}")
        return text
    return _searched(start)


@inline
def _searched(start: PathNode) -> str:
    """`the "Refund" ticket raised by Lirla`, or `the ticket with "printer" in its subject`."""
    words, is_title = f'"{words_sought(start.hop, start.rows[0])}"', analysis.hops.is_by_title[start.hop]
    title = f"{words} " if is_title else ""
    link = -1 if start.filter is None else analysis.hops.hops_from_filter[start.filter]
    with writing() as text:
        if link == -1:
            write(f"the {title}{_noun_reached(start)}")
        else:
            form = _draw_form(link, 1)
            _write_form(form, f"{title}{[each.head for each in analysis.forms.all][form]}", _filter_value(start))
        if not is_title:
            noun = [str(each.field and noun_of(each.field)) for each in analysis.hops.all][start.hop]
            is_keyword = [each.by_keyword for each in analysis.hops.all][start.hop]
            write(f" with {words} in its {noun}" if is_keyword else f" with the {noun} {words}")
        if start.filter is not None and link == -1:
            write(f"{'' if is_title else ' and'} whose {_filter_noun(start)} is {_filter_value(start)}")
    return text


@inline
def _write_keys(rows: list[int], entity: Entity) -> None:
    """`stay ST-481220`, but a proper name stands alone."""
    if not has_proper_name(entity) or not _is_capitalised(cast(str, read(rows[0], entity.keys[0]))):
        write((f"{plural(entity.noun)} ", f"{entity.noun} ")[len(rows) == 1])
    write_words(rows, types.Set(entity))


@inline
def _is_capitalised(text: str) -> bool:
    return capitalised(text) == text


@routine
def _title(node: PathNode) -> str:
    """A filter's value as it stands before its noun, or the empty text."""
    if node.filter is not None:
        for field in switch(node.filter, analysis.hops.title_filters):
            value = cast(str, read(node.rows[0], field))
            return f'"{value}" ' if can_be_quoted(value) else ""
    return ""


@inline
def _filter_noun(node: PathNode) -> str:
    return [*[str(noun_of(field)) for field in analysis.hops.filters], ""][cast(int, node.filter)]


@routine
def _filter_value(node: PathNode) -> str:
    for field in switch(cast(int, node.filter), analysis.hops.filters):
        return _value(field, node.rows[0])
    return ""


@inline
def _value(field: Field, row: int) -> str:
    value = read(row, field)
    with writing() as text:
        # A title of several words would run on into the sentence.
        if types.required(field.type) == types.TEXT and " " in cast(str, value) and _is_capitalised(cast(str, value)):
            write(f'"{cast(str, value)}"')
        else:
            dates.write_value(value, field.type, "", True)
    return text
