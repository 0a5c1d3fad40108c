"""Sentences with several phrasings, of which one is drawn: a job's own, and the banks that `phrases` declares."""

from __future__ import annotations

import zlib

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree
from paracosm.grammar.checker.coercion import constant
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.checker.functions import require_keys
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.limits import MAX_PHRASINGS
from paracosm.grammar.program import Bank, Effect, Function
from paracosm.grammar.tree import Builtin, Expression, apply
from paracosm.grammar.types import BOOL, INT, TEXT


def drawn_sentence(
    scope: Scope, place: str, wordings: list[s.String], parameters: list[tree.Variable], allowed: Effect = Effect.USER
) -> Function:
    """A function that gives one of the wordings. Its body is a `return` of each."""
    span = wordings[0].span
    if len(wordings) > MAX_PHRASINGS:
        raise mistake(f"a sentence has at most {MAX_PHRASINGS} phrasings", span, "remove some")
    context = Expressions(scope, place, allowed)
    context.flow.variables = {parameter.name: parameter for parameter in parameters}

    def hole(value: Expression, _: str) -> Expression:
        require_keys(value.type, value.span)
        return value

    # Which are held out must not depend on the order in which they were written.
    ranked = sorted(wordings, key=lambda wording: zlib.crc32(wording.body.text.encode()))
    *others, last = [tree.Return(wording.span, context.format(wording, hole)) for wording in ranked]
    body: list[tree.Statement] = [last]
    if others:
        number = tree.Variable("", INT)
        draw = tree.Assign(span, number, apply(Builtin.DRAW_PHRASING, INT, constant(len(ranked), INT, span)))
        tests = [
            apply(Builtin.EQUAL, BOOL, tree.local(number, span), constant(at, INT, span)) for at in range(len(others))
        ]
        branches = [tree.Branch(span, test, [other]) for test, other in zip(tests, others, strict=True)]
        body = [draw, tree.If(span, branches, []), last]
    return Function(place.strip("`"), span, parameters, TEXT, body, context.effects | Effect.DRAW, context.depth)


def wordings_of(sentence: Function) -> list[Expression]:
    return [node.value for node in tree.walk(*sentence.body) if isinstance(node, tree.Return)]


def check_bank(scope: Scope, node: s.Phrases, bank: Bank) -> None:
    for meaning in node.meanings:
        pieces = _fixed_pieces(meaning)
        if sum(len(piece.split()) for piece in pieces) < 2:
            raise mistake("this phrasing has too few words to be told by", meaning.span, "write a whole sentence")
        for other in node.look_alikes:
            if all(any(piece in each for each in _fixed_pieces(other)) for piece in pieces):
                message = f"this look-alike holds all the words of a phrasing that `{bank.name}` means"
                raise mistake(message, other.span, f"reword it, or {meaning.span.text}")
    bank.methods = {
        "draw": drawn_sentence(scope, "`phrases`", node.meanings, [], Effect.DRAW),
        "draw_look_alike": drawn_sentence(scope, "`phrases`", node.look_alikes, [], Effect.DRAW),
        "said_in": _matcher(f"{bank.name}.said_in", node.meanings),
    }
    bank.resembles = _matcher(f"{bank.name}.resembles", [*node.meanings, *node.look_alikes])


def _fixed_pieces(wording: s.String) -> list[str]:
    return [piece for piece in templates.parts(wording) if isinstance(piece, str)]


def _matcher(name: str, wordings: list[s.String]) -> Function:
    """Whether a text holds one of the wordings, whatever fills their holes."""
    span, text = wordings[0].span, tree.Variable("text", TEXT)

    def holds(wording: s.String) -> Expression:
        pieces = [constant(piece, TEXT, span) for piece in _fixed_pieces(wording)]
        tests = [apply(Builtin.CONTAINS, BOOL, tree.local(text, span), piece) for piece in pieces]
        return apply(Builtin.AND, BOOL, constant(bool(tests), BOOL, span), *tests)

    return Function(name, span, [text], BOOL, [tree.Return(span, apply(Builtin.OR, BOOL, *map(holds, wordings)))])
