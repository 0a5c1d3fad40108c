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
from paracosm.engine.routines.definitions import Definition, Style, class_of, element_of, members_of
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

# Their arguments are not simply worked out first.
_SPECIAL = (any, all, intrinsics.require, intrinsics.write)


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
        found = self._prepare(node, *self._callee(node))
        return self._made(found) if type(found) is Invocation else found

    def branch_on_call(self, node: ast.Call, outcome: bool, label: Label) -> None:
        callee, arguments = self._callee(node)
        if callee is any or callee is all:
            self.quantify(cast(ast.GeneratorExp, node.args[0]), callee is any, outcome, label)
        elif isinstance(callee, Definition) and callee.style is Style.INLINE:
            self.expand(callee, callee.bind(arguments + self.values(node.args), self._keywords(node)), (outcome, label))
        else:
            self.branch_on(self._made(self._prepare(node, callee, arguments)), outcome, label)

    def _callee(self, node: ast.Call) -> tuple[Any, list[Any]]:
        """With the owner, if it is a method."""
        if type(node.func) is not ast.Attribute or type(node.func.value) is ast.Constant:
            return self.value(node.func), []
        owner, name = self.value(node.func.value), node.func.attr
        if type(owner) is not Operand and type(owner) is not MachineContext:
            return getattr(owner, name), []
        if name in members_of(kind := class_of(owner.type)):
            return self.attribute(owner, name), []
        return intrinsics.LIST_METHODS[name] if kind is list else getattr(kind, name), [owner]

    def _keywords(self, node: ast.Call) -> dict[str, Any]:
        return {str(each.arg): self.value(each.value) for each in node.keywords}

    def prepared(self, node: ast.Call) -> Any:
        """A call's value or, if it has bytecode of its own, an Invocation that is still to be made."""
        return self._prepare(node, *self._callee(node))

    def _prepare(self, node: ast.Call, callee: Any, arguments: list[Any]) -> Any:
        if type(callee) is Definition or callee not in _SPECIAL:
            return self._applied(
                callee, arguments + self.values(node.args), self._keywords(node) if node.keywords else {}
            )
        if callee is any or callee is all:
            return self.truth(lambda fails: self.branch_on_call(node, False, fails))
        if callee is intrinsics.require:
            self.branch(node.args[0], True, holds := Label())
            if self.flow.is_live:
                self.call(intrinsics.reject, self.values(node.args[1:]), {})
            return self.flow.place(holds)
        return operands.write(self.c, self.lazy(node.args[0]))

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        return self._made(self._applied(callee, arguments, keywords))

    def _made(self, value: Any) -> Any:
        if not isinstance(value, Invocation):
            return value
        target = value.target
        if isinstance(target, Function) and Effect.TOOL not in target.effects:
            result = self.c.invoke(target, [*value.registers])
            return Operand(result, value.returns, is_named=result in value.registers)
        return Operand(self.c.call(self.address_of(value), *value.registers), value.returns)

    def address_of(self, call: Invocation) -> Routine | int:
        return self.c.routine(call.target) if isinstance(call.target, Function) else call.target

    def _applied(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if type(callee) is Definition:
            names = callee.bind(arguments, keywords)
            if callee.style is Style.INLINE:
                return self.expand(callee, names)
            return (self._invocation if callee.style is Style.ROUTINE else self._intrinsic)(callee, names)
        if type(callee) is FunctionType and callee is not cast:
            return callee(*arguments, **keywords)
        if isinstance(callee, Operand):
            parameters, returns = operands.signature_of(callee.type)
            registers = [self.register(*pair) for pair in zip(arguments, parameters, strict=True)]
            return Invocation(callee.register, registers, returns)
        if operands.is_struct(callee):
            members = members_of(callee)
            given = dict(zip(members, arguments, strict=False)) | keywords
            return Operand(self.c.build(*(self.register(given[name], members[name][1]) for name in members)), callee)
        if callee is cast and isinstance(arguments[1], Operand):
            return Operand(arguments[1].register, arguments[0], arguments[1].is_named)
        if callee is partial and isinstance(arguments[0], Definition):
            return self.routine_of(arguments[0], arguments[1:])
        if arguments and isinstance(arguments[0], Operand) and callee in (len, list, bool, enumerate):
            return self._built_in(callee, *arguments)
        return callee(*arguments, **keywords)

    def _built_in(self, callee: Any, value: Operand, start: int = 0) -> Any:
        if callee is len:
            return Operand(self.c.length(value.register), int)
        if callee is list:
            return Operand(self.c.duplicate(value.register), value.type)
        return Condition(operands.truth_of(self.c, value)) if callee is bool else Items(value, start)

    def register(self, value: Any, annotation: Any) -> int:
        return operands.register_of(self.c, value, annotation)

    def _invocation(self, definition: Definition, names: dict[str, Any]) -> Invocation:
        constants, registers = [], []
        for name, value in names.items():
            if name in definition.constants:
                if isinstance(value, RunTime):
                    raise RoutineError(f"{definition} needs `{name}` at compile time")
                constants.append(value)
            else:
                each = value if name == definition.starred else [value]
                registers += [self.register(one, definition.annotations[name]) for one in each]
        routine = self.routine_of(definition, constants, len(registers))
        return Invocation(routine, registers, definition.annotations["return"])

    def _intrinsic(self, definition: Definition, names: dict[str, Any]) -> Any:
        annotations, arguments = definition.annotations, []
        for name, value in names.items():
            annotation = annotations[name]
            if name in definition.constants:
                arguments.append(value)
            elif name == definition.starred:
                arguments += [self.register(each, annotation) for each in value]
            elif class_of(annotation) is Sequence:
                arguments.append([self.register(each, int) for each in value])
            else:
                arguments.append(self.register(value, annotation))
        result, returns = definition.function(self.c, *arguments), annotations["return"]
        if result is None:
            return self.flow.stop() if returns is NoReturn else None
        if type(result) is tuple:
            return Condition(result)
        if type(result) is int:
            return Operand(result, _instantiated(returns, names), is_named=result in arguments)
        if type(result) is Invocation:
            return Invocation(result.target, result.registers, returns)
        if class_of(returns) is Iterator:
            return Scoped(result, element_of(returns))
        return [Operand(each, element_of(returns)) for each in result]


def _instantiated(returns: Any, names: dict[str, Any]) -> Any:
    """A generic intrinsic takes its type from its first argument: a class, or a list's items."""
    if type(returns) is not TypeVar:
        return returns
    first = next(iter(names.values()))
    return first if isinstance(first, type) else element_of(type_of(first))
