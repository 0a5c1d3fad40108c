"""Adds to a world what its jobs need: composed jobs that pass their trials, and carriers if it has none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice

from paracosm.engine.datafiles import arrow_tables
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import FACTS, Store
from paracosm.engine.world import World, from_texts, stream_key
from paracosm.generators import generated_services
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.composed.actions import Action, Unfit, actions_of
from paracosm.generators.composed.drafts import ENOUGH_CLAUSES, Draft
from paracosm.generators.composed.noticeboard import noticeboard_for
from paracosm.generators.composed.scopes import Scope, scopes_of
from paracosm.generators.composed.source import fields_read, fields_written
from paracosm.generators.generated_services import COMPOSED, JOBS_OF, NOTICES, WRITTEN
from paracosm.generators.jobs.history import ClauseLimits, Rejected, clause_counts
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.jobs.levels import LEVELS
from paracosm.generators.jobs.maker import make_job
from paracosm.generators.lint.intent_trials import missing_goals
from paracosm.generators.options import Options
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.diagnostics import WorldError
from paracosm.grammar.program import Job

_JOBS = 3  # For a world, or one for each of its services if that is more.
_ROUNDS = 5
_LOW_LEVEL = 2
_DRAWS, _ENOUGH = 24, 4  # A job is kept if this many of its draws give tasks.


def sources_of(world: World, options: Options) -> dict[str, int]:
    """The share of written and of composed jobs."""
    if not options.levels:
        return {}
    requested = {service.name for service in world.program.services if service.requested}
    written = (job for job in world.program.jobs.values() if generated_services.source_of(job.service) == WRITTEN)
    return options.jobs or {WRITTEN if any(job.service in requested for job in written) else COMPOSED: 1}


def with_jobs(trials: Sequence[Universe], options: Options) -> World:
    """The trials' world, with what the jobs that are asked for need."""
    world = trials[0].world
    if not options.levels:
        return world
    if any(name.startswith(JOBS_OF) for name in world.texts):  # It is a dataset's world, and has been through this.
        return world
    added = {} if world.program.carriers else {NOTICES: noticeboard_for(world.program)}
    if COMPOSED in sources_of(world, options):
        return _Composer(trials, added).compose()
    return _extended(world, added)


def moved(universe: Universe, world: World) -> Universe:
    """The same rows, in a world that has more services."""
    if len(world.program.entities) == len(universe.world.program.entities):
        return Universe(world, Store.restore(world.layout, universe.store.save()))
    empty = from_texts({NOTICES: world.texts[NOTICES]}, [NOTICES]).populate(size=0)
    tables = arrow_tables.to_tables([empty]) | arrow_tables.to_tables([universe])
    return arrow_tables.from_tables(world, tables, {name: getattr(universe.store.header, name) for name in FACTS})


def _extended(world: World, texts: Mapping[str, str]) -> World:
    if not texts:
        return world
    return from_texts({**world.texts, **texts}, [*world.requested, *texts], world.externals.given).without(
        world.omitted
    )


