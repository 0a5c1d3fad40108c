# To an intrinsic, every run-time value is a register, whatever type its callers see.
# mypy: disable-error-code="arg-type, return-value"
"""How routines reach a world: its functions, tools and rows, and values of its types."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, cast

from paracosm.engine.compiler import json_reader, json_writer, random_builtins, row_access, tool_calls, values
from paracosm.engine.compiler.builtins import now_of
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import Array, Const, Fault, Value, Word, ambient, inline, intrinsic
from paracosm.engine.routines.intrinsics import writing
from paracosm.engine.routines.loops import generator
from paracosm.engine.routines.operands import Invocation
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Tool
from paracosm.grammar.types import Entity, Type

Givens: TypeAlias = Array[Value]  # The values of an intent's givens, in order.

layout = ambient(lambda c: c.layout)

# Code


@intrinsic
def run(c: Compiler, function: Function, *arguments: Word) -> Value:
    return Invocation(function, arguments)


@intrinsic
def evaluate(c: Compiler, function: Function, givens: Givens) -> Value:
    """One of an intent's functions, each of which takes all of its givens."""
    return Invocation(function, [c.member(givens, at) for at in range(len(function.parameters))])


@inline
def holds(condition: Function, givens: Givens) -> bool:
    """A condition that faults is false."""
    try:
        outcome = evaluate(condition, givens)
    except Fault:
        return False
    return bool(outcome)


@intrinsic
def value_of(c: Compiler, expression: tree.Expression, variables: Sequence[tree.Variable], values: Givens) -> Value:
    c.locals |= {variable: c.member(values, at) for at, variable in enumerate(variables)}
    return c.value(expression)


# Tools


@intrinsic
def call_as_agent(c: Compiler, tool: Tool, arguments: str) -> None:
    """With JSON in. The result is added to the output."""
    c.emit(Op.OPEN, arguments)
    return Invocation(tool_calls.entry(c.code, tool), ())


@intrinsic
def perform(c: Compiler, tool: Tool, *arguments: Value) -> Value:
    return Invocation(tool_calls.performer(c.code, tool), arguments)


@intrinsic
def perform_with_body(c: Compiler, tool: Tool, body: Function, forbidden_by: int, *arguments: Value) -> Value:
    """With the policies judged already, and a variant of the tool's own code."""
    with tool_calls.transaction(c, tool, forbidden_by):
        return tool_calls.result_of(c, tool, [*arguments], body)


@intrinsic
def forbidding_policy(
    c: Compiler, tool: Tool, arguments: Sequence[Value], vary: Const[Callable[[Function], Function] | None] = None
) -> int:
    """Its number, from 1, or 0. `vary` gives the variant of each condition to run."""
    return tool_calls.forbidden_by(c, tool, [*arguments], vary)


@intrinsic
def read_arguments(c: Compiler, tool: Tool, text: str) -> Sequence[Value]:
    c.emit(Op.OPEN, text)
    return tool_calls.read_arguments(c, tool)


@intrinsic
def arguments_as_json(c: Compiler, tool: Tool, arguments: Sequence[Value]) -> str:
    with c.writing() as text:
        tool_calls.put_arguments_as_agent(c, tool, [*arguments])
    return text


@intrinsic
def default_of(c: Compiler, tool: Tool, position: Const[int]) -> Value:
    default = tool.parameters[position].default
    return c.value(default) if default else c.constant(NONE)


# Rows


@intrinsic
def read(c: Compiler, row: int, field: Field) -> Value:
    return c.read(row, field)


@intrinsic
def unpack(c: Compiler, cell: Value, type_: Type) -> Value:
    """The value that a packed cell holds."""
    return values.unpack(c, cell, type_)


@intrinsic
def read_column(c: Compiler, row: int, column: Const[int]) -> int:
    """By the column's number, which may be a hidden one's."""
    return c.compute(Op.LOAD, row, column)


@intrinsic
def overwrite(c: Compiler, row: int, field: Field, value: Value) -> None:
    """Only the cell is set. Indexes don't follow, so roll it back."""
    c.emit(Op.STORE, row, value, c.layout.cells[field])


@intrinsic
def store(c: Compiler, row: int, field: Field, value: Value) -> None:
    row_access.store(c, row, field, value)


@intrinsic
def all_rows(c: Compiler, entity: Entity) -> list[int]:
    return row_access.all_rows(c, entity)


@intrinsic
def find_row(c: Compiler, entity: Entity, *keys: Value) -> Value:
    """Or None."""
    return row_access.find(c, entity, list(keys), must=False)


@intrinsic
def last_row(c: Compiler, entity: Entity) -> int:
    return row_access.last_row(c, entity)


@intrinsic
def random_row(c: Compiler, entity: Entity) -> int:
    return random_builtins.pick_row(c, entity)


@intrinsic
def now(c: Compiler) -> Value:
    return now_of(c)


@intrinsic
def today(c: Compiler) -> Value:
    return row_access.about_universe(c, "today")


# Values


@inline
def is_none(value: Value) -> bool:
    return cast(int | None, value) is None


@intrinsic
def equal(c: Compiler, left: Value, right: Value, type_: Type) -> bool:
    return values.equal(c, left, right, type_)


@intrinsic
def position_of(c: Compiler, items: list[Value], item: Value, element: Type) -> int:
    """Or -1."""
    return values.position(c, items, item, element)


def anything(_: Type) -> bool:
    return True


@inline
def _parts(value: Value, type_: Type, wanted: Callable[[Type], bool]) -> Iterator[tuple[Value, Type]]:
    if isinstance(type_, types.Optional):
        if not is_none(value):
            yield from parts(value, type_.inner, wanted)
    elif isinstance(type_, types.Collection):
        for item in cast(list[Value], value):
            yield from parts(item, type_.element, wanted)
    elif isinstance(type_, types.Dict):
        yield from parts(value, values.pairs_of(type_), wanted)
    elif isinstance(type_, types.Struct):
        for position, member in enumerate(type_.members):
            yield from parts(cast(Array[Value], value)[position], member, wanted)


def parts(value: Value, type_: Type, wanted: Callable[[Type], bool] = anything) -> Iterable[tuple[Value, Type]]:
    """Each single value inside a value, if its type is wanted."""
    if types.is_scalar(type_):
        return [(value, type_)] if wanted(type_) else []
    has_any = any(types.is_scalar(part) and wanted(part) for part in types.parts(type_))
    return generator(_parts, value, type_, wanted) if has_any else []


@intrinsic
def _read_json(c: Compiler, type_: Type) -> Value:
    return json_reader.read_json(c, type_, numbered=True)


@inline
def read_json(type_: Type) -> Array[Value]:
    """A struct from the input, with rows by number."""
    return cast(Array[Value], _read_json(type_))


@intrinsic
def write_json(c: Compiler, value: Word, type_: Type, numbered: Const[bool] = False) -> None:
    """A row is its key or, with `numbered`, its number."""
    json_writer.put_json(c, value, type_, numbered)


@intrinsic
def write_words(c: Compiler, value: Word, type_: Type) -> None:
    """As it stands in a sentence."""
    json_writer.put_words(c, value, type_)


@inline
def as_json(value: Word, type_: Type, numbered: bool = False) -> str:
    with writing() as text:
        write_json(value, type_, numbered)
    return text


@inline
def as_words(value: Word, type_: Type) -> str:
    with writing() as text:
        write_words(value, type_)
    return text
