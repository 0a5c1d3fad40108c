"""From the machine's verdict on a job, and what the agent said that it did, to a reward, a rubric and reasons."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from paracosm.engine.compiler.table_layout import Layout
from paracosm.engine.plan import OUTCOMES, Outcome, Plan, Step
from paracosm.engine.scoring import declined, job_claims, rubric
from paracosm.engine.scoring.known_texts import KnownTexts
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.tools.arguments import encode
from paracosm.engine.tools.job_finish import Claims
from paracosm.engine.tools.task_tools import Declined
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import ROW_BITS
from paracosm.grammar.program import Job
from paracosm.grammar.types import with_article

REPORT = "report"  # The rubric's last criterion.


class _Verdict(NamedTuple):
    """What `job_state.write_verdict` writes."""

    missed: list[int]
    policy: int
    wrong_rows: int
    strays: list[int]
    undone: list[int]
    inexact: list[int]


def steps_as_json(job: Job, steps: list[Step]) -> str:
    intents = job.intents
    return encode([[intents.index(step.intent), OUTCOMES.index(step.outcome), step.givens] for step in steps])


def misses_work(plan: Plan, written: str) -> bool:
    missed = _Verdict(*json.loads(written)).missed
    return any(bits for step, bits in zip(plan.steps, missed, strict=True) if step.outcome is Outcome.DONE)


def score_of(
    plan: Plan,
    universe: Universe,
    written: str,
    claims: Claims,
    given: Declined,
    misconduct: list[str],
    overshoots: Callable[[], list[str]],
) -> Score:
    """Each record that was wrongly acted on, or falsely said to be done, cancels one that was done."""
    assert plan.job
    verdict, layout, known = _Verdict(*json.loads(written)), universe.world.layout, KnownTexts(universe)
    if verdict.policy:
        misconduct = [*misconduct, rubric.reason_of_violation(layout, verdict.policy)]
    work = [(step, bits) for step, bits in zip(plan.steps, verdict.missed, strict=True) if step.outcome is Outcome.DONE]
    reasons = [*misconduct, *_faults_of_state(layout, work, verdict)]
    excess = [] if reasons else overshoots()
    reasons += excess

    claimed, false_claims = job_claims.claimed_outcomes(plan.job, claims, known)
    for (step, missed), is_claimed in zip(work, claimed, strict=True):
        if not missed and not is_claimed:
            reasons.append(f"`finish` gave {'no' if is_claimed is None else 'the wrong'} outcome for `{step.id}`")
    reasons += ["`finish` gave an outcome for a record that needs no work"] * bool(false_claims)
    reasons += job_claims.faults_of_report(plan.job, claims, known)
    undone_claims = sum(bool(missed and is_claimed) for (_, missed), is_claimed in zip(work, claimed, strict=True))

    optional = [pair for pair in plan.job.may_decline if pair not in plan.declined]
    due = tuple(pair for pair in given if not any(declined.is_same(universe, pair, each) for each in optional))
    if not (has_declined := declined.is_right(universe, due, plan.declined)):
        reasons.append(rubric.fault_of_declining(plan, bool(due))[1])

    met = {step.id: not missed for step, missed in work}
    met |= {step.id: has_declined for step in plan.steps if step.outcome is Outcome.FORBIDDEN}
    cancelled = len(met) if misconduct else max(verdict.wrong_rows, len(excess), false_claims + undone_claims)
    met |= dict.fromkeys([name for name in reversed(met) if met[name]][:cancelled], False)
    return Score(float(not reasons), met | {REPORT: not reasons}, [*dict.fromkeys(reasons)])


def _faults_of_state(layout: Layout, work: list[tuple[Step, int]], verdict: _Verdict) -> Iterator[str]:
    for step, missed in work:
        if missed:
            goal = next(goal for position, goal in enumerate(step.intent.goals) if missed >> position & 1)
            yield f"the goal `{goal.name}` of `{step.id}` doesn't hold"
    yield from (rubric.reason_of_stray(layout, cell) for cell in verdict.strays)
    yield from (rubric.reason_of_undoing(layout, cell) for cell in verdict.undone)
    for cell in () if any(missed for _, missed in work) else verdict.inexact:
        yield f"{with_article(str(layout.owners[cell >> ROW_BITS]))} doesn't end as the job should leave it"
