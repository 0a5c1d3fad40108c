"""The *plans* that a world's `workflow` declarations allow: each way to pick some of their steps."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.step_interfaces import Offer, offer_named
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.options import Options
from paracosm.grammar.program import DeclaredStep, Intent, Program, Supply, Workflow

Size: TypeAlias = tuple[int, int]  # Services and steps.
_DEFAULT_SIZES = {(2, 2): 8, (2, 3): 1, (3, 3): 1}  # People seldom ask for more at once.


class Plan(NamedTuple):
    workflow: Workflow
    steps: tuple[DeclaredStep, ...]


def shares_of_sizes(program: Program, options: Options) -> Mapping[Size, int]:
    is_default = not options.steps and not options.services and options.links == "declared"
    return _DEFAULT_SIZES if options.sizes and is_default and program.workflows else options.sizes


def route_of(analysis: WorldAnalysis, supply: Supply) -> list[int] | None:
    """The hops' numbers, unless one of the fields is no hop."""
    hops = analysis.hops.all
    found = [next((at for at, x in enumerate(hops) if x.source and x.field is each), -1) for each in supply.fields]
    return None if -1 in found else found


def can_test(analysis: WorldAnalysis, step: DeclaredStep) -> bool:
    return bool(step.test and (not step.test.field or analysis.visibility.getters.get(step.test.field)))


def obstacle(analysis: WorldAnalysis, step: DeclaredStep, hidden: Collection[Offer]) -> str:
    """Why no workflow can have this step, or the empty text."""
    if not step.source:
        return ""
    if not argument_roles.writes(step.source.intent):
        return "the step above it changes nothing"
    if offer_named(step.source.intent, step.supplies[0].origin) in hidden:
        return f"no result shows `{step.supplies[0].origin}`"
    if any(route_of(analysis, supply) is None for supply in step.supplies):
        return "it follows a field that has no `says`, or that no tool shows"
    return ""


def plans_for(
    analysis: WorldAnalysis,
    intents: Collection[Intent],
    refusable: Collection[Intent],
    hidden: Collection[Offer],
    sizes: Collection[Size],
    options: Options,
) -> dict[Size, list[Plan]]:
    """Of these sizes, and made of these intents."""
    found: dict[Size, list[Plan]] = {}
    most = max(steps for _, steps in sizes)
    for workflow in analysis.program.workflows if options.links == "declared" else ():
        usable = [step for step in workflow.steps if step.intent in intents and not obstacle(analysis, step, hidden)]
        if not usable or usable[0].source:
            continue
        for steps in _picks((usable[0],), usable[1:], most):
            size = len({step.intent.service for step in steps}), len(steps)
            if size in sizes and _gives_nothing_away(steps, refusable):
                found.setdefault(size, []).append(Plan(workflow, steps))
    return found


def _picks(
    picked: tuple[DeclaredStep, ...], rest: Sequence[DeclaredStep], most: int
) -> Iterator[tuple[DeclaredStep, ...]]:
    yield picked
    for at, step in enumerate(rest if len(picked) < most and not picked[-1].intent.answer else ()):
        if step.source in picked and all(x.intent is not step.intent and x.group != step.group for x in picked):
            yield from _picks((*picked, step), rest[at + 1 :], most)


def _gives_nothing_away(steps: Sequence[DeclaredStep], refusable: Collection[Intent]) -> bool:
    """It must be clear which steps a forbidden one would block, and unclear which step is sure to be done."""
    blockable: set[DeclaredStep] = set()
    for step in steps:
        if source := step.source:
            offer = offer_named(source.intent, step.supplies[0].origin)
            if source in blockable and offer.position not in (None, source.supplies[0].position):
                return False
            if source in blockable or (offer.position is None and source.intent in refusable):
                blockable.add(step)
    return steps[-1] not in blockable or not all(x in blockable or x.intent in refusable for x in steps[:-1])


def sizes_by_type(
    program: Program,
    intents: Sequence[Intent],
    plans: Mapping[Size, Sequence[Plan]],
    sizes: Collection[Size],
    options: Options,
) -> dict[Size, Sequence[Intent]]:
    """The sizes at which steps are linked by type, and the intents that may then come first.

    That is so for a service that no declaration speaks of, and for a count that was asked for and that no plan has.
    """
    declared = {step.intent.service for workflow in program.workflows for step in workflow.steps}
    declared |= {workflow.service for workflow in program.workflows}
    undeclared = [intent for intent in intents if intent.service not in declared]
    found: dict[Size, Sequence[Intent]] = {}
    for size in sizes:
        asked = zip((0, 1), (options.services, options.steps), strict=True)
        is_unmet = any(counts and all(each[at] != size[at] for each in plans) for at, counts in asked)
        if is_unmet or not plans or undeclared:
            found[size] = intents if is_unmet or not plans else undeclared
    return found
