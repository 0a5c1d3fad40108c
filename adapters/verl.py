"""The tool and the reward function for what `paracosm export --format verl` writes."""

from __future__ import annotations

import functools
import json
import threading
from typing import Any

from pydantic import PrivateAttr

from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.export.formats import VERL_TASK
from paracosm.adapters.extras import require
from paracosm.engine.task import TaskEpisode
from paracosm.generators.dataset.reader import Dataset, open_dataset
from paracosm.grammar.diagnostics import ParacosmError

with require("verl"):
    from verl.tools.base_tool import BaseTool
    from verl.tools.schemas import OpenAIFunctionToolSchema, ToolResponse

__all__ = ["Tool", "compute_score"]

_CALLS = "paracosm_calls"
_lock = threading.Lock()  # verl scores in a pool of threads.


@functools.lru_cache(16)
def _opened(folder: str, fingerprint: str) -> Dataset:
    dataset = open_dataset(folder)
    if rollout_log.fingerprint(dataset) != fingerprint:
        raise ParacosmError(f"the dataset at {folder} has changed since it was exported; export it again")
    return dataset


def _replay(address: str, calls: str) -> TaskEpisode:
    """A rollout's whole state is the JSON of its calls, because verl scores it in another process."""
    place = json.loads(address)
    episode = _opened(place["dataset"], place["fingerprint"])[int(place["index"])].start()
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
            parameter["type"] = parameter.get("anyOf", [parameter])[0]["type"]
        schema = _Schema.model_validate(flat)
        schema._whole = config["schema"]
        super().__init__(config, schema)

    async def execute(
        self, instance_id: str, parameters: Any, *, agent_data: Any, **_: Any
    ) -> tuple[ToolResponse, float, dict[str, Any]]:
        calls, arguments = agent_data.extra_fields.get(_CALLS, "[]"), json.dumps(parameters)
        with _lock:
            result = _replay(agent_data.tools_kwargs[VERL_TASK], calls).call(self.name, arguments)
        agent_data.extra_fields[_CALLS] = json.dumps([*json.loads(calls), [self.name, arguments]])
        return ToolResponse(text=result.text), 0.0, {}


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: dict[str, Any] | None = None, **_: Any
) -> float:
    """The reward for the calls that reached the tools. The text isn't read, so a model can't forge a call in it."""
    if not extra_info or "tool_rewards" not in extra_info:
        raise ParacosmError("verl didn't pass on the rollout's calls; use tool_agent and the `naive` reward manager")
    with _lock:
        return _replay(ground_truth, extra_info.get(_CALLS, "[]")).score().reward
