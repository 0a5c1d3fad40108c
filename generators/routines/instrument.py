"""Runs a world's own code while keeping track of what an agent would know.

A *revealing* variant of a tool notes each fact that reaches its result. An *inquiring* variant of a policy, an answer
or a `solve` makes sure of each fact before reading it: it looks the fact up if it may, and else marks it as unknown.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from paracosm.engine.compiler import json_writer, row_access, tool_calls
from paracosm.engine.compiler.assembler import false, true
from paracosm.engine.compiler.compiler import Compiler, Native
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE, Status
from paracosm.generators.analysis.visibility import Getter, is_worked_out, needed
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import memo, observations
from paracosm.generators.routines.context import MAX_SOLUTION_CALLS, drop, recall, remember
from paracosm.grammar import tree
from paracosm.grammar.program import Field, Function, Tool
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import Entity, Type


def begin(c: Compiler, may_look_up: bool) -> None:
    for name in ("calls", "declined", "seen_rows"):
        remember(c, name, c.compute(Op.NEW_LIST, 12))
    for name, number in {"may_look_up": may_look_up, "unknown": 0, "writes": 0}.items():
        remember(c, name, c.constant(number))


def native(node: tree.Expression, emit: Callable[..., int], *arguments: tree.Expression) -> Native:
    return Native(node.span, node.type, emit, list(arguments))


def revealing(analysis: WorldAnalysis, function: Function, silent: bool = False) -> Function:
    """A `silent` variant notes what its sentences show but doesn't write them, for when nothing uses the text."""

    def shown_field(field: Field, c: Compiler, row: int) -> int:
        value = memo.read(analysis, c, row, field)
        observations.reveal(analysis, c, field, row, value)
        return value

    def shown_table(entity: Entity, c: Compiler) -> int:
        observations.mark_known(analysis, c, entity, c.constant(0))
        return row_access.all_rows(c, entity)

    def shown_json(inner: tree.Expression, c: Compiler, value: int) -> int:
        observations.see(analysis, c, value, inner.type)
        with c.writing() as text:
            json_writer.put_json(c, value, inner.type)
        return text

    def glance(article: Function, c: Compiler, row: int) -> int:
        noting = revealing(analysis, article, silent=True)
        if any(isinstance(part, Entity) for part in analysis.chosen_from):  # Then it also lists the rows that it meets.
            c.call(c.routine(noting), row)
        else:
            memo.note_as_before(analysis, c, row, articles[article], noting)
        return c.text("")

    def worked_out(type_: Type, c: Compiler, value: int) -> int:
        observations.mark_worked_out(c, value, type_)
        return value

    def change(original: tree.Node, node: tree.Node) -> tree.Node:
        if original not in shown or not isinstance(node, tree.Expression):
            return node
        noting = note(node)
        return native(node, partial(worked_out, node.type), noting) if is_worked_out(original, function) else noting

    def note(node: tree.Expression) -> tree.Expression:
        match node:
            case tree.Get() as get:
                return native(get, partial(shown_field, get.field), get.row)
            case tree.Rows() as rows:
                return native(rows, partial(shown_table, rows.entity))
            case tree.Apply(builtin=Builtin.TO_JSON, arguments=[inner]) as rendered:
                return native(rendered, partial(shown_json, inner), inner)
            case tree.Format() as text:
                text.parts = [part if isinstance(part, tree.Constant) else _seen(analysis, part) for part in text.parts]
                if silent and is_article:
                    noted: list[tree.Statement] = [
                        tree.Evaluate(p.span, p) for p in text.parts if isinstance(p, Native)
                    ]
                    return tree.Block(text.span, text.type, noted, tree.Constant(text.span, text.type, ""))
            case tree.Apply(builtin=Builtin.JOIN) as joined if silent and is_article:
                return tree.Constant(joined.span, joined.type, "")
            case tree.Call(function=callee, arguments=[row]) as call if silent and callee in articles:
                return native(call, partial(glance, callee), row)
            case tree.Call(function=callee) as call:
                return native(
                    call, lambda c, *given: c.invoke(revealing(analysis, callee), list(given)), *call.arguments
                )
        return node

    articles = {article: entity for entity, article in analysis.program.articles.items()}
    name, is_article = "silent" if silent else "revealing", function in articles
    shown = set() if (name, function) in analysis.variants else analysis.visibility.shown(function)
    return analysis.variant(name, function, change)


