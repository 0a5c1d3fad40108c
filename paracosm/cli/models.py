"""Options of the commands that ask a language model."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import paracosm

if TYPE_CHECKING:
    from paracosm.adapters.evaluation.client import Api, Endpoint

BaseUrl = Annotated[str, Option(metavar="URL", help="Such as http://127.0.0.1:8000/v1.")]
Model = Annotated[str, Option(metavar="NAME", help="The endpoint's name for the model.")]
Temperature = Annotated[float | None, Option(min=0, show_default="the endpoint's")]
MaxTokens = Annotated[int | None, Option(min=1, help="For each reply.", show_default="the endpoint's")]
ExtraBody = Annotated[str, Option(metavar="JSON", help="More members for each request.")]
Timeout = Annotated[float, Option(min=0.01, max=86_400, help="Seconds to wait for a reply.")]
Retries = Annotated[int, Option(min=0, max=100, help="For each request that the endpoint fails.")]
ApiKeyEnv = Annotated[
    str | None, Option(metavar="VARIABLE", help="Where the key is.", show_default="OPENAI_API_KEY, for OpenAI's host")
]
_NOT_FINITE = "--temperature and --timeout must be finite numbers"


def endpoint_of(
    base_url: str, model: str, api_key_env: str | None, timeout: float, retries: int, api: Api = "chat"
) -> Endpoint:
    from paracosm.adapters.evaluation.client import Endpoint

    if not math.isfinite(timeout):
        raise paracosm.ParacosmError(_NOT_FINITE)
    if not model or not model.isprintable():
        raise paracosm.ParacosmError("--model needs a name")
    # The name isn't shown, as it may be the key itself, given by mistake.
    if api_key_env is not None and not os.environ.get(api_key_env, "").strip():
        raise paracosm.ParacosmError("--api-key-env takes the name of an environment variable, and that one is not set")
    return Endpoint(base_url, api_key_env, timeout, retries, api)


def request_options(extra_body: str, temperature: float | None, max_tokens: int | None) -> dict[str, Any]:
    from paracosm.adapters.chat_messages import as_object

    if not math.isfinite(temperature or 0):
        raise paracosm.ParacosmError(_NOT_FINITE)
    if (extra := as_object(extra_body)) is None:
        raise paracosm.ParacosmError('--extra-body must be a JSON object, such as {"top_p": 0.9}')
    if taken := sorted(extra.keys() & {"background", "input", "messages", "model", "n", "stream", "tools"}):
        raise paracosm.ParacosmError(f"--extra-body can't set {taken[0]}")
    named = {"temperature": temperature, "max_tokens": max_tokens}
    return {name: value for name, value in named.items() if value is not None} | extra
