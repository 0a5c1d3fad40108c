"""What lazy agents score, and where the right row stands among those that a `whose` filter picks from.

    python benchmarks/lazy.py [--tasks N] [--keep DIR] [--only WORLD_OR_KIND ...]

It exits with 1 if an agent is above 3% or, where a guess is bound to be right at times, above chance;
or if a position is favoured.
"""

from __future__ import annotations

import argparse
import json
import math
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import paracosm
from paracosm.engine.task import Task
from paracosm.engine.world import World
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.lazy.guesser import Guesser, references_of
from paracosm.generators.lazy.scores import LIMIT, Tallies, lazy_agents, measure, total

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects harbour"
# For each suite, its worlds and the hops of each kind. Retail has no longer refusals.
SUITES = {
    "library": (LIBRARY.split(), dict.fromkeys(["action", "refusal", "question", "workflow"], "1-3")),
    **{name: ([name], {"action": "1-3", "refusal": "1-3"}) for name in LIBRARY.split()},
    "retail": (["retail"], {"action": "1-3", "refusal": "1"}),
    "invented": ([], dict.fromkeys(["action", "refusal", "question", "workflow"], "1-3")),
}
ALL_STEPS = "all steps"
_INVENTED = 12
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


def places_in(guesser: Guesser, tasks: Iterable[Task]) -> dict[str, Places]:
    """Over all steps of paths, and for each."""
    found: defaultdict[str, Places] = defaultdict(Places)
    for _, of_universe in groupby(tasks, key=lambda task: task.universe):
        counted: set[tuple[str, int, int]] = set()
        for task in of_universe:
            for step, position, among in picks(guesser, task, counted):
                found[ALL_STEPS].add(position, among)
                found[step].add(position, among)
    return found


def _dataset(world: World, kind: str, hops: str, tasks: int, split: str, folder: Path) -> Dataset:
    out = folder / f"{kind}-{split}-{tasks}"
    if (out / "manifest.json").exists():
        return paracosm.open_dataset(out)
    return paracosm.generate(world, tasks, out=out, kinds=kind, hops=hops, split=split, overwrite=True)


def _report(title: str, scores: dict[str, Tallies], places: dict[str, Places]) -> Iterator[str]:
    """Prints the figures, and gives what falls short."""
    print(title)
    for agent, tallies in scores.items():
        if (whole := total(tallies)).tries:
            worst = sorted(tallies.items(), key=lambda each: each[1].lucky_wins - each[1].wins)[:_WORST_SHOWN]
            shown = ", ".join(f"{name} {tally.wins}/{tally.tries}" for name, tally in worst if tally.wins)
            print(f"  {agent:<17}{whole.score:7.2%} of {whole.tries:<7,}limit {whole.allowed:<5.0%}{shown}".rstrip())
            # A fair score is above chance half the time, so there it takes more than luck.
            if whole.is_surely_over if whole.lucky_wins else whole.score > LIMIT:
                yield f"{title}: {agent}"
    for step, each in places.items():
        if step == ALL_STEPS or each.is_favoured:
            print(f"  whose, in {step}: {each}")
        if each.is_favoured:
            yield f"{title}: a position in {step}"
    sys.stdout.flush()


def run(tasks: int, folder: Path, only: list[str]) -> list[str]:
    faults: list[str] = []
    for suite, (names, kinds) in SUITES.items():
        if suite not in (set(only) & set(SUITES) or SUITES):
            continue
        world = paracosm.load(names or paracosm.invent(_INVENTED, folder / "services", overwrite=True))
        for kind in (kind for kind in kinds if kind in (set(only) - set(SUITES) or kinds)):
            # Only answers and thresholds are worth a whole split.
            count = tasks if kind in ("question", "workflow") else math.ceil(tasks / 10)
            lessons = _dataset(world, kind, kinds[kind], count, "train", folder / suite)
            dataset = _dataset(world, kind, kinds[kind], tasks, "test", folder / suite)
            guesser = Guesser(dataset.world)
            scores = measure(lazy_agents(guesser, lessons), dataset)
            faults += _report(f"{suite}, {kind}", scores, places_in(guesser, dataset))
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
