"""The agent's side of MCP: an episode's tools and prompt. No request here leads to a score or a solution."""

from __future__ import annotations

import asyncio
import io
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import paracosm
from paracosm.adapters.episode_result import ServedEpisode
from paracosm.adapters.extras import require
from paracosm.adapters.servers.mcp_instructions import instructions_for
from paracosm.engine.episode import Result
from paracosm.engine.task import Task
from paracosm.engine.tools.external import Outage

with require("mcp"):
    import anyio
    from mcp import MCPError, types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server
    from mcp.shared.message import SessionMessage

Context = ServerRequestContext[Any, Any]
MAX_LINE_LENGTH = 2**24
_PROMPT = types.Prompt(name="task", description="The instructions, then the user's request.")


def tools_of(task: Task) -> list[types.Tool]:
    """Without annotations, a client takes every tool for destructive."""
    known = task.universe.world.program.tools
    changing = {"finish", "say", "call_tool", *task.event_tools, *(name for name, tool in known.items() if tool.writes)}
    return [_tool(**tool, is_read_only=tool["name"] not in changing) for tool in task.tools]


def _tool(name: str, description: str, parameters: dict[str, Any], is_read_only: bool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=is_read_only)
    return types.Tool(name=name, description=description, input_schema=parameters, annotations=hints)


def reply_of(result: Result) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=not result.ok)


def agent_server(
    episode_of: Callable[[Context], ServedEpisode],
    system: str | None = None,
    after_call: Callable[[], None] = lambda: None,
) -> Server[Any]:
    """No handler awaits, so calls on one episode never overlap."""
    instructions, rest = instructions_for(system) if system else (None, {})
    continued = [_tool(name, part, {"type": "object", "properties": {}}, True) for name, part in rest.items()]

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools_of(episode_of(context).task) + continued)

    async def call_tool(context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        if request.name in rest:
            return reply_of(Result(True, episode_of(context).task.system))
        try:
            result = episode_of(context).call(request.name, request.arguments)
        except Outage:
            # The cause names the simulator's address, so only the harness gets it.
            raise MCPError(types.INTERNAL_ERROR, f"{request.name} is out of service; make this call again") from None
        finally:
            after_call()
        return reply_of(result)

    async def list_prompts(context: Context, _: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(context: Context, request: types.GetPromptRequestParams) -> types.GetPromptResult:
        if request.name != _PROMPT.name:
            raise MCPError(types.INVALID_PARAMS, f"the only prompt is `{_PROMPT.name}`")
        task = episode_of(context).task
        texts = (types.TextContent(text=text) for text in (task.system, task.prompt))
        # MCP's prompts have no system role.
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=text) for text in texts])

    return Server(
        "paracosm",
        version=paracosm.__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


class _Lines(anyio.AsyncFile[str]):
    """The library would hold a line of any length in memory."""

    reply: Callable[[SessionMessage], Awaitable[None]]

    async def readline(self) -> str:
        while (line := await anyio.to_thread.run_sync(self._short_line)) is None:
            problem = f"a message has at most {MAX_LINE_LENGTH:,} characters"
            error = types.ErrorData(code=types.INVALID_REQUEST, message=problem)
            await self.reply(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=None, error=error)))
        return line

    def _short_line(self) -> str | None:
        line = self.wrapped.readline(MAX_LINE_LENGTH + 1)
        if len(line) <= MAX_LINE_LENGTH or line.endswith("\n"):
            return line
        while line and not line.endswith("\n"):
            line = self.wrapped.readline(MAX_LINE_LENGTH)
        return None


def serve_stdio(task: Task, report: Callable[[ServedEpisode], None]) -> None:
    """Serve one episode. `report` gets it once, when it is over or else when the client leaves or signals."""
    episode, reported = ServedEpisode(task), False

    def report_once(leaving: bool = False) -> None:
        nonlocal reported
        if not reported and (leaving or episode.is_over):
            report(episode)
            reported = True

    async def run() -> None:
        server = agent_server(lambda _: episode, task.system, report_once)
        lines = _Lines(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8", errors="replace"))
        async with stdio_server(lines) as (reader, writer):
            lines.reply = writer.send
            await server.run(reader, writer, server.create_initialization_options())

    def stop(number: int, _: object) -> None:
        # An orderly exit would wait for the thread that reads stdin.
        report_once(leaving=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        asyncio.run(run())
    except* ConnectionError:
        pass  # The client has left.
    finally:
        report_once(leaving=True)
