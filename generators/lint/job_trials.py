"""Tries each job in a few universes, to find which levels it gives, and why a job or a clause gives none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.analysis.job_readings import readings
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.jobs.history import ClauseLimits, Rejected, clause_counts
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS, Level, Source
from paracosm.generators.jobs.maker import Faulted, make_job
from paracosm.generators.lint.cures import CURES_IN_A_JOB
from paracosm.generators.lint.intent_trials import in_sentences, missing_goals
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Job
from paracosm.grammar.types import Entity

_DRAWS = 20
_OUT_OF_REACH = (Reject.NO_PROCEDURE, Reject.NO_CARRIER)


@dataclass
class JobTrials:
    able: dict[int, list[Job]] = field(default_factory=dict)  # By level.
    rejects: dict[int, Counter[Reject]] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)  # None stops generation, though some fail `check`.

    @property
    def explanations(self) -> tuple[str, ...]:
        return in_sentences(self.warnings)


def try_jobs(
    universes: Sequence[Universe],
    jobs: Iterable[Job],
    levels: Collection[int],
    held: HeldOut,
    each_clause: bool = False,
) -> JobTrials:
    """Raises WorldError if a solution misses its own goal, or an argument has no goal to hold it."""
    found = JobTrials({level: [] for level in levels}, {level: Counter() for level in levels})
    problems: list[Diagnostic] = []
    for job in jobs:
        if limits := held.limits(job):
            trial = _Trial(universes, job, held)
            try:
                found.warnings += trial.run(levels, limits, found, each_clause)
            except WorldError as error:
                problems += error.diagnostics
            problems += [each for intent in job.intents for each in missing_goals(intent, trial.runner)]
    if problems:
        raise WorldError(dict.fromkeys(problems))
    return found


@dataclass(frozen=True)
class LevelSurvey:
    level: int
    draws: int
    reasons: Counter[Reject]
    causes: dict[Reject, Diagnostic]


def survey_levels(universes: Sequence[Universe], job: Job) -> Iterator[LevelSurvey]:
    """Unlike a trial, it goes on after a draw that survives."""
    held = HeldOut()
    for level in LEVELS.values():
        trial = _Trial(universes, job, held)
        rejects = [*filter(None, trial.outcomes(level, held.limits(job) or ClauseLimits()))]
        reasons = Counter(each.reason for each in rejects)
        causes = {
            reason: trial.explain(f"level {level.number}", [each for each in rejects if each.reason is reason], True)
            for reason in reasons
        }
        yield LevelSurvey(level.number, _DRAWS, reasons, causes)


class _Trial:
    def __init__(self, universes: Sequence[Universe], job: Job, held: HeldOut) -> None:
        self.universes, self.job, self.held = universes, job, held
        self.runner = Runner(analysis_of(universes[0].world), {}, is_trial=True)
        self.program = self.runner.analysis.program

    def run(
        self, levels: Collection[int], limits: ClauseLimits, found: JobTrials, each_clause: bool
    ) -> Iterator[Diagnostic]:
        """A level for which the job has too few clauses is no fault of its author's."""
        job, failures, unreached = self.job, dict[int, list[Rejected]](), list[Rejected]()
        for level in levels:
            if rejects := self._draw(LEVELS[level], limits):
                found.rejects[level].update(each.reason for each in rejects)
                failures[level] = [each for each in rejects if each.reason not in _OUT_OF_REACH]
                unreached += rejects
            else:
                found.able[level].append(job)
        rejects = [each for own in failures.values() for each in own] or unreached * each_clause
        if len(failures) == len(levels) and rejects:
            yield self.explain(f"`{job.name}` can't be planted", rejects, is_error=True)
        elif each_clause:
            failing = {level: rejects for level, rejects in failures.items() if rejects}
            yield from (self.explain(f"`{job.name}` gives no level {at}", own, False) for at, own in failing.items())
            yield from self._try_clauses()

    def _draw(self, level: Level, limits: ClauseLimits) -> list[Rejected]:
        """Why each draw failed, if all did."""
        rejects = [*takewhile(lambda each: each is not None, self.outcomes(level, limits))]
        return [*filter(None, rejects)] if len(rejects) == _DRAWS else []

    def outcomes(self, level: Level, limits: ClauseLimits) -> Iterator[Rejected | None]:
        for draw in range(_DRAWS):
            universe, seed = self.universes[draw % len(self.universes)], stream_key(level.number, draw) % 2**62
            try:
                make_job(self.runner, universe, self.job, level, self.held, limits, seed)
            except Rejected as rejected:
                yield rejected
            else:
                yield None

    def _try_clauses(self) -> Iterator[Diagnostic]:
        """Each optional clause is tried in the simplest procedure that can have it, with room for its records."""
        fixed = sum(bool(clause.condition) and not clause.is_optional for clause in self.job.clauses)
        level = replace(LEVELS[4], source=Source.PROMPT, absent_clauses=0, amendments=(0, 0), void_amendments=(0, 0))
        level = replace(level, clauses=(fixed + 1, fixed + 2), has_groups=True)
        for at, clause in enumerate(self.job.clauses):
            limits = ClauseLimits(one_of=[at])
            if clause.is_optional and clause_counts(self.program, self.job, level, limits):  # noqa: SIM102
                if rejects := self._draw(level, limits):
                    yield self.explain(f"`{self.job.name}` gives no task with `{clause.name}`", rejects, is_error=True)

    def explain(self, what: str, rejects: list[Rejected], is_error: bool) -> Diagnostic:
        common = Counter((each.reason, each.subject) for each in rejects).most_common(1)[0][0]
        found = self._cause(what, next(each for each in rejects if (each.reason, each.subject) == common))
        return found if is_error else replace(found, severity="warning")

    def _cause(self, what: str, rejected: Rejected) -> Diagnostic:
        reason, span = rejected.reason, self.job.span
        if isinstance(rejected, Faulted):
            return rejected.failure.diagnostic(what, span)
        if reason is Reject.NO_DECIDING_ROW:
            return self._undecided(what, rejected.subject)
        if reason is Reject.UNTOLD_TEXT:
            message = f'{what}: a clause or its intent uses the text "{rejected.subject}", which the agent isn\'t told'
            return Diagnostic(message, span, CURES_IN_A_JOB[reason])
        if reason is Reject.LOOSE_ARGUMENT:
            intent, tool, position = list(self.runner.analysis.arguments)[int(self.runner.tallies[:, 1].argmax())]
            message = f"{what}: no goal of `{intent.name}` notices a wrong `{tool.parameters[position].name}`"
            return Diagnostic(message, intent.span, "add a goal that holds it, or `free Entity.field` if any will do")
        if reason is Reject.HIDDEN_FACT and self.runner.unshown.any():
            fact = list(self.runner.analysis.facts)[int(self.runner.unshown.argmax())]
            if isinstance(fact, Entity):
                fix = "add a tool that finds one by its key or lists them all, or decide by another fact"
                return Diagnostic(f"{what}: no look-up shows which rows {fact} has, which it rests on", span, fix)
            fix = "show it in a tool that takes the row, or decide by another fact"
            return Diagnostic(f"{what}: no look-up shows {fact}, which it rests on", span, fix)
        return Diagnostic(f"{what}: {reason.text}", span, CURES_IN_A_JOB[reason])

    def _undecided(self, what: str, rival: str) -> Diagnostic:
        slip, name, number = [*rival.split(":"), "", ""][:3]
        clause = next((each for each in self.job.clauses if each.name == name), None)
        setting = next((each for each in self.job.settings if each.variable.name == name), None)
        if clause and slip == "boundary":
            place = readings(self.program, clause)[int(number or 1)].place
            message = f"{what}: no record lies exactly on the boundary of `{place}`, where that decides it"
            return Diagnostic(message, clause.span, "have `like` often draw that very value")
        if clause and slip == "look_alike":
            message = f"{what}: no record has just a look-alike of what `{name}` reads"
            return Diagnostic(message, clause.span, "have `like` write `draw_look_alike()` of that bank too")
        if clause:
            fix = "have `like` make records that it applies to, that no rule above takes and none below treats alike"
            return Diagnostic(f"{what}: the clause `{name}` decides nothing", clause.span, fix)
        if setting:
            fix = "have `like` make records that lie between its values"
            return Diagnostic(f"{what}: another value of `{name}` changes nothing", setting.value.span, fix)
        fix = "have `like` make records that need work on every page, and others that need none"
        return Diagnostic(f"{what}: the rival `{rival}` ends where the solution does", self.job.span, fix)
