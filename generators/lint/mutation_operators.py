"""The small bugs that can be planted in a world's write tools. Each keeps the tree well typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from paracosm.generators.analysis.slicing import BackwardSlice
from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Effect, Function, Program
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import BOOL, INT, MONEY

Change = Callable[[Any], tree.Node]
Edit = tuple[Span, str, Change]
Scope = tuple[tree.Variable, ...]  # The variables that are sure to be set, oldest first.

_EQUALITY = {"==": "!=", "!=": "=="}
_ORDER = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
# For each built-in: how it may be written, what that becomes, and the built-in that does so (or None, to negate it).
_SWAPS: dict[Builtin, tuple[dict[str, str], Builtin | None]] = {
    Builtin.ADD: ({"+": "-", "+=": "-="}, Builtin.SUBTRACT),
    Builtin.SUBTRACT: ({"-": "+", "-=": "+="}, Builtin.ADD),
    Builtin.LESS: (_ORDER, Builtin.LESS_EQUAL),
    Builtin.LESS_EQUAL: (_ORDER, Builtin.LESS),
    Builtin.AND: ({"and": "or"}, Builtin.OR),
    Builtin.OR: ({"or": "and"}, Builtin.AND),
    Builtin.EQUAL: (_EQUALITY, None),
}
_BETWEEN_OPERANDS = re.compile(r"(?:[\s)]|#.*\n)*([-+<>=!]=?|and|or)(?:[\s(]|#.*\n)*")


@dataclass(eq=False)
class Mutant:
    """One change to the source. It may touch several nodes, as `row.count += 1` both reads and writes `row`."""

    service: str
    function: Function
    span: Span
    description: str
    changes: dict[tree.Node, Change] = field(default_factory=dict)

    def body(self) -> list[tree.Statement]:
        def change(original: tree.Node, copy: tree.Node) -> tree.Node:
            return self.changes[original](copy) if original in self.changes else copy

        return [tree.rewrite(statement, change) for statement in self.function.body]


def mutants_of(program: Program) -> list[Mutant]:
    """For the write tools of the requested services, and those services' defs that they call, in source order."""
    requested = [service.name for service in program.services if service.requested]
    tools = [tool for tool in program.tools.values() if tool.writes and tool.service in requested]
    services = {tool.function.span.source: tool.service for tool in tools}
    relevant = BackwardSlice(tool.function for tool in tools)
    found: dict[tuple[Function, Span, str], Mutant] = {}
    for function in relevant.functions:
        if service := services.get(function.span.source):
            for node, scope in _scoped(function.body, tuple(function.parameters)):
                for span, description, change in _edits(function, node, scope) if node in relevant.nodes else ():
                    mutant = Mutant(service, function, span, description)
                    found.setdefault((function, span, description), mutant).changes[node] = change
    return sorted(found.values(), key=lambda each: (requested.index(each.service), each.span.start, each.description))


def _scoped(nodes: list[Any], scope: Scope) -> Iterator[tuple[tree.Node, Scope]]:
    """Nodes that run one after another, and all below them."""
    for node in nodes:
        yield node, scope
        match node:
            case tree.Comprehension():
                yield from _scoped([*node.clauses, node.element], scope)
            case tree.Clause():
                yield from _scoped([node.source], scope)
                yield from _scoped([*node.unpack, *node.conditions], scope := (*scope, node.variable))
                scope += tuple(each.variable for each in node.unpack if isinstance(each, tree.Assign))
            case tree.Sort() | tree.Extreme():
                keys = node.keys if isinstance(node, tree.Sort) else [node.key]
                yield from _scoped([part for part in tree.children(node) if part not in keys], scope)
                yield from _scoped(keys, (*scope, node.variable))
            case tree.If():
                yield from _scoped(node.branches, scope)
                yield from _scoped(node.otherwise, scope)
            case _:
                yield from _scoped(list(tree.children(node)), scope)
        if isinstance(node, tree.Assign):
            scope += (node.variable,)


