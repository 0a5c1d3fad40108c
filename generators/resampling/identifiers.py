"""Which values in a user's tables identify somebody or something, and which of their words do."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib.resources import files

from paracosm.engine.text.characters import UNSPACED
from paracosm.generators.resampling.cells import Cells, leaves
from paracosm.generators.resampling.constants import Constants
from paracosm.grammar import types
from paracosm.grammar.program import Field, Program

_UNSPACED = UNSPACED.pattern[1:-1]
CHUNK = re.compile(rf"[^\W_{_UNSPACED}]+|[^\W_]")  # Letters and digits that stand together.
TOKEN = re.compile(rf"\d+|[^\W\d_{_UNSPACED}]+|[^\W_]")  # Letters, or digits.
ISO_DATE = re.compile(r"(?<![0-9])[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])(?![0-9])")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_PHONE = re.compile(r"(?<![\w.,-])\d(?:[ ().-]{0,2}\d){9,18}(?!\w)")
_JUMBLED = re.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[A-Z]{2}[a-z]+[A-Z]{2}")

_GIVEN_HEADING = re.compile(r"\b(first|given|middle|fore|nick) ?names?\b")
_FAMILY_HEADING = re.compile(r"\b(last|family|sur|maiden) ?names?\b")
_PERSON_HEADING = re.compile(r"\b(full|user|display) ?names?\b")
_PEOPLE = re.compile(r"\b(person|user|employee|patient|student|passenger|guest|member|contact|author|agent|staff)$")
_CLIENTS = re.compile("customer|client|owner|lead|buyer|seller|supplier|vendor")  # People or firms.
_NAME_HEADING = re.compile(r"names?$|\b(company|employer|organi[sz]ation|login|handle)$")
_ADDRESS_HEADING = re.compile(r"\b(address|street)(es|s| line)? ?\d?$")
_ID_HEADING = re.compile(r"\b(id|uuid|guid)s?$")
_CODE_HEADING = re.compile(r"\b(zip|post ?code|postal code|phone|mobile|fax|iban|ssn|passport)\b")
_STREET = re.compile(r"\d+\w? .*\b(Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard|Way|Court|Place)\b.{0,40}")
_STREET_WORDS = re.compile(
    "street|st|road|rd|avenue|ave|lane|drive|boulevard|way|court|place|suite|apt|flat|unit|floor"
)
_PLAIN_WORDS = re.compile("inc|ltd|llc|gmbh|mr|mrs|ms|dr|the|and|of")
_SEARCHABLE_DIGITS = 7  # A shorter number may be an amount, or any other.


class Sort(Enum):
    KEY = auto()
    PERSON = auto()
    NAME = auto()
    EMAIL = auto()
    ADDRESS = auto()
    CODE = auto()


@dataclass(frozen=True)
class Identifier:
    text: str
    sort: Sort
    field: Field  # Where it was first found.
    kept: frozenset[str] = frozenset()  # Its case-folded words that identify nothing, such as a prefix.
    is_jumbled: bool = False  # It mixes letters and digits at random, as a UUID does.

    @property
    def is_searchable(self) -> bool:
        """Whether it means the source wherever it stands. "Suite 12", "4711" and "general" could be anybody's."""
        words = [word for word in TOKEN.findall(self.text) if not word.isdecimal()]
        if sum(map(str.isdecimal, self.text)) >= _SEARCHABLE_DIGITS:
            return True
        if self.sort in (Sort.ADDRESS, Sort.CODE) and self.kept.issuperset(map(str.casefold, words)):
            return False
        is_plain = self.text.isalpha() and self.text.islower()
        return bool(words) and not is_plain and len(self.text.encode()) >= 3


@cache
def lexicon(kind: str) -> list[str]:
    return files("paracosm.engine.lexicon").joinpath(f"{kind}.txt").read_text("ascii").split()


@cache
def _known_names() -> tuple[frozenset[str], frozenset[str]]:
    """Given names, and family names."""
    from faker.providers.person import en, en_US  # Slow to import.

    given = [*en.Provider.first_names, *en_US.Provider.first_names, *lexicon("given")]
    family = [*en_US.Provider.last_names, *lexicon("family")]
    return frozenset(map(str.casefold, given)), frozenset(map(str.casefold, family))


