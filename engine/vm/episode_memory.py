"""The memory of one episode, and running routines against it."""

from __future__ import annotations

import ctypes

from paracosm.engine import limits
from paracosm.engine.compiler.linker import Code, Routine
from paracosm.engine.vm import structs
from paracosm.engine.vm.loader import library
from paracosm.engine.vm.structs import ENTRY_BYTES, EPISODE_BYTES, SLACK, Status
from paracosm.engine.vm.thread_state import Workspace, workspace

UNLIMITED = 2**62


class Journal:
    """It starts small, and moves to a larger block when the machine finds it full."""

    __slots__ = ("address", "header")

    def __init__(self, universe: int, capacity: int = 32, text_size: int = 512) -> None:
        self._allocate(capacity, text_size)
        self.header.universe = universe
        self.header.calls_left = self.header.refusals_left = UNLIMITED

    def _allocate(self, capacity: int, text_size: int) -> None:
        block = bytearray(EPISODE_BYTES + (4 + ENTRY_BYTES) * capacity + text_size + SLACK)
        self.header = structs.Episode.from_buffer(block)
        self.header.capacity, self.header.text_size = capacity, text_size
        self.address = ctypes.addressof(self.header)

    def content(self) -> bytes:
        header = self.header
        return ctypes.string_at(
            self.address, EPISODE_BYTES + (4 + ENTRY_BYTES) * header.capacity + header.text_size + SLACK
        )

    @classmethod
    def restore(cls, content: bytes, universe: int) -> Journal:
        journal = cls.__new__(cls)
        journal.header = structs.Episode.from_buffer(bytearray(content))
        journal.header.universe = universe
        journal.address = ctypes.addressof(journal.header)
        return journal

    def cells(self) -> dict[int, int]:
        """The newest value of each cell that it holds."""
        header = self.header
        entries = (structs.Entry * header.entries).from_address(self.address + EPISODE_BYTES + 4 * header.capacity)
        return {entry.cell: entry.value for entry in entries if entry.cell >= 0}

    def grow(self) -> bool:
        old = self.header
        capacity, text_size = (
            min(4 * old.capacity, limits.MAX_EPISODE_WRITES),
            min(4 * old.text_size, limits.MAX_EPISODE_TEXT),
        )
        if (capacity, text_size) == (old.capacity, old.text_size):
            return False
        self._allocate(capacity, text_size)
        ctypes.memmove(self.address, ctypes.addressof(old), EPISODE_BYTES)
        self.header.capacity, self.header.text_size = capacity, text_size
        library().copy_journal(ctypes.addressof(old), self.address, old.entries, old.text_top)
        return True

    def run(self, code: Code, routine: Routine, *arguments: int, source: bytes = b"") -> tuple[Workspace, int]:
        """Give the workspace, which holds the result, and the size of the output. Raises Failure."""
        address, space = code.link(routine), workspace()
        while True:
            for position, argument in enumerate(arguments):
                space.arguments[position] = argument
            size = space.transact(space.address, self.address, address, source, len(source))
            if size >= 0:
                return space, size
            failure = space.failure(code, -size)
            if failure.status != Status.EPISODE_FULL or not self.grow():
                raise failure

    def output(self, code: Code, routine: Routine, *arguments: int, source: bytes = b"") -> bytes:
        space, size = self.run(code, routine, *arguments, source=source)
        return space.out[:size]
