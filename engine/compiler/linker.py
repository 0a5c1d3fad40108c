"""A region of bytecode and its strings. Routines are compiled when something first needs them."""

from __future__ import annotations

import array
import mmap
import os
import struct
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from paracosm.engine import address_space
from paracosm.engine.compiler.table_layout import Layout
from paracosm.engine.limits import MAX_CODE_BYTES
from paracosm.engine.vm import native_code
from paracosm.engine.vm.loader import library
from paracosm.engine.vm.opcodes import HEADER_BYTES, INSTRUCTION_BYTES, NATIVE_AT
from paracosm.engine.vm.structs import SLACK
from paracosm.grammar.diagnostics import ParacosmError, Span

if TYPE_CHECKING:
    from paracosm.engine.compiler.compiler import Compiler

LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)


@dataclass(eq=False)
class Routine:
    name: str
    arity: int
    build: Callable[..., int | None]  # Takes a Compiler and the parameters' registers; gives the result's.
    offset: int = 0
    length: int = 0  # In instructions.
    address: int = 0  # Set once it, and all that it calls, can run.


class Assembled(NamedTuple):
    constants: array.array[int]  # They lie just before the header.
    words: array.array[int]
    callees: list[tuple[int, Routine]]  # Where in the words each one's offset belongs.
    spans: list[Span | None]


class Code:
    def __init__(
        self, layout: Layout, external: int, compiler: Callable[[Code, int], Compiler], size: int | None = None
    ) -> None:
        """With a `size` in bytes below the limit, it raises MemoryError when that is full."""
        self.layout = layout
        self.external = external  # The address of the callback that answers external tools.
        self._size = size or address_space.affordable(MAX_CODE_BYTES)
        self.region, self.base = address_space.reserve(self._size + SLACK)
        self.routines: dict[Hashable, Routine] = {}
        self.spans: dict[int, Span] = {}  # By the offset of an instruction.
        self.analysis: object = None  # What generation knows of the world, for its routines to consult.
        self.is_native = native_code.is_wanted()
        self._native_regions: list[mmap.mmap] = []
        self.constants: dict[Hashable, Any] = {}  # What lowering has worked out, and needs for many routines.
        self._compiler = compiler
        self._top = HEADER_BYTES  # So that the handle 0 is the empty text.
        self._strings: dict[bytes, int] = {}
        self._texts: dict[str, int] = {}
        self._find_adopted: Callable[[Hashable], Routine | None] | None = None

    def routine(self, key: tuple[Hashable, ...], arity: int, build: Callable[..., int | None]) -> Routine:
        if found := self.routines.get(key):
            return found
        made = Routine(" ".join(map(str, key)), arity, build)
        if adopted := self._find_adopted and self._find_adopted(key):
            made.offset, made.length, made.address = adopted.offset, adopted.length, self.base + adopted.offset
        return self.routines.setdefault(key, made)

    def placed(self) -> tuple[bytes, list[int], list[int]]:
        """All that it holds, the offsets of its strings and tables, and the handles of its texts."""
        return self.region[: self._top], [*self._strings.values()], [*self._texts.values()]

    @property
    def is_adopted(self) -> bool:
        return self._find_adopted is not None

    def adopt(self, content: bytes, routines: Sequence[Routine], find: Callable[[Hashable], Routine | None]) -> bool:
        """Take over what another process compiled for this world, if it begins with all that is here. Hold the lock."""
        if self.routines or self.is_adopted or not content.startswith(self.region[: self._top]):
            return False
        self.place(content[self._top :])
        self.translate(routines)
        self._find_adopted = find
        return True

    def place(self, content: bytes) -> int:
        offset = self._top
        self._top += (len(content) + 7) & ~7
        if self._top > self._size:
            if self._size < MAX_CODE_BYTES:
                raise address_space.shortage()
            raise ParacosmError(f"this world compiles to more than the limit of {MAX_CODE_BYTES:,} bytes")
        self.region[offset : offset + len(content)] = content
        return offset

    def string(self, content: bytes) -> int:
        if content not in self._strings:
            self._strings[content] = self.place(content)
        return self._strings[content]

    def table(self, numbers: Sequence[int]) -> int:
        """The address of a constant list."""
        items = self.base + self.string(array.array("q", numbers).tobytes())
        return self.base + self.string(array.array("q", [len(numbers), len(numbers), items]).tobytes())

    def text(self, value: str) -> int:
        """The handle of a constant text."""
        if value not in self._texts:
            content = value.encode()
            offset = self.place(bytes(4) + content)
            self._texts[value] = library().seal_constant(self.base, self.base + offset + 4, len(content))
        return self._texts[value]

    def link(self, routine: Routine) -> int:
        """The address at which to run a routine."""
        if not routine.address:
            with LOCK:
                self._link(routine)
        return routine.address

    def _link(self, first: Routine) -> None:
        compiled: dict[Routine, tuple[array.array[int], list[tuple[int, Routine]]]] = {}
        pending = [first]
        while pending:
            routine = pending.pop()
            if routine.address or routine in compiled:
                continue
            compiler = self._compiler(self, routine.arity)
            compiler.finish(routine.build(compiler, *range(routine.arity)))
            constants, words, callees, spans = compiler.assemble()
            self.place(constants.tobytes())
            words[1] = routine.offset = self.place(bytes(4 * len(words)))
            routine.length = len(spans)
            start = routine.offset + HEADER_BYTES
            self.spans.update((start + at * INSTRUCTION_BYTES, span) for at, span in enumerate(spans) if span)
            compiled[routine] = words, callees
            pending += [callee for _, callee in callees]
        for routine, (words, callees) in compiled.items():
            for position, callee in callees:
                words[position] = callee.offset
            self.region[routine.offset : routine.offset + 4 * len(words)] = words.tobytes()
        self.translate(compiled)
        for routine in compiled:
            routine.address = self.base + routine.offset

    def translate(self, routines: Collection[Routine]) -> None:
        """Give native code to routines whose bytecode is in place. All that they call must get it before they run."""
        starts = [0] * len(routines)
        if self.is_native and routines:
            region, starts = native_code.translate([(self.base + each.offset, each.length) for each in routines])
            self._native_regions.append(region)
        for routine, start in zip(routines, starts, strict=True):
            struct.pack_into("q", self.region, routine.offset + NATIVE_AT, start)
