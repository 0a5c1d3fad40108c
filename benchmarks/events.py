"""Which events a run has, what their solutions and rivals score, and whether a branch can be guessed beforehand.

    python benchmarks/events.py [--tasks N] [--kinds KINDS] [--seed N] [WORLD ...]

The classifier is naive Bayes on the few features that best tell the branches apart in its training folds. It reads the
system prompt, the request, the tools' names, and the solution's calls and replies up to the event. As a control, it
runs again with one more word, which names the right branch nine times in ten. The exit status is 1 if a solution
fails, a rival scores, the classifier beats chance, or the control doesn't.
"""

from __future__ import annotations

import argparse
import json
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
from tells import Features, features_of

import paracosm
from paracosm.adapters.evaluation.metrics import estimate
from paracosm.engine.task import Task
from paracosm.generators.events.rivals import reward_of

_FOLDS = 10
_FEATURES_KEPT = 3
_FEWEST = 4  # The tasks in which a feature must occur.
_CONTROL_IS_RIGHT = 0.9


class Sample(NamedTuple):
    kind: str
    group: str  # Tasks of one group have the same branches to choose among.
    branch: str
    features: Features
    fold: int  # Twins share one, or each would teach the opposite of the other.


def seen_beforehand(task: Task) -> str:
    """With the message of a race or a lost reply, which must not tell either."""
    episode, tools = task.start(), task.universe.world.program.tools
    lines = [task.system, task.prompt, *(tool["name"] for tool in task.tools)]
    for call in task.solution:
        if not task.undisturbed and call.name not in (*tools, "ask_user"):
            break  # It waits, or has the user act.
        lines += [f"{call.name} {json.dumps(call.arguments)}", episode.call(call.name, call.arguments).text]
        if episode.happened:
            break
    return "\n".join(lines).replace('":', " ").replace('"', " ")


def sample_of(task: Task) -> Sample:
    event = task.events[0]
    features = features_of(seen_beforehand(task), task) | {f"#intent {task.intent}": 1}
    fold = zlib.crc32(task.prompt.encode()) % _FOLDS
    return Sample(event.kind, event.kind if task.undisturbed else task.intent, event.branch, features, fold)


def _matrix(samples: Sequence[Sample]) -> np.ndarray:
    """Whether each sample has each feature and, for a number, whether it is above each quartile."""
    counts, columns = Counter(name for each in samples for name in each.features), []
    for name in (name for name, count in counts.items() if count >= _FEWEST):
        values = np.array([each.features.get(name, -np.inf) for each in samples], dtype=float)
        cuts = np.unique(np.quantile(values[np.isfinite(values)], [0, 0.25, 0.5, 0.75]))
        columns += [values >= cut for cut in cuts]
    return np.unique(np.array([np.ones(len(samples)), *columns], dtype=float), axis=0).T


def _guesses(samples: Sequence[Sample], options: dict[str, set[str]]) -> Iterator[bool]:
    """Whether each sample, of one kind of event, is guessed right by a classifier that never saw it."""
    x, branches = _matrix(samples), np.array([each.branch for each in samples])
    folds = np.array([each.fold for each in samples])

    @cache
    def scores(fold: int, names: tuple[str, ...]) -> list[np.ndarray]:
        """For each of these branches, how well every sample fits it."""
        known, found = (folds != fold) & np.isin(branches, names), []
        for name in names:
            ours, others = x[known & (branches == name)], x[known & (branches != name)]
            rate, rest = ((rows.sum(0) + 1) / (len(rows) + 2) for rows in (ours, others))
            pooled = (rate + rest) / 2
            best = np.argsort(-abs(rate - rest) / np.sqrt(pooled * (1 - pooled)), kind="stable")[:_FEATURES_KEPT]
            rate, rest = rate[best], rest[best]
            found.append(np.log(np.where(x[:, best], rate / rest, (1 - rate) / (1 - rest))).sum(1))
        return found

    for at, sample in enumerate(samples):
        names = tuple(sorted(options[sample.group]))
        yield names[int(np.argmax([each[at] for each in scores(sample.fold, names)]))] == sample.branch


def options_of(samples: Sequence[Sample]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for each in samples:
        found[each.group].add(each.branch)
    return found


def accuracy(samples: Sequence[Sample]) -> dict[str, float]:
    """Cross-validated, with Wilson's 95% interval, and what a blind guess gets."""
    options, right = options_of(samples), list[float]()
    for kind in dict.fromkeys(each.kind for each in samples):
        right += _guesses([each for each in samples if each.kind == kind], options)
    return estimate(right) | {"chance": float(np.mean([1 / len(options[each.group]) for each in samples]))}


def with_a_tell(samples: Sequence[Sample]) -> list[Sample]:
    random, options, told = Random(0), options_of(samples), []
    for each in samples:
        wrong = sorted(options[each.group] - {each.branch})
        word = random.choice(wrong) if wrong and random.random() > _CONTROL_IS_RIGHT else each.branch
        told.append(each._replace(features=each.features | {f"#tell {word}": 1}))
    return told


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=["workplace"])
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--kinds", default="action,workflow")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dataset", help="one that was generated with --events, in place of the options above")
    given = parser.parse_args()
    dataset = (
        paracosm.open_dataset(given.dataset)
        if given.dataset
        else paracosm.generate(given.worlds, given.tasks, kinds=given.kinds, seed=given.seed, events=1, workers=1)
    )
    tasks, faults = [task for task in dataset if task.events], []
    branches, rewards = defaultdict(Counter), defaultdict(list)
    for task in tasks:
        kind = task.events[0].kind
        branches[kind][task.events[0].branch] += 1
        rewards[kind, "solution"].append(reward_of(task, task.solution))
        for rival in task.rivals:
            rewards[kind, rival.name].append(reward_of(task, rival.calls))
    for kind, counts in sorted(branches.items()):
        print(f"{kind}: {counts.total()} ({', '.join(f'{count} {name}' for name, count in sorted(counts.items()))})")
        for name, scores in ((name, scores) for (own, name), scores in rewards.items() if own == kind):
            print(f"    {name}: {sum(scores):g} of {len(scores)} score")
            faults += [f"{kind}: {name}"] * (sum(scores) != len(scores) * (name == "solution"))
    samples = [*map(sample_of, tasks)]
    for name, rows, must_win in (("beforehand", samples, False), ("control", with_a_tell(samples), True)):
        found = accuracy(rows)
        print(
            "{}: {value:.1%} of branches guessed ({low:.1%} to {high:.1%}); chance is {chance:.1%}".format(
                name, **found
            )
        )
        faults += [f"the classifier, {name}"] * ((found["low"] > found["chance"]) != must_win)
    sys.exit("\n".join(["Not as it should be:", *faults]) if faults else 0)


if __name__ == "__main__":
    main()
