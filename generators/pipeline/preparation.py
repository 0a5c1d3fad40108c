"""Works out, from trials, what a world can give and how to share the tasks out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from paracosm.engine.compiler.linker import LOCK
from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.vm.universe_memory import Store
from paracosm.engine.world import World
from paracosm.generators.analysis.argument_roles import hands_over
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.lint import intent_trials
from paracosm.generators.options import DEFAULT_HOPS, Options
from paracosm.generators.pipeline import quotas
from paracosm.generators.pipeline.shards import Job
from paracosm.generators.question_forms import AUTHORED
from paracosm.generators.quota import Quota
from paracosm.generators.routines.run_settings import RunSettings, for_own_tables, hold_out, is_held
from paracosm.generators.routines.workflows import tables
from paracosm.generators.tasks.questions import with_questions
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Intent
from paracosm.grammar.solve_shapes import may_do_nothing


def prepare(world: World, options: Options, given: Universe | None) -> Job:
    trials = [given] if given else intent_trials.trial_universes(world, options.size)
    world = with_questions(trials[0], options.forms)
    known = [world.omittable[intent] for intent in world.program.intents.values()]
    for name in options.weights.keys() - known:
        hint = did_you_mean(name, known, "`paracosm atoms` lists them")
        raise ParacosmError(f"weights: this world has no intent `{name}`; {hint}")
    trials = [Universe(world, Store.restore(world.layout, trial.store.save())) for trial in trials]
    job = _job(trials, options, intent_trials.THOROUGH)
    return replace(job, given=trials[0], setting=for_own_tables(job.setting, options.split)) if given else job


def prepare_environment(world: World, options: Options, place: int) -> Job:
    """The whole world has been checked, and has its questions, so a brief trial is enough."""
    trials = intent_trials.trial_universes(world, options.size, intent_trials.BRIEF)
    first, own = options.of_environment(place)
    return replace(_job(trials, own, intent_trials.BRIEF, first), environment=place)


def _job(trials: Sequence[Universe], options: Options, effort: intent_trials.Effort, first: int = 0) -> Job:
    world = trials[0].world
    analysis = analysis_of(world)
    setting = RunSettings(held_out=hold_out(analysis, options))
    # A service that is only used lends its data and tools, not its tasks.
    requested = {service.name for service in world.program.services if service.requested}
    intents = [each for each in analysis.intents if each.service in requested and world.has(each)]
    intents = [each for each in intents if options.held_out or not is_held(each, options)]
    only_workflows = [*(options.kinds or ())] == [Kind.WORKFLOW]
    tried = intent_trials.try_intents(trials, [0] if only_workflows else options.hops or DEFAULT_HOPS, intents, effort)
    setting = _add_workflows(tried, trials, options, setting)
    for quota, able in tried.able.items() if setting.held_out and not only_workflows else ():
        if quota.kind != Kind.WORKFLOW:
            able[:] = [intent for intent in able if intent_trials.try_quota(tried, trials, quota, [intent], setting)]
    shares = quotas.shares_of(options, tried)

    def weighted(able: list[Intent]) -> list[Intent]:
        return [intent for intent in able for _ in range(options.weights.get(world.omittable[intent], 1))]

    able_intents = {quota: weighted(tried.able[quota]) for quota in shares}
    return Job(
        world, options, quotas.QuotaPlan.of(options, shares, first), able_intents, setting, losses=tried.explanations
    )


def _add_workflows(
    tried: intent_trials.TrialResults, trials: Sequence[Universe], options: Options, setting: RunSettings
) -> RunSettings:
    """Their steps are the written intents that give tasks by themselves."""
    intents = [*tried.able.get(Quota(Kind.ACTION, 0), []), *tried.able.get(Quota(Kind.QUESTION, 0, AUTHORED), [])]
    # A step can't turn out to need no change, so in a workflow such an intent's condition would always be met.
    intents = [intent for intent in intents if not may_do_nothing(intent)]
    intents = [intent for intent in intents if not hands_over(intent)]  # That ends an agent's part.
    sizes = [size for size in options.sizes if size[0] <= len({intent.service for intent in intents})]
    if not sizes:
        return setting
    refusable = tried.able.get(Quota(Kind.REFUSAL, 0), [])
    with LOCK:
        table, starters = tables.lay_out(analysis_of(trials[0].world), intents, refusable, tried.hidden_yields)
    setting = replace(setting, intent_tables=table)
    for services, steps in sizes if starters else ():
        for hops in options.hops or DEFAULT_HOPS:
            quota = Quota(Kind.WORKFLOW, hops, services=services, steps=steps)
            tried.able[quota] = starters * intent_trials.try_quota(tried, trials, quota, starters, setting)
    return setting
