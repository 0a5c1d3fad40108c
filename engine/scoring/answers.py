"""Compares an agent's answer with the right one, whatever its case, spacing, order and number format."""

from __future__ import annotations

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

from paracosm.engine.characters import PLAIN
from paracosm.engine.tools.arguments import BadCall, parse
from paracosm.grammar import types
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TIME, Entity, Type

NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NONE = ("none", "there is none", "there are none", "nobody", "no one", "nothing")
_NUMBER = re.compile(r"(-?)[$€£]? ?(-?)([0-9]{1,3}(?:[, _][0-9]{3})+|[0-9]*)(\.[0-9]+)? ?[$€£]?")
_CURRENCY = re.compile(r"^(usd|eur|gbp) ?| ?(usd|eur|gbp|dollars?|euros?|pounds?)$")
_DATE_SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%B %d %Y", "%d %B %Y", "%b %d %Y", "%d %b %Y")
_TIME_SPELLINGS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p")
_DATE_FILLER = re.compile(r"(?<=[0-9])(st|nd|rd|th)\b|,|\bof |^(mon|tues|wednes|thurs|fri|satur|sun)day,? ")
_KEY_SEPARATORS = (" / ", ", ", " and ", "/", ",", " ")
_ITEM_SEPARATOR = re.compile(r"([,;\n](?: ?and )?| and )")
# Models often write typographic hyphens and apostrophes, even inside ids and dates.


def fold(value: Any) -> str:
    if isinstance(value, list):
        return " / ".join(map(fold, value))
    text = unicodedata.normalize("NFKC", str(value)).casefold().translate(PLAIN)
    return " ".join(text.split()).removesuffix(".").strip("\"'`* ").removesuffix(".")


def is_right(given: Any, right: Any, type_: Type) -> bool:
    """Both are parsed JSON with exact numbers. A `given` of None is no answer, which is never right."""
    if given is None:
        return False
    if right is None or right == []:
        return given == [] or fold(given) in (*_NONE, "[]")
    element = types.innermost(type_)
    if not isinstance(types.required(type_), types.Collection):
        return _canonical(right, element) in _meanings(given, element)
    gather: Any = set if isinstance(types.required(type_), types.Set) else Counter
    wanted = gather(_canonical(item, element) for item in right)
    return any(
        gather(next((each for each in _meanings(item, element) if each in wanted), None) for item in items) == wanted
        for items in _readings(given)
    )


def f1(given: Any, right: Any, type_: Type) -> float:
    """Only a list or set earns part of the reward. Otherwise naming every candidate would pay better than a guess."""
    if is_right(given, right, type_):
        return 1.0
    if given is None or not right or not isinstance(types.required(type_), types.Collection):
        return 0.0
    element = types.innermost(type_)
    wanted = Counter(_canonical(item, element) for item in right)

    def meaning(item: Any) -> Hashable:
        return next((each for each in _meanings(item, element) if each in wanted), _canonical(item, element))

    if isinstance(parsed := _as_json(given), str):
        # Commas may also part a key's members, a date's or a number's.
        longest = max(len(_ITEM_SEPARATOR.findall(fold(item))) for item in right) + len(_leaves(element)) + 3
        found = Counter(_items(parsed, cache(meaning), wanted, longest))
    else:
        found = Counter(map(meaning, parsed if isinstance(parsed, list) else [parsed]))
    if isinstance(types.required(type_), types.Set):
        found, wanted = Counter(set(found)), Counter(set(wanted))
    return 2 * (found & wanted).total() / (found.total() + wanted.total())


def _items(text: str, meaning: Callable[[str], Hashable], wanted: Counter[Hashable], most: int) -> Iterator[Hashable]:
    """Split at every separator, except within a right item of up to `most` pieces, so that no guess is free."""
    parts, at = _ITEM_SEPARATOR.split(text), 0
    while at < len(parts):
        end = at + 1
        if parts[at].strip():
            ends = reversed(range(at + 3, min(at + 2 * most, len(parts) + 1), 2))
            end = next((each for each in ends if meaning("".join(parts[at:each])) in wanted), end)
            yield meaning("".join(parts[at:end]))
        at = end + 1


