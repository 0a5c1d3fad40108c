"""A job's certificate. Each record's work is checked alone; then the whole is played both ways round, and each rival.

It trusts nothing that planted the job, and starts from what a dataset stores.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import cast

from paracosm.engine.plan import OUTCOMES, Outcome
from paracosm.engine.routines.definitions import Fault, Rejection, Struct, Value, inline, routine
from paracosm.engine.routines.intrinsics import checkpoint, refuel, reject, require, roll_back, set_message, truncate
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import Givens
from paracosm.engine.scoring import job_state
from paracosm.engine.scoring.goals import footprint, missed_goals, state_is_right, violation
from paracosm.engine.scoring.job_state import Expectation, JobStep
from paracosm.generators.analysis.argument_roles import calls_in
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.checks import ties
from paracosm.generators.routines.checks.tightness import check_tightness
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.jobs.decisions import Result, decide, decide_as_rival, frame_for, result_of
from paracosm.generators.routines.jobs.structs import LEAVE, Briefing, Procedure, Situation, Slip
from paracosm.generators.routines.jobs.walkthrough import Item, Walkthrough, decline, record_writes, walk_through
from paracosm.generators.routines.tracing import observations
from paracosm.grammar import tree
from paracosm.grammar.program import Clause, Intent, Job
from paracosm.grammar.types import TEXT

_DONE, _FORBIDDEN, _SKIPPED = (OUTCOMES.index(each) for each in (Outcome.DONE, Outcome.FORBIDDEN, Outcome.SKIPPED))


class Certified(Struct):
    walk: Walkthrough
    steps: list[JobStep]
    items: list[Item]  # For each step.
    may_decline: list[str]
    rivals: list[str]  # Those that apply.


@routine
def certify_job(job: Job, situation: Situation, briefing: Briefing) -> Certified:
    walk = walk_through(job, situation, briefing, briefing.procedure, False)
    require(briefing.fewest <= len(walk.items) <= briefing.most, Reject.RECORDS)
    _check_texts(job, briefing.procedure)
    certified = Certified(walk, [], [], [], [])
    _list_steps(job, briefing, certified)
    for item in walk.items:
        if item.result == Result.WORK:
            _check_alone(job, item)
    restart()
    try:
        expected = job_state.expectation(job, certified.steps)
    except Fault:
        reject(Reject.ITEMS_CLASH)
    _check_together(job, briefing, certified, expected, False)
    _check_together(job, briefing, certified, expected, True)
    for rival in briefing.rivals:
        if _has_what_it_gets_wrong(rival, walk):
            _check_rival(job, situation, rival, certified, expected)
            certified.rivals.append(rival.name)
    restart()
    return certified


def _texts_in(analysis: WorldAnalysis, clause: Clause) -> list[str]:
    """The written-out texts that an agent must match or pass on, and that no tool's description gives."""
    nodes: list[tree.Node] = [line for each in (clause.condition, clause.arguments) if each for line in each.body]
    described = ""
    for call in calls_in(clause.intent) if clause.intent else ():
        assert clause.intent
        described += " ".join([call.tool.description, *(each.description for each in call.tool.parameters)]).lower()
        nodes += [
            argument
            for position, argument in enumerate(call.arguments)
            if argument is not call.tool.parameters[position].default
            and not analysis.roles[clause.intent].of(call.tool, position).free
        ]
    texts = [str(node.value) for node in tree.walk(*nodes) if isinstance(node, tree.Constant) and node.type == TEXT]
    words = {found[0] for text in texts if (found := re.search(r"\w(.*\w)?", text))}
    return sorted(each for each in words if each.lower() not in described)


@inline
def _check_texts(job: Job, procedure: Procedure) -> None:
    for number, clause in enumerate(job.clauses):
        for text in _texts_in(analysis, clause):
            if procedure.clauses[number] and not observations.is_told(cast(Value, text), TEXT):
                set_message(text)
                reject(Reject.UNTOLD_TEXT)


