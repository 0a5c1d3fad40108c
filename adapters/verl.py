"""The tool, the agent loop and the reward function for what `paracosm export --format verl` writes."""

from __future__ import annotations

import copy
import functools
import json
import sys
import threading
from typing import Any

from pydantic import PrivateAttr

from paracosm.adapters.chat_messages import call_id, functions, tool_call
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.export.lengths import HOW_TO_SHORTEN
from paracosm.adapters.export.verl_rows import VERL_TASK
from paracosm.adapters.extras import require
from paracosm.adapters.turn_loop import Turn, TurnLoop, is_conversation, message_call
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.conversation.script import SAY
from paracosm.engine.task import Task
from paracosm.engine.task_episode import TaskEpisode
from paracosm.generators.dataset.reader import Dataset, open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("verl"):
    from verl.experimental.agent_loop.agent_loop import register
    from verl.experimental.agent_loop.tool_agent_loop import ToolAgentLoop
    from verl.experimental.agent_loop.tool_parser import FunctionCall
    from verl.tools.base_tool import BaseTool
    from verl.tools.schemas import OpenAIFunctionToolSchema, ToolResponse

__all__ = ["Tool", "compute_score"]

_CALLS, _FAILURE = "paracosm_calls", "paracosm_failure"
_TALK = "paracosm:talk"  # A key of `tools_kwargs`.
_MARK = "\ue000"
_lock = threading.Lock()  # verl scores in a pool of threads.


@functools.lru_cache(16)
def _opened(folder: str, fingerprint: str, **staging: Any) -> Dataset:
    dataset = open_dataset(folder, **staging)
    if rollout_log.fingerprint(dataset) != fingerprint:
        raise ParacosmError(f"the dataset at {folder} has changed since it was exported; export it again")
    return dataset


def _task(address: str) -> Task:
    place = json.loads(address)
    return _opened(place["dataset"], place["fingerprint"], **place.get("staging", {}))[int(place["index"])]


def _require_no_failure(fields: dict[str, Any]) -> None:
    if failure := fields.get(_FAILURE):
        raise ParacosmError(f"this rollout has no reward, because {failure}")


def _replay(address: str, calls: str) -> TaskEpisode:
    """A rollout's whole state is the JSON of its calls, because verl scores it in another process."""
    episode = _task(address).start()
    for name, arguments in json.loads(calls):
        episode.call(name, arguments)
    return episode


class _Talk:
    """One rollout of a conversation. verl goes on only after a call, so a message gets its reply through `say`."""

    def __init__(self, task: Task, parser: Any, special_tokens: list[str]) -> None:
        self._episode, self._parser, self._special_tokens = task.start(), parser, special_tokens
        self._loop = TurnLoop(self._episode)
        self.calls: list[tuple[str, Any]] = []
        self.reply: str | None = None  # The user's, if the last turn was a message.

    async def extract_tool_calls(self, *arguments: Any, **options: Any) -> tuple[str, list[Any]]:
        text, calls = await self._parser.extract_tool_calls(*arguments, **options)
        self.reply = None
        if calls:
            return text, calls
        text = functools.reduce(lambda rest, token: rest.replace(token, ""), self._special_tokens, text or "")
        self.calls.append(message_call(text))
        with _lock:
            responses = self._loop.take(Turn(text))
        if self._loop.is_over:
            return text, []
        self.reply = responses[0].text
        return text, [FunctionCall(name=SAY, arguments="{}")]

    def call(self, name: str, arguments: str) -> str:
        if self.reply is not None:
            return self.reply
        text = self._episode.call(name, arguments).text
        self.calls.append((name, arguments))
        return text


class _Schema(OpenAIFunctionToolSchema):  # type: ignore[misc]
    """verl's model of a schema has only the types of the parameters. Its parsers get that, and the prompt gets all."""

    _whole: str = PrivateAttr()

    def model_dump(self, **options: Any) -> Any:
        return json.loads(self._whole)


class Tool(BaseTool):  # type: ignore[misc]
    """One of a task's tools."""

    def __init__(self, config: dict[str, Any], tool_schema: None = None) -> None:
        flat = json.loads(config["schema"])
        for parameter in flat["function"]["parameters"]["properties"].values():
            types = parameter.get("anyOf", [parameter])[0]["type"]  # Stored exports have `anyOf`.
            parameter["type"] = types if isinstance(types, str) else types[0]
        schema = _Schema.model_validate(flat)
        schema._whole = config["schema"]
        super().__init__(config, schema)

    async def execute(
        self, instance_id: str, parameters: Any, *, agent_data: Any, **_: Any
    ) -> tuple[ToolResponse, float, dict[str, Any]]:
        calls, arguments = agent_data.extra_fields.get(_CALLS, "[]"), json.dumps(parameters)
        try:
            with _lock:
                if talk := agent_data.tools_kwargs.get(_TALK):
                    return ToolResponse(text=talk.call(self.name, arguments)), 0.0, {}
                result = _replay(agent_data.tools_kwargs[VERL_TASK], calls).call(self.name, arguments)
        except Exception as error:  # An agent's mistake raises nothing. verl makes this the reply, and goes on.
            agent_data.extra_fields[_FAILURE] = f"{self.name} could not be run: {error}"
            raise
        agent_data.extra_fields[_CALLS] = json.dumps([*json.loads(calls), [self.name, arguments]])
        return ToolResponse(text=result.text), 0.0, {}


