"""A `derive` that recurs, as in `self.mentor | self.mentor.lineage`, becomes a search over rows."""

from __future__ import annotations

from functools import reduce

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import operators
from paracosm.grammar.checker.coercion import as_set, coerce, empty_set, truth, union_of
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.tree import Expression


def _terms(node: s.Expression) -> list[s.Expression]:
    return [*_terms(node.left), *_terms(node.right)] if isinstance(node, s.Binary) and node.operator == "|" else [node]


def check(context: Expressions, node: s.Derive, row: tree.Variable) -> Expression | None:
    """The closure's value, or None if this derive doesn't recur."""
    span = node.value.span
    steps, bases = [], []
    for term in _terms(node.value):
        recurs = isinstance(term, s.Attribute) and term.name.text == node.name.text
        if recurs and isinstance(term, s.Attribute) and types.innermost(context.check(term.owner).type) is row.type:
            steps.append(term.owner)
        else:
            bases.append(term)
    if not steps:
        return None
    if not bases:
        raise mistake("this never reaches a value", span, f"write `{steps[0].span.text} | {span.text}`")

    def across(rows: Expression, terms: list[s.Expression]) -> Expression:
        def from_one(one: Expression) -> Expression:
            assert isinstance(one, tree.Local)
            with context.nested():
                context.flow.variables["self"] = one.variable
                sets = [as_set(context.check(term)) for term in terms]
            return reduce(lambda left, right: operators.binary(left, "|", right, span), sets)

        return union_of(rows, from_one)

    rows = types.Set(row.type)
    reached, frontier = (tree.local(tree.Variable("", rows), span) for _ in range(2))
    advance: list[tree.Statement] = [
        tree.Assign(span, reached.variable, operators.binary(reached, "|", frontier, span)),
        tree.Assign(
            span, frontier.variable, operators.binary(coerce(across(frontier, steps), rows), "-", reached, span)
        ),
    ]
    search: list[tree.Statement] = [
        tree.Assign(span, reached.variable, empty_set(rows, span)),
        tree.Assign(span, frontier.variable, as_set(tree.local(row, span))),
        tree.While(span, truth(frontier), advance),
    ]
    value = across(reached, bases)
    return tree.Block(span, value.type, search, value)
