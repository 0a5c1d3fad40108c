"""The language's nearest type for a JSON Schema, with a note of all that differs."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from paracosm.adapters.authoring import identifiers, schema_limits
from paracosm.adapters.authoring.schema_normalise import Flat, Flattener
from paracosm.adapters.authoring.tool_specs import shown
from paracosm.engine.tools import arguments, schemas
from paracosm.grammar import types
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.limits import MAX_TYPE_SIZE

_BASIC = {"boolean": types.BOOL, "integer": types.INT, "string": types.TEXT}
_COUNTS_OF_SECONDS = ("unix-time", "unixtime", "unix-timestamp")
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_SMALL = 10**6
_IS_SMALL = re.compile(r"\b(lat|latitude|lon|lng|longitude|coordinates?|coords?|probability|tolerance|epsilon)\d?\b")
_TOLD = "its limits are told in its description, and not enforced"
_RECURSIVE = "a type can't hold itself"
# These say nothing about a value, or are read by whatever holds it.
_READ = {"type", "title", "description", "default", "$schema", "$id", "$comment", "$defs", "definitions"}


@dataclass(frozen=True)
class Member:
    """A parameter, or a record's field."""

    name: str
    type: types.Type
    description: str
    default: str  # As source text.
    notes: tuple[str, ...]
    original: str  # Its name in the schema.
    value: Any  # Its default, as JSON.

    def __str__(self) -> str:
        description = f" {identifiers.label(self.description)}" if self.description else ""
        return f"{self.name}: {self.type}{description}{f' = {self.default}' if self.default else ''}"


@dataclass
class Declared:
    """The formats, enums and records of all the tools. Those that are alike are declared once."""

    taken: set[str]
    formats: dict[str, types.Formatted] = field(default_factory=dict)
    enums: dict[object, types.Enum] = field(default_factory=dict)
    records: dict[object, tuple[types.Struct, list[Member]]] = field(default_factory=dict)

    def format(self, wanted: str, form: str) -> types.Formatted:
        if form not in self.formats:
            self.formats[form] = types.Formatted(self.name(wanted, ""), types.DATETIME, form)
        return self.formats[form]

    def name(self, wanted: str, owner: str) -> str:
        name = identifiers.type_name(wanted) or "Value"
        name = identifiers.unused(identifiers.type_name(owner) + name if name in self.taken else name, self.taken)
        self.taken.add(name)
        return name


