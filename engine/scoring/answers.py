"""Compares an agent's answer with the right one, whatever its case, spacing and number format.

An answer is read as one value first, and compared afterwards, so no answer is right for two different values.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from paracosm.engine.scoring import normalisation, scalars
from paracosm.engine.scoring.normalisation import fold as fold
from paracosm.engine.scoring.normalisation import index_of, layers, loose
from paracosm.engine.tools.arguments import BadCall, parse
from paracosm.grammar import types
from paracosm.grammar.program import Field
from paracosm.grammar.types import PLACES, TEXT, Entity, Struct, Type

if TYPE_CHECKING:
    from paracosm.engine.scoring.known_texts import KnownTexts
    from paracosm.engine.scoring.ranked_answers import Order

_NONE = ("none", "there is none", "there are none", "nobody", "no one", "nothing", "[]", "{}")
_KEY_SEPARATORS = (" / ", ", ", " and ", "/", ",", " ")
_SEPARATOR = re.compile(r"([,;\n\uff0c\uff1b\u3001](?: ?(?:and|&) )?| and | & )")
_THOUSANDS = re.compile(
    r"(?<![0-9,.])(?:[1-9][0-9]?(?:,[0-9]{3})+(?![0-9]|,[0-9])|[1-9][0-9]{2}(?:,[0-9]{3})+(?=\.[0-9]))"
)
_SPACED_THOUSANDS = re.compile(r"(?<![0-9,.])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9]|,[0-9])")
_BULLET = re.compile(r"(?m)^ *(?:[-*+\u2022]|[0-9]+[.)]) +")
_BRACKETED = re.compile(r"(?:\[([^\[\]]+)\]|\\?\{([^{}]+?)\\?\}|\(([^()]+)\))\.?")
_MOST_PIECES = 1000  # A text of more pieces than this, beyond the right answer's, is split at every separator.


@dataclass(frozen=True)
class Unreadable:
    """What is no known value. It equals nothing that is right."""

    text: str


def is_right(
    given: Any, right: Any, type_: Type, known: KnownTexts | None = None, orders: Sequence[Order | None] = ()
) -> bool:
    """Both are parsed JSON with exact numbers. A `given` of None is no answer, which is never right.

    `orders` has one for each fact that is a ranking. Any other list may come in any order.
    """
    if given is None:
        return False
    if isinstance(type_, Struct):
        readers = [_Reader(*pair, known) for pair in zip(right, type_.members, strict=True)]
        facts = _facts(given, readers)
        return facts is not None and all(map(_Reader.accepts, readers, facts, orders or [None] * len(readers)))
    return _Reader(right, type_, known).accepts(given, *orders)


def f1(
    given: Any, right: Any, type_: Type, known: KnownTexts | None = None, orders: Sequence[Order | None] = ()
) -> float:
    """Only a list or set earns part of the reward. Otherwise naming every candidate would pay better than a guess."""
    if given is None or not right or not isinstance(types.required(type_), types.Collection):
        return float(is_right(given, right, type_, known, orders))
    reader = _Reader(right, type_, known)
    found = reader.read(given)
    hits = reader.in_place(given, orders[0]) if orders and orders[0] else (found & reader.wanted).total()
    return 2 * hits / (found.total() + reader.wanted.total())


class _Reader:
    """Reads answers of one type as a bag of items: empty for None, and of one item for a single value."""

    def __init__(self, right: Any, type_: Type, known: KnownTexts | None) -> None:
        self._type, self._element, self._known = type_, types.innermost(type_), known
        self._is_many = isinstance(types.required(type_), types.Collection)
        self._leaves = _leaves(self._element, None)
        items = [_flat(item) for item in ([] if right is None else right if self._is_many else [right])]
        # The right answer may hold texts that the episode made, which the universe doesn't know.
        self._own = [index_of(str(item[at]) for item in items) for at in range(len(self._leaves))]
        separators = [len(_SEPARATOR.findall(" ".join(map(str, item)))) for item in items]
        self._span = max(separators, default=0) + len(self._leaves) + 3  # Commas may also part a key or a date.
        self._most = sum(separators) + len(items) * (len(self._leaves) + 2) + _MOST_PIECES
        self._right = [self._item(item) for item in items]
        self.wanted = self._bag(self._right)

    def accepts(self, given: Any, order: Order | None = None) -> bool:
        return self.read(given) == self.wanted and (not order or self.in_place(given, order) == len(self._right))

    def in_place(self, given: Any, order: Order) -> int:
        """How many items stand at their own place of a ranking."""
        items, places = self._items(given), [*order.places, *[-1] * len(self._right)]
        wanted = Counter(zip(self._right, places, strict=False))
        readings = [items, items[::-1]] if order.may_be_reversed else [items]
        return max((Counter(zip(each, places, strict=False)) & wanted).total() for each in readings)

    def read(self, given: Any) -> Counter[Hashable]:
        return self._bag(self._items(given))

    def _items(self, given: Any) -> list[Hashable]:
        if given is None or given == [] or self._says_none(given):
            return []
        if not isinstance(whole := self._item(given), Unreadable) or not self._is_many:
            return [whole]
        listed = _as_json(given)
        if isinstance(listed, list):
            return [self._item(each, alone=False) for each in listed] or [whole]
        return ([*self._split(given)] or [whole]) if isinstance(given, str) else [whole]

    def _bag(self, items: list[Hashable]) -> Counter[Hashable]:
        return Counter(set(items) if isinstance(types.required(self._type), types.Set) else items)

    def _says_none(self, given: Any) -> bool:
        """A row may be called None. Then that very spelling is the row, and any other is nothing."""
        if types.is_scalar(self._type) or fold(given) not in _NONE:
            return False
        if given == "none" and not self.wanted:  # As the agent is told to write it.
            return True
        is_name = len(self._leaves) == 1 and (self._leaves[0][0] == TEXT or isinstance(self._element, types.Enum))
        names = self._texts(0, fold(given)) if is_name else set()
        return not any(layer in names for each in _flat(given) for layer in layers(str(each)))

    def _split(self, text: str) -> Iterator[Hashable]:
        """At every separator, except within a known item, so that no guess is free."""
        text = _opened(text)
        if len(_BULLET.findall(text)) == len([line for line in text.splitlines() if line.strip()]):
            text = _BULLET.sub("", text)
        is_number = self._element in PLACES
        if is_number:
            # "101,102" is two numbers, unless other separators part the items.
            is_spaced = re.search(r", |[;\n$€£]| and | & ", text)
            text = (_SPACED_THOUSANDS if is_spaced else _THOUSANDS).sub(lambda found: found[0].replace(",", ""), text)
        parts, at = _SEPARATOR.split(text), 0
        span = 1 if is_number or len(parts) > 2 * self._most else self._span
        while at < len(parts):
            end = at + 1
            if parts[at].strip():
                for end in reversed(range(at + 1, min(at + 2 * span, len(parts) + 1), 2)):
                    if not isinstance(item := self._item("".join(parts[at:end]).strip(), alone=False), Unreadable):
                        break
                yield item
            at = end + 1

    def _item(self, given: Any, alone: bool = True) -> Hashable:
        if self._is_many and self._element in PLACES and isinstance(given, str):  # noqa: SIM102
            if re.search(r"[0-9] [0-9]", given) or (alone and re.fullmatch(r"[0-9]{3}(,[0-9]{3})+", given)):
                return Unreadable(given)  # In a list, these are several numbers.
        for parts in self._readings(given):
            if len(parts) == len(self._leaves):
                item = tuple(self._leaf(at, part) for at, part in enumerate(parts))
                if None not in item:
                    return item
        return Unreadable(fold(given))

    def _readings(self, given: Any) -> Iterator[list[Any]]:
        """What the parts of an item may be. A row may have its noun before it, as in a prompt, and its key's name."""
        yield _flat(given)
        entity, parsed = self._element, _as_json(given)
        if isinstance(parsed, list):
            yield _flat(parsed)
        if not isinstance(entity, Entity):
            return
        if isinstance(parsed, dict) and parsed.keys() == {key.name for key in entity.keys}:
            yield _flat([parsed[key.name] for key in entity.keys])
        for layer in layers(given) if isinstance(given, str) else ():
            for text in _without_nouns(layer, entity):
                yield [text]
                for separator in _KEY_SEPARATORS if (cuts := len(self._leaves) - 1) else ():
                    yield _opened(text).rsplit(separator, cuts)
                    yield _opened(text).split(separator, cuts)

    def _leaf(self, at: int, given: Any) -> Hashable | None:
        type_ = self._leaves[at][0]
        if given is None or isinstance(given, dict):
            return None
        if type_ != TEXT and not isinstance(type_, types.Enum):
            return scalars.read(given, type_)
        for layer in layers(str(given)):
            form = loose(layer)
            if layer in self._own[at].get(form, ()) or layer in (alike := self._texts(at, form)):
                return layer
            if len(alike) == 1:
                return next(iter(alike))
        if isinstance(type_, types.Enum):
            names = dict(zip(type_.members, type_.labels, strict=True))
            alike = {label for name, label in names.items() if loose(name) == fold(given)}
            return names.get(str(given)) or (alike.pop() if len(alike) == 1 else None)
        return None

    def _texts(self, at: int, form: str) -> set[str]:
        """The values that have this loose form. If there are several, only an exact spelling means one."""
        type_, key = self._leaves[at]
        if isinstance(type_, types.Enum):
            return {label for label in type_.labels if loose(label) == form}
        indexes = [self._own[at], *(self._known.of(key) if self._known else ())]
        return {text for index in indexes for text in index.get(form, ())}

    def can_read(self, given: str) -> bool:
        return not any(isinstance(item, Unreadable) for item in self.read(given))


