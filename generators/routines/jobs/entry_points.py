"""The ways into a job's routines from Python. Each writes its texts with a NUL after each."""

from __future__ import annotations

from typing import cast

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.plan import OUTCOMES
from paracosm.engine.routines.definitions import Array, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import brackets, is_rejection, refuel, require, seed_random, write
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import evaluate, last_row, read_json, write_json, write_words
from paracosm.engine.scoring.goals import givens_type
from paracosm.engine.setups import drop_setup, write_setup, written_by
from paracosm.generators.analysis.job_readings import carriers_of
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import recheck, records
from paracosm.generators.routines.context import Context, analysis, clear_episode, context, enter
from paracosm.generators.routines.jobs.certificate import Certified, certify_job
from paracosm.generators.routines.jobs.decisions import frame_for
from paracosm.generators.routines.jobs.planting import plant
from paracosm.generators.routines.jobs.situation import draw_situation
from paracosm.generators.routines.jobs.structs import BRIEFING, ORDER, Briefing, Order, Situation, situation_type
from paracosm.generators.routines.jobs.walkthrough import walk_through, without_repeats, write_list
from paracosm.grammar import types
from paracosm.grammar.program import Job, Program
from paracosm.grammar.types import INT, TEXT, Entity

END = "\0"
CERTIFIED = ("solution", "plan", "givens")
MADE = ("setup", "situation", "user", "users", *CERTIFIED)
_SIGNS_OF_UNPLANTED_ROWS = (Reject.RECORDS, Reject.REFUSED, Reject.ITEMS_SHIFT, Reject.ITEMS_CLASH)
_FACTS = types.List(types.Struct((INT, INT)))


def _planted_entities(program: Program, job: Job) -> tuple[Entity, ...]:
    posts = [carrier.post for carrier in carriers_of(program)]
    return written_by(job.like, *posts, *(given.value for given in job.givens if given.value))


@routine
def make_job(job: Job, state: Context, seed: int, held_phrasings: int) -> None:
    """Reads an order and a briefing, and writes MADE."""
    enter(state)
    order = cast(Order, read_json(ORDER))
    briefing = cast(Briefing, read_json(BRIEFING))
    rows_beneath = last_row(job.entity)
    situation = draw_situation(job, seed, held_phrasings)
    is_faithful = plant(job, situation, briefing, order)
    write_setup(_planted_entities(analysis.program, job))
    write(END)
    write_json(cast(Array[Value], situation), situation_type(analysis, job), numbered=True)
    write(END)
    write_words(situation.users, analysis.users)
    write(END)
    write_json(situation.users, analysis.users, numbered=True)
    write(END)
    try:
        _certify_and_write(job, situation, briefing)
    except (Fault, Rejection) as failure:
        require(is_faithful or not is_rejection(failure, Reject.NO_DECIDING_ROW), Reject.REMADE)
        if any(is_rejection(failure, reason) for reason in _SIGNS_OF_UNPLANTED_ROWS):
            refuel()
            for row in cast(list[int], evaluate(job.records, frame_for(job, situation, briefing.procedure))):
                require(row > rows_beneath, Reject.UNPLANTED)
        raise failure
    drop_setup()


@routine
def recertify_job(job: Job, state: Context, with_facts: bool) -> None:
    """Reads a task's evidence, and writes CERTIFIED and then the facts that were needed."""
    facts = recheck.begin(state, with_facts)
    evidence = _read_evidence(job)
    _certify_and_write(job, cast(Situation, evidence[0]), cast(Briefing, evidence[1]))
    write_json(facts, _FACTS)
    clear_episode()


@routine
def write_rivals(job: Job, state: Context) -> None:
    """Reads a task's evidence, and writes the name and the calls of each rival."""
    enter(state)
    context.facts = None
    evidence = _read_evidence(job)
    situation, briefing = cast(Situation, evidence[0]), cast(Briefing, evidence[1])
    for rival in briefing.rivals:
        walk = walk_through(job, situation, briefing, rival, True)
        write(f"{rival.name}{END}")
        records.write_solution(walk.calls, walk.finish)
        write(END)
    clear_episode()


@inline
def _read_evidence(job: Job) -> Array[Value]:
    return read_json(types.Struct((situation_type(analysis, job), BRIEFING), ("situation", "briefing")))


@routine
def _certify_and_write(job: Job, situation: Situation, briefing: Briefing) -> None:
    seed_random(len(briefing.prompt))  # For the near misses, which `verify` must draw alike.
    certified = certify_job(job, situation, briefing)
    records.write_solution(certified.walk.calls, certified.walk.finish)
    write(END)
    _write_plan(job, briefing, certified)
    write(END)
    for number, step in enumerate(certified.steps, 1):
        write("\n" if number > 1 else "")
        for intent in switch(step.intent, job.intents):
            write_json(step.givens, givens_type(intent), numbered=True)
    write(END)


@inline
def _write_plan(job: Job, briefing: Briefing, certified: Certified) -> None:
    intents, outcomes = [quoted(each.name) for each in job.intents], [quoted(each.value) for each in OUTCOMES]
    write(f'{{"records":{len(certified.walk.items)},"steps":')
    with brackets("[]"):
        for number, step in enumerate(certified.steps, 1):
            item = certified.items[number - 1]
            write(f'{{"intent":{intents[step.intent]},"outcome":{outcomes[step.outcome]},"row":')
            write_json(item.decision.row, job.entity)
            write(f',"calls":[{item.first_call},{item.end_of_calls}]}},')
    write(',"figures":')
    with brackets("[]"):
        for number in briefing.figures:
            for figure in switch(number, job.figures):
                write(f"{quoted(figure.name)},")
    write(',"may_decline":')
    write_list(without_repeats(certified.may_decline))
    write(',"rivals":')
    write_json(certified.rivals, types.List(TEXT))
    write("}")
