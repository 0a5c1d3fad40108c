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
        suspects = [field for field in unread if _can_be_set_otherwise(program, field, is_new=True)]
        if not suspects or calls_externals(intent):
            continue
        left_open = {cell for task in sample_tasks(universes[:1], [intent], _TASKS) for cell in _left_open(task)}
        for field in suspects:
            if (field, True) in left_open or ((field, False) in left_open and _can_be_set_otherwise(program, field)):
                message = f"`{intent.name}` changes {field}, but none of its goals reads it"
                fix = f"any value here would score; add a goal, or `free {field}`"
                yield Diagnostic(message, unread[field], fix, "warning")


def _can_be_set_otherwise(program: Program, field: Field, is_new: bool = False) -> bool:
    """Not if tools only stamp it or count in it, as `row.updated = today` and `row.version += 1` do."""
    stored, first = list[tree.Expression](), list[tree.Expression]()
    for node in tree.reach(*(line for tool in program.tools.values() for line in tool.function.body)):
        if isinstance(node, tree.Store) and node.field is field and not _counts(node):
            stored.append(node.value)
        elif isinstance(node, tree.Create) and is_new:
            first += [value for each, value in zip(node.fields, node.values, strict=True) if each is field]
    spellings = {value.span.text for value in [*stored, *first]}
    return bool(stored) and (bool(tree.variables(*stored)) or len(spellings) > 1)


def _counts(store: tree.Store) -> bool:
    match store.value:
        case tree.Apply(builtin=tree.Builtin.ADD, arguments=[tree.Get(field=field), tree.Constant(value=1)]):
            return field is store.field
    return False


def _left_open(task: Task) -> set[tuple[Field, bool]]:
    """Each field, with whether its row is new."""
    owners, footprint, found = task.universe.world.layout.owners, task.footprint, set[tuple[Field, bool]]()
    for cell in (each for each in items_of(footprint.cells) if each >= 0):
        owner = owners.get(cell >> ROW_BITS)
        if isinstance(owner, Field):
            found.add((owner, False))
        elif isinstance(owner, Entity) and not cell & ROW_MASK:
            found.update((field, True) for field in owner.stored)
    bounded = {bound.field for bound in footprint.bounds}
    return {(field, is_new) for field, is_new in found if field not in bounded}
