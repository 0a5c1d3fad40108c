"""Whose failure an error is: the model's, which counts against it, or the endpoint's, which doesn't."""

from __future__ import annotations

import re

# Providers give these no common code, so their wording is all there is to go by.
_MALFORMED = re.compile(
    r"could not parse region"  # transformers
    r"|tool_use_failed|output_parse_failed|failed_generation|failed to call a function|tool call validation"  # Groq
    r"|error parsing tool call|XML syntax error"  # Ollama
    r"|failed to (parse|generate) (input at pos|(the )?(tool|function)[ _]call)"  # llama.cpp, Cerebras
    r"|model produced output that does not match"  # llama.cpp
    r"|unexpected tokens remaining in message header|while expecting start token"  # vLLM with gpt-oss
    r"|malformed_(function_call|response)|unexpected_tool_call|too_many_tool_calls",  # Gemini
    re.I,
)
_CONTEXT_FULL = re.compile(
    r"context[ _-]?(length|size|window|limit)|max(imum)?[ _](model|prompt|sequence|seq|input|allowed)[ _]len"
    r"|(prompt|input|conversation|messages?)( is| are| was)? too (long|large)|too large for model"
    r"|input token count|(input|prompt|total) (tokens?|length)\b.{0,60}\b(exceed|longer than)"
    r"|exceed(s|ed)? (the )?(model'?s? )?(max(imum)? )?(allowed )?(context|token limit|number of tokens)"
    r"|too many (input |prompt )?tokens|reduce the length of the (messages|prompt|input)|range of input length"
    r"|max_new_tokens\W{1,3}must be|inputs\W{1,3}must have less than|max_tokens must be at least 1, got -",
    re.I,
)
# llama.cpp also says this when other requests have filled the memory that they all share.
_SHARED_CONTEXT_FULL = re.compile(r"context size has been exceeded", re.I)
_RATE_LIMIT = re.compile(r"rate[ _-]?limit|per[ _-](min|day)|\bquota|\bcredits?\b|throttl", re.I)
_MODERATED = re.compile(
    r"moderat(ion|ed)|flagged|content[ _-]?(filter|policy|management|exists risk)|usage polic|invalid_prompt"
    r"|prohibited_content|data_inspection_failed|guardrail|blockReason",
    re.I,
)
_FILTERED_REPLY = re.compile(r"content_filter|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail", re.I)
_BROKEN_REPLY = re.compile(r"abort|error|cancel|insufficient_system_resource|\b(un)?load\b", re.I)
_TOO_MANY_TOOLS = re.compile(
    r"\btools\W{1,4}(array too long|maximum number of items)|too many tools|at most \d+ (tools|function)", re.I
)
_FEWER_TOOLS = "generate the tasks with --distractors 0 or --tools catalogue"
_REFUSED_SETTINGS = {
    re.compile(
        r"unsupported (parameter|value)\W{1,4}temperature|temperature\W{1,3}is (not supported|deprecated)", re.I
    ): ("this model takes no --temperature, so leave it out"),
    re.compile(r"(use|only supported in|only available (in|on)) (the )?(/?v1/responses|responses api)", re.I): (
        "use --api responses"
    ),
}
_ADVICE = {
    402: "check the account's credit",
    404: "check the model's name, and that the base URL ends as /v1 does",
}


class MalformedCall(Exception):
    """The server reports that the model wrote a call which can't be read. That failure is the model's."""


class EndpointFailure(Exception):
    """The endpoint gave no reply of the model's. `cause` is short, so that failures can be counted by it."""

    def __init__(self, cause: str, detail: str = "", *, is_transient: bool = False, status: int | None = None) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause, self.is_transient, self.status = cause, is_transient, status


class Rejected(EndpointFailure):
    """The endpoint is up, and may well answer another conversation."""


class RefusedSetting(EndpointFailure):
    """Every request would fail alike. Leaving the setting out unasked would measure something else."""


class ContextFull(Rejected):
    """The conversation doesn't fit the model."""


class Moderated(Rejected):
    """The provider's filter blocked the prompt or the reply."""


def of_error(status: int, text: str, detail: str, key_advice: str) -> Exception:
    """`text` is the whole error, and `detail` is what may be shown of it."""
    if status in (400, 404, 422):
        if _TOO_MANY_TOOLS.search(text):
            return Rejected("more tools than the endpoint takes", f"{_FEWER_TOOLS}: {detail}")
        for wording, cure in _REFUSED_SETTINGS.items():
            if wording.search(text):
                return RefusedSetting(f"HTTP {status}", f"{cure}: {detail}")
    if status not in (401, 402, 403, 404, 429):
        if _MALFORMED.search(text):
            return MalformedCall(detail)
        if _CONTEXT_FULL.search(text) and not _RATE_LIMIT.search(text):
            is_shared = bool(_SHARED_CONTEXT_FULL.search(text))
            return ContextFull("a prompt too long for the model", detail, is_transient=is_shared)
    if status in (400, 403, 422, 451) and _MODERATED.search(text):
        return Moderated("a block by the provider's moderation", detail)
    if advice := key_advice if status in (401, 403) else _ADVICE.get(status):
        detail = f"{advice}: {detail}"
    if status in (408, 409, 429) or status >= 500:
        return EndpointFailure(f"HTTP {status}", detail, is_transient=True, status=status)
    return (EndpointFailure if status in (401, 402) else Rejected)(f"HTTP {status}", detail, status=status)


def of_finish_reason(reason: str, detail: str) -> Exception | None:
    if _MALFORMED.search(reason):
        return MalformedCall(f"a reply that ended with {detail}")
    if _FILTERED_REPLY.search(reason):
        return Moderated("a block by the provider's moderation", f"a reply that ended with {detail}")
    if _BROKEN_REPLY.search(reason):
        return EndpointFailure(f"a reply that ended with {detail}", is_transient=True)
    return None
