"""Drafts one task: draws its givens, finds and words its references, and works out its solution."""

from __future__ import annotations

from functools import partial

from paracosm.engine.compiler import judging, tools, writer
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.draws import below, pick
from paracosm.engine.kernel.opcodes import Op
from paracosm.generators import roles
from paracosm.generators.drops import Drop
from paracosm.generators.kit import Kit
from paracosm.generators.routines import certificate, knowledge, paths, solving, tracing, walking, wording
from paracosm.generators.routines.desk import Draft, drop, insist, recall, restart, switch, word_at
from paracosm.generators.routines.givens import draw_all
from paracosm.generators.routines.paths import FILTER, GIVEN, PATH, ROWS, STEP
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool, Wording
from paracosm.grammar.types import Entity

_QUESTION = '{"question":"Is there anything else that I need to know?"}'


def draft_task(kit: Kit, intent: Intent, c: Compiler, refusal: int, hops: int, model: int) -> int:
    """A certified draft. With a `model`, one that has its wording and the shape of its references."""
    givens = c.call(kit.routine(draw_all, 0, intent))
    if roles.can_be_refused(intent):
        with c.when(true(refusal)):
            insist(
                c, true(c.call(c.routine(_screening(kit, intent)), *judging.spread(c, intent, givens))), Drop.ALLOWED
            )
            restart(c)
    draft = c.build(givens, recall(c, "users"), *[c.constant(0)] * (len(Draft) - 2))
    chosen, seed = c.new(), below(c, c.constant(2**53))
    with c.block() as settled:
        with c.when(true(model), then=settled):
            c.move(chosen, c.member(model, Draft.WORDING))
            c.move(seed, c.member(model, Draft.SEED))
        with_references = [number for number, ask in enumerate(intent.wordings) if ask.referenced]
        options = [kit.code.table(range(len(intent.wordings))), kit.code.table(with_references)]
        c.move(chosen, pick(c, c.look_up(options, c.flag(true(hops)))))
    c.emit(Op.SET_MEMBER, draft, chosen, Draft.WORDING)
    c.emit(Op.SET_MEMBER, draft, seed, Draft.SEED)
    cases = {
        at: partial(c.call, kit.routine(_word, 3, intent, ask), draft, hops, model)
        for at, ask in enumerate(intent.wordings)
    }
    switch(c, chosen, cases)
    c.emit(Op.SET_MEMBER, draft, hashed := _identity(kit, c, intent, draft), Draft.IDENTITY)
    drop(c, Drop.REPEATED, true(c.member(slot_for(c, hashed), 0)), false(recall(c, "is_trial")))
    _solve(kit, c, intent, draft, refusal)
    c.call(kit.routine(certificate.certify, 2, intent), draft, refusal)
    return draft


def _screening(kit: Kit, intent: Intent) -> Function:
    """Runs `solve` up to its first write, and gives whether a policy forbids that. Most draws end here."""

    def judge(tool: Tool, c: Compiler, *arguments: int) -> int:
        c.give(forbidden := tools.forbidden_by(c, tool, list(arguments)))
        return forbidden

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes:
            return tracing.native(node, partial(judge, node.tool), *node.arguments)
        return tree.Return(node.span, tree.Constant(node.span, types.INT, 0)) if isinstance(node, tree.Return) else node

    return tracing.variant(kit, "screening", intent.solve, change)


