"""Fixes, before anything is drawn, how many tasks of each kind and length every universe is to give."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import attrgetter
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from paracosm.engine.plan import Kind
from paracosm.generators.lint.intent_trials import TrialResults
from paracosm.generators.options import DEFAULT_SHARES, LEVELLED, Options
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.grammar.diagnostics import ParacosmError

TASKS_IN_UNIVERSE = 100
_LONGEST_CYCLE, _LONGEST_CYCLE_OF_ENVIRONMENT = 6_000, 500
_TASKS_IN_SHARD = 5_000
_SIZE_IN_SHARD = 200_000
_ROWS_IN_SHARD = 500_000
_ADVICE = (
    "Actions need an intent that writes, refusals a policy too, and hops need fields with `says`. "
    "An intent with events needs --events."
)
_WORKFLOW_ADVICE = (
    "Name as many worlds as --services asks for, with intents that `yields` or `says` can link. "
    "If they declare workflows, add steps to those or pass --links type."
)
_LEVEL_ADVICE = {
    Kind.JOB: "Higher levels need more clauses and settings; `paracosm check` tells more. A composed job needs an "
    "intent that acts on a row, a tool that lists such rows, and shown fields that vary.",
    Kind.CONVERSATION: "Its requests are intents that write, or answer with one value. `paracosm check` tells more.",
}


class LevelTrials(Protocol):
    """By level: what gives one, and why draws were dropped."""

    @property
    def able(self) -> Mapping[int, Sized]: ...

    @property
    def rejects(self) -> Mapping[int, Counter[Reject]]: ...

    @property
    def explanations(self) -> tuple[str, ...]: ...


class Unmet(ParacosmError):
    """Tasks that were asked for can't be made."""

    reason = "it gives too few tasks"


def unmet(problem: str, drops: Mapping[Reject, int], advice: str) -> Unmet:
    lines = [f"{count:>9,}  {drop}" for drop, count in Counter(drops).most_common(6)]
    return Unmet("\n".join([f"{problem}.", *(["Draws were dropped because:", *lines] if lines else []), advice]))


def _require_possible(options: Options, tried: TrialResults, every: list[Quota]) -> None:
    """What was asked for by name must be possible. What was left to the defaults is used where it is."""

    def require(what: str, group: list[Quota], kind: Kind | None = None) -> None:
        if not any(tried.able.get(quota) for quota in group):
            drops: Counter[Reject] = sum((tried.rejects.get(quota, Counter()) for quota in group), Counter())
            advice = _WORKFLOW_ADVICE if kind == Kind.WORKFLOW else _ADVICE
            advice = "\n".join([*tried.explanations, advice])
            raise unmet(f"this world gives no {what}", drops, f"{advice} `paracosm check` tells more.")

    kinds = [kind for kind in options.kinds or () if kind not in LEVELLED]
    for kind in kinds:
        require(f"{kind} tasks", [quota for quota in every if quota.kind == kind], kind)
    for form in options.questions or ():
        require(f"`{form}` questions", [quota for quota in every if quota.form == form])
    for count in options.services or ():
        require(f"workflows of {count} services", [quota for quota in every if quota.services == count], Kind.WORKFLOW)
    for count in options.steps or ():
        require(f"workflows of {count} steps", [quota for quota in every if quota.steps == count], Kind.WORKFLOW)
    for hops in options.hops or ():
        require(f"tasks of {hops} hops", [quota for quota in every if quota.hops == hops])
        for kind in kinds:
            require(str(Quota(kind, hops)), [quota for quota in every if quota.group == Quota(kind, hops)], kind)
    if not any(map(options.levels_of, LEVELLED)):
        require("tasks", every)


def _shares_of_levels(options: Options, kind: Kind, tried: LevelTrials) -> dict[Quota, Fraction]:
    levels = options.levels_of(kind)
    able = {level: share for level, share in levels.items() if tried.able[level]}
    if lacking := [level for level in levels if level not in able and (options.level or not able)]:
        drops = sum((tried.rejects[level] for level in lacking), Counter[Reject]())
        what = f"{kind}s of level {lacking[0]}" if options.level else f"{kind}s"
        raise unmet(f"this world gives no {what}", drops, "\n".join([*tried.explanations, _LEVEL_ADVICE[kind]]))
    whole = Fraction((options.kinds or {}).get(kind, 0), sum(able.values()) or 1)
    return {Quota(kind, 0, level=level): share * whole for level, share in able.items()}


def _shares_in_groups(
    options: Options, hops: Mapping[int, int], sizes: Mapping[tuple[int, int], int]
) -> dict[Quota, int]:
    """Every quota that the options allow, with its share among those of its kind and hops."""
    kinds = options.kinds or DEFAULT_SHARES
    shares = {Quota(kind, n): 1 for kind in (Kind.ACTION, Kind.REFUSAL) if kind in kinds for n in hops}
    shares |= {Quota(Kind.QUESTION, n, form): share for form, share in options.forms.items() for n in hops}
    for (services, steps), share in sizes.items():
        shares |= {Quota(Kind.WORKFLOW, n, services=services, steps=steps): share for n in hops}
    return shares


