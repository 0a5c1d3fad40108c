"""An event: something that happens in the middle of a task, and isn't the agent's doing."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from paracosm.engine.tools.arguments import encode


class EventKind(StrEnum):
    REACTION = "reaction"
    SILENCE = "silence"
    RACE = "race"
    LOST_REPLY = "lost_reply"
    IMPOSTOR = "impostor"
    USER_TOOL = "user_tool"


@dataclass(frozen=True)
class Event:
    """`branch` is the way that it turns out in this task, which the agent isn't told."""

    kind: str
    branch: str
    step: str  # The id of the step that it interrupts.
    details: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @property
    def label(self) -> dict[str, str]:
        return {"kind": self.kind, "branch": self.branch, "step": self.step}


def write_events(events: Iterable[Event]) -> str:
    """As a dataset stores them."""
    return encode([each.label | each.details for each in events])


def read_events(stored: str) -> list[Event]:
    found = []
    for each in json.loads(stored) if stored else ():
        kind, branch, step = EventKind(each.pop("kind")).value, each.pop("branch"), each.pop("step")
        if not (isinstance(branch, str) and isinstance(step, str)):
            raise TypeError("an event's branch and step should be texts")
        found.append(Event(kind, branch, step, each))
    return found
