"""The loose schemas of function-calling datasets, as JSON Schema."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from typing import Any

Schema = dict[str, Any]

# In JSON Schema, Python, Java and JavaScript.
_NAMES = {
    "string": "string str char character text",
    "integer": "integer int long short byte bigint biginteger int32 int64",
    "number": "number float double decimal bigdecimal float32 float64",
    "boolean": "boolean bool",
    "array": "array list arraylist linkedlist sequence iterable collection queue stack tuple set hashset frozenset",
    "object": "object dict dictionary map hashmap hashtable mapping",
    "null": "null none nonetype",
}
_TYPES: dict[str, Schema] = {name: {"type": kind} for kind, names in _NAMES.items() for name in names.split()}
_TYPES |= {name: {"type": "array", "uniqueItems": True} for name in ("set", "hashset", "frozenset")}
_TYPES |= {"date": {"type": "string", "format": "date"}, "any": {}, "type_unspecified": {}}
_TYPES |= {"datetime": {"type": "string", "format": "date-time"}}
_SHORTHAND = re.compile(r"(.*?)(?:(?:, ?| \(?)(optional|required)\)?)?(?:, ?default ?[=: ] ?(.*))?", re.I | re.S)
_LONGEST_TYPE = 200
# Keywords whose value is an object, and that no parameter is named after.
_NO_PARAMETER = re.compile(r"\$.*|x-.*|definitions|(?:additional|pattern|unevaluated)Properties|dependent[A-Z].*|not")


def standard_type(written: str) -> Schema:
    """The keywords for a type such as `List[int], optional`. One that isn't known stays as it is."""
    if not written.strip():
        return {}
    if len(written) > _LONGEST_TYPE or not (parts := _SHORTHAND.fullmatch(written.strip())):
        return {"type": written}
    source = re.sub(r"(\w+)\[\]", r"list[\1]", parts[1]).replace("<", "[").replace(">", "]")
    try:
        schema = _schema(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError):
        schema = {"type": parts[1]}
    if parts[3] is not None:
        schema["default"] = parts[3]
        with suppress(SyntaxError, ValueError, TypeError):
            if isinstance(value := ast.literal_eval(parts[3]), str | int | float | None):
                schema["default"] = value
    return schema


def _schema(node: ast.expr) -> Schema:
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return dict(_TYPES.get(name.lower(), {"type": name}))
        case ast.Constant(None):
            return {"type": "null"}
        case ast.BinOp(left, ast.BitOr(), right) | ast.BoolOp(ast.Or(), [left, right]):
            return {"anyOf": [_schema(left), _schema(right)]}
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name) as base, inside):
            items, schema = inside.elts if isinstance(inside, ast.Tuple) else [inside], _schema(base)
            constants = [item.value for item in items if isinstance(item, ast.Constant)]
            if name == "Literal" and len(constants) == len(items) and all(type(c) in (str, int) for c in constants):
                return {"enum": constants}
            if name in ("Union", "Optional"):
                return {"anyOf": [*map(_schema, items), *[{"type": "null"}] * (name == "Optional")]}
            if schema.get("type") == "array":
                members = [_schema(item) for item in items if not isinstance(item, ast.Constant)]
                return schema | ({"items": members[0]} if len(members) == 1 else {"prefixItems": members})
            if schema.get("type") == "object":
                return schema
    raise ValueError("not a type")


def is_type_name(text: str) -> bool:
    kind = standard_type(text).get("type")
    return bool(text.strip()) and (kind is None or kind in _NAMES)


def _is_optional(schema: Any) -> bool:
    written = schema.get("type") if isinstance(schema, dict) else schema
    parts = _SHORTHAND.fullmatch(written.strip()[:_LONGEST_TYPE]) if isinstance(written, str) else None
    if parts and ((parts[2] or "").lower() == "optional" or parts[3] is not None or parts[1].startswith("Optional[")):
        return True
    return isinstance(schema, dict) and (
        "default" in schema or schema.get("required") is False or schema.get("optional") in (True, "true", "True")
    )


def object_schema(parameters: Any, required: Any = None) -> Any:
    """For parameters that may be listed without the object that holds them. `required` is a list found beside them."""
    if isinstance(parameters, list) and all(_is_named(each) for each in parameters):
        members = {each["name"]: {key: each[key] for key in each if key != "name"} for each in parameters}
        if len(members) < len(parameters):
            return parameters
        parameters = {}
    elif isinstance(parameters, dict):
        members = _loose_members(parameters)
        parameters = {key: value for key, value in parameters.items() if key not in members}
    else:
        return parameters
    if isinstance(required, list) and not parameters.get("required"):
        parameters["required"] = required
    if members and isinstance(parameters.setdefault("properties", {}), dict):
        parameters["properties"] = members | parameters["properties"]
        parameters.setdefault("required", [name for name, schema in members.items() if not _is_optional(schema)])
    return parameters


def _is_named(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)


def _describes_a_value(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(value.get(key), str) for key in ("type", "description"))


def _loose_members(schema: Schema) -> Schema:
    """The entries that are parameters, not keywords. A parameter may well be called `type` or `properties`."""
    entries = {key: value for key, value in schema.items() if not _NO_PARAMETER.fullmatch(key)}
    kind = standard_type(schema["type"]).get("type") if isinstance(schema.get("type"), str) else None
    has_properties = isinstance(schema.get("properties"), dict) and not _describes_a_value(schema["properties"])
    if has_properties or kind == "object":
        return {
            key: value
            for key, value in entries.items()
            if _describes_a_value(value) and key not in ("properties", "default", "example", "propertyNames")
        }
    if kind == "array":
        return {}
    texts = {key: value for key, value in entries.items() if isinstance(value, str)}
    members: Schema = {key: value for key, value in entries.items() if isinstance(value, dict)}
    if texts.keys() - {"type", "description", "title", "format", "pattern", "default", "const"}:
        members |= {key: text if is_type_name(text) else {"description": text} for key, text in texts.items()}
    return {key: members[key] for key in entries if key in members}
