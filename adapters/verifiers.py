"""A verifiers taskset. One tool server is shared by all rollouts, each of which keeps its calls in its own state."""

import asyncio
import functools
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from paracosm.adapters.episode_result import choose, is_over, outcome
from paracosm.adapters.extras import require
from paracosm.adapters.turn_loop import Turn, TurnLoop, is_conversation, message_call
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.conversation.script import SAY
from paracosm.engine.conversation.user import most_messages
from paracosm.engine.episode import Result
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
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
    id: str = ""
    failure: str | None = None


class Tools(vf.Toolset[vf.SharedToolsetConfig, Rollout]):  # type: ignore[misc]
    TOOL_PREFIX = None

    def register(self, mcp: Any) -> None:
        """The `@vf.tool` methods get their rollout's state, but serve the requests in place of being listed.

        A listed one would be the same for the whole taskset, and would check arguments by rules of its own.
        """
        with_state: dict[str, Any] = {}
        super().register(SimpleNamespace(add_tool=lambda method, name, **_: with_state.setdefault(name, method)))
        locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

        async def call_tool(name: str, arguments: dict[str, Any], context: object = None) -> Any:
            # A call replaces its rollout's whole state, so of two at once one would be lost.
            async with locks.setdefault(await with_state["rollout_id"](), asyncio.Lock()):
                return await with_state["call"](name, arguments)

        mcp.list_tools, mcp.call_tool = with_state["offered"], call_tool

    @vf.tool  # type: ignore[untyped-decorator]
    def rollout_id(self) -> str:
        return str(self.state.id)

    @vf.tool  # type: ignore[untyped-decorator]
    def offered(self) -> Any:
        task = _find(*self.state.task)
        return [tool for tool in tools_of(task) if tool.name != SAY or not is_conversation(task)]

    @vf.tool  # type: ignore[untyped-decorator]
    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        try:
            episode = _replay(_find(*self.state.task), self.state.calls)
            if not is_over(episode):
                self.state.calls.append((name, arguments))
            result = episode.call(name, arguments)
        except Exception as error:  # The server would make it the tool's reply, and the rollout would be scored.
            self.state.failure = f"{name} could not be run: {error}"
            return reply_of(Result(False, "The tool is out of service."))
        self.state.over = is_over(episode)
        return reply_of(result)


class ParacosmData(vf.TaskData):  # type: ignore[misc]
    path: str
    index: int
    kind: str
    hops: int
    level: int = 0
    max_calls: int
    max_messages: int = 0
    f1: bool
    credit: bool = False


class ParacosmTask(vf.Task[ParacosmData, Rollout]):  # type: ignore[misc]
    @property
    def key(self) -> str:
        return str(self.data.id)

    async def setup(self, trace: vf.Trace) -> None:
        trace.state.id = trace.id
        trace.state.task = self.data.path, self.data.index, self.data.id

    @vf.stop  # type: ignore[untyped-decorator]
    async def episode_over(self, trace: vf.Trace) -> bool:
        return bool(trace.state.over or trace.state.failure)

    @vf.stop  # type: ignore[untyped-decorator]
    async def too_many_turns(self, trace: vf.Trace) -> bool:
        """The harness itself answers calls of unknown tools, so the episode's cap doesn't see those.

        Staged failures are free, and there can be as many of them as of calls.
        """
        return bool(trace.num_turns > 2 * self.data.max_calls + self.data.max_messages and not trace.state.over)

    async def finalize(self, trace: vf.Trace) -> None:
        # State isn't saved with a trace, and `vf-replay` scores saved traces.
        trace.info["calls"], trace.info["failure"] = trace.state.calls, trace.state.failure

    @vf.reward  # type: ignore[untyped-decorator]
    async def solved(self, trace: vf.Trace) -> float:
        if failure := trace.info.get("failure"):
            raise ParacosmError(f"this rollout has no reward, because {failure}")
        episode = _replay(_find(self.data.path, self.data.index, self.data.id), trace.info["calls"])
        while trace.stop_condition == "too_many_turns" and not is_over(episode):
            episode.call("")
        trace.info["outcome"] = outcome(episode, self.data.f1, self.data.credit)
        return float(trace.info["outcome"]["reward"])


class ParacosmConfig(vf.TasksetConfig):  # type: ignore[misc]
    path: Path = Path("run")
    """A dataset's folder."""
    f1: bool = False
    """Give part of the reward for part of a list of answers."""
    credit: bool = False
    """Make partial credit the reward."""


class ParacosmTaskset(vf.Taskset[ParacosmTask, ParacosmConfig]):  # type: ignore[misc]
    @classmethod
    def toolsets(cls, config: ParacosmConfig) -> list[Tools]:
        return [Tools(vf.SharedToolsetConfig())]

    def load(self) -> Iterator[ParacosmTask]:
        dataset = open_dataset(self.config.path)
        for index, task in enumerate(dataset):
            require_answered(task)
            data = ParacosmData(
                id=task.id,
                system_prompt=task.system,
                prompt=task.prompt,
                path=str(dataset.path),
                index=index,
                kind=task.kind,
                hops=task.hops,
                level=task.level or 0,
                max_calls=task.max_calls,
                max_messages=most_messages(task.plan.script) if task.plan.script else 0,
                f1=self.config.f1,
                credit=self.config.credit,
            )
            yield ParacosmTask(data, self.config.task)


class ParacosmEnvConfig(vf.SingleAgentEnvConfig):  # type: ignore[misc]
    # The usual defaults are a cloud sandbox and a shell, in which a model could read the solutions.
    agent: vf.AgentConfig = vf.AgentConfig(harness={"id": "null"}, runtime=vf.SubprocessConfig())


class ParacosmEnv(vf.SingleAgentEnv, vf.Env[ParacosmEnvConfig]):  # type: ignore[misc]
    """The second base only names the configuration."""

    async def run(self, task: ParacosmTask, agents: Any) -> None:
        own = _find(task.data.path, task.data.index, task.data.id)
        if not is_conversation(own):
            await super().run(task, agents)
            return
        async with agents.agent.interaction(task) as interaction:
            segment = await interaction.turn()
            while not segment.terminated and _ends_in_message(segment):
                state = interaction.trace.state
                loop = TurnLoop(_replay(own, state.calls))
                responses = loop.take(Turn(segment.last_reply))
                state.calls.append(message_call(segment.last_reply))
                state.over = loop.is_over
                if state.over:
                    break
                segment = await interaction.turn(responses[0].text)


def _ends_in_message(segment: Any) -> bool:
    """One that a limit has stopped ends in a call, or in its reply."""
    last = segment.messages[-1] if segment.messages else None
    return isinstance(last, vf.AssistantMessage) and not last.tool_calls


if __name__ == "__main__":  # This is how verifiers starts a tool server.
    Tools.run()
