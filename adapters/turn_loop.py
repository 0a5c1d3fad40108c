"""An episode as a chat: what follows each of the assistant's turns, and when there are no more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from paracosm.engine.conversation.episode import ConversationEpisode
from paracosm.engine.conversation.script import SAY
from paracosm.engine.plan import Kind
from paracosm.engine.task import Call, Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.text.text_protocol import TextEpisode


class Turn(NamedTuple):
    """The assistant's. Each call is a name and its arguments, which may be JSON text."""

    text: str = ""
    calls: Sequence[tuple[str, Any]] = ()


class Response(NamedTuple):
    role: str  # "tool" or "user".
    text: str
    ok: bool = True


def is_conversation(task: Task) -> bool:
    return task.kind == Kind.CONVERSATION


def chat_tools(task: Task) -> list[dict[str, Any]]:
    """Those to offer where the assistant can write plain messages."""
    return [tool for tool in task.tools if tool["name"] != SAY or not is_conversation(task)]


def as_turns(task: Task, calls: Sequence[Call]) -> list[Turn]:
    """A solution or a rival, with one call or one message in each turn."""
    return [
        Turn(call.arguments["text"])
        if call.name == SAY and is_conversation(task)
        else Turn(calls=[(call.name, call.arguments)])
        for call in calls
    ]


def message_call(text: str) -> tuple[str, dict[str, str]]:
    """The call that a plain message stands for. The user doesn't hear thoughts."""
    return SAY, {"text": text.rpartition("</think>")[2].partition("<think>")[0].strip()}


class TurnLoop:
    """It never waits for a model, so its caller may be synchronous or not, and may hold any number of them."""

    def __init__(self, episode: TaskEpisode | TextEpisode) -> None:
        self.episode, self.turns = episode, 0
        self.has_stopped = False  # Whether the assistant ended it, by a turn that did nothing.

    @property
    def is_over(self) -> bool:
        episode = self.episode
        return self.has_stopped or episode.finished or episode.truncated or self.turns >= episode.task.max_turns

    def take(self, turn: Turn) -> list[Response]:
        """A response for each call, or else the user's. Text that comes with calls reaches nobody."""
        episode = self.episode
        self.turns += 1
        if isinstance(episode, TextEpisode):
            observation = episode.step(turn.text)
            return [Response("user", observation, observation.startswith("<information>"))] if observation else []
        if turn.calls:
            results = [episode.call(name, arguments) for name, arguments in turn.calls]
            return [Response("tool", result.text, result.ok) for result in results]
        if not isinstance(episode, ConversationEpisode):
            self.has_stopped = True
            return []
        reply = episode.say(message_call(turn.text)[1]["text"])
        return [Response("user", reply)] if reply else []
