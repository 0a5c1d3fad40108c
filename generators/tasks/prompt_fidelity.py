"""Whether a paraphrase still makes the request that its prompt did. In doubt, it doesn't.

Any noun or verb may be a value, or the only sign of one, so a paraphrase must keep every word that isn't known to be
mere framing, and keep them in order.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from paracosm.engine.plan import Kind
from paracosm.generators.conversations.fidelity import VALUE, plain

Words = tuple[str, ...]

_YOU_COULD = r"(?:you (?:could|would|can)|you'd)"
# Each pattern is replaced by the one word that stands for all of its kind, or by nothing.
_ALIKE = [
    (re.compile(rf"\b(?:{pattern})\b"), word)
    for pattern, word in {
        r"i would": "i'd",
        r"i am": "i'm",
        r"can't|cannot": "can not",
        r"don't": "do not",
        r"doesn't": "does not",
        r"isn't|aren't": "not",
        r"(?:hello|hi|hey)(?: there)?|good (?:morning|afternoon|evening)(?=[,.!])|(?:i )?hope you(?:'re| are) well": "",
        r"(?:many )?thanks?(?: you)?(?: (?:so|very) much| a lot)?(?: in advance| for your help)?|cheers": "",
        r"please|kindly|(?:a )?quick (?:question|request|favou?r)|when you (?:get|have) a (?:moment|chance)": "",
        rf"(?:i'd (?:appreciate it|be grateful)|it would be great|i (?:wonder|was wondering)) if {_YOU_COULD}": "",
        r"(?:i'd (?:like|love)|i (?:want|need)) to (?:know|find out)|i was wondering|do you know": "what",
        r"tell me|let me know|what's|who's|which|who": "what",
        r"(?:(?:i'd (?:like|love)|i (?:want|need))(?: you)?|would you be able|would it be possible) to": "",
        r"(?:could|can|would|will) you(?: help me(?: to)?)?|go ahead and": "",
        r"i'd like|i need": "i want",
        r"an": "a",
    }.items()
]
_FREE = {"the", "is", "are", "and", "so", "because", "that"}
_QUESTION_WORDS = {"what", "how", "when", "where", "whose", "whether"}
# With one of these, where a sentence ends decides what it applies to.
_SCOPED = {
    *("if", "unless", "otherwise", "else", "only", "except", "but", "or", "provided", "when", "whichever", "until"),
    *("not", "no", "never", "without", "then", "first", "next", "after", "afterwards", "before", "once", "finally"),
}
_HELD = "\ue000"  # Stands for a value while the words round it are read.
_TOKEN = re.compile(r"[^\W_]+(?:['-][^\W_]+)*|\S")
_CAPITALISED = re.compile(r"(?<=[\w,;)] )(?!I\b)[A-ZÀ-Þ][\w-]*")
_BREAKS = {".", "?", "!", ";", ":"}
_PAUSES = {",", "-", "\u2013", "\u2014"}
_LONGEST_FRAME = 200


def _sentences(text: str) -> list[list[Words]]:
    """The words that carry meaning, by sentence and by clause."""
    values, rest = iter(VALUE.findall(text)), " ".join(VALUE.sub(f" {_HELD} ", text).lower().split())
    for pattern, word in _ALIKE:
        rest = pattern.sub(word, rest)
    found: list[list[list[str]]] = [[[]]]
    for token in _TOKEN.findall(rest):
        clause = found[-1][-1]
        if token in _BREAKS:
            found.append([[]])
        elif token in _PAUSES or token in ("so", "because"):
            found[-1].append([])
        elif token in ("is", "are") and not any(found[-1]):
            clause.append("whether")
        elif token not in _FREE:
            if token in _QUESTION_WORDS and clause[-1:] == ["what"]:  # "Tell me how many" asks once.
                clause.pop()
            clause.append(next(values) if token == _HELD else token)
    return [[tuple(clause) for clause in sentence if clause] for sentence in found if any(sentence)]


def _joined(parts: list[Words]) -> Words:
    return tuple(chain.from_iterable(parts))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _keeps_spellings(prompt: str, paraphrase: str, solution: str) -> bool:
    """Of names, and of the texts that the solution copies from the prompt, which may hold framing words."""
    for one, other in ((prompt, paraphrase), (paraphrase, prompt)):
        if Counter(_CAPITALISED.findall(one)) - Counter(re.findall(r"[\w-]+", other)):
            return False
    copied = {plain(text) for call in json.loads(solution) for text in _texts_in(call["arguments"]) if text}
    patterns = [re.compile(rf"(?<!\w){re.escape(text)}(?!\w)") for text in copied if text in prompt]
    return all(pattern.search(paraphrase) for pattern in patterns if pattern.search(prompt))


def is_faithful(prompt: str, paraphrase: str, kind: str, solution: str) -> bool:
    """`solution` is the task's, as a dataset stores it."""
    prompt, paraphrase = plain(prompt), plain(paraphrase)
    if len(paraphrase) > 2 * len(prompt) + _LONGEST_FRAME or _HELD in prompt:
        return False
    if not paraphrase.replace("\n", "").isprintable() or not _keeps_spellings(prompt, paraphrase, solution):
        return False
    old, new = _sentences(prompt), _sentences(paraphrase)
    clauses = [*chain.from_iterable(old)]
    before, after = _joined(clauses), _joined([*chain.from_iterable(new)])
    if kind in (Kind.WORKFLOW, Kind.JOB) or any(word in _SCOPED or word.endswith("n't") for word in before):
        return bool(after) and [*map(_joined, old)] == [*map(_joined, new)]
    if before == after:
        return bool(after)
    # A reason may come before its request or after it. In a longer prompt, a comma may be part of a list or an address.
    parts = clauses if len(clauses) == 2 and not VALUE.fullmatch(clauses[1][0]) else [*map(_joined, old)]
    return len(parts) == 2 and after == _joined(parts[::-1])
