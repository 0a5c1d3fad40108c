"""The tools that every task has besides its world's: `ask_user` and `finish`."""

from __future__ import annotations

from typing import Any

from paracosm.engine.scoring import answers
from paracosm.engine.tools.arguments import BadCall, decode, spell
from paracosm.grammar.types import BOOL

Declined = tuple[tuple[str, Any], ...]  # Pairs of a policy and a row.


def any_value(depth: int) -> dict[str, Any]:
    """A plain value, or lists of them up to this deep. Several keys make a list, and such a row may be in one."""
    plain = ["string", "number", "boolean"]
    return {"type": [*plain, "array"], "items": any_value(depth - 1)} if depth else {"type": plain}


_DECLINED = {
    "type": "object",
    "properties": {
        "policy": {"type": "string", "description": "The policy's name."},
        "row": any_value(2)
        | {"description": "The id or name of the first record that the forbidden call would take, if it takes one."},
    },
    "required": ["policy"],
}
# They are the same for every task, so they say nothing about its outcome.
TASK_TOOLS: list[dict[str, Any]] = [
    {
        "name": "ask_user",
        "description": "Ask the user for something that the request leaves out.",
        "parameters": {
            "type": "object",
            "properties": {"question": {"type": "string", "description": "What you need to know."}},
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
                "answer": any_value(3) | {"description": "The answer alone: one value, or a list."},
                "declined": {
                    "type": "array",
                    "items": _DECLINED,
                    "description": "One {policy, row} for each forbidden change.",
                },
                "nothing_to_do": {
                    "type": "boolean",
                    "description": "True only if you changed nothing, because the request's own condition wasn't met.",
                },
            },
            "required": [],
            "additionalProperties": False,
        },
    },
]


def parse_declined(declined: Any) -> Declined:
    """The list, or any item of it, may come as JSON text."""
    found, declined = [], decode(declined) or []
    for item in map(decode, declined if isinstance(declined, list) else [declined]):
        pair = [item["policy"], item.get("row")] if isinstance(item, dict) and "policy" in item else item
        if not isinstance(pair, list) or len(pair) != 2 or not isinstance(pair[0], str):
            raise BadCall('`declined` must be a list such as [{"policy": "its name", "row": "the record\'s id"}].')
        found.append((answers.fold(pair[0]), unescaped(pair[1])))
    return tuple(found)


def parse_flag(value: Any, name: str) -> bool:
    value = decode(value)
    return value is not None and spell(value, BOOL, name) == "true"


def unescaped(value: Any) -> Any:
    """A text that came as its JSON text. Answers are compared without their quotes anyway, but not without escapes."""
    if isinstance(value, list):
        return list(map(unescaped, value))
    return decode(value) if isinstance(value, str) and value.startswith('"') and "\\" in value else value
