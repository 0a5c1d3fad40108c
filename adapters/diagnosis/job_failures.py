"""What went wrong in the rollouts of jobs and conversations: the rival that each failure matches, or what differs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from paracosm.adapters.diagnosis.fault_sites import Site
from paracosm.adapters.diagnosis.first_error import Evidence, Trace
from paracosm.adapters.evaluation.replay import Attempt
from paracosm.engine.rival_match import RivalMatch, match_rivals
from paracosm.engine.task import Task
from paracosm.generators.tasks.tool_catalogue import exact_json

_RECORDS_SHOWN = 5


def site_of(task: Task) -> Site:
    """The job, or a conversation's first request."""
    world = task.universe.world
    source = task.plan.job.job if task.plan.job else task.steps[0].intent
    return Site(next(atom for atom in world.atoms if atom.name == world.omittable[source]))


def _listed(rows: list[Any]) -> str:
    shown = ", ".join(row if isinstance(row, str) else exact_json(row) for row in rows[:_RECORDS_SHOWN])
    return shown + f" and {len(rows) - _RECORDS_SHOWN} more" * (len(rows) > _RECORDS_SHOWN)


def _mistake(attempt: Attempt, match: RivalMatch) -> str:
    if match.rivals:
        return f"did as the rival {' or '.join(match.rivals)} does"
    if attempt.episode.truncated:
        return "ran into a cap"
    if not attempt.changes:
        return "changed nothing"
    if not attempt.task.plan.job:
        return "went wrong as no rival does"
    if match.missed or match.needless:
        return "got some records wrong, as no rival does"
    return "did all the work that was due, but got something else wrong"


def trace(attempt: Attempt) -> Trace:
    """Jobs and events are made so that agents go wrong in these ways, so no failure is evidence against the world."""
    match = match_rivals(attempt.episode)
    differing = [(match.missed, "missed"), (match.needless, "wrongly acted on")]
    detail = "; ".join(f"{verb} {_listed(rows)}" for rows, verb in differing if rows) or attempt.score.reasons[0]
    sites = (site_of(attempt.task),)
    return Trace(attempt.line, None, _mistake(attempt, match), detail, Evidence.NONE, frozenset(), sites, match)


def by_job(tasks: Iterable[tuple[str, int, list[Trace]]]) -> dict[str, Any]:
    """Takes each task's atom, its number of rollouts and its failures. One that matches two rivals counts for both."""
    played, failures = Counter[str](), defaultdict[str, list[Trace]](list)
    for atom, rollouts, traces in tasks:
        played[atom] += rollouts
        failures[atom] += traces
    found = {}
    for atom, rollouts in sorted(played.items()):
        matched = [each.match.rivals for each in failures[atom] if each.match]
        found[atom] = {
            "rollouts": rollouts,
            "solved": rollouts - len(matched),
            "rivals": dict(Counter(name for names in matched for name in names).most_common()),
            "unmatched": matched.count([]),
        }
    return found
