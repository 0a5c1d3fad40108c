"""From a row of a table of tasks to a Task."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from paracosm.engine.events.event import read_events
from paracosm.engine.events.mishap import BRANCHES, Mishap, with_mishap
from paracosm.engine.task import Call, Task
from paracosm.engine.universe import Universe
from paracosm.generators import question_forms
from paracosm.generators.analysis.job_readings import services_of
from paracosm.generators.dataset.provenance import Generated
from paracosm.generators.tasks.staging import Staging, stage
from paracosm.generators.tasks.system_prompt import SystemPrompt, ending_for

_AS_STORED = ("id", "kind", "hops", "intent", "shape", "twin", "prompt", "withheld", "givens", "users", "evidence")
_GENERATED = Generated()


@dataclass(frozen=True)
class TaskMaker:
    system_prompt: SystemPrompt
    staging: Staging
    hidden_services: Collection[str] = ()

    def task(self, record: dict[str, Any], universe: Universe, environment: int = 0) -> Task:
        program, intents = universe.world.program, record["intent"].split("+")
        solution = stored = [Call(call["name"], call["arguments"]) for call in json.loads(record["solution"])]
        events = read_events(record.get("events", ""))
        if mishap := next((Mishap.of(event) for event in events if event.kind in BRANCHES), None):
            if len(events) > 1:
                raise ValueError("a race or a lost reply should be a task's only event")
            solution = [*stored[: mishap.position], *mishap.rest]
        used = {program.tools[call.name].service for call in solution if call.name in program.tools}
        job = program.jobs.get(record["intent"])
        used.update(services_of(job) if job else (program.intents[name].service for name in intents))
        records = json.loads(record["plan"])["records"] if job else 0
        task = Task(
            **{name: record[name] for name in _AS_STORED},
            services=[name for name in universe.world.services if name in used and name != question_forms.SERVICE],
            system=self.system_prompt.render(
                ending_for(record["kind"], record["intent"], record["plan"]), universe, record["user"]
            ),
            solution=solution,
            graph=json.loads(record["graph"]) if record["graph"] else None,
            max_calls=self.system_prompt.max_calls(len(solution), records),
            max_refusals=self.system_prompt.max_refusals,
            universe=universe.with_setup(record["setup"]),
            original_prompt=record.get("original_prompt", ""),
            level=record["level"] or None,
            stored_plan=record["plan"],
            environment=environment,
            simulated=record["simulated"],
            provenance=_GENERATED,
            events=[] if mishap else events,
        )
        if mishap:
            task = with_mishap(task, events[0], stored)
        return stage(task, self.staging, self.system_prompt, record["user"], self.hidden_services)
