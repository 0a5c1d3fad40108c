"""The word lists, and the names that are drawn from them."""

from __future__ import annotations

import re
import tomllib
from functools import cache
from math import gcd
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from paracosm.engine import lexicon
from paracosm.generators.rng import Rng

Spaced = Annotated[list[str], BeforeValidator(str.split)]


class Theme(BaseModel):
    about: str
    places: list[str]
    things: list[str]
    goods: list[str]


class Words(BaseModel):
    heads: Spaced
    tails: Spaced
    places: list[str]
    things: list[str]
    roles: dict[str, str]
    attributes: dict[str, str]
    themes: dict[str, Theme]


@cache
def words() -> Words:
    return Words(**tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8")))


@cache
def _invented_nouns() -> list[str]:
    """Those that take a plain `s`. The last letters keep them apart from every name in the templates."""
    listed = Path(lexicon.__file__).with_name("word.txt").read_text(encoding="utf-8").lower().split()
    return [word for word in listed if re.fullmatch(r"[^u][a-z]{3,5}[aiouk]", word)]


def invented_nouns(rng: Rng, count: int) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        found[rng.one(_invented_nouns())] = None
    return list(found)


def brand_of(seed: int, index: int) -> str:
    """Each seed steps through all the names in its own stride, so none comes twice."""
    heads, tails, rng = words().heads, words().tails, Rng("brands", str(seed))
    count = len(heads) * len(tails)
    start, stride = rng.below(count), 0
    while gcd(stride, count) != 1:
        stride = rng.below(count)
    tail, head = divmod((start + index * stride) % count, len(heads))
    return (heads[head] + tails[tail]).capitalize()
