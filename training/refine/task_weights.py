"""Weights for the next generation. A group of rollouts teaches only if some succeed and some fail."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from paracosm.training.refine.task_stats import TaskStats

HEAVIEST = 5
FEWEST_ROLLOUTS = 8
_SOUND_SHARE = 0.9  # More of an intent with fewer sound tasks would be more wrong rewards.


def _disagreement(tallies: list[TaskStats]) -> float:
    """The chance that two rollouts of a task end differently. If none was tried twice, the tasks are taken as one."""
    counts = [(each.solved, each.rollouts) for each in tallies if each.rollouts > 1]
    counts = counts or [(sum(each.solved for each in tallies), len(tallies))]
    return sum(2 * solved * (tried - solved) / (tried * (tried - 1)) for solved, tried in counts) / len(counts)


def next_weights(verdicts: Mapping[TaskStats, str], earlier: Mapping[str, int]) -> dict[str, int]:
    """By intent or job, without those that weigh 1. One with too few rollouts keeps its weight."""
    by_intent: dict[str, list[TaskStats]] = defaultdict(list)
    for each in verdicts:
        for intent in each.intents:
            by_intent[intent].append(each)
    weights = dict(earlier)
    for intent, tallies in by_intent.items():
        sound = [each for each in tallies if verdicts[each] != "suspect"]
        if len(sound) < _SOUND_SHARE * len(tallies):
            weights[intent] = 1
        elif sum(each.rollouts for each in sound) >= FEWEST_ROLLOUTS:
            weights[intent] = 1 + round((HEAVIEST - 1) * min(1, 2 * _disagreement(sound)))
    return {intent: weight for intent, weight in sorted(weights.items()) if weight != 1}
