"""Undoes what clients and servers' parsers do to a value's type, wherever only one value can be meant."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from paracosm.engine.tools.folding import fold_invisible
from paracosm.grammar import types
from paracosm.grammar.types import TEXT, Entity, Type

# A chat template that prints a value gives Python's words, and the model learns them.
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def decoded(value: Any) -> Any:
    """What a string is the JSON text of, however often it was encoded. Any other value is left alone."""
    while isinstance(value, str):
        if value in _PYTHON_WORDS:
            return _PYTHON_WORDS[value]
        try:
            value = json.loads(value, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal)
        except (ValueError, ArithmeticError, RecursionError):
            break
    return value


def key_type(entity: Entity) -> Type:
    return entity.keys[0].type if len(entity.keys) == 1 else types.Struct(tuple(key.type for key in entity.keys))


def coerce_members(value: Any, members: Mapping[str, Type], defaults: Collection[str] = ()) -> Any:
    """Null for a member that has a default leaves it out, unless None is one of its values."""
    if not isinstance(value := decoded(value), dict):
        return value
    found = {name: coerce(item, members[name]) if name in members else item for name, item in value.items()}
    unset = {name for name in defaults if not isinstance(members[name], types.Optional)}
    return {name: item for name, item in found.items() if item is not None or name not in unset}


def coerce(value: Any, type_: Type) -> Any:
    """A parsed value, as this type if it can be only one thing. Otherwise it is left for `spell` to refuse."""
    match type_:
        case types.Optional(inner):
            return coerce(value, inner)
        case Entity():
            return coerce(value, key_type(type_))
        case types.Enum(labels=labels):
            return _label(value, labels)
        case types.Struct(members, names) if names is not None:
            return coerce_members(value, dict(zip(names, members, strict=True)), type_.defaulted)
        case _ if type_ == TEXT:
            return _digits(value)  # Any string may be meant as it stands, even "null".
    value = decoded(value)
    match type_:
        case types.List(element) | types.Set(element) if isinstance(value, list):
            return [coerce(item, element) for item in value]
        case types.Struct(members, None) if isinstance(value, list) and len(value) == len(members):
            return list(map(coerce, value, members))
        case _ if types.plain(type_) in types.MOMENTS and isinstance(value, str):
            return fold_invisible(value)
    return value


def _digits(value: Any) -> Any:
    """A fraction isn't taken for a text, since a parser makes 12.5 of both "12.5" and "12.50"."""
    return str(value) if isinstance(value, Decimal) and value.as_tuple().exponent == 0 else value


def _label(value: Any, labels: list[str]) -> Any:
    if value is None or value in labels:
        return value
    plain = decoded(value)
    texts = {fold_invisible(each) for each in (value, plain) if isinstance(each, str)}
    meant = [label for label in labels if fold_invisible(label) in texts]
    if not meant and isinstance(plain, bool | Decimal):
        meant = [label for label in labels if type(each := decoded(label)) is type(plain) and each == plain]
    return meant[0] if len(meant) == 1 else plain
