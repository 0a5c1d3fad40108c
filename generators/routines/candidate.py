"""Drafts one task: draws its givens, finds and words its references, and works out its solution."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import json_writer, scorer, tool_calls
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.random_builtins import below, pick
from paracosm.engine.vm.opcodes import Op
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import (
    backward_walk,
    certificate,
    instrument,
    observations,
    prompts,
    reference_paths,
    solver,
    users,
)
from paracosm.generators.routines.context import Draft, bump, drop, is_taken, recall, restart, switch, word_at
from paracosm.generators.routines.forward_walk import wander
from paracosm.generators.routines.givens import draw_all, draw_like, draw_one
from paracosm.generators.routines.reference_paths import FILTER, GIVEN, PATH, ROWS, STEP
from paracosm.generators.routines.workflow_state import Leg, View
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool, Wording
from paracosm.grammar.types import Entity

_DRAWS_FOR_A_REFUSAL, _DRAWS_FOR_A_FORBIDDEN_STEP = 12, 3
_DRAWS_WITH_THE_SAME_VALUES = 12
_QUESTION = '{"question":"Is there anything else that I need to know?"}'


def draft_task(analysis: WorldAnalysis, intent: Intent, c: Compiler, refusal: int, hops: int, model: int) -> int:
    """A certified draft."""
    draft = c.call(analysis.routine(plan_task, 3, intent), refusal, hops, model)
    c.call(analysis.routine(certificate.certify, 2, intent), draft, refusal)
    return draft


def plan_task(analysis: WorldAnalysis, intent: Intent, c: Compiler, refusal: int, hops: int, model: int) -> int:
    """With a `model`, the draft has its wording and the shape of its references."""
    draft = c.compute(Op.ALLOCATE, len(Draft))
    if question_forms.is_generated(intent):
        _draw_question(analysis, c, intent, draft, hops)
    else:
        c.emit(Op.SET_MEMBER, draft, _draw_givens(analysis, c, intent, refusal, model), Draft.GIVENS)
    chosen, seed = c.new(), below(c, c.constant(2**53))
    with c.block() as settled:
        with c.when(true(model), then=settled):
            c.move(chosen, c.member(model, Draft.WORDING))
            c.move(seed, c.member(model, Draft.SEED))
        with_references = [number for number, ask in enumerate(intent.wordings) if ask.referenced]
        options = [analysis.code.table(range(len(intent.wordings))), analysis.code.table(with_references)]
        lists = c.variable(analysis.code.table(options))
        with c.when(true(recall(c, "taken"))):
            c.move(lists, View(c, Leg, recall(c, "leg")).view("link")["wordings"])
        fitting = c.compute(Op.ITEM, lists, c.flag(true(hops)))
        drop(c, Reject.NO_PATH, false(c.length(fitting)))
        c.move(chosen, pick(c, fitting))
    for member, value in {Draft.USERS: recall(c, "users"), Draft.WORDING: chosen, Draft.SEED: seed}.items():
        c.emit(Op.SET_MEMBER, draft, value, member)
    words = [analysis.routine(_word, 3, intent, ask) for ask in intent.wordings]
    switch(c, chosen, {at: partial(c.call, routine, draft, hops, model) for at, routine in enumerate(words)})
    c.emit(Op.SET_MEMBER, draft, hashed := _identity(analysis, c, intent, draft), Draft.IDENTITY)
    drop(c, Reject.REPEATED, true(c.member(slot_for(c, hashed), 0)), false(recall(c, "is_trial")))
    _solve(analysis, c, intent, draft, refusal)
    return draft


def _draw_givens(analysis: WorldAnalysis, c: Compiler, intent: Intent, refusal: int, model: int) -> int:
    """Few requests are forbidden, so those for a refusal are drawn in a tight loop of their own."""
    draw = analysis.routine(draw_all, 0, intent)
    givens = c.copy(c.call(draw))
    if argument_roles.can_be_refused(intent):
        with c.when(true(refusal)):
            # What a step takes often settles the verdict.
            most = c.look_up([_DRAWS_FOR_A_REFUSAL, _DRAWS_FOR_A_FORBIDDEN_STEP], c.flag(true(recall(c, "taken"))))
            with c.count(most) as tries:
                c.jump(tries.done, true(c.invoke(screening(analysis, intent), scorer.spread(c, intent, givens))))
                drop(c, Reject.ALLOWED, (Op.IF_EQUAL, tries.item, most))
                bump(c, recall(c, "drops"), Reject.ALLOWED)
                c.move(givens, c.call(draw))
            restart(c)
    if argument_roles.stated_for_policies(intent):
        with c.when(true(model)), c.block() as found:
            with c.count(c.constant(_DRAWS_WITH_THE_SAME_VALUES)):
                c.move(givens, c.call(analysis.routine(draw_like, 1, intent), c.member(model, Draft.GIVENS)))
                with c.when(false(c.invoke(screening(analysis, intent), scorer.spread(c, intent, givens)))):
                    restart(c)
                    c.jump(found)
            c.move(givens, c.call(draw))  # The values alone are what is forbidden.
    users.prefer_stranger(analysis, c, intent, givens)
    return givens


def _share_out(c: Compiler, hops: int, count: int) -> list[int]:
    """The hops of each of several references."""
    if count < 2:
        return [hops] * count
    shares = c.list_of(*[c.constant(0)] * count)
    with c.count(hops):
        at = below(c, c.constant(count))
        c.emit(Op.SET_ITEM, c.add(c.compute(Op.ITEM, shares, at), 1), shares, at)
    return [c.compute(Op.ITEM, shares, c.constant(at)) for at in range(count)]


def _draw_question(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int, hops: int) -> None:
    """Here the references come first, and the givens are wherever they lead."""
    users.draw_users(analysis, c)
    referenced, left = intent.wordings[0].referenced, c.add(hops, -question_forms.extra_hops(intent))
    drop(c, Reject.NO_PATH, (Op.IF_LESS, left, c.constant(0)))
    shares = dict(zip(referenced, _share_out(c, left, len(referenced)), strict=True))
    givens, references = c.build(*[c.constant(0)] * len(intent.givens)), c.list_of()
    for position, given in enumerate(intent.givens):
        if position in shares:
            type_ = given.variable.type
            path = c.call(analysis.routine(wander, 1, type_, *question_forms.start_of(intent)), shares[position])
            c.emit(Op.APPEND, references, c.build(c.constant(position), path))
            rows = c.member(c.compute(Op.ITEM, path, c.constant(-1)), ROWS)
            value = reference_paths.first(c, rows) if isinstance(type_, Entity) else rows
        else:
            value = c.call(analysis.routine(draw_one, 1, intent, position), givens)
        c.emit(Op.SET_MEMBER, givens, value, position)
    c.emit(Op.SET_MEMBER, draft, givens, Draft.GIVENS)
    c.emit(Op.SET_MEMBER, draft, references, Draft.REFERENCES)


def screening(analysis: WorldAnalysis, intent: Intent) -> Function:
    """Runs `solve` up to its first write, and gives whether a policy forbids that. Most draws end here."""

    def judge(tool: Tool, c: Compiler, *arguments: int) -> int:
        c.give(forbidden := tool_calls.forbidden_by(c, tool, list(arguments)))
        return forbidden

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return instrument.native(node, partial(judge, node.tool), *node.arguments)
        return tree.Return(node.span, tree.Constant(node.span, types.INT, 0)) if isinstance(node, tree.Return) else node

    return analysis.variant("screening", intent.solve, change)


def _find_references(
    analysis: WorldAnalysis, c: Compiler, intent: Intent, ask: Wording, givens: int, hops: int, model: int
) -> int:
    references, shares = c.list_of(), [c.copy(share) for share in _share_out(c, hops, len(ask.referenced))]
    for at, position in enumerate(ask.referenced if len(shares) > 1 else ()):
        with c.when(is_taken(c, position)):  # Its path is settled, so its hops go to another reference.
            c.emit(Op.ADD, shares[at - 1], shares[at - 1], shares[at])
    for at, position in enumerate(ask.referenced):
        type_ = intent.givens[position].variable.type
        entity = types.innermost(type_)
        assert isinstance(entity, Entity)
        share, pattern = c.copy(shares[at]), c.variable(0)
        with c.when(true(model)):
            c.move(pattern, _path_at(c, c.member(model, Draft.REFERENCES), at))
            c.move(share, reference_paths.hops_in(analysis, c, pattern))
        target = (
            c.constant(analysis.hops.number_of(entity)),
            reference_paths.as_rows(c, c.member(givens, position), type_),
        )
        path = c.new()
        with c.block() as found:
            with c.when(is_taken(c, position), then=found):
                c.move(path, View(c, Leg, recall(c, "leg"))["path"])
            c.move(path, c.call(analysis.routine(backward_walk.find_path, 4), *target, share, pattern))
        c.emit(Op.APPEND, references, c.build(c.constant(position), path))
    return references


def _path_at(c: Compiler, references: int, position: int) -> int:
    return c.member(c.compute(Op.ITEM, references, c.constant(position)), PATH)


def _may_say_my(analysis: WorldAnalysis, c: Compiler, draft: int, model: int, at: int) -> int:
    """Half the time. A twin says it just where its refusal does, or else "my", or a name, would mean "decline"."""

    def is_mine(each: int) -> int:
        path = _path_at(c, c.member(each, Draft.REFERENCES), at)
        return c.call(analysis.routine(users.starts_at_user, 2), path, c.member(each, Draft.USERS))

    may = c.compute(Op.MODULO, c.member(draft, Draft.SEED), c.constant(2))
    if analysis.program.users:
        with c.when(true(model), true(may)):
            c.move(may, is_mine(model))
            drop(c, Reject.NO_PATH, true(may), false(is_mine(draft)))
    return may


def _word(
    analysis: WorldAnalysis, intent: Intent, ask: Wording, c: Compiler, draft: int, hops: int, model: int
) -> None:
    givens = c.member(draft, Draft.GIVENS)
    if not question_forms.is_generated(intent):
        c.emit(Op.SET_MEMBER, draft, _find_references(analysis, c, intent, ask, givens, hops, model), Draft.REFERENCES)
        if ask.referenced:
            users.seat_at_start(analysis, c, intent, c.member(draft, Draft.REFERENCES))
    references, arguments = c.member(draft, Draft.REFERENCES), scorer.spread(c, intent, givens)
    # Phrases are picked by the draft's own seed, so that a twin picks the same ones.
    c.set("random", c.compute(Op.MIX, c.member(draft, Draft.SEED), c.constant(1)))
    phrase = partial(c.call, analysis.routine(prompts.phrase, 3))
    phrases = [
        phrase(_path_at(c, references, at), _may_say_my(analysis, c, draft, model, at), prompts.lent(c, position))
        for at, position in enumerate(ask.referenced)
    ]
    c.emit(Op.SET_MEMBER, draft, c.invoke(prompts.request(analysis, intent, ask), [*arguments, *phrases]), Draft.PROMPT)
    c.emit(Op.SET_MEMBER, draft, prompts.withheld(c, intent, ask, givens, vary=True), Draft.WITHHELD)


def _solve(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int, refusal: int) -> None:
    givens = c.member(draft, Draft.GIVENS)
    instrument.begin(c, may_look_up=True)
    observations.see(analysis, c, c.member(draft, Draft.USERS), analysis.users)
    with c.each(c.member(draft, Draft.REFERENCES)) as loop:
        c.call(analysis.routine(reference_paths.inquire, 1), c.member(loop.item, PATH))
    with c.when((Op.IF_SAME_TEXT, c.member(draft, Draft.WITHHELD), c.text(""), 0)):
        c.emit(Op.APPEND, recall(c, "calls"), c.build(c.constant(analysis.ask_user), c.text(_QUESTION)))
    solver.inquire_solve(analysis, c, intent, draft)
    with c.block() as end:
        with c.when(true(refusal), then=end):
            drop(c, Reject.PARTLY_FORBIDDEN, true(recall(c, "writes")))
        drop(c, Reject.FORBIDDEN, true(c.length(recall(c, "declined"))))
        if intent.answer:
            c.call(c.routine(instrument.inquiring(analysis, intent.answer)), *scorer.spread(c, intent, givens))
    c.emit(Op.SET_MEMBER, draft, recall(c, "calls"), Draft.CALLS)


def _identity(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int) -> int:
    """A hash of the intent, the givens and the paths. Wording is left out."""
    with c.writing() as givens:
        json_writer.put_json(c, c.member(draft, Draft.GIVENS), scorer.givens_type(intent), numbered=True)
    hashed = c.compute(Op.MIX, observations.digest(c, givens), c.constant(analysis.intents.index(intent)))
    with c.each(c.member(draft, Draft.REFERENCES)) as reference, c.each(c.member(reference.item, PATH)) as hop:
        parts = [
            c.member(hop.item, STEP),
            c.member(hop.item, FILTER),
            reference_paths.first(c, c.member(hop.item, ROWS)),
        ]
        for part in [c.member(reference.item, GIVEN), *parts]:
            c.emit(Op.MIX, hashed, hashed, part)
    return never_zero(c, hashed)


def never_zero(c: Compiler, hashed: int) -> int:
    return c.add(c.compute(Op.MODULO, hashed, c.constant(2**62)), 1)


def slot_for(c: Compiler, hashed: int) -> int:
    """The address, in the table of the universe's tasks, that holds this hash or is free for it."""
    position, address = c.copy(hashed), c.new()
    with c.repeat() as probing:
        c.emit(Op.MODULO, position, c.add(position, 1), recall(c, "slots"))
        c.move(address, word_at(c, recall(c, "made"), position))
        c.jump(probing.done, false(c.member(address, 0)))
        c.jump(probing.done, (Op.IF_EQUAL, c.member(address, 0), hashed))
    return address
