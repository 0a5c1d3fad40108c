"""Lays out, for the machine, the intents that workflows are made of and the links between them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from paracosm.engine.compiler import scorer, shared_writes
from paracosm.engine.compiler.linker import Routine
from paracosm.engine.plan import writes_of
from paracosm.engine.vm.structs import Block
from paracosm.generators.analysis import argument_roles, dependency_graph
from paracosm.generators.analysis.hop_graph import Hop
from paracosm.generators.analysis.step_interfaces import (
    Offer,
    bears_on_declining,
    disturbs,
    first_words,
    offers_of,
    spoken_of,
)
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.routines import candidate, certificate, quota_loop, tightness, workflow_state, workflow_steps
from paracosm.generators.routines.workflow_state import Sort
from paracosm.grammar import types
from paracosm.grammar.program import Field, Intent
from paracosm.grammar.types import DATE, INT, MONEY, Entity

_YIELDS_TO_A_GIVEN = 2  # How much likelier an edge is to start at one.
# A sentence that opens so is taken for a statement, which can't run on from "Then".
_STATEMENT = re.compile(
    r"(I|We|You|He|She|It|They|My|Our|Your|The|An?|This|That|These|Those|There|If|As|Since|Because|For|On|In|From|At"
    r"|Now|Also|Next|Then|First|Hi|Hello|Sorry|Bad|Good|Plans|Some|Someone|Time)\b|[^A-Z]|.[^a-z]|\S*[,:]|$"
)


class Parts:
    """Blocks lie in the world's code, so they last as long as it does. Hold the code's lock while making them."""

    def __init__(self, analysis: WorldAnalysis) -> None:
        self.analysis, self.code = analysis, analysis.code

    def place(self, content: Block) -> int:
        return self.code.base + self.code.string(bytes(content))

    def _offset(self, routine: Routine) -> int:
        return self.code.link(routine) - self.code.base

    def _built(self, build: Callable[..., Any], arity: int, *subjects: Hashable) -> int:
        return self._offset(self.analysis.routine(build, arity, *subjects))

    def _texts(self, texts: Collection[str]) -> int:
        return self.code.table([self.code.text(text) for text in texts])

    def _members(self, opening: str, **members: object) -> int:
        return self.code.text(opening + json.dumps(members, separators=(",", ":"))[1:-1])

    def part(self, intent: Intent, others: Collection[Intent], origins: Sequence[int] | None) -> int:
        """Without `origins`, it reads drafts in place of making them."""
        analysis, table = self.analysis, self.code.table
        chosen = (
            analysis.roles[intent].of(tool, at).chosen for owner, tool, at in analysis.arguments if owner is intent
        )
        spoken = [spoken_of(intent, ask, analysis.program.entities) for ask in intent.wordings]
        draft = (quota_loop.read_draft, 0) if origins is None else (candidate.plan_task, 3)
        return self.place(
            workflow_state.Part(
                draft=self._built(*draft, intent),
                certify=self._built(certificate.certify, 2, intent),
                stands=self._built(workflow_steps.stands, 1, intent),
                send=self._built(workflow_steps.send, 1, intent),
                footprint=self._offset(scorer.footprint(self.code, intent)),
                record=self._offset(shared_writes.recording(self.code, intent)),
                missed=self._offset(scorer.missed_goals(self.code, intent)),
                tighten=self._built(tightness.check, 3, intent),
                describe=self._built(quota_loop.put_givens, 1, intent),
                number=analysis.intents.index(intent),
                service=[service.name for service in analysis.program.services].index(intent.service),
                name=self.code.text(intent.name),
                heading=self._members("{", service=intent.service, intent=intent.name),
                has_ties=any(chosen),
                creates=table(sorted(analysis.hops.number_of(e) for e in writes_of(intent) if isinstance(e, Entity))),
                speaks_of=table([table([*map(analysis.hops.number_of, each)]) for each in spoken]),
                phrases=self._texts([phrase for each in intent.yields.values() for phrase in each.says]),
                commands=table([not _STATEMENT.match(first_words(ask)) for ask in intent.wordings]),
                disturbed_by=table([analysis.intents.index(other) for other in others if disturbs(other, intent)]),
                origins=table(origins or []),
            )
        )

    def origin(self, offer: Offer, links: Sequence[Sequence[Sequence[int]]] = ()) -> int:
        analysis, table = self.analysis, self.code.table
        return self.place(
            workflow_state.Origin(
                value=self._built(workflow_steps.offered, 1, offer),
                words=self._built(workflow_steps.words, 1, offer.type),
                name=self.code.text(offer.name),
                heading=self._members(",", kind="yield" if offer.position is None else "given", origin=offer.name),
                phrases=self._texts(offer.phrases),
                key_step=analysis.hops.all.index(Hop(offer.type)) if isinstance(offer.type, Entity) else -1,
                position=-1 if offer.position is None else offer.position,
                conditions=table(
                    [self.condition(offer, field) for field in dependency_graph.testable(analysis, offer) if links]
                ),
                links=table([table([table(group) for group in groups]) for groups in links]),
            )
        )

    def condition(self, offer: Offer, field: Field | None) -> int:
        type_ = field.type if field else offer.type
        before, after = field.says[0].singular.split("{}") if field else ("", "")
        return self.place(
            workflow_state.Condition(
                value=self._built(workflow_steps.tested, 1, field),
                look_up=self._built(workflow_steps.look_up, 1, field),
                words=self._built(workflow_steps.words, 1, type_),
                heading=self._members(",", condition=str(field or offer.name)),
                before=self.code.text(before),
                after=self.code.text(after),
                comparatives=self._texts(
                    [" is before ", " is after "] if type_ == DATE else [" is under ", " is over "]
                ),
                unit={INT: 1, MONEY: 100, DATE: 0}[type_],  # type: ignore[index]
            )
        )

    def link(self, link: dependency_graph.Link) -> int:
        table, taker = self.code.table, link.taker
        referring = [at for at in taker.wordings if {*taker.intent.wordings[at].referenced} - {taker.position}]
        return self.place(
            workflow_state.Link(
                part=self.analysis.intents.index(taker.intent),
                position=taker.position,
                heading=self._members(",", given=taker.variable.name),
                is_set=isinstance(taker.variable.type, types.Set),
                routes=table([table([table(route) for route in routes]) for routes in link.routes]),
                wordings=table([table(taker.wordings), table(referring)]),
            )
        )


def lay_out(
    analysis: WorldAnalysis, intents: Sequence[Intent], refusable: Collection[Intent], hidden: Collection[Offer]
) -> tuple[int, list[Intent]]:
    """The table of parts, by intent, and the intents that a workflow can start with."""
    parts, links = Parts(analysis), dependency_graph.Links(analysis, intents)
    addresses: dict[dependency_graph.Link, int] = {}
    found, starters = {}, []
    for intent in intents:
        origins = []
        for offer in offers_of(intent) if argument_roles.writes(intent) and not intent.answer else ():
            groups: dict[Sort, dict[str, list[int]]] = {sort: {} for sort in Sort}
            for link in links.leaving(offer) if offer not in hidden else ():
                later = link.taker.intent
                if link not in addresses:
                    addresses[link] = parts.link(link)
                may_decline = later in refusable and bears_on_declining(link.taker)
                for sort in [Sort.QUESTION] if later.answer else [Sort.ACTION, *[Sort.FORBIDDEN] * may_decline]:
                    groups[sort].setdefault(later.service, []).append(addresses[link])
            if any(groups.values()):
                origin = parts.origin(offer, [[*by_service.values()] for by_service in groups.values()])
                origins += [origin] * (_YIELDS_TO_A_GIVEN if offer.position is None else 1)
        found[intent] = parts.part(intent, intents, origins)
        starters += [intent] * bool(origins)
    return analysis.code.table([found.get(intent, 0) for intent in analysis.intents]), starters
