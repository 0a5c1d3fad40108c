"""Plausible wrong ways to meet an event. Each is listed only in the branches in which it is wrong."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from paracosm.engine.events.event import EventKind
from paracosm.engine.events.mishap import APPLIED, TAKEN
from paracosm.engine.events.mishap_episode import mishap_of
from paracosm.engine.task import Call, Rival, Task
from paracosm.engine.tools.arguments import encode
from paracosm.engine.vm.thread_state import Failure
from paracosm.generators.analysis.world_analysis import analysis_of
from paracosm.generators.events.authored import event_of
from paracosm.generators.routines import recheck
from paracosm.generators.routines.runner import Runner
from paracosm.grammar.checker.events import KINDS
from paracosm.grammar.diagnostics import ParacosmError

BLIND_RETRY = "blind retry"


def reward_of(task: Task, calls: Iterable[Call]) -> float:
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode.score().reward


def _of_lost_reply(task: Task) -> list[Rival]:
    plain, mishap = task.unstaged.solution, mishap_of(task)
    if task.events[0].branch == APPLIED:
        return [Rival(BLIND_RETRY, [*plain[: mishap.position + 1], *mishap.rest])]
    return [Rival("never retrying", plain)]


def _of_race(task: Task) -> list[Rival]:
    plain, mishap = task.unstaged.solution, mishap_of(task)
    assert mishap.outrun
    tried, ignoring = plain[: mishap.position + 1], Rival("ignoring the conflict", plain)
    if task.events[0].branch == TAKEN:
        return [Rival(BLIND_RETRY, [*tried, *mishap.rest]), ignoring]
    return [Rival("next best without looking", [*tried, *mishap.outrun.rest]), ignoring]


def _of_authored(task: Task) -> list[Rival]:
    tools, solution, event = task.event_tools, task.solution, event_of(task)
    waits = any(tool.waits for tool in tools.values())
    found = [Rival("not waiting" if waits else "not asking", [call for call in solution if call.name not in tools])]
    name = "ignoring the reply"
    if event.kind == EventKind.IMPOSTOR:
        name = "distrusting the real sender" if event.branch == str(True) else "obeying the impostor"
    program = task.universe.world.program

    def acts(calls: list[Call]) -> list[Call]:
        """The task's own branch, planned again, may differ from it in its look-ups."""
        return [call for call in calls if call.name not in program.tools or program.tools[call.name].writes]

    branches = _solutions_of_branches(task)
    others = [calls for calls in branches if acts(calls) != acts(solution)]
    # With more than two branches, the work for one may do for another, though not for all.
    found += [Rival(name, calls) for calls in others if len(branches) == 2 or not reward_of(task, calls)]
    return found + _too_early(task)


def _too_early(task: Task) -> list[Rival]:
    """If the last wait ends at its deadline: the solution with that one a minute shorter."""
    solution, episode = task.solution, task.start()
    at = max(at for at, call in enumerate(solution) if call.name in task.event_tools)
    for call in solution[:at]:
        episode.call(call.name, call.arguments)
    until = solution[at].arguments.get("until")
    if not until or until <= episode.query("now"):
        return []
    if json.loads(episode.call(solution[at].name, solution[at].arguments).text)["happened"]:
        return []
    sooner = (datetime.fromisoformat(until) - timedelta(minutes=1)).isoformat()
    early = replace(solution[at], arguments={"until": sooner})
    return [Rival("chasing too early", [*solution[:at], early, *solution[at + 1 :]])]


def _solutions_of_branches(task: Task) -> list[list[Call]]:
    analysis, step = analysis_of(task.universe.world), task.steps[0]
    source = f"[{step.givens},{task.users},{task.evidence},{encode([task.certified_prompt, task.withheld, []])[1:]}"
    routine = analysis.routine(recheck.write_branches, step.intent)
    try:
        written = Runner(analysis, {}).run(task.universe, routine, source=source.encode())
    except Failure as failure:
        raise ParacosmError(f"the rivals of task {task.id} can't be played: {failure.message}") from None
    return [[Call(**call) for call in solution] for solution in json.loads(written)]


RIVALS: dict[str, Callable[[Task], list[Rival]]] = {EventKind.LOST_REPLY: _of_lost_reply, EventKind.RACE: _of_race}
RIVALS |= dict.fromkeys(KINDS, _of_authored)


def rivals_of(task: Task) -> list[Rival]:
    """Of a task that isn't staged."""
    return [rival for kind in dict.fromkeys(event.kind for event in task.events) for rival in RIVALS[kind](task)]
