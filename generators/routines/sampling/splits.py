"""Keeps the splits of one universe apart. Each request belongs to one split, whatever its wording and the seed."""

from __future__ import annotations

from paracosm.engine.routines.definitions import inline, routine
from paracosm.engine.routines.intrinsics import hash_of, mix
from paracosm.engine.routines.world_access import Givens, as_json, parts
from paracosm.generators.routines.context import context
from paracosm.grammar.program import Intent

PLACES = 100


def _deciding(intent: Intent) -> list[int]:
    """The rows that a request refers to. Two tasks that differ only in a withheld value would read alike."""
    always = [at for at in range(len(intent.givens)) if all(at in ask.referenced for ask in intent.wordings)]
    return always or [at for at, given in enumerate(intent.givens) if not given.is_secret]


@routine
def _place_of(intent: Intent, givens: Givens) -> int:
    """Rows count by their keys, and sets in any order, so it is the same however the tables are sorted."""
    total = hash_of(intent.name)
    for position in _deciding(intent):
        for value, type_ in parts(givens[position], intent.givens[position].variable.type):
            total += mix(hash_of(as_json(value, type_)), position) % 2**32
    return mix(total, 0) % PLACES


@inline
def is_in_split(intent: Intent, givens: Givens) -> bool:
    """A workflow belongs where its first step does."""
    if not context.split_end or context.taken:
        return True
    return context.split_start <= _place_of(intent, givens) < context.split_end
