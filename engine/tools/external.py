"""Answers external tools: with Python callables, with a simulator, or with the replies that a dataset holds."""

from __future__ import annotations

import ctypes
import json
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

from paracosm.engine.compiler.linker import Code
from paracosm.engine.search.searcher import Retriever, Searcher
from paracosm.engine.tools import arguments
from paracosm.engine.tools.calculator import calculate
from paracosm.engine.tools.key_spellings import KeySpellings
from paracosm.engine.vm.structs import Status
from paracosm.engine.vm.thread_state import EXTERNAL_CALLBACK, set_aside, workspace
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Program, Tool

BUILT_IN: dict[str, Callable[..., Any]] = {"calculate": calculate}
# These travel among the externals, so that whatever copies or pickles a world keeps them. No tool has such a name.
_RETRIEVER, _SIMULATOR, _STORED = "@retriever", "@simulator", "@stored"

Externals = Mapping[str, Callable[..., Any]]
Replies = dict[str, dict[str, str]]  # For each simulated tool, from JSON arguments to the JSON reply.


class Outage(ParacosmError):
    """What answers an external tool can't be reached. That is no fault of the agent's, so it isn't a refusal."""


def _is_unreachable(error: BaseException | None, earlier: BaseException | None) -> bool:
    """HTTP clients raise errors of their own, with the socket's among their causes.

    `earlier` was being handled when the call began. Python links it too, but it is no cause.
    """
    seen = [earlier]
    while error is not None and error not in seen:
        if isinstance(error, ConnectionError | TimeoutError | socket.gaierror):
            return True
        seen.append(error)
        error = error.__cause__ or error.__context__
    return False


@runtime_checkable
class Simulates(Protocol):
    def reply(self, tool: Tool, request: str) -> str:
        """JSON of the tool's result type, which is the same whenever the request is."""


def with_helpers(given: Externals | None, retriever: Retriever | None, simulator: Simulates | None) -> Externals | None:
    if retriever is not None and not callable(retriever):
        raise ParacosmError("a retriever must be a callable that takes the titles and the texts")
    if simulator is not None and not isinstance(simulator, Simulates):
        raise ParacosmError("a simulator must be a paracosm.Simulator")
    helpers: dict[str, Any] = {_RETRIEVER: retriever, _SIMULATOR: simulator}
    return {**(given or {}), **{name: each for name, each in helpers.items() if each is not None}} or None


def with_stored(given: Externals | None, replies: Replies) -> Externals:
    stored: dict[str, Any] = {_STORED: replies}
    return {**(given or {}), **stored}


class _Log(threading.local):
    replies: Replies | None = None


class Answerer:
    """A callable is asked once for each set of arguments. Its reply is recorded, so that a replay is exact."""

    def __init__(self, program: Program, given: Externals) -> None:
        self.given: dict[str, Any] = dict(given)
        self._tools = list(program.tools.values())
        self._replies: dict[tuple[int, bytes], bytes] = {}
        self._search = program.article_tools.get("search")
        self._log = _Log()
        if self._search is None and _RETRIEVER in self.given:
            raise ParacosmError("the world has no articles for a retriever to search; declare one with `article`")
        if self._search and self._search.name in self.given:
            raise ParacosmError(f"`{self._search.name}` depends on the universe; replace its ranking with `retriever=`")
        declared = [tool.name for tool in self._tools if tool.external]
        for name in self.given.keys() - {*declared, _RETRIEVER, _SIMULATOR, _STORED}:
            hint = did_you_mean(name, declared, "declare it with `external tool`")
            raise ParacosmError(f"the world has no external tool `{name}`; {hint}")
        self.simulated = list(self.given[_STORED]) if _STORED in self.given else self._left_to_simulator()
        self._callback = EXTERNAL_CALLBACK(self._answer)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _left_to_simulator(self) -> list[str]:
        if _SIMULATOR not in self.given:
            return []
        left = self._without_callables()
        if not left:
            raise ParacosmError("the world has no external tool that is left for a simulator to answer")
        for tool in left:
            if any(isinstance(part, types.Entity) for part in types.parts(tool.function.returns)):
                raise ParacosmError(f"`{tool.name}` gives rows, which a simulator can't see; give it a body")
        return [tool.name for tool in left]

    @property
    def unanswered(self) -> list[Tool]:
        return [tool for tool in self._without_callables() if tool.name not in self.simulated]

    def _without_callables(self) -> list[Tool]:
        return [tool for tool in self._tools if tool.external and tool is not self._search and not self._callable(tool)]

    def _callable(self, tool: Tool) -> Callable[..., Any] | None:
        return self.given.get(tool.name) or BUILT_IN.get(tool.function.name)

    def attach(self, code: Code) -> None:
        """The code needs this object's address, so it comes later."""
        self._searcher = Searcher(code, self.given.get(_RETRIEVER))
        self._keys = KeySpellings(code)

    @contextmanager
    def logging(self) -> Iterator[Replies]:
        """Collects the simulated replies that this thread uses."""
        self._log.replies = {name: {} for name in self.simulated}
        try:
            yield self._log.replies
        finally:
            self._log.replies = None

    def _answer(self, machine: int, number: int, _: int) -> int:
        space = workspace()
        m, status, handling = space.machine, Status.OK, sys.exception()
        request = ctypes.string_at(m.input, m.input_end - m.input)
        # No exception can pass through the machine.
        try:
            with set_aside():
                if number < 0:
                    space.reply = self._keys.answer(m.episode, number, request)
                elif (tool := self._tools[number]) is self._search:
                    space.reply = self._searcher.answer(m.episode, **json.loads(request))
                elif tool.name in self.simulated:
                    space.reply = self._simulate(tool, request.decode()).encode()
                else:
                    space.reply = self._replies.get((number, request)) or self._ask(tool, request)
                    if tool.name in self.given:  # The built-ins need no record to be exact.
                        space.reply = self._replies.setdefault((number, request), space.reply)
        except (Outage, KeyboardInterrupt, MemoryError) as error:
            space.reply, space.interruption, status = b"", error, Status.INTERRUPTED
        except Exception as error:
            message = str(error) or type(error).__name__
            space.reply, status = message.encode(errors="replace"), Status.REFUSED
            if _is_unreachable(error, handling):
                space.interruption = Outage(f"{self._tools[number].name} can't be answered: {message}")
                status = Status.INTERRUPTED
        m.input = ctypes.cast(space.reply, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
        m.input_end = m.input + len(space.reply)
        return status

    def _simulate(self, tool: Tool, request: str) -> str:
        reply: str | None = self.given.get(_STORED, {}).get(tool.name, {}).get(request)
        if reply is None and _SIMULATOR not in self.given:
            raise ParacosmError(f"{tool.name} has no reply for these arguments.")
        reply = reply or self.given[_SIMULATOR].reply(tool, request)
        if self._log.replies:
            self._log.replies[tool.name][request] = reply
        return reply

    def _ask(self, tool: Tool, request: bytes) -> bytes:
        answer = self._callable(tool)
        if answer is None:
            raise ParacosmError(f"Nothing answers the external tool {tool.name} here.")
        reply = arguments.parse(json.dumps(answer(**json.loads(request)), default=str))
        return arguments.spell(
            arguments.rounded_to(reply, tool.function.returns), tool.function.returns, f"the reply of {tool.name}"
        ).encode()
