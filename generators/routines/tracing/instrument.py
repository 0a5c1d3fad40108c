"""The *inquiring* variant of a policy, an answer or a `solve`, which makes sure of each fact before reading it.

While a solution is planned, it looks an unknown fact up, and adds that call to the solution. While one is checked, it
only marks the fact as unknown.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import cast

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.compiler.tool_calls import SEVERAL_POLICIES
from paracosm.engine.routines.definitions import Fault, Rejection, Value, inline, routine
from paracosm.engine.routines.intrinsics import (
    array_of,
    checkpoint,
    hash_of,
    is_at_start,
    list_with_room,
    may_have_changes,
    mix,
    note,
    noted,
    require,
    roll_back,
    truncate,
    write,
    writing,
)
from paracosm.engine.routines.lowering import emitter
from paracosm.engine.routines.world_access import (
    all_rows,
    arguments_as_json,
    default_of,
    find_row,
    forbidding_policy,
    is_none,
    perform,
    perform_with_body,
    read,
    run,
    write_json,
)
from paracosm.generators.analysis.visibility import Getter, needed, sought_by
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines.context import analysis, context
from paracosm.generators.routines.structs import MAX_SOLUTION_CALLS, Fetch, SolutionCall
from paracosm.generators.routines.tracing import forgetting, memo, observations, result_rows
from paracosm.generators.routines.tracing.revealing import in_place_of, revealing
from paracosm.generators.routines.trail import mark, mark_call
from paracosm.grammar import tree
from paracosm.grammar.program import Field, Function, Tool
from paracosm.grammar.types import INT, Entity


@inline
def begin(may_look_up: bool) -> None:
    context.calls, context.declined, context.seen_rows = list_with_room(12), list_with_room(12), list_with_room(12)
    context.may_look_up, context.needs_unknown, context.writes = may_look_up, False, 0
    context.look_up = 1
    if may_look_up:
        context.fetches, context.doubted = list_with_room(12), list_with_room(4)


def inquiring(analysis: WorldAnalysis, function: Function) -> Function:
    return analysis.variant("inquiring", function, inquire)


def inquire(_: tree.Node, node: tree.Node) -> tree.Node:
    match node:
        case tree.Get():
            return in_place_of(node, emitter(_learn_and_read, node.field), node.row)
        case tree.Rows():
            return in_place_of(node, emitter(_learn_and_list, node.entity))
        case tree.Find() if node.type is not node.entity:
            return in_place_of(node, emitter(_learn_and_find, node.entity), *node.keys)
        case tree.Call(function=callee):
            return in_place_of(node, emitter(_run_inquiring, callee), *node.arguments)
        case tree.CallTool(tool=tool):
            return in_place_of(node, emitter(planned_call, tool), *node.arguments)
    return node


@inline
def _learn_and_read(field: Field, row: int) -> Value:
    learn(field, row)
    return memo.read_memoised(field, row)


@inline
def _learn_and_list(entity: Entity) -> list[int]:
    learn(entity, 0)
    return all_rows(entity)


@routine
def _learn_and_find(entity: Entity, *keys: Value) -> Value:
    """That a row exists, or that it doesn't, is a fact too."""
    row = find_row(entity, *keys)
    if context.is_stored and not context.may_look_up:  # Older datasets were not held to this.
        return row
    if not observations.is_known_whether(entity, row, keys) and not _find_out_whether(entity, row, keys):
        lack(entity, 0)
    return row


@inline
def _find_out_whether(entity: Entity, row: Value, keys: Sequence[Value]) -> bool:
    if context.may_look_up and not is_at_start():
        for tool in analysis.visibility.finders.get(entity, ()):
            if not (_takes_row(tool, entity) and is_none(row)) and _finds(tool, entity, row, keys):
                return True
        for getter in analysis.visibility.getters.get(entity, ()):
            if _shows(getter, entity, 0):
                return True
        for getter in _getters_from_key(analysis, entity):
            if _shows(getter, cast(Field, entity.keys[0].opposite), keys[0]):
                return True
        if not is_none(row):
            for field in observations.other_fields(entity):
                for getter in analysis.visibility.getters.get(field, ()):
                    if _shows(getter, field, row):
                        return True
    return is_none(row) and _is_told_by_an_error(entity, keys)


def _getters_from_key(analysis: WorldAnalysis, entity: Entity) -> Sequence[Getter]:
    inverse = entity.keys[0].opposite if len(entity.keys) == 1 else None
    return analysis.visibility.getters.get(inverse, ()) if inverse else ()


