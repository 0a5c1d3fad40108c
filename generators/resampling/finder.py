"""Finds identifiers in any text, in time that grows with the text and not with their number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from paracosm.generators.audit.hashing import unescaped
from paracosm.generators.resampling.identifiers import CHUNK, Identifier, Identifiers

_SHORT = 6  # With fewer characters, punctuation and letter case must match too: "D-12" isn't in "I'd 12".
_LONGEST_GAP = 3
_APART = " " * 16  # So that no match spans two texts.


class Found(NamedTuple):
    start: int
    end: int
    identifier: Identifier


def _chunks(text: str) -> tuple[str, ...]:
    return tuple(map(str.casefold, CHUNK.findall(text)))


def _is_written_so(identifier: Identifier, text: str, chunks: tuple[str, ...]) -> bool:
    """A lone word counts only in its own letter case, or in capitals, so that "brown" isn't Mr Brown."""
    if text.isalpha() or sum(map(len, chunks)) < _SHORT:
        return text in identifier.text or (len(text) > 3 and text in identifier.text.upper())
    return True


class Finder:
    def __init__(self, identifiers: Iterable[Identifier]) -> None:
        self.identifiers = list(identifiers)
        self._by_chunks: dict[tuple[str, ...], list[Identifier]] = {}
        for identifier in self.identifiers:
            self._by_chunks.setdefault(_chunks(identifier.text), []).append(identifier)
        lengths: dict[str, set[int]] = {}
        self._by_rarest: dict[str, list[tuple[str, ...]]] = {}
        uses = Counter(chunk for chunks in self._by_chunks for chunk in chunks)
        for chunks in self._by_chunks:
            lengths.setdefault(chunks[0], set()).add(len(chunks))
            self._by_rarest.setdefault(min(chunks, key=uses.__getitem__), []).append(chunks)
        self._lengths = {first: sorted(own, reverse=True) for first, own in lengths.items()}

    @classmethod
    def of_leaks(cls, identifiers: Identifiers, sources: Iterable[str]) -> Finder:
        """What a world's own source says is no leak, since every dataset of that world has it."""
        every = cls(each for each in identifiers.by_text.values() if each.is_searchable)
        own = {_chunks(each.text) for source in sources for each in every.among(source)}
        return cls(each for each in every.identifiers if _chunks(each.text) not in own)

    def find(self, text: str) -> Iterator[Found]:
        """At each place, the longest first. They may overlap."""
        matches = list(CHUNK.finditer(text))
        folded = tuple(match[0].casefold() for match in matches)
        for at, first in enumerate(folded):
            for length in self._lengths.get(first, ()):
                chunks = folded[at : at + length]
                if len(chunks) < length or chunks not in self._by_chunks:
                    continue
                start, end = matches[at].start(), matches[at + length - 1].end()
                gaps = end - start - sum(map(len, chunks))
                for each in self._by_chunks[chunks]:
                    is_close = gaps <= max(_LONGEST_GAP * (length - 1), len(each.text) - sum(map(len, chunks)))
                    if is_close and _is_written_so(each, text[start:end], chunks):
                        yield Found(start, end, each)

    def among(self, *texts: str) -> set[Identifier]:
        """For long texts that seldom hold any, and that may be JSON."""
        text = unescaped(_APART.join(texts))
        present = set(map(str.casefold, set(CHUNK.findall(text))))
        likely = (chunks for rarest in present & self._by_rarest.keys() for chunks in self._by_rarest[rarest])
        return {found.identifier for found in self.find(text)} if any(map(present.issuperset, likely)) else set()
