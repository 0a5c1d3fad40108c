"""Fills a universe's quotas of conversations."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from paracosm.engine.conversation.script import SAY
from paracosm.engine.routines.definitions import in_python
from paracosm.engine.universe import Universe
from paracosm.engine.world import stream_key
from paracosm.generators.analysis import request_facts
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.conversations.drafts import Draft
from paracosm.generators.conversations.levels import LEVELS, Agenda
from paracosm.generators.conversations.writer import Writer
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.rng import QuickRng
from paracosm.generators.routines.conversations.agenda import Agendas, Slot, draw_request, make_conversation
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.runner import Row, Runner
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Intent


@dataclass(frozen=True)
class Requests:
    """The intents that give tasks by themselves. One that is listed twice is drawn twice as often."""

    allowed: Sequence[Intent] = ()
    forbidden: Sequence[Intent] = ()

    def for_slot(self, slot: Slot) -> list[Intent]:
        able = filter(request_facts.can_be_a_request, self.forbidden if slot is Slot.FORBIDDEN else self.allowed)
        return [intent for intent in able if slot is Slot.PLAIN or request_facts.changes_rows(intent)]

    def agendas(self, level: int) -> list[Agenda]:
        written = LEVELS[level].agendas + (() if self.for_slot(Slot.FORBIDDEN) else LEVELS[level].without_refusals)
        return [agenda for agenda in written if all(map(self.for_slot, agenda))]


class _AgendaRunner(Runner):
    """Its records hold drafts."""

    def __init__(
        self, analysis: WorldAnalysis, quotas: Sequence[Quota], requests: Requests, setting: RunSettings
    ) -> None:
        super().__init__(analysis, dict.fromkeys(quotas, ()), setting=setting)
        self._refusable[[analysis.intent_numbers[intent] for intent in requests.forbidden]] = True
        code = analysis.code
        slots = {slot for quota in quotas for agenda in requests.agendas(quota.level) for slot in agenda} | {Slot.PLAIN}
        drawers = [
            self._list(
                [code.link(analysis.routine(draw_request, each)) - code.base for each in requests.for_slot(slot)]
            )
            if slot in slots
            else 0
            for slot in Slot
        ]
        self._agendas = []
        for quota, state in self._states.items():
            agendas = self._list([self._list([*agenda]) for agenda in requests.agendas(quota.level)])
            self._agendas.append(in_python(Agendas)(agendas, self._list(drawers), LEVELS[quota.level].holds_back))
            state.agendas = ctypes.addressof(self._agendas[-1])
            state.level = quota.level
            state.makers = self._list([code.link(analysis.routine(make_conversation)) - code.base])


class ConversationMaker:
    def __init__(
        self, analysis: WorldAnalysis, quotas: Sequence[Quota], requests: Requests, setting: RunSettings
    ) -> None:
        if SAY in analysis.program.tools:
            raise ParacosmError(f"this world has a tool `{SAY}`, which conversations need for the user; rename it")
        self.quotas, self._runner = quotas, _AgendaRunner(analysis, quotas, requests, setting)

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        return self._runner.rejects

    def make(self, universe: Universe, wanted: Mapping[Quota, int], key: int, patience: int) -> Iterator[Row]:
        self._runner.context.patience = patience
        for row in self._runner.fill(universe, wanted, stream_key(key, "conversations")).rows():
            own_lines, *drafts = from_json(row.texts["plan"])
            rng = QuickRng("user", str(key), str(row.identity))
            writer = Writer(universe.world, LEVELS[row.level], row.texts["user"], own_lines, rng)
            script = writer.write([*map(Draft.read, drafts)])
            solution, plan = (
                to_json(writer.solution).decode(),
                to_json(script.stored()).decode(),
            )  # Quicker than `json`.
            row.texts.update(prompt=script.requests[0].opening, solution=solution, plan=plan)
            yield row
