"""Lays out, for the machine, the intents that workflows are made of and the links between them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from paracosm.engine.plan import writes_of
from paracosm.engine.routines.definitions import in_python
from paracosm.engine.scoring import goals, shared_writes
from paracosm.generators.analysis import argument_roles, dependency_graph
from paracosm.generators.analysis.declared_plans import Plan, Size, can_test, route_of
from paracosm.generators.analysis.hop_graph import MAX_HOPS
from paracosm.generators.analysis.plan_hops import PlanHops, sums
from paracosm.generators.analysis.step_interfaces import (
    Offer,
    Taker,
    can_be_judged_early,
    disturbers,
    first_words,
    offer_named,
    offers_of,
    short_phrase,
)
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines import records
from paracosm.generators.routines.checks.certificate import certify
from paracosm.generators.routines.checks.tightness import check_tightness
from paracosm.generators.routines.sampling import planting
from paracosm.generators.routines.sampling.candidate import draw_request
from paracosm.generators.routines.sampling.givens import draw_givens
from paracosm.generators.routines.voice.registers import opens_with_a_command
from paracosm.generators.routines.workflows import step_routines, structs
from paracosm.generators.routines.workflows.structs import (
    Declared,
    Extra,
    IntentTable,
    Link,
    Need,
    Phrasing,
    Plans,
    StepCondition,
    StepOutput,
    Wanted,
)
from paracosm.grammar import program, types
from paracosm.grammar.program import DeclaredStep, Field, Intent, Supply, Workflow
from paracosm.grammar.types import DATE, INT, MONEY, Entity

_YIELDS_TO_A_GIVEN = 2  # How much likelier an edge is to start at one.
# A sentence that opens so is taken for a statement, which can't run on from "Then".
_STATEMENT = re.compile(
    r"(I|We|You|He|She|It|They|My|Our|Your|The|An?|This|That|These|Those|There|If|As|Since|Because|For|On|In|From|At"
    r"|Now|Also|Next|Then|First|Hi|Hello|Sorry|Bad|Good|Plans|Some|Someone|Time|So|While|To)\b|[^A-Z]|.[^a-z]|\S*[,:]|$"
)


class TableWriter:
    """The tables lie in the world's code, so they last as long as it does. Hold the code's lock while making them."""

    def __init__(self, analysis: WorldAnalysis) -> None:
        self.analysis, self.code = analysis, analysis.code
        self._takers: dict[Taker, dict[str, int]] = {}
        self._routes: dict[dependency_graph.Routes, int] = {}

    def place(self, structure: type, **members: int) -> int:
        return self.code.base + self.code.string(bytes(in_python(structure)(**members)))

    def _linked(self, function: Callable[..., Any], *constants: Hashable) -> int:
        return self.code.link(self.analysis.routine(function, *constants)) - self.code.base

    def _texts(self, texts: Collection[str]) -> int:
        return self.code.table([self.code.text(text) for text in texts])

    def _members(self, opening: str, **members: object) -> int:
        return self.code.text(opening + json.dumps(members, separators=(",", ":"))[1:-1])

    def intent(
        self,
        intent: Intent,
        disturbed_by: Collection[Intent],
        outputs: Sequence[int] | None,
        is_refusable: bool = False,
        plans: Sequence[int] = (),
    ) -> int:
        """Without `outputs`, it reads stored candidates in place of drawing them."""
        analysis, table = self.analysis, self.code.table
        chosen = (analysis.roles[intent].of(tool, at).chosen for tool, at in analysis.arguments_of[intent])
        spoken = [analysis.mentions.spoken_of(intent, ask) for ask in intent.wordings]
        alluded = [analysis.mentions.alluded_to(ask) for ask in intent.wordings]
        is_planted = intent.setup and outputs is not None
        return self.place(
            IntentTable,
            draw=0 if outputs is None else self._linked(draw_request, intent),
            plan=0 if outputs is None else self._linked(step_routines.plan, intent),
            read=self._linked(records.read_candidate, intent) if outputs is None else 0,
            draw_givens=0 if outputs is None else self._linked(draw_givens, intent),
            check_conditions=0 if outputs is None else self._linked(step_routines.check_conditions, intent),
            play=self._linked(step_routines.play, intent),
            certify=self._linked(certify, intent),
            check_meaning=self._linked(step_routines.check_meaning, intent),
            send=self._linked(step_routines.send, intent),
            footprint=self._linked(goals.footprint, intent),
            record_writes=self._linked(shared_writes.record_writes, intent),
            missed_goals=self._linked(goals.missed_goals, intent),
            check_tightness=self._linked(check_tightness, intent),
            write_givens=self._linked(records.write_givens, intent),
            replant=self._linked(planting.replant, intent) if is_planted else 0,
            write_planted=self._linked(planting.write_planted, intent) if is_planted else 0,
            number=analysis.intent_numbers[intent],
            service=[service.name for service in analysis.program.services].index(intent.service),
            name=self.code.text(intent.name),
            heading=self._members("{", service=intent.service, intent=intent.name),
            has_ties=any(chosen),
            is_refusable=is_refusable,
            drawn_givens=sum(map(argument_roles.is_drawn, intent.givens)),
            creates=table(sorted(analysis.hops.number_of(e) for e in writes_of(intent) if isinstance(e, Entity))),
            speaks_of=table([table(sorted(map(analysis.hops.number_of, each))) for each in spoken]),
            alludes_to=table([table(sorted(map(analysis.hops.number_of, each))) for each in alluded]),
            phrases=self._texts([phrase for each in intent.yields.values() for phrase in each.says]),
            is_command=table([not _STATEMENT.match(first_words(ask)) for ask in intent.wordings]),
            disturbed_by=table(sorted(analysis.intent_numbers[other] for other in disturbed_by)),
            outputs=table(outputs or []),
            plans=table(plans),
        )

    def output(self, offer: Offer, links: Sequence[Sequence[int]] = (), tested: Sequence[Field | None] = ()) -> int:
        analysis, table = self.analysis, self.code.table
        return self.place(
            StepOutput,
            value=self._linked(step_routines.output_value, offer),
            words=self._linked(step_routines.words, offer.type),
            name=self.code.text(offer.name),
            heading=self._members(",", kind="yield" if offer.position is None else "given", origin=offer.name),
            phrases=self._texts(offer.phrases),
            short_phrase=self.code.text(short_phrase(offer)),
            key_hop=analysis.hops.by_key(offer.type) if isinstance(offer.type, Entity) else -1,
            position=-1 if offer.position is None else offer.position,
            conditions=table([self.condition(offer, field) for field in tested]),
            links=table([table(groups) for groups in links]),
        )

    def condition(self, offer: Offer, field: Field | None) -> int:
        type_ = field.type if field else offer.type
        before, after = field.says[0].singular.split("{}") if field and field.says else ("", "")
        return self.place(
            StepCondition,
            value=self._linked(step_routines.tested_value, field),
            look_up=self._linked(step_routines.look_up_tested, field),
            words=self._linked(step_routines.words, type_),
            heading=self._members(",", condition=str(field or offer.name)),
            before=self.code.text(before),
            after=self.code.text(after),
            comparatives=self._texts([" is before ", " is after "] if type_ == DATE else [" is under ", " is over "]),
            unit={INT: 1, MONEY: 100, DATE: 1}[type_],  # type: ignore[index]
            is_round=type_ != DATE,
        )

    def link(self, link: dependency_graph.Link) -> int:
        table = self.code.table
        if link.taker not in self._takers:
            self._takers[link.taker] = self._members_for(link.taker)
        if link.routes not in self._routes:
            self._routes[link.routes] = table([table([table(route) for route in routes]) for routes in link.routes])
        return self.place(Link, routes=self._routes[link.routes], **self._takers[link.taker])

    def _members_for(self, taker: Taker) -> dict[str, int]:
        """Those that all links to it share."""
        table = self.code.table
        referring = [at for at in taker.wordings if {*taker.intent.wordings[at].referenced} - {taker.position}]
        return {
            "intent": self.analysis.intent_numbers[taker.intent],
            "position": taker.position,
            "heading": self._members(",", given=taker.variable.name),
            "is_set": isinstance(taker.variable.type, types.Set),
            "wordings": table([table(taker.wordings), table(referring)]),
        }

    def extra(self, step: DeclaredStep, supply: Supply) -> int:
        assert step.source
        code, given = self.code, step.intent.givens[supply.position].variable
        members = {"origin": supply.origin, "through": [*map(str, supply.fields)], "given": given.name}
        return self.place(
            Extra,
            position=supply.position,
            origin=self.output(offer_named(step.source.intent, supply.origin)) if supply.origin else 0,
            route=code.table(route_of(self.analysis, supply) or ()),
            is_set=isinstance(given.type, types.Set),
            heading=code.text(json.dumps(members, separators=(",", ":")) + "," if supply.origin else ""),
            choices=code.table([code.text(each) if isinstance(each, str) else each for each in supply.choices]),
        )

    def _phrasings(self, intent: Intent, phrasings: Sequence[program.Phrasing]) -> int:
        def placed(each: program.Phrasing) -> int:
            say = self._linked(step_routines.say, intent, each)
            is_command = opens_with_a_command(each.wording)
            return self.place(
                Phrasing, base=each.base, say=say, is_command=is_command, has_reference=bool(each.wording.referenced)
            )

        return self.code.table([*map(placed, phrasings)])

    def declared(self, workflow: Workflow, step: DeclaredStep, source: int) -> int:
        table, members = self.code.table, {}
        if step.source:
            edge = step.supplies[0]
            offer = offer_named(step.source.intent, edge.origin)
            members["origin"], members["route"] = self.output(offer), table(route_of(self.analysis, edge) or ())
            members["link"] = self.link(dependency_graph.Link(Taker(step.intent, edge.position, ()), ()))
            members["edge"] = self.code.text(f"{edge.origin} {edge.fields}")
            if step.test and can_test(self.analysis, step):
                members["condition"], members["is_above"] = self.condition(offer, step.test.field), step.test.is_above
                members["subjects"] = self._texts(step.test.says)
        return self.place(
            Declared,
            intent=self.analysis.intent_numbers[step.intent],
            workflow=self.code.text(workflow.name),
            source=source,
            extras=table([self.extra(step, supply) for supply in step.supplies[1:]]),
            phrasings=self._phrasings(step.intent, step.phrasings),
            next_phrasings=self._phrasings(step.intent, step.next_phrasings),
            again_phrasings=self._phrasings(step.intent, step.again_phrasings),
            **members,
        )

    def needs(self, step: DeclaredStep) -> list[int]:
        """Of the first step's givens."""
        first, found = step.source.intent if step.source and not step.source.source else None, []
        for supply in (each for each in step.supplies if each.origin):
            offer = offer_named(first, supply.origin) if first else None
            if offer and offer.position is not None and isinstance(offer.type, Entity):
                is_early = can_be_judged_early(step.intent, supply.position, offer.intent)
                need = self.place(
                    Need,
                    position=offer.position,
                    route=self.code.table(route_of(self.analysis, supply) or ()),
                    is_set=isinstance(step.intent.givens[supply.position].variable.type, types.Set),
                    fits=self._linked(step_routines.fits, step.intent, supply.position) if is_early else 0,
                )
                found.append(need)
        return found

    def plan(
        self, steps: Sequence[int], needs: Sequence[int], hops: Sequence[frozenset[int]], telling: Collection[int]
    ) -> int:
        table = self.code.table
        return self.place(
            structs.Plan,
            steps=table(steps),
            hops=table([table(sorted(each)) for each in hops]),
            hops_from=table([table(sorted(sums(hops[at:]))) for at in range(len(hops) + 1)]),
            needs=table(needs),
            telling_shapes=table(sorted(telling)),
        )