class _Composer:
    """Each round tries the drafts that haven't passed. One that fails loses a clause, or gives way to the next."""

    def __init__(self, trials: Sequence[Universe], carriers: Mapping[str, str]) -> None:
        self.trials, self.world, self.carriers = trials, trials[0].world, carriers
        program = self.world.program
        requested = [x.name for x in program.services if x.requested and not generated_services.is_generated(x.name)]
        intents = [intent for intent in program.intents.values() if self.world.has(intent) and not intent.events]
        actions = [*actions_of(program, [intent for intent in intents if intent.service in requested])]
        services = [*dict.fromkeys(action.intent.service for action in actions)]
        self.waiting = {name: self._drafts([x for x in actions if x.intent.service == name]) for name in services}
        self.wanted = -(-_JOBS // max(len(services), 1))

    def compose(self) -> World:
        kept: list[Draft] = []
        trying: list[Draft] = []
        last_resorts: dict[str, Draft] = {}  # By service. They give only low levels.
        for _ in range(_ROUNDS):
            trying += self._next(kept + trying)
            if not trying:
                break
            world, checked = self._world_of(kept + trying)
            universes = [moved(trial, world) for trial in self.trials]
            tried, trying = [each for each in trying if each in checked], []
            for draft in tried:
                job = world.program.jobs[draft.name]
                passes, weak = _try(universes, job, max(LEVELS))
                if not passes and draft.service not in last_resorts and _try(universes, job, _LOW_LEVEL)[0]:
                    last_resorts[draft.service] = copy(draft)
                draft.conditions = [each for each in draft.conditions if each.name not in weak]
                (trying if weak and draft.conditions else kept if passes else []).append(draft)
        kept += [draft for service, draft in last_resorts.items() if all(each.service != service for each in kept)]
        return self._world_of(kept)[0]

    def _next(self, have: list[Draft]) -> Iterator[Draft]:
        """No two of a service's jobs have the same action for most records."""
        for service, waiting in self.waiting.items():
            own = [each for each in have if each.service == service]
            for draft in [*waiting]:
                # One with too few clauses for level 5 doesn't keep out one that may have enough.
                rivals = [x for x in own if len(x.in_use) >= min(len(draft.in_use), ENOUGH_CLAUSES)]
                if len(rivals) < self.wanted and all(each.actions[0] is not draft.actions[0] for each in rivals):
                    waiting.remove(draft)
                    own.append(draft)
                    yield draft

    def _drafts(self, actions: list[Action]) -> list[Draft]:
        """The most promising first."""
        program, visibility, found = self.world.program, analysis_of(self.world).visibility, list[Draft]()
        for at, action in enumerate(actions):
            services = program.with_used([action.intent.service])
            others = [each for each in actions[at + 1 :] + actions[:at] if each.entity is action.entity]
            others = [each for each in others if {*each.tools}.isdisjoint(action.tools) and not each.declaration]
            for scope in scopes_of(program, visibility, action.entity, services):
                if not action.own_fields or scope.field in action.own_fields or not scope.field.opposite:
                    found += islice(self._worked_out([Draft([action, x], scope) for x in others[:2]]), 1)
                    found += self._worked_out([Draft([action], scope)])
        return sorted(found, key=_faults)

    def _worked_out(self, drafts: list[Draft]) -> Iterator[Draft]:
        for draft in drafts:
            with suppress(Unfit, WorldError):
                draft.work_out(self.trials[0])
                yield draft

    def _world_of(self, drafts: list[Draft]) -> tuple[World, list[Draft]]:
        """Without the drafts that don't check."""
        while True:
            texts, places = self._texts(drafts)
            try:
                return _extended(
                    self.world, {**self.carriers, **texts} if drafts or self.world.program.jobs else {}
                ), drafts
            except WorldError as error:
                spans = [(each.span.source.text, each.span.start) for each in error.diagnostics]
                faulty = [x for x, text, at in places if any(text == own and start in at for own, start in spans)]
                if not drafts:
                    raise
                drafts = [each for each in drafts if each not in faulty] if faulty else []

    def _texts(self, drafts: list[Draft]) -> tuple[dict[str, str], list[tuple[Draft, str, range]]]:
        """Each service's file, and where each draft lies."""
        texts, places = {}, []
        for service in dict.fromkeys(draft.service for draft in drafts):
            own = [draft for draft in drafts if draft.service == service]
            sources = {action.intent.span.source.text for draft in own for action in draft.actions}
            uses = "".join(f'use "{name}"\n' for name, text in self.world.texts.items() if text in sources)
            text, spans = f"service {JOBS_OF}{service}\n{uses}", []
            for draft in own:
                start, intents = len(text), [x.declaration for x in draft.actions if x.declaration not in text]
                text += "\n".join(["", *intents, draft.text()])
                spans.append((draft, range(start, len(text))))
            texts[f"{JOBS_OF}{service}"] = text
            places += [(draft, text, span) for draft, span in spans]
        return texts, places


def _faults(draft: Draft) -> tuple[int, ...]:
    """What counts against a draft, the gravest first."""
    first, scope = draft.actions[0], draft.scope
    lacking = max(0, ENOUGH_CLAUSES + 1 - len(draft.conditions))
    return (
        lacking,
        _is_entangled(first, scope),
        bool(first.declaration),
        not scope.is_paged,
        sum(each.rank for each in draft.conditions[: ENOUGH_CLAUSES + 1]) // 8,
        -len(draft.actions),
    )


def _is_entangled(action: Action, scope: Scope) -> bool:
    """Whether the work moves records out of the scope, or weighs them against one another."""
    return scope.field in fields_written(*action.tools) or scope.field.opposite in fields_read(*action.functions)


def _try(universes: Sequence[Universe], job: Job, most: int) -> tuple[bool, set[str]]:
    """Whether it gives tasks of the highest level that its clauses allow; if not, which clauses decide too little."""
    runner = Runner(analysis_of(universes[0].world), {}, is_trial=True)
    program, blamed, made = runner.analysis.program, Counter[str](), 0
    level = [each for each in [*LEVELS.values()][:most] if clause_counts(program, job, each, ClauseLimits())][-1]
    for draw in range(_DRAWS):
        try:
            seed = stream_key("composed", draw) % 2**62
            make_job(runner, universes[draw % len(universes)], job, level, HeldOut(), ClauseLimits(), seed)
            made += 1
        except Rejected as rejected:
            if rejected.reason is Reject.NO_DECIDING_ROW:
                blamed.update(rejected.subject.split(":")[1:2])
        if made == _ENOUGH:
            return not any([*missing_goals(intent, runner)] for intent in job.intents), set()
    if made + blamed.total() < _DRAWS // 2:  # Its clauses aren't the trouble.
        return False, set()
    return False, {name for name, count in blamed.most_common(2) if count >= max(blamed.values()) * 2 / 3}
