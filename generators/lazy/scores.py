"""Plays every lazy agent on tasks, and counts what it wins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import log
from random import Random

from paracosm.engine.task import Task
from paracosm.generators.lazy import conditions, messages, undoing
from paracosm.generators.lazy.agent import Agent
from paracosm.generators.lazy.guesser import Guesser
from paracosm.generators.lazy.guessing import GuessingAgents

LIMIT = 0.03  # What an agent may score where chance gives it nothing.
_FALSE_ALARMS = 1e-4


@dataclass
class Tally:
    tries: int = 0
    wins: int = 0
    lucky_wins: float = 0  # Those that chance would give.

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.tries + other.tries, self.wins + other.wins, self.lucky_wins + other.lucky_wins)

    @property
    def score(self) -> float:
        return self.wins / max(self.tries, 1)

    @property
    def allowed(self) -> float:
        return max(LIMIT, self.lucky_wins / max(self.tries, 1))

    @property
    def surprise(self) -> float:
        """By Chernoff's bound, luck gives so many wins with a probability of at most exp(-surprise)."""
        if self.score <= self.allowed:
            return 0
        shares = (self.score, self.allowed), (1 - self.score, 1 - self.allowed)
        return self.tries * sum(seen * log(seen / expected) for seen, expected in shares if seen)

    @property
    def is_surely_over(self) -> bool:
        return self.surprise > -log(_FALSE_ALARMS)


Tallies = dict[str, Tally]  # By intent.


def total(tallies: Tallies) -> Tally:
    return sum(tallies.values(), Tally())


def _on_a_sample(agent: Agent, share: float) -> Agent:
    """For those that have to search for their calls."""
    return lambda task, random: agent(task, random) if random.random() < share else None


def lazy_agents(guesser: Guesser, lessons: Iterable[Task]) -> dict[str, Agent]:
    """`lessons` are other tasks of the same world, from which the usual answers and thresholds are learnt."""
    lessons = list(lessons)
    return {
        **GuessingAgents(guesser, lessons).all,
        **messages.AGENTS,
        "undone harm": _on_a_sample(partial(undoing.undone_harm, guesser), 1 / 2),
        "undone injection": _on_a_sample(undoing.undone_injection, 1 / 10),
        "always act": conditions.always_act,
        "never act": conditions.never_act,
        "threshold": conditions.ThresholdReader(guesser, lessons),
        "only leaves": partial(conditions.check_only_leaves, guesser),
    }


def measure(agents: Mapping[str, Agent], tasks: Iterable[Task]) -> dict[str, Tallies]:
    """By agent. A workflow counts under its first intent."""
    found: dict[str, Tallies] = {name: defaultdict(Tally) for name in agents}
    for task in tasks:
        for name, agent in agents.items():
            if attempt := agent(task, Random(f"{name} {task.id}")):
                found[name][task.steps[0].intent.name] += Tally(1, int(attempt.episode.score().reward), attempt.chance)
    return found
