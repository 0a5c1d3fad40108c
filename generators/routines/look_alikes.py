"""The checks that try other rows in a given's place: that the prompt rules them out (4), and the score too (7)."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import json_writer, scorer, values
from paracosm.engine.compiler.assembler import Label, Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import instrument, prompts, reference_paths
from paracosm.generators.routines.context import Draft, drop, is_taken, recall, restart, switch
from paracosm.generators.routines.givens import alternatives, draw_one, replaced
from paracosm.generators.routines.reference_paths import GIVEN, PATH
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Wording
from paracosm.grammar.types import Type

_DRAWS_FOR_A_LOOK_ALIKE = 8
_LOOK_ALIKES_FOR_A_REFUSAL = 4


def _gist(analysis: WorldAnalysis, intent: Intent, ask: Wording, c: Compiler, givens: int) -> int:
    """All that the user says, with each reference replaced by the key that it leads to."""
    arguments, keys = scorer.spread(c, intent, givens), []
    for position in ask.referenced:
        with c.writing() as key:
            json_writer.put_words(c, arguments[position], intent.givens[position].variable.type)
        keys.append(key)
    with c.writing() as text:
        c.put_value(Op.PUT_TEXT, c.invoke(ask.function, [*arguments, *keys]))
        c.put_value(Op.PUT_TEXT, prompts.withheld(c, intent, ask, givens, vary=False))
    return text


def check_ambiguity(analysis: WorldAnalysis, intent: Intent, c: Compiler, givens: int, chosen: int) -> None:
    """A given that is drawn but only described must be the only one that would give this prompt."""

    def check(ask: Wording) -> None:
        for position in argument_roles.described(intent, ask):
            type_ = intent.givens[position].variable.type
            gist = analysis.routine(_gist, 1, intent, ask)
            said = c.call(gist, givens)
            with c.each(alternatives(analysis, c, intent, position, givens)) as other:
                c.jump(other.next, values.equal(c, other.item, c.member(givens, position), type_))
                c.jump(
                    other.next,
                    true(c.attempt(analysis.routine(replaced, 2, intent, position, False), givens, other.item)),
                )
                c.jump(other.next, true(c.attempt(gist, c.get("result"))))
                drop(c, Reject.AMBIGUOUS, (Op.IF_SAME_TEXT, c.get("result"), said, 1))

    switch(c, chosen, {number: partial(check, ask) for number, ask in enumerate(intent.wordings)})


def declined_text(c: Compiler) -> int:
    """The arguments of `finish` that decline what was found to be forbidden."""
    declined = recall(c, "declined")
    c.emit(Op.TO_SET, declined, 1)
    with c.writing() as text:
        c.put('{"declined":')
        json_writer.put_json(c, declined, types.List(types.JSON))
        c.put("}")
    return text


def same_answer(c: Compiler, left: int, right: int, type_: Type) -> Test:
    """An answer's order doesn't count, and None is as good as an empty list."""
    if not isinstance(types.required(type_), types.Collection):
        return values.equal(c, left, right, type_)
    element, sides = types.innermost(type_), (c.list_of(), c.list_of())
    for items, answer in zip(sides, (left, right), strict=True):
        values.visit(c, answer, type_, lambda _: True, lambda item, _: c.emit(Op.APPEND, items, item))  # noqa: B023
        c.emit(Op.TO_SET, items, values.is_text(element))
    return values.equal(c, *sides, types.List(element))


def _unless_it_scores(
    analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int, other: int, allowed: int, safe: Label
) -> None:
    givens, arguments = c.member(draft, Draft.GIVENS), scorer.spread(c, intent, other)
    if argument_roles.writes(intent):
        c.attempt(c.routine(intent.solve), *arguments)
        c.jump(safe, false(c.call(scorer.state_is_right(analysis.code, intent), givens, allowed, c.constant(0))))
    if intent.answer:
        answers = []
        for each in (arguments, scorer.spread(c, intent, givens)):
            c.jump(safe, true(c.attempt(c.routine(intent.answer), *each)))
            answers.append(c.get("result"))
        c.jump(safe, false(c.flag(same_answer(c, answers[0], answers[1], intent.answer.returns))))


def _try_look_alike(
    analysis: WorldAnalysis,
    intent: Intent,
    position: int,
    c: Compiler,
    draft: int,
    allowed: int,
    refusal: int,
    hops: int,
) -> None:
    givens, type_ = c.member(draft, Draft.GIVENS), intent.givens[position].variable.type
    with c.when(true(refusal), false(hops)):
        c.give(hops)
    restart(c)
    with c.block() as found:
        with c.count(c.constant(_DRAWS_FOR_A_LOOK_ALIKE)) as tries:
            c.jump(
                tries.done,
                true(c.attempt(analysis.routine(draw_one, 1, intent, position), givens, below=Status.OUT_OF_FUEL)),
            )
            drawn = c.get("result")
            c.jump(tries.next, values.equal(c, drawn, c.member(givens, position), type_))
            c.jump(
                found,
                false(
                    c.attempt(
                        analysis.routine(replaced, 2, intent, position, True), givens, drawn, below=Status.OUT_OF_FUEL
                    )
                ),
            )
        # With no other candidate, an agent could find the row without following the reference.
        drop(c, Reject.NO_LOOK_ALIKE, true(hops))
        c.give(hops)
    other = c.get("result")
    with c.block() as safe:
        with c.block() as scores:
            if argument_roles.can_be_refused(intent):
                with c.when(true(refusal), then=scores):
                    instrument.begin(c, may_look_up=True)
                    solve = c.routine(instrument.inquiring(analysis, intent.solve))
                    c.attempt(solve, *scorer.spread(c, intent, other), below=Status.OUT_OF_FUEL)
                    c.jump(safe, (Op.IF_SAME_TEXT, declined_text(c), c.member(draft, Draft.FINISH), 0))
            _unless_it_scores(analysis, c, intent, draft, other, allowed, safe)
        drop(c, Reject.LOOK_ALIKE_SCORES)


def check_look_alikes(
    analysis: WorldAnalysis, intent: Intent, c: Compiler, draft: int, allowed: int, refusal: int
) -> None:
    drawn = {at for ask in intent.wordings for at in ask.referenced if argument_roles.is_drawn(intent.givens[at])}
    with c.each(c.member(draft, Draft.REFERENCES)) as loop:
        position = c.member(loop.item, GIVEN)
        c.jump(loop.next, (Op.IF_EQUAL, c.add(position, 1), recall(c, "taken")))
        arguments = draft, allowed, refusal, reference_paths.hops_in(analysis, c, c.member(loop.item, PATH))
        cases = {at: partial(c.call, analysis.routine(_try_look_alike, 4, intent, at), *arguments) for at in drawn}
        # The declined row may be named outright, and then many values of another given may be forbidden alike.
        with c.count(c.look_up([1, _LOOK_ALIKES_FOR_A_REFUSAL if len(drawn) > 1 else 1], refusal)):
            switch(c, position, cases)
    # What an earlier step lends must be needed: another value has to exist, and to score 0.
    for taker in analysis.takers[intent]:
        with c.when(is_taken(c, taker.position)):
            c.call(analysis.routine(_try_look_alike, 4, intent, taker.position), draft, allowed, refusal, c.constant(1))
