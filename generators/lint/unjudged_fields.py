"""Finds fields that a solution changes, and that the reward would let an agent set to anything."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from paracosm.engine.plan import calls_in, writes_of
from paracosm.engine.scoring import tool_effects
from paracosm.engine.scoring.new_rows import NewRows
from paracosm.engine.scoring.value_bounds import fields_read_by, fields_read_on_new_rows
from paracosm.engine.task import Task
from paracosm.engine.universe import Universe
from paracosm.engine.vm.structs import ROW_BITS, ROW_MASK
from paracosm.engine.vm.thread_state import items_of
from paracosm.generators.analysis import argument_roles
from paracosm.generators.lint.draw_survey import calls_externals
from paracosm.generators.lint.lazy_trials import sample_tasks
from paracosm.grammar import tree
from paracosm.grammar.diagnostics import Diagnostic, Span
from paracosm.grammar.program import Field, Intent, Program
from paracosm.grammar.types import Entity

_TASKS = 16


def warnings(universes: Sequence[Universe], intents: Collection[Intent]) -> Iterator[Diagnostic]:
    """The code tells which fields to suspect. Real tasks tell which of those are changed, and left open."""
    program = universes[0].world.program
    changeable = argument_roles.changeable_fields(program)
    for intent in intents:
        unread = _left_to_defaults(intent) | argument_roles.unjudged(intent, changeable)
        suspects = [field for field in unread if _can_be_set_otherwise(program, intent, field, is_new=True)]
        if not suspects or calls_externals(intent):
            continue
        left_open = {cell for task in sample_tasks(universes[:1], [intent], _TASKS) for cell in _left_open(task)}
        for field in suspects:
            is_open_on_old_rows = (field, False) in left_open and _can_be_set_otherwise(program, intent, field)
            if (field, True) in left_open or is_open_on_old_rows:
                message = f"`{intent.name}` changes {field}, but none of its goals reads it"
                fix = f"any value here would score; add a goal, or `free {field}`"
                yield Diagnostic(message, unread[field], fix, "warning")


def _left_to_defaults(intent: Intent) -> dict[Field, Span]:
    """The unread fields of its new rows, whether or not `create` names them."""
    held = {*fields_read_on_new_rows(intent), *intent.free}
    writes = [write for call in calls_in(intent) if not call.tool.events for write in tool_effects.writes_by(call.tool)]
    return {write.field: write.value.span for write in writes if write.creates and write.field not in held}


def _can_be_set_otherwise(program: Program, intent: Intent, field: Field, is_new: bool = False) -> bool:
    """Not if tools only stamp it or count in it, as `row.updated = today` and `row.version += 1` do.

    Nor if it only follows from what the goals fix, as a total does from the refunds.
    """
    made = {each for each in writes_of(intent) if isinstance(each, Entity)}
    stored, others = list[tree.Expression](), list[tree.Expression]()
    for tool in program.tools.values():
        for write in (each for each in tool_effects.writes_by(tool) if each.field is field):
            if tool_effects.is_barred(tool, write, made) or _counts(write):
                continue
            if write.creates:
                others += [write.value] * is_new
            elif tool_effects.follows(tool, write, fields_read_by(intent), made):
                others.append(write.value)
            else:
                stored.append(write.value)
    spellings = {value.span.text for value in [*stored, *others]}
    return bool(stored) and (bool(tree.variables(*stored)) or len(spellings) > 1)


def _counts(write: tool_effects.Write) -> bool:
    match write.value:
        case tree.Apply(builtin=tree.Builtin.ADD, arguments=[tree.Get(field=field), tree.Constant(value=1)]):
            return field is write.field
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
    for bound in footprint.bounds:
        if isinstance(bound, NewRows):
            found -= {(each.field, True) for each in bound.kept}
        else:
            found -= {(bound.field, True), (bound.field, False)}
    return found
