"""A chat completion, in each of the shapes that providers give it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

_CUT_OFF = re.compile(r"length|max_(output_)?tokens|context_window", re.I)
_THOUGHT_PARTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking")
THOUGHT_MEMBERS = ("reasoning_content", "reasoning", "thinking")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


_Text = Annotated[str, BeforeValidator(_as_text)]
_Count = Annotated[int, BeforeValidator(lambda value: value if type(value) is int and value > 0 else 0)]


@dataclass(frozen=True)
class ToolCall:
    """A model's mistakes here are for the episode to refuse, so anything is taken. `extras` may hold a signature."""

    id: str
    name: str
    arguments: str
    extras: dict[str, Any]
    function_extras: dict[str, Any]


class Usage(BaseModel):
    prompt_tokens: _Count = Field(default=0, validation_alias=AliasChoices("prompt_tokens", "input_tokens"))
    completion_tokens: _Count = Field(default=0, validation_alias=AliasChoices("completion_tokens", "output_tokens"))
    total_tokens: _Count = 0


class _Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: Any = None
    content: str | list[Any] | dict[str, Any] | None = None
    tool_calls: Annotated[list[dict[str, Any]], BeforeValidator(_as_list)] = []
    function_call: dict[str, Any] | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: _Text = ""
    native_finish_reason: _Text = ""  # OpenRouter's word from the provider behind it.


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None
    system_fingerprint: _Text = ""


@dataclass(frozen=True)
class Reply:
    """`content` and `extras` are as the server gave them, to be sent back. `text` and `thought` are read from them."""

    text: str
    thought: str
    calls: list[ToolCall]
    content: Any
    extras: dict[str, Any]
    finish_reason: str
    usage: Usage
    server: str = ""  # Its fingerprint.
    items: list[dict[str, Any]] = field(default_factory=list)  # The output, in the Responses API.

    @property
    def is_cut_off(self) -> bool:
        return bool(_CUT_OFF.search(self.finish_reason))

    @property
    def model_ran(self) -> bool:
        """Gemini counts the tokens of hidden thoughts only in the total."""
        usage = self.usage
        tokens = usage.completion_tokens or 0 < usage.prompt_tokens < usage.total_tokens
        return bool(
            self.text or self.thought or self.calls or tokens or self.is_cut_off or "refusal" in self.finish_reason
        )


def read(body: Any) -> Reply:
    """Raises pydantic's ValidationError for what is no chat completion."""
    completion = _Completion.model_validate(body)
    choice = completion.choices[0]
    message = choice.message or _Message()
    extras = _present(message.model_extra or {})
    parts = _as_list(message.content)
    uses = [part for part in parts if _type(part) == "tool_use"]
    thoughts = [part for part in parts if _type(part) in _THOUGHT_PARTS]
    spoken = [part for part in parts if _type(part) not in ("tool_use", *_THOUGHT_PARTS)]
    thoughts_given = [thoughts, *(extras.get(name) for name in (*THOUGHT_MEMBERS, "reasoning_details"))]
    return Reply(
        text=text_in(spoken) or text_in(extras.get("refusal")),
        thought=next(filter(None, map(text_in, thoughts_given)), ""),
        calls=[_call(call) for call in message.tool_calls or _as_list(message.function_call) or uses],
        content=([part for part in parts if _type(part) != "tool_use"] or None) if uses else message.content,
        extras=extras,
        finish_reason=" ".join(dict.fromkeys([choice.finish_reason, choice.native_finish_reason])).strip(),
        usage=completion.usage or Usage(),
        server=completion.system_fingerprint,
    )


def error_in(body: Any) -> Any:
    """The error that a body holds in place of a reply, whatever the HTTP status said, or None."""
    if isinstance(body, list):
        return next(filter(None, map(error_in, body)), None)
    if not isinstance(body, dict):
        return None
    if body.get("object") == "error":
        return body
    if choices := body.get("choices"):
        return body.get("error") or error_in(choices)
    return body.get("error") or body.get("errors") or body.get("detail")


def _present(members: dict[str, Any], *but: str) -> dict[str, Any]:
    return {name: value for name, value in members.items() if name not in but and value not in (None, [])}


def _type(part: Any) -> Any:
    return ("thinking" if part.get("thought") is True else part.get("type")) if isinstance(part, dict) else None


def text_in(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(text_in, value))
    if isinstance(value, dict):
        return text_in([value.get(name) for name in ("text", "thinking", "reasoning", "summary", "refusal")])
    return value if isinstance(value, str) else ""


def _call(call: dict[str, Any]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    members = ("arguments", "parameters", "input")
    arguments = next((function[name] for name in members if function.get(name) is not None), None)
    return ToolCall(
        id=_as_text(call.get("id")),
        name=_as_text(function.get("name")),
        arguments=_as_text(arguments),
        extras=_present(call, "id", "type", "function", "name", *members),
        function_extras={} if function is call else _present(function, "name", *members),
    )
