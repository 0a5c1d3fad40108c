"""Checks `term`, by which an author declares that a phrase means a value."""

from __future__ import annotations

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker.coercion import constant
from paracosm.grammar.checker.expressions import Expressions
from paracosm.grammar.checker.functions import formula, require_keys
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.program import Effect, Function
from paracosm.grammar.tree import Builtin, Expression
from paracosm.grammar.types import BOOL, NEVER, TEXT

_PHRASES = types.List(TEXT)


def check_term(scope: Scope, node: s.Term) -> None:
    program = scope.checking.program
    title, value = s.Name(node.span, "term"), tree.Variable("", NEVER)
    if node.type:
        if not isinstance(node.meaning, s.Name):
            raise mistake("only a name takes a type", node.meaning.span, "write `means day: date`, or leave it out")
        value = tree.Variable(node.meaning.text, scope.resolve(node.type))

    def hole(filling: Expression, _: str) -> Expression:
        require_keys(filling.type, filling.span)
        return filling

    def phrases(context: Expressions) -> Expression:
        wordings = [context.format(wording, hole) for wording in node.wordings]
        for wording in wordings:
            _require_telling(wording, value if node.type else None)
        written = tree.Build(node.span, _PHRASES, wordings)
        if node.type:
            return written
        meaning = context.check(node.meaning)
        value.type = meaning.type
        require_keys(meaning.type, meaning.span)
        program.definitions.append(_definition(node, wordings, meaning))
        is_meant = tree.apply(Builtin.EQUAL, BOOL, tree.local(value, meaning.span), meaning)
        return tree.Choice(node.span, _PHRASES, is_meant, written, tree.Build(node.span, _PHRASES, []))

    function = formula(scope, "`term`", Effect.NONE, title, [value], phrases)
    if not types.is_scalar(value.type) or value.type == NEVER:
        raise mistake(f"a term can't mean {value.type}", node.meaning.span, "give it one value")
    program.terms.append(function)


def _definition(node: s.Term, wordings: list[Expression], meaning: Expression) -> Function:
    parts: list[Expression] = []
    for wording in wordings:
        parts += [constant('" or "' if parts else ' "', TEXT, node.span), wording]
    parts += [constant('" means ', TEXT, node.span), meaning, constant(".", TEXT, node.span)]
    return Function("term", node.span, [], TEXT, [tree.Return(node.span, tree.Format(node.span, TEXT, parts))])


def _require_telling(wording: Expression, value: tree.Variable | None) -> None:
    if value and value not in tree.variables(wording):
        fix = f"put `{value.name}` in a hole, or write the one value that it means after `means`"
        raise mistake(f"this phrase would mean every {value.type}", wording.span, fix)
    if isinstance(wording, tree.Constant) and not str(wording.value).strip():
        raise mistake("this phrase has no words", wording.span, "write it as it stands in `ask`")
