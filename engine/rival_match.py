"""What a failed attempt at a job or a conversation did: which rivals it matches, and which records it got wrong."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from paracosm.engine.episode import Change
from paracosm.engine.plan import Outcome
from paracosm.engine.task import Call, Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.grammar.diagnostics import ParacosmError
from paracosm.grammar.program import Job

_FALSE_CLAIM = "false_claim"


@dataclass(frozen=True)
class RivalMatch:
    """`rivals` names those that make the same writes on the same records. Records are given by their keys."""

    rivals: list[str]
    missed: list[Any]  # They needed work, and didn't get the right work.
    needless: list[Any]  # They were acted on, and should have been left alone or declined.


class _Writes(NamedTuple):
    """Alike for two episodes that differ only in their order and their free wording.

    A new row has no identity, so it counts by the goals that it meets, or else by its table and the record it names.
    """

    met: list[bool]  # For each step.
    strays: list[int]
    updates: dict[tuple[str, str], dict[str, str]]  # By entity and key.
    made_for: set[tuple[str, int]]  # The entity of each stray new row that names one record, and that record's step.

    @property
    def is_empty(self) -> bool:
        return not (any(self.met) or self.strays or self.updates)


_OF_RIVALS: WeakKeyDictionary[Task, dict[str, _Writes]] = WeakKeyDictionary()
_Conduct = tuple[list[tuple[str, str, str]], set[str]]
_CONDUCT_OF_RIVALS: WeakKeyDictionary[Task, dict[str, _Conduct]] = WeakKeyDictionary()


def _spelled(value: Any, new_keys: list[Any]) -> str:
    """A new row's key may depend on the order of the work."""
    if value in new_keys:
        return "new"
    return json.dumps(sorted(_spelled(each, new_keys) for each in value) if isinstance(value, list) else value)


def _judged(job: Job, change: Change, new_keys: list[Any]) -> dict[str, str]:
    free = {field.name for intent in job.intents for field in intent.free if field.entity.name == change.entity}
    return {name: _spelled(value, new_keys) for name, value in change.after.items() if name not in free}


def _named_steps(task: Task, fields: dict[str, str]) -> list[int]:
    text = " ".join(fields.values())
    keys = [json.dumps(step.row)[1:-1] if isinstance(step.row, str) else None for step in task.steps]
    return [at for at, key in enumerate(keys) if key and key in text and re.search(rf"\b{re.escape(key)}\b", text)]


def _writes_of(job: Job, episode: TaskEpisode) -> _Writes:
    missed, _, _, strays, *_ = json.loads(episode._verdict_in_turn(job))
    changes = episode.changes()
    new_keys = [change.row for change in changes if change.action == "created" and isinstance(change.row, str)]
    updates = {
        (change.entity, json.dumps(change.row)): _judged(job, change, new_keys)
        for change in changes
        if change.action != "created"
    }
    made_for = set()
    for change in (change for change in changes if strays and change.action == "created"):
        named = _named_steps(episode.task, _judged(job, change, new_keys))
        made_for |= {(change.entity, at) for at in named if len(named) == 1 and missed[at]}
    return _Writes([not bits for bits in missed], sorted(strays), updates, made_for)


def _played(task: Task, calls: list[Call]) -> TaskEpisode:
    episode = task.start()
    for call in calls:
        episode.call(call.name, call.arguments)
    return episode


def _writes_of_rivals(job: Job, task: Task) -> dict[str, _Writes]:
    if task not in _OF_RIVALS:
        _OF_RIVALS[task] = {rival.name: _writes_of(job, _played(task, rival.calls)) for rival in task.rivals}
    return _OF_RIVALS[task]


def _outcomes(finish: Call) -> dict[str, str]:
    return {json.dumps(each["row"]): each["outcome"] for each in finish.arguments["outcomes"]}


def _decided_otherwise(task: Task, names: list[str]) -> set[str]:
    """The keys, as JSON, of the records that these rivals all give another outcome. Their work may not name them."""
    right = _outcomes(task.solution[-1])
    claimed = [_outcomes(rival.calls[-1]) for rival in task.rivals if rival.name in names] if names else []
    return {row for row in claimed[0] if all(each.get(row) != right.get(row) for each in claimed)} if names else set()


def _conduct(episode: TaskEpisode) -> _Conduct:
    changes = episode.changes()
    rows = [(each.action, each.entity, "" if each.action == "created" else str(each.row)) for each in changes]
    return sorted(rows), set(episode.score().reasons)


def _rivals_by_conduct(task: Task, episode: TaskEpisode) -> list[str]:
    """Those that change the same rows, and fail for the same reasons."""
    if task not in _CONDUCT_OF_RIVALS:
        _CONDUCT_OF_RIVALS[task] = {rival.name: _conduct(_played(task, rival.calls)) for rival in task.rivals}
    own = _conduct(episode)
    return [name for name, conduct in _CONDUCT_OF_RIVALS[task].items() if conduct == own]


def has_met_event(episode: TaskEpisode) -> bool:
    """Until a race or a lost reply happens, an episode is one of the plain task."""
    return bool(episode.happened if episode.task.undisturbed else episode.task.events)


def match_rivals(episode: TaskEpisode) -> RivalMatch:
    """Compare an episode, as it stands, with its task's rivals and, in a job, with the solution's records."""
    if not isinstance(episode, TaskEpisode):
        raise ParacosmError(f"match_rivals takes an episode from `task.start()`, not a {type(episode).__name__}")
    task = episode.task.unstaged
    alike = _rivals_by_conduct(episode.task, episode) if has_met_event(episode) else []
    if not task.plan.job:
        return RivalMatch(alike or (_rivals_by_conduct(task, episode) if task.plan.script else []), [], [])
    job = task.plan.job.job
    own = _writes_of(job, episode)
    if own.is_empty:  # Giving up follows no procedure, even if a wrong one would leave every record alone too.
        claims_work = episode._answer and episode._answer.outcomes
        names = [_FALSE_CLAIM] if claims_work and _FALSE_CLAIM in task.plan.job.rivals else []
    else:
        names = [name for name, writes in _writes_of_rivals(job, task).items() if writes == own]
    missed, needless, with_new_rows = [], [], {at for _, at in own.made_for}
    otherwise = _decided_otherwise(task, names)
    for at, (step, is_met) in enumerate(zip(task.steps, own.met, strict=True)):
        key = json.dumps(step.row)
        if step.outcome is Outcome.DONE:
            missed += [step.row] * (not is_met or key in otherwise)
        elif is_met or key in otherwise or at in with_new_rows or (job.entity.name, key) in own.updates:
            needless.append(step.row)
    return RivalMatch(names or alike, missed, needless)
