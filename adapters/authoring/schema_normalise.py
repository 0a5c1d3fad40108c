"""Reduces one level of a JSON Schema, with its references and combinations, to a single plain schema."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from paracosm.adapters.authoring.schema_dialects import is_type_name, standard_type
from paracosm.adapters.authoring.tool_specs import shown
from paracosm.grammar.diagnostics import ParacosmError

MAX_DEPTH = 30
MAX_STEPS = 200_000
_SHAPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("$ref", "description", "title", "format"), str),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "enum", "prefixItems"), list),
    "properties": dict,
    "required": (list, bool),
    "type": (str, list),
}
_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_IMPLIED = {"properties": "object", "items": "array", "prefixItems": "array"}


@dataclass
class Flat:
    keywords: dict[str, Any] = field(default_factory=dict)
    nullable: bool = False
    name: str = ""  # Of the definition that it came from.
    notes: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)  # In words, for its description.

    @property
    def kind(self) -> Any:
        if "type" in self.keywords:
            return self.keywords["type"]
        if self.keywords.get("enum"):
            return _KINDS[type(self.keywords["enum"][0])]
        return next((kind for keyword, kind in _IMPLIED.items() if keyword in self.keywords), None)

    @property
    def properties(self) -> dict[str, Any]:
        return self.keywords.get("properties") or {}

    @property
    def required(self) -> list[Any]:
        return self.keywords.get("required") or []

    def add(self, other: Flat) -> None:
        """Both must hold. Where they disagree, what is here already wins."""
        both: dict[str, Any] = {}
        if self.properties and other.properties:
            shared = self.properties.keys() & other.properties.keys()
            joined = {name: {"allOf": [self.properties[name], other.properties[name]]} for name in shared}
            both["properties"] = self.properties | other.properties | joined
        if self.required and other.required:
            both["required"] = self.required + other.required
        for keyword, value in other.keywords.items():
            if self.keywords.setdefault(keyword, value) != value and keyword not in (*both, "title"):
                self.notes.append(f"not kept: a second {keyword} {shown(value)}")
        self.keywords |= both
        self.nullable, self.name = self.nullable or other.nullable, self.name or other.name
        self.notes += other.notes


class Flattener:
    def __init__(self) -> None:
        self.root: Any = None
        self._steps = 0

    def flatten(self, schema: Any, place: str, depth: int = 0) -> Flat:
        self._steps += 1
        if depth > MAX_DEPTH:
            raise ParacosmError(f"{place}: schemas nest more than the limit of {MAX_DEPTH} deep")
        if self._steps > MAX_STEPS:
            raise ParacosmError(f"{place}: the schemas have more than the limit of {MAX_STEPS:,} parts")
        flat = _own(schema, place)
        if (reference := flat.keywords.pop("$ref", None)) is not None:
            if (target := self._target(reference)) is None:
                flat.notes.append(f"{shown(reference)} isn't in this schema, and nothing is fetched")
            else:
                flat.name = unquote(reference).rpartition("/")[2].strip("#")
                flat.add(self.flatten(target, place, depth + 1))
        for part in flat.keywords.pop("allOf", []):
            flat.add(self.flatten(part, place, depth + 1))
        for keyword in ("anyOf", "oneOf"):
            if parts := flat.keywords.pop(keyword, None):
                flat.add(_either([self.flatten(part, place, depth + 1) for part in parts]))
        return flat

    def _target(self, reference: str) -> Any:
        start, *steps = unquote(reference).split("/")
        found = self.root if start == "#" else None
        for step in steps:
            members = {str(at): item for at, item in enumerate(found)} if isinstance(found, list) else found
            found = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, dict) else None
        return found


def _own(schema: Any, place: str) -> Flat:
    if isinstance(schema, bool):
        return Flat() if schema else Flat({"not": {}})
    if isinstance(schema, str) and is_type_name(schema):
        schema = {"type": schema}
    if not isinstance(schema, dict):
        raise ParacosmError(f"{place}: a schema must be an object, not {shown(schema)}")
    keywords = {keyword: value for keyword, value in schema.items() if value is not None or keyword == "const"}
    for keyword, shape in _SHAPES.items():
        if keyword in keywords and not isinstance(keywords[keyword], shape):
            raise ParacosmError(f"{place}: `{keyword}` can't be {shown(keywords[keyword])}")
    if isinstance(keywords.get("type"), str):
        keywords = standard_type(keywords.pop("type")) | keywords
    flat = Flat(keywords, keywords.pop("nullable", None) is True)
    _gather_required(keywords)
    if "const" in keywords:
        keywords["enum"] = [keywords.pop("const")]
    if None in keywords.get("enum", []):
        flat.nullable, keywords["enum"] = True, [each for each in keywords["enum"] if each is not None]
        keywords |= {} if keywords["enum"] else {"type": "null"}
    if isinstance(keywords.get("type"), list):
        flat.add(_either([_own({"type": str(kind)}, place) for kind in keywords.pop("type")]))
    if isinstance(keywords.get("items"), list):
        keywords["prefixItems"] = keywords.pop("items")
    return flat


def _gather_required(keywords: dict[str, Any]) -> None:
    """Some dialects mark each member as required or optional, or misplace the list among the members."""
    keywords.pop("optional", None)
    if isinstance(keywords.get("required"), bool):
        del keywords["required"]
    members = keywords.get("properties", {})
    marked = [name for name, each in members.items() if isinstance(each, dict) and each.get("required") is True]
    if isinstance(members.get("required"), list):
        marked += members["required"]
        keywords["properties"] = {name: each for name, each in members.items() if name != "required"}
    if marked:
        keywords["required"] = keywords.get("required", []) + marked


def _either(alternatives: list[Flat]) -> Flat:
    real = [each for each in alternatives if each.kind != "null"]
    found = real[0] if len(real) == 1 else _nearest(real) if real else Flat({"type": "null"})
    found.nullable = any(each.nullable or each.kind == "null" for each in alternatives)
    return found


def _nearest(alternatives: list[Flat]) -> Flat:
    """One schema for several, none of which is null."""
    kinds, notes = [each.kind for each in alternatives], [note for each in alternatives for note in each.notes]
    if all(each.kind == "string" and "enum" in each.keywords for each in alternatives):
        members = [member for each in alternatives for member in each.keywords["enum"]]
        described = [each.keywords for each in alternatives if each.keywords.get("description")]
        notes += [f"not kept: {shown(each['description'])}, about {shown(each['enum'])}" for each in described]
        return Flat({"type": "string", "enum": members}, notes=notes)
    if all(each.properties for each in alternatives):
        choices: dict[str, list[Any]] = {}
        for name, schema in (pair for each in alternatives for pair in each.properties.items()):
            if schema not in choices.setdefault(name, []):
                choices[name].append(schema)
        properties = {name: {"anyOf": schemas} for name, schemas in choices.items()}
        required = [name for name in properties if all(name in each.required for each in alternatives)]
        notes.append(f"there are no unions, so this has the members of all {len(alternatives)} alternatives")
        return Flat({"type": "object", "properties": properties, "required": required}, notes=notes)
    if not any(kinds):
        return Flat(notes=[*notes, f"not enforced: one of {shown([each.keywords for each in alternatives])}"])
    free_text = (each for each in alternatives if each.kind == "string" and "enum" not in each.keywords)
    numbers = (each for each in alternatives if each.kind == "number")
    kept = next(free_text, None) or next(numbers, None) or alternatives[0]
    others = [each.keywords for each in alternatives if each.keywords != kept.keywords]
    if others:
        kept.notes.append(f"there are no unions, so this type also stands for {', and '.join(map(shown, others))}")
    return kept