def _edits(function: Function, node: tree.Node, scope: Scope) -> Iterator[Edit]:
    if what := _droppable(function, node):
        yield node.span, f"this {what} is dropped", lambda copy: tree.If(copy.span, [], [])
    match node:
        case tree.Apply(builtin=builtin) if builtin in _SWAPS or builtin is Builtin.IS_NONE:
            yield from _swapped(node)
        case tree.Apply(builtin=Builtin.NOT) if word := _written_not(node):
            yield word, "this `not` is dropped", lambda copy: copy.arguments[0]
        case tree.Branch(condition=condition) | tree.Choice(condition=condition) if _is_negatable(condition):
            yield condition.span, "this condition is negated", lambda c: replace(c, condition=_not(c.condition))
        case tree.Clause():
            for at, condition in enumerate(node.conditions):
                if _is_negatable(condition):
                    yield condition.span, "this condition is negated", _negating(at)
        # With a tuple as its key, a sort decides the result, and that is mutated.
        case tree.Extreme() if not (isinstance(node.source, tree.Sort) and node.source.span == node.span):
            was, now = ("max", "min") if node.greatest else ("min", "max")
            yield node.span, f"`{was}` becomes `{now}`", lambda copy: replace(copy, greatest=not copy.greatest)
        case tree.Sort():
            yield node.span, "this order is reversed", lambda copy: replace(copy, reverse=_not(copy.reverse))
        case tree.Constant():
            yield from _other_constant(node)
        case tree.Local():
            yield from _other_variable(function, node, scope)


def _not(condition: tree.Expression) -> tree.Expression:
    return tree.apply(Builtin.NOT, BOOL, condition)


def _negating(position: int) -> Change:
    return lambda copy: replace(
        copy, conditions=[_not(each) if at == position else each for at, each in enumerate(copy.conditions)]
    )


def _just_before(span: Span, pattern: str) -> re.Match[str] | None:
    return re.compile(f"{pattern}$").search(span.source.text, max(0, span.start - 80), span.start)


def _written_not(node: tree.Apply) -> Span | None:
    """A negation has its operand's span, and `>` or `!=` makes one too. Of two in a row, the inner stands for both."""
    inner, word = node.arguments[0], _just_before(node.span, r"\b(not)[\s(]*")
    if not word or (isinstance(inner, tree.Apply) and inner.builtin is Builtin.NOT):
        return None
    closed = re.compile(r"\s*\)" * word[0].count("(")).match(node.span.source.text, node.span.end)
    return Span(node.span.source, *word.span(1)) if closed else None


def _is_negatable(condition: tree.Expression) -> bool:
    """Only what the author wrote as a condition, and only if no other edit negates it."""
    if not _just_before(condition.span, r"\b(el)?if[\s(]*") or isinstance(condition, tree.Constant):
        return False
    while isinstance(condition, tree.Apply) and condition.builtin is Builtin.NOT:
        condition = condition.arguments[0]
    is_equality = isinstance(condition, tree.Apply) and condition.builtin in (Builtin.EQUAL, Builtin.IS_NONE)
    return not (isinstance(condition, tree.Apply) and is_equality and any(_swapped(condition)))


def _droppable(function: Function, node: tree.Node) -> str:
    match node:
        case tree.Store():
            return "assignment"
        case tree.Delete():
            return "`delete`"
        case tree.Evaluate(value=tree.Create()):
            return "`create`"
        case tree.Assign(value=tree.Create()) if node.variable not in tree.variables(*function.body):
            return "`create`"
        case tree.Evaluate(value=tree.Call(function=called)) if Effect.WRITE in called.effects:
            return "call"
        case tree.Require(condition=condition) if node.span.text.startswith("require"):
            return "" if isinstance(condition, tree.Constant) or _only_narrows(function, node) else "`require`"
    return ""


