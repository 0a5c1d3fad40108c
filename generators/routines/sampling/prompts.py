"""Puts a reference, and a whole request, into English."""

from __future__ import annotations

import re
from typing import cast

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Const, Value, inline, routine
from paracosm.engine.routines.intrinsics import capitalised, random_below, write, writing
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import Givens, as_words, evaluate, read, write_words
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop, has_proper_name, noun_of
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context, is_taken
from paracosm.generators.routines.structs import Path
from paracosm.generators.routines.voice import dates
from paracosm.generators.routines.voice.holes import spoken
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Given, Intent, Wording
from paracosm.grammar.types import Entity, Type, plural


@inline
def as_text(value: Value) -> str:
    return cast(str, value)


@routine
def phrase(path: Path, may_say_my: bool, opening: str) -> str:
    """An `opening` stands in place of the first row's name."""
    inner, is_me = opening, False
    for number, node in enumerate(path, 1):
        if number == 1 and opening:
            continue
        rows = node.rows
        with writing() as outer:
            for hop in switch(node.hop, analysis.hops.all):
                _write_hop(hop, inner, is_me, rows)
            if node.filter is not None:
                is_far = number > 2 or (is_me and [_ends_with_me(each) for each in analysis.hops.all][node.hop])
                for field in switch(node.filter, analysis.hops.filters):
                    _write_filter(field, rows, is_far)
        inner = outer
        is_me = may_say_my and any(
            node.hop == analysis.hops.by_key(entity) and rows[0] == context.users[position]
            for position, entity in enumerate(analysis.program.users)
        )
    return inner


@inline
def _write_hop(hop: Hop, inner: str, is_me: bool, rows: list[int]) -> None:
    """`inner` is the phrase for the row that the hop starts from."""
    field = hop.field
    if field is None:
        _write_keys(rows, hop.target)
    elif hop.look_up and noun_of(field) == "name":
        write(f"the {hop.target.noun} named ")
        write_words(read(rows[0], field), field.type)
    elif hop.look_up:
        write(f"the {hop.target.noun}")
        _write_clause(field, rows)
    else:
        forms = _forms(field)
        form = 2 * random_below(len(field.says)) + (len(rows) != 1)
        if hop.source in analysis.program.users and is_me:
            write([_about_me("{}".join(each)) for each in forms][form])
        else:
            write(f"{[before for before, _ in forms][form]}{inner}")
            if any(after for _, after in forms):
                write([after for _, after in forms][form])


def _forms(field: Field) -> list[list[str]]:
    """What stands before and after the owner, in the singular and the plural of each phrase."""
    return [form.split("{}") for each in field.says for form in (each.singular, each.plural)]


def _about_me(form: str) -> str:
    owned = re.fullmatch(r"(.* )?the (.+) of \{\}|\{\}'s (.+)", form)
    return f"{owned[1] or ''}my {owned[2] or owned[3]}" if owned else form.replace("{}", "me")


def _ends_with_me(hop: Hop) -> bool:
    return any(_about_me(each.singular).endswith(" me") for each in (hop.field.says if hop.field else ()))


@inline
def _write_keys(rows: list[int], entity: Entity) -> None:
    """`stay ST-481220`, but a proper name stands alone."""
    if not has_proper_name(entity) or not _is_capitalised(as_text(read(rows[0], entity.keys[0]))):
        write((f"{plural(entity.noun)} ", f"{entity.noun} ")[len(rows) == 1])
    write_words(rows, types.Set(entity))


@inline
def _is_capitalised(text: str) -> bool:
    return capitalised(text) == text


@inline
def _write_clause(field: Field, rows: list[int]) -> None:
    write(f" whose {noun_of(field)} is ")
    value = read(rows[0], field)
    # A title of several words would run on into the sentence.
    if types.required(field.type) == types.TEXT and " " in as_text(value) and _is_capitalised(as_text(value)):
        write(f'"{as_text(value)}"')
    else:
        dates.write_value(value, field.type)


@inline
def _write_filter(field: Field, rows: list[int], is_far: bool) -> None:
    """A clause that stands far from its noun says it again."""
    if is_far:
        write(f" (meaning the {(plural(field.entity.noun), field.entity.noun)[len(rows) == 1]}")
    _write_clause(field, rows)
    if is_far:
        write(")")


@inline
def lent_phrase(intent: Intent, position: int) -> str:
    """For what an earlier step lends to this given, or the empty text."""
    return context.step.phrase if is_taken(intent, position) else ""


@inline
def _lent_phrase_or_value(intent: Intent, position: Const[int], type_: Type, value: Value) -> str:
    return context.step.phrase if is_taken(intent, position) else as_words(value, type_)


def request(analysis: WorldAnalysis, intent: Intent, ask: Wording) -> Function:
    """The wording's function, in which a value that an earlier step lends is replaced by its phrase."""
    takers = [taker for taker in analysis.takers[intent] if intent.wordings.index(ask) in taker.wordings]
    holes = {taker.variable: taker.position for taker in takers if not taker.takes_rows}

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Local) and node.variable in holes:
            fill = emitter(_lent_phrase_or_value, intent, holes[node.variable], node.variable.type)
            return Native(node.span, types.TEXT, fill, [node])
        return node

    lending = analysis.variant("lending", ask.function, change) if holes else ask.function
    return spoken(analysis, intent, lending)


def _kept_back(intent: Intent, ask: Wording) -> list[Given]:
    stated = argument_roles.shown_by([ask.function]) | {intent.givens[at].variable for at in ask.referenced}
    return [given for given in intent.givens if given.withheld and given.variable not in stated]


@inline
def withheld(intent: Intent, ask: Wording, givens: Givens, varies: bool) -> str:
    """What `ask_user` will say: a sentence for each withheld given that this wording leaves out."""
    if not _kept_back(intent, ask):
        return ""
    with writing() as text:
        for position, given in enumerate(_kept_back(intent, ask)):
            write(" " if position else "")
            for sentence in switch(random_below(len(given.withheld)) if varies else 0, given.withheld):
                write(as_text(evaluate(spoken(analysis, intent, sentence) if varies else sentence, givens)))
    return text
