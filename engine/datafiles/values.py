"""Values of any type, from what a file holds to what a universe stores: references, lists and records."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, repeat
from typing import Any

from paracosm.engine.datafiles.column_matching import Names
from paracosm.engine.datafiles.decoding import parse_json
from paracosm.engine.datafiles.errors import BadValue, shown
from paracosm.engine.datafiles.scalars import Convert, Scalars
from paracosm.engine.tools.arguments import encode
from paracosm.grammar import time_formats, types
from paracosm.grammar.diagnostics import did_you_mean
from paracosm.grammar.types import BOOL, INT, MONEY, TEXT, Entity, Type

_AS_JSON: dict[Type, Callable[[Any], str]] = {
    BOOL: lambda truth: "true" if truth else "false",
    INT: str,
    MONEY: lambda cents: f"{'-' * (cents < 0)}{abs(cents) // 100}.{abs(cents) % 100:02}",
}
_SUGGESTIONS = 2_000  # How many keys are compared with a wrong one.


@dataclass
class Index:
    """An entity's rows by key. While some keys can't be read, a key that isn't found may be one of them."""

    file: str
    rows: dict[Any, int]
    complete: bool


def written_type(type_: Type) -> Type:
    """The type that stands for this one in a file: for a row, that of its key."""
    type_ = types.required(type_)
    if not isinstance(type_, Entity):
        return type_
    kinds = tuple(key.type for key in type_.keys) or (INT,)
    return written_type(kinds[0]) if len(kinds) == 1 else types.Struct(kinds)


def is_written_as_text(type_: Type) -> bool:
    written = written_type(type_)
    return written == TEXT or isinstance(written, types.Enum)


class Values:
    def __init__(self, scalars: Scalars, index: Callable[[Entity], Index]) -> None:
        self.scalars, self.index = scalars, index

    def stored(self, type_: Type) -> Convert:
        """For a value that is present."""
        if isinstance(type_, Entity):
            return self._row(type_)
        return self.scalars.converter(type_) if types.is_scalar(type_) else self._json(type_)

    def _json(self, type_: Type) -> Callable[[Any], str]:
        match type_:
            case types.Optional(inner):
                present = self._json(inner)
                return lambda value: "null" if value is None else present(value)
            case types.List(element) | types.Set(element):
                item = self._json(element)
                fix = 'write a JSON list, such as ["a", "b"] or [1, 2]'
                return lambda value: f"[{','.join(_each(repeat(item), _unwrapped(value, list, fix)))}]"
            case types.Struct(members, None):
                parts = [self._json(member) for member in members]
                return lambda value: f"[{','.join(_tuple(parts, value, f'a JSON list of {type_}'))}]"
            case types.Struct():
                return self._record(type_)
        convert, spell = self.stored(type_), str if isinstance(type_, Entity) else _AS_JSON.get(type_, encode)
        if types.is_decimal(type_):
            return lambda value: f"{Decimal(convert(value)).scaleb(-types.PLACES[type_]):f}"
        if types.plain(type_) in types.MOMENTS:
            return lambda value: encode(time_formats.render(convert(value), type_))
        return lambda value: spell(convert(value))

    def _record(self, record: types.Struct) -> Callable[[Any], str]:
        kinds = dict(zip(record.names or (), record.members, strict=True))
        members, names = {name: self._json(kind) for name, kind in kinds.items()}, Names(kinds)
        fix = f"write a JSON object with {', '.join(kinds)}"

        def convert(value: Any) -> str:
            given = {}
            for written, item in _unwrapped(value, dict, fix).items():
                if (name := names.find(written)) is None:
                    raise BadValue(f"has {shown(written)}, but {record} hasn't; {did_you_mean(written, kinds, fix)}")
                if name in given:
                    raise BadValue(f"names `{name}` twice; remove one")
                given[name] = item
            parts = []
            for name, kind in kinds.items():
                if (item := given.get(name)) is None and not isinstance(kind, types.Optional):
                    if not isinstance(kind, types.Collection):
                        raise BadValue(f"lacks `{name}`; {fix}")
                    item = []
                try:
                    parts.append(f"{encode(name)}:{members[name](item)}")
                except BadValue as error:
                    error.path = f".{name}{error.path}"
                    raise error.about(item) from None
            return f"{{{','.join(parts)}}}"

        return convert

    def _row(self, entity: Entity) -> Convert:
        index, names = self.index(entity), ", ".join(key.name for key in entity.keys)
        parts = [self.stored(key.type) for key in entity.keys] or [self.stored(INT)]

        def several(value: Any) -> Any:
            return tuple(_tuple(parts, value, f"the keys of the {entity.noun} as a JSON list: [{names}]"))

        key_of = parts[0] if len(parts) == 1 else several
        is_text = [key.type for key in entity.keys] == [TEXT]

        def convert(value: Any) -> int:
            key = key_of(value)
            if row := index.rows.get(key) or (is_text and _row_respelled(key, index)):
                return row
            if not index.complete:
                raise BadValue
            fix = (is_text and _near_key(key, index)) or "add that row, or correct this value"
            raise BadValue(f"is not the {names or 'number'} of any {entity.noun} in {index.file}; {fix}")

        return convert


def _row_respelled(key: str, index: Index) -> int | None:
    """pandas saves 7 as 7.0 if its column has a gap."""
    key = key.strip()
    whole = key.removesuffix(".0")
    spellings = (*(unicodedata.normalize(form, key) for form in ("NFC", "NFD")), whole if whole.isdigit() else key)
    return next(filter(None, map(index.rows.get, (key, *spellings))), None)


def _near_key(key: str, index: Index) -> str:
    if key.isdigit():
        for known in index.rows:
            if known.lstrip("0") == key.lstrip("0"):
                return (
                    f"it has {shown(known)}, so leading zeros were lost: format both columns as text and restore them"
                )
    return did_you_mean(key, (known for known in islice(index.rows, _SUGGESTIONS) if len(known) <= 100))


def _unwrapped(value: Any, kind: type, fix: str) -> Any:
    """A list or an object, which may come as JSON text."""
    if isinstance(value, str):
        value = parse_json(value, fix)
    if not isinstance(value, kind):
        raise BadValue(f"is not {'a list' if kind is list else 'an object'}; {fix}")
    return value


def _tuple(parts: Sequence[Convert], value: Any, wanted: str) -> list[Any]:
    items = _unwrapped(value, list, f"write {wanted}")
    if len(items) != len(parts):
        raise BadValue(f"doesn't have {len(parts)} items; write {wanted}")
    return _each(parts, items)


def _each(converters: Any, items: list[Any]) -> list[Any]:
    found: list[Any] = []
    try:
        for convert, item in zip(converters, items, strict=False):
            found.append(convert(item))
    except BadValue as error:
        error.path = f"[{len(found)}]{error.path}"
        raise error.about(items[len(found)]) from None
    return found
