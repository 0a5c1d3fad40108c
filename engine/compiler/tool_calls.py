"""A call of a tool: its arguments, the policies that watch it, its body and the invariants after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from paracosm.engine.compiler import event_state, fuzzy_keys, json_reader, json_writer, row_access
from paracosm.engine.compiler.assembler import Assembler, false, slot, true
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import ROW_BITS, Episode
from paracosm.grammar import tree
from paracosm.grammar.program import Function, Parameter, Tool
from paracosm.grammar.types import Entity, Type, required

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

SEVERAL_POLICIES = 2**20  # Added to a policy's number when another forbids the call too.


def number_of(layout: Layout, tool: Tool) -> int:
    return layout.program.tool_numbers[tool.name]


def read_arguments(c: Compiler, tool: Tool) -> list[int]:
    defaults = json_reader.defaults_of(c, tool.parameters)
    arguments = json_reader.read_object(c, {each.name: each.type for each in tool.parameters}, defaults)
    c.emit(Op.READ_END)
    return arguments


def put_arguments(a: Assembler, tool: Tool, arguments: list[int]) -> None:
    names = tuple(parameter.name for parameter in tool.parameters)
    json_writer.put_members(
        a, names, len(names), lambda at: json_writer.put_json(a, arguments[at], tool.parameters[at].type)
    )


def put_arguments_as_agent(a: Assembler, tool: Tool, arguments: list[int]) -> None:
    """An optional one that is None is left out, since its schema doesn't allow null."""
    if not any(map(_is_none_if_left_out, tool.parameters)):
        put_arguments(a, tool, arguments)
        return
    with json_writer.brackets(a, "{}"):
        for parameter, value in zip(tool.parameters, arguments, strict=True):
            with a.when(*[(Op.IF_SOME, value)] * _is_none_if_left_out(parameter)):
                a.put(f"{json_writer.quoted(parameter.name)}:")
                json_writer.put_json(a, value, parameter.type)
                a.put(",")


def _is_none_if_left_out(parameter: Parameter) -> bool:
    default = parameter.default
    is_none = default is None or (isinstance(default, tree.Constant) and default.value is None)
    return is_none and parameter.type != required(parameter.type)


def forbidden_by(
    c: Compiler, tool: Tool, arguments: list[int], vary: Callable[[Function], Function] | None = None
) -> int:
    """The number, from 1, of the policy that forbids this call, or 0."""
    found = c.variable(0)
    for rule in tool.rules:
        number = c.layout.program.policies.index(rule.policy) + 1
        condition = c.routine(vary(rule.condition) if vary else rule.condition)
        is_omitted = c.compute(Op.ITEM, row_access.about_universe(c, "omitted_policies"), c.constant(number - 1))
        with (
            c.when(false(is_omitted)),
            c.when(true(c.holds(condition, *arguments)), (Op.IF_IS_NOT, found, number)),
            c.block() as end,
        ):
            with c.when(false(found), then=end):
                c.assign(found, number)
            c.increment(found, SEVERAL_POLICIES)
    return found


def check_invariants(c: Compiler, entity: Entity, rows: int) -> None:
    with c.turning(lambda: c.each(rows)) as loop, c.when(*[row_access.exists(c, loop.item, entity)] * entity.deletable):
        for invariant in c.layout.program.invariants[entity]:
            c.call(c.routine(invariant), loop.item)


@contextmanager
def transaction(c: Compiler, tool: Tool, forbidden: int) -> Iterator[None]:
    """What follows a tool's body. Whoever runs this undoes it if it fails."""
    parts = tree.reach(*tool.function.body) if tool.writes else ()
    written = {
        p.field.entity if isinstance(p, tree.Store) else p.entity
        for p in parts
        if isinstance(p, tree.Store | tree.Create)
    }
    guarded = [entity for entity in c.layout.program.invariants if entity in written]
    checkpoint = c.compute(Op.CHECKPOINT) if guarded else 0
    with event_state.taking_turn(c, tool) if tool.events else nullcontext():
        yield
    for entity in guarded:
        check_invariants(c, entity, c.compute(Op.WRITTEN, checkpoint, c.layout.tables[entity]))
    if tool.rules:
        with c.when(true(forbidden)):
            c.note(Note.VIOLATED, c.constant(0), forbidden)
    if tool.watched:
        number = c.constant(number_of(c.layout, tool))
        with c.when(false(c.noted(Note.CALLED, number))):
            c.note(Note.CALLED, number, c.constant(1))


