"""Gives each identifier a new spelling of the same shape, which is the same wherever it stands in one universe."""

from __future__ import annotations

import datetime
import random
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

from paracosm.generators.resampling.finder import Finder
from paracosm.generators.resampling.identifiers import CHUNK, ISO_DATE, TOKEN, Identifier, Identifiers, Sort, lexicon

_DIGITS, _UPPER, _LOWER = string.digits, string.ascii_uppercase, string.ascii_lowercase
_ALPHABETS = [_DIGITS + each for each in (_LOWER[:6], _UPPER[:6], _UPPER, _LOWER, _UPPER + _LOWER)]
_WIDEST_INT = 19
_SHORTEST_IN_PROSE = 5  # Of a number. One with fewer digits is taken for a key only after a "#".


class Slot(NamedTuple):
    """A part of a text that is replaced."""

    kind: str  # "word", "date", or the alphabet of a code.
    text: str


Template = tuple[str | Slot, ...]


def _shifted(text: str, days: int) -> str:
    """Of an ISO date. One that is no date, or would leave the calendar, stays."""
    try:
        return (datetime.date.fromisoformat(text) + datetime.timedelta(days)).isoformat()
    except (ValueError, OverflowError):
        return text


class Renaming:
    """Splits every text into what stays and what is replaced, once. Each universe then fills the slots afresh."""

    def __init__(self, identifiers: Identifiers) -> None:
        self._identifiers = identifiers
        self._finder = Finder(each for each in identifiers.by_text.values() if _may_stand_in_prose(each))
        jumbled: dict[object, set[str]] = {}
        for each in identifiers.by_text.values():
            if each.is_jumbled:
                chunks = (chunk for chunk in CHUNK.findall(each.text) if chunk.casefold() not in each.kept)
                jumbled.setdefault(each.field, set()).update(*chunks)
        self._alphabets = {at: next(x for x in _ALPHABETS if own.issubset(x)) for at, own in jumbled.items()}
        self._is_strict: dict[Slot, bool] = {}  # A strict code's old value must not come back, and its order is kept.
        self.whole = {text: tuple(self._identifier(text, each)) for text, each in identifiers.by_text.items()}
        self.prose = {text: tuple(self._prose(text)) for text in sorted(identifiers.texts)}
        templates = (*self.whole.values(), *self.prose.values())
        self._slots = sorted({part for template in templates for part in template if isinstance(part, Slot)})
        self._words = sorted({slot.text.casefold() for slot in self._slots if slot.kind == "word"})
        self._taken = {word for text in identifiers.texts for word in TOKEN.findall(text.casefold())}
        self._pools = {
            kind: [word.lower() for word in lexicon(kind) if word.lower() not in self._taken] or lexicon(kind)
            for kind in ("given", "family", "word")
        }

    def template(self, text: str, is_identifier: bool) -> Template:
        return (is_identifier and self.whole.get(text)) or self.prose.get(text, (text,))

    def _prose(self, text: str) -> Iterator[str | Slot]:
        if text.casefold() in self._identifiers.constants.texts:
            yield text
            return
        done = 0
        for start, end, identifier in self._finder.find(text):
            is_bare = (
                text[start:end].isdecimal() and end - start < _SHORTEST_IN_PROSE and text[start - 1 : start] != "#"
            )
            if start >= done and not is_bare:
                yield from _dated(text[done:start], lambda rest: [rest])
                yield from self._identifier(text[start:end], identifier)
                done = end
        yield from _dated(text[done:], lambda rest: [rest])

    def _identifier(self, text: str, identifier: Identifier) -> Iterator[str | Slot]:
        people, kept = self._identifiers.people, identifier.kept
        has_name = any(not word.isdecimal() and word not in kept for word in TOKEN.findall(text.casefold()))
        is_strict = identifier.sort is Sort.KEY or identifier.is_searchable
        spellings = {chunk.casefold(): chunk for chunk in CHUNK.findall(identifier.text)}

        def code(alphabet: str, old: str, is_strict: bool) -> Slot:
            slot = Slot(alphabet, old)
            self._is_strict[slot] = is_strict or self._is_strict.get(slot, False)
            return slot

        def tokens(rest: str) -> Iterator[str | Slot]:
            done = 0
            for match in (CHUNK if identifier.is_jumbled else TOKEN).finditer(rest):
                token, folded = match[0], match[0].casefold()
                if folded in kept:
                    continue
                yield rest[done : match.start()]
                done = match.end()
                if identifier.is_jumbled and folded not in people:
                    yield code(self._alphabets[identifier.field], spellings.get(folded, token), True)
                elif token.isdecimal():
                    yield code(_DIGITS, token, is_strict and not has_name)
                else:
                    yield from (Slot("word", word) for word in self._names_in(token))
            yield rest[done:]

        return _dated(text, tokens)

    def _names_in(self, word: str) -> list[str]:
        """Two names may be run together, as in an email address."""
        people, folded = self._identifiers.people, word.casefold()
        for cut in range(2, min(len(word) - 1, 30)) if folded not in people else ():
            if folded[:cut] in people and folded[cut:] in people:
                return [word[:cut], word[cut:]]
        return [word]

    def draw(self, rng: random.Random, days: int) -> dict[Slot, str]:
        words, new = self._draw_words(rng), self._draw_codes(rng)
        for slot in self._slots:
            if slot.kind == "date":
                new[slot] = _shifted(slot.text, days)
            elif slot.kind == "word":
                word, is_capitals = words[slot.text.casefold()], slot.text.isupper() and len(slot.text) > 1
                new[slot] = word if slot.text.islower() else word.upper() if is_capitals else word.title()
        return new

    def _draw_words(self, rng: random.Random) -> dict[str, str]:
        new, used = {}, set[str]()
        for word in self._words:
            pool, invented = self._pools[self._identifiers.people.get(word, "word")], ""
            while not invented or invented in used or invented in self._taken:
                # Once a list is crowded, its names are run together.
                start = invented if 2 * len(used) > len(pool) or invented in self._taken else ""
                invented = start + pool[int(rng.random() * len(pool))].lower()
            used.add(invented)
            new[word] = invented
        return new

    def _draw_codes(self, rng: random.Random) -> dict[Slot, str]:
        """Those of one width take others of that width or, where there aren't enough, of the next."""
        widths: dict[str, dict[int, list[Slot]]] = {}
        for slot in self._slots:
            if slot in self._is_strict:
                widths.setdefault(slot.kind, {}).setdefault(len(slot.text), []).append(slot)
        new: dict[Slot, str] = {}
        for alphabet, by_width in widths.items():
            strict, loose, width = list[Slot](), list[Slot](), 0
            while by_width or strict or loose:
                width = width + 1 if strict or loose else min(by_width)
                own = by_width.pop(width, [])
                old = {slot.text for slot in own if self._is_strict[slot]}
                strict += [slot for slot in own if self._is_strict[slot]]
                loose += [slot for slot in own if not self._is_strict[slot]]
                # A number has no zero in front, so that it can be an int.
                low = 10 ** (width - 1) if alphabet == _DIGITS else 0
                high = 2**63 if (alphabet, width) == (_DIGITS, _WIDEST_INT) else len(alphabet) ** width
                room = high - low - len(old)
                if len(loose) > room:
                    continue
                count = len(loose) + len(strict) * (len(loose) + len(strict) <= room)
                spelled = (_spelled(number, alphabet, width) for number in _distinct(rng, low, high))
                fresh = (text for text in spelled if text not in old)
                drawn = [next(fresh) for _ in range(count)]
                new.update(zip(loose, drawn, strict=False))
                new.update(zip(strict, sorted(drawn[len(loose) :]), strict=False))
                strict, loose = strict if count == len(loose) else [], []
        return new


def _may_stand_in_prose(identifier: Identifier) -> bool:
    return identifier.is_searchable or (
        identifier.sort is Sort.KEY and (identifier.text.lstrip("#").isdecimal() or len(identifier.text) > 2)
    )


def _dated(text: str, rest: Callable[[str], Iterator[str | Slot] | list[str]]) -> Iterator[str | Slot]:
    done = 0
    for match in ISO_DATE.finditer(text):
        yield from filter(None, rest(text[done : match.start()]))
        yield Slot("date", match[0])
        done = match.end()
    yield from filter(None, rest(text[done:]))


def _distinct(rng: random.Random, low: int, high: int) -> Iterator[int]:
    """A shuffle of the whole range, made only as far as it is read."""
    moved: dict[int, int] = {}
    for at in range(low, high):
        other = at + rng.getrandbits(high.bit_length() + 16) % (high - at)
        yield moved.get(other, other)
        moved[other] = moved.get(at, at)


def _spelled(number: int, alphabet: str, width: int) -> str:
    if alphabet == _DIGITS:
        return str(number)
    return "".join(alphabet[number // len(alphabet) ** place % len(alphabet)] for place in range(width))
