"""Finds, from trials, which of a run's quotas can have which kinds of event."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from paracosm.engine.events.event import EventKind
from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.analysis.request_facts import can_be_a_request
from paracosm.generators.events import authored, lost_replies, races
from paracosm.generators.events.drawing import Drawer
from paracosm.generators.events.supplies import Attach, Supply
from paracosm.generators.options import WITH_EVENTS
from paracosm.generators.pipeline.quotas import QuotaPlan, Unmet
from paracosm.generators.pipeline.shards import Run
from paracosm.generators.quota import Quota
from paracosm.grammar.program import Intent, Job

Source = TypeVar("Source", Intent, Job)
_TRIES_FOR_AN_INTENT, _TRIES_FOR_A_JOB, _TRIES_FOR_A_QUOTA = 16, 2, 24
_ADVICE = (
    "A lost reply needs a write that does harm when it is made twice, and a look-up that shows what it added. A race"
    " needs a request for the best of several things, which a call of the same tool for someone else can use up."
)


def with_events(
    run: Run, trials: Sequence[Universe], shares: dict[Quota, int], eventful: dict[Quota, list[Intent]]
) -> Run:
    """`eventful` has the intents with events of their own that can fill each quota."""
    drawer, supplies = Drawer(run.world, run.setting, run.held_out), []
    for supply in [*supplies_of(run, trials), *authored.supplies_of(eventful)]:
        able = [quota for quota in supply.quotas if _gives(drawer, supply, quota, trials, _TRIES_FOR_A_QUOTA)]
        supplies += [supply.only(able)] * bool(able)
    shares = _with_room(run, shares, {quota for supply in supplies for quota in supply.quotas})
    return replace(
        run,
        plan=QuotaPlan.of(run.options, shares, run.plan.first),
        intents={quota: intents for quota, intents in run.intents.items() if quota in shares},
        jobs={quota: jobs for quota, jobs in run.jobs.items() if quota in shares},
        supplies=supplies,
    )


def supplies_of(run: Run, trials: Sequence[Universe]) -> list[Supply]:
    lost = _supply(run, trials, EventKind.LOST_REPLY, lost_replies.may_suit, lost_replies.attach)
    race = _supply(run, trials, EventKind.RACE, races.may_suit, races.attach)
    return [lost, replace(race, requests={})]  # A user's lines state what the first choice costs.


def _gives(drawer: Drawer, supply: Supply, quota: Quota, trials: Sequence[Universe], tries: int) -> bool:
    each = -(-tries // len(trials))
    return any(
        drawer.draw(supply, quota, trial, stream_key("trial", at), each) for at, trial in enumerate(trials[:tries])
    )


def _supply(
    run: Run, trials: Sequence[Universe], kind: EventKind, may_suit: Callable[[Intent | Job], bool], attach: Attach
) -> Supply:
    """Of a kind that needs no authoring: the run's own intents and jobs, as far as it fits them."""
    drawer, alone = Drawer(run.world, replace(run.setting, held_out=0), run.held_out), Quota(Kind.ACTION, 0)
    suited = {
        intent
        for intent in dict.fromkeys(filter(may_suit, run.requests.allowed))
        if _gives(drawer, Supply(kind, {alone: [intent]}, attach), alone, trials, _TRIES_FOR_AN_INTENT)
    }
    lowest = {job: quota for quota, jobs in reversed(run.jobs.items()) for job in jobs}
    suited_jobs = {
        job
        for job, quota in lowest.items()
        if may_suit(job) and _gives(drawer, Supply(kind, {}, attach, {quota: [job]}), quota, trials, _TRIES_FOR_A_JOB)
    }
    intents = {}
    for quota, able in run.intents.items():
        own = [intent for intent in able if intent in suited]
        if quota.kind == Kind.WORKFLOW and kind == EventKind.LOST_REPLY and suited:
            intents[quota] = _favouring(able, own)  # A later step may have it.
        elif quota.kind in WITH_EVENTS:
            intents[quota] = own
    asked = [intent for intent in run.requests.allowed if intent in suited and can_be_a_request(intent)]
    requests = replace(run.requests, allowed=_favouring([*run.requests.allowed], asked))
    return Supply(
        kind,
        intents,
        attach,
        {quota: [job for job in jobs if job in suited_jobs] for quota, jobs in run.jobs.items()},
        {quota: requests for quota in run.plan.quotas if quota.kind == Kind.CONVERSATION and asked},
    )


def _favouring(every: list[Source], some: list[Source]) -> list[Source]:
    """So that `some` make up a third of the list, or more."""
    return every + some * (len(every) // (2 * len(some) or 1))


def _with_room(run: Run, shares: dict[Quota, int], able: set[Quota]) -> dict[Quota, int]:
    """If the share can't be met otherwise, quotas that can have no event are left out, unless they were named."""
    options, eligible = run.options, [quota for quota in shares if quota.kind in WITH_EVENTS]
    if not able:
        raise Unmet(f"this world gives no events in such tasks.\n{_ADVICE}")
    if sum(shares[quota] for quota in able) >= options.events * sum(shares[quota] for quota in eligible):
        return shares
    named = {"kind": options.kinds, "hops": options.hops, "level": options.level}
    for quota in eligible:
        for name, given in (named | {"services": options.services, "steps": options.steps}).items():
            if given and not any(getattr(each, name) == getattr(quota, name) for each in able):
                raise Unmet(f"this world gives no events in {quota}; leave those out, or ask for fewer.\n{_ADVICE}")
    return {quota: share for quota, share in shares.items() if quota in able or quota not in eligible}
