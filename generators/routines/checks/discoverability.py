"""Solvable, and discoverable: the solution goes through, and uses only what an agent could have seen by then."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from paracosm.engine.routines.definitions import Array, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import reject, require
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import default_of, equal, is_none, read_arguments
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.trusted_parts import Parts, positions_in, within
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import Candidate, SolutionCall
from paracosm.generators.routines.tracing import instrument, observations, solver
from paracosm.generators.routines.trail import mark, mark_call
from paracosm.grammar import types
from paracosm.grammar.program import Intent, Tool
from paracosm.grammar.types import Type


def _own_tools(analysis: WorldAnalysis, intent: Intent) -> dict[int, Tool]:
    return analysis.numbered(call.tool for call in argument_roles.calls_in(intent))


def _look_up_tools(analysis: WorldAnalysis) -> dict[int, Tool]:
    getters = [getter.tool for each in analysis.visibility.getters.values() for getter in each]
    visibility = analysis.visibility
    finders = [
        tool for entity, own in visibility.finders.items() if entity in visibility.may_be_missing for tool in own
    ]
    return analysis.numbered([*getters, *finders, *visibility.look_ups.values()])


@routine
def replay_solution(intent: Intent, candidate: Candidate, with_writes: bool) -> None:
    """Without writes, it only brings back what the look-ups showed, and some of those may then fail."""
    restart()
    instrument.begin(may_look_up=False)
    has_written = False
    for call in candidate.calls:
        if call.tool == analysis.ask_user:
            context.told = f"{context.told}\n{candidate.withheld}"
        elif not with_writes:
            if not analysis.is_write[call.tool]:
                with suppress(Fault, Rejection):
                    _replay_call(intent, call)
        else:
            if analysis.is_write[call.tool] and not has_written:
                solver.follow_references(candidate)  # Each row must be known before anything is done to it.
                has_written = True
            _replay_call(intent, call)
    if not has_written:
        solver.follow_references(candidate)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    require(not context.declined, Reject.BREAKS_POLICY)


@routine
def _replay_call(intent: Intent, call: SolutionCall) -> None:
    for tool in switch(call.tool, _own_tools(analysis, intent)):
        _check_and_call(intent, tool, call.arguments)
        return
    _replay_look_up(call)


@routine
def _replay_look_up(call: SolutionCall) -> None:
    """A call that follows a reference or fetches a fact, which the intent doesn't make itself."""
    for tool in switch(call.tool, _look_up_tools(analysis)):
        _check_and_call(None, tool, call.arguments)
        return
    reject(Reject.REFUSED)


@inline
def _check_and_call(intent: Intent | None, tool: Tool, text: str) -> None:
    """Make one call of the solution, once its arguments are known to be within an agent's reach."""
    arguments = read_arguments(tool, text)
    mark_call("replay", tool, arguments)
    for position, parameter in enumerate(tool.parameters):
        role = analysis.roles[intent].of(tool, position) if intent else argument_roles.Role()
        if role.free or () in role.trusted:
            continue
        if not parameter.default or not equal(arguments[position], default_of(tool, position), parameter.type):
            mark("argument", position)
            _require_untrusted_parts(arguments[position], parameter.type, role.trusted, role.stated)
    instrument.replayed_call(tool, arguments)


@inline
def _require_untrusted_parts(value: Value, type_: Type, trusted: Parts, must_be_told: bool) -> None:
    if () in trusted:
        return
    if not trusted:
        observations.require_available(value, type_, must_be_told)
    elif isinstance(type_, types.Optional):
        if not is_none(value):
            _require_untrusted_parts(value, type_.inner, trusted, must_be_told)
    elif isinstance(type_, types.Struct):
        for at, member in enumerate(type_.members):
            _require_untrusted_parts(cast(Array[Value], value)[at], member, within(trusted, at), must_be_told)
    elif isinstance(type_, types.Collection):
        for number, item in enumerate(cast(list[Value], value), 1):
            _require_untrusted_parts_of_item(item, number, type_.element, trusted, must_be_told)


@inline
def _require_untrusted_parts_of_item(item: Value, number: int, type_: Type, trusted: Parts, must_be_told: bool) -> None:
    for at in positions_in(trusted):
        if number == at + 1:
            _require_untrusted_parts(item, type_, within(trusted, at), must_be_told)
            return
    _require_untrusted_parts(item, type_, within(trusted, None), must_be_told)
