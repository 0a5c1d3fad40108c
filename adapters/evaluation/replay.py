"""Recorded rollouts, played again on the machine. A stored reward is never the score."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import BaseModel, ValidationError, field_validator

from paracosm.adapters import jsonlines
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.turn_loop import is_conversation, message_call
from paracosm.engine.episode import Change, Result
from paracosm.engine.scoring.rubric import Score
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.engine.text.text_protocol import TextEpisode
from paracosm.generators.dataset.reader import Dataset
from paracosm.generators.tasks import tool_catalogue
from paracosm.grammar.diagnostics import ParacosmError

_EXAMPLE = '{"index": 0, "calls": [{"name": "a_tool", "arguments": {}}]}'
_RUN_MEMBERS = {name for name, field in rollout_log.Run.model_fields.items() if field.is_required()}
_RESTAGE = 'if it was played with other staging, add that to each line, as in "staging": {"tools": "catalogue"}'


class Played(NamedTuple):
    """A call as the agent made it, so `arguments` may be an object, JSON text or nonsense, and the reply."""

    name: str
    arguments: Any
    ok: bool
    text: str
    happened: Sequence[str] = ()  # The events that came with it.


def played(episode: TaskEpisode, name: str, arguments: Any) -> Played:
    """Makes a call."""
    before = len(episode.happened)
    result = episode.call(name, arguments)
    return Played(name, arguments, result.ok, result.text, tuple(episode.happened[before:]))


@dataclass(frozen=True)
class Attempt:
    """`episode` is as the calls left it. `disagrees` says that the line holds a reward of 1 for a failure, or less for
    a success, which is a sign that it was played with other staging."""

    index: int
    task: Task
    calls: list[Played]
    score: Score
    episode: TaskEpisode
    line: int
    disagrees: bool
    ending: str = ""  # As the line gives it, like the next.
    error: str = ""
    last_message: str = ""  # If the last is the assistant's, and has no calls.

    @property
    def changes(self) -> list[Change]:
        return self.episode.changes()


class _Call(BaseModel):
    name: str
    arguments: Any = None


class _ToolCall(BaseModel):
    function: _Call


class _Message(BaseModel):
    role: str
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Call | None = None

    @property
    def calls(self) -> list[_Call]:
        """In OpenAI's present form or its older one, or as Anthropic's parts of `content`."""
        if self.tool_calls:
            return [call.function for call in self.tool_calls]
        if self.function_call:
            return [self.function_call]
        parts = [part for part in self.content if isinstance(part, dict)] if isinstance(self.content, list) else []
        uses = [part for part in parts if part.get("type") == "tool_use"]
        return [_Call(name=str(use.get("name")), arguments=use.get("input")) for use in uses]

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [{"text": self.content}]
        return "".join(part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str))


class _Line(BaseModel):
    index: int | None = None
    id: str | None = None
    calls: list[_Call] | None = None
    messages: list[_Message] | None = None
    staging: dict[str, Any] | None = None
    reward: Any = None
    ending: Any = None
    error: Any = None

    @property
    def last_message(self) -> str:
        last = (self.messages or [])[-1:]
        return "".join(each.text for each in last if each.role.strip().casefold() == "assistant" and not each.calls)

    @field_validator("index", mode="before")
    @classmethod
    def _no_truth_value(cls, index: Any) -> Any:
        """pandas may save 3 as 3.0 or "3", but `true` is no number."""
        return str(index) if isinstance(index, bool) else index


class _Recorder:
    """Stands in for an episode, so that the calls which the text protocol makes are seen too."""

    def __init__(self, episode: TaskEpisode) -> None:
        self.episode = episode
        self.calls: list[Played] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.episode, name)

    def call(self, name: str, arguments: Any = None) -> Result:
        self.calls.append(call := played(self.episode, name, arguments))
        return Result(call.ok, call.text)


class _Player:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._fingerprint = dataset, rollout_log.fingerprint(dataset)
        self._staged, self._task = lru_cache(8)(self._restaged), lru_cache(1024)(self._find)

    @cached_property
    def _indices(self) -> dict[str, int]:
        shards = range(len(self._dataset.described.shards))
        ids = (each for shard in shards for each in self._dataset.reader(shard).tasks["id"].to_pylist())
        return {each: index for index, each in enumerate(ids)}

    def _restaged(self, staging: str) -> Dataset:
        dataset, changed = self._dataset, json.loads(staging)
        if not changed:
            return dataset
        return Dataset(dataset.folder, None, dataset._externals, dataset.staging.model_dump() | changed)

    def _find(self, index: int, staging: str) -> Task:
        return self._staged(staging)[index]

    def _index(self, line: _Line) -> int:
        if line.index is None:
            if line.id is None:
                raise ParacosmError(f"it needs its task's `index` or `id`, as in {_EXAMPLE}")
            if line.id not in self._indices:
                raise ParacosmError(f"{self._dataset.folder} has no task with the id {line.id[:80]!r}")
            return self._indices[line.id]
        if not 0 <= line.index < len(self._dataset):
            raise ParacosmError(f"there is no task {line.index}; the dataset has tasks 0 to {len(self._dataset) - 1}")
        return line.index

    def play(self, members: dict[str, Any], number: int) -> Attempt | None:
        """None if the endpoint failed."""
        run = members.get("run")
        is_eval = isinstance(run, dict) and run.keys() >= _RUN_MEMBERS
        if is_eval and members["run"]["dataset"] != self._fingerprint:
            raise ParacosmError(f"`eval` played it on another dataset than {self._dataset.folder}")
        # Beside messages, `calls` is often a count.
        line = _validated(members | {"calls": None} if isinstance(members.get("calls"), int) else members)
        if line.ending == "endpoint":
            return None
        index = self._index(line)
        task = self._task(index, json.dumps(line.staging, sort_keys=True))
        if line.id not in (None, task.id):
            raise ParacosmError(f"task {index} has the id {task.id}, not {line.id!r:.80}; is it from another dataset?")
        made = _with_text(task, line) if is_eval and members["run"]["protocol"] == "text" else _with_tools(task, line)
        score = made.episode.score()
        disagrees = isinstance(line.reward, int | float) and (line.reward == 1) != (score.reward == 1)
        ending, error = (each if isinstance(each, str) else "" for each in (line.ending, line.error))
        return Attempt(
            index, task, made.calls, score, made.episode, number, disagrees, ending, error, line.last_message
        )


def _validated(members: dict[str, Any]) -> _Line:
    try:
        line = _Line.model_validate(members)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise ParacosmError(f"`{'.'.join(map(str, first['loc']))}` is not valid ({problem})") from None
    if line.calls is None and line.messages is None and line.ending != "endpoint":
        raise ParacosmError(f"it needs a list of `calls` or of `messages`, as in {_EXAMPLE}")
    return line


def _with_text(task: Task, line: _Line) -> _Recorder:
    text = TextEpisode(task)
    recorder = _Recorder(text.episode)
    text.episode = cast(TaskEpisode, recorder)
    for message in line.messages or []:
        if message.role.strip().casefold() == "assistant":
            text.step(message.content or "")
    return recorder


def _calls_in_messages(task: Task, line: _Line) -> Iterator[_Call]:
    messages = line.messages or []
    for number, message in enumerate(messages, 1):
        yield from message.calls  # Only the agent makes calls, whatever its role is called.
        is_unsent = number == len(messages) and line.ending in ("tokens", "malformed")
        is_plain = message.role.strip().casefold() == "assistant" and not message.calls
        if is_conversation(task) and is_plain and not is_unsent:
            name, arguments = message_call(message.text)
            yield _Call(name=name, arguments=arguments)


def _with_tools(task: Task, line: _Line) -> _Recorder:
    recorder = _Recorder(task.start())
    for call in line.calls or _calls_in_messages(task, line):
        recorder.call(call.name, call.arguments)
    browsed = {call.name for call in recorder.calls} & tool_catalogue.PARAMETERS.keys()
    if len(browsed) > 1 and browsed.isdisjoint(tool["name"] for tool in task.tools):
        raise ParacosmError(f"it uses a catalogue of tools, which the dataset doesn't offer; {_RESTAGE}")
    return recorder


def _members(line: bytes) -> dict[str, Any]:
    members = jsonlines.parsed(line, "rollout")
    if not isinstance(members, dict):
        raise ParacosmError(f"it is not a JSON object; put one whole rollout on each line, as in {_EXAMPLE}")
    return members


def read_attempts(dataset: Dataset, path: str | Path, left_out: Counter[str] | None = None) -> Iterator[Attempt]:
    """Play each line of a file that `eval` wrote, or that has a task's `index` or `id` and `calls` or `messages`.

    Tasks are staged as in `dataset`, but for what a line's own `staging` says. Rollouts that aren't the agent's doing
    are not given, and `left_out` counts them by a phrase such as "that the endpoint failed".
    """
    player, is_empty = _Player(dataset), True
    left_out = Counter() if left_out is None else left_out
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise ParacosmError(f"can't read rollouts from {path}: {error.strerror}") from None
    with file:
        for number, line in jsonlines.numbered(file):
            is_cut_short, is_empty = rollout_log.is_cut_short(line, is_first=is_empty), False
            if is_cut_short:
                left_out["that a kill cut short"] += 1
                continue
            try:
                attempt = player.play(_members(line), number)
            except ParacosmError as error:
                raise ParacosmError(f"{path}, line {number:,}: {error}") from None
            if attempt:
                yield attempt
            else:
                left_out["that the endpoint failed"] += 1
    if is_empty:
        raise ParacosmError(f"{path} is empty; put a rollout on each line, as in {_EXAMPLE}")