def _takes_row(tool: Tool, entity: Entity) -> bool:
    return needed(tool)[0].type is entity


def _places(tool: Tool) -> list[int]:
    return [tool.parameters.index(each) for each in needed(tool)]


@inline
def _with_keys(tool: Tool, keys: Sequence[Value]) -> Sequence[Value]:
    return [
        keys[_places(tool).index(at)] if at in _places(tool) else default_of(tool, at)
        for at in range(len(tool.parameters))
    ]


@routine
def _look_for(tool: Tool, entity: Entity, row: Value, *keys: Value) -> None:
    for position, key in enumerate(entity.keys):
        require(observations.was_seen(keys[position], key.type), Reject.HIDDEN_ARGUMENT)
    if _takes_row(tool, entity):
        planned_call(tool, *with_defaults(tool, row))
    else:
        planned_call(tool, *_with_keys(tool, keys))


@inline
def _finds(tool: Tool, entity: Entity, row: Value, keys: Sequence[Value]) -> bool:
    count = len(context.calls)
    try:
        _look_for(tool, entity, row, *keys)
    except (Fault, Rejection):
        require(len(context.calls) <= MAX_SOLUTION_CALLS, Reject.TOO_LONG)
        truncate(context.calls, count)
        return False
    return True


@routine
def _perform(tool: Tool, *arguments: Value) -> None:
    perform(tool, *arguments)


@inline
def _is_told_by_an_error(entity: Entity, keys: Sequence[Value]) -> bool:
    """A look-up that fails for want of the row tells an agent so, though a solution holds no call that fails."""
    for tool in analysis.visibility.finders.get(entity, ()):
        if _takes_row(tool, entity):
            return True
        before = checkpoint()
        try:
            _perform(tool, *_with_keys(tool, keys))
        except Fault:
            return True
        roll_back(before)
    return False


@inline
def lack(fact: Field | Entity, row: int) -> None:
    mark("unshown", fact, row, fact.entity if isinstance(fact, Field) else None)
    context.needs_unknown = True
    if not context.may_look_up or context.is_trial:
        context.unshown[analysis.facts[fact]] += 1


@inline
def _run_inquiring(function: Function, *arguments: Value) -> Value:
    return run(inquiring(analysis, function), *arguments)


@inline
def learn(fact: Field | Entity, row: int) -> None:
    if isinstance(fact, Field) and fact.key:
        return
    if not observations.is_known(fact, row):
        _find_out(fact, row)
    if context.facts is not None and observations.is_known(fact, row):
        context.facts.append(array_of(analysis.facts[fact], row))


@routine
def _find_out(fact: Field | Entity, row: int) -> None:
    if context.may_look_up and not is_at_start():
        for getter in analysis.visibility.getters.get(fact, ()):
            if _shows(getter, fact, row):
                return
    if isinstance(fact, Field) and fact.function:
        run(inquiring(analysis, fact.function), row)
        if not context.needs_unknown and context.facts is None and not may_have_changes() and not is_at_start():
            observations.mark_known(fact, row)
    else:
        lack(fact, row)


@inline
def with_defaults(tool: Tool, argument: Value) -> Sequence[Value]:
    """The arguments of a tool that needs at most one."""
    return [argument if each in needed(tool) else default_of(tool, at) for at, each in enumerate(tool.parameters)]


@inline
def _shows(getter: Getter, fact: Field | Entity, row: int) -> bool:
    """Make a call that may show the fact. If it doesn't, it is taken back."""
    through = getter.by_key if getter.takes_row and getter.by_key else getter.parent
    argument = read(row, through) if through else row
    if getter.takes_row and not observations.was_seen(argument, needed(getter.tool)[0].type):
        return False
    calls = context.calls
    count, before = len(calls), checkpoint()
    try:
        planned_call(getter.tool, *with_defaults(getter.tool, argument))
    except (Fault, Rejection):
        require(len(calls) <= MAX_SOLUTION_CALLS, Reject.TOO_LONG)
    else:
        if observations.is_known(fact, row):
            if len(calls) > count:
                context.fetches.append(Fetch(count, partial(observations.last_shown_by, fact), row))
            return True
    roll_back(before)
    truncate(calls, count)
    return False


