"""`paracosm check`: what can be learned about a world only by running it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from paracosm.engine.compiler.compiler import routine_of
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.thread_state import Failure
from paracosm.engine.world import DEFAULT_SIZE, World
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.lint import (
    hidden_fields,
    intent_trials,
    job_trials,
    lazy_trials,
    mutation_testing,
    other_makers,
    tool_fuzzer,
    unjudged_fields,
)
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Function


@dataclass
class Findings:
    diagnostics: list[Diagnostic]
    mutants: dict[str, mutation_testing.Tally] = field(default_factory=dict)  # By service, if bugs were planted.
    survivors: list[Diagnostic] = field(default_factory=list)  # They are among the diagnostics too.
    lazy: lazy_trials.LazyFindings = field(default_factory=lazy_trials.LazyFindings)
    poor_yields: list[Diagnostic] = field(default_factory=list)  # Among the diagnostics too. Other intents are sound.
    intents: dict[str, bool] = field(default_factory=dict)  # Whether each is free of errors, if they were tried.

    @property
    def ok(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)


def check(
    world: World,
    universes: Sequence[Universe] | None = None,
    mutate: bool = False,
    play: bool = False,
    lazy: bool = False,
) -> Findings:
    """Make the data, try every intent and job, and run the examples.

    If all that passes, or only some intents fail, `play` looks for tools and fields that are no use to an agent.
    `lazy` measures what agents that skip the work would score. `mutate` then plants bugs.
    """
    found, poor = list(world.program.warnings), list[Diagnostic]()
    bugs, sound = list[Diagnostic](), dict[str, bool]()
    try:
        universes = universes or intent_trials.trial_universes(world, DEFAULT_SIZE)
        tried = intent_trials.try_each(universes, [0], world.program.intents.values())
        able = dict.fromkeys(intent for intents in tried.able.values() for intent in intents)
        poor, bugs = tried.poor_yields, [bug for own in tried.bugs.values() for bug in own]
        sound = {name: intent not in tried.failing for name, intent in world.program.intents.items()}
        found += [*bugs, *tried.warnings, *_unusable_references(world)]
        found += [*unjudged_fields.warnings(universes, able), *other_makers.warnings(universes, able)]
        found += job_trials.try_jobs(universes, world.program.jobs.values(), LEVELS, HeldOut(), True).warnings
    except WorldError as error:
        found += error.diagnostics
    for example in world.program.examples if universes else ():
        found += _run(example, universes or ())
    if not (universes and Findings([each for each in found if each not in poor + bugs]).ok):
        return Findings(found, poor_yields=poor, intents=sound)
    if play:
        found += [*tool_fuzzer.fuzz(universes[0], able), *hidden_fields.warnings(world.program)]
    cheap = lazy_trials.try_lazy_agents(universes, able) if lazy else lazy_trials.LazyFindings()
    survivors, tallies = mutation_testing.mutate(universes, able) if mutate and not bugs else ([], {})
    return Findings(found + cheap.warnings + survivors, tallies, survivors, cheap, poor, sound)


def _unusable_references(world: World) -> list[Diagnostic]:
    fix = (
        "one hole must be a link whose inverse has `says`, or a value that a tool searches for; "
        "tools must show the other, and it must be able to pick among several rows"
    )
    unusable = analysis_of(world).written.unusable
    return [Diagnostic("no agent could follow this reference", each.span, fix, "warning") for each in unusable]


def _run(example: Function, universes: Sequence[Universe]) -> list[Diagnostic]:
    for universe in universes:
        code = universe.world.code
        try:
            Journal(universe.store.address).run(code, routine_of(code, example))
        except Failure as failure:
            return [failure.diagnostic(f'the example "{example.name}" fails', example.span)]
    return []
