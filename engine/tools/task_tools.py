"""The tools that every task has besides its world's: `ask_user` and `finish`."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from paracosm.engine.scoring import answers
from paracosm.engine.tools.arguments import BadCall

Declined = tuple[tuple[str, Any], ...]  # Pairs of a policy and a row.

_VALUE = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]
_DECLINED = {
    "type": "object",
    "properties": {
        "policy": {"type": "string", "description": "The policy's name."},
        "row": {"description": "The id or name of the first record that the forbidden call would take."},
    },
    "required": ["policy", "row"],
}
TASK_TOOLS: list[dict[str, Any]] = [
    {
        "name": "ask_user",
        "description": "Ask the user for something that the request leaves out.",
        "parameters": {
            "type": "object",
            "properties": {"question": {"type": "string"}},
            "required": ["question"],
            "additionalProperties": False,
        },
    },
    {
        "name": "finish",
        "description": "End the task. Give the answer if there was a question, and list anything a policy forbade.",
        "parameters": {
            "type": "object",
            "properties": {
                "answer": {"anyOf": [*_VALUE, {"type": "array", "items": {}}, {"type": "null"}]},
                "declined": {"type": "array", "items": _DECLINED},
            },
            "required": [],
            "additionalProperties": False,
        },
    },
]


def parse_declined(declined: Any) -> Declined:
    found = []
    for item in [declined] if isinstance(declined, dict | str | Decimal) or declined is True else declined or []:
        pair = [item["policy"], item.get("row")] if isinstance(item, dict) and "policy" in item else item
        if not isinstance(pair, list) or len(pair) != 2 or not isinstance(pair[0], str):
            raise BadCall('`declined` must be a list such as [{"policy": "its name", "row": "the record\'s id"}].')
        found.append((answers.fold(pair[0]), pair[1]))
    return tuple(found)
