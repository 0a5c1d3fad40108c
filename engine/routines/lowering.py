"""Lowers a routine's statements, and gives Python the routines that result."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from paracosm.engine.compiler.assembler import Label, false
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.routines import operands
from paracosm.engine.routines.calls import Calls, Scoped
from paracosm.engine.routines.definitions import Definition, Fault, Rejection, Style
from paracosm.engine.routines.flow import Flow
from paracosm.engine.routines.loops import Generator, Turn
from paracosm.engine.routines.operands import Invocation, Operand, RoutineError, RunTime, type_of
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import Status

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

# What `except` may name, and the first status that it then lets through.
_CAUGHT: dict[Any, Status] = {Fault: Status.STOPPED, (Fault, Rejection): Status.OUT_OF_FUEL}


def routine_for(code: Code, function: Callable[..., Any], *constants: Hashable) -> Routine:
    """A @routine, for one world and these values of its compile-time parameters."""
    return _routine(code, cast(Definition, function), constants, None)


def emitter(function: Callable[..., Any], *constants: Any) -> Callable[..., int]:
    """For the compiler: lowers a call of a function, given the registers of its run-time arguments."""
    definition = cast(Definition, function)

    def emit(c: Compiler, *registers: int) -> int:
        lowering, names = _Lowering(c, Flow(c), definition, {}), _names(definition, constants, registers)
        arguments = [*(value for name, value in names.items() if name != definition.starred)]
        return lowering.register(
            lowering.call(definition, [*arguments, *names.get(definition.starred or "", ())], {}), int
        )

    return emit


def _routine(code: Code, definition: Definition, constants: Sequence[Any], arity: int | None) -> Routine:
    if definition.style is not Style.ROUTINE or len(constants) != len(definition.constants):
        raise RoutineError(f"{definition} is not a @routine with {len(constants)} compile-time parameters")
    arity = len(definition.names) - len(constants) if arity is None else arity
    return code.routine((definition, *constants), arity, partial(_build, definition, constants))


def _names(definition: Definition, constants: Sequence[Any], registers: Sequence[int]) -> dict[str, Any]:
    known, passed = iter(constants), iter(registers)
    names: dict[str, Any] = {}
    for name in definition.names:
        annotation = definition.annotations[name]
        if name in definition.constants:
            names[name] = next(known)
        elif name == definition.starred:
            names[name] = tuple(Operand(each, annotation, True) for each in passed)
        else:
            names[name] = Operand(next(passed), annotation, True)
    return names


def _build(definition: Definition, constants: Sequence[Any], c: Compiler, *registers: int) -> None:
    _Lowering(c, Flow(c), definition, _names(definition, constants, registers)).run_body()


class _Lowering(Calls):
    def __init__(self, c: Compiler, flow: Flow, definition: Definition, names: dict[str, Any]) -> None:
        super().__init__(c, flow, definition, names)
        self._loops: list[tuple[Label, Label]] = []  # Where `continue` and `break` go.
        self._may_leave = True
        self._variables: dict[str, Operand] = {}
        # The rest is for an inline function.
        self._end: Label | None = None
        self._test: tuple[bool, Label] | None = None  # If its result is only branched on.
        self._turn: Turn | None = None
        self._result: Any = None
        self._open_branches = 0

    def routine_of(self, definition: Definition, constants: Sequence[Any], arity: int | None = None) -> Routine:
        return _routine(self.c.code, definition, constants, arity)

    def expand(self, definition: Definition, names: dict[str, Any], test: tuple[bool, Label] | None = None) -> Any:
        if definition.is_generator:
            return Generator(definition, names)
        return _Lowering(self.c, self.flow, definition, names).run_inline(test, None)

    def loop(self, source: Any, turn: Turn) -> None:
        if type(source) is Generator:
            _Lowering(self.c, self.flow, source.definition, source.names).run_inline(None, turn)
        else:
            super().loop(source, turn)

    def run_inline(self, test: tuple[bool, Label] | None, turn: Turn | None) -> Any:
        self._end, self._test, self._turn, self._open_branches = Label(), test, turn, len(self.flow.awaited)
        passed = []
        for name, value in self.names.items():
            if type(value) is Operand and value.is_named:
                passed.append(value.register)
            elif type(value) is Operand:
                self.names[name] = Operand(value.register, value.type, True)
        self.run_body()
        self.flow.place(self._end)
        if isinstance(result := self._result, Operand):
            return Operand(result.register, result.type, result.register in passed)
        return result

    def run_body(self) -> None:
        for name in self.definition.changed_parameters:
            self._set(name, self.names[name], self.definition.annotations[name])
        self.run(self.definition.body)

    def run(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if not self.flow.is_live:
                return
            try:
                self._methods[type(node)](self, node)
            except (RoutineError, AttributeError, LookupError, TypeError) as error:
                error.add_note(f"in {self.definition.plain.__code__.co_filename}:{node.lineno}")
                raise

    # Names

    def _set(self, name: str, value: Any, annotation: Any = None) -> None:
        if name in self.definition.variables:
            if name not in self._variables:
                self._variables[name] = Operand(self.c.new(), annotation or type_of(value), True)
            own = self.names[name] = self._variables[name]
            self.c.move(own.register, self.register(value, own.type))
        elif isinstance(value, Operand):
            register = self.c.copy(value.register) if value.is_named else value.register
            self.names[name] = Operand(register, annotation or value.type, True)
        else:
            self.names[name] = value

    def bind(self, target: ast.expr, value: Any) -> None:
        """The target of a loop, which is no copy."""
        if isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, value, strict=True):
                self.bind(each, item)
        elif (name := cast(ast.Name, target).id) in self.definition.variables:
            self._set(name, value)
        else:
            self.names[name] = Operand(value.register, value.type, True) if isinstance(value, Operand) else value

    def _assign(self, target: ast.expr, value: Any, annotation: Any = None) -> None:
        if isinstance(target, ast.Name):
            self._set(target.id, value, annotation)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.value(target.value), target.attr, value)
        elif isinstance(target, ast.Subscript):
            operands.set_item(self.c, self.value(target.value), self.value(target.slice), value)
        else:
            targets = cast(ast.Tuple, target).elts
            changed = {each.register for name, each in self._variables.items() if name in _names_in(targets)}
            # In `a, b = b, a`, the second value must be read before the first is set.
            kept = [
                Operand(self.c.copy(each.register), each.type)
                if isinstance(each, Operand) and each.register in changed
                else each
                for each in value
            ]
            for each, item in zip(targets, kept, strict=True):
                self._assign(each, item)

    def _Assign(self, node: ast.Assign) -> None:
        (target,) = node.targets
        self._assign(target, self.value(node.value))

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        assert node.value
        self._assign(node.target, self.value(node.value), self.value(node.annotation))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Name):
            return self._set(target.id, self.arithmetic(node.op, self.value(target), self.value(node.value)))
        owner = self.value(target.value)
        if isinstance(target, ast.Attribute):
            changed = self.arithmetic(node.op, self.attribute(owner, target.attr), self.value(node.value))
            return self.set_attribute(owner, target.attr, changed)
        position = self.value(target.slice)
        changed = self.arithmetic(node.op, self.item(owner, position), self.value(node.value))
        operands.set_item(self.c, owner, position, changed)

    # Control

    def _Expr(self, node: ast.Expr) -> None:
        self.lazy(node.value)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Assert(self, node: ast.Assert) -> None:
        if not self.value(node.test):
            raise RoutineError("an assertion about constants failed")

    def _If(self, node: ast.If) -> None:
        self.branch(node.test, False, otherwise := Label())
        self.run(node.body)
        if not node.orelse:
            return self.flow.place(otherwise)
        self.flow.jump(end := Label())
        self.flow.place(otherwise)
        self.run(node.orelse)
        self.flow.place(end)

    def _turn_of(self, body: list[ast.stmt], done: Label) -> None:
        self._loops.append((following := Label(), done))
        self.run(body)
        self._loops.pop()
        self.flow.place(following)

    def _For(self, node: ast.For) -> None:
        done, turns, before = Label(), 0, set(self.names)

        def turn(item: Any) -> None:
            nonlocal turns
            turns += 1
            self.bind(node.target, item)
            self._turn_of(node.body, done)

        self.loop(self.value(node.iter), turn)
        if turns > 1:  # Each copy of the body has registers of its own.
            for name in self.names.keys() - before - self._variables.keys():
                del self.names[name]
        self.run(node.orelse)
        self.flow.place(done)

    def _While(self, node: ast.While) -> None:
        top, done = Label(), Label()
        self.flow.awaited.setdefault(done, 0)  # So that a `return` inside is known to be conditional.
        self.c.place(top)
        self.branch(node.test, False, done)
        self._turn_of(node.body, done)
        if self.flow.is_live:
            self.c.jump(top)
            self.flow.stop()
        self.flow.place(done)

    def _leave(self, position: int) -> None:
        if not self._loops:
            raise RoutineError("`break` and `continue` can't leave a `with`")
        self.flow.jump(self._loops[-1][position])

    def _Continue(self, node: ast.Continue) -> None:
        self._leave(0)

    def _Break(self, node: ast.Break) -> None:
        self._leave(1)

    def _Return(self, node: ast.Return) -> None:
        if not self._may_leave:
            raise RoutineError("`return` can't leave a `with`")
        returns = self.definition.annotations["return"]
        if self._end is None:
            self.c.give(self.register(self.value(node.value) if node.value else None, returns))
            return self.flow.stop()
        if node.value and self._test:
            self.branch(node.value, *self._test)
        elif node.value and self._result is None and len(self.flow.awaited) == self._open_branches:
            self._result = self.lazy(node.value)  # The only way out, so it needs no register, and may be a constant.
        elif node.value:
            if self._result is None:
                self._result = Operand(self.c.new(), returns)
            self.c.move(self._result.register, self.register(self.value(node.value), returns))
        self.flow.jump(self._end)

    def _Yield(self, node: ast.Yield) -> None:
        assert self._turn and node.value
        self._turn(self.value(node.value))

    def _YieldFrom(self, node: ast.YieldFrom) -> None:
        assert self._turn
        self.loop(self.value(node.value), self._turn)

    def _With(self, node: ast.With) -> None:
        self._within(node.items, node.body)

    def _within(self, items: list[ast.withitem], body: list[ast.stmt]) -> None:
        if not items:
            return self.run(body)
        opening, name = items[0].context_expr, items[0].optional_vars
        if isinstance(opening, ast.Call) and self.lazy(opening.func) is suppress:
            caught = self.values(opening.args)
            self._attempt(body, caught[0] if len(caught) == 1 else tuple(caught))
            return
        scoped = self.value(opening)
        if not isinstance(scoped, Scoped):
            raise RoutineError("`with` takes an intrinsic")
        outer, self._loops, self._may_leave = (self._loops, self._may_leave), [], False
        with scoped.manager as register:
            self._within(items[1:], body)
        self._loops, self._may_leave = outer
        if name:
            self._assign(name, Operand(register, scoped.gives))

    # Failures

    def _attempt(self, body: list[ast.stmt], caught: Any) -> tuple[int, Invocation]:
        """Make the one call that is the body, undoing it if it fails. Gives the register of its status."""
        node = getattr(body[0], "value", None)
        call = self.prepared(node) if len(body) == 1 and isinstance(node, ast.Call) else None
        if not isinstance(call, Invocation) or caught not in _CAUGHT:
            raise RoutineError("`try` takes one call of a @routine, and catches Fault or (Fault, Rejection)")
        return self.c.attempt(self.address_of(call), *call.registers, below=_CAUGHT[caught]), call

    def _Try(self, node: ast.Try) -> None:
        (handler,), statement = node.handlers, node.body[0]
        assert handler.type and not node.finalbody
        status, call = self._attempt(node.body, self.value(handler.type))
        succeeded, end = Label(), Label()
        self.flow.jump_if(succeeded, false(status))
        if handler.name:
            self.names[handler.name] = Operand(status, Fault, True)
        self.run(handler.body)
        self.flow.jump(end)
        self.flow.place(succeeded)
        if isinstance(statement, ast.Assign):
            self._assign(statement.targets[0], Operand(self.c.get("result"), call.returns))
        elif not isinstance(statement, ast.Expr):
            raise RoutineError("`try` takes a call, or the assignment of one")
        self.run(node.orelse)
        self.flow.place(end)

    def _Raise(self, node: ast.Raise) -> None:
        failure = self.value(node.exc) if node.exc else None
        if not isinstance(failure, RunTime):
            raise RoutineError("`raise` takes what an `except … as` caught")
        self.c.emit(Op.RAISE, self.register(failure, int))
        self.flow.stop()


def _names_in(targets: list[ast.expr]) -> set[str]:
    return {each.id for each in targets if isinstance(each, ast.Name)}
