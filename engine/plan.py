"""What a task asks for: a plan of steps, each of which is one use of an intent."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from paracosm.engine.conversation.script import Role, Script
from paracosm.engine.tools.arguments import parse
from paracosm.engine.tools.job_finish import Claims, parse_claims
from paracosm.engine.tools.task_tools import Declined, parse_declined
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Intent, Job, Program
from paracosm.grammar.types import Entity

if TYPE_CHECKING:
    from paracosm.engine.task import Task


class Kind(StrEnum):
    ACTION = "action"
    REFUSAL = "refusal"
    QUESTION = "question"
    WORKFLOW = "workflow"
    JOB = "job"
    CONVERSATION = "conversation"


class Outcome(StrEnum):
    """What the agent should make of a step."""

    DONE = "done"
    FORBIDDEN = "forbidden"  # By a policy, so it is declined.
    SKIPPED = "skipped"  # Its condition isn't met, its job leaves the record alone, or the user withdraws it.


OUTCOMES = tuple(Outcome)  # The machine numbers them in this order.
_OUTCOME_OF_ROLE = {Role.DONE: Outcome.DONE, Role.FORBIDDEN: Outcome.FORBIDDEN, Role.WITHDRAWN: Outcome.SKIPPED}
_KINDS = {kind.value: kind for kind in Kind}


@dataclass(eq=False, slots=True)
class Step:
    id: str  # Unique in its plan, and its key in the rubric.
    intent: Intent
    outcome: Outcome
    givens: str  # JSON, with rows by number.
    calls: slice  # Its own, in the solution of the unstaged task.
    edge: dict[str, Any] | None  # That which leads to it, in the task's graph.
    row: Any = None  # In a job, the key of the record that it is for.

    @property
    def writes(self) -> bool:
        return self.outcome is Outcome.DONE and any(call.tool.writes for call in calls_in(self.intent))

    @property
    def takes_a_yield(self) -> bool:
        """Whether one of its givens is an earlier step's yield itself, which an episode may make anew."""
        return bool(self.edge and self.edge["kind"] == "yield" and not self.edge["through"])


@dataclass(eq=False, slots=True)
class JobPlan:
    """What a job asks for besides its steps."""

    job: Job
    records: int  # How many there are to decide.
    claims: Claims  # What `finish` must give.
    figures: list[str]  # The labels of its report.
    may_decline: Declined  # Records that need no work, and whose work a policy would forbid too.
    rivals: list[str]


@dataclass(eq=False, slots=True)
class Plan:
    kind: Kind
    steps: list[Step]
    declined: Declined  # What `finish` must list.
    nothing_to_do: bool = False  # Its request has a condition that isn't met, which `finish` must say.
    job: JobPlan | None = None
    script: Script | None = None  # A conversation's.

    @classmethod
    def read(cls, task: Task, declined: Declined) -> Plan:
        """From the form in which datasets store it. Only a plan of several steps has a graph."""
        program = task.universe.world.program
        if (kind := _KINDS.get(task.kind)) is None:
            raise ParacosmError(f"a task is labelled a {task.kind}, and there is no such kind")
        if kind is Kind.JOB:
            return _plan_of_job(program, task, declined)
        if kind is Kind.CONVERSATION:
            return _plan_of_conversation(program, task)
        if task.graph:
            return cls(kind, _steps_of(program, task.graph, task.givens), declined)
        is_all_forbidden = kind is Kind.REFUSAL and not any(
            call.name in program.tools and program.tools[call.name].writes for call in task.solution
        )
        outcome = Outcome.FORBIDDEN if is_all_forbidden else Outcome.DONE
        step = Step(task.intent, program.intents[task.intent], outcome, task.givens, slice(-1), None)
        return cls(kind, [step], declined, task.solution[-1].arguments.get("nothing_to_do") is True)

    @property
    def is_partly_forbidden(self) -> bool:
        """Whether its one step has calls to make and calls to decline."""
        return self.kind is Kind.REFUSAL and self.steps[0].outcome is Outcome.DONE

    @property
    def only_step(self) -> Step | None:
        return self.steps[0] if len(self.steps) == 1 else None

    @property
    def writes(self) -> bool:
        """Whether carrying it out changes the state."""
        return not self.nothing_to_do and any(step.writes for step in self.steps)

    @property
    def question(self) -> Step | None:
        """The step whose answer `finish` must give."""
        last = self.steps[-1]
        return last if last.intent.answer and last.outcome is Outcome.DONE and not self.script else None