def _seen(analysis: WorldAnalysis, part: tree.Expression) -> Native:
    def emit(c: Compiler, value: int) -> int:
        observations.see(analysis, c, value, part.type)
        return value

    return native(part, emit, part)


def inquiring(analysis: WorldAnalysis, function: Function) -> Function:
    def field_of(field: Field, c: Compiler, row: int) -> int:
        learn(analysis, c, field, row)
        return memo.read(analysis, c, row, field)

    def table(entity: Entity, c: Compiler) -> int:
        learn(analysis, c, entity, c.constant(0))
        return row_access.all_rows(c, entity)

    def change(_: tree.Node, node: tree.Node) -> tree.Node:
        match node:
            case tree.Get():
                return native(node, partial(field_of, node.field), node.row)
            case tree.Rows():
                return native(node, partial(table, node.entity))
            case tree.Call(function=callee):
                return native(
                    node, lambda c, *given: c.call(c.routine(inquiring(analysis, callee)), *given), *node.arguments
                )
            case tree.CallTool(tool=tool):
                return native(node, lambda c, *given: call(analysis, c, tool, list(given)), *node.arguments)
        return node

    return analysis.variant("inquiring", function, change)


def learn(analysis: WorldAnalysis, c: Compiler, fact: Field | Entity, row: int) -> None:
    if isinstance(fact, Field) and fact.key:
        return
    with c.block() as end:
        with c.when(observations.is_known(analysis, c, fact, row), then=end):
            facts = recall(c, "facts")
            c.jump(end, false(facts))
            c.jump(end, true(recall(c, "may_look_up")))
            c.emit(Op.APPEND, facts, c.build(c.constant(analysis.facts[fact]), row))
        c.call(analysis.routine(_learn, 1, fact), row)


def _learn(analysis: WorldAnalysis, fact: Field | Entity, c: Compiler, row: int) -> None:
    with c.when(true(recall(c, "may_look_up")), false(c.get("in_past"))):
        for getter in analysis.visibility.getters.get(fact, []):
            _try_getter(analysis, c, getter, fact, row)
    if isinstance(fact, Field) and fact.function:
        c.call(c.routine(inquiring(analysis, fact.function)), row)
        with c.when(
            false(recall(c, "unknown")), false(recall(c, "facts")), false(c.get("dirty")), false(c.get("in_past"))
        ):
            observations.mark_known(analysis, c, fact, row)
    else:
        remember(c, "unknown", c.constant(1))


def with_defaults(c: Compiler, tool: Tool, argument: int) -> list[int]:
    """The arguments of a tool that needs at most one."""
    return [
        argument if p in needed(tool) else c.value(p.default) if p.default else c.constant(NONE)
        for p in tool.parameters
    ]


def _try_getter(analysis: WorldAnalysis, c: Compiler, getter: Getter, fact: Field | Entity, row: int) -> None:
    """Return from the routine if the call shows the fact. Otherwise it is taken back."""
    with c.block() as useless:
        argument = row_access.load(c, row, getter.parent) if getter.parent else row
        if getter.takes_row:
            if getter.by_key:
                argument = row_access.load(c, row, getter.by_key)
            observations.unless_seen(c, argument, needed(getter.tool)[0].type, useless)
        calls = recall(c, "calls")
        count, checkpoint = c.length(calls), c.compute(Op.CHECKPOINT)
        routine = analysis.routine(_recorded_call, len(getter.tool.parameters), getter.tool)
        status = c.attempt(routine, *with_defaults(c, getter.tool, argument), below=Status.OUT_OF_FUEL)
        drop(c, Reject.TOO_LONG, (Op.IF_LESS, c.constant(MAX_SOLUTION_CALLS), c.length(calls)))
        with c.when(false(status), observations.is_known(analysis, c, fact, row)):
            c.give(row)
        c.emit(Op.ROLLBACK, checkpoint)
        c.emit(Op.SET_MEMBER, calls, count, 0)


def call(analysis: WorldAnalysis, c: Compiler, tool: Tool, arguments: list[int]) -> int:
    """Call a tool as the solver, and add the call to the solution."""
    return c.call(analysis.routine(_recorded_call, len(arguments), tool), *arguments)


