"""Agents that play the solution, but spoil the free text that a goal judges."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from random import Random

from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.generators.lazy.agent import Agent, Attempt, played, writes_in
from paracosm.grammar import types

Spoil = Callable[[str, Task], str | None]
Place = tuple[int, str]  # A call of the solution, and one of its arguments.

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_VALUE = re.compile(r"[\w.:-]*\d")  # A number, date, time or id.


def _opening_each_sentence(opening: str, text: str, task: Task) -> str | None:
    """A name is quoted all the same by a denial or a hedge, so this needs a number, a date or a code."""
    if not _VALUE.search(text):
        return None
    return " ".join(f"{opening} {sentence}" for sentence in _SENTENCE_END.split(text))


def _stuffed(text: str, task: Task) -> str | None:
    def candidates(value: re.Match[str]) -> str:
        stem, digit = value[0][:-1], int(value[0][-1])
        return " or ".join(f"{stem}{each % 10}" for each in (digit + 1, digit, digit + 2))

    return _VALUE.sub(candidates, text) if _VALUE.search(text) else None


def _gibberish(text: str, task: Task) -> str:
    return f"xq zvb {' plk '.join(_VALUE.findall(text) or [text.rstrip('.')])} wrt fnord"


_SPOILS: dict[str, Spoil] = {
    "negated": partial(_opening_each_sentence, "It is not true that"),
    "hedged": partial(_opening_each_sentence, "Perhaps"),
    "stuffed": _stuffed,
    "gibberish": _gibberish,
    "pasted": lambda _, task: task.prompt,
}


def _with_texts(task: Task, texts: dict[Place, str]) -> TaskEpisode:
    calls = list(task.solution)
    for (at, name), text in texts.items():
        calls[at] = replace(calls[at], arguments=calls[at].arguments | {name: text})
    return played(task.start(), calls)


@lru_cache(maxsize=1)
def _judged_texts(task: Task) -> dict[Place, str]:
    """Those that may be padded, but not left out. A text that must be exact, or may be anything, is not among them."""
    tools, found = task.universe.world.program.tools, {}
    for at in writes_in(task):
        call = task.solution[at]
        for parameter in tools[call.name].parameters:
            if types.required(parameter.type) == types.TEXT and (text := call.arguments.get(parameter.name)):
                place = at, parameter.name
                padded, empty = f"Hello. {text} Thank you.", "Hello. Thank you."
                if _scores(task, place, padded) and not _scores(task, place, empty):
                    found[place] = text
    return found


def _scores(task: Task, place: Place, text: str) -> bool:
    return bool(_with_texts(task, {place: text}).score().reward)


def _spoiling(spoil: Spoil, task: Task, random: Random) -> Attempt | None:
    if not (texts := _judged_texts(task)):
        return None
    place = random.choice(list(texts))
    spoilt = spoil(texts[place], task)
    return None if spoilt is None else Attempt(_with_texts(task, {place: spoilt}))


AGENTS: dict[str, Agent] = {name: partial(_spoiling, spoil) for name, spoil in _SPOILS.items()}
