"""The tasks and the tools for verl. `paracosm.adapters.verl` plays and scores them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from paracosm.adapters.chat_messages import functions, opening
from paracosm.adapters.evaluation import rollout_log
from paracosm.adapters.export import sft
from paracosm.adapters.export.jsonl_rows import Row
from paracosm.adapters.export.lengths import Lengths, Longest
from paracosm.adapters.unanswered_tools import require_answered
from paracosm.grammar.diagnostics import ParacosmError

if TYPE_CHECKING:
    from paracosm.generators.dataset.reader import Dataset

VERL_TASK = "paracosm:task"  # A key of `tools_kwargs` that can't be a tool's name.
TASKS, TOOLS = "tasks.parquet", "tools.yaml"
_TOOL_CLASS = "paracosm.adapters.verl.Tool"
_COLUMNS = {"data_source", "agent_name", "prompt", "reward_model", "extra_info"}
_ROW_GROUP = 1000


def _rows(dataset: Dataset, schemas: dict[str, dict[str, Any]], lengths: Lengths) -> Iterator[Row]:
    place = {
        "dataset": str(dataset.path),
        "fingerprint": rollout_log.fingerprint(dataset),
        "staging": dataset.staging.model_dump(),
    }
    for index, task in enumerate(dataset):
        require_answered(task)
        # A conversation's `say` is among them: it carries the messages, though the model isn't shown it.
        tools = {tool["name"]: {"type": "function", "function": tool} for tool in task.tools}
        for name, schema in tools.items():
            if schemas.setdefault(name, schema) != schema and name != "finish":  # The loop gives each task its own.
                problem = f"verl knows a tool by its name, but `{name}` differs between these tasks"
                raise ParacosmError(f"{problem}; export them with --tools catalogue")
        lengths.add(opening(task), json.dumps(functions(task)))
        address = json.dumps(place | {"index": index})
        yield {
            "data_source": f"paracosm/{task.kind}",
            "agent_name": "tool_agent",
            "prompt": opening(task),
            "reward_model": {"style": "rule", "ground_truth": address},
            "extra_info": {
                "index": index,
                "id": task.id,
                "hops": task.hops,
                "level": task.level or 0,
                "tool_selection": list(tools),
                "tools_kwargs": {VERL_TASK: address},
            },
            "canary": dataset.described.canary,
        }


def _longest_solution(dataset: Dataset, tokenizer: Any) -> Longest | None:
    """Its calls and their replies, which must fit in verl's response."""
    lengths = Lengths(tokenizer)
    for row in sft.from_solutions(dataset):
        lengths.add([{"role": "user", "content": ""}, *row["messages"][2:]], "[]")
    return lengths.longest()


def write(dataset: Dataset, folder: Path, lengths: Lengths) -> Longest | None:
    schemas: dict[str, dict[str, Any]] = {}
    rows, canary = _rows(dataset, schemas, lengths), {"canary": dataset.described.canary}
    table = pa.Table.from_pylist(list(islice(rows, _ROW_GROUP)), metadata=canary)
    with pq.ParquetWriter(folder / TASKS, table.schema) as writer:
        while table.num_rows:
            writer.write_table(table)
            table = pa.Table.from_pylist(list(islice(rows, _ROW_GROUP)), table.schema)
    # verl would drop whatever is nested in a `tool_schema`, and would evaluate a ${…} in a description.
    texts = [json.dumps(schema).replace("$", "\\u0024") for schema in schemas.values()]
    tools = [{"class_name": _TOOL_CLASS, "config": {"type": "native", "schema": text}} for text in texts]
    longest = lengths.longest()
    counted = {}
    if lengths.tokenizer is not None and longest and (solution := _longest_solution(dataset, lengths.tokenizer)):
        counted = {"longest_prompt_tokens": longest.tokens, "longest_solution_tokens": solution.tokens}
    (folder / TOOLS).write_text(json.dumps(canary | counted | {"tools": tools}, indent=1) + "\n")  # JSON is YAML.
    return longest


def is_ours(path: Path) -> bool:
    try:
        if path.name == TOOLS:
            return {tool["class_name"] for tool in json.loads(path.read_bytes())["tools"]} == {_TOOL_CLASS}
        with pq.ParquetFile(path) as file:
            sources = file.read(["data_source"])["data_source"].unique().to_pylist()
            has_our_columns = set(file.schema_arrow.names) - {"canary"} == _COLUMNS
        return has_our_columns and all(str(source).startswith("paracosm/") for source in sources)
    except (KeyError, RecursionError, TypeError, ValueError, pa.ArrowException):
        return False
