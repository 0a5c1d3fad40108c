"""Plants a job's records and messages.

The author's `like` makes records at random. Each is tried and taken back, until there is one that tells each rival
from the solution, and enough others. Those are then made again from their seeds, in a random order.
"""

from __future__ import annotations

from typing import cast

from paracosm.engine.routines.definitions import Fault, Struct, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    checkpoint,
    keep_random,
    mix,
    random_below,
    refuel,
    reject,
    require,
    roll_back,
    seed_random,
    set_message,
    truncate,
)
from paracosm.engine.routines.loops import count_to, switch
from paracosm.engine.routines.world_access import Givens, evaluate, last_row, run, today
from paracosm.engine.setups import end_setup
from paracosm.generators.analysis.job_readings import carriers_of
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, start_draw
from paracosm.generators.routines.jobs.decisions import Result, decide, decide_as_rival, frame_for, result_of
from paracosm.generators.routines.jobs.structs import Briefing, Order, Procedure, Situation, Slip
from paracosm.grammar.program import Job

_TRIES = 400
_TRIES_FOR_A_RECORD = 10
_FAILURES_IN_A_ROW = 30


class _Planting(Struct):
    seed: int
    records: int  # `like` may make several, as it must for a duplicate.
    result: int
    next_draw: int  # It differs if `like` drew more or less often.


class _Rival(Struct):
    procedure: Procedure
    frame: Givens


class _Pool(Struct):
    frame: Givens
    unmet: list[_Rival]  # No record yet tells these from the solution.
    deciding: list[_Planting]
    work: list[_Planting]
    left: list[_Planting]
    forbidden: list[_Planting]


@routine
def plant(job: Job, situation: Situation, briefing: Briefing, order: Order) -> bool:
    """Whether each deciding record drew as it did when it was tried."""
    rivals = [_Rival(each, frame_for(job, situation, each)) for each in briefing.rivals if each.slip == Slip.NONE]
    pool = _Pool(frame_for(job, situation, briefing.procedure), rivals, [], [], [], [])
    key = mix(random_below(2**53), order.attempt)
    _fill(job, briefing, order, pool, key)
    seed_random(key)
    deciding, is_faithful = [each.seed for each in pool.deciding], True
    chosen = _choose(pool, order, briefing.most)
    keep_random(chosen, len(chosen))
    for planting in chosen:
        start_draw(planting.seed)
        evaluate(job.like, pool.frame)
        if random_below(2**53) != planting.next_draw and planting.seed in deciding:
            is_faithful = False
    for message in briefing.messages:
        refuel()
        for carrier in switch(message.carrier, carriers_of(analysis.program)):
            run(carrier.post, situation.authors[message.author], today() - message.age, message.title, message.body)
    end_setup()
    return is_faithful


@inline
def _fill(job: Job, briefing: Briefing, order: Order, pool: _Pool, key: int) -> None:
    failures = 0
    for attempt in count_to(_TRIES + _TRIES_FOR_A_RECORD * order.records):
        if not pool.unmet and len(pool.work) >= order.work and len(pool.left) >= order.records - order.work:
            return
        before = checkpoint()
        try:
            _try_record(job, briefing, order, pool, mix(key, attempt))
        except Fault as fault:
            failures += 1
            if failures == _FAILURES_IN_A_ROW:
                raise fault
        else:
            failures = 0
            roll_back(before)
    require(len(pool.work) >= order.work, Reject.NO_WORK)
    if pool.unmet:
        set_message(pool.unmet[0].procedure.name)
        reject(Reject.NO_DECIDING_ROW)
    require(len(pool.left) >= order.records - order.work, Reject.NO_REST)


@routine
def _try_record(job: Job, briefing: Briefing, order: Order, pool: _Pool, seed: int) -> None:
    start_draw(seed)
    count = last_row(job.entity)
    row: Value = evaluate(job.like, pool.frame)
    next_draw = random_below(2**53)
    end_setup()
    decision = decide(job, pool.frame, briefing.procedure, row)
    planting = _Planting(seed, _records_made(job, pool, count), result_of(job, decision), next_draw)
    if planting.result == Result.FORBIDDEN:
        pool.forbidden.append(planting)
    elif planting.result != Result.FUTILE:
        unmet = [each for each in pool.unmet if not _tells_apart(job, each, decision.effect, row)]
        if len(unmet) < len(pool.unmet):
            pool.unmet = unmet
            pool.deciding.append(planting)
        elif planting.result == Result.WORK:
            pool.work.append(planting)
        elif len(pool.left) < order.records and _is_tempting(job, briefing, pool, row):
            pool.left.append(planting)


@inline
def _records_made(job: Job, pool: _Pool, count: int) -> int:
    """A row that goes with a record may be of its entity and yet outside `each`, as a borrower's earlier loan is."""
    if last_row(job.entity) - count == 1:
        return 1
    return len(cast(list[int], evaluate(job.records, pool.frame)))


@inline
def _tells_apart(job: Job, rival: _Rival, effect: int, row: int) -> bool:
    decision = decide_as_rival(job, rival.frame, rival.procedure, row)
    return decision.effect != effect and result_of(job, decision) <= Result.WORK


@inline
def _is_tempting(job: Job, briefing: Briefing, pool: _Pool, row: int) -> bool:
    """A record on which the tools would refuse to act needs no decision."""
    return result_of(job, decide_as_rival(job, pool.frame, briefing.careless, row)) == Result.WORK


@inline
def _choose(pool: _Pool, order: Order, most: int) -> list[_Planting]:
    chosen = pool.deciding
    work = len([each for each in chosen if each.result == Result.WORK])
    truncate(pool.work, order.work - work if work < order.work else 0)
    for planting in pool.work:
        chosen.append(planting)
    for planting in pool.forbidden[: order.forbidden]:
        chosen.append(planting)
    records = 0
    for planting in chosen:
        records += planting.records
    # The deciding records may hold more work than was ordered, and acting on every record still mustn't pay.
    work = len([each for each in chosen if each.result == Result.WORK])
    lacking = len([each for each in chosen if each.result != Result.LEFT]) - work // 2 + 1
    lacking -= len([each for each in chosen if each.result == Result.LEFT])
    for planting in pool.left:
        if records + planting.records <= (most if lacking > 0 else order.records):
            records += planting.records
            lacking -= 1
            chosen.append(planting)
    return chosen
