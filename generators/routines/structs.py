"""A task, as it is held on the machine while it is drawn and checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from paracosm.engine.routines.definitions import Array, Struct, Value
from paracosm.engine.routines.world_access import Givens

MAX_SOLUTION_CALLS = 100
LARGEST_SET = 12  # Of rows, as a given.


class PathNode(Struct):
    """The rows that one hop of a reference reaches. A filter's value is the one that those rows have."""

    hop: int  # By its number in the world's HopGraph, as the filter is.
    filter: int | None
    rows: list[int]


Path: TypeAlias = list[PathNode]  # From the row that the prompt names to the rows that it means.
Users: TypeAlias = Array[int]  # A row for each entity that has a user.


class Reference(Struct):
    given: int
    path: Path


class SolutionCall(Struct):
    tool: int
    arguments: str


class Fetch(Struct):
    """A look-up that the solver added for one fact."""

    position: int  # In the solution.
    shown_by: Callable[[int], int]  # Gives the last look-up to show that fact of a row, counted from 1.
    row: int


class Cell(Struct):
    """One field of one row, as a tool put it in a dict."""

    holder: int  # The dict's address.
    fact: int
    row: int
    value: Value


class Candidate(Struct):
    """All but the last four members are what a dataset stores."""

    givens: Givens
    users: Users
    references: list[Reference]
    wording: int
    seed: int
    prompt: str
    withheld: str
    calls: list[SolutionCall]
    finish: str  # Its arguments, as JSON.
    identity: int
    phrases: list[str]  # Of its references.
    doubted: list[int]  # The positions, in order, of look-ups that may be needless.
