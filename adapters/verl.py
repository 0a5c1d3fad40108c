"""The tool, the agent loop and the reward function for what `paracosm export --format verl` writes."""

from __future__ import annotations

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
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.engine.task import Task, TaskEpisode
from paracosm.generators.dataset.reader import Dataset, open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("verl"):
    from verl.experimental.agent_loop.agent_loop import register
    from verl.experimental.agent_loop.tool_agent_loop import ToolAgentLoop
    from verl.tools.base_tool import BaseTool
    from verl.tools.schemas import OpenAIFunctionToolSchema, ToolResponse

__all__ = ["Tool", "compute_score"]

_CALLS, _FAILURE = "paracosm_calls", "paracosm_failure"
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
        output = await super().run(sampling_params, *arguments, **row)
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

    async def ct_build_initial_tokens(self, messages: Any, tools: Any = None, **options: Any) -> Any:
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
