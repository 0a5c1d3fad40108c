"""What the generator can tell about a task that it made: its atoms, its certificate and the facts that it rests on."""

from __future__ import annotations

import json
from typing import Any

from paracosm.engine.plan import Kind
from paracosm.engine.task import Call, Fact, Rival, Task
from paracosm.engine.tools.arguments import encode
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators import generated_services
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.conversations import stored as stored_conversations
from paracosm.generators.dataset import workflow_verification
from paracosm.generators.events import rivals as event_rivals
from paracosm.generators.jobs import stored as stored_jobs
from paracosm.generators.routines import recheck
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.atoms import Atom
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Intent, Job


def recertify(task: Task, runner: Runner, with_facts: bool = False) -> Any:
    """An unstaged task's hops, its solution as it should be, and the facts that were needed. Raises Failure."""
    if task.plan.job:
        return 0, *stored_jobs.recertify(task, runner, with_facts)
    if task.plan.script:
        return 0, task.solution, stored_conversations.recertify(task, runner, with_facts)
    if (step := task.plan.only_step) is None:
        hops, solution, facts = workflow_verification.recertify(task, task.evidence, runner, with_facts)
        return hops, [Call(**call) for call in solution], facts
    calls = [[call.name, encode(call.arguments)] for call in task.solution[step.calls]]
    source = f"[{step.givens},{task.users},{task.evidence},{encode([task.certified_prompt, task.withheld, calls])[1:]}"
    routine = runner.analysis.routine(recheck.recertify, step.intent)
    reply = runner.run(task.universe, routine, task.plan.kind is Kind.REFUSAL, with_facts, source=source.encode())
    hops, finish, facts = json.loads(reply)
    return hops, [*task.solution[step.calls], Call("finish", finish)], facts


class Generated:
    """The provenance of every task in a dataset or a stream."""

    def atoms(self, task: Task) -> list[Atom]:
        world = task.universe.world
        job = task.plan.job.job if task.plan.job else None
        sources: list[Intent | Job] = [job, *job.intents] if job else [step.intent for step in task.steps]
        own = {world.omittable.get(each) or f"{each.service}/intent/{each.name}" for each in sources}
        others = ("intent", "job") if job else ("intent", "job", "carrier", "phrases")
        used = {job.service, generated_services.NOTICES} if job else set()
        atoms = (a for a in world.atoms if a.service in used or not generated_services.is_generated(a.service))
        shared = {a.name for a in atoms if a.keyword not in others}
        return [atom for atom in world.atoms if atom.name in own or atom.name in shared]

    def rivals(self, task: Task) -> list[Rival]:
        if task.events:
            # A wrong write that gets lost does no harm, so a rival of the plain task may not be wrong in this one.
            plain = task.undisturbed.rivals if task.undisturbed else []
            return event_rivals.rivals_of(task) + [
                each for each in plain if not event_rivals.reward_of(task, each.calls)
            ]
        if task.plan.script:
            return stored_conversations.rivals_of(task)
        try:
            return stored_jobs.rivals_of(task, Runner(analysis_of(task.universe.world), {}))
        except Failure as failure:
            raise ParacosmError(f"the rivals of task {task.id} can't be played: {failure.message}") from None

    def facts(self, task: Task) -> list[Fact]:
        universe, analysis = task.universe, analysis_of(task.universe.world)
        runner, fields, found = Runner(analysis, {}), list(analysis.facts), []
        try:
            for number, row in dict.fromkeys(map(tuple, recertify(task, runner, with_facts=True)[2])):
                field = fields[number]
                if isinstance(field, Field) and row <= universe.count(analysis.code.layout.tables[field.entity]):
                    key, value = json.loads(runner.run(universe, analysis.routine(recheck.show_fact, field), row))
                    found.append(Fact(field.entity.name, key, field.name, value))
        except Failure as failure:
            raise ParacosmError(f"task {task.id} no longer passes its certificate: {failure.message}") from None
        return found
