"""Fixes, before anything is drawn, how many tasks of each kind and length every universe is to give."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from paracosm.generators.lint.intent_trials import Probe
from paracosm.generators.options import DEFAULT_HOPS, DEFAULT_SHARES, Options
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.runner import Quota, kind_of
from paracosm.grammar.diagnostics import ParacosmError

TASKS_IN_UNIVERSE = 100
_LONGEST_CYCLE, _LONGEST_CYCLE_OF_ENVIRONMENT = 6_000, 500
_TASKS_IN_SHARD = 5_000
_SIZE_IN_SHARD = 200_000


class Unmet(ParacosmError):
    """Tasks that were asked for can't be made."""

    reason = "it gives too few tasks"


def unmet(problem: str, drops: Mapping[Reject, int], advice: str) -> Unmet:
    lines = [f"{count:>9,}  {drop}" for drop, count in Counter(drops).most_common(6)]
    return Unmet("\n".join([f"{problem}.", *(["Draws were dropped because:", *lines] if lines else []), advice]))


def _name(kind: str) -> str:
    kind, _, form = kind.partition(":")
    if kind == "workflow" and form:
        return "workflows of {} services and {} steps".format(*form.split("x"))
    return f"`{form}` questions" if form else f"{kind} tasks"


def describe(quota: Quota) -> str:
    return f"{_name(quota[0])} of {quota[1]} hop{'s' * (quota[1] != 1)}"


def _require_possible(options: Options, probe: Probe, every: list[Quota]) -> None:
    """What was asked for by name must be possible. What was left to the defaults is used where it is."""
    groups = {_name(kind): [quota for quota in every if kind_of(quota) == kind] for kind in options.kinds or ()}
    groups |= {_name(f":{form}"): [q for q in every if q[0].endswith(f":{form}")] for form in options.questions or ()}
    for place, (noun, counts) in enumerate({"services": options.services, "steps": options.steps}.items()):
        for count in counts or ():
            fitting = [f"workflow:{size[0]}x{size[1]}" for size in options.sizes if size[place] == count]
            groups[f"workflows of {count} {noun}"] = [quota for quota in every if quota[0] in fitting]
    for hops in options.hops or ():
        groups[f"tasks of {hops} hops"] = [quota for quota in every if quota[1] == hops]
        for kind in options.kinds or ():
            groups[describe((kind, hops))] = [quota for quota in every if (kind_of(quota), quota[1]) == (kind, hops)]
    for what, group in (groups | {"tasks": every}).items():
        if not any(probe.able.get(quota) for quota in group):
            drops: Counter[Reject] = sum((probe.drops.get(quota, Counter()) for quota in group), Counter())
            needs = "Actions need an intent that writes, refusals a policy too, and hops need fields with `says`."
            if "workflow" in what:
                needs = "Name as many worlds as --services asks for, with intents that `yields` or `says` can link."
            raise unmet(f"this world gives no {what}", drops, f"{needs} `paracosm check` tells more.")


def shares_of(options: Options, probe: Probe) -> dict[Quota, int]:
    """Kinds share out the tasks, hops share out each kind, and forms or sizes share out each length."""
    kinds, hops, forms = options.kinds or DEFAULT_SHARES, options.hops or DEFAULT_HOPS, options.forms
    named = {**dict.fromkeys(kinds, 1), **{f"question:{form}": forms[form] for form in forms if "question" in kinds}}
    named |= {f"workflow:{services}x{steps}": share for (services, steps), share in options.sizes.items()}
    every = [(kind, length) for kind in named for length in hops if kind not in ("question", "workflow")]
    _require_possible(options, probe, every)
    able = [quota for quota in every if probe.able.get(quota)]
    weights: dict[Quota, Fraction] = {}
    for kind in kinds:
        groups = {length: [quota for quota in able if (kind_of(quota), quota[1]) == (kind, length)] for length in hops}
        # By default, lengths that few intents reach get fewer tasks, or those intents would crowd out the rest.
        lengths = {
            n: hops[n] if options.hops else sum(len(probe.able[q]) for q in group)
            for n, group in groups.items()
            if group
        }
        for length, weight in lengths.items():
            share, forms_in_all = (
                Fraction(kinds[kind] * weight, sum(lengths.values())),
                sum(named[q[0]] for q in groups[length]),
            )
            weights |= {quota: share * named[quota[0]] / forms_in_all for quota in groups[length]}
    longest = _LONGEST_CYCLE_OF_ENVIRONMENT if options.environments else _LONGEST_CYCLE
    scale = min(
        Fraction(math.lcm(*(weight.denominator for weight in weights.values()))), longest / sum(weights.values())
    )
    return {quota: max(1, round(weight * scale)) for quota, weight in weights.items()}


_GROUPINGS: Sequence[Callable[[Quota], object]] = (kind_of, lambda quota: quota[1], lambda quota: quota)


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
class Plan:
    """Task number n belongs to the quota at place n of an endless, evenly mixed cycle."""

    tasks: int
    universes: int
    universes_in_shard: int
    quotas: list[Quota]
    prefixes: NDArray[np.int64]  # For each place in the cycle, how often each quota has come before it.
    first: int  # The number of its first task. Small environments would otherwise all have the same kinds.

    @classmethod
    def of(cls, options: Options, shares: dict[Quota, int], first: int) -> Plan:
        universes = options.universes or -(-options.tasks // TASKS_IN_UNIVERSE)
        in_shard = max(1, min(_TASKS_IN_SHARD * universes // options.tasks, _SIZE_IN_SHARD // options.size))
        cycle = _mixed(list(enumerate(shares.items())), _GROUPINGS)
        prefixes = np.zeros((len(cycle) + 1, len(shares)), np.int64)
        prefixes[np.arange(len(cycle)) + 1, cycle] = 1
        return cls(options.tasks, universes, in_shard, list(shares), prefixes.cumsum(0), first)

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
