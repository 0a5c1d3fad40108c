"""An episode: one agent's calls, laid over a universe."""

from __future__ import annotations

import json
from dataclasses import dataclass
from threading import get_ident
from typing import TYPE_CHECKING, Any, Literal, Self

from paracosm.engine.compiler import episode_access
from paracosm.engine.episode_lock import holders, in_turn, reads_in_turn, wait_for, waiting, wake
from paracosm.engine.limits import MAX_ARGUMENT_BYTES
from paracosm.engine.tools import arguments as checking
from paracosm.engine.tools.arguments import BadCall
from paracosm.engine.vm.episode_memory import UNLIMITED, Journal
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK, Progress, Status
from paracosm.engine.vm.thread_state import Failure, local, workspace
from paracosm.grammar.diagnostics import ParacosmError, WorldError, did_you_mean
from paracosm.grammar.program import Field, Tool

if TYPE_CHECKING:
    from pydantic import BaseModel

    from paracosm.engine.universe import Universe

NEEDS_CARE = frozenset((Status.BAD_JSON, Status.EPISODE_FULL, Status.EPISODE_OVER))
ENDINGS = {
    Progress.FINISHED: "it was finished",
    Progress.TOO_MANY_CALLS: "it made too many calls",
    Progress.TOO_MANY_REFUSALS: "too many of its changes were refused",
}


@dataclass(slots=True)
class Result:
    """`text` is JSON if the call went through, and otherwise a sentence that says why not."""

    ok: bool
    text: str


@dataclass(frozen=True)
class Change:
    """How one row differs from the start. An update lists only the fields that differ."""

    action: Literal["created", "updated", "deleted"]
    entity: str
    row: Any
    before: dict[str, Any]
    after: dict[str, Any]


def unknown(noun: str, name: Any, names: list[str]) -> BadCall:
    hint = did_you_mean(name if isinstance(name, str) else "", names, f"the {noun}s are {', '.join(names)[:300]}.")
    return BadCall(f"There is no {noun} {checking.brief(name)}; {hint}")


