"""Runs one task for the page: its certificate, and its solution with each reply."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from paracosm.adapters.report.runs import Run, solved
from paracosm.engine.task import Fact, Task
from paracosm.generators.dataset.reader import ShardReader
from paracosm.generators.dataset.verification import check_task
from paracosm.generators.routines.runner import Runner
from paracosm.generators.tasks.job_outline import Decided, Posted, procedure_of, records_of
from paracosm.grammar.diagnostics import ParacosmError

CHECKS = {
    "solvable": "The solution goes through, and scores 1",
    "not free": "Doing nothing scores 0",
    "tight": "No write can be left out, repeated or changed",
    "unambiguous": "The prompt fits only the rows meant",
    "discoverable": "All that it needs is told, or shown by a tool",
    "no shortcut": "The prompt gives nothing away",
    "discriminating": "Solving a look-alike scores 0",
}
CHECKS_OF_A_JOB = CHECKS | {"rivals": "Each plausible wrong procedure scores 0"}
_UNREADABLE = ParacosmError, LookupError, TypeError, ValueError


@dataclass(frozen=True)
class Certificate:
    """The machine stops at the first check that fails, so then nothing is known of the others."""

    verdict: Literal["passed", "failed", "unchecked"]
    check: str = ""
    problem: str = ""


@dataclass
class Case:
    """Without a `task`, the stored `record` can't be read."""

    index: int
    record: dict[str, Any]
    certificate: Certificate
    task: Task | None = None
    solution: Run | None = None
    facts: list[Fact] = field(default_factory=list)
    procedure: list[Posted] = field(default_factory=list)
    decided: list[Decided] = field(default_factory=list)

    @property
    def links(self) -> list[tuple[str, str]]:
        """For each edge of a workflow, the service that gives and the one that takes."""
        steps = self.task.steps if self.task else []
        return [(steps[step.edge["from"]].intent.service, step.intent.service) for step in steps if step.edge]


def case_of(index: int, record: dict[str, Any], reader: ShardReader, runner: Runner) -> Case:
    try:
        task = reader.task(record)
        solution, certificate = solved(task), _certificate(runner, task if task.undisturbed else task.unstaged)
        facts = task.facts if certificate.verdict == "passed" else []
        return Case(index, record, certificate, task, solution, facts, procedure_of(task), records_of(task))
    except _UNREADABLE as error:
        return Case(index, record, Certificate("failed", "readable", f"{type(error).__name__}: {error}"))


def _certificate(runner: Runner, task: Task) -> Certificate:
    fault = check_task(runner, task)
    if fault is None:
        return Certificate("passed")
    called = {call.name for call in task.solution}
    for tool in task.universe.world.externals.unanswered:
        if tool.name in called:
            return Certificate("unchecked", problem=f"nothing here answers the external tool {tool.name}")
    return Certificate("failed", *fault)