class Translator:
    def __init__(self, taken: Iterable[str]) -> None:
        self.declared = Declared({*taken, *identifiers.NO_DECLARATION})
        self._flattener = Flattener()
        self._records: dict[str, types.Type | None] = {}  # Of the present schema. None while one is being made.
        self._open_items: list[Any] = []  # The schemas of the items of the lists that are being made.

    def parameters(self, schema: Any, tool: str, description: str) -> tuple[list[Member], list[str]]:
        flat = self._start(schema, tool)
        if flat.kind not in ("object", None) and flat.properties:
            flat.notes.append(f"not kept: type {shown(flat.kind)}, since it has properties")
        elif flat.kind not in ("object", None):
            return [self._member("value", "value", schema, True, [tool])], ["its input is the parameter `value`"]
        if flat.keywords.get("description") not in (None, "", description):
            flat.notes.append(f"not kept: description {shown(flat.keywords['description'])}")
        return self._members(_take_members(flat), [tool]), flat.notes + _unenforced(flat)

    def result(self, schema: Any, tool: str) -> tuple[types.Type, list[str]]:
        flat = self._start(schema, tool)
        type_ = self._type(flat, [tool, f"{tool}_result"])
        if flat.keywords.get("description"):
            flat.notes.append(f"not kept: description {shown(flat.keywords['description'])}")
        lost = f"not kept: {', '.join(flat.limits)}"
        return type_, [f"its result: {lost if note == _TOLD else note}" for note in flat.notes]

    def _start(self, schema: Any, tool: str) -> Flat:
        self._flattener.root, self._records = schema, {}
        return self._flatten(schema, [tool])

    def _flatten(self, schema: Any, path: list[str]) -> Flat:
        return self._flattener.flatten(schema, ".".join(path), len(path))

    def _members(self, flat: Flat, path: list[str]) -> list[Member]:
        required = [name for name in flat.required if isinstance(name, str)]
        properties: dict[str, Any] = flat.properties | {name: {} for name in required if name not in flat.properties}
        names = identifiers.identifiers(list(properties), "value")
        return [
            self._member(name, original, schema, original in required, path)
            for name, (original, schema) in zip(names, properties.items(), strict=True)
        ]

    def _member(self, name: str, original: str, schema: Any, required: bool, path: list[str]) -> Member:
        flat = self._flatten(schema, [*path, name])
        type_, notes, default = self._type(flat, [*path, name]), flat.notes, ""
        if name != original:
            notes.insert(0, f"renamed from {shown(original)}")
        if (value := _default(flat, type_)) is not None:
            try:
                value = self._filled(value, type_)
                arguments.spell(arguments.parse(json.dumps(value)), type_, name)
                default = _literal(value, type_)
            except arguments.BadCall:
                notes.append(f"not kept: default {shown(value)}, which doesn't fit {type_}")
        if not required and not default:
            type_ = types.optional(type_)
        elif required and (isinstance(type_, types.Optional) or default):
            notes.append("it may be left out, though the schema requires it")
        description = _description(flat, original, type_)
        return Member(
            name, type_, description, default, tuple(dict.fromkeys(notes)), original, value if default else None
        )

    def _filled(self, value: Any, type_: types.Type) -> Any:
        """A default, under the world's names, with the defaults of the members that it leaves out."""
        match types.required(type_):
            case types.Struct() as record if isinstance(value, dict):
                members = next(own for each, own in self.declared.records.values() if each is record)
                by_original = {each.original: each for each in members}
                found = {each.name: each.value for each in members if each.default}
                for name, item in value.items():
                    member = by_original.get(name)
                    found[member.name if member else name] = self._filled(item, member.type) if member else item
                return found
            case types.List(element) if isinstance(value, list):
                return [self._filled(item, element) for item in value]
        return value

    def _type(self, flat: Flat, path: list[str]) -> types.Type:
        """Takes the keywords that it expresses out of `flat`, and notes the others."""
        if flat.kind == "object":
            type_ = self._record(flat, path)
        elif flat.kind == "array":
            type_ = self._collection(flat, path)
        elif flat.kind == "string":
            type_ = self._string(flat, path)
        elif flat.kind == "integer" and flat.keywords.get("format") in _COUNTS_OF_SECONDS:
            del flat.keywords["format"]
            type_ = self.declared.format("UnixTime", "epoch seconds")
        elif flat.kind == "number":
            type_ = _decimal(flat, path[-1])
        elif isinstance(flat.kind, str) and flat.kind in _BASIC:
            type_ = _BASIC[flat.kind]
        else:
            type_ = _as_json(flat, f"there is no type {shown(flat.kind)}" if flat.kind else "it can be any value")
        flat.limits = schema_limits.take(flat.keywords) + flat.limits
        if flat.limits:
            flat.notes.append(_TOLD)
        flat.notes += _unenforced(flat)
        return types.optional(type_) if flat.nullable else type_

    def _string(self, flat: Flat, path: list[str]) -> types.Type:
        keywords = flat.keywords
        if keywords.get("enum") and all(isinstance(each, str) for each in keywords["enum"]):
            labels = list(dict.fromkeys(keywords.pop("enum")))
            key = flat.name, *labels
            if key not in self.declared.enums:
                enum = self.declared.enums[key] = types.Enum(self.declared.name(flat.name or path[-1], path[-2]))
                enum.members += identifiers.identifiers(labels, "value")
                enum.labels += labels
            return self.declared.enums[key]
        if keywords.get("format") == "date":
            del keywords["format"]
            return types.DATE
        if keywords.get("format") == "date-time":
            del keywords["format"]
            flat.notes.append("a timestamp is moved to UTC, and loses fractions of a second")
            return self.declared.format("Timestamp", "%Y-%m-%dT%H:%M:%SZ")
        if keywords.get("format") == "time":
            del keywords["format"]
            flat.notes.append("a time has no seconds and no zone")
            return types.TIME
        if keywords.get("pattern") == schemas.schema_of(types.TIME)["pattern"]:
            del keywords["pattern"]
            return types.TIME
        return types.TEXT

    def _collection(self, flat: Flat, path: list[str]) -> types.Type:
        items = flat.keywords.pop("items", True)
        if positions := flat.keywords.pop("prefixItems", None):
            flat.notes.append("a tuple has no type name, so this is a list")
            positions = positions + [items] * isinstance(items, dict)
            items = {"anyOf": [each for at, each in enumerate(positions) if each not in positions[:at]]}
        inner = [*path, f"{path[-1].removesuffix('_item')}_item"]
        item = self._flatten(items, inner)
        if items in self._open_items:
            element = _as_json(item, _RECURSIVE)
        else:
            self._open_items.append(items)
            element = self._type(item, inner)
            self._open_items.pop()
        flat.notes += [f"its items: {note}" for note in item.notes if note != _TOLD]
        flat.limits += [f"each item: {', '.join(item.limits)}"] * bool(item.limits)
        item.limits = []
        description = _description(item, "", element)
        if description and flat.keywords.setdefault("description", description) != description:
            flat.notes.append(f"its items: not kept: description {shown(description)}")
        if types.is_scalar(element) and flat.keywords.pop("uniqueItems", False):
            return types.Set(element)
        return types.List(element)

    def _record(self, flat: Flat, path: list[str]) -> types.Type:
        if not flat.properties:
            for keyword in ("properties", "additionalProperties"):
                if not isinstance(flat.keywords.get(keyword), dict) or not flat.keywords[keyword]:
                    flat.keywords.pop(keyword, None)
            return _as_json(flat, "a record needs named members")
        shape = _take_members(flat)
        key = json.dumps([flat.name, shape.keywords])
        if key in self._records:
            return self._records[key] or _as_json(flat, _RECURSIVE)
        self._records[key] = None
        members = self._members(shape, path)
        if sum(1 for member in members for _ in types.parts(member.type)) >= MAX_TYPE_SIZE:
            raise ParacosmError(f"{'.'.join(path)}: this record has more than the limit of {MAX_TYPE_SIZE:,} parts")
        wanted = flat.name or path[-1]
        alike = wanted, *((str(member), member.notes) for member in members)
        if alike not in self.declared.records:
            fields, names = zip(*((each.type, each.name) for each in members), strict=True)
            title = self.declared.name(wanted, path[-2])
            self.declared.records[alike] = types.Struct(fields, names, title), members
        record = self._records[key] = self.declared.records[alike][0]
        return record


