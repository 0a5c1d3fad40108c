"""Plays seeded random calls, to find tools that never succeed and calls that end in a fault."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from paracosm.engine.compiler import episode_access, tool_calls
from paracosm.engine.compiler.compiler import routine_of
from paracosm.engine.tools.arguments import encode
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK, Status
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis import argument_roles
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.lint.argument_fuzzer import ArgumentFuzzer, Values
from paracosm.generators.quota import Quota
from paracosm.generators.routines.records import NUMBERS, TEXTS
from paracosm.generators.routines.runner import Runner, kinds_of
from paracosm.grammar import tree, types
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
class _EpisodeStart:
    """The start of an episode: who asks, by row number, and the calls that solve a task."""

    users: bytes = b""
    calls: list[dict[str, Any]] = field(default_factory=list)
    setup: str = ""


class _ToolStats:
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


def fuzz(universe: Universe, intents: Iterable[Intent]) -> list[Diagnostic]:
    """Warnings about the named services' tools. The world's examples must pass, and `intents` give tasks."""
    if sum(map(universe.store.count, universe.world.layout.tables.values())) > MAX_ROWS:
        return []
    return _ToolFuzzer(universe, intents).warnings()


def _starts(universe: Universe, intents: Iterable[Intent]) -> Iterator[_EpisodeStart]:
    for intent in intents:
        if any(call.tool.external for call in argument_roles.calls_in(intent)):
            continue
        quota = Quota(kinds_of(intent)[0], 0)
        batch = Runner(analysis_of(universe.world), {quota: [intent]}).fill(universe, {quota: _SOLUTIONS}, 0)
        for ends in batch.records[:, len(NUMBERS) :].tolist():
            texts = {name: batch.text[start:end] for name, start, end in zip(TEXTS[1:], ends, ends[1:], strict=False)}
            yield _EpisodeStart(texts["users"], json.loads(texts["solution"]), texts["setup"].decode())


def _vouched_for(program: Program) -> set[Tool]:
    """The tools that an example calls without expecting a refusal, or that may work only after an event."""
    functions = [*program.examples, *(intent.solve for intent in program.intents.values() if intent.events)]
    nodes = [node for function in functions for node in tree.walk(*function.body)]
    doubted = {part for node in nodes if isinstance(node, tree.Refused) for part in tree.walk(node)}
    return {node.tool for node in nodes if isinstance(node, tree.CallTool) and node not in doubted}


def _tests_only_the_form_of_texts(tool: Tool, span: Span | None) -> bool:
    """Random text is no phone number or timestamp, so failing such a line says nothing about the tool."""
    nodes = list(tree.reach(*(node for node in tree.reach(*tool.function.body) if node.span == span)))
    reads_tables = any(isinstance(node, tree.Get | tree.Rows | tree.Find) for node in nodes)
    tested = [node.type for node in nodes if isinstance(node, tree.Local)]
    return not reads_tables and any(types.TEXT in types.parts(type_) for type_ in tested)


def _brief(text: str) -> str:
    text = text.replace("\n", " ")
    return text if len(text) <= _SHOWN else text[:_SHOWN] + "…"


class _ToolFuzzer:
    def __init__(self, universe: Universe, intents: Iterable[Intent]) -> None:
        self._universe, self._program, self._code = universe, universe.world.program, universe.world.code
        named = {service.name for service in self._program.services if service.requested}
        own = [tool for tool in self._program.tools.values() if not tool.external]
        self._judged = [t for t in own if t.service in named and t not in self._program.article_tools.values()]
        self._stats = {tool: _ToolStats(tool, self._program) for tool in own}
        self._faults: dict[Span, Diagnostic] = {}
        self._random = Random(0)
        self._argument_fuzzer = ArgumentFuzzer(universe, self._random)
        self._starts = list(_starts(universe, (each for each in intents if each.service in named)))
        self._begin(_EpisodeStart())

    def warnings(self) -> list[Diagnostic]:
        all_stats, vouched = self._stats, _vouched_for(self._program)
        for start in self._starts:
            self._begin(start)
        while wanted := self._wanting(self._judged, _CALLS):
            self._play(wanted, self._judged)
        # Other services' tools cost time to compile, so they join only when they might help.
        while wanted := self._wanting(
            (tool for tool in self._judged if not all_stats[tool].works and tool not in vouched),
            _CALLS_BEFORE_GIVING_UP,
        ):
            self._play(wanted, list(all_stats) if all_stats[wanted[0]].tries > 4 * _CALLS else self._judged)
        failing = [tool for tool in self._judged if not all_stats[tool].works and tool not in vouched]
        found = [*self._faults.values(), *(each for tool in failing if (each := self._never(tool)))]
        return sorted(found, key=lambda each: (each.span.source.name, each.span.start))

    def _wanting(self, tools: Iterable[Tool], calls: int) -> list[Tool]:
        return [tool for tool in tools if self._stats[tool].tries < calls and not self._stats[tool].is_runaway]

    def _begin(self, start: _EpisodeStart) -> None:
        self._universe = self._universe.with_setup(start.setup)
        self._journal, self._argument_fuzzer.recent = self._universe.journal(), Values()
        self._written: set[tuple[int, int]] = set()  # Tables and rows.
        if start.users and self._program.users:
            self._journal.run(self._code, episode_access.begin(self._code, numbered=True), source=start.users)
        for call in start.calls:
            if (tool := self._program.tools.get(call["name"])) and not tool.external:
                self._call(tool, call["arguments"])

    def _any_start(self) -> _EpisodeStart:
        random, users = self._random, self._program.users
        if self._starts and random.random() < 0.5:
            start = random.choice(self._starts)
            return _EpisodeStart(start.users, start.calls[: random.randint(0, len(start.calls))], start.setup)
        counts = {user.name: self._universe.store.count(self._code.layout.tables[user]) for user in users}
        for _ in range(_USER_TRIES if users and all(counts.values()) else 0):
            start = _EpisodeStart(encode({name: random.randint(1, count) for name, count in counts.items()}).encode())
            self._begin(start)
            conditions = (routine_of(self._code, each) for each in self._program.user_conditions)
            try:
                if all(self._journal.run(self._code, each)[0].machine.result for each in conditions):
                    return start
            except Failure:
                break
        return replace(random.choice(self._starts), calls=[]) if self._starts else _EpisodeStart()

    def _play(self, wanted: Sequence[Tool], others: Sequence[Tool]) -> None:
        """One episode. Tools that work are mixed in, since their writes and results may be what another needs."""
        random = self._random
        self._begin(self._any_start())
        helpers = [tool for tool in others if not self._stats[tool].is_runaway]
        for _ in range(_TURNS):
            tool = random.choice(wanted if random.random() < 0.6 else helpers)
            if (stats := self._stats[tool]).is_runaway:
                continue
            stats.tries += 1
            like = stats.best if not stats.works and random.random() < 0.6 else {}
            try:
                arguments = self._argument_fuzzer.arguments(tool, like)
            except LookupError as missing:
                stats.lacks = str(missing)
            else:
                self._call(tool, arguments)

    def _call(self, tool: Tool, arguments: dict[str, Any]) -> None:
        fuzzer, stats, source = self._argument_fuzzer, self._stats[tool], encode(arguments)
        try:
            result = self._journal.output(self._code, tool_calls.entry(self._code, tool), source=source.encode())
        except Failure as failure:
            return self._note(tool, arguments, failure)
        for each in tool.parameters:
            fuzzer.recent.add(arguments.get(each.name), each.type, each.name)
            if not stats.works:
                fuzzer.known.add(arguments.get(each.name), each.type, each.name)
        stats.works = True
        fuzzer.recent.add(json.loads(result), tool.function.returns)
        if tool.writes:
            self._learn_new_rows()

    def _learn_new_rows(self) -> None:
        """A tool needn't return the row that it creates."""
        code, journal = self._code, self._journal
        cells = journal.run(code, episode_access.changed_cells(code))[0].result_list()
        rows = {(code.layout.columns[cell >> ROW_BITS].table, cell & ROW_MASK) for cell in cells[-_NEW_CELLS:]}
        for table, row in sorted(rows - self._written):
            if row > self._universe.count(table):
                entity = self._program.entities[table]
                key, fields = json.loads(journal.output(code, episode_access.show_row(code, entity), row, False))
                self._argument_fuzzer.recent.add_row(entity, key, fields)
        self._written |= rows

    def _note(self, tool: Tool, arguments: dict[str, Any], failure: Failure) -> None:
        if failure.status == Status.REFUSED:
            self._stats[tool].refused(arguments, failure)
        elif failure.status != Status.BAD_JSON:  # That one is the guess's fault: an amount too large to spell.
            self._stats[tool].is_runaway = failure.status >= Status.OUT_OF_FUEL
            self._stats[tool].faults = True
            if tool in self._judged:
                found = failure.diagnostic(f"`{tool.name}` can fail without telling the agent why", tool.function.span)
                when = ", after other writes" if self._written else ""
                fix = f"{found.fix}; the arguments were {_brief(encode(arguments))}{when}"
                self._faults.setdefault(found.span, Diagnostic(found.message, found.span, fix, "warning"))

    def _never(self, tool: Tool) -> Diagnostic | None:
        stats = self._stats[tool]
        if stats.refusals:
            span, messages = max(stats.refusals.items(), key=lambda pair: pair[1].total())
            if _tests_only_the_form_of_texts(tool, span):
                return None
            commonest = _brief(messages.most_common(1)[0][0])
            message = f"no random call of `{tool.name}` succeeds; those that get furthest are mostly told: {commonest}"
            fix = "change this, or the data; if a call can succeed, show it in an `example`"
            return Diagnostic(message, span or tool.function.span, fix, "warning")
        if stats.faults:
            return None  # It has its warning.
        message = f"`{tool.name}` can't be called: there is no {stats.lacks} to give it"
        return Diagnostic(message, tool.function.span, "create one in `data`, or in another tool", "warning")
