"""A task as turns of plain text, which any chat template can carry."""

from __future__ import annotations

import json
import re
from typing import Any

from paracosm.adapters.turn_loop import Turn, TurnLoop, as_turns, chat_tools, is_conversation
from paracosm.engine.task import Task
from paracosm.engine.text.text_actions import action_in
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.training.transfer.config import Agent
from paracosm.training.transfer.tau2_tasks import Tau2Episode, Tau2Task

AnyTask = Task | Tau2Task
_BRIEF_SEARCH = "Look things up with <search>words</search>, then give <answer>it alone</answer>."
_CALLING = 'Write one call a turn and nothing else, like this: name {"parameter": "value"}. The tools:'
_TALKING = "A turn that is no call is a message to the user."
_FACTS = re.compile(r"Today is \w+, [0-9].*|^- .*", re.M)  # The date and the user, and the policies.
_CALL = re.compile(r"\s*(\w+)\s*(\{.*\})\s*", re.S)


def has_action(said: str) -> bool:
    return action_in(said) is not None


def call_in(said: str) -> tuple[str, str] | None:
    call = _CALL.fullmatch(said.rpartition("</think>")[2])
    return (call[1], call[2]) if call else None


def _reply(loop: TurnLoop, turn: Turn) -> str | None:
    responses = loop.take(turn)
    return None if loop.is_over else responses[0].text


class Searching:
    """The text protocol."""

    def __init__(self, task: Task, agent: Agent) -> None:
        self._text = TextEpisode(task, agent.k)
        self.episode, self._loop = self._text.episode, TurnLoop(self._text)
        self.system, self.prompt = _BRIEF_SEARCH if agent.brief else self._text.system, self._text.prompt

    def step(self, said: str) -> str | None:
        """The reply, or None if the episode is over. As with tools, a turn without an action ends it."""
        return _reply(self._loop, Turn(said)) if has_action(said) else None

    def solution(self) -> list[str]:
        tools, turns = self.episode.task.universe.world.program.article_tools, []
        for call in self.episode.task.solution:
            given = call.arguments
            if call.name == tools["read"].name:
                turns.append(f"<search>{given['title']}</search>")
            elif call.name == tools["search"].name:
                page = f" | page {given['page']}" * (given["page"] != 1)
                top = f" | top {given['k']}" * (given["k"] != self._text.k)
                turns.append(f"<search>{given['query']}{page}{top}</search>")
            elif call.name == "finish":
                turns.append(f"<answer>{_spelled(given.get('answer'))}</answer>")
        return turns

    def needed_titles(self) -> set[str]:
        read = self.episode.task.universe.world.program.article_tools["read"].name
        return {call.arguments["title"] for call in self.episode.task.solution if call.name == read}


def _spelled(answer: Any) -> str:
    if answer is None or answer == []:
        return "none"
    if isinstance(answer, list):
        return json.dumps(answer) if isinstance(answer[0], list) else "; ".join(map(_spelled, answer))
    return ("yes" if answer else "no") if isinstance(answer, bool) else str(answer)


class Calling:
    """Tool calls."""

    def __init__(self, task: Task, agent: Agent) -> None:
        self.episode = task.start()
        self._loop, tools = TurnLoop(self.episode), chat_tools(task)
        if agent.brief:
            lines = [*map(_signature, tools), *_FACTS.findall(task.system)]
        else:
            lines = [_CALLING, *map(json.dumps, tools), "", task.system]
        lines += [_TALKING] * is_conversation(task)
        self.system, self.prompt = "\n".join(lines), task.prompt

    def step(self, said: str) -> str | None:
        return _reply(self._loop, Turn(calls=[call]) if (call := call_in(said)) else Turn(said))

    def solution(self) -> list[str]:
        return list(map(_written, as_turns(self.episode.task, self.episode.task.solution)))


class Serving:
    """Tool calls, on a task of tau2-bench's. It looks like a conversation."""

    def __init__(self, task: Tau2Task, agent: Agent) -> None:
        self.episode, tools = Tau2Episode(task), task.tools
        lines = [*map(_signature, tools)] if agent.brief else [_CALLING, *map(json.dumps, tools), "", task.policy]
        self.system, self.prompt = "\n".join([*lines, _TALKING]), task.prompt

    def step(self, said: str) -> str | None:
        return self.episode.call(*call) if (call := call_in(said)) else self.episode.say(said.rpartition("</think>")[2])

    def solution(self) -> list[str]:
        """Only calls: the benchmark doesn't word the agent's messages."""
        return [_written(Turn(calls=[(call.name, call.arguments)])) for call in self.episode.task.solution]


def _signature(tool: dict[str, Any]) -> str:
    return f"{tool['name']}: {' '.join(tool['parameters']['properties'])}"


def _written(turn: Turn) -> str:
    calls = (f"{name} {json.dumps(arguments, ensure_ascii=False)}" for name, arguments in turn.calls)
    return next(calls, turn.text)


Dialogue = Searching | Calling | Serving


def start(task: AnyTask, agent: Agent) -> Dialogue:
    if isinstance(task, Tau2Task):
        return Serving(task, agent)
    return Searching(task, agent) if agent.protocol == "text" else Calling(task, agent)
