"""Draws a procedure's history: the clauses with which it was written, and the amendments since."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from paracosm.generators.analysis.job_readings import reads_elsewhere, reads_prose
from paracosm.generators.jobs.levels import Level
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.rng import Rng
from paracosm.grammar.program import Job, Program


class Rejected(Exception):
    """A draw that gives no task. `subject` is the rival, text or intent that it failed on."""

    def __init__(self, reason: Reject, subject: str = "") -> None:
        self.reason, self.subject = reason, subject


class Change(StrEnum):
    SET = "set"
    ADD = "add"
    DROP = "drop"


class Standing(StrEnum):
    """Whether an amendment counts. Each value names the rival that gets it wrong."""

    VALID = "missed_amendment"
    SUPERSEDED = "superseded"
    NOT_STARTED = "not_started"
    WITHDRAWN = "withdrawn"
    UNAUTHORISED = "unauthorised"
    OUTSIDER = "outsider"


@dataclass(frozen=True)
class Amendment:
    change: Change
    subject: int  # The number of a setting or a clause.
    standing: Standing
    value: int = 0  # Which of a setting's values it gives.


@dataclass(frozen=True)
class Rules:
    """One state of a procedure."""

    clauses: frozenset[int]
    values: tuple[int, ...]  # For each setting.

    def after(self, amendment: Amendment) -> Rules:
        if amendment.change is Change.SET:
            at = amendment.subject
            return replace(self, values=(*self.values[:at], amendment.value, *self.values[at + 1 :]))
        return replace(self, clauses=self.clauses ^ {amendment.subject})

    def without(self, amendment: Amendment) -> Rules:
        return self.after(replace(amendment, value=0))


@dataclass
class History:
    written: Rules
    in_force: Rules
    amendments: list[Amendment] = field(default_factory=list)  # Of two valid ones on a setting, the older is first.


@dataclass(frozen=True)
class ClauseLimits:
    """By number."""

    barred: Collection[int] = ()  # No task has or mentions these.
    one_of: Sequence[int] = ()  # If there are any, one of them is in force.


def clause_counts(program: Program, job: Job, level: Level, limits: ClauseLimits) -> range:
    """How many optional clauses may be in force."""
    fixed = sum(bool(clause.condition) and not clause.is_optional for clause in job.clauses)
    most = min(level.clauses[1] - fixed, len(_optional(program, job, level, limits)))
    return range(max(level.clauses[0] - fixed, 0), most + 1)


def _optional(program: Program, job: Job, level: Level, limits: ClauseLimits) -> list[int]:
    usable = [at for at, clause in enumerate(job.clauses) if clause.is_optional and at not in limits.barred]
    return [at for at in usable if level.has_prose or not reads_prose(program, job.clauses[at])]


def draw_history(
    program: Program, job: Job, level: Level, limits: ClauseLimits, values: list[int], has_outsiders: bool, rng: Rng
) -> History:
    """`values` says how many different values each setting has been given."""
    counts, optional = clause_counts(program, job, level, limits), rng.shuffled(_optional(program, job, level, limits))
    if not counts:
        raise Rejected(Reject.NO_PROCEDURE)
    wanted = [
        [at for at in optional if at in limits.one_of],
        [at for at in optional if reads_prose(program, job.clauses[at])],
        [at for at in optional if level.amendments[1] and reads_elsewhere(job, job.clauses[at])],
    ]
    optional = [*dict.fromkeys([*(group[0] for group in wanted if group), *optional])]
    clauses = {*optional[: rng.one(counts)], *(at for at, clause in enumerate(job.clauses) if not clause.is_optional)}
    if not any(job.clauses[at].intent for at in clauses) or (limits.one_of and clauses.isdisjoint(limits.one_of)):
        raise Rejected(Reject.NO_PROCEDURE)
    rules = Rules(frozenset(clauses), (0,) * len(job.settings))
    amender = _Amender(job, History(rules, rules), optional, values, rng)
    voids = [Standing.NOT_STARTED, Standing.WITHDRAWN, Standing.UNAUTHORISED, *[Standing.OUTSIDER] * has_outsiders]
    for least, standings in (
        (level.amendments[0], [Standing.VALID] * rng.between(*level.amendments)),
        (level.void_amendments[0], rng.shuffled(voids)[: rng.between(*level.void_amendments)]),
    ):
        if sum(map(amender.amend, standings)) < least:
            raise Rejected(Reject.NO_PROCEDURE)
    return amender.history


@dataclass
class _Amender:
    """No two amendments bear on each other, unless they set one value. So the English leaves nothing open."""

    job: Job
    history: History
    optional: list[int]
    values: list[int]
    rng: Rng

    def amend(self, standing: Standing) -> bool:
        options = [*self._of_settings(standing), *self._of_clauses(standing)]
        if not options:
            return False
        change = self.rng.one(sorted({each.change for each in options}))
        amendment, history = self.rng.one([each for each in options if each.change is change]), self.history
        if standing is Standing.VALID and change is Change.SET:
            history.in_force = history.in_force.after(amendment)
            history.amendments = [
                replace(each, standing=Standing.SUPERSEDED) if self._is_on(each, amendment.subject) else each
                for each in history.amendments
            ]
        elif standing is Standing.VALID:
            history.written = history.written.after(amendment)
        history.amendments.append(amendment)
        return True

    @staticmethod
    def _is_on(amendment: Amendment, setting: int) -> bool:
        return amendment.change is Change.SET and amendment.subject == setting

    def _touched(self) -> set[int]:
        return {each.subject for each in self.history.amendments if each.change is not Change.SET}

    def _of_settings(self, standing: Standing) -> Iterator[Amendment]:
        clauses, touched = self.job.clauses, self._touched()
        used = {at for number in self.history.in_force.clauses for at in clauses[number].settings}
        for at in sorted(used.difference(*(clauses[number].settings for number in touched))):
            value = 1 + sum(self._is_on(each, at) for each in self.history.amendments)
            if self.job.settings[at].amends and value < self.values[at]:
                yield Amendment(Change.SET, at, standing, value)

    def _of_clauses(self, standing: Standing) -> Iterator[Amendment]:
        history, touched = self.history, self._touched()
        amended = {each.subject for each in history.amendments if each.change is Change.SET}
        for at in self.optional:
            if at not in touched and amended.isdisjoint(self.job.clauses[at].settings):
                is_added = (at in history.in_force.clauses) == (standing is Standing.VALID)
                amendment = Amendment(Change.ADD if is_added else Change.DROP, at, standing)
                written = history.written.after(amendment) if standing is Standing.VALID else history.written
                if self._is_clear(written, [*history.amendments, amendment]):
                    yield amendment

    def _is_clear(self, written: Rules, amendments: list[Amendment]) -> bool:
        """The procedure as written does something, and no two new rules go into one gap."""
        gaps = [place_of(each.subject, written) for each in amendments if each.change is Change.ADD]
        clauses = [self.job.clauses[at] for at in written.clauses]
        is_whole = any(each.intent for each in clauses) and any(each.condition for each in clauses)
        return is_whole and len(set(gaps)) == len(gaps)


def place_of(clause: int, written: Rules) -> int:
    """The number of a clause in the procedure as written; or, if it isn't there, that of the rule after it."""
    return 1 + sum(other < clause for other in written.clauses)
