"""Renders the page, and writes it. Jinja escapes every value; only the page's own style and script are exempt."""

from __future__ import annotations

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2

import paracosm
from paracosm.adapters.report import diagrams
from paracosm.adapters.report.page_data import Contents
from paracosm.adapters.report.task_view import CHECKS, CHECKS_OF_A_JOB
from paracosm.engine.files.atomic_write import require_replaceable, write_whole

MAX_TEXT = 3_000  # Characters of one reply, call or value.
MAX_ROWS = 100  # Calls, changes or facts in one list, or bars in one chart. A job's `finish` is always shown.
_HERE = Path(__file__).parent
_OPENING = '<!DOCTYPE html>\n<html lang="en" data-generator="paracosm report">'


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}… ({len(text) - MAX_TEXT:,} more characters)"


def _spelled(value: Any) -> str:
    return _clipped(json.dumps(value, ensure_ascii=False, default=str))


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
    templates.filters |= {"clipped": _clipped, "spelled": _spelled, "counted": _counted, "number": "{:,}".format}
    templates.filters |= {"shortened": diagrams.shortened, "source_of": _source_of}
    templates.globals |= {"CHECKS": CHECKS, "CHECKS_OF_A_JOB": CHECKS_OF_A_JOB}
    templates.globals |= {"MAX_ROWS": MAX_ROWS, "HEADING": diagrams.HEADING}
    return _OPENING + templates.get_template("page.jinja").render(
        **vars(contents),
        links=contents.links,
        graph=diagrams.service_graph(contents.outlines),
        version=paracosm.__version__,
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script=(_HERE / "page.js").read_text(encoding="utf-8"),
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
