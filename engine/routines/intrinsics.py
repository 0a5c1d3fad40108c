# To an intrinsic, every run-time value is a register, whatever type its callers see.
# mypy: disable-error-code="arg-type, return-value, misc"
"""The machine's own operations, as routines call them: lists, texts, random draws, the journal and the output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from paracosm.engine.compiler import json_writer, letter_case, random_builtins, row_access
from paracosm.engine.compiler.assembler import slot, true
from paracosm.engine.compiler.compiler import Compiler
from paracosm.engine.routines.definitions import (
    Array,
    Const,
    Fault,
    Rejection,
    Struct,
    Value,
    Word,
    inline,
    intrinsic,
    members_of,
)
from paracosm.engine.vm.opcodes import Listing, Match, Merge, Op
from paracosm.engine.vm.structs import Episode, Status

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

# Stopping


def require(condition: object, reason: int) -> None:
    """Unless the condition holds, `reject`."""
    raise TypeError("only a routine can call `require`")


@intrinsic
def reject(c: Compiler, reason: int) -> NoReturn:
    """Stop, and undo all since the nearest `try` that catches Rejection."""
    c.set("detail", reason)
    c.fail(Status.STOPPED)


@intrinsic
def fail(c: Compiler, status: Const[Status]) -> NoReturn:
    c.fail(status)


@intrinsic
def status_of(c: Compiler, failure: Fault | Rejection) -> Status:
    return failure


@intrinsic
def last_reason(c: Compiler) -> int:
    """What `reject` was last given."""
    return c.get("detail")


@inline
def is_rejection(failure: Fault | Rejection, reason: int) -> bool:
    return status_of(failure) == Status.STOPPED and last_reason() == reason


@intrinsic
def set_message(c: Compiler, text: str) -> None:
    """For Python to read, if the run fails."""
    c.set("message", text)


@intrinsic
def refuel(c: Compiler) -> None:
    c.set("fuel", row_access.about_universe(c, "fuel"))


# Memory


@intrinsic
def allocate(c: Compiler, structure: type[S]) -> S:
    """Each member must be set before it is read."""
    return c.compute(Op.ALLOCATE, len(members_of(structure)))


@intrinsic
def zeroed(c: Compiler, structure: type[S]) -> S:
    return c.build(*[c.constant(0)] * len(members_of(structure)))


@intrinsic
def array_of(c: Compiler, *values: Word) -> Array[Value]:
    return c.build(*values)


@intrinsic
def set_context(c: Compiler, context: Struct) -> None:
    c.set("context", context)


@intrinsic
def heap_top(c: Compiler) -> int:
    return c.get("heap_top")


@intrinsic
def free_heap_above(c: Compiler, top: int) -> None:
    c.set("heap_top", top)


# Lists. A set is a list in ascending order, with no repeats.


@intrinsic
def list_with_room(c: Compiler, items: Const[int]) -> list[Any]:
    return c.compute(Op.NEW_LIST, items)


@intrinsic
def _append(c: Compiler, items: list[T], item: T) -> None:
    c.emit(Op.APPEND, items, item)


@intrinsic
def _reverse(c: Compiler, items: list[T]) -> None:
    c.emit(Op.REVERSE, items)


@intrinsic
def _pop(c: Compiler, items: list[T], position: int = -1) -> T:
    item = c.compute(Op.ITEM, items, position)
    c.emit(Op.REMOVE, items, c.compute(Op.MODULO, position, c.length(items)))
    return item


LIST_METHODS: dict[str, Any] = {"append": _append, "reverse": _reverse, "pop": _pop}


@intrinsic
def position_in(c: Compiler, items: list[int], item: int) -> int:
    """Or -1."""
    return c.compute(Op.POSITION, items, item, 0)


@intrinsic
def truncate(c: Compiler, items: list[T], length: int) -> None:
    c.emit(Op.SET_MEMBER, items, length, 0)


@intrinsic
def make_set(c: Compiler, items: list[T], of_texts: Const[bool] = False) -> None:
    c.emit(Op.TO_SET, items, of_texts)


@intrinsic
def union(c: Compiler, left: list[int], right: list[int]) -> list[int]:
    return c.compute(Op.MERGE, left, right, 2 * Merge.UNION)


# Texts


@intrinsic
def hash_of(c: Compiler, text: str) -> int:
    return c.compute(Op.HASH_OF, text)


@intrinsic
def has_words(c: Compiler, text: str, words: str) -> bool:
    """Whether they stand in the text, in any letter case, and not inside a longer word or number."""
    return true(c.compute(Op.TEXT_MATCH, text, words, Match.TOKENS))


@intrinsic
def capitalised(c: Compiler, text: str) -> str:
    return c.compute(Op.CAPITALISE, text)


@intrinsic
def lower_case(c: Compiler, text: str) -> str:
    return letter_case.change_case(c, text, str.lower)


# Output and input


def write(text: str) -> None:
    """Add to the output. An f-string is written part by part."""
    raise TypeError("only a routine can call `write`")


@intrinsic
@contextmanager
def writing(c: Compiler) -> Iterator[str]:
    """Afterwards, its name holds what was written inside, and the output is as it was."""
    with c.writing() as text:
        yield text


@intrinsic
@contextmanager
def brackets(c: Compiler, pair: Const[str]) -> Iterator[None]:
    """For any number of items, each followed by a comma."""
    with json_writer.brackets(c, pair):
        yield


@intrinsic
def output_end(c: Compiler) -> int:
    return c.get("out_top")


@intrinsic
def cut_output(c: Compiler, end: int) -> None:
    c.set("out_top", end)


@intrinsic
def open_input(c: Compiler, text: str) -> None:
    c.emit(Op.OPEN, text)


# Random draws


@intrinsic
def seed_random(c: Compiler, seed: int) -> None:
    c.set("random", seed)


@intrinsic
def mix(c: Compiler, left: int, right: int) -> int:
    """A hash of two numbers."""
    return c.compute(Op.MIX, left, right)


@intrinsic
def random_between(c: Compiler, least: int, most: int) -> int:
    return c.compute(Op.BETWEEN, least, most)


@inline
def random_below(count: int) -> int:
    return random_between(0, count - 1)


@intrinsic
def random_item(c: Compiler, items: list[T]) -> T:
    return random_builtins.pick(c, items)


@intrinsic
def keep_random(c: Compiler, items: list[T], count: int) -> None:
    c.emit(Op.SAMPLE, items, count)


# The episode's journal


@intrinsic
def checkpoint(c: Compiler) -> int:
    return c.compute(Op.CHECKPOINT)


@intrinsic
def roll_back(c: Compiler, to: int) -> None:
    c.emit(Op.ROLLBACK, to)


@intrinsic
def set_episode(c: Compiler, member: Const[str], value: int) -> None:
    c.emit(Op.SET_MEMBER, c.get("episode"), value, slot(Episode, member))


@intrinsic
def about_episode(c: Compiler, member: Const[str]) -> int:
    return c.member(c.get("episode"), slot(Episode, member))


@intrinsic
def changes(c: Compiler, listing: Const[Listing]) -> list[int]:
    """The cells that differ from the start."""
    return c.compute(Op.CHANGES, listing)


@intrinsic
def digest_of_changes(c: Compiler) -> int:
    return c.compute(Op.CHANGES, Listing.DIGEST)


@intrinsic
def may_have_changes(c: Compiler) -> bool:
    return true(c.get("dirty"))


@intrinsic
@contextmanager
def at_start(c: Compiler) -> Iterator[None]:
    """Read the state in which the episode began, as `old` does."""
    outer = c.compute(Op.PAST, c.constant(1))
    yield
    c.compute(Op.PAST, outer)


@intrinsic
def is_at_start(c: Compiler) -> bool:
    return true(c.get("in_past"))


@intrinsic
def note(c: Compiler, kind: Const[int], subject: int, value: int = 1) -> None:
    """Remember a number in the journal, so that a rollback forgets it."""
    c.note(kind, subject, value)


@intrinsic
def noted(c: Compiler, kind: Const[int], subject: int) -> int:
    """Or 0."""
    return c.noted(kind, subject)


@intrinsic
def entries_since(c: Compiler, start: int) -> list[int]:
    """The cell of each journal entry since a checkpoint. A note's is negative."""
    return c.compute(Op.NOTES_SINCE, start)


@intrinsic
def note_again(c: Compiler, notes: list[int]) -> None:
    c.emit(Op.NOTE_AGAIN, notes)


# The memo, which lasts for one universe. A newer list may take an older one's place.


@intrinsic
def memoise(c: Compiler, items: list[int], row: int, number: Const[int]) -> None:
    c.emit(Op.KEEP, items, row, number)


@intrinsic
def memoised(c: Compiler, row: int, number: Const[int]) -> list[int] | None:
    return c.compute(Op.KEPT, row, number)
