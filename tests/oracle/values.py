"""The oracle's values: rows are their numbers, sets are sorted lists, records are tuples and dicts are dicts."""

import datetime
import json
import re
from decimal import Decimal

from paracosm.grammar import types
from paracosm.grammar.types import BOOL, DATE, DATETIME, JSON, MONEY, TIME

EPOCH = datetime.date(1970, 1, 1)
START = datetime.datetime(1970, 1, 1)
UNITS = {DATE: "days", TIME: "minutes", DATETIME: "seconds"}
COUNTS = {"epoch seconds": 1, "epoch milliseconds": 1000}


def strftime(value, type_, form):
    moment = START + datetime.timedelta(**{UNITS[types.plain(type_)]: value})

    def code(match):
        """Not every system pads a year, or knows `%-d`."""
        text = moment.strftime(match[0].replace("-", ""))
        return text.zfill(4) if match[0] == "%Y" else str(int(text)) if "-" in match[0] else text

    return re.sub("%-?.", code, form)


def strptime(text, type_, form):
    """Python's own takes other spaces, other digits and fewer of them."""
    shapes = {"%Y": "[0-9]{4}", **dict.fromkeys(["%B", "%b", "%A", "%a", "%p"], "[A-Za-z]+")}
    shape = "".join(
        shapes.get(each, "[0-9]{1,2}" if "-" in each else "[0-9]{2}") if each[0] == "%" else re.escape(each)
        for each in re.findall("%-?.|.", form)
    )
    if not re.fullmatch(shape, text):
        return None
    try:
        moment = datetime.datetime.strptime(text, form.replace("%-", "%"))
    except ValueError:
        return None
    moment = moment.replace(1970) if types.plain(type_) == TIME else moment
    value, rest = divmod(moment - START, datetime.timedelta(**{UNITS[types.plain(type_)]: 1}))
    return None if rest else value


def form_of(type_):
    return getattr(type_, "form", "%Y-%m-%dT%H:%M:%S")


def read(value, type_, find):
    """From JSON. `find(entity, keys)` gives a row."""
    match type_:
        case types.Optional(inner):
            return None if value is None else read(value, inner, find)
        case types.List(element):
            return [read(item, element, find) for item in value]
        case types.Set(element):
            return sorted({read(item, element, find) for item in value})
        case types.Struct(members, names):
            return tuple(read(value.get(name), member, find) for name, member in zip(names, members, strict=True))
        case types.Entity(keys=keys):
            parts = [value] if len(keys) == 1 else value
            return find(type_, [read(part, key.type, find) for part, key in zip(parts, keys, strict=True)])
        case types.Enum(labels=labels):
            return labels.index(value)
        case types.Formatted() | types.DATETIME:
            form = form_of(type_)
            return value // COUNTS[form] if form in COUNTS else strptime(value, type_, form)
    if types.is_decimal(type_):
        return int(Decimal(str(value)) * 10 ** types.PLACES[type_])
    if type_ == MONEY:
        return int(Decimal(str(value)) * 100)
    if type_ == DATE:
        return (datetime.date.fromisoformat(value) - EPOCH).days
    if type_ == TIME:
        return 60 * int(value[:2]) + int(value[3:5])
    return value


def plain(value, type_, keys_of):
    """As JSON values, with money as Decimal. `keys_of(entity, row)` gives pairs of a value and its type."""
    match type_:
        case types.Optional(inner):
            return None if value is None else plain(value, inner, keys_of)
        case types.List(element) | types.Set(element):
            return [plain(item, element, keys_of) for item in value]
        case types.Dict(key, item):
            spell = (lambda k: json.dumps(bool(k))) if key == BOOL else (lambda k: words(k, key, keys_of))
            if types.plain(key) in UNITS:
                return {str(plain(k, key, keys_of)): plain(v, item, keys_of) for k, v in value.items()}
            return {spell(k): plain(v, item, keys_of) for k, v in value.items()}
        case types.Struct(members, names):
            items = [plain(*pair, keys_of) for pair in zip(value, members, strict=True)]
            return items if names is None else dict(zip(names, items, strict=True))
        case types.Entity():
            keys = [plain(*pair, keys_of) for pair in keys_of(type_, value)]
            return keys[0] if len(keys) == 1 else keys or value
        case types.Enum():
            return type_.labels[value]
        case types.Formatted() | types.DATETIME:
            form = form_of(type_)
            return value * COUNTS[form] if form in COUNTS else strftime(value, type_, form)
    if types.is_decimal(type_):
        return json.loads(words(value, type_, keys_of), parse_float=Decimal)
    if type_ == MONEY:
        return Decimal(value).scaleb(-2)
    if type_ in (DATE, TIME):
        return words(value, type_, keys_of)
    return bool(value) if type_ == BOOL else value


def words(value, type_, keys_of):
    """As it reads in a string."""
    match type_:
        case types.Optional(inner):
            return "None" if value is None else words(value, inner, keys_of)
        case types.List(element) | types.Set(element):
            items = [words(item, element, keys_of) for item in value]
            return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
        case types.Struct(members):
            return ", ".join(words(*pair, keys_of) for pair in zip(value, members, strict=True))
        case types.Entity():
            return " / ".join(words(*pair, keys_of) for pair in keys_of(type_, value))
        case types.Formatted(base=base):
            return words(value, base, keys_of)
    if type_ == DATETIME:
        return str(START + datetime.timedelta(seconds=value))
    if types.is_decimal(type_):
        return f"{Decimal(value).scaleb(-types.PLACES[type_]).normalize():f}"
    if type_ == DATE:
        return (EPOCH + datetime.timedelta(value)).isoformat()
    if type_ == TIME:
        return f"{value // 60:02}:{value % 60:02}"
    assert type_ != JSON and not isinstance(type_, types.Dict)
    return str(plain(value, type_, keys_of))


def rows_in(value, type_):
    """Pairs of an entity and a row."""
    match type_:
        case types.Optional(inner) if value is not None:
            yield from rows_in(value, inner)
        case types.List(element) | types.Set(element):
            for item in value:
                yield from rows_in(item, element)
        case types.Struct(members):
            for pair in zip(value, members, strict=True):
                yield from rows_in(*pair)
        case types.Entity():
            yield type_, value
