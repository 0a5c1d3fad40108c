"""The service dependency graph: which step can follow which, by the roles that they declare or else by type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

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
    def __init__(self, analysis: WorldAnalysis, intents: Sequence[Intent], by_type: bool = False) -> None:
        self.analysis = analysis
        every = () if by_type else analysis.program.intents.values()
        self._with_roles = {intent.span.source for intent in every if intent.offers or intent.takes}  # Files.
        self._numbers = {hop.field: number for number, hop in enumerate(analysis.hops.all) if hop.source}
        self.takers = [taker for intent in intents for taker in analysis.takers[intent]]
        self._leaving: dict[tuple[Entity | None, str], list[int]] = {}  # By the service too, as a person has many.
        for number, step in enumerate(analysis.hops.all):
            if step.field:
                self._leaving.setdefault((step.source, step.field.service), []).append(number)
        self._used = {each.name: analysis.program.with_used([each.name]) for each in analysis.program.services}
        self._routes: dict[tuple[types.Type, types.Type, str, str], Routes] = {}

    def goes_by_roles(self, intent: Intent) -> bool:
        return intent.span.source in self._with_roles

    def conditions(self, offer: Offer) -> list[Field | None]:
        """With roles, they keep to the step's own service: nobody refunds a customer only if she is over forty."""
        fields, intent = testable(self.analysis, offer), offer.intent
        return [each for each in fields if not each or each.service == intent.service or not self.goes_by_roles(intent)]

    def leaving(self, offer: Offer) -> list[Link]:
        found = []
        for taker in self.takers:
            if taker.intent is offer.intent:
                continue
            if self.goes_by_roles(offer.intent) and self.goes_by_roles(taker.intent):
                found += self._by_role(offer, taker)
            elif not isinstance(offer.type, Entity):
                if (taker.variable.name, taker.variable.type) == (offer.name, offer.type) and not taker.takes_rows:
                    found.append(Link(taker, ()))
            elif taker.takes_rows:
                key = offer.type, taker.variable.type, offer.intent.service, taker.intent.service
                if key not in self._routes:
                    self._routes[key] = self._routes_between(offer.type, *key[1:])
                found += [Link(taker, self._routes[key])] * bool(self._routes[key])
        return found

    def _by_role(self, offer: Offer, taker: Taker) -> list[Link]:
        ways = [
            (*offered.fields, *taken.fields)
            for taken in taker.intent.takes
            if taken.name == taker.variable.name
            for offered in offer.intent.offers
            if (offered.name, offered.role, offered.type) == (offer.name, taken.role, taken.type)
        ]
        if not taker.takes_rows:
            return [Link(taker, ())] * bool(ways)
        routes = [tuple(self._numbers[field] for field in way) for way in ways if {*way} <= self._numbers.keys()]
        if isinstance(taker.variable.type, types.Set):
            routes = [route for route in routes if route and self.analysis.hops.all[route[-1]].leads_to_many]
        by_length = [sorted({route for route in routes if len(route) == hops}) for hops in range(LONGEST_ROUTE + 1)]
        return [Link(taker, tuple(tuple(each) for each in by_length if each))] * any(by_length)

    def _routes_between(self, start: Entity, wanted: types.Type, *services: str) -> Routes:
        """They keep to the two services and those that they use, so that a task has as many as was asked for."""
        steps, within = self.analysis.hops.all, {used for service in services for used in self._used[service]}
        reached: list[tuple[tuple[int, ...], Entity]] = [((), start)]
        found = []
        for _ in range(LONGEST_ROUTE + 1):
            arrived = [route for route, end in reached if end is types.innermost(wanted)]
            if isinstance(wanted, types.Set):
                arrived = [route for route in arrived if route and steps[route[-1]].leads_to_many]
            found += [tuple(arrived)] * bool(arrived)
            reached = [
                ((*route, number), steps[number].target)
                for route, end in reached
                for number in sorted(each for service in within for each in self._leaving.get((end, service), ()))
            ]
        return tuple(found)


def testable(analysis: WorldAnalysis, offer: Offer) -> list[Field | None]:
    """What a later step may be conditional on: fields of an offered row or, as None, the offered value."""
    if not isinstance(offer.type, Entity):
        return [None] * (offer.type in COMPARABLE)
    return [
        field
        for field in offer.type.fields
        if field.type in COMPARABLE and field.says and analysis.visibility.getters.get(field)
    ]
