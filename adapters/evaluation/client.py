"""One reply from an OpenAI-compatible endpoint. The endpoint's failures are retried, and the model's never are."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import random
import re
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import ValidationError
from pydantic_core import from_json

from paracosm.adapters import jsonlines
from paracosm.adapters.chat_messages import Message
from paracosm.adapters.evaluation import credentials, failures, replies, responses_api
from paracosm.adapters.evaluation.failures import EndpointFailure, Rejected
from paracosm.adapters.evaluation.replies import Reply
from paracosm.adapters.extras import require
from paracosm.grammar.diagnostics import ParacosmError

# Not the `openai` client: it adds the account's headers to requests for any host, and retries a model's failures.
with require("eval"):
    import httpx2

Api = Literal["chat", "responses"]
MAX_REPLY_BYTES = 2**24
_PATHS = {"chat": "chat/completions", "responses": "responses"}
_ERROR_LENGTH = 300
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_ASKED_PAUSE = 0.5, 8, 120
_STANDARD_MEMBERS = {"role", "content", "tool_calls", "tool_call_id"}
_UNWANTED = re.compile(r"unsupported|not (supported|permitted|allowed)|extra_forbidden|unknown|unrecognized", re.I)


class Endpoint:
    """Requests are made inside `async with`. `key_variable` is as for `credentials.headers_for`."""

    def __init__(self, url: str, key_variable: str | None, timeout: float, retries: int, api: Api = "chat") -> None:
        self._api = api
        self.url, self._timeout, self._retries = credentials.BaseUrl(url), timeout, retries
        self._headers = credentials.headers_for(self.url, key_variable)
        self._secrets = credentials.secrets_in(self.url, self._headers)
        hint = f"put it in {key_variable}" if key_variable else "name its variable with --api-key-env"
        self._key_advice = "check the key" if "authorization" in self._headers else f"no key was sent; {hint}"
        try:
            self._target = httpx2.URL(f"{self.url.origin}{self.url.path}/{_PATHS[api]}")
        except httpx2.InvalidURL:
            raise ParacosmError("the base URL must be a URL such as http://127.0.0.1:8000/v1") from None
        self._unwanted_members: set[str] = set()
        self._limit_name = "max_tokens"
        self._overrides: dict[str, Any] = {}

    async def __aenter__(self) -> Self:
        limits = httpx2.Limits(max_connections=None)
        try:
            self._client = httpx2.AsyncClient(
                headers={"content-type": "application/json", "accept": "application/json"} | self._headers,
                timeout=None,
                limits=limits,
                # With a transport of its own, the client takes no proxy from the environment, which would see the key.
                transport=httpx2.AsyncHTTPTransport(limits=limits) if _is_loopback(self.url.host) else None,
                follow_redirects=True,
                event_hooks={"request": [self._stay_on_host]},
            )
        except (ImportError, ValueError, httpx2.InvalidURL):
            raise ParacosmError("the proxy in HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY can't be used") from None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def _stay_on_host(self, request: httpx2.Request) -> None:
        url, target = request.url, self._target
        if (url.scheme, url.host, url.port) != (target.scheme, target.host, target.port):
            elsewhere = credentials.origin_of(str(url)) or "another host"
            raise EndpointFailure("a redirect", f"it leads to {elsewhere}; if you trust that, put it in the base URL")

    async def reply(self, model: str, messages: list[Message], options: dict[str, Any]) -> Reply:
        """Raises `EndpointFailure` or `MalformedCall`."""
        attempt = 0
        while True:
            request, headers, text = self._request(model, messages, options), httpx2.Headers(), ""
            try:
                status, headers, text = await self._post(request)
                return self._read(status, text)
            except EndpointFailure as failure:
                if failure.status in (400, 422) and self._adapt(request, text):
                    continue
                if not failure.is_transient or attempt == self._retries:
                    raise
            await asyncio.sleep(_pause(attempt, headers))
            attempt += 1

    def _request(self, model: str, messages: list[Message], options: dict[str, Any]) -> dict[str, Any]:
        if self._api == "responses":
            request = responses_api.request(model, messages, options) | self._overrides
            return {name: value for name, value in request.items() if value is not None}
        sent = [{name: each[name] for name in each if name not in self._unwanted_members} for each in messages]
        named = {self._limit_name if name == "max_tokens" else name: value for name, value in options.items()}
        return {"model": model, "messages": sent} | {name: value for name, value in named.items() if value is not None}

    def _adapt(self, request: dict[str, Any], error: str) -> bool:
        """Some servers refuse a member that they gave, and OpenAI's reasoning models refuse `max_tokens`."""
        if not _UNWANTED.search(error):
            return False
        if self._api == "responses":  # A model that doesn't reason has no thoughts to encrypt.
            if refused := "include" in request and bool(re.search(r"encrypted[ _]content", error, re.I)):
                self._overrides["include"] = None
            return refused
        if "max_tokens" in request and "max_completion_tokens" in error:
            self._limit_name = "max_completion_tokens"
            return True
        given = {name for message in request["messages"] for name in message} - _STANDARD_MEMBERS
        named = given & set(re.findall(r"\w+", error))
        self._unwanted_members |= named
        return bool(named)

    async def _post(self, request: dict[str, Any]) -> tuple[int, httpx2.Headers, str]:
        body = bytearray()
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._client.stream("POST", self._target, content=jsonlines.encoded(request)) as response,
            ):
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Rejected(f"a reply longer than the limit of {MAX_REPLY_BYTES:,} bytes")
        except TimeoutError:
            raise EndpointFailure("a time-out", is_transient=True) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise EndpointFailure("no connection", self._quote(str(error)), is_transient=True) from None
        return response.status_code, response.headers, body.decode("utf-8-sig", errors="replace")

    def _read(self, status: int, text: str) -> Reply:
        if status >= 300:
            raise failures.of_error(status, text, self._quote(text), self._key_advice)
        body = None
        with suppress(ValueError, RecursionError):
            body = from_json(jsonlines.encoded(json.loads(text)))  # So that whatever is taken can be saved and read.
        reply = None
        with suppress(ValidationError):
            reply = responses_api.read(body) if self._api == "responses" else replies.read(body)
        failure = reply and failures.of_finish_reason(reply.finish_reason, self._quote(reply.finish_reason))
        if (error := replies.error_in(body)) and (failure is None or getattr(failure, "is_transient", False)):
            raise self._failure_inside(error)
        if failure:
            raise failure
        if reply is None:
            expected = "a response" if self._api == "responses" else "a chat completion"
            raise EndpointFailure(f"a reply that is not {expected}", self._quote(text), is_transient=True)
        if not reply.model_ran:
            raise EndpointFailure("an empty reply", is_transient=True)
        return reply

    def _failure_inside(self, error: Any) -> Exception:
        """For an error in the body of a 200."""
        text, code = json.dumps(error, ensure_ascii=False), str(error.get("code")) if isinstance(error, dict) else ""
        has_status = bool(re.fullmatch(r"[45][0-9][0-9]", code))
        failure = failures.of_error(int(code) if has_status else 400, text, self._quote(text), self._key_advice)
        if not has_status and type(failure) is Rejected:
            return EndpointFailure("an error in place of a reply", self._quote(text), is_transient=True)
        return failure

    def _quote(self, text: str) -> str:
        return " ".join(credentials.redact(text, self._secrets).split())[:_ERROR_LENGTH]


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def _pause(attempt: int, headers: httpx2.Headers) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (asked := float(headers[name]) * unit) >= 0:
                return min(asked, _LONGEST_ASKED_PAUSE)
    return float(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.75, 1))
