"""The certificate. It trusts nothing that drew the task: it starts from what a dataset stores, and replays it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from paracosm.engine.compiler import json_writer, row_access, scorer, shared_writes, tool_calls, values
from paracosm.engine.compiler.assembler import Test, false, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.vm.opcodes import Match, Op
from paracosm.engine.vm.structs import Status
from paracosm.generators import question_forms
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.visibility import fields_behind
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import instrument, look_alikes, observations, reference_paths, ties, tightness
from paracosm.generators.routines.context import Draft, drop, insist, recall, remember, restart, switch
from paracosm.generators.routines.givens import if_satisfied
from paracosm.generators.routines.reference_paths import GIVEN, PATH
from paracosm.generators.routines.solver import inquire_solve, reads_directly
from paracosm.generators.routines.tightness import ARGUMENTS, TOOL
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool
from paracosm.grammar.types import BOOL, DATE, Entity


def certify(analysis: WorldAnalysis, intent: Intent, c: Compiler, draft: int, refusal: int) -> None:
    """Drops the draft, or fills in the arguments of its `finish`."""
    givens = c.member(draft, Draft.GIVENS)
    remember(c, "users", c.member(draft, Draft.USERS))
    c.set("random", c.member(draft, Draft.SEED))
    restart(c)
    tell(analysis, c, c.member(draft, Draft.PROMPT), recall(c, "said"), recall(c, "lent"))
    hops = _check_references(analysis, c, intent, draft)
    ties.check_givens(analysis, c, intent, givens)
    c.call(analysis.routine(look_alikes.check_ambiguity, 2, intent), givens, c.member(draft, Draft.WORDING))

    c.call(analysis.routine(_replay, 2, intent), draft, c.constant(1))
    allowed = c.copy(recall(c, "allowed"))
    with c.block() as end:
        with c.when(true(refusal), then=end):
            _certify_refusal(analysis, c, intent, draft, allowed)
        c.move(allowed, c.call(scorer.footprint(analysis.code, intent), allowed))
        if analysis.takers[intent] and argument_roles.writes(intent):
            with c.when(true(recall(c, "taken"))):
                ledger = c.call(shared_writes.recording(analysis.code, intent), recall(c, "ledger"), recall(c, "floor"))
                remember(c, "ledger_in_use", ledger)
                shared_writes.consult(c, ledger)
        _certify_outcome(analysis, c, intent, draft, allowed, hops)
    c.call(analysis.routine(look_alikes.check_look_alikes, 3, intent), draft, allowed, refusal)


def tell(analysis: WorldAnalysis, c: Compiler, *texts: int) -> None:
    with c.writing() as told:
        for text in texts:
            c.put_value(Op.PUT_TEXT, text)
            c.put("\n")
        json_writer.put_words(c, row_access.about_universe(c, "today"), DATE)
        c.put("\n")
        json_writer.put_words(c, recall(c, "users"), analysis.users)
    remember(c, "told", told)


def _check_references(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int) -> int:
    """Checks 4 and 6 for each reference. Gives their hops in all."""
    arguments, hops = scorer.spread(c, intent, c.member(draft, Draft.GIVENS)), c.variable(0)
    for given in intent.givens:
        with c.block() as satisfied:
            with if_satisfied(c, given, arguments):
                c.jump(satisfied)
            drop(c, Reject.NO_GIVEN)

    def check(position: int, path: int) -> None:
        type_ = intent.givens[position].variable.type
        entity, rows = types.innermost(type_), reference_paths.as_rows(c, arguments[position], type_)
        assert isinstance(entity, Entity)
        c.call(analysis.routine(reference_paths.check, 3), path, c.constant(analysis.hops.number_of(entity)), rows)
        length = reference_paths.hops_in(analysis, c, path)
        c.emit(Op.ADD, hops, hops, length)
        with c.when(true(length)), c.each(rows) as row:
            drop(c, Reject.TARGET_IN_PROMPT, observations.is_told(c, row.item, entity))

    with c.each(c.member(draft, Draft.REFERENCES)) as loop:
        positions = {position for wording in intent.wordings for position in wording.referenced}
        path = c.member(loop.item, PATH)
        switch(c, c.member(loop.item, GIVEN), {position: partial(check, position, path) for position in positions})
    return hops


def _audit(analysis: WorldAnalysis, intent: Intent | None, tool: Tool, c: Compiler, text: int) -> None:
    """Make one call of the solution, once its arguments are known to be within an agent's reach."""
    c.emit(Op.OPEN, text)
    arguments = tool_calls.read_arguments(c, tool)
    for position, parameter in enumerate(tool.parameters):
        role = analysis.roles[intent].of(tool, position) if intent else argument_roles.Role()
        with c.block() as exempt:
            if parameter.default:
                c.jump(exempt, values.equal(c, arguments[position], c.value(parameter.default), parameter.type))
            if not role.free and not role.trusted:
                observations.require_available(c, arguments[position], parameter.type, must_be_told=role.stated)
    instrument.observed_call(analysis, c, tool, arguments)


