"""Renders the page, and writes it. Jinja escapes every value; only the page's own style and script are exempt.

Tasks and rollouts go in as compressed JSON, from which the script builds the one that is open.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2

import paracosm
from paracosm.adapters.report import diagrams, task_data
from paracosm.adapters.report.page_data import Contents
from paracosm.engine.files.atomic_write import require_replaceable, write_whole

_SCRIPTS = "elements.js", "calls.js", "task.js", "page.js"
_HERE = Path(__file__).parent
_OPENING = '<!DOCTYPE html>\n<html lang="en" data-generator="paracosm report">'


def _packed(data: Any) -> str:
    """JSON from an agent can hold half a surrogate pair, so only ASCII is written."""
    return base64.b64encode(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), mtime=0)).decode()


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _source_of(text: str) -> str:
    """What a Content-Security-Policy calls this one style or script."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def render(contents: Contents) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"clipped": task_data.clipped, "counted": _counted, "number": "{:,}".format}
    templates.filters |= {"shortened": diagrams.shortened, "source_of": _source_of, "block": diagrams.source_of_block}
    templates.globals |= {"MAX_ROWS": task_data.MAX_ROWS, "HEADING": diagrams.HEADING}
    return _OPENING + templates.get_template("page.jinja").render(
        **vars(contents),
        links=contents.links,
        environments=contents.environments,
        data=_packed(task_data.of_page(contents)),
        graph=diagrams.service_graph(contents.outlines),
        version=paracosm.__version__,
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script="\n".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS),
    )


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()


def require_free(out: Path) -> None:
    """An earlier report may be replaced, and nothing else."""
    require_replaceable(out, _is_report)


def write(contents: Contents, out: Path) -> None:
    """`out` appears only once it is complete."""
    page = render(contents).encode(errors="backslashreplace")  # JSON from an agent can hold half a surrogate pair.
    write_whole(out, page, _is_report)
