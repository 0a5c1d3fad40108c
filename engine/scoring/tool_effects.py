"""What each tool writes, under which conditions and from which arguments; and so which writes come along with others.

`update(id, service)` may set the service, which a goal reads, and the price, which none does. The price *follows*: no
argument steers it but those of the write that is judged.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from paracosm.grammar import tree, types
from paracosm.grammar.program import Effect, Field, Function, Tool
from paracosm.grammar.types import Entity

Sources = frozenset[tree.Variable]  # Parameters of the tool.
_Conditions = frozenset[tuple[str, bool]]  # Each as it is written, with whether it holds.


@dataclass(frozen=True, eq=False)
class Write:
    field: Field
    value: tree.Expression
    creates: bool  # Whether its row is made by the same call.
    sources: Sources  # Of its row, its value and its conditions.
    is_fed: bool  # Whether its value depends on an argument.
    conditions: _Conditions

    def may_come_with(self, other: Write) -> bool:
        return other is not self and (self.conditions <= other.conditions or other.conditions <= self.conditions)

    @property
    def constant(self) -> tree.Constant | None:
        return self.value if isinstance(self.value, tree.Constant) else None


class _Reader:
    """Reads one function's body, and those of the `def`s that it writes through."""

    def __init__(self, function: Function, arguments: Sequence[Sources], callers: Collection[Function] = ()) -> None:
        self.sources = dict(zip(function.parameters, arguments, strict=True))
        self.entered, self.new_rows = {*callers, function}, set[tree.Variable]()
        assigns = [node for node in tree.walk(*function.body) if isinstance(node, tree.Assign)]
        counts = Counter([*function.parameters, *(node.variable for node in assigns)])
        self.set_once = {node.variable: node.value for node in assigns if counts[node.variable] == 1}

    def spelled_out(self, value: tree.Expression) -> tree.Expression:
        """Through names that are set once, such as those by which `a, b = 1, 2` is carried out."""
        if isinstance(value, tree.Local) and value.variable in self.set_once:
            return self.spelled_out(self.set_once[value.variable])
        if isinstance(value, tree.Apply) and value.builtin is tree.Builtin.RETYPE:
            return self.spelled_out(value.arguments[0])
        if isinstance(value, tree.Member) and isinstance(whole := self.spelled_out(value.owner), tree.Build):
            return self.spelled_out(whole.items[value.position])
        return value

    def sources_of(self, *nodes: tree.Node) -> Sources:
        return frozenset(each for variable in tree.variables(*nodes) for each in self.sources.get(variable, ()))

    def block(self, statements: Sequence[tree.Node], conditions: _Conditions, steering: Sources) -> Iterator[Write]:
        for node in statements:
            if isinstance(node, tree.If):
                passed, steered = conditions, steering
                for branch in node.branches:
                    text, steered = branch.condition.span.text, steered | self.sources_of(branch.condition)
                    yield from self._within(branch.condition, passed, steered)
                    yield from self.block(branch.body, passed | {(text, True)}, steered)
                    passed |= {(text, False)}
                    if branch.body and isinstance(branch.body[-1], tree.Return):
                        conditions |= {(text, False)}
                yield from self.block(node.otherwise, passed, steered)
            elif isinstance(node, tree.For | tree.While):
                head = node.source if isinstance(node, tree.For) else node.condition
                if isinstance(node, tree.For):
                    self.sources[node.variable] = self.sources_of(head)
                yield from self._within(head, conditions, steering)
                yield from self.block(node.body, conditions, steering | self.sources_of(head))
            else:
                yield from self._within(node, conditions, steering)

    def _within(self, whole: tree.Node, conditions: _Conditions, steering: Sources) -> Iterator[Write]:
        nodes = [*tree.walk(whole)]
        for node in sorted((each for each in nodes if isinstance(each, tree.Assign)), key=lambda each: each.span.start):
            earlier = self.sources.get(node.variable, frozenset())
            self.sources[node.variable] = earlier | self.sources_of(node.value) | steering
            if isinstance(node.value, tree.Create) or self._is_new(node.value):
                self.new_rows.add(node.variable)
        for part in nodes:
            if isinstance(part, tree.Store):
                value = self.spelled_out(part.value)
                own = self.sources_of(value)
                sources = own | steering | self.sources_of(part.row)
                yield Write(part.field, value, self._is_new(part.row), sources, bool(own), conditions)
            elif isinstance(part, tree.Create):
                for field, value in zip(part.fields, map(self.spelled_out, part.values), strict=True):
                    own = self.sources_of(value)
                    yield Write(field, value, True, own | steering, bool(own), conditions)
            elif isinstance(part, tree.Call) and self._must_enter(part.function):
                inner = _Reader(part.function, [*map(self.sources_of, part.arguments)], self.entered)
                yield from inner.block(part.function.body, conditions, steering)

    def _must_enter(self, function: Function) -> bool:
        return Effect.WRITE in function.effects and function not in self.entered

    def _is_new(self, row: tree.Expression) -> bool:
        return isinstance(row, tree.Local) and row.variable in self.new_rows


@lru_cache(maxsize=1024)
def writes_by(tool: Tool) -> list[Write]:
    reader = _Reader(tool.function, [frozenset([each]) for each in tool.function.parameters])
    return [*reader.block(tool.function.body, frozenset(), frozenset())]


def is_barred(tool: Tool, write: Write, made: Collection[Entity]) -> bool:
    """Whether it always comes with a new row of a table in which the solution makes none, and so never scores."""
    others = (each for each in writes_by(tool) if each.creates and each.conditions <= write.conditions)
    return any(each.field.entity not in made for each in others)


def follows(tool: Tool, write: Write, judged: Collection[Field], made: Collection[Entity]) -> bool:
    """Whether it only comes along with a write to a `judged` field, or with a new row of a `made` table."""
    beside = [each for each in writes_by(tool) if write.may_come_with(each)]
    leading = [each for each in beside if each.field in judged or (each.creates and each.field.entity in made)]
    return _is_led_by(write, leading)


def _is_led_by(write: Write, leading: Sequence[Write]) -> bool:
    return bool(leading) and write.sources <= {source for each in leading for source in each.sources}


def is_a_trace(tool: Tool, write: Write) -> bool:
    """Whether it stamps, counts or logs another change to its table, so that a corrected slip shows in it."""
    nodes = [*tree.reach(write.value)]
    is_stamp = not write.is_fed and any(
        isinstance(node, tree.Apply) and node.builtin in (tree.Builtin.TODAY, tree.Builtin.NOW, tree.Builtin.USER)
        for node in nodes
    )
    grows = isinstance(types.required(write.field.type), types.List) or (
        any(isinstance(node, tree.Get) and node.field is write.field for node in nodes)
        and not isinstance(write.value, tree.Choice)
    )
    beside = [each for each in writes_by(tool) if write.may_come_with(each) and each.field is not write.field]
    return (is_stamp or grows) and _is_led_by(
        write, [each for each in beside if each.field.entity is write.field.entity]
    )
