"""One reply from an OpenAI-compatible endpoint, with the endpoint's failures kept apart from the model's."""

from __future__ import annotations

import asyncio
import json
import os
import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError, field_validator

from paracosm.adapters.chat_messages import Message
from paracosm.adapters.extras import require
from paracosm.grammar.diagnostics import ParacosmError

with require("eval"):
    import openai

USUAL_KEY = "OPENAI_API_KEY"
_ERROR_LENGTH = 300
_CONTEXT_FULL = re.compile(r"context[ _](length|size|window)|maximum model length|prompt is too long", re.I)
_UNPARSED = re.compile(
    r"could not parse region|tool_use_failed|error parsing tool call|failed to parse (input at pos|tool call)", re.I
)
_ADVICE = {
    401: "check the key",
    403: "check the key",
    404: "check the model's name, and that the base URL ends as /v1 does",
}


class EndpointFailure(Exception):
    """The endpoint gave no reply of the model's. `cause` is short, so that failures can be counted by it."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause = cause


class ContextFull(EndpointFailure):
    """The conversation no longer fits the model."""


class UnparsedCall(Exception):
    """Some servers answer with an error when the model writes a malformed call. That failure is the model's."""


class Function(BaseModel):
    """A model's mistakes here are for the episode to refuse, so anything is taken."""

    name: str = ""
    arguments: str = ""

    @field_validator("name", "arguments", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str:
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)


class ToolCall(BaseModel):
    id: str | None = None
    function: Function = Function()


class Said(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None


class Choice(BaseModel):
    message: Said
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None

    def check(self) -> Self:
        """An empty reply is the model's only if there is a sign that the model ran."""
        choice = self.choices[0]
        if choice.finish_reason in ("abort", "error", "content_filter"):
            raise EndpointFailure(f"a reply that ended with {choice.finish_reason}")
        tokens = self.usage and self.usage.completion_tokens
        if not (tokens or choice.finish_reason == "length" or any(dict(choice.message).values())):
            raise EndpointFailure("an empty reply")
        return self


def _key(variable: str | None, usual: str) -> str:
    key = os.environ.get(variable or usual, "").strip()
    # The name isn't shown, as it may be the key itself, given by mistake.
    if variable and not key:
        raise ParacosmError("--api-key-env takes the name of an environment variable, and that one is not set")
    if not (key.isascii() and key.isprintable()):
        raise ParacosmError("the key has a line break, or a character that isn't ASCII")
    return key


def _check(url: str, usual_key: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise ParacosmError("the base URL must be a URL such as http://127.0.0.1:8000/v1")
    if "@" in parts.netloc or parts.query:
        raise ParacosmError(f"the base URL can't hold a password or a query; put the key in {usual_key}")


async def _allow_no_second_chance(response: Any) -> None:
    """The client would retry a 500, and so sample again a model that wrote a malformed call."""
    if response.status_code == 500:
        await response.aread()
        if _UNPARSED.search(response.text):
            response.headers["x-should-retry"] = "false"


class Endpoint:
    def __init__(
        self, url: str, key_variable: str | None, timeout: float, retries: int, usual_key: str = USUAL_KEY
    ) -> None:
        _check(url, usual_key)
        self._key, self._retries = _key(key_variable, usual_key), retries
        # The client insists on a key, though local servers need none.
        self.client = openai.AsyncOpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [_allow_no_second_chance]}),
        )

    async def reply(self, model: str, messages: list[Message], options: dict[str, Any]) -> Reply:
        """The client retries time-outs, 429s and 5xx itself. This retries a 200 that holds nothing usable."""
        attempt = 0
        while True:
            body = await self._post(model, messages, options)
            try:
                return self._read(body)
            except EndpointFailure:
                if (attempt := attempt + 1) > self._retries:
                    raise
            await asyncio.sleep(min(0.1 * 2**attempt, 8))

    def _read(self, body: str) -> Reply:
        try:
            return Reply.model_validate_json(body).check()
        except ValidationError:
            raise EndpointFailure("a reply that is not a chat completion", self._quote(body)) from None

    async def _post(self, model: str, messages: list[Any], options: dict[str, Any]) -> str:
        try:
            create = self.client.chat.completions.with_raw_response.create
            return (await create(model=model, messages=messages, extra_body=options)).text
        except openai.APITimeoutError:
            raise EndpointFailure("a time-out") from None
        except openai.APIConnectionError as error:
            raise EndpointFailure("no connection", self._quote(str(error.__cause__ or ""))) from None
        except openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
            if status in _ADVICE:
                raise ParacosmError(
                    f"the endpoint gave HTTP {status}; {_ADVICE[status]}: {self._quote(text)}"
                ) from None
            if status in (400, 500) and _UNPARSED.search(text):
                raise UnparsedCall(self._quote(text)) from None
            if status in (400, 413, 422) and _CONTEXT_FULL.search(text):
                raise ContextFull("a prompt too long for the model", self._quote(text)) from None
            raise EndpointFailure(f"HTTP {status}", self._quote(text)) from None

    def _quote(self, text: str) -> str:
        """Some endpoints repeat the key in their errors."""
        if self._key:
            escaped = json.dumps(self._key)[1:-1]
            for spelling in (escaped.replace("/", "\\/"), escaped, self._key):
                text = text.replace(spelling, "[key]")
        return " ".join(text.split())[:_ERROR_LENGTH]
