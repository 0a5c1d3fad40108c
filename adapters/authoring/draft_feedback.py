"""Checks a model's draft of a service, and says what it should mend next."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from paracosm.engine.world import World, from_texts
from paracosm.generators.lint import world_check
from paracosm.generators.lint.mutation_testing import Tally
from paracosm.grammar.diagnostics import ParacosmError, WorldError
from paracosm.grammar.limits import MAX_FILE_BYTES


class Stage(IntEnum):
    """How far a draft got."""

    UNREADABLE = 0
    FAILS = 1
    UNFINISHED = 2
    UNTESTED = 3
    PASSES = 4


@dataclass(frozen=True)
class Review:
    stage: Stage
    problems: list[str]
    mutants: Tally = field(default_factory=Tally)

    @property
    def passes(self) -> bool:
        return self.stage == Stage.PASSES

    @property
    def rank(self) -> tuple[int, int]:
        return self.stage, -len(self.problems)


@dataclass(frozen=True)
class Reviewer:
    name: str
    usable: Mapping[str, str]  # The texts of all that a draft may `use`. No file is opened on its word.
    signatures: Mapping[str, list[str]]  # Of the tools that it has to keep.
    may_stay_external: Collection[str]
    caught: int  # The percentage of planted bugs that is enough.

    def review(self, text: str) -> Review:
        if len(text.encode()) > MAX_FILE_BYTES:
            return Review(Stage.UNREADABLE, [f"error: the file is larger than the limit of {MAX_FILE_BYTES:,} bytes"])
        try:
            world = from_texts({**self.usable, self.name: text}, [self.name])
            findings = world_check.check(world, mutate=True, play=True)
        except WorldError as error:
            return Review(Stage.UNREADABLE, [each.render() for each in error.diagnostics])
        except ParacosmError as error:
            return Review(Stage.UNREADABLE, [f"error: {error}"])
        own = [each for each in findings.diagnostics if each.severity == "error" or each.span.source.text == text]
        survivors = [each.render() for each in own if each in findings.survivors]
        problems = [each.render() for each in own if each not in findings.survivors] + self._gaps(world)
        if not findings.ok:
            return Review(Stage.FAILS, problems)
        (mutants,) = findings.mutants.values()
        if problems:
            return Review(Stage.UNFINISHED, problems + survivors, mutants)
        stage = Stage.PASSES if 100 * mutants.caught >= self.caught * mutants.total else Stage.UNTESTED
        return Review(stage, survivors, mutants)

    def _gaps(self, world: World) -> list[str]:
        """The ways to satisfy `check` by leaving things out."""
        service, found = _service_of(world), signatures_of(world)
        gaps = [
            f"keep the tool `{name}({', '.join(parameters)})`, with those names"
            for name, parameters in self.signatures.items()
            if name not in found or not set(parameters) <= set(found[name])
        ]
        gaps += [
            f"`{tool.name}` is external; delete that word and give it a body"
            for tool in world.externals.unanswered
            if tool.service == service and tool.name not in self.may_stay_external
        ]
        if not any(intent.service == service for intent in world.program.intents.values()):
            gaps.append("there is no intent, so there are no tasks")
        return [f"error: {gap}" for gap in gaps]


def _service_of(world: World) -> str:
    return next(service.name for service in world.program.services if service.requested)


def signatures_of(world: World) -> dict[str, list[str]]:
    tools = [tool for tool in world.program.tools.values() if tool.service == _service_of(world)]
    return {tool.name: [parameter.name for parameter in tool.parameters] for tool in tools}
