"""The Responses API, as a translation from and to Chat Completions, which is the form of a saved episode."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel

from paracosm.adapters.chat_messages import Message
from paracosm.adapters.evaluation import replies
from paracosm.adapters.evaluation.replies import Reply

ITEMS = "output_items"  # The member of an assistant's turn that holds what the server gave.
_Item = dict[str, Any]


class _Incomplete(BaseModel):
    reason: str | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: Literal["completed", "incomplete", "failed", "cancelled"] | None = None
    incomplete_details: _Incomplete | None = None
    usage: dict[str, Any] | None = None


def request(model: str, messages: list[Message], options: dict[str, Any]) -> dict[str, Any]:
    """Nothing is stored, so thoughts have to come back with each request, encrypted if they are hidden."""
    body: dict[str, Any] = {"model": model, "input": [item for message in messages for item in _items(message)]}
    body |= {"store": False, "include": ["reasoning.encrypted_content"]}
    named = {"max_output_tokens" if name == "max_tokens" else name: value for name, value in options.items()}
    if tools := options.get("tools"):  # A strict schema can't have an optional parameter, and strict is the default.
        named["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in tools]
    return body | named


def _items(message: Message) -> Iterator[_Item]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    items = message.get(ITEMS, [])
    if not (messages := _of_type("message", items)) and not message.get("tool_calls"):
        yield {"role": message["role"], "content": message["content"]}  # A thought that led to nothing is refused.
        return
    is_edited, calls = message["content"] != _text(messages), iter(message.get("tool_calls", []))
    for item in items:
        if item.get("type") == "function_call":  # It differs only if the call was malformed, or had no id.
            call = next(calls)
            yield item | {"call_id": call["id"]} | call["function"]
        elif item.get("type") != "message" or not is_edited:
            yield item
        elif item is messages[0]:
            yield item | {"content": [{"type": "output_text", "text": message["content"], "annotations": []}]}


def _of_type(name: str, items: list[_Item]) -> list[_Item]:
    return [item for item in items if item.get("type") == name]


def _text(messages: list[_Item]) -> str:
    return "\n\n".join(filter(None, (replies.text_in(item.get("content")) for item in messages)))


def read(body: Any) -> Reply:
    """Raises pydantic's ValidationError for what is no finished response."""
    response = _Response.model_validate(body)
    items, reason = response.output, response.incomplete_details and response.incomplete_details.reason
    thoughts = (item.get("content") or item.get("summary") for item in _of_type("reasoning", items))
    message = {
        "content": _text(_of_type("message", items)),
        "reasoning_content": "\n\n".join(filter(None, map(replies.text_in, thoughts))),
        "tool_calls": [
            {"id": item.get("call_id"), "function": {"name": item.get("name"), "arguments": item.get("arguments")}}
            for item in _of_type("function_call", items)
        ],
    }
    ending = {"incomplete": reason or "max_output_tokens", "failed": "error", "cancelled": "cancelled"}
    choice = {"message": message, "finish_reason": ending.get(response.status or "", "stop")}
    return replace(replies.read({"choices": [choice], "usage": response.usage}), items=items)
