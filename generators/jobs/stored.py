"""What the machine can work out again about a stored job: its certificate, its facts and its rivals' calls."""

from __future__ import annotations

import json
from typing import Any

from paracosm.engine.task import Call, Rival, Task
from paracosm.generators.routines.jobs import entry_points
from paracosm.generators.routines.runner import Runner


def _calls(text: str) -> list[Call]:
    return [Call(**call) for call in json.loads(text)]


def recertify(task: Task, runner: Runner, with_facts: bool) -> tuple[list[Call] | None, Any]:
    """Its solution as it should be, or None if its plan isn't; and the facts that were needed. Raises Failure."""
    assert task.plan.job
    routine = runner.analysis.routine(entry_points.recertify_job, task.plan.job.job)
    written = runner.run(task.universe, routine, with_facts, source=task.evidence.encode()).decode()
    solution, plan, givens, facts = written.split(entry_points.END)
    is_same = (plan, givens, json.loads(task.evidence)["briefing"]["prompt"]) == (
        task.stored_plan,
        task.givens,
        task.certified_prompt,
    )
    return _calls(solution) if is_same else None, json.loads(facts)


def rivals_of(task: Task, runner: Runner) -> list[Rival]:
    """Raises Failure."""
    assert task.plan.job
    routine = runner.analysis.routine(entry_points.write_rivals, task.plan.job.job)
    parts = runner.run(task.universe, routine, source=task.evidence.encode()).decode().split(entry_points.END)
    calls = dict(zip(parts[::2], parts[1::2], strict=False))
    return [Rival(name, _calls(calls[name])) for name in task.plan.job.rivals]
