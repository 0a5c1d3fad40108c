"""Draws arguments for a tool, as JSON values, from what a universe holds and what an episode has shown."""

from __future__ import annotations

import datetime
import json
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from typing import Any

from paracosm.engine.compiler import episode_access
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.grammar import time_formats, tree, types
from paracosm.grammar.program import Tool
from paracosm.grammar.types import BOOL, DATE, INT, MONEY, TEXT, TIME, Entity, Type

_ROWS = 60  # Of each table.
_ITEMS = 12  # Of each list.
_RECENT = 8
_SMALL = (0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 5, 7, 14, 30, 100, -1)


def _within(value: Any, type_: Type, name: str) -> Iterator[tuple[Type, str, Any]]:
    """A value and its parts, each with its type and the name that it stands under."""
    if value is None:
        return
    yield (type_ := types.required(type_)), name, value
    if isinstance(type_, types.Collection):
        for item in value[:_ITEMS]:
            yield from _within(item, type_.element, name)
    elif isinstance(type_, types.Struct):
        items = [value[each] for each in type_.names] if type_.names is not None else value
        for at, (item, member) in enumerate(zip(items, type_.members, strict=True)):
            yield from _within(item, member, type_.names[at] if type_.names else name)
    elif isinstance(type_, Entity) and len(type_.keys) == 1:
        yield from _within(value, type_.keys[0].type, type_.keys[0].name)
    elif type_ == types.JSON:
        yield from _within_untyped(value, name)


def _within_untyped(value: Any, name: str) -> Iterator[tuple[Type, str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _within_untyped(item, key)
    elif isinstance(value, list):
        for item in value[:_ITEMS]:
            yield from _within_untyped(item, name)
    elif value is not None:
        yield {bool: BOOL, int: INT, float: MONEY, str: TEXT}[type(value)], name, value


class Values:
    """Values by type, and by type and name."""

    def __init__(self) -> None:
        self.of: defaultdict[Type | tuple[Type, str], list[Any]] = defaultdict(list)

    def add(self, value: Any, type_: Type, name: str = "") -> None:
        for kind, label, part in _within(value, type_, name):
            self.of[kind].append(part)
            self.of[kind, label].append(part)

    def add_row(self, entity: Entity, key: Any, fields: dict[str, Any]) -> None:
        for field in entity.stored:
            self.add(fields.get(field.name), field.type, field.name)
        self.add(key if entity.keys else None, entity)


class ArgumentFuzzer:
    def __init__(self, universe: Universe, random: Random) -> None:
        self._random, self._today = random, universe.today
        self.known = Values()  # What the universe holds, and arguments that have worked.
        self.recent = Values()  # Of this episode.
        self._rows: dict[tuple[Entity, str], dict[str, Any]] = {}
        self._constants: dict[Tool, Values] = {}
        code, journal = universe.world.code, Journal(universe.store.address)
        for entity, table in universe.world.layout.tables.items():
            count = universe.store.count(table)
            for row in random.sample(range(1, count + 1), min(count, _ROWS)):
                key, fields = json.loads(journal.output(code, episode_access.show_row(code, entity), row, False))
                self._rows[entity, str(key)] = fields
                self.known.add_row(entity, key, fields)

    def arguments(self, tool: Tool, like: dict[str, Any]) -> dict[str, Any]:
        """About half of `like` is kept. Raises LookupError if a row is needed of a table that has none."""
        found = {}
        for each in tool.parameters:
            if each.name in like and self._random.random() < 0.6:
                found[each.name] = like[each.name]
                self._recall(like[each.name], each.type)
            elif not each.default or self._random.random() < 0.4:
                found[each.name] = self._value(tool, each.type, each.name)
        return found

    def _recall(self, value: Any, type_: Type, depth: int = 2) -> None:
        """The next argument often has to agree with a row: its owner, its code, its balance."""
        if isinstance(type_, Entity) and depth:
            fields = self._rows.get((type_, str(value)), {})
            for field in type_.stored:
                self._recall(fields.get(field.name), field.type, depth - 1)
            self.recent.add_row(type_, value, fields)

    def _value(self, tool: Tool, type_: Type, name: str) -> Any:
        random = self._random
        if isinstance(type_, types.Optional):
            return None if random.random() < 0.5 else self._value(tool, type_.inner, name)
        if not isinstance(type_, Entity) and random.random() < 0.3:
            return self._invented(tool, type_, name)
        sources = (
            (0.6, self.recent.of[type_, name][-_RECENT:]),
            (0.4, self.recent.of[type_][-_RECENT:]),
            (0.5, self.known.of[type_, name]),
            (0.3, self._constants_of(tool).of[type_]),
            (1 if isinstance(type_, Entity) else 0.3, self.known.of[type_] or self.recent.of[type_]),
        )
        found = next((values for chance, values in sources if values and random.random() < chance), None)
        value = random.choice(found) if found else self._invented(tool, type_, name)
        self._recall(value, type_)
        return value

    def _invented(self, tool: Tool, type_: Type, name: str) -> Any:
        random = self._random
        match type_:
            case types.List(element) | types.Set(element):
                return [self._value(tool, element, name) for _ in range(random.choice((0, 1, 1, 1, 2, 3)))]
            case types.Struct(members, names):
                return {each: self._value(tool, kind, each) for each, kind in zip(names or (), members, strict=True)}
            case types.Enum(labels=labels):
                return random.choice(labels)
            case Entity():
                raise LookupError(type_)
        number = random.choice(_SMALL)
        if isinstance(type_, types.Formatted) or type_ == types.DATETIME:
            day = datetime.date.fromordinal(min(max(1, self._today.toordinal() + number), 3_652_059))
            moment = datetime.datetime.combine(day, datetime.time(random.randrange(24), random.choice((0, 0, 30))))
            return time_formats.spelled(moment, type_)
        if type_ == DATE:
            return str(datetime.date.fromordinal(min(max(1, self._today.toordinal() + number), 3_652_059)))
        if type_ == TIME:
            return f"{random.randrange(24):02}:{random.choice((0, 0, 30)):02}"
        if type_ == TEXT:
            return f"word{random.randrange(1000)}" if number else ""
        return random.random() < 0.5 if type_ == BOOL else number

    def _constants_of(self, tool: Tool) -> Values:
        """What the tool's own code might compare an argument with."""
        if tool not in self._constants:
            found = self._constants[tool] = Values()
            nodes = list(tree.reach(*tool.function.body))
            messages = {part for node in nodes if isinstance(node, tree.Require) for part in tree.walk(node.message)}
            for node in nodes:
                if isinstance(node, tree.Constant) and node not in messages:
                    if isinstance(node.value, int) and node.type in (INT, MONEY) and abs(node.value) < 10**12:
                        for near in (node.value - 1, node.value, node.value + 1):
                            found.add(near if node.type == INT else near / 100, node.type)
                    elif node.type == TEXT:
                        found.add(node.value, TEXT)
        return self._constants[tool]
