"""Runs a function over items on a Ray cluster that is already up. See docs/guides/scale.md."""

from __future__ import annotations

import logging
import os
import re
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any, TypeVar

from paracosm.grammar.diagnostics import ParacosmError

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

_RETRIES = 5
_IN_FLIGHT_PER_CPU = 3  # Results come in order, so there must be work to do behind a slow one.
_CONNECT_SECONDS, _LULL_SECONDS, _CANCEL_SECONDS = 5, 0.5, 30
_PATIENCE = "RAY_gcs_server_port_wait_time_s"  # Unless it is set, Ray tries a wrong port for minutes.
_HTTP2_PREFACE, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_WHERE = "run this on one of its nodes, with the address that `ray start --head` printed"


def on_ray(address: str, work: Callable[[S, T], R], shared: S, items: Sequence[T]) -> Generator[R, None, None]:
    """Yield `work(shared, item)` for each item, in order. An item is run again if its worker or node dies.

    A fault of the cluster's is an OSError, after which `generate` keeps its shards for --resume.
    Close the iterator if you leave it early: that stops the tasks that are still running.
    """
    try:
        import ray
    except ImportError as error:
        raise ParacosmError(
            f'this needs the ray extra: run pip install ".[ray]" in a clone of Paracosm ({error})'
        ) from error

    with _connected(ray, address):
        task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_run)
        running: deque[Any] = deque()
        try:
            boxed = [ray.put(shared)]  # In a list, Ray hands over the reference and doesn't unpickle it for each task.
            for item in items:
                running.append(task.remote(work, boxed, item, _versions()))
                # The cluster may grow or shrink meanwhile.
                while len(running) >= _IN_FLIGHT_PER_CPU * max(1, ray.cluster_resources().get("CPU", 0)):
                    yield _next_result(ray, running)
            while running:
                yield _next_result(ray, running)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, ParacosmError | OSError):
                raise cause from None
            raise OSError(f"the work on the Ray cluster at {address} failed: {error}") from error
        finally:
            _stop(ray, list(running))


def _stop(ray: Any, running: list[Any]) -> None:
    """Returns once they have ended, so that the caller can tidy up after them."""
    # Ray 2.61 aborts this process if a task is cancelled just as it ends, so first wait for a lull.
    ended = running
    while ended and running:
        ended, running = ray.wait(running, timeout=_LULL_SECONDS, fetch_local=False)
    for reference in reversed(running):
        ray.cancel(reference, force=True)  # Compiled code can't be interrupted.
    if running:
        ray.wait(running, num_returns=len(running), timeout=_CANCEL_SECONDS, fetch_local=False)


def _next_result(ray: Any, running: deque[Any]) -> Any:
    result = ray.get(running[0])
    running.popleft()  # Only now, so that it is cancelled if the wait is interrupted.
    return result


@contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    if ray.is_initialized():
        if address != "auto" and address != (current := ray.get_runtime_context().gcs_address):
            raise ParacosmError(f"this process is connected to Ray at {current}, not {address}; give that, or auto")
        yield
        return
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        _check_address(address)
    is_set = _PATIENCE in os.environ
    os.environ.setdefault(_PATIENCE, "1")
    try:
        try:
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ValueError) as error:
            raise ParacosmError(f"can't join a Ray cluster at {address} ({error}); {_WHERE}") from None
        finally:
            if not is_set:
                del os.environ[_PATIENCE]
        yield
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Given nothing, or `local`, Ray would start a cluster."""
    parts = re.fullmatch(r"(?:([\w.-]+)|\[([\da-fA-F:]+)\]):(\d{1,5})", address, re.ASCII)
    if not parts or int(parts[3]) >= 2**16:
        raise ParacosmError(f"{address!r} is not the address of a Ray cluster; give HOST:PORT, or auto")
    try:
        with socket.create_connection((parts[1] or parts[2], int(parts[3])), _CONNECT_SECONDS) as server:
            # Ray would wait 40 s on a port that isn't gRPC's, such as that of its own dashboard.
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                server.sendall(_HTTP2_PREFACE)
                if server.recv(9)[3:4] != _HTTP2_SETTINGS:
                    raise OSError("another kind of server does")
    except (OSError, UnicodeError) as error:
        raise ParacosmError(f"no Ray cluster answers at {address} ({error}); {_WHERE}") from None


@cache
def _versions() -> dict[str, str]:
    """Of the libraries that decide a shard's bytes."""
    return {name: version(name) for name in ("paracosm", "faker", "numpy", "pyarrow")}


@lru_cache(maxsize=1)
def _fetched(reference: Any) -> Any:
    import ray

    return ray.get(reference)


def _run(work: Callable[[Any, T], R], boxed: list[Any], item: T, versions: dict[str, str]) -> R:
    for name, theirs in _versions().items():
        if theirs != versions[name]:
            raise OSError(
                f"the Ray node {socket.gethostname()} has {name} {theirs}, and this process has {versions[name]}; "
                "it needs the same versions everywhere"
            )
    return work(_fetched(boxed[0]), item)