def shares_of(
    options: Options,
    hops: Mapping[int, int],
    sizes: Mapping[tuple[int, int], int],
    tried: TrialResults,
    levelled: Mapping[Kind, LevelTrials],
) -> dict[Quota, int]:
    """Kinds share out the tasks, hops share out each kind, and forms or sizes share out each length."""
    kinds, in_group = options.kinds or DEFAULT_SHARES, _shares_in_groups(options, hops, sizes)
    _require_possible(options, tried, list(in_group))
    able = [quota for quota in in_group if tried.able.get(quota)]
    weights: dict[Quota, Fraction] = {}
    for kind, levels in levelled.items():
        weights |= _shares_of_levels(options, kind, levels)
    for kind in kinds:
        groups = {length: [quota for quota in able if quota.group == Quota(kind, length)] for length in hops}
        # By default, lengths that few intents reach get fewer tasks, or those intents would crowd out the rest.
        lengths = {
            n: hops[n] * (1 if options.hops else sum(len(tried.able[q]) for q in group))
            for n, group in groups.items()
            if group
        }
        for length, weight in lengths.items():
            share = Fraction(kinds[kind] * weight, sum(lengths.values()))
            whole_group = sum(in_group[quota] for quota in groups[length])
            weights |= {quota: share * in_group[quota] / whole_group for quota in groups[length]}
    longest = _LONGEST_CYCLE_OF_ENVIRONMENT if options.environments else _LONGEST_CYCLE
    scale = min(
        Fraction(math.lcm(*(weight.denominator for weight in weights.values()))), longest / sum(weights.values())
    )
    return {quota: max(1, round(weight * scale)) for quota, weight in weights.items()}


_GROUPINGS: Sequence[Callable[[Quota], object]] = (attrgetter("kind"), attrgetter("hops"), lambda quota: quota)


def _mixed(shares: list[tuple[int, tuple[Quota, int]]], groupings: Sequence[Callable[[Quota], object]]) -> list[int]:
    """Each quota's number as often as its share, spread evenly by kind, then by hops, then by form."""
    if not groupings:
        return [number for number, (_, share) in shares for _ in range(share)]
    groups: dict[object, list[tuple[int, tuple[Quota, int]]]] = {}
    for entry in shares:
        groups.setdefault(groupings[0](entry[1][0]), []).append(entry)
    runs = [_mixed(group, groupings[1:]) for group in groups.values()]
    # Forms are staggered, or a small dataset would lack the same rare ones at every length.
    phases = [0.5 if groupings[1:] else (0.618 * (run[0] + 1)) % 1 for run in runs]
    places = [((at + phase) / len(run), n) for run, phase in zip(runs, phases, strict=True) for at, n in enumerate(run)]
    return [number for _, number in sorted(places)]


@dataclass(frozen=True)
class QuotaPlan:
    """Task number n belongs to the quota at place n of an endless, evenly mixed cycle."""

    tasks: int
    universes: int
    universes_in_shard: int
    quotas: list[Quota]
    prefixes: NDArray[np.int64]  # For each place in the cycle, how often each quota has come before it.
    first: int  # The number of its first task. Small environments would otherwise all have the same kinds.

    @classmethod
    def of(cls, options: Options, shares: dict[Quota, int], first: int) -> QuotaPlan:
        universes = options.universes or -(-options.tasks // TASKS_IN_UNIVERSE)
        in_shard = max(1, min(_TASKS_IN_SHARD * universes // options.tasks, _SIZE_IN_SHARD // options.size))
        cycle = _mixed(list(enumerate(shares.items())), _GROUPINGS)
        prefixes = np.zeros((len(cycle) + 1, len(shares)), np.int64)
        prefixes[np.arange(len(cycle)) + 1, cycle] = 1
        return cls(options.tasks, universes, in_shard, list(shares), prefixes.cumsum(0), first)

    def for_rows(self, rows: int) -> QuotaPlan:
        """With shards that suit universes of this many rows, whatever `size` says."""
        return replace(self, universes_in_shard=max(1, min(self.universes_in_shard, _ROWS_IN_SHARD // max(rows, 1))))

    @property
    def shares(self) -> dict[Quota, int]:
        return dict(zip(self.quotas, self.prefixes[-1].tolist(), strict=True))

    @property
    def shards(self) -> int:
        return -(-self.universes // self.universes_in_shard)

    def universes_of(self, shard: int) -> range:
        return range(shard * self.universes_in_shard, min((shard + 1) * self.universes_in_shard, self.universes))

    def _before(self, universe: int) -> NDArray[np.int64]:
        cycles, rest = divmod(self.first + self.tasks * universe // self.universes, len(self.prefixes) - 1)
        counts: NDArray[np.int64] = cycles * self.prefixes[-1] + self.prefixes[rest]
        return counts

    def wanted_from(self, universe: int, count: int = 1) -> dict[Quota, int]:
        """Of `count` universes, from this one on."""
        return dict(zip(self.quotas, (self._before(universe + count) - self._before(universe)).tolist(), strict=True))
