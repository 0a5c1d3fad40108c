"""Fills the places of some environments from one combination of files, with those that check and give tasks."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import Field

from paracosm.engine.world import World, from_texts
from paracosm.generators import generated_services
from paracosm.generators.composed.composer import moved, sources_of, with_jobs
from paracosm.generators.dataset import manifest
from paracosm.generators.dataset.writer import Output, Written
from paracosm.generators.lint import intent_trials, world_check
from paracosm.generators.options import Options
from paracosm.generators.pipeline.environment_sampler import Omissions, Pool
from paracosm.generators.pipeline.preparation import prepare_environment
from paracosm.generators.pipeline.quotas import Unmet
from paracosm.generators.pipeline.shards import write_shard
from paracosm.generators.tasks.questions import with_questions
from paracosm.grammar.diagnostics import WorldError

_DRAWS = 200  # For one that hasn't been tried.
_CANDIDATES = 8  # For one place.


@dataclass(frozen=True)
class Order:
    """What all workers share."""

    pool: Pool
    options: Options
    output: Output


@dataclass(frozen=True)
class Assignment:
    names: list[str]
    places: list[int]
    tried: list[list[str]]  # What earlier candidates of this combination omitted.


class Receipt(manifest.Sealed):
    """How an assignment came out. With it, a later run needn't load the world."""

    generated: dict[str, str] = Field(default={})  # The texts of the services that the run wrote.
    shards: dict[int, list[str]] = Field(default={})  # By place.
    tried: list[list[str]] = Field(default=[])
    rejected: dict[str, int] = Field(default={})
    problem: str = ""  # The last rejection, in full.


@dataclass
class Outcome:
    name: str
    receipt: Receipt
    written: dict[int, list[Written]]


def admit(order: Order, assignment: Assignment) -> Outcome:
    output, worlds = order.output, order.pool.patched(assignment.names)
    name = f"{output.name_for(order.pool.texts_of(worlds), worlds, assignment, order.options.weights)}.json"
    receipt = manifest.read_if_valid(Receipt, output.folder, f"{manifest.RECEIPTS}/{name}") if output.resumes else None
    if receipt and receipt.is_sealed:
        found = {place: [*filter(None, map(output.find, names))] for place, names in receipt.shards.items()}
        if all(len(found[place]) == len(names) for place, names in receipt.shards.items()):
            return Outcome(name, receipt, found)
    outcome = Outcome(name, Receipt(), {})
    _fill(order, assignment, outcome)
    output.folder.write(f"{manifest.RECEIPTS}/{name}", outcome.receipt.sealed())
    return outcome


def _checked(order: Order, names: Sequence[str]) -> World:
    worlds = order.pool.patched(names)
    world = from_texts(order.pool.texts_of(worlds), worlds)
    trials = intent_trials.trial_universes(world, order.options.size)
    found = world_check.check(world, trials)
    if errors := [each for each in found.diagnostics if each.severity == "error" and each not in found.poor_yields]:
        raise WorldError(errors)
    for loss in intent_trials.in_sentences(each for each in found.poor_yields if each.severity == "error"):
        warnings.warn(loss, stacklevel=1)
    world = with_questions(trials[0], order.options.forms)
    return with_jobs([moved(trial, world) for trial in trials], order.options)


def _fill(order: Order, assignment: Assignment, outcome: Outcome) -> None:
    receipt, rejected = outcome.receipt, Counter[str]()
    try:
        world = _checked(order, assignment.names)
    except WorldError as error:
        # A file that fails by itself is its author's to mend.
        for name in assignment.names:
            _checked(order, [name])
        receipt.rejected, receipt.problem = {"its files don't check together": len(assignment.places)}, str(error)
        return
    receipt.generated = {name: world.texts[name] for name in world.requested if generated_services.is_generated(name)}
    sources = sources_of(world, order.options)
    omissions, tried = Omissions(world, order.pool.patches, sources), {frozenset(each) for each in assignment.tried}
    for place in assignment.places:
        for omitted in islice(_untried(omissions, tried, str(order.options.seed), str(place)), _CANDIDATES):
            try:
                outcome.written[place] = _write(order, world.without(omitted), place)
                break
            except (Unmet, WorldError) as error:
                rejected[error.reason if isinstance(error, Unmet) else "it doesn't check"] += 1
                receipt.problem = str(error)
    receipt.shards = {place: [each.shard.name for each in written] for place, written in outcome.written.items()}
    receipt.tried, receipt.rejected = sorted(map(sorted, tried)), dict(rejected)


def _untried(omissions: Omissions, tried: set[frozenset[str]], *key: str) -> Iterator[frozenset[str]]:
    for attempt in range(_DRAWS):
        if (omitted := omissions.draw(*key, str(attempt))) not in tried:
            tried.add(omitted)
            yield omitted


def _write(order: Order, world: World, place: int) -> list[Written]:
    run = prepare_environment(world, order.options, place)
    return [write_shard(run, order.output, index) for index in range(run.plan.shards)]
