"""Reads the tasks of an earlier format as today's. Nothing else knows how the formats differ."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

_ADDED_IN_FORMAT_2 = {"setup": pa.scalar(""), "level": pa.scalar(0, pa.int8()), "plan": pa.scalar("")}


def migrated(tasks: Any, format: int) -> Any:
    """A shard's table of tasks. Those of format 1 have no setup, level or plan."""
    if format < 2:
        for name, absent in _ADDED_IN_FORMAT_2.items():
            tasks = tasks.append_column(name, pa.repeat(absent, tasks.num_rows))
    return tasks
