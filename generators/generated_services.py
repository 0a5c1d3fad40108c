"""The names of the services that a run writes itself. Each is also the name of its file."""

from __future__ import annotations

from paracosm.generators.question_forms import SERVICE as QUESTIONS

NOTICES = "generated_notices"  # Carriers, for a world that has none.
JOBS_OF = "generated_jobs_"  # And then the service whose intents they do.
WRITTEN, COMPOSED = "written", "composed"  # The sources of jobs.


def is_generated(service: str) -> bool:
    return service in (QUESTIONS, NOTICES) or service.startswith(JOBS_OF)


def source_of(service: str) -> str:
    """Of this service's jobs."""
    return COMPOSED if service.startswith(JOBS_OF) else WRITTEN