def _as_json(given: Any) -> Any:
    """A list or object that was sent inside a string."""
    if isinstance(given, str):
        with suppress(BadCall):
            return parsed if isinstance(parsed := parse(given), list | dict) else given
    return given


def _readings(given: Any) -> Iterator[list[Any]]:
    """The lists that an answer may stand for."""
    yield [given]
    if isinstance(parsed := _as_json(given), list):
        yield parsed
    if isinstance(given, str):
        for separator in (r"[;\n]", r"[,;\n]", r"[,;\n](?: ?and )?| and ", r"(?:, |[;\n])(?: ?and )?| and "):
            yield [item for item in re.split(separator, given) if item.strip()]
        if len(bullets := re.split(r"(?m)^ *(?:[-*\u2022]|[0-9]+[.)]) +", given.strip())) > 1 and not bullets[0]:
            yield bullets[1:]
        if bracketed := re.fullmatch(r"\s*\[(.+)\]\s*", given, re.DOTALL):
            yield bracketed[1].split(",")


def _leaves(type_: Type) -> list[Type]:
    """The types of the plain values that make up a key, which may itself hold rows."""
    return [leaf for key in type_.keys for leaf in _leaves(key.type)] if isinstance(type_, Entity) else [type_]


def _flat(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _flat(item)] if isinstance(value, list) else [value]


def _meanings(given: Any, type_: Type) -> Iterator[Hashable]:
    """What one item may stand for. A row may have its noun before it, as it has in a prompt, and its key's name."""
    yield _canonical(given, type_)
    if not isinstance(type_, Entity):
        return
    parsed, bare = _as_json(given), fold(given).removeprefix("the ").removeprefix(f"{type_.noun} ")
    yield _canonical(bare.removeprefix(f"{types.plural(type_.noun)} "), type_)
    if len(type_.keys) == 1:
        yield _canonical(bare.removeprefix(f"{types.noun(type_.keys[0].name)} "), type_)
    if isinstance(parsed, dict):
        parsed = [parsed[key.name] for key in type_.keys] if parsed.keys() == {k.name for k in type_.keys} else given
    yield _canonical(parsed, type_)
    yield _canonical(bare, type_)
    if (count := len(_leaves(type_))) > 1:
        for text in (fold(given), bare):
            yield from (_canonical(text.rsplit(separator, count - 1), type_) for separator in _KEY_SEPARATORS)


def _canonical(value: Any, type_: Type) -> Hashable:
    """What can't be read as the type stays as text, and so equals nothing that is right."""
    if isinstance(type_, Entity):
        parts, leaves = _flat(value), _leaves(type_)
        return tuple(map(_canonical, parts, leaves)) if len(parts) == len(leaves) else fold(value)
    text = fold(value)
    if type_ in (INT, MONEY):
        if isinstance(value, Decimal) and value.is_finite():
            return value
        text = _CURRENCY.sub("", text, count=1) if type_ == MONEY else text
        if text in NUMBER_WORDS:
            return Decimal(NUMBER_WORDS.index(text))
        if (number := _NUMBER.fullmatch(text)) and (number[3] or number[4]) and not (number[1] and number[2]):
            return Decimal((number[1] or number[2]) + re.sub(r"\D", "", number[3]) + (number[4] or ""))
    elif type_ == BOOL:
        return {"yes": "true", "no": "false"}.get(text, text)
    elif isinstance(type_, types.Enum):
        labels = [fold(label) for label in type_.labels]
        return text if text in labels else dict(zip(map(fold, type_.members), labels, strict=True)).get(text, text)
    elif type_ in (DATE, TIME):
        plain = _DATE_FILLER.sub("", text) if type_ == DATE else re.sub(r"([ap])\.m", r"\1m", text)
        for spelling in _DATE_SPELLINGS if type_ == DATE else _TIME_SPELLINGS:
            with suppress(ValueError):
                return datetime.datetime.strptime(plain, spelling)
    return text
