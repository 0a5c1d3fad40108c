"""Checks what an agent sent. It is respelled as the machine reads it, or refused in words that help."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from paracosm.engine.compiler.json_writer import quoted
from paracosm.engine.limits import MAX_ARGUMENT_BYTES, MAX_ARGUMENT_NESTING, MAX_ERROR_LENGTH
from paracosm.engine.tools import moments
from paracosm.engine.tools.coercion import coerce_members, decoded, key_type
from paracosm.grammar import time_formats, types
from paracosm.grammar.diagnostics import did_you_mean
from paracosm.grammar.program import Tool
from paracosm.grammar.types import BOOL, DATE, PLACES, TEXT, TIME, Entity, Type

_WANTED: dict[Type, str] = {
    BOOL: "true or false",
    **{each: types.number_in_words(each) for each in PLACES},
    TEXT: "a string",
    DATE: 'a date such as "2031-04-02"',
    TIME: 'a time such as "09:30"',
}
_WRAPPED = re.compile(r'\s*("|null)')
_TOO_DEEP = f"The arguments nest more than {MAX_ARGUMENT_NESTING} deep."
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
parse_exactly = json.JSONDecoder(parse_float=Decimal).decode


class BadCall(Exception):
    def __str__(self) -> str:
        return str(self.args[0])[:MAX_ERROR_LENGTH].encode(errors="replace").decode()


def brief(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return "an object" if isinstance(value, dict) else "a list"
    if not isinstance(value, str | bool | Decimal | None):
        return f"a Python {type(value).__name__}"
    text = str(value) if isinstance(value, Decimal) else json.dumps(value[:60] if isinstance(value, str) else value)
    return text if len(text) <= 40 else text[:40] + "…"


def parse(arguments: Any) -> Any:
    """Plain JSON values, with every number an exact Decimal."""
    try:
        text = arguments.decode() if isinstance(arguments, bytes) else arguments
        text = text if isinstance(text, str) else encode({} if text is None else text)
        if len(text) > MAX_ARGUMENT_BYTES or len(text.encode(errors="replace")) > MAX_ARGUMENT_BYTES:
            raise BadCall(f"The arguments are longer than the limit of {MAX_ARGUMENT_BYTES:,} bytes.")
        value = json.loads(text.strip() or "{}", parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal)
    except RecursionError:
        raise BadCall(_TOO_DEEP) from None
    except (TypeError, ValueError, ArithmeticError) as error:
        raise BadCall(f"The arguments are not valid JSON: {error}. Send one JSON object.") from None
    return _shallow(value)


def unwrap(arguments: Any) -> Any:
    """A call's arguments, if a client has encoded their JSON text again, or has sent null for none."""
    with suppress(ValueError):
        while isinstance(arguments, str) and len(arguments) <= MAX_ARGUMENT_BYTES and _WRAPPED.match(arguments):
            arguments = json.loads(arguments)
    return arguments


def decode(value: Any) -> Any:
    """For a parsed value that may be JSON text. What it holds has the same limit on nesting."""
    return _shallow(decoded(value))


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_ARGUMENT_NESTING):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, list | dict)]
        if not (level := [item for items in nested for item in items]):
            return value
    raise BadCall(_TOO_DEEP)


def require_members(value: Any, name: str, known: Collection[str], needed: Collection[str]) -> None:
    listed = f"it takes {', '.join(known) or 'no arguments'}."
    if not isinstance(value, dict):
        raise BadCall(f"{name} needs a JSON object, not {brief(value)}; {listed}")
    for member in value:
        if member not in known:
            raise BadCall(f"{name} takes no {brief(member)}; {did_you_mean(member, known, listed)}")
    if missing := [member for member in needed if member not in value]:
        raise BadCall(f"{name} also needs {', '.join(missing)}.")


def respell(tool: Tool, arguments: Any) -> str:
    members = {parameter.name: parameter.type for parameter in tool.parameters}
    defaults = [parameter.name for parameter in tool.parameters if parameter.default]
    return _object(coerce_members(parse(unwrap(arguments)), members, defaults), members, tool.name, "", defaults)


