"""Finds fields that no tool reveals, other than those that look hidden on purpose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass

from paracosm.grammar import tree, types
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Field, Function, Program


def warnings(program: Program) -> Iterator[Diagnostic]:
    named = {service.name for service in program.services if service.requested}
    tools = [tool.function for tool in program.tools.values() if not tool.external]
    # Python answers an external tool, and may tell anything about a row that it is given.
    taken = (each.type for tool in program.tools.values() if tool.external for each in tool.parameters)
    unknown = {part for type_ in taken for part in types.parts(type_)}
    shown, used, needed = _shown(tools), _used(program), _needed(program)
    for field in (field for entity in program.entities if entity not in unknown for field in entity.stored):
        if not tools or field.service not in named or field.key or field in shown:
            continue
        if field in needed:
            why, fix = needed[field]
            yield Diagnostic(
                f"no tool reveals {field}, though {why}", field.span, f"return it from a tool{fix}", "warning"
            )
        elif field not in used:
            message = f"no tool reveals {field}, and nothing reads it"
            yield Diagnostic(message, field.span, "return it from a tool, or remove it", "warning")


def _stored(field: Field) -> Field:
    return field.opposite if field.kind == "inverse" and field.opposite else field


def _read_by(functions: Iterable[Function]) -> set[Field]:
    nodes = tree.reach(*(statement for function in functions for statement in function.body))
    return {_stored(node.field) for node in nodes if isinstance(node, tree.Get)}


def _shown(tools: list[Function]) -> set[Field]:
    """All that may bear on a result or on a refusal's words. Unlike `Visibility`, this errs on the side of more."""
    found, entered = set(), set(tools)
    pending: list[tree.Node] = [statement for tool in tools for statement in tool.body]
    while pending:
        match node := pending.pop():
            case tree.Require():
                pending.append(node.message)
            case tree.Store() | tree.Create():
                pass
            case _:
                pending += tree.children(node)
        if isinstance(node, tree.Get):
            found.add(_stored(node.field))
        function = node.field.function if isinstance(node, tree.Get) else getattr(node, "function", None)
        if function and function not in entered:
            entered.add(function)
            pending += function.body
    return found


def _needed(program: Program) -> dict[Field, tuple[str, str]]:
    """The fields that an agent is meant to learn, with the reason and another way out."""
    found = {}
    for field in (field for entity in program.entities for field in entity.fields if field.says):
        for behind in _read_by([field.function]) if field.function else [_stored(field)]:
            owner = "it" if behind is field else str(field)
            found[behind] = f"{owner} has a `says`", ", or leave out `says`"
    for rule in (rule for tool in program.tools.values() for rule in tool.rules):
        found |= dict.fromkeys(_read_by([rule.condition]), (f"the policy `{rule.policy.name}` depends on it", ""))
    return found


def _used(program: Program) -> set[Field]:
    """A password that is only tested, a truth that only a goal knows, or a note that a tool only takes down."""
    tools = [tool.function for tool in [*program.tools.values(), *program.event_tools]]
    found = _read_by(_all_functions(program))
    for node in tree.reach(*(statement for tool in tools for statement in tool.body)):
        if isinstance(node, tree.Store):
            found.add(node.field)
        elif isinstance(node, tree.Create):
            found.update(node.fields)
    return found


def _all_functions(program: Program) -> Iterator[Function]:
    """Wherever they stand: in derives, intents, jobs, events, examples and the rest."""
    pending: list[object] = [program]
    entered: set[int] = set()
    while pending:
        part = pending.pop()
        if isinstance(part, Function):
            yield part
        elif isinstance(part, dict | list | tuple):
            pending += part.values() if isinstance(part, dict) else part
        elif is_dataclass(part) and id(part) not in entered:
            entered.add(id(part))
            pending += [getattr(part, each.name) for each in fields(part)]
