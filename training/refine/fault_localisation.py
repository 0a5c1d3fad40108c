"""Tells a fault of the world from a weak agent: it draws the same wrong step, and only where one site is in play."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

from paracosm.adapters.diagnosis.fault_sites import Site
from paracosm.grammar.atoms import Atom
from paracosm.training.refine.task_stats import TaskStats

FEWEST_TASKS = 3
_LOG_CHANCE = math.log(0.001)
_REPEATS = 2 / 3


@dataclass(frozen=True)
class Suspect:
    site: Site
    alternatives: list[Site]  # These fit the same tasks, so the rollouts can't tell them from `site`.
    mistake: str
    hits: list[TaskStats]  # The tasks whose rollouts agree on the mistake, among
    exposed: list[TaskStats]  # those that have the site.
    controls: list[TaskStats]  # Comparable tasks that don't have it.
    log_chance: float


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def log_fisher(hits: int, exposed: int, failed: int, controls: int) -> float:
    """The logarithm of the chance that so many of the failures would fall among the exposed: Fisher's exact test."""
    failures = hits + failed
    counts = range(hits, min(exposed, failures) + 1)
    terms = [_log_choose(exposed, count) + _log_choose(controls, failures - count) for count in counts]
    top = max(terms)
    return top + math.log(sum(math.exp(term - top) for term in terms)) - _log_choose(exposed + controls, failures)


def _repeats(mistake: str, exposed: list[TaskStats]) -> float:
    """How often a rollout makes the mistake, given that another of its task did. Chance slips don't repeat."""
    counts = [(sum(trace.mistake == mistake for trace in each.traces), each.rollouts) for each in exposed]
    if pairs := sum(made * (rollouts - 1) for made, rollouts in counts):
        return sum(made * (made - 1) for made, _ in counts) / pairs
    return sum(made for made, _ in counts) / sum(rollouts for _, rollouts in counts)


def _test(
    site: Site, mistake: str, hits: list[TaskStats], exposed: list[TaskStats], controls: list[TaskStats]
) -> Suspect | None:
    """Any failure counts against the controls, and only this mistake for the site, so a weak agent accuses nothing."""
    if len(hits) < FEWEST_TASKS or _repeats(mistake, exposed) < _REPEATS:
        return None
    log_chance = log_fisher(len(hits), len(exposed), sum(each.mostly_fails for each in controls), len(controls))
    return Suspect(site, [], mistake, hits, exposed, controls, log_chance) if log_chance < _LOG_CHANCE else None


def _comparable(tallies: list[TaskStats], demands: Collection[str], hops: int, steps: int) -> list[TaskStats]:
    """Those that take the same sort of thing, and are no shorter."""
    return [t for t in tallies if not t.demands.isdisjoint(demands) and t.hops >= hops and len(t.intents) >= steps]


def _candidates(tallies: list[TaskStats]) -> Iterator[Suspect]:
    groups: dict[tuple[str, Site], list[TaskStats]] = defaultdict(list)
    for each in tallies:
        for site in each.consensus.sites if each.consensus else ():
            if each.consensus and site in each.sites:
                groups[each.consensus.mistake, site].append(each)
    for (mistake, site), hits in groups.items():
        if len(hits) >= FEWEST_TASKS:
            demands = {demand for each in hits if each.consensus for demand in each.consensus.demands}
            hops, steps = min(each.hops for each in hits), min(len(each.intents) for each in hits)
            alike = _comparable(tallies, demands, hops, steps)
            exposed, controls = [t for t in alike if site in t.sites], [t for t in alike if site not in t.sites]
            if suspect := _test(site, mistake, hits, exposed, controls) or _narrowed(site, mistake, hits, exposed):
                yield suspect


def _best(candidates: list[Suspect]) -> Suspect:
    best = min(candidates, key=lambda each: each.log_chance)
    tied = [each for each in candidates if (each.hits, each.exposed) == (best.hits, best.exposed)]
    others = {site.atom: site for each in tied for site in (each.site, *each.alternatives)}
    return replace(best, alternatives=[site for atom, site in others.items() if atom != best.site.atom])


def _narrowed(site: Site, mistake: str, hits: list[TaskStats], exposed: list[TaskStats]) -> Suspect | None:
    """If the mistake is made only in environments that keep some data or policy, that is the likelier cause."""
    found = []
    common: frozenset[Atom] = frozenset.intersection(*(each.setting for each in hits))
    for atom in sorted(common, key=lambda each: each.name):
        keeping, controls = [t for t in exposed if atom in t.setting], [t for t in exposed if atom not in t.setting]
        narrower = Site(atom, f"in tasks that also have {site.atom.name}")
        if controls and (suspect := _test(narrower, mistake, hits, keeping, controls)):
            found.append(suspect)
    return _best(found) if found else None


def find_suspects(tallies: list[TaskStats]) -> list[Suspect]:
    """The strongest first. Each takes its tasks out of the count, so that one fault doesn't hide another."""
    found = []
    while candidates := list(_candidates(tallies)):
        best = _best(candidates)
        found.append(_narrowed(best.site, best.mistake, best.hits, best.exposed) or best)
        explained = set(best.hits)
        tallies = [each for each in tallies if each not in explained]
    return found


def verdicts(tallies: list[TaskStats], suspects: list[Suspect]) -> dict[TaskStats, str]:
    """Each task is `solved`, `mixed`, `hard` or `suspect`."""
    accusing = {each for suspect in suspects for each in suspect.hits}

    @cache
    def is_able(demands: frozenset[str], hops: int, steps: int) -> bool:
        """Whether the agent mostly solves such tasks. If it doesn't, its agreeing with itself shows nothing."""
        alike = [each for each in _comparable(tallies, demands, hops, steps) if each not in accusing]
        return 2 * sum(each.mostly_fails for each in alike) < len(alike)

    def verdict(each: TaskStats) -> str:
        shared = each.consensus
        is_agreed = shared and not each.solved and each.rollouts >= 3
        if each in accusing or (shared and is_agreed and is_able(shared.demands, each.hops, len(each.intents))):
            return "suspect"
        return "hard" if not each.solved else "mixed" if each.traces else "solved"

    return {each: verdict(each) for each in tallies}
