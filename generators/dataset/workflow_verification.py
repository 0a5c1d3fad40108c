"""Checks a stored workflow again."""

from __future__ import annotations

import json
from typing import Any

from paracosm.engine.compiler.linker import LOCK
from paracosm.engine.plan import OUTCOMES, Step
from paracosm.engine.task import Task
from paracosm.engine.tools.arguments import encode
from paracosm.generators.analysis import dependency_graph
from paracosm.generators.analysis.step_interfaces import disturbers, offer_named, offers_of
from paracosm.generators.routines.runner import Runner
from paracosm.generators.routines.workflows import record
from paracosm.generators.routines.workflows.tables import TableWriter
from paracosm.grammar.program import DeclaredStep
from paracosm.grammar.types import Entity


def _declared_as(writer: TableWriter, name: str, steps: list[Step], step: Step) -> DeclaredStep:
    """The step of that `workflow` which takes what this one does."""
    assert step.edge
    source, names = steps[step.edge["from"]].intent, [given.variable.name for given in step.intent.givens]
    taken = [(each["given"], each["origin"], each["through"]) for each in [step.edge, *step.edge.get("also", [])]]
    for workflow in writer.analysis.program.workflows:
        for each in workflow.steps if workflow.name == name else ():
            if each.intent is step.intent and each.source and each.source.intent is source:
                own = [(names[x.position], x.origin, [*map(str, x.fields)]) for x in each.supplies if x.origin]
                if own == taken:
                    return each
    raise ValueError(f"the workflow `{name}` has no such step")


def _stored_words(writer: TableWriter, task: Task, step: Step, proof: dict[str, Any]) -> list[int]:
    """The first members of a StepState."""
    steps, table, name = task.steps, writer.code.table, (task.graph or {}).get("workflow")
    disturbed_by = disturbers([each.intent for each in steps])[step.intent]
    own = [writer.intent(step.intent, disturbed_by, None), OUTCOMES.index(step.outcome)]
    if not (edge := step.edge):
        return [*own, 0, 0, -1, 0, 0, 0, 0, 0, 0]
    (taker,) = (each for each in writer.analysis.takers[step.intent] if each.variable.name == edge["given"])
    if name is None:
        (offer,) = (each for each in offers_of(steps[edge["from"]].intent) if each.name == edge["origin"])
        tested, extras = dependency_graph.testable(writer.analysis, offer), [0, 0]
    else:
        declared = _declared_as(writer, name, steps, step)
        offer = offer_named(steps[edge["from"]].intent, edge["origin"])
        tested = [declared.test.field] if declared.test else []
        extras = [1, table([writer.extra(declared, supply) for supply in declared.supplies[1:]])]
    if offer.type != taker.variable.type and not (taker.takes_rows and isinstance(offer.type, Entity)):
        raise ValueError(f"`{edge['given']}` can't take `{offer.name}`")
    condition = [0, 0, 0]
    if "condition" in edge:
        (field,) = (each for each in tested if str(each or offer.name) == edge["condition"])
        condition = [writer.condition(offer, field), proof["is_above"], proof["limit"]]
    return [*own, edge["from"], writer.output(offer), taker.position, *condition, int(not edge["ordered"]), *extras]


def recertify(task: Task, evidence: str, runner: Runner, with_facts: bool) -> Any:
    """Its hops, its solution, and the facts that were needed. Raises Failure."""
    steps = []
    for step, line in zip(task.steps, evidence.split("\n"), strict=True):
        proof = json.loads(line)
        calls = proof.get("calls", [[call.name, encode(call.arguments)] for call in task.solution[step.calls]])
        rest = encode([proof["draft"], task.certified_prompt, task.withheld, calls])
        with LOCK:
            words = _stored_words(TableWriter(runner.analysis), task, step, proof)
        steps.append([words, f"[{step.givens},{task.users},{rest[1:]}"])
    source = f"[{task.users},{encode([task.certified_prompt, task.withheld, steps])[1:]}"
    routine = runner.analysis.routine(record.recertify)
    return json.loads(runner.run(task.universe, routine, with_facts, source=source.encode()))