def _audit_look_up(analysis: WorldAnalysis, c: Compiler, number: int, text: int) -> None:
    """A call that follows a reference or fetches a fact, which no intent makes itself."""
    getters = {getter.tool for each in analysis.visibility.getters.values() for getter in each}
    usable = getters | set(analysis.visibility.look_ups.values())

    def make(tool: Tool) -> int:
        c.call(analysis.routine(_audit, 1, None, tool), text)
        return c.constant(1)

    insist(
        c, true(switch(c, number, {analysis.tools.index(tool): partial(make, tool) for tool in usable})), Reject.REFUSED
    )


def _replay(analysis: WorldAnalysis, intent: Intent, c: Compiler, draft: int, with_writes: int) -> None:
    """Checks 1 and 5. Without writes, it only brings back what the look-ups showed."""
    own = {call.tool for call in argument_roles.calls_in(intent)}
    followed = c.variable(0)

    def follow_references() -> None:
        with c.when(false(followed)), c.each(c.member(draft, Draft.REFERENCES)) as reference:
            c.assign(followed, 1)
            c.call(analysis.routine(reference_paths.inquire, 1), c.member(reference.item, PATH))

    def make(audit: Routine, writes: bool, *arguments: int) -> int:
        with c.block() as end:
            with c.when(true(with_writes), then=end):
                if writes:
                    follow_references()
                c.call(audit, *arguments)
            if not writes:
                c.attempt(audit, *arguments, below=Status.OUT_OF_FUEL)
        return c.constant(1)

    def ask_user() -> int:
        with c.writing() as told:
            c.put_value(Op.PUT_TEXT, recall(c, "told"))
            c.put("\n")
            c.put_value(Op.PUT_TEXT, c.member(draft, Draft.WITHHELD))
        remember(c, "told", told)
        return c.constant(1)

    restart(c)
    instrument.begin(c, may_look_up=False)
    with c.each(c.member(draft, Draft.CALLS)) as loop:
        number, text = c.member(loop.item, TOOL), c.member(loop.item, ARGUMENTS)
        cases = {
            analysis.tools.index(t): partial(make, analysis.routine(_audit, 1, intent, t), t.writes, text) for t in own
        }
        with c.when(false(switch(c, number, {**cases, analysis.ask_user: ask_user}))):
            make(analysis.routine(_audit_look_up, 2), False, number, text)
    follow_references()
    drop(c, Reject.HIDDEN_FACT, true(recall(c, "unknown")))
    drop(c, Reject.BREAKS_POLICY, true(c.length(recall(c, "declined"))))


def _certify_refusal(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int, nothing: int) -> None:
    """The look-ups change nothing, and show that every write of the request is forbidden."""
    if not argument_roles.can_be_refused(intent):
        return drop(c, Reject.ALLOWED)
    givens = c.member(draft, Draft.GIVENS)
    insist(
        c,
        true(c.call(scorer.state_is_right(analysis.code, intent), givens, nothing, c.constant(1))),
        Reject.BREAKS_POLICY,
    )
    inquire_solve(analysis, c, intent, draft)
    insist(c, true(c.length(recall(c, "declined"))), Reject.ALLOWED)
    drop(c, Reject.PARTLY_FORBIDDEN, true(recall(c, "writes")))
    drop(c, Reject.HIDDEN_FACT, true(recall(c, "unknown")))
    c.emit(Op.SET_MEMBER, draft, look_alikes.declined_text(c), Draft.FINISH)


