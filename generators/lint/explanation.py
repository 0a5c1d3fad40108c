"""`paracosm explain`: how one intent's or job's draws fare, and what `check` finds wrong with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from paracosm.engine.plan import Kind, calls_in
from paracosm.engine.universe import Universe
from paracosm.engine.world import DEFAULT_SIZE, World
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.lint import collapse, dropped_draws, intent_trials, job_trials
from paracosm.generators.lint.collapse import Spread
from paracosm.generators.lint.cures import CURES
from paracosm.generators.lint.draw_survey import Survey, most_telling, survey
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import kinds_of
from paracosm.grammar.diagnostics import Diagnostic, ParacosmError, WorldError, did_you_mean
from paracosm.grammar.program import Intent, Job
from paracosm.grammar.solve_shapes import branches

_COMMONEST = 4
_NAMES_LISTED = 20


@dataclass(frozen=True)
class Drop:
    reason: Reject
    draws: int
    cure: str
    example: Diagnostic | None  # One such draw, traced.


@dataclass(frozen=True)
class Variety:
    """Of a given, the branches or the answer, in one universe."""

    name: str
    drawn: int | None  # How many different values.
    kept: int
    commonest: dict[str, float]  # Their shares of the tasks.


@dataclass(frozen=True)
class Sample:
    """The draws for one sort of task."""

    title: str
    draws: int
    survivors: int
    drops: list[Drop]
    varieties: list[Variety] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    samples: list[Sample]
    diagnostics: list[Diagnostic]  # As `check` gives them.

    @property
    def ok(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)


def explain(
    world: World, name: str, universes: Sequence[Universe] | None = None, hops: int = 0, every_reason: bool = False
) -> Explanation:
    program = world.program
    if name not in program.intents and name not in program.jobs:
        raise ParacosmError(_unknown(world, name))
    universes = universes or intent_trials.trial_universes(world, DEFAULT_SIZE)
    if name in program.jobs:
        if hops:
            raise ParacosmError("a job has levels and no hops, so leave --hops out")
        return _explain_job(universes, program.jobs[name])
    intent = program.intents[name]
    try:
        diagnostics = intent_trials.try_intents(universes, [0], [intent]).losses
    except WorldError as error:
        diagnostics = error.diagnostics
    if any(call.tool in world.externals.unanswered for call in calls_in(intent)):
        return Explanation([], diagnostics)
    surveys = [survey(universes, intent, Quota(kind, hops)) for kind in kinds_of(intent)]
    return Explanation([_sample_of(each, every_reason) for each in surveys], diagnostics)


def _unknown(world: World, name: str) -> str:
    program = world.program
    for job in program.jobs.values():
        if any(intent.name == name for intent in job.intents):
            return f"`{name}` gives tasks only as a part of the job `{job.name}`; explain that"
    known = [*program.intents, *program.jobs]
    listed = ", ".join([*known[:_NAMES_LISTED], *["…"] * (len(known) > _NAMES_LISTED)])
    hint = did_you_mean(name, known, f"it has {listed or 'none'}")
    return f"this world has no intent or job `{name}`; {hint}"


def _sample_of(drawn: Survey, every_reason: bool) -> Sample:
    # Most draws are allowed, and that needs no explaining unless all are.
    is_refusal = drawn.quota.kind == Kind.REFUSAL
    unusual = [draw for draw in drawn.draws if not (is_refusal and draw.reason is Reject.ALLOWED)]
    telling, drops = most_telling(unusual or drawn.draws), []
    for reason, count in drawn.reasons.most_common():
        is_traced = every_reason or (telling is not None and telling.reason is reason)
        example = next(draw for draw in drawn.draws if draw.reason is reason)
        cause = dropped_draws.cause(drawn, example) if is_traced else None
        drops.append(Drop(reason, count, cause.fix if cause else CURES[reason], cause))
    return Sample(str(drawn.quota), len(drawn.draws), len(drawn.survivors), drops, [*_varieties(drawn)])


def _varieties(drawn: Survey) -> Iterator[Variety]:
    if not drawn.survivors:
        return
    intent, universe = drawn.intent, drawn.survivors[0].universe
    for position, given in enumerate(intent.givens):
        spread = Spread.of(drawn, partial(collapse.given_at, position))
        yield _variety(given.variable.name, _count_drawn(drawn, spread, universe), spread.kept[universe])
    if branches(intent) and drawn.quota.kind != Kind.REFUSAL:
        spread = Spread.of(drawn, collapse.branch_in)
        yield _variety(
            "(branch)", _count_drawn(drawn, spread, universe), _named_branches(intent, spread.kept[universe])
        )
    answers = Counter[Hashable](each.answer for each in drawn.survivors if each.universe is universe and each.answer)
    if answers:
        yield _variety("(answer)", None, answers)


def _count_drawn(drawn: Survey, spread: Spread, universe: Universe) -> int | None:
    """A refusal is the last of many tries, so the first says nothing of its variety."""
    return None if drawn.quota.kind == Kind.REFUSAL else len(spread.drawn[universe] | spread.kept[universe])


def _named_branches(intent: Intent, taken: Counter[Hashable]) -> Counter[Hashable]:
    return Counter({collapse.name_of_branch(intent, place): count for place, count in taken.items()})


def _variety(name: str, drawn: int | None, kept: Counter[Hashable]) -> Variety:
    shares = {str(value): count / kept.total() for value, count in kept.most_common(_COMMONEST)}
    return Variety(name, drawn, len(kept), shares)


def _explain_job(universes: Sequence[Universe], job: Job) -> Explanation:
    try:
        diagnostics = job_trials.try_jobs(universes, [job], LEVELS, HeldOut(), each_clause=True).warnings
        outcomes = [*job_trials.survey_levels(universes, job)]
    except WorldError as error:
        return Explanation([], error.diagnostics)
    samples = []
    for each in outcomes:
        reasons = each.reasons.most_common()
        drops = [
            Drop(reason, count, each.causes[reason].fix, None if at else each.causes[reason])
            for at, (reason, count) in enumerate(reasons)
        ]
        samples.append(Sample(f"jobs of level {each.level}", each.draws, each.draws - each.reasons.total(), drops))
    return Explanation(samples, diagnostics)
