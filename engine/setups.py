"""Setups, for routines. A setup is the first entries of a journal: rows written before the episode starts.

`old`, `created`, changes, resets and scores all begin after it. A rollback to an earlier checkpoint, as when a failure
is caught, undoes it as it does any write, and leaves the setup that was there before.
"""

from __future__ import annotations

from paracosm.engine import setup_json
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import inline, intrinsic, routine
from paracosm.engine.routines.intrinsics import about_episode, roll_back, set_episode
from paracosm.engine.vm.opcodes import Op
from paracosm.grammar import tree
from paracosm.grammar.program import Function
from paracosm.grammar.types import Entity


@intrinsic
def _end_setup(c: Compiler) -> None:
    c.emit(Op.END_SETUP)


@inline
def end_setup() -> None:
    """All that the journal holds now is the setup. A later call extends it."""
    _end_setup()


@inline
def drop_setup() -> None:
    """Back to the bare universe."""
    roll_back(0)
    set_episode("text_top", 0)


@inline
def setup_end() -> int:
    """The checkpoint after the setup, which is 0 if there is none."""
    return about_episode("setup")


def written_by(*functions: Function) -> tuple[Entity, ...]:
    """The entities whose rows these may create or change, for `write_setup`."""
    nodes = [*tree.reach(*(statement for function in functions for statement in function.body))]
    tools = {node.tool for node in nodes if isinstance(node, tree.CallTool)}
    nodes += tree.reach(*(statement for tool in tools for statement in tool.function.body))
    found = {node.entity for node in nodes if isinstance(node, tree.Create)}
    found |= {node.field.entity for node in nodes if isinstance(node, tree.Store)}
    return tuple(sorted(found, key=lambda entity: entity.name))


@intrinsic
def check_written_rows(c: Compiler, entities: tuple[Entity, ...]) -> None:
    """A Fault if a row of these that the journal has written breaks an invariant."""
    for entity in entities:
        setup_json.check_written(c, entity)


@intrinsic
def _put_setup(c: Compiler, entities: tuple[Entity, ...] | None) -> None:
    setup_json.put(c, c.layout.program.entities if entities is None else entities)


@routine
def write_setup(entities: tuple[Entity, ...] | None = None) -> None:
    """As the JSON that `Universe.with_setup` takes. A broken invariant is a Fault.

    It is compiled for these entities, or for all. A write to any other is a Fault too.
    """
    _put_setup(entities)
