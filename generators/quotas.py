"""Fixes, before anything is drawn, how many tasks of each kind and length every universe is to give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from paracosm.generators.drops import Drop
from paracosm.generators.options import DEFAULT_HOPS, DEFAULT_SHARES, Options
from paracosm.generators.probing import Probe
from paracosm.generators.workbench import Quota
from paracosm.grammar.diagnostics import ParacosmError

TASKS_IN_UNIVERSE = 100
_PARTS = 12
_TASKS_IN_SHARD = 5_000
_SIZE_IN_SHARD = 200_000


def unmet(problem: str, drops: Mapping[Drop, int], advice: str) -> ParacosmError:
    lines = [f"{count:>9,}  {drop}" for drop, count in Counter(drops).most_common(6)]
    return ParacosmError(
        "\n".join([f"{problem}.", *(["Draws were dropped because:", *lines] if lines else []), advice])
    )


def describe(quota: Quota) -> str:
    return f"{quota[0]} tasks of {quota[1]} hop{'s' * (quota[1] != 1)}"


def shares_of(options: Options, probe: Probe) -> dict[Quota, int]:
    """What was asked for by name must be possible. What was left to the defaults is used where it is."""
    kinds, hops = options.kinds or DEFAULT_SHARES, options.hops or DEFAULT_HOPS
    every = {(kind, length): kinds[kind] * hops[length] for kind in kinds for length in hops}
    groups = [[quota for quota in every if quota[0] == kind] for kind in options.kinds or ()]
    groups += [[quota for quota in every if quota[1] == length] for length in options.hops or ()]
    for group in [[quota] for quota in every] if options.kinds and options.hops else [*groups, list(every)]:
        if not any(probe.able.get(quota) for quota in group):
            drops: Counter[Drop] = sum((probe.drops.get(quota, Counter()) for quota in group), Counter())
            names = [{quota[at] for quota in group} for at in (0, 1)]
            what = describe(group[0]) if len(group) == 1 else f"{group[0][0]} tasks" if len(names[0]) == 1 else "tasks"
            what += f" of {group[0][1]} hops" * (len(names[0]) > 1 and len(names[1]) == 1)
            needs = "Actions need an intent that writes, refusals a policy too, and hops need fields with `says`."
            raise unmet(f"this world gives no {what}", drops, f"{needs} `paracosm check` tells more.")
    able = {quota: len(probe.able[quota]) for quota in every if probe.able.get(quota)}
    if options.hops:
        return {quota: every[quota] for quota in able}
    # Lengths that few intents reach get fewer tasks, or those intents would crowd out the rest.
    in_kind = {kind: sum(count for quota, count in able.items() if quota[0] == kind) for kind in kinds}
    return {quota: max(1, round(_PARTS * kinds[quota[0]] * count / in_kind[quota[0]])) for quota, count in able.items()}


@dataclass(frozen=True)
class Plan:
    """Task number n belongs to the quota at place n of an endless, evenly mixed cycle."""

    tasks: int
    universes: int
    universes_in_shard: int
    prefixes: list[Counter[Quota]]

    @classmethod
    def of(cls, options: Options, shares: dict[Quota, int]) -> Plan:
        universes = options.universes or -(-options.tasks // TASKS_IN_UNIVERSE)
        in_shard = max(1, min(_TASKS_IN_SHARD * universes // options.tasks, _SIZE_IN_SHARD // options.size))
        cycle = sorted(
            ((turn + 0.5) / share, quota[1], quota) for quota, share in shares.items() for turn in range(share)
        )
        prefixes: list[Counter[Quota]] = [Counter()]
        for *_, quota in cycle:
            prefixes.append(prefixes[-1] + Counter([quota]))
        return cls(options.tasks, universes, in_shard, prefixes)

    @property
    def shards(self) -> int:
        return -(-self.universes // self.universes_in_shard)

    def universes_of(self, shard: int) -> range:
        return range(shard * self.universes_in_shard, min((shard + 1) * self.universes_in_shard, self.universes))

    def before(self, universe: int) -> dict[Quota, int]:
        cycles, rest = divmod(self.tasks * universe // self.universes, len(self.prefixes) - 1)
        return {quota: cycles * count + self.prefixes[rest][quota] for quota, count in self.prefixes[-1].items()}

    def wanted_from(self, universe: int) -> dict[Quota, int]:
        before = self.before(universe)
        return {quota: count - before[quota] for quota, count in self.before(universe + 1).items()}
