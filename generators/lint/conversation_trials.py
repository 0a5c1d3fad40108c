"""Finds which levels of conversation a world gives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from paracosm.engine.plan import Kind
from paracosm.engine.universe import Universe
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.conversations.levels import Agenda
from paracosm.generators.conversations.maker import ConversationMaker, Requests
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.run_settings import RunSettings

_PATIENCE = 30


@dataclass
class ConversationTrials:
    explanations: tuple[str, ...]
    able: dict[int, list[Agenda]] = field(default_factory=dict)  # By level.
    rejects: dict[int, Counter[Reject]] = field(default_factory=dict)


def try_levels(
    universes: Sequence[Universe],
    requests: Requests,
    levels: Collection[int],
    setting: RunSettings,
    explanations: tuple[str, ...],
) -> ConversationTrials:
    found = ConversationTrials(explanations, {level: [] for level in levels}, {level: Counter() for level in levels})
    if quotas := [Quota(Kind.CONVERSATION, 0, level=level) for level in levels if requests.agendas(level)]:
        maker = ConversationMaker(analysis_of(universes[0].world), quotas, requests, setting)
        for quota in quotas:
            if any([*maker.make(each, {quota: 1}, each.store.header.key, _PATIENCE)] for each in universes):
                found.able[quota.level] = requests.agendas(quota.level)
            found.rejects[quota.level] = maker.rejects[quota]
    return found
