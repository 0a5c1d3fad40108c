"""An OpenEnv server. Its client is the harness: it picks tasks and gets the reward."""

from __future__ import annotations

import functools
import random
import uuid
from collections.abc import Sequence
from typing import Any

from paracosm.adapters.episode_result import ServedEpisode, choose
from paracosm.adapters.extras import require
from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError

with require("openenv"):
    from openenv.core import env_server
    from starlette.middleware.body_limit import RequestBodyLimitMiddleware
    from starlette.responses import JSONResponse

    from paracosm.adapters.servers.uvicorn_runner import MAX_REQUEST_BYTES

_MAX_LISTED = 1000  # A task takes time to read, and the server does one thing at a time.


class ToolCall(env_server.Action):  # type: ignore[misc]
    name: str
    arguments: Any = None  # An object or JSON text. Anything else is the agent's mistake, and costs it a call.


class Reply(env_server.Observation):  # type: ignore[misc]
    """`text` is the prompt after a reset, when `system` and `tools` are set too, and otherwise a call's result."""

    text: str
    ok: bool = True
    system: str | None = None
    tools: list[dict[str, Any]] | None = None


class ParacosmEnvironment(env_server.Environment):  # type: ignore[misc]
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, tasks: Sequence[Task], f1: bool, credit: bool, split: str) -> None:
        super().__init__()
        self._split = split
        self._tasks, self._f1, self._credit, self._random = tasks, f1, credit, random.Random()
        self._episode: ServedEpisode | None = None
        self._state, self._closed = env_server.State(), False

    def reset(
        self,
        seed: int | None = None,
        episode_id: str | None = None,
        task: object = None,
        index: object = None,
        split: object = None,
        **others: Any,
    ) -> Reply:
        self._episode = None
        if self._closed:
            raise ParacosmError("this session has expired; connect again")
        if others or (task is not None and index is not None):
            raise ParacosmError("`reset` takes only `split`, `seed`, `episode_id`, and one of `index` and `task`")
        if split is not None:
            self._require_split(split)
        if seed is not None:
            self._random.seed(seed)
        if index is None:
            index = self._random.randrange(len(self._tasks)) if task is None else task
        chosen = choose(self._tasks, index)
        self._state = env_server.State(episode_id=episode_id or uuid.uuid4().hex)
        self._episode = ServedEpisode(chosen)
        return Reply(text=chosen.prompt, system=chosen.system, tools=chosen.tools, metadata={"id": chosen.id})

    def step(self, action: ToolCall, timeout_s: float | None = None) -> Reply:
        episode = self._episode
        if episode is None or episode.is_over:
            raise ParacosmError("no episode is open; call `reset` first, on the same WebSocket")
        result = episode.call(action.name, action.arguments)
        self._state.step_count += 1
        if not episode.is_over:
            return Reply(text=result.text, ok=result.ok, reward=0.0)
        ending = episode.scored_outcome(self._f1, self._credit)
        return Reply(text=result.text, ok=result.ok, done=True, reward=ending["reward"], metadata=ending)

    # Unless these two are overridden, OpenEnv hands each call to a thread, which takes longer than the call.
    async def reset_async(self, **options: Any) -> Reply:
        return self.reset(**options)

    async def step_async(self, action: ToolCall, timeout_s: float | None = None) -> Reply:
        return self.step(action)

    def list_splits(self) -> list[str]:
        return [self._split]

    def num_tasks(self, split: str) -> int:
        self._require_split(split)
        return len(self._tasks)

    def get_task(self, split: str, index: int) -> dict[str, Any]:
        self._require_split(split)
        task = choose(self._tasks, index)
        labels = {"id": task.id, "kind": task.kind, "hops": task.hops, "level": task.level or 0, "intent": task.intent}
        return {"split": split, "index": index, **labels, "prompt": task.prompt}

    def get_task_range(self, split: str, start: int | None = None, stop: int | None = None) -> list[dict[str, Any]]:
        if len(wanted := range(self.num_tasks(split))[start:stop]) > _MAX_LISTED:
            raise ParacosmError(f"a range has at most {_MAX_LISTED:,} tasks; give `start` and `stop`")
        return [self.get_task(split, index) for index in wanted]

    def list_tasks(self, split: str) -> list[dict[str, Any]]:
        """OpenEnv allows a preview here."""
        return self.get_task_range(split, 0, _MAX_LISTED)

    def _require_split(self, split: object) -> None:
        if split != self._split:
            raise ParacosmError(f"the only split is `{self._split}`")

    def close(self) -> None:
        """OpenEnv gives an expired session's place away, but would go on answering its WebSocket."""
        self._episode, self._closed = None, True

    @property
    def state(self) -> Any:
        return self._state


def create_app(
    tasks: Sequence[Task], *, capacity: int, expiry: float, f1: bool, credit: bool = False, split: str = "train"
) -> Any:
    # Unlike OpenEnv's own `create_app`, this never starts Gradio, which reports its use.
    app = env_server.create_fastapi_app(
        functools.partial(ParacosmEnvironment, tasks, f1, credit, split),
        ToolCall,
        Reply,
        concurrency_config=env_server.ConcurrencyConfig(max_concurrent_envs=capacity, session_timeout=expiry),
        env_name="paracosm",
        mode="simulation",
    )
    app.add_exception_handler(ParacosmError, _refuse)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    return app


def _refuse(request: object, error: Exception) -> JSONResponse:
    return JSONResponse({"error": str(error)}, 400)
