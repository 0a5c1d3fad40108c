"""The service dependency graph: which step can follow which, by type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from paracosm.generators.analysis.step_interfaces import Offer, Taker
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.grammar import types
from paracosm.grammar.limits import LONGEST_ROUTE
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, INT, MONEY, Entity

COMPARABLE = (INT, MONEY, DATE)
Routes = tuple[tuple[tuple[int, ...], ...], ...]  # For each length that has any, routes of steps by their numbers.


@dataclass(frozen=True)
class Link:
    """A value is passed on as it is, so it has no routes."""

    taker: Taker
    routes: Routes


class Links:
    def __init__(self, analysis: WorldAnalysis, intents: Sequence[Intent]) -> None:
        self.analysis = analysis
        self.takers = [taker for intent in intents for taker in analysis.takers[intent] if taker.wordings]
        self._leaving: dict[tuple[Entity | None, str], list[int]] = {}  # By the service too, as a person has many.
        for number, step in enumerate(analysis.hops.all):
            if step.field:
                self._leaving.setdefault((step.source, step.field.service), []).append(number)
        self._routes_from = lru_cache(maxsize=1)(self._find_routes_from)  # A service's intents come together.
        self._used = {each.name: analysis.program.with_used([each.name]) for each in analysis.program.services}
        self._routes: dict[tuple[types.Type, types.Type, str, str], Routes] = {}

    def leaving(self, offer: Offer) -> list[Link]:
        found = []
        for taker in self.takers:
            if taker.intent is offer.intent:
                continue
            if not isinstance(offer.type, Entity):
                if (taker.variable.name, taker.variable.type) == (offer.name, offer.type) and not taker.takes_rows:
                    found.append(Link(taker, ()))
            elif taker.takes_rows:
                key = offer.type, taker.variable.type, offer.intent.service, taker.intent.service
                if key not in self._routes:
                    self._routes[key] = self._routes_between(offer.type, *key[1:])
                found += [Link(taker, self._routes[key])] * bool(self._routes[key])
        return found

    def _routes_between(self, start: Entity, wanted: types.Type, *services: str) -> Routes:
        """They keep to the two services and those that they use, so that a task has as many as was asked for."""
        steps, found = self.analysis.hops.all, []
        for by_end in self._routes_from(start, *services):
            arrived = by_end.get(types.innermost(wanted), [])
            if isinstance(wanted, types.Set):
                arrived = [route for route in arrived if route and steps[route[-1]].leads_to_many]
            found += [tuple(arrived)] * bool(arrived)
        return tuple(found)

    def _find_routes_from(self, start: Entity, *services: str) -> list[dict[types.Type, list[tuple[int, ...]]]]:
        """By their length, and by where they end."""
        steps, within = self.analysis.hops.all, {used for service in services for used in self._used[service]}
        reached: list[tuple[tuple[int, ...], Entity]] = [((), start)]
        found: list[dict[types.Type, list[tuple[int, ...]]]] = [{start: [()]}]
        for _ in range(LONGEST_ROUTE):
            reached = [
                ((*route, number), steps[number].target)
                for route, end in reached
                for number in sorted(each for service in within for each in self._leaving.get((end, service), ()))
            ]
            found.append({})
            for route, end in reached:
                found[-1].setdefault(end, []).append(route)
        return found


def testable(analysis: WorldAnalysis, offer: Offer) -> list[Field | None]:
    """What a later step may be conditional on: fields of an offered row or, as None, the offered value."""
    if not isinstance(offer.type, Entity):
        return [None] * (offer.type in COMPARABLE)
    return [
        field
        for field in offer.type.fields
        if field.type in COMPARABLE and field.says and analysis.visibility.getters.get(field)
    ]
