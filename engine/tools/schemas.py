"""JSON Schemas for tools. They use no references, which many model servers don't follow."""

from __future__ import annotations

import datetime
from typing import Any

from paracosm.grammar import tree, types
from paracosm.grammar.checker.builtins import EPOCH
from paracosm.grammar.program import Parameter, Tool
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Entity, Type

Schema = dict[str, Any]
_BASIC: dict[Type, Schema] = {
    BOOL: {"type": "boolean"},
    INT: {"type": "integer"},
    MONEY: {"type": "number"},
    TEXT: {"type": "string"},
    DATE: {"type": "string", "format": "date", "description": "A date, as YYYY-MM-DD."},
    TIME: {"type": "string", "pattern": "^[0-9]{2}:[0-9]{2}$", "description": "A time of day, as HH:MM."},
}


def tool_schema(tool: Tool) -> Schema:
    return {"name": tool.name, "description": tool.description, "parameters": _object(tool.parameters)}


def _object(members: list[Parameter]) -> Schema:
    properties = {}
    for member in members:
        schema = properties[member.name] = schema_of(member.type)
        if member.description:
            schema["description"] = member.description
        if isinstance(member.default, tree.Constant):
            schema["default"] = _plain(member.default)
    needed = [each.name for each in members if not each.default and not isinstance(each.type, types.Optional)]
    return {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}


def schema_of(type_: Type) -> Schema:
    match type_:
        case types.Optional(inner):
            return {"anyOf": [schema_of(inner), {"type": "null"}]}
        case types.List(element) | types.Set(element):
            return {"type": "array", "items": schema_of(element)}
        case types.Struct(members, names):
            return _object([Parameter(*pair) for pair in zip(names or (), members, strict=True)])
        case types.Enum(labels=labels):
            return {"type": "string", "enum": list(labels)}
        case Entity(keys=keys):
            parts = [schema_of(key.type) for key in keys]
            several = {"type": "array", "prefixItems": parts, "minItems": len(keys), "maxItems": len(keys)}
            description = f"The {type_.noun}'s {' and '.join(types.noun(key.name) for key in keys)}"
            if len(keys) == 1 and (pattern := keys[0].pattern):
                description += f", of the form {pattern[0]}{'N' * pattern[1]}{pattern[2]}"
            return (parts[0] if len(keys) == 1 else several) | {"description": f"{description}."}
    return dict(_BASIC[type_])


def _plain(constant: tree.Constant) -> Any:
    value, type_ = constant.value, types.required(constant.type)
    if not isinstance(value, int):
        return value
    if isinstance(type_, types.Enum):
        return type_.labels[value]
    if type_ == DATE:
        return str(EPOCH + datetime.timedelta(value))
    return f"{value // 60:02}:{value % 60:02}" if type_ == TIME else value / 100 if type_ == MONEY else value
