"""`paracosm serve`: tasks for agents that speak MCP, and for OpenEnv's clients."""

from __future__ import annotations

import json
import os
import re
import secrets
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import paracosm
from paracosm.cli.parameters import Folder, Simulate, SimulateCache, SimulateModel, simulator_of, task_at

if TYPE_CHECKING:
    from paracosm.adapters.episode_result import ServedEpisode

_TOKEN_VARIABLE = "PARACOSM_TOKEN"
_MAX_SCORE_BYTES = 2**24  # A larger file is something else, and needn't be read.


def serve(
    context: typer.Context,
    folder: Folder,
    task: Annotated[int, typer.Option(metavar="INDEX", help="The one task to serve.")] = 0,
    score: Annotated[Path | None, typer.Option(metavar="FILE", help="Where that task's score goes.")] = None,
    http: Annotated[bool, typer.Option("--http", help="Serve by MCP over HTTP, and not on stdio.")] = False,
    openenv: Annotated[bool, typer.Option("--openenv", help="Serve many episodes, by OpenEnv's protocol.")] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    max_episodes: Annotated[int, typer.Option(min=1, help="How many may be open at once.")] = 10_000,
    expiry: Annotated[int, typer.Option(min=1, max=10**9, help="Seconds that an episode may go unused.")] = 3600,
    f1: Annotated[bool, typer.Option("--f1", help="Give part of the reward for part of a list.")] = False,
    credit: Annotated[bool, typer.Option("--credit", help="Make partial credit the reward.")] = False,
    simulate: Simulate = None,
    simulate_model: SimulateModel = None,
    simulate_cache: SimulateCache = None,
) -> None:
    """Serve one task or a whole dataset, by MCP or OpenEnv's protocol."""
    if http and openenv:
        raise typer.BadParameter("give --http or --openenv, not both")
    given = {
        f"--{name.replace('_', '-')}"
        for name in context.params
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }
    _check_options(given)
    if not host:
        raise typer.BadParameter("--host is empty; to listen on every address, give 0.0.0.0")
    simulator = simulator_of(simulate, simulate_model, simulate_cache)
    if http and score:
        _serve_one_over_http(partial(task_at, folder, task, simulator), host, port, score, f1, credit)
    elif http:
        _serve_http(partial(_open, folder, simulator), host, port, max_episodes, expiry, f1, credit)
    elif openenv:
        _serve_openenv(partial(_open, folder, simulator), host, port, max_episodes, expiry, f1, credit)
    else:
        _serve_stdio(partial(task_at, folder, task, simulator), score, f1, credit)


def _check_options(given: set[str]) -> None:
    if "--openenv" in given:
        misplaced, use = {"--task", "--score"}, "isn't for --openenv"
    elif "--http" not in given:
        misplaced, use = {"--host", "--port", "--max-episodes", "--expiry"}, "needs --http or --openenv"
    elif "--score" in given:
        misplaced, use = {"--max-episodes", "--expiry"}, "isn't for the one episode that --score serves"
    else:
        misplaced, use = {"--task"}, "with --http needs --score"
    for name in sorted(given & misplaced):
        raise typer.BadParameter(f"{name} {use}")


def _serve_one_over_http(
    opened: Callable[[], paracosm.Task], host: str, port: int, score: Path, f1: bool, credit: bool
) -> None:
    from paracosm.adapters.servers.mcp_http import ONLY_AGENT, create_app_for_one
    from paracosm.adapters.servers.uvicorn_runner import listen
    from paracosm.engine.files.atomic_write import is_stream, write_whole

    def report(episode: ServedEpisode) -> None:
        content = b""  # If it can't be scored, the score before this call must not stand.
        try:
            content = f"{json.dumps(episode.outcome(f1, credit))}\n".encode()
        finally:
            write_whole(score, content, _is_score)

    if not is_stream(score):
        write_whole(score, b"", _is_score)
    task = opened()
    app = create_app_for_one(task, report)
    listen(app, host, port, lambda url: _announce(url=url + ONLY_AGENT, system=task.system, prompt=task.prompt))


def _serve_stdio(opened: Callable[[], paracosm.Task], score: Path | None, f1: bool, credit: bool) -> None:
    from paracosm.adapters.servers.mcp_stdio import serve_stdio
    from paracosm.engine.files.atomic_write import is_stream, write_whole

    def report(episode: ServedEpisode) -> None:
        if score:
            write_whole(score, f"{json.dumps(episode.outcome(f1, credit))}\n".encode(), _is_score)

    if score and not is_stream(score):
        write_whole(score, b"", _is_score)  # An earlier run's score must not pass for this one's.
    serve_stdio(opened(), report)


def _is_score(path: Path) -> bool:
    from paracosm.adapters.episode_result import is_outcome

    try:
        return path.stat().st_size <= _MAX_SCORE_BYTES and is_outcome(json.loads(path.read_bytes()))
    except (ValueError, RecursionError):
        return False


def _serve_http(
    opened: Callable[[], paracosm.Dataset], host: str, port: int, capacity: int, expiry: int, f1: bool, credit: bool
) -> None:
    # The first import says so if the extra is missing.
    from paracosm.adapters.servers.mcp_http import create_app
    from paracosm.adapters.servers.sessions import Handles
    from paracosm.adapters.servers.uvicorn_runner import listen

    given = os.environ.get(_TOKEN_VARIABLE)
    if given is not None and not re.fullmatch(r"[!-~]{16,}", given):
        raise paracosm.ParacosmError(f"{_TOKEN_VARIABLE} must be 16 or more ASCII characters, with no spaces")
    token = given or secrets.token_urlsafe(24)
    tasks = opened()
    app = create_app(tasks, Handles(capacity, expiry), token=token, f1=f1, credit=credit)
    listen(app, host, port, lambda url: _announce(url=url, tasks=len(tasks), **{} if given else {"token": token}))


def _serve_openenv(
    opened: Callable[[], paracosm.Dataset], host: str, port: int, capacity: int, expiry: int, f1: bool, credit: bool
) -> None:
    # OpenEnv imports two libraries that call home. It does without Gradio, which also takes seconds to load.
    sys.modules["gradio"] = None  # type: ignore[assignment]
    os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    from paracosm.adapters.servers.openenv import create_app
    from paracosm.adapters.servers.uvicorn_runner import listen

    tasks = opened()
    split = str(tasks.described.options["split"])
    app = create_app(tasks, capacity=capacity, expiry=expiry, f1=f1, credit=credit, split=split)
    listen(app, host, port, lambda url: _announce(url=url, tasks=len(tasks)))


def _open(folder: str, simulator: paracosm.Simulator | None) -> paracosm.Dataset:
    tasks = paracosm.open_dataset(folder, simulator=simulator)
    tasks[0].start()  # A damaged dataset, or a machine still to be compiled, shouldn't wait for the first client.
    return tasks


def _announce(**facts: object) -> None:
    print(json.dumps(facts), flush=True)