def lay_out(
    analysis: WorldAnalysis,
    intents: Sequence[Intent],
    refusable: Collection[Intent],
    hidden: Collection[Offer],
    plans: Mapping[Size, Sequence[Plan]],
    by_type: bool,
    is_written: bool = False,
) -> tuple[int, dict[tuple[Size, int], list[Intent]], list[Intent]]:
    """The tables, by intent; those that start a plan of each size and hops; and those that a link by type leaves."""
    writer, table = TableWriter(analysis), analysis.code.table
    outputs = _links_by_type(writer, intents, hidden) if by_type else {}
    placed: dict[DeclaredStep | None, int] = {None: 0}
    own: dict[Intent, dict[Size, list[list[int]]]] = {}
    counts, needs = PlanHops(analysis, is_written), dict[DeclaredStep, list[int]]()
    for size, plan in ((size, plan) for size, listed in plans.items() for plan in listed):
        for step in plan.steps:
            if step not in placed:
                placed[step] = writer.declared(plan.workflow, step, placed[step.source])
                needs[step] = writer.needs(step)
        telling = counts.telling_shapes(plan.steps)
        hops = counts.of_each(plan.steps, telling)
        all_needs = [*dict.fromkeys(need for step in plan.steps for need in needs[step])]
        address = writer.plan([placed[step] for step in plan.steps], all_needs, hops, telling)
        by_hops = own.setdefault(plan.steps[0].intent, {}).setdefault(size, [[] for _ in range(MAX_HOPS + 1)])
        for total in sums(hops):
            by_hops[total].append(address)
    declared = {step.intent for step in placed if step}
    needed = [each for each in intents if by_type or each in declared]
    found, starters, disturbing = {}, dict[tuple[Size, int], list[Intent]](), disturbers(needed)
    for intent in needed:
        listed = []
        for size, by_hops in own.get(intent, {}).items():
            listed.append(writer.place(Plans, services=size[0], steps=size[1], by_hops=table([*map(table, by_hops)])))
            for total in (at for at, each in enumerate(by_hops) if each):
                starters.setdefault((size, total), []).append(intent)
        found[intent] = writer.intent(intent, disturbing[intent], outputs.get(intent, []), intent in refusable, listed)
    return table([found.get(intent, 0) for intent in analysis.intents]), starters, [*outputs]