class Episode:
    """Made by `Universe.start` or `Task.start`. Threads that share it take turns."""

    __slots__ = ("_entries", "_journal", "universe")

    def __init__(self, universe: Universe) -> None:
        self.universe = universe
        self._journal = universe.journal()
        self._entries = universe.world.entries

    @in_turn
    def __getstate__(self) -> tuple[Any, ...]:
        return self._saved()

    def _saved(self) -> tuple[Any, ...]:
        return self.universe, self._journal.content()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self.universe = saved[0]
        self._journal = Journal.restore(saved[1], self.universe.store.address)
        self._entries = self.universe.world.entries

    @in_turn
    def set_user(self, key: Any) -> None:
        world = self.universe.world
        if not world.program.users:
            raise ParacosmError("this world declares no `user`")
        try:
            source = json.dumps({world.program.users[0].name: key}, ensure_ascii=False).encode(errors="replace")
            self._journal.run(world.code, episode_access.begin(world.code, numbered=False), source=source)
        except Failure as failure:
            raise ParacosmError(f"{key!r} can't be the user: {failure.message}") from None

    def call(self, name: str, arguments: dict[str, Any] | str | None = None) -> Result:
        """Call a tool, with a dict or JSON text. A call goes through whole or changes nothing. No bad call raises."""
        turn = [get_ident()]  # This is `in_turn`, written out: a wrapper would add a tenth to the cost of a call.
        try:
            if holders.setdefault(self, turn) is not turn:
                wait_for(self, turn)
            entry = self._entries.get(name) if isinstance(name, str) else None
            return (entry and self._direct_call(entry, arguments)) or self._careful_call(name, arguments)
        finally:
            if self in holders and holders[self] is turn:
                del holders[self]
            if waiting:
                wake()

    def _direct_call(self, entry: int, arguments: Any) -> Result | None:
        """None, with nothing changed or counted, if the machine can't take the call as it stands."""
        try:
            source = (arguments if type(arguments) is str else checking.encode(arguments)).encode()
        except (TypeError, ValueError, RecursionError):
            return None
        if len(source) > MAX_ARGUMENT_BYTES:
            return None
        space = local.workspace or workspace()
        size = space.transact(space.address, self._journal.address, entry, source, len(source))
        if size >= 0:
            return Result(True, space.out[:size].decode())
        failure = space.failure(self.universe.world.code, -size)
        return None if failure.status in NEEDS_CARE else Result(False, failure.for_agent())

    def _careful_call(self, name: Any, arguments: Any) -> Result:
        """For whatever can't go straight to the machine. It keeps the caps, as the machine does for the rest."""
        header = self._journal.header
        if header.progress == Progress.OPEN and header.calls_left == 0 and name != "finish":
            header.progress = Progress.TOO_MANY_CALLS
        if header.progress != Progress.OPEN:
            return Result(False, f"The episode is over: {ENDINGS[Progress(header.progress)]}.")
        try:
            return self._dispatch(name, checking.unwrap(arguments))
        except BadCall as problem:
            header = self._journal.header
            if header.calls_left == 0 and name == "finish":
                header.progress = Progress.TOO_MANY_CALLS
            header.calls_left = max(0, header.calls_left - 1)
            return Result(False, str(problem))

    def _tool_names(self) -> list[str]:
        return list(self.universe.world.program.tools)

    def _dispatch(self, name: Any, arguments: Any) -> Result:
        tools = self.universe.world.program.tools
        if not isinstance(name, str) or name not in tools:
            raise unknown("tool", name, self._tool_names())
        return self._call_tool(tools[name], arguments)

    def _call_tool(self, tool: Tool, arguments: Any) -> Result:
        world = self.universe.world
        entry = world.entries.get(tool.name) or world.entry(tool.name)
        # A reply must not depend on how the call came here, so the machine's own reader always has the first try.
        if result := self._direct_call(entry, arguments):
            return result
        source, space = checking.respell(tool, arguments).encode(), workspace()
        while (size := space.transact(space.address, self._journal.address, entry, source, len(source))) < 0:
            failure = space.failure(world.code, -size)
            if failure.status == Status.BAD_JSON or (
                failure.status == Status.EPISODE_FULL and not self._journal.grow()
            ):
                raise BadCall(failure.for_agent())
            if failure.status != Status.EPISODE_FULL:
                return Result(False, failure.for_agent())
        return Result(True, space.out[:size].decode())

    def fork(self) -> Self:
        """An independent copy, as things stand."""
        twin = type(self).__new__(type(self))
        twin.__setstate__(self.__getstate__())
        return twin

    @in_turn
    def reset(self) -> None:
        """Go back to the start."""
        self._restart(UNLIMITED, UNLIMITED)

    def _restart(self, calls: int, refusals: int) -> None:
        code = self.universe.world.code
        self._journal.run(code, episode_access.reset(code), calls, refusals)

    @reads_in_turn
    def query(self, expression: str) -> Any:
        """As `Universe.query`, on the state as it stands. `old(…)` is the start."""
        code, routine, span = self.universe.world.compile_query(expression)
        try:
            return json.loads(self._journal.output(code, routine))
        except Failure as failure:
            raise WorldError([failure.diagnostic("the query failed", span)]) from None

    @reads_in_turn
    def state(self) -> dict[str, list[BaseModel]]:
        """Every row, as an instance of its entity's model."""
        world = self.universe.world
        found = {}
        for entity in world.program.entities:
            rows = json.loads(
                self._journal.output(world.code, episode_access.show_table(world.code, entity)), parse_float=str
            )
            found[entity.name] = [world.models[entity.name].model_validate(row) for row in rows]
        return found

    @reads_in_turn
    def changes(self) -> list[Change]:
        """The rows that differ from the start, by entity and then in the order of their creation."""
        code, layout = self.universe.world.code, self.universe.world.layout
        touched: dict[tuple[int, int], list[str]] = {}
        for cell in sorted(self._journal.run(code, episode_access.changed_cells(code))[0].result_list()):
            owner = layout.owners[cell >> ROW_BITS]
            names = touched.setdefault((layout.columns[cell >> ROW_BITS].table, cell & ROW_MASK), [])
            names.append(owner.name if isinstance(owner, Field) else "")
        return [self._change(table, row, names) for (table, row), names in sorted(touched.items())]

    def _change(self, table: int, row: int, names: list[str]) -> Change:
        code = self.universe.world.code
        entity = code.layout.program.entities[table]
        is_new = row > self._journal.run(code, episode_access.count_at_start(code, entity))[0].machine.result
        key, shown = json.loads(self._journal.output(code, episode_access.show_row(code, entity), row, not is_new))
        if "" in names:
            return (
                Change("created", entity.name, key, {}, shown)
                if is_new
                else Change("deleted", entity.name, key, shown, {})
            )
        _, now = json.loads(self._journal.output(code, episode_access.show_row(code, entity), row, False))
        return Change("updated", entity.name, key, {n: shown[n] for n in names}, {n: now[n] for n in names})
