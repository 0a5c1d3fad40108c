"""The tool, the agent loop and the reward function for what `paracosm export --format verl` writes."""

from __future__ import annotations

import copy
import functools
import json
import re
import sys
import threading
from contextlib import suppress
from itertools import islice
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
from paracosm.engine.task import Call, Task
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
_ROLLOUT = "paracosm:rollout"  # A key of `tools_kwargs`.
_UNTYPED_PARSERS = ("glm", "minimax", "seed")  # They read any value as JSON if they can, whatever the schema says.
_CHECKED_PARSERS = ("gemma4", "hermes", "qwen3_coder", *_UNTYPED_PARSERS)  # Their models write as their templates do.
_MARK = "\ue000"
_lock = threading.Lock()  # verl scores in a pool of threads.


@functools.lru_cache(16)
def _opened(folder: str, fingerprint: str, **staging: Any) -> Dataset:
    dataset = open_dataset(folder, **staging)
    if rollout_log.fingerprint(dataset) != fingerprint:
        raise ParacosmError(f"the dataset at {folder} has changed since it was exported; export it again")
    return dataset


@functools.lru_cache(256)  # A task works out its footprint once, for all the rollouts of a group.
def _task(address: str) -> Task:
    place = json.loads(address)
    return _opened(place["dataset"], place["fingerprint"], **place.get("staging", {}))[int(place["index"])]


def _require_no_failure(fields: dict[str, Any]) -> None:
    if failure := fields.get(_FAILURE):
        raise ParacosmError(f"this rollout has no reward, because {failure}")


def _with_texts_restored(arguments: str, texts: list[str], written: str) -> str:
    """Gives each parameter in `texts` what the model wrote for it: "64752" or "1.10", and not a number."""
    values = json.loads(arguments)
    for name in texts:
        if isinstance(value := values.get(name), str | list | None):
            continue
        pattern = rf'(?:<arg_key>|<parameter=|<parameter name=")\s*{name}\s*(?:</arg_key>\s*<arg_value|")?>([^<]*)<'
        for text in re.findall(pattern, written):
            with suppress(ValueError, RecursionError):
                if repr(json.loads(text)) == repr(value):
                    values[name] = text.strip()
    return json.dumps(values)


class _Rollout:
    """One rollout's episode. `calls` is the JSON of all its calls, since verl scores it in another process."""

    def __init__(self, task: Task) -> None:
        self._episode = task.start()
        self._loop = TurnLoop(self._episode)
        self.calls = "[]"
        self.reply: str | None = None  # The user's, if the last turn was a message.

    def _record(self, call: tuple[str, Any]) -> None:
        self.calls = f"{self.calls[:-1]}{', ' * (self.calls != '[]')}{json.dumps(call)}]"

    def say(self, text: str) -> None:
        self._record(message_call(text))
        responses = self._loop.take(Turn(text))
        self.reply = None if self._loop.is_over else responses[0].text

    def call(self, name: str, arguments: str) -> str:
        if self.reply is not None:
            return self.reply
        text = self._episode.call(name, arguments).text
        self._record((name, arguments))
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
        try:
            with _lock:
                if _ROLLOUT not in (given := agent_data.tools_kwargs):  # Under a loop of the user's own.
                    agent_data.tools_kwargs = given = given | {_ROLLOUT: _Rollout(_task(given[VERL_TASK]))}
                text = given[_ROLLOUT].call(self.name, json.dumps(parameters))
        except Exception as error:  # An agent's mistake raises nothing. verl makes this the reply, and goes on.
            agent_data.extra_fields[_FAILURE] = f"{self.name} could not be run: {error}"
            raise
        agent_data.extra_fields[_CALLS] = given[_ROLLOUT].calls
        return ToolResponse(text=text), 0.0, {}


@functools.cache
def _tool(schema: str) -> Tool:
    return Tool({"type": "native", "schema": schema})


