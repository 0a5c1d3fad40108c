"""Replies, errors and keys, against a mock endpoint."""

import asyncio
import os

import pytest

from paracosm.adapters.evaluation import client
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.credentials import BaseUrl, headers_for
from paracosm.adapters.evaluation.failures import ContextFull, EndpointFailure, MalformedCall, Moderated, Rejected
from tests.support.mock_endpoint import MockEndpoint, completion

ASKED = [{"role": "user", "content": "Hello"}]
ACCOUNT = {
    "OPENAI_API_KEY": "secret-key",
    "OPENAI_ADMIN_KEY": "secret-admin",
    "OPENAI_ORG_ID": "secret-org",
    "OPENAI_PROJECT_ID": "secret-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: secret-gateway\nnonsense",
}


class Scripted(MockEndpoint):
    """Gives its answers in turn, and then the last for ever."""

    def answer(self, request):
        return self.tasks[min(len(self.requests), len(self.tasks)) - 1]


@pytest.fixture(autouse=True)
def account(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in ACCOUNT.items():
        monkeypatch.setenv(name, value)


def ask(url, key_variable=None, messages=ASKED, **options):
    """The reply, or the failure."""

    async def asking():
        async with Endpoint(url, key_variable, 60, 1) as endpoint:
            return await endpoint.reply("m", messages, options)

    try:
        return asyncio.run(asking())
    except (EndpointFailure, MalformedCall) as failure:
        return failure


def saying(finish_reason="stop", **message):
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason}]}


def error(status, message, **more):
    return status, {"error": {"message": message, **more}}


CALL = {"name": "get", "arguments": '{"a": 1}'}
TEXT = {"type": "text", "text": "Yes"}


@pytest.mark.parametrize(
    "message",
    [
        {"content": "Yes", "reasoning": "Hmm", "tool_calls": [{"function": CALL}]},
        {"content": "Yes", "reasoning_content": "Hmm", "reasoning": "Hmm", "function_call": CALL},
        {"content": [TEXT], "reasoning_details": [{"text": "Hmm"}], "tool_calls": [CALL]},
        {"content": [{"type": "thinking", "thinking": [{"text": "Hmm"}]}, TEXT], "tool_calls": {"function": CALL}},
        {
            "content": [
                {"type": "thinking", "thinking": "Hmm"},
                TEXT,
                {"type": "tool_use", "name": "get", "input": {"a": 1}},
            ]
        },
        {"refusal": "Yes", "thinking": "Hmm", "tool_calls": [{"id": 0, "function": CALL | {"arguments": {"a": 1}}}]},
    ],
)
def test_each_shape_gives_the_same_reply(message):
    with Scripted([saying(**message)]) as server:
        reply = ask(server.url)
    assert (reply.text, reply.thought) == ("Yes", "Hmm")
    assert [{"name": call.name, "arguments": call.arguments} for call in reply.calls] == [CALL]


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "Your input exceeds the context window of this model.",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "max_tokens must be at least 1, got -52.",
        "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
        "the request exceeds the available context size, try increasing it",
        "The input token count (9100) exceeds the maximum number of tokens allowed (8192).",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "Input is too long for requested model.",
        "Please reduce the length of the messages or completion.",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
        "Your request exceeded model token limit: 8192",
    ],
)
def test_a_full_context_is_known_in_any_wording_and_wrapping(wording):
    for answer in (error(400, wording), (500, [error(0, wording)[1]]), error(200, wording), (200, {"error": wording})):
        with Scripted([answer]) as server:
            assert (type(ask(server.url)), len(server.requests)) == (ContextFull, 1)


