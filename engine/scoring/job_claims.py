"""Whether the outcomes and the report that an agent gave at the end of a job are right."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from paracosm.engine.plan import JobPlan
from paracosm.engine.scoring import answers
from paracosm.engine.scoring.known_texts import KnownTexts
from paracosm.engine.tools.job_finish import Claims
from paracosm.grammar import types
from paracosm.grammar.program import Figure
from paracosm.grammar.types import INT, MONEY, Type

Entries = list[tuple[Any, Any]]  # Each is a group, or None, and a value.
_SPARE_SEARCHES = 250  # Past these, a list is too long to be right, and only exact keys are found.


def _word(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", answers.fold(text)))


class _Keys:
    """Finds which of some right values is meant. Nearly all are spelled exactly, so the rest are tried last."""

    def __init__(self, keys: list[Any], type_: Type, known: KnownTexts) -> None:
        self._keys, self._type, self._known = keys, type_, known
        self._places = {repr(key): at for at, key in enumerate(keys)}
        self._searches_left = 2 * len(keys) + _SPARE_SEARCHES

    def place_of(self, given: Any) -> int | None:
        if (place := self._places.get(repr(given))) is not None:
            return place
        self._searches_left -= 1
        if self._searches_left < 0:
            return None
        meant = (at for at, key in enumerate(self._keys) if answers.is_right(given, key, self._type, self._known))
        return next(meant, None)


def claimed_outcomes(plan: JobPlan, claims: Claims, known: KnownTexts) -> tuple[list[bool | None], int]:
    """For each record that needs work, whether its outcome is right, or None if none is given; and how many other
    records are said to have been acted on. Any word but one of the job's outcomes says that a record was left alone.
    """
    right, words = plan.claims.outcomes, {_word(outcome) for outcome in plan.job.outcomes}
    keys = _Keys([row for row, _ in right], plan.job.entity, known)
    found: list[bool | None] = [None] * len(right)
    others: set[str] = set()
    for row, outcome in claims.outcomes:
        if _word(outcome) not in words:
            continue
        if (place := keys.place_of(row)) is None:
            others.add(repr(row))
        else:
            found[place] = found[place] is not False and _word(outcome) == _word(right[place][1])
    return found, len(others)


def faults_of_report(plan: JobPlan, claims: Claims, known: KnownTexts) -> Iterator[str]:
    for figure in plan.job.figures:
        right = [(group, value) for label, group, value in plan.claims.report if label == figure.name]
        given = [(group, value) for label, group, value in claims.report if _word(label) == _word(figure.name)]
        if figure.name not in plan.figures:
            continue
        if not given and right:
            yield f"the report lacks `{figure.name}`"
        elif not (_are_same_groups if figure.is_grouped else _is_same_value)(figure, given, right, known):
            yield f"the report's `{figure.name}` is wrong"


def _is_same_value(figure: Figure, given: Entries, right: Entries, known: KnownTexts) -> bool:
    return all(_is_right(value, right[0][1], figure.value.returns, known) for _, value in given)


def _are_same_groups(figure: Figure, given: Entries, right: Entries, known: KnownTexts) -> bool:
    """A group that comes to nothing may be given or left out."""
    type_ = figure.value.returns
    assert isinstance(type_, types.Dict)
    keys, adds_up = _Keys([group for group, _ in right], type_.key, known), type_.value in types.PLACES
    lacking = {at for at, (_, value) in enumerate(right) if not (adds_up and value == 0)}
    for group, value in given:
        if (place := keys.place_of(group)) is not None:
            lacking.discard(place)
            if not _is_right(value, right[place][1], type_.value, known):
                return False
        elif not (
            _is_right(value, None, types.Optional(INT), known) or (adds_up and _is_right(value, 0, MONEY, known))
        ):
            return False
    return not lacking


def _is_right(given: Any, right: Any, type_: Type, known: KnownTexts) -> bool:
    return (given is None and right in (None, [])) or answers.is_right(given, right, type_, known)
