"""Plays seeded random calls, to find tools that never succeed and calls that end in a fault."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from paracosm.engine.compiler import episode_access, tool_calls
from paracosm.engine.compiler.compiler import routine_of
from paracosm.engine.tools.arguments import encode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK, Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.lint.argument_fuzzer import Guesser, Values
from paracosm.generators.quota import Quota
from paracosm.generators.routines.quota_loop import NUMBERS, TEXTS
from paracosm.generators.routines.runner import Runner, kinds_of
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic, Span
from paracosm.grammar.program import Intent, Program, Tool

MAX_ROWS = 50_000  # A call may scan a table, so a larger universe isn't played in.
_SOLUTIONS = 2  # Of each intent.
_TURNS = 12  # In one episode.
_CALLS = 40  # Of each tool.
_CALLS_BEFORE_GIVING_UP = 1_000
_USER_TRIES = 30
_NEW_CELLS = 200
_SHOWN = 160  # Characters of a call or a refusal.


@dataclass
class _Opening:
    """The start of an episode: who asks, by row number, and the calls that solve a task."""

    users: bytes = b""
    calls: list[dict[str, Any]] = field(default_factory=list)


class _Record:
    """How the calls of one tool have gone."""

    def __init__(self, tool: Tool, program: Program) -> None:
        self.tries, self.works, self.faults = 0, False, False
        self.is_runaway = False  # It ran out of fuel or memory, which takes too long to do twice.
        self.lacks = ""  # An entity of which there was no row to pass.
        # Of the calls that got furthest before they were refused: the places and words, and the last one's arguments.
        self.refusals: defaultdict[Span | None, Counter[str]] = defaultdict(Counter)
        self.best: dict[str, Any] = {}
        self._furthest = -1
        checks = [line for each in program.invariants.values() for invariant in each for line in invariant.body]
        lines = [*tool.function.body, *checks]
        self._depths: dict[Span | None, int] = {
            node.span: depth for depth, line in reversed(list(enumerate(lines))) for node in tree.reach(line)
        }

    def refused(self, arguments: dict[str, Any], failure: Failure) -> None:
        if (depth := self._depths.get(failure.span, -1)) > self._furthest:
            self._furthest = depth
            self.refusals.clear()
        if depth == self._furthest:
            self.refusals[failure.span][failure.message] += 1
            self.best = arguments


def play(universe: Universe, intents: Iterable[Intent]) -> list[Diagnostic]:
    """Warnings about the named services' tools. The world's examples must pass, and `intents` give tasks."""
    if sum(map(universe.store.count, universe.world.layout.tables.values())) > MAX_ROWS:
        return []
    return _Player(universe, intents).warnings()


def _openings(universe: Universe, intents: Iterable[Intent]) -> Iterator[_Opening]:
    for intent in intents:
        if any(call.tool.external for call in argument_roles.calls_in(intent)):
            continue
        quota = Quota(kinds_of(intent)[0], 0)
        batch = Runner(analysis_of(universe.world), {quota: [intent]}).fill(universe, {quota: _SOLUTIONS}, 0)
        for ends in batch.records[:, len(NUMBERS) :].tolist():
            texts = {name: batch.text[start:end] for name, start, end in zip(TEXTS[1:], ends, ends[1:], strict=False)}
            yield _Opening(texts["users"], json.loads(texts["solution"]))


def _vouched_for(program: Program) -> set[Tool]:
    """The tools that an example calls without expecting a refusal."""
    nodes = [node for example in program.examples for node in tree.walk(*example.body)]
    doubted = {part for node in nodes if isinstance(node, tree.Refused) for part in tree.walk(node)}
    return {node.tool for node in nodes if isinstance(node, tree.CallTool) and node not in doubted}


def _brief(text: str) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "…"


class _Player:
    def __init__(self, universe: Universe, intents: Iterable[Intent]) -> None:
        self._universe, self._program, self._code = universe, universe.world.program, universe.world.code
        named = {service.name for service in self._program.services if service.requested}
        own = [tool for tool in self._program.tools.values() if not tool.external]
        self._judged = [t for t in own if t.service in named and t not in self._program.article_tools.values()]
        self._records = {tool: _Record(tool, self._program) for tool in own}
        self._faults: dict[Span, Diagnostic] = {}
        self._random = Random(0)
        self._guesser = Guesser(universe, self._random)
        self._openings = list(_openings(universe, (each for each in intents if each.service in named)))
        self._begin(_Opening())

    def warnings(self) -> list[Diagnostic]:
        records, vouched = self._records, _vouched_for(self._program)
        for opening in self._openings:
            self._begin(opening)
        while wanted := self._wanting(self._judged, _CALLS):
            self._play(wanted, self._judged)
        # Other services' tools cost time to compile, so they join only when they might help.
        while wanted := self._wanting(
            (tool for tool in self._judged if not records[tool].works and tool not in vouched), _CALLS_BEFORE_GIVING_UP
        ):
            self._play(wanted, list(records) if records[wanted[0]].tries > 4 * _CALLS else self._judged)
        failing = [tool for tool in self._judged if not records[tool].works and tool not in vouched]
        found = [*self._faults.values(), *(each for tool in failing if (each := self._never(tool)))]
        return sorted(found, key=lambda each: (each.span.source.name, each.span.start))

    def _wanting(self, tools: Iterable[Tool], calls: int) -> list[Tool]:
        return [tool for tool in tools if self._records[tool].tries < calls and not self._records[tool].is_runaway]

    def _begin(self, opening: _Opening) -> None:
        self._journal, self._guesser.recent = Journal(self._universe.store.address), Values()
        self._written: set[tuple[int, int]] = set()  # Tables and rows.
        if opening.users and self._program.users:
            self._journal.run(self._code, episode_access.begin(self._code, numbered=True), source=opening.users)
        for call in opening.calls:
            if (tool := self._program.tools.get(call["name"])) and not tool.external:
                self._call(tool, call["arguments"])

    def _any_opening(self) -> _Opening:
        random, users = self._random, self._program.users
        if self._openings and random.random() < 0.5:
            opening = random.choice(self._openings)
            return _Opening(opening.users, opening.calls[: random.randint(0, len(opening.calls))])
        counts = {user.name: self._universe.store.count(self._code.layout.tables[user]) for user in users}
        for _ in range(_USER_TRIES if users and all(counts.values()) else 0):
            opening = _Opening(encode({name: random.randint(1, count) for name, count in counts.items()}).encode())
            self._begin(opening)
            conditions = (routine_of(self._code, each) for each in self._program.user_conditions)
            try:
                if all(self._journal.run(self._code, each)[0].machine.result for each in conditions):
                    return opening
            except Failure:
                break
        return _Opening(random.choice(self._openings).users if self._openings else b"")

    def _play(self, wanted: Sequence[Tool], others: Sequence[Tool]) -> None:
        """One episode. Tools that work are mixed in, since their writes and results may be what another needs."""
        random = self._random
        self._begin(self._any_opening())
        helpers = [tool for tool in others if not self._records[tool].is_runaway]
        for _ in range(_TURNS):
            tool = random.choice(wanted if random.random() < 0.6 else helpers)
            if (record := self._records[tool]).is_runaway:
                continue
            record.tries += 1
            like = record.best if not record.works and random.random() < 0.6 else {}
            try:
                arguments = self._guesser.arguments(tool, like)
            except LookupError as missing:
                record.lacks = str(missing)
            else:
                self._call(tool, arguments)

    def _call(self, tool: Tool, arguments: dict[str, Any]) -> None:
        guesser, record, source = self._guesser, self._records[tool], encode(arguments)
        try:
            result = self._journal.output(self._code, tool_calls.entry(self._code, tool), source=source.encode())
        except Failure as failure:
            return self._note(tool, arguments, failure)
        for each in tool.parameters:
            guesser.recent.add(arguments.get(each.name), each.type, each.name)
            if not record.works:
                guesser.known.add(arguments.get(each.name), each.type, each.name)
        record.works = True
        guesser.recent.add(json.loads(result), tool.function.returns)
        if tool.writes:
            self._learn_new_rows()

    def _learn_new_rows(self) -> None:
        """A tool needn't return the row that it creates."""
        code, journal, store = self._code, self._journal, self._universe.store
        cells = journal.run(code, episode_access.changed_cells(code))[0].result_list()
        rows = {(code.layout.columns[cell >> ROW_BITS].table, cell & ROW_MASK) for cell in cells[-_NEW_CELLS:]}
        for table, row in sorted(rows - self._written):
            if row > store.count(table):
                entity = self._program.entities[table]
                key, fields = json.loads(journal.output(code, episode_access.show_row(code, entity), row, False))
                self._guesser.recent.add_row(entity, key, fields)
        self._written |= rows

    def _note(self, tool: Tool, arguments: dict[str, Any], failure: Failure) -> None:
        if failure.status == Status.REFUSED:
            self._records[tool].refused(arguments, failure)
        elif failure.status != Status.BAD_JSON:  # That one is the guess's fault: an amount too large to spell.
            self._records[tool].is_runaway = failure.status >= Status.OUT_OF_FUEL
            self._records[tool].faults = True
            if tool in self._judged:
                found = failure.diagnostic(f"`{tool.name}` can fail without telling the agent why", tool.function.span)
                when = ", after other writes" if self._written else ""
                fix = f"{found.fix}; the arguments were {_brief(encode(arguments))}{when}"
                self._faults.setdefault(found.span, Diagnostic(found.message, found.span, fix, "warning"))

    def _never(self, tool: Tool) -> Diagnostic | None:
        record = self._records[tool]
        if record.refusals:
            span, messages = max(record.refusals.items(), key=lambda pair: pair[1].total())
            commonest = _brief(messages.most_common(1)[0][0])
            message = f"no random call of `{tool.name}` succeeds; those that get furthest are mostly told: {commonest}"
            fix = "change this, or the data; if a call can succeed, show it in an `example`"
            return Diagnostic(message, span or tool.function.span, fix, "warning")
        if record.faults:
            return None  # It has its warning.
        message = f"`{tool.name}` can't be called: there is no {record.lacks} to give it"
        return Diagnostic(message, tool.function.span, "create one in `data`, or in another tool", "warning")
