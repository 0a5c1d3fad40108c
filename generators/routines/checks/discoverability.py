"""Solvable, and discoverable: the solution goes through, and uses only what an agent could have seen by then."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from paracosm.engine.routines.definitions import Array, Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import has_words, reject, require
from paracosm.engine.routines.loops import switch
from paracosm.engine.routines.world_access import (
    Givens,
    all_rows,
    default_of,
    equal,
    is_none,
    read,
    read_arguments,
    value_of,
)
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.argument_sources import Role
from paracosm.generators.analysis.calculations import Premise
from paracosm.generators.analysis.trusted_parts import Parts, positions_in, within
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context, restart
from paracosm.generators.routines.structs import Candidate, SolutionCall
from paracosm.generators.routines.tracing import instrument, observations, solver
from paracosm.generators.routines.tracing.values_in_words import is_respelled, is_timestamp_in_words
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
    searches = [hop.search.tool for hop in analysis.hops.all if hop.search]
    return analysis.numbered([*getters, *finders, *visibility.look_ups.values(), *searches])


def _is_page(analysis: WorldAnalysis, tool: Tool, position: int) -> bool:
    """An agent can count pages without being told their numbers."""
    return any(hop.search and (hop.search.tool, hop.search.page) == (tool, position) for hop in analysis.hops.all)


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
                    _replay_call(intent, call, candidate.givens)
        else:
            if analysis.is_write[call.tool] and not has_written:
                solver.follow_references(candidate)  # Each row must be known before anything is done to it.
                has_written = True
            _replay_call(intent, call, candidate.givens)
    if not has_written:
        solver.follow_references(candidate)
    require(not context.needs_unknown, Reject.HIDDEN_FACT)
    require(not context.declined, Reject.BREAKS_POLICY)


@routine
def _replay_call(intent: Intent, call: SolutionCall, givens: Givens) -> None:
    for tool in switch(call.tool, _own_tools(analysis, intent)):
        _check_and_call(intent, tool, call.arguments, givens)
        return
    _replay_look_up(call)


@routine
def _replay_look_up(call: SolutionCall) -> None:
    """A call that follows a reference or fetches a fact, which the intent doesn't make itself."""
    for tool in switch(call.tool, _look_up_tools(analysis)):
        _check_and_call(None, tool, call.arguments, cast(Givens, 0))
        return
    reject(Reject.REFUSED)


@inline
def _check_and_call(intent: Intent | None, tool: Tool, text: str, givens: Givens) -> None:
    """Make one call of the solution, once its arguments are known to be within an agent's reach."""
    arguments = read_arguments(tool, text)
    mark_call("replay", tool, arguments)
    for position, parameter in enumerate(tool.parameters):
        role = analysis.roles[intent].of(tool, position) if intent else Role(is_quoted=True)
        if role.free or () in role.trusted or _is_page(analysis, tool, position):
            continue
        if not parameter.default or not equal(arguments[position], default_of(tool, position), parameter.type):
            mark("argument", position)
            # Older datasets were not held to the premises.
            if (
                intent
                and role.calculated != role.trusted
                and (context.is_stored or _meets(intent, role.premises, givens))
            ):
                _require_untrusted_parts(arguments[position], parameter.type, role.calculated, role)
            else:
                _require_untrusted_parts(arguments[position], parameter.type, role.trusted, role)
    instrument.replayed_call(tool, arguments)


@inline
def _meets(intent: Intent, premises: tuple[Premise, ...], givens: Givens) -> bool:
    for premise in premises:
        value = value_of(premise.value, intent.solve.parameters, givens)
        if not observations.is_available(value, premise.value.type, premise.must_be_told):
            if premise.value.type == types.TEXT and is_respelled(cast(str, value)) and not premise.is_exact:
                pass
            elif premise.otherwise is None or not _meets(intent, premise.otherwise, givens):
                return False
    return True


@inline
def _require_available(value: Value, type_: Type, role: Role) -> None:
    if role.is_quoted:
        observations.require_available(value, type_, role.stated, in_words=False)
    elif type_ == types.TEXT:
        is_known = observations.is_available(value, type_, role.stated) or _can_be_spelled(cast(str, value), role)
        require(is_known or (role.knows_format and is_timestamp_in_words(cast(str, value))), Reject.HIDDEN_ARGUMENT)
    else:
        observations.require_available(value, type_, role.stated)


@inline
def _can_be_spelled(text: str, role: Role) -> bool:
    """The request may say "won" for `Won`, if the agent can learn which of the two the tool should get."""
    if not is_respelled(text):
        return False
    if role.spelled_in is None or has_words(role.spelled_in, text):
        return True
    for field in role.shown_in:
        for row in all_rows(field.entity):
            if equal(read(row, field), cast(Value, text), field.type):
                return True
    return observations.was_seen(cast(Value, text), types.TEXT)


@inline
def _require_untrusted_parts(value: Value, type_: Type, trusted: Parts, role: Role) -> None:
    if () in trusted:
        return
    if not trusted and (type_ == types.TEXT or types.TEXT not in types.parts(type_)):
        _require_available(value, type_, role)
    elif isinstance(type_, types.Optional):
        if not is_none(value):
            _require_untrusted_parts(value, type_.inner, trusted, role)
    elif isinstance(type_, types.Struct):
        for at, member in enumerate(type_.members):
            _require_untrusted_parts(cast(Array[Value], value)[at], member, within(trusted, at), role)
    elif isinstance(type_, types.Collection):
        for number, item in enumerate(cast(list[Value], value), 1):
            _require_untrusted_parts_of_item(item, number, type_.element, trusted, role)


@inline
def _require_untrusted_parts_of_item(item: Value, number: int, type_: Type, trusted: Parts, role: Role) -> None:
    for at in positions_in(trusted):
        if number == at + 1:
            _require_untrusted_parts(item, type_, within(trusted, at), role)
            return
    _require_untrusted_parts(item, type_, within(trusted, None), role)
