"""The built-in retriever: articles that hold the query as a phrase, then the rest, each by BM25."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paracosm.engine.compiler.articles import END
from paracosm.engine.text.characters import UNSPACED

MAX_QUERY_WORDS = 64  # Each word costs a pass over the corpus.
_K1, _B = 1.5, 0.75  # Stored tasks depend on these, and on the order of the arithmetic in `Index`.

Places = NDArray[np.intp]

_BREAK = b"\x01"  # A word of its own after each title and text, so that no phrase runs across them.
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_FOREIGN_MARKS = re.compile(r"[^\w\x00-\x7f\udcff]")
_FOREIGN_HYPHENS = re.compile("[\u2010-\u2013\u2212]")


def spaced(content: bytes) -> bytes:
    """Lower-case words with spaces between them. A hyphen between digits stays, so that a date is one word."""
    if not content.replace(END, b" ").isascii():
        text = unicodedata.normalize("NFKC", content.decode(errors="surrogateescape")).casefold()
        text = UNSPACED.sub(r" \g<0> ", text)  # Each such letter is a word, and a phrase finds them in order.
        content = _FOREIGN_MARKS.sub(" ", _FOREIGN_HYPHENS.sub("-", text)).encode(errors="surrogateescape")
    words = content.translate(_SPACED)
    if b"-" in content:
        source = np.frombuffer(content, np.uint8)
        is_digit = source - np.uint8(ord("0")) < 10
        stays = (source[1:-1] == ord("-")) & is_digit[:-2] & is_digit[2:]
        target = np.frombuffer(words, np.uint8).copy()
        target[1:-1] += stays.view(np.uint8) * np.uint8(ord("-") - ord(" "))
        words = target.tobytes()
    return words.replace(END, b" " + _BREAK + b" ")


class Index:
    """The corpus, and where its words start. A word is found and weighed when first asked for, as most never are."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        content, starts, heads = bytearray(), bytearray(), bytearray()  # These grow without a second copy.
        for chunk in chunks:
            words = b" " + spaced(chunk)
            letters = np.frombuffer(words, np.uint8)
            in_word = letters != ord(" ")
            at = (in_word[1:] > in_word[:-1]).nonzero()[0]  # The space before each word.
            heads += (letters[2:].take(at).astype("<u2") << 8 | letters[1:].take(at)).data
            at += len(content) + 1
            starts += at.data
            content += words
        content += bytes(8)
        self._starts, self._heads = np.frombuffer(starts, np.intp), np.frombuffer(heads, "<u2")
        self._eights = np.ndarray(len(content) - 7, "<u8", content, strides=1)  # The bytes from each place on.
        self._ends = self._beginning_like(_BREAK)[1::2]
        lengths = self._ends - 1
        lengths[1:] -= self._ends[:-1] + 1
        self._damping = _K1 * ((1 - _B) + _B * lengths / (lengths.sum() / max(len(lengths), 1) or 1))
        self._weights: dict[bytes, tuple[Places, NDArray[np.float32]]] = {}

    def _beginning_like(self, word: bytes) -> Places:
        """The places, counted in words, of those that have the same first two bytes."""
        places: Places = (self._heads == int.from_bytes((word + b" ")[:2], "little")).nonzero()[0]
        return places

    def _having(self, word: bytes, places: Places, offset: int = 0) -> Places:
        """Those of the places that have this word `offset` words further on."""
        word += b" "
        for at in range(0, len(word), 8):
            if not len(places):
                break
            piece = word[at : at + 8]
            starts = self._starts.take(places + offset, mode="wrap") if offset else self._starts[places]
            held = self._eights[at:][starts]
            places = places[held & (256 ** len(piece) - 1) == int.from_bytes(piece, "little")]
        return places

    def _weigh(self, word: bytes, found: dict[bytes, Places]) -> tuple[Places, NDArray[np.float32]]:
        """The articles that hold a word, and what it adds to each one's score, by Lucene's formula."""
        if word not in self._weights:
            counts = np.bincount(self._ends.searchsorted(self._places_of(word, found)))
            holders = counts.nonzero()[0]
            if not len(holders):  # It isn't kept, as there is no end to such words.
                return holders, np.empty(0, np.float32)
            counts = counts[holders]
            frequency = counts / (self._damping[holders] + counts)
            rarity = math.log(1 + (len(self._ends) - len(holders) + 0.5) / (len(holders) + 0.5))
            self._weights[word] = holders, (rarity * frequency).astype(np.float32)
        return self._weights[word]

    def _places_of(self, word: bytes, found: dict[bytes, Places]) -> Places:
        """`found` lasts for one query."""
        if word not in found:
            found[word] = self._having(word, self._beginning_like(word))
        return found[word]

    def _holding(self, phrase: list[bytes], found: dict[bytes, Places]) -> Places:
        rarest = min(range(len(phrase)), key=lambda at: len(self._weights[phrase[at]][0]))
        places = self._places_of(phrase[rarest], found)
        for at, word in enumerate(phrase):
            if at != rarest:
                places = self._having(word, places, at - rarest)
        return self._ends.searchsorted(places)

    def __call__(self, query: str, count: int) -> list[int]:
        words = spaced(query.encode()).split()[:MAX_QUERY_WORDS]
        places: dict[bytes, Places] = {}
        if len(words) == 1:
            return _best(*self._weigh(words[0], places), count)
        scores = np.zeros(len(self._ends))
        for word in words:
            holders, weights = self._weigh(word, places)
            scores[holders] += weights
        if words and all(word in self._weights for word in words):
            scores[self._holding(words, places)] += scores.max()
        found = scores.nonzero()[0]
        return _best(found, scores[found], count)


def _best(articles: Places, scores: NDArray[np.floating[Any]], count: int) -> list[int]:
    if len(articles) > max(count, 1000):
        is_high = scores >= np.partition(scores, -count)[-count]
        articles, scores = articles[is_high], scores[is_high]
    best: list[int] = articles[(-scores).argsort(kind="stable")[:count]].tolist()
    return best