def outcome(a: Assembler, tool: Tool, result: int) -> int:
    """The subject of the note that a tool gave this result."""
    return a.compute(Op.MIX, result, a.constant(number_of(a.layout, tool)))


def result_of(c: Compiler, tool: Tool, arguments: list[int], body: Function | None = None) -> int:
    result = _ask_python(c, tool, arguments) if tool.external else c.invoke(body or tool.function, arguments)
    if tool.watched and tool.has_plain_result:
        c.note(Note.GAVE, outcome(c, tool, result), c.constant(1))
    if tool.hands_over:
        rows = [each for each, parameter in zip(arguments, tool.parameters, strict=True) if _is_row(parameter.type)]
        _note_hand_over(c, tool, [*rows, *[result] * tool.has_plain_result])
    return result


def _is_row(type_: Type) -> bool:
    return isinstance(required(type_), Entity)


def _note_hand_over(c: Compiler, tool: Tool, details: list[int]) -> None:
    """Two with the same details are one. Its cell is in a column past the real ones."""
    digest = c.constant(0)
    for detail in details:
        digest = c.compute(Op.MIX, detail, digest)
    column = len(c.layout.columns) + number_of(c.layout, tool)
    cell = c.add(c.compute(Op.MODULO, digest, c.constant(1 << ROW_BITS)), column << ROW_BITS)
    with c.when(false(c.noted(Note.HANDED_OVER, cell))):
        count = c.add(c.noted(Note.HANDED_OVER, c.constant(0)), 1)
        c.note(Note.HANDED_OVER, cell, c.constant(1))
        c.note(Note.HANDED_OVER, count, cell)
        c.note(Note.HANDED_OVER, c.constant(0), count)


def _ask_python(c: Compiler, tool: Tool, arguments: list[int]) -> int:
    with c.writing() as request:
        put_arguments(c, tool, arguments)
    c.set("external", c.constant(c.code.external))
    c.emit(Op.OPEN, c.compute(Op.EXTERNAL, request, number_of(c.layout, tool)))
    return json_reader.read_json(c, tool.function.returns)


def _watch(c: Compiler, tool: Tool, arguments: list[int]) -> int:
    forbidden = c.new()
    if tool.rules:
        c.assign(forbidden, 0)
        with c.when(true(c.member(c.get("episode"), slot(Episode, "scored")))):
            c.move(forbidden, forbidden_by(c, tool, arguments))
    return forbidden


def performer(code: Code, tool: Tool) -> Routine:
    """The call with values in and out."""

    def build(c: Compiler, *arguments: int) -> int:
        with transaction(c, tool, _watch(c, tool, list(arguments))):
            return result_of(c, tool, list(arguments))

    return code.routine(("perform", tool), len(tool.parameters), build)


def entry(code: Code, tool: Tool) -> Routine:
    """The call as an agent makes it, with JSON in and out."""

    def build(c: Compiler) -> None:
        c.may_reclaim = True
        arguments = read_arguments(c, tool)
        if tool is c.layout.program.article_tools.get("read"):
            arguments = [c.call(fuzzy_keys.near_title(code), *arguments)]
        with transaction(c, tool, _watch(c, tool, arguments)):
            if tool.external or tool.hands_over or (tool.watched and tool.has_plain_result):
                json_writer.put_json(c, result_of(c, tool, arguments), tool.function.returns)
            else:
                c.invoke_as_json(tool.function, arguments)

    return code.routine(("call", tool), 0, build)
