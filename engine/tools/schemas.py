"""JSON Schemas for tools, in the forms that hosted APIs, local servers and chat templates all take.

So there are no references, `anyOf` or `prefixItems`. Every property has a `type` and a `description`, and every array
has typed `items`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from paracosm.engine.tools.arguments import encode
from paracosm.engine.tools.parameter_descriptions import describe, subjects_of
from paracosm.grammar import time_formats, tree, types
from paracosm.grammar.program import Parameter, Tool
from paracosm.grammar.tree import Builtin
from paracosm.grammar.types import BOOL, DATE, DATETIME, INT, MONEY, TEXT, TIME, Entity, Type

Schema = dict[str, Any]
_BASIC: dict[Type, Schema] = {
    BOOL: {"type": "boolean"},
    INT: {"type": "integer"},
    MONEY: {"type": "number"},
    **{each: {"type": "number"} for each in types.DECIMALS.values()},
    TEXT: {"type": "string"},
    DATE: {"type": "string", "format": "date", "description": "A date, as YYYY-MM-DD."},
    TIME: {"type": "string", "pattern": "^[0-9]{2}:[0-9]{2}$", "description": "A time of day, as HH:MM."},
}
_NOUNS: dict[Type, str] = {DATE: "A date", TIME: "A time of day", DATETIME: "A date and time"}
_RFC_3339 = re.compile(r"%Y-%m-%dT%H:%M:%S(\.0+)?(Z|[-+][0-9]{2}:[0-9]{2})")


def tool_schema(tool: Tool) -> Schema:
    subjects = subjects_of(tool)
    parameters = _object(tool.parameters, lambda each: _property(each, subjects.get(each.name)))
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _object(members: list[Parameter], property_of: Callable[[Parameter], Schema]) -> Schema:
    properties = {member.name: property_of(member) for member in members}
    needed = [each.name for each in members if not each.default and not isinstance(each.type, types.Optional)]
    return {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}


def _members(record: types.Struct) -> list[Parameter]:
    return [Parameter(*pair) for pair in zip(record.names or (), record.members, strict=True)]


def _property(member: Parameter, subject: str | None = None) -> Schema:
    """Chat templates lose an enum whose type allows null, so null is listed only where leaving it out differs."""
    is_none_if_left_out = not member.default or _stated(member).get("default", False) is None
    type_ = types.required(member.type) if is_none_if_left_out else member.type
    schema = _portable(type_) | {name: value for name, value in _stated(member).items() if value is not None}
    if "default" not in schema and member.default and (nested := _composite(member.default)):
        schema["default"] = nested
    if "description" not in schema:
        schema["description"] = describe(member, schema.get("default"), subject)
    elif member.description and _needs_its_form(inner := types.required(type_), member.description):
        schema["description"] += f" {_portable(inner)['description']}"
    return schema | {"description": schema["description"] + _lost_in_templates(schema)}


def _lost_in_templates(schema: Schema) -> str:
    """Gemma 4's and gpt-oss's drop the labels beside a null, and gpt-oss's shows only the type of a list's items."""
    items = schema.get("items", {})
    if "properties" in items:
        return f" Each is {{{', '.join(items['properties'])}}}."
    if "enum" in items:
        return f" Each is one of {encode(items['enum'])}."
    return f" One of {encode(schema['enum'])}." if None in schema.get("enum", ()) else ""


def _needs_its_form(type_: Type, description: str) -> bool:
    """Whether nothing else in the schema says how a value is written."""
    if isinstance(type_, Entity):
        return len(type_.keys) > 1
    is_moment = isinstance(type_, types.Formatted) or type_ == DATETIME
    return is_moment and time_formats.described(type_) not in description


def _stated(member: Parameter) -> Schema:
    stated = {"description": member.description} if member.description else {}
    return stated | ({"default": _plain(member.default)} if isinstance(member.default, tree.Constant) else {})


def _portable(type_: Type) -> Schema:
    match type_:
        case types.Optional(inner):
            schema = _portable(inner)
            labels = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
            return schema | {"type": [schema["type"], "null"]} | labels
        case types.List(element) | types.Set(element):
            return {"type": "array", "items": _portable(element)}
        case types.Struct():
            return _object(list(type_.declared) or _members(type_), _property)
        case Entity(keys=[key]):
            return _portable(key.type) | {"description": f"{_key_in_words(type_)}."}
        case Entity(keys=keys):
            parts = [_portable(key.type) for key in keys]
            return {
                "type": "array",
                "items": _any_of(parts),
                "minItems": len(keys),
                "maxItems": len(keys),
                "description": f"{_key_in_words(type_)}, as {_form(type_)}.",
            }
    return schema_of(type_)


def _any_of(parts: list[Schema]) -> Schema:
    """One schema that allows them all."""
    kinds = list(dict.fromkeys(part["type"] for part in parts))
    nested = [item for part in parts if "items" in part for item in _each_type(part["items"])]
    return {"type": kinds if len(kinds) > 1 else kinds[0]} | ({"items": _any_of(nested)} if nested else {})


def _each_type(schema: Schema) -> list[Schema]:
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return [schema | {"type": kind} for kind in kinds]


def _form(type_: Type) -> str:
    """What `items` can't say: the type at each position of a key."""
    match type_:
        case Entity(keys=[key]):
            return _form(key.type)
        case Entity(keys=keys):
            return f"[{', '.join(_form(key.type) for key in keys)}]"
        case types.Enum(labels=labels):
            return " | ".join(f'"{label}"' for label in labels)
    if types.plain(type_) in types.MOMENTS and not time_formats.is_number(type_):
        return f'"{time_formats.described(type_)}"'
    return str(schema_of(type_)["type"])


