"""Tool calls that a server left in a reply's text, as it does when it has no parser for the model, or the wrong one."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Literal

# What comes before a call that is one JSON object: Hermes and Qwen, Mistral, Llama, Granite, Phi, Nemotron, Cohere.
_BEFORE_JSON = re.compile(
    r"(?:<\|?(?:tool_?calls?|function_calls?|python_tag|START_ACTION)\|?>|\[TOOL_CALLS\]|\bfunctools"
    r"|\A\s*+(?:```\w*+)?(?=[\s\[]*+\{\s*+\"(?:name|type|function|tool\w*+)\"))[\s\[]*+(?=\{)",
    re.I,
)
# What comes before the tool's name in the other formats.
_BEFORE_NAME = re.compile(
    r"(?:<function=|<tool_call>\s*+|invoke name=\"|\[TOOL_CALLS\]\s*+|to=functions\.|tool_call_begin\|>\s*+functions\."
    r"|tool\u2581sep\uff5c>|tool\u2581call\u2581begin\uff5c>|\bcall:(?=\w++\{)|(?:\A\s*+|```tool_code\s*+|\|>)\[?(?=\w++\())"
    r"(\w++)"
)


def call_in(text: str, tools: Collection[str]) -> Literal["sound", "broken"] | None:
    """A sound call is one that the right parser would have read, as far as can be told without it."""
    text = text.rpartition("</think>")[2]
    if any(found[1] in tools for found in _BEFORE_NAME.finditer(text)):
        return "sound"
    if not (found := _BEFORE_JSON.search(text)):
        return None
    try:
        call, _ = json.JSONDecoder().raw_decode(text, found.end())
    except (ValueError, RecursionError):
        return "broken"
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return "sound" if str(function.get("name", function.get("tool_name"))) in tools else "broken"
