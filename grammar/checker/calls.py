"""Calls of defs, tools and records, and `create`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paracosm.grammar import syntax as s
from paracosm.grammar import tree, types
from paracosm.grammar.checker import builtins, conversions, draws
from paracosm.grammar.checker.coercion import coerce, constant
from paracosm.grammar.checker.scope import Def, Record
from paracosm.grammar.diagnostics import Span, did_you_mean, mistake
from paracosm.grammar.program import Bank, Effect, Field, Function, Parameter, Tool
from paracosm.grammar.tree import Expression
from paracosm.grammar.types import Entity, Type

if TYPE_CHECKING:
    from paracosm.grammar.checker.expressions import Expressions

_PYTHON_FUNCTIONS = {"float": "write `decimal(…)`", "timedelta": "write `minutes(30)`, `hours(2)` or `days(1)`"}


def call(context: Expressions, node: s.Call, expected: Type | None) -> Expression:
    callee = node.callee
    if isinstance(callee, s.Attribute):
        return _method(context, node, callee, expected)
    if not isinstance(callee, s.Name):
        raise mistake("this can't be called", callee.span, "call a def, a tool or a built-in by its name")
    if callee.text == builtins.PHRASING:
        return builtins.phrasing(builtins.Site(context, node, expected))
    found = context.scope.lookup(callee)
    if found is None and callee.text in builtins.FUNCTIONS:
        return builtins.FUNCTIONS[callee.text](builtins.Site(context, node, expected))
    if found is None and callee.text in conversions.FUNCTIONS:
        return conversions.FUNCTIONS[callee.text](builtins.Site(context, node, expected))
    if isinstance(found, types.Formatted):
        return conversions.moment(builtins.Site(context, node, expected), found)
    if found is None and callee.text == "said":
        return _said(builtins.Site(context, node, expected))
    if isinstance(found, Def | Tool | Record):
        context.scope.checking.complete(found, callee.span)
    match found:
        case Def(function, parameters):
            context.note(function.effects, callee.span, function.depth)
            arguments = _arguments(context, node, parameters)
            _forget_written(context, function)
            return tree.Call(node.span, function.returns, function, arguments)
        case Tool():
            context.note(Effect.EXTERNAL if found.external else Effect.TOOL, callee.span, found.function.depth)
            arguments = _arguments(context, node, found.parameters, keys_are_rows=True)
            _forget_written(context, found.function)
            return tree.CallTool(node.span, found.function.returns, found, arguments)
        case Record():
            return tree.Build(node.span, found.type, _arguments(context, node, found.parameters))
        case Entity():
            raise mistake(f"`{found}` is an entity", callee.span, f"write `create {found}(…)` or `{found}[key]`")
    if callee.text in ("read", "search"):
        fix = "use `row.article`; a solution gets the calls that it needs by itself"
        raise mistake(f"only an agent can call `{callee.text}`", callee.span, fix)
    known = [*context.scope.names, *builtins.FUNCTIONS, *conversions.FUNCTIONS]
    fix = _PYTHON_FUNCTIONS.get(callee.text) or did_you_mean(callee.text, known, "declare it with `def`")
    raise mistake(f"there is no function `{callee.text}`", callee.span, fix)


def _said(site: builtins.Site) -> Expression:
    """A world may have its own `said`, so this isn't among the names that are built in."""
    context, (name, *value) = site.context, site.take(1, 2)
    if context.place != "a policy":
        raise mistake(f"{context.place} can't use `said`", site.span, "only a policy's own condition does")
    if not isinstance(name, s.Name) or (name.text == "user" and value):
        raise mistake("`said` takes the name of a given, or just `user`", name.span, 'write `said(reason, "illness")`')
    context.scope.checking.program.said.setdefault(name.text, name.span)
    parts = [constant(name.text + "=" * len(value), types.TEXT, name.span), *map(context.check, value)]
    return site.result(tree.Builtin.SAID, types.BOOL, tree.Format(site.span, types.TEXT, parts))


def _forget_written(context: Expressions, function: Function) -> None:
    """A field that the callee sets may be None again."""
    if Effect.WRITE in function.effects and any("." in path for path in context.flow.present):
        written = {node.field.name for node in tree.reach(*function.body) if isinstance(node, tree.Store)}
        context.flow.present = {path for path in context.flow.present if written.isdisjoint(path.split(".")[1:])}


