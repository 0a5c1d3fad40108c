"""The parts of a world that a task puts before an agent, each of which may mislead it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from paracosm.engine.plan import Outcome, Step, calls_in
from paracosm.engine.scoring import answers
from paracosm.engine.task import Call, Task
from paracosm.engine.world import World
from paracosm.generators import question_forms
from paracosm.generators.analysis import hop_graph
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.grammar import tree
from paracosm.grammar.atoms import Atom
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Field, Policy, Tool
from paracosm.grammar.types import TEXT


@dataclass(frozen=True)
class Site:
    """An atom, or one part of it."""

    atom: Atom
    part: str = ""


class FollowedHop(NamedTuple):
    """One hop of a reference, and the numbers of the rows that it reaches."""

    hop: hop_graph.Hop
    rows: list[int]

    @property
    def naming(self) -> Field | None:
        """The field by whose text the prompt names the row, unless that is a generated id."""
        field = None if self.hop.source else self.hop.field or self.hop.target.keys[0]
        return field if field and field.type == TEXT and not field.pattern else None


class Forbidden(NamedTuple):
    """A change that the solution declines."""

    step: Step
    policy: Policy
    pair: tuple[str, Any]  # As `finish` must list it.


@lru_cache(maxsize=4096)
def _atom_at(world: World, span: Span) -> Atom:
    """A declaration may be renamed when worlds are joined, but it keeps its place."""
    places = [(atom.place.rpartition(":"), atom) for atom in world.atoms]
    within = [(int(line), atom) for (file, _, line), atom in places if file == span.source.name]
    return min(within, key=lambda each: (each[0] > span.line, abs(each[0] - span.line)))[1]


class TaskSites:
    """What each step of a task asks, and in whose words. Staging has no part in it."""

    def __init__(self, task: Task) -> None:
        self.task = task.unstaged
        self.world = task.universe.world
        self.program, self.steps = self.world.program, self.task.steps
        proofs = [json.loads(line) for line in task.evidence.split("\n")]
        self._drafts = {step: proof.get("draft", proof) for step, proof in zip(self.steps, proofs, strict=True)}
        self._atoms = {atom.name: atom for atom in self.world.atoms}
        self._fields = {str(field): field for entity in self.program.entities for field in entity.fields}
        self._labelled = {hop.label: hop for hop in analysis_of(self.world).hops.all}

    def calls(self, step: Step) -> list[tuple[int, Tool, Call]]:
        """Its calls of the world's tools, each with its position in the solution."""
        numbered = list(enumerate(self.task.solution))[step.calls]
        return [(at, self.program.tools[call.name], call) for at, call in numbered if call.name in self.program.tools]

    def demands(self, step: Step) -> set[str]:
        """What sort of thing it takes. Only tasks that take the same are compared."""
        if step.outcome is not Outcome.DONE:
            return {step.outcome.value}
        writes = any(tool.writes for _, tool, _ in self.calls(step))
        return {demand for demand, holds in (("write", writes), ("answer", step.intent.answer)) if holds}

    def _path(self, step: Step) -> list[dict[str, Any]]:
        return [hop for reference in self._drafts[step]["references"] for hop in reference["path"]]

    def hops(self, step: Step) -> list[FollowedHop]:
        return [FollowedHop(self._labelled[hop["step"]], hop["rows"]) for hop in self._path(step)]

    def request(self, step: Step) -> list[Site]:
        """Its wording, then its whole intent. A generic question is worded by the field that it asks for."""
        intent, atom = step.intent, self._atoms[self.world.omittable[step.intent]]
        if question_forms.is_generated(intent):
            asked = f"{json.loads(step.givens).get('what')} {{}}"
            saying = [field for field in self._fields.values() if asked in (each.singular for each in field.says)]
            return [*map(self.phrase, saying if len(saying) == 1 else ()), Site(atom)]
        text = intent.wordings[self._drafts[step]["wording"]].function.span.text
        return [*[Site(atom, f"the wording {text}")] * (len(intent.wordings) > 1), Site(atom)]

    def phrase(self, field: Field) -> Site:
        says = " | ".join(f'"{each.singular}"' for each in field.says)
        return Site(_atom_at(self.world.whole, field.span), f"{field} says {says}")

    def phrases(self, step: Step) -> list[Site]:
        filters = [self._fields[hop["whose"]] for hop in self._path(step) if hop["whose"]]
        return [self.phrase(field) for field in [*(each.hop.field for each in self.hops(step)), *filters] if field]

    def tools(self, *tools: Tool) -> list[Site]:
        """`search` and `read` are built in, so they have none."""
        declared = [tool for tool in tools if tool not in self.program.article_tools.values()]
        return [Site(_atom_at(self.world.whole, tool.function.span)) for tool in declared]

    def policy(self, policy: Policy, forbids: bool) -> Site:
        where = "where it forbids" if forbids else "where it allows"
        return Site(self._atoms[self.world.omittable[policy]], f'"{policy.text}", {where}')

    def policy_named(self, name: Any) -> Policy | None:
        held = (policy for policy in self.program.policies if self.world.has(policy))
        return next((policy for policy in held if answers.fold(policy.name) == answers.fold(name)), None)

    @cached_property
    def forbidden(self) -> list[Forbidden]:
        """They are listed in the order of their steps. A request that is only partly forbidden has one step."""
        steps = [step for step in self.steps if step.outcome is Outcome.FORBIDDEN] or self.steps[:1]
        found: list[Forbidden] = []
        for pair in self.task.plan.declined:
            if policy := self.policy_named(pair[0]):
                watched = [step for step in steps if _watches(policy, step)] or steps
                unused = [step for step in watched if not any(each.step is step for each in found)]
                found.append(Forbidden(unused[0] if unused else watched[-1], policy, pair))
        return found

    def makers(self, field: Field) -> list[Site]:
        """The `data` that may have given a row this field's value, latest first."""
        blocks = [data for data in reversed(self.program.data) if self.world.has(data)]
        return [
            Site(self._atoms[self.world.omittable[data]], f"the values of {field}")
            for data in blocks
            if any(_sets(node, field) for node in tree.reach(*data.body))
        ]

    def sites(self) -> Iterator[Site]:
        for step in self.steps:
            yield from [*self.request(step), *self.phrases(step)]
            yield from (site for hop in self.hops(step) if hop.naming for site in self.makers(hop.naming))
            for _, tool, _ in self.calls(step):
                yield from self.tools(tool)
                yield from (self.policy(rule.policy, False) for rule in tool.rules if self.world.has(rule.policy))
        yield from (self.policy(due.policy, True) for due in self.forbidden)


def _watches(policy: Policy, step: Step) -> bool:
    return any(rule.policy is policy for call in calls_in(step.intent) for rule in call.tool.rules)


def _sets(node: tree.Node, field: Field) -> bool:
    return (
        field in node.fields if isinstance(node, tree.Create) else isinstance(node, tree.Store) and node.field is field
    )
