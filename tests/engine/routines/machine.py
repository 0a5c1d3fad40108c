"""Runs a routine in a world that has nothing in it."""

from functools import cache

from paracosm.engine.routines.lowering import routine_for
from paracosm.engine.vm.episode_memory import Journal
from tests.support.worlds import tool_of, world_of


@cache
def _universe():
    return world_of(tool_of("return 1")).populate(size=0)


def run(function, *arguments):
    """Its result and its output."""
    code, journal = _universe().world.code, Journal(0, 1024, 4096)
    journal.header.universe = _universe().store.address
    space, size = journal.run(code, routine_for(code, function), *arguments)
    return space.machine.result, space.out[:size].decode()
