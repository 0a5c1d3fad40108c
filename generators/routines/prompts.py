"""Puts a reference, and a whole request, into English."""

from __future__ import annotations

import re
from functools import partial

from paracosm.engine.compiler import json_writer, scorer
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler, Native
from paracosm.engine.compiler.random_builtins import below
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.hop_graph import Hop, has_proper_name, noun_of
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines import reference_paths
from paracosm.generators.routines.context import is_taken, recall, switch
from paracosm.generators.routines.reference_paths import FILTER, ROWS, STEP, first
from paracosm.generators.routines.workflow_state import Leg, View
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Intent, Wording
from paracosm.grammar.types import Entity, plural


def put_named(c: Compiler, rows: int, entity: Entity) -> None:
    """`stay ST-481220`, but a proper name stands alone."""
    with c.block() as named:
        if has_proper_name(entity):
            ((name, _),) = json_writer.key_cells(c, first(c, rows), entity)
            c.jump(named, (Op.IF_SAME_TEXT, c.compute(Op.CAPITALISE, name), name, 1))
        json_writer.put_one_of(c, c.flag((Op.IF_IS, c.length(rows), 1)), [f"{plural(entity.noun)} ", f"{entity.noun} "])
    json_writer.put_words(c, rows, types.Set(entity))


def _put_clause(c: Compiler, field: Field, rows: int) -> None:
    c.put(f" whose {noun_of(field)} is ")
    value = c.read(first(c, rows), field)
    if types.required(field.type) != types.TEXT:
        return json_writer.put_words(c, value, field.type)
    # A title of several words would run on into the sentence.
    is_title = c.compute(Op.TEXT_MATCH, value, c.text(" "), Match.ANYWHERE)
    with c.when((Op.IF_SAME_TEXT, c.compute(Op.CAPITALISE, value), value, 0)):
        c.assign(is_title, 0)
    json_writer.put_one_of(c, is_title, ["", '"'])
    c.put_value(Op.PUT_TEXT, value)
    json_writer.put_one_of(c, is_title, ["", '"'])


def _put_filter(c: Compiler, rows: int, is_far: int, field: Field) -> None:
    """A clause that stands far from its noun says it again."""
    nouns = [f" (meaning the {noun}" for noun in (plural(field.entity.noun), field.entity.noun)]
    with c.when(true(is_far)):
        json_writer.put_one_of(c, c.flag((Op.IF_IS, c.length(rows), 1)), nouns)
    _put_clause(c, field, rows)
    with c.when(true(is_far)):
        c.put(")")


def _about_me(form: str) -> str:
    owned = re.fullmatch(r"(.* )?the (.+) of \{\}|\{\}'s (.+)", form)
    return f"{owned[1] or ''}my {owned[2] or owned[3]}" if owned else form.replace("{}", "me")


def _ends_with_me(step: Hop) -> bool:
    return any(_about_me(each.singular).endswith(" me") for each in (step.field.says if step.field else ()))


def _put_step(c: Compiler, inner: int, is_me: int, rows: int, step: Hop) -> None:
    field = step.field
    if field is None:
        put_named(c, rows, step.target)
    elif step.look_up and noun_of(field) == "name":
        c.put(f"the {step.target.noun} named ")
        json_writer.put_words(c, c.read(first(c, rows), field), field.type)
    elif step.look_up:
        c.put(f"the {step.target.noun}")
        _put_clause(c, field, rows)
    else:
        forms = [form.split("{}") for phrase in field.says for form in (phrase.singular, phrase.plural)]
        chosen = c.compute(Op.MULTIPLY, below(c, c.constant(len(field.says))), c.constant(2))
        form = c.compute(Op.ADD, chosen, c.flag((Op.IF_IS_NOT, c.length(rows), 1)))
        with c.block() as end:
            if step.source in c.layout.program.users:
                with c.when(true(is_me), then=end):
                    json_writer.put_one_of(c, form, [_about_me("{}".join(each)) for each in forms])
            json_writer.put_one_of(c, form, [before for before, _ in forms])
            c.put_value(Op.PUT_TEXT, inner)
            if any(after for _, after in forms):
                json_writer.put_one_of(c, form, [after for _, after in forms])


def lent(c: Compiler, position: int) -> int:
    """The phrase for what an earlier step lends to this given, or the empty text."""
    words = c.variable(0)
    with c.when(is_taken(c, position)):
        c.move(words, View(c, Leg, recall(c, "leg"))["phrase"])
    return words


def request(analysis: WorldAnalysis, intent: Intent, ask: Wording) -> Function:
    """The wording's function, in which a value that an earlier step lends is replaced by its phrase."""
    takers = [taker for taker in analysis.takers[intent] if intent.wordings.index(ask) in taker.wordings]
    holes = {taker.variable: taker.position for taker in takers if not taker.takes_rows}

    def fill(variable: tree.Variable, c: Compiler, value: int) -> int:
        words = lent(c, holes[variable])
        with c.when(false(words)):
            with c.writing() as plain:
                json_writer.put_words(c, value, variable.type)
            c.move(words, plain)
        return words

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Local) and node.variable in holes:
            return Native(node.span, types.TEXT, partial(fill, node.variable), [node])
        return node

    return analysis.variant("lending", ask.function, change) if holes else ask.function


def phrase(analysis: WorldAnalysis, c: Compiler, path: int, may_say_my: int, opening: int) -> int:
    """An `opening` stands in place of the first row's name."""
    inner, is_me = c.copy(opening), c.variable(0)
    with c.each(path) as loop:
        with c.when(true(opening), (Op.IF_IS, loop.position, 1)):
            c.jump(loop.next)
        step, clause, rows = (c.member(loop.item, member) for member in (STEP, FILTER, ROWS))
        with c.writing() as outer:
            reference_paths.by_step(analysis, c, step, partial(_put_step, c, inner, is_me, rows))
            with c.when((Op.IF_SOME, clause)):
                is_far = c.flag((Op.IF_LESS, c.constant(2), loop.position))
                with c.when(true(is_me), true(reference_paths.about_step(analysis, c, step, _ends_with_me))):
                    c.assign(is_far, 1)
                reference_paths.by_filter(analysis, c, clause, partial(_put_filter, c, rows, is_far))
        c.move(inner, outer)
        c.assign(is_me, 0)
        for position, entity in enumerate(analysis.program.users):
            with c.when(true(may_say_my), (Op.IF_IS, step, analysis.hops.all.index(Hop(entity)))):
                c.move(is_me, c.flag((Op.IF_EQUAL, first(c, rows), c.member(recall(c, "users"), position))))
    return inner


def withheld(c: Compiler, intent: Intent, wording: Wording, givens: int, vary: bool) -> int:
    """What `ask_user` will say: a sentence for each withheld given that this wording leaves out."""
    stated = argument_roles.shown_by([wording.function]) | {intent.givens[at].variable for at in wording.referenced}
    kept_back = [given for given in intent.givens if given.withheld and given.variable not in stated]
    if not kept_back:
        return c.text("")
    arguments = scorer.spread(c, intent, givens)
    with c.writing() as text:
        for position, given in enumerate(kept_back):
            c.put(" " * bool(position))
            cases = {at: partial(c.invoke, sentence, arguments) for at, sentence in enumerate(given.withheld)}
            c.put_value(Op.PUT_TEXT, switch(c, below(c, c.constant(len(cases))) if vary else c.constant(0), cases))
    return text
