"""Pydantic models of a world's rows."""

from __future__ import annotations

import datetime
import keyword
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from paracosm.engine.tools import moments
from paracosm.grammar import time_formats, types
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Entity, Type

_BASIC: dict[Type, Any] = {BOOL: bool, INT: int, MONEY: Decimal, TEXT: str, DATE: datetime.date, TIME: datetime.time}
_BASIC |= dict.fromkeys(types.DECIMALS.values(), Decimal) | {types.DATETIME: datetime.datetime}
_CONFIG = ConfigDict(frozen=True, extra="forbid", protected_namespaces=(), populate_by_name=True)


def model_of(entity: Entity) -> type[BaseModel]:
    return _model(entity.name, ((field.name, field.type) for field in entity.stored))


def _model(title: str, members: Iterable[tuple[str, Type]]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, type_ in members:
        taken = keyword.iskeyword(name) or hasattr(BaseModel, name) or name.startswith("_")
        fields[f"{name.lstrip('_')}_" if taken else name] = (_annotation(type_), Field(alias=name))
    return create_model(title, __config__=_CONFIG, **fields)


def _moment(type_: Type, written: Any) -> Any:
    value = moments.read(Decimal(written) if type(written) is int else written, type_)
    return written if value is None else time_formats.render(value, types.plain(type_))


def _annotation(type_: Type) -> Any:
    """A row is its key, or its number where it has none."""
    generic: Any
    arguments: tuple[Any, ...]
    match type_:
        case types.Optional(inner):
            return _annotation(inner) | None
        case types.List(element) | types.Set(element):
            generic, arguments = list, (_annotation(element),)
        case types.Struct(members, names):
            return _model(type_.title, zip(names or (), members, strict=True))
        case types.Enum(labels=labels):
            generic, arguments = Literal, tuple(labels)
        case Entity(keys=keys) if len(keys) > 1:
            generic, arguments = tuple, tuple(_annotation(key.type) for key in keys)
        case Entity(keys=keys):
            return _annotation(keys[0].type) if keys else int
        case types.Formatted(base=base):
            generic, arguments = Annotated, (_BASIC[base], BeforeValidator(partial(_moment, type_)))
        case _:
            return _BASIC[type_]
    return generic[arguments]