@register("tool_agent")  # verl imports this module for `Tool` before it looks up a row's loop.
class AgentLoop(ToolAgentLoop):  # type: ignore[misc]
    """verl's own loop, but it never cuts or drops a part of one of our tasks. Other rows run as ever."""

    tools: dict[str, Any]
    tool_parser: Any
    _is_ours = _talks = False  # verl makes a loop for each rollout.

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
        # One name has one schema in verl, but `finish` and `say` differ between kinds of task.
        for tool in task.tools:
            if tool["name"] in ("finish", SAY):
                self.tools = self.tools | {tool["name"]: _tool(json.dumps({"type": "function", "function": tool}))}
        self._rollout, self._talks, self._parser = _Rollout(task), is_conversation(task), self.tool_parser
        if self.tool_parser_name in _CHECKED_PARSERS:
            nested = (
                call for call in task.solution if any(isinstance(v, list | dict) for v in call.arguments.values())
            )
            for call in (*islice(nested, 1), task.solution[-1]):
                await self._require_readable(task, call)
        self.tool_parser = copy.copy(self._parser)
        self.tool_parser.extract_tool_calls = self._read_turn
        row["tools_kwargs"] = row["tools_kwargs"] | {_ROLLOUT: self._rollout}
        output = await super().run(sampling_params, *arguments, **row)
        output.extra_fields[_CALLS] = self._rollout.calls
        _require_no_failure(output.extra_fields)
        return output

    async def _parse(self, tokens: list[int], tools: list[Any]) -> tuple[str, list[Any]]:
        text, calls = await self._parser.extract_tool_calls(tokens, tools)
        if calls and self.tool_parser_name in _UNTYPED_PARSERS:
            written = self.tokenizer.decode(tokens)
            schemas = {tool.function.name: tool for tool in tools}
            for call in (call for call in calls if call.name in schemas):
                parameters = schemas[call.name].model_dump()["function"]["parameters"]["properties"]
                texts = [
                    name for name, each in parameters.items() if each.get("type") in ("string", ["string", "null"])
                ]
                call.arguments = _with_texts_restored(call.arguments, texts, written)
        return text, calls

    async def _read_turn(self, tokens: list[int], tools: list[Any]) -> tuple[str, list[Any]]:
        """verl goes on only after a call, so a message gets its reply through `say`."""
        text, calls = await self._parse(tokens, tools)
        self._rollout.reply = None
        if calls or not self._talks:
            return text, calls
        text = functools.reduce(
            lambda rest, token: rest.replace(token, ""), self.tokenizer.all_special_tokens, text or ""
        )
        with _lock:
            self._rollout.say(text)
        return text, [] if self._rollout.reply is None else [FunctionCall(name=SAY, arguments="{}")]

    async def _require_readable(self, task: Task, call: Call) -> None:
        """A parser that doesn't fit the model would score a perfect rollout 0."""
        render, schema = (self.processor or self.tokenizer).apply_chat_template, self.tools[call.name].tool_schema
        said = {"role": "assistant", "content": "", "tool_calls": [tool_call(call_id(0), call.name, call.arguments)]}
        messages = [{"role": "user", "content": _MARK}, said]
        text = render(messages, tools=functions(task)[-1:], tokenize=False).partition(_MARK)[2]
        _, calls = await self._parse(self.tokenizer.encode(text, add_special_tokens=False), [schema])
        is_read = [each.name for each in calls] == [call.name]
        # The others' formats don't mark a value's type, so a right answer may be read as another spelling of it.
        if is_read and self.tool_parser_name in ("hermes", "gemma4"):
            is_read = json.loads(calls[0].arguments) == call.arguments
        if not is_read:
            problem = f"verl's `{self.tool_parser_name}` parser can't read a right call as this model writes it"
            raise ParacosmError(f"{problem} ({call.name} {json.dumps(call.arguments)}); change multi_turn.format")

    def _shown(self, tools: Any) -> Any:
        return [tool for tool in tools if tool["function"]["name"] != SAY] if self._talks else tools

    async def ct_merge_context_msg(
        self, before: Any, after: Any, *arguments: Any, tools: Any = None, **options: Any
    ) -> Any:
        if self._talks and self._rollout.reply is not None:
            del before[-1]["tool_calls"]  # The two lists share this message.
            after[-1] = {"role": "user", "content": self._rollout.reply}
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
        episode = _task(ground_truth).start()
        for name, arguments in json.loads(extra_info.get(_CALLS) or "[]"):
            episode.call(name, arguments)
        score = episode.score()
    return score.credit if credit else score.reward
