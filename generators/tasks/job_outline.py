"""A stored job as a person would want to read it: the messages of its procedure, and what becomes of each record."""

from __future__ import annotations

import datetime
import json
from dataclasses import dataclass
from typing import Any

from paracosm.engine.plan import Outcome
from paracosm.engine.routines.definitions import Value, routine
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import write_words
from paracosm.engine.task import Task
from paracosm.generators.analysis.job_readings import author_type, carriers_of
from paracosm.generators.routines.jobs.structs import Author
from paracosm.grammar.types import Entity


@dataclass(frozen=True)
class Posted:
    """The procedure, an amendment to it, or talk that changes nothing."""

    place: str
    author: str
    day: str
    title: str
    body: str
    role: str  # Its author's: owner, deputy, colleague or outsider.


@dataclass(frozen=True)
class Decided:
    row: Any
    outcome: str  # The procedure's word for it, or else "left alone" or "declined".


@routine
def _write_name(entity: Entity, row: Value) -> None:
    write_words(row, entity)


def _name(task: Task, author: Any) -> str:
    world = task.universe.world
    if not isinstance(entity := author_type(world.program), Entity):
        return str(author)
    return task.universe.journal().output(world.code, routine_for(world.code, _write_name, entity), author).decode()


def procedure_of(task: Task) -> list[Posted]:
    """Oldest first. There are none if the prompt holds the procedure, or the task is no job."""
    if not task.plan.job:
        return []
    evidence, carriers = json.loads(task.evidence), carriers_of(task.universe.world.program)
    return [
        Posted(
            carriers[message["carrier"]].place,
            _name(task, evidence["situation"]["authors"][message["author"]]),
            str(task.universe.today - datetime.timedelta(message["age"])),
            message["title"],
            message["body"],
            Author(message["author"]).name.lower(),
        )
        for message in evidence["briefing"]["messages"]
    ]


def records_of(task: Task) -> list[Decided]:
    if not task.plan.job:
        return []
    words = iter(outcome for _, outcome in task.plan.job.claims.outcomes)  # In the order of the steps that are done.
    others = {Outcome.SKIPPED: "left alone", Outcome.FORBIDDEN: "declined"}
    return [Decided(step.row, others.get(step.outcome) or next(words)) for step in task.steps]
