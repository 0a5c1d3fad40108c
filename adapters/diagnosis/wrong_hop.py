"""Finds the hop of a reference at which an agent lost the way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from paracosm.adapters.diagnosis.fault_sites import FollowedHop
from paracosm.engine.scoring import answers
from paracosm.engine.universe import Universe
from paracosm.grammar.types import Entity

_LIKENESS = 0.85
_SHORTEST_IN_TEXT = 5  # A shorter key may stand inside a text by chance.


class WrongHop(NamedTuple):
    followed: FollowedHop
    lookalike: Any  # The key of a row that the agent took, and whose name is nearly the one in the prompt; or None.


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield answers.fold(value)


class Mentions:
    """All that some calls say. A key also counts inside a search or a sentence."""

    def __init__(self, arguments: Iterable[Any]) -> None:
        self._texts = set(leaves(list(arguments)))

    def __contains__(self, key: Any) -> bool:
        return all(
            part in self._texts or (len(part) >= _SHORTEST_IN_TEXT and any(part in text for text in self._texts))
            for part in leaves(key)
        )


@lru_cache(maxsize=4)
def _state(universe: Universe) -> dict[str, list[BaseModel]]:
    return universe.state()


@lru_cache(maxsize=32)
def _rows(universe: Universe, entity: Entity) -> list[dict[str, Any]]:
    return [row.model_dump(mode="json", by_alias=True) for row in _state(universe)[entity.name]]


def _key(entity: Entity, row: dict[str, Any]) -> list[Any]:
    return [row[key.name] for key in entity.keys]


def first_wrong_hop(universe: Universe, hops: list[FollowedHop], wanted: Mentions, made: Mentions) -> WrongHop | None:
    """The first hop that leads to rows which the solution goes on with, and of which the agent takes none."""
    for followed in hops:
        entity, table = followed.hop.target, _rows(universe, followed.hop.target)
        reached = [table[number - 1] for number in followed.rows if number <= len(table) and entity.keys]
        needed = [row for row in reached if _key(entity, row) in wanted]
        if not needed or any(_key(entity, row) in made for row in needed):
            continue
        if not (field := followed.naming):
            return WrongHop(followed, None)
        name = answers.fold(needed[0][field.name])
        taken = (row for row in table if _key(entity, row) in made and _key(entity, row) not in wanted)
        alike = (
            row for row in taken if SequenceMatcher(None, name, answers.fold(row[field.name])).ratio() >= _LIKENESS
        )
        return WrongHop(followed, next((_key(entity, row) for row in alike), None))
    return None
