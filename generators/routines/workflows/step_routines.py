"""The routines that a workflow needs of each intent, output and condition. The tables hold their addresses."""

from __future__ import annotations

from paracosm.engine.compiler.table_layout import Note
from paracosm.engine.routines.definitions import Const, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import has_words, is_rejection, mix, note, reject, require, write, writing
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import (
    Givens,
    as_words,
    call_as_agent,
    equal,
    evaluate,
    is_none,
    last_row,
    parts,
    read,
    run,
)
from paracosm.engine.scoring.goals import missed_goals, violation
from paracosm.engine.setups import drop_setup
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.step_interfaces import Offer
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks.references import check_path
from paracosm.generators.routines.checks.tightness import scored_tools
from paracosm.generators.routines.context import (
    Context,
    analysis,
    context,
    enter,
    restart,
    start_draw,
    stop_if_author_erred,
)
from paracosm.generators.routines.paths import last_row_of, target_of
from paracosm.generators.routines.quota_loop import draw_task
from paracosm.generators.routines.sampling.candidate import plan_solution
from paracosm.generators.routines.sampling.givens import spread
from paracosm.generators.routines.sampling.prompts import as_text
from paracosm.generators.routines.sampling.verdicts import screening
from paracosm.generators.routines.structs import Candidate, Path, SolutionCall
from paracosm.generators.routines.tracing import instrument, observations
from paracosm.generators.routines.voice.holes import spoken
from paracosm.generators.routines.workflows.structs import StepState
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent, Phrasing
from paracosm.grammar.types import Entity, Type

_DRAWS_FOR_A_YIELD = 8


@routine
def send(intent: Intent, calls: list[SolutionCall]) -> str:
    """Make those of a step's calls that bear on the score, as an agent does. Gives their results."""
    with writing() as results:
        for call in calls:
            for tool in switch(call.tool, scored_tools(analysis, intent)):
                try:
                    call_as_agent(tool, call.arguments)
                except Fault:
                    reject(Reject.CLASH)
                write("\n")
    return results


@routine
def plan(intent: Intent, candidate: Candidate, is_forbidden: bool) -> None:
    plan_solution(intent, candidate, is_forbidden)


@routine
def fits(intent: Intent, position: Const[int], value: Value) -> bool:
    """For a condition that rests on no other given."""
    condition = intent.givens[position].condition
    assert condition
    return bool(run(condition, *[value if at == position else 0 for at in range(len(intent.givens))]))


@routine
def check_conditions(intent: Intent, givens: Givens) -> None:
    for given in intent.givens:
        require(not given.condition or evaluate(given.condition, givens), Reject.NO_GIVEN)


@routine
def play(intent: Intent, givens: Givens) -> bool:
    """Run `solve` as if nothing were forbidden. Gives whether something was."""
    evaluate(intent.solve, givens)
    was_forbidden = bool(violation())
    note(Note.VIOLATED, 0, 0)
    return was_forbidden


@inline
def check_path_again(path: Path) -> None:
    """It still leads to the rows that it led to."""
    last = path[-1]
    check_path(path, target_of(last.hop), last.rows)


@routine
def _check_references_again(step: StepState) -> None:
    for reference in step.candidate.references:
        # A path that starts at a row which an earlier step makes can't be followed before that.
        if reference.given != step.position or step.start <= last_row_of(target_of(reference.path[0].hop)):
            check_path_again(reference.path)


def _is_row(type_: Type) -> bool:
    return isinstance(type_, Entity)


@routine
def check_meaning(intent: Intent, step: StepState) -> None:
    """A step means, in the present state, what it meant when it was drawn, and is still to be done."""
    givens = step.candidate.givens
    for position, given in enumerate(intent.givens):
        type_ = given.variable.type
        if given.value or step.position != position or step.path is None or len(step.path) != 1:
            for row, entity in parts(givens[position], type_, _is_row):
                assert isinstance(entity, Entity)
                require(row <= last_row(entity), Reject.SHIFTS)
        if given.value and not argument_roles.is_drawn(given):
            require(equal(evaluate(given.value, givens), givens[position], type_), Reject.SHIFTS)
    _check_references_again(step)
    if argument_roles.writes(intent):
        require(missed_goals(intent, givens, wants_all=False), Reject.FREE)
    if argument_roles.can_be_refused(intent):
        try:
            forbidden_by = evaluate(screening(analysis, intent), givens)
        except Fault:
            return
        require(bool(forbidden_by) == step.is_forbidden, Reject.SHIFTS)


@routine
def output_value(offer: Offer, givens: Givens) -> Value:
    if offer.position is not None:
        return givens[offer.position]
    value = evaluate(offer.intent.yields[offer.name].function, givens)
    require(not is_none(value), Reject.NO_GIVEN)
    return value


@routine
def say(intent: Intent, phrasing: Phrasing, candidate: Candidate) -> str:
    referenced = intent.wordings[phrasing.base].referenced
    phrases = [candidate.phrases[referenced.index(position)] for position in phrasing.wording.referenced]
    return as_text(
        run(spoken(analysis, intent, phrasing.wording.function), *spread(intent, candidate.givens), *phrases)
    )


@routine
def words(type_: Type, value: Value) -> str:
    return as_words(value, type_)


@routine
def tested_value(field: Field | None, start: Value) -> Value:
    return read(start, field) if field else start


@routine
def look_up_tested(field: Field | None, start: Value) -> list[SolutionCall]:
    """The calls that show what a condition tests. A yielded value has been shown already."""
    instrument.begin(may_look_up=True)
    if field:
        restart()
        observations.see(types.required(field.entity), start)
        instrument.learn(field, start)
        require(not context.needs_unknown, Reject.HIDDEN_FACT)
    return context.calls


@routine
def _require_shown(offer: Offer) -> None:
    task = draw_task(offer.intent, False, 0, None)
    restart()
    results = send(offer.intent, task.calls)
    require(has_words(results, words(offer.type, output_value(offer, task.givens))), Reject.HIDDEN_YIELD)


@routine
def try_yield(offer: Offer, state: Context) -> None:
    """Fails if the writes' results hide this yield on most draws. A small number may be there by chance."""
    enter(state)
    lead = 0
    for draw in count_to(_DRAWS_FOR_A_YIELD):
        drop_setup()
        start_draw(mix(context.key, draw))
        try:
            _require_shown(offer)
        except (Fault, Rejection) as failure:
            stop_if_author_erred(failure)
            lead -= is_rejection(failure, Reject.HIDDEN_YIELD)
        else:
            lead += 1
    drop_setup()
    require(lead >= 0, Reject.HIDDEN_YIELD)
