"""Scores, differences between arms, and their 95% intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from paracosm.adapters.evaluation.metrics import estimate
from paracosm.training.transfer.episode_log import Record

RESAMPLES = 10_000
Row = dict[str, Any]
_Runs = Sequence[Sequence[float]]  # For each seed, a value for each task.
_Cells = Sequence[tuple[tuple[str, ...], str, str]]  # The heads of its row and column, and its text.


def paired_difference(ours: Sequence[float], theirs: Sequence[float]) -> Row:
    """Tasks are drawn again with both scores together, and the interval is the middle 95% of the means."""
    gaps, counts = np.unique(np.subtract(ours, theirs), return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(ours), counts / len(ours), RESAMPLES)
    low, high = np.quantile(draws @ gaps / len(ours), [0.025, 0.975])
    return {"n": len(ours), "difference": float(counts @ gaps / len(ours)), "low": float(low), "high": float(high)}


def _score(values: list[float]) -> Row:
    found = estimate(values)
    return {"n": len(values), "score": found["value"], "low": found["low"], "high": found["high"]}


def _t_quantile(freedom: int) -> float:
    """Student's, at 97.5%. As an angle, atan(t / sqrt(freedom)), its density is a power of the cosine."""
    edges = np.linspace(0, math.pi / 2, 10_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def _seed_margin(runs: _Runs) -> float:
    """Half of Student's interval for the mean of the seeds' scores. Resampling three seeds gives far too little."""
    if len(runs) < 2:
        return 0.0
    return _t_quantile(len(runs) - 1) * statistics.stdev(map(statistics.fmean, runs)) / math.sqrt(len(runs))


def _widened(row: Row, name: str, least: float, *arms: _Runs) -> Row:
    """The margins for tasks and for each arm's seeds are independent, so their squares add."""
    if not any(margins := list(map(_seed_margin, arms))):
        return row
    below, above = (math.hypot(row[name] - row[end], *margins) for end in ("low", "high"))
    return row | {"low": max(least, row[name] - below), "high": min(1.0, row[name] + above)}


def score_over_seeds(runs: _Runs) -> Row:
    return _widened(_score(np.mean(runs, 0).tolist()), "score", 0.0, runs) | {"seeds": len(runs)}


def difference_over_seeds(ours: _Runs, theirs: _Runs) -> Row:
    row = paired_difference(np.mean(ours, 0).tolist(), np.mean(theirs, 0).tolist())
    return _widened(row, "difference", -1.0, ours, theirs)


@dataclass
class Results:
    """`main` has each test's own measure. The rows of `measures` and `differences` say which is theirs."""

    main: dict[str, str]
    measures: list[Row] = field(default_factory=list)
    differences: list[Row] = field(default_factory=list)
    costs: list[Row] = field(default_factory=list)

    @property
    def scores(self) -> list[Row]:
        rows = [row for row in self.measures if row["measure"] == self.main[row["test"]]]
        return [{name: value for name, value in row.items() if name != "measure"} for row in rows]

    def add(self, test: str, arms: dict[str, list[list[Record]]]) -> None:
        """Each arm has its records for each seed."""
        runs = [records for seeds in arms.values() for records in seeds]
        for measure in dict.fromkeys(name for records in runs for each in records for name in each.measures):
            # A run that was begun by an earlier release lacks the newer measures.
            if len({tuple(measure in each.measures for each in records) for records in runs}) > 1:
                continue
            values = {
                arm: [[each.measures[measure] for each in records if measure in each.measures] for records in seeds]
                for arm, seeds in arms.items()
            }
            where = {"test": test, "measure": measure}
            self.measures += [{"arm": arm} | where | score_over_seeds(values[arm]) for arm in arms]
            for baseline, arm in combinations(arms, 2):
                difference = difference_over_seeds(values[arm], values[baseline])
                self.differences.append({"arm": arm, "baseline": baseline} | where | difference)

    def tables(self) -> str:
        """In Markdown."""
        scores = [((r["test"], r["measure"], str(r["n"])), r["arm"], _cell(r, "score", "")) for r in self.measures]
        gaps = [
            ((r["test"], r["measure"], str(r["n"])), f"{r['arm']} less {r['baseline']}", _cell(r, "difference", "+"))
            for r in self.differences
        ]
        costs = [((r["arm"],), title, f"{r[key]:,.{places}f}") for r in self.costs for key, title, places in _COSTS]
        parts: list[tuple[str, list[str], _Cells]] = [
            ("Scores in percent, with 95% intervals", ["Test", "Measure", "n"], scores),
            ("Differences in points, with paired 95% intervals", ["Test", "Measure", "n"], gaps),
            ("Cost", ["Arm"], costs),
        ]
        return "\n\n".join(f"{title}:\n\n{_table(heads, cells)}" for title, heads, cells in parts if cells)


_COSTS = [
    ("seeds", "Seeds", 0),
    ("episodes", "Episodes", 0),
    ("tokens", "Tokens", 0),
    ("minutes", "Minutes of training", 1),
    ("cpu_minutes", "CPU minutes of training", 1),
    ("test_cpu_minutes", "CPU minutes of tests", 1),
]


def _cell(row: Row, name: str, sign: str) -> str:
    value, low, high = (f"{round(100 * row[key], 1) + 0.0:{sign}.1f}" for key in (name, "low", "high"))
    return f"{value} ({low} to {high})"


def _table(heads: list[str], cells: _Cells) -> str:
    found = {(row, column): text for row, column, text in cells}
    rows, columns = dict.fromkeys(row for row, _ in found), dict.fromkeys(column for _, column in found)
    lines = [[*heads, *columns], *([*row, *(found.get((row, column), "") for column in columns)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
