"""The checks on a race or a lost reply. Both branches must pass, or a task's being there would tell which it has."""

from __future__ import annotations

from paracosm.engine.events.mishap import BRANCHES, Mishap
from paracosm.engine.task import Task
from paracosm.generators.events.rivals import reward_of, rivals_of
from paracosm.generators.events.supplies import Attached
from paracosm.generators.reject_reasons import Reject
from paracosm.generators.rng import Rng


def fault_of(plain: Task, mishap: Mishap) -> tuple[str, str] | None:
    """The first check that fails and how, if one does."""
    seen = []
    for branch in BRANCHES[mishap.kind]:
        task = mishap.befalling(plain, branch)
        episode = task.start()
        results = [episode.call(call.name, call.arguments) for call in task.solution]
        failures = [(at, result.text) for at, result in enumerate(results) if not result.ok]
        if failures != [(mishap.position, mishap.message)] or not episode.score().reward:
            return Reject.REFUSED.check, f"the solution doesn't score in the branch `{branch}`"
        for rival in rivals_of(task):
            if reward_of(task, rival.calls):
                return Reject.NO_DECIDING_ROW.check, f"the rival `{rival.name}` scores in the branch `{branch}`"
        shared = min(map(len, mishap.look_ups.values()))
        seen.append(results[mishap.position + 1 :][:shared])
    return (Reject.HIDDEN_FACT.check, "no look-up tells the event's branches apart") if seen[0] == seen[1] else None


def certified(plain: Task, mishap: Mishap, rng: Rng) -> Attached | None:
    if fault_of(plain, mishap):
        return None
    branch = rng.one(BRANCHES[mishap.kind])
    return Attached(mishap.event(branch), mishap.solution(plain, branch))
