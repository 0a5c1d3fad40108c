"""Works out, from trials, what a world can give and how to share the tasks out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from paracosm.engine.compiler.code import LOCK
from paracosm.engine.store import Store
from paracosm.engine.universe import Universe
from paracosm.engine.world import World
from paracosm.generators import parts, probing, quotas
from paracosm.generators.kit import kit_of
from paracosm.generators.options import DEFAULT_HOPS, Options
from paracosm.generators.questions import with_questions
from paracosm.generators.setting import Setting, hold_out, is_held
from paracosm.generators.shards import Job


def prepare(world: World, options: Options, given: Universe | None) -> Job:
    trials = [given] if given else probing.trial_universes(world, options.size)
    world = with_questions(trials[0], options.forms)
    trials = [Universe(world, Store.restore(world.layout, trial.store.save())) for trial in trials]
    kit = kit_of(world)
    setting = Setting(held_out=hold_out(kit, options))
    # A service that is only used lends its data and tools, not its tasks.
    requested = {service.name for service in world.program.services if service.requested}
    intents = [
        each for each in kit.intents if each.service in requested and (options.held_out or not is_held(each, options))
    ]
    only_workflows = [*(options.kinds or ())] == ["workflow"]
    probe = probing.probe(trials, [0] if only_workflows else options.hops or DEFAULT_HOPS, intents)
    setting = _add_workflows(probe, trials, options, setting)
    for quota, able in probe.able.items() if setting.held_out and not only_workflows else ():
        if not quota[0].startswith("workflow"):
            able[:] = [intent for intent in able if probing.try_quota(probe, trials, quota, [intent], setting)]
    shares = quotas.shares_of(options, probe)
    able_intents = {quota: probe.able[quota] for quota in shares}
    return Job(world, options, quotas.Plan.of(options, shares), able_intents, setting, given and trials[0])


def _add_workflows(probe: probing.Probe, trials: Sequence[Universe], options: Options, setting: Setting) -> Setting:
    """Their steps are the written intents that give tasks by themselves."""
    intents = [intent for kind in ("action", "question:intent") for intent in probe.able.get((kind, 0), [])]
    sizes = [size for size in options.sizes if size[0] <= len({intent.service for intent in intents})]
    if not sizes:
        return setting
    refusable = probe.able.get(("refusal", 0), [])
    with LOCK:
        table, starters = parts.lay_out(kit_of(trials[0].world), intents, refusable, probe.hidden_yields)
    setting = replace(setting, parts=table)
    for services, steps in sizes if starters else ():
        for hops in options.hops or DEFAULT_HOPS:
            quota = f"workflow:{services}x{steps}", hops
            probe.able[quota] = starters * probing.try_quota(probe, trials, quota, starters, setting)
    return setting
