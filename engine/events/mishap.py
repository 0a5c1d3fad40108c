"""Mishaps: the events that befall one of the agent's own writes, and that nobody has to write into a world."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from paracosm.engine.events.event import Event, EventKind
from paracosm.engine.task import Call, Task

APPLIED, DROPPED = "applied", "dropped"  # Whether the write whose reply is lost went through.
TAKEN, RELEASED = "taken", "released"  # Whether the other party in a race got the thing.
BRANCHES: dict[str, tuple[str, str]] = {EventKind.LOST_REPLY: (APPLIED, DROPPED), EventKind.RACE: (TAKEN, RELEASED)}
_SPARE_CALLS = 15  # To find out what happened. It is the same in both branches.


@dataclass(frozen=True)
class Outrun:
    """How a task stands once someone else has won its race."""

    calls: list[Call]  # What they did.
    setup: str  # The task's own, with their writes.
    givens: str
    rest: list[Call]  # The solution from the contested write on.


@dataclass(frozen=True)
class Mishap:
    """It holds both branches, so that `verify` can check the one that doesn't occur too."""

    kind: str
    step: str
    tool: str
    occurrence: int  # It befalls this call of the tool, counting from 1 those that would go through.
    message: str  # In place of the reply, in both branches.
    position: int  # Of that call in the solution.
    rest: list[Call]  # The solution from there on, if nothing happened.
    look_ups: dict[str, list[Call]] = field(default_factory=dict)  # By branch: those that show which it is.
    outrun: Outrun | None = None

    def event(self, branch: str) -> Event:
        details = {name: value for name, value in asdict(self).items() if name not in ("kind", "step") and value}
        return Event(str(self.kind), branch, self.step, details | {"position": self.position})

    @classmethod
    def of(cls, event: Event) -> Mishap:
        """Raises LookupError, TypeError or ValueError if it is damaged."""
        stored, outrun = event.details, None
        if event.branch not in BRANCHES[event.kind]:
            raise ValueError(f"a {event.kind} has no branch `{event.branch}`")
        if event.kind == EventKind.RACE:
            race = stored["outrun"]
            outrun = Outrun(
                _calls(race["calls"]), _a(str, race["setup"]), _a(str, race["givens"]), _calls(race["rest"])
            )
        return cls(
            event.kind,
            event.step,
            _a(str, stored["tool"]),
            _a(int, stored["occurrence"]),
            _a(str, stored["message"]),
            _a(int, stored["position"]),
            _calls(stored["rest"]),
            {branch: _calls(stored["look_ups"][branch]) for branch in BRANCHES[event.kind]},
            outrun,
        )

    def solution(self, plain: Task, branch: str) -> list[Call]:
        """The write meets the mishap, look-ups show how things stand, and what is left is done."""
        rest = self.outrun.rest if self.outrun and branch == TAKEN else self.rest[branch == APPLIED :]
        return [*plain.solution[: self.position + 1], *self.look_ups[branch], *rest]

    def befalling(self, plain: Task, branch: str) -> Task:
        return with_mishap(plain, self.event(branch), self.solution(plain, branch))

    def after_losing(self, plain: Task) -> Task:
        """The same request, with the winner's writes as part of how things stood at the start."""
        assert self.outrun
        solution = [*plain.solution[: self.position], *self.outrun.rest]
        universe = plain.universe.with_setup(self.outrun.setup)
        return replace(plain, universe=universe, solution=solution, givens=self.outrun.givens)


def with_mishap(plain: Task, event: Event, solution: list[Call]) -> Task:
    max_calls = plain.max_calls + _SPARE_CALLS + max(map(len, event.details["look_ups"].values()))
    return replace(plain, solution=solution, max_calls=max_calls, events=[event], undisturbed=plain)


def _a(type_: type, value: Any) -> Any:
    if not isinstance(value, type_):
        raise TypeError(f"an event has {value!r:.40} in place of a {type_.__name__}")
    return value


def _calls(stored: Any) -> list[Call]:
    if not stored:
        raise ValueError("an event lacks some of its calls")
    return [Call(_a(str, each["name"]), _a(dict, each["arguments"])) for each in stored]
