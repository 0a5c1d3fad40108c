"""Finds another tool whose new row would score too, though it differs in a field that no goal reads.

A draft may have the address and the subject that the goal asks of a sent mail. Only the author knows if it will do.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from paracosm.engine.plan import Kind, calls_in
from paracosm.engine.scoring.tool_effects import Write, writes_by
from paracosm.engine.scoring.value_bounds import fields_read_by
from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.generators.lint.draw_survey import calls_externals
from paracosm.generators.lint.lazy_trials import sample_tasks
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Field, Intent, Tool

_TASKS = 4


def warnings(universes: Sequence[Universe], intents: Collection[Intent]) -> Iterator[Diagnostic]:
    """Each is given only after such an episode has scored."""
    tools = [tool for tool in universes[0].world.program.tools.values() if not tool.external]
    for intent in intents:
        held = {*fields_read_by(intent), *intent.free}
        suspects = [
            (own, other, write)
            for own in dict.fromkeys(call.tool for call in calls_in(intent))
            for other in tools
            if (write := next((each for each in _differences(own, other) if each.field not in held), None))
        ]
        if not suspects or calls_externals(intent) or intent.events:
            continue
        tasks = [task for task in sample_tasks(universes[:1], [intent], _TASKS) if task.kind == Kind.ACTION]
        for own, other, write in suspects:
            if any(_scores_with(task, own, other) for task in tasks):
                message = f"`{intent.name}` also scores with `{other.name}` in place of `{own.name}`"
                fix = f"no goal reads {write.field}, which differs; add one, or `free {write.field}`"
                yield Diagnostic(message, write.value.span, fix, "warning")


def _first_values(tool: Tool) -> dict[Field, Write]:
    return {write.field: write for write in writes_by(tool) if write.creates}


def _differences(own: Tool, other: Tool) -> Iterator[Write]:
    """Where the two give a new row different constants."""
    ours = _first_values(own)
    for field, write in _first_values(other).items():
        constant = ours[field].constant if field in ours else None
        if constant and write.constant and constant.value != write.constant.value:
            yield write


def _parameters_by_field(tool: Tool) -> dict[Field, str]:
    """Those that are stored as they are."""
    names = dict(zip(tool.function.parameters, tool.parameters, strict=True))
    values = {field: write.value for field, write in _first_values(tool).items()}
    return {f: names[v.variable].name for f, v in values.items() if isinstance(v, tree.Local) and v.variable in names}


def _arguments_for(other: Tool, own: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    ours = _parameters_by_field(own)
    renamed = {each.name: each.name for each in other.parameters}
    renamed |= {name: ours[field] for field, name in _parameters_by_field(other).items() if field in ours}
    return {name: arguments[source] for name, source in renamed.items() if source in arguments}


def _scores_with(task: Task, own: Tool, other: Tool) -> bool:
    episode = task.start()
    for call in task.solution:
        name, arguments = call.name, call.arguments
        if name == own.name:
            name, arguments = other.name, _arguments_for(other, own, arguments)
        if not episode.call(name, arguments).ok:
            return False
    return any(call.name == own.name for call in task.solution) and episode.score().reward == 1
