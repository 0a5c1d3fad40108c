"""Threads take turns at an episode. The machine runs without the GIL, and two runs on one journal would corrupt it.

A lock in each episode would cost memory, and would hang when an external tool calls back into an episode that waits
for it. So one table says who holds each episode that is in use, and a wait that could never end is refused.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from itertools import repeat
from operator import is_
from threading import get_ident
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from paracosm.grammar.diagnostics import ParacosmError

E = TypeVar("E")
T = TypeVar("T")
P = ParamSpec("P")
Turn = list[int]  # The id of its thread. Each use makes its own, so `is` tells it from an outer use on that thread.

holders: dict[object, Turn] = {}  # A turn is taken with `setdefault`, which is atomic.
waiting: dict[int, object] = {}  # By thread, the episode that it waits for.
_released = threading.Condition()


def _forget_other_threads() -> None:
    """They don't survive a fork of the process, so they would never end their turns."""
    global _released
    _released = threading.Condition()
    waiting.clear()
    for episode in [episode for episode, (thread,) in holders.items() if thread != get_ident()]:
        del holders[episode]


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_forget_other_threads)


def wait_for(episode: object, turn: Turn) -> None:
    """Take the episode as soon as it is free."""
    (thread,) = turn
    with _released:
        try:
            waiting[thread] = episode
            while (holder := holders.setdefault(episode, turn)) is not turn:
                if _depends_on(holder, thread):
                    raise ParacosmError("an external tool can't use an episode that is waiting for its reply")
                _released.wait()
        finally:
            del waiting[thread]


def _depends_on(holder: Turn | None, thread: int) -> bool:
    """Whether the holder is this thread, or waits for it through any chain of others."""
    seen = set()
    while holder and holder[0] not in seen:
        seen.add(holder[0])
        holder = holders.get(waiting.get(holder[0]))
    return thread in seen


def wake() -> None:
    with _released:
        _released.notify_all()


def in_turn(method: Callable[Concatenate[E, P], T]) -> Callable[Concatenate[E, P], T]:
    """Makes a function of an episode hold that episode while it runs."""

    @wraps(method)
    def held(episode: E, /, *arguments: P.args, **options: P.kwargs) -> T:
        turn = [get_ident()]
        try:
            if holders.setdefault(episode, turn) is not turn:
                wait_for(episode, turn)
            return method(episode, *arguments, **options)
        finally:
            # Ctrl-C strikes after calls, so none comes before the release.
            if episode in holders and holders[episode] is turn:
                del holders[episode]
            if waiting:
                wake()

    return held


def reads_in_turn(method: Callable[Concatenate[E, P], T]) -> Callable[Concatenate[E, P], T]:
    """As `in_turn`, for what writes nothing to the journal. An external tool may do that during its own call."""
    held = in_turn(method)

    @wraps(method)
    def reading(episode: E, /, *arguments: P.args, **options: P.kwargs) -> T:
        return (method if holders.get(episode) == [get_ident()] else held)(episode, *arguments, **options)

    return reading


@contextmanager
def all_at_once(episodes: Sequence[object]) -> Iterator[bool]:
    """Holds all of these different episodes or none, and says which. It never waits, so batches can't deadlock."""
    turn, has_all = [get_ident()], False
    try:
        has_all = all(map(is_, map(holders.setdefault, episodes, repeat(turn)), repeat(turn)))
        if has_all:
            yield True
            return
    finally:
        taken = episodes if has_all else [episode for episode in episodes if holders.get(episode) is turn]
        deque(map(holders.pop, taken), 0)
        if waiting:
            wake()
    yield False


class shared_property(cached_property[T]):
    """Threads may each work it out, but all get the first value stored, so the machine may hold an address within it.

    `cached_property` replaces that value from Python 3.12 on, and before that it holds one lock for all instances.
    """

    if not TYPE_CHECKING:

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
