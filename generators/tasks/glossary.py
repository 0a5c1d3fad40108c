"""What a world's terms mean in one universe, as the system prompt says it."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

from paracosm.engine.routines.definitions import Fault, routine
from paracosm.engine.routines.intrinsics import write
from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.routines.world_access import layout, run
from paracosm.engine.universe import Universe
from paracosm.engine.vm.episode_memory import Journal
from paracosm.grammar.program import Function


@routine
def _write_definition(sentence: Function) -> None:
    write(cast(str, run(sentence)))


@routine
def _write_definitions() -> None:
    for sentence in layout.program.definitions:
        with suppress(Fault):  # Then it means nothing here, and no task rests on it.
            _write_definition(sentence)


def glossary(universe: Universe) -> str:
    """A sentence for each term, with a space before it. Every task gets them all, so they say nothing about it."""
    if not universe.world.program.definitions:
        return ""
    code = universe.world.code
    return Journal(universe.store.address).output(code, routine_for(code, _write_definitions)).decode()