def _steps_of(program: Program, graph: dict[str, Any], givens: str) -> list[Step]:
    edges, steps, start = {edge["to"]: edge for edge in graph["edges"]}, [], 0
    if [*edges] != [*range(1, len(graph["steps"]))] or any(edge["from"] not in range(to) for to, edge in edges.items()):
        raise ParacosmError("a workflow's graph is damaged: each later step must follow from one before it")
    for position, (node, own) in enumerate(zip(graph["steps"], givens.split("\n"), strict=True)):
        name, calls = node["intent"], slice(start, start := start + node["calls"])
        steps.append(Step(name, program.intents[name], Outcome(node["outcome"]), own, calls, edges.get(position)))
    return steps


def _plan_of_job(program: Program, task: Task, declined: Declined) -> Plan:
    stored, job, steps = parse(task.stored_plan), program.jobs[task.intent], []
    intents = {intent.name: intent for intent in job.intents}
    for node, givens in zip(stored["steps"], task.givens.split("\n"), strict=True):
        name, row = node["intent"], node["row"]
        step_id = f"{name}:{' / '.join(map(str, row)) if isinstance(row, list) else row}"
        calls = slice(*map(int, node["calls"]))
        steps.append(Step(step_id, intents[name], Outcome(node["outcome"]), givens, calls, None, row))
    claims, optional = parse_claims(parse(task.solution[-1].arguments)), parse_declined(stored["may_decline"])
    own = JobPlan(job, stored["records"], claims, stored["figures"], optional, stored["rivals"])
    return Plan(Kind.JOB, steps, declined, job=own)


def _plan_of_conversation(program: Program, task: Task) -> Plan:
    script, steps = Script.read(json.loads(task.stored_plan)), list[Step]()
    for request, givens in zip(script.requests, task.givens.split("\n"), strict=True):
        intent, outcome = program.intents[request.intent], _OUTCOME_OF_ROLE[request.role]
        earlier = sum(step.intent is intent for step in steps)
        step_id = f"{intent.name}#{earlier + 1}" if earlier else intent.name
        steps.append(Step(step_id, intent, outcome, givens, slice(*request.calls), None))
    return Plan(Kind.CONVERSATION, steps, (), script=script)


@lru_cache(maxsize=1024)
def calls_in(intent: Intent) -> list[tree.CallTool]:
    """Those of its `solve`, and the external tools that its givens are computed with."""
    lines = [*(line for given in intent.givens if given.value for line in given.value.body), *intent.solve.body]
    found = [node for node in tree.walk(*lines) if isinstance(node, tree.CallTool)]
    return sorted(found, key=lambda call: call.span.start)


@lru_cache(maxsize=1024)
def writes_of(intent: Intent) -> frozenset[Field | Entity]:
    """The fields that an intent's tools may set, and the tables in which they may create or delete rows."""
    found: set[Field | Entity] = set()
    for node in tree.reach(*(line for call in calls_in(intent) for line in call.tool.function.body)):
        if isinstance(node, tree.Store):
            found.add(node.field)
        elif isinstance(node, tree.Create):
            found.add(node.entity)
        elif isinstance(node, tree.Delete) and isinstance(entity := types.required(node.row.type), Entity):
            found.add(entity)
    return frozenset(found)


def table_of(part: Field | Entity) -> Entity:
    return part.entity if isinstance(part, Field) else part
