"""The steps of a workflow, as a task stores them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Field, Intent, Program
from paracosm.grammar.types import Entity

OUTCOMES = ("done", "forbidden", "skipped")


class Kind(StrEnum):
    ACTION = "action"
    REFUSAL = "refusal"
    QUESTION = "question"
    WORKFLOW = "workflow"


@dataclass(frozen=True, eq=False)
class Step:
    """`edge` leads to it, in the task's graph. `calls` are its own among the solution's."""

    intent: Intent
    outcome: str
    givens: str
    calls: slice
    edge: dict[str, Any] | None

    @property
    def takes_a_yield(self) -> bool:
        """Whether one of its givens is an earlier step's yield itself, which an episode may make anew."""
        return bool(self.edge and self.edge["kind"] == "yield" and not self.edge["through"])


def steps_of(program: Program, graph: dict[str, Any], givens: str) -> list[Step]:
    edges, steps, start = {edge["to"]: edge for edge in graph["edges"]}, [], 0
    if [*edges] != [*range(1, len(graph["steps"]))] or any(edge["from"] not in range(to) for to, edge in edges.items()):
        raise ParacosmError("a workflow's graph is damaged: each later step must follow from one before it")
    for position, (node, own) in enumerate(zip(graph["steps"], givens.split("\n"), strict=True)):
        calls = slice(start, start := start + node["calls"])
        steps.append(Step(program.intents[node["intent"]], node["outcome"], own, calls, edges.get(position)))
    return steps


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
