"""Helps to write the world language, and to ask what a world's code touches."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Tool
from paracosm.grammar.types import Entity, Type

ROW = "record"  # What a composed job calls each of its records.


def escaped(words: str) -> str:
    """As they stand inside a string, where they are only text."""
    return re.sub(r'[\\"\[\]{}]', r"\\\g<0>", words).replace("\n", "\\n")


def sentences(wordings: Iterable[str]) -> str:
    return " | ".join(f'"{each}"' for each in dict.fromkeys(wordings))


def bound(expression: str, values: Mapping[str, str]) -> str:
    """An author's expression, with these values for its variables."""
    loops = "".join(f" for {name} in [{value}]" for name, value in values.items())
    return f"only(({expression}){loops})" if loops else f"({expression})"


def name_of(type_: Type) -> str:
    """As its own service writes it: without the prefix that a clash of names adds."""
    if isinstance(type_, Entity) and types.noun(type_.name) != type_.noun:
        return type_.name.removeprefix(f"{type_.service}_")
    return str(type_)


def nodes_of(*functions: Function | None) -> Iterator[tree.Node]:
    return tree.reach(*(statement for function in functions if function for statement in function.body))


def fields_read(*functions: Function | None) -> set[Field]:
    return {node.field for node in nodes_of(*functions) if isinstance(node, tree.Get)}


def fields_written(*tools: Tool) -> set[Field]:
    return {node.field for node in nodes_of(*(tool.function for tool in tools)) if isinstance(node, tree.Store)}


def bare(node: tree.Expression) -> tree.Expression:
    """Without the conversions round it."""
    plain = tree.Builtin.RETYPE, tree.Builtin.UNWRAP, tree.Builtin.LOWER, tree.Builtin.FOLD, tree.Builtin.STRIP
    while isinstance(node, tree.Apply) and node.builtin in plain:
        node = node.arguments[0]
    return node
