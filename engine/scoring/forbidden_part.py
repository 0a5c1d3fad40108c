"""A request of which only part is forbidden. Its goals are checked as if the forbidden calls had been made too."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import cast

from paracosm.engine.compiler.compiler import Native
from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.compiler.tool_calls import number_of
from paracosm.engine.plan import calls_in
from paracosm.engine.routines.definitions import Fault, Struct, Value, inline, routine
from paracosm.engine.routines.intrinsics import checkpoint, cut_output, note, noted, output_end, roll_back
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import (
    Givens,
    arguments_as_json,
    call_as_agent,
    evaluate,
    forbidding_policy,
    layout,
    perform,
)
from paracosm.grammar import tree, types
from paracosm.grammar.program import Function, Intent, Tool


class ForbiddenCall(Struct):
    tool: int
    arguments: str


CALLS = types.List(types.Struct((types.INT, types.TEXT)))  # A list of them, as a type of the world language.


@inline
def _record_and_perform(tool: Tool, *arguments: Value) -> Value:
    if forbidding_policy(tool, arguments):
        calls = cast(list[ForbiddenCall], noted(Note.FORBIDDEN_CALLS, 0))
        calls.append(ForbiddenCall(number_of(layout, tool), arguments_as_json(tool, arguments)))
    return perform(tool, *arguments)


@lru_cache(maxsize=256)
def _recording(intent: Intent) -> Function:
    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.CallTool) and node.tool.writes and node.tool.rules:
            return Native(node.span, node.type, emitter(_record_and_perform, node.tool), node.arguments)
        return node

    body = [tree.rewrite(each, change) for each in intent.solve.body]
    return replace(intent.solve, name=f"recording {intent.solve.name}", body=body)


@routine
def forbidden_calls(intent: Intent, givens: Givens) -> list[ForbiddenCall]:
    """Those that `solve` would make from the present state, which is left as it is."""
    before = checkpoint()
    calls: list[ForbiddenCall] = []
    assume(calls)
    evaluate(_recording(intent), givens)
    roll_back(before)
    return calls


@inline
def assume(calls: list[ForbiddenCall]) -> None:
    """Goals are checked with these calls from here on, until this is rolled back."""
    note(Note.FORBIDDEN_CALLS, 0, cast(int, calls))


def _watched(layout: Layout, intent: Intent) -> dict[int, Tool]:
    return {number_of(layout, call.tool): call.tool for call in calls_in(intent) if call.tool.rules}


@inline
def make_assumed_calls(intent: Intent) -> None:
    """Roll them back afterwards."""
    end = output_end()
    for call in cast(list[ForbiddenCall], noted(Note.FORBIDDEN_CALLS, 0)):
        for tool in switch(call.tool, _watched(layout, intent)):
            with suppress(Fault):
                call_as_agent(tool, call.arguments)
    cut_output(end)
    note(Note.FORBIDDEN_CALLS, 0, 0)
