"""Choices that follow from a task's id alone, so they are the same in every process and release of Python."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

from paracosm.engine.world import stream_key

T = TypeVar("T")


class Rng:
    def __init__(self, *parts: str) -> None:
        self._key, self._rolls = stream_key(*parts), 0

    def below(self, count: int) -> int:
        self._rolls += 1
        return stream_key(self._key, self._rolls) % count

    def between(self, least: int, most: int) -> int:
        return least + self.below(most - least + 1)

    def chance(self, share: float) -> bool:
        return self.below(2**53) < share * 2**53

    def one(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.below(2**53))


class QuickRng(Rng):
    """For many choices. Python keeps the sequence of `random()` the same in every release."""

    def __init__(self, *parts: str) -> None:
        self._next = random.Random(stream_key(*parts)).random

    def below(self, count: int) -> int:
        return int(self._next() * count)
