"""MCP over streamable HTTP. An agent gets one URL.

With many episodes, a harness that has the token starts and ends them. With one, its score goes to a file.
"""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from paracosm.adapters.episode_result import ServedEpisode, choose
from paracosm.adapters.extras import require
from paracosm.adapters.servers.mcp_stdio import Context, agent_server
from paracosm.adapters.servers.sessions import Handles, TooManyEpisodes, UnknownHandle
from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError

with require("mcp"):
    from mcp.server import Server
    from mcp.server.transport_security import TransportSecuritySettings
    from mcp.types import INVALID_REQUEST
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse
    from starlette.routing import Route
    from starlette.types import ASGIApp, Receive, Scope, Send

    from paracosm.adapters.servers.uvicorn_runner import MAX_REQUEST_BYTES

ONLY_AGENT, _AGENTS = "/mcp", "/mcp/"
_LOCAL_ORIGIN = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_STATUSES: dict[type[Exception], int] = {UnknownHandle: 404, TooManyEpisodes: 429}


def create_app(tasks: Sequence[Task], handles: Handles, *, token: str, f1: bool, credit: bool = False) -> Starlette:
    async def start(request: Request) -> dict[str, Any]:
        task = choose(tasks, await _task_number(request))
        handle = handles.start(task)
        return {
            "handle": handle,
            "url": str(request.url.replace(path=_AGENTS + handle, query="")),
            "id": task.id,
            "system": task.system,
            "prompt": task.prompt,
        }

    async def end(request: Request) -> dict[str, Any]:
        # The only way to a score closes the episode, so not even a harness can probe it.
        return handles.end(request.path_params["handle"]).outcome(f1, credit)

    routes = [
        Route("/episodes", _for_harness(start, token), methods=["POST"]),
        Route("/episodes/{handle}", _for_harness(end, token), methods=["DELETE"]),
    ]
    server = agent_server(_episode_of)
    return _app(server, _AGENTS + "{handle}", lambda path: handles.use(path.removeprefix(_AGENTS)), routes)


def create_app_for_one(task: Task, report: Callable[[ServedEpisode], None]) -> Starlette:
    """`report` gets the episode now and after each call, since nothing tells this server that an agent has left."""
    episode = ServedEpisode(task)
    report(episode)
    server = agent_server(_episode_of, after_call=lambda: report(episode))
    return _app(server, ONLY_AGENT, lambda _: episode, [])


def _app(server: Server[Any], path: str, find: Callable[[str], ServedEpisode], routes: list[Route]) -> Starlette:
    # No tool mirrors an argument in a header. To find that out, the library would list them all before each call.
    server.get_tool_input_schema = lambda name: None
    app = server.streamable_http_app(
        streamable_http_path=path,
        json_response=True,
        stateless_http=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        # The library's check of Host would turn a proxy away. Origin is checked below, on any address.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        custom_starlette_routes=routes,
    )
    app.add_middleware(_for_agents, path.removesuffix("{handle}"), find)
    return app


def _for_agents(app: ASGIApp, prefix: str, find: Callable[[str], ServedEpisode]) -> ASGIApp:
    """A request gets as far as MCP only with the handle of an open episode, and not from another site's page."""

    def refusal(message: str, status: int) -> JSONResponse:
        body = {"jsonrpc": "2.0", "id": None, "error": {"code": INVALID_REQUEST, "message": message}}
        return JSONResponse(body, status)

    async def admit(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(prefix):
            if not all(map(_LOCAL_ORIGIN.fullmatch, Request(scope).headers.getlist("origin"))):
                return await refusal("a web page may call this server only from loopback", 403)(scope, receive, send)
            try:
                scope["episode"] = find(scope["path"])
            except UnknownHandle as error:
                return await refusal(str(error), 404)(scope, receive, send)
        await app(scope, receive, send)

    return admit


def _episode_of(context: Context) -> ServedEpisode:
    return cast(ServedEpisode, cast(Request, context.request).scope["episode"])


def _for_harness(
    handler: Callable[[Request], Awaitable[dict[str, Any]]], token: str
) -> Callable[[Request], Awaitable[JSONResponse]]:
    async def endpoint(request: Request) -> JSONResponse:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
            return JSONResponse({"error": "this needs the harness's token"}, 401, {"WWW-Authenticate": "Bearer"})
        try:
            return JSONResponse(await handler(request))
        except ParacosmError as error:
            return JSONResponse({"error": str(error)}, _STATUSES.get(type(error), 400))

    return endpoint


async def _task_number(request: Request) -> object:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise ParacosmError(f"a request has at most {MAX_REQUEST_BYTES:,} bytes")
    try:
        return json.loads(body)["task"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ParacosmError('the body must be JSON such as {"task": 0}') from None
