"""The agent's side of MCP: an episode's tools and prompt. No request here leads to a score or a solution."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable
from typing import Any

import paracosm
from paracosm.adapters.episode_result import is_over
from paracosm.adapters.extras import require
from paracosm.engine.episode import Result
from paracosm.engine.task import Task, TaskEpisode

with require("mcp"):
    from mcp import MCPError, types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

Context = ServerRequestContext[Any, Any]
_PROMPT = types.Prompt(name="task", description="The instructions, then the user's request.")


def tools_of(task: Task) -> list[types.Tool]:
    return [
        types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
        for tool in task.tools
    ]


def reply_of(result: Result) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=not result.ok)


def agent_server(
    episode_of: Callable[[Context], TaskEpisode],
    instructions: str | None = None,
    after_call: Callable[[], None] = lambda: None,
) -> Server[Any]:
    """No handler awaits, so calls on one episode never overlap."""

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools_of(episode_of(context).task))

    async def call_tool(context: Context, request: types.CallToolRequestParams) -> types.CallToolResult:
        result = episode_of(context).call(request.name, request.arguments)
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


def serve_stdio(task: Task, report: Callable[[TaskEpisode], None]) -> None:
    """Serve one episode. `report` gets it once, when it is over or else when the client leaves or signals."""
    episode, reported = task.start(), False

    def report_once(leaving: bool = False) -> None:
        nonlocal reported
        if not reported and (leaving or is_over(episode)):
            report(episode)
            reported = True

    async def run() -> None:
        server = agent_server(lambda _: episode, task.system, report_once)
        async with stdio_server() as (reader, writer):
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
    finally:
        report_once(leaving=True)
