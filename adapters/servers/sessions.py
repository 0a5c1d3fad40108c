"""Open episodes, each known by a handle that can't be guessed."""

from __future__ import annotations

import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from paracosm.adapters.episode_result import ServedEpisode
from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError


class UnknownHandle(ParacosmError):
    pass


class TooManyEpisodes(ParacosmError):
    pass


class Handles:
    """At most `capacity` episodes. One that goes unused for `expiry` seconds is dropped. For one thread."""

    def __init__(self, capacity: int, expiry: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._capacity, self._expiry, self._clock = capacity, expiry, clock
        self._open: OrderedDict[str, tuple[float, ServedEpisode]] = OrderedDict()  # The longest unused comes first.

    def start(self, task: Task) -> str:
        self._expire()
        if len(self._open) >= self._capacity:
            raise TooManyEpisodes(f"the server is at its limit of {self._capacity:,} open episodes; end one first")
        handle = secrets.token_urlsafe(24)
        self._open[handle] = self._clock(), ServedEpisode(task)
        return handle

    def use(self, handle: str) -> ServedEpisode:
        episode = self.end(handle)
        self._open[handle] = self._clock(), episode
        return episode

    def end(self, handle: str) -> ServedEpisode:
        self._expire()
        if handle not in self._open:
            raise UnknownHandle("there is no such episode: it has ended or expired, or the handle is wrong")
        return self._open.pop(handle)[1]

    def _expire(self) -> None:
        cutoff = self._clock() - self._expiry
        while self._open and next(iter(self._open.values()))[0] <= cutoff:
            self._open.popitem(last=False)
