"""A job's `finish`, which takes each record's outcome and the report as data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from paracosm.engine.tools.arguments import BadCall, decode
from paracosm.engine.tools.task_tools import TASK_TOOLS, any_value, unescaped


class Claims(NamedTuple):
    outcomes: tuple[tuple[Any, str], ...]  # A record's key, and what became of it.
    report: tuple[tuple[str, Any, Any], ...]  # A label, a group or None, and a value.


NO_CLAIMS = Claims((), ())

_ASK_USER, _FINISH = TASK_TOOLS
_OUTCOME = {
    "type": "object",
    "properties": {
        "row": any_value(2) | {"description": "The record's id or name."},
        "outcome": {"type": "string", "description": "The outcome that the procedure names for what you did."},
    },
    "required": ["row", "outcome"],
}
_FIGURE = {
    "type": "object",
    "properties": {
        "label": {"type": "string", "description": "As the procedure gives it."},
        "group": any_value(2) | {"description": "Only for a figure that is asked for by group: whose it is."},
        "value": any_value(3) | {"description": "The value alone."},
    },
    "required": ["label", "value"],
}
JOB_TOOLS: list[dict[str, Any]] = [
    _ASK_USER,
    {
        "name": "finish",
        "description": "End the job. Say what you did, give the report, and list anything a policy forbade.",
        "parameters": {
            "type": "object",
            "properties": {
                "outcomes": {
                    "type": "array",
                    "items": _OUTCOME,
                    "description": "One {row, outcome} for each record you acted on.",
                },
                "report": {
                    "type": "array",
                    "items": _FIGURE,
                    "description": "One {label, group, value} for each figure that the procedure asks for.",
                },
                "declined": _FINISH["parameters"]["properties"]["declined"],
            },
            "required": [],
            "additionalProperties": False,
        },
    },
]
_OUTCOMES_FORM = '`outcomes` must be a list such as [{"row": "the record\'s id", "outcome": "its outcome"}].'
_REPORT_FORM = '`report` must be a list such as [{"label": "its label", "value": 3}].'


def parse_claims(given: dict[str, Any]) -> Claims:
    """Either list, or any item of it, may come as JSON text; and an object by record or label is as good as a list."""
    outcomes = []
    for item in _items(given.get("outcomes"), "row", "outcome", _OUTCOMES_FORM):
        if not isinstance(item["outcome"], str):
            raise BadCall(_OUTCOMES_FORM)
        outcomes.append((unescaped(item["row"]), item["outcome"]))
    report: list[tuple[str, Any, Any]] = []
    for item in _items(given.get("report"), "label", "value", _REPORT_FORM):
        label, group, value = item["label"], unescaped(item.get("group")), unescaped(item["value"])
        if not isinstance(label, str):
            raise BadCall(_REPORT_FORM)
        if isinstance(by_group := decode(value), dict):
            report += [(label, *pair) for pair in by_group.items()]
        else:
            report.append((label, None if group == "" else group, value))
    return Claims(tuple(outcomes), tuple(report))


def _items(listed: Any, name: str, value: str, form: str) -> Iterator[dict[str, Any]]:
    listed = decode(listed) or []
    if isinstance(listed, dict) and name not in listed:
        listed = [{name: key, value: each} for key, each in listed.items()]
    for item in map(decode, listed if isinstance(listed, list) else [listed]):
        if not isinstance(item, dict) or name not in item or value not in item:
            raise BadCall(form)
        yield item
