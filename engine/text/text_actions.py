"""Finds the <search> or <answer> that a model means, among its thoughts and its quotations of the tags."""

from __future__ import annotations

import re
from typing import NamedTuple

_THINK = re.compile(r"<think>`? and `?</think>|<(/?)think>", re.I)
_MID_SENTENCE = re.compile(r"(?<=\w )|(?<=[`\"'])")
_ACTION = re.compile(r"<(search|answer)>((?:(?!</?(?:search|answer)>).)*+)</\1>", re.S | re.I)
# The instructions' own words, and the gap in "between <answer> and </answer>".
_QUOTATION = re.compile(
    r"[`\"'*]*+( tags?)? (and|or|with|and (end|clos)(e|ing)?( it)?( with)?|followed by)( an?| the)? [`\"'*]*+"
    r"|it alone|your query|a title or some words|the same words \| (page 2|top 20)|\s*+(\.\.\.|…)\s*+"
)
# These could be meant, so they give way only to another action.
_PLACEHOLDER = re.compile(
    r"\W*+((the|your|my) )?(final )?(answer|query|name|value|text|result|words|(?-i:X))?( goes)?( here)?\W*+", re.I
)


class Action(NamedTuple):
    tag: str
    content: str
    end: int  # In the model's text.


def action_in(text: str) -> Action | None:
    """The first action that is meant. Answers that differ are a hedge, and so no action."""
    found = [match for start, end in _outside_thoughts(text) for match in _ACTION.finditer(text, start, end)]
    found = [match for match in found if not _QUOTATION.fullmatch(match[2])]
    meant = [match for match in found if not _is_example(match)] or found
    actions = [Action(match[1].lower(), match[2].replace("&lt;", "<").strip(), match.end()) for match in meant]
    if not actions:
        return None
    answers = {" ".join(action.content.casefold().split()) for action in actions if action.tag == "answer"}
    return None if actions[0].tag == "answer" and len(answers) > 1 else actions[0]


def _is_example(match: re.Match[str]) -> bool:
    start, end = match.span()
    return (
        bool(_PLACEHOLDER.fullmatch(match[2])) or match.string[start - 1 : start] == match.string[end : end + 1] == "`"
    )


def _outside_thoughts(text: str) -> list[tuple[int, int]]:
    """A chat template may open the first thought itself, and a thought that is never closed runs to the end."""
    tags = [tag for tag in _THINK.finditer(text) if tag[1] is not None]
    last_close = max((tag.start() for tag in tags if tag[1]), default=-1)
    spans: list[tuple[int, int]] = []
    start, is_thinking = 0, False
    for tag in tags:
        if tag[1]:
            if not is_thinking:
                spans.clear()
            start, is_thinking = tag.end(), False
        elif not is_thinking and (tag.start() < last_close or not _MID_SENTENCE.match(text, tag.start())):
            spans.append((start, tag.start()))
            is_thinking = True
    return spans if is_thinking else [*spans, (start, len(text))]