@functools.cache
def _finish(schema: str) -> Tool:
    return Tool({"type": "native", "schema": schema})


@register("tool_agent")  # verl imports this module for `Tool` before it looks up a row's loop.
class AgentLoop(ToolAgentLoop):  # type: ignore[misc]
    """verl's own loop, but it never cuts or drops a part of one of our tasks. Other rows run as ever."""

    tools: dict[str, Any]
    tool_parser: Any
    _talk: _Talk | None = None
    _is_ours = False  # verl makes a loop for each rollout.

    async def run(self, sampling_params: dict[str, Any], *arguments: Any, **row: Any) -> Any:
        if not (address := (row.get("tools_kwargs") or {}).get(VERL_TASK)):
            return await super().run(sampling_params, *arguments, **row)
        self._is_ours = True
        self.max_tool_response_length = self.max_parallel_calls = sys.maxsize
        with _lock:
            task = _task(address)
        require_answered(task)
        if missing := [name for name in row["extra_info"]["tool_selection"] if name not in self.tools]:
            problem = f"task {task.id} offers `{missing[0]}`, which isn't in multi_turn.tool_config_path"
            raise ParacosmError(f"{problem}; that file needs the tools of the validation tasks too")
        # One name has one schema in verl, but a job's `finish` has other parameters than the other kinds'.
        if (last := functions(task)[-1])["function"]["name"] == "finish":
            self.tools = self.tools | {"finish": _finish(json.dumps(last))}
        if self.tool_parser_name in ("hermes", "gemma4"):  # The default, and one that can't read a list.
            await self._require_readable_calls(task)
        if is_conversation(task):
            self._talk = _Talk(task, self.tool_parser, self.tokenizer.all_special_tokens)
            self.tool_parser = copy.copy(self.tool_parser)
            self.tool_parser.extract_tool_calls = self._talk.extract_tool_calls
            row["tools_kwargs"] = row["tools_kwargs"] | {_TALK: self._talk}
        output = await super().run(sampling_params, *arguments, **row)
        if self._talk:
            output.extra_fields[_CALLS] = json.dumps(self._talk.calls)
        _require_no_failure(output.extra_fields)
        return output

    async def _require_readable_calls(self, task: Task) -> None:
        """A parser that doesn't fit the model would score a perfect rollout 0."""
        last, render = task.solution[-1], (self.processor or self.tokenizer).apply_chat_template
        said = {"role": "assistant", "content": "", "tool_calls": [tool_call(call_id(0), last.name, last.arguments)]}
        messages = [{"role": "user", "content": _MARK}, said]
        text = render(messages, tools=functions(task)[-1:], tokenize=False).partition(_MARK)[2]
        _, calls = await self.tool_parser.extract_tool_calls(self.tokenizer.encode(text, add_special_tokens=False), [])
        if [(call.name, json.loads(call.arguments)) for call in calls] != [(last.name, last.arguments)]:
            problem = f"verl's `{self.tool_parser_name}` parser can't read a right call as this model writes it"
            raise ParacosmError(f"{problem} ({last.name} {json.dumps(last.arguments)}); change multi_turn.format")

    def _shown(self, tools: Any) -> Any:
        return [tool for tool in tools if tool["function"]["name"] != SAY] if self._talk else tools

    async def ct_merge_context_msg(
        self, before: Any, after: Any, *arguments: Any, tools: Any = None, **options: Any
    ) -> Any:
        if self._talk and self._talk.reply is not None:
            del before[-1]["tool_calls"]  # The two lists share this message.
            after[-1] = {"role": "user", "content": self._talk.reply}
        return await super().ct_merge_context_msg(before, after, *arguments, tools=self._shown(tools), **options)

    async def ct_build_initial_tokens(self, messages: Any, tools: Any = None, **options: Any) -> Any:
        tools = self._shown(tools)
        tokens = await super().ct_build_initial_tokens(messages, tools=tools, **options)
        if self._is_ours and len(tokens) >= self.prompt_length:  # verl has cut any more from the left.
            size = len(self.continuous_token_builder.build_initial_tokens(messages, tools=tools))
            if size > self.prompt_length:
                problem = f"a prompt has {size:,} tokens, and verl would cut it to {self.prompt_length:,}"
                raise ParacosmError(f"{problem}; raise data.max_prompt_length, or {HOW_TO_SHORTEN}")
        return tokens


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: dict[str, Any] | None = None,
    credit: bool = False,
    **_: Any,
) -> float:
    """The reward for the calls that reached the tools. The text isn't read, so a model can't forge a call in it."""
    if not extra_info or "tool_rewards" not in extra_info:
        raise ParacosmError("verl didn't pass on the rollout's calls; use tool_agent and the `naive` reward manager")
    _require_no_failure(extra_info)
    with _lock:
        score = _replay(ground_truth, extra_info.get(_CALLS) or "[]").score()
    return score.credit if credit else score.reward
