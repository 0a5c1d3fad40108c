"""Answers external tools with Python callables."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Callable, Mapping
from typing import Any

from paracosm.engine import arguments
from paracosm.engine.calculator import calculate
from paracosm.engine.kernel.state import Status
from paracosm.engine.workspace import EXTERNAL_CALLBACK, set_aside, workspace
from paracosm.grammar.diagnostics import ParacosmError, did_you_mean
from paracosm.grammar.program import Program, Tool

BUILT_IN: dict[str, Callable[..., Any]] = {"calculate": calculate}


class Answerer:
    """A callable is asked once for each set of arguments. Its reply is recorded, so that a replay is exact."""

    def __init__(self, program: Program, given: Mapping[str, Callable[..., Any]]) -> None:
        self.given = dict(given)
        self._tools = list(program.tools.values())
        self._replies: dict[tuple[int, bytes], bytes] = {}
        declared = [tool.name for tool in self._tools if tool.external]
        for name in self.given.keys() - declared:
            hint = did_you_mean(name, declared, "declare it with `external tool`")
            raise ParacosmError(f"the world has no external tool `{name}`; {hint}")
        self._callback = EXTERNAL_CALLBACK(self._answer)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _answer(self, machine: int, number: int, _: int) -> int:
        space, tool = workspace(), self._tools[number]
        m, status = space.machine, Status.OK
        request = ctypes.string_at(m.input, m.input_end - m.input)
        try:
            with set_aside():
                space.reply = self._replies.get((number, request)) or self._ask(tool, request)
            if tool.name in self.given:  # The built-ins always give the same reply.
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