def _method(context: Expressions, node: s.Call, callee: s.Attribute, expected: Type | None) -> Expression:
    site, owner, name = builtins.Site(context, node, expected), callee.owner, callee.name
    if isinstance(owner, s.Name) and owner.text in draws.FAMILIES and owner.text not in context.flow.variables:
        family = draws.FAMILIES[owner.text]
        if name.text not in family:
            fix = did_you_mean(name.text, family, f"it has {', '.join(family)}")
            raise mistake(f"there is no `{owner.text}.{name.text}`", name.span, fix)
        context.note(Effect.DRAW, callee.span)
        return family[name.text](site)
    is_global = isinstance(owner, s.Name) and owner.text not in context.flow.variables
    if is_global and isinstance(owner, s.Name) and isinstance(bank := context.scope.lookup(owner), Bank):
        return _bank_method(site, bank, name)
    value = context.check(owner)
    if isinstance(value, tree.Rows) and name.text == "get":
        row = find(context, value.entity, site.take(len(value.entity.keys)), node.span)
        row.type = types.Optional(value.entity)
        return row
    return builtins.method(site, value, name)


def _bank_method(site: builtins.Site, bank: Bank, name: s.Name) -> Expression:
    site.context.scope.checking.complete(bank, name.span)
    if (function := bank.methods.get(name.text)) is None:
        fix = did_you_mean(name.text, bank.methods, f"it has {', '.join(bank.methods)}")
        raise mistake(f"`{bank.name}` has no `{name.text}`", name.span, fix)
    site.context.note(function.effects, site.span, function.depth)
    return tree.Call(site.span, function.returns, function, site.typed(*(each.type for each in function.parameters)))


def match_arguments(node: s.Call, names: list[str]) -> dict[str, s.Expression]:
    title = node.callee.span.text
    if len(node.arguments) > len(names):
        message = f"`{title}` takes {len(names)} argument{'s' * (len(names) != 1)}, not {len(node.arguments)}"
        raise mistake(message, node.arguments[len(names)].span, f"they are: {', '.join(names) or 'none'}")
    given = dict(zip(names, node.arguments, strict=False))
    for keyword in node.keywords:
        name = keyword.name
        if name.text not in names:
            fix = did_you_mean(name.text, names, f"it takes {', '.join(names) or 'none'}")
            raise mistake(f"`{title}` takes no `{name.text}`", name.span, fix)
        if name.text in given:
            raise mistake(f"`{name.text}` is given twice", name.span, "remove one")
        given[name.text] = keyword.value
    return given


def _arguments(
    context: Expressions, node: s.Call, parameters: list[Parameter], keys_are_rows: bool = False
) -> list[Expression]:
    given = match_arguments(node, [parameter.name for parameter in parameters])
    arguments = []
    for parameter in parameters:
        if parameter.name in given:
            value = context.check(given[parameter.name], parameter.type)
            arguments.append(coerce(value, parameter.type, keys_are_rows))
        elif parameter.default:
            arguments.append(parameter.default)
        elif keys_are_rows and isinstance(parameter.type, types.Optional):  # An agent may leave it out too.
            arguments.append(constant(None, parameter.type, node.span))
        else:
            message = f"`{node.callee.span.text}` needs `{parameter.name}`"
            raise mistake(message, node.span, f"add a value of type {parameter.type}")
    return arguments


def create(context: Expressions, node: s.Call) -> Expression:
    assert isinstance(node.callee, s.Name)
    entity = context.scope.entity(node.callee)
    context.note(Effect.WRITE, node.span)
    if node.arguments:
        raise mistake("`create` takes its fields by name", node.arguments[0].span, "write `field=value`")
    values: dict[Field, Expression] = {}
    for keyword in node.keywords:
        field = context.scope.field(entity, keyword.name)
        if field.kind != "stored" or field.pattern:
            raise mistake(f"{field} is worked out, not set", keyword.name.span, "leave it out")
        values[field] = context.expect(keyword.value, field.type)
    match_arguments(node, [field.name for field in entity.stored])
    missing = []
    for field in entity.stored:
        context.scope.checking.complete(field, node.span)
        if field in values or field.pattern:
            continue
        if default := field.default or _natural_default(field.type, node.span):
            values[field] = default
        else:
            missing.append(field.name)
    if missing:
        raise mistake(f"this {entity} lacks {', '.join(missing)}", node.callee.span, f"add `{missing[0]}=…`")
    return tree.Create(node.span, entity, entity, list(values), list(values.values()))


def _natural_default(type_: Type, span: Span) -> Expression | None:
    if isinstance(type_, types.Collection):
        return coerce(tree.Build(span, types.List(types.NEVER), []), type_)
    return constant(None, type_, span) if isinstance(type_, types.Optional) else None


def find(context: Expressions, entity: Entity, written: list[s.Expression], span: Span) -> Expression:
    keys = entity.keys
    if not keys or len(keys) != len(written):
        fix = f"give {', '.join(key.name for key in keys)}" if keys else f"use `first(x for x in {entity} if …)`"
        raise mistake(f"{entity} has {len(keys) or 'no'} key{'s' * (len(keys) > 1)}", span, fix)
    for key in keys:
        context.scope.checking.complete(key, span)
    values = [context.expect(each, key.type) for each, key in zip(written, keys, strict=True)]
    return tree.Find(span, entity, entity, values)