def _word(kit: Kit, intent: Intent, ask: Wording, c: Compiler, draft: int, hops: int, model: int) -> None:
    givens, references = c.member(draft, Draft.GIVENS), c.list_of()
    arguments, found = judging.spread(c, intent, givens), []
    shares = c.list_of(*[c.constant(0)] * len(ask.referenced))
    with c.count(hops):
        at = below(c, c.length(shares))
        c.emit(Op.SET_ITEM, c.add(c.compute(Op.ITEM, shares, at), 1), shares, at)
    for at, position in enumerate(ask.referenced):
        type_ = intent.givens[position].variable.type
        entity = types.innermost(type_)
        assert isinstance(entity, Entity)
        share, pattern = c.compute(Op.ITEM, shares, c.constant(at)), c.variable(0)
        with c.when(true(model)):
            c.move(pattern, c.member(c.compute(Op.ITEM, c.member(model, Draft.REFERENCES), c.constant(at)), PATH))
            c.move(share, paths.hops_in(kit, c, pattern))
        target = c.constant(kit.steps.number_of(entity)), paths.as_rows(c, arguments[position], type_)
        found.append(c.call(kit.routine(walking.find_path, 4), *target, share, pattern))
        c.emit(Op.APPEND, references, c.build(c.constant(position), found[-1]))
    # Phrases are picked by the draft's own seed, so that a twin picks the same ones.
    c.set("random", c.compute(Op.MIX, c.member(draft, Draft.SEED), c.constant(1)))
    phrases = [c.call(kit.routine(wording.phrase, 1), path) for path in found]
    c.emit(Op.SET_MEMBER, draft, references, Draft.REFERENCES)
    c.emit(Op.SET_MEMBER, draft, c.invoke(ask.function, [*arguments, *phrases]), Draft.PROMPT)
    c.emit(Op.SET_MEMBER, draft, wording.withheld(c, intent, ask, givens, vary=True), Draft.WITHHELD)


def _solve(kit: Kit, c: Compiler, intent: Intent, draft: int, refusal: int) -> None:
    givens = c.member(draft, Draft.GIVENS)
    tracing.begin(c, may_look_up=True)
    knowledge.see(kit, c, c.member(draft, Draft.USERS), kit.users)
    with c.each(c.member(draft, Draft.REFERENCES)) as loop:
        c.call(kit.routine(paths.inquire, 1), c.member(loop.item, PATH))
    with c.when((Op.IF_SAME_TEXT, c.member(draft, Draft.WITHHELD), c.text(""), 0)):
        c.emit(Op.APPEND, recall(c, "calls"), c.build(c.constant(kit.ask_user), c.text(_QUESTION)))
    solving.inquire_solve(kit, c, intent, draft)
    with c.block() as end:
        with c.when(true(refusal), then=end):
            drop(c, Drop.PARTLY_FORBIDDEN, true(recall(c, "writes")))
        drop(c, Drop.FORBIDDEN, true(c.length(recall(c, "declined"))))
        if intent.answer:
            c.call(c.routine(tracing.inquiring(kit, intent.answer)), *judging.spread(c, intent, givens))
    c.emit(Op.SET_MEMBER, draft, recall(c, "calls"), Draft.CALLS)


def _identity(kit: Kit, c: Compiler, intent: Intent, draft: int) -> int:
    """A hash of the intent, the givens and the paths, which is never 0. Wording is left out."""
    with c.writing() as givens:
        writer.put_json(c, c.member(draft, Draft.GIVENS), judging.givens_type(intent), numbered=True)
    hashed = c.compute(Op.MIX, knowledge.digest(c, givens), c.constant(kit.intents.index(intent)))
    with c.each(c.member(draft, Draft.REFERENCES)) as reference, c.each(c.member(reference.item, PATH)) as hop:
        parts = [c.member(hop.item, STEP), c.member(hop.item, FILTER), paths.first(c, c.member(hop.item, ROWS))]
        for part in [c.member(reference.item, GIVEN), *parts]:
            c.emit(Op.MIX, hashed, hashed, part)
    return c.add(c.compute(Op.MODULO, hashed, c.constant(2**62)), 1)


def slot_for(c: Compiler, hashed: int) -> int:
    """The address, in the table of the universe's tasks, that holds this hash or is free for it."""
    position, address = c.copy(hashed), c.new()
    with c.repeat() as probing:
        c.emit(Op.MODULO, position, c.add(position, 1), recall(c, "slots"))
        c.move(address, word_at(c, recall(c, "taken"), position))
        c.jump(probing.done, false(c.member(address, 0)))
        c.jump(probing.done, (Op.IF_EQUAL, c.member(address, 0), hashed))
    return address