def _recorded_call(analysis: WorldAnalysis, tool: Tool, c: Compiler, *arguments: int) -> int:
    forbidden = _judge(analysis, c, tool, list(arguments))
    with c.writing() as text:
        tool_calls.put_arguments(c, tool, list(arguments))
    number, calls = c.constant(analysis.tools.index(tool)), recall(c, "calls")
    with c.block() as recorded:
        c.jump(recorded, true(forbidden))
        if not tool.writes:
            # The same look-up with no write in between tells nothing new.
            made, era = c.compute(Op.MIX, observations.digest(c, text), number), c.add(recall(c, "writes"), 1)
            c.jump(recorded, (Op.IF_EQUAL, c.noted(observations.CALL_MADE, made), era))
            c.note(observations.CALL_MADE, made, era)
        c.emit(Op.APPEND, calls, c.build(number, text))
        drop(c, Reject.TOO_LONG, (Op.IF_LESS, c.constant(MAX_SOLUTION_CALLS), c.length(calls)))
    return c.call(analysis.routine(_observed_body, 1 + len(arguments), tool), forbidden, *arguments)


def observed_call(analysis: WorldAnalysis, c: Compiler, tool: Tool, arguments: list[int]) -> int:
    """Call a tool as the solver, for a solution that is already written."""
    return c.call(
        analysis.routine(_observed_body, 1 + len(arguments), tool), _judge(analysis, c, tool, arguments), *arguments
    )


def _judge(analysis: WorldAnalysis, c: Compiler, tool: Tool, arguments: list[int]) -> int:
    """Gives the policy that forbids a call, and notes the call as one to decline.

    An agent must know a policy's inputs before it writes. It needn't before it reads, or it could never start.
    """
    forbidden = tool_calls.forbidden_by(c, tool, arguments, partial(inquiring, analysis) if tool.writes else None)
    if not tool.rules:
        return forbidden
    with c.when(true(forbidden)):
        policies = analysis.program.policies
        drop(c, Reject.PARTLY_FORBIDDEN, (Op.IF_AT_MOST, c.constant(tool_calls.SEVERAL_POLICIES), forbidden))
        number = c.add(forbidden, -1)
        drop(
            c,
            Reject.BREAKS_POLICY,
            true(c.look_up([each.orders_calls or not tool.writes for each in policies], number)),
        )
        with c.writing() as pair:
            c.put('{"policy":')
            json_writer.put_one_of(c, number, [json_writer.quoted(policy.name) for policy in policies])
            c.put(',"row":')
            if tool.subject is None:
                c.put("null")
            else:
                json_writer.put_json(c, arguments[tool.subject], tool.parameters[tool.subject].type)
            c.put("}")
        if tool.subject is not None:
            with c.when(false(recall(c, "may_look_up"))):
                observations.require_available(c, arguments[tool.subject], tool.parameters[tool.subject].type)
        # Which steps a request takes is `solve`'s own choice, so an agent can't be asked to decline two kinds.
        declined, own = recall(c, "declined"), c.constant(analysis.tools.index(tool))
        is_new = Op.IF_IS, c.compute(Op.POSITION, declined, pair, 1), -1
        drop(
            c,
            Reject.PARTLY_FORBIDDEN,
            true(c.length(declined)),
            is_new,
            (Op.IF_UNEQUAL, recall(c, "declined_tool"), own),
        )
        remember(c, "declined_tool", own)
        c.emit(Op.APPEND, declined, pair)
    return forbidden


def _observed_body(analysis: WorldAnalysis, tool: Tool, c: Compiler, forbidden: int, *arguments: int) -> int:
    if tool.writes and tool.rules:
        # A forbidden call must be one that would go through, but the solver never sees its result.
        with c.when(true(forbidden)):
            c.give(c.call(tool_calls.performer(analysis.code, tool), *arguments))
    silent = tool is analysis.program.article_tools.get("read")  # No `solve` can call it.
    with tool_calls.transaction(c, tool, forbidden):
        result = tool_calls.result_of(c, tool, list(arguments), revealing(analysis, tool.function, silent))
    observations.see(analysis, c, result, tool.function.returns)
    if tool.writes:
        remember(c, "writes", c.add(recall(c, "writes"), 1))
    return result
