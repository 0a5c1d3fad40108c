"""The methods of text that are made of others. All of them rest on splitting."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from paracosm.grammar import tree, types
from paracosm.grammar.checker.coercion import constant, negate, truth
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, INT, TEXT

if TYPE_CHECKING:
    from paracosm.grammar.checker.builtins import Site

_TEXTS = types.List(TEXT)
_END = 2**63 - 1


def _text(site: Site, value: str) -> Expression:
    return constant(value, TEXT, site.span)


def _pieces(site: Site, text: Expression, separator: Expression, most: Expression | None = None) -> Expression:
    if isinstance(separator, tree.Constant) and not separator.value:
        raise mistake("the text to look for is empty", separator.span, "give at least one character")
    return site.result(Builtin.SPLIT, _TEXTS, text, separator, most or site.number(-1))


def _replaced(site: Site, text: Expression, old: Expression, new: Expression) -> Expression:
    return tree.bind(_pieces(site, text, old), lambda pieces: site.result(Builtin.JOIN, TEXT, new, pieces))


def _split(site: Site, text: Expression) -> Expression:
    if written := site.take(0, 2):
        most = site.context.expect(written[1], INT) if len(written) > 1 else None
        return _pieces(site, text, site.context.expect(written[0], TEXT), most)
    spaced = site.result(Builtin.PLAIN_SPACES, TEXT, text)
    word = tree.local(tree.Variable("", TEXT), site.span)
    clause = tree.Clause(site.span, word.variable, _pieces(site, spaced, _text(site, " ")), [], [truth(word)])
    return tree.Comprehension(site.span, _TEXTS, word, [clause])


def _count(site: Site, text: Expression) -> Expression:
    pieces = site.result(Builtin.LENGTH, INT, _pieces(site, text, site.typed(TEXT)[0]))
    return site.result(Builtin.SUBTRACT, INT, pieces, site.number(1))


def _find(site: Site, text: Expression) -> Expression:
    def position(pieces: Expression) -> Expression:
        is_absent = site.result(Builtin.EQUAL, BOOL, site.result(Builtin.LENGTH, INT, pieces), site.number(1))
        before = site.result(Builtin.LENGTH, INT, site.result(Builtin.ITEM, TEXT, pieces, site.number(0)))
        return tree.Choice(site.span, INT, is_absent, site.number(-1), before)

    return tree.bind(_pieces(site, text, site.typed(TEXT)[0], site.number(1)), position)


def _is_digit(site: Site, text: Expression) -> Expression:
    def test(held: Expression) -> Expression:
        rest = reduce(
            lambda each, digit: _replaced(site, each, _text(site, str(digit)), _text(site, "")), range(10), held
        )
        return site.result(Builtin.AND, BOOL, truth(held), negate(truth(rest)))

    site.take(0)
    return tree.bind(text, test)


def _remove(builtin: Builtin) -> Callable[[Site, Expression], Expression]:
    def check(site: Site, text: Expression) -> Expression:
        def without(whole: Expression, part: Expression) -> Expression:
            length = site.result(Builtin.LENGTH, INT, part)
            kept = site.result(Builtin.SUBTRACT, INT, site.result(Builtin.LENGTH, INT, whole), length)
            ends = (length, site.number(_END)) if builtin is Builtin.STARTS_WITH else (site.number(0), kept)
            shorter = site.result(Builtin.SLICE, TEXT, whole, *ends)
            return tree.Choice(site.span, TEXT, site.result(builtin, BOOL, whole, part), shorter, whole)

        return tree.bind(text, lambda whole: tree.bind(site.typed(TEXT)[0], lambda part: without(whole, part)))

    return check


def _capitalize(site: Site, text: Expression) -> Expression:
    def change(held: Expression) -> Expression:
        first = site.result(Builtin.SLICE, TEXT, held, site.number(0), site.number(1))
        rest = site.result(Builtin.SLICE, TEXT, held, site.number(1), site.number(_END))
        parts = site.result(Builtin.UPPER, TEXT, first), site.result(Builtin.LOWER, TEXT, rest)
        return site.result(Builtin.CONCATENATE, TEXT, *parts)

    site.take(0)
    return tree.bind(text, change)


METHODS: dict[str, Callable[[Site, Expression], Expression]] = {
    "capitalize": _capitalize,
    "count": _count,
    "find": _find,
    "isdigit": _is_digit,
    "removeprefix": _remove(Builtin.STARTS_WITH),
    "removesuffix": _remove(Builtin.ENDS_WITH),
    "replace": lambda site, text: _replaced(site, text, *site.typed(TEXT, TEXT)),
    "split": _split,
}
