"""Tasks as chat messages."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from paracosm.adapters.turn_loop import chat_tools

if TYPE_CHECKING:
    from paracosm.engine.task import Task
    from paracosm.engine.text.text_protocol import TextEpisode

Message = dict[str, Any]


def opening(task: Task | TextEpisode) -> list[Message]:
    return [{"role": "system", "content": task.system}, {"role": "user", "content": task.prompt}]


def functions(task: Task) -> list[dict[str, Any]]:
    """The tools, as chat templates and OpenAI's API take them."""
    return [{"type": "function", "function": tool} for tool in chat_tools(task)]


def tool_call(identifier: str, name: str, arguments: Any) -> dict[str, Any]:
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_reply(identifier: str, name: str, text: str) -> Message:
    return {"role": "tool", "tool_call_id": identifier, "name": name, "content": text}


def call_id(number: int) -> str:
    return f"call{number:05}"  # Mistral's templates and servers take only nine letters and digits.


def as_object(arguments: str) -> dict[str, Any] | None:
    """A call's arguments, or None if they aren't a JSON object that any reader would take."""
    try:
        value = from_json(arguments.strip().encode() or b"{}", allow_inf_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
