"""The service dependency graph: which step can follow which, by type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from paracosm.generators.analysis.step_interfaces import Offer, Taker
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.grammar import types
from paracosm.grammar.limits import LONGEST_ROUTE
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, INT, MONEY, Entity

COMPARABLE = (INT, MONEY, DATE)
Routes = tuple[tuple[tuple[int, ...], ...], ...]  # For each length that has any, routes of steps by their numbers.
_Reached = dict[types.Type, dict[int, list[tuple[int, ...]]]]  # Routes by where they end, and by their length.


class Link(NamedTuple):
    """A value is passed on as it is, so it has no routes."""

    taker: Taker
    routes: Routes


class Links:
    def __init__(self, analysis: WorldAnalysis, intents: Sequence[Intent]) -> None:
        self.analysis = analysis
        self.takers = [taker for intent in intents for taker in analysis.takers[intent] if taker.wordings]
        self._of_rows: dict[str, list[Taker]] = {}
        self._of_values: dict[tuple[str, str, types.Type], list[Taker]] = {}
        for taker in self.takers:
            service, given = taker.intent.service, taker.variable
            if taker.takes_rows:
                self._of_rows.setdefault(service, []).append(taker)
            else:
                self._of_values.setdefault((service, given.name, given.type), []).append(taker)
        self._leaving: dict[tuple[Entity | None, str], list[int]] = {}  # By the service too, as a person has many.
        for number, step in enumerate(analysis.hops.all):
            if step.field:
                self._leaving.setdefault((step.source, step.field.service), []).append(number)
        self._used = {each.name: analysis.program.with_used([each.name]) for each in analysis.program.services}

    def leaving(self, offer: Offer, service: str) -> list[Link]:
        """To the intents of one service, though the offer's own may be among them."""
        if not isinstance(offer.type, Entity):
            return [Link(taker, ()) for taker in self._of_values.get((service, offer.name, offer.type), ())]
        if service not in self._of_rows:
            return []
        reached = self._routes_from(offer.type, offer.intent.service, service)
        routes = ((taker, self._routes_to(taker.variable.type, reached)) for taker in self._of_rows[service])
        return [Link(taker, own) for taker, own in routes if own]

    def _routes_to(self, wanted: types.Type, reached: _Reached) -> Routes:
        steps, found = self.analysis.hops.all, []
        for arrived in reached.get(types.innermost(wanted), {}).values():
            if isinstance(wanted, types.Set):
                arrived = [route for route in arrived if route and steps[route[-1]].leads_to_many]
            found += [tuple(arrived)] * bool(arrived)
        return tuple(found)

    def _routes_from(self, start: Entity, *services: str) -> _Reached:
        """They keep to the two services and those that they use, so that a task has as many as was asked for."""
        steps, within = self.analysis.hops.all, {used for service in services for used in self._used[service]}
        routes: list[tuple[tuple[int, ...], Entity]] = [((), start)]
        found: _Reached = {start: {0: [()]}}
        for length in range(1, LONGEST_ROUTE + 1):
            routes = [
                ((*route, number), steps[number].target)
                for route, end in routes
                for number in sorted([each for service in within for each in self._leaving.get((end, service), ())])
            ]
            for route, end in routes:
                found.setdefault(end, {}).setdefault(length, []).append(route)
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