def _exactly(value: Decimal, type_: types.Type) -> str:
    """As short as it can be, but with more digits than a literal may have, it is read from a text."""
    digits = f"{value.normalize():f}"
    return digits if value.adjusted() < 18 - types.PLACES[type_] or "." not in digits else f'decimal("{digits}")'


def _decimal(flat: Flat, name: str) -> types.Type:
    """More places leave less room for large values, so it has them only where its values are small."""
    keywords = flat.keywords
    if keywords.get("format") in ("float", "double"):
        del keywords["format"]
    stated = [keywords.get(each) for each in ("default", "multipleOf", *_BOUNDS)] + keywords.get("enum", [])
    numbers = [Decimal(str(each)) for each in stated if type(each) in (int, float) and math.isfinite(each)]
    is_bounded = any(each in keywords for each in _BOUNDS[:2]) and any(each in keywords for each in _BOUNDS[2:])
    is_fine = any(each != round(each, 6) for each in numbers if abs(each) < _SMALL)
    if (is_bounded or is_fine or _IS_SMALL.search(types.noun(name))) and all(abs(each) < _SMALL for each in numbers):
        flat.notes += ["there are no floats, so it has 12 places, and lies within ±9,223,372"] * (not is_bounded)
        return types.DECIMALS[12]
    flat.notes.append("there are no floats, so it has six places; for more, write `decimal[12]`")
    return types.DECIMAL


def _default(flat: Flat, type_: types.Type) -> Any:
    """Datasets often give a number, a truth value or a list as text."""
    value, plain = flat.keywords.get("default"), types.required(type_)
    if isinstance(value, str) and plain != types.TEXT and not isinstance(plain, types.Enum):
        with suppress(ValueError):
            return json.loads(value.lower() if plain == types.BOOL else value)
    return value


def _take_members(flat: Flat) -> Flat:
    if flat.keywords.pop("additionalProperties", False) is not False:
        flat.notes.append("members that the schema doesn't name are refused")
    return Flat({keyword: flat.keywords.pop(keyword, None) for keyword in ("properties", "required")})


def _as_json(flat: Flat, reason: str) -> types.Type:
    flat.notes.append(f"{reason}, so this is text, to hold JSON")
    return types.TEXT


def _unenforced(flat: Flat) -> list[str]:
    left = [f"{keyword} {shown(value)}" for keyword, value in flat.keywords.items() if keyword not in _READ]
    return [f"not kept: {', '.join(left)}"] if left else []


def _description(flat: Flat, name: str, type_: types.Type) -> str:
    """A title stands in for it, unless the title only repeats a name, as those that pydantic makes do."""
    title, plain = flat.keywords.get("title", ""), types.required(type_)
    repeats = identifiers.type_name(title).lower() in {
        identifiers.type_name(each).lower() for each in (name, flat.name)
    }
    description: str = flat.keywords.get("description") or ("" if repeats else title)
    is_usual = types.plain(plain) in types.MOMENTS and description == schemas.schema_of(plain)["description"]
    return schema_limits.added("" if is_usual else description, flat.limits)


def _literal(value: Any, type_: types.Type) -> str:
    """`value` fits the type."""
    match types.required(type_):
        case _ if value is None or isinstance(value, bool):
            return str(value)
        case types.List(element):
            return f"[{', '.join(_literal(item, element) for item in value)}]"
        case types.Set(element):
            return f"{{{', '.join(_literal(item, element) for item in value)}}}" if value else "set()"
        case types.Struct(members, names) as record:
            pairs = zip(names or (), members, strict=True)
            return f"{record}({', '.join(f'{name}={_literal(value.get(name), each)}' for name, each in pairs)})"
        case types.Enum() as enum:
            return f"{enum}.{enum.members[enum.labels.index(value)]}"
        case types.TEXT:
            return identifiers.string(value)
        case basic:
            spelled = arguments.spell(arguments.parse(json.dumps(value)), basic, "")
            if types.is_decimal(basic):
                return _exactly(Decimal(spelled), basic)
            return f"{basic}({spelled})" if types.plain(basic) in types.MOMENTS else spelled
