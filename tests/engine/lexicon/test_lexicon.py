"""The lists of invented names are complete, easy to say, varied, unreal and inoffensive."""

import importlib
import pkgutil
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

import faker.providers.person
import pytest

SIZE = 8192
LISTS = {
    kind: files("paracosm.engine.lexicon").joinpath(f"{kind}.txt").read_text("ascii").splitlines()
    for kind in ("given", "family", "word")
}
ALL = [word.lower() for words in LISTS.values() for word in words]

each_list = pytest.mark.parametrize("words", LISTS.values(), ids=list(LISTS))


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | set | dict):
        for item in value:
            yield from strings(item)


@each_list
def test_count_and_form(words: list[str]) -> None:
    assert len(words) == SIZE
    assert [word for word in words if not re.fullmatch("[A-Z][a-z]{3,9}", word)] == []


def test_no_word_stands_twice() -> None:
    assert [word for word, count in Counter(ALL).items() if count > 1] == []


@each_list
def test_order_is_shuffled(words: list[str]) -> None:
    assert 0.45 < sum(a < b for a, b in pairwise(words)) / SIZE < 0.55


def test_pronounceable() -> None:
    onset = "(?:[^aeiou]|[bcdfgpt]r|[bcfg]l|[ckrst]h|s[ktv]|gw|qu)?"
    assert [word for word in ALL if not re.match(f"{onset}[aeiouy]", word)] == []
    assert [word for word in ALL if re.search(r"[aeiouy]{3}|[^aeiouy]{4}|(.)\1\1|q(?!u)", word)] == []


@each_list
def test_varied(words: list[str]) -> None:
    lengths = Counter(map(len, words))
    assert sum(lengths[n] for n in range(5, 9)) > 0.85 * SIZE
    assert max(lengths.values()) < SIZE / 3
    for part, distinct, share in [(slice(1), 22, 0.08), (slice(3), 500, 0.02), (slice(-3, None), 150, 0.03)]:
        counts = Counter(word[part] for word in words)
        assert len(counts) >= distinct
        assert max(counts.values()) < share * SIZE


def test_no_name_is_in_faker() -> None:
    real: set[str] = set()
    for locale in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{locale.name}").Provider
        for name in set(strings([getattr(provider, key) for key in dir(provider) if "name" in key])):
            plain = unicodedata.normalize("NFKD", name.casefold()).encode("ascii", "ignore").decode()
            real.update(re.findall("[a-z]+", plain))
    assert {"james", "muller", "tanaka"} <= real
    assert real.intersection(ALL) == set()


def test_no_profanity() -> None:
    # The library's own check matches whole words only, so search for its entries inside each name.
    entries = files("better_profanity").joinpath("profanity_wordlist.txt").read_text("utf-8").lower().splitlines()
    profane = {re.sub(r"[\s._-]", "", entry) for entry in entries} - {""}
    assert len(profane) > 500
    text = " ".join(ALL)
    assert [entry for entry in profane if entry in text] == []
