"""Runs the generating routines on one universe at a time, and holds the arrays that they work in."""

from __future__ import annotations

import array
import ctypes
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paracosm.engine.compiler.linker import Routine
from paracosm.engine.plan import Kind
from paracosm.engine.routines.definitions import in_python
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.structs import MEMO_SLOTS, Status
from paracosm.engine.vm.thread_state import Failure, machine_list, workspace
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import WorldAnalysis
from paracosm.generators.quota import Quota
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.routines import quota_loop
from paracosm.generators.routines.context import KINDS, Context, QuotaState
from paracosm.generators.routines.records import NUMBERS, RECORD_WORDS, TEXTS
from paracosm.generators.routines.run_settings import RunSettings
from paracosm.generators.routines.workflows.sampler import make_workflow
from paracosm.grammar.diagnostics import Diagnostic, WorldError
from paracosm.grammar.program import Intent

_MEMO_WORDS = 2**18
_REASONS = tuple(Reject)
_ROOM, _ROOM_FOR_SETUPS = (1024, 4096), (4096, 2**20)  # A journal's entries and text, at first.
_ROW_NUMBERS = [NUMBERS.index(name) for name in ("kind", "level", "hash", "hops", "is_twin")]
PATIENCE = 1_000  # The draws that one task may take.


def kinds_of(intent: Intent) -> list[Kind]:
    if not argument_roles.writes(intent):
        return [Kind.QUESTION]
    return [Kind.ACTION, Kind.REFUSAL] if argument_roles.can_be_refused(intent) else [Kind.ACTION]


class Row(NamedTuple):
    """The record of a task that Python has a hand in."""

    kind: Kind
    level: int
    identity: int
    texts: dict[str, str]  # Those of TEXTS, and perhaps its events.
    hops: int = 0
    is_twin: int = 0  # Of the row before it.


@dataclass
class Batch:
    """The tasks of one universe: a record for each, with its texts' ends counted from the start of `text`."""

    key: int
    records: NDArray[np.int64]
    text: bytes
    short: dict[Quota, int]
    events: dict[int, str] = field(default_factory=dict)  # By a task's identity.

    @classmethod
    def empty(cls, key: int) -> Batch:
        return cls(key, np.empty((0, RECORD_WORDS), np.int64), b"", {})

    def rows(self) -> Iterator[Row]:
        ends = self.records[:, len(NUMBERS) :].ravel().tolist()
        texts = iter([self.text[start:end].decode() for start, end in pairwise([0, *ends])])
        for kind, level, identity, hops, is_twin in self.records[:, _ROW_NUMBERS].tolist():
            yield Row(KINDS[kind], level, identity, dict(zip(TEXTS, texts, strict=False)), hops, is_twin)

    def plus(self, rows: Sequence[Row]) -> Batch:
        if not rows:
            return self
        texts = [row.texts.get(name, "").encode() for row in rows for name in TEXTS]
        records = np.zeros((len(rows), RECORD_WORDS), np.int64)
        records[:, _ROW_NUMBERS] = [(KINDS.index(x.kind), x.level, x.identity, x.hops, x.is_twin) for x in rows]
        records[:, len(NUMBERS) :] = len(self.text) + np.cumsum([*map(len, texts)]).reshape(len(rows), -1)
        events = self.events | {row.identity: row.texts["events"] for row in rows if "events" in row.texts}
        return Batch(self.key, np.vstack([self.records, records]), b"".join([self.text, *texts]), self.short, events)