def _only_narrows(function: Function, node: tree.Require) -> bool:
    """The checker insists on such a `require x != None`, and without it the call would fail all the same."""
    match node.condition:
        case tree.Apply(builtin=Builtin.NOT, arguments=[tree.Apply(builtin=Builtin.IS_NONE, arguments=[tested])]):
            return any(
                isinstance(part, tree.Apply)
                and part.builtin is Builtin.UNWRAP
                and part.span.start > node.span.start
                and part.span.text == tested.span.text
                for part in tree.walk(*function.body)
            )
    return False


def _swapped(node: tree.Apply) -> Iterator[Edit]:
    """The source says which operator it was. One that the checker made up has none between its operands."""
    source, start = node.span.source, node.arguments[0].span.end
    if node.builtin is Builtin.IS_NONE:
        spellings, other = {**_EQUALITY, "is": "is not", "is not": "is"}, None
        written = re.compile(r"[\s)]*([=!]=|is not|is)\s*None").match(source.text, start, node.span.end)
    else:
        spellings, other = _SWAPS[node.builtin]
        end = node.arguments[1].span.start if len(node.arguments) > 1 else start
        written = _BETWEEN_OPERANDS.fullmatch(source.text, start, end)
    is_arithmetic = node.builtin in (Builtin.ADD, Builtin.SUBTRACT)
    if is_arithmetic and not (node.arguments[1].type in (INT, MONEY) and node.arguments[0].type == node.type):
        return
    if written and written[1] in spellings:
        description = f"`{written[1]}` becomes `{spellings[written[1]]}`"
        yield Span(source, *written.span(1)), description, lambda c: replace(c, builtin=other) if other else _not(c)


def _other_constant(node: tree.Constant) -> Iterator[Edit]:
    type_, text = types.required(node.type), node.span.text
    if not isinstance(node.value, int):
        return
    if type_ in (INT, MONEY) and re.fullmatch(r"-?[\d_.]+", text) and node.value < 2**63 - 1:
        value = node.value + 1
        shown = str(value) if type_ == INT else f"{'-' * (value < 0)}{abs(value) // 100}.{abs(value) % 100:02}"
    elif type_ == BOOL and text.lower() in ("true", "false"):
        value = int(not node.value)
        shown = str(bool(value)) if text.istitle() else str(bool(value)).lower()
    elif isinstance(type_, types.Enum) and text.rpartition(".")[2] in type_.members and len(type_.members) > 1:
        value = (node.value + 1) % len(type_.members)
        shown = type_.members[value]
    else:
        return
    yield node.span, f"`{text}` becomes `{shown}`", lambda copy: replace(copy, value=value)


def _other_variable(function: Function, node: tree.Local, scope: Scope) -> Iterator[Edit]:
    own = node.variable
    if node.span.text != own.name or not types.is_scalar(types.required(own.type)):
        return
    assignments = [part for part in tree.walk(*function.body) if isinstance(part, tree.Assign)]
    if any(part.span.start == node.span.start for part in assignments):
        return  # The `total` of `total += 1`.
    # After `order = order_id` the two are one value, so a swap would be no bug.
    copies = [{part.variable, part.value.variable} for part in assignments if isinstance(part.value, tree.Local)]
    tuples = {part.variable: part.value.items for part in assignments if isinstance(part.value, tree.Build)}
    for part in assignments:  # `a, b = x, y` goes through a tuple.
        match part.value:
            case tree.Member(owner=tree.Local(variable=whole), position=at) if whole in tuples:
                if isinstance(item := tuples[whole][at], tree.Local):
                    copies.append({part.variable, item.variable})
    same = {own}.union(*(pair for pair in copies if own in pair))
    visible = {variable.name: variable for variable in scope if variable.name.isidentifier()}
    visible.pop(own.name, None)
    if others := [each for each in visible.values() if each.type == own.type and each not in same]:
        yield node.span, f"`{own.name}` becomes `{others[-1].name}`", lambda c: replace(c, variable=others[-1])
