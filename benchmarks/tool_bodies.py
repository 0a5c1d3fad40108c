"""Counts the tool bodies of invented services that differ in more than names, texts, numbers, results and order.

python benchmarks/tool_bodies.py [--services 1000] [--seed 1]
"""

from __future__ import annotations

import argparse
import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from paracosm.generators.invent.inventor import Recipe
from paracosm.grammar import syntax
from paracosm.grammar.diagnostics import Source
from paracosm.grammar.parser import parse_file

AIM = 2  # Distinct bodies for each service.


class Body(NamedTuple):
    numbered: str  # Its variables are numbered by first use.
    outline: str  # Its variables are all alike.


def bodies_of(text: str) -> list[Body]:
    tools = "".join(re.findall(r"^tool .*\n(?: .*\n)+", text, re.MULTILINE))  # The rest would only slow the parser.
    return [_body(each) for each in parse_file(Source("tools", tools)) if isinstance(each, syntax.Routine)]


def _body(tool: syntax.Routine) -> Body:
    targets = [
        each.target for each in _nodes(tool.body) if isinstance(each, syntax.Assign | syntax.For | syntax.Clause)
    ]
    targets += [item for each in targets if isinstance(each, syntax.Display) for item in each.items]
    names = [each for each in [*targets, *(each.name for each in tool.parameters)] if isinstance(each, syntax.Name)]
    alike = {each.text: "<>" for each in names}
    # Lines are sorted before variables are numbered. So that the sorting owes nothing to their names, each variable
    # is known by where it stands: the body with that one alone marked.
    places = {name: _stripped(tool.body, alike | {name: "<this>"}) for name in alike}
    ranks = sorted(set(places.values()))
    text = _stripped(tool.body, {name: f"<{ranks.index(place)}>" for name, place in places.items()})
    order = list(dict.fromkeys(re.findall(r"<\d+>", text)))
    return Body(re.sub(r"<\d+>", lambda found: f"<{order.index(found[0])}>", text), _stripped(tool.body, alike))


def _nodes(value: object) -> Iterator[syntax.Node]:
    if isinstance(value, syntax.Node):
        yield value
        yield from _nodes([getattr(value, each.name) for each in dataclasses.fields(value)])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _nodes(each)


def _is_dropped(node: object) -> bool:
    is_description = isinstance(node, syntax.Evaluate) and isinstance(node.value, syntax.String)
    return is_description or isinstance(node, syntax.Return)


def _stripped(node: object, variables: dict[str, str]) -> str:
    match node:
        case syntax.Name():
            return variables.get(node.text, "name")
        case syntax.String() | syntax.Decimal() | syntax.Constant():
            return "value"
        case syntax.Attribute():
            return f"{_stripped(node.owner, variables)}.field"
        case syntax.Keyword():
            return f"field={_stripped(node.value, variables)}"
        case syntax.Projection():
            return f"{_stripped(node.owner, variables)}{{}}"
        case syntax.Logical():
            return f"{node.operator}({', '.join(sorted(_stripped(each, variables) for each in node.operands))})"
        case syntax.Node():
            parts = [getattr(node, each.name) for each in dataclasses.fields(node) if each.name != "span"]
            return f"{type(node).__name__}({', '.join(_stripped(each, variables) for each in parts)})"
        case list() | tuple():
            items = [_stripped(each, variables) for each in node if not _is_dropped(each)]
            is_unordered = all(isinstance(each, syntax.Statement | syntax.Keyword) for each in node)
            return f"[{', '.join(sorted(items) if is_unordered else items)}]"
    return repr(node)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    recipe = Recipe.checked(**vars(parser.parse_args()))
    bodies = Counter(body for index in range(recipe.services) for body in bodies_of(recipe.source(index)[1]))
    counts = {
        "tools": bodies.total(),
        "distinct bodies": len(bodies),
        "distinct bodies, with all variables alike": len({body.outline for body in bodies}),
        "tools whose body no other has": sum(count == 1 for count in bodies.values()),
    }
    for label, count in counts.items():
        print(f"{count:>7,}  {label}")
    return int(len(bodies) < AIM * recipe.services)


if __name__ == "__main__":
    raise SystemExit(main())
