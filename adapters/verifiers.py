"""A verifiers taskset. One tool server is shared by all rollouts, each of which keeps its calls in its own state."""

import asyncio
import functools
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paracosm.adapters.episode_result import choose, is_over, outcome
from paracosm.adapters.extras import require
from paracosm.engine.task import Task, TaskEpisode
from paracosm.generators.dataset.reader import open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("verifiers"):
    import verifiers.v1 as vf

from paracosm.adapters.servers.mcp_stdio import reply_of, tools_of

Calls = list[tuple[str, dict[str, Any]]]
_open_once = functools.cache(open_dataset)


@functools.lru_cache(maxsize=1024)
def _find(path: str, index: int, task_id: str) -> Task:
    task = choose(_open_once(path), index)
    if task.id != task_id:
        raise ParacosmError(f"{path} has been replaced: its task {index} is no longer {task_id}")
    return task


def _replay(task: Task, calls: Calls) -> TaskEpisode:
    episode = task.start()
    for name, arguments in calls:
        episode.call(name, arguments)
    return episode


class Rollout(vf.State):  # type: ignore[misc]
    task: tuple[str, int, str] = ("", 0, "")
    calls: Calls = []  # noqa: RUF012  Pydantic copies it.
    over: bool = False


class Tools(vf.Toolset[vf.SharedToolsetConfig, Rollout]):  # type: ignore[misc]
    TOOL_PREFIX = None

    def register(self, mcp: Any) -> None:
        """`@vf.tool` would fix the tools for the whole taskset, and check arguments by rules of its own."""
        locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()

        async def call_tool(name: str, arguments: dict[str, Any], context: object = None) -> Any:
            # A call replaces its rollout's whole state, so of two at once one would be lost.
            async with locks.setdefault(self._state_channel(), asyncio.Lock()):
                return await self._with_state(self._call)(name, arguments)

        mcp.list_tools = self._with_state(lambda: tools_of(_find(*self.state.task)))
        mcp.call_tool = call_tool

    def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        episode = _replay(_find(*self.state.task), self.state.calls)
        if not is_over(episode):
            self.state.calls.append((name, arguments))
        result = episode.call(name, arguments)
        self.state.over = is_over(episode)
        return reply_of(result)


class ParacosmData(vf.TaskData):  # type: ignore[misc]
    path: str
    index: int
    kind: str
    hops: int
    max_calls: int
    f1: bool


class ParacosmTask(vf.Task[ParacosmData, Rollout]):  # type: ignore[misc]
    @property
    def key(self) -> str:
        return str(self.data.id)

    async def setup(self, trace: vf.Trace) -> None:
        trace.state.task = self.data.path, self.data.index, self.data.id

    @vf.stop  # type: ignore[untyped-decorator]
    async def episode_over(self, trace: vf.Trace) -> bool:
        return bool(trace.state.over)

    @vf.stop  # type: ignore[untyped-decorator]
    async def too_many_turns(self, trace: vf.Trace) -> bool:
        """The harness itself answers calls of unknown tools, so the episode's cap doesn't see those.

        Staged failures are free, and there can be as many of them as of calls.
        """
        return bool(trace.num_turns > 2 * self.data.max_calls and not trace.state.over)

    async def finalize(self, trace: vf.Trace) -> None:
        # State isn't saved with a trace, and `vf-replay` scores saved traces.
        trace.info["calls"] = trace.state.calls

    @vf.reward  # type: ignore[untyped-decorator]
    async def solved(self, trace: vf.Trace) -> float:
        episode = _replay(_find(self.data.path, self.data.index, self.data.id), trace.info["calls"])
        while trace.stop_condition == "too_many_turns" and not is_over(episode):
            episode.call("")
        trace.info["outcome"] = outcome(episode, self.data.f1)
        return float(trace.info["outcome"]["reward"])


class ParacosmConfig(vf.TasksetConfig):  # type: ignore[misc]
    path: Path = Path("run")
    """A dataset's folder."""
    f1: bool = False
    """Give part of the reward for part of a list of answers."""


class ParacosmTaskset(vf.Taskset[ParacosmTask, ParacosmConfig]):  # type: ignore[misc]
    @classmethod
    def toolsets(cls, config: ParacosmConfig) -> list[Tools]:
        return [Tools(vf.SharedToolsetConfig())]

    def load(self) -> Iterator[ParacosmTask]:
        dataset = open_dataset(self.config.path)
        for index, task in enumerate(dataset):
            data = ParacosmData(
                id=task.id,
                system_prompt=task.system,
                prompt=task.prompt,
                path=str(dataset.path),
                index=index,
                kind=task.kind,
                hops=task.hops,
                max_calls=task.max_calls,
                f1=self.config.f1,
            )
            yield ParacosmTask(data, self.config.task)


class ParacosmEnvConfig(vf.SingleAgentEnvConfig):  # type: ignore[misc]
    # The usual defaults are a cloud sandbox and a shell, in which a model could read the solutions.
    agent: vf.AgentConfig = vf.AgentConfig(harness={"id": "null"}, runtime=vf.SubprocessConfig())


class ParacosmEnv(vf.SingleAgentEnv, vf.Env[ParacosmEnvConfig]):  # type: ignore[misc]
    """The second base only names the configuration."""


if __name__ == "__main__":  # This is how verifiers starts a tool server.
    Tools.run()
