"""Checks what exists: enums, records, entities and their fields."""

from __future__ import annotations

import re
from itertools import islice

from paracosm.grammar import syntax as s
from paracosm.grammar import templates, types
from paracosm.grammar.checker import functions
from paracosm.grammar.checker.scope import Record, Scope
from paracosm.grammar.diagnostics import mistake
from paracosm.grammar.limits import MAX_TYPE_SIZE
from paracosm.grammar.program import ARTICLE, Field, Phrase
from paracosm.grammar.types import Entity, Type

_AGREEMENT = re.compile(r"\[([^][|]*)\|([^][|]*)\]")


def check_enum(node: s.Enum, enum: types.Enum) -> None:
    for name, written in node.members:
        label = templates.plain(written) if written else name.text
        if name.text in enum.members or label in enum.labels:
            raise mistake(f"{enum} already has a member like `{name.text}`", name.span, "remove or rename one")
        enum.members.append(name.text)
        enum.labels.append(label)


def check_record(scope: Scope, node: s.Record, record: Record) -> None:
    for field in node.fields:
        if field.key or field.unique or field.lines:
            raise mistake("a record's field is just a name and a type", field.name.span, "make this an `entity`")
    written = [s.Parameter(each.span, each.name, each.type, each.pattern, each.default) for each in node.fields]
    record.parameters = functions.parameters_of(scope, written)
    names, members = zip(*((each.name, each.type) for each in record.parameters), strict=True)
    record.type = types.Struct(members, names, node.name.text, tuple(record.parameters))
    if any(islice(types.parts(record.type), MAX_TYPE_SIZE, None)):
        raise mistake(f"this record has more than {MAX_TYPE_SIZE:,} parts", node.name.span, "nest it less")


def check_entities(scope: Scope, entities: list[tuple[s.Entity, Entity]]) -> None:
    """All stored fields come first, so that an inverse never sits among them."""
    declared = []
    for node, entity in entities:
        for written in node.fields:
            with scope.checking.reporting():
                field = _add(scope, Field(entity, written.name.text, scope.service, written.name.span, "stored"))
                field.key, field.unique = written.key, written.unique
                declared.append((written, field))
    for written, field in declared:
        scope.checking.failed.add(field)
        with scope.checking.reporting():
            _check_stored(scope, written, field)
            scope.checking.failed.remove(field)
        for line in written.lines:
            with scope.checking.reporting():
                if isinstance(line, s.Says):
                    field.says += phrases(line)
                elif field not in scope.checking.failed:
                    _add_inverse(scope, line, field)
    for _, field in declared:
        if field.key and _keyed_by(field.type, field.entity, set()):
            with scope.checking.reporting():
                raise mistake(f"{field.entity} is part of its own key", field.span, "give it an `id` as its key")


def _keyed_by(type_: Type, entity: Entity, visited: set[Type]) -> bool:
    if not isinstance(type_, Entity) or type_ in visited:
        return False
    return type_ is entity or any(_keyed_by(key.type, entity, visited | {type_}) for key in type_.keys)


def _add(scope: Scope, field: Field) -> Field:
    for other in scope.fields(field.entity):
        if other.name == field.name:
            raise mistake(f"{other} is already declared, at {other.span}", field.span, "rename one")
    if field.name.startswith("_"):
        raise mistake("names that begin with `_` are kept for stored tables", field.span, "remove the underscore")
    field.entity.fields.append(field)
    return field


def _check_stored(scope: Scope, written: s.Field, field: Field) -> None:
    if written.type.name.text == "id":
        match = re.fullmatch(
            r"([^{}]*)\{(1[0-7]|[1-9])\}([^{}]*)", templates.plain(written.pattern) if written.pattern else ""
        )
        if not match or written.type.optional or written.default:
            raise mistake("an id needs a pattern with 1 to 17 digits", written.type.span, 'write `id "SH-{5}"`')
        field.type, field.pattern, field.unique = types.TEXT, (match[1], int(match[2]), match[3]), True
        return
    if written.pattern:
        raise mistake("only an `id` takes a pattern", written.pattern.span, 'for wording, add a line `says "…"` below')
    field.type = scope.resolve(written.type)
    if not types.is_scalar(field.type if field.key else types.required(field.type)) and (field.key or field.unique):
        word = "a key" if field.key else "unique"
        raise mistake(f"{field.type} can't be {word}", written.type.span, "use a single value")
    if field.key:
        functions.require_keys(field.type, written.type.span)
    field.default = functions.default_value(scope, written.default, field.type)


def _add_inverse(scope: Scope, line: s.Inverse, field: Field) -> None:
    target = types.innermost(field.type)
    if not isinstance(target, Entity):
        raise mistake(f"{field} holds no rows, so it has no inverse", line.name.span, "remove this line")
    if field.opposite:
        raise mistake(f"{field} already has an inverse", line.name.span, "use a `derive` for a second name")
    inverse = Field(target, line.name.text, scope.service, line.name.span, "inverse", types.Set(field.entity))
    field.opposite, inverse.opposite = _add(scope, inverse), field
    inverse.says = phrases(line.says)


def declare_derive(scope: Scope, node: s.Derive) -> Field:
    return _add(scope, Field(scope.entity(node.entity), node.name.text, scope.service, node.name.span, "derived"))


def declare_article(scope: Scope, node: s.Article) -> Field:
    entity = scope.entity(node.name)
    if any(field.name == ARTICLE and field.span.text == node.name.text for field in entity.fields):
        raise mistake(f"{entity} already has an article", node.name.span, "add these lines to it")
    return _add(scope, Field(entity, ARTICLE, scope.service, node.name.span, "derived"))


def check_derive(scope: Scope, node: s.Derive, field: Field) -> None:
    functions.check_derive(scope, node, field)
    field.says = phrases(node.says)


def in_both_numbers(text: str) -> tuple[str, str]:
    return _AGREEMENT.sub(r"\1", text), _AGREEMENT.sub(r"\2", text)


def phrases(says: s.Says | None) -> list[Phrase]:
    found = []
    for written in says.phrases if says else []:
        singular, plural = in_both_numbers(templates.plain(written))
        if singular.count("{}") != 1 or plural.count("{}") != 1:
            raise mistake("a phrase has one `{}`, which stands for the row", written.span, 'write "the … of {}"')
        found.append(Phrase(singular, plural))
    return found
