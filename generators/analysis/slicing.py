"""Which parts of a tool bear on what it changes or refuses, and which only shape its result or a message."""

from __future__ import annotations

from collections.abc import Iterable

from paracosm.grammar import tree
from paracosm.grammar.program import Effect, Function
from paracosm.grammar.tree import Builtin

_IN_PLACE = (Builtin.APPEND, Builtin.REMOVE, Builtin.SET_ITEM)


class BackwardSlice:
    """A backward slice from the writes and `require`s of some tools, through the defs that they call."""

    def __init__(self, tools: Iterable[Function]) -> None:
        self.functions = dict.fromkeys(tools, False)  # For each, whether its result matters.
        self.nodes: set[tree.Node] = set()
        self._variables: set[tree.Variable] = set()
        before = None
        while before != (now := (len(self.nodes), dict(self.functions))):
            before = now
            for function, result_matters in now[1].items():
                self._block(function.body, result_matters, more_follows=False)

    def _block(self, statements: list[tree.Statement], result_matters: bool, more_follows: bool) -> bool:
        """Gives whether any of the statements matters. A jump does if it skips something that does."""
        found = False
        for statement in reversed(statements):
            if self._statement(statement, result_matters, more_follows or found):
                self.nodes.add(statement)
                found = True
        return found

    def _statement(self, node: tree.Statement, result_matters: bool, more_follows: bool) -> bool:
        match node:
            case tree.If():
                matters = self._block(node.otherwise, result_matters, more_follows)
                for branch in reversed(node.branches):
                    matters |= self._block(branch.body, result_matters, more_follows)
                    if matters := self._value(branch.condition, matters):
                        self.nodes.add(branch)
                return matters
            case tree.For(source=header) | tree.While(condition=header):
                # What stands earlier in a loop also follows, on the next turn.
                return self._value(header, self._block(node.body, result_matters, more_follows or node in self.nodes))
            case tree.Return():
                return self._value(node.value, result_matters) or more_follows
            case tree.Assign():
                return self._value(node.value, node.variable in self._variables)
            case tree.Evaluate(value=tree.Apply(builtin=builtin, arguments=[items, *_])) if builtin in _IN_PLACE:
                return self._value(node.value, bool(tree.variables(items) & self._variables))
            case tree.Evaluate():
                return self._value(node.value, False)
            case tree.Require():
                return self._value(node.condition, True)
            case tree.Store() | tree.Delete():
                for part in tree.children(node):
                    self._value(part, True)
                return True
        return more_follows

    def _value(self, node: tree.Node, matters: bool) -> bool:
        """Gives whether the value matters, or working it out does."""
        if isinstance(node, tree.Call) and (matters or _acts(node.function)):
            self.functions[node.function] = matters or self.functions.get(node.function, False)
            matters = True
        matters |= isinstance(node, tree.Create)
        if matters:
            self.nodes.add(node)
            self._variables.update([node.variable] if isinstance(node, tree.Local) else [])
        inner = [self._value(part, matters and not isinstance(node, tree.Format)) for part in tree.children(node)]
        return matters or any(inner)


def _acts(function: Function) -> bool:
    return Effect.WRITE in function.effects or any(isinstance(n, tree.Require) for n in tree.reach(*function.body))
