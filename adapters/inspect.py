"""A dataset, a solver and a scorer for Inspect, and the task `paracosm/tasks`, which joins them."""

import functools
import json
import re
from typing import Any

from paracosm.adapters.episode_result import choose, outcome
from paracosm.adapters.extras import require
from paracosm.adapters.turn_loop import Turn, TurnLoop, chat_tools
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.task import Task
from paracosm.engine.world import Name
from paracosm.generators.dataset.reader import Dataset, open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("inspect"):
    import inspect_ai
    from inspect_ai.dataset import MemoryDataset, Sample
    from inspect_ai.model import ChatMessageSystem, ChatMessageTool, ChatMessageUser, get_model
    from inspect_ai.scorer import Score, Scorer, Target, grouped, mean, scorer, stderr
    from inspect_ai.solver import Generate, Solver, TaskState, solver
    from inspect_ai.tool import ToolCall, ToolInfo

_SOURCE, _TURNS = "paracosm", "paracosm:turns"  # In a sample's metadata, and in its store.
_UNPARSED = re.compile(r"arguments:\n\n(.*)\n\nError details:", re.DOTALL)
_CUT_OFF = ("max_tokens", "model_length", "content_filter")


def dataset(path: Name, **staging: Any) -> MemoryDataset:
    """A sample for each task of a folder or URI. `staging` is as for `open_dataset`."""
    opened, samples = open_dataset(path, **staging), []
    _open.cache_clear()  # The folder may have been written again.
    source = {"path": str(opened.path), "staging": opened.staging.model_dump()}
    for index, task in enumerate(opened):
        require_answered(task)
        labels = {"kind": task.kind, "hops": task.hops, "level": task.level or 0, "intent": task.intent}
        messages = [ChatMessageSystem(content=task.system), ChatMessageUser(content=task.prompt)]
        samples.append(Sample(messages, id=task.id, metadata=labels | {_SOURCE: source | {"index": index}}))
    return MemoryDataset(samples, name="paracosm", location=str(opened.folder))


@functools.lru_cache(maxsize=16)
def _open(path: str, staging: str) -> Dataset:
    return open_dataset(path, **json.loads(staging))


def _task_of(state: TaskState) -> Task:
    if not (source := state.metadata.get(_SOURCE)):
        raise ParacosmError(f"sample {state.sample_id} isn't from paracosm.adapters.inspect.dataset")
    task = choose(_open(source["path"], json.dumps(source["staging"])), source["index"])
    if task.id != state.sample_id:
        raise ParacosmError(f"{source['path']} has been replaced: it no longer holds task {state.sample_id}")
    return task


def _arguments(call: ToolCall) -> Any:
    """Of those that Inspect couldn't parse, it keeps the text only in its message."""
    if not call.parse_error:
        return call.arguments
    return found[1] if (found := _UNPARSED.search(call.parse_error)) else call.parse_error


@solver  # type: ignore[untyped-decorator]
def play() -> Solver:
    """Lets the model make calls, and talk with a conversation's user, until the episode is over.

    It makes the calls itself. Inspect would answer a bad one in its own words and for free, and cut a long result.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        task, turns = _task_of(state), list[str]()
        loop, tools = TurnLoop(task.start()), [ToolInfo(**tool) for tool in chat_tools(task)]
        state.store.set(_TURNS, turns)
        while not loop.is_over:
            state.output = await get_model().generate(state.messages, tools)
            state.messages.append(message := state.output.message)
            calls = message.tool_calls or []
            if not calls and state.output.stop_reason in _CUT_OFF:
                break
            turn = Turn(message.text, [(call.function, _arguments(call)) for call in calls])
            responses = loop.take(turn)
            turns.append(json.dumps([turn.text, turn.calls]))  # A limit may end the sample at any message.
            for at, response in enumerate(responses):
                state.messages.append(
                    ChatMessageTool(content=response.text, tool_call_id=calls[at].id, function=calls[at].function)
                    if calls
                    else ChatMessageUser(content=response.text)
                )
        return state

    return solve


@scorer(metrics=[mean(), stderr(), grouped(mean(), "kind", all=False)])  # type: ignore[untyped-decorator]
def reward(f1: bool = False, credit: bool = False) -> Scorer:
    """Plays the stored turns again, so it scores a saved log too."""

    async def score(state: TaskState, target: Target) -> Score:
        if (turns := state.store.get(_TURNS)) is None:
            raise ParacosmError(f"sample {state.sample_id} wasn't played by paracosm.adapters.inspect.play")
        loop = TurnLoop(episode := _task_of(state).start())
        for text, calls in map(json.loads, turns):
            loop.take(Turn(text, calls))
        ending = outcome(episode, f1, credit)
        return Score(value=ending["reward"], explanation="\n".join(ending["reasons"]) or None, metadata=ending)

    return score


@inspect_ai.task  # type: ignore[untyped-decorator]
def tasks(
    path: str, f1: bool = False, credit: bool = False, tools: str | None = None, distractors: int | str | None = None
) -> inspect_ai.Task:
    """A dataset's folder. `tools` and `distractors` replace its own."""
    staging = {name: value for name, value in (("tools", tools), ("distractors", distractors)) if value is not None}
    return inspect_ai.Task(dataset(str(path), **staging), solver=play(), scorer=reward(f1, credit))
