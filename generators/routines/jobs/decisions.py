"""What a procedure makes of one record, and what would come of that."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import cast

from paracosm.engine.routines.definitions import Const, Fault, inline, routine
from paracosm.engine.routines.intrinsics import array_of, checkpoint, hash_of, mix, roll_back
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import Givens, as_json, evaluate
from paracosm.engine.scoring.goals import givens_type, missed_goals, violation
from paracosm.engine.scoring.job_state import carry_out
from paracosm.generators.analysis.argument_roles import calls_in
from paracosm.generators.analysis.job_readings import readings
from paracosm.generators.routines.context import analysis
from paracosm.generators.routines.jobs.structs import LEAVE, Decision, Procedure, Situation, Slip
from paracosm.grammar.program import Intent, Job


class Result(IntEnum):
    LEFT = 0
    WORK = auto()
    FORBIDDEN = auto()
    FUTILE = auto()  # A tool refuses it, it is done already, or only a part of it is forbidden.


@routine
def frame_for(job: Job, situation: Situation, procedure: Procedure) -> Givens:
    """The arguments of the job's functions. The last is the record, which `decide` sets."""
    frames, givens = situation.frames, len(job.givens)
    settings = [frames[procedure.choices[at]][givens + at] for at in range(len(job.settings))]
    return array_of(*[frames[0][at] for at in range(givens)], *settings, 0)


@inline
def set_record(job: Job, frame: Givens, row: int) -> None:
    frame[len(job.like.parameters)] = row


@routine
def _by_clause(job: Job, number: Const[int], frame: Givens, row: int) -> Decision:
    clause = job.clauses[number]
    if not clause.intent or not clause.arguments:
        return Decision(row, number, LEAVE, frame, 0)
    intent, givens = job.intents.index(clause.intent), cast(Givens, evaluate(clause.arguments, frame))
    effect = mix(hash_of(as_json(givens, givens_type(clause.intent), numbered=True)), intent)
    return Decision(row, number, intent, givens, effect)


@routine
def decide(job: Job, frame: Givens, procedure: Procedure, row: int) -> Decision:
    set_record(job, frame, row)
    for number, clause in enumerate(job.clauses):
        for reading in switch(procedure.clauses[number] - 1, readings(analysis.program, clause)):
            if not reading.condition or evaluate(reading.condition, frame):
                return _by_clause(job, number, frame, row)
    if procedure.slip == Slip.EVERY_ROW:
        for number, clause in enumerate(job.clauses):
            if clause.intent and procedure.clauses[number]:
                return _by_clause(job, number, frame, row)
    return left_alone(job, frame, row)


@inline
def left_alone(job: Job, frame: Givens, row: int) -> Decision:
    return Decision(row, len(job.clauses), LEAVE, frame, 0)


@routine
def decide_as_rival(job: Job, frame: Givens, procedure: Procedure, row: int) -> Decision:
    """A wrong procedure may meet a record that it can make nothing of."""
    try:
        decision = decide(job, frame, procedure, row)
    except Fault:
        return left_alone(job, frame, row)
    return decision


def _has_one_write(intent: Intent) -> bool:
    return sum(call.tool.writes for call in calls_in(intent)) == 1


@routine
def result_of(job: Job, decision: Decision) -> int:
    """The state is left as it was."""
    for intent in switch(decision.intent, job.intents):
        before = checkpoint()
        if not missed_goals(intent, decision.givens, False):
            return Result.FUTILE
        try:
            carry_out(job, decision.intent, decision.givens)
        except Fault:
            return Result.FUTILE
        is_forbidden = violation()
        roll_back(before)
        if is_forbidden:
            return Result.FORBIDDEN if _has_one_write(intent) else Result.FUTILE
        return Result.WORK
    return Result.LEFT
