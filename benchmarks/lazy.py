"""What lazy agents score, and where the right row stands among those that a `whose` filter picks from.

    python benchmarks/lazy.py [--tasks N] [--keep DIR] [--only WORLD_OR_KIND ...]

It exits with 1 if an agent is above the limit on actions, refusals or workflows, or if a position is favoured.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from random import Random

from guessing import Guesser, references_of
from lazy_agents import LazyAgents

import paracosm
from paracosm.engine.task import Task
from paracosm.engine.world import World
from paracosm.generators.dataset.reader import Dataset

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects harbour"
# For each suite, its worlds and the hops of each kind. Retail has no longer refusals.
SUITES = {
    "library": (LIBRARY.split(), dict.fromkeys(["action", "refusal", "question", "workflow"], "1-3")),
    "harbour": (["harbour"], {"action": "1-3", "refusal": "1-3"}),
    "retail": (["retail"], {"action": "1-3", "refusal": "1"}),
}
LIMIT = 0.03
DEVIATIONS = 4  # Dozens of steps are tested, so three would raise false alarms.
_FEWEST_TO_RANK = 30
_WORST_SHOWN = 6


@dataclass
class Places:
    """How often the right row is listed first, and last, and how often chance would put it in either place."""

    picks: int = 0
    first: int = 0
    last: int = 0
    chance: float = 0
    variance: float = 0

    def add(self, position: int, among: int) -> None:
        self.picks += 1
        self.first += position == 0
        self.last += position == among - 1
        self.chance += 1 / among
        self.variance += (1 - 1 / among) / among

    @property
    def is_favoured(self) -> bool:
        gap = max(abs(self.first - self.chance), abs(self.last - self.chance))
        return self.picks >= _FEWEST_TO_RANK and gap > DEVIATIONS * math.sqrt(self.variance)

    def __str__(self) -> str:
        shares = (f"{count / self.picks:.1%}" for count in (self.first, self.last, self.chance))
        return "{:,} picks: first {}, last {}, chance {}".format(self.picks, *shares)


@dataclass
class Results:
    tasks: Counter[str] = field(default_factory=Counter)  # By intent, as are each agent's wins.
    wins: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    overall: Places = field(default_factory=Places)
    places: defaultdict[str, Places] = field(default_factory=lambda: defaultdict(Places))  # By a path's step.

    def score(self, agent: str) -> float:
        return self.wins[agent].total() / self.tasks.total()

    def worst(self, agent: str) -> list[tuple[str, int, int]]:
        """The intents that give an agent most of its score, with their wins and tasks."""
        return [(name, wins, self.tasks[name]) for name, wins in self.wins[agent].most_common(_WORST_SHOWN)]

    @property
    def favoured(self) -> dict[str, Places]:
        return {step: each for step, each in {"all steps": self.overall, **self.places}.items() if each.is_favoured}


def picks(guesser: Guesser, task: Task, counted: set[tuple[str, int, int]]) -> Iterator[tuple[str, int, int]]:
    """For each filter that picks one row: its step, the row's position, and the number of rows.

    Many tasks may pick the same row from the same list, which is one piece of evidence; `counted` holds those.
    The order is that of the solution's first result that shows them all or, if none does, the field's own.
    """
    paths = [reference["path"] for references in references_of(task) for reference in references]
    filtered = [(a, b) for path in paths for a, b in pairwise(path) if b["whose"] and len(b["rows"]) == 1]
    if not filtered:
        return
    episode = task.start()
    shown = [episode.call(call.name, call.arguments).text for call in task.solution]
    for before, hop in filtered:
        if (pick := (hop["step"], before["rows"][0], hop["rows"][0])) in counted:
            continue
        counted.add(pick)
        listed = guesser.listed(task, hop["step"], before["rows"][0])
        keys = {row: json.dumps(key, ensure_ascii=False, separators=(",", ":")) for row, key in listed.items()}
        text = next((text for text in shown if all(key in text for key in keys.values())), "")
        order = [row for _, _, row in sorted((text.find(key), at, row) for at, (row, key) in enumerate(keys.items()))]
        yield hop["step"], order.index(hop["rows"][0]), len(order)


def measure(agents: LazyAgents, tasks: Iterable[Task]) -> Results:
    """A workflow counts under its first intent."""
    results, universe = Results(), None
    counted: set[tuple[str, int, int]] = set()
    for task in tasks:
        if task.universe is not universe:
            universe, counted = task.universe, set()
        intent = task.steps[0].intent.name
        results.tasks[intent] += 1
        for name, agent in agents.all.items():
            episode = task.start()
            agent(task, episode, Random(f"{name} {task.id}"))
            if episode.score().reward:
                results.wins[name][intent] += 1
        for step, position, among in picks(agents.guesser, task, counted):
            results.overall.add(position, among)
            results.places[step].add(position, among)
    return results


def _dataset(world: World, kind: str, hops: str, tasks: int, split: str, folder: Path) -> Dataset:
    out = folder / f"{kind}-{split}-{tasks}"
    if (out / "manifest.json").exists():
        return paracosm.open_dataset(out)
    return paracosm.generate(world, tasks, out=out, kinds=kind, hops=hops, split=split)


def _report(title: str, agents: Iterable[str], results: Results) -> None:
    print(f"{title}: {results.tasks.total():,} tasks")
    for agent in agents:
        worst = ", ".join(f"{name} {wins}/{tasks}" for name, wins, tasks in results.worst(agent))
        print(f"  {agent:<13}{results.score(agent):7.2%}  {worst}".rstrip())
    if results.overall.picks:
        print(f"  whose: {results.overall}")
    for step, places in results.favoured.items():
        print(f"  favoured in {step}: {places}")
    sys.stdout.flush()


def run(tasks: int, folder: Path, only: list[str]) -> list[str]:
    """Prints the figures, and gives what falls short."""
    faults = []
    for suite, (names, kinds) in SUITES.items():
        if suite not in (set(only) & set(SUITES) or SUITES):
            continue
        world = paracosm.load(names)
        for kind in (kind for kind in kinds if kind in (set(only) - set(SUITES) or kinds)):
            # Only questions have answers enough to be worth a whole split.
            count = tasks if kind == "question" else math.ceil(tasks / 10)
            lessons = _dataset(world, kind, kinds[kind], count, "train", folder / suite)
            dataset = _dataset(world, kind, kinds[kind], tasks, "test", folder / suite)
            agents = LazyAgents(dataset.world, lessons)
            _report(title := f"{suite}, {kind}", agents.all, results := measure(agents, dataset))
            faults += [f"{title}: {name}" for name in agents.all if kind != "question" and results.score(name) > LIMIT]
            faults += [f"{title}: a position in {step}" for step in results.favoured]
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=10_000, help="of each kind")
    parser.add_argument("--keep", type=Path, help="keep the datasets here, and use those that are here as they are")
    parser.add_argument("--only", nargs="+", default=[], choices=[*SUITES, *SUITES["library"][1]])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        faults = run(options.tasks, options.keep or Path(scratch), options.only)
    sys.exit("\n".join(["Over the limit:", *faults]) if faults else 0)


if __name__ == "__main__":
    main()
