"""Describes a parameter for which the author wrote no description.

A description gives nothing away. It holds no value but the default, and no condition. It names a field or a table only
if the tool's own name, description, parameters or result do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from paracosm.engine.tools.arguments import encode
from paracosm.grammar import tree, types
from paracosm.grammar.program import Field, Function, Parameter, Tool
from paracosm.grammar.tree import Builtin

_CONVERSIONS = Builtin.RETYPE, Builtin.UNWRAP, Builtin.LOWER, Builtin.FOLD, Builtin.STRIP, Builtin.TO_SET
_MAX_DEFAULT_LENGTH = 40
_subjects: WeakKeyDictionary[Tool, dict[str, str]] = WeakKeyDictionary()


class _Use(NamedTuple):
    how: Literal["created", "stored", "matched", "searched"]
    field: Field


def describe(parameter: Parameter, default: Any, subject: str | None = None) -> str:
    """`default` is a JSON value or None, and `subject` is from `subjects_of`."""
    type_ = types.required(parameter.type)
    if parameter.name == "page" and type_ == types.INT and default == 1 and not subject:
        return "The page of results, from 1."
    is_stated = default not in (None, "", []) and len(encode(default)) <= _MAX_DEFAULT_LENGTH
    subject = subject or f"The {_words(parameter.name, type_)}"
    return f"{subject}{_form(type_)}.{f' By default {encode(default)}.' * is_stated}"


def subjects_of(tool: Tool) -> dict[str, str]:
    """What the tool's body says of its parameters, such as "The ticket's new priority", by their names."""
    if tool not in _subjects:
        shown, found = _shown_by(tool), {}
        for variable in tool.function.parameters:
            uses = [*dict.fromkeys(_uses(tool.function, variable, set()))]
            if subject := _subject(tool, variable.name, uses, shown):
                found[variable.name] = subject
        _subjects[tool] = found
    return _subjects[tool]


def _words(name: str, type_: types.Type) -> str:
    words = types.noun(name).strip() or "value"
    if types.required(type_) == types.INT and re.fullmatch(r"[a-z]+[^isu]s", words):
        return f"number of {words}"
    return f'"{words}" flag' if types.required(type_) == types.BOOL else words


def _form(type_: types.Type) -> str:
    """What the JSON type leaves open."""
    if isinstance(type_, types.Collection):
        return ", as a list"
    if type_ == types.MONEY:
        return ", to two decimals"
    return f", to at most {types.PLACES[type_]} decimals" if types.is_decimal(type_) else ""


def _bare(value: tree.Expression) -> tree.Expression:
    while isinstance(value, tree.Apply) and value.builtin in _CONVERSIONS:
        value = value.arguments[0]
    return value


def _uses(function: Function, variable: tree.Variable, seen: set[tree.Variable]) -> Iterator[_Use]:
    """Only of the value itself: `balance -= amount` doesn't make the amount a balance."""

    def is_it(value: tree.Expression) -> bool:
        return isinstance(local := _bare(value), tree.Local) and local.variable in aliases

    seen.add(variable)
    aliases = {variable}
    pending: list[tree.Node] = [*reversed(function.body)]
    while pending:
        match node := pending.pop():
            case tree.Require() | tree.Apply(builtin=Builtin.NOT):
                continue
            case tree.Assign() if not node.variable.name and is_it(node.value):  # The checker's own temporary.
                aliases.add(node.variable)
            case tree.Store() if is_it(node.value):
                yield _Use("stored", node.field)
            case tree.Create():
                pairs = zip(node.fields, node.values, strict=True)
                yield from (_Use("created", field) for field, value in pairs if is_it(value))
            case tree.Apply(builtin=Builtin.EQUAL, arguments=[left, right]) if is_it(left) or is_it(right):
                if isinstance(other := _bare(right if is_it(left) else left), tree.Get):
                    yield _Use("matched", other.field)
            case tree.Apply(builtin=Builtin.CONTAINS, arguments=[whole, part]) if is_it(part):
                if isinstance(other := _bare(whole), tree.Get) and whole.type == types.TEXT:
                    yield _Use("searched", other.field)
            case tree.Call():
                for inner, value in zip(node.function.parameters, node.arguments, strict=True):
                    if is_it(value) and inner not in seen:
                        yield from _uses(node.function, inner, seen)
        pending += reversed(tree.children(node))


def _shown_by(tool: Tool) -> set[Field]:
    """The fields that stand in its result under their own names."""
    names = {name for part in types.parts(tool.function.returns) for name in getattr(part, "names", None) or ()}
    results = [node.value for node in tree.walk(*tool.function.body) if isinstance(node, tree.Return)]
    return {
        value.field
        for node in tree.reach(*results)
        if isinstance(node, tree.Build) and isinstance(node.type, types.Struct)
        for name, item in zip(node.type.names or (), node.items, strict=False)
        if isinstance(value := _bare(item), tree.Get) and value.field.name == name and name in names
    }


def _is_known(entity: types.Entity, tool: Tool, shown: set[Field]) -> bool:
    told = f"{types.noun(tool.name)} {tool.description.lower()}"
    return (
        any(field.entity is entity for field in shown)
        or any(entity in types.parts(parameter.type) for parameter in tool.parameters)
        or bool(re.search(rf"\b({re.escape(entity.noun)}|{re.escape(types.plural(entity.noun))})\b", told))
    )


def _subject(tool: Tool, name: str, uses: list[_Use], shown: set[Field]) -> str | None:
    if any(use.how == "searched" and use.field not in shown for use in uses):
        return None  # To name only some of the fields would mislead.
    uses = [
        use
        for use in uses
        if (use.how in ("created", "stored")) == tool.writes
        and (use.field in shown or (use.field.name == name and _is_known(use.field.entity, tool, shown)))
    ]
    uses = [use for use in uses if use.field.name == name] or uses
    if len({(use.how, use.field.entity) for use in uses}) != 1 or (len(uses) > 1 and uses[0].how != "searched"):
        return None
    owner, what = uses[0].field.entity.noun, " or ".join(_words(use.field.name, use.field.type) for use in uses)
    return {
        "created": f"The {owner}'s {what}",
        "stored": f"The {owner}'s new {what}",
        "matched": f"The {owner}'s {what} to look for",
        "searched": f"Part of the {owner}'s {what}",
    }[uses[0].how]
