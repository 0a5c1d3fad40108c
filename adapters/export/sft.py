"""Conversations for supervised training. Each is played again here, and kept only if it scores 1."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paracosm.adapters.chat_messages import Message, as_object, call_id, functions, opening, tool_call, tool_reply
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.turn_loop import Turn, TurnLoop, as_turns, is_conversation
from paracosm.engine.task import Call, Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

MEMBERS = ("id", "kind", "hops", "level", "messages", "tools")
Said = tuple[Message, Turn]  # The assistant's message without its calls, and the turn that it makes.
# TRL and verl give the model a turn after `finish`, so it must learn to stop there.
_CLOSING = {"role": "assistant", "content": "Done."}


def _row(task: Task, messages: list[Message], tools: list[dict[str, Any]]) -> dict[str, Any]:
    """`tools` is JSON text, which TRL reads, because a table would give every schema the members of all the others."""
    values = task.id, task.kind, task.hops, task.level or 0, messages, json.dumps(tools)
    return dict(zip(MEMBERS, values, strict=True))


def _loadable(value: Any) -> Any:
    """A number that Hugging Face `datasets` would change becomes its text, which a tool takes for the number.

    It reads arguments with pandas' parser, which has 64-bit integers, keeps ten decimals, and computes 1.14 as
    1 + 14 * 0.01, which is 1.1400000000000001.
    """
    if isinstance(value, dict):
        return {name: _loadable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_loadable(item) for item in value]
    if isinstance(value, float):
        parts = re.fullmatch(r"-?(\d{1,15})\.(\d{1,10})", repr(value))
        if not parts or len(parts[0]) > 16:  # A float is sure of only 15 digits.
            return repr(value)
        is_kept = int(parts[1]) + int(parts[2]) * float(f"1e-{len(parts[2])}") == abs(value)
        return value if is_kept else repr(value)
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def one_a_turn(task: Task, calls: list[Call]) -> list[Said]:
    return [({"role": "assistant", "content": turn.text}, turn) for turn in as_turns(task, calls)]


def _played(episode: TaskEpisode | TextEpisode, messages: list[Message], turns: Iterable[Said]) -> list[Message]:
    loop, count = TurnLoop(episode), 0
    for said, turn in turns:
        calls = [(name, _loadable(arguments)) for name, arguments in turn.calls]
        made = [tool_call(call_id(number), *call) for number, call in enumerate(calls, count)]
        messages.append(said | {"tool_calls": made} if made else said)
        for at, response in enumerate(loop.take(Turn(turn.text, calls))):
            if made:
                messages.append(tool_reply(made[at]["id"], calls[at][0], response.text))
            else:
                messages.append({"role": "user", "content": response.text})
        count += len(calls)
    return messages


def conversation(task: Task, turns: Iterable[Said]) -> tuple[list[Message], float]:
    """With the reward that it earns."""
    episode = task.start()
    messages = _played(episode, opening(task), turns)
    if is_conversation(task):
        if len(messages) > 2 and messages[-1]["role"] == "user":  # Nothing answers it, so it teaches nothing.
            messages.pop()
    elif messages[-1]["role"] == "tool":
        messages.append(_CLOSING)
    return messages, episode.score().reward


def _with_tools(task: Task, turns: Iterable[Said]) -> dict[str, Any] | None:
    messages, reward = conversation(task, turns)
    return _row(task, messages, functions(task)) if reward == 1 else None


def _with_text(task: Task, turns: Iterable[Said]) -> dict[str, Any] | None:
    episode = TextEpisode(task)
    messages = _played(episode, opening(episode), turns)
    return _row(task, messages, []) if episode.score().reward == 1 else None


def from_solutions(dataset: Dataset) -> Iterator[dict[str, Any]]:
    for task in dataset:
        row = _with_tools(task, one_a_turn(task, task.solution))
        if row is None:
            raise ParacosmError(f"the solution of task {task.id} doesn't score; `paracosm verify` says why")
        yield row


def _turns(record: rollout_log.Record) -> list[Said] | None:
    """None if a call's arguments aren't an object, as chat templates need them to be."""
    turns = []
    for message in record.messages:
        if message["role"] == "assistant":
            calls = []
            for call in message.get("tool_calls", []):
                if (arguments := as_object(call["function"]["arguments"])) is None:
                    return None
                calls.append((call["function"]["name"], arguments))
            thought = {name: message[name] for name in ("reasoning_content",) if name in message}
            turns.append(
                ({"role": "assistant", "content": message["content"]} | thought, Turn(message["content"], calls))
            )
    return turns


def from_rollouts(dataset: Dataset, path: Path, left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    fingerprint, seen = rollout_log.fingerprint(dataset), set()
    for record, _ in rollout_log.read(path):
        if record.run.dataset != fingerprint or record.index >= len(dataset):
            raise ParacosmError(f"{path} holds episodes of another dataset")
        if record.reward != 1:
            left_out["didn't succeed"] += 1
            continue
        if record.ending not in ("finished", "stopped"):
            left_out["were cut short"] += 1
            continue
        try:
            turns = _turns(record)
        except (AttributeError, KeyError, TypeError):
            raise ParacosmError(f"in {path}, the messages of task {record.id} aren't as `eval` saved them") from None
        replay = _with_text if record.run.protocol == "text" else _with_tools
        if turns is None:
            left_out["have a malformed call"] += 1
        elif (row := replay(dataset[record.index], turns)) is None:
            left_out["don't score when played again"] += 1
        elif (digest := hashlib.sha256(json.dumps(row).encode()).digest()) in seen:
            left_out["repeat another"] += 1
        else:
            seen.add(digest)
            yield row
