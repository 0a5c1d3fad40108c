"""One episode, played by the model behind an endpoint."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from paracosm.adapters.chat_messages import Message, as_object, call_id, functions, opening, tool_call, tool_reply
from paracosm.adapters.evaluation.client import Choice, ContextFull, Endpoint, EndpointFailure, UnparsedCall, Usage
from paracosm.adapters.evaluation.rollout_log import Ending, Record, Run
from paracosm.engine.text_protocol import TextEpisode

if TYPE_CHECKING:
    from paracosm.engine.task import Task, TaskEpisode

_STOPS = ["</search>", "</answer>"]
_OPEN_TAG = re.compile(r"<(search|answer)>(?:(?!</?(?:search|answer)>).)*+\Z", re.S | re.I)


async def play(endpoint: Endpoint, run: Run, task: Task, index: int, trial: int) -> Record:
    episode = TextEpisode(task) if run.protocol == "text" else task.start()
    record = Record(
        run=run,
        index=index,
        trial=trial,
        id=task.id,
        kind=task.kind,
        hops=task.hops,
        services=task.services,
        messages=opening(episode if isinstance(episode, TextEpisode) else task),
    )
    try:
        record.ending = await _converse(endpoint, episode, record)
    except UnparsedCall as failure:
        record.ending, record.error = "malformed", str(failure)
    except EndpointFailure as failure:
        # A model that fills its context has failed. A context too small for the first prompt is the server's fault.
        if not (isinstance(failure, ContextFull) and record.calls):
            record.ending, record.reasons, record.error = "endpoint", [failure.cause], str(failure)
            return record
        record.ending, record.error = "context", str(failure)
    score = episode.score()
    record.reward, record.rubric, record.reasons = score.reward, score.rubric, score.reasons
    return record


async def _converse(endpoint: Endpoint, episode: TaskEpisode | TextEpisode, record: Record) -> Ending:
    options: dict[str, Any] = {"stop": _STOPS} if record.run.protocol == "text" else {"tools": functions(episode.task)}
    options = {name: value for name, value in (options | record.run.options).items() if value is not None}
    for _ in range(episode.task.max_turns):
        reply = await endpoint.reply(record.run.model, [_sendable(each) for each in record.messages], options)
        choice, usage = reply.choices[0], reply.usage or Usage()
        record.prompt_tokens += usage.prompt_tokens or 0
        record.completion_tokens += usage.completion_tokens or 0
        said: Message = {"role": "assistant", "content": choice.message.content or choice.message.refusal or ""}
        if choice.message.reasoning_content:
            said["reasoning_content"] = choice.message.reasoning_content
        record.messages.append(said)
        if isinstance(episode, TextEpisode):
            _take_text(episode, choice, said, record)
        elif choice.message.tool_calls:
            _take_calls(episode, choice, said, record)
        else:
            return "tokens" if choice.finish_reason == "length" else "stopped"
        if episode.finished or episode.truncated:
            break
    return "finished" if episode.finished else "capped"


def _take_text(episode: TextEpisode, choice: Choice, said: Message, record: Record) -> None:
    if choice.finish_reason != "length" and (tag := _OPEN_TAG.search(said["content"])):
        said["content"] += f"</{tag[1]}>"  # Servers cut off the stop string.
    record.calls += 1
    if observation := episode.step(said["content"]):
        record.messages.append({"role": "user", "content": observation})
        record.refused_calls += not observation.startswith("<information>")


def _take_calls(episode: TaskEpisode, choice: Choice, said: Message, record: Record) -> None:
    said["tool_calls"] = []
    for call in choice.message.tool_calls or []:
        identifier, name, arguments = call.id or call_id(record.calls), call.function.name, call.function.arguments
        result = episode.call(name, arguments)
        said["tool_calls"].append(tool_call(identifier, name, arguments))
        record.messages.append(tool_reply(identifier, name, result.text))
        record.calls += 1
        record.refused_calls += not result.ok


def _sendable(message: Message) -> Message:
    """Servers refuse a history that holds a malformed call, which would turn the model's mistake into theirs."""
    if message["role"] == "tool":
        return {name: value for name, value in message.items() if name != "name"}
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        name = re.sub(r"[^\w-]", "_", name)[:64] or "_"
        calls.append(tool_call(call["id"], name, arguments if as_object(arguments) else "{}"))
    return message | {"tool_calls": calls}