@pytest.mark.parametrize(
    ("answer", "kind", "requests"),
    [
        (error(400, "Failed to call a function.", code="tool_use_failed"), MalformedCall, 1),
        (error(500, "error parsing tool call: raw='{'"), MalformedCall, 1),
        (error(500, "unexpected tokens remaining in message header"), MalformedCall, 1),
        (error(200, "Provider returned error", code=502, metadata={"raw": "tool_use_failed"}), MalformedCall, 1),
        ((200, {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}), MalformedCall, 1),
        (
            (200, {"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
            MalformedCall,
            1,
        ),
        (error(403, "Your input was flagged", code=403), Moderated, 1),
        (error(200, "This model requires moderation", code=403), Moderated, 1),
        (error(400, "Content Exists Risk"), Moderated, 1),
        (saying("content_filter: PROHIBITED_CONTENT"), Moderated, 1),
        (error(413, "Too large for tokens per minute (TPM). Please reduce the length of the prompt"), Rejected, 1),
        (error(429, "Too many tokens, please wait"), EndpointFailure, 2),
        (error(500, "context deadline exceeded"), EndpointFailure, 2),
        (error(500, "Context size has been exceeded."), ContextFull, 2),
        (error(529, "Overloaded"), EndpointFailure, 2),
        (error(402, "Insufficient Balance"), EndpointFailure, 1),
        (error(200, "Upstream failed", code=502), EndpointFailure, 2),
        ((200, {"object": "error", "message": "Engine died"}), EndpointFailure, 2),
        ((200, {"choices": [{"message": {"content": "I wa"}, "error": {"code": 502}}]}), EndpointFailure, 2),
        (saying("insufficient_system_resource", content="I wa"), EndpointFailure, 2),
        ((200, b'{"choices": [', {"content-length": "99"}), EndpointFailure, 2),
        ((200, b"[" * 100_000), EndpointFailure, 2),
    ],
)
def test_only_the_endpoints_passing_failures_are_retried(answer, kind, requests):
    with Scripted([answer]) as server:
        assert (type(ask(server.url)), len(server.requests)) == (kind, requests)


@pytest.mark.parametrize(
    "answer",
    [
        saying("model_length"),
        saying(reasoning="Hmm"),
        (200, {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 5, "total_tokens": 9}}),
    ],
)
def test_an_empty_reply_is_the_models_if_it_ran(answer):
    with Scripted([answer]) as server:
        assert (ask(server.url).text, len(server.requests)) == ("", 1)


def test_a_reply_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 1000)
    with Scripted([completion("a" * 1000)]) as server:
        assert str(ask(server.url)) == "a reply longer than the limit of 1,000 bytes"


def test_a_member_that_the_server_refuses_is_renamed_or_left_out():
    limit = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    thought = error(400, "'messages.1': property 'reasoning' is unsupported")
    with Scripted([limit, thought]) as server:
        failure = ask(server.url, messages=[ASKED[0] | {"reasoning": "Hmm"}], max_tokens=5)
    assert server.requests[2:] == [{"model": "m", "messages": ASKED, "max_completion_tokens": 5}]
    assert "is unsupported" in str(failure)


def secrets_sent(server):
    return {value for headers in server.headers for value in headers.values() if "secret" in value}


def test_the_accounts_variables_go_only_to_their_own_host(monkeypatch):
    whole = {"Bearer secret-key", "secret-org", "secret-project", "secret-gateway"}
    assert set(headers_for(BaseUrl("https://API.openai.com:443/v1"), None).values()) == whole
    assert not headers_for(BaseUrl("http://api.openai.com/v1"), None)
    with Scripted([(401, {})]) as own, Scripted([(401, {})]) as other:
        assert "no key was sent; name its variable with --api-key-env" in str(ask(own.url))
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        assert not headers_for(BaseUrl("https://api.openai.com/v1"), None)
        ask(other.url)
        assert not secrets_sent(own) and not secrets_sent(other)
        ask(own.url)
        ask(other.url, "OPENAI_API_KEY")
    assert (secrets_sent(own), secrets_sent(other)) == (whole, {"Bearer secret-key"})


def test_neither_a_redirect_nor_a_proxy_takes_a_request_elsewhere(monkeypatch):
    with Scripted([completion("Hi")]) as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        answers = [(307, {}, {"location": f"{place}/chat/completions"}) for place in ("/v1", other.url)]
        with Scripted(answers) as own:
            assert f"it leads to {other.url.removesuffix('/v1')};" in str(ask(own.url, "OPENAI_API_KEY"))
    assert (len(own.requests), other.requests) == (2, [])


def test_an_error_shows_no_key_header_or_token_in_the_path(monkeypatch):
    with Scripted([error(404, "/secret-token/v1: secret-key, secret-gateway, secret-org")]) as server:
        server.prefix = "/secret-token/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        failure = ask(server.url.replace("/v1", server.prefix))
    assert "/[key]/v1: [key], [key], [key]" in str(failure)
