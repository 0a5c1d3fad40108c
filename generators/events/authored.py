"""Events that a world's author wrote. Every branch is certified, so this only names the one that is drawn."""

from __future__ import annotations

import json

from paracosm.engine.events.event import Event, EventKind
from paracosm.engine.task import Task
from paracosm.generators.events.supplies import Attached, Supply
from paracosm.generators.quota import Quota
from paracosm.generators.rng import Rng
from paracosm.grammar import types
from paracosm.grammar.program import Intent


def kind_of(intent: Intent) -> EventKind:
    return EventKind(intent.events[0].kind)


def event_of(task: Task) -> Event:
    step = task.steps[0]
    secret = step.intent.givens[step.intent.branch].variable
    value = json.loads(step.givens)[secret.name]
    branch = secret.type.members[secret.type.labels.index(value)] if isinstance(secret.type, types.Enum) else str(value)
    return Event(kind_of(step.intent).value, branch, step.id)


def _attach(task: Task, _: Rng) -> Attached:
    return Attached(event_of(task), task.solution)


def supplies_of(able: dict[Quota, list[Intent]]) -> list[Supply]:
    kinds = dict.fromkeys(kind_of(intent) for intents in able.values() for intent in intents)
    return [
        Supply(
            kind,
            {quota: [intent for intent in intents if kind_of(intent) == kind] for quota, intents in able.items()},
            _attach,
            has_twins=kind == EventKind.IMPOSTOR,
        )
        for kind in kinds
    ]
