"""A Gymnasium environment whose actions are tool calls and whose observations are their results."""

from __future__ import annotations

import json
import os
import string
from collections.abc import Iterator, Sequence
from typing import Any

from paracosm.adapters.episode_result import ServedEpisode, choose
from paracosm.adapters.extras import require
from paracosm.engine.task import Task
from paracosm.generators.dataset.reader import open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("gymnasium"):
    import gymnasium

_NOT_A_CALL = 'An action must be JSON such as {"name": "a tool", "arguments": {}}.'


class AnyText(gymnasium.Space[str]):
    """Gymnasium's `Text` needs an alphabet and a length, and shared memory garbles it. This is refused there."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: None = None, probability: None = None) -> str:
        return "".join(self.np_random.choice(list(string.ascii_letters), 16))

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyText)

    def __repr__(self) -> str:
        return "AnyText()"


class ParacosmEnv(gymnasium.Env[str, str]):
    """`tasks` is a dataset's folder, a sequence of tasks, or an iterator of them."""

    def __init__(
        self, tasks: str | os.PathLike[str] | Sequence[Task] | Iterator[Task], *, f1: bool = False, credit: bool = False
    ) -> None:
        self._tasks = open_dataset(os.fspath(tasks)) if isinstance(tasks, str | os.PathLike) else tasks
        if not (isinstance(self._tasks, Iterator) or (isinstance(self._tasks, Sequence) and self._tasks)):
            raise ParacosmError("`tasks` must be a dataset's folder, a sequence with a task in it, or an iterator")
        self._f1, self._credit = f1, credit
        self._episode: ServedEpisode | None = None
        self.observation_space, self.action_space = AnyText(), AnyText()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self._episode = None
        task = self._next_task(options or {})
        self._episode = ServedEpisode(task)
        return task.prompt, {"id": task.id, "system": task.system, "tools": task.tools}

    def _next_task(self, options: dict[str, Any]) -> Task:
        if set(options) - {"task"}:
            raise ParacosmError("the only option of `reset` is `task`")
        if not isinstance(self._tasks, Iterator):
            index = options["task"] if options else self.np_random.integers(len(self._tasks))
            return choose(self._tasks, index)
        if options:
            raise ParacosmError("an iterator gives its tasks in order, so leave the option `task` out")
        if (task := next(self._tasks, None)) is None:
            raise ParacosmError("the iterator has no more tasks")
        return task

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        episode = self._episode
        if episode is None or episode.is_over:
            raise ParacosmError("no episode is open; call `reset` first")
        if not isinstance(action, str):
            raise ParacosmError(f"an action is JSON text, not a Python {type(action).__name__}")
        name, arguments = _parse(action)
        result = episode.call(name, arguments)  # Text that isn't a call costs what a call of no tool does.
        if not episode.is_over:
            return result.text if name else _NOT_A_CALL, 0.0, False, False, {"ok": result.ok}
        info = {"ok": result.ok, **episode.scored_outcome(self._f1, self._credit)}
        return result.text, info["reward"], info["finished"], info["truncated"], info


def _parse(action: str) -> tuple[str, Any]:
    try:
        call = json.loads(action)
    except (ValueError, RecursionError):
        return "", None
    if not isinstance(call, dict) or not isinstance(call.get("name"), str) or set(call) - {"name", "arguments"}:
        return "", None
    return call["name"], call.get("arguments")


gymnasium.register("Paracosm-v0", entry_point=f"{__name__}:ParacosmEnv")
