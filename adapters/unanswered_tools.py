"""Keeps a task out of training if it needs an external tool that nothing answers."""

from __future__ import annotations

from paracosm.engine.task import Task
from paracosm.grammar.diagnostics import ParacosmError


def require_answered(task: Task) -> None:
    """Each call of such a tool is refused, so a perfect agent would score 0."""
    for tool in task.universe.world.externals.unanswered:
        # Behind a catalogue, the name is an argument.
        if any(tool.name in (call.name, call.arguments.get("name")) for call in task.solution):
            problem = f"task {task.id} needs the external tool {tool.name}, which nothing answers here"
            raise ParacosmError(f"{problem}; only open_dataset(path, externals=…) can give it a Python callable")