class _Group(NamedTuple):
    """The links from one offer to one service's actions, or to its questions."""

    first: int  # The number of its first taker, by which groups are in order.
    wanted: Wanted
    address: int


def _links_by_type(
    writer: TableWriter, intents: Sequence[Intent], hidden: Collection[Offer]
) -> dict[Intent, list[int]]:
    links = dependency_graph.Links(writer.analysis, intents)
    numbers = {taker: number for number, taker in enumerate(links.takers)}
    services = [*dict.fromkeys(taker.intent.service for taker in links.takers)]
    place = cache(writer.link)

    def groups_to(service: str, offer: Offer) -> Iterator[_Group]:
        by_wanted: dict[Wanted, list[dependency_graph.Link]] = {}
        for link in links.leaving(offer, service):
            if (later := link.taker.intent) is not offer.intent:
                by_wanted.setdefault(Wanted.QUESTION if later.answer else Wanted.ACTION, []).append(link)
        for wanted, own in by_wanted.items():
            yield _Group(numbers[own[0].taker], wanted, writer.code.table([*map(place, own)]))

    abroad: dict[Hashable, list[_Group]] = {}  # The groups in other services are the same for a service's like offers.
    outputs: dict[Intent, list[int]] = {}
    for intent in intents:
        offers = offers_of(intent) if argument_roles.writes(intent) and not intent.answer else ()
        for offer in (each for each in offers if each not in hidden):
            key = intent.service, offer.type, "" if isinstance(offer.type, Entity) else offer.name
            if key not in abroad:
                abroad[key] = [group for each in services if each != intent.service for group in groups_to(each, offer)]
            if groups := sorted([*abroad[key], *groups_to(intent.service, offer)]):
                leaving = [[each.address for each in groups if each.wanted is wanted] for wanted in Wanted]
                origin = writer.output(offer, leaving, dependency_graph.testable(writer.analysis, offer))
                outputs.setdefault(intent, []).extend([origin] * (_YIELDS_TO_A_GIVEN if offer.position is None else 1))
    return outputs
