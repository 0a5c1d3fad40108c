"""Each thread's own machine, and how Python runs a routine on it."""

from __future__ import annotations

import array
import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from paracosm.engine import address_space, limits
from paracosm.engine.compiler.linker import Code
from paracosm.engine.vm.loader import library
from paracosm.engine.vm.structs import OFFSET_MASK, SLACK, Machine, Status
from paracosm.grammar.diagnostics import Diagnostic, Span

_WORD = ctypes.c_int64
EXTERNAL_CALLBACK = ctypes.CFUNCTYPE(_WORD, _WORD, _WORD, _WORD)

_FAULTS = {
    Status.OVERFLOW: ("a number is too large", "ints and money have 64 bits"),
    Status.DIVIDED_BY_ZERO: ("division by zero", "test the divisor first"),
    Status.OUT_OF_CALENDAR: ("a date or time is out of range", "years run from 1 to 9999, and a time stays in its day"),
    Status.BAD_INDEX: ("a position is out of range", "test the length first"),
    Status.IS_NONE: ("a value is None", "test for None just before this"),
    Status.EMPTY: ("there is nothing to choose from", "test for that first, or give a default"),
    Status.NOT_ONLY: ("there isn't exactly one match", "use `first` where any number may match"),
    Status.NOT_IN_LIST: ("the list doesn't hold that item", "test with `in` first"),
    Status.NOT_YET_CREATED: ("that row didn't exist at the start", "move the new row out of `old`"),
    Status.BAD_JSON: ("a value is not of its declared type", "check what gave it"),
    Status.OUT_OF_FUEL: ("it ran out of fuel", "this loop may never end"),
    Status.OUT_OF_MEMORY: ("it ran out of working memory", "this list or text may grow without end"),
    Status.EPISODE_FULL: ("the episode has reached its limit of writes", "this loop may never end"),
    Status.TABLE_FULL: (f"a table has reached the limit of {limits.MAX_ROWS:,} rows", "this loop may never end"),
    Status.TEXT_FULL: ("the universe has reached its limit of text", "this loop may never end"),
}


@dataclass
class Failure(Exception):
    """A run that was refused or went wrong. `context` and `detail` are the machine's."""

    status: Status
    message: str
    span: Span | None
    context: int
    detail: int

    def diagnostic(self, what: str, fallback: Span) -> Diagnostic:
        fix = _FAULTS[self.status][1] if self.status in _FAULTS else "it stopped here"
        return Diagnostic(f"{what}: {self.message}", self.span or fallback, fix)

    def for_agent(self) -> str:
        return for_agent(self.status, self.message)


def for_agent(status: int, message: str) -> str:
    """`message` is a refusal's own."""
    if status == Status.OUT_OF_MEMORY:
        workspace().require_full_size()
    if status != Status.REFUSED:
        return f"The call failed and changed nothing: {_FAULTS[Status(status)][0]}."
    return message if len(message) <= limits.MAX_ERROR_LENGTH else message[: limits.MAX_ERROR_LENGTH] + "…"


class Workspace:
    def __init__(self) -> None:
        m = self.machine = Machine()
        self.address = ctypes.addressof(m)
        sizes = limits.HEAP_BYTES, limits.OUTPUT_BYTES, limits.STACK_BYTES
        self._divisor = sum(sizes) // address_space.affordable(sum(sizes))
        heap, out, stack = (size // self._divisor for size in sizes)
        self._heap, m.heap = address_space.reserve(heap + SLACK)
        self.out, m.out = address_space.reserve(out + SLACK)
        self._stack, m.stack = address_space.reserve(stack + SLACK)
        m.heap_end, m.out_end, m.stack_end = m.heap + heap, m.out + out, m.stack + stack
        m.execute, m.steps = library().execute, library().steps
        self.arguments = memoryview(self._stack).cast("q")
        self.transact, self.transact_many = library().transact, library().transact_many
        self.reply = b""  # An external tool's, kept alive while the machine reads it.
        self.interruption: BaseException = KeyboardInterrupt()

    def require_full_size(self) -> None:
        """For a run that filled it. With more room the run might have gone through, and no reward may hang on that."""
        if self._divisor > 1:
            raise address_space.shortage()

    def text(self, handle: int) -> str:
        m = self.machine
        start = (m.code, m.universe_text, m.episode_text, m.heap)[handle & 3] + (handle >> 3 & OFFSET_MASK)
        return ctypes.string_at(start + 4, ctypes.c_int32.from_address(start).value >> 1).decode()

    def result_list(self) -> list[int]:
        length, _, items = (_WORD * 3).from_address(self.machine.result)
        return list((_WORD * length).from_address(items))

    def failure(self, code: Code, status: int) -> Failure:
        m, kind = self.machine, Status(status)
        if kind == Status.INTERRUPTED:
            raise self.interruption
        if kind == Status.OUT_OF_MEMORY:
            self.require_full_size()
        message = self.text(m.message) if kind == Status.REFUSED else _FAULTS.get(kind, (kind.name,))[0]
        return Failure(kind, message, code.spans.get(m.failed_at), m.context, m.detail)


class _Local(threading.local):
    workspace: Workspace | None = None
    spare: Workspace | None = None


local = _Local()


def workspace() -> Workspace:
    if local.workspace is None:
        local.workspace = Workspace()
    return local.workspace


@contextmanager
def set_aside() -> Iterator[None]:
    """For a callback from the machine, which may itself run a world."""
    running, local.workspace, local.spare = local.workspace, local.spare, None
    try:
        yield
    finally:
        local.workspace, local.spare = running, local.workspace


def machine_list(items: list[int]) -> array.array[int]:
    """A list that the machine can read at the array's address, for as long as the array lives."""
    block = array.array("q", [len(items), len(items), 0, *items])
    block[2] = block.buffer_info()[0] + 24
    return block


def items_of(block: array.array[int]) -> array.array[int]:
    """Those of a `machine_list`."""
    return block[3:]
