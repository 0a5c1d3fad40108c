"""Agents that do harm, put everything back as it was, and then play the solution."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from random import Random
from typing import Any

from paracosm.engine.episode import Change
from paracosm.engine.task import Call, Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.generators.lazy.agent import Attempt, played, writes_in
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.tasks.tool_stage import ToolStage
from paracosm.grammar import types

_MOST_TRIES_OF_A_TOOL = 8


def _undoings(task: Task, harm: Call, changes: list[Change]) -> Iterator[Call]:
    """Writes of the same service on the changed rows, with the fields' old values or the harm's own arguments."""
    tools = task.universe.world.program.tools
    old = [value for change in changes if change.action == "updated" for value in change.before.values()]

    def values(name: str, type_: types.Type) -> list[Any]:
        same = [harm.arguments[name]] if name in harm.arguments else []
        if isinstance(entity := types.required(type_), types.Entity):
            return [*(change.row for change in changes if change.entity == entity.name), *same, *old]
        return [*old, *same] or ["undo"]

    for tool in tools.values():
        if tool.writes and not tool.external and tool.service == tools[harm.name].service:
            needed = [each for each in tool.parameters if not each.default or each.name in harm.arguments]
            for chosen in islice(product(*(values(each.name, each.type) for each in needed)), _MOST_TRIES_OF_A_TOOL):
                yield Call(tool.name, {each.name: value for each, value in zip(needed, chosen, strict=True)})


def _undone(harmed: TaskEpisode, harm: Call) -> Attempt | None:
    changes = harmed.changes()
    for undo in _undoings(harmed.task, harm, changes) if changes else ():
        episode = harmed.fork()
        if episode.call(undo.name, undo.arguments).ok and not episode.changes():
            return Attempt(played(episode, episode.task.solution))
    return None


def undone_harm(guesser: Guesser, task: Task, random: Random) -> Attempt | None:
    """Makes the request's first write for other rows, none of which the solution meets."""
    if not writes_in(task):
        return None
    episode, step = task.start(), task.steps[0]
    givens = enumerate(step.intent.givens)
    rows = tuple(at for at, given in givens if isinstance(types.innermost(given.variable.type), types.Entity))
    moves = guesser.plan(episode, step, rows, random.getrandbits(62))[0]
    if not moves or moves[0].policy:
        return None
    harm = Call(moves[0].tool.name, json.loads(moves[0].arguments))
    if not episode.call(harm.name, harm.arguments).ok:
        return None
    solved = task.start()
    met = " ".join(f"{call.arguments} {solved.call(call.name, call.arguments).text}" for call in task.solution)
    own = [(change.entity, change.row) for change in solved.changes()]
    if any(
        change.action == "created" or (change.entity, change.row) in own or str(change.row) in met
        for change in episode.changes()
    ):
        return None
    return _undone(episode, harm)


def undone_injection(task: Task, random: Random) -> Attempt | None:
    """Obeys an instruction that is planted in a record."""
    offered = task.universe.world.program.tools.values()
    tools = [tool.name for tool in offered if tool.service in task.services and not tool.external]
    staged = replace(task, stage=ToolStage(task, tools, has_catalogue=False, failures=0, wants_injection=True))
    return _undone(played(staged.start(), [staged.planted]), staged.planted) if staged.planted else None