class Runner:
    """One thread's. It keeps count of rejected draws and tallies across universes."""

    def __init__(
        self,
        analysis: WorldAnalysis,
        intents: Mapping[Quota, Sequence[Intent]],
        is_trial: bool = False,
        patience: int = PATIENCE,
        setting: RunSettings | None = None,
    ) -> None:
        """For a quota of workflows, `intents` are those that may come first."""
        self.analysis = analysis
        self._intents = [*dict.fromkeys(intent for own in intents.values() for intent in own)]
        # Twins count toward the actions. Quotas of one form run the same code, so together they find it in the cache.
        self.quotas = sorted(intents, key=lambda quota: (quota.kind != Kind.REFUSAL, quota.form))
        self.tallies = np.zeros((len(analysis.arguments) + 1, 2), np.int64)
        self.unshown = np.zeros(len(analysis.facts) + 1, np.int64)
        self._rejects = np.zeros((len(self.quotas), len(Reject)), np.int64)
        self._states = {quota: in_python(QuotaState)(KINDS.index(quota.kind), quota.hops) for quota in self.quotas}
        self._lists: list[array.array[int]] = []
        for row, (quota, state) in enumerate(self._states.items()):
            makers = [analysis.routine(quota_loop.make_task, intent) for intent in intents[quota]]
            if quota.kind == Kind.WORKFLOW:
                makers = [analysis.routine(make_workflow)]
                state.services, state.steps = quota.services, quota.steps
                state.starters = self._list([analysis.intent_numbers[intent] for intent in intents[quota]])
            state.makers = self._list([analysis.code.link(maker) - analysis.code.base for maker in makers])
            state.rejects = self._rejects[row].ctypes.data
            if quota.kind == Kind.REFUSAL and (twins := Quota(Kind.ACTION, quota.hops)) in self._states:
                state.twins = ctypes.addressof(self._states[twins])
        refusable = {intent for quota in intents if quota.kind == Kind.REFUSAL for intent in intents[quota]}
        self._refusable = np.zeros(len(analysis.intents), np.int64)
        if refusable and not is_trial:
            self._refusable[:] = [intent in refusable for intent in analysis.intents]
        self.context = in_python(Context)(
            quotas=self._list([ctypes.addressof(state) for state in self._states.values()]),
            patience=patience,
            is_trial=is_trial,
            unshown=self.unshown.ctypes.data,
            refusable=self._refusable.ctypes.data,
            tallies=self.tallies.ctypes.data,
            **asdict(setting or RunSettings()),
        )
        self._memo = np.empty(2 * MEMO_SLOTS + _MEMO_WORDS, np.int64)
        self._memo[: 2 * MEMO_SLOTS], self._memo_address = 0, self._memo.ctypes.data
        is_planting = any(intent.setup for listed in intents.values() for intent in listed)
        self._journal = Journal(0, *(_ROOM_FOR_SETUPS if is_planting else _ROOM))

    def _list(self, items: list[int]) -> int:
        self._lists.append(block := machine_list(items))
        return block.buffer_info()[0]

    @property
    def rejects(self) -> dict[Quota, Counter[Reject]]:
        counts = zip(self.quotas, self._rejects.tolist(), strict=True)
        return {quota: Counter({reason: row[reason] for reason in _REASONS if row[reason]}) for quota, row in counts}

    @contextmanager
    def working_on(self, universe: Universe) -> Iterator[None]:
        """What the machine keeps is of one universe, so each run starts with an empty memo."""
        if universe.setup:
            self._journal = universe.journal()
        elif self._journal.header.setup:
            self._journal = Journal(0, *_ROOM)
        self._journal.header.universe = universe.store.address
        m, table = workspace().machine, self._memo_address
        room = table + 16 * MEMO_SLOTS
        m.memo, m.memo_top, m.memo_end = table, room, room + 8 * _MEMO_WORDS
        try:
            yield
        finally:
            if m.memo_top > room:
                self._memo[: 2 * MEMO_SLOTS] = 0

    def run(self, universe: Universe, routine: Routine, *arguments: int, source: bytes = b"") -> bytes:
        with self.working_on(universe):
            return self._journal.output(
                self.analysis.code, routine, ctypes.addressof(self.context), *arguments, source=source
            )

    def fill(self, universe: Universe, wanted: Mapping[Quota, int], key: int, routine: Routine | None = None) -> Batch:
        """Raises WorldError for a bug in the world. With its own `routine`, it raises that one's Failure."""
        code, context, total = self.analysis.code, self.context, sum(wanted.values())
        address, space = code.link(routine or self.analysis.routine(quota_loop.fill)), workspace()
        counters = self._rejects.copy(), self.tallies.copy()
        while True:
            records = np.empty((total, RECORD_WORDS), np.int64)
            taken, sources = np.zeros(2 * total + 1, np.int64), np.zeros(len(self.analysis.hops.all) + 1, np.int64)
            context.record, context.made, context.sources = records.ctypes.data, taken.ctypes.data, sources.ctypes.data
            context.slots, context.key = len(taken), key
            for quota, state in self._states.items():
                state.wanted = wanted.get(quota, 0)
            space.arguments[0] = ctypes.addressof(context)
            with self.working_on(universe):
                size = space.transact(space.address, self._journal.address, address, b"", 0)
            if size >= 0:
                break
            failure = space.failure(code, -size)
            if failure.status != Status.EPISODE_FULL or not self._journal.grow():
                raise failure if routine else self._explain(failure)
            self._rejects[:], self.tallies[:] = counters
        short = {quota: state.wanted for quota, state in self._states.items() if state.wanted}
        records = records[: total - sum(short.values())]
        records[:, len(NUMBERS) :] -= space.machine.out
        return Batch(key, records, space.out[:size], short)

    def _explain(self, failure: Failure) -> WorldError:
        if failure.status != Status.STOPPED:
            is_known = len(self._intents) == 1 and all(quota.kind != Kind.WORKFLOW for quota in self.quotas)
            what = f"a task of `{self._intents[0].name}`" if is_known else "a task"
            span = (self._intents or self.analysis.intents)[0].span
            return WorldError([failure.diagnostic(f"{what} can't be drawn", span)])
        intent, space = self.analysis.intents[self.context.culprit], workspace()
        prompt = space.text(space.machine.message)
        message = f"the solution of `{intent.name}` runs, but misses its own goal"
        fix = f"the goal or a tool is wrong; the task was: {prompt}"
        missed = [goal for position, goal in enumerate(intent.goals) if self.context.missed >> position & 1]
        return WorldError(Diagnostic(f"{message} `{goal.name}`", goal.span, fix) for goal in missed)
