"""Lowers calls: of routines, inline functions and intrinsics, and of the few built-ins that the machine has."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, NoReturn, TypeVar, cast

from paracosm.engine.compiler.assembler import Label
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.routines import intrinsics, operands
from paracosm.engine.routines.definitions import Definition, class_of, element_of, members_of
from paracosm.engine.routines.expressions import Expressions
from paracosm.engine.routines.loops import Items
from paracosm.engine.routines.operands import (
    Condition,
    Invocation,
    MachineContext,
    Operand,
    RoutineError,
    RunTime,
    type_of,
)
from paracosm.grammar.program import Effect, Function
from paracosm.grammar.types import BOOL

_EDITS = {"append", "extend", "insert", "pop", "remove", "reverse", "sort", "clear", "add", "discard", "update"}


@dataclass(eq=False)
class Scoped(RunTime):
    """An intrinsic that is used in `with`."""

    manager: Any
    gives: Any


class Calls(Expressions):
    def expand(self, definition: Definition, names: dict[str, Any], test: tuple[bool, Label] | None = None) -> Any:
        raise NotImplementedError

    def routine_of(self, definition: Definition, constants: Sequence[Any], arity: int | None = None) -> Routine:
        raise NotImplementedError

    def _Call(self, node: ast.Call) -> Any:
        callee: object = node.func.value if type(node.func) is ast.Constant else None
        if type(callee) is Definition and not node.keywords:
            found = self._of_definition(callee, callee.in_order(self.values(node.args), {}))
        else:
            found = self._prepare(node, *self._callee(node))
        return self._made(found) if type(found) is Invocation else found

    def branch_on_call(self, node: ast.Call, outcome: bool, label: Label) -> None:
        callee, arguments = self._callee(node)
        if type(callee) is Definition and callee.is_inline:
            values = callee.in_order(arguments + self.values(node.args), self._keywords(node))
            self.expand(callee, callee.named(values), (outcome, label))
        elif callee is any or callee is all:
            if type(items := node.args[0]) is not ast.GeneratorExp:
                raise RoutineError("`any` and `all` take a generator expression")
            self.quantify(items, callee is any, outcome, label)
        elif callee is bool:
            self.branch(node.args[0], outcome, label)
        else:
            found = self._prepare(node, callee, arguments)
            if type(found) is not Invocation:
                self.branch_on(found, outcome, label)
            elif isinstance(target := found.target, Function) and target.returns == BOOL and _is_plain(target):
                self.c.branch_on_call(target, [*found.registers], outcome, label)
                self.flow.may_have_jumped(label)
            else:
                self.branch_on(self._made(found), outcome, label)

    def _callee(self, node: ast.Call) -> tuple[Any, list[Any]]:
        """With the owner, if it is a method."""
        function = node.func
        if type(function) is ast.Constant:
            return function.value, []
        if type(function) is not ast.Attribute:
            return self.value(function), []
        owner, name = self.value(function.value), function.attr
        if type(owner) is not Operand and type(owner) is not MachineContext:
            if name in _EDITS and isinstance(owner, list | set | dict):
                raise RoutineError(f"`{name}` would change a compile-time value; start from `[]`")
            return getattr(owner, name), []
        if name in members_of(kind := class_of(owner.type)):
            return self.attribute(owner, name), []
        if kind is str or (kind is list and name not in intrinsics.LIST_METHODS):
            raise RoutineError(f"the machine has no {kind.__name__}.{name}")
        return intrinsics.LIST_METHODS[name] if kind is list else getattr(kind, name), [owner]

    def _keywords(self, node: ast.Call) -> dict[str, Any]:
        found = {}
        for each in node.keywords:
            if not each.arg:
                raise RoutineError("a routine can't have `**`")
            found[each.arg] = self.value(each.value)
        return found

    def prepared(self, node: ast.Call) -> Any:
        """A call's value or, if it has bytecode of its own, an Invocation that is still to be made."""
        return self._prepare(node, *self._callee(node))

    def _prepare(self, node: ast.Call, callee: Any, arguments: list[Any]) -> Any:
        if type(callee) is not Definition:  # The arguments of these are not simply worked out first.
            if callee is any or callee is all:
                return self.truth(lambda fails: self.branch_on_call(node, False, fails))
            if callee is bool:
                return self.as_bool(node.args[0])
            if callee is intrinsics.write:
                return operands.write(self.c, self.lazy(node.args[0]))
            if callee is intrinsics.require:
                self.branch(node.args[0], True, holds := Label())
                if self.flow.is_live:
                    self.call(intrinsics.reject, self.values(node.args[1:]), self._keywords(node))
                return self.flow.place(holds)
        arguments += self.values(node.args)
        return self._applied(callee, arguments, self._keywords(node) if node.keywords else {})

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        return self._made(self._applied(callee, arguments, keywords))

    def _made(self, value: Any) -> Any:
        if not isinstance(value, Invocation):
            return value
        target = value.target
        if isinstance(target, Function) and _is_plain(target):
            result = self.c.invoke(target, [*value.registers])
            return Operand(result, value.returns, is_named=result in value.registers)
        return Operand(self.c.call(self.address_of(value), *value.registers), value.returns)

    def address_of(self, call: Invocation) -> Routine | int:
        return self.c.routine(call.target) if isinstance(call.target, Function) else call.target

    def _applied(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if type(callee) is Definition:
            return self._of_definition(callee, callee.in_order(arguments, keywords))
        if callee is cast:
            annotation, value = arguments
            return Operand(value.register, annotation, value.is_named) if type(value) is Operand else value
        if type(callee) is FunctionType:
            return callee(*arguments, **keywords)
        if isinstance(callee, Operand):
            parameters, returns = operands.signature_of(callee.type)
            registers = [self.register(*pair) for pair in zip(arguments, parameters, strict=True)]
            return Invocation(callee.register, registers, returns)
        if operands.is_struct(callee):
            members = members_of(callee)
            given = dict(zip(members, arguments, strict=False)) | keywords
            return Operand(self.c.build(*(self.register(given[name], members[name][1]) for name in members)), callee)
        if callee is partial and isinstance(arguments[0], Definition):
            return self.routine_of(arguments[0], arguments[1:])
        if arguments and type(arguments[0]) is Operand and callee in (len, list, int, enumerate, isinstance, type):
            return self._built_in(callee, *arguments, **keywords)
        return callee(*arguments, **keywords)

    def _of_definition(self, callee: Definition, values: list[Any]) -> Any:
        if callee.is_inline:
            return self.expand(callee, callee.named(values))
        return self._intrinsic(callee, values) if callee.is_intrinsic else self._invocation(callee, values)

    def _built_in(self, callee: Any, value: Operand, start: int = 0) -> Any:
        kind = class_of(value.type)
        if callee is len and kind in (list, str):
            return Operand(operands.length_of(self.c, value), int)
        if callee is list and kind is list:
            return Operand(self.c.duplicate(value.register), value.type)
        if callee is int and operands.is_number(kind):
            return Operand(value.register, int, value.is_named)
        if callee is enumerate:
            return Items(value, start)
        raise RoutineError(f"the machine has no `{callee.__name__}` of {value.type}")

    def register(self, value: Any, annotation: Any) -> int:
        return operands.register_of(self.c, value, annotation)

    def _invocation(self, definition: Definition, values: list[Any]) -> Invocation:
        constants, registers = [], []
        for at, (passing, annotation) in enumerate(definition.parameters):
            if passing != "constant":
                each = values[at] if passing == "starred" else [values[at]]
                registers += [operands.register_of(self.c, one, annotation) for one in each]
            elif isinstance(values[at], RunTime):
                raise RoutineError(f"{definition} needs `{definition.names[at]}` at compile time")
            else:
                constants.append(values[at])
        routine = self.routine_of(definition, constants, len(registers))
        return Invocation(routine, registers, definition.annotations["return"])

    def _intrinsic(self, definition: Definition, values: list[Any]) -> Any:
        c, arguments = self.c, list[Any]()
        for at, (passing, annotation) in enumerate(definition.parameters):
            value = values[at]
            if passing == "register":
                arguments.append(
                    value.register if type(value) is Operand else operands.register_of(c, value, annotation)
                )
            elif passing == "starred":
                arguments += [operands.register_of(c, each, annotation) for each in value]
            elif passing == "sequence":
                arguments.append([operands.register_of(c, each) for each in value])
            elif isinstance(value, RunTime):
                raise RoutineError(f"{definition} needs `{definition.names[at]}` at compile time")
            else:
                arguments.append(value)
        result, returns = definition.function(c, *arguments), definition.annotations["return"]
        if result is None:
            return self.flow.stop() if returns is NoReturn else None
        if type(result) is tuple:
            return Condition(result)
        if type(result) is int:
            return Operand(result, _instantiated(returns, values), result in arguments)
        if type(result) is Invocation:
            return Invocation(result.target, result.registers, returns)
        if class_of(returns) is Iterator:
            return Scoped(result, element_of(returns))
        return [Operand(each, element_of(returns)) for each in result]


def _is_plain(function: Function) -> bool:
    """Only such a function may be compiled into its caller."""
    return Effect.TOOL not in function.effects


def _instantiated(returns: Any, values: list[Any]) -> Any:
    """A generic intrinsic takes its type from its first argument: a class, or a list's items."""
    if type(returns) is not TypeVar:
        return returns
    first = values[0]
    return first if isinstance(first, type) else element_of(type_of(first))
