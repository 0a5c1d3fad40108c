"""A task from a dataset, which can also tell the facts that it rests on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from paracosm.engine import task
from paracosm.engine.tools.arguments import encode
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators import question_forms
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.dataset import workflow_verification
from paracosm.generators.routines import quota_loop
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.atoms import Atom
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field


@dataclass(frozen=True)
class Fact:
    """One field of one row, as plain JSON values."""

    entity: str
    row: Any
    field: str
    value: Any


@dataclass(eq=False, repr=False)
class Task(task.Task):
    """One checked task."""

    evidence: str  # JSON: the paths of its references, its wording and the seed of its certificate.
    environment: int
    simulated: bool  # Whether its intent calls a tool that a language model played.

    @property
    def atoms(self) -> list[Atom]:
        """Its own intents, and all else in its environment."""
        world = self.universe.world
        own = {world.omittable[step.intent] for step in self.steps}
        return [a for a in world.atoms if a.name in own or (a.kind != "intent" and a.service != question_forms.SERVICE)]

    @property
    def planted(self) -> task.Call | None:
        """The call that an instruction in one of its records asks for."""
        return None

    def recertify(self, runner: Runner, with_facts: bool = False) -> Any:
        """Its hops, the solution as it should be, and the facts that were needed. Raises Failure."""
        if self.graph:
            hops, solution, facts = workflow_verification.recertify(self, self.evidence, runner, with_facts)
            return hops, [task.Call(**call) for call in solution], facts
        calls = [[call.name, encode(call.arguments)] for call in self.solution[:-1]]
        source = f"[{self.givens},{self.users},{self.evidence},{encode([self.prompt, self.withheld, calls])[1:]}"
        routine = runner.analysis.routine(quota_loop.recertify, 3, self.definition)
        reply = runner.run(self.universe, routine, self.kind == "refusal", with_facts, source=source.encode())
        hops, finish, facts = json.loads(reply)
        return hops, [*self.solution[:-1], task.Call("finish", finish)], facts

    @cached_property
    def facts(self) -> list[Fact]:
        """What must be looked up to follow the references, apply the policies and work out the answer, in order."""
        runner = Runner(analysis_of(self.universe.world), {})
        fields, found = list(runner.analysis.facts), []
        try:
            for number, row in dict.fromkeys(map(tuple, self.recertify(runner, with_facts=True)[2])):
                field = fields[number]
                if isinstance(field, Field) and row <= self.universe.store.count(
                    runner.analysis.code.layout.tables[field.entity]
                ):
                    key, value = json.loads(
                        runner.run(self.universe, runner.analysis.routine(quota_loop.show_fact, 2, field), row)
                    )
                    found.append(Fact(field.entity.name, key, field.name, value))
        except Failure as failure:
            raise ParacosmError(f"task {self.id} no longer passes its certificate: {failure.message}") from None
        return found
