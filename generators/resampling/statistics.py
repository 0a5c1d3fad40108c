"""Tests of whether two columns go together."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int64]  # For each row, a small number that stands for its value.

_SHUFFLES = 12
_DEVIATIONS = 5
_BINS = 6
FEW_ROWS = 50  # With fewer, a test against shuffles can tell little.


def coded(values: Iterable[Hashable]) -> Codes:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def binned(values: Sequence[int | None]) -> Codes:
    present = sorted(value for value in values if value is not None)
    if len(set(present)) <= _BINS:
        return coded(values)
    edges = [present[len(present) * at // _BINS] for at in range(1, _BINS)]
    bins = np.searchsorted(edges, [value or 0 for value in values], "right") + 1
    return np.where([value is None for value in values], 0, bins)


def joint(a: Codes, b: Codes) -> Codes:
    return np.unique(a * (b.max(initial=0) + 1) + b, return_inverse=True)[1]


def concentration(codes: NDArray[Any]) -> float:
    """The higher, the fewer values there are: the entropy, negated and scaled."""
    counts = np.unique(codes, return_counts=True)[1]
    return float(np.sum(counts * np.log(counts)))


def beyond_chance(measure: Callable[[Codes], float], codes: Codes) -> int:
    """1 if a measure is far higher for these codes than for shuffles of them, -1 if it is far lower, and else 0."""
    rng = np.random.RandomState(0)
    shuffled = [measure(rng.permutation(codes)) for _ in range(_SHUFFLES)]
    excess = (measure(codes) - np.mean(shuffled)) / max(1.0, float(np.std(shuffled)))
    return int(excess > _DEVIATIONS) - int(excess < -_DEVIATIONS)


def dependence(a: Codes, b: Codes) -> int:
    """1 if rows that agree in one tend to agree in the other, -1 if they tend to differ, and else 0."""
    distinct = sorted(len(np.unique(each)) for each in (a, b))
    if distinct[0] < 2 or distinct[1] == len(a):
        return 0
    if len(a) < FEW_ROWS and len(np.unique(joint(a, b))) == distinct[1]:  # One decides the other.
        return 1
    return beyond_chance(lambda codes: concentration(a * (b.max() + 1) + codes), b)


def shuffle_within(strata: Codes, rng: np.random.RandomState) -> Codes:
    """The rows' positions, each swapped with others of its stratum."""
    positions = np.empty(len(strata), np.int64)
    positions[np.argsort(strata, kind="stable")] = np.lexsort((rng.random_sample(len(strata)), strata))
    return positions


def elsewhere(values: Sequence[Any]) -> list[Any]:
    """Each row with another row's value, to see what would hold by chance."""
    order = np.random.RandomState(0).permutation(len(values))
    return [values[at] for at in np.roll(order, 1)[np.argsort(order)]]


def is_often(test: Callable[[Any, Any], bool], a: Sequence[Any], b: Sequence[Any], share: float) -> bool:
    """Whether the test holds for this share of the rows more than it would by chance."""
    hits, chance = sum(map(test, a, b)), sum(map(test, a, elsewhere(b)))
    return bool(hits - chance > max(share * len(a), 2 * chance**0.5 * (len(a) >= FEW_ROWS)))


def is_ordered(a: Sequence[int | None], b: Sequence[int | None]) -> bool:
    """Whether one is never above the other, though it could have been."""
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if x is not None and y is not None]
    for ordered in (pairs, [(y, x) for x, y in pairs]):
        if ordered and all(x <= y for x, y in ordered):
            lows, highs = zip(*ordered, strict=True)
            crossed = sum(x > y for x, y in zip(lows, elsewhere(highs), strict=True))
            if crossed > 2 or (len(pairs) < FEW_ROWS and max(lows) > min(highs)):
                return True
    return False
