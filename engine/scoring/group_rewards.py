"""Rewards that compare several rollouts of one task."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable

from paracosm.engine.scoring.rubric import Score
from paracosm.grammar.diagnostics import ParacosmError

_LEAST_WEIGHT = 0.1  # A criterion that every rollout meets still counts, so only a whole task earns 1.


def completion_rewards(scores: Iterable[Score]) -> list[float]:
    """For each rollout of one task, the weighted share of criteria met. Rarely met ones weigh more."""
    rubrics = [score.rubric for score in scores]
    if any(rubric.keys() != rubrics[0].keys() for rubric in rubrics):
        raise ParacosmError("these scores have different criteria; a group is the rollouts of one task")
    weights = {
        name: _LEAST_WEIGHT + statistics.fmean(not rubric[name] for rubric in rubrics)
        for name in (rubrics[0] if rubrics else ())
    }
    whole = math.fsum(weights.values())
    return [math.fsum(weight for name, weight in weights.items() if rubric[name]) / whole for rubric in rubrics]


def advantages(rewards: Iterable[float]) -> list[float]:
    """Each reward's distance from the group's mean, in standard deviations. All are 0 if the rewards are equal."""
    values = [float(reward) for reward in rewards]
    if not all(map(math.isfinite, values)):
        raise ParacosmError("a reward must be a finite number")
    if len(set(values)) < 2:
        return [0.0] * len(values)
    mean, spread = statistics.fmean(values), statistics.pstdev(values)
    return [(value - mean) / spread for value in values]
