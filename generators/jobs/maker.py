"""Makes one job. Python chooses and words its procedure; all that reads or writes the world runs on the machine."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from paracosm.engine.tools.arguments import encode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import Failure, workspace
from paracosm.generators.analysis.job_readings import carriers_of
from paracosm.generators.generated_services import WRITTEN, source_of
from paracosm.generators.jobs import rivals, wording
from paracosm.generators.jobs.history import ClauseLimits, History, Rejected, draw_history
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import Level, Source
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.rng import Rng
from paracosm.generators.routines.jobs import entry_points, situation
from paracosm.generators.routines.jobs.structs import Slip
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Job

_WORK_PERCENT = 35, 55
_PLANTINGS = 4
_WITH_A_SUBJECT = (Reject.REMADE, Reject.NO_DECIDING_ROW, Reject.UNTOLD_TEXT, Reject.MISSED_GOAL)


class Faulted(Rejected):
    """A draw in which the world's own code was refused, or failed."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(Reject.REFUSED if failure.status == Status.REFUSED else Reject.FAULT, failure.message)
        self.failure = failure


def make_job(
    runner: Runner, universe: Universe, job: Job, level: Level, held: HeldOut, limits: ClauseLimits, seed: int
) -> dict[str, str]:
    """The texts of its row in a dataset. Raises Rejected, or WorldError for a bug in the world."""
    program, rng, phrasings = runner.analysis.program, Rng("job", str(seed)), held.signed_phrasings
    carriers = carriers_of(program)
    places = wording.draw_places([at for at, each in enumerate(carriers) if held.allows(each)], level, rng)
    if not places and level.source is not Source.PROMPT:
        raise Rejected(Reject.NO_CARRIER)
    words = wording.Words(*json.loads(_run(runner, universe, job, situation.write_words, seed, phrasings)))
    has_outsiders = any(carriers[at].is_open for at in places)
    history = draw_history(program, job, level, limits, [*map(len, words.settings)], has_outsiders, rng)
    clauses = [job.clauses[at] for at in sorted(history.in_force.clauses)]
    shape = " ".join([job.name, *(clause.name for clause in clauses if clause.is_optional)])
    if not held.allows_shape(job, clauses, shape):
        raise Rejected(Reject.HELD_OUT)

    figures, wrong = _draw_figures(job, level, history, rng), rivals.rivals_of(program, job, level, history, rng)
    writer = wording.Writer(job, level, history, words, carriers, places, figures, universe.today, phrasings, rng)
    prompt = writer.prompt()
    briefing = {
        "prompt": prompt,
        "procedure": rivals.procedure_of(job, history.in_force)._asdict(),
        "careless": rivals.careless(job, history.in_force)._asdict(),
        "rivals": [each._asdict() for each in wrong],
        "messages": [each._asdict() for each in writer.messages()],
        "places": sorted(places) if level.source is Source.SEARCH else places,
        "figures": figures,
        "fewest": level.records[0],
        "most": level.records[1],
    }
    briefed = encode(briefing)
    for attempt in range(1, _PLANTINGS + 1):
        order = _draw_order(level, sum(each.slip is Slip.NONE for each in wrong), rng) | {"attempt": attempt}
        try:
            written = _run(runner, universe, job, entry_points.make_job, seed, phrasings, f"{encode(order)} {briefed}")
            break
        except Rejected as rejected:
            if attempt == _PLANTINGS or not _is_bad_luck(rejected):
                raise
    made = dict(zip(entry_points.MADE, written.split(entry_points.END), strict=False))
    evidence = f'{{"situation":{made.pop("situation")},"briefing":{briefed}}}'
    return made | {"intent": job.name, "prompt": prompt, "shape": shape, "evidence": evidence}


def _is_bad_luck(rejected: Rejected) -> bool:
    """Other records may well do. Which page a record falls on shows only once all are planted."""
    return rejected.reason in (Reject.CARELESS_PAYS, Reject.REMADE) or rejected.subject == Slip.FIRST_PAGE.name.lower()


def _draw_figures(job: Job, level: Level, history: History, rng: Rng) -> list[int]:
    """The procedure as written asks for them, so it must have one of their outcomes."""
    outcomes = {job.clauses[at].outcome for at in history.written.clauses}
    fitting = [at for at, each in enumerate(job.figures) if level.has_groups or not each.is_grouped]
    return sorted(rng.shuffled(at for at in fitting if outcomes & {*job.figures[at].outcomes})[: level.figures])


def _draw_order(level: Level, rivals: int, rng: Rng) -> dict[str, int]:
    """Enough records are left alone that acting on all earns less than doing half of the work."""
    fewest, most = level.records
    records = rng.between(max(fewest, min(rivals + 1, most)), most)
    forbidden = min(rng.between(*level.forbidden), max(0, records - 4) // 2)
    work = min(round(records * rng.between(*_WORK_PERCENT) / 100), (2 * (records - 2 * forbidden) - 2) // 3)
    return {"records": records, "work": max(work, 2), "forbidden": forbidden}


def _run(
    runner: Runner, universe: Universe, job: Job, entry: Callable[..., Any], seed: int, phrasings: int, source: str = ""
) -> str:
    routine = runner.analysis.routine(entry, job)
    try:
        return runner.run(universe, routine, seed, phrasings, source=source.encode()).decode()
    except Failure as failure:
        if failure.status != Status.STOPPED:
            raise Faulted(failure) from None
        reason, space = list(Reject)[failure.detail], workspace()
        subject = space.text(space.machine.message) if reason in _WITH_A_SUBJECT else ""
    if reason is Reject.MISSED_GOAL:
        intent = next(each for each in job.intents if each.name == subject)
        missed = [goal for position, goal in enumerate(intent.goals) if runner.context.missed >> position & 1]
        message, fix = f"in `{job.name}`, the solution of `{subject}` runs, but", "the goal or a tool is wrong"
        if missed and source_of(job.service) == WRITTEN:  # A composed job may put an intent to a use that it lacks.
            raise WorldError(Diagnostic(f"{message} misses its goal `{goal.name}`", goal.span, fix) for goal in missed)
        reason = Reject.BREAKS_POLICY
    raise Rejected(reason, subject)
