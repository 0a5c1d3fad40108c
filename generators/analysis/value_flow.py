"""Which expressions may give each variable of a solution its value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from paracosm.grammar import tree
from paracosm.grammar.program import Function
from paracosm.grammar.tree import Builtin


def results_of(function: Function) -> list[tree.Expression]:
    return [node.value for node in tree.walk(*function.body) if isinstance(node, tree.Return)]


class ValueFlow:
    """Over some functions, and the defs and derives that they use. It ignores the order of statements."""

    def __init__(self, functions: Iterable[Function]) -> None:
        self.values: dict[tree.Variable, list[tree.Expression]] = defaultdict(list)  # Assigned or passed to it.
        self.appended: dict[tree.Variable, list[tree.Expression]] = defaultdict(list)
        self.loops_over: dict[tree.Variable, tree.Expression] = {}
        for node in tree.reach(*(line for function in functions for line in function.body)):
            match node:
                case tree.Assign():
                    self.values[node.variable].append(node.value)
                case tree.Call():
                    for parameter, argument in zip(node.function.parameters, node.arguments, strict=True):
                        self.values[parameter].append(argument)
                case tree.Apply(
                    builtin=Builtin.APPEND | Builtin.SET_ITEM, arguments=[tree.Local(variable=items), *_, item]
                ):
                    self.appended[items].append(item)
                case tree.Clause() | tree.For():
                    self.loops_over[node.variable] = node.source
