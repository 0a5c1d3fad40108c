"""The texts and dates that a world's code spells out, and that its tables must therefore go on holding."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass

from paracosm.generators.resampling.moments import is_dated
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Span
from paracosm.grammar.program import Program
from paracosm.grammar.tree import Builtin

_ON_PARTS = (Builtin.STARTS_WITH, Builtin.ENDS_WITH, Builtin.CONTAINS)


@dataclass(frozen=True)
class Constants:
    texts: frozenset[str]  # Case-folded, as are the next.
    parts: frozenset[str]  # Those that are looked for inside another text.
    date: Span | None  # Where the first one stands.
    told: str  # What an agent reads about the tools and the policies.

    def tells_of(self, name: str) -> bool:
        return name in self.told and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.told))

    @classmethod
    def of(cls, program: Program) -> Constants:
        """Neither `data` nor an example ever runs on the user's tables, so theirs don't count."""
        declared = [getattr(program, each.name) for each in fields(program) if each.name not in ("data", "examples")]
        nodes = list(tree.reach(*_trees_in(declared, set())))
        worded = {part for node in nodes if isinstance(node, tree.Format) and node.parts[1:] for part in node.parts}
        sought = {x for n in nodes if isinstance(n, tree.Apply) and n.builtin in _ON_PARTS for x in n.arguments}
        constants = [node for node in nodes if isinstance(node, tree.Constant) and node.value is not None]
        texts = {node: node.value.casefold() for node in constants if isinstance(node.value, str)}
        dates = [node.span for node in constants if is_dated(node.type)]
        described = [tool.description for tool in program.tools.values()]
        described += [each.description for tool in program.tools.values() for each in tool.parameters]
        return cls(
            frozenset(text for node, text in texts.items() if node not in worded),
            frozenset(text for node, text in texts.items() if node in sought),
            min(dates, key=str, default=None),
            "\n".join([*described, *(policy.text for policy in program.policies)]),
        )


def _trees_in(value: object, seen: set[int]) -> Iterator[tree.Node]:
    pending = [value]
    while pending:
        if id(value := pending.pop()) in seen or isinstance(value, Span):
            continue
        seen.add(id(value))
        if isinstance(value, tree.Node):
            yield value
        elif isinstance(value, dict | list | tuple):
            pending += value.values() if isinstance(value, dict) else value
        elif is_dataclass(value):
            pending += [getattr(value, each.name) for each in fields(value)]
