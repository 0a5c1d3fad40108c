"""The blocks of memory that Python and the kernel share. Every field is a 64-bit integer; addresses are too."""

from __future__ import annotations

import ctypes
from enum import IntEnum, auto

NONE: int = -(2**63)  # For every type. Arithmetic that would give it is an overflow.


class Status(IntEnum):
    OK = 0
    REFUSED = auto()  # `message` says why.
    OVERFLOW = auto()
    DIVIDED_BY_ZERO = auto()
    OUT_OF_CALENDAR = auto()
    BAD_INDEX = auto()
    IS_NONE = auto()
    EMPTY = auto()
    NOT_ONLY = auto()
    NOT_IN_LIST = auto()
    NOT_YET_CREATED = auto()
    BAD_JSON = auto()
    STOPPED = auto()  # By generated code, for the reason in `detail`. A world's own code catches nothing from here on.
    OUT_OF_FUEL = auto()
    OUT_OF_MEMORY = auto()
    EPISODE_FULL = auto()  # Python makes room and starts again, here and for the next two.
    TABLE_FULL = auto()  # `detail` is the table's first column.
    TEXT_FULL = auto()
    EPISODE_OVER = auto()
    INTERRUPTED = auto()  # By an exception in a callback, which Python raises again.


class Segment(IntEnum):
    """Where a text lives. The values index the machine's first four fields."""

    CODE = 0
    UNIVERSE = auto()
    EPISODE = auto()
    HEAP = auto()


class Role(IntEnum):
    """What a column holds, as far as `changes` and scores care."""

    HIDDEN = 0
    FIELD = auto()
    ALIVE = auto()  # 1 for a row that exists. Its row 0 counts the table's rows.


class Kind(IntEnum):
    """How a function is run. It is added to the function's address, which is a multiple of four."""

    PLAIN = 0
    READING_CALL = auto()
    WRITING_CALL = auto()


class Progress(IntEnum):
    OPEN = 0
    FINISHED = auto()
    TOO_MANY_CALLS = auto()
    TOO_MANY_REFUSALS = auto()


class Block(ctypes.Structure):
    pass


def block(cls: type) -> None:
    """Lay out a structure from its annotations."""
    cls._fields_ = [(name, ctypes.c_int64) for name in cls.__annotations__]  # type: ignore[attr-defined]


class Machine(Block):
    """One thread's registers, heap and output, and what it is working on."""

    code: int
    universe_text: int
    episode_text: int
    heap: int
    heap_top: int
    heap_end: int
    out: int  # Results are written here, and every new text is built on top of them.
    out_top: int
    out_end: int
    stack: int
    stack_end: int
    input: int
    input_end: int
    execute: int
    external: int  # A callback into Python.
    universe: int
    columns: int
    episode: int
    dirty: int  # The episode's mask, or its setup's inside `old`.
    in_past: int
    checkpoint: int  # Journal entries from here on may be overwritten in place.
    fuel: int
    status: int
    result: int
    message: int
    detail: int
    failed_at: int
    random: int
    memo: int  # A table of kept lists, and the room that is left for them.
    memo_top: int
    memo_end: int
    context: int  # For generated code, which keeps its own state.
    steps: int  # The address of each operation's function.


class Column(Block):
    cells: int
    stride: int  # In words. A table's columns are interleaved, so that one row lies in a cache line or two.
    rows: int
    role: int
    is_text: int
    table: int  # The table's first column, whose role is ALIVE.


class Universe(Block):
    columns: int
    text: int
    text_top: int
    text_size: int
    building: int  # While set, writes go straight into the columns.
    fuel: int  # For one run.
    today: int
    size: int
    key: int  # Of its ids and invented names.
    people: int  # How many names of each kind have been invented.
    words: int
    omitted_policies: int  # A list with a flag for each policy.


class Episode(Block):
    """Followed in memory by `capacity` hash heads of 32 bits, `capacity` journal entries, and its text."""

    universe: int
    capacity: int
    entries: int
    text_size: int
    text_top: int
    dirty: int  # One bit for each column, modulo 64, whose rows of the universe the journal may have changed.
    setup: int  # How many entries are its setup, after which `old` and changes begin;
    setup_dirty: int  # their mask,
    setup_text: int  # and the top of their text.
    start: int  # The setup and the notes of who the users are, which a reset keeps.
    scored: int  # Whether policies are watched.
    calls_left: int
    refusals_left: int
    progress: int


class Entry(Block):
    cell: int  # A column and a row; negative for a note, which is no part of the world.
    value: int
    previous: int  # The next entry, counted from 1, in this hash chain.


class Line(Block):
    """Of a template. Two encodings follow it: for any value of its blank, and for one that fits in a byte."""

    blank: int
    scale: int
    addend: int


class Encoding(Block):
    first: int  # Two words of machine code.
    second: int
    size: int
    blank_at: int
    blank_size: int


for _structure in (Machine, Column, Universe, Episode, Entry, Line, Encoding):
    block(_structure)

COLUMN_BYTES = ctypes.sizeof(Column)
EPISODE_BYTES = ctypes.sizeof(Episode)
ENTRY_BYTES = ctypes.sizeof(Entry)
ENCODING_BYTES = ctypes.sizeof(Encoding)
LINE_BYTES = ctypes.sizeof(Line) + 2 * ENCODING_BYTES
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # Of the years 1 and 9999, counted from 1970.
ROW_BITS = 40
ROW_MASK: int = 2**ROW_BITS - 1
SLACK = 128  # Bytes past the end of every region, so that short copies can move whole chunks.
MEMO_SLOTS = 16_381
HASH_SHIFT = 36  # Where a text's hash begins in its handle.
OFFSET_MASK: int = 2**33 - 1
CASED_CODE_POINTS = 0x1F000
