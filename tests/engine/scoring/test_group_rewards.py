"""Rewards within a group of rollouts."""

import pytest

import paracosm
from paracosm import Score, advantages, completion_rewards


def scored(**rubric):
    return Score(float(all(rubric.values())), rubric, [])


def test_a_rarely_met_criterion_weighs_more():
    group = [scored(a=True, b=True), scored(a=True, b=False), scored(a=True, b=False), scored(a=False, b=True)]
    assert completion_rewards(group) == pytest.approx([1, 0.35 / 0.95, 0.35 / 0.95, 0.6 / 0.95])


def test_doing_nothing_earns_nothing_and_only_everything_earns_one():
    assert completion_rewards([scored(a=False, b=False)] * 2) == [0, 0]
    assert completion_rewards([scored(a=True, b=True)] * 2) == [1, 1]
    assert completion_rewards([scored(a=True, b=False)] * 2) == pytest.approx([0.1 / 1.2] * 2)
    assert completion_rewards([]) == []


def test_a_group_is_of_one_task():
    with pytest.raises(paracosm.ParacosmError, match="one task"):
        completion_rewards([scored(a=True), scored(b=True)])


def test_advantages_are_normalised():
    assert advantages([1, 0, 0, 1]) == [1, -1, -1, 1]
    assert advantages([0.1] * 3) == [0, 0, 0]
    assert advantages([]) == []
    with pytest.raises(paracosm.ParacosmError, match="finite"):
        advantages([1, float("nan")])
