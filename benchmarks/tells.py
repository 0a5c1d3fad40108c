"""Whether a prompt alone tells that a request is forbidden, or which branch it takes.

    python benchmarks/tells.py [--tasks N] [--kinds KIND ...] [--written] [WORLD ...]

For each intent, a logistic regression learns from one split's prompts, and is scored on another's. It exits with 1 if
one is clearly better than the base rate, or if an intent's commonest branch takes most of its tasks.
"""

from __future__ import annotations

import argparse
import datetime
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import paracosm
from paracosm.engine.plan import Outcome
from paracosm.engine.task import Task
from paracosm.generators.analysis.argument_roles import can_be_refused
from paracosm.generators.lazy.written_dates import with_iso_dates
from paracosm.grammar.solve_shapes import branches

LIBRARY = "mail calendar chat files sheets sales helpdesk hr bank inventory travel projects harbour"
MOST_AUC, MOST_SHARE, MOST_ALLOWED = 0.6, 0.7, 0.88
_DEVIATIONS = 3
_FEWEST = 15  # Of each outcome, and of each feature.
_MOST_FEATURES = 300
_PENALTY = 5.0
_OPENER = re.compile(r" (?=(?:Then|Next|After that|Afterwards|Also|Finally)\b)|\n")
_NUMBER = re.compile(r"(?<![\w-])(?:\d{4}-\d\d-\d\d|\d+(?:\.\d\d)?)(?![\w-])")

Features = dict[str, float]
Samples = dict[str, list[tuple[Features, str]]]  # By what is predicted: what the prompt shows, and the outcome.


def features_of(text: str, task: Task) -> Features:
    """Words and pairs of them, the length, the number of ids, and each number or date, by the word before it."""
    words = re.findall(r"[a-z]+", text.lower())
    found: Features = dict.fromkeys([*words, *map(" ".join, pairwise(words))], 1)
    found |= {"#length": len(text), "#ids": len(re.findall(r"[A-Z]-\d", text)), "#commas": text.count(",")}
    found["#names the user"] = any(name in text for name in re.findall(r"The user is (.*?)\.", task.system))
    text = with_iso_dates(text, task.universe.today)
    for at, number in enumerate(_NUMBER.finditer(text)):
        is_date = "-" in number[0]
        value = (datetime.date.fromisoformat(number[0]) - task.universe.today).days if is_date else float(number[0])
        before = " ".join(text[: number.start()].split()[-2:]).lower()
        found[f"#{'date' if is_date else 'number'} {at}"] = found[f"#after {re.sub('[0-9]', '', before)}"] = value
    return found


def _of_request(task: Task) -> Iterator[tuple[str, Features, str]]:
    features, tools = features_of(task.prompt, task), task.universe.world.program.tools
    if can_be_refused(task.steps[0].intent):
        yield f"refusal of {task.intent}", features, task.kind
    if task.kind == "action" and branches(task.steps[0].intent):
        writes = [call.name for call in task.solution if call.name in tools and tools[call.name].writes]
        yield f"branch of {task.intent}", features, "+".join(writes) or "nothing"


def _of_workflow(task: Task) -> Iterator[tuple[str, Features, str]]:
    assert task.graph
    parts = _OPENER.split(task.prompt)[-len(task.steps) :]
    for at, (step, node) in enumerate(zip(task.steps, task.graph["steps"], strict=True)):
        features = features_of(parts[at], task) if len(parts) == len(task.steps) else {}
        features |= {"#position": at, "#steps after": len(task.steps) - at - 1}
        features["#referred to"] = any(edge["from"] == at for edge in task.graph["edges"])
        if edge := step.edge:  # The prompt shows all of these.
            source = task.steps[edge["from"]].intent.name
            features |= dict.fromkeys([f"from {source}", f"from {source}.{edge['origin']} {edge['through']}"], 1)
        if node.get("blocked"):
            continue
        if edge and "condition" in edge:
            yield "condition of a step", features, str(step.outcome is Outcome.SKIPPED)
        if can_be_refused(step.intent) and step.outcome is not Outcome.SKIPPED:
            yield f"refusal of {step.id}, as a {'later' if at else 'first'} step", features, step.outcome


def samples_of(tasks: Iterable[Task]) -> Samples:
    found: Samples = defaultdict(list)
    for task in tasks:
        for name, features, outcome in _of_workflow(task) if task.graph else _of_request(task):
            found[name].append((features, outcome))
    # Together, the steps of intents that are ever forbidden show a tell that each is too rare to show.
    steps = {name: name.split(",")[0] for name in found if name.endswith(" step") and name.startswith("refusal")}
    refused = {intent for name, intent in steps.items() if any(each == Outcome.FORBIDDEN for _, each in found[name])}
    for name, intent in steps.items():
        if intent in refused:
            found["refusal of any step"] += [(features | {name: 1}, outcome) for features, outcome in found[name]]
        else:
            del found[name]
    return found