@routine
def planned_call(tool: Tool, *arguments: Value) -> Value:
    """Call a tool as the solver, and add the call to the solution."""
    forbidden_by = _judge(tool, arguments)
    text, number = arguments_as_json(tool, arguments), analysis.tool_numbers[tool]
    if tool.writes and context.may_look_up:
        doubt_fetches()
    if not forbidden_by and (tool.writes or _is_new_look_up(number, text)):
        calls = context.calls
        calls.append(SolutionCall(number, text))
        context.look_up = len(calls)
        require(len(calls) <= MAX_SOLUTION_CALLS, Reject.TOO_LONG)
    return _observe(tool, forbidden_by, *arguments)


@routine
def doubt_fetches() -> None:
    """Before a write, and at the end."""
    for fetch in context.fetches:
        if fetch.shown_by(fetch.row) > fetch.position + 1:
            context.doubted.append(fetch.position)
    truncate(context.fetches, 0)


@inline
def _is_new_look_up(tool: int, arguments: str) -> bool:
    """The same look-up with no write in between tells nothing new."""
    call, era = mix(hash_of(arguments), tool), context.writes + 1
    if noted(observations.CALL_MADE, call) == era:
        return False
    note(observations.CALL_MADE, call, era)
    return True


@inline
def replayed_call(tool: Tool, arguments: Sequence[Value]) -> None:
    """Call a tool as the solver, for a solution that is already written."""
    _observe(tool, _judge(tool, arguments), *arguments)


@inline
def _judge(tool: Tool, arguments: Sequence[Value]) -> int:
    """The number, from 1, of the policy that forbids a call, or 0.

    An agent must know a policy's inputs before it writes. It needn't before it reads, or it could never start.
    """
    if not tool.rules:
        return 0
    forbidden_by = forbidding_policy(tool, arguments, partial(inquiring, analysis) if tool.writes else None)
    if forbidden_by:
        mark_call("forbidden", tool, arguments)
        mark("policy", None, forbidden_by, INT)
        _decline(tool, forbidden_by, 0 if tool.subject is None else arguments[tool.subject])
    return forbidden_by


@routine
def _decline(tool: Tool, forbidden_by: int, row: int) -> None:
    """Add a forbidden call to those that the solution declines."""
    policies, number = analysis.program.policies, analysis.tool_numbers[tool]
    require(forbidden_by < SEVERAL_POLICIES, Reject.PARTLY_FORBIDDEN)
    require(tool.writes and not [each.orders_calls for each in policies][forbidden_by - 1], Reject.BREAKS_POLICY)
    with writing() as pair:
        write(f'{{"policy":{[quoted(each.name) for each in policies][forbidden_by - 1]},"row":')
        if tool.subject is None:
            write("null")
        else:
            write_json(row, tool.parameters[tool.subject].type)
        write("}")
    if tool.subject is not None and not context.may_look_up:
        observations.require_available(row, tool.parameters[tool.subject].type)
    # Which steps a request takes is `solve`'s own choice, so an agent can't be asked to decline two kinds.
    declined = context.declined
    require(not declined or pair in declined or context.declined_tool == number, Reject.PARTLY_FORBIDDEN)
    context.declined_tool = number
    declined.append(pair)


def _entities_in_question(analysis: WorldAnalysis, tool: Tool) -> list[Entity]:
    return [entity for entity in sought_by(tool) if entity in analysis.visibility.may_be_missing]


@routine
def _observe(tool: Tool, forbidden_by: int, *arguments: Value) -> Value:
    mark_call("call", tool, arguments)
    if tool.writes and tool.rules and forbidden_by:
        # A forbidden call must be one that would go through, but the solver never sees its result.
        return perform(tool, *arguments)
    if tool.events:
        forgetting.forget_what_may_change(tool)
    silent = tool is analysis.program.article_tools.get("read")  # No `solve` can call it.
    if analysis.visibility.has_rows_to_follow(tool.function):
        context.cells = list_with_room(32)
    result = perform_with_body(tool, revealing(analysis, tool.function, silent), forbidden_by, *arguments)
    mark("result", tool, result, None if silent else tool.function.returns)
    observations.see(tool.function.returns, result)
    result_rows.reveal_cells(tool.function, tool.function.returns, result)
    for entity in _entities_in_question(analysis, tool):
        if _takes_row(tool, entity):
            observations.mark_sought(entity, [read(arguments[_places(tool)[0]], key) for key in entity.keys])
        else:
            observations.mark_sought(entity, [arguments[at] for at in _places(tool)])
    if tool.writes:
        context.writes += 1
    return result