def _certify_outcome(analysis: WorldAnalysis, c: Compiler, intent: Intent, draft: int, allowed: int, hops: int) -> None:
    givens, calls = c.member(draft, Draft.GIVENS), c.member(draft, Draft.CALLS)
    is_right = scorer.state_is_right(analysis.code, intent)
    with c.when(false(c.call(is_right, givens, allowed, c.constant(0)))):
        drop(c, Reject.CLASH, true(recall(c, "taken")))
        remember(c, "culprit", c.constant(analysis.intents.index(intent)))
        remember(c, "missed", c.call(scorer.missed_goals(analysis.code, intent), givens, c.constant(1)))
        c.set("message", c.member(draft, Draft.PROMPT))
        drop(c, Reject.MISSED_GOAL)
    c.emit(Op.SET_MEMBER, draft, _check_answer(analysis, c, intent, givens, hops), Draft.FINISH)
    ties.check_outcome(analysis, c, intent, givens)
    drop(c, Reject.FREE, false(c.length(calls)))
    if argument_roles.writes(intent):
        restart(c)
        drop(c, Reject.FREE, true(c.call(is_right, givens, allowed, c.constant(0))))
        c.call(analysis.routine(tightness.check, 3, intent), givens, calls, allowed)
        if analysis.takers[intent]:
            with c.when(true(recall(c, "taken"))):
                ties.check_choices(analysis, c, intent, givens, allowed)
    if reads_directly(intent):
        c.call(analysis.routine(_replay, 2, intent), draft, c.constant(0))
        inquire_solve(analysis, c, intent, draft)
        drop(c, Reject.HIDDEN_FACT, true(recall(c, "unknown")))


def _check_answer(analysis: WorldAnalysis, c: Compiler, intent: Intent, givens: int, hops: int) -> int:
    """Checks 5 and 6 for the answer. Gives the arguments of `finish`."""
    if intent.answer is None:
        return c.text("{}")
    type_ = intent.answer.returns
    answer = c.call(c.routine(instrument.inquiring(analysis, intent.answer)), *scorer.spread(c, intent, givens))
    element = types.innermost(type_)
    with c.when(true(recall(c, "unknown"))), c.block() as shown:
        # A tool may have worked the answer out from the facts, or picked out its rows, without showing them.
        used = {field for call in argument_roles.calls_in(intent) for field in fields_behind(call.tool.function)}
        with c.block() as hidden:
            if used and not _is_a_stored_field(intent.answer) and fields_behind(intent.answer) <= used:
                if isinstance(element, Entity):
                    observations.unless_seen(c, answer, type_, hidden)
                    c.jump(shown)
                elif types.is_scalar(types.required(type_)):
                    c.jump(shown, observations.was_worked_out(c, answer, type_))
        drop(c, Reject.HIDDEN_FACT)
    if isinstance(element, Entity):
        observations.require_available(c, answer, type_)

    def require_untold(value: int, kind: types.Type) -> None:
        drop(c, Reject.TARGET_IN_PROMPT, observations.is_told(c, value, kind))

    def require_no_comma(value: int, kind: types.Type) -> None:
        with c.writing() as words:
            json_writer.put_words(c, value, kind)
        drop(c, Reject.COMMA, true(c.compute(Op.TEXT_MATCH, words, c.text(","), Match.ANYWHERE)))

    if question_forms.is_generated(intent):
        values.visit(
            c, answer, type_, lambda part: part == types.TEXT or not isinstance(part, types.Basic), require_no_comma
        )
    # A comparison names its candidates, and a yes or no is in no prompt.
    candidates = [g for g in intent.givens if g.variable.type is element and argument_roles.is_drawn(g)]
    if len(candidates) < 2:
        with c.when(*([true(hops)] if isinstance(element, types.Enum) else [])):
            values.visit(c, answer, type_, lambda part: part != BOOL, require_untold)
    with c.writing() as text, c.block() as written:
        with c.block() as nothing:
            for test in _emptiness(c, answer, type_):
                c.jump(nothing, test)
            c.put('{"answer":')
            json_writer.put_json(c, answer, type_)
            c.put("}")
            c.jump(written)
        c.put('{"answer":"none"}')
    return text


def _is_a_stored_field(answer: Function) -> bool:
    """No calculation gives that, other than by chance."""
    (result,) = answer.body
    return (
        isinstance(result, tree.Return) and isinstance(result.value, tree.Get) and result.value.field.kind == "stored"
    )


def _emptiness(c: Compiler, answer: int, type_: types.Type) -> Iterator[Test]:
    if isinstance(type_, types.Optional):
        yield Op.IF_NONE, answer
    if isinstance(types.required(type_), types.Collection):
        yield false(c.length(answer))
