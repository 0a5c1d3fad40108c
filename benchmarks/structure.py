"""Counts how many invented services differ once their names, texts and numbers are erased.

python benchmarks/structure.py [--services 1000] [--seed 1]
"""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
from collections import Counter
from itertools import permutations

from paracosm.generators.invent.inventor import Recipe
from paracosm.generators.invent.spec import Plan
from paracosm.grammar import syntax
from paracosm.grammar.diagnostics import Source
from paracosm.grammar.parser import parse_file

AIM = 0.9
_WORDS = {"span", "description", "withheld", "says"}
# A call's arguments follow the order of its parameters, so they lose theirs too.
_UNORDERED = {"fields", "parameters", "arguments", "keywords", "names", "pairs", "lines", "rules"}


def structure_of(text: str) -> str:
    """A fingerprint that no renaming, rewording, change of a number or reordering of declarations alters."""
    return hashlib.sha256(_erased(parse_file(Source("service", text)), is_ordered=False).encode()).hexdigest()


def _is_left_out(node: object) -> bool:
    is_description = isinstance(node, syntax.Evaluate) and isinstance(node.value, syntax.String)
    return is_description or isinstance(node, syntax.Example | syntax.Ask | syntax.Says)


def _erased(node: object, is_ordered: bool = True) -> str:
    match node:
        case syntax.Name():
            return "name"
        case syntax.String():
            return "text"
        case syntax.Decimal() | syntax.Constant(value=int()):
            return "value"
        case syntax.Enum():
            return f"Enum({len(node.members)})"
        case syntax.Node():
            parts = [each.name for each in dataclasses.fields(node) if each.name not in _WORDS]
            inner = [_erased(getattr(node, part), part not in _UNORDERED) for part in parts]
            return f"{type(node).__name__}({', '.join(inner)})"
        case list() | tuple():
            items = [_erased(each) for each in node if not _is_left_out(each)]
            return f"[{', '.join(items if is_ordered else sorted(items))}]"
    return repr(node)


def outline_of(plan: Plan) -> str:
    """The entity graph and where each mechanism sits on it, the same however the entities are numbered."""
    return min(
        repr(
            [
                (
                    bool(table.role),
                    sorted(map(order.index, table.parents)),
                    sorted(each.name for each in plan.mechanisms if each.host is table),
                )
                for table in order
            ]
        )
        for order in permutations(plan.bases)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    recipe = Recipe.checked(**vars(parser.parse_args()))
    texts = [recipe.source(index)[1] for index in range(recipe.services)]
    plans = [recipe.plan(index) for index in range(recipe.services)]
    structures = Counter(map(structure_of, texts))
    counts = {
        "services": recipe.services,
        "tools": sum(text.count("\ntool ") for text in texts),
        "structures": len(structures),
        "entity graphs with their mechanisms": len(set(map(outline_of, plans))),
        "sets of mechanisms": len({frozenset(each.name for each in plan.mechanisms) for plan in plans}),
    }
    for label, count in counts.items():
        print(f"{count:>7,}  {label}")
    return int(len(structures) < AIM * recipe.services)


if __name__ == "__main__":
    raise SystemExit(main())
