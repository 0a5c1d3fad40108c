"""Text as arrays of 64-bit hashes, so that NumPy can compare millions of words, cells and prompts."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from paracosm.engine.lexicon import NAME_BITS
from paracosm.engine.text.characters import UNSPACED

Hashes = NDArray[np.uint64]
Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

NAMES = 2**NAME_BITS  # In each list. A full name's number is given * NAMES + family.
_LISTS = ("given", "family", "word")
_BASE = 0x9E3779B97F4A7C15
# JSON inside JSON doubles the backslashes.
_ESCAPE = re.compile(r"(?<!\\)(?:\\++[bfnrt]|((?:\\++u[0-9a-fA-F]{4})++))")
_OTHER_MARKS = re.compile(r"[^\w\x00-\x7f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # A terminal's, in a saved log.
_LETTERS = bytes(ord(chr(b).lower()) if chr(b).isalnum() else 32 for b in range(128)) + bytes(range(128, 256))


def mix(values: Hashes) -> Hashes:
    """The finaliser of SplitMix64."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


def _powers(base: int, count: int) -> Hashes:
    return np.cumprod(np.full(count, base, np.uint64), dtype=np.uint64)


def totals(values: NDArray[Any]) -> Hashes:
    """The sum of the first 0, 1, 2, … values, modulo 2**64."""
    found = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values, dtype=np.uint64, out=found[1:])
    return found


class Stretches:
    """The hash of any stretch of a sequence, wherever it stands, from one pass over the whole."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._totals = totals(values * _powers(_BASE, len(values)))
        self._shifts = _powers(pow(_BASE, -1, 2**64), len(values) + 1)

    def hashes(self, starts: Numbers, ends: Numbers) -> Hashes:
        return mix((self._totals[ends] - self._totals[starts]) * self._shifts[starts])


def find(wanted: NDArray[Any], ordered: NDArray[Any]) -> Numbers:
    """The position of each in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    at = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return np.where(ordered[at] == wanted, at, -1)


def _content(texts: Any) -> tuple[Numbers, NDArray[np.uint8]]:
    """Where each text starts and the last one ends, and their bytes. A null is empty."""
    texts = pa.concat_arrays([texts.cast(pa.large_string()).fill_null("")])
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[: len(texts) + 1]
    return bounds, np.frombuffer(content, np.uint8)[: bounds[-1]]


def text_hashes(texts: Any) -> Hashes:
    bounds, content = _content(texts)
    return Stretches(content).hashes(bounds[:-1], bounds[1:])


def is_text(type_: Any) -> bool:
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_) or pa.types.is_string_view(type_))


def joined(columns: Sequence[Any]) -> Any:
    """Each row's texts as one, so that a name is found when its halves have a column each."""
    texts = [column.cast(pa.large_string()) for column in columns]
    return pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()), null_handling="replace")


def _unescaped(match: re.Match[str]) -> str:
    return str(json.loads('"' + re.sub(r"\\+", r"\\", match[1]) + '"')) if match[1] else " "


def unescaped(text: str) -> str:
    """Without JSON's escapes, which would hide a word or join it to a letter."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _plain(text: str) -> str:
    text = _COLOUR.sub("", unescaped(text))
    if text.isascii():
        return text
    return UNSPACED.sub(r" \g<0> ", _OTHER_MARKS.sub(" ", unicodedata.normalize("NFKC", text).casefold()))


def split(texts: Any) -> tuple[Hashes, Flags, Numbers]:
    """Words' hashes, whether each has a digit, and where each text's words start and the last one's end.

    Letter case, spacing, punctuation and JSON's escapes make no difference.
    """
    texts = joined([texts, pa.repeat("", len(texts))])  # The space keeps neighbours apart.
    odd = pc.match_substring_regex(texts, r"[^\x00-\x7f]|[\\\x1b]")
    if pc.any(odd).as_py():
        plain = pa.array([_plain(text) for text in texts.filter(odd).to_pylist()], pa.large_string())
        texts = pc.replace_with_mask(texts, odd, plain)
    bounds, content = _content(texts)
    letters = np.frombuffer(content.tobytes().translate(_LETTERS), np.uint8)
    edges = np.flatnonzero(np.diff(letters != ord(" "), prepend=False))
    starts, ends = edges[::2], edges[1::2]
    has_digit = np.logical_or.reduceat((letters >= ord("0")) & (letters <= ord("9")), starts)
    return Stretches(letters).hashes(starts, ends), has_digit, np.searchsorted(starts, bounds)


@cache
def _lexicon() -> tuple[list[str], Hashes, Numbers, Flags]:
    folder = files("paracosm.engine.lexicon")
    words = [word for kind in _LISTS for word in folder.joinpath(f"{kind}.txt").read_text("ascii").split()]
    hashes = split(pa.array(words))[0]
    order, sieve = np.argsort(hashes), np.zeros(2**20, bool)
    sieve[hashes >> np.uint64(44)] = True
    return words, hashes[order], order, sieve


def invented(words: Hashes) -> Numbers:
    """Each word's position in the given names, family names and other invented words, taken as one list; or -1."""
    _, hashes, order, sieve = _lexicon()
    found, likely = np.full(len(words), -1), np.flatnonzero(sieve[words >> np.uint64(44)])
    at = find(words[likely], hashes)
    found[likely] = np.where(at < 0, -1, order[at])
    return found


def full_names(entries: Numbers) -> tuple[Numbers, Numbers]:
    """Where a given name comes before a family name, in what `invented` returned, and the full names' numbers."""
    at = np.flatnonzero((entries[:-1] // NAMES == 0) & (entries[1:] // NAMES == 1))
    return at, entries[at] * NAMES + entries[at + 1] - NAMES


def spelled(name: int) -> str:
    words = _lexicon()[0]
    return f"{words[name // NAMES]} {words[NAMES + name % NAMES]}"


def blanked(words: Hashes, is_drawn: Flags) -> Stretches:
    """With all numbers and invented words alike, which leaves the wording."""
    return Stretches(np.where(is_drawn, np.uint64(1), words))
