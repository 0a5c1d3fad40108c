"""How long an export's prompts or conversations are, since trainers cut or drop those past a limit."""

from __future__ import annotations

import heapq
import json
import os
from dataclasses import dataclass
from typing import Any

from paracosm.adapters.chat_messages import Message
from paracosm.adapters.extras import require
from paracosm.grammar.diagnostics import ParacosmError

HOW_TO_SHORTEN = "offer fewer tools, with `--distractors 0` or `--tools catalogue` in `paracosm export` or `generate`"
_CHARACTERS_IN_A_TOKEN = 3.5
_TOKENIZED = 32  # Tokenizing every row would take far longer than the export.


@dataclass(frozen=True)
class Longest:
    tokens: int
    is_estimate: bool
    tools: int


def load_tokenizer(model: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with require("trl"):
        from transformers import AutoTokenizer
    try:
        tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ParacosmError(f"can't load the tokenizer {model}: {str(error).strip().splitlines()[0]}") from None
    if not tokenizer.chat_template:
        raise ParacosmError(f"{model} has no chat template; choose an instruction-tuned model")
    return tokenizer


class Lengths:
    """Keeps the rows that have the most characters."""

    def __init__(self, tokenizer: Any = None) -> None:
        self.tokenizer, self._seen = tokenizer, 0
        self._kept: list[tuple[int, int, list[Message], str]] = []

    def add(self, messages: list[Message], tools: str) -> None:
        """`tools` is JSON text."""
        self._seen += 1
        entry = len(json.dumps(messages, ensure_ascii=False)) + len(tools), self._seen, messages, tools
        (heapq.heappush if self._seen <= _TOKENIZED else heapq.heappushpop)(self._kept, entry)

    def longest(self) -> Longest | None:
        measured = [self._measure(size, messages, json.loads(tools)) for size, _, messages, tools in self._kept]
        return max(measured, key=lambda each: each.tokens, default=None)

    def _measure(self, characters: int, messages: list[Message], tools: list[Any]) -> Longest:
        if self.tokenizer is None:
            return Longest(round(characters / _CHARACTERS_IN_A_TOKEN), True, len(tools))
        is_prompt = messages[-1]["role"] != "assistant"
        text = self.tokenizer.apply_chat_template(
            messages, tools=tools or None, add_generation_prompt=is_prompt, tokenize=False
        )
        if any(tool["function"]["name"] not in text for tool in tools):
            raise ParacosmError(f"the chat template of {self.tokenizer.name_or_path} leaves out the tools")
        return Longest(len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False)), False, len(tools))
