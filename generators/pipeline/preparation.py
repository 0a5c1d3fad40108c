"""Works out, from trials, what a world can give and how to share the tasks out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import TypeVar

from paracosm.engine.compiler.linker import LOCK
from paracosm.engine.conversation.routines import said_givens
from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.world import World, stream_key
from paracosm.generators.analysis import declared_plans
from paracosm.generators.analysis.argument_roles import hands_over
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.composed.composer import moved, sources_of, with_jobs
from paracosm.generators.conversations.maker import Requests
from paracosm.generators.events.preparation import with_events
from paracosm.generators.generated_services import COMPOSED, source_of
from paracosm.generators.jobs.holdout import HeldOut
from paracosm.generators.lint import conversation_trials, intent_trials, job_trials
from paracosm.generators.options import DEFAULT_SHARES, Options
from paracosm.generators.pipeline import quotas, run_cache
from paracosm.generators.pipeline.shards import Run
from paracosm.generators.question_forms import AUTHORED
from paracosm.generators.quota import Quota
from paracosm.generators.resampling.resampler import Resampler
from paracosm.generators.routines.run_settings import RunSettings, for_own_tables, hold_out, is_held
from paracosm.generators.routines.runner import kinds_of
from paracosm.generators.routines.workflows import tables
from paracosm.generators.tasks.questions import speaking_for_themselves, with_questions
from paracosm.grammar.diagnostics import ParacosmError, WorldError, did_you_mean
from paracosm.grammar.program import Intent, Job
from paracosm.grammar.solve_shapes import may_do_nothing

Source = TypeVar("Source", Intent, Job)
_MADE_OF_STEPS = {Kind.WORKFLOW, Kind.CONVERSATION}


@contextmanager
def prepared(world: World, options: Options, given: Universe | None, resample: bool = False) -> Iterator[Run]:
    """From the cache, or else kept there when the block ends, with all that was compiled inside it."""
    key = None if given else run_cache.key_of(world, options)
    if run := key and run_cache.kept_run(key, world, options):
        yield run
        return
    yield (run := prepare(world, options, given, resample))
    if key:
        run_cache.keep(key, world, run)


def prepare(world: World, options: Options, given: Universe | None, resample: bool = False) -> Run:
    resampler = Resampler(given) if given and resample else None
    if resampler:
        trials = [resampler.universe(stream_key("trial", at)) for at in range(intent_trials.THOROUGH.universes)]
    else:
        trials = [given] if given else intent_trials.trial_universes(world, options.size)
    if options.references == "written" and not world.program.references:
        raise ParacosmError("references: this world has no `refer` lines; write some, or leave the option out")
    has_own = options.uses_written(world.program) and not options.questions
    world = with_questions(trials[0], options.forms, speaking_for_themselves(world.program) if has_own else ())
    world = with_jobs([moved(trial, world) for trial in trials], options)
    known = [world.omittable[intent] for intent in world.program.intents.values()]
    known += [world.omittable[job] for job in world.program.jobs.values()]
    for name in options.weights.keys() - known:
        hint = did_you_mean(name, known, "`paracosm atoms` lists them")
        raise ParacosmError(f"weights: this world has no intent `{name}`; {hint}")
    trials = [moved(trial, world) for trial in trials]
    run = _run(trials, options, intent_trials.THOROUGH)
    if resampler:
        return replace(run, given=given, resampler=resampler, plan=run.plan.for_rows(resampler.rows))
    return replace(run, given=trials[0], setting=for_own_tables(run.setting, options.split)) if given else run


def prepare_environment(world: World, options: Options, place: int) -> Run:
    """The whole world has been checked, and has its questions, so a brief trial is enough."""
    trials = intent_trials.trial_universes(world, options.size, intent_trials.BRIEF)
    first, own = options.of_environment(place)
    return replace(_run(trials, own, intent_trials.BRIEF, first), environment=place)


def _run(trials: Sequence[Universe], options: Options, effort: intent_trials.Effort, first: int = 0) -> Run:
    world = trials[0].world
    analysis = analysis_of(world)
    hops, is_written = options.hops_for(world.program), options.uses_written(world.program)
    setting = RunSettings(held_out=hold_out(analysis, options), is_written=is_written)
    # A service that is only used lends its data and tools, not its tasks.
    requested = {service.name for service in world.program.services if service.requested}
    intents = [each for each in analysis.intents if each.service in requested and world.has(each)]
    intents = [each for each in intents if options.held_out or not is_held(each, options)]
    kinds = [kind for kind in options.kinds or DEFAULT_SHARES if kind != Kind.JOB]
    eventful = [each for each in intents if each.events and Kind.ACTION in kinds]
    intents = [each for each in intents if not each.events]
    only_as_steps = {*kinds} <= _MADE_OF_STEPS
    intents = [each for each in intents if {*kinds} & {*_MADE_OF_STEPS, *kinds_of(each)}]
    tried = intent_trials.try_intents(trials, [0] if only_as_steps else hops, intents, effort, is_written)
    alone = {kind: tried.able.get(Quota(kind, 0, AUTHORED * (kind == Kind.QUESTION)), []) for kind in DEFAULT_SHARES}
    allowed, forbidden = alone[Kind.ACTION] + alone[Kind.QUESTION], [*alone[Kind.REFUSAL]]
    setting = _add_workflows(tried, trials, options, setting)
    for quota, able in tried.able.items() if setting.held_out and not only_as_steps else ():
        if quota.kind != Kind.WORKFLOW:
            able[:] = [intent for intent in able if intent_trials.try_quota(tried, trials, quota, [intent], setting)]
    held = HeldOut(options.hold_out, options.hold_out_shapes, options.hold_out_phrasings, options.held_out)
    sources = sources_of(world, options)
    jobs = [job for job in world.program.jobs.values() if job.service in requested and world.has(job)]
    tried_jobs = _try_jobs(trials, [job for job in jobs if source_of(job.service) in sources], options, held)

    def weighted(able: list[Source]) -> list[Source]:
        return [each for each in able for _ in range(options.weights.get(world.omittable[each], 1))]

    requests, levels = Requests(weighted(allowed), weighted(forbidden)), options.levels_of(Kind.CONVERSATION)
    tried_talk = conversation_trials.try_levels(trials, requests, levels, setting, tried.explanations)
    authored = _try_events(tried, trials, options, eventful)
    sizes = declared_plans.shares_of_sizes(world.program, options)
    shares = quotas.shares_of(options, hops, sizes, tried, {Kind.JOB: tried_jobs, Kind.CONVERSATION: tried_talk})
    run = Run(
        world,
        options,
        quotas.QuotaPlan.of(options, shares, first),
        {quota: weighted([x for x in tried.able[quota] if not x.events]) for quota in shares if not quota.level},
        {
            quota: _shared_out(weighted(tried_jobs.able[quota.level]), sources)
            for quota in shares
            if quota.kind == Kind.JOB
        },
        setting,
        held,
        requests=requests,
        losses=tried.explanations + tried_jobs.explanations,
    )
    if not options.events:
        return run
    return with_events(run, trials, shares, {quota: weighted(authored[quota]) for quota in shares if quota in authored})


def _try_events(
    tried: intent_trials.TrialResults, trials: Sequence[Universe], options: Options, intents: list[Intent]
) -> dict[Quota, list[Intent]]:
    """For each quota, those of these intents that give a task. If every task is to have an event, no other need."""
    if intents and options.events < 1 and options.kinds and not tried.able.get(Quota(Kind.ACTION, 0)):
        raise quotas.Unmet("every action of this world has an event; pass --events 1")
    if not options.events:
        return {}
    hops = options.hops_for(trials[0].world.program)
    own = intent_trials.try_intents(trials, hops, intents, tried.effort, tried.is_written)
    tried.losses += own.losses
    for quota, able in own.able.items() if options.events == 1 else ():
        tried.able[quota] = tried.able.get(quota) or able
    return own.able


def _try_jobs(trials: Sequence[Universe], jobs: list[Job], options: Options, held: HeldOut) -> job_trials.JobTrials:
    """Nobody wrote a composed job, so nobody is told what is wrong with one."""
    composed = [job for job in jobs if source_of(job.service) == COMPOSED]
    tried = job_trials.try_jobs(trials, [job for job in jobs if job not in composed], options.levels, held)
    for job in composed:
        with suppress(WorldError):
            own = job_trials.try_jobs(trials, [job], options.levels, held)
            for level in options.levels:
                tried.able[level] += own.able[level]
                tried.rejects[level] += own.rejects[level]
    found = {source_of(job.service) for able in tried.able.values() for job in able}
    for source in sorted((options.jobs or {}).keys() - found) if found else ():
        raise quotas.Unmet(f"this world gives no {source} jobs at these levels; leave `{source}` out of --jobs")
    return tried


def _shared_out(jobs: list[Job], sources: Mapping[str, int]) -> list[Job]:
    """Each source has its share of the list, however many jobs it has."""
    groups = {source: own for source in sources if (own := [job for job in jobs if source_of(job.service) == source])}
    length = math.lcm(*map(len, groups.values()))
    return [job for source, own in groups.items() for job in own * (sources[source] * length // len(own))]


def _add_workflows(
    tried: intent_trials.TrialResults, trials: Sequence[Universe], options: Options, setting: RunSettings
) -> RunSettings:
    """Their steps are the written intents that give tasks by themselves."""
    intents = [*tried.able.get(Quota(Kind.ACTION, 0), []), *tried.able.get(Quota(Kind.QUESTION, 0, AUTHORED), [])]
    # A step can't turn out to need no change, so in a workflow such an intent's condition would always be met.
    intents = [intent for intent in intents if not may_do_nothing(intent)]
    intents = [intent for intent in intents if not hands_over(intent)]  # That ends an agent's part.
    intents = [intent for intent in intents if not said_givens(trials[0].world.layout, intent)]
    sizes = [
        size
        for size in declared_plans.shares_of_sizes(trials[0].world.program, options)
        if size[0] <= len({intent.service for intent in intents})
    ]
    if not sizes:
        return setting
    refusable = tried.able.get(Quota(Kind.REFUSAL, 0), [])
    analysis, hidden = analysis_of(trials[0].world), tried.hidden_yields
    plans = declared_plans.plans_for(analysis, intents, refusable, hidden, sizes, options)
    by_type = declared_plans.sizes_by_type(analysis.program, intents, plans, sizes, options)
    with LOCK:
        table, declared, linked = tables.lay_out(
            analysis, intents, refusable, hidden, plans, bool(by_type), setting.is_written
        )
    setting = replace(setting, intent_tables=table)
    for size, hops in product(sizes, options.hops_for(analysis.program)):
        starters = declared.get((size, hops), [])
        starters += [each for each in linked if each in by_type.get(size, ()) and each not in starters]
        if starters:
            quota = Quota(Kind.WORKFLOW, hops, services=size[0], steps=size[1])
            tried.able[quota] = starters * intent_trials.try_quota(tried, trials, quota, starters, setting)
    return setting
