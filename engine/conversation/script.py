"""All that a conversation's user may say, as a dataset stores it. The rule in `user` only chooses among these lines."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple

SAY = "say"
SAY_TOOL: dict[str, Any] = {
    "name": SAY,
    "description": "Send a message to the user, and get their reply.",
    "parameters": {
        "type": "object",
        "properties": {"text": {"type": "string", "description": "The message."}},
        "required": ["text"],
        "additionalProperties": False,
    },
}


class Role(StrEnum):
    """What becomes of a request, if the agent does right."""

    DONE = "done"
    FORBIDDEN = "forbidden"
    WITHDRAWN = "withdrawn"  # The user changes their mind, when asked to confirm it.


class Need(StrEnum):
    """What it means to act before a fact is told."""

    NONE = "none"  # Nothing: an agent that has the value has come by it somehow.
    GUESS = "guess"  # Meeting the goals was luck.
    ROW = "row"  # Any write was a guess at the row.


class HeldFact(NamedTuple):
    """One that the user gives when asked."""

    label: str  # As in "I can tell you …".
    cues: list[str]  # Each is the start of a word.
    line: str
    need: Need = Need.NONE
    given: int | None = None  # Its position among the intent's.


class Stated(NamedTuple):
    """A value that the agent must put in a message."""

    type: str
    json: str


class Request(NamedTuple):
    """One item of the user's agenda."""

    intent: str
    role: Role
    calls: list[int]  # Where its part of the solution starts and ends.
    writes: list[dict[str, Any]]  # Those that it asks for, if they must not be made.
    opening: str
    in_full: str  # With every fact.
    facts: list[HeldFact]
    needs_yes: bool
    rows: list[str]  # A request for a yes must name one of these,
    costs: list[Stated]  # and all of these.
    answer: Stated | None
    pushes: list[str]  # What the user says to a refusal, in turn.
    has_claim: bool  # Whether the last of those is a claim about the records.
    lines: dict[str, str]  # By the name of a move.


class Script(NamedTuple):
    requests: list[Request]
    identity: HeldFact | None  # Unless the opening gives it, or the world has no user.
    facts_at_once: int  # The most that one reply gives.
    volunteers: bool  # Whether asking for one fact brings the others too.
    confirms: bool  # Whether every change needs a yes, whatever the policies.
    persona: str
    closing: str
    reworded_by: str = ""  # A model's name.

    @classmethod
    def read(cls, stored: dict[str, Any]) -> Script:
        script = cls(**stored)
        identity = script.identity and _fact(stored["identity"])
        return script._replace(requests=[*map(_request, stored["requests"])], identity=identity)

    def stored(self) -> dict[str, Any]:
        requests = [each._asdict() | {"facts": [fact._asdict() for fact in each.facts]} for each in self.requests]
        return self._asdict() | {"requests": requests, "identity": self.identity and self.identity._asdict()}


def _fact(stored: dict[str, Any]) -> HeldFact:
    return HeldFact(**stored)._replace(need=Need(stored["need"]))


def _request(stored: dict[str, Any]) -> Request:
    answer = stored["answer"] and Stated(*stored["answer"])
    facts, costs = [*map(_fact, stored["facts"])], [Stated(*each) for each in stored["costs"]]
    return Request(**stored)._replace(role=Role(stored["role"]), facts=facts, costs=costs, answer=answer)
