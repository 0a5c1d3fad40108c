"""Lowers a routine's expressions. One whose parts are all constants is worked out here, by Python."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from paracosm.engine.compiler.assembler import Assembler, Label, Test, opposite
from paracosm.engine.routines import operands
from paracosm.engine.routines.definitions import Ambient, Definition, class_of, members_of, names_set_by, without_none
from paracosm.engine.routines.flow import Flow
from paracosm.engine.routines.loops import Items, Loop, Turn
from paracosm.engine.routines.operands import (
    Condition,
    MachineContext,
    Operand,
    RoutineError,
    RunTime,
    Template,
    is_number,
    register_of,
    type_of,
)
from paracosm.engine.vm.opcodes import Op

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

_ARITHMETIC: dict[type, tuple[Callable[[Any, Any], Any], Op | None]] = {
    ast.Add: (operator.add, Op.ADD),
    ast.Sub: (operator.sub, Op.SUBTRACT),
    ast.Mult: (operator.mul, Op.MULTIPLY),
    ast.FloorDiv: (operator.floordiv, Op.DIVIDE),
    ast.Mod: (operator.mod, Op.MODULO),
    ast.Pow: (operator.pow, None),
    ast.LShift: (operator.lshift, None),
    ast.RShift: (operator.rshift, None),
    ast.BitOr: (operator.or_, None),
    ast.BitAnd: (operator.and_, None),
}


def _ordered(op: Op, is_swapped: bool) -> Callable[[Assembler, Any, Any], Test]:
    def test(a: Assembler, left: Any, right: Any) -> Test:
        if not is_number(type_of(left)):
            raise RoutineError("only numbers have an order")
        return op, *(register_of(a, side) for side in ((right, left) if is_swapped else (left, right)))

    return test


_COMPARISONS: dict[type, tuple[Callable[[Any, Any], Any], Callable[[Assembler, Any, Any], Test]]] = {
    ast.Eq: (operator.eq, operands.equal),
    ast.Is: (operator.is_, operands.same_word),
    ast.In: (lambda part, whole: part in whole, lambda a, part, whole: operands.contains(a, whole, part)),
    ast.Lt: (operator.lt, _ordered(Op.IF_LESS, False)),
    ast.LtE: (operator.le, _ordered(Op.IF_AT_MOST, False)),
    ast.Gt: (operator.gt, _ordered(Op.IF_LESS, True)),
    ast.GtE: (operator.ge, _ordered(Op.IF_AT_MOST, True)),
}
_LAZY = {Condition, Template}
_NOT_NUMBERS = {str, list}
_NEGATED: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}


class _Methods(dict[type, Callable[[Any, Any], Any]]):
    """For each kind of node, the method that is named after it."""

    def __init__(self, owner: type) -> None:
        self._owner = owner

    def __missing__(self, kind: type) -> Callable[[Any, Any], Any]:
        if not hasattr(self._owner, f"_{kind.__name__}"):
            raise RoutineError(f"a routine can't have a {kind.__name__}")
        return self.setdefault(kind, getattr(self._owner, f"_{kind.__name__}"))


def _fold(node: ast.expr, value: Any) -> Any:
    """A node that is the same in every world becomes a constant, since a body is lowered many times."""
    node.__class__, node.value = ast.Constant, value  # type: ignore[attr-defined]
    return value


@cache
def _free_names(node: ast.ListComp) -> set[str]:
    """Those that it may take from outside."""
    bound = {name for clause in node.generators for name in names_set_by(clause.target)}
    sources = {each.id for clause in node.generators for each in ast.walk(clause.iter) if isinstance(each, ast.Name)}
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - bound | sources


class Expressions:
    """One call's names. A subclass lowers calls and binds names."""

    _methods: _Methods

    def __init_subclass__(cls) -> None:
        cls._methods = _Methods(cls)

    def __init__(self, c: Compiler, flow: Flow, definition: Definition, names: dict[str, Any]) -> None:
        self.c, self.flow, self.definition, self.names = c, flow, definition, names

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def branch_on_call(self, node: ast.Call, outcome: bool, label: Label) -> None:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Any, is_local: bool = False) -> None:
        raise NotImplementedError

    def lazy(self, node: ast.AST) -> Any:
        """It may be a Condition or a Template, which must be used before anything else is lowered."""
        kind = type(node)
        return node.value if kind is ast.Constant else self._methods[kind](self, node)  # type: ignore[attr-defined]

    def value(self, node: Any) -> Any:
        kind = type(node)
        if kind is ast.Constant:
            return node.value
        if kind is ast.Name and node.id in self.names:
            return self.names[node.id]
        found = self._methods[kind](self, node)
        return self.settled(found) if type(found) in _LAZY else found

    def settled(self, value: Any) -> Any:
        if type(value) in _LAZY:
            return Operand(register_of(self.c, value), type_of(value))
        return value

    def values(self, nodes: list[Any]) -> list[Any]:
        found, names = [], self.names
        for node in nodes:
            kind = type(node)
            if kind is ast.Name and node.id in names:
                found.append(names[node.id])
            elif kind is ast.Starred:
                found += self.value(node.value)
            else:
                found.append(self.value(node))
        return found

    # Conditions

    def branch(self, node: ast.expr, outcome: bool, label: Label) -> None:
        """Jump if the condition comes out as `outcome`."""
        if type(node) is ast.Call:
            self.branch_on_call(node, outcome, label)
        elif type(node) is ast.UnaryOp and type(node.op) is ast.Not:
            self.branch(node.operand, not outcome, label)
        elif type(node) is ast.BoolOp:
            self._branch_on_all(node.values, type(node.op) is ast.Or, outcome, label)
        elif type(node) is ast.Compare and len(node.ops) > 1:
            fails, left = Label() if outcome else label, self.value(node.left)
            for op, side in zip(node.ops, node.comparators, strict=True):
                if self.flow.is_live:
                    self.branch_on(self._compared(op, left, left := self.value(side)), False, fails)
            if outcome:
                self.flow.jump(label)
                self.flow.place(fails)
        else:
            self.branch_on(self.lazy(node), outcome, label)

    def _branch_on_all(self, nodes: list[ast.expr], settles: bool, outcome: bool, label: Label) -> None:
        end = Label()
        for node in nodes[:-1]:
            if self.flow.is_live:
                self.branch(node, settles, label if outcome == settles else end)
        if self.flow.is_live:
            self.branch(nodes[-1], outcome, label)
        self.flow.place(end)

    def branch_on(self, value: Any, outcome: bool, label: Label) -> None:
        if isinstance(value, RunTime):
            test = operands.truth_of(self.c, value)
            self.flow.jump_if(label, test if outcome else opposite(test))
        elif bool(value) == outcome:
            self.flow.jump(label)

    def truth(self, branch_if_false: Callable[[Label], None]) -> Any:
        result, first, fails = self.c.variable(0), len(self.c.lines) - 1, Label()
        branch_if_false(fails)
        may_hold, is_constant = self.flow.is_live, not self.flow.awaited.get(fails)
        if is_constant:
            self.c.lines[first] = None
        elif may_hold:
            self.c.assign(result, 1)
        self.flow.place(fails)
        return may_hold if is_constant else Operand(result, bool)

    def _compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        by_python, test_of = _COMPARISONS[_NEGATED.get(type(op), type(op))]
        if not isinstance(left, RunTime) and not isinstance(right, RunTime):
            return by_python(left, right) != (type(op) in _NEGATED)
        test = test_of(self.c, left, right)
        return Condition(opposite(test) if type(op) in _NEGATED else test)

    def _Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            return self.truth(lambda fails: self.branch(node, False, fails))
        return self._compared(node.ops[0], self.value(node.left), self.value(node.comparators[0]))

    def as_bool(self, node: ast.expr, outcome: bool = True) -> Any:
        """Whether a condition comes out as `outcome`."""
        if type(node) is ast.BoolOp:
            return self.truth(lambda fails: self.branch(node, not outcome, fails))
        value = self.lazy(node)
        if not isinstance(value, RunTime):
            return bool(value) == outcome
        test = operands.truth_of(self.c, value)
        return Condition(test if outcome else opposite(test))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        """As in Python, it gives the value that settled it."""
        settles, end, result = type(node.op) is ast.Or, Label(), None
        for each in node.values:
            value = self.lazy(each)
            is_last = each is node.values[-1] or not self.flow.is_live
            if not isinstance(value, RunTime) and not is_last:
                if bool(value) != settles:
                    continue
                is_last = True
            if result is None:
                if is_last:
                    return value
                result = Operand(self.c.new(), type_of(value))
            if self.flow.is_live and class_of(type_of(value)) is not class_of(result.type):
                raise RoutineError("the sides of `and` or `or` differ in type; put `bool(…)` round it")
            if type(value) is Condition and not is_last:
                self.c.assign(result.register, settles)
            else:
                self.c.move(result.register, register_of(self.c, value := self.settled(value)))
            if is_last:
                break
            self.branch_on(value, settles, end)
        self.flow.place(end)
        return result

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if type(node.op) is ast.Not:
            return self.as_bool(node.operand, False)
        if type(node.op) is not ast.USub:
            raise RoutineError(f"a routine can't have a {type(node.op).__name__}")
        return self.arithmetic(ast.Sub(), 0, self.value(node.operand))

    def _IfExp(self, node: ast.IfExp) -> Any:
        otherwise, end = Label(), Label()
        self.branch(node.test, False, otherwise)
        if not self.flow.is_live or not self.flow.awaited.get(otherwise):
            side = node.body if self.flow.is_live else node.orelse
            self.flow.place(otherwise)
            return self.lazy(side)
        result, first = self.c.new(), self.value(node.body)
        if first is None:
            raise RoutineError("put `None` after `else`, so that its type is known")
        self.c.move(result, register_of(self.c, first))
        self.flow.jump(end)
        self.flow.place(otherwise)
        second = self.value(node.orelse)
        self.c.move(result, register_of(self.c, second, type_of(first)))
        self.flow.place(end)
        if second is None:
            return Operand(result, type_of(first) | None)
        is_vague = type(node.body) is ast.List or without_none(type_of(second)) != type_of(second)
        return Operand(result, type_of(second if is_vague and type(second) is Operand else first))

    # Values

    def _Name(self, node: ast.Name) -> Any:
        if node.id in self.names:
            return self.names[node.id]
        found = self.definition.plain.__globals__.get(node.id, vars(builtins).get(node.id))
        if found is None or node.id in self.definition.local_names:
            raise RoutineError(f"`{node.id}` may not be set here; set it before the loop or branch too")
        return found.find(self.c) if type(found) is Ambient else _fold(node, found)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if type(owner) is Operand or type(owner) is MachineContext:
            return self.attribute(owner, node.attr)
        found = getattr(owner, node.attr)
        return _fold(node, found) if type(node.value) is ast.Constant else found

    def attribute(self, owner: Operand | MachineContext, name: str) -> Any:
        structure = class_of(owner.type)
        if not (member := members_of(structure).get(name)):
            return self.call(getattr(structure, name).fget, [owner], {})
        if isinstance(owner, MachineContext):
            return Operand(self.c.compute(Op.RECALL, member[0]), member[1])
        return Operand(self.c.member(owner.register, member[0]), member[1])

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        position, annotation = members_of(class_of(owner.type))[name]
        address = self.c.get("context") if isinstance(owner, MachineContext) else owner.register
        self.c.emit(Op.SET_MEMBER, address, register_of(self.c, value, annotation), position)

    def _Subscript(self, node: ast.Subscript) -> Any:
        return self.item(self.value(node.value), self.value(node.slice))

    def item(self, owner: Any, position: Any) -> Any:
        if isinstance(owner, Operand) or isinstance(position, Operand):
            found = operands.item_of(self.c, owner, position)
            if not isinstance(owner, Operand) and not owner:
                self.flow.stop()  # An empty table has no type of item, and looking in it always fails.
            return found
        return owner[position]

    def _Slice(self, node: ast.Slice) -> slice:
        return slice(*(self.value(end) if end else None for end in (node.lower, node.upper, node.step)))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.arithmetic(node.op, self.value(node.left), self.value(node.right))

    def arithmetic(self, kind: ast.operator, left: Any, right: Any) -> Any:
        if type(kind) not in _ARITHMETIC:
            raise RoutineError(f"a routine can't have a {type(kind).__name__}")
        by_python, op = _ARITHMETIC[type(kind)]
        if not isinstance(left, Operand) and not isinstance(right, Operand):
            return by_python(left, right)
        if op is None or {class_of(type_of(left)), class_of(type_of(right))} & _NOT_NUMBERS:
            raise RoutineError(f"the machine has no {type(kind).__name__} for these values")
        return Operand(self.c.compute(op, register_of(self.c, left), register_of(self.c, right)), int)

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = self.values(node.values)
        if any(type(part) is Operand for part in parts):
            return Template(parts)
        return "".join(map(operands.as_text, parts))

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        if node.format_spec or node.conversion != -1:
            raise RoutineError("an f-string can't have a format or a conversion")
        return self.value(node.value)

    def _Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        """A tuple exists only at compile time, though its items may be run-time values."""
        return tuple(self.values(node.elts))

    def _List(self, node: ast.List) -> Operand:
        items = self.values(node.elts)
        return Operand(self.c.list_of(*(register_of(self.c, each) for each in items)), type_of(items))

    # Loops

    def loop(self, source: Any, turn: Turn) -> None:
        if isinstance(source, Operand):
            source = Items(source)
        if isinstance(source, Loop):
            return source.lower(self.c, self.flow, turn)
        for item in source:
            if self.flow.is_live:
                turn(item)

    def comprehend(self, source: Any, clauses: list[ast.comprehension], innermost: Callable[[], None]) -> None:
        """`source` is the value of the first clause's."""

        def turn(item: Any) -> None:
            skip = Label()
            self.bind(clauses[0].target, item, is_local=True)
            if clauses[0].ifs:
                self._branch_on_all(clauses[0].ifs, False, False, skip)
            if self.flow.is_live and clauses[1:]:
                self.comprehend(self.value(clauses[1].iter), clauses[1:], innermost)
            elif self.flow.is_live:
                innermost()
            self.flow.place(skip)

        outer, self.names = self.names, dict(self.names)
        self.loop(source, turn)
        self.names = outer

    def _ListComp(self, node: ast.ListComp) -> Any:
        """One that reads no local name and emits nothing is the same wherever it is lowered for this world."""
        known, start = self.c.code.constants, len(self.c.lines)
        if node in known:
            return known[node]
        found = self._comprehension(node)
        if _free_names(node).isdisjoint(self.definition.local_names) and tuple not in map(type, self.c.lines[start:]):
            known[node] = found
        return found

    def _comprehension(self, node: ast.ListComp) -> Any:
        """Over constants it is unrolled, and gives what a tuple would."""
        source, items = self.value(node.generators[0].iter), list[Any]()
        made, open_branches = self.c.list_of() if isinstance(source, RunTime) else None, len(self.flow.awaited)

        def add() -> None:
            items.append(self.value(node.elt))
            if made is not None:
                self.c.emit(Op.APPEND, made, register_of(self.c, items[-1]))
            elif len(self.flow.awaited) > open_branches:
                raise RoutineError("a comprehension over constants can't depend on a run-time condition")

        self.comprehend(source, node.generators, add)
        return items if made is None else Operand(made, type_of(items))

    def quantify(self, node: ast.GeneratorExp, settles: bool, outcome: bool, label: Label) -> None:
        """`any`, which a true item settles, or `all`."""
        settled = label if outcome == settles else Label()
        source = self.value(node.generators[0].iter)
        self.comprehend(source, node.generators, lambda: self.branch(node.elt, settles, settled))
        if settled is not label:
            self.flow.jump(label)
            self.flow.place(settled)
