"""Transient failures. Whether a call meets one depends on the task and the call, and not on what came before it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from paracosm.engine.task import Call, ToolFailure
from paracosm.engine.tools.arguments import BadCall, respell
from paracosm.generators.rng import Rng
from paracosm.grammar.program import Tool

_MESSAGES = (
    "The {service} service is temporarily unavailable (503). Nothing was changed; try again.",
    "The connection was reset before {tool} could run. Please retry.",
    "Too many requests (429): this call was not processed. Send it again.",
    "{tool} timed out waiting for a lock, and was rolled back. It is safe to retry.",
    "The {service} service is restarting and did not take the call. Try again in a moment.",
    "Bad gateway (502): the request never reached the {service} service.",
)


def failure_of(task_id: str, share: float, tool: Tool, arguments: Any) -> ToolFailure | None:
    try:
        spelled = json.dumps(json.loads(respell(tool, arguments), parse_float=str), sort_keys=True)
    except BadCall:
        return None  # The agent is better served by hearing what is wrong with it.
    rng = Rng("outage", task_id, tool.name, spelled)  # Stored tasks' failures rest on this seed.
    if not rng.chance(share):
        return None
    return ToolFailure(rng.below(2**63), rng.one(_MESSAGES).format(service=tool.service, tool=tool.name))


def with_retries(calls: Iterable[Call], task_id: str, share: float, tools: Mapping[str, Tool]) -> Iterator[Call]:
    met = set()
    for call in calls:
        failure = failure_of(task_id, share, tools[call.name], call.arguments) if call.name in tools else None
        if failure and failure not in met:
            met.add(failure)
            yield call
        yield call
