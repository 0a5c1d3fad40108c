"""The language's types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paracosm.grammar.program import Field, Parameter


class Type:
    pass


@dataclass(frozen=True)
class Basic(Type):
    name: str

    def __str__(self) -> str:
        return self.name


BOOL = Basic("bool")
INT = Basic("int")
MONEY = Basic("money")
DECIMAL = Basic("decimal")
DATE = Basic("date")
TIME = Basic("time")
DATETIME = Basic("datetime")
TEXT = Basic("text")
NEVER = Basic("nothing")  # The element of `[]`; it fits any type.
JSON = Basic("JSON")  # Results of different shapes, already rendered.
DECIMALS: dict[int, Type] = {6: DECIMAL} | {places: Basic(f"decimal[{places}]") for places in range(7, 13)}
# A number is held in units of its last place.
PLACES: dict[Type, int] = {INT: 0, MONEY: 2} | {type_: places for places, type_ in DECIMALS.items()}
MOMENTS = (DATE, TIME, DATETIME)


@dataclass(frozen=True)
class Formatted(Basic):
    """A date, time or datetime that JSON spells in an API's own way. Test for its kind with `plain`."""

    base: Type
    form: str
    drops_seconds: bool = False  # A datetime whose format has none, so that its values have none.


@dataclass(eq=False)
class Enum(Type):
    name: str
    members: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Entity(Type):
    """A table, and the type of its rows."""

    name: str
    service: str
    noun: str
    fields: list[Field] = field(default_factory=list)
    deletable: bool = False
    in_articles: bool = False  # Whether a new row may change what some article shows.

    @property
    def stored(self) -> list[Field]:
        return [each for each in self.fields if each.kind == "stored"]

    @property
    def keys(self) -> list[Field]:
        return [each for each in self.fields if each.key]

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Optional(Type):
    inner: Type

    def __str__(self) -> str:
        return "None" if self.inner == NEVER else f"{self.inner}?"


NONE = Optional(NEVER)


@dataclass(frozen=True)
class List(Type):
    element: Type

    def __str__(self) -> str:
        return f"list[{self.element}]"


@dataclass(frozen=True)
class Set(Type):
    element: Type

    def __str__(self) -> str:
        return f"set[{self.element}]"


@dataclass(frozen=True)
class Struct(Type):
    """A record, a dict literal or a projection; without names, a tuple."""

    members: tuple[Type, ...]
    names: tuple[str, ...] | None = None
    title: str = field(default="", compare=False)
    declared: tuple[Parameter, ...] = field(default=(), compare=False, repr=False)  # A record's fields, as written.

    @property
    def defaulted(self) -> list[str]:
        return [each.name for each in self.declared if each.default]

    def __str__(self) -> str:
        if self.names is None:
            return f"({', '.join(map(str, self.members))})"
        return self.title or f"{{{', '.join(self.names)}}}"


@dataclass(frozen=True)
class Dict(Type):
    """Pairs with computed keys. It can only be returned."""

    key: Type
    value: Type

    def __str__(self) -> str:
        return f"dict[{self.key}, {self.value}]"


Collection = List | Set
DURATION = Struct((INT,), ("seconds",), "duration")


def plain(type_: Type) -> Type:
    """Without its format."""
    return type_.base if isinstance(type_, Formatted) else type_


def is_decimal(type_: Type) -> bool:
    return PLACES.get(type_, 0) in DECIMALS


def number_in_words(type_: Type) -> str:
    places = {2: "two", 6: "six"}.get(PLACES[type_], PLACES[type_])
    return f"a number with at most {places} decimals" if places else "a whole number"


def drops_seconds(type_: Type) -> bool:
    return isinstance(type_, Formatted) and type_.drops_seconds


def optional(type_: Type) -> Type:
    return type_ if isinstance(type_, Optional) else Optional(type_)


def required(type_: Type) -> Type:
    return type_.inner if isinstance(type_, Optional) else type_


def innermost(type_: Type) -> Type:
    """`Person` for `Person`, `Person?` and `set[Person]`."""
    type_ = required(type_)
    return type_.element if isinstance(type_, Collection) else type_


def is_scalar(type_: Type) -> bool:
    return isinstance(type_, Basic | Enum | Entity) and type_ != JSON


def is_ordered(type_: Type) -> bool:
    return plain(type_) in (BOOL, *PLACES, *MOMENTS, TEXT, NEVER)


def parts(type_: Type) -> Iterator[Type]:
    """The type and all that it is made of."""
    yield type_
    match type_:
        case Optional(inner) | List(inner) | Set(inner):
            yield from parts(inner)
        case Struct(members):
            for member in members:
                yield from parts(member)
        case Dict(key, value):
            yield from parts(key)
            yield from parts(value)


def is_storable(type_: Type) -> bool:
    return not any(isinstance(part, Dict) or part == JSON for part in parts(type_))


def join(left: Type, right: Type) -> Type | None:
    """The narrowest type that holds both, if there is one."""
    if left == right or right == NEVER:
        return left
    if left == NEVER:
        return right
    if left in PLACES and right in PLACES:
        return max(left, right, key=PLACES.__getitem__)
    if plain(left) == plain(right):  # The first format that holds both.
        return next((each for each in (left, right) if each != plain(each) and not drops_seconds(each)), plain(left))
    if isinstance(left, Optional) or isinstance(right, Optional):
        inner = join(required(left), required(right))
        return inner and Optional(inner)
    if isinstance(left, Collection) and isinstance(right, Collection) and type(left) is type(right):
        element = join(left.element, right.element)
        return element and type(left)(element)
    if isinstance(left, Struct) and isinstance(right, Struct) and left.names == right.names:
        members = [member for pair in zip(left.members, right.members, strict=False) if (member := join(*pair))]
        if len(members) == len(left.members) == len(right.members):
            return Struct(tuple(members), left.names, left.title or right.title)
    return None


@lru_cache(maxsize=4096)
def noun(name: str) -> str:
    """`PaymentMethod` as it reads in a sentence."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", " ", name).lower()


def with_article(name: str) -> str:
    """It goes by spelling, which is right for most words."""
    takes_an = re.match(r"[aio]|e(?!u)|u(?!ni|[bcrst][aeiou])|hour|hon[eo]|heir", name, re.IGNORECASE)
    return f"{'an' if takes_an else 'a'} {name}"


def plural(noun: str) -> str:
    if noun.endswith("person"):
        return noun.removesuffix("person") + "people"
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if re.search(r"(s|x|z|ch|sh)$", noun) else "s")