@inline
def _list_steps(job: Job, briefing: Briefing, certified: Certified) -> None:
    """A record that is left alone is a skipped step: that which a careless agent would take."""
    restart()
    context.declined = certified.may_decline
    for item in certified.walk.items:
        refuel()
        decision, outcome = item.decision, _DONE if item.result == Result.WORK else _FORBIDDEN
        if item.result == Result.LEFT:
            decision, outcome = decide_as_rival(job, certified.walk.frame, briefing.careless, decision.row), _SKIPPED
            result = result_of(job, decision)
            if result == Result.FORBIDDEN:
                decline(job, decision)
                truncate(context.calls, 0)
            if result != Result.WORK:
                continue
        certified.steps.append(JobStep(decision.intent, outcome, decision.givens))
        certified.items.append(item)


@inline
def _check_alone(job: Job, item: Item) -> None:
    restart()
    refuel()
    context.calls = []
    record_writes(job, item.decision)
    for intent in switch(item.decision.intent, job.intents):
        _check_step(intent, item.decision.givens)


@routine
def _check_step(intent: Intent, givens: Givens) -> None:
    """Its writes have just been made."""
    allowed = footprint(intent, [])
    if not state_is_right(intent, givens, allowed, is_refusal=False):
        context.missed = missed_goals(intent, givens, wants_all=True)
        set_message(intent.name)
        reject(Reject.MISSED_GOAL)
    ties.check_outcome(intent, givens)
    check_tightness(intent, givens, context.calls, allowed)
    ties.check_choices(intent, givens, allowed)


@inline
def _in_order(count: int, is_reversed: bool) -> Iterator[int]:
    for number in count_to(count):
        yield count - number if is_reversed else number - 1


@routine
def _check_together(
    job: Job, briefing: Briefing, certified: Certified, expected: Expectation, is_reversed: bool
) -> None:
    """An agent may take the records in any order, and look each up when it comes to it."""
    restart()
    frame = certified.walk.frame
    for at in _in_order(len(certified.steps), is_reversed):
        step, decided = certified.steps[at], certified.items[at].decision
        if step.outcome == _DONE:
            require(decide(job, frame, briefing.procedure, decided.row).effect == decided.effect, Reject.ITEMS_SHIFT)
            require(job_state.missed_by(job, step, expected.steps[at], False), Reject.ITEMS_CLASH)
            try:
                job_state.carry_out(job, step.intent, step.givens)
            except Fault:
                reject(Reject.ITEMS_CLASH)
    require(job_state.is_right(job, certified.steps, expected), Reject.ITEMS_CLASH)
    for item in certified.walk.items:
        if item.result != Result.WORK and not is_reversed:
            refuel()
            decision = decide(job, frame, briefing.procedure, item.decision.row)
            require(decision.effect == item.decision.effect, Reject.ITEMS_SHIFT)
            require(result_of(job, decision) == item.result, Reject.ITEMS_SHIFT)


@inline
def _has_what_it_gets_wrong(rival: Procedure, walk: Walkthrough) -> bool:
    if rival.slip == Slip.FIRST_PAGE:
        return any(item.is_on_a_later_page for item in walk.items)
    return rival.slip != Slip.IGNORED_POLICY or any(item.result == Result.FORBIDDEN for item in walk.items)


@routine
def _check_rival(job: Job, situation: Situation, rival: Procedure, certified: Certified, expected: Expectation) -> None:
    """It must leave a wrong state, so that it scores 0 whatever it then says."""
    restart()
    frame, items = frame_for(job, situation, rival), certified.walk.items
    reached = [item for item in items if rival.slip != Slip.FIRST_PAGE or not item.is_on_a_later_page]
    for decision in [decide_as_rival(job, frame, rival, item.decision.row) for item in reached]:
        refuel()
        if decision.intent != LEAVE and rival.slip != Slip.FALSE_CLAIM:
            before = checkpoint()
            try:
                job_state.carry_out(job, decision.intent, decision.givens)
            except (Fault, Rejection):
                continue
            if violation() and rival.slip != Slip.IGNORED_POLICY:
                roll_back(before)
    if job_state.is_right(job, certified.steps, expected):
        set_message(rival.name)
        reject(Reject.NO_DECIDING_ROW)
    if rival.slip == Slip.EVERY_ROW:
        work = len([item for item in items if item.result == Result.WORK])
        forbidden = len([item for item in items if item.result == Result.FORBIDDEN])
        earned = work + forbidden - job_state.verdict(job, certified.steps, expected).wrong_rows
        require(work > 1 and earned < work // 2, Reject.CARELESS_PAYS)
