"""A picture of scores or differences, with a panel for each measure."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paracosm.training.transfer.results import Row

_MARKERS = "osD^v<>P"


def plot(path: Path, rows: list[Row], value: str, series_of: Callable[[Row], str], unit: str) -> None:
    tests, measures = (list(dict.fromkeys(row[key] for row in rows)) for key in ("test", "measure"))
    series = list(dict.fromkeys(map(series_of, rows)))
    styles: list[Row] = [{"color": f"C{at}", "marker": _MARKERS[at % len(_MARKERS)]} for at in range(len(series))]
    size = max(6.5, 1.5 + 3 * len(measures)), 1.6 + len(tests) * (0.2 + 0.15 * len(series))
    figure = Figure(size, layout="constrained")
    for measure, axes in zip(measures, figure.subplots(1, len(measures), sharey=True, squeeze=False)[0], strict=True):
        for row in (row for row in rows if row["measure"] == measure):
            at = series.index(series_of(row))
            height = tests.index(row["test"]) + 0.7 * ((at + 0.5) / len(series) - 0.5)
            axes.hlines(height, 100 * row["low"], 100 * row["high"], color=styles[at]["color"])
            axes.plot(100 * row[value], height, markersize=5, **styles[at])
        for stripe in range(0, len(tests), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", zorder=0)
        axes.axvline(0, color="0.5", linewidth=0.8, zorder=1)
        axes.set(title=measure, xlabel=unit, yticks=range(len(tests)), yticklabels=tests, ylim=(len(tests) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], **style) for style in styles]
    figure.legend(handles, series, loc="outside lower center", ncols=min(3, len(series)), frameon=False)
    figure.savefig(path, dpi=110)
