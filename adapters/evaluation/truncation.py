"""Finds out whether a server dropped the start of a conversation that didn't fit, as Ollama does without a word."""

from __future__ import annotations

import json
from typing import Any

from paracosm.adapters.chat_messages import Message
from paracosm.adapters.evaluation.client import Endpoint
from paracosm.adapters.evaluation.failures import ContextFull, EndpointFailure, MalformedCall
from paracosm.adapters.evaluation.replies import Reply

_OLLAMA = "fp_ollama"
_MOST_CHARACTERS_IN_A_TOKEN = 8  # On average, and about twice what a tokenizer reaches.
_PADDING = " 1 2 3 4"
_FEWEST_TOKENS = 16  # That the Responses API lets a reply be limited to.
_ADVICE = "give the server a longer context, as with OLLAMA_CONTEXT_LENGTH"


class TruncationCheck:
    """One episode's. Counts of tokens only raise a suspicion, since caches and dropped thoughts also lower them."""

    def __init__(self, endpoint: Endpoint, model: str, options: dict[str, Any]) -> None:
        self._endpoint, self._model, self._options = endpoint, model, options
        self._sent: list[Message] = []
        self._tokens, self._is_suspect = 0, False

    def note(self, sent: list[Message], reply: Reply) -> None:
        if not (tokens := reply.usage.prompt_tokens):
            return
        added = sum(len(each["content"]) for each in sent[len(self._sent) :] if each["role"] != "assistant")
        added += 0 if self._sent else len(json.dumps(self._options.get("tools", "")))
        self._is_suspect |= reply.server == _OLLAMA or (tokens - self._tokens) * _MOST_CHARACTERS_IN_A_TOKEN < added
        self._sent, self._tokens = list(sent), tokens

    async def require_whole(self) -> None:
        """Sends the last prompt again with a longer request. If that adds no token, the model never saw the request."""
        if not self._is_suspect:
            return
        system, request, *rest = self._sent
        padded = [system, request | {"content": request["content"] + _PADDING}, *rest]
        limits: list[str] = [name for name in ("max_completion_tokens", "max_output_tokens") if name in self._options]
        options = self._options | dict.fromkeys(limits or ["max_tokens"], _FEWEST_TOKENS)
        try:
            reply = await self._endpoint.reply(self._model, padded, options)
        except (ContextFull, MalformedCall):  # This server says when a prompt doesn't fit, or gave no count.
            return
        if 0 < reply.usage.prompt_tokens <= self._tokens:
            detail = f"the model saw only {self._tokens:,} tokens; {_ADVICE}"
            raise EndpointFailure("a conversation that the server cut short", detail)
