"""Lowers a routine's statements, and gives Python the routines that result."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence, Set
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from paracosm.engine.compiler.assembler import Label, false
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.routines import operands
from paracosm.engine.routines.calls import Calls, Scoped
from paracosm.engine.routines.definitions import (
    Definition,
    Fault,
    Rejection,
    Style,
    changed_while_looping,
    class_of,
    names_set_by,
)
from paracosm.engine.routines.flow import Flow
from paracosm.engine.routines.loops import Generator, Loop, Turn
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
    found = code.routine((definition, *constants), arity, partial(_build, definition, constants))
    if found.arity != arity:
        raise RoutineError(f"{found.name} is called with {found.arity} arguments and with {arity}")
    return found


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
        self._is_copy = False  # Whether this is an unrolled loop's body, for the second time or later.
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
        flow, methods = self.flow, self._methods
        for node in statements:
            if not flow.is_live:
                return
            try:
                methods[type(node)](self, node)
            except (RoutineError, AttributeError, LookupError, TypeError) as error:
                error.add_note(f"in {self.definition.plain.__code__.co_filename}:{node.lineno}")
                raise

    # Names

    def _set(self, name: str, value: Any, annotation: Any = None) -> None:
        if name in self.definition.variables:
            if name not in self._variables:
                if value is None and not annotation:
                    raise RoutineError(f"annotate `{name}`, since None doesn't tell its type")
                self._variables[name] = Operand(self.c.new(), annotation or type_of(value), True)
            own = self.names[name] = self._variables[name]
            if value is not None and operands.is_text(value) != (class_of(own.type) is str):
                raise RoutineError(f"`{name}` holds both texts and other values")
            self.c.move(own.register, self.register(value, own.type))
        elif type(value) is Operand:
            register = self.c.copy(value.register) if value.is_named else value.register
            self.names[name] = Operand(register, annotation or value.type, True)
        elif isinstance(value, Loop | Generator):
            raise RoutineError("a loop can't be given a name; put it after `for … in`")
        else:
            self.names[name] = operands.kept(self.c, value)

    def _forget_all_but(self, names: Set[str]) -> None:
        """Other names stand for one of several values, and only a variable could hold the right one."""
        for name in self.names.keys() - names - self._variables.keys():
            del self.names[name]

    def bind(self, target: ast.expr, value: Any, is_local: bool = False) -> None:
        """The target of a loop, which is no copy. A comprehension's is local to it."""
        if type(target) is ast.Tuple:
            for each, item in zip(target.elts, value, strict=True):
                self.bind(each, item, is_local)
        elif (name := cast(ast.Name, target).id) in self.definition.variables and not is_local:
            self._set(name, value)
        else:
            self.names[name] = Operand(value.register, value.type, True) if type(value) is Operand else value

    def _assign(self, target: ast.expr, value: Any, annotation: Any = None) -> None:
        if isinstance(target, ast.Name):
            self._set(target.id, value, annotation)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.value(target.value), target.attr, value)
        elif isinstance(target, ast.Subscript):
            operands.set_item(self.c, self.value(target.value), self.value(target.slice), value)
        else:
            # In `a, b = b, a`, the second value must be read before the first is set.
            is_swap = not self._variables.keys().isdisjoint(names_set_by(target))
            items = operands.kept(self.c, value) if is_swap else value
            for each, item in zip(cast(ast.Tuple, target).elts, items, strict=True):
                self._assign(each, item)

    def _Assign(self, node: ast.Assign) -> None:
        if len(node.targets) > 1:
            raise RoutineError("an assignment has one `=`")
        self._assign(node.targets[0], self.value(node.value))

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if not node.value:
            raise RoutineError("an annotated name needs a value")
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
        flow, before = self.flow, {*self.names} if self._is_copy else None
        self.branch(node.test, False, otherwise := Label())
        self.run(node.body)
        goes_on = flow.is_live
        if node.orelse:
            flow.jump(end := Label())
            flow.place(otherwise)
            self.run(node.orelse)
            paths_meet = goes_on and flow.is_live
            flow.place(end)
        else:
            paths_meet = goes_on and bool(flow.awaited.get(otherwise))
            flow.place(otherwise)
        if paths_meet and before is not None:  # On one of them, a name would have its value from an earlier turn.
            self._forget_all_but(before)

    def _turn_of(self, body: list[ast.stmt], done: Label) -> None:
        self._loops.append((following := Label(), done))
        self.run(body)
        self._loops.pop()
        self.flow.place(following)

    def _For(self, node: ast.For) -> None:
        done, turns, was_copy, targets = Label(), 0, self._is_copy, names_set_by(node.target)
        source, before = self._source_of(node), self.names.keys() - targets
        hides_names = len(before) < len(self.names)

        def turn(item: Any) -> None:
            nonlocal turns
            turns += 1
            if turns > 1:
                self._is_copy = True
                self._forget_all_but(before)
            self.bind(node.target, item)
            self._turn_of(node.body, done)

        self.loop(source, turn)
        self._is_copy = was_copy
        if turns > 1 or was_copy or hides_names:  # Each copy of the body has registers of its own.
            self._forget_all_but(before)
        self.run(node.orelse)
        self.flow.place(done)

    def _source_of(self, loop: ast.For) -> Any:
        """It is read once, so it takes a copy of each variable that the loop sets."""
        own = {name: self.names[name] for name in changed_while_looping(loop) if name in self._variables}
        for name, variable in own.items():
            self.names[name] = Operand(self.c.copy(variable.register), variable.type, True)
        source = self.value(loop.iter)
        self.names |= own
        return source

    def _While(self, node: ast.While) -> None:
        top, ended, done, before = Label(), Label(), Label(), {*self.names}
        self.flow.awaited.setdefault(done, 0)  # So that a `return` inside is known to be conditional.
        self.c.place(top)
        self.branch(node.test, False, ended)
        self._turn_of(node.body, done)
        if self.flow.is_live:
            self.c.jump(top)
            self.flow.stop()
        self.flow.place(ended)
        if self._is_copy:
            self._forget_all_but(before)
        self.run(node.orelse)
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

    def _consumer(self) -> Turn:
        if not self._turn or not self._may_leave:
            raise RoutineError("`yield` needs an @inline function, and can't be inside a `with`")
        return self._turn

    def _Yield(self, node: ast.Yield) -> None:
        value = self.value(node.value) if node.value else None
        self._consumer()(operands.kept(self.c, value) if self._variables else value)

    def _YieldFrom(self, node: ast.YieldFrom) -> None:
        self.loop(self.value(node.value), self._consumer())

    def _With(self, node: ast.With) -> None:
        self._within(node.items, node.body)

    def _within(self, items: list[ast.withitem], body: list[ast.stmt]) -> None:
        if not items:
            return self.run(body)
        opening, name = items[0].context_expr, items[0].optional_vars
        if isinstance(opening, ast.Call) and self.lazy(opening.func) is suppress:
            if items[1:] or not isinstance(body[0], ast.Expr):
                raise RoutineError("`suppress` stands alone, round a call whose result is not used")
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
        if node.finalbody or len(node.handlers) != 1 or not node.handlers[0].type:
            raise RoutineError("`try` takes one `except`, which names what it catches, and no `finally`")
        handler, statement, before = node.handlers[0], node.body[0], {*self.names}
        status, call = self._attempt(node.body, self.value(cast(ast.expr, handler.type)))
        succeeded, end = Label(), Label()
        self.flow.jump_if(succeeded, false(status))
        if handler.name:
            self.names[handler.name] = Operand(status, Fault, True)
        self.run(handler.body)
        goes_on = self.flow.is_live
        self.flow.jump(end)
        self.flow.place(succeeded)
        if isinstance(statement, ast.Assign):
            self._assign(statement.targets[0], Operand(self.c.get("result"), call.returns))
        elif not isinstance(statement, ast.Expr):
            raise RoutineError("`try` takes a call, or the assignment of one")
        self.run(node.orelse)
        if self._is_copy and goes_on and self.flow.is_live:
            self._forget_all_but(before)
        self.flow.place(end)

    def _Raise(self, node: ast.Raise) -> None:
        failure = self.value(node.exc) if node.exc else None
        if not isinstance(failure, RunTime):
            raise RoutineError("`raise` takes what an `except … as` caught")
        self.c.emit(Op.RAISE, self.register(failure, int))
        self.flow.stop()