def _tests_for(rows: list[Features]) -> list[tuple[str, float]]:
    """Each is a feature and a limit. A number is cut at its quantiles."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            values[name].append(float(value))
    common = sorted((name for name in values if len(values[name]) >= _FEWEST), key=lambda name: -len(values[name]))
    cuts = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
    return [(name, cut) for name in common[:_MOST_FEATURES] for cut in np.unique(np.quantile(values[name], cuts))]


def _matrix(rows: list[Features], tests: list[tuple[str, float]]) -> np.ndarray:
    return np.array([[1, *(row.get(name, -math.inf) >= cut for name, cut in tests)] for row in rows], dtype=float)


def _fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    weights, penalty = np.zeros(x.shape[1]), np.diag([1e-6] + [_PENALTY] * (x.shape[1] - 1))
    for _ in range(6):
        p = 1 / (1 + np.exp(-x @ weights))
        weights -= np.linalg.solve((x.T * (p * (1 - p))) @ x + penalty, x.T @ (p - y) + penalty @ weights)
    return weights


@dataclass(frozen=True)
class Finding:
    name: str
    shares: Counter[str]
    accuracy: float
    auc: float  # How often a task with the commonest outcome is ranked above one with another. Chance is a half.
    error: float
    clues: list[str]

    @property
    def base_rate(self) -> float:
        return max(self.shares.values()) / self.shares.total()

    @property
    def is_told(self) -> bool:
        return bool(self.auc > max(MOST_AUC, 0.5 + _DEVIATIONS * self.error))

    @property
    def is_one_sided(self) -> bool:
        """A step should be forbidden one time in four. Requests are refused as often as the options say."""
        most = MOST_SHARE if self.name.startswith("branch") else MOST_ALLOWED if self.name.endswith("step") else 1
        return self.base_rate > most + math.sqrt(most * (1 - most) / self.shares.total()) * _DEVIATIONS / 2

    def __str__(self) -> str:
        figures = f"base rate {self.base_rate:.0%}, right {self.accuracy:.0%}, AUC {self.auc:.2f}"
        return f"{self.name}: {self.shares.total():,} prompts, {figures}" + f" ({'; '.join(self.clues)})" * self.is_told


def findings(lessons: Samples, tests: Samples) -> Iterator[Finding]:
    for name, held_out in sorted(tests.items()):
        shares = Counter(outcome for _, outcome in held_out)
        ((usual, count),) = shares.most_common(1)
        if len(held_out) < 2 * _FEWEST or not lessons.get(name):
            continue
        if len(held_out) - count < _FEWEST:  # Too few to learn from.
            if count < len(held_out) or name.endswith("step") or name.startswith("branch"):
                yield Finding(name, shares, count / len(held_out), 0.5, 1, [])
            continue
        rows, outcomes = zip(*lessons[name], strict=True)
        cuts, y = _tests_for([*rows]), np.array(outcomes) == usual
        x = _matrix([*rows], cuts)
        scores = _matrix([row for row, _ in held_out], cuts) @ _fit(x, y)
        is_usual = np.array([outcome == usual for _, outcome in held_out])
        ranked = np.sort(scores[~is_usual])
        beaten = sum(np.searchsorted(ranked, scores[is_usual], side).mean() for side in ("left", "right")) / 2
        gaps = (y - y.mean()) @ x[:, 1:] / np.maximum(x[:, 1:].std(axis=0), 1e-3)
        clues = [
            f"{cuts[at][0]} ≥ {cuts[at][1]:g}: {y[x[:, at + 1] > 0].mean():.0%}" for at in np.argsort(-abs(gaps))[:4]
        ]
        error = math.sqrt((len(held_out) + 1) / (12 * count * len(ranked)))
        yield Finding(name, shares, ((scores > 0) == is_usual).mean(), beaten / len(ranked), error, clues)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=LIBRARY.split())
    parser.add_argument("--tasks", type=int, default=20_000, help="in each split")
    parser.add_argument("--kinds", nargs="+", default=["action,refusal", "workflow"])
    parser.add_argument("--written", action="store_true", help="use written references, and not walks of 0 to 3 hops")
    options = parser.parse_args()
    hops = None if options.written else "0-3"
    world, faults = paracosm.load(options.worlds), []
    for kinds in options.kinds:
        splits = [
            samples_of(paracosm.generate(world, options.tasks, kinds=kinds, hops=hops, split=split, workers=1))
            for split in ("train", "test")
        ]
        for finding in findings(*splits):
            print(finding, flush=True)
            faults += [finding.name] * (finding.is_told or finding.is_one_sided)
    sys.exit("\n".join(["The prompt tells:", *faults]) if faults else 0)


if __name__ == "__main__":
    main()
