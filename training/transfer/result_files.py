"""The tables and plots at the top of a run's folder, which each run writes again."""

from __future__ import annotations

import re
from pathlib import Path

from paracosm.engine.files.atomic_write import require_replaceable, writing_folder
from paracosm.engine.files.checksum import MARKDOWN_COMMENT, is_sealed, sealed
from paracosm.training.transfer import plots
from paracosm.training.transfer.checkpoints import is_json, write_json
from paracosm.training.transfer.results import Results

_JSON = {
    "results.json": "scores",
    "measures.json": "measures",
    "differences.json": "differences",
    "costs.json": "costs",
}
_TABLES, _SCORE_PLOT, _DIFFERENCE_PLOT = "results.md", "results.png", "differences.png"
_UNSEALED_TABLES = re.compile(rb"(((Scores in percent|Differences in points|Cost).*:|\|.*\|)?\n)+")  # Release 0.1.0's.
_PLOT_MARK = b"tEXtSoftware\0Matplotlib"  # Image editors write their own name there.


def _is_ours(path: Path) -> bool:
    if path.name in _JSON:
        return is_json(path)
    content = path.read_bytes()
    if path.name == _TABLES:
        return is_sealed(content, MARKDOWN_COMMENT) or bool(_UNSEALED_TABLES.fullmatch(content))
    return _PLOT_MARK in content


def require_free(out: Path) -> None:
    for name in (*_JSON, _TABLES, _SCORE_PLOT, _DIFFERENCE_PLOT):
        require_replaceable(out / name, _is_ours)


def write(out: Path, results: Results) -> None:
    with writing_folder(out, _is_ours, [out / _DIFFERENCE_PLOT]) as draft:
        for name, part in _JSON.items():
            write_json(draft / name, getattr(results, part))
        (draft / _TABLES).write_bytes(sealed(results.tables() + "\n\n", MARKDOWN_COMMENT).encode())
        plots.plot(draft / _SCORE_PLOT, results.measures, "score", lambda row: row["arm"], "percent")
        if results.differences:
            label = "{arm} less {baseline}".format_map
            plots.plot(draft / _DIFFERENCE_PLOT, results.differences, "difference", label, "points")
