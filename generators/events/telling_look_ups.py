"""Finds look-ups by which an agent can tell whether its write went through.

That two results differ isn't enough, since the agent sees only one, and may never have seen how things stood. A list
must have gained an item that shows values of the write, which no other item in it shows.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any

from paracosm.engine.task import Call
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.tools.arguments import encode
from paracosm.grammar import tree, types
from paracosm.grammar.program import Program, Tool
from paracosm.grammar.types import Entity, Type

_MOST_CALLS_OF_A_TOOL = 24
_MOST_TO_OPEN = 4  # The items of a list that shows too little of each.


@dataclass
class Doubt:
    """The state after a write, in both branches."""

    calls: list[Call]  # So far. The last is the write.
    told: str  # All that the agent has read.
    applied: TaskEpisode
    dropped: TaskEpisode

    @property
    def program(self) -> Program:
        return self.applied.universe.world.program

    @property
    def tool(self) -> Tool:
        return self.program.tools[self.calls[-1].name]

    @cached_property
    def written(self) -> set[Any]:
        return values_in(self.calls[-1].arguments) - {""}

    @cached_property
    def known(self) -> dict[Type, list[Any]]:
        """What the agent might look up, by type: the write's values, the user, and the values of earlier calls."""
        found: dict[Type, list[Any]] = {}
        for call in reversed(self.calls):
            for parameter in self.program.tools[call.name].parameters if call.name in self.program.tools else ():
                type_, value = types.required(parameter.type), call.arguments.get(parameter.name)
                is_many = isinstance(type_, types.Collection)
                for each in (value or []) if is_many else [value]:
                    listed = found.setdefault(types.innermost(type_), [])
                    listed += [each] * (each not in (None, "", *listed))
            if call is self.calls[-1] and len(self.program.users) == 1:
                user = self.applied.query("user")
                found.setdefault(self.program.users[0], []).extend([user] * (str(user) in self.told))
        return found


def values_in(value: Any) -> set[Any]:
    if isinstance(value, dict | list):
        return {each for part in (value.values() if isinstance(value, dict) else value) for each in values_in(part)}
    return set() if value is None or isinstance(value, bool) else {value}


def telling_look_ups(doubt: Doubt, lost: str) -> tuple[list[Call], list[Call]] | None:
    """The shortest to read, if it went through and if it didn't. They show all that the reply `lost` would have."""
    needed = values_in(json.loads(lost)) - doubt.written if lost else set()
    needed = {value for value in needed if not (isinstance(value, str) and value in doubt.told)}
    found = [each for call in _look_ups(doubt) for each in _checks_from(doubt, call, needed)]
    return min(found, key=lambda each: each[0])[1:] if found else None


@lru_cache(maxsize=1024)
def _readers(program: Program, writer: Tool) -> list[Tool]:
    """Those that are offered whenever the writer is, and that touch a table which it writes."""

    def tables(tool: Tool, *kinds: type[tree.Node]) -> set[Entity]:
        nodes: list[Any] = [node for node in tree.reach(*tool.function.body) if isinstance(node, kinds)]
        rows = {types.innermost(node.type) for node in nodes if isinstance(node, tree.Get)}
        named = {node.field.entity if isinstance(node, tree.Get | tree.Store) else node.entity for node in nodes}
        return named | {each for each in rows if isinstance(each, Entity)}

    services, written = program.with_used([writer.service]), tables(writer, tree.Create, tree.Store)
    offered = (tool for tool in program.tools.values() if tool.service in services)
    return [
        tool for tool in offered if not (tool.writes or tool.external) and written & tables(tool, tree.Get, tree.Rows)
    ]


def _is_required(tool: Tool, name: str) -> bool:
    parameter = next(each for each in tool.parameters if each.name == name)
    return parameter.default is None and not isinstance(parameter.type, types.Optional)


def _look_ups(doubt: Doubt) -> Iterator[Call]:
    """With the required arguments, and at most one of the others."""
    for tool in _readers(doubt.program, doubt.tool):
        options = {}
        for parameter in tool.parameters:
            type_ = types.required(parameter.type)
            is_a_page = type_ == types.INT and parameter.default is not None
            options[parameter.name] = (
                type_.labels if isinstance(type_, types.Enum) else [] if is_a_page else doubt.known.get(type_, [])[:3]
            )
        required = [name for name in options if _is_required(tool, name)]
        choices = [required, *([*required, name] for name in options if name not in required)]
        every = (
            dict(zip(names, each, strict=True))
            for names in choices
            for each in product(*map(options.__getitem__, names))
        )
        yield from (Call(tool.name, arguments) for arguments in islice(every, _MOST_CALLS_OF_A_TOOL))


def _seen(episode: TaskEpisode, call: Call) -> Any:
    result = episode.call(call.name, call.arguments)
    return json.loads(result.text) if result.ok else None


def _key_of(item: Any) -> Any:
    return next(iter(item.values()), None) if isinstance(item, dict) else item


def _new_items(applied: Any, dropped: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each item that a list has gained, with what the list would hold otherwise."""
    if applied == dropped:
        return
    if isinstance(applied, dict) and isinstance(dropped, dict):
        for name in filter(dropped.__contains__, applied):
            yield from _new_items(applied[name], dropped[name])
    elif isinstance(applied, list) and isinstance(dropped, list):
        if len(applied) == len(dropped) and [*map(_key_of, applied)] == [*map(_key_of, dropped)]:
            for ours, theirs in zip(applied, dropped, strict=True):
                yield from _new_items(ours, theirs)
        elif len(applied) >= len(dropped):
            keys = [*map(_key_of, dropped)]
            changed = [item for item in applied if item not in dropped]
            yield from ((item, dropped) for item in changed if len(changed) == 1 or _key_of(item) not in keys)


def _checks_from(doubt: Doubt, call: Call, needed: set[Any]) -> Iterator[tuple[int, list[Call], list[Call]]]:
    """With how much there is to read. Where a list shows too little, its items are opened."""
    applied, dropped = _seen(doubt.applied, call), _seen(doubt.dropped, call)
    size, own = len(encode(applied)), doubt.written - values_in(call.arguments)

    def stands_out(item: Any, others: list[Any]) -> bool:
        echo = values_in(item) & own
        return bool(echo) and not any(echo <= values_in(other) for other in others)

    for item, others in _new_items(applied, dropped):
        is_plain = stands_out(item, others)
        if is_plain and needed <= values_in(applied):
            yield size, [call], [call]
            continue
        for tool in _readers(doubt.program, doubt.tool) if is_plain or len(others) <= _MOST_TO_OPEN else ():
            required = [each for each in tool.parameters if _is_required(tool, each.name)]
            if len(required) != 1 or not isinstance(required[0].type, Entity):
                continue
            *rest, opening = (Call(tool.name, {required[0].name: _key_of(each)}) for each in [*others, item])
            if (opened := _seen(doubt.applied, opening)) is None or _seen(doubt.dropped, opening) is not None:
                continue
            rest = [] if is_plain else rest
            if needed <= values_in([applied, opened]) and (
                is_plain or stands_out(opened, [_seen(doubt.applied, each) for each in rest])
            ):
                yield size + len(encode(opened)) * (1 + len(rest)), [call, *rest, opening], [call, *rest]
