"""Checks carriers, and the `find` blocks that they share with jobs."""

from __future__ import annotations

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, tree
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.program import Carrier, Effect, Function
from paracosm.grammar.types import DATE, NEVER, TEXT, Entity


def check_carrier(scope: Scope, node: s.Carrier, name: str) -> Carrier:
    author = scope.resolve(node.author)
    if author != TEXT and not (isinstance(author, Entity) and author.keys):
        raise mistake(f"an author can't be {author}", node.author.span, "name an entity with a key, or write `text`")
    if node.is_open and not (author is scope.user and scope.checking.program.user_conditions):
        fix = "outsiders are the rows that `user: Entity where …` rules out, so the author must be that entity"
        raise mistake("nobody here is an outsider", node.author.span, fix)
    written = {"author": author, "day": DATE, "title": TEXT, "body": TEXT}
    post = Function(f"{name}.post", node.name.span, [tree.Variable(*each) for each in written.items()], NEVER, [])
    check_body(scope, "`post`", Effect.WRITE | Effect.DRAW | Effect.USER, post, node.post)
    scope.checking.setups.append(post)
    find = check_find(scope, name, node.find, [tree.Variable("topic", TEXT)])
    return Carrier(name, scope.service, templates.plain(node.place), author, node.is_open, post, find)


def check_find(scope: Scope, owner: str, node: s.Find, parameters: list[tree.Variable]) -> Function:
    find = Function(f"{owner}.find", node.span, parameters, NEVER, [])
    check_body(scope, "`find`", Effect.TOOL | Effect.USER, find, node.body)
    calls = [each for each in tree.walk(*find.body) if isinstance(each, tree.CallTool)]
    if not calls:
        raise mistake("this `find` calls no tool", node.span, "write the look-ups that an agent would make")
    for call in calls:
        if call.tool.writes:
            raise mistake(f"`find` only looks things up, and `{call.tool.name}` writes", call.span, "remove the call")
    return find
