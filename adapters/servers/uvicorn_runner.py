"""Running a web application, for the MCP and OpenEnv servers. Both extras bring Uvicorn."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paracosm.grammar.diagnostics import ParacosmError

MAX_REQUEST_BYTES = 2**20


def _quiet_when_dropped(app: ASGIApp) -> ASGIApp:
    """The libraries raise errors of several kinds once a client has gone, and Uvicorn would print their tracebacks."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_dropped = False

        async def watched_receive() -> Message:
            nonlocal is_dropped
            message = await receive()
            is_dropped |= message["type"].endswith(".disconnect")
            return message

        async def watched_send(message: Message) -> None:
            nonlocal is_dropped
            try:
                await send(message)
            except OSError:  # By ASGI's specification, the connection is closed.
                is_dropped = True
                raise

        try:
            await app(scope, watched_receive, watched_send)
        except asyncio.CancelledError:
            pass  # The server is stopping, and this client hasn't finished its request.
        except Exception:
            if not is_dropped:
                raise

    return serve


def listen(app: Any, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until a signal comes. `announce` gets the address as soon as connections are accepted."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET, backlog=2048
        )
    except (OSError, TypeError) as error:
        raise ParacosmError(f"can't listen on {host}, port {port}: {error}") from None
    with listener:
        # Connections inherit this. Without it each reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(
            _quiet_when_dropped(app),
            log_level="warning",
            access_log=False,  # Paths hold handles.
            ws_max_size=MAX_REQUEST_BYTES,
            timeout_keep_alive=120,  # Longer than clients wait, so that none reuses a connection as it closes.
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])
