"""Checks a stored workflow again."""

from __future__ import annotations

import json
from typing import Any

from paracosm.engine.compiler.linker import LOCK
from paracosm.engine.plan import OUTCOMES, Step
from paracosm.engine.task import Task
from paracosm.engine.tools.arguments import encode
from paracosm.generators.analysis import dependency_graph
from paracosm.generators.analysis.step_interfaces import offers_of
from paracosm.generators.routines.runner import Runner
from paracosm.generators.routines.workflows import record
from paracosm.generators.routines.workflows.tables import TableWriter
from paracosm.grammar.types import Entity


def _stored_words(writer: TableWriter, steps: list[Step], step: Step, proof: dict[str, Any]) -> list[int]:
    """The first members of a StepState."""
    own = [writer.intent(step.intent, [each.intent for each in steps], None), OUTCOMES.index(step.outcome)]
    if not (edge := step.edge):
        return [*own, 0, 0, -1, 0, 0, 0, 0]
    (offer,) = (each for each in offers_of(steps[edge["from"]].intent) if each.name == edge["origin"])
    (taker,) = (each for each in writer.analysis.takers[step.intent] if each.variable.name == edge["given"])
    if offer.type != taker.variable.type and not (taker.takes_rows and isinstance(offer.type, Entity)):
        raise ValueError(f"`{edge['given']}` can't take `{offer.name}`")
    condition = [0, 0, 0]
    if "condition" in edge:
        (field,) = (
            each
            for each in dependency_graph.testable(writer.analysis, offer)
            if str(each or offer.name) == edge["condition"]
        )
        condition = [writer.condition(offer, field), proof["is_above"], proof["limit"]]
    return [*own, edge["from"], writer.output(offer), taker.position, *condition, int(not edge["ordered"])]


def recertify(task: Task, evidence: str, runner: Runner, with_facts: bool) -> Any:
    """Its hops, its solution, and the facts that were needed. Raises Failure."""
    steps = []
    for step, line in zip(task.steps, evidence.split("\n"), strict=True):
        proof = json.loads(line)
        calls = proof.get("calls", [[call.name, encode(call.arguments)] for call in task.solution[step.calls]])
        rest = encode([proof["draft"], task.certified_prompt, task.withheld, calls])
        with LOCK:
            words = _stored_words(TableWriter(runner.analysis), task.steps, step, proof)
        steps.append([words, f"[{step.givens},{task.users},{rest[1:]}"])
    source = f"[{task.users},{encode([task.certified_prompt, task.withheld, steps])[1:]}"
    routine = runner.analysis.routine(record.recertify)
    return json.loads(runner.run(task.universe, routine, with_facts, source=source.encode()))