def _object(value: Any, members: Mapping[str, Type], name: str, path: str, defaults: Collection[str] = ()) -> str:
    needed = [each for each, type_ in members.items() if each not in defaults and not isinstance(type_, types.Optional)]
    require_members(value, name, members, needed)
    return (
        "{"
        + ",".join(f"{quoted(each)}:{spell(item, members[each], path + each)}" for each, item in value.items())
        + "}"
    )


def spell(value: Any, type_: Type, path: str) -> str:
    """The JSON text of a parsed value, if it has this type."""
    wanted = _WANTED.get(type_, "a list")
    match type_:
        case types.Optional(inner):
            return "null" if value is None else spell(value, inner, path)
        case types.List(element) | types.Set(element) if isinstance(value, list):
            return "[" + ",".join(spell(item, element, f"{path}[{at}]") for at, item in enumerate(value)) + "]"
        case types.Struct(members, None):
            wanted = f"a list of {len(members)} values"
            if isinstance(value, list) and len(value) == len(members):
                return "[" + ",".join(spell(*pair, path) for pair in zip(value, members, strict=True)) + "]"
        case types.Struct(members, names):
            return _object(
                value, dict(zip(names or (), members, strict=True)), f"`{path}`", f"{path}.", type_.defaulted
            )
        case Entity():
            return spell(value, key_type(type_), path)
        case types.Enum(labels=labels):
            wanted = f"one of {', '.join(map(quoted, labels))}"
            if isinstance(value, str) and value in labels:
                return quoted(value)
        case types.Formatted() | types.DATETIME:
            wanted = moments.wanted(type_)
            try:
                if (moment := moments.read(value, type_)) is not None:
                    return encode(time_formats.render(moment, type_))
            except moments.Unfit as error:
                raise BadCall(f"`{path}` can't be {brief(value)}; {error}: it must be {wanted}.") from None
        case _ if spelled := _scalar(value, type_, path):
            return spelled
    raise BadCall(f"`{path}` can't be {brief(value)}; it must be {wanted}.")


def is_float_noise(value: Decimal, rounded: Decimal) -> bool:
    """As in 0.30000000000000004: nobody means so many digits so near a round number."""
    places = -int(rounded.as_tuple().exponent)
    return len(value.as_tuple().digits) >= 12 and abs(value - rounded) < Decimal("1e-6" if places <= 2 else "1e-10")


def rounded_to(value: Any, type_: Type) -> Any:
    """A backend's reply, whose floats may have more places than a decimal keeps."""
    match types.required(type_):
        case types.List(element) | types.Set(element) if isinstance(value, list):
            return [rounded_to(item, element) for item in value]
        case types.Struct(members, names) if isinstance(value, dict):
            kinds = dict(zip(names or (), members, strict=False))
            return {name: rounded_to(item, kinds.get(name, TEXT)) for name, item in value.items()}
        case kind if types.is_decimal(kind) and isinstance(value, Decimal) and value.adjusted() < 14:
            return value.quantize(Decimal(1).scaleb(-PLACES[kind]), ROUND_HALF_UP) if value.is_finite() else value
    return value


def _scalar(value: Any, type_: Type, path: str) -> str | None:
    if type_ == BOOL and isinstance(value, bool):
        return json.dumps(value)
    if type_ in PLACES and isinstance(value, Decimal) and value.is_finite():
        places = PLACES[type_]
        if value and (value.adjusted() > 19 or abs(value).scaleb(places) >= 2**63):
            if types.is_decimal(type_):
                raise BadCall(f"`{path}` is too large: it must be within ±{2**63 // 10**places:,}.")
            raise BadCall(f"`{path}` is too large: numbers have 64 bits.")
        rounded = round(value, places) if value else Decimal(0)
        is_rounded = types.is_decimal(type_) and is_float_noise(value, rounded)
        return f"{rounded:f}" if rounded == value or is_rounded else None
    if not isinstance(value, str):
        return None
    if type_ == TEXT:
        if re.search("[\ud800-\udfff]", value):
            raise BadCall(f"`{path}` holds half of a surrogate pair, which is not Unicode text.")
        return quoted(value)
    if type_ == TIME and (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?", value)):
        return f'"{clock[1]:0>2}:{clock[2]}"'
    if type_ == DATE and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        try:
            return f'"{datetime.date.fromisoformat(value)}"'
        except ValueError:
            raise BadCall(f"`{path}` can't be {brief(value)}; there is no such day.") from None
    return None
