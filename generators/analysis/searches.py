"""Finds the tools that search a text field for some words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from paracosm.generators.analysis.visibility import Visibility, needed
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Program, Tool
from paracosm.grammar.tree import Builtin

_SAME_WORDS = (Builtin.LOWER, Builtin.FOLD, Builtin.UPPER, Builtin.STRIP, Builtin.RETYPE, Builtin.UNWRAP)
_PAGE_NAMES = ("page", "page_number", "page_no", "pageNumber")


@dataclass(frozen=True)
class Search:
    """Parameters are given by their positions."""

    tool: Tool
    query: int
    page: int | None
    filters: tuple[tuple[int, Field], ...]  # Each keeps the rows that have its value in that field.


def searches_of(program: Program, visibility: Visibility) -> dict[Field, Search]:
    """For each field that a search both reads and shows, the first such search. Only a trial tells what it finds."""
    found: dict[Field, Search] = {}
    for tool in program.tools.values():
        if tool.writes or tool.external or len(needed(tool)) > 1:
            continue
        flow = _Flow(tool)
        for query, field in flow.searched():
            if field in visibility.revealed(tool.function) and needed(tool) in ([], [tool.parameters[query]]):
                filters = {at: each for at, each in flow.compared() if at != query and each.entity is field.entity}
                found.setdefault(field, Search(tool, query, _page_of(tool), tuple(filters.items())))
    return found


def _page_of(tool: Tool) -> int | None:
    pages = (each.name in _PAGE_NAMES and each.type == types.INT and bool(each.default) for each in tool.parameters)
    return next((at for at, is_page in enumerate(pages) if is_page), None)


class _Flow:
    """Where a tool's parameters meet the fields that it reads."""

    def __init__(self, tool: Tool) -> None:
        self._parameters, self._nodes = tool.function.parameters, list(tree.walk(*tool.function.body))
        assignments = [node for node in self._nodes if isinstance(node, tree.Assign)]
        counts = Counter([*self._parameters, *(each.variable for each in assignments)])
        self._values = {each.variable: each.value for each in assignments if counts[each.variable] == 1}

    def searched(self) -> Iterator[tuple[int, Field]]:
        for whole, part in self._operands(Builtin.CONTAINS):
            if whole.type == types.TEXT or isinstance(whole, tree.Get):
                for piece in map(self._bare, whole.parts if isinstance(whole, tree.Format) else [whole]):
                    yield from ((at, field) for at, field in self._pair(part, piece) if field.type == types.TEXT)

    def compared(self) -> Iterator[tuple[int, Field]]:
        for left, right in self._operands(Builtin.EQUAL):
            yield from [*self._pair(left, right), *self._pair(right, left)]

    def _pair(self, given: tree.Expression, cell: tree.Expression) -> Iterator[tuple[int, Field]]:
        if isinstance(given, tree.Local) and given.variable in self._parameters and isinstance(cell, tree.Get):
            is_alike = types.required(given.variable.type) == types.required(cell.field.type)
            yield from [(self._parameters.index(given.variable), cell.field)] * is_alike

    def _operands(self, builtin: Builtin) -> Iterator[list[tree.Expression]]:
        applied = (node for node in self._nodes if isinstance(node, tree.Apply) and node.builtin is builtin)
        return ([*map(self._bare, node.arguments)] for node in applied)

    def _bare(self, node: tree.Expression) -> tree.Expression:
        """What it is made from, letter case and outer spaces aside."""
        if isinstance(node, tree.Apply) and node.builtin in _SAME_WORDS:
            return self._bare(node.arguments[0])
        if isinstance(node, tree.Local) and node.variable in self._values:
            return self._bare(self._values[node.variable])
        if isinstance(node, tree.Member) and isinstance(owner := self._bare(node.owner), tree.Build):
            return self._bare(owner.items[node.position])
        return node
