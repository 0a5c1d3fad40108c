"""What the rollouts of each task came to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from paracosm.adapters.diagnosis import job_failures
from paracosm.adapters.diagnosis.fault_sites import Site, TaskSites
from paracosm.adapters.diagnosis.first_error import Evidence, Trace, trace
from paracosm.adapters.evaluation.replay import Attempt
from paracosm.engine.rival_match import has_met_event
from paracosm.engine.task import Task
from paracosm.engine.world import World
from paracosm.grammar.atoms import Atom


@dataclass(eq=False)
class TaskStats:
    """It doesn't keep its task, which would keep the whole universe."""

    index: int
    id: str
    hops: int
    intents: list[str]  # The names of their atoms.
    demands: set[str]
    sites: set[Site]
    setting: frozenset[Atom]  # The data and policies of its environment.
    level: int = 0  # A job or a conversation has no demands and no sites, so no other task is compared with it.
    group: str = field(default="", init=False)  # Under which its rivals are counted.
    rollouts: int = 0
    traces: list[Trace] = field(default_factory=list)  # One for each failure.

    @property
    def solved(self) -> int:
        return self.rollouts - len(self.traces)

    @property
    def mostly_fails(self) -> bool:
        return 2 * len(self.traces) > self.rollouts

    @cached_property
    def consensus(self) -> Trace | None:
        """The wrong step that most of its rollouts share, unless it says nothing about the world."""
        telling = [each for each in self.traces if each.evidence != Evidence.NONE]
        for way, count in Counter((each.mistake, each.detail) for each in telling).most_common(1):
            first = next(each for each in telling if (each.mistake, each.detail) == way)
            if 2 * count > self.rollouts and (count > 1 or first.evidence == Evidence.EXACT):
                return first
        return None


@lru_cache(maxsize=32)
def _setting(world: World) -> frozenset[Atom]:
    return frozenset(atom for atom in world.atoms if atom.keyword in ("data", "policy"))


def _begin(index: int, task: Task, outline: TaskSites, known: dict[Site, Site]) -> TaskStats:
    intents = [outline.world.omittable[step.intent] for step in outline.steps]
    demands = {demand for step in outline.steps for demand in outline.demands(step)}
    sites = {known.setdefault(site, site) for site in outline.sites()}
    return TaskStats(index, task.id, task.hops, intents, demands, sites, _setting(outline.world))


def _begin_with_rivals(index: int, task: Task) -> TaskStats:
    names = task.universe.world.omittable
    intents = [names[task.plan.job.job]] if task.plan.job else [names[step.intent] for step in task.steps]
    stats = TaskStats(index, task.id, 0, intents, set(), set(), frozenset(), task.level or 0)
    stats.group = intents[0] if task.plan.job else "conversations"
    return stats


def tally(attempts: Iterable[Attempt]) -> list[TaskStats]:
    """In the order of the tasks."""
    tallies: dict[int, TaskStats] = {}
    known: dict[Site, Site] = {}
    outline_of = lru_cache(maxsize=256)(TaskSites)
    for attempt in attempts:
        index, task = attempt.index, attempt.task
        if index not in tallies:
            tallies[index] = (
                _begin_with_rivals(index, task) if task.level else _begin(index, task, outline_of(task), known)
            )
        tallies[index].rollouts += 1
        if attempt.score.reward < 1:
            has_rivals = task.level or has_met_event(attempt.episode)
            tallies[index].traces.append(
                job_failures.trace(attempt) if has_rivals else trace(outline_of(task), attempt)
            )
    return [tallies[index] for index in sorted(tallies)]
