"""Keeps jobs to one side of what is held out: services, jobs, clauses, shapes and phrasings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from paracosm.engine.world import stream_key
from paracosm.generators.analysis.job_readings import services_of
from paracosm.generators.jobs.history import ClauseLimits
from paracosm.grammar.program import Carrier, Clause, Job, Program


def name_of(job: Job, clause: Clause) -> str:
    return f"{job.name}.{clause.name}"


def names_in(program: Program) -> list[str]:
    """The jobs and clauses that can be held out."""
    jobs = program.jobs.values()
    return [*program.jobs, *(name_of(job, clause) for job in jobs for clause in job.clauses)]


@dataclass(frozen=True)
class HeldOut:
    names: Sequence[str] = ()
    shapes: int = 0  # In 100, as the phrasings are.
    phrasings: int = 0
    is_wanted: bool = False

    @property
    def signed_phrasings(self) -> int:
        return -self.phrasings if self.is_wanted else self.phrasings

    def _holds_all_of(self, job: Job) -> bool:
        own = {job.name, job.service, *services_of(job), *(intent.name for intent in job.intents)}
        own.update(name_of(job, clause) for clause in job.clauses if not clause.is_optional)
        return not own.isdisjoint(self.names)

    def limits(self, job: Job) -> ClauseLimits | None:
        """None if no task of this job is on the wanted side."""
        held = [at for at, clause in enumerate(job.clauses) if name_of(job, clause) in self.names]
        if not self.is_wanted:
            return None if self._holds_all_of(job) else ClauseLimits(barred=held)
        if self._holds_all_of(job) or self.shapes or self.phrasings:
            return ClauseLimits()
        return ClauseLimits(one_of=held) if held else None

    def allows(self, carrier: Carrier) -> bool:
        return self.is_wanted or carrier.service not in self.names

    def allows_shape(self, job: Job, clauses: Sequence[Clause], shape: str) -> bool:
        is_held = bool(self.shapes) and stream_key(shape) % 100 < self.shapes
        if not self.is_wanted:
            return not is_held
        has_held_part = self._holds_all_of(job) or any(name_of(job, clause) in self.names for clause in clauses)
        return is_held or has_held_part or bool(self.phrasings)
