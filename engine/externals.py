"""Answers external tools with Python callables."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Callable, Mapping
from typing import Any

from paracosm.engine import arguments
from paracosm.engine.calculator import calculate
from paracosm.engine.compiler.code import Code
from paracosm.engine.kernel.state import Status
from paracosm.engine.search import Retriever, Searcher
from paracosm.engine.workspace import EXTERNAL_CALLBACK, set_aside, workspace
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Program, Tool

BUILT_IN: dict[str, Callable[..., Any]] = {"calculate": calculate}
_RETRIEVER = "@retriever"  # No tool can have this name.

Externals = Mapping[str, Callable[..., Any]]


def with_retriever(given: Externals | None, retriever: Retriever | None) -> Externals | None:
    """A retriever travels among the externals, so that whatever copies or pickles a world keeps it."""
    if retriever is not None and not callable(retriever):
        raise ParacosmError("a retriever must be a callable that takes the titles and the texts")
    return given if retriever is None else {**(given or {}), _RETRIEVER: retriever}


class Answerer:
    """A callable is asked once for each set of arguments. Its reply is recorded, so that a replay is exact."""

    def __init__(self, program: Program, given: Externals) -> None:
        self.given = dict(given)
        self._tools = list(program.tools.values())
        self._replies: dict[tuple[int, bytes], bytes] = {}
        self._search = program.article_tools.get("search")
        if self._search is None and _RETRIEVER in self.given:
            raise ParacosmError("the world has no articles for a retriever to search; declare one with `article`")
        if self._search and self._search.name in self.given:
            raise ParacosmError(f"`{self._search.name}` depends on the universe; replace its ranking with `retriever=`")
        declared = [tool.name for tool in self._tools if tool.external]
        for name in self.given.keys() - {*declared, _RETRIEVER}:
            hint = did_you_mean(name, declared, "declare it with `external tool`")
            raise ParacosmError(f"the world has no external tool `{name}`; {hint}")
        self._callback = EXTERNAL_CALLBACK(self._answer)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def attach(self, code: Code) -> None:
        """The code needs this object's address, so it comes later."""
        self._searcher = Searcher(code, self.given.get(_RETRIEVER))

    def _answer(self, machine: int, number: int, _: int) -> int:
        space, tool = workspace(), self._tools[number]
        m, status = space.machine, Status.OK
        request = ctypes.string_at(m.input, m.input_end - m.input)
        try:
            with set_aside():
                if tool is self._search:
                    space.reply = self._searcher.answer(m.episode, **json.loads(request))
                else:
                    space.reply = self._replies.get((number, request)) or self._ask(tool, request)
            if tool.name in self.given:  # The built-ins need no record to be exact.
                space.reply = self._replies.setdefault((number, request), space.reply)
        except Exception as error:  # It can't pass through the machine, so the agent gets it as a refusal.
            space.reply, status = (str(error) or type(error).__name__).encode(errors="replace"), Status.REFUSED
        m.input = ctypes.cast(space.reply, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
        m.input_end = m.input + len(space.reply)
        return status

    def _ask(self, tool: Tool, request: bytes) -> bytes:
        answer = self.given.get(tool.name) or BUILT_IN.get(tool.function.name)
        if answer is None:
            raise ParacosmError(f"Nothing answers the external tool {tool.name} here.")
        reply = arguments.parse(json.dumps(answer(**json.loads(request)), default=str))
        return arguments.spell(reply, tool.function.returns, f"the reply of {tool.name}").encode()
