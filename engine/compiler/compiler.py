"""Compiles expressions and statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from paracosm.engine.compiler import builtins, direct_output, loops, row_access, tool_calls, values
from paracosm.engine.compiler.assembler import Assembler, Label, Loop, Test, false, opposite, true
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.compiler.table_layout import Layout, Note
from paracosm.engine.vm.opcodes import Op
from paracosm.engine.vm.structs import NONE, Status
from paracosm.grammar import tree, types
from paracosm.grammar.program import ANY_TOOL, Function
from paracosm.grammar.tree import Builtin, Expression

_MAX_INLINED_NODES = 60
_CONNECTIVES = (Builtin.NOT, Builtin.AND, Builtin.OR, Builtin.ANY, Builtin.ALL)
_IN_PLACE = (Builtin.APPEND, Builtin.REMOVE, Builtin.SET_ITEM)
_sizes: WeakKeyDictionary[tree.Node, int] = WeakKeyDictionary()


@dataclass(eq=False)
class Native(Expression):
    """Lets generated code put its own instructions into a tree. `emit` takes the compiler and the arguments."""

    emit: Callable[..., int]
    arguments: list[Expression]


def new_code(layout: Layout, external: int) -> Code:
    return Code(layout, external, Compiler)


def routine_of(code: Code, function: Function, as_json: bool = False) -> Routine:
    """With `as_json`, the routine writes its result to the output in place of building it."""

    def build(c: Compiler, *arguments: int) -> None:
        c.locals = dict(zip(function.parameters, arguments, strict=False))
        c.as_json = as_json
        c.may_reclaim = not function.effects & ANY_TOOL
        c.run(function.body)

    return code.routine((function, "as JSON") if as_json else (function,), len(function.parameters), build)


@cache
def _method_for(kind: str) -> str:
    return f"_{kind.lower()}"


class Compiler(Assembler):
    def __init__(self, code: Code, arity: int) -> None:
        super().__init__(code, arity)
        self.locals: dict[tree.Variable, int] = {}
        self.as_json = False
        self.may_reclaim = False
        self.heap_marks: list[int] = []  # For each open loop, where the heap goes back to on every turn.
        self._born: dict[int, int] = {}  # For a variable's register, the fewest loops open at any assignment so far.
        self._loops: list[Loop] = []

    @contextmanager
    def at(self, node: tree.Node) -> Iterator[None]:
        outer, self.span = self.span, node.span
        yield
        self.span = outer

    def value(self, node: Expression) -> int:
        """The register that holds an expression's value. It may be a variable's own, so don't change it."""
        outer, self.span = self.span, node.span
        register: int = getattr(self, _method_for(type(node).__name__))(node)
        self.span = outer
        return register

    def values(self, nodes: list[Expression]) -> list[int]:
        return [self.value(node) for node in nodes]

    def run(self, statements: list[tree.Statement]) -> None:
        outer = self.span
        for node in statements:
            self.span = node.span
            getattr(self, _method_for(type(node).__name__))(node)
        self.span = outer

    def routine(self, function: Function) -> Routine:
        return routine_of(self.code, function)

    # Conditions

    def branch(self, node: Expression, outcome: bool, label: Label) -> None:
        """Jump if the condition comes out as `outcome`."""
        builtin = node.builtin if isinstance(node, tree.Apply) else None
        if isinstance(node, tree.Block):
            self.run(node.statements)
            self.branch(node.value, outcome, label)
        elif isinstance(node, tree.Apply) and builtin is Builtin.NOT:
            self.branch(node.arguments[0], not outcome, label)
        elif isinstance(node, tree.Apply) and builtin in (Builtin.AND, Builtin.OR):
            settles = builtin is Builtin.OR
            with self.block() as end:
                for operand in node.arguments[:-1]:
                    self.branch(operand, settles, label if outcome == settles else end)
                self.branch(node.arguments[-1], outcome, label)
        elif isinstance(node, tree.Apply) and builtin in (Builtin.ANY, Builtin.ALL):
            loops.quantify(self, node.arguments[0], builtin is Builtin.ANY, outcome, label)
        elif isinstance(node, tree.Call) and self._inlinable(node.function):
            self.branch_on_call(node.function, self.values(node.arguments), outcome, label)
        else:
            test = self._test(node)
            self.jump(label, test if outcome else opposite(test))

    def branch_on_call(self, function: Function, arguments: list[int], outcome: bool, label: Label) -> None:
        if body := self._inlinable(function):
            with self._inlined(function, arguments):
                self.branch(body, outcome, label)
        else:
            self.jump(label, (true if outcome else false)(self.call(self.routine(function), *arguments)))

    def _test(self, node: Expression) -> Test:
        if not isinstance(node, tree.Apply) or node.builtin not in builtins.TESTS:
            return true(self.value(node))
        with self.at(node):
            return builtins.TESTS[node.builtin](self, *node.arguments)

    def truth(self, node: Expression) -> int:
        result = self.variable(0)
        with self.block() as end:
            self.branch(node, False, end)
            self.assign(result, 1)
        return result

    # The heap

    @contextmanager
    def turning(self, start: Callable[[], Any]) -> Iterator[Loop]:
        """A loop that gives back, on each turn, what the last turn allocated and didn't `keep`."""
        mark, first = self.get("heap_top"), len(self.lines) - 1
        with start() as loop:
            self.set("heap_top", mark)
            bookkeeping = [first, len(self.lines) - 1]
            self.heap_marks.append(mark)
            yield loop
            self.heap_marks.pop()
            body = range(bookkeeping[1] + 1, len(self.lines))
            if not self.may_reclaim or not any(_allocates(self.lines[at]) for at in body):
                kept = [at for at in body if type(self.lines[at]) is tuple and self.lines[at][1][:1] == (mark,)]
                for at in bookkeeping + [at for at in kept if self.lines[at][0] is Op.GET]:
                    self.lines[at] = None

    def keep(self, loops_outside: int) -> None:
        """Something on the heap now outlives the loops that were entered after the first `loops_outside`."""
        for mark in self.heap_marks[loops_outside:]:
            self.emit(Op.GET, mark, loops.HEAP_TOP)

    def keep_with(self, items: int) -> None:
        """After a list is changed in place. One made in this turn of a loop may have been kept under another name."""
        born = self._born.get(items, 0)
        for mark in self.heap_marks[:born]:
            with self.when((Op.IF_LESS, items, mark)):
                self.emit(Op.GET, mark, loops.HEAP_TOP)
        self.keep(born)

    # Expressions

    def _constant(self, node: tree.Constant) -> int:
        value = node.value
        return self.text(value) if isinstance(value, str) else self.constant(NONE if value is None else int(value))

    def _local(self, node: tree.Local) -> int:
        return self.locals[node.variable]

    def _apply(self, node: tree.Apply) -> int:
        if node.builtin in builtins.TESTS or node.builtin in _CONNECTIVES:
            return self.truth(node)
        return builtins.VALUES[node.builtin](self, node, *node.arguments)

    def _native(self, node: Native) -> int:
        return node.emit(self, *self.values(node.arguments))

    def _rows(self, node: tree.Rows) -> int:
        return row_access.all_rows(self, node.entity)

    def _get(self, node: tree.Get) -> int:
        return self.read(self.value(node.row), node.field)

    def read(self, row: int, field: Any) -> int:
        return self.invoke(field.function, [row]) if field.function else row_access.load(self, row, field)

    def _find(self, node: tree.Find) -> int:
        return row_access.find(self, node.entity, self.values(node.keys), must=node.type is node.entity)

    def _create(self, node: tree.Create) -> int:
        given = dict(zip(node.fields, self.values(node.values), strict=True))
        return self.call(
            row_access.creator(self.code, node.entity), *(given[f] for f in node.entity.stored if f in given)
        )

    def _build(self, node: tree.Build) -> int:
        items = self.values(node.items)
        return self.build(*items) if isinstance(node.type, types.Struct) else self.list_of(*items)

    def _member(self, node: tree.Member) -> int:
        return self.member(self.value(node.owner), node.position)

    def _format(self, node: tree.Format) -> int:
        with self.writing() as text:
            direct_output.put_formatted(self, node)
        return text

    def _choice(self, node: tree.Choice) -> int:
        result = self.new()
        self.choose(node, lambda side: self.move(result, self.value(side)))
        return result

    def choose(self, node: tree.Choice, use: Callable[[Expression], None]) -> None:
        with self.block() as end:
            with self.block() as otherwise:
                self.branch(node.condition, False, otherwise)
                use(node.then)
                self.jump(end)
            use(node.otherwise)

    def _block(self, node: tree.Block) -> int:
        self.run(node.statements)
        return self.value(node.value)

    def _comprehension(self, node: tree.Comprehension) -> int:
        return loops.collect(self, node)

    def _sort(self, node: tree.Sort) -> int:
        return loops.sort(self, node)

    def _extreme(self, node: tree.Extreme) -> int:
        return loops.extreme(self, node)

    def _call(self, node: tree.Call) -> int:
        return self.invoke(node.function, self.values(node.arguments))

    def invoke(self, function: Function, arguments: list[int]) -> int:
        if body := self._inlinable(function):
            with self._inlined(function, arguments):
                return self.value(body)
        return self.call(self.routine(function), *arguments)

    def invoke_as_json(self, function: Function, arguments: list[int]) -> None:
        if body := self._inlinable(function):
            with self._inlined(function, arguments):
                direct_output.put_expression(self, body)
        else:
            self.call(routine_of(self.code, function, as_json=True), *arguments)

    def _inlinable(self, function: Function) -> Expression | None:
        """The expression of a small function that is nothing else."""
        if len(function.body) != 1 or not isinstance(result := function.body[0], tree.Return) or function.depth > 1:
            return None
        if result not in _sizes:
            _sizes[result] = sum(1 for _ in tree.walk(result))
        return result.value if _sizes[result] <= _MAX_INLINED_NODES else None

    @contextmanager
    def _inlined(self, function: Function, arguments: list[int]) -> Iterator[None]:
        outer, self.locals = self.locals, dict(zip(function.parameters, arguments, strict=False))
        yield
        self.locals = outer

    def _calltool(self, node: tree.CallTool) -> int:
        self.emit(Op.RAISE, self.attempt(tool_calls.performer(self.code, node.tool), *self.values(node.arguments)))
        return self.get("result")

    def _refused(self, node: tree.Refused) -> int:
        assert isinstance(node.call, tree.CallTool)
        call = node.call

        def build(c: Compiler, *arguments: int) -> int:
            c.locals = dict(zip(names, arguments, strict=True))
            return c.value(call)

        # A key that names no row is refused too, so the arguments are worked out inside the attempt.
        names = [variable for variable in self.locals if variable in tree.variables(call)]
        routine = self.code.routine(("refused", node), len(names), build)
        return self.flag(true(self.attempt(routine, *(self.locals[name] for name in names))))

    def _called(self, node: tree.Called) -> int:
        if node.result:
            return self.noted(Note.GAVE, tool_calls.outcome(self, node.tool, self.value(node.result)))
        return self.noted(Note.CALLED, self.constant(tool_calls.number_of(self.layout, node.tool)))

    def _old(self, node: tree.Old) -> int:
        outer = self.compute(Op.PAST, self.constant(1))
        result = self.value(node.value)
        self.compute(Op.PAST, outer)
        return result

    # Statements

    def bind(self, variable: tree.Variable, register: int) -> None:
        if variable not in self.locals:
            self.locals[variable] = self.new()
            self._born[self.locals[variable]] = len(self.heap_marks)
        own = self.locals[variable]
        self._born[own] = min(self._born.get(own, 0), len(self.heap_marks))
        self.move(own, register)
        if values.is_on_heap(variable.type):
            self.keep(self._born[own])

    def _assign(self, node: tree.Assign) -> None:
        self.bind(node.variable, self.value(node.value))

    def _store(self, node: tree.Store) -> None:
        value = self.value(node.value)
        row_access.store(self, self.value(node.row), node.field, value)

    def _evaluate(self, node: tree.Evaluate) -> None:
        self.value(node.value)

    def _return(self, node: tree.Return) -> None:
        if self.as_json:
            direct_output.put_expression(self, node.value)
        self.give(0 if self.as_json else self.value(node.value))

    def _break(self, node: tree.Break) -> None:
        self.jump(self._loops[-1].done)

    def _continue(self, node: tree.Continue) -> None:
        self.jump(self._loops[-1].next)

    def _require(self, node: tree.Require) -> None:
        with self.block() as met:
            self.branch(node.condition, True, met)
            self.set("message", self.value(node.message))
            self.span = node.condition.span
            self.fail(Status.REFUSED)

    def _delete(self, node: tree.Delete) -> None:
        assert isinstance(node.row.type, types.Entity)
        self.call(row_access.deleter(self.code, node.row.type), self.value(node.row))

    def _if(self, node: tree.If) -> None:
        with self.block() as end:
            for branch in node.branches:
                with self.block() as otherwise:
                    self.branch(branch.condition, False, otherwise)
                    self.run(branch.body)
                    if node.otherwise or branch is not node.branches[-1]:
                        self.jump(end)
            self.run(node.otherwise)

    def _body(self, loop: Loop, statements: list[tree.Statement]) -> None:
        self._loops.append(loop)
        self.run(statements)
        self._loops.pop()

    def _for(self, node: tree.For) -> None:
        edits = any(isinstance(part, tree.Apply) and part.builtin in _IN_PLACE for part in tree.walk(*node.body))
        with loops.loop_over(self, node.source, snapshot=edits) as loop:
            self.locals[node.variable] = loop.item
            self._body(loop, node.body)

    def _while(self, node: tree.While) -> None:
        with self.turning(self.repeat) as loop:
            self.branch(node.condition, False, loop.done)
            self._body(loop, node.body)


_FREE_OF_HEAP = {
    *(op for op in Op if op < Op.CHAIN or op.name.startswith("PUT")),
    *(Op.RETURN, Op.FAIL, Op.CLOSE, Op.LOOKUP, Op.SEEK, Op.ITEM, Op.APPEND),
    *(Op.POSITION, Op.STORE, Op.TEXT_ORDER, Op.TEXT_MATCH, Op.TEXT_LENGTH, Op.DATE_PART, Op.BETWEEN),
}


def _allocates(line: Any) -> bool:
    """A list that grows is kept anyway, so APPEND doesn't count."""
    return type(line) is tuple and line[0] not in _FREE_OF_HEAP
