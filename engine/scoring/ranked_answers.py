"""The places of a ranking. Items that tie share one, and may stand in any order there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from paracosm.engine.compiler.linker import Code
from paracosm.engine.plan import Step
from paracosm.engine.routines.definitions import routine
from paracosm.engine.routines.intrinsics import array_of
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import evaluate, read_json, write_json
from paracosm.engine.scoring.goals import givens_type
from paracosm.engine.tools.arguments import parse_exactly
from paracosm.grammar.program import Intent
from paracosm.grammar.rankings import ranking_of
from paracosm.grammar.types import Struct


class Order(NamedTuple):
    places: list[int]  # Of each item of the right answer.
    may_be_reversed: bool


@routine
def _write_both(intent: Intent) -> None:
    """Reads the givens, and writes the answer with its ties in one order and in the other."""
    ranking, givens = ranking_of(intent), read_json(givens_type(intent))
    assert ranking
    both = array_of(evaluate(ranking.forward, givens), evaluate(ranking.backward, givens))
    write_json(both, Struct((ranking.forward.returns, ranking.forward.returns)))


def _places(one: Sequence[Any], other: Sequence[Any]) -> list[int]:
    """A place ends where both lists have had the same items. A value that comes again may hide a tie, so it can't."""
    places, place = [], 0
    seen, seen_in_other, left = Counter[str](), Counter[str](), Counter(map(repr, one))
    for item, other_item in zip(map(repr, one), map(repr, other), strict=False):
        places.append(place)
        seen[item] += 1
        seen_in_other[other_item] += 1
        left[item] -= 1
        place += seen == seen_in_other and not seen & left
    return places


def orders_of(code: Code, step: Step, run: Callable[..., bytes]) -> list[Order | None]:
    """For each fact of the answer. It is empty if none is ranked."""
    if not (ranking := ranking_of(step.intent)):
        return []
    both = parse_exactly(run(routine_for(code, _write_both, step.intent), source=step.givens).decode())
    pairs = zip(*both, strict=True) if isinstance(ranking.forward.returns, Struct) else [both]
    return [
        Order(_places(one or [], other or []), not ranking.has_direction) if is_ranked else None
        for is_ranked, (one, other) in zip(ranking.facts, pairs, strict=False)
    ]
