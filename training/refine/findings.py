"""All that `refine` finds, as plain JSON values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from paracosm.adapters.diagnosis.fault_sites import Site
from paracosm.adapters.diagnosis.first_error import Trace
from paracosm.adapters.diagnosis.job_failures import by_job
from paracosm.adapters.evaluation.replay import Attempt, read_attempts
from paracosm.generators.dataset.reader import Dataset
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.training.refine.fault_localisation import Suspect, find_suspects, verdicts
from paracosm.training.refine.task_stats import tally
from paracosm.training.refine.task_weights import next_weights


def _site(site: Site) -> dict[str, Any]:
    return {"atom": site.atom.name, "kind": site.atom.kind, "place": site.atom.place, "part": site.part}


def _suspect(suspect: Suspect) -> dict[str, Any]:
    return _site(suspect.site) | {
        "mistake": suspect.mistake,
        "tasks": [each.index for each in suspect.hits],
        "exposed": len(suspect.exposed),
        "controls": len(suspect.controls),
        "controls_failed": sum(each.mostly_fails for each in suspect.controls),
        "alternatives": [*map(_site, suspect.alternatives)],
    }


def _failure(trace: Trace, site: Site) -> dict[str, Any]:
    call = None if trace.position is None else trace.position + 1
    where = {"line": trace.line, "call": call, "atom": site.atom.name, "kind": site.atom.kind}
    return where | {"mistake": trace.mistake, "detail": trace.detail} | (asdict(trace.match) if trace.match else {})


def examine(dataset: Dataset, rollouts: Path) -> dict[str, Any]:
    left_out, disagreeing = Counter[str](), []

    def attempts() -> Iterator[Attempt]:
        for attempt in read_attempts(dataset, rollouts, left_out):
            disagreeing.extend([attempt.line] * attempt.disagrees)
            yield attempt

    if not (tallies := tally(attempts())):
        raise ParacosmError(f"{rollouts} holds only rollouts {next(iter(left_out))}")
    suspects = find_suspects(tallies)
    judged = verdicts(tallies, suspects)
    blamed = {(each, suspect.mistake): suspect.site for suspect in reversed(suspects) for each in suspect.exposed}
    tasks = [
        {"index": each.index, "id": each.id, "level": each.level, "verdict": judged[each], "rollouts": each.rollouts}
        | {"group": each.group or None}
        | {"failures": [_failure(t, blamed.get((each, t.mistake), t.sites[0])) for t in each.traces]}
        for each in tallies
    ]
    return {
        "rollouts": sum(each.rollouts for each in tallies),
        "solved": sum(each.solved for each in tallies),
        "left_out": dict(left_out),
        "rescored": disagreeing,
        "suspects": [*map(_suspect, suspects)],
        "jobs": by_job((each.group, each.rollouts, each.traces) for each in tallies if each.level),
        "weights": next_weights(judged, dataset.described.weights),
        "tasks": tasks,
    }