def _facts(given: Any, readers: list[_Reader]) -> list[Any] | None:
    """The answer to each of several questions, in order."""
    parsed = _as_json(given)
    if not isinstance(parsed, str):
        facts = [*parsed.values()] if isinstance(parsed, dict) else parsed if isinstance(parsed, list) else []
        return facts if len(facts) == len(readers) else None
    text = _opened(parsed)
    for separator in "\n;":
        if len(lines := [line.strip() for line in text.split(separator) if line.strip()]) == len(readers):
            return [_BULLET.sub("", line) for line in lines]
    parts, facts = _SEPARATOR.split(text), []
    for number, reader in enumerate(readers if len(parts) < 100 else (), 1):
        # Each fact takes as much as it can read, and leaves a piece for each one after it.
        ends = range(len(parts) - 2 * (len(readers) - number), 0 if number < len(readers) else len(parts) - 1, -2)
        if not (end := next((end for end in ends if reader.can_read("".join(parts[:end]).strip())), 0)):
            return None
        facts.append("".join(parts[:end]).strip())
        parts = parts[end + 1 :]
    return facts or None


def _opened(text: str) -> str:
    """A text of several values, without what is round them all."""
    text = text.strip()
    for _ in range(normalisation.MAX_LAYERS):
        if inner := normalisation.unwrapped(text):
            text = inner
        elif "\\" in text and (plain := normalisation.without_markup(text)) != text:
            text = plain
        elif bracketed := _BRACKETED.fullmatch(text):
            text = bracketed[bracketed.lastindex or 0].strip()
        else:
            break
    return text


def _as_json(given: Any) -> Any:
    """A list or object that was sent inside a string."""
    for layer in layers(given) if isinstance(given, str) else ():
        if layer.startswith(("[", "{")):
            with suppress(BadCall):
                return parse(layer)
    return given


def _without_nouns(text: str, entity: Entity) -> Iterator[str]:
    yield text
    nouns = [entity.noun, types.plural(entity.noun)]
    for words in (["the"], nouns, [types.noun(entity.keys[0].name)] if len(entity.keys) == 1 else []):
        if word := next((word for word in words if text.lower().startswith(f"{word} ")), None):
            yield (text := text[len(word) :].lstrip())


def _leaves(type_: Type, key: Field | None) -> list[tuple[Type, Field | None]]:
    """The plain values that make up a key, which may itself hold rows."""
    if isinstance(type_, Entity):
        return [leaf for each in type_.keys for leaf in _leaves(each.type, each)]
    return [(type_, key)]


def _flat(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _flat(item)] if isinstance(value, list) else [value]
