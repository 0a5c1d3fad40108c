"""`article` becomes a function that gives a row's text. A world that has one gains the tools `search` and `read`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import functions
from paracosm.grammar.checker.builtins import PHRASING
from paracosm.grammar.checker.scope import Scope
from paracosm.grammar.checker.statements import check_body
from paracosm.grammar.diagnostics import Source, Span, mistake
from paracosm.grammar.parser import parse_file
from paracosm.grammar.program import ARTICLE, Effect, Field, Function, Tool

SERVICE = "articles"
_TOOLS = """
external tool search(
    query: text "Words to look for.", page: int "For more results." = 1, k: int "Results on a page." = 3
) -> list[Hit]:
    "Search the articles. One whose title is the query comes first."

tool read(title: text "An article's whole title."):
    "Read the article with this title. It lists all there are of each thing that it covers."
{exactly}{loosely}
    require False else "There is no article called {{title}}. Try search."
"""
_EXACTLY = """    row{at} = {entity}.get(title)
    if row{at} != None:
        return row{at}.article
"""
_LOOSELY = """    for row{at} in [each for each in {entity} if each.{key}.lower() == title.lower()]:
        return row{at}.article
"""


def _phrasings(node: s.Expression) -> list[s.Expression]:
    if isinstance(node, s.Binary) and node.operator == "|" and isinstance(node.right, s.String):
        return [*_phrasings(node.left), node.right]
    return [node]


def _method(owner: s.Expression, name: str, argument: s.Expression) -> s.Call:
    span = argument.span
    return s.Call(span, s.Attribute(span, owner, s.Name(span, name)), [argument], [])


def _collecting(body: list[s.Statement], lines: s.Name, sites: Iterator[int]) -> list[s.Statement]:
    """The same statements, with each line of text appended to `lines`."""
    found: list[s.Statement] = []
    for node in body:
        span = node.span
        if isinstance(node, s.Evaluate) and isinstance((options := _phrasings(node.value))[0], s.String):
            sentences: list[list[s.Statement]] = [[s.Evaluate(span, _method(lines, "append", o))] for o in options]
            *others, last = sentences
            numbers = [s.Constant(span, next(sites)), s.Constant(span, len(options))]
            which = s.Name(span, "@which")
            tests: list[s.Expression] = [
                s.Comparison(span, [which, s.Constant(span, at)], ["=="]) for at in range(len(others))
            ]
            pick = s.Assign(span, which, s.Call(span, s.Name(span, PHRASING), [s.Name(span, "self"), *numbers], []))
            found += [pick, s.If(span, list(zip(tests, others, strict=True)), last)] if others else last
        elif isinstance(node, s.If):
            blocks = [(test, _collecting(block, lines, sites)) for test, block in node.branches]
            found.append(s.If(span, blocks, _collecting(node.otherwise, lines, sites)))
        elif isinstance(node, s.For | s.While):
            found.append(replace(node, body=_collecting(node.body, lines, sites)))
        elif isinstance(node, s.Return):
            raise mistake("an article returns nothing", span, "write each sentence as a string on its own line")
        else:
            found.append(node)
    return found


def check_article(scope: Scope, node: s.Article, field: Field) -> None:
    entity, span = field.entity, node.name.span
    if [key.type for key in entity.keys] != [types.TEXT]:
        raise mistake(
            f"an article's title is its row's key, so {entity} needs one of text", span, "add `key name: text`"
        )
    lines, space = s.Name(span, "@lines"), Span(Source("", " "), 0, 1)
    body = [
        s.Assign(span, lines, s.Display(span, "list", [])),
        *_collecting(node.body, lines, count()),
        s.Return(span, _method(s.String(span, space), "join", lines)),
    ]
    function = Function(f"{entity}.{ARTICLE}", span, [tree.Variable("self", entity)], types.TEXT, [])
    check_body(scope, "an article", Effect.NONE, function, body, types.TEXT)
    field.function, field.type = function, types.TEXT
    scope.checking.program.articles[entity] = function
    _mark_shown(entity, function)


def _mark_shown(entity: types.Entity, article: Function) -> None:
    entity.in_articles = True
    for node in tree.reach(*article.body):
        if isinstance(node, tree.Rows | tree.Find):
            node.entity.in_articles = True
        elif isinstance(node, tree.Get):
            node.field.in_articles = True
            if node.field.kind == "inverse" and (stored := node.field.opposite):
                stored.in_articles = stored.entity.in_articles = True


def add_tools(scope: Scope) -> None:
    """`scope` sees every service. Where a name is taken, the new tool's is qualified."""
    program = scope.checking.program
    places = [{"at": at, "entity": each.name, "key": each.keys[0].name} for at, each in enumerate(program.articles)]
    parts = {
        name: "".join(form.format(**place) for place in places)
        for name, form in (("exactly", _EXACTLY), ("loosely", _LOOSELY))
    }
    scope.names["Hit"] = [types.Struct((types.TEXT, types.TEXT), ("title", "text"), "Hit")]
    for node in parse_file(Source(SERVICE, _TOOLS.format(**parts))):
        assert isinstance(node, s.Routine)
        name = f"{SERVICE}_{node.name.text}" if node.name.text in program.tools else node.name.text
        tool = Tool(name, next(iter(program.articles)).service, "", [], functions.blank(node), node.kind != "tool")
        functions.check_tool(scope, node, tool)
        program.tools[name] = program.article_tools[node.name.text] = tool
