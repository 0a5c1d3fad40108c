"""Puts a whole request into English."""

from __future__ import annotations

from typing import cast

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.routines.definitions import Const, Value, inline
from paracosm.engine.routines.intrinsics import random_below, write, writing
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import Givens, as_words, evaluate
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines.context import analysis, context, is_taken
from paracosm.generators.routines.voice.holes import spoken
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Given, Intent, Wording
from paracosm.grammar.types import Type


@inline
def as_text(value: Value) -> str:
    return cast(str, value)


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
