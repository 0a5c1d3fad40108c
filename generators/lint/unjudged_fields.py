"""Finds fields that a solution changes, and that the reward would let an agent set to anything."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK
from paracosm.engine.vm.thread_state import items_of
from paracosm.generators.analysis import argument_roles
from paracosm.generators.lint.draw_survey import calls_externals
from paracosm.generators.lint.lazy_trials import sample_tasks
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic
from paracosm.grammar.program import Field, Intent, Program
from paracosm.grammar.types import Entity

_TASKS = 16


def warnings(universes: Sequence[Universe], intents: Collection[Intent]) -> Iterator[Diagnostic]:
    """The code tells which fields to suspect. Real tasks tell which of those are changed, and left open."""
    program = universes[0].world.program
    changeable = argument_roles.changeable_fields(program)
    for intent in intents:
        unread = argument_roles.unjudged(intent, changeable)
        suspects = {field: span for field, span in unread.items() if _can_be_set_otherwise(program, field)}
        if not suspects or calls_externals(intent):
            continue
        left_open = {field for task in sample_tasks(universes[:1], [intent], _TASKS) for field in _left_open(task)}
        for field in (each for each in suspects if each in left_open):
            message = f"`{intent.name}` changes {field}, but none of its goals reads it"
            fix = f"any value here would score; add a goal, or `free {field}`"
            yield Diagnostic(message, suspects[field], fix, "warning")


def _can_be_set_otherwise(program: Program, field: Field) -> bool:
    """Not if every tool gives it the same value, as `row.updated = today` does."""
    values: list[tree.Expression] = []
    for node in tree.reach(*(line for tool in program.tools.values() for line in tool.function.body)):
        if isinstance(node, tree.Store) and node.field is field:
            values.append(node.value)
        elif isinstance(node, tree.Create):
            values += [value for each, value in zip(node.fields, node.values, strict=True) if each is field]
    return bool(tree.variables(*values)) or len({value.span.text for value in values}) > 1


def _left_open(task: Task) -> set[Field]:
    owners, footprint, found = task.universe.world.layout.owners, task.footprint, set[Field]()
    for cell in (each for each in items_of(footprint.cells) if each >= 0):
        owner = owners.get(cell >> ROW_BITS)
        if isinstance(owner, Field):
            found.add(owner)
        elif isinstance(owner, Entity) and not cell & ROW_MASK:  # A new row.
            found.update(owner.stored)
    return found - {bound.field for bound in footprint.bounds}