def _most(values: Collection[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(map(bool, map(test, values))) > len(values)


def words_of(text: str) -> list[str]:
    return [word for word in TOKEN.findall(text.casefold()) if not word.isdecimal()]


def _is_full_name(text: str) -> bool:
    parts = " ".join(reversed(text.split(", "))).split()
    return (
        len(parts) in (2, 3)
        and text[0].isupper()
        and parts[-1][0].isupper()
        and parts[0].casefold() in _known_names()[0]
    )


def _is_code(text: str) -> bool:
    """Such as a tracking number, and unlike a size such as 1080p."""
    if ISO_DATE.match(text) or re.fullmatch(r"[\d,]+[.:][\d:]+|\d{1,4}[A-Za-z]+|\d\d?/\d\d?/\d+.*", text):
        return False
    return bool(_PHONE.search(text) and len(words_of(text)) < 2) or (
        " " not in text and bool(re.search(r"\d{4}", text) or (len(text) > 5 and _JUMBLED.search(text)))
    )


def _sort_of(field: Field, heading: str, counts: Counter[str]) -> Sort | None:
    """None for categories and prose."""
    is_key = field.key or field.unique or field.pattern
    if _most(counts, _EMAIL.fullmatch):
        return Sort.EMAIL
    if _most(counts, ISO_DATE.fullmatch):
        return None
    is_named = any(each.search(heading) for each in (_GIVEN_HEADING, _FAMILY_HEADING, _PERSON_HEADING))
    is_of_people = heading.endswith("name") and _PEOPLE.search(
        heading.removesuffix("name").strip() or field.entity.noun
    )
    if is_named or is_of_people or _most(counts, _is_full_name):
        return Sort.PERSON
    if is_key or _ID_HEADING.search(heading):
        return Sort.KEY
    if _ADDRESS_HEADING.search(heading) or _most(counts, _STREET.fullmatch):
        return Sort.ADDRESS
    if _NAME_HEADING.search(heading) and (2 * len(counts) > counts.total() or _most(counts, str.istitle)):
        return Sort.NAME
    return Sort.CODE if _CODE_HEADING.search(heading) or _most(counts, _is_code) else None


class Identifiers:
    """All those of one universe."""

    def __init__(self, program: Program, cells: Cells) -> None:
        self.constants = Constants.of(program)
        self.by_text: dict[str, Identifier] = {}
        self.sorts: dict[tuple[Field, str], Sort] = {}  # By the field, and the name of its member or its own.
        self.people: dict[str, str] = {}  # The words of people's names, each with "given" or "family".
        self.texts: set[str] = set()  # Every text of the tables.
        self._sought = {word for part in self.constants.parts for word in words_of(part)}
        columns: dict[tuple[Field, str], Counter[str]] = {}
        for field, column in cells.items():
            for cell, count in Counter(column).items():
                for value, type_, name in leaves(cell, field.type, field.name):
                    is_number = type_ == types.INT and (field.key or _ID_HEADING.search(types.noun(name)))
                    if is_number and len(field.entity.keys) > 1 and not _ID_HEADING.search(types.noun(name)):
                        continue  # A position or a year, beside the key of its owner.
                    if is_number:
                        self.sorts[field, name] = Sort.KEY
                    if is_number or (type_ == types.TEXT and value):
                        columns.setdefault((field, name), Counter())[str(value)] += count
        for (field, name), counts in columns.items():
            self.texts.update(counts)
            if sort := self.sorts.get((field, name)) or _sort_of(field, types.noun(name), counts):
                self.sorts[field, name] = sort
        emails = {email: at[0] for at, texts in columns.items() for text in texts for email in _emails_in(text)}
        self._find_people(columns, emails)
        for place, sort in sorted(self.sorts.items(), key=lambda item: item[1].value):
            if sort is not Sort.EMAIL:
                self._add_column(place[0], sort, [text for text in columns[place] if text not in emails])
        self._add_emails(emails)
        for (field, name), texts in columns.items():
            for text in texts if (field, name) not in self.sorts else ():
                for number in _PHONE.findall(ISO_DATE.sub("x", text)):
                    self._add(Identifier(number, Sort.CODE, field))

    def _add(self, identifier: Identifier) -> None:
        """One that the world names must stay. Of any other, something must change."""
        text = identifier.text
        if text.casefold() in self.constants.texts or not CHUNK.search(text):
            return
        is_label = identifier.sort in (Sort.NAME, Sort.KEY) and not any(map(str.isdecimal, text))
        if is_label and self.constants.tells_of(text):
            return
        if identifier.kept.issuperset(TOKEN.findall(text.casefold())):
            identifier = Identifier(text, identifier.sort, identifier.field)
        self.by_text.setdefault(text, identifier)

    def _find_people(self, columns: dict[tuple[Field, str], Counter[str]], emails: dict[str, Field]) -> None:
        """Each word of a person's name is an identifier too, as in "Dear Ada"."""
        given, family = _known_names()
        found: list[tuple[str, str, Field]] = []
        for (field, name), sort in self.sorts.items():
            is_given, is_family = (each.search(types.noun(name)) for each in (_GIVEN_HEADING, _FAMILY_HEADING))
            may_be_people = sort in (Sort.NAME, Sort.KEY) and _CLIENTS.search(f"{field.entity.noun} {name}")
            for text in columns[field, name]:
                if sort is not Sort.PERSON and not (may_be_people and _is_full_name(text)):
                    continue
                words = [word for word in TOKEN.findall(text) if not word.isdecimal()]
                for at, word in enumerate(words if text.casefold() not in self.constants.texts else ()):
                    found.append((word, "family" if is_family or (at and not is_given) else "given", field))
        boxes = {email: words_of(email.partition("@")[0]) for email in emails}
        pairs = [words for words in boxes.values() if len(words) == 2]
        # No list has everybody's name, so some known ones speak for the rest.
        are_pairs_names = 4 * sum(first in given or last in family for first, last in pairs) > len(pairs)
        for email, field in emails.items():
            words = boxes[email]
            if words and (words[0] in given or (len(words) == 2 and (are_pairs_names or words[1] in family))):
                found += [(word.title(), "family" if at else "given", field) for at, word in enumerate(words)]
        for word, kind, field in found:
            if not _PLAIN_WORDS.fullmatch(word.casefold()):
                self.people.setdefault(word.casefold(), kind)
                if len(word) > 1 and word[0].isupper():
                    self._add(Identifier(word, Sort.PERSON, field))

    def _add_column(self, field: Field, sort: Sort, texts: list[str]) -> None:
        """A word that many codes share, such as a prefix, stays."""
        is_coded = sort in (Sort.KEY, Sort.CODE)
        is_jumbled = is_coded and 4 * sum(bool(_JUMBLED.search(text)) for text in texts) > len(texts)
        counts = Counter(
            word for text in texts for word in set((CHUNK if is_jumbled else TOKEN).findall(text.casefold()))
        )
        has_prefixes = is_coded and (is_jumbled or _most(texts, re.compile(r"\d").search))
        real = _known_names()[0] | _known_names()[1]
        kept = {word for word, count in counts.items() if has_prefixes and count >= max(2, len(texts) / 10)} - real
        kept |= {word for word in counts if _PLAIN_WORDS.fullmatch(word)} | self._sought
        kept |= {word for word in counts if sort is Sort.ADDRESS and _STREET_WORDS.fullmatch(word)}
        kept = {word for word in kept if not word.isdecimal() and word not in self.people}
        kept.update(words_of(f"{field.pattern[0]} {field.pattern[2]}") if field.pattern else ())
        shared = frozenset(kept)
        for text in texts:
            extension = re.search(r"(?<=\w\.)[a-z]{2,4}$", text) if sort is not Sort.PERSON else None
            own = shared | {extension[0]} if extension and extension[0] not in self.people else shared
            self._add(Identifier(text, sort, field, own, is_jumbled and text.isascii()))

    def _add_emails(self, emails: dict[str, Field]) -> None:
        """A domain that many share stays, unless it is made of a name."""
        domains = Counter(email.partition("@")[2].casefold() for email in emails)
        named = {word for each in self.by_text.values() for word in set(words_of(each.text)) - each.kept}
        for email, field in emails.items():
            local, _, domain = email.casefold().partition("@")
            words = words_of(domain)
            is_shared = domains[domain] >= max(2, len(emails) / 10)
            kept = {word for word in words if word in self._sought or (is_shared and word not in named)} | {*words[-1:]}
            self._add(Identifier(email, Sort.EMAIL, field, frozenset(kept - {*words_of(local)})))
            # Either half may stand alone, as in a link.
            if len(words_of(local)) > 1 and self.people.keys() >= {*words_of(local)}:
                self._add(Identifier(local, Sort.EMAIL, field))
            if not kept.issuperset(words):
                self._add(Identifier(domain, Sort.EMAIL, field, frozenset(kept)))


def _emails_in(text: str) -> Iterator[str]:
    yield from _EMAIL.findall(text) if "@" in text else ()