def _key_in_words(entity: Entity) -> str:
    words = f"The {entity.noun}'s {' and '.join(types.noun(key.name) for key in entity.keys)}"
    if len(entity.keys) == 1 and (pattern := entity.keys[0].pattern):
        words += f", of the form {pattern[0]}{'N' * pattern[1]}{pattern[2]}"
    return words


# The exact schemas are for a simulator's prompt, which no server parses. Its cache is keyed by their text.


def exact_tool_schema(tool: Tool) -> Schema:
    return tool_schema(tool) | {"parameters": _object(tool.parameters, _exact_property)}


def _exact_property(member: Parameter) -> Schema:
    return schema_of(member.type) | _stated(member)


def schema_of(type_: Type) -> Schema:
    """Exactly the values of this type."""
    match type_:
        case types.Optional(inner):
            return {"anyOf": [schema_of(inner), {"type": "null"}]}
        case types.List(element) | types.Set(element):
            return {"type": "array", "items": schema_of(element)}
        case types.Struct():
            return _object(_members(type_), _exact_property)
        case types.Enum(labels=labels):
            return {"type": "string", "enum": list(labels)}
        case Entity(keys=keys):
            parts = [schema_of(key.type) for key in keys]
            several = {"type": "array", "prefixItems": parts, "minItems": len(keys), "maxItems": len(keys)}
            return (parts[0] if len(keys) == 1 else several) | {"description": f"{_key_in_words(type_)}."}
        case types.Formatted() | types.DATETIME:
            return _moment(type_)
    return dict(_BASIC[type_])


def _moment(type_: Type) -> Schema:
    noun, form = _NOUNS[types.plain(type_)], time_formats.described(type_)
    if time_formats.is_number(type_):
        return {"type": "integer", "description": f"{noun}, in {form}."}
    named = {"format": "date-time"} if _RFC_3339.fullmatch(time_formats.form_of(type_)) else {}
    return {"type": "string", **named, "description": f"{noun}, as {form}."}


def _composite(value: tree.Expression) -> Any:
    """A list or a record that is written out. Otherwise None."""
    match value:
        case tree.Constant():
            return _plain(value)
        case tree.Apply(builtin=Builtin.RETYPE | Builtin.TO_SET, arguments=[inner]):
            return _composite(inner)
        case tree.Build():
            items = [_composite(item) for item in value.items]
            if any(
                item is None and not isinstance(of, tree.Constant) for item, of in zip(items, value.items, strict=True)
            ):
                return None
            if isinstance(value.type, types.Struct) and value.type.names:
                return {name: item for name, item in zip(value.type.names, items, strict=True) if item is not None}
            return items
    return None


def _plain(constant: tree.Constant) -> Any:
    value, type_ = constant.value, types.required(constant.type)
    if not isinstance(value, int):
        return value
    if isinstance(type_, types.Enum):
        return type_.labels[value]
    if types.plain(type_) in types.MOMENTS:
        return time_formats.render(value, type_)
    unit = 10 ** types.PLACES.get(type_, 0)
    return value if unit == 1 else value // unit if types.is_decimal(type_) and not value % unit else value / unit
