"""The built-in retriever: articles that hold the query as a phrase, then the rest, each by BM25."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bm25s import scoring
from numpy.typing import NDArray

from paracosm.engine.compiler.articles import END

MAX_QUERY_WORDS = 64  # Each word costs a pass over the corpus.
_K1, _B, _METHOD = 1.5, 0.75, "lucene"  # The defaults of bm25s.
_term_weight, _rarity = scoring._select_tfc_scorer(_METHOD), scoring._select_idf_scorer(_METHOD)

_BREAK = b"\x01"  # A word of its own after each title and text, so that no phrase runs across them.
_ASCII = bytes(range(128))
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_FOREIGN_MARKS = re.compile(r"[^\w\x00-\x7f\udcff]")
_FOREIGN_HYPHENS = re.compile("[\u2010-\u2013\u2212]")


def spaced(content: bytes) -> bytes:
    """Lower-case words with spaces between them. A hyphen between digits stays, so that a date is one word."""
    if content.translate(None, _ASCII + END):
        text = unicodedata.normalize("NFKC", content.decode(errors="surrogateescape")).casefold()
        content = _FOREIGN_MARKS.sub(" ", _FOREIGN_HYPHENS.sub("-", text)).encode(errors="surrogateescape")
    words = content.translate(_SPACED)
    if b"-" in content:
        source, target = np.frombuffer(content, np.uint8), np.frombuffer(words, np.uint8).copy()
        at = (source[1:-1] == ord("-")).nonzero()[0] + 1
        target[at[(source[at - 1] - ord("0") < 10) & (source[at + 1] - ord("0") < 10)]] = ord("-")
        words = target.tobytes()
    return words.replace(END, b" " + _BREAK + b" ")


class Index:
    """The corpus as numbered words. A word is weighed when it is first asked for, as most never are."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._numbers = {_BREAK: 0}
        self._words = np.concatenate([np.empty(0, np.int32), *map(self._number, filter(None, chunks))])
        self._ends = (self._words == 0).nonzero()[0][1::2]
        self._lengths = np.diff(self._ends, prepend=-1) - 2
        self._mean_length = self._lengths.sum() / max(len(self._lengths), 1)
        self._weights: dict[int, tuple[NDArray[np.intp], NDArray[np.float32]]] = {}

    def _number(self, chunk: bytes) -> NDArray[np.int32]:
        content, numbers = spaced(chunk).strip(), self._numbers
        offsets = pa.py_buffer(np.array([0, len(content)], np.int32))
        whole = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(content)])
        encoded = pc.ascii_split_whitespace(whole).values.view(pa.binary()).dictionary_encode()
        known = [numbers.setdefault(word, len(numbers)) for word in encoded.dictionary.to_pylist()]
        return np.array(known, np.int32).take(np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded)))

    def _weigh(self, word: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The articles that hold a word, and what it adds to each one's score."""
        if word not in self._weights:
            counts = np.bincount(self._ends.searchsorted((self._words == word).nonzero()[0]))
            holders = counts.nonzero()[0]
            weights = _term_weight(counts[holders], self._lengths[holders], self._mean_length, _K1, _B)
            self._weights[word] = holders, (_rarity(len(holders), len(self._ends)) * weights).astype(np.float32)
        return self._weights[word]

    def _holding(self, phrase: list[int]) -> NDArray[np.intp]:
        rarest = min(range(len(phrase)), key=lambda at: len(self._weigh(phrase[at])[0]))
        starts = (self._words == phrase[rarest]).nonzero()[0] - rarest
        for offset, word in enumerate(phrase):
            starts = starts[self._words.take(starts + offset, mode="wrap") == word]
        return self._ends.searchsorted(starts)

    def __call__(self, query: str, count: int) -> list[int]:
        asked = spaced(query.encode()).split()[:MAX_QUERY_WORDS]
        words = [self._numbers[word] for word in asked if word in self._numbers]
        scores = np.zeros(len(self._ends))
        for holders, weights in map(self._weigh, words):
            scores[holders] += weights
        if len(words) == len(asked) > 1:
            scores[self._holding(words)] += scores.max()
        found = scores.nonzero()[0]
        if len(found) > max(count, 1000):
            found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
        best: list[int] = found[np.argsort(-scores[found], kind="stable")[:count]].tolist()
        return best
